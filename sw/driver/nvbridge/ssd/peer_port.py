"""Peer mode: the SSDs sit in the server's own bays, and reach the card through its BAR2."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from ..base.errors import BridgeError, CardError
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.bus.server import WINDOW_BYTES, Server
from ..hw.function import Function
from ..hw.functions import Functions
from ..journal.records import WalkRecord
from ..wire import pci
from ..wire.pci import ExpressOffset, Offset
from .enumeration import (
    ALL_ONES,
    ENABLE,
    AbsentError,
    Endpoint,
    Hop,
    Location,
    NoAnswerError,
    NotReadyError,
    PcieError,
    find_express,
    read_hop,
)
from .port import Walk

LARGE_PAYLOAD_BYTES = 256
READ_REQUEST_CODE = 2  # 512 bytes.
RING_POLLS = 100  # The card sends a doorbell in far less than one register read takes.
BITMAP_WORD_BYTES = 4

log = logging.getLogger(__name__)


class PeerPort:
    """The cores' endpoints, and through the server all the SSDs that the daemon may take."""

    index = 0
    name = "the server"

    def __init__(self, functions: Functions) -> None:
        self.cores: Sequence[Function] = functions.live
        self.domain = self.server.domain
        self.needs_reset, self.losses = False, 0
        self._functions = functions

    @property
    def server(self) -> Server:
        return _server(self.cores[0])

    def place(self, location: Location) -> str:
        return f"{self.domain:04x}:{location}"

    def link_is_up(self) -> bool:
        return True

    def is_lost(self) -> bool:
        for core in self.cores:
            core.look()
        return self.needs_reset

    def train(self, scheduler: Scheduler, timing: Timing) -> Task[bool]:
        yield from self.fence(scheduler, timing)
        # A core that is lost from here on asks for another reset.
        self.cores = self._functions.live
        self.needs_reset = self._functions.are_regrouping = False
        for ssd in self.server.slots():
            self.server.close(ssd)
        for core in self.cores:
            core.registers.ssd.dma_base.write(self.window(core, 0) // WINDOW_BYTES)
            core.registers.peer.control.write(large_completions=1)
            _server(core).start()
        return True

    def new_walk(self, scheduler: Scheduler, timing: Timing) -> Walk:
        return _Bays(self)

    def window(self, core: Function, ssd: int) -> int:
        return _server(core).windows.start + ssd * WINDOW_BYTES

    def admit(self, endpoint: Endpoint, ssd: int) -> None:
        location = endpoint.location
        self._enable(location)
        payload_bytes = min(map(self._payload_bytes, (*endpoint.bridges, location)))
        # Without a bridge above it, an SSD shares the processor's bus.
        has_own_bus = endpoint.bridges and not self.is_confined(endpoint)
        for core in self.cores:
            peer, window = core.registers.peer, self.window(core, ssd)
            if payload_bytes < LARGE_PAYLOAD_BYTES:
                peer.control.write(large_completions=0)
            if has_own_bus:
                word, bit = divmod(location.bus, 8 * BITMAP_WORD_BYTES)
                buses, at = peer.closed_buses, word * BITMAP_WORD_BYTES
                closed = int.from_bytes(buses.read(BITMAP_WORD_BYTES, at), "little") | 1 << bit
                buses.write(closed.to_bytes(BITMAP_WORD_BYTES, "little"), at)
            peer.status.read()  # Both must hold before the SSD's first DMA.
            with _refusals():
                _server(core).map(location.routing_id, range(window, window + WINDOW_BYTES))

    def is_confined(self, endpoint: Endpoint) -> bool:
        return self.server.is_confined(endpoint.location.routing_id)

    def check_serial(self, endpoint: Endpoint, serial: str) -> None:
        ssd = endpoint.location.routing_id
        if (named := self.server.serial_of(ssd)) not in (None, serial):
            self.server.close(ssd)
            raise PcieError(f"it is not {named!r}, the SSD that was given to the bridge there")

    def read_config(self, location: Location, offset: int) -> int:
        return _answered(self.server.read_config(location.routing_id, offset))

    def write_config(self, location: Location, offset: int, value: int) -> None:
        self.server.write_config(location.routing_id, offset, value)

    def probe_config(self, location: Location, offset: int) -> Task[int]:
        yield from ()
        return self.read_config(location, offset)

    def read_register(self, endpoint: Endpoint, offset: int) -> Task[int]:
        """The processor waits for it, for as long as the server's own root port does."""
        if (value := self.server.read(endpoint.location.routing_id, offset)) != ALL_ONES:
            return value
        yield from self.probe_config(endpoint.location, Offset.CLASS)  # Raises if it is gone.
        raise NoAnswerError("its registers read as all ones")

    def write_register(self, endpoint: Endpoint, offset: int, value: int) -> None:
        self.server.write(endpoint.location.routing_id, offset, value)

    def ring(self, endpoint: Endpoint, offset: int, value: int) -> None:
        """The card rings it, so every admin command tests the way that I/O takes."""
        peer = self.cores[0].registers.peer
        statuses = (peer.status.read() for _ in range(RING_POLLS))
        if (status := next((each for each in statuses if not each.ringing), None)) is None:
            raise PcieError("the card's link takes no more doorbells")
        if not status.bus_master:
            raise PcieError("the card cannot ring its doorbells: Bus Master Enable is off")
        high, low = divmod(endpoint.bar + offset, 1 << 32)
        peer.ring_address_low.write(low)
        peer.ring_address_high.write(high)
        peer.ring.write(value=value, start=1)

    def fence(self, scheduler: Scheduler, timing: Timing) -> Task[None]:
        for peer in (core.registers.peer for core in self.cores):
            peer.fence.write(start=1)

        def stuck() -> list[Function]:
            return [core for core in self.cores if core.registers.peer.status.read().fencing]

        if not (yield from scheduler.until(lambda: not stuck(), timing.link_us)):
            for core in stuck():
                self._functions.lose(core, CardError("the card's link takes no more doorbells"))

    def find_block(self, ring_directly: Callable[[], Task[bool]]) -> Task[str | None]:
        if (yield from ring_directly()):
            return "the card's writes do not reach it: the server blocks that way between peers"
        return "it is dead, or its DMA does not reach the card: the server may block peers"

    def _enable(self, location: Location) -> None:
        """A completion entry must not overtake its data, and the card's tags have eight bits."""
        express = find_express(self, location)[0]
        first = express + ExpressOffset.DEVICE_CONTROL
        second = express + ExpressOffset.DEVICE_CONTROL_2
        control = pci.DeviceControl.from_int(self.read_config(location, first) & pci.CONTROL_MASK)
        control.relaxed_ordering = control.no_snoop = 0
        control.max_read_request = READ_REQUEST_CODE
        self.write_config(location, first, int(control))
        control_2 = self.read_config(location, second) & pci.CONTROL_MASK
        self.write_config(location, second, control_2 & ~pci.TEN_BIT_TAG_REQUESTER_ENABLE)
        self.write_config(location, Offset.COMMAND, ENABLE)

    def _payload_bytes(self, location: Location) -> int:
        try:
            offset = find_express(self, location)[0] + ExpressOffset.DEVICE_CONTROL
            control = pci.DeviceControl.from_int(self.read_config(location, offset))
        except PcieError:  # Only root can read a bridge.
            return pci.SMALLEST_PAYLOAD_BYTES
        return int(pci.SMALLEST_PAYLOAD_BYTES << control.max_payload)


class _Bays:
    """The Walk of peer mode. The server has enumerated its SSDs, so there is nothing to record."""

    def __init__(self, port: PeerPort) -> None:
        self.endpoints: list[Endpoint] = []
        self._port, self._server = port, port.server

    @property
    def slots(self) -> Collection[Location]:
        return [Location.of(ssd) for ssd in self._server.slots()]

    def run(self) -> Task[None]:
        self.endpoints = yield from self.rescan(())

    def record(self) -> WalkRecord:
        return WalkRecord(slots=(), express=(), max_payload_bytes=0)

    def restore(self, record: WalkRecord) -> None:
        pass

    def rescan(self, in_use: Collection[Location]) -> Task[list[Endpoint]]:
        found = []
        for location in (each for each in self.slots if each not in in_use):
            try:
                if endpoint := (yield from self.refill(location)):
                    found.append(endpoint)
            except PcieError as error:
                log.error("PCIe device %s is left out: %s", self._port.place(location), error)
        return found

    def may_be_occupied(self, location: Location) -> bool:
        return self._server.is_occupied(location.routing_id)

    def reset_link(self, location: Location) -> Task[None]:
        self._server.close(location.routing_id)
        yield 0

    def refill(self, location: Location) -> Task[Endpoint | None]:
        yield 0  # Opening takes as long as a reset, so other tasks get a turn between two.
        if not self.may_be_occupied(location):
            return None
        with _refusals():
            ssd = self._server.open(location.routing_id)
        if ssd is None:
            raise NotReadyError("it is present, but does not answer after a reset")
        kind = pci.ClassCode.from_int(self._port.read_config(location, Offset.CLASS))
        if kind.class_code != pci.CLASS_NVME:
            raise PcieError("it is not an NVMe SSD")
        link, bridges = read_hop(self._port, location).link, tuple(map(Location.of, ssd.bridges))
        return Endpoint(location, ssd.bar.start, len(ssd.bar), link, bridges)

    def path(self, endpoint: Endpoint) -> list[Hop]:
        card = read_hop(self._port, Location.of(self._server.card))._replace(role="card")
        hops = [card]
        for bridge in endpoint.bridges:
            with suppress(PcieError):  # Only root can read a bridge.
                hops.append(read_hop(self._port, bridge))
        return [*hops, read_hop(self._port, endpoint.location)]


def _server(core: Function) -> Server:
    if core.server is None:
        raise CardError("the bitstream is for peer mode, which needs VFIO")
    return core.server


@contextmanager
def _refusals() -> Iterator[None]:
    """What the server refuses one SSD must not stop the others. A card that fails must."""
    try:
        yield
    except CardError:
        raise
    except BridgeError as error:
        raise PcieError(str(error)) from error


def _answered(value: int) -> int:
    """No register that the daemon reads has all its bits set."""
    if value == ALL_ONES:
        raise AbsentError("it reads as all ones")
    return value
