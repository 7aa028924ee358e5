package controller

import (
	"context"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/request"
)

func (s *Service) CreateVolume(ctx context.Context, r *csi.CreateVolumeRequest) (*csi.CreateVolumeResponse, error) {
	err := request.Require(request.Fields{"name": r.Name != "", "volume_capabilities": len(r.VolumeCapabilities) > 0})
	if err != nil {
		return nil, err
	}
	if r.VolumeContentSource != nil || len(r.MutableParameters) > 0 {
		return nil, status.Error(codes.InvalidArgument, "snapshots, clones and attribute classes are not supported")
	}
	if err := request.CheckCapabilities(r.VolumeCapabilities...); err != nil {
		return nil, request.Invalid(err)
	}
	wanted, err := parseClass(r.Parameters)
	if err != nil {
		return nil, request.Invalid(err)
	}
	name := s.cluster.Volume(r.Name)
	end, err := s.pending.Begin(name)
	if err != nil {
		return nil, err
	}
	defer end()
	volume, err := s.provide(ctx, name, wanted, r)
	if err == nil {
		err = s.awaitZeros(ctx, volume)
	}
	if err != nil {
		return nil, notFinal(err)
	}
	described := volume.described()
	described.VolumeContext = map[string]string{request.Transport: wanted.transport}
	return &csi.CreateVolumeResponse{Volume: described}, nil
}

// notFinal keeps Kubernetes asking after a refusal that does not show that no volume was made.
func notFinal(err error) error {
	if refusal := status.Convert(err); refusal.Code() == codes.FailedPrecondition {
		return status.Error(codes.Unavailable, refusal.Message())
	}
	return err
}

// provide returns the volume that an earlier call made, or makes it.
func (s *Service) provide(ctx context.Context, name string, wanted class, r *csi.CreateVolumeRequest) (located, error) {
	size, err := sizeFor(r.CapacityRange, r.VolumeCapabilities...)
	if err != nil {
		return located{}, err
	}
	requisite := r.AccessibilityRequirements.GetRequisite()
	offers := survey(ctx, s.bridges, name, wanted, requisite)
	for _, each := range offers {
		old := each.existing
		if old == nil {
			continue
		}
		if !inRange(old.Size, r.CapacityRange) || old.Limits != wanted.limits || whyUnfit(each.bridge, wanted, requisite) != "" {
			return located{}, status.Errorf(codes.AlreadyExists,
				"volume %s exists with another size, rate limit or place: %d bytes on bridge %s",
				name, old.Size, each.bridge.Name)
		}
		return located{old, each.bridge}, nil
	}
	fitting, err := rank(offers, size, r.AccessibilityRequirements.GetPreferred())
	if err != nil {
		return located{}, err
	}
	for _, each := range fitting {
		var made *bridge.Volume
		if made, err = each.bridge.Create(ctx, name, size, wanted.limits); err == nil {
			return located{made, each.bridge}, nil
		}
		if bridge.KindOf(err) != bridge.NoSpace { // Otherwise another volume took the room.
			break
		}
	}
	return located{}, failure(err, codes.ResourceExhausted)
}

func (v located) described() *csi.Volume {
	return &csi.Volume{VolumeId: v.id(), CapacityBytes: v.Size, AccessibleTopology: topologyOf(v.bridge)}
}

func (s *Service) DeleteVolume(ctx context.Context, r *csi.DeleteVolumeRequest) (*csi.DeleteVolumeResponse, error) {
	if err := request.Require(request.Fields{"volume_id": r.VolumeId != ""}); err != nil {
		return nil, err
	}
	err := s.change(ctx, r.VolumeId, func(volume located) error {
		if volume.NQN != "" {
			return status.Errorf(codes.FailedPrecondition, "volume %s is still published, in %s", volume.Name, volume.NQN)
		}
		return failure(volume.bridge.Delete(ctx, volume.Name), codes.Internal)
	})
	return &csi.DeleteVolumeResponse{}, unlessNotFound(err)
}

func (s *Service) ControllerExpandVolume(ctx context.Context, r *csi.ControllerExpandVolumeRequest) (*csi.ControllerExpandVolumeResponse, error) {
	err := request.Require(request.Fields{
		"volume_id":      r.VolumeId != "",
		"capacity_range": r.CapacityRange.GetRequiredBytes() != 0 || r.CapacityRange.GetLimitBytes() != 0,
	})
	if err != nil {
		return nil, err
	}
	if r.VolumeCapability != nil {
		if err := request.CheckCapabilities(r.VolumeCapability); err != nil {
			return nil, request.Invalid(err)
		}
	}
	// Also for a block volume, whose node must see the new size before the claim shows it.
	response := &csi.ControllerExpandVolumeResponse{NodeExpansionRequired: true}
	return response, s.change(ctx, r.VolumeId, func(volume located) error {
		size, err := sizeFor(r.CapacityRange)
		if err != nil {
			return err
		}
		if volume.Size < r.CapacityRange.RequiredBytes {
			if volume.Volume, err = volume.bridge.Grow(ctx, volume.Name, size); err != nil {
				return failure(err, codes.OutOfRange)
			}
		}
		response.CapacityBytes = volume.Size
		return s.awaitZeros(ctx, volume)
	})
}
