"""Of damaged frames, exactly those that a parser written here accepts are taken or answered."""

import random
import struct
from ipaddress import ip_address

from net_bench import HOST, HOST6, MACS, US, US6, Bench, ethernet, padded, segment, to_us
from scapy.layers.inet import ICMP, UDP
from scapy.layers.inet6 import ICMPv6ND_NA, ICMPv6ND_NS, ICMPv6NDOptSrcLLAddr, IPv6
from scapy.layers.l2 import ARP, Ether
from scapy.utils import checksum

from cocotb_runner import run
from fuzzing import ROUNDS, fuzz_run, lasting
from support import fuzz

FRAMES, VID = 60, 7
DESTINATIONS = bytes.fromhex(MACS[0].replace(":", "")), b"\xff" * 6
IPV4, IPV6 = b"\x08\x00", b"\x86\xdd"
FLOWS = [
    ip_address(host).packed + ip_address(us).packed + struct.pack(">HH", 1000, 4420)
    for host, us in ((HOST, US), (HOST6, US6))
]
TCP, ICMPV6 = 6, 58
SYN, MF_AND_OFFSET = 0x02, 0x3FFF


@fuzz.rounds(3, 300)
def test_net_fuzz(rounds):
    run("net", __file__, env=lasting(rounds))


class Packet:
    """The IP packet in a frame. All that is not IPv6 is read as IPv4."""

    def __init__(self, frame):
        self.at = 18 if frame[12:14] == b"\x81\x00" else 14
        self.vid = int.from_bytes(frame[14:16]) & 0xFFF if self.at == 18 else 0
        ethertype, self.data = frame[self.at - 2 : self.at], frame[self.at :]
        self.ipv6 = ethertype == IPV6
        if self.ipv6:
            first, length, self.protocol, self.addresses = struct.unpack_from(
                ">B3xHBx32s", self.data
            )
            self.header, self.length, is_plain = 40, 40 + length, first >> 4 == 6
        else:
            fields = struct.unpack_from(">BxH2xHxB2x8s", self.data)
            first, self.length, fragment, self.protocol, self.addresses = fields
            self.header = 20
            is_plain = (ethertype, first, fragment & MF_AND_OFFSET) == (IPV4, 0x45, 0)
            is_plain &= checksum(self.data[:20]) == 0
        self.payload = self.data[self.header : self.length]
        pseudo = self.addresses + struct.pack(">HH", self.protocol, len(self.payload))
        self.sum = checksum(pseudo + self.payload)
        self.is_good = (
            frame[:6] in DESTINATIONS
            and is_plain
            and self.length <= len(self.data)
            and not self.sum
        )


def resealed(frame):
    """Make the checksums fit the damage, so that it reaches the other checks."""
    frame, packet = bytearray(frame), Packet(frame)
    if not packet.ipv6:
        struct.pack_into(">H", frame, packet.at + 10, 0)
        struct.pack_into(">H", frame, packet.at + 10, checksum(bytes(frame[packet.at :][:20])))
    at = packet.at + packet.header + (2 if packet.protocol == ICMPV6 else 16)
    if at + 2 <= len(frame):
        struct.pack_into(">H", frame, at, 0)
        struct.pack_into(">H", frame, at, Packet(bytes(frame)).sum)
    return frame


def for_tcp(frame):
    """Return the connection, sequence number and payload of a good segment, or else None."""
    packet = Packet(frame)
    if not packet.is_good or packet.protocol != TCP or len(packet.payload) < 20:
        return None
    ports, seq, offset, flags = struct.unpack_from(">4sI4xBB", packet.payload)
    header = 4 * (offset >> 4)
    is_ours = packet.addresses + ports in FLOWS and packet.vid in (0, VID) and not flags & SYN
    is_whole = 20 <= header <= len(packet.payload)
    return (
        (packet.vid + packet.ipv6, seq, packet.payload[header:]) if is_ours and is_whole else None
    )


def solicitor(frame):
    """Return the source of a solicitation that RFC 4861 wants answered, or else None."""
    packet = Packet(frame)
    message, source = packet.payload, packet.addresses[:16]
    is_valid = (
        packet.is_good
        and (packet.ipv6, packet.protocol, packet.data[7], packet.vid) == (True, ICMPV6, 255, 0)
        and (message[:2], message[8:24]) == (b"\x87\0", ip_address(US6).packed)
        and message[25:26] != b"\0"
        and not (frame[6] & 1 or source[0] == 0xFF)
    )
    return ip_address(source) if is_valid else None


@fuzz_run
async def damaged_frames(dut):
    bench, delivered, answered = await Bench.create(dut), 0, 0
    kinds = [{"vid": vid, "ipv6": ipv6} for vid in (0, VID) for ipv6 in (False, True)]
    for kind in kinds:
        await bench.install(sum(kind.values()), **kind)
    await bench.add_address(US6)
    asking = IPv6(src=HOST6, dst=US6, hlim=255) / ICMPv6ND_NS(tgt=US6) / ICMPv6NDOptSrcLLAddr()
    usual = [
        *(segment(random.randbytes(size), **kind) for size in (0, 11, 150) for kind in kinds),
        *(segment(b"after options", options=[("NOP", None)] * 12, **kind) for kind in kinds),
        *[ethernet() / asking] * 4,
        ethernet() / ARP(psrc=HOST, pdst=US, hwsrc=MACS[1]),
        ethernet() / to_us() / ICMP(),
        *(ethernet() / to_us(ipv6) / UDP(dport=4791) / bytes(32) for ipv6 in (False, True)),
    ]
    usual = list(map(bytes, usual))
    for _ in range(ROUNDS):
        frames = [
            padded(fuzz.damaged(each, random, 86)) for each in random.choices(usual, k=FRAMES)
        ]
        frames = [resealed(bytes(each)) if random.random() < 0.7 else each for each in frames]
        frames = list(map(bytes, frames))
        await bench.receive(*frames, gaps=0.1)
        found = [(each.conn, each.seq, data) for each, data in await bench.delivered()]
        assert found == list(filter(None, map(for_tcp, frames)))
        assert {frame for _, frame in await bench.inbox()} <= set(frames)
        replies = [each[IPv6] for each in map(Ether, bench.sent[0]) if ICMPv6ND_NA in each]
        assert [ip_address(each.dst) for each in replies] == list(
            filter(None, map(solicitor, frames))
        )
        bench.sent[0].clear()
        delivered, answered = delivered + len(found), answered + len(replies)
    assert ROUNDS < delivered < ROUNDS * FRAMES
    assert answered
