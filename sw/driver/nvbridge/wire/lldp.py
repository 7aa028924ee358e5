"""The Link Layer Discovery Protocol's data units (IEEE 802.1AB, clause 8)."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from .struct import Big, TruncatedError, sized, u16

NEAREST_BRIDGE = bytes.fromhex("0180c200000e")  # No bridge passes it on.
MAX_STRING_BYTES = 255
FAMILY_BYTES = {1: 4, 2: 16}  # Of IPv4 and IPv6, by IANA's address family number.


class TlvType(IntEnum):
    END_OF_LLDPDU = 0
    CHASSIS_ID = 1
    PORT_ID = 2
    TIME_TO_LIVE = 3
    PORT_DESCRIPTION = 4
    SYSTEM_NAME = 5
    SYSTEM_DESCRIPTION = 6
    MANAGEMENT_ADDRESS = 8


class ChassisIdSubtype(IntEnum):
    MAC_ADDRESS = 4
    NETWORK_ADDRESS = 5


class PortIdSubtype(IntEnum):
    MAC_ADDRESS = 3
    NETWORK_ADDRESS = 4


MANDATORY = (TlvType.CHASSIS_ID, TlvType.PORT_ID, TlvType.TIME_TO_LIVE)  # First, in this order.


@sized(2)
class TlvHeader(Big):
    _fields_ = (("type", u16, 7), ("length", u16, 9))


def build(tlvs: Iterable[tuple[TlvType, bytes]]) -> bytes:
    ended = (*tlvs, (TlvType.END_OF_LLDPDU, b""))
    return b"".join(bytes(TlvHeader(type=kind, length=len(value))) + value for kind, value in ended)


def parse(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and value of each TLV before the end, which need not be marked."""
    at = 0
    while at + TlvHeader.size() <= len(data):
        header = TlvHeader.parse(data[at : at + TlvHeader.size()])
        if header.type == TlvType.END_OF_LLDPDU:
            return
        start, at = at + header.size(), at + header.size() + header.length
        if at > len(data):
            raise TruncatedError("a TLV does not fit its frame")
        yield header.type, data[start:at]
