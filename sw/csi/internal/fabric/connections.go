package fabric

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
)

// Connections keeps a subsystem connected while any of its volumes is in use. It asks the kernel
// what is, and so needs nothing from before a restart.
type Connections struct {
	Kernel Kernel
	Host   Host
	Owns   func(subsystem string) bool // Any other is left alone.
	InUse  func(Disk) (bool, error)

	shares sync.Map // Of *share, by NQN.
}

type share struct {
	holds    atomic.Int32 // Stagings that have mounted nothing yet.
	changing sync.Mutex
	target   *Target // While it is meant to be connected.
}

func (c *Connections) share(subsystem string) *share {
	found, _ := c.shares.LoadOrStore(subsystem, &share{})
	return found.(*share)
}

// Hold connects a subsystem, by one path at least, and keeps it so until release is called.
func (c *Connections) Hold(target Target) (release func(), err error) {
	shared := c.share(target.Subsystem)
	shared.changing.Lock()
	defer shared.changing.Unlock()
	paths, err := c.Kernel.connect(c.Host, target)
	if paths == 0 {
		return nil, errors.Join(errors.New("there is no path to "+target.Subsystem), err)
	}
	if err != nil {
		slog.Warn("a path is missing, and will be tried again", "nqn", target.Subsystem, "cause", err)
	}
	shared.target = &target
	shared.holds.Add(1)
	return func() { shared.holds.Add(-1) }, nil
}

// Mend tries the paths that could not be opened when their volumes were staged.
func (c *Connections) Mend() {
	for _, value := range c.shares.Range {
		shared := value.(*share)
		shared.changing.Lock()
		if shared.target != nil {
			if _, err := c.Kernel.connect(c.Host, *shared.target); err != nil {
				slog.Warn("a path is still missing", "nqn", shared.target.Subsystem, "cause", err)
			}
		}
		shared.changing.Unlock()
	}
}

// Prune disconnects the subsystems of which no volume is in use.
func (c *Connections) Prune() error {
	subsystems := map[string]bool{}
	for _, each := range c.Kernel.Controllers() {
		subsystems[each.Subsystem] = true
	}
	for subsystem := range c.shares.Range { // Mend must not bring back one that lost every path.
		subsystems[subsystem.(string)] = true
	}
	var problems []error
	for subsystem := range subsystems {
		if c.Owns(subsystem) {
			problems = append(problems, c.pruneOne(subsystem))
		}
	}
	return errors.Join(problems...)
}

func (c *Connections) pruneOne(subsystem string) error {
	shared := c.share(subsystem)
	shared.changing.Lock()
	defer shared.changing.Unlock()
	// A staging mounts before it lets go, so in this order one of the two looks sees it.
	if shared.holds.Load() > 0 {
		return nil
	}
	for _, disk := range c.Kernel.Disks() {
		if disk.Subsystem != subsystem {
			continue
		}
		if used, err := c.InUse(disk); used || err != nil {
			return err
		}
	}
	shared.target = nil
	return c.Kernel.disconnect(subsystem)
}
