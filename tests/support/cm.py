"""RDMA CM messages, written from the specification for the tests, in scapy's RoCEv2 packets."""

import struct
import zlib
from ipaddress import ip_address
from typing import NamedTuple

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6

REQ, MRA, REJ, REP, RTU, DREQ, DREP = range(0x10, 0x17)
ROCE_PORT, UD_SEND, QKEY = 4791, 0x64, 0x80010000
MTU_CODES = {256: 1, 512: 2, 1024: 3, 2048: 4, 4096: 5}
GUID = bytes.fromhex("040000fffe000002")

# Reasons of a REJ.
TIMEOUT, UNSUPPORTED, BAD_SERVICE, BAD_TRANSPORT, STALE, BAD_MTU, CONSUMER = 4, 5, 8, 9, 10, 26, 28

_DETH_AND_MAD = struct.Struct(">II4s4xQH6x")
_CM_SEND = bytes([1, 7, 2, 3])


class Mad(NamedTuple):
    attribute: int
    body: bytes
    transaction: int = 0

    @classmethod
    def parse(cls, packet):
        bth = packet[BTH]
        payload = bytes(bth.payload)
        qkey, source_qp, kind, transaction, attribute = _DETH_AND_MAD.unpack_from(payload)
        assert (bth.opcode, bth.dqpn, qkey, source_qp, kind) == (UD_SEND, 1, QKEY, 1, _CM_SEND)
        assert len(payload) == 8 + 256
        return cls(attribute, payload[_DETH_AND_MAD.size :], transaction)

    def datagram(self, qkey=QKEY, kind=_CM_SEND, **bth):
        header = _DETH_AND_MAD.pack(qkey, 1, kind, self.transaction, self.attribute)
        return datagram(
            header + self.body.ljust(232, b"\0"), **{"opcode": UD_SEND, "dqpn": 1, **bth}
        )

    def number(self, offset, length):
        return int.from_bytes(self.body[offset : offset + length], "big")

    @property
    def ids(self):
        """The sender's communication ID and the receiver's."""
        return self.number(0, 4), self.number(4, 4)

    @property
    def rejection(self):
        """A REJ's reason, and the NVMe status in its private data."""
        assert self.attribute == REJ
        return self.number(10, 2), int.from_bytes(self.body[86:88], "little")


def datagram(payload, **bth):
    pad = -len(payload) % 4
    return (
        UDP(sport=0xC123, dport=ROCE_PORT, chksum=0)
        / BTH(padcount=pad, **bth)
        / (payload + bytes(pad))
    )


def sealed(packet):
    """Return the bytes of an IPv6 packet with its ICRC, which scapy computes only for IPv4."""
    packet = packet.copy()
    packet[BTH].icrc = 0
    data = bytes(packet)[:-4]
    masked = bytearray(data)
    masked[0] |= 0x0F
    # The rest of the traffic class, the flow label, the hop limit, UDP's checksum, FECN and BECN.
    for at in (1, 2, 3, 7, 46, 47, 52):
        masked[at] = 0xFF
    return data + struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def has_right_icrc(packet):
    if IPv6 in packet:
        return sealed(packet[IPv6]) == bytes(packet[IPv6])
    again = packet[IP].copy()
    again[BTH].icrc = None
    return bytes(again) == bytes(packet[IP])


def nvme_data(qid=0, size=32, recfmt=0, hrqsize=None):
    return struct.pack("<4H", recfmt, qid, size if hrqsize is None else hrqsize, size - 1)


def request(
    comm_id,
    qpn,
    psn,
    *,
    source="192.0.2.2",
    bridge="192.0.2.1",
    service=4420,
    mtu=1024,
    responder_resources=128,
    initiator_depth=0,
    retries=7,
    cm_retries=15,
    ack_timeout=17,
    transport=0,
    pkey=0xFFFF,
    private=None,
):
    """Return a REQ. The defaults are Linux's."""
    addresses = [ip_address(each).packed for each in (source, bridge)]
    body = struct.pack(">I4xQ8s8x", comm_id, 0x0106 << 16 | service, GUID)
    body += struct.pack(">II", qpn << 8 | responder_resources, initiator_depth)
    body += struct.pack(">II", 20 << 3 | transport << 1 | 1, psn << 8 | 20 << 3 | retries)
    body += struct.pack(">HBBi", pkey, MTU_CODES.get(mtu, 0) << 4 | 7, cm_retries << 4, -1)
    body += b"".join((bytes(10) + b"\xff\xff" + each)[-16:] for each in addresses)
    body += struct.pack(">5xBxB44x", 64, ack_timeout << 3)
    body += struct.pack(">xBH", ip_address(source).version << 4, 40000)
    body += b"".join(each.rjust(16, b"\0") for each in addresses)
    return Mad(REQ, body + (private or nvme_data()), transaction=2 << 32 | comm_id)


def answer(attribute, to, rest=b""):
    """Return a message that names the same connection as one of the bridge's."""
    return Mad(attribute, struct.pack(">II", *reversed(to.ids)) + rest, to.transaction)


def disconnect(rep):
    return answer(DREQ, rep, rep.body[12:15])
