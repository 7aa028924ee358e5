"""Ethernet, 802.1Q, ARP, IPv4, IPv6, ICMP, UDP and TCP headers."""

from enum import IntEnum, IntFlag
from ipaddress import IPv4Address, IPv4Interface, IPv6Address, IPv6Interface

from .struct import Big, TruncatedError, sized, u8, u16, u32

IpAddress = IPv4Address | IPv6Address
IpInterface = IPv4Interface | IPv6Interface

BROADCAST = b"\xff" * 6
MIN_FRAME_BYTES = 60  # Without the FCS.
ARP_ETHERNET = 1
HOP_LIMIT = 64
MIN_IPV6_MTU = 1280
FRAGMENTATION_NEEDED = 4  # A code of DESTINATION_UNREACHABLE.
ECT_0 = 0b10  # The ECN field of a sender that reacts to congestion marks.
DEFAULT_MSS = 536  # RFC 9293, for a peer that names none.
MAX_WINDOW_SCALE = 14  # RFC 7323.


class EtherType(IntEnum):
    IPV4 = 0x0800
    ARP = 0x0806
    VLAN = 0x8100
    IPV6 = 0x86DD
    LLDP = 0x88CC


class ArpOperation(IntEnum):
    REQUEST = 1
    REPLY = 2


class IpProtocol(IntEnum):
    HOP_BY_HOP = 0
    ICMP = 1
    TCP = 6
    UDP = 17
    ROUTING = 43
    FRAGMENT = 44
    ICMPV6 = 58
    DESTINATION_OPTIONS = 60


class Ipv6Option(IntEnum):
    PAD1 = 0
    PADN = 1
    ROUTER_ALERT = 5


class IcmpType(IntEnum):
    ECHO_REPLY = 0
    DESTINATION_UNREACHABLE = 3
    ECHO = 8


class TcpFlag(IntFlag):
    FIN = 0x01
    SYN = 0x02
    RST = 0x04
    PSH = 0x08
    ACK = 0x10
    ECE = 0x40
    CWR = 0x80


class TcpOption(IntEnum):
    END = 0
    NOP = 1
    MSS = 2
    WINDOW_SCALE = 3
    SACK_PERMITTED = 4


@sized(14)
class Ethernet(Big):
    _fields_ = (("destination", u8 * 6), ("source", u8 * 6), ("ethertype", u16))


@sized(4)
class VlanTag(Big):
    """What follows an EtherType of VLAN."""

    _fields_ = (("pcp", u16, 3), ("dei", u16, 1), ("vid", u16, 12), ("ethertype", u16))


@sized(28)
class Arp(Big):
    _fields_ = (
        *(("htype", u16), ("ptype", u16), ("hlen", u8), ("plen", u8), ("oper", u16)),
        *(("sha", u8 * 6), ("spa", u8 * 4), ("tha", u8 * 6), ("tpa", u8 * 4)),
    )


@sized(20)
class Ipv4(Big):
    _fields_ = (
        *(("version", u8, 4), ("ihl", u8, 4), ("tos", u8), ("total_length", u16)),
        ("identification", u16),
        *(("reserved", u16, 1), ("df", u16, 1), ("mf", u16, 1), ("fragment_offset", u16, 13)),
        *(("ttl", u8), ("protocol", u8), ("checksum", u16), ("source", u32), ("destination", u32)),
    )


@sized(40)
class Ipv6(Big):
    _fields_ = (
        *(("version", u32, 4), ("traffic_class", u32, 8), ("flow_label", u32, 20)),
        *(("payload_length", u16), ("next_header", u8), ("hop_limit", u8)),
        *(("source", u8 * 16), ("destination", u8 * 16)),
    )


@sized(2)
class HopByHop(Big):
    """Its options follow. The length counts units of 8 bytes, without the first."""

    _fields_ = (("next_header", u8), ("hdr_ext_len", u8))


@sized(4)
class Icmp(Big):
    """Also of ICMPv6."""

    _fields_ = (("type", u8), ("code", u8), ("checksum", u16))


@sized(4)
class Unreachable(Big):
    """What follows that in a DESTINATION_UNREACHABLE (RFC 1191)."""

    _fields_ = (("unused", u16), ("next_hop_mtu", u16))


@sized(8)
class Udp(Big):
    _fields_ = (("source_port", u16), ("destination_port", u16), ("length", u16), ("checksum", u16))


