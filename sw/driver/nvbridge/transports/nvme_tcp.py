"""The NVMe/TCP transport's software half: it answers ICReqs, and sends termination requests."""

from dataclasses import dataclass

from ..config.fields import TransportName
from ..net.engine import MAX_H2C_DATA, Framing, Stream
from ..net.segment import Flow
from ..net.tcp import Opening
from ..nvmf.capacity import NONE_FREE
from ..wire.nvme_tcp import MAX_HPDA, CommonHeader, FatalError, IcReq, IcResp, PduType, c2h_term_req
from . import tcp_server
from .tcp_server import TcpServer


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
    if request.pfv:
        return FatalError.UNSUPPORTED_PARAMETER, IcReq.pfv.offset
    if request.hpda > MAX_HPDA:
        return FatalError.INVALID_HEADER_FIELD, IcReq.hpda.offset
    return None


@dataclass
class AlignedFraming(Framing):
    hpda: int = 0


class Connection(tcp_server.Connection):
    transport = "tcp"

    def __init__(self, server: TcpServer, flow: Flow, stream: Stream, framing: Framing) -> None:
        super().__init__(server, flow, stream)
        self.framing = framing

    def open(self) -> None:
        self.server.engine.open(self.conn, self.flow, self.mac, self.stream, self.framing)

    def connected(self, io: bool, may_imply_success: bool) -> None:
        self.framing.io, self.framing.success = io, may_imply_success
        self.server.engine.set_framing(self.conn, self.framing)


class NvmeTcp:
    """A `Dialect` of the TCP server."""

    transport: TransportName = "tcp"

    def __init__(self, server: TcpServer) -> None:
        self._server = server

    def recognises(self, first: int) -> bool:
        return first == PduType.IC_REQ

    def greet(self, opening: Opening) -> None:
        opening.expect("ICReq", IcReq.size(), self.greet)
        if problem := self._server.why_not_served(opening.flow, self.transport):
            self._server.reset(opening, problem)
        elif error := check_ic_req(opening.received):
            last = c2h_term_req(*error, opening.received)
            self._server.turn_away(opening, f"{error[0].name} in its ICReq", last)
        elif opening.is_complete:
            self._answer(opening)

    def poll(self) -> None:
        for fault in self._server.engine.faults():
            if connection := self._server.connection(fault.conn):
                if fault.fes:
                    last = c2h_term_req(fault.fes, fault.fei, fault.header)
                    self._server.close(connection, FatalError(fault.fes).name, last)
                else:
                    self._server.close(connection, "the host sent a termination request")

    def revive(self, flow: Flow, stream: Stream, crc: bool) -> Connection:
        """Hardware keeps the digests and the alignment, whatever `connected` then gives it."""
        return Connection(self._server, flow, stream, Framing(hdgst=False, ddgst=False))

    def _answer(self, opening: Opening) -> None:
        request = IcReq.parse(opening.received)
        framing = AlignedFraming(
            bool(request.hdgst_enable), bool(request.ddgst_enable), hpda=request.hpda
        )
        connection = Connection(self._server, opening.flow, opening.stream, framing)
        response = IcResp(
            pdu_type=PduType.IC_RESP,
            hlen=IcResp.size(),
            plen=IcResp.size(),
            hdgst_enable=connection.framing.hdgst,
            ddgst_enable=connection.framing.ddgst,
            maxh2cdata=MAX_H2C_DATA,
        )
        if not self._server.offload(opening, connection, bytes(response)):
            self._server.reset(opening, NONE_FREE)
