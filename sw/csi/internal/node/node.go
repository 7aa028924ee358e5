// Package node is CSI's Node service. It finds a volume by the UUID in its ID, and what has been
// done to it in sysfs and the table of mounts, so any call can be repeated after a crash.
package node

import (
	"context"
	"fmt"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/mount-utils"

	"nvmeof-bridge/csi/internal/fabric"
	"nvmeof-bridge/csi/internal/names"
	"nvmeof-bridge/csi/internal/request"
)

const (
	diskPatience = time.Minute
	diskPoll     = 200 * time.Millisecond
	mendInterval = 15 * time.Second
)

type Settings struct {
	Cluster  names.Cluster
	Host     fabric.Host
	Zone     string
	StateDir string // It must outlast a reboot.
}

type Service struct {
	csi.UnimplementedNodeServer
	Settings
	kernel      fabric.Kernel
	connections *fabric.Connections
	mounter     mount.Interface
	pending     request.Pending
}

func New(settings Settings) *Service {
	kernel := fabric.Kernel("/")
	return &Service{
		Settings: settings,
		kernel:   kernel,
		connections: &fabric.Connections{
			Kernel: kernel, Host: settings.Host, Owns: settings.Cluster.OwnsSubsystem, InUse: inUse,
		},
		mounter: mount.NewWithoutSystemd(""),
	}
}

// MendPaths never returns.
func (s *Service) MendPaths() {
	for range time.Tick(mendInterval) {
		s.connections.Mend()
	}
}

func (s *Service) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{
		NodeId:             s.Host.NQN,
		AccessibleTopology: &csi.Topology{Segments: map[string]string{names.ZoneKey: s.Zone}},
	}, nil
}

func (s *Service) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	response := &csi.NodeGetCapabilitiesResponse{}
	for _, each := range []csi.NodeServiceCapability_RPC_Type{
		csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME,
		csi.NodeServiceCapability_RPC_GET_VOLUME_STATS,
		csi.NodeServiceCapability_RPC_EXPAND_VOLUME,
		csi.NodeServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER,
	} {
		response.Capabilities = append(response.Capabilities, &csi.NodeServiceCapability{
			Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: each}},
		})
	}
	return response, nil
}

// change runs work while no other call has the volume. An error without a code becomes Internal.
func (s *Service) change(volumeID string, work func() error) error {
	end, err := s.pending.Begin(volumeID)
	if err != nil {
		return err
	}
	defer end()
	return withCode(work())
}

func withCode(err error) error {
	if _, hasCode := status.FromError(err); hasCode {
		return err
	}
	return status.Error(codes.Internal, err.Error())
}

// diskOf returns NotFound unless the kernel has the volume.
func (s *Service) diskOf(volumeID string) (fabric.Disk, error) {
	if id, ok := s.Cluster.ParseID(volumeID); ok {
		for _, each := range s.kernel.Disks() {
			if each.UUID == id.UUID && s.Cluster.IsSubsystemOf(each.Subsystem, id.Bridge, s.Host.NQN) {
				return each, nil
			}
		}
	}
	return fabric.Disk{}, status.Errorf(codes.NotFound, "this node has no disk of volume %s", volumeID)
}

// awaitDisk waits until the kernel has the volume in this subsystem, with at least this size.
func (s *Service) awaitDisk(ctx context.Context, volumeID, subsystem string, size int64) (fabric.Disk, error) {
	ctx, cancel := context.WithTimeout(ctx, diskPatience)
	defer cancel()
	for isFirst := true; ; isFirst = false {
		disk, err := s.diskOf(volumeID)
		problem := "has not appeared in " + subsystem
		if err == nil && disk.Subsystem == subsystem {
			if disk.Size >= size && isOpenable(disk) {
				return disk, nil
			}
			problem = fmt.Sprintf("has %d bytes as %s, where %d are needed, or cannot be opened", disk.Size, disk.Path(), size)
		}
		if isFirst {
			s.kernel.Rescan(subsystem)
		}
		select {
		case <-ctx.Done():
			return disk, status.Errorf(codes.DeadlineExceeded, "volume %s %s; see bridgectl status", volumeID, problem)
		case <-time.After(diskPoll):
		}
	}
}
