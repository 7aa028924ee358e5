"""Linux's VFIO: containers, groups and devices, and a card's BAR0 with its MSI to an eventfd."""

import ctypes
import errno
import fcntl
import mmap
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from enum import IntEnum
from threading import Thread

from ...base.errors import BridgeError
from ...wire import pci
from ...wire.struct import Little, sized, u32, u64
from . import slots
from .keeper import Holder, Keeper
from .mapped import MappedBus

TYPE1V2_IOMMU = 3
GROUP_VIABLE = 1 << 0
BAR0_REGION, BAR2_REGION, CONFIG_REGION = 0, 2, 7
REGION_CAN_MMAP = 1 << 2
MSI_INDEX = 1
IRQ_DATA_EVENTFD, IRQ_ACTION_TRIGGER = 1 << 2, 1 << 5
DMA_READ, DMA_WRITE = 1 << 0, 1 << 1
BAR_BYTES = 1 << 24

_FIRST_IOCTL = ord(";") << 8 | 100


class Ioctl(IntEnum):
    CHECK_EXTENSION = _FIRST_IOCTL + 1
    SET_IOMMU = _FIRST_IOCTL + 2
    GROUP_GET_STATUS = _FIRST_IOCTL + 3
    GROUP_SET_CONTAINER = _FIRST_IOCTL + 4
    GROUP_GET_DEVICE_FD = _FIRST_IOCTL + 6
    DEVICE_GET_REGION_INFO = _FIRST_IOCTL + 8
    DEVICE_SET_IRQS = _FIRST_IOCTL + 10
    DEVICE_RESET = _FIRST_IOCTL + 11
    IOMMU_MAP_DMA = _FIRST_IOCTL + 13
    IOMMU_UNMAP_DMA = _FIRST_IOCTL + 14


@sized(8)
class _GroupStatus(Little):
    _fields_ = (("argsz", u32), ("flags", u32))


@sized(32)
class _RegionInfo(Little):
    _fields_ = (
        *((name, u32) for name in ("argsz", "flags", "index", "cap_offset")),
        *(("length", u64), ("offset", u64)),
    )


@sized(24)
class _IrqSet(Little):
    _fields_ = tuple((name, u32) for name in ("argsz", "flags", "index", "start", "count", "fd"))


@sized(32)
class _DmaMap(Little):
    _fields_ = (("argsz", u32), ("flags", u32), ("vaddr", u64), ("iova", u64), ("length", u64))


@sized(24)
class _DmaUnmap(Little):
    _fields_ = (("argsz", u32), ("flags", u32), ("iova", u64), ("length", u64))


_NO_INTERRUPT_REMAPPING = (
    "the IOMMU does not remap interrupts; turn that on in the firmware, or load "
    "vfio_iommu_type1 with allow_unsafe_interrupts=1"
)


@dataclass(frozen=True)
class Device:
    """An open function, and the container that holds all that its DMA can reach."""

    descriptor: int
    container: int

    def region(self, index: int) -> _RegionInfo:
        info = bytearray(_RegionInfo(argsz=_RegionInfo.size(), index=index))
        _ioctl(self.descriptor, Ioctl.DEVICE_GET_REGION_INFO, info)
        return _RegionInfo.parse(bytes(info))

    def read(self, region: int, offset: int) -> int:
        """Read a dword. Unlike a mapping, this raises OSError while the BAR is off."""
        at = self.region(region).offset + offset
        return int.from_bytes(os.pread(self.descriptor, ctypes.sizeof(u32), at), "little")

    def write(self, region: int, offset: int, value: int) -> None:
        os.pwrite(self.descriptor, bytes(u32(value)), self.region(region).offset + offset)

    def set_command(self, bits: int) -> None:
        """Turn Memory Space and Bus Master on or off."""
        others = pci.CONTROL_MASK ^ (pci.Command.MEMORY | pci.Command.BUS_MASTER)
        command = self.read(CONFIG_REGION, pci.Offset.COMMAND) & others
        self.write(CONFIG_REGION, pci.Offset.COMMAND, command | bits)

    def reset(self) -> None:
        _ioctl(self.descriptor, Ioctl.DEVICE_RESET, 0)

    def let_reach(self, peer: "Device", region: int, offset: int, addresses: range) -> None:
        """Put part of a peer's BAR at these addresses, if it is not there. It outlasts us."""
        at = peer.region(region).offset + offset
        try:
            with mmap.mmap(peer.descriptor, len(addresses), offset=at) as part:
                mapping = _DmaMap(
                    argsz=_DmaMap.size(),
                    flags=DMA_READ | DMA_WRITE,
                    vaddr=ctypes.addressof(ctypes.c_char.from_buffer(part)),
                    iova=addresses.start,
                    length=len(addresses),
                )
                fcntl.ioctl(self.container, Ioctl.IOMMU_MAP_DMA, bytearray(mapping))
        except FileExistsError:
            pass
        except OSError as error:
            raise BridgeError(
                f"the IOMMU does not let it reach {addresses.start:#x}: {error.strerror}; "
                "peer mode needs vfio_iommu_type1, not iommufd in its place"
            ) from error

    def cut_off(self, addresses: range) -> None:
        unmap = _DmaUnmap(argsz=_DmaUnmap.size(), iova=addresses.start, length=len(addresses))
        _ioctl(self.container, Ioctl.IOMMU_UNMAP_DMA, bytearray(unmap))


