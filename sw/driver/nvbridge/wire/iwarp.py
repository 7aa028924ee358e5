"""The iWARP messages that software handles: MPA (RFC 5044, 6581), DDP (5041) and RDMAP (5040)."""

from enum import Enum, IntEnum

from .struct import Big, char, sized, u8, u16, u32, u64

REQUEST_KEY, REPLY_KEY = b"MPA ID Req Frame", b"MPA ID Rep Frame"
MAX_PRIVATE_DATA = 512
NOT_NEGOTIATED = 0x3FFF  # As an IRD or ORD.
VERSION = 1  # Of DDP and of RDMAP.
LENGTH_BYTES, CRC_BYTES = 2, 4
CRC32C_POLYNOMIAL = 0x82F63B78  # Reflected.
PORT_MAPPER_PORT = 3935  # Of UDP.


class Opcode(IntEnum):
    WRITE = 0
    READ_REQUEST = 1
    READ_RESPONSE = 2
    SEND = 3
    SEND_WITH_SE = 5
    TERMINATE = 7


class QueueNumber(IntEnum):
    SEND = 0
    READ_REQUEST = 1
    TERMINATE = 2


class PortMapperType(IntEnum):
    REQUEST = 0
    ACCEPT = 1
    ACK = 2
    REJECT = 3


@sized(48)
class PortMapperMessage(Big):
    """As in rdma-core's iwpmd, whose requests have 16 more bytes. The connecting peer is "cp"."""

    _fields_ = (
        *(("version", u8, 2), ("type", u8, 2), ("ip_version", u8, 4), ("pmtime", u8)),
        *(("mapped_cpport", u16), ("apport", u16), ("cpport", u16), ("assochandle", u64)),
        *(("cpipaddr", u8 * 16), ("apipaddr", u8 * 16)),
    )


class Error(Enum):
    """A Terminate's layer, error type and error code."""

    RDMAP_LOCAL_CATASTROPHIC = 0, 0, 0x00
    RDMAP_INVALID_STAG = 0, 1, 0x00
    RDMAP_BASE_OR_BOUNDS = 0, 1, 0x01
    RDMAP_ACCESS_RIGHTS = 0, 1, 0x02
    RDMAP_INVALID_VERSION = 0, 2, 0x05
    RDMAP_UNEXPECTED_OPCODE = 0, 2, 0x06
    RDMAP_CANNOT_INVALIDATE = 0, 2, 0x09
    RDMAP_UNSPECIFIED = 0, 2, 0xFF
    DDP_LOCAL_CATASTROPHIC = 1, 0, 0x00
    DDP_INVALID_STAG = 1, 1, 0x00
    DDP_BASE_OR_BOUNDS = 1, 1, 0x01
    DDP_TAGGED_VERSION = 1, 1, 0x04
    DDP_INVALID_QN = 1, 2, 0x01
    DDP_NO_BUFFER = 1, 2, 0x02
    DDP_INVALID_MSN = 1, 2, 0x03
    DDP_INVALID_MO = 1, 2, 0x04
    DDP_TOO_LONG = 1, 2, 0x05
    DDP_UNTAGGED_VERSION = 1, 2, 0x06
    MPA_CRC = 2, 0, 0x02
    MPA_INVALID_FRAME = 2, 0, 0x04
    MPA_LOCAL_CATASTROPHIC = 2, 0, 0x05
    MPA_INSUFFICIENT_IRD = 2, 0, 0x06
    MPA_NO_MATCHING_RTR = 2, 0, 0x07


@sized(20)
class MpaFrame(Big):
    """A request or reply. The flags: markers, CRC, rejected, and enhanced set-up."""

    _fields_ = (
        *(("key", char * 16), ("m", u8, 1), ("c", u8, 1), ("r", u8, 1), ("s", u8, 1)),
        *(("res", u8, 4), ("rev", u8), ("pd_length", u16)),
    )


