"""What NVMe/TCP and iWARP share: listening, handing connections to hardware, and ending them."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from random import Random
from typing import ClassVar, Protocol

from ..base.scheduler import Task
from ..config.fields import Model, TransportName
from ..config.model import Config, Listener
from ..hw.registers.tcp import EventHeadKind as TcpEvent
from ..hw.registers.tls import FaultCause as TlsFault
from ..journal.records import TcpLink, TlsSession
from ..net.engine import MIN_MSS, Stream, TcpEngine
from ..net.ip import Route
from ..net.segment import Flow, Segment, distance
from ..net.tcp import Closing, Opening, Sender
from ..nvmf.fabric import Fabric
from ..wire.inet import IpAddress, IpProtocol, TcpFlag
from ..wire.nvme_tcp import DISCOVERY_SERVICE
from .tcp_paths import TcpPaths

MAX_HANDSHAKES = 1024  # Opening or closing at once. Then one must give way.
FAIR_HANDSHAKES = 64  # An address with more is the first to give way.
DUPLICATE_ACKS = 3  # So many start a fast retransmit (RFC 5681).
TLS_FAULTS = {
    TlsFault.BAD_HEADER: "it sent something other than a TLS record of data, such as plain text",
    TlsFault.TOO_LONG: "a TLS record is too long",
    TlsFault.BAD_TAG: "a TLS record is damaged or forged",
    TlsFault.NOT_DATA: "a TLS record holds something other than data, such as a KeyUpdate",
    TlsFault.UNFINISHED: "a TLS record did not end in time",
    TlsFault.KEY_SPENT: "a TLS key has carried all that it may; the host must connect again",
}

log = logging.getLogger(__name__)


def place_of(flow: Flow, transport: TransportName) -> Listener:
    route = flow.route
    return Listener(
        transport=transport, port=route.port, service=flow.local_port, address=route.local
    )


class Dialect(Protocol):
    """A transport that runs over TCP."""

    transport: TransportName

    def recognises(self, first: int) -> bool:
        """Say whether a stream that starts with this byte is of this transport."""

    def greet(self, opening: Opening) -> None:
        """Read what has arrived: expect more, or have the server offload or turn it away."""

    def poll(self) -> None:
        """Close the connections in which hardware has found a fault."""

    def revive(self, flow: Flow, stream: Stream, crc: bool) -> "Connection":
        """Return a connection that the last daemon opened. It will not be set up again."""


class Connection(ABC):
    """A connection that hardware carries; the controllers' `Link`."""

    transport: ClassVar[TransportName]
    conn: int
    mac: bytes

    def __init__(self, server: "TcpServer", flow: Flow, stream: Stream) -> None:
        self.server = server
        self.flow, self.route = flow, flow.route
        self.stream = stream
        self.listener = place_of(flow, self.transport)
        self.crc = False  # Of iWARP's FPDUs.
        self.tls: TlsSession | None = None
        self.live = True  # In hardware.
        self.speaks_early = False  # Its first command does not wait for the daemon's last bytes.
        self.has_spoken = False
        self.closing = False
        self.peer_finished = False
        self.broken = False  # Nothing more can be delivered.
        self.timed_out = False

    def __str__(self) -> str:
        return str(self.flow)

    @abstractmethod
    def open(self) -> None:
        """Open it in hardware: in its transport's blocks, and in TCP."""

    @abstractmethod
    def connected(self, io: bool, may_imply_success: bool) -> None:
        """Tell hardware what kind of queue this is."""

    def record(self) -> TcpLink:
        assert self.transport != "roce"
        return TcpLink(
            transport=self.transport,
            **self.flow._asdict(),
            mss=self.stream.mss,
            rcv_scale=self.stream.rcv_scale,
            crc=self.crc,
            tls=self.tls,
        )

    def heard(self) -> None:
        self.has_spoken = True

    def move(self, mac: bytes) -> None:
        self.mac = mac
        self.server.engine.set_path(self.conn, self.flow, mac)

    def probe(self) -> None:
        """Send a keep-alive (RFC 9293, 3.8.4). A host that has forgotten us answers with a RST."""
        position = self.server.engine.position(self.conn)
        old = position.snd_una - 1
        stream = replace(self.stream, snd_nxt=old, rcv_nxt=position.rcv_nxt)
        self.server.sender.send_on(self.flow, stream)

    def has_answered(self) -> bool:
        return self.server.engine.has_heard(self.conn)

    def close(self, reason: str) -> None:
        self.server.close(self, reason)


