"""The MAC addresses for the daemon's own packets, and for new connections."""

from collections import Counter, deque
from ipaddress import IPv4Address
from typing import NamedTuple

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND
from ..wire.inet import EtherType
from .frames import Frames, Station

MAX_NEIGHBOURS = 4096
FRESH_US, DOUBTED_FRESH_US = 60 * SECOND, SECOND
ARP_TRIES = 3
PACKETS_AWAITING_ARP = 64


class _Entry(NamedTuple):
    mac: bytes
    heard_us: int
    fresh_us: int = FRESH_US


class Neighbours:
    def __init__(self, frames: Frames, scheduler: Scheduler, drops: Counter[str]) -> None:
        self._frames, self._scheduler, self._drops = frames, scheduler, drops
        self._entries: dict[Station, _Entry] = {}
        self._resolving: dict[Station, deque[tuple[bytes, int]]] = {}  # Packets with their PCP.

    def __contains__(self, station: Station) -> bool:
        return station in self._entries or station in self._resolving

    def mac(self, station: Station) -> bytes | None:
        entry = self._entries.get(station)
        return entry.mac if entry else None

    def remember(self, station: Station, mac: bytes) -> None:
        """Take an address that may be stale."""
        self._entries[station] = _Entry(mac, self._scheduler.now_us, fresh_us=0)

    def compare(self, gateway: Station, mac: bytes) -> None:
        """Take the source of a routed packet. Routers that share an address send with their own."""
        if (entry := self._entries.get(gateway)) and entry.mac != mac:
            self._entries[gateway] = entry._replace(fresh_us=min(entry.fresh_us, DOUBTED_FRESH_US))

    def learn(self, station: Station, mac: bytes) -> None:
        self._entries.pop(station, None)
        self._entries[station] = _Entry(mac, self._scheduler.now_us)
        if len(self._entries) > MAX_NEIGHBOURS:
            del self._entries[next(iter(self._entries))]
        for packet, pcp in self._resolving.pop(station, ()):
            self._frames.send(station, mac, EtherType.IPV4, packet, pcp)

    def send(self, hop: Station, local: IPv4Address, packet: bytes, pcp: int) -> None:
        """Send an IP packet, after asking for the address if need be."""
        entry = self._entries.get(hop)
        is_fresh = entry and self._scheduler.now_us - entry.heard_us < entry.fresh_us
        if not is_fresh and hop not in self._resolving:
            self._resolving[hop] = deque(maxlen=PACKETS_AWAITING_ARP)
            self._scheduler.spawn(self._resolve(hop, local))
        if entry:
            self._frames.send(hop, entry.mac, EtherType.IPV4, packet, pcp)
        else:
            self._resolving[hop].append((packet, pcp))

    def _resolve(self, hop: Station, local: IPv4Address) -> Task[None]:
        waiting = self._resolving[hop]
        for _ in range(ARP_TRIES):
            self._frames.ask(hop, local)
            yield SECOND
            if self._resolving.get(hop) is not waiting:
                return
        self._drops["no_neighbour"] += len(self._resolving.pop(hop))
