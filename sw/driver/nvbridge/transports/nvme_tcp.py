"""The NVMe/TCP transport's software half: it answers ICReqs, and sends termination requests."""

import logging
from dataclasses import dataclass

from ..config.fields import TransportName
from ..net.engine import MAX_H2C_DATA, Fault, Framing, Stream
from ..net.segment import Flow
from ..net.tcp import Opening
from ..net.tls_engine import TrafficKeys
from ..nvmf.capacity import NONE_FREE
from ..wire import tls
from ..wire.nvme_tcp import (
    HEADER_BYTES,
    MAX_HPDA,
    CommonHeader,
    FatalError,
    IcReq,
    IcResp,
    PduType,
    c2h_term_req,
    describe_h2c_term_req,
    quoted_bytes,
)
from . import tcp_server
from .tcp_server import TcpServer

KEPT_BYTES = 72  # Of a PDU at fault, in nvme_tcp.fault_header. Its HDGST follows.

log = logging.getLogger(__name__)


def check_ic_req(received: bytes) -> tuple[FatalError, int] | None:
    """Return the status and field offset of what is wrong with the start of a stream so far."""
    if len(received) < CommonHeader.size():
        return None
    request = IcReq.parse(received.ljust(IcReq.size(), b"\0"))
    if request.pdu_type != PduType.IC_REQ:
        return FatalError.PDU_SEQUENCE_ERROR, 0
    for name in ("hlen", "plen"):
        if getattr(request, name) != IcReq.size():
            return FatalError.INVALID_HEADER_FIELD, getattr(IcReq, name).offset
    if request.pfv:
        return FatalError.UNSUPPORTED_PARAMETER, IcReq.pfv.offset
    if request.hpda > MAX_HPDA:
        return FatalError.INVALID_HEADER_FIELD, IcReq.hpda.offset
    return None


def _log_term_req(flow: Flow, pdu: bytes) -> None:
    log.warning("%s sent a termination request: %s", flow, describe_h2c_term_req(pdu))


@dataclass
class AlignedFraming(Framing):
    hpda: int = 0


class Connection(tcp_server.Connection):
    transport = "tcp"

    def __init__(self, server: TcpServer, flow: Flow, stream: Stream, framing: Framing) -> None:
        super().__init__(server, flow, stream)
        self.framing = framing
        self.keys: TrafficKeys | None = None  # Of TLS, until hardware has them.

    def open(self) -> None:
        keys, self.keys = self.keys, None
        self.server.engine.open(self.conn, self.flow, self.mac, self.stream, self.framing, keys)

    def connected(self, io: bool, may_imply_success: bool) -> None:
        self.framing.io, self.framing.success = io, may_imply_success
        self.server.engine.set_framing(self.conn, self.framing)


def agree(server: TcpServer, opening: Opening, ic_req: bytes) -> tuple[Connection, bytes]:
    """Return the connection that a valid ICReq asks for, and the ICResp."""
    request = IcReq.parse(ic_req)
    framing = AlignedFraming(
        bool(request.hdgst_enable), bool(request.ddgst_enable), hpda=request.hpda
    )
    response = IcResp(
        pdu_type=PduType.IC_RESP,
        hlen=IcResp.size(),
        plen=IcResp.size(),
        hdgst_enable=framing.hdgst,
        ddgst_enable=framing.ddgst,
        maxh2cdata=MAX_H2C_DATA,
    )
    return Connection(server, opening.flow, opening.stream, framing), bytes(response)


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
        elif opening.received.startswith(tls.HELLO_START):
            self._server.reset(opening, "it asks for TLS, which this bridge lacks; see `tls_show`")
        elif opening.received[0] == PduType.H2C_TERM_REQ:
            self._read_term_req(opening)
        elif error := check_ic_req(opening.received):
            self._refuse(opening, *error)
        elif opening.is_complete:
            self._answer(opening)

    def poll(self) -> None:
        for fault in self._server.engine.faults():
            # A host may close right behind its termination request.
            if connection := self._server.holder(fault.conn):
                self._end(connection, fault)

    def revive(self, flow: Flow, stream: Stream, crc: bool) -> Connection:
        """Hardware keeps the digests and the alignment, whatever `connected` then gives it."""
        return Connection(self._server, flow, stream, Framing(hdgst=False, ddgst=False))

    def _end(self, connection: tcp_server.Connection, fault: Fault) -> None:
        quoted = fault.header[: min(quoted_bytes(fault.header), KEPT_BYTES)]
        if not fault.fes:
            _log_term_req(connection.flow, quoted)
            self._server.close(connection, None)
            return
        error, fei = FatalError(fault.fes), fault.fei
        if error == FatalError.HEADER_DIGEST_ERROR:
            fei = int.from_bytes(fault.header[KEPT_BYTES:], "little")
        self._server.close(connection, error.name, c2h_term_req(error, fei, quoted))

    def _read_term_req(self, opening: Opening) -> None:
        received, wanted = opening.received, CommonHeader.size()
        if len(received) >= wanted:
            wanted = quoted_bytes(received)
        opening.expect("H2CTermReq", wanted, self._read_term_req)
        if opening.is_complete:
            _log_term_req(opening.flow, received)
            self._server.turn_away(opening, "it sent no ICReq")

    def _refuse(self, opening: Opening, error: FatalError, fei: int) -> None:
        """Wait for the whole header, unless the stream does not look like NVMe/TCP at all."""
        common, length = CommonHeader.parse(opening.received), quoted_bytes(opening.received)
        if len(opening.received) >= length or common.hlen != HEADER_BYTES.get(common.pdu_type):
            last = c2h_term_req(error, fei, opening.received[:length])
            self._server.turn_away(opening, f"{error.name} in its ICReq", last)

    def _answer(self, opening: Opening) -> None:
        if self._server.is_tls_only(opening.flow):
            self._server.fabric.tls_failures["plain_text"] += 1
            self._server.reset(opening, "it sent plain text to a listener that requires TLS")
        elif not self._server.offload(opening, *agree(self._server, opening, opening.received)):
            self._server.reset(opening, NONE_FREE)
