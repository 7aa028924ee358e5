"""Lowers the MSS of TCP connections whose path carries less than they send."""

import logging
from collections.abc import Mapping
from typing import ClassVar, Protocol

from ..base.scheduler import Task
from ..config.fields import TransportName
from ..net import path_mtu
from ..net.engine import Position, TcpEngine
from ..net.ip import Route
from ..net.segment import Flow, distance
from ..net.tcp import Sender, header_bytes
from ..wire.inet import IpProtocol, QuotedTcp

log = logging.getLogger(__name__)


class Carried(Protocol):
    transport: ClassVar[TransportName]
    conn: int
    flow: Flow


def _has_passed(before: Position, now: Position) -> bool:
    """Say whether the first segment that was in flight has arrived, and not only probes."""
    return distance(before.snd_una, now.snd_una) >= min(before.in_flight, before.mss)


class TcpPaths:
    """A connection's MSS never rises again, since that could stall it while no daemon runs."""

    def __init__(
        self, sender: Sender, engine: TcpEngine, connections: Mapping[Flow, Carried]
    ) -> None:
        self._sender, self._engine, self._connections = sender, engine, connections
        sender.ip.too_big[IpProtocol.TCP] = self._take_report

    def check_black_hole(self, connection: Carried) -> Task[None]:
        """A full switch also drops long packets and passes short ones, but not for long."""
        conn, route = connection.conn, connection.flow.route
        before = self._engine.position(conn)
        yield self._sender.timing.black_hole_us
        if self._connections.get(connection.flow) is not connection:
            return
        now, mtu = self._engine.position(conn), before.mss + header_bytes(route)
        if now.mss != before.mss:
            return
        if _has_passed(before, now):
            self._engine.resize(conn, now.mss)  # So that hardware reports it again.
        elif (guess := path_mtu.guess_below(route, mtu)) < mtu:
            self._lower(route, guess, f"packets of {mtu} bytes vanish without a word")

    def check_adopted(self, connection: Carried) -> Task[None]:
        """Hardware reports a black hole once, and the last daemon may have died over that."""
        before = self._engine.position(connection.conn)
        if not before.in_flight:
            return
        yield self._sender.timing.black_hole_us
        if self._connections.get(connection.flow) is connection:
            now = self._engine.position(connection.conn)
            if not _has_passed(before, now):
                self._engine.resize(connection.conn, now.mss)

    def _take_report(self, route: Route, quoted: bytes, reported: int) -> None:
        """Only a station on the path knows a sequence number that is in flight (RFC 5927)."""
        tcp = QuotedTcp.parse(quoted)
        if connection := self._connections.get(Flow(route, tcp.source_port, tcp.destination_port)):
            position = self._engine.position(connection.conn)
            mtu = position.mss + header_bytes(route)
            # A resend of whole FPDUs may start before the first byte that is unacknowledged.
            may_repeat = connection.transport == "iwarp" and position.in_flight
            oldest = position.in_flight + (position.mss if may_repeat else 0)
            lower = path_mtu.believed(route, reported, mtu)
            if 0 < distance(tcp.seq, position.snd_nxt) <= oldest and lower < mtu:
                self._lower(route, lower, f"a router carries packets of {reported} bytes at most")
                return
        self._sender.ip.drops["stale_icmp"] += 1

    def _lower(self, route: Route, mtu: int, reason: str) -> None:
        mss = mtu - header_bytes(route)
        log.warning("on the way to %s, %s; the MSS is now %d", route.remote, reason, mss)
        self._sender.path_mtus.note(route, mtu)
        for each in self._connections.values():
            if each.flow.route == route and self._engine.position(each.conn).mss > mss:
                self._engine.resize(each.conn, mss)
