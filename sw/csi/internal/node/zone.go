package node

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Zone returns the first zone that the node is in. A rule is NAME=NETWORK, which holds if one of
// the node's addresses is in that network, or only NAME, which always holds.
func Zone(rules []string, addresses []netip.Addr) (string, error) {
	var holding []string
	for _, rule := range rules {
		name, text, isConditional := strings.Cut(rule, "=")
		network, err := netip.ParsePrefix(text)
		if name == "" || (isConditional && err != nil) {
			return "", fmt.Errorf("zone %q is not like rack1 or rack1=192.0.2.0/24", rule)
		}
		if !isConditional || slices.ContainsFunc(addresses, network.Contains) {
			holding = append(holding, name)
		}
	}
	if holding == nil {
		return "", fmt.Errorf("this node has no address in any of the zones %v", rules)
	}
	return holding[0], nil
}