class Devices:
    """The functions that are open, with a container for each IOMMU group.

    They close with this object, but for those that `keep` has handed to the keeper.
    """

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._open = dict(keeper.inherited)
        # Sysfs no longer shows a function that is being removed, so these are noted early.
        self._names: dict[slots.Slot, tuple[str, str, str]] = {}
        self._cards: set[slots.Slot] = set()
        self._kept: set[slots.Slot] = set()
        self._closing: dict[slots.Slot, Thread] = {}
        for kind, _, at in (name.partition("-") for name in self._open):
            slot = slots.Slot(at.replace("_", ":"))
            # A daemon may have died between two messages to systemd.
            if kind == "device" and self._open.keys() >= set(_names(slot)):
                self._note(slot)
        self.inherited = list(self)
        self._kept.update(self)
        _close_all(self._drop_unused())

    def __iter__(self) -> Iterator[slots.Slot]:
        return iter(list(self._names))

    def cards(self) -> set[slots.Slot]:
        return self._cards & self._names.keys()

    def get(self, slot: slots.Slot) -> Device | None:
        if slot not in self._names:
            return None
        container, _, device = self._names[slot]
        return Device(self._open[device], self._open[container])

    def open(self, slot: slots.Slot) -> Device:
        """Return the function if it is open. Otherwise the kernel resets it."""
        if known := self.get(slot):
            return known
        if problem := slot.problem():
            raise BridgeError(problem)
        container, group, device = _names(slot)
        try:
            if group not in self._open:
                # With hosts to serve, a card that another process has is not worth waiting for.
                self._open[group] = slot.open_group(waits=not (self._kept and slot.is_card()))
                self._open[container] = _open_container()
                _attach(slot, self._open[group], self._open[container])
            # With a mutable argument, ioctl returns the call's result.
            name = bytearray(slot.address.encode() + b"\0")
            self._open[device] = _ioctl(self._open[group], Ioctl.GROUP_GET_DEVICE_FD, name)
        except BridgeError:
            _close_all(self._drop_unused())
            raise
        self._note(slot)
        return Device(self._open[device], self._open[container])

    def keep(self, slot: slots.Slot) -> None:
        """Let an open function outlive this daemon. The next takes it as it finds it."""
        self._kept.add(slot)
        self._tell_keeper()

    def release(self, slot: slots.Slot) -> None:
        """Close an open function for good."""
        _close_all(self._drop(slot))

    def release_slowly(self, slot: slots.Slot) -> None:
        """The same on a thread: the last close resets it, which takes a minute if it is dead."""
        self._closing[slot] = Thread(target=_close_all, args=[self._drop(slot)], daemon=True)
        self._closing[slot].start()

    def is_closing(self, slot: slots.Slot) -> bool:
        return slot in self._closing and self._closing[slot].is_alive()

    def close(self) -> None:
        self._names.clear()
        while self._open:
            os.close(self._open.popitem()[1])
        self._keeper.close()

    def _note(self, slot: slots.Slot) -> None:
        self._names[slot] = _names(slot)
        if slot.is_card():
            self._cards.add(slot)
        else:
            self._cards.discard(slot)

    def _drop(self, slot: slots.Slot) -> list[int]:
        del self._names[slot]
        self._kept.discard(slot)
        self.inherited = [each for each in self.inherited if each != slot]
        return self._drop_unused()

    def _drop_unused(self) -> list[int]:
        """Take what no function needs from the keeper, and return it for the caller to close."""
        unused = self._open.keys() - {name for names in self._names.values() for name in names}
        dropped = [self._open.pop(name) for name in unused]
        if dropped:
            self._tell_keeper()
        return dropped

    def _tell_keeper(self) -> None:
        self._keeper.keep({x: self._open[x] for slot in self._kept for x in self._names[slot]})


