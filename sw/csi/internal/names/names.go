// Package names derives every name on a bridge from what a CSI call carries, so that the driver
// stores nothing and a repeated call finds what the first one made.
package names

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
)

const (
	// Driver is the name by which Kubernetes knows this driver.
	Driver = "csi.nvmeof-bridge"
	// ZoneKey is the only topology key.
	ZoneKey = Driver + "/zone"

	nqnPrefix = "nqn.2025-01.nvmeof-bridge.csi:"
)

// The lengths keep a volume's ID within CSI's 128 bytes, and an NQN within NVMe's 223.
var (
	label       = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,19}$`)
	plainVolume = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,44}$`)
	plainNode   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	nodePart    = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	volumeID    = regexp.MustCompile(`^([^/]+)/([^/]+)/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
)

// CheckLabel refuses what cannot be the name of a cluster or of a bridge.
func CheckLabel(what, name string) error {
	if !label.MatchString(name) {
		return fmt.Errorf("%s %q must be 1 to 20 lower-case letters, digits and hyphens", what, name)
	}
	return nil
}

// Cluster keeps apart the volumes, hosts and subsystems of clusters that share a bridge.
type Cluster string

// VolumeID names one volume for good: one that is made again has another UUID.
type VolumeID struct{ Bridge, Name, UUID string }

func (id VolumeID) String() string { return id.Bridge + "/" + id.Name + "/" + id.UUID }

// ParseID takes only the IDs of this cluster's volumes.
func (c Cluster) ParseID(text string) (VolumeID, bool) {
	parts := volumeID.FindStringSubmatch(text)
	if parts == nil || !c.OwnsVolume(parts[2]) {
		return VolumeID{}, false
	}
	return VolumeID{parts[1], parts[2], parts[3]}, true
}

// Volume returns the bridge's name for the volume that CreateVolume calls name.
func (c Cluster) Volume(name string) string {
	return c.volumePrefix() + plainOrHashed(name, plainVolume)
}

func (c Cluster) OwnsVolume(name string) bool { return strings.HasPrefix(name, c.volumePrefix()) }

// Host returns a node's host NQN, which is also its CSI node ID.
func (c Cluster) Host(node string) string {
	return c.hostPrefix() + plainOrHashed(node, plainNode)
}

func (c Cluster) OwnsHost(nqn string) bool {
	node, ours := strings.CutPrefix(nqn, c.hostPrefix())
	return ours && nodePart.MatchString(node)
}

// Subsystem returns the NQN under which a host gets all its volumes that share a bridge, a
// transport and keys. Its last part is a MAC, and so tells nothing of the keys.
func (c Cluster) Subsystem(bridge, host, transport string, keys Keys) string {
	mac := hmac.New(sha256.New, []byte(keys.Host+keys.Controller+keys.PSK))
	fmt.Fprintln(mac, bridge, host, transport)
	return c.subsystemStem(bridge, host) + hex.EncodeToString(mac.Sum(nil)[:8])
}

// ForSSD returns the NQN of a further subsystem, for only the volumes of one SSD.
func ForSSD(subsystem, serial string) string {
	sum := sha256.Sum256([]byte(serial))
	return subsystem + "." + hex.EncodeToString(sum[:4])
}

// IsSubsystemOf says whether an NQN is one of a host's, for whatever transport, keys and SSD.
func (c Cluster) IsSubsystemOf(nqn, bridge, host string) bool {
	return c.OwnsHost(host) && strings.HasPrefix(nqn, c.subsystemStem(bridge, host))
}

func (c Cluster) OwnsSubsystem(nqn string) bool { return strings.HasPrefix(nqn, c.subsystemPrefix()) }

// HostID returns the UUID that goes with a host NQN. Linux refuses one ID with two NQNs.
func HostID(host string) string {
	b := sha256.Sum256([]byte(host))
	b[6], b[8] = b[6]&0x0f|0x80, b[8]&0x3f|0x80 // Version 8, and the usual variant.
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}

func (c Cluster) volumePrefix() string    { return "csi." + string(c) + "." }
func (c Cluster) hostPrefix() string      { return nqnPrefix + string(c) + ":node:" }
func (c Cluster) subsystemPrefix() string { return nqnPrefix + string(c) + ":volumes:" }

func (c Cluster) subsystemStem(bridge, host string) string {
	return c.subsystemPrefix() + bridge + ":" + strings.TrimPrefix(host, c.hostPrefix()) + ":"
}

// No plain name starts with an underscore, so the two kinds cannot collide.
func plainOrHashed(name string, plain *regexp.Regexp) string {
	if plain.MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:20])
}
