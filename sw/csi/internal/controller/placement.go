package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
	"nvmeof-bridge/csi/internal/names"
)

// offer is what one bridge has for a new volume.
type offer struct {
	bridge   *bridge.Bridge
	existing *bridge.Volume // From an earlier call with the same name.
	room     bridge.Room
	unfit    string // Why it cannot have the volume, however small.
	err      error
}

// survey asks all bridges at once. With a name, it also looks for that volume.
func survey(ctx context.Context, bridges []*bridge.Bridge, name string, wanted class, topologies []*csi.Topology) []offer {
	offers := make([]offer, len(bridges))
	var asking sync.WaitGroup
	for index, each := range bridges {
		offers[index] = offer{bridge: each, unfit: whyUnfit(each, wanted, topologies)}
		asking.Go(func() { offers[index].ask(ctx, name, wanted.transport) })
	}
	asking.Wait()
	return offers
}

func (o *offer) ask(ctx context.Context, name, transport string) {
	if name != "" {
		o.existing, o.err = o.bridge.Volume(ctx, name)
	}
	if o.unfit == "" && o.bridge.Cordoned {
		o.unfit = "it is cordoned"
	}
	if o.unfit != "" {
		o.err = nil // A bridge that could not get the volume need not answer.
	}
	if o.unfit != "" || o.existing != nil || o.err != nil {
		return
	}
	var listeners []bridge.Listener
	if listeners, o.err = o.bridge.Listeners(ctx, transport); o.err != nil {
		return
	}
	if len(listeners) == 0 {
		o.unfit = "no port has an address and " + transport
		return
	}
	o.room, o.err = o.bridge.Room(ctx)
}

func whyUnfit(b *bridge.Bridge, wanted class, topologies []*csi.Topology) string {
	if len(wanted.bridges) > 0 && !slices.Contains(wanted.bridges, b.Name) {
		return "the storage class does not name it"
	}
	if len(topologies) > 0 && firstServed(b, topologies) == len(topologies) {
		return "it is in another zone"
	}
	return ""
}

// firstServed returns the length of the list if the bridge serves none.
func firstServed(b *bridge.Bridge, topologies []*csi.Topology) int {
	for index, each := range topologies {
		if b.Serves(each.GetSegments()[names.ZoneKey]) {
			return index
		}
	}
	return len(topologies)
}

// rank returns the bridges that have room: by the preferred zones, and then the emptiest first.
func rank(offers []offer, size int64, preferred []*csi.Topology) ([]offer, error) {
	var fitting []offer
	var causes []string
	for _, each := range offers {
		switch {
		case each.err != nil:
			// An earlier call may have made the volume there, and a second would never be deleted.
			return nil, status.Errorf(codes.Unavailable,
				"%v; to place volumes without that bridge, mark it as cordoned", each.err)
		case each.unfit != "":
			causes = append(causes, each.bridge.Name+": "+each.unfit)
		case each.room.Largest < size:
			causes = append(causes, fmt.Sprintf("%s: at most %d MiB fit on its claimed SSDs",
				each.bridge.Name, each.room.Largest>>20))
		default:
			fitting = append(fitting, each)
		}
	}
	if fitting == nil {
		return nil, status.Errorf(codes.ResourceExhausted,
			"no bridge can take %d MiB (%s)", size>>20, strings.Join(causes, "; "))
	}
	slices.SortStableFunc(fitting, func(a, b offer) int {
		return cmp.Or(
			cmp.Compare(firstServed(a.bridge, preferred), firstServed(b.bridge, preferred)),
			cmp.Compare(b.room.Free, a.room.Free))
	})
	return fitting, nil
}

func topologyOf(b *bridge.Bridge) []*csi.Topology {
	var topologies []*csi.Topology
	for _, zone := range b.Zones {
		topologies = append(topologies, &csi.Topology{Segments: map[string]string{names.ZoneKey: zone}})
	}
	return topologies
}
