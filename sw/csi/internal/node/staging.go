package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/mount-utils"
	"k8s.io/utils/exec"

	"nvmeof-bridge/csi/internal/fabric"
	"nvmeof-bridge/csi/internal/names"
	"nvmeof-bridge/csi/internal/request"
)

// stagedAt returns where a staged volume is mounted. A block volume's device file is mounted too,
// so that the table of mounts shows every volume that needs its connection.
func stagedAt(stagingPath string, isBlock bool) string {
	if isBlock {
		return filepath.Join(stagingPath, "device")
	}
	return stagingPath
}

func (s *Service) NodeStageVolume(ctx context.Context, r *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	err := request.Require(request.Fields{
		"volume_id": r.VolumeId != "", "staging_target_path": r.StagingTargetPath != "",
		"volume_capability": r.VolumeCapability != nil,
	})
	if err != nil {
		return nil, err
	}
	if err := request.CheckCapabilities(r.VolumeCapability); err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	target, err := s.targetOf(r)
	if err != nil {
		return nil, err
	}
	return &csi.NodeStageVolumeResponse{}, s.change(r.VolumeId, func() error {
		err := s.stage(ctx, r, target)
		if err != nil { // Kubernetes does not unstage what it failed to stage.
			if err := s.connections.Prune(); err != nil {
				slog.Warn("an unused subsystem stays connected", "cause", err)
			}
		}
		return err
	})
}

// targetOf takes nothing from the publish context that could add an option to a connect request.
func (s *Service) targetOf(r *csi.NodeStageVolumeRequest) (fabric.Target, error) {
	id, ok := s.Cluster.ParseID(r.VolumeId)
	if !ok {
		return fabric.Target{}, status.Errorf(codes.NotFound, "%q is no volume of cluster %s", r.VolumeId, s.Cluster)
	}
	transport := r.PublishContext[request.Transport]
	target := fabric.Target{
		Subsystem: r.PublishContext[request.Subsystem],
		Transport: map[string]string{"tcp": "tcp", "roce": "rdma", "iwarp": "rdma"}[transport],
	}
	for text := range strings.FieldsSeq(r.PublishContext[request.Addresses]) {
		address, err := netip.ParseAddrPort(text)
		if err != nil || address.Addr().Zone() != "" {
			return target, status.Errorf(codes.InvalidArgument, "publish_context has the address %q", text)
		}
		target.Addresses = append(target.Addresses, address)
	}
	if target.Transport == "" || target.Addresses == nil || !s.Cluster.IsSubsystemOf(target.Subsystem, id.Bridge, s.Host.NQN) {
		return target, status.Errorf(codes.InvalidArgument, "publish_context names no path to this volume for %s", s.Host.NQN)
	}
	known, err := names.AllKeys(r.Secrets)
	if err != nil {
		return target, request.Invalid(err)
	}
	for _, target.Keys = range known {
		if strings.HasPrefix(target.Subsystem, s.Cluster.Subsystem(id.Bridge, s.Host.NQN, transport, target.Keys)) {
			return target, nil
		}
	}
	return target, status.Error(codes.FailedPrecondition,
		"the volume was published with other keys than the secret has; add those as oldKey, oldCtrlKey and oldPsk")
}

func (s *Service) stage(ctx context.Context, r *csi.NodeStageVolumeRequest, target fabric.Target) error {
	release, err := s.connections.Hold(target)
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer release()
	disk, err := s.awaitDisk(ctx, r.VolumeId, target.Subsystem, 1)
	if err != nil {
		return err
	}
	isBlock := r.VolumeCapability.GetBlock() != nil
	path := stagedAt(r.StagingTargetPath, isBlock)
	done, err := isStaged(disk, r)
	if err != nil {
		return err
	}
	marker := filepath.Join(s.StateDir, disk.UUID+".formatting")
	guard := formatGuard{exec.New(), disk.Path(), marker, r.PublishContext[request.Publication]}
	switch {
	case done:
	case isBlock:
		if err = makeMountPoint(path, true); err == nil {
			err = bind(disk.Path(), path, false)
		}
	default:
		err = s.formatAndMount(guard, path, r.VolumeCapability)
	}
	if err != nil {
		return fmt.Errorf("volume %s: %w", r.VolumeId, err)
	}
	return guard.end()
}

// isStaged returns AlreadyExists if anything else is there, or the volume in another form.
func isStaged(disk fabric.Disk, r *csi.NodeStageVolumeRequest) (bool, error) {
	for _, isBlock := range []bool{false, true} {
		path := stagedAt(r.StagingTargetPath, isBlock)
		taken, err := isMountPoint(path)
		if err != nil {
			return false, err
		} else if !taken {
			continue
		}
		found, err := mountAt(disk, path)
		if err != nil {
			return false, err
		}
		if found == nil || isBlock != (r.VolumeCapability.GetBlock() != nil) ||
			(!isBlock && found.fileSystem != request.FileSystem(r.VolumeCapability)) {
			return false, status.Errorf(codes.AlreadyExists, "%s has another volume, or this one in another form", path)
		}
		return true, nil
	}
	return false, nil
}

func (s *Service) formatAndMount(guard formatGuard, path string, capability *csi.VolumeCapability) error {
	options := slices.Clone(capability.GetMount().GetMountFlags())
	if request.OnlyReads(capability) {
		options = append(options, "ro")
	}
	if err := errors.Join(makeMountPoint(path, false), guard.discardUnfinished()); err != nil {
		return err
	}
	// CSI says that mount flags may hold secrets.
	return mount.NewSafeFormatAndMount(s.mounter, guard).
		FormatAndMountSensitive(guard.device, path, request.FileSystem(capability), nil, options)
}

func (s *Service) NodeUnstageVolume(_ context.Context, r *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	err := request.Require(request.Fields{"volume_id": r.VolumeId != "", "staging_target_path": r.StagingTargetPath != ""})
	if err != nil {
		return nil, err
	}
	return &csi.NodeUnstageVolumeResponse{}, s.change(r.VolumeId, func() error {
		// In this order, since a file system may have a file of its own with the device file's name.
		if err := s.unmount(r.StagingTargetPath); err != nil {
			return err
		}
		if err := s.removeMountPoint(stagedAt(r.StagingTargetPath, true)); err != nil {
			return err
		}
		return s.connections.Prune()
	})
}
