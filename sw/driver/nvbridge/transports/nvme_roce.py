"""The software half of NVMe over RoCEv2: it accepts queue pairs for the target and ends them."""

import logging
from collections.abc import Iterable
from random import Random
from typing import ClassVar

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.fields import Model
from ..config.model import Config, Listener
from ..hw.registers.roce import EventHeadCause as Failure
from ..journal.records import RoceLink, TlsSession
from ..net import path_mtu
from ..net.cm import Acceptance, Channel, ConnectionManager, RefusedError
from ..net.ip import UNMARKED, IpStack, Marking, Route
from ..net.mad import marking
from ..net.roce_engine import RoceEngine
from ..net.roce_probe import FIRST_SOURCE_PORT, send_probe
from ..nvmf.fabric import Fabric
from ..wire import roce
from ..wire.inet import IpProtocol, Udp
from ..wire.roce import RejectReason
from . import nvme_rdma
from .nvme_rdma import check_request_data as check_request_data

FAILURES = {
    Failure.RETRIES: "the host stopped acknowledging",
    Failure.RNR_RETRIES: "the host had no receive buffer for too long",
    Failure.REMOTE_INVALID_REQUEST: "the host called a request invalid",
    Failure.REMOTE_ACCESS: "the host refused access to its memory",
    Failure.REMOTE_OPERATION: "the host reported an operational error",
    Failure.BAD_RESPONSE: "the host sent a bad RDMA Read response",
    Failure.INVALID_REQUEST: "the host sent an invalid request",
    Failure.ACCESS: "the host sent an RDMA Read, RDMA Write or atomic request",
}

log = logging.getLogger(__name__)


class Connection:
    """A queue pair that hardware carries; the controllers' `Link`."""

    conn: int

    def __init__(
        self, transport: "Transport", channel: Channel, hop: tuple[bytes, Marking]
    ) -> None:
        self.channel = channel
        self.route = channel.pair.route
        self.mac, self.marking = hop  # As hardware has them.
        self.listener = Listener(
            transport="roce",
            port=self.route.port,
            service=channel.service,
            address=self.route.local,
        )
        self.tls: TlsSession | None = None
        self.closing = False
        self.is_too_big = False  # For its path, as the log has said.
        self.live = True  # In hardware.
        self._transport = transport

    def __str__(self) -> str:
        return str(self.channel.pair)

    def record(self) -> RoceLink:
        return self.channel.record()

    def heard(self) -> None:
        self.channel.establish()

    def connected(self, io: bool, may_imply_success: bool) -> None:
        self._transport.engine.set_io(self.conn, io)

    def move(self, mac: bytes) -> None:
        self.mac = mac
        self._transport.engine.set_path(self.conn, self.channel.pair, mac, self.marking)

    def probe(self) -> None:
        self._transport.probe(self)

    def has_answered(self) -> bool:
        return self._transport.engine.has_heard(self.conn)

    def close(self, reason: str) -> None:
        self._transport.close(self, reason, flush=True)


