package controller

import (
	"errors"
	"slices"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/names"
)

func TestRank(t *testing.T) {
	offering := func(name, zone string, free, largest int64) offer {
		settings := bridge.Settings{Name: name, Zones: []string{zone}}
		return offer{bridge: &bridge.Bridge{Settings: settings}, room: bridge.Room{Free: free, Largest: largest}}
	}
	offers := []offer{
		offering("far", "b", 90, 90), offering("small", "a", 10, 10),
		offering("in-pieces", "a", 99, 9), offering("large", "a", 50, 20),
	}
	fitting, err := rank(offers, 10, []*csi.Topology{{Segments: map[string]string{names.ZoneKey: "a"}}})
	var order []string
	for _, each := range fitting {
		order = append(order, each.bridge.Name)
	}
	if !slices.Equal(order, []string{"large", "small", "far"}) {
		t.Errorf("got %v and %v", order, err)
	}
	if _, err := rank(offers, 91, nil); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("without room: %v", err)
	}
	offers[1].err = errors.New("no answer")
	if _, err := rank(offers, 10, nil); status.Code(err) != codes.Unavailable {
		t.Errorf("with a silent bridge: %v", err)
	}
}
