package controller

import (
	"context"
	"crypto/rand"
	"net/netip"
	"slices"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/names"
	"nvmeof-bridge/csi/internal/request"
)

func (s *Service) ControllerPublishVolume(ctx context.Context, r *csi.ControllerPublishVolumeRequest) (*csi.ControllerPublishVolumeResponse, error) {
	err := request.Require(request.Fields{
		"volume_id": r.VolumeId != "", "node_id": r.NodeId != "", "volume_capability": r.VolumeCapability != nil,
	})
	if err != nil {
		return nil, err
	}
	if err := request.CheckCapabilities(r.VolumeCapability); err != nil {
		return nil, request.Invalid(err)
	}
	if !s.cluster.OwnsHost(r.NodeId) {
		return nil, status.Errorf(codes.NotFound, "%q is no node of cluster %s", r.NodeId, s.cluster)
	}
	readOnly := r.Readonly || request.OnlyReads(r.VolumeCapability)
	response := &csi.ControllerPublishVolumeResponse{}
	return response, s.change(ctx, r.VolumeId, func(volume located) (err error) {
		if volume.NQN == "" {
			if volume.NQN, err = s.mapTo(ctx, volume, r, readOnly); err != nil {
				return err
			}
		}
		subsystem, err := volume.bridge.Subsystem(ctx, volume.NQN)
		if err != nil {
			return failure(err, codes.Internal)
		}
		if subsystem == nil {
			return status.Errorf(codes.Aborted, "somebody has just removed %s", volume.NQN)
		}
		if holder := s.holder(subsystem); holder != r.NodeId {
			return status.Errorf(codes.FailedPrecondition, "volume %s is published to %s", volume.Name, holder)
		}
		for _, each := range subsystem.Namespaces {
			if each.Volume == volume.Name && each.ReadOnly != readOnly {
				return status.Errorf(codes.AlreadyExists, "volume %s is published with readonly=%t", volume.Name, each.ReadOnly)
			}
		}
		response.PublishContext = publishContext(subsystem)
		return nil
	})
}

// mapTo gives the volume to the node, and returns the NQN of its subsystem.
func (s *Service) mapTo(ctx context.Context, volume located, r *csi.ControllerPublishVolumeRequest, readOnly bool) (string, error) {
	keys, err := names.CurrentKeys(r.Secrets)
	if err != nil {
		return "", request.Invalid(err)
	}
	if volume.Missing {
		return "", status.Errorf(codes.Unavailable, "the SSD of volume %s is missing or has failed", volume.Name)
	}
	transport := r.VolumeContext[request.Transport]
	if transport == "" {
		transport = defaultTransport
	}
	if keys.PSK != "" && transport != "tcp" {
		return "", status.Errorf(codes.InvalidArgument, "the secret has a key for TLS, which %s lacks; use tcp", transport)
	}
	listeners, err := volume.bridge.Listeners(ctx, transport)
	if err != nil {
		return "", failure(err, codes.Internal)
	}
	if len(listeners) == 0 {
		return "", status.Errorf(codes.FailedPrecondition,
			"no port of bridge %s has an address and %s", volume.bridge.Name, transport)
	}
	mapping := bridge.Mapping{
		Volume: volume.Name, Host: r.NodeId, Keys: keys, Listeners: listeners, ReadOnly: readOnly,
		NQN: s.cluster.Subsystem(volume.bridge.Name, r.NodeId, transport, keys),
		// Data follows its pod from node to node. For any other host's, the bridge's refusal stands.
		KeepData: len(volume.Hosts) > 0 &&
			!slices.ContainsFunc(volume.Hosts, func(host string) bool { return !s.cluster.OwnsHost(host) }),
	}
	err = volume.bridge.Map(ctx, mapping)
	if bridge.KindOf(err) == bridge.Busy {
		// The node's controllers have promised it more than this volume's SSD can do.
		mapping.NQN = names.ForSSD(mapping.NQN, volume.Device.Serial)
		err = volume.bridge.Map(ctx, mapping)
	}
	return mapping.NQN, failure(err, codes.ResourceExhausted)
}

func (s *Service) ControllerUnpublishVolume(ctx context.Context, r *csi.ControllerUnpublishVolumeRequest) (*csi.ControllerUnpublishVolumeResponse, error) {
	if err := request.Require(request.Fields{"volume_id": r.VolumeId != ""}); err != nil {
		return nil, err
	}
	err := s.change(ctx, r.VolumeId, func(volume located) error {
		mapped := s.cluster.OwnsSubsystem(volume.NQN)
		if r.NodeId != "" {
			mapped = s.cluster.IsSubsystemOf(volume.NQN, volume.bridge.Name, r.NodeId)
		}
		if !mapped {
			return nil
		}
		return failure(volume.bridge.Unmap(ctx, volume.Name, volume.NQN), codes.Internal)
	})
	return &csi.ControllerUnpublishVolumeResponse{}, unlessNotFound(err)
}

// holder returns the node that a subsystem is for, or else words for who has it.
func (s *Service) holder(subsystem *bridge.Subsystem) string {
	if s.cluster.OwnsSubsystem(subsystem.NQN) && len(subsystem.Hosts) == 1 {
		return subsystem.Hosts[0].NQN
	}
	return "the hosts of " + subsystem.NQN
}

func publishContext(subsystem *bridge.Subsystem) map[string]string {
	var transport string
	var addresses []string
	for _, listener := range subsystem.Listeners {
		if transport == "" {
			transport = listener.Transport
		}
		// A port's further addresses are the same path again, and would only cost connections.
		if listener.Transport == transport && len(listener.Addresses) > 0 {
			addresses = append(addresses, netip.AddrPortFrom(listener.Addresses[0], uint16(listener.Service)).String())
		}
	}
	return map[string]string{
		request.Subsystem: subsystem.NQN, request.Transport: transport, request.Addresses: strings.Join(addresses, " "),
		request.Publication: rand.Text(),
	}
}
