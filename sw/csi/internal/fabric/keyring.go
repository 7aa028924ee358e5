package fabric

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A line of /proc/keys has a key's ID, flags, users, time-out, permissions, owner, group, type and name.
var nvmeKeyring = regexp.MustCompile(`(?m)^([0-9a-f]+) +I[^R]\S* +\d+ +\S+ +\S+ +0 +0 +keyring +\.nvme: `)

// keyring holds keys of one type. The kernel hands tlshd only a key's ID, and tlshd reads it there.
type keyring struct {
	id      int
	keyType string
}

// pskKeyring finds none if the kernel's NVMe host has no TLS.
func (k Kernel) pskKeyring() (keyring, bool) {
	listing, _ := os.ReadFile(filepath.Join(string(k), "proc/keys"))
	found := nvmeKeyring.FindSubmatch(listing)
	if found == nil {
		return keyring{}, false
	}
	id, err := strconv.ParseInt(string(found[1]), 16, 32)
	return keyring{int(id), "psk"}, err == nil
}

// addPSK returns the ID of a target's key for TLS, or 0 if it has none.
func (k Kernel) addPSK(host Host, target Target) (int, error) {
	if target.Keys.PSK == "" {
		return 0, nil
	}
	ring, found := k.pskKeyring()
	if !found {
		return 0, errors.New("/proc/keys has no keyring .nvme; TLS needs Linux 6.7 or later, with CONFIG_NVME_TCP_TLS")
	}
	identity, psk, err := target.Keys.TLS(host.NQN, target.Subsystem)
	if err != nil {
		return 0, err
	}
	id, err := ring.add(identity, psk)
	if err != nil {
		return 0, fmt.Errorf("cannot put the key for TLS into the keyring .nvme: %w", err)
	}
	return id, nil
}

func (k Kernel) removePSKs(subsystem string) error {
	if ring, found := k.pskKeyring(); found {
		return ring.removeOf(subsystem)
	}
	return nil
}

// add keeps a key that is there. A new one would displace it, and the paths that know it by its ID
// could not reconnect. An identity ends with a digest of its key, so that is the same one.
func (r keyring) add(identity string, psk []byte) (int, error) {
	present, err := r.identities()
	if err != nil {
		return 0, err
	}
	if id, found := present[identity]; found {
		return id, nil
	}
	return unix.AddKey(r.keyType, identity, psk, r.id)
}

func (r keyring) removeOf(subsystem string) error {
	present, err := r.identities()
	for identity, id := range present {
		if words := strings.Fields(identity); len(words) > 2 && words[2] == subsystem {
			if _, err := unix.KeyctlInt(unix.KEYCTL_UNLINK, id, r.id, 0, 0); err != nil {
				return err
			}
		}
	}
	return err
}

// identities returns the IDs of the keys. Unlike a search, this works without possessing them.
func (r keyring) identities() (map[string]int, error) {
	var ids []byte
	for {
		size, err := unix.KeyctlBuffer(unix.KEYCTL_READ, r.id, ids, 0)
		if err != nil {
			return nil, err
		} else if size <= len(ids) {
			ids = ids[:size]
			break
		}
		ids = make([]byte, size)
	}
	found := map[string]int{}
	for each := range slices.Chunk(ids, 4) {
		id := int(binary.NativeEndian.Uint32(each))
		// Its type, owner, group, permissions and name; or nothing, if it is revoked or not ours.
		described, _ := unix.KeyctlString(unix.KEYCTL_DESCRIBE, id)
		if parts := strings.SplitN(described, ";", 5); len(parts) == 5 && parts[0] == r.keyType {
			found[parts[4]] = id
		}
	}
	return found, nil
}
