"""Open the bridge inside a Corundum NIC, through the /dev/mqnicN of Corundum's kernel driver."""

import asyncio
import errno
import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from enum import IntEnum
from pathlib import Path

from ...base.errors import BridgeError
from ...wire.struct import Little, char, sized, u32, u64
from . import ALL_ONES, WORD_BYTES, AllOnesError
from .mapped import MappedBus
from .vfio import BAR_BYTES

APP_ID = 0x1234_4E56  # Also in corundum_pkg.sv.
API_VERSION = 0
APP_INFO_BLOCK = 0xC005
FIRST_POLL_US, LONGEST_POLL_US = 50, 1000

_FIRST_IOCTL = 0x88 << 8 | 0xC0
_REBUILD = "program it with a bitstream that holds the bridge; see docs/using/corundum.md"


class Ioctl(IntEnum):
    GET_API_VERSION = _FIRST_IOCTL
    GET_REGION_INFO = _FIRST_IOCTL + 2


class Region(IntEnum):
    NIC = 0
    APPLICATION = 1


@sized(72)
class _RegionInfo(Little):
    _fields_ = (
        *((name, u32) for name in ("argsz", "flags", "index", "type", "next", "child")),
        *(("length", u64), ("offset", u64), ("name", char * 32)),
    )


@sized(12)
class _BlockHeader(Little):
    """The NIC's own registers are a chain of blocks. A `next` of 0 ends it."""

    _fields_ = (("type", u32), ("version", u32), ("next", u32))


class PolledBus(MappedBus):
    """A mapped bus that gets no interrupt, and so looks at the level from time to time."""

    def __init__(self, bar: mmap.mmap) -> None:
        super().__init__(bar, event=-1)

    def wait_for_interrupt(self, timeout_us: int) -> bool:
        # Work comes in bursts, such as a host's login, so the first pauses are short.
        deadline_us, pause_us = self.now_us() + timeout_us, FIRST_POLL_US
        while not self.is_raised():
            left_us = deadline_us - self.now_us()
            if left_us <= 0:
                return False
            self.sleep_us(min(pause_us, left_us))
            pause_us = min(2 * pause_us, LONGEST_POLL_US)
        return True

    async def interrupt(self) -> None:
        pause_us = FIRST_POLL_US
        while not self.is_raised():
            await asyncio.sleep(pause_us / 1e6)
            pause_us = min(2 * pause_us, LONGEST_POLL_US)


@contextmanager
def open_card(node: Path) -> Iterator[PolledBus]:
    """Give the bridge's bus, or raise BridgeError with the cure.

    The NIC's own registers are only read, and another application's are not touched at all.
    """
    with ExitStack() as stack:
        device = _open(node)
        stack.callback(os.close, device)
        if (version := _ioctl(node, device, Ioctl.GET_API_VERSION, 0)) != API_VERSION:
            raise BridgeError(
                f"the driver of {node} has interface version {version}, not {API_VERSION}; "
                "load the mqnic module of Corundum's commit 1ca0151"
            )
        _lock(node, device)
        _check_application(node, device)
        region = _region(node, device, Region.APPLICATION)
        if region.length < BAR_BYTES:
            raise BridgeError(
                f"{node} has an application BAR of {region.length} bytes, not {BAR_BYTES >> 20} "
                "MiB; reboot, so that the firmware assigns it, and check BAR2 in the NIC's design"
            )
        bar = stack.enter_context(_map(node, device, region, mmap.ACCESS_WRITE))
        yield stack.enter_context(closing(PolledBus(bar)))


def _open(node: Path) -> int:
    try:
        return os.open(node, os.O_RDWR)
    except OSError as error:
        cure = (
            "run as root"
            if isinstance(error, PermissionError)
            else "load Corundum's mqnic module, and see `ls /dev/mqnic*`"
        )
        raise BridgeError(f"cannot open {node}: {error.strerror}; {cure}") from error


def _lock(node: Path, device: int) -> None:
    """Unlike VFIO, mqnic lets in any number of processes, and a second would reset the bridge."""
    try:
        fcntl.flock(device, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise BridgeError(f"{node} is in use; stop the bridged that has it") from error


def _check_application(node: Path, device: int) -> None:
    region = _region(node, device, Region.NIC)
    with _map(node, device, region, mmap.ACCESS_READ) as bar, memoryview(bar).cast("I") as words:
        found = _application_id(node, words)
    if found is None:
        raise BridgeError(f"{node} has no application; {_REBUILD}")
    if found != APP_ID:
        raise BridgeError(
            f"{node} has application {found:#010x}, and the bridge is {APP_ID:#010x}; {_REBUILD}"
        )


def _application_id(node: Path, words: memoryview) -> int | None:
    seen: set[int] = set()
    offset = 0
    while True:
        first, body = offset // WORD_BYTES, (offset + _BlockHeader.size()) // WORD_BYTES
        if offset in seen or body >= len(words):
            raise BridgeError(f"the chain of register blocks of {node} is broken at {offset:#x}")
        seen.add(offset)
        header = _BlockHeader.parse(b"".join(bytes(u32(words[at])) for at in range(first, body)))
        if header.next == ALL_ONES:
            raise AllOnesError
        if header.type == APP_INFO_BLOCK:
            return words[body]
        if not (offset := header.next):
            return None


def _region(node: Path, device: int, index: Region) -> _RegionInfo:
    info = bytearray(_RegionInfo(argsz=_RegionInfo.size(), index=index))
    _ioctl(node, device, Ioctl.GET_REGION_INFO, info)
    return _RegionInfo.parse(bytes(info))


def _map(node: Path, device: int, region: _RegionInfo, access: int) -> mmap.mmap:
    try:
        return mmap.mmap(device, region.length, access=access, offset=region.offset)
    except OSError as error:
        raise BridgeError(
            f"cannot map region {region.index} of {node}: {error.strerror}; see `dmesg`"
        ) from error


def _ioctl(node: Path, device: int, request: Ioctl, argument: int | bytearray) -> int:
    try:
        return fcntl.ioctl(device, request, argument)
    except OSError as error:
        if request == Ioctl.GET_API_VERSION and error.errno in (errno.ENOTTY, errno.EINVAL):
            raise BridgeError(f"{node} is not a Corundum NIC; see `ls /dev/mqnic*`") from error
        raise BridgeError(f"{request.name} on {node} failed: {error.strerror}") from error
