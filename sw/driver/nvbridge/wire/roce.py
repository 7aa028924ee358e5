"""RoCEv2 datagrams, and the connection management messages of InfiniBand's chapter 12."""

import zlib
from enum import IntEnum

from .inet import IpAddress, Ipv4, Ipv6, Udp, eui64, ip_header_bytes
from .struct import Big, sized, u8, u16, u32, u64

UDP_PORT = 4791
RC_WRITE_ONLY = 0x0A
UD_SEND_ONLY = 0x64
DEFAULT_PKEY = 0xFFFF
CM_QP = 1
CM_QKEY = 0x8001_0000
MULTICAST_QP = 0xFF_FFFF
PSN_BITS = 24
ICRC_BYTES = 4
RETH_BYTES = 16
MAD_BYTES = 256
RELIABLE_CONNECTION = 0
ENDLESS_RNR_RETRIES = 7
SERVICE_ID_PREFIX = 0x0106  # RDMA CM's TCP port space. The port makes up the low 16 bits.
PATH_MTU_BYTES = {1: 256, 2: 512, 3: 1024, 4: 2048, 5: 4096}  # By code.

# Base version, management class, class version and method (Send) of every CM message.
CM_CLASS = bytes([1, 7, 2, 3])


class Attribute(IntEnum):
    REQ = 0x10
    MRA = 0x11
    REJ = 0x12
    REP = 0x13
    RTU = 0x14
    DREQ = 0x15
    DREP = 0x16


class Answered(IntEnum):
    """The message that an MRA or REJ is about."""

    REQ = 0
    REP = 1
    OTHER = 2


class RejectReason(IntEnum):
    TIMEOUT = 4
    UNSUPPORTED = 5
    INVALID_SERVICE_ID = 8
    INVALID_TRANSPORT_TYPE = 9
    STALE_CONNECTION = 10
    INVALID_PATH_MTU = 26
    CONSUMER = 28


@sized(12)
class Bth(Big):
    _fields_ = (
        *(("opcode", u8), ("se", u8, 1), ("migreq", u8, 1), ("pad", u8, 2), ("tver", u8, 4)),
        *(("pkey", u16), ("congestion", u32, 8), ("dest_qp", u32, 24)),
        *(("ack_req", u32, 1), ("reserved", u32, 7), ("psn", u32, 24)),
    )


@sized(8)
class Deth(Big):
    _fields_ = (("qkey", u32), ("reserved", u32, 8), ("source_qp", u32, 24))


@sized(24)
class MadHeader(Big):
    _fields_ = (
        *(("kind", u8 * 4), ("status", u16), ("class_specific", u16), ("transaction", u64)),
        *(("attribute", u16), ("reserved", u16), ("modifier", u32)),
    )


# "Local" and "remote" are as the sender of a message sees them.
_IDS = (("local_id", u32), ("remote_id", u32))


@sized(232)
class Req(Big):
    """With the header that RDMA CM puts before its user's private data."""

    _fields_ = (
        *(("local_id", u32), ("reserved4", u32), ("service_id", u64), ("guid", u8 * 8)),
        *(("reserved24", u8 * 8), ("qpn", u32, 24), ("responder_resources", u32, 8)),
        *(("local_eecn", u32, 24), ("initiator_depth", u32, 8), ("remote_eecn", u32, 24)),
        *(("remote_cm_timeout", u32, 5), ("transport", u32, 2), ("flow_control", u32, 1)),
        *(("psn", u32, 24), ("local_cm_timeout", u32, 5), ("retries", u32, 3)),
        *(("pkey", u32, 16), ("mtu", u32, 4), ("rdc", u32, 1), ("rnr_retries", u32, 3)),
        *(("cm_retries", u32, 4), ("srq", u32, 1), ("extended_transport", u32, 3)),
        *(("primary_path", u8 * 43), ("ack_timeout", u8, 5), ("reserved95", u8, 3)),
        *(("alternate_path", u8 * 44), ("ip_cm_major", u8, 4), ("ip_cm_minor", u8, 4)),
        *(("ip_cm_addresses", u8 * 35), ("private", u8 * 56)),
    )


