package fabric

import (
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"nvmeof-bridge/csi/internal/names"
)

const psk = "NVMeTLSkey-1:01:9bFlIkpYt5HfavHYMD5hzcS7hsPRxCcQPDRMQYnrLx79CEZG:"

func TestOnlyTheKernelsOwnKeyringIsTaken(t *testing.T) {
	root := t.TempDir()
	target := Target{Keys: names.Keys{PSK: psk}}
	if _, err := Kernel(root).addPSK(Host{}, target); err == nil || !strings.Contains(err.Error(), "CONFIG_NVME_TCP_TLS") {
		t.Errorf("a kernel without TLS gave %v", err)
	}
	listing := "0000000a I--Q---     1 perm 3f010000  1000  1000 keyring   .nvme: empty\n" +
		"0000000b IR-----     1 expd 1f1f0000     0     0 keyring   .nvme: empty\n" +
		"1000000c I------     2 perm 1f1f0000     0     0 keyring   .nvme: 1\n"
	if err := os.Mkdir(filepath.Join(root, "proc"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "proc/keys"), []byte(listing), 0o600); err != nil {
		t.Fatal(err)
	}
	if ring, found := Kernel(root).pskKeyring(); !found || ring != (keyring{0x1000000c, "psk"}) {
		t.Errorf("found %v", ring)
	}
}

func TestPathsShareAKeyThatGoesWithItsSubsystem(t *testing.T) {
	runtime.LockOSThread() // The thread, and its keyring, end with this test.
	id, err := unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)
	if err != nil {
		t.Skip("there are no keyrings here:", err)
	}
	ring := keyring{id, "user"}
	add := func(identity, value string) int {
		id, err := ring.add(identity, []byte(value))
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	const ours, theirs = "NVMe1R01 host disk digest", "NVMe1R01 host disk2 digest"
	first, other := add(ours, "1"), add(theirs, "2")
	second, stored := add(ours, "3"), make([]byte, 1)
	if _, err := unix.KeyctlBuffer(unix.KEYCTL_READ, first, stored, 0); err != nil || second != first || stored[0] != '1' {
		t.Errorf("the first path's key was replaced: %v", err)
	}
	if err := ring.removeOf("disk"); err != nil {
		t.Fatal(err)
	}
	if left, err := ring.identities(); !maps.Equal(left, map[string]int{theirs: other}) {
		t.Errorf("left %v, with %v", left, err)
	}
}

func TestAConnectRequestHasOnlyTheIDOfItsKeyForTLS(t *testing.T) {
	for want, keys := range map[string]names.Keys{
		",dhchap_secret=h":                {Host: "h"},
		",tls,tls_key=77":                 {PSK: psk},
		",dhchap_secret=h,tls,tls_key=77": {Host: "h", PSK: psk},
	} {
		got := options(Host{}, Target{Keys: keys}, netip.AddrPort{}, 77)
		if !strings.HasSuffix(got, "fast_io_fail_tmo=0"+want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