def _close_all(descriptors: Iterable[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _names(slot: slots.Slot) -> tuple[str, str, str]:
    """systemd takes no colon in a name."""
    device = f"device-{slot.address.replace(':', '_')}"
    return f"container-{slot.group}", f"group-{slot.group}", device


@contextmanager
def open_card(
    slot: slots.Slot, devices: Devices | None = None, event: int | None = None
) -> Iterator[MappedBus]:
    """Give the card's bus, or raise BridgeError with the cure. Nothing is mapped for DMA."""
    with ExitStack() as stack:
        if devices is None:
            devices = stack.enter_context(closing(Devices(Holder(slot))))
        card = devices.open(slot)
        # An MSI is a write by the card. So is a doorbell, and in peer mode those must wait.
        if slot not in devices.inherited:
            is_peer = slot.has_bar(BAR2_REGION)
            card.set_command(pci.Command.MEMORY | pci.Command.BUS_MASTER * (not is_peer))
        bar = stack.enter_context(_map_bar(card))
        if event is None:
            event = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
            stack.callback(os.close, event)
        flags = IRQ_DATA_EVENTFD | IRQ_ACTION_TRIGGER
        msi = _IrqSet(argsz=_IrqSet.size(), flags=flags, index=MSI_INDEX, count=1, fd=event)
        _ioctl(card.descriptor, Ioctl.DEVICE_SET_IRQS, bytearray(msi))
        yield stack.enter_context(closing(MappedBus(bar, event)))


def _open_container() -> int:
    node = slots.VFIO_NODES / "vfio"
    try:
        return os.open(node, os.O_RDWR)
    except OSError as error:
        cure = "it needs `sudo modprobe vfio` and mode 0666"
        raise BridgeError(f"cannot open {node}: {error.strerror}; {cure}") from error


def _attach(slot: slots.Slot, group: int, container: int) -> None:
    if not _ioctl(container, Ioctl.CHECK_EXTENSION, TYPE1V2_IOMMU):
        raise BridgeError("VFIO has no IOMMU driver; run `sudo modprobe vfio_iommu_type1`")
    status = bytearray(_GroupStatus(argsz=_GroupStatus.size()))
    _ioctl(group, Ioctl.GROUP_GET_STATUS, status)
    if not _GroupStatus.parse(bytes(status)).flags & GROUP_VIABLE:
        raise BridgeError(
            f"another driver holds a device of IOMMU group {slot.group}; unbind the others in "
            f"{slot.path}/iommu_group/devices, or move {slot.address} to a slot with ACS"
        )
    _ioctl(group, Ioctl.GROUP_SET_CONTAINER, bytearray(u32(container)))
    _ioctl(container, Ioctl.SET_IOMMU, TYPE1V2_IOMMU)


def _map_bar(card: Device) -> mmap.mmap:
    bar = card.region(BAR0_REGION)
    if bar.length < BAR_BYTES or not bar.flags & REGION_CAN_MMAP:
        raise BridgeError(
            f"the card has no BAR0 of {BAR_BYTES >> 20} MiB to map; reboot, so that the "
            "firmware assigns it, or add pci=realloc to the kernel's command line"
        )
    return mmap.mmap(card.descriptor, BAR_BYTES, offset=bar.offset)


def _ioctl(descriptor: int, request: Ioctl, argument: int | bytearray) -> int:
    try:
        return fcntl.ioctl(descriptor, request, argument)
    except OSError as error:
        if request == Ioctl.SET_IOMMU and error.errno == errno.EPERM:
            raise BridgeError(_NO_INTERRUPT_REMAPPING) from error
        raise BridgeError(f"VFIO_{request.name} failed: {error.strerror}; see `dmesg`") from error
