package names

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

const psk = "NVMeTLSkey-1:01:9bFlIkpYt5HfavHYMD5hzcS7hsPRxCcQPDRMQYnrLx79CEZG:"

// The values are those of tests/support/tls.py, with which the daemon is tested.
func TestTheKeyForTLSIsTheOneThatTheBridgeDerives(t *testing.T) {
	const host, subsystem = "nqn.2025-01.org.example:host", "nqn.2025-01.org.example:disk"
	const names = host + " " + subsystem
	for _, want := range []struct{ configured, identity, psk string }{
		{
			"NVMeTLSkey-1:01:9bFlIkpYt5HfavHYMD5hzcS7hsPRxCcQPDRMQYnrLx79CEZG:",
			"NVMe1R01 " + names + " Nv3PQO295oX6Dk3Fb0NJryZqHbkB54t0KnJS3124tHM=",
			"dbc38e690d65f894b655eeb080e1cfb67f4d80034fa87f315fae70a79326138f",
		},
		{
			"NVMeTLSkey-1:02:c6m+9Jm79Nx70qTyyK9b2Z8meg7TGXIX3Su6FTdDblwkQePVRBBJK3iHaLz/IhjP9Xg90g==:",
			"NVMe1R02 " + names + " j6MC1JHA35rxrgD9GFA64mlnb2ZfPXzfnXOfV84el8oXz1CcBOK2v6wPQdRSn3P4",
			"39a77db8c4bdbb5fcd74986ed2cb3f7b0c9aea7ad8b81c1b840ab1c6eecb44fe977406070f255b008ba1982f24299aa0",
		},
		{
			"NVMeTLSkey-1:00:/T/rPJJQt5dKm1KLaWNjIaRhtV71W3vq/YCamp6SW3mq8WoN:",
			"NVMe1R01 " + names + " tLQiilcGLr3S0rVuifLgdoQWzjoeBMmLldUMGkqbvMw=",
			"5764e6f1e383a079209b86086fba764f4352a2958fdd6165bd7b3fbcfa2c0874",
		},
	} {
		identity, got, err := Keys{PSK: want.configured}.TLS(host, subsystem)
		if err != nil || identity != want.identity || hex.EncodeToString(got) != want.psk {
			t.Errorf("%s gave %s, %x, %v", want.configured, identity, got, err)
		}
	}
}

func TestAKeyForTLSStandsAloneOrBesideTheOthers(t *testing.T) {
	keys, err := AllKeys(map[string]string{"key": key, "psk": psk + "\r\n", "oldPsk": psk})
	if err != nil || len(keys) != 2 || keys[0] != (Keys{key, "", psk}) || keys[1] != (Keys{PSK: psk}) {
		t.Fatalf("the keys were not read: %v", err)
	}
	if shown := fmt.Sprintf("%v %#v", keys, keys); strings.Contains(shown, psk[16:30]) {
		t.Errorf("shown as %s", shown)
	}
	cluster := Cluster("main")
	if cluster.Subsystem("east", "host", "tcp", keys[0]) == cluster.Subsystem("east", "host", "tcp", Keys{Host: key}) {
		t.Error("volumes with TLS and without would share their connections")
	}
}

func TestABadKeyForTLSIsRefusedAndNotShown(t *testing.T) {
	for _, bad := range []string{
		"", key, psk + ",tls", psk[:20] + "AAAA" + psk[24:], psk[:40] + ":", strings.Replace(psk, ":01:", ":02:", 1),
	} {
		_, err := CurrentKeys(map[string]string{"key": key, "psk": bad})
		if err == nil || !strings.Contains(err.Error(), "gen-tls-key") || strings.Contains(err.Error(), psk[24:36]) {
			t.Errorf("%q gave %v", bad, err)
		}
	}
	if _, err := CurrentKeys(map[string]string{"ctrlKey": key, "psk": psk}); err == nil {
		t.Error("took the bridge's key without the host's")
	}
}
