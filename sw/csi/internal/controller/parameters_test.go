package controller

import (
	"math"
	"reflect"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
)

func TestParameters(t *testing.T) {
	got, err := parseClass(map[string]string{
		"transport": "roce", "iops": "20k", "bandwidth": "2Gi", "bridges": "east, west", "csi.storage.k8s.io/fstype": "xfs",
	})
	if want := (class{"roce", bridge.Limits{IOPS: 20_000, Bandwidth: 2 << 30}, []string{"east", "west"}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for _, bad := range [][2]string{
		{"transport", "fc"}, {"iop", "1"}, {"iops", ""}, {"iops", "-1"}, {"iops", "1.5k"}, {"iops", "1K"}, {"bandwidth", "99999999999Gi"},
	} {
		if _, err := parseClass(map[string]string{bad[0]: bad[1]}); err == nil {
			t.Errorf("took %v", bad)
		}
	}
}

func TestSizes(t *testing.T) {
	for _, row := range []struct {
		required, limit int64
		fileSystem      string
		size            int64
		code            codes.Code
	}{
		{0, 0, "", 1 << 30, codes.OK},
		{1, 0, "", 1 << 20, codes.OK},
		{1<<20 + 1, 2 << 20, "", 2 << 20, codes.OK},
		{0, 5<<20 + 1, "", 5 << 20, codes.OK},
		{1, 0, "xfs", 300 << 20, codes.OK},
		{1, 299 << 20, "xfs", 0, codes.OutOfRange},
		{1<<20 + 1, 2<<20 - 1, "", 0, codes.OutOfRange},
		{0, 1, "", 0, codes.OutOfRange},
		{math.MaxInt64, 0, "", 0, codes.OutOfRange},
		{-1, 0, "", 0, codes.InvalidArgument},
	} {
		mount := &csi.VolumeCapability_Mount{Mount: &csi.VolumeCapability_MountVolume{FsType: row.fileSystem}}
		size, err := sizeFor(&csi.CapacityRange{RequiredBytes: row.required, LimitBytes: row.limit}, &csi.VolumeCapability{AccessType: mount})
		if size != row.size || status.Code(err) != row.code {
			t.Errorf("%+v gave %d and %v", row, size, err)
		}
	}
}