@sized(4)
class EnhancedData(Big):
    """Starts the private data. A is peer-to-peer; B, C and D are a Send, Write and Read as RTR."""

    _fields_ = (
        *(("a", u16, 1), ("b", u16, 1), ("ird", u16, 14)),
        *(("c", u16, 1), ("d", u16, 1), ("ord", u16, 14)),
    )


_CONTROL = (
    *(("ulpdu_length", u16), ("t", u8, 1), ("l", u8, 1), ("rsvd", u8, 4), ("dv", u8, 2)),
    *(("rv", u8, 2), ("rsv", u8, 2), ("opcode", u8, 4)),
)


@sized(16)
class TaggedHeader(Big):
    """The start of an FPDU: MPA's length, and DDP's header with RDMAP's control field."""

    _fields_ = (*_CONTROL, ("stag", u32), ("to", u8 * 8))


@sized(20)
class UntaggedHeader(Big):
    """The start of an FPDU, like TaggedHeader."""

    _fields_ = (*_CONTROL, ("invalidate_stag", u32), ("qn", u32), ("msn", u32), ("mo", u32))


@sized(28)
class ReadRequest(Big):
    _fields_ = (
        *(("sink_stag", u32), ("sink_to", u8 * 8), ("rdmardsz", u32)),
        *(("source_stag", u32), ("source_to", u8 * 8)),
    )


@sized(4)
class TerminateControl(Big):
    """M, D and R say that the segment's length, DDP header and RDMAP header follow."""

    _fields_ = (
        *(("layer", u8, 4), ("etype", u8, 4), ("error_code", u8)),
        *(("m", u16, 1), ("d", u16, 1), ("r", u16, 1), ("rsvd", u16, 13)),
    )

    def __str__(self) -> str:
        numbers = self.layer, self.etype, self.error_code
        unnamed = "layer {}, type {}, code {:#04x}".format(*numbers)
        return next((error.name for error in Error if error.value == numbers), unnamed)


def crc32c(data: bytes) -> bytes:
    """Return the CRC field that follows these bytes."""
    crc = 0xFFFF_FFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (CRC32C_POLYNOMIAL if crc & 1 else 0)
    return (crc ^ 0xFFFF_FFFF).to_bytes(CRC_BYTES, "little")


def fpdu_size(start: bytes) -> int:
    """Return the length of the FPDU that starts so, with its padding and CRC field."""
    length = LENGTH_BYTES + int.from_bytes(start[:LENGTH_BYTES], "big")
    return length + -length % 4 + CRC_BYTES


def _message(header: TaggedHeader | UntaggedHeader, payload: bytes, crc: bool) -> bytes:
    """Return a whole message as one FPDU."""
    header.ulpdu_length = header.size() - LENGTH_BYTES + len(payload)
    header.l, header.dv, header.rv = 1, VERSION, VERSION
    covered = bytes(header) + payload + bytes(-len(payload) % 4)
    return covered + (crc32c(covered) if crc else bytes(CRC_BYTES))


def empty_read_response(request: ReadRequest, crc: bool) -> bytes:
    header = TaggedHeader(
        t=1, opcode=Opcode.READ_RESPONSE, stag=request.sink_stag, to=request.sink_to
    )
    return _message(header, b"", crc)


def terminate(error: Error, crc: bool, culprit: bytes = b"") -> bytes:
    """Return a Terminate. It quotes the length and DDP header of the FPDU that starts `culprit`."""
    if culprit:
        culprit = culprit[
            : (TaggedHeader if TaggedHeader.parse(culprit).t else UntaggedHeader).size()
        ]
    layer, etype, code = error.value
    quotes = bool(culprit)
    control = TerminateControl(layer=layer, etype=etype, error_code=code, m=quotes, d=quotes)
    header = UntaggedHeader(opcode=Opcode.TERMINATE, qn=QueueNumber.TERMINATE, msn=1)
    return _message(header, bytes(control) + culprit, crc)
