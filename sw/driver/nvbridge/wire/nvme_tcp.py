"""The NVMe/TCP PDUs that software handles: those that open and that end a connection."""

from enum import IntEnum

from .struct import Little, sized, u8, u16, u32

DISCOVERY_SERVICE = 8009
DEFAULT_SERVICE = 4420
MAX_HPDA = 31
MAX_TERM_REQ_DATA_BYTES = 128


class PduType(IntEnum):
    IC_REQ = 0x00
    IC_RESP = 0x01
    H2C_TERM_REQ = 0x02
    C2H_TERM_REQ = 0x03
    CAPSULE_CMD = 0x04
    H2C_DATA = 0x06


# The HLEN of each PDU that a host may send.
HEADER_BYTES: dict[int, int] = {
    PduType.IC_REQ: 128,
    PduType.H2C_TERM_REQ: 24,
    PduType.CAPSULE_CMD: 72,
    PduType.H2C_DATA: 24,
}


class FatalError(IntEnum):
    """The FES field of a termination request."""

    INVALID_HEADER_FIELD = 0x01
    PDU_SEQUENCE_ERROR = 0x02
    HEADER_DIGEST_ERROR = 0x03
    DATA_TRANSFER_OUT_OF_RANGE = 0x04
    DATA_TRANSFER_LIMIT_EXCEEDED = 0x05
    UNSUPPORTED_PARAMETER = 0x06


# In an H2CTermReq one value has another meaning.
_HOST_ERRORS = {each.value: each.name for each in FatalError} | {0x05: "R2T_LIMIT_EXCEEDED"}


_COMMON_HEADER = (("pdu_type", u8), ("flags", u8), ("hlen", u8), ("pdo", u8), ("plen", u32))
_DIGESTS = (("hdgst_enable", u8, 1), ("ddgst_enable", u8, 1))


@sized(8)
class CommonHeader(Little):
    _fields_ = _COMMON_HEADER


@sized(128)
class IcReq(Little):
    _fields_ = (
        *(*_COMMON_HEADER, ("pfv", u16), ("hpda", u8), *_DIGESTS),
        *(("maxr2t", u32), ("reserved16", u8 * 112)),
    )


@sized(128)
class IcResp(Little):
    _fields_ = (
        *(*_COMMON_HEADER, ("pfv", u16), ("cpda", u8), *_DIGESTS),
        *(("maxh2cdata", u32), ("reserved16", u8 * 112)),
    )


@sized(24)
class TermReq(Little):
    _fields_ = (*_COMMON_HEADER, ("fes", u16), ("fei", u8 * 4), ("reserved14", u8 * 10))


def quoted_bytes(pdu: bytes) -> int:
    """Return how much of a fatal PDU is worth keeping: its header, or all of an H2CTermReq.

    If its length cannot be believed, that is the common header. nvme_tcp_header_check must agree.
    """
    common = CommonHeader.parse(pdu)
    if common.pdu_type == PduType.H2C_TERM_REQ:
        length = common.plen
        believable = 0 <= length - TermReq.size() <= MAX_TERM_REQ_DATA_BYTES
    else:
        length = common.hlen
        believable = length <= common.plen or length == HEADER_BYTES.get(common.pdu_type)
    return max(int(length) if believable else 0, CommonHeader.size())


def describe_h2c_term_req(pdu: bytes) -> str:
    """Say what a host's termination request holds, given its quoted bytes or the first of them."""
    if len(pdu) < TermReq.size():
        return f"its PLEN of {CommonHeader.parse(pdu).plen} is invalid"
    request, header = TermReq.split(pdu)
    status = _HOST_ERRORS.get(request.fes, f"status {request.fes:#x}")
    cut = " ..." if len(pdu) < request.plen else ""
    fei = int.from_bytes(request.fei, "little")
    return f"{status}, FEI {fei:#x}, header {header.hex(' ', -4) or 'absent'}{cut}"


def c2h_term_req(fes: int, fei: int, header: bytes) -> bytes:
    """Return the PDU that reports a fatal error, quoting the header that caused it."""
    quoted = header[:MAX_TERM_REQ_DATA_BYTES]
    request = TermReq(
        pdu_type=PduType.C2H_TERM_REQ,
        hlen=TermReq.size(),
        plen=TermReq.size() + len(quoted),
        fes=fes,
        fei=fei.to_bytes(4, "little"),
    )
    return bytes(request) + quoted
