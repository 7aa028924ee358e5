package names

import (
	"fmt"
	"regexp"
	"strings"
)

// The bridge checks the rest. This much keeps a key from adding options to a connect request.
var keyForm = regexp.MustCompile(`^DHHC-1:0[0-3]:[A-Za-z0-9+/]{48,92}={0,2}:$`)

// Keys are a host's DH-HMAC-CHAP key, the bridge's for mutual authentication, and one for TLS.
// Host or PSK is set, or both.
type Keys struct{ Host, Controller, PSK string }

// Format keeps the keys out of logs and errors, whatever the verb.
func (Keys) Format(out fmt.State, _ rune) { fmt.Fprint(out, "(hidden)") }

// CurrentKeys reads the keys with which volumes are published from now on.
func CurrentKeys(secret map[string]string) (Keys, error) {
	return readKeys(secret, "key", "ctrlKey", "psk")
}

// AllKeys also reads the earlier keys, if the secret still has them.
func AllKeys(secret map[string]string) ([]Keys, error) {
	current, err := CurrentKeys(secret)
	if err != nil || secret["oldKey"]+secret["oldPsk"] == "" {
		return []Keys{current}, err
	}
	old, err := readKeys(secret, "oldKey", "oldCtrlKey", "oldPsk")
	return []Keys{current, old}, err
}

func readKeys(secret map[string]string, host, controller, psk string) (Keys, error) {
	// An entry that is there but empty must not turn TLS off.
	_, hasPSK := secret[psk]
	if secret[host] == "" && (!hasPSK || secret[controller] != "") {
		return Keys{}, fmt.Errorf("the call has no secret with the entry %q; "+
			"name one in the storage class, for publishing and for staging", host)
	}
	for _, entry := range []string{host, controller} {
		if secret[entry] != "" && !keyForm.MatchString(strings.TrimSpace(secret[entry])) {
			return Keys{}, fmt.Errorf("the secret's %q is not a key from nvme gen-dhchap-key", entry)
		}
	}
	keys := Keys{strings.TrimSpace(secret[host]), strings.TrimSpace(secret[controller]), strings.TrimSpace(secret[psk])}
	if _, ok := parsePSK(keys.PSK); hasPSK && !ok {
		return Keys{}, fmt.Errorf("the secret's %q is not a key from nvme gen-tls-key", psk)
	}
	return keys, nil
}
