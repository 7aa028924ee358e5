"""A made-up VFIO for a made-up server. A function is a sparse file, with a region in each TiB."""

import ctypes
import errno
import fcntl
import os
from collections import defaultdict
from pathlib import Path

from nvbridge.hw import registers
from nvbridge.hw.bus import ALL_ONES, vfio
from nvbridge.wire import pci

REGION_BYTES = 1 << 40


class Memory:
    """A region of a function, as a bus."""

    def __init__(self, descriptor, region):
        self._descriptor, self._base = descriptor, region * REGION_BYTES

    def read(self, address):
        return int.from_bytes(os.pread(self._descriptor, 4, self._base + address), "little")

    def write(self, address, value):
        self.write_block(address, value.to_bytes(4, "little"))

    def write_block(self, address, data):
        os.pwrite(self._descriptor, data, self._base + address)


class Kernel:
    """It knows a descriptor by the name of its file, which survives being passed to a holder."""

    def __init__(self, monkeypatch):
        self.events = {}  # The eventfd of each function's MSI.
        self._files, self._containers, self._container_of = {}, {}, {}
        self._mappings = defaultdict(dict)
        monkeypatch.setattr(fcntl, "ioctl", self._ioctl)
        monkeypatch.setattr(vfio, "_open_container", self._open_container)

    def close(self):
        for descriptor in self._files.values():
            os.close(descriptor)

    def program(self, address, card_id, core_on_card=0):
        """Make a function a core, and return its block of registers `mgmt`."""
        mgmt = registers.Registers(self.region(address, vfio.BAR0_REGION)).mgmt
        mgmt.magic.write(registers.MAGIC)
        mgmt.version.write(major=registers.VERSION_MAJOR, minor=registers.VERSION_MINOR)
        mgmt.status.write(ready=1)
        mgmt.ssds.write(32)
        mgmt.card_id.write(card_id.to_bytes(mgmt.card_id.size, "little"))
        mgmt.core_on_card.write(core_on_card)
        return mgmt

    def silence(self, address):
        for offset in range(0, 256, 4):
            self.region(address, vfio.BAR0_REGION).write(offset, ALL_ONES)

    def region(self, address, index):
        if address not in self._files:
            self._files[address] = os.memfd_create(address)
            os.ftruncate(self._files[address], 8 * REGION_BYTES)
        return Memory(self._files[address], index)

    def is_bus_master(self, address):
        command = self.region(address, vfio.CONFIG_REGION).read(pci.Offset.COMMAND)
        return bool(command & pci.Command.BUS_MASTER)

    def reach_of(self, address):
        """Return what a function's DMA finds at each address: a function, a BAR and an offset."""
        return self._mappings[self._container_of[address]]

    def _open_container(self):
        return os.memfd_create(f"container{len(self._container_of)}-{os.urandom(4).hex()}")

    def _ioctl(self, descriptor, request, argument):
        name = _name_of(descriptor)
        match request:
            case vfio.Ioctl.GROUP_GET_STATUS:
                argument[4] = vfio.GROUP_VIABLE
            case vfio.Ioctl.GROUP_SET_CONTAINER:
                self._containers[name] = _name_of(ctypes.c_int.from_buffer(argument).value)
            case vfio.Ioctl.GROUP_GET_DEVICE_FD:
                address = argument[:-1].decode()
                self._container_of[address] = self._containers[name]
                self.region(address, vfio.CONFIG_REGION).write(pci.Offset.COMMAND, 0)
                return os.dup(self._files[address])
            case vfio.Ioctl.DEVICE_GET_REGION_INFO:
                info = vfio._RegionInfo.from_buffer(argument)
                info.flags, info.length = vfio.REGION_CAN_MMAP, REGION_BYTES
                info.offset = info.index * REGION_BYTES
            case vfio.Ioctl.DEVICE_SET_IRQS:
                self.events[name] = vfio._IrqSet.from_buffer(argument).fd
            case vfio.Ioctl.IOMMU_MAP_DMA:
                mapping = vfio._DmaMap.from_buffer(argument)
                if mapping.iova in self._mappings[name]:
                    raise OSError(errno.EEXIST, "File exists")
                self._mappings[name][mapping.iova] = _mapped_at(mapping.vaddr)
            case vfio.Ioctl.IOMMU_UNMAP_DMA:
                self._mappings[name].pop(vfio._DmaUnmap.from_buffer(argument).iova, None)
        return 1


def _name_of(descriptor):
    return _short(str(Path(f"/proc/self/fd/{descriptor}").readlink()))


def _short(path):
    return path.removeprefix("/memfd:").removesuffix(" (deleted)")


def _mapped_at(address):
    lines = (each.split(maxsplit=5) for each in Path("/proc/self/maps").read_text().splitlines())
    _, _, offset, _, _, path = next(x for x in lines if int(x[0].split("-")[0], 16) == address)
    return _short(path), *divmod(int(offset, 16), REGION_BYTES)
