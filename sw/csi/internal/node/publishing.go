package node

import (
	"context"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/fabric"
	"nvmeof-bridge/csi/internal/request"
)

func (s *Service) NodePublishVolume(_ context.Context, r *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	err := request.Require(request.Fields{
		"volume_id": r.VolumeId != "", "target_path": r.TargetPath != "", "volume_capability": r.VolumeCapability != nil,
	})
	if err != nil {
		return nil, err
	}
	if r.StagingTargetPath == "" {
		return nil, status.Error(codes.FailedPrecondition, "staging_target_path is required")
	}
	if err := request.CheckCapabilities(r.VolumeCapability); err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return &csi.NodePublishVolumeResponse{}, s.change(r.VolumeId, func() error { return s.publish(r) })
}

func (s *Service) publish(r *csi.NodePublishVolumeRequest) error {
	disk, err := s.diskOf(r.VolumeId)
	if err != nil {
		return err
	}
	mounts, err := mountsOf(disk)
	if err != nil {
		return err
	}
	isBlock := r.VolumeCapability.GetBlock() != nil
	source, target := resolved(stagedAt(r.StagingTargetPath, isBlock)), resolved(r.TargetPath)
	isSource := func(each mounted) bool { return each.path == source }
	staged := slices.IndexFunc(mounts, isSource)
	if staged < 0 { // The pod would get an empty folder of the node's own disk.
		return status.Errorf(codes.FailedPrecondition, "volume %s is not staged at %s", r.VolumeId, source)
	}
	readOnly := r.Readonly || request.OnlyReads(r.VolumeCapability) || mounts[staged].readOnly
	published := slices.DeleteFunc(mounts, isSource) // Propagation can list a mount twice.
	if at := slices.IndexFunc(published, func(each mounted) bool { return each.path == target }); at >= 0 {
		if published[at].readOnly != readOnly {
			return status.Errorf(codes.AlreadyExists, "%s is published with readonly=%t", target, !readOnly)
		}
		return nil
	}
	if len(published) > 0 {
		if err := checkSharing(disk, published[0].path, r.VolumeCapability, readOnly); err != nil {
			return err
		}
	}
	if taken, err := isMountPoint(target); err != nil {
		return err
	} else if taken {
		return status.Errorf(codes.AlreadyExists, "something else is mounted at %s", target)
	}
	if isBlock {
		if err := setReadOnly(disk, readOnly); err != nil {
			return err
		}
	}
	if err := makeMountPoint(target, isBlock); err != nil {
		return err
	}
	return bind(source, target, readOnly)
}

// checkSharing says whether one more pod may have a volume that is published at another path.
func checkSharing(disk fabric.Disk, other string, capability *csi.VolumeCapability, readOnly bool) error {
	// SINGLE_NODE_WRITER is what an older Kubernetes sends for ReadWriteOnce, which pods may share.
	if capability.GetAccessMode().GetMode() == csi.VolumeCapability_AccessMode_SINGLE_NODE_SINGLE_WRITER {
		return status.Errorf(codes.FailedPrecondition, "the volume is for one pod, and is published at %s", other)
	}
	if capability.GetBlock() != nil && disk.ReadOnly != readOnly {
		return status.Errorf(codes.FailedPrecondition,
			"a block volume is read-only for all its pods or for none, and %s has readonly=%t", other, disk.ReadOnly)
	}
	return nil
}

func (s *Service) NodeUnpublishVolume(_ context.Context, r *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := request.Require(request.Fields{"volume_id": r.VolumeId != "", "target_path": r.TargetPath != ""}); err != nil {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, s.change(r.VolumeId, func() error { return s.removeMountPoint(r.TargetPath) })
}
