"""What is known of paths that carry less than their port does (RFC 1191, 8201 and 4821)."""

from typing import NamedTuple

from ..base.scheduler import Scheduler
from ..base.timing import SECOND
from .ip import Route

# By IP version. IPv6 promises its figure. No real path is under IPv4's.
FLOORS = {4: 576, 6: 1280}
GUESSES = (1500, 1280, 576)  # For a path that does not say what it carries.
KEEP_US = 600 * SECOND


class _Entry(NamedTuple):
    mtu: int
    until_us: int


def floor(route: Route) -> int:
    return FLOORS[route.local.version]


def guess_below(route: Route, mtu: int) -> int:
    """Return the MTU to try when packets of this size vanish."""
    return max(next((each for each in GUESSES if each < mtu), 0), floor(route))


def believed(route: Route, reported: int, mtu: int) -> int:
    """Return what a router's report means for a path that is thought to carry `mtu`."""
    if route.local.version == 6:
        return mtu if reported < floor(route) else reported
    # Routers from before RFC 1191 report 0.
    return max(reported, floor(route)) if reported else guess_below(route, mtu)


class PathMtus:
    """Only a route with a connection gets an entry, and each ages out."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._entries: dict[Route, _Entry] = {}

    def limit(self, route: Route, port_mtu: int) -> int:
        entry = self._entries.get(route)
        is_known = entry and entry.until_us > self._scheduler.now_us
        return min(entry.mtu, port_mtu) if entry and is_known else port_mtu

    def note(self, route: Route, mtu: int) -> None:
        now_us = self._scheduler.now_us
        self._entries = {key: x for key, x in self._entries.items() if x.until_us > now_us}
        self._entries[route] = _Entry(self.limit(route, mtu), now_us + KEEP_US)
