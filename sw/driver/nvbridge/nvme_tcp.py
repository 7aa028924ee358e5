"""The NVMe/TCP transport's software half: it listens, initialises connections and ends them."""

import logging
from dataclasses import replace
from random import Random

from .config import Config, Listener
from .net.engine import MAX_H2C_DATA, MIN_MSS, Framing, TcpEngine, TcpEvent
from .net.ip import Route
from .net.segment import Flow, Segment
from .net.tcp import Closing, Opening, Sender
from .nvmf.fabric import Fabric
from .scheduler import Task
from .wire.inet import IpProtocol, TcpFlag
from .wire.nvme_tcp import (
    CommonHeader,
    FatalError,
    IcReq,
    IcResp,
    PduType,
    c2h_term_req,
)

MAX_HANDSHAKES = 1024  # Opening or closing at once; the oldest gives way.

log = logging.getLogger(__name__)


def check_ic_req(received: bytes) -> tuple[FatalError, int] | None:
    """Return the status and field offset of what is wrong with the start of a stream so far."""
    if len(received) < CommonHeader.size():
        return None
    request = IcReq.parse(received.ljust(IcReq.size(), b"\0"))
    if request.pdu_type != PduType.IC_REQ:
        return FatalError.PDU_SEQUENCE_ERROR, 0
    for name, right in (("hlen", IcReq.size()), ("pdo", 0), ("plen", IcReq.size())):
        if getattr(request, name) != right:
            return FatalError.INVALID_HEADER_FIELD, getattr(IcReq, name).offset
    for name in ("pfv", "hpda"):
        if getattr(request, name):
            return FatalError.UNSUPPORTED_PARAMETER, getattr(IcReq, name).offset
    return None


class Connection:
    """A connection that hardware carries; the controllers' `Link`."""

    conn: int

    def __init__(self, transport: "Transport", opening: Opening, mac: bytes) -> None:
        request = IcReq.parse(opening.received)
        self.flow = opening.flow
        self.stream = opening.stream
        self.mac = mac
        self.listener = Listener(
            port=self.flow.route.port, service=self.flow.local_port, address=self.flow.route.local
        )
        self.framing = Framing(bool(request.hdgst_enable), bool(request.ddgst_enable))
        self.has_spoken = False
        self.closing = False
        self.peer_finished = False
        self.broken = False  # Nothing more can be delivered.
        self._transport = transport

    def __str__(self) -> str:
        return str(self.flow)

    def heard(self) -> None:
        self.has_spoken = True

    def connected(self, io: bool, may_imply_success: bool) -> None:
        self.framing.io, self.framing.success = io, may_imply_success
        self._transport.engine.set_framing(self.conn, self.framing)

    def close(self, reason: str) -> None:
        self._transport.close(self, reason)


