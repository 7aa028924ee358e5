// Package controller is CSI's Controller service. The bridges hold all its state, and each call
// makes at most one change on one of them, so any call can be repeated after a crash.
package controller

import (
	"context"
	"errors"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/names"
	"nvmeof-bridge/csi/internal/request"
)

const erasurePoll = 500 * time.Millisecond

type Service struct {
	csi.UnimplementedControllerServer
	cluster names.Cluster
	bridges []*bridge.Bridge
	pending request.Pending
}

func New(cluster names.Cluster, bridges []*bridge.Bridge) *Service {
	return &Service{cluster: cluster, bridges: bridges}
}

func (s *Service) ControllerGetCapabilities(context.Context, *csi.ControllerGetCapabilitiesRequest) (*csi.ControllerGetCapabilitiesResponse, error) {
	response := &csi.ControllerGetCapabilitiesResponse{}
	for _, each := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME,
		csi.ControllerServiceCapability_RPC_PUBLISH_READONLY,
		csi.ControllerServiceCapability_RPC_EXPAND_VOLUME,
		csi.ControllerServiceCapability_RPC_LIST_VOLUMES,
		csi.ControllerServiceCapability_RPC_GET_CAPACITY,
		csi.ControllerServiceCapability_RPC_SINGLE_NODE_MULTI_WRITER,
	} {
		response.Capabilities = append(response.Capabilities, &csi.ControllerServiceCapability{
			Type: &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: each}},
		})
	}
	return response, nil
}

// located is a volume on its bridge.
type located struct {
	*bridge.Volume
	bridge *bridge.Bridge
}

func (v located) id() string {
	return names.VolumeID{Bridge: v.bridge.Name, Name: v.Name, UUID: v.UUID}.String()
}

// find returns NotFound only if the volume is known not to exist.
func (s *Service) find(ctx context.Context, text string) (located, error) {
	id, ok := s.cluster.ParseID(text)
	if !ok {
		return located{}, status.Errorf(codes.NotFound, "%q is no volume of cluster %s", text, s.cluster)
	}
	for _, each := range s.bridges {
		if each.Name != id.Bridge {
			continue
		}
		volume, err := each.Volume(ctx, id.Name)
		switch {
		case err != nil:
			return located{}, failure(err, codes.Internal)
		case volume == nil:
			return located{}, status.Errorf(codes.NotFound, "bridge %s has no volume %s", id.Bridge, id.Name)
		case volume.UUID != id.UUID:
			return located{}, status.Errorf(codes.NotFound,
				"volume %s on bridge %s has been replaced: its UUID is now %s", id.Name, id.Bridge, volume.UUID)
		}
		return located{volume, each}, nil
	}
	return located{}, status.Errorf(codes.FailedPrecondition, "bridge %s is not in the file of bridges", id.Bridge)
}

// change runs work on a volume that no other call has meanwhile.
func (s *Service) change(ctx context.Context, text string, work func(located) error) error {
	key := text
	if id, ok := s.cluster.ParseID(text); ok {
		key = id.Name // As CreateVolume knows it.
	}
	end, err := s.pending.Begin(key)
	if err != nil {
		return err
	}
	defer end()
	volume, err := s.find(ctx, text)
	if err != nil {
		return err
	}
	return work(volume)
}

// awaitZeros waits until the volume's new blocks are erased. Until then no host gets them.
func (s *Service) awaitZeros(ctx context.Context, volume located) error {
	for len(volume.Erasing) > 0 {
		if problem := volume.Erasing[0].Problem; problem != "" {
			return status.Errorf(codes.Unavailable, "erasing volume %s waits: %s", volume.Name, problem)
		}
		select {
		case <-ctx.Done():
			return status.Errorf(codes.DeadlineExceeded, "volume %s is still being erased", volume.Name)
		case <-time.After(erasurePoll):
		}
		var err error
		if volume, err = s.find(ctx, volume.id()); err != nil {
			return err
		}
	}
	return nil
}

// failure gives a bridge's error its code. Each call has its own for a lack of room.
func failure(err error, noSpace codes.Code) error {
	if err == nil {
		return nil
	}
	// No answer must never look final: Kubernetes would forget a volume that may have been made.
	code := codes.Unavailable
	if refusal, ok := errors.AsType[*bridge.Refusal](err); ok {
		switch refusal.Kind {
		case bridge.NoSpace:
			code = noSpace
		case bridge.Invalid:
			code = codes.InvalidArgument
		case bridge.Exists:
			code = codes.Aborted // Somebody was quicker. The next call sees what they made.
		default:
			code = codes.FailedPrecondition
		}
	}
	return status.Error(code, err.Error())
}

func unlessNotFound(err error) error {
	if status.Code(err) == codes.NotFound {
		return nil
	}
	return err
}
