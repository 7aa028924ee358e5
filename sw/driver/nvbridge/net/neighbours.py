"""The MAC addresses for the daemon's own packets, and for new connections."""

from collections import Counter, deque
from collections.abc import Callable
from typing import NamedTuple

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND
from ..wire.inet import IpAddress, is_individual
from .frames import Frames, Station

MAX_NEIGHBOURS = 4096  # The one that has been idle longest gives way.
MAX_RESOLVING = 256  # The oldest gives way.
FRESH_US, DOUBTED_FRESH_US = 60 * SECOND, SECOND
TRIES = 3
PACKETS_AWAITING_ANSWER = 64


class _Entry(NamedTuple):
    mac: bytes
    heard_us: int
    fresh_us: int = FRESH_US


class Neighbours:
    def __init__(self, frames: Frames, scheduler: Scheduler, drops: Counter[str]) -> None:
        self._frames, self._scheduler, self._drops = frames, scheduler, drops
        # Before an address is learnt; with whether it came in an answer to us.
        self.on_heard: Callable[[Station, bytes, bool], None] = lambda *_: None
        self._entries: dict[Station, _Entry] = {}
        self._resolving: dict[Station, deque[tuple[bytes, int]]] = {}  # Packets with their PCP.

    def __contains__(self, station: Station) -> bool:
        return station in self._entries or station in self._resolving

    def mac(self, station: Station) -> bytes | None:
        entry = self._entries.get(station)
        return entry.mac if entry else None

    def is_fresh(self, station: Station) -> bool:
        entry = self._entries.get(station)
        return entry is not None and self._scheduler.now_us - entry.heard_us < entry.fresh_us

    def remember(self, station: Station, mac: bytes) -> None:
        """Take an address that may be stale."""
        self._entries[station] = _Entry(mac, self._scheduler.now_us, fresh_us=0)

    def compare(self, gateway: Station, mac: bytes) -> None:
        """Take the source of a routed packet. Routers that share an address send with their own."""
        if (entry := self._entries.get(gateway)) and entry.mac != mac:
            self._entries[gateway] = entry._replace(fresh_us=min(entry.fresh_us, DOUBTED_FRESH_US))

    def hear(self, station: Station, mac: bytes, is_answer: bool = False) -> None:
        """Take an address in place of any other."""
        if not is_individual(mac):
            return
        self.on_heard(station, mac, is_answer)
        self._entries.pop(station, None)
        self._entries[station] = _Entry(mac, self._scheduler.now_us)
        if len(self._entries) > MAX_NEIGHBOURS:
            del self._entries[next(iter(self._entries))]
        for packet, pcp in self._resolving.pop(station, ()):
            self._frames.send_ip(station, mac, packet, pcp)

    def confirm(self, station: Station, mac: bytes) -> None:
        """Take an answer that may not replace the address that we have."""
        if mac == self.mac(station):
            self.hear(station, mac, is_answer=True)
        elif is_individual(mac):
            self.on_heard(station, mac, True)

    def send(self, hop: Station, local: IpAddress, packet: bytes, pcp: int) -> None:
        """Send an IP packet, after asking for the address if need be."""
        if not self.is_fresh(hop) and hop not in self._resolving:
            if len(self._resolving) >= MAX_RESOLVING:
                self._give_up(next(iter(self._resolving)))
            self._resolving[hop] = deque(maxlen=PACKETS_AWAITING_ANSWER)
            self._scheduler.spawn(self._resolve(hop, local))
        if entry := self._entries.pop(hop, None):
            self._entries[hop] = entry
            self._frames.send_ip(hop, entry.mac, packet, pcp)
        else:
            self._resolving[hop].append((packet, pcp))

    def _resolve(self, hop: Station, local: IpAddress) -> Task[None]:
        waiting = self._resolving[hop]
        for _ in range(TRIES):
            self._frames.ask(hop, local)
            yield SECOND
            if self._resolving.get(hop) is not waiting:
                return
        self._give_up(hop)

    def _give_up(self, hop: Station) -> None:
        self._drops["no_neighbour"] += len(self._resolving.pop(hop))
