package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/mount-utils"
	"k8s.io/utils/exec"
)

// tools is a blkid that never finds a signature, and a mkfs that only counts.
type tools struct {
	exec.Interface
	formats int
}

func (t *tools) Command(program string, _ ...string) exec.Cmd { return tool{nil, t, program} }

type tool struct {
	exec.Cmd
	tools   *tools
	program string
}

func (t tool) CombinedOutput() ([]byte, error) {
	if t.program == "blkid" {
		return nil, exec.CodeExitError{Err: os.ErrNotExist, Code: 2}
	}
	t.tools.formats++
	return nil, nil
}

func TestOnlyZerosAndOurOwnLeftoversAreFormatted(t *testing.T) {
	const size = 4 << 20
	folder, run := t.TempDir(), &tools{}
	guard := formatGuard{run, filepath.Join(folder, "device"), filepath.Join(folder, "marker"), "first"}
	try := func(content []byte, refusal string) {
		t.Helper()
		if err := os.WriteFile(guard.device, content, 0o600); err != nil {
			t.Fatal(err)
		}
		run.formats = 0
		err := mount.NewSafeFormatAndMount(mount.NewFakeMounter(nil), guard).FormatAndMount(guard.device, folder, "ext4", nil)
		if refusal == "" && (err != nil || run.formats != 1) {
			t.Errorf("not formatted: %v", err)
		}
		if refusal != "" && (run.formats != 0 || err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%d formats and %v, want the refusal %q", run.formats, err, refusal)
		}
	}
	withByteAt := func(offset int) []byte {
		content := make([]byte, size)
		content[offset] = 1
		return content
	}
	for _, offset := range []int{0, edgeBytes - 1, size - edgeBytes, size - 1} {
		try(withByteAt(offset), "holds data")
	}
	try(nil, "cannot be read")
	try(make([]byte, size), "")
	try(withByteAt(0), "")
	guard.publication = "second"
	try(withByteAt(0), "holds data")
	guard.publication = "first"
	try(nil, "cannot be read")
	if err := guard.end(); err != nil {
		t.Fatal(err)
	}
	try(withByteAt(0), "holds data")
}
