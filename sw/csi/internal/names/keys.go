package names

import (
	"fmt"
	"regexp"
	"strings"
)

// The bridge checks the rest. This much keeps a key from adding options to a connect request.
var keyForm = regexp.MustCompile(`^DHHC-1:0[0-3]:[A-Za-z0-9+/]{48,92}={0,2}:$`)

// Keys are a host's DH-HMAC-CHAP key and, for mutual authentication, the bridge's.
type Keys struct{ Host, Controller string }

// Format keeps the keys out of logs and errors, whatever the verb.
func (Keys) Format(out fmt.State, _ rune) { fmt.Fprint(out, "(hidden)") }

// CurrentKeys reads the keys with which volumes are published from now on.
func CurrentKeys(secret map[string]string) (Keys, error) {
	return readKeys(secret, "key", "ctrlKey")
}

// AllKeys also reads the earlier keys, if the secret still has them.
func AllKeys(secret map[string]string) ([]Keys, error) {
	current, err := CurrentKeys(secret)
	if err != nil || secret["oldKey"] == "" {
		return []Keys{current}, err
	}
	old, err := readKeys(secret, "oldKey", "oldCtrlKey")
	return []Keys{current, old}, err
}

func readKeys(secret map[string]string, host, controller string) (Keys, error) {
	if secret[host] == "" {
		return Keys{}, fmt.Errorf("the call has no secret with the entry %q; "+
			"name one in the storage class, for publishing and for staging", host)
	}
	for _, entry := range []string{host, controller} {
		if secret[entry] != "" && !keyForm.MatchString(strings.TrimSpace(secret[entry])) {
			return Keys{}, fmt.Errorf("the secret's %q is not a key from nvme gen-dhchap-key", entry)
		}
	}
	return Keys{strings.TrimSpace(secret[host]), strings.TrimSpace(secret[controller])}, nil
}
