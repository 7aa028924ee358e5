package fabric

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyOurUnusedSubsystemsAreDisconnected(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"class/nvme/nvme0/subsysnqn": "ours", "class/nvme/nvme0/state": "live",
		"class/nvme/nvme0/address":   "traddr=2001:db8::1,trsvcid=4420,src_addr=2001:db8::2",
		"class/nvme/nvme1/subsysnqn": "theirs", "class/nvme/nvme1/state": "live",
		"block/nvme0n7/device/subsysnqn": "ours", "block/nvme0n7/dev": "259:3", "block/nvme0n7/size": "8", "block/nvme0n7/uuid": "u",
		"block/nvme0c0n7/device/subsysnqn": "ours", "block/nvme0c0n7/dev": "0:0", "block/nvme0c0n7/size": "8",
	} {
		path := filepath.Join(root, "sys", name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	used := false
	connections := Connections{
		Kernel: Kernel(root),
		Owns:   func(nqn string) bool { return nqn == "ours" },
		InUse: func(disk Disk) (bool, error) {
			if disk != (Disk{"nvme0n7", "ours", "u", 259, 3, 4096, false}) {
				t.Errorf("asked about %v", disk)
			}
			return used, nil
		},
	}
	prune := func(when string, want int) {
		err := connections.Prune()
		deleted, _ := filepath.Glob(filepath.Join(root, "sys/class/nvme/*/delete_controller"))
		if err != nil || len(deleted) != want || (want > 0 && filepath.Base(filepath.Dir(deleted[0])) != "nvme0") {
			t.Fatalf("%s: deleted %v, with %v", when, deleted, err)
		}
	}
	release, err := connections.Hold(Target{Subsystem: "ours", Addresses: []netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:4420")}})
	if err != nil {
		t.Fatal(err)
	}
	prune("while it is being staged", 0)
	used = true
	release()
	prune("while it is mounted", 0)
	used = false
	prune("at last", 1)
}
