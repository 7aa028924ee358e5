package node

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
	"k8s.io/mount-utils"

	"nvmeof-bridge/csi/internal/fabric"
)

const mountTable = "/proc/self/mountinfo"

// mounted is a disk's file system, or its device file, at one place.
type mounted struct {
	path, fileSystem  string
	isBlock, readOnly bool
}

// mountsOf reads only the kernel's table, since a file system whose bridge is away does not answer.
func mountsOf(disk fabric.Disk) ([]mounted, error) {
	table, err := mount.ParseMountInfo(mountTable)
	var mounts []mounted
	for _, each := range table {
		// The file of an earlier disk with this name has "//deleted" after it.
		isBlock := each.FsType == "devtmpfs" && each.Root == "/"+disk.Name
		if isBlock || (each.Major == disk.Major && each.Minor == disk.Minor) {
			mounts = append(mounts, mounted{each.MountPoint, each.FsType, isBlock, slices.Contains(each.MountOptions, "ro")})
		}
	}
	return mounts, err
}

// mountAt returns nil unless the disk is mounted at that path.
func mountAt(disk fabric.Disk, path string) (*mounted, error) {
	mounts, err := mountsOf(disk)
	path = resolved(path)
	for _, each := range mounts {
		if each.path == path {
			return &each, nil
		}
	}
	return nil, err
}

func isMountPoint(path string) (bool, error) {
	table, err := mount.ParseMountInfo(mountTable)
	path = resolved(path)
	return slices.ContainsFunc(table, func(each mount.MountInfo) bool { return each.MountPoint == path }), err
}

// resolved spells a path as the kernel's table does, without touching what is mounted there.
func resolved(path string) string {
	path = filepath.Clean(path)
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}

func inUse(disk fabric.Disk) (bool, error) {
	if mounts, err := mountsOf(disk); len(mounts) > 0 || err != nil {
		return true, err
	}
	// A mount in another namespace is not in our table, but it has claimed the device.
	file, err := os.OpenFile(disk.Path(), os.O_RDONLY|unix.O_EXCL, 0)
	if err == nil {
		file.Close()
	}
	return errors.Is(err, unix.EBUSY), nil
}

// unmount succeeds if nothing is mounted there.
func (s *Service) unmount(path string) error {
	for {
		if is, err := isMountPoint(path); !is || err != nil {
			return err
		}
		if err := s.mounter.Unmount(path); err != nil {
			return err
		}
	}
}

// removeMountPoint removes the file or the empty folder too.
func (s *Service) removeMountPoint(path string) error {
	if err := s.unmount(path); err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func makeMountPoint(path string, isBlock bool) error {
	if !isBlock {
		return os.MkdirAll(path, 0o750)
	}
	return os.WriteFile(path, nil, 0o600)
}

// setReadOnly sets the device's own flag. A read-only mount does not protect a device file.
func setReadOnly(disk fabric.Disk, readOnly bool) error {
	file, err := os.Open(disk.Path())
	if err != nil {
		return err
	}
	defer file.Close()
	flag := 0
	if readOnly {
		flag = 1
	}
	return unix.IoctlSetPointerInt(int(file.Fd()), unix.BLKROSET, flag)
}

// isOpenable is false for a moment after a disk appears in sysfs.
func isOpenable(disk fabric.Disk) bool {
	file, err := os.Open(disk.Path())
	if err == nil {
		file.Close()
	}
	return err == nil
}

// bind mounts in one step. mount-utils binds and then remounts, and a crash between the two would
// leave a read-only volume writable.
func bind(source, target string, readOnly bool) error {
	tree, err := unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return &fs.PathError{Op: "open_tree", Path: source, Err: err}
	}
	defer unix.Close(tree)
	if readOnly {
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return &fs.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}
