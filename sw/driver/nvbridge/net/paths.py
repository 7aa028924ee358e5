"""The hardware's tables of how each connection's packets are recognised and addressed."""

from dataclasses import dataclass
from ipaddress import IPv6Address

from ..hw.registers.net import Net, PathLink, PathServices
from .ethernet import ip_words, mac_of, mac_words
from .ip import UNMARKED, Marking, Route
from .lookup import LookupTable, Slot, slots_for
from .segment import Flow

_EMPTY_SLOT, _FILL_SLOT, _LOAD_SLOT = 0, 1, 2
_QUEUE_PAIR_KEY, _IPV6_KEY = 1 << 13, 1 << 14


@dataclass(frozen=True)
class QueuePair:
    """The two ends of a RoCEv2 connection."""

    route: Route
    local_qp: int
    remote_qp: int

    def __str__(self) -> str:
        return f"{self.route.remote} QP {self.remote_qp}"


Ends = Flow | QueuePair


def _is_ipv6(route: Route) -> bool:
    return isinstance(route.local, IPv6Address)


def _key(ends: Ends) -> bytes:
    link: int = PathLink.pack(vid=ends.route.vlan, port=ends.route.port_in_core)
    if isinstance(ends, QueuePair):
        selector, link = ends.local_qp, link | _QUEUE_PAIR_KEY
    else:
        selector = PathServices.pack(remote_port=ends.remote_port, local_port=ends.local_port)
    if _is_ipv6(ends.route):
        link |= _IPV6_KEY
    words = b"".join(word.to_bytes(4, "little") for word in (selector, link))
    return ip_words(ends.route.remote) + ip_words(ends.route.local) + words


class Paths:
    """One for the card: its transports share the lookup table and the staging registers."""

    def __init__(self, registers: Net) -> None:
        self._registers = registers
        self._lookup = LookupTable(self._store_slot)
        self._inserted: dict[bytes, tuple[int, Ends]] = {}
        self._staged: tuple[Ends, Marking] | None = None

    def has_room(self, ends: Ends) -> bool:
        return self._lookup.has_room(_key(ends))

    def store(self, conn: int, ends: Ends, mac: bytes, marking: Marking = UNMARKED) -> None:
        """Set the headers of what a connection sends, also while it is open."""
        self._stage(ends, marking)
        high, low = mac_words(mac)
        self._registers.path.mac_high.write(high)
        self._registers.path.mac_low.write(low)
        self._registers.path_command.write(conn=conn)

    def insert(self, conn: int, ends: Ends) -> None:
        """Lead the packets that arrive for these ends to a connection."""
        self._inserted[_key(ends)] = conn, ends
        self._lookup.insert(_key(ends))

    def remove(self, ends: Ends) -> None:
        self._lookup.remove(_key(ends))
        del self._inserted[_key(ends)]

    def adopt(self, conn: int, ends: Ends, wanted: bool) -> bool:
        """Take up the entry that the last daemon made, if there is one; say whether it stays.

        An entry that was being moved is in two slots.
        """
        key = _key(ends)
        slots = [slot for slot in slots_for(key) if self._leads_to(slot) == conn]
        stays = wanted and bool(slots)
        if stays:
            self._inserted[key] = conn, ends
            self._lookup.adopt(key, slots.pop())
        for slot in slots:
            self._store_slot(slot, None)
        return stays

    def load(self, conn: int) -> tuple[bytes, Marking]:
        """Return the next hop and the marking of what a connection sends."""
        self._staged = None
        self._registers.path_command.write(conn=conn, load=1)
        path = self._registers.path
        link = path.link.read()
        return mac_of(path.mac_high.read(), path.mac_low.read()), Marking(link.tos, link.pcp)

    def _leads_to(self, slot: Slot) -> int | None:
        self._registers.lookup_command.write(index=slot.row, bank=slot.bank, op=_LOAD_SLOT)
        found = self._registers.lookup_slot.read()
        return found.conn if found.valid else None

    def _stage(self, ends: Ends, marking: Marking) -> None:
        if (ends, marking) == self._staged:
            return
        path, route = self._registers.path, ends.route
        path.remote_ip.write(ip_words(route.remote))
        path.local_ip.write(ip_words(route.local))
        if isinstance(ends, QueuePair):
            path.local_qp.write(ends.local_qp)
            path.remote_qp.write(ends.remote_qp)
        else:
            path.services.write(remote_port=ends.remote_port, local_port=ends.local_port)
        kind = {"roce": isinstance(ends, QueuePair), "ipv6": _is_ipv6(route)}
        path.link.write(vid=route.vlan, port=route.port_in_core, **kind, **marking._asdict())
        self._staged = ends, marking

    def _store_slot(self, slot: Slot, key: bytes | None) -> None:
        conn, op = 0, _EMPTY_SLOT
        if key:
            (conn, ends), op = self._inserted[key], _FILL_SLOT
            self._stage(ends, UNMARKED)
        self._registers.lookup_command.write(conn=conn, index=slot.row, bank=slot.bank, op=op)
