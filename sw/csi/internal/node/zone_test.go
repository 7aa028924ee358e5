package node

import (
	"net/netip"
	"strings"
	"testing"
)

func TestZone(t *testing.T) {
	addresses := []netip.Addr{netip.MustParseAddr("192.0.2.7"), netip.MustParseAddr("2001:db8::7")}
	for rules, want := range map[string]string{
		"a=198.51.100.0/24 b=192.0.2.0/24 c": "b",
		"a=2001:db8::/64":                    "a",
		"a=198.51.100.0/24 c":                "c",
		"a=198.51.100.0/24":                  "",
		"a b=192.0.2.0":                      "",
	} {
		if got, err := Zone(strings.Fields(rules), addresses); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %q and %v, want %q", rules, got, err, want)
		}
	}
}