class Transport:
    interrupts: ClassVar[tuple[str, ...]] = ("roce",)
    record_type: ClassVar[type[Model]] = RoceLink

    def __init__(
        self,
        ip: IpStack,
        scheduler: Scheduler,
        timing: Timing,
        engine: RoceEngine,
        fabric: Fabric,
        random: Random,
    ) -> None:
        self.engine = engine
        self._ip = ip
        self._scheduler = scheduler
        self._flush_us = timing.flush_us
        self._fabric = fabric
        self._cm = ConnectionManager(ip, scheduler, timing, random, self._accept)
        self._live: dict[int, Connection] = {}
        ip.too_big[IpProtocol.UDP] = self._take_too_big

    def apply(self, config: Config) -> None:
        """Listen as configured, and end the connections that a port can no longer carry."""
        self._cm.services = config.services("roce")
        for connection in list(self._live.values()):
            if not self._ip.is_routable(connection.route):
                self.close(connection, "its address or gateway was removed")
            elif not self._cm.carries(connection.route, connection.channel.request.mtu):
                self.close(connection, "the port's MTU was lowered")
            elif (wanted := marking(self._ip.port(connection.route))) != connection.marking:
                connection.marking = wanted
                connection.move(connection.mac)

    def connections(self) -> Iterable[Connection]:
        return self._live.values()

    def timeouts(self) -> int:
        return self.engine.timeouts()

    def adopt(self, conn: int, record: RoceLink) -> Connection:
        """Take up a connection of the last daemon. One that is not `live` can only be closed."""
        channel = Channel.restored(record)
        hop = self.engine.adopt(conn, channel.pair)
        connection = Connection(self, channel, hop or (b"", UNMARKED))
        connection.conn, connection.live = conn, hop is not None
        if hop:
            self._live[conn] = connection
            self._ip.remember(connection.route, hop[0])
            # The terms are for a REP, and an established channel sends none.
            channel.acceptance = Acceptance(0, b"", lambda: self.close(connection, None))
            self._cm.add(channel)
        else:
            self._cm.dismiss(channel)
        return connection

    def poll(self) -> None:
        """End the connections whose queue pairs hardware has given up."""
        for conn, failure in self.engine.failures():
            if connection := self._live.get(conn):
                connection.heard()  # Only the host's packets can have led to this.
                self.close(connection, FAILURES[failure])

    def probe(self, connection: Connection) -> None:
        psn = self.engine.unanswered_psn(connection.conn)
        send_probe(self._ip, connection.channel.pair, connection.conn, psn)

    def close(self, connection: Connection, reason: str | None, flush: bool = False) -> None:
        """End a connection; with `flush`, once the host has the responses that are on their way."""
        is_first, connection.closing = not connection.closing, True
        if is_first and reason:
            log.warning("closing the connection from %s: %s", connection, reason)
        if is_first:
            self._fabric.stop(connection.conn)  # Before its pages come free for its other commands.
        if not flush:
            self._stop_queue_pair(connection)
        if is_first:
            self._scheduler.spawn(self._drain(connection))

    def _take_too_big(self, route: Route, quoted: bytes, mtu: int) -> None:
        """The host chose the path MTU, and it is fixed for a queue pair's life."""
        udp = Udp.parse(quoted)
        connection = self._live.get(udp.source_port ^ FIRST_SOURCE_PORT)
        is_roce = udp.destination_port == roce.UDP_PORT
        if not (connection and is_roce and connection.route == route):
            self._ip.drops["stale_icmp"] += 1
            return
        code = connection.channel.request.mtu
        needed = roce.packet_bytes(route.local, code)
        if path_mtu.floor(route) <= mtu < needed and not connection.is_too_big:
            connection.is_too_big = True
            log.warning(
                "on the way to %s, a router carries packets of %d bytes at most, and RoCEv2 with a "
                "path MTU of %d needs %d; lower the host's MTU to %d and connect again",
                *(connection, mtu, roce.PATH_MTU_BYTES[code], needed, mtu),
            )

    def _drain(self, connection: Connection) -> Task[None]:
        yield from self._scheduler.until(
            lambda: not (connection.live and self.engine.is_busy(connection.conn)), self._flush_us
        )
        self._stop_queue_pair(connection)
        yield 0  # This may be running inside poll().
        # No command or failure of this connection may outlive its number.
        yield from self._scheduler.until(self.engine.backlog_passes())
        self.poll()
        yield from self._fabric.detach(connection.conn)

    def _stop_queue_pair(self, connection: Connection) -> None:
        if connection.live:
            connection.live = False
            del self._live[connection.conn]
            self.engine.close(connection.conn, connection.channel.pair)
            self._cm.disconnect(connection.channel)

    def _accept(self, channel: Channel) -> Acceptance:
        try:
            return self._open(channel)
        except nvme_rdma.RejectedError as error:
            raise RefusedError(str(error), RejectReason.CONSUMER, error.private) from error

    def _open(self, channel: Channel) -> Acceptance:
        request, port = channel.request, self._ip.port(channel.pair.route)
        terms = nvme_rdma.agree(
            bytes(request.private),
            self._fabric.max_depth,
            request.responder_resources,
            port.read_depth,
        )
        mac = self._ip.next_hop_mac(channel.pair.route)
        assert mac, "the connection manager waits for it"
        connection = Connection(self, channel, (mac, marking(port)))
        conn = self._fabric.attach(connection) if self.engine.has_room(channel.pair) else None
        if conn is None:
            raise nvme_rdma.no_resources()
        connection.conn = conn
        self._live[conn] = connection
        self.engine.open(conn, channel, connection.mac, connection.marking, terms.reads)
        return Acceptance(*terms, lambda: self.close(connection, None))
