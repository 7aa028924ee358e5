package request

import (
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Pending lets one call at a time work on a volume. A caller whose call has timed out repeats it,
// possibly while the first is still running.
type Pending struct{ volumes sync.Map }

// Begin returns the function that ends the call, or Aborted.
func (p *Pending) Begin(volume string) (func(), error) {
	if _, taken := p.volumes.LoadOrStore(volume, nil); taken {
		return nil, status.Errorf(codes.Aborted, "another call for volume %s is under way", volume)
	}
	return func() { p.volumes.Delete(volume) }, nil
}
