"""RoCEv2 packets, and the frames that scapy makes of them."""

import random
import struct
from dataclasses import dataclass
from enum import IntEnum

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

PSNS = 1 << 24
UDP_PORT = 4791
HOST_MAC, BRIDGE_MACS = "02:00:00:00:00:01", ("02:00:00:00:00:02", "02:00:00:00:00:03")
ECT0, CE = 0b10, 0b11
OVER_IPV6 = {"host_ip": "2001:db8:1:2:3:4:5:6", "bridge_ip": "2001:db8:7:8:9:a:b:c"}

RETH = struct.Struct(">QII")  # Virtual address, R_Key, DMA length.
IETH = struct.Struct(">I")
AETH_BYTES = 4
CNP_BODY = bytes(16)


class Op(IntEnum):
    SEND_FIRST = 0x00
    SEND_MIDDLE = 0x01
    SEND_LAST = 0x02
    SEND_ONLY = 0x04
    WRITE_FIRST = 0x06
    WRITE_MIDDLE = 0x07
    WRITE_LAST = 0x08
    WRITE_ONLY = 0x0A
    READ_REQUEST = 0x0C
    READ_RESPONSE_FIRST = 0x0D
    READ_RESPONSE_MIDDLE = 0x0E
    READ_RESPONSE_LAST = 0x0F
    READ_RESPONSE_ONLY = 0x10
    ACKNOWLEDGE = 0x11
    COMPARE_SWAP = 0x13
    FETCH_ADD = 0x14
    SEND_ONLY_WITH_INVALIDATE = 0x17
    RESERVED = 0x1F
    UC_SEND_ONLY = 0x24
    UD_SEND_ONLY = 0x64
    CNP = 0x81


class Syndrome(IntEnum):
    ACK = 0x1F  # Without credits.
    RNR_NAK = 0x20  # Plus the timer's code.
    SEQUENCE_NAK = 0x60
    INVALID_REQUEST = 0x61
    REMOTE_ACCESS = 0x62
    REMOTE_OPERATION = 0x63


RNR_TIMER_BITS = 0x1F
RNR_DELAY_US = {1: 10, 2: 20, 3: 30, 5: 60, 14: 1280, 31: 491_520, 0: 655_360}


@dataclass(frozen=True)
class Packet:
    opcode: Op
    psn: int
    body: bytes = b""  # Extended headers and payload, without padding.
    ackreq: bool = False

    @property
    def syndrome(self):
        return self.body[0]

    @property
    def msn(self):
        return int.from_bytes(self.body[1:AETH_BYTES], "big")

    @property
    def payload(self):
        """The data of a Read response."""
        return self.body if self.opcode == Op.READ_RESPONSE_MIDDLE else self.body[AETH_BYTES:]

    @property
    def kind(self):
        """The opcode's name, or that of an acknowledgement's syndrome."""
        if self.opcode != Op.ACKNOWLEDGE:
            return self.opcode.name
        is_rnr = self.syndrome & ~RNR_TIMER_BITS == Syndrome.RNR_NAK
        return "RNR_NAK" if is_rnr else Syndrome(self.syndrome).name

    def __repr__(self):
        return f"<{self.kind} {self.psn:#x}, {len(self.body)} bytes {self.body[:20].hex()}>"


@dataclass(frozen=True)
class Path:
    host_qp: int
    bridge_qp: int
    port: int = 0
    vid: int = 0
    pcp: int = 0
    tos: int = ECT0
    host_ip: str = "192.0.2.1"
    bridge_ip: str = "192.0.2.2"

    @property
    def ipv6(self):
        return ":" in self.host_ip


def aeth(syndrome, msn):
    return bytes([syndrome]) + (msn % PSNS).to_bytes(3, "big")


def split(message, data, mtu):
    """Return the opcode and payload of each packet of a SEND or READ_RESPONSE message."""
    parts = [data[at : at + mtu] for at in range(0, len(data), mtu)]
    places = ["FIRST", *["MIDDLE"] * (len(parts) - 2), "LAST"] if len(parts) > 1 else ["ONLY"]
    return [(Op[f"{message}_{place}"], part) for place, part in zip(places, parts, strict=True)]


def packet_of(frame):
    """Return the packet in a frame that scapy has dissected."""
    bth = frame[BTH]
    body = bytes(bth.payload)
    return Packet(Op(bth.opcode), bth.psn, body[: len(body) - bth.padcount], bool(bth.ackreq))


def _frame(path, packet, ethernet, ip, sport, bth):
    padding = -len(packet.body) % 4
    fields = {"opcode": packet.opcode, "psn": packet.psn, "ackreq": packet.ackreq}
    frame = Ether(**ethernet)
    if path.vid or path.pcp:
        frame /= Dot1Q(vlan=path.vid, prio=path.pcp)
    if path.ipv6:
        frame /= IPv6(**{"tc": path.tos} | ip)
    else:
        frame /= IP(**{"flags": "DF", "tos": path.tos} | ip)
    frame /= UDP(sport=sport, dport=UDP_PORT, chksum=0)
    frame /= BTH(padcount=padding, becn=packet.opcode == Op.CNP, **fields | bth)
    return bytes(frame / (packet.body + bytes(padding)))


def to_bridge(path, packet, ip=None, **bth):
    """Return a host's frame. `ip` and `bth` override fields of those headers."""
    ethernet = {"src": HOST_MAC, "dst": BRIDGE_MACS[path.port]}
    label = {"fl" if path.ipv6 else "id": random.getrandbits(16)}
    ip = {"src": path.host_ip, "dst": path.bridge_ip} | label | (ip or {})
    return _frame(path, packet, ethernet, ip, 0xC000, {"dqpn": path.bridge_qp} | bth)


def from_bridge(path, frame):
    """Return the packet in a dissected frame, whose every byte must be what scapy would send."""
    packet, sport = packet_of(frame), frame[UDP].sport
    free = {"hlim": frame.hlim} if path.ipv6 else {"id": frame[IP].id, "ttl": frame.ttl}
    assert sport >= 0xC000 and free["hlim" if path.ipv6 else "ttl"] > 0
    expected = _frame(
        path,
        packet,
        {"src": BRIDGE_MACS[path.port], "dst": HOST_MAC},
        {"src": path.bridge_ip, "dst": path.host_ip} | free,
        sport,
        {"dqpn": path.host_qp, "migreq": frame[BTH].migreq},
    )
    assert frame.original.hex() == expected.hex(), f"wrong headers or ICRC around {packet}"
    return packet
