package node

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/utils/exec"
)

const (
	edgeBytes     = 1 << 20 // Signatures and labels lie this close to one end of a device.
	xfsMagic      = "XFSB"
	xfsInProgress = 126 // The offset of sb_inprogress, which mkfs.xfs clears last.
)

// formatGuard stands between mount-utils and mkfs. That library formats whenever blkid finds no
// signature, which is also so for data that blkid does not know, and for a device that it cannot
// read. A new volume is all zeros, so only such a one may be formatted.
type formatGuard struct {
	exec.Interface
	device string
	// This file exists from before mkfs starts until the first mount. While it holds the present
	// publication, no other node has had the device, so whatever is on it was left by mkfs.
	marker      string
	publication string
}

func (g formatGuard) Command(program string, arguments ...string) exec.Cmd {
	command := g.Interface.Command(program, arguments...)
	if strings.HasPrefix(program, "mkfs.") {
		return guardedMkfs{command, g}
	}
	return command
}

type guardedMkfs struct {
	exec.Cmd
	guard formatGuard
}

func (m guardedMkfs) CombinedOutput() ([]byte, error) {
	if err := m.guard.begin(); err != nil {
		return nil, err
	}
	return m.Cmd.CombinedOutput()
}

func (g formatGuard) begin() error {
	edges, err := readEdges(g.device)
	if err != nil {
		return fmt.Errorf("it is not formatted, since it cannot be read: %w", err)
	}
	if g.hasBegun() {
		return nil
	}
	if len(bytes.Trim(edges, "\x00")) > 0 {
		return errors.New("it is not formatted, since it holds data that is no known file system")
	}
	if err := os.WriteFile(g.marker, []byte(g.publication), 0o600); err != nil {
		return err
	}
	return errors.Join(syncFile(g.marker), syncFile(filepath.Dir(g.marker)))
}

// discardUnfinished removes the signature of an XFS whose mkfs was cut short. ext4 gets its last.
func (g formatGuard) discardUnfinished() error {
	if !g.hasBegun() {
		return nil
	}
	edges, err := readEdges(g.device)
	if err != nil || !bytes.HasPrefix(edges, []byte(xfsMagic)) || edges[xfsInProgress] == 0 {
		return err
	}
	file, err := os.OpenFile(g.device, os.O_WRONLY|os.O_SYNC, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, len(xfsMagic)))
	return errors.Join(err, file.Close())
}

// end must succeed before anybody writes to the file system.
func (g formatGuard) end() error {
	if err := os.Remove(g.marker); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return syncFile(filepath.Dir(g.marker))
}

func (g formatGuard) hasBegun() bool {
	noted, _ := os.ReadFile(g.marker)
	return len(noted) > 0 && string(noted) == g.publication
}

// readEdges returns the start of a device, and then its end.
func readEdges(device string) ([]byte, error) {
	file, err := os.Open(device)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	edges := make([]byte, 2*edgeBytes)
	if _, err := file.ReadAt(edges[:edgeBytes], 0); err != nil {
		return nil, err
	}
	_, err = file.ReadAt(edges[edgeBytes:], size-edgeBytes)
	return edges, err
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
