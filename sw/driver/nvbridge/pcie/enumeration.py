"""Finds the NVMe functions behind a root port, and opens the way to and from each."""

import logging
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..errors import BridgeError
from ..scheduler import Scheduler, Task
from ..wire import pci
from ..wire.pci import ExpressOffset, Offset, PortType

MAX_CAPABILITIES = 64  # Ends a list that loops.
ALL_ONES = 0xFFFF_FFFF
IO_WINDOW_CLOSED = 0x00F0
ENABLE = pci.Command.MEMORY | pci.Command.BUS_MASTER | pci.Command.INTERRUPT_DISABLE

log = logging.getLogger(__name__)


class Location(NamedTuple):
    """Function 0 of a device. Bus 0 holds only the root port."""

    bus: int
    device: int

    @property
    def routing_id(self) -> int:
        return self.bus << 8 | self.device << 3

    def __str__(self) -> str:
        return f"{self.bus:02x}:{self.device:02x}.0"


ROOT = Location(0, 0)


class PcieError(BridgeError):
    """A request to a device failed."""


class AbsentError(PcieError):
    """Nothing claimed the request."""


class NotReadyError(PcieError):
    """The device asked for the request to be retried."""


class ConfigSpace(Protocol):
    def read_config(self, location: Location, offset: int) -> int:
        """Read a dword, or raise a PcieError."""

    def write_config(self, location: Location, offset: int, value: int) -> None:
        """Write a dword, or raise a PcieError."""


@dataclass(frozen=True)
class Endpoint:
    location: Location
    bar: int
    bar_bytes: int
    link_generation: int
    link_lanes: int


@dataclass(frozen=True)
class Limits:
    """What the card allows the hierarchy behind one root port."""

    memory: range  # For BARs; below 4 GiB.
    max_payload_bytes: int
    max_read_request_bytes: int


