package controller

import (
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"nvmeof-bridge/csi/internal/bridge"
)

func TestCreatingEndsOnlyOnARefusalOfTheRequestItself(t *testing.T) {
	for kind, want := range map[bridge.Kind]codes.Code{
		"": codes.Unavailable, bridge.Busy: codes.Unavailable,
		bridge.Invalid: codes.InvalidArgument, bridge.NoSpace: codes.ResourceExhausted,
	} {
		err := notFinal(failure(&bridge.Refusal{Kind: kind}, codes.ResourceExhausted))
		if status.Code(err) != want {
			t.Errorf("%q gave %v, want %v", kind, err, want)
		}
	}
}
