"""Keeps each open connection's next-hop MAC address right.

Anyone on the link can claim an address. So a connection moves only once the station that it sends
to has stopped answering for its next hop, and another station answers.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..wire.inet import IpAddress
from .frames import Station
from .ip import IpStack, Route

TRIES = 3

log = logging.getLogger(__name__)


class Routed(Protocol):
    """A connection that hardware carries."""

    route: Route
    mac: bytes

    def move(self, mac: bytes) -> None:
        """Send to another station from now on."""


class Carrier(Protocol):
    def connections(self) -> Iterable[Routed]:
        """Return those that hardware carries."""

    def timeouts(self) -> int:
        """Return a count that changes whenever one of them has gone unanswered."""


@dataclass
class _Check:
    local: IpAddress
    silent: set[bytes] = field(default_factory=set)  # In use, and yet to answer.
    answered: bytes | None = None


class NextHops:
    def __init__(
        self, ip: IpStack, carriers: Sequence[Carrier], scheduler: Scheduler, timing: Timing
    ) -> None:
        self._ip, self._carriers, self._scheduler, self._timing = ip, carriers, scheduler, timing
        self._doubted: set[Station] = set()
        self._checks: dict[Station, _Check] = {}
        self._is_checking = False
        ip.neighbours.on_heard = self._hear

    def follow_routes(self) -> None:
        """Check the connections whose gateway may have been changed."""
        known = self._ip.neighbours.mac
        self._doubt({hop for hop, each in self._in_use() if each.mac != known(hop)})

    def watch(self) -> Task[None]:
        """Hardware does not say which connection timed out, so every next hop is then asked."""
        seen = [0] * len(self._carriers)
        while True:
            yield self._timing.watch_us
            before, seen = seen, [each.timeouts() for each in self._carriers]
            if seen != before:
                self._doubt({hop for hop, _ in self._in_use()})

    def _in_use(self) -> Iterator[tuple[Station, Routed]]:
        for carrier in self._carriers:
            for connection in carrier.connections():
                if hop := self._ip.next_hop(connection.route):
                    yield hop, connection

    def _hear(self, station: Station, mac: bytes, is_answer: bool) -> None:
        if is_answer and (check := self._checks.get(station)):
            check.silent.discard(mac)
            check.answered = mac
        elif self._ip.neighbours.mac(station) not in (None, mac):
            self._doubt({station})

    def _doubt(self, hops: set[Station]) -> None:
        self._doubted |= hops
        if self._doubted and not self._is_checking:
            self._scheduler.spawn(self._check_doubted())

    def _check_doubted(self) -> Task[None]:
        """All are checked together, so a flood of claims costs few walks over the connections."""
        self._is_checking = True
        while self._doubted:
            doubted, self._doubted = self._doubted, set()
            for hop, connection in self._in_use():
                if hop in doubted:
                    check = self._checks.setdefault(hop, _Check(connection.route.local))
                    check.silent.add(connection.mac)
            lost = self._ip.frames_lost()
            for attempt in range(TRIES):
                yield from self._ask(everyone=attempt > 0)
                yield self._timing.neighbour_us
                if not any(check.silent for check in self._checks.values()):
                    break
            else:
                if self._ip.frames_lost() == lost:
                    self._move()
                else:  # A flood of forged answers may have crowded out the true one.
                    self._doubted |= {hop for hop, check in self._checks.items() if check.silent}
            self._checks = {}
        self._is_checking = False

    def _ask(self, everyone: bool) -> Task[None]:
        for hop, check in self._checks.items():
            for mac in [None] if everyone and check.silent else sorted(check.silent):
                self._ip.frames.ask(hop, check.local, mac)
                yield 0  # Hundreds of hosts must not hold up a Connect.

    def _move(self) -> None:
        moved = {}
        for hop, connection in self._in_use():
            check = self._checks.get(hop)
            if check and check.answered and connection.mac in check.silent:
                connection.move(check.answered)
                moved[hop] = check.answered
        for hop, mac in moved.items():
            log.info("port %d now reaches %s at %s", hop.port, hop.ip, mac.hex(":"))