class Transport:
    def __init__(self, sender: Sender, engine: TcpEngine, fabric: Fabric, random: Random) -> None:
        self.engine = engine
        self._sender = sender
        self._scheduler = sender.scheduler
        self._fabric = fabric
        self._random = random
        self._services: set[tuple[int, int]] = set()  # Ethernet port and TCP port.
        self._handshakes: dict[Flow, Opening | Closing] = {}  # Oldest first.
        self._by_flow: dict[Flow, Connection] = {}
        self._by_number: dict[int, Connection] = {}
        sender.ip.protocols[IpProtocol.TCP] = self._receive
        sender.ip.on_neighbour_moved.append(self._refresh_paths)

    def apply(self, config: Config) -> None:
        """Listen as configured, and end the connections that a port can no longer carry."""
        self._services = config.services("tcp")
        for connection in list(self._by_flow.values()):
            if not self._sender.ip.is_routable(connection.flow.route):
                connection.broken = True
                self.close(connection, "its address or gateway was removed")
            elif connection.stream.mss > self._sender.mss(connection.flow):
                self.close(connection, "the port's MTU was lowered")
        self._refresh_paths()

    def poll(self) -> None:
        """Act on what hardware reports about its connections."""
        for fault in self.engine.faults():
            if connection := self._by_number.get(fault.conn):
                if fault.fes:
                    last = c2h_term_req(fault.fes, fault.fei, fault.header)
                    self.close(connection, FatalError(fault.fes).name, last)
                else:
                    self.close(connection, "the host sent a termination request")
        for conn, event in self.engine.events():
            if connection := self._by_number.get(conn):
                connection.peer_finished |= event == TcpEvent.FIN
                connection.broken |= event != TcpEvent.FIN
                timed_out = event == TcpEvent.TIMED_OUT
                self.close(connection, "the host stopped acknowledging" if timed_out else None)

    def close(self, connection: Connection, reason: str | None, last: bytes = b"") -> None:
        """Start to close, with `last` as the final bytes. A reason goes to the log."""
        if not connection.closing:
            connection.closing = True
            if reason:
                log.warning("closing the connection from %s: %s", connection, reason)
            self._fabric.stop(connection.conn)
            self._scheduler.spawn(self._close(connection, last))

    def _close(self, connection: Connection, last: bytes) -> Task[None]:
        conn, flow, stream = connection.conn, connection.flow, connection.stream
        yield from self._scheduler.until(
            lambda: connection.broken or not self.engine.position(conn).undelivered,
            self._sender.timing.flush_us,
        )
        position = self.engine.close(conn, flow)
        del self._by_flow[flow], self._by_number[conn]
        stream.snd_nxt, stream.rcv_nxt = position.snd_nxt, position.rcv_nxt
        if position.undelivered and not connection.broken:
            self._sender.reset(flow, stream)
        elif not connection.broken:
            self._begin(Closing(self._sender, flow, stream, last, connection.peer_finished))
        yield 0  # This may be running inside poll().
        self.poll()  # No report about this connection may outlive its number.
        yield from self._fabric.detach(conn)

    def _begin(self, handshake: Opening | Closing) -> None:
        if old := self._handshakes.pop(handshake.flow, None):
            old.ended = True
        if len(self._handshakes) >= MAX_HANDSHAKES:
            self._abandon(next(iter(self._handshakes.values())))
        self._handshakes[handshake.flow] = handshake
        self._scheduler.spawn(handshake.answer())
        self._scheduler.spawn(self._limit(handshake))

    def _limit(self, handshake: Opening | Closing) -> Task[None]:
        yield self._sender.timing.connect_us
        if not handshake.ended:
            self._abandon(handshake)

    def _abandon(self, handshake: Opening | Closing) -> None:
        self._sender.reset(handshake.flow, handshake.stream)
        self._forget(handshake)

    def _forget(self, handshake: Opening | Closing) -> None:
        handshake.ended = True
        del self._handshakes[handshake.flow]

    def _receive(self, route: Route, packet: bytes) -> None:
        segment = Segment.parse(route, packet)
        is_syn = segment.flags & (TcpFlag.SYN | TcpFlag.ACK | TcpFlag.RST) == TcpFlag.SYN
        handshake = self._handshakes.get(segment.flow)
        if connection := self._by_flow.get(segment.flow):
            # Other segments were waiting here when hardware took over; the host will resend.
            if is_syn:
                self._challenge(connection)
        elif handshake and not (is_syn and isinstance(handshake, Closing)):
            handshake.receive(segment)
            if handshake.ended:
                self._forget(handshake)
            elif isinstance(handshake, Opening):
                self._initialise(handshake)
        elif is_syn and (route.port, segment.flow.local_port) in self._services:
            self._accept(segment)
        else:
            self._sender.refuse(segment)

    def _challenge(self, connection: Connection) -> None:
        """Make a host that has forgotten the connection reset it (RFC 5961, section 4)."""
        position = self.engine.position(connection.conn)
        stream = replace(connection.stream, snd_nxt=position.snd_nxt, rcv_nxt=position.rcv_nxt)
        self._sender.send_on(connection.flow, stream)

    def _accept(self, syn: Segment) -> None:
        opening = Opening(self._sender, syn, self._random.getrandbits(32), IcReq.size())
        if opening.stream.mss < MIN_MSS:
            log.warning("refused %s: its MSS is under %d", syn.flow, MIN_MSS)
            self._sender.refuse(syn)
        else:
            self._begin(opening)

    def _initialise(self, opening: Opening) -> None:
        flow, stream = opening.flow, opening.stream
        if error := check_ic_req(opening.received):
            log.warning("closing the connection from %s: %s in its ICReq", flow, error[0].name)
            last = c2h_term_req(*error, opening.received)
            self._begin(Closing(self._sender, flow, stream, last, peer_finished=False))
        elif len(opening.received) == IcReq.size():
            self._forget(opening)
            if not self._offload(opening):
                log.warning("refused %s: every connection is in use", flow)
                self._sender.reset(flow, stream)

    def _offload(self, opening: Opening) -> bool:
        flow, stream = opening.flow, opening.stream
        mac = self._sender.ip.next_hop_mac(flow.route)
        if mac is None or not self.engine.has_room(flow):
            return False
        connection = Connection(self, opening, mac)
        conn = self._fabric.attach(connection)
        if conn is None:
            return False
        connection.conn = conn
        self._by_flow[flow] = self._by_number[conn] = connection
        response = IcResp(
            pdu_type=PduType.IC_RESP,
            hlen=IcResp.size(),
            plen=IcResp.size(),
            hdgst_enable=connection.framing.hdgst,
            ddgst_enable=connection.framing.ddgst,
            maxh2cdata=MAX_H2C_DATA,
        )
        stream.snd_nxt += IcResp.size()
        self.engine.open(conn, flow, mac, stream, connection.framing)
        self._scheduler.spawn(
            self._sender.repeat(
                lambda: self._sender.send_on(flow, stream, bytes(response)),
                lambda: not (connection.has_spoken or connection.closing),
            )
        )
        return True

    def _refresh_paths(self) -> None:
        for connection in self._by_flow.values():
            mac = self._sender.ip.next_hop_mac(connection.flow.route)
            if mac and mac != connection.mac:
                connection.mac = mac
                self.engine.set_path(connection.conn, connection.flow, mac)
