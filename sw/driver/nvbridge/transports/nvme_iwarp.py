"""The software half of NVMe over iWARP: it answers MPA requests, and sends Terminates."""

from functools import partial
from typing import NamedTuple

from ..config.fields import TransportName
from ..hw.registers.iwarp import FaultCause as Cause
from ..net import mpa
from ..net.engine import Stream
from ..net.iwarp_engine import IwarpEngine, fits_whole_fpdus
from ..net.mpa import Rtr
from ..net.port_mapper import answer_port_mapper
from ..net.segment import Flow
from ..net.tcp import Opening
from ..wire import iwarp
from ..wire.iwarp import Error, Opcode, QueueNumber, ReadRequest, TaggedHeader, UntaggedHeader
from . import nvme_rdma
from .tcp_server import Connection, TcpServer

MAX_FIRST_FPDU = 128  # Holds any ready-to-receive message, and any Terminate.

FAULTS = {
    Cause.CRC: (Error.MPA_CRC, "an FPDU with a wrong CRC"),
    Cause.RUNT: (Error.RDMAP_UNSPECIFIED, "an FPDU shorter than its header"),
    Cause.DDP_VERSION: (Error.DDP_UNTAGGED_VERSION, "a wrong DDP version"),
    Cause.RDMAP_VERSION: (Error.RDMAP_INVALID_VERSION, "a wrong RDMAP version"),
    Cause.OPCODE: (Error.RDMAP_UNEXPECTED_OPCODE, "an unexpected RDMAP opcode"),
    Cause.STAG: (Error.DDP_INVALID_STAG, "data for a wrong STag"),
    Cause.BOUNDS: (Error.DDP_BASE_OR_BOUNDS, "a Read Response of a wrong offset or length"),
    Cause.QN: (Error.DDP_INVALID_QN, "a wrong queue number"),
    Cause.MSN: (Error.DDP_INVALID_MSN, "a wrong message sequence number"),
    Cause.MO: (Error.DDP_INVALID_MO, "a wrong message offset"),
    Cause.TOO_LONG: (Error.DDP_TOO_LONG, "a Send that is too long"),
    Cause.TOO_SHORT: (Error.RDMAP_UNSPECIFIED, "a Send shorter than a command"),
    Cause.READ_REQUEST: (Error.RDMAP_INVALID_STAG, "an RDMA Read request"),
    Cause.INVALIDATE: (Error.RDMAP_CANNOT_INVALIDATE, "a Send that invalidates a wrong STag"),
}


class Ending(NamedTuple):
    reason: str
    last: bytes


class _Shape(NamedTuple):
    opcodes: tuple[Opcode, ...]
    qn: QueueNumber
    payload_bytes: int


_RTR_SHAPES = {
    Rtr.SEND: _Shape((Opcode.SEND, Opcode.SEND_WITH_SE), QueueNumber.SEND, 0),
    Rtr.READ: _Shape((Opcode.READ_REQUEST,), QueueNumber.READ_REQUEST, ReadRequest.size()),
}


def _ending(cause: Cause, fpdu: bytes, crc: bool) -> Ending:
    """Say how a connection ends after a fault in the FPDU that starts so."""
    if cause == Cause.TERMINATED:
        control = iwarp.TerminateControl.parse(fpdu[UntaggedHeader.size() :])
        return Ending(f"the host sent a Terminate: {control}", b"")
    error, what = FAULTS[cause]
    if cause == Cause.DDP_VERSION and TaggedHeader.parse(fpdu).t:
        error = Error.DDP_TAGGED_VERSION
    culprit = b"" if cause in (Cause.CRC, Cause.RUNT) else fpdu
    return Ending(f"the host sent {what}", iwarp.terminate(error, crc, culprit))


def _check_rtr(rtr: Rtr, fpdu: bytes, crc: bool) -> Ending | None:
    """Say how a connection ends, unless its first FPDU is the agreed Send or Read."""
    mismatch = Ending(
        f"its first message is not the zero-length {rtr.value} that was agreed",
        iwarp.terminate(Error.MPA_NO_MATCHING_RTR, crc),
    )
    covered, crc_field = fpdu[: -iwarp.CRC_BYTES], fpdu[-iwarp.CRC_BYTES :]
    if iwarp.fpdu_size(fpdu) > len(fpdu):
        return mismatch
    if crc and iwarp.crc32c(covered) != crc_field:
        return _ending(Cause.CRC, fpdu, crc)
    if len(covered) < UntaggedHeader.size() or TaggedHeader.parse(fpdu).t:
        return mismatch
    (header, payload), shape = UntaggedHeader.split(covered), _RTR_SHAPES[rtr]
    if header.opcode == Opcode.TERMINATE and payload:
        return _ending(Cause.TERMINATED, fpdu, crc)
    length = UntaggedHeader.size() - iwarp.LENGTH_BYTES + shape.payload_bytes
    if header.opcode not in shape.opcodes or header.ulpdu_length != length or not header.l:
        return mismatch
    for cause, is_wrong in (
        (Cause.DDP_VERSION, header.dv != iwarp.VERSION),
        (Cause.RDMAP_VERSION, header.rv != iwarp.VERSION),
        (Cause.QN, header.qn != shape.qn),
        (Cause.MSN, header.msn != 1),
        (Cause.MO, header.mo != 0),
        (Cause.READ_REQUEST, rtr is Rtr.READ and ReadRequest.parse(payload).rdmardsz != 0),
    ):
        if is_wrong:
            return _ending(cause, fpdu, crc)
    return None


