"""ICMPv6 (RFC 4443), with neighbour discovery (RFC 4861) and MLD (RFCs 2710 and 3810)."""

from enum import IntEnum
from ipaddress import IPv6Address, IPv6Network

from .inet import Icmp, IpProtocol, eui64, transport_checksum
from .struct import Big, TruncatedError, sized, u8, u16, u32

UNSPECIFIED = IPv6Address("::")
ALL_NODES, ALL_ROUTERS = IPv6Address("ff02::1"), IPv6Address("ff02::2")
ALL_MLDV2_ROUTERS = IPv6Address("ff02::16")
SOLICITED_NODES = IPv6Network("ff02::1:ff00:0/104")
ND_HOP_LIMIT = 255  # Shows that no router has forwarded the packet.
MLD_HOP_LIMIT = 1
OPTION_UNIT_BYTES = 8


class Type(IntEnum):
    PACKET_TOO_BIG = 2
    ECHO_REQUEST = 128
    ECHO_REPLY = 129
    LISTENER_QUERY = 130
    LISTENER_REPORT_V1 = 131
    LISTENER_DONE = 132
    NEIGHBOR_SOLICITATION = 135
    NEIGHBOR_ADVERTISEMENT = 136
    LISTENER_REPORT_V2 = 143


MLD_TYPES = (Type.LISTENER_QUERY, Type.LISTENER_REPORT_V1)  # Those that come to a listener.


class NdOption(IntEnum):
    SOURCE_LINK_LAYER_ADDRESS = 1
    TARGET_LINK_LAYER_ADDRESS = 2


class RecordType(IntEnum):
    MODE_IS_EXCLUDE = 2
    CHANGE_TO_INCLUDE_MODE = 3
    CHANGE_TO_EXCLUDE_MODE = 4


# Each message's structure starts after the type, the code and the checksum.


@sized(4)
class PacketTooBig(Big):
    _fields_ = (("mtu", u32),)


@sized(20)
class Neighbor(Big):
    """An advertisement, or a solicitation, in which the flags are reserved."""

    _fields_ = (
        *(("router", u32, 1), ("solicited", u32, 1), ("override", u32, 1), ("reserved", u32, 29)),
        ("target", u8 * 16),
    )


@sized(8)
class LinkLayerAddress(Big):
    _fields_ = (("type", u8), ("length", u8), ("address", u8 * 6))


@sized(20)
class Listener(Big):
    """Any message of MLDv1, and the start of a query of MLDv2."""

    _fields_ = (("maximum_response_code", u16), ("reserved", u16), ("multicast_address", u8 * 16))


@sized(4)
class QueryV2(Big):
    """What follows that start."""

    _fields_ = (
        *(("reserved", u8, 4), ("s", u8, 1), ("qrv", u8, 3)),
        *(("qqic", u8), ("number_of_sources", u16)),
    )


@sized(4)
class ReportV2(Big):
    _fields_ = (("reserved", u16), ("number_of_records", u16))


@sized(20)
class AddressRecord(Big):
    _fields_ = (
        *(("record_type", u8), ("aux_data_len", u8), ("number_of_sources", u16)),
        ("multicast_address", u8 * 16),
    )


def link_local(mac: bytes) -> IPv6Address:
    return IPv6Address(b"\xfe\x80" + bytes(6) + eui64(mac))


def solicited_node(ip: IPv6Address) -> IPv6Address:
    return SOLICITED_NODES[int(ip) % SOLICITED_NODES.num_addresses]


def group_mac(group: IPv6Address) -> bytes:
    """RFC 2464, section 7."""
    return b"\x33\x33" + group.packed[-4:]


def message(source: IPv6Address, destination: IPv6Address, kind: Type, body: bytes) -> bytes:
    header = Icmp(type=kind)
    unsummed = bytes(header) + body
    header.checksum = transport_checksum(source, destination, IpProtocol.ICMPV6, unsummed)
    return bytes(header) + body


def link_layer_option(kind: NdOption, mac: bytes) -> bytes:
    return bytes(LinkLayerAddress(type=kind, length=1, address=mac))


def find_link_layer_address(options: bytes, kind: NdOption) -> bytes | None:
    """Return the first option of this kind. Raise TruncatedError if any has a wrong length."""
    found = None
    while options:
        option = LinkLayerAddress.parse(options)  # No option is shorter.
        length = OPTION_UNIT_BYTES * option.length
        if not 0 < length <= len(options) or (option.type == kind and length != option.size()):
            raise TruncatedError("a neighbour discovery option has a wrong length")
        if option.type == kind and found is None:
            found = bytes(option.address)
        options = options[length:]
    return found
