package node

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/mount-utils"
	"k8s.io/utils/exec"

	"nvmeof-bridge/csi/internal/fabric"
	"nvmeof-bridge/csi/internal/request"
)

// volumeAt returns NotFound unless the volume is staged or published at that path.
func (s *Service) volumeAt(volumeID, path string) (fabric.Disk, *mounted, error) {
	if err := request.Require(request.Fields{"volume_id": volumeID != "", "volume_path": path != ""}); err != nil {
		return fabric.Disk{}, nil, err
	}
	disk, err := s.diskOf(volumeID)
	if err != nil {
		return disk, nil, err
	}
	for _, isBlock := range []bool{false, true} {
		if found, err := mountAt(disk, stagedAt(path, isBlock)); found != nil || err != nil {
			return disk, found, withCode(err)
		}
	}
	return disk, nil, status.Errorf(codes.NotFound, "volume %s is not at %s", volumeID, path)
}

func (s *Service) NodeGetVolumeStats(_ context.Context, r *csi.NodeGetVolumeStatsRequest) (*csi.NodeGetVolumeStatsResponse, error) {
	disk, at, err := s.volumeAt(r.VolumeId, r.VolumePath)
	if err != nil {
		return nil, err
	}
	if at.isBlock {
		return &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{{Unit: csi.VolumeUsage_BYTES, Total: disk.Size}}}, nil
	}
	var counts unix.Statfs_t
	if err := unix.Statfs(at.path, &counts); err != nil {
		return nil, status.Errorf(codes.Internal, "statfs %s: %v", at.path, err)
	}
	bytes := func(blocks uint64) int64 { return int64(blocks) * int64(counts.Bsize) }
	return &csi.NodeGetVolumeStatsResponse{Usage: []*csi.VolumeUsage{
		{Unit: csi.VolumeUsage_BYTES, Total: bytes(counts.Blocks), Available: bytes(counts.Bavail), Used: bytes(counts.Blocks - counts.Bfree)},
		{Unit: csi.VolumeUsage_INODES, Total: int64(counts.Files), Available: int64(counts.Ffree), Used: int64(counts.Files - counts.Ffree)},
	}}, nil
}

func (s *Service) NodeExpandVolume(ctx context.Context, r *csi.NodeExpandVolumeRequest) (*csi.NodeExpandVolumeResponse, error) {
	response := &csi.NodeExpandVolumeResponse{}
	return response, s.change(r.VolumeId, func() error {
		disk, at, err := s.volumeAt(r.VolumeId, r.VolumePath)
		if err != nil {
			return err
		}
		if disk, err = s.awaitDisk(ctx, r.VolumeId, disk.Subsystem, r.CapacityRange.GetRequiredBytes()); err != nil {
			return err
		}
		if response.CapacityBytes = disk.Size; at.isBlock {
			return nil
		}
		return growFileSystem(disk)
	})
}

// growFileSystem needs a writable mount, which a pod's own may not be.
func growFileSystem(disk fabric.Disk) error {
	mounts, err := mountsOf(disk)
	if err != nil {
		return err
	}
	for _, each := range mounts {
		if each.readOnly {
			continue
		}
		grown, err := mount.NewResizeFs(exec.New()).Resize(disk.Path(), each.path)
		if err == nil && !grown {
			return status.Errorf(codes.Unavailable, "the file system on %s cannot be read", disk.Path())
		}
		return err
	}
	return status.Errorf(codes.FailedPrecondition, "the file system on %s is staged read-only", disk.Path())
}