@sized(20)
class Tcp(Big):
    _fields_ = (
        *(("source_port", u16), ("destination_port", u16), ("seq", u32), ("ack", u32)),
        *(("data_offset", u8, 4), ("reserved", u8, 4), ("flags", u8), ("window", u16)),
        *(("checksum", u16), ("urgent_pointer", u16)),
    )


@sized(8)
class QuotedTcp(Big):
    """As much of a TCP header as every ICMP message quotes."""

    _fields_ = (("source_port", u16), ("destination_port", u16), ("seq", u32))


def is_individual(mac: bytes) -> bool:
    """Say whether a MAC address can be one station's."""
    return any(mac) and not mac[0] & 1


def checksum(data: bytes) -> int:
    """Return the Internet checksum (RFC 1071); it is 0 over data that holds a right one."""
    number = int.from_bytes(data + b"\0" * (len(data) % 2), "big")
    return 0xFFFF - (number % 0xFFFF or (0xFFFF if number else 0))


def transport_checksum(
    source: IpAddress, destination: IpAddress, protocol: IpProtocol, packet: bytes
) -> int:
    """Return the checksum of TCP, UDP or ICMPv6, which covers a pseudo-header too.

    Those of IPv4 and IPv6 differ only in their zeros and their order, which leave a sum as it is.
    """
    pseudo = source.packed + destination.packed + protocol.to_bytes(2) + len(packet).to_bytes(2)
    return checksum(pseudo + packet)


def ip_header_bytes(ip: IpAddress) -> int:
    """Return the length of a header without options, in the family of an address."""
    return Ipv4.size() if ip.version == 4 else Ipv6.size()


def ip_header(
    source: IpAddress,
    destination: IpAddress,
    protocol: int,
    payload_bytes: int,
    tos: int = 0,
    hop_limit: int = HOP_LIMIT,
) -> bytes:
    if source.version == 6:
        six = Ipv6(version=6, traffic_class=tos, source=source.packed, hop_limit=hop_limit)
        six.payload_length, six.next_header = payload_bytes, protocol
        six.destination = tuple(destination.packed)
        return bytes(six)
    header = Ipv4(version=4, ihl=Ipv4.size() // 4, tos=tos, df=1, ttl=hop_limit, protocol=protocol)
    header.total_length = Ipv4.size() + payload_bytes
    header.source, header.destination = int(source), int(destination)
    header.checksum = checksum(bytes(header))
    return bytes(header)


def split_hop_by_hop(data: bytes) -> tuple[int, dict[int, bytes], bytes]:
    """Return the next header's protocol, the value of each option by type, and what follows."""
    header, options = HopByHop.parse(data), {}
    at, end = HopByHop.size(), 8 * (1 + header.hdr_ext_len)
    if end > len(data):
        raise TruncatedError("the hop-by-hop header does not fit its packet")
    while at < end:
        if data[at] == Ipv6Option.PAD1:
            at += 1
        elif at + 2 > end or (after := at + 2 + data[at + 1]) > end:
            raise TruncatedError("a hop-by-hop option does not fit its header")
        else:
            options[data[at]], at = data[at + 2 : after], after
    return header.next_header, options, data[end:]


def may_be_skipped(option: int) -> bool:
    """Say whether a node that does not know an IPv6 option takes the packet (RFC 8200, 4.2)."""
    return not option >> 6


def eui64(mac: bytes) -> bytes:
    """Return the modified EUI-64 of a MAC address (RFC 4291, appendix A)."""
    return bytes([mac[0] ^ 2, *mac[1:3], 0xFF, 0xFE, *mac[3:]])


def endpoint(ip: IpAddress, port: int) -> str:
    """Return an address and a port as people write them (RFC 5952, section 6)."""
    return f"{ip}:{port}" if ip.version == 4 else f"[{ip}]:{port}"


def parse_tcp_options(data: bytes) -> dict[int, bytes]:
    """Return the value of each option by kind, up to the first that is malformed."""
    options: dict[int, bytes] = {}
    while data and data[0] != TcpOption.END:
        if data[0] == TcpOption.NOP:
            data = data[1:]
        elif len(data) >= 2 and 2 <= data[1] <= len(data):
            options[data[0]], data = data[2 : data[1]], data[data[1] :]
        else:
            break
    return options


def build_tcp_options(options: dict[int, bytes]) -> bytes:
    """Return options as they go on the wire, filled to whole words."""
    data = b"".join(bytes([kind, len(value) + 2]) + value for kind, value in options.items())
    return data + bytes([TcpOption.NOP]) * (-len(data) % 4)