class IwarpConnection(Connection):
    transport = "iwarp"

    def __init__(
        self,
        server: TcpServer,
        flow: Flow,
        stream: Stream,
        engine: IwarpEngine,
        crc: bool,
        rtr: Rtr | None = None,
        reads: int = 0,
    ) -> None:
        super().__init__(server, flow, stream)
        self.crc = crc
        self.speaks_early = rtr in _RTR_SHAPES
        self._engine = engine
        self._spoke = rtr is Rtr.SEND
        self._reads = reads

    def open(self) -> None:
        self._engine.open(self.conn, self.stream.mss, self.crc, self._spoke, self._reads)
        self.stream.whole = fits_whole_fpdus(self.stream.mss)
        self.server.engine.open(self.conn, self.flow, self.mac, self.stream)

    def connected(self, io: bool, may_imply_success: bool) -> None:
        self._engine.set_io(self.conn, io)


class Iwarp:
    """A `Dialect` of the TCP server."""

    transport: TransportName = "iwarp"

    def __init__(self, server: TcpServer, engine: IwarpEngine) -> None:
        self._server = server
        self._engine = engine
        ip = server.sender.ip
        ip.udp_services[iwarp.PORT_MAPPER_PORT] = partial(answer_port_mapper, ip)

    def recognises(self, first: int) -> bool:
        return first == iwarp.REQUEST_KEY[0]

    def greet(self, opening: Opening) -> None:
        try:
            opening.expect("MPA request", mpa.request_size(opening.received), self.greet)
            if opening.is_complete:
                self._answer(opening, mpa.Request.parse(opening.received))
        except mpa.MalformedError as error:
            self._server.turn_away(opening, str(error))

    def poll(self) -> None:
        for conn, cause, header in self._engine.faults():
            if isinstance(connection := self._server.connection(conn), IwarpConnection):
                self._server.close(connection, *_ending(cause, header, connection.crc))

    def revive(self, flow: Flow, stream: Stream, crc: bool) -> IwarpConnection:
        return IwarpConnection(self._server, flow, stream, self._engine, crc)

    def _answer(self, opening: Opening, request: mpa.Request) -> None:
        server = self._server
        if problem := server.why_not_served(opening.flow, self.transport) or request.problem:
            server.turn_away(opening, problem, request.reject())
            return
        port = server.sender.ip.port(opening.flow.route)
        try:
            terms = nvme_rdma.agree(
                request.private, server.fabric.max_depth, request.ird, port.read_depth
            )
            options = request.crc, request.rtr, terms.reads
            connection = IwarpConnection(
                server, opening.flow, opening.stream, self._engine, *options
            )
            reply = request.accept(*terms)
            if request.rtr is not None and connection.speaks_early:
                server.sender.scheduler.spawn(opening.send(reply))
                self._take_rtr(connection, request.rtr, len(opening.received), opening)
            elif not server.offload(opening, connection, reply):
                raise nvme_rdma.no_resources()
        except nvme_rdma.RejectedError as error:
            server.turn_away(opening, str(error), request.reject(error.private))

    def _take_rtr(
        self, connection: IwarpConnection, rtr: Rtr, start: int, opening: Opening
    ) -> None:
        """Collect the first FPDU, which hardware would call a fault, and offload after it."""
        fpdu, crc = opening.received[start:], connection.crc
        size = iwarp.fpdu_size(fpdu) if len(fpdu) >= iwarp.LENGTH_BYTES else iwarp.LENGTH_BYTES
        again = partial(self._take_rtr, connection, rtr, start)
        opening.expect("ready-to-receive message", start + min(size, MAX_FIRST_FPDU), again)
        if not opening.is_complete:
            return
        if ending := _check_rtr(rtr, fpdu, crc):
            self._server.turn_away(opening, *ending)
            return
        answer = b""
        if rtr is Rtr.READ:
            read = ReadRequest.parse(fpdu[UntaggedHeader.size() :])
            answer = iwarp.empty_read_response(read, crc)
        if not self._server.offload(opening, connection, answer):
            last = iwarp.terminate(Error.MPA_LOCAL_CATASTROPHIC, crc)
            self._server.turn_away(opening, str(nvme_rdma.no_resources()), last)
