package bridge

import (
	"context"
	"net/netip"
	"slices"

	"nvmeof-bridge/csi/internal/names"
)

// Service is where every listener of the driver is.
const Service = 4420

// Limits are a volume's rate limits. Zero is none.
type Limits struct{ IOPS, Bandwidth int64 }

type Volume struct {
	Name, UUID string
	Size       int64
	Device     struct{ Serial string }
	Limits
	NQN     string   // Of its subsystem, if it is mapped.
	Hosts   []string // Whose data it may hold.
	Missing bool     // Its SSD is gone, or has failed.
	Erasing []struct{ Problem string }
}

type Subsystem struct {
	NQN        string
	Hosts      []struct{ NQN string }
	Listeners  []Listener
	Namespaces []struct {
		Volume   string
		ReadOnly bool `json:"read_only"`
	}
}

type Listener struct {
	Transport string       `json:"transport"`
	Port      int          `json:"port"`
	Service   int          `json:"service"`
	Addresses []netip.Addr `json:"addresses,omitempty"` // Only in answers.
}

// Room is the free space, in bytes, of the SSDs that are claimed and work.
type Room struct{ Free, Largest int64 }

// Mapping gives a volume to one host.
type Mapping struct {
	Volume, NQN, Host  string
	Keys               names.Keys
	Listeners          []Listener
	ReadOnly, KeepData bool
}

// Volume returns nil if there is none of that name.
func (b *Bridge) Volume(ctx context.Context, name string) (*Volume, error) {
	found, err := call[[]Volume](ctx, b, "volume_list", params{"name": name})
	if len(found) == 0 {
		return nil, unlessNotFound(err)
	}
	return &found[0], err
}

func (b *Bridge) Volumes(ctx context.Context) ([]Volume, error) {
	return call[[]Volume](ctx, b, "volume_list", params{})
}

// Subsystem returns nil if there is none of that name.
func (b *Bridge) Subsystem(ctx context.Context, nqn string) (*Subsystem, error) {
	found, err := call[[]Subsystem](ctx, b, "subsystem_list", params{"nqn": nqn})
	if len(found) == 0 {
		return nil, unlessNotFound(err)
	}
	return &found[0], err
}

func (b *Bridge) Room(ctx context.Context) (Room, error) {
	ssds, err := call[[]struct {
		Claimed bool
		Free    int64
		Largest int64 `json:"largest_free"`
	}](ctx, b, "ssd_list", params{})
	var room Room
	for _, ssd := range ssds {
		if ssd.Claimed {
			room = Room{room.Free + ssd.Free, max(room.Largest, ssd.Largest)}
		}
	}
	return room, err
}

// Listeners returns one for each port that the driver may use, and that has the transport and an
// address. A port whose link is down counts, since it is a path as soon as that is back.
func (b *Bridge) Listeners(ctx context.Context, transport string) ([]Listener, error) {
	ports, err := call[[]struct {
		Index      int
		Addresses  []any
		Transports []string
	}](ctx, b, "port_list", params{})
	var listeners []Listener
	for _, port := range ports {
		allowed := len(b.Ports) == 0 || slices.Contains(b.Ports, port.Index)
		if allowed && len(port.Addresses) > 0 && slices.Contains(port.Transports, transport) {
			listeners = append(listeners, Listener{transport, port.Index, Service, nil})
		}
	}
	return listeners, err
}

func (b *Bridge) Create(ctx context.Context, name string, size int64, limits Limits) (*Volume, error) {
	return call[*Volume](ctx, b, "volume_create", params{
		"name": name, "size": size, "iops": orNull(limits.IOPS), "bandwidth": orNull(limits.Bandwidth),
	})
}

// Grow is refused for a smaller size.
func (b *Bridge) Grow(ctx context.Context, name string, size int64) (*Volume, error) {
	return call[*Volume](ctx, b, "volume_resize", params{"name": name, "size": size})
}

// Delete has the blocks erased too. It is refused while the volume is mapped.
func (b *Bridge) Delete(ctx context.Context, name string) error {
	_, err := call[any](ctx, b, "volume_del", params{"name": name, "erase": true})
	return unlessNotFound(err)
}

// Map is one change on the bridge, so the host never has the volume without its keys.
func (b *Bridge) Map(ctx context.Context, m Mapping) error {
	secrets := params{"key": orNull(m.Keys.Host), "ctrl_key": orNull(m.Keys.Controller)}
	if m.Keys.PSK != "" { // A bridge of an earlier release does not know the name.
		secrets["psk"] = m.Keys.PSK
	}
	_, err := call[any](ctx, b, "map", params{
		"device": m.Volume, "nqn": m.NQN, "hosts": []string{m.Host}, "listeners": m.Listeners,
		"read_only": m.ReadOnly, "keep_data": m.KeepData, "secrets": secrets,
	})
	return err
}

// Unmap also removes the subsystem, with its host and keys, if that has no other volume.
func (b *Bridge) Unmap(ctx context.Context, volume, nqn string) error {
	_, err := call[any](ctx, b, "unmap", params{"device": volume, "nqn": nqn})
	return unlessNotFound(err)
}

func unlessNotFound(err error) error {
	if KindOf(err) == NotFound {
		return nil
	}
	return err
}

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}
