package controller

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"nvmeof-bridge/csi/internal/request"
)

func (s *Service) ValidateVolumeCapabilities(ctx context.Context, r *csi.ValidateVolumeCapabilitiesRequest) (*csi.ValidateVolumeCapabilitiesResponse, error) {
	err := request.Require(request.Fields{"volume_id": r.VolumeId != "", "volume_capabilities": len(r.VolumeCapabilities) > 0})
	if err != nil {
		return nil, err
	}
	if _, err := s.find(ctx, r.VolumeId); err != nil {
		return nil, err
	}
	if err := request.CheckCapabilities(r.VolumeCapabilities...); err != nil {
		return &csi.ValidateVolumeCapabilitiesResponse{Message: err.Error()}, nil
	}
	return &csi.ValidateVolumeCapabilitiesResponse{
		Confirmed: &csi.ValidateVolumeCapabilitiesResponse_Confirmed{VolumeCapabilities: r.VolumeCapabilities},
	}, nil
}

// ListVolumes goes by ID. A token is the next ID, so it holds while volumes come and go.
func (s *Service) ListVolumes(ctx context.Context, r *csi.ListVolumesRequest) (*csi.ListVolumesResponse, error) {
	if r.MaxEntries < 0 {
		return nil, status.Error(codes.InvalidArgument, "max_entries is negative")
	}
	if _, ok := s.cluster.ParseID(r.StartingToken); !ok && r.StartingToken != "" {
		return nil, status.Errorf(codes.Aborted, "%q is no token from ListVolumes", r.StartingToken)
	}
	var entries []*csi.ListVolumesResponse_Entry
	for _, each := range s.bridges {
		volumes, err := each.Volumes(ctx)
		if err != nil {
			return nil, failure(err, codes.Internal)
		}
		for _, volume := range volumes {
			if found := (located{&volume, each}); s.cluster.OwnsVolume(volume.Name) && found.id() >= r.StartingToken {
				entries = append(entries, &csi.ListVolumesResponse_Entry{Volume: found.described()})
			}
		}
	}
	slices.SortFunc(entries, func(a, b *csi.ListVolumesResponse_Entry) int {
		return cmp.Compare(a.Volume.VolumeId, b.Volume.VolumeId)
	})
	if most := int(r.MaxEntries); most > 0 && most < len(entries) {
		return &csi.ListVolumesResponse{Entries: entries[:most], NextToken: entries[most].Volume.VolumeId}, nil
	}
	return &csi.ListVolumesResponse{Entries: entries}, nil
}

// GetCapacity counts a bridge that does not answer as full, so that pods go where the others are.
func (s *Service) GetCapacity(ctx context.Context, r *csi.GetCapacityRequest) (*csi.GetCapacityResponse, error) {
	wanted, err := parseClass(r.Parameters)
	if err != nil {
		return nil, request.Invalid(err)
	}
	response := &csi.GetCapacityResponse{MaximumVolumeSize: wrapperspb.Int64(0)}
	for _, each := range r.VolumeCapabilities {
		// A caller that has no claim yet may leave the access mode out.
		if each.GetAccessMode().GetMode() != csi.VolumeCapability_AccessMode_UNKNOWN && request.CheckCapabilities(each) != nil {
			return response, nil
		}
	}
	var topologies []*csi.Topology
	if r.AccessibleTopology != nil {
		topologies = append(topologies, r.AccessibleTopology)
	}
	for _, each := range survey(ctx, s.bridges, "", wanted, topologies) {
		if each.err != nil {
			slog.Warn("a bridge is left out of the capacity", "cause", each.err)
		}
		response.AvailableCapacity += each.room.Free
		response.MaximumVolumeSize.Value = max(response.MaximumVolumeSize.Value, each.room.Largest/granule*granule)
	}
	return response, nil
}
