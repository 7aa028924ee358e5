package names

import (
	"fmt"
	"strings"
	"testing"
)

const uuid = "01234567-89ab-4def-8123-456789abcdef"

var key = "DHHC-1:00:" + strings.Repeat("A", 48) + ":"

// Bridges hold these names, so a release that changed one would lose volumes.
func TestNamesNeverChange(t *testing.T) {
	cluster := Cluster("main")
	host := cluster.Host("worker")
	for got, want := range map[string]string{
		cluster.Volume("pvc-1"): "csi.main.pvc-1",
		cluster.Volume("a b"):   "csi.main._c8687a08aa5d6ed2044328fa6a697ab8e96dc342",
		host:                    "nqn.2025-01.nvmeof-bridge.csi:main:node:worker",
		cluster.Subsystem("east", host, "tcp", Keys{Host: key}): "nqn.2025-01.nvmeof-bridge.csi:main:volumes:east:worker:e99789f6c33fcde5",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLongNamesFit(t *testing.T) {
	label := strings.Repeat("x", 20)
	cluster := Cluster(label)
	for length := 1; length <= 253; length++ {
		name := strings.Repeat("n", length)
		id := VolumeID{label, cluster.Volume(name), uuid}
		if parsed, ok := cluster.ParseID(id.String()); !ok || parsed != id || len(id.String()) > 128 {
			t.Errorf("%s is too long, or reads back as %v", id, parsed)
		}
		host := cluster.Host(name)
		nqn := ForSSD(cluster.Subsystem(label, host, "tcp", Keys{}), "serial")
		if len(nqn) > 223 || !cluster.IsSubsystemOf(nqn, label, host) {
			t.Errorf("%s is too long, or is not of %s", nqn, host)
		}
	}
}

func TestWhatBelongsToOthersIsNotTaken(t *testing.T) {
	cluster := Cluster("main")
	for _, name := range []string{"db", Cluster("main2").Volume("db")} {
		if _, ok := cluster.ParseID("east/" + name + "/" + uuid); ok {
			t.Errorf("took volume %s", name)
		}
	}
	nqn := cluster.Subsystem("east", cluster.Host("node10"), "tcp", Keys{})
	if cluster.IsSubsystemOf(nqn, "east", cluster.Host("node1")) || Cluster("mai").OwnsSubsystem(nqn) {
		t.Errorf("took %s", nqn)
	}
}

func TestKeysAreCheckedAndNeverShown(t *testing.T) {
	keys, err := AllKeys(map[string]string{"key": key + "\n", "oldKey": key, "oldCtrlKey": key})
	if err != nil || len(keys) != 2 || keys[0] != (Keys{key, "", ""}) || keys[1] != (Keys{key, key, ""}) {
		t.Fatalf("the keys were not read: %v", err)
	}
	if shown := fmt.Sprintf("%v %+v %#v %s", keys, keys, keys, keys); strings.Contains(shown, "AAAA") {
		t.Errorf("shown as %s", shown)
	}
	for _, secret := range []map[string]string{nil, {"key": key + ",tls"}, {"key": key, "ctrlKey": key[1:]}} {
		if _, err := CurrentKeys(secret); err == nil || strings.Contains(err.Error(), "AAAA") {
			t.Errorf("%v gave %v", secret, err)
		}
	}
}
