// Package fabric drives Linux's NVMe over Fabrics host, through sysfs and /dev/nvme-fabrics.
package fabric

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A path to a multipath disk is nvmeXcYnZ, and has no device file.
var diskName = regexp.MustCompile(`^nvme\d+n\d+$`)

// Kernel is the folder that holds sys, proc and dev.
type Kernel string

// Disk is a namespace's block device. Its name may be another namespace's tomorrow.
type Disk struct {
	Name, Subsystem, UUID string
	Major, Minor          int
	Size                  int64
	ReadOnly              bool
}

func (d Disk) Path() string { return "/dev/" + d.Name }

// Controller is one path to a subsystem.
type Controller struct {
	Name, Subsystem, State string
	Address                netip.AddrPort
}

// Disks leaves out those that are just coming or going.
func (k Kernel) Disks() []Disk {
	var disks []Disk
	for _, folder := range k.list("sys/block") {
		if !diskName.MatchString(filepath.Base(folder)) {
			continue
		}
		disk := Disk{
			Name: filepath.Base(folder), Subsystem: attribute(folder, "device/subsysnqn"), UUID: attribute(folder, "uuid"),
			ReadOnly: attribute(folder, "ro") == "1",
		}
		_, noNumber := fmt.Sscanf(attribute(folder, "dev"), "%d:%d", &disk.Major, &disk.Minor)
		sectors, noSize := strconv.ParseInt(attribute(folder, "size"), 10, 64)
		if disk.Size = sectors * 512; noNumber == nil && noSize == nil && disk.Subsystem != "" {
			disks = append(disks, disk)
		}
	}
	return disks
}

// Controllers leaves out those that are being deleted.
func (k Kernel) Controllers() []Controller {
	var controllers []Controller
	for _, folder := range k.list("sys/class/nvme") {
		state := attribute(folder, "state")
		if state == "" || state == "dead" || strings.HasPrefix(state, "deleting") {
			continue
		}
		parts := map[string]string{}
		for part := range strings.SplitSeq(attribute(folder, "address"), ",") {
			name, value, _ := strings.Cut(part, "=")
			parts[name] = value
		}
		// An SSD of the node's own has no such address, and gets the zero value.
		ip, _ := netip.ParseAddr(parts["traddr"])
		port, _ := strconv.ParseUint(parts["trsvcid"], 10, 16)
		controllers = append(controllers, Controller{
			filepath.Base(folder), attribute(folder, "subsysnqn"), state, netip.AddrPortFrom(ip, uint16(port)),
		})
	}
	return controllers
}

// Rescan has the kernel look for new namespaces and sizes, in case it has missed an event.
func (k Kernel) Rescan(subsystem string) {
	for _, each := range k.Controllers() {
		if each.Subsystem == subsystem {
			_ = k.trigger(each, "rescan_controller") // One that has just gone needs none.
		}
	}
}

func (k Kernel) hasMultipath() bool {
	return attribute(string(k), "sys/module/nvme_core/parameters/multipath") == "Y"
}

func (k Kernel) trigger(controller Controller, name string) error {
	return os.WriteFile(filepath.Join(string(k), "sys/class/nvme", controller.Name, name), []byte("1"), 0)
}

func (k Kernel) list(folder string) []string {
	found, _ := filepath.Glob(filepath.Join(string(k), folder, "nvme*"))
	return found
}

func attribute(folder, name string) string {
	text, _ := os.ReadFile(filepath.Join(folder, name))
	return strings.TrimSpace(string(text))
}
