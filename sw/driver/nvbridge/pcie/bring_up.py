"""From root ports in reset to SSDs that take I/O."""

import logging
from collections import Counter
from itertools import zip_longest
from typing import TypeVar

from ..errors import BridgeError
from ..futures import start
from ..registers import Registers
from ..scheduler import Scheduler, Task
from ..timing import Timing
from .enumeration import Endpoint, Enumeration, Hop, Limits, PcieError
from .root_port import RootPort
from .ssd import Ssd

_T = TypeVar("_T")

LIMITS = Limits(range(0x8000_0000, 0xC000_0000), max_payload_bytes=256, max_read_request_bytes=512)

log = logging.getLogger(__name__)


class Backplane:
    """All that is behind the root ports."""

    def __init__(self, card: Registers, scheduler: Scheduler, timing: Timing) -> None:
        self.ssds: list[Ssd] = []
        self._card = card
        self._scheduler = scheduler
        self._timing = timing
        self._ports = [RootPort(card.pcie, index) for index in range(card.mgmt.root_ports.read())]
        self._walks: dict[RootPort, Enumeration] = {}
        self._scanning = False

    def scan(self) -> Task[list[Ssd]]:
        """Start the SSDs that are new or had failed, touch no other, and return those tried.

        Numbers alternate between the root ports, in slot order, and a slot keeps its number.
        """
        if self._scanning:
            raise BridgeError("a rescan is already running")
        self._scanning = True
        try:
            found = yield from self._together([self._scan_port(port) for port in self._ports])
            tried = self._number([place for row in zip_longest(*found) for place in row if place])
            yield from self._together([ssd.start() for ssd in tried])
        finally:
            self._scanning = False
        by_index = {ssd.index: ssd for ssd in (*self.ssds, *tried)}
        self.ssds[:] = by_index.values()
        serials = Counter(ssd.serial for ssd in self.ssds if not ssd.problem)
        for ssd in tried:
            if not ssd.problem and (not ssd.serial or serials[ssd.serial] > 1):
                ssd.give_up(f"its serial number, {ssd.serial!r}, does not tell it from others")
            if not ssd.problem:
                self._scheduler.spawn(ssd.watch_health())
        return tried

    def path(self, ssd: Ssd) -> list[Hop]:
        """Read the way to an SSD, or raise a PcieError."""
        return self._walks[ssd.port].path(ssd.endpoint)

    def _scan_port(self, port: RootPort) -> Task[list[tuple[RootPort, Endpoint]]]:
        if walk := self._walks.get(port):
            # A link may have come up only now.
            yield self._timing.link_settle_us
            working = (ssd for ssd in self.ssds if ssd.port is port and not ssd.problem)
            endpoints = yield from walk.rescan({ssd.endpoint.location for ssd in working})
            return [(port, endpoint) for endpoint in endpoints]
        if not (yield from port.train(self._scheduler, self._timing)):
            log.info("root port %d has no link", port.index)
            return []
        walk = Enumeration(port, self._scheduler, LIMITS, self._timing.device_us)
        try:
            yield from walk.run()
        except PcieError as error:
            log.error("root port %d is left out: %s", port.index, error)
            return []
        self._walks[port] = walk
        return [(port, endpoint) for endpoint in walk.endpoints]

    def _number(self, places: list[tuple[RootPort, Endpoint]]) -> list[Ssd]:
        numbers = {(ssd.port, ssd.endpoint.location): ssd.index for ssd in self.ssds}
        room, ssds = self._card.mgmt.ssds.read(), []
        for port, endpoint in places:
            index = numbers.setdefault((port, endpoint.location), len(numbers))
            if index < room:
                ssds.append(
                    Ssd(index, port, endpoint, self._card.ssd, self._scheduler, self._timing)
                )
        if len(numbers) > room:
            log.error("found %d SSDs, and the card has room for %d", len(numbers), room)
        return ssds

    def _together(self, tasks: list[Task[_T]]) -> Task[list[_T]]:
        """Run tasks side by side, so that a slow device delays no other."""
        futures = [start(self._scheduler, task) for task in tasks]
        yield from self._scheduler.until(lambda: all(future.done() for future in futures))
        return [future.result() for future in futures]
