package controller

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/request"
)

const (
	granule     = 1 << 20 // Whole blocks on any SSD, and aligned as partitions are.
	defaultSize = 1 << 30
	smallestXFS = 300 << 20 // mkfs.xfs refuses less.

	defaultTransport = "tcp"
)

// class is what a storage class asks for.
type class struct {
	transport string
	limits    bridge.Limits
	bridges   []string // Without them, any.
}

func parseClass(parameters map[string]string) (class, error) {
	parsed := class{transport: defaultTransport}
	for name, value := range parameters {
		var err error
		switch name {
		case "transport":
			if parsed.transport = value; !slices.Contains([]string{"tcp", "roce", "iwarp"}, value) {
				err = fmt.Errorf("%q is not tcp, roce or iwarp", value)
			}
		case "iops":
			parsed.limits.IOPS, err = parseQuantity(value)
		case "bandwidth":
			parsed.limits.Bandwidth, err = parseQuantity(value)
		case "bridges":
			parsed.bridges = strings.Fields(strings.ReplaceAll(value, ",", " "))
		default:
			// Kubernetes leaves its own in, when it asks for the capacity.
			if !strings.HasPrefix(name, "csi.storage.k8s.io/") {
				err = errors.New("there are only transport, iops, bandwidth and bridges")
			}
		}
		if err != nil {
			return class{}, fmt.Errorf("parameter %s: %w", name, err)
		}
	}
	return parsed, nil
}

// parseQuantity takes Kubernetes' suffixes, where M is a million and Mi is 2^20.
func parseQuantity(text string) (int64, error) {
	units := map[string]int64{"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30}
	digits := strings.TrimRight(text, "kKMGi")
	unit, known := units[text[len(digits):]]
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || number < 0 || number > math.MaxInt64/unit {
		return 0, fmt.Errorf("%q is not a whole number such as 5000, 20k or 500Mi", text)
	}
	return number * unit, nil
}

// sizeFor returns the smallest size in a range that suits the capabilities.
func sizeFor(wanted *csi.CapacityRange, capabilities ...*csi.VolumeCapability) (int64, error) {
	size, limit := wanted.GetRequiredBytes(), wanted.GetLimitBytes()
	if size < 0 || limit < 0 {
		return 0, status.Error(codes.InvalidArgument, "capacity_range is negative")
	}
	if limit == 0 {
		limit = math.MaxInt64
	}
	limit -= limit % granule
	if size == 0 {
		size = max(granule, min(defaultSize, limit))
	}
	for _, each := range capabilities {
		if request.FileSystem(each) == "xfs" {
			size = max(size, smallestXFS)
		}
	}
	if size > limit {
		return 0, status.Errorf(codes.OutOfRange,
			"the volume needs %d bytes, and sizes are whole MiB; that is over the limit", size)
	}
	return (size + granule - 1) / granule * granule, nil
}

func inRange(size int64, wanted *csi.CapacityRange) bool {
	return size >= wanted.GetRequiredBytes() && (wanted.GetLimitBytes() == 0 || size <= wanted.GetLimitBytes())
}