class TcpServer:
    """Serves its `dialects`. The first of them gets any stream that no other recognises."""

    interrupts: ClassVar[tuple[str, ...]] = ("tcp", "nvme_tcp", "iwarp", "tls")
    record_type: ClassVar[type[Model]] = TcpLink

    def __init__(self, sender: Sender, engine: TcpEngine, fabric: Fabric, random: Random) -> None:
        self.sender = sender
        self.engine = engine
        self.fabric = fabric
        self.dialects: list[Dialect] = []
        self.config = Config()
        self._scheduler = sender.scheduler
        self._random = random
        self._services: dict[TransportName, set[tuple[int, int]]] = {}  # Ethernet and TCP port.
        self._tls_only: set[Listener] = set()
        self._handshakes: dict[Flow, Opening | Closing] = {}  # Oldest first.
        self._handshakes_of: Counter[IpAddress] = Counter()
        self._by_flow: dict[Flow, Connection] = {}
        self._by_number: dict[int, Connection] = {}
        self._draining: dict[int, Connection] = {}  # Taken back, but still being parsed.
        self._paths = TcpPaths(sender, engine, self._by_flow)
        sender.ip.protocols[IpProtocol.TCP] = self._receive

    def apply(self, config: Config) -> None:
        """Listen as configured, and end the connections that a port can no longer carry."""
        self._services = {each.transport: config.services(each.transport) for each in self.dialects}
        self.config = config
        self._tls_only = {x for each in config.subsystems for x in each.tls_only}
        self.engine.limit_keys(config.tls.strict_key_limit)
        for connection in list(self._by_flow.values()):
            if not self.sender.ip.is_routable(connection.flow.route):
                connection.broken = True
                self.close(connection, "its address or gateway was removed")
            elif connection.stream.mss > self.sender.mss(connection.flow):
                self.close(connection, "the port's MTU was lowered")

    def connections(self) -> Iterable[Connection]:
        return self._by_flow.values()

    def timeouts(self) -> int:
        return self.engine.timeouts()

    def adopt(self, conn: int, record: TcpLink) -> Connection:
        """Take up a connection of the last daemon. One that is not `live` can only be closed."""
        flow = Flow(Route(*record.route), record.local_port, record.remote_port)
        stream = Stream(snd_nxt=0, rcv_nxt=0, mss=record.mss, rcv_scale=record.rcv_scale)
        dialect = next(each for each in self.dialects if each.transport == record.transport)
        connection = dialect.revive(flow, stream, record.crc)
        connection.tls = record.tls
        mac = self.engine.adopt(conn, flow)
        connection.conn, connection.live = conn, mac is not None
        if mac is not None:
            connection.mac = mac
            self.sender.ip.remember(flow.route, mac)
            self._by_flow[flow] = self._by_number[conn] = connection
            self._scheduler.spawn(self._paths.check_adopted(connection))
        else:
            self.sender.reset(flow, self._current_stream(connection))
        return connection

    def poll(self) -> None:
        """Act on what hardware reports about its connections."""
        for dialect in self.dialects:
            dialect.poll()
        for conn, cause in self.engine.tls_faults():
            if (holder := self.holder(conn)) and holder.tls:
                self._end_tls(holder, cause)
        for conn, event in self.engine.events():
            connection = self._by_number.get(conn)
            if connection and event == TcpEvent.BLACK_HOLE:
                self._scheduler.spawn(self._paths.check_black_hole(connection))
            elif connection:
                connection.peer_finished |= event == TcpEvent.FIN
                connection.broken |= event != TcpEvent.FIN
                connection.timed_out = timed_out = event == TcpEvent.TIMED_OUT
                self.close(connection, "the host stopped acknowledging" if timed_out else None)

    def connection(self, conn: int) -> Connection | None:
        return self._by_number.get(conn)

    def holder(self, conn: int) -> Connection | None:
        """Return the connection that a parser's report is about, though it may be closed."""
        return self._by_number.get(conn) or self._draining.get(conn)

    def why_not_served(self, flow: Flow, transport: TransportName) -> str | None:
        port, service = flow.route.port, flow.local_port
        if (port, service) in self._services[transport]:
            return None
        return f"port {port} has no {transport} listener on service {service}"

    def is_tls_only(self, flow: Flow) -> bool:
        """Say whether every subsystem there requires TLS. Discovery's own service never does."""
        place = place_of(flow, "tcp")
        if place.service == DISCOVERY_SERVICE or not any(x.covers(place) for x in self._tls_only):
            return False
        return all(x.is_tls_only(place) for x in self.config.subsystems if x.listens_at(place))

    def offload(self, opening: Opening, connection: Connection, answer: bytes) -> bool:
        """Hand a connection to hardware, if it has room, and send the daemon's last bytes."""
        flow, stream = opening.flow, opening.stream
        mac = self.sender.ip.next_hop_mac(flow.route)
        if mac is None or not self.engine.has_room(flow):
            return False
        conn = self.fabric.attach(connection)
        if conn is None:
            return False
        self._forget(opening)
        connection.conn, connection.mac = conn, mac
        self._by_flow[flow] = self._by_number[conn] = connection
        stream.snd_nxt += len(answer)
        connection.open()
        self._scheduler.spawn(
            self.sender.repeat(
                lambda: self.sender.send_on(flow, stream, answer),
                lambda: self._may_lack_answer(connection),
            )
        )
        if connection.speaks_early:
            self._ask_again(connection, opening.furthest)
        return True

    def turn_away(self, opening: Opening, reason: str, last: bytes = b"") -> None:
        """End a connection that hardware never had, with `last` and a FIN."""
        log.warning("closing the connection from %s: %s", opening.flow, reason)
        self._begin(Closing(self.sender, opening.flow, opening.stream, last, peer_finished=False))

    def reset(self, opening: Opening, reason: str) -> None:
        """End a connection that hardware never had, if its transport has no way to say why."""
        log.warning("refused %s: %s", opening.flow, reason)
        self._abandon(opening)

    def close(self, connection: Connection, reason: str | None, last: bytes = b"") -> None:
        """Start to close, with `last` as the final bytes. A reason goes to the log.

        A TLS connection gets no final bytes, since only hardware has its keys.
        """
        if not connection.closing:
            connection.closing = True
            if reason:
                log.warning("closing the connection from %s: %s", connection, reason)
            self.fabric.stop(connection.conn)
            self._scheduler.spawn(self._close(connection, b"" if connection.tls else last))

    def _end_tls(self, connection: Connection, cause: TlsFault) -> None:
        if cause == TlsFault.ALERT:  # That is also how a host may close.
            log.info("the host at %s has ended its connection with a TLS alert", connection)
            self.close(connection, None)
            return
        self.fabric.tls_failures[cause.name.lower()] += 1
        self.close(connection, TLS_FAULTS[cause])

    def _close(self, connection: Connection, last: bytes) -> Task[None]:
        if connection.live:
            yield from self._take_back(connection, last)
        self._draining[connection.conn] = connection
        yield 0  # This may be running inside poll().
        # No byte, command or report of this connection may outlive its number.
        yield from self._scheduler.until(lambda: self.engine.is_parsed(connection.conn))
        yield from self._scheduler.until(self.engine.backlog_passes())
        self.poll()
        del self._draining[connection.conn]
        yield from self.fabric.detach(connection.conn)
        if connection.tls:  # Before any other task can take the number.
            self.engine.forget_keys(connection.conn)
            self.poll()

    def _take_back(self, connection: Connection, last: bytes) -> Task[None]:
        conn, flow, stream = connection.conn, connection.flow, connection.stream
        yield from self._scheduler.until(
            lambda: connection.broken or not self.engine.position(conn).undelivered,
            self.sender.timing.flush_us,
        )
        position = self.engine.close(conn, flow)
        connection.live = False
        del self._by_flow[flow], self._by_number[conn]
        stream.snd_nxt, stream.rcv_nxt = position.snd_nxt, position.rcv_nxt
        is_cut_off = position.undelivered and not connection.broken
        if connection.timed_out or (is_cut_off and position.window_shut):
            # A host that has shut its window is still there, and takes only this sequence number.
            self.sender.reset(flow, replace(stream, snd_nxt=position.snd_una))
        elif is_cut_off:
            self.sender.reset(flow, stream)
        elif not connection.broken:
            self._begin(Closing(self.sender, flow, stream, last, connection.peer_finished))

    def _begin(self, handshake: Opening | Closing) -> None:
        if old := self._handshakes.get(handshake.flow):
            self._forget(old)
        if len(self._handshakes) >= MAX_HANDSHAKES:
            if isinstance(loser := self._first_to_give_way(), Opening):
                loser.on_lapse()
            self._abandon(loser)
        self._handshakes[handshake.flow] = handshake
        self._handshakes_of[handshake.flow.route.remote] += 1
        self._scheduler.spawn(handshake.answer())
        self._scheduler.spawn(self._limit(handshake))

    def _first_to_give_way(self) -> Opening | Closing:
        """A host's TLS handshake can take seconds, so in a flood it would soon be the oldest."""
        ((address, count),) = self._handshakes_of.most_common(1)
        all_ = self._handshakes.values()
        if count > FAIR_HANDSHAKES:
            return next(each for each in all_ if each.flow.route.remote == address)
        older = islice(all_, MAX_HANDSHAKES // 2)  # The others may just be waiting for their ACK.
        unanswered = (x for x in older if isinstance(x, Opening) and not x.established)
        return next(unanswered, next(iter(all_)))

    def _limit(self, handshake: Opening | Closing) -> Task[None]:
        yield self.sender.timing.connect_us
        if handshake.ended:
            return
        if isinstance(handshake, Opening) and handshake.received:
            handshake.on_lapse()
            self.reset(handshake, f"its {handshake.awaited} did not come in time")
        else:
            self._abandon(handshake)

    def _abandon(self, handshake: Opening | Closing) -> None:
        self.sender.reset(handshake.flow, handshake.stream)
        self._forget(handshake)

    def _forget(self, handshake: Opening | Closing) -> None:
        handshake.ended = True
        del self._handshakes[handshake.flow]
        self._handshakes_of[address := handshake.flow.route.remote] -= 1
        if not self._handshakes_of[address]:
            del self._handshakes_of[address]

    def _receive(self, route: Route, packet: bytes) -> None:
        segment = Segment.parse(route, packet)
        is_syn = segment.flags & (TcpFlag.SYN | TcpFlag.ACK | TcpFlag.RST) == TcpFlag.SYN
        handshake = self._handshakes.get(segment.flow)
        place = route.port, segment.flow.local_port
        if connection := self._by_flow.get(segment.flow):
            # Any but a SYN was waiting here when hardware took over; the host has to resend it.
            if is_syn:
                # A host that has forgotten the connection resets it (RFC 5961, section 4).
                self.sender.send_on(connection.flow, self._current_stream(connection))
            elif segment.data and connection.speaks_early:
                self._ask_again(connection, segment.end)
        elif isinstance(handshake, Opening):
            self._read(handshake, segment)
        elif handshake and not is_syn:
            handshake.receive(segment)
            if handshake.ended:
                self._forget(handshake)
        elif is_syn and any(place in each for each in self._services.values()):
            self._accept(segment)
        else:
            self.sender.refuse(segment)

    def _current_stream(self, connection: Connection) -> Stream:
        position = self.engine.position(connection.conn)
        return replace(connection.stream, snd_nxt=position.snd_nxt, rcv_nxt=position.rcv_nxt)

    def _accept(self, syn: Segment) -> None:
        opening = Opening(self.sender, syn, self._random.getrandbits(32), wanted=1)
        opening.reader = self._choose_dialect
        if opening.stream.mss < MIN_MSS:
            log.warning("refused %s: its MSS is under %d", syn.flow, MIN_MSS)
            self.sender.refuse(syn)
        else:
            self._begin(opening)

    def _read(self, opening: Opening, segment: Segment) -> None:
        """Offer a segment again for as long as its first bytes make the reader want more."""
        wanted = 0
        while not opening.ended and wanted != opening.wanted:
            wanted = opening.wanted
            opening.receive(segment)
            if opening.ended:
                self._forget(opening)
            elif opening.received:
                opening.reader(opening)

    def _choose_dialect(self, opening: Opening) -> None:
        willing = (each for each in self.dialects if each.recognises(opening.received[0]))
        next(willing, self.dialects[0]).greet(opening)

    def _may_lack_answer(self, connection: Connection) -> bool:
        """Hardware cannot tell that the daemon's last bytes arrived, only that later ones did."""
        if connection.closing or not connection.has_spoken:
            return not connection.closing
        if not connection.speaks_early:
            return False
        position = self.engine.position(connection.conn)
        return not distance(connection.stream.snd_nxt, position.snd_una)

    def _ask_again(self, connection: Connection, end: int) -> None:
        """Have bytes up to `end` resent now, if they came before hardware could take them."""
        stream = self._current_stream(connection)
        if distance(stream.rcv_nxt, end) > 0:
            for _ in range(DUPLICATE_ACKS):
                self.sender.send_on(connection.flow, stream)
