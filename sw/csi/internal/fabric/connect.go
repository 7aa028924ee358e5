package fabric

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"nvmeof-bridge/csi/internal/names"
)

const probeTimeout = 5 * time.Second

// Host is how this node connects.
type Host struct {
	NQN       string
	IOQueues  int // Linux takes no more than it has CPUs.
	KeepAlive time.Duration
	FailAfter time.Duration // How long I/O waits while there is no path.
}

// Target is a subsystem, and all that it takes to reach it.
type Target struct {
	Subsystem string
	Transport string // As Linux calls it: tcp or rdma.
	Addresses []netip.AddrPort
	Keys      names.Keys
}

// connect opens the paths that are missing. It returns how many exist now, and why others do not.
// The kernel itself keeps reconnecting a path that has once worked.
func (k Kernel) connect(host Host, target Target) (int, error) {
	var open []netip.AddrPort
	for _, each := range k.Controllers() {
		if each.Subsystem == target.Subsystem {
			open = append(open, each.Address)
		}
	}
	var problems []error
	for _, address := range target.Addresses {
		// Without multipath, each path would bring the same volume as a disk of its own.
		if slices.Contains(open, address) || (len(open) > 0 && !k.hasMultipath()) {
			continue
		}
		if err := k.openPath(host, target, address); err != nil {
			problems = append(problems, fmt.Errorf("cannot connect to %v: %w", address, err))
		} else {
			open = append(open, address)
		}
	}
	return len(open), errors.Join(problems...)
}

// openPath does not run nvme-cli, whose command line would show the keys to every process.
func (k Kernel) openPath(host Host, target Target, address netip.AddrPort) error {
	file, err := os.OpenFile(filepath.Join(string(k), "dev/nvme-fabrics"), os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; load the module nvme-%s on the node", err, target.Transport)
	} else if err != nil {
		return err
	}
	defer file.Close()
	if target.Transport == "tcp" {
		// The kernel would wait minutes for a silent address, and hold up every other connect.
		probe, err := net.DialTimeout("tcp", address.String(), probeTimeout)
		if err != nil {
			return err
		}
		probe.Close()
	}
	tlsKey, err := k.addPSK(host, target)
	if err != nil {
		return err
	}
	_, err = file.WriteString(options(host, target, address, tlsKey))
	switch {
	case err != nil && tlsKey != 0 && !errors.Is(err, unix.EKEYREJECTED):
		return fmt.Errorf("%w; TLS needs CONFIG_NVME_TCP_TLS and a running tlshd; see the node's log, and bridgectl events", err)
	case errors.Is(err, unix.EKEYREJECTED):
		return fmt.Errorf("%w: the bridge and the node do not have the same keys", err)
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("%w: the kernel needs nvme-%s and CONFIG_NVME_HOST_AUTH; see its log", err, target.Transport)
	case err != nil:
		return fmt.Errorf("%w; see the kernel's log, and bridgectl events", err)
	}
	return nil
}

// A path is tried for good, but I/O must fail at last, or a volume that was taken away from the
// node could never be unmounted.
func options(host Host, target Target, address netip.AddrPort, tlsKey int) string {
	text := fmt.Sprintf(
		"nqn=%s,transport=%s,traddr=%v,trsvcid=%d,hostnqn=%s,hostid=%s,"+
			"nr_io_queues=%d,keep_alive_tmo=%.0f,ctrl_loss_tmo=-1,fast_io_fail_tmo=%.0f",
		target.Subsystem, target.Transport, address.Addr(), address.Port(), host.NQN, names.HostID(host.NQN),
		host.IOQueues, host.KeepAlive.Seconds(), host.FailAfter.Seconds())
	if target.Keys.Host != "" {
		text += ",dhchap_secret=" + target.Keys.Host
	}
	if target.Keys.Controller != "" {
		text += ",dhchap_ctrl_secret=" + target.Keys.Controller
	}
	if target.Keys.PSK != "" {
		text += fmt.Sprintf(",tls,tls_key=%d", tlsKey)
	}
	return text
}

func (k Kernel) disconnect(subsystem string) error {
	for _, each := range k.Controllers() {
		if each.Subsystem != subsystem {
			continue
		}
		if err := k.trigger(each, "delete_controller"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return k.removePSKs(subsystem)
}