def _size_code(size: int) -> int:
    return (size // pci.SMALLEST_PAYLOAD_BYTES).bit_length() - 1


def _align(address: int, alignment: int) -> int:
    return address + -address % alignment


class Enumeration:
    """One depth-first walk. A device that fails is logged and left out."""

    def __init__(
        self, space: ConfigSpace, scheduler: Scheduler, limits: Limits, retry_us: int
    ) -> None:
        self.endpoints: list[Endpoint] = []
        self.max_payload_bytes = limits.max_payload_bytes
        self._space = space
        self._scheduler = scheduler
        self._limits = limits
        self._retry_us = retry_us
        self._last_bus = ROOT.bus
        self._next_address = limits.memory.start
        self._express: dict[Location, int] = {}  # Offsets of the capability, for all in use.

    def run(self) -> Task[None]:
        yield from self._bridge(ROOT)
        # One payload size for all, since a switch cannot split a packet.
        capabilities = {
            location: pci.DeviceCapabilities.from_int(
                self._read_express(location, ExpressOffset.DEVICE_CAPABILITIES)
            )
            for location in self._express
        }
        smallest = min(each.max_payload for each in capabilities.values())
        self.max_payload_bytes = min(self.max_payload_bytes, pci.SMALLEST_PAYLOAD_BYTES << smallest)
        for location, offset in self._express.items():
            # Relaxed ordering stays off: a completion entry must not overtake its data.
            control = pci.DeviceControl(
                max_payload=_size_code(self.max_payload_bytes),
                max_read_request=_size_code(self._limits.max_read_request_bytes),
                extended_tag=capabilities[location].extended_tag,
            )
            self._space.write_config(location, offset + ExpressOffset.DEVICE_CONTROL, int(control))
            self._space.write_config(location, Offset.COMMAND, ENABLE)

    def _device(self, location: Location) -> Task[None]:
        try:
            answered = yield from self._scheduler.until(
                lambda: self._is_ready(location), self._retry_us
            )
            if not answered:
                raise NotReadyError("it is present, but still asks for retries")
            header = pci.Header.from_int(self._space.read_config(location, Offset.HEADER))
            kind = pci.ClassCode.from_int(self._space.read_config(location, Offset.CLASS))
            if header.layout == pci.HEADER_BRIDGE:
                yield from self._bridge(location)
            elif kind.class_code == pci.CLASS_NVME:
                self._endpoint(location)
        except AbsentError:
            pass
        except PcieError as error:
            log.error("PCIe device %s is left out: %s", location, error)

    def _is_ready(self, location: Location) -> bool:
        try:
            if self._space.read_config(location, Offset.IDENTITY) == ALL_ONES:
                raise AbsentError
        except NotReadyError:
            return False
        return True

    def _bridge(self, location: Location) -> Task[None]:
        express, capability = self._find_express(location)
        if self._last_bus == pci.MAX_BUS:
            raise PcieError("no bus number is left")
        self._express[location] = express
        self._last_bus += 1
        buses = pci.BusNumbers(
            primary=location.bus, secondary=self._last_bus, subordinate=pci.MAX_BUS
        )
        self._space.write_config(location, Offset.BUS_NUMBERS, int(buses))
        base = self._next_address = _align(self._next_address, pci.WINDOW_ALIGNMENT)

        if capability.port_type == PortType.UPSTREAM:
            for device in range(pci.DEVICES_PER_BUS):
                yield from self._device(Location(buses.secondary, device))
        elif location == ROOT or self._link_may_be_up(location):
            yield from self._device(Location(buses.secondary, 0))

        buses.subordinate = self._last_bus
        self._space.write_config(location, Offset.BUS_NUMBERS, int(buses))
        self._next_address = _align(self._next_address, pci.WINDOW_ALIGNMENT)
        self._set_windows(location, range(base, self._next_address))
        if capability.port_type == PortType.DOWNSTREAM:
            self._enable_acs(location)

    def _link_may_be_up(self, port: Location) -> bool:
        link = pci.LinkCapabilities.from_int(
            self._read_express(port, ExpressOffset.LINK_CAPABILITIES)
        )
        return bool(not link.reports_active or self._link_status(port).active)

    def _set_windows(self, bridge: Location, memory: range) -> None:
        closed = window = pci.MemoryWindow(base=1, limit=0)
        if memory:
            base, limit = (address // pci.WINDOW_ALIGNMENT for address in (memory[0], memory[-1]))
            window = pci.MemoryWindow(base=base, limit=limit)
        self._space.write_config(bridge, Offset.MEMORY_WINDOW, int(window))
        self._space.write_config(bridge, Offset.IO_WINDOW, IO_WINDOW_CLOSED)
        self._space.write_config(bridge, Offset.PREFETCH_WINDOW, int(closed))
        self._space.write_config(bridge, Offset.PREFETCH_BASE_UPPER, 0)
        self._space.write_config(bridge, Offset.PREFETCH_LIMIT_UPPER, 0)

    def _enable_acs(self, port: Location) -> None:
        """Send all that an SSD issues up to the card, which checks it, and never to a peer."""
        offset: int = Offset.EXTENDED_CAPABILITIES
        for _ in range(MAX_CAPABILITIES):
            header = pci.ExtendedCapability.from_int(self._space.read_config(port, offset))
            if header.id == pci.EXTENDED_CAPABILITY_ACS:
                offset += pci.ACS_CONTROL_OFFSET
                acs = pci.AcsControl.from_int(self._space.read_config(port, offset))
                acs.control = acs.capability & int(~pci.Acs(0))
                self._space.write_config(port, offset, int(acs))
                return
            offset = header.next & ~3
            if offset < Offset.EXTENDED_CAPABILITIES:
                return

    def _endpoint(self, location: Location) -> None:
        express, _ = self._find_express(location)
        bars: dict[int, range] = {}
        offsets = iter(range(Offset.BAR0, Offset.BAR0 + 4 * pci.BARS_PER_ENDPOINT, 4))
        for offset in offsets:
            # Every memory BAR gets a place, as Memory Space Enable turns them all on.
            self._space.write_config(location, offset, ALL_ONES)
            bar = pci.Bar.from_int(self._space.read_config(location, offset))
            if bar.io or not int(bar):
                continue
            size = -(bar.address << pci.BAR_ADDRESS_SHIFT) & ALL_ONES
            start = _align(self._next_address, size) if size else self._limits.memory.stop
            if start + max(size, 1) > self._limits.memory.stop:
                raise PcieError(f"there is no room for its BAR at offset {offset:#x}")
            self._space.write_config(location, offset, start)
            if bar.is_64_bit:
                self._space.write_config(location, next(offsets), 0)
            bars[offset] = range(start, start + size)
            self._next_address = start + size
        if Offset.BAR0 not in bars:
            raise PcieError("it has no memory BAR 0")
        self._express[location] = express
        link, registers = self._link_status(location), bars[Offset.BAR0]
        self.endpoints.append(
            Endpoint(location, registers.start, len(registers), link.speed, link.width)
        )

    def _find_express(self, location: Location) -> tuple[int, pci.Capability]:
        offset = self._space.read_config(location, Offset.CAPABILITIES)
        for _ in range(MAX_CAPABILITIES):
            if not (offset := offset & 0xFC):
                break
            capability = pci.Capability.from_int(self._space.read_config(location, offset))
            if capability.id == pci.CAPABILITY_EXPRESS:
                return offset, capability
            offset = capability.next
        raise PcieError("it has no PCI Express capability")

    def _read_express(self, location: Location, offset: ExpressOffset) -> int:
        return self._space.read_config(location, self._express[location] + offset)

    def _link_status(self, location: Location) -> pci.LinkStatus:
        return pci.LinkStatus.from_int(self._read_express(location, ExpressOffset.LINK_STATUS))
