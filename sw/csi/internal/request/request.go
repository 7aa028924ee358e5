// Package request holds the checks that the controller's calls and the node's have in common.
package request

import (
	"errors"
	"fmt"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// The entries of a publish context. A volume's context has only Transport.
const (
	Transport = "transport"
	Subsystem = "nqn"
	Addresses = "addresses" // ADDRESS:PORT, with spaces between them.
	// Differs each time that the volume is published. Other nodes may have had it in between.
	Publication = "publication"
)

// Fields says of each required field whether the call has it.
type Fields map[string]bool

// Require returns InvalidArgument, naming what is missing.
func Require(fields Fields) error {
	var missing []string
	for name, present := range fields {
		if !present {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return nil
	}
	return status.Errorf(codes.InvalidArgument, "%s is required", slices.Min(missing))
}

// Invalid gives an error the code InvalidArgument.
func Invalid(err error) error { return status.Error(codes.InvalidArgument, err.Error()) }

// CheckCapabilities says why a volume cannot be used in one of these ways.
func CheckCapabilities(capabilities ...*csi.VolumeCapability) error {
	for _, each := range capabilities {
		switch mode := each.GetAccessMode().GetMode(); mode {
		case csi.VolumeCapability_AccessMode_SINGLE_NODE_WRITER,
			csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY,
			csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER,
			csi.VolumeCapability_AccessMode_SINGLE_NODE_MULTI_WRITER:
		default:
			return fmt.Errorf("access mode %v is not supported: a volume is on one node at a time", mode)
		}
		if each.GetBlock() == nil && each.GetMount() == nil {
			return errors.New("a volume capability needs the access type block or mount")
		}
		if kind := FileSystem(each); kind != "ext4" && kind != "xfs" {
			return fmt.Errorf("file system %q is not supported; use ext4 or xfs", kind)
		}
	}
	return nil
}

// FileSystem returns the one that is asked for, or the default.
func FileSystem(capability *csi.VolumeCapability) string {
	if kind := capability.GetMount().GetFsType(); kind != "" {
		return kind
	}
	return "ext4"
}

// OnlyReads says whether the access mode forbids writing.
func OnlyReads(capability *csi.VolumeCapability) bool {
	return capability.GetAccessMode().GetMode() == csi.VolumeCapability_AccessMode_SINGLE_NODE_READER_ONLY
}
