"""Ethernet, 802.1Q, ARP, IPv4, ICMP, UDP and TCP headers."""

from enum import IntEnum, IntFlag
from ipaddress import IPv4Address

from .struct import Big, sized, u8, u16, u32

BROADCAST = b"\xff" * 6
MIN_FRAME_BYTES = 60  # Without the FCS.
ARP_ETHERNET = 1
ECT_0 = 0b10  # The ECN field of a sender that reacts to congestion marks.
DEFAULT_MSS = 536  # RFC 9293, for a peer that names none.
MAX_WINDOW_SCALE = 14  # RFC 7323.


class EtherType(IntEnum):
    IPV4 = 0x0800
    ARP = 0x0806
    VLAN = 0x8100


class ArpOperation(IntEnum):
    REQUEST = 1
    REPLY = 2


class IpProtocol(IntEnum):
    ICMP = 1
    TCP = 6
    UDP = 17


class IcmpType(IntEnum):
    ECHO_REPLY = 0
    ECHO = 8


class TcpFlag(IntFlag):
    FIN = 0x01
    SYN = 0x02
    RST = 0x04
    PSH = 0x08
    ACK = 0x10


class TcpOption(IntEnum):
    END = 0
    NOP = 1
    MSS = 2
    WINDOW_SCALE = 3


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


@sized(4)
class Icmp(Big):
    _fields_ = (("type", u8), ("code", u8), ("checksum", u16))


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


@sized(12)
class PseudoHeader(Big):
    _fields_ = (
        ("source", u32),
        ("destination", u32),
        ("zero", u8),
        ("protocol", u8),
        ("length", u16),
    )


def is_individual(mac: bytes) -> bool:
    """Say whether a MAC address can be one station's."""
    return any(mac) and not mac[0] & 1


def checksum(data: bytes) -> int:
    """Return the Internet checksum (RFC 1071); it is 0 over data that holds a right one."""
    number = int.from_bytes(data + b"\0" * (len(data) % 2), "big")
    return 0xFFFF - (number % 0xFFFF or (0xFFFF if number else 0))


def transport_checksum(
    source: IPv4Address, destination: IPv4Address, protocol: IpProtocol, packet: bytes
) -> int:
    """Return the checksum of TCP or UDP, which covers a pseudo-header too."""
    pseudo = PseudoHeader(
        source=int(source), destination=int(destination), protocol=protocol, length=len(packet)
    )
    return checksum(bytes(pseudo) + packet)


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