@sized(232)
class Mra(Big):
    _fields_ = (
        *(*_IDS, ("answered", u16, 2), ("reserved8", u16, 6)),
        *(("service_timeout", u16, 5), ("reserved9", u16, 3), ("private", u8 * 222)),
    )


@sized(232)
class Rej(Big):
    _fields_ = (
        *(*_IDS, ("answered", u16, 2), ("reserved8", u16, 6), ("ari_length", u16, 7)),
        *(("reserved9", u16, 1), ("reason", u16), ("ari", u8 * 72), ("private", u8 * 148)),
    )


@sized(232)
class Rep(Big):
    _fields_ = (
        *(*_IDS, ("qkey", u32), ("qpn", u32, 24), ("reserved15", u32, 8), ("eecn", u32)),
        *(("psn", u32, 24), ("reserved23", u32, 8)),
        *(("responder_resources", u32, 8), ("initiator_depth", u32, 8)),
        *(("target_ack_delay", u32, 5), ("failover", u32, 2), ("flow_control", u32, 1)),
        *(("rnr_retries", u32, 3), ("srq", u32, 1), ("reserved27", u32, 4)),
        *(("guid", u8 * 8), ("private", u8 * 196)),
    )


@sized(232)
class Rtu(Big):
    _fields_ = (*_IDS, ("private", u8 * 224))


@sized(232)
class Dreq(Big):
    _fields_ = (*_IDS, ("remote_qpn", u32, 24), ("reserved", u32, 8), ("private", u8 * 220))


@sized(232)
class Drep(Big):
    _fields_ = (*_IDS, ("private", u8 * 224))


Message = Req | Mra | Rej | Rep | Rtu | Dreq | Drep

MESSAGES: dict[int, type[Message]] = {
    Attribute.REQ: Req,
    Attribute.MRA: Mra,
    Attribute.REJ: Rej,
    Attribute.REP: Rep,
    Attribute.RTU: Rtu,
    Attribute.DREQ: Dreq,
    Attribute.DREP: Drep,
}


def packet_bytes(ip: IpAddress, mtu: int) -> int:
    """Return the largest IP packet, the first of an RDMA Write, for a path MTU code."""
    headers = ip_header_bytes(ip) + Udp.size() + Bth.size() + RETH_BYTES
    return headers + PATH_MTU_BYTES[mtu] + ICRC_BYTES


def timeout_us(code: int) -> int:
    """Return the time that a five-bit code stands for."""
    return (4096 << code) // 1000


def is_default_partition(pkey: int) -> bool:
    """Say whether a P_Key matches ours. We are a full member, so the peer need not be."""
    return pkey | 0x8000 == DEFAULT_PKEY


def guid(mac: bytes) -> bytes:
    """Return the EUI-64 that RoCE adapters derive from their MAC address."""
    return eui64(mac)


def icrc(packet: bytes) -> bytes:
    """Return the bytes that end an IP packet. They leave out what a router may change."""
    ip: Ipv4 | Ipv6
    if packet[0] >> 4 == 6:
        ip, rest = Ipv6.split(packet)
        ip.traffic_class, ip.flow_label, ip.hop_limit = 0xFF, 0xF_FFFF, 0xFF
    else:
        ip, rest = Ipv4.split(packet)
        ip.tos, ip.ttl, ip.checksum = 0xFF, 0xFF, 0xFFFF
    udp, rest = Udp.split(rest)
    bth, rest = Bth.split(rest)
    udp.checksum, bth.congestion = 0xFFFF, 0xFF
    covered = b"\xff" * 8 + bytes(ip) + bytes(udp) + bytes(bth) + rest
    return zlib.crc32(covered).to_bytes(ICRC_BYTES, "little")
