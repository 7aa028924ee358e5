"""Of damaged frames, TCP gets exactly those that a parser written here accepts."""

import random
import struct
from ipaddress import IPv4Address

from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.l2 import ARP
from scapy.utils import checksum
from test_net import HOST, MACS, US, Bench, ethernet, padded, segment

from cocotb_runner import run
from fuzzing import ROUNDS, fuzz_run, lasting
from support import fuzz

FRAMES, VID = 60, 7
DESTINATIONS = bytes.fromhex(MACS[0].replace(":", "")), b"\xff" * 6
FLOW = IPv4Address(HOST).packed + IPv4Address(US).packed + struct.pack(">HH", 1000, 4420)
IP_HEADER = struct.Struct(
    ">BxH2xHxB2x8s"
)  # Version and IHL, length, fragment, protocol, addresses.
SYN, MF_AND_OFFSET = 0x02, 0x3FFF


@fuzz.rounds(3, 300)
def test_net_fuzz(rounds):
    run("net", __file__, env=lasting(rounds))


def ip_start(frame):
    return 18 if frame[12:14] == b"\x81\x00" else 14


def tcp_checksum(packet):
    *_, length, _, _, addresses = IP_HEADER.unpack_from(packet)
    tcp = packet[IP_HEADER.size : length]
    return checksum(addresses + struct.pack(">HH", 6, len(tcp)) + tcp)


def resealed(frame):
    """Make both checksums fit the damage, so that it reaches the other checks."""
    head, packet = frame[: ip_start(frame)], bytearray(frame[ip_start(frame) :])
    for at, compute in (10, lambda data: checksum(data[: IP_HEADER.size])), (36, tcp_checksum):
        struct.pack_into(">H", packet, at, 0)
        struct.pack_into(">H", packet, at, compute(bytes(packet)))
    return head + packet


def for_tcp(frame):
    """Return the connection, sequence number and payload of a good segment, or else None."""
    at = ip_start(frame)
    vid = int.from_bytes(frame[14:16]) & 0xFFF if at == 18 else 0
    packet = frame[at:]
    version, length, fragment, protocol, addresses = IP_HEADER.unpack_from(packet)
    ports, seq, offset, flags = struct.unpack_from(">4sI4xBB", packet, IP_HEADER.size)
    headers = IP_HEADER.size + 4 * (offset >> 4)
    is_good = (
        frame[:6] in DESTINATIONS
        and (frame[at - 2 : at], version, protocol) == (b"\x08\x00", 0x45, 6)
        and not (fragment & MF_AND_OFFSET or flags & SYN)
        and 40 <= headers <= length <= len(packet)
        and checksum(packet[: IP_HEADER.size]) == tcp_checksum(packet) == 0
        and addresses + ports == FLOW
        and vid in (0, VID)
    )
    return (vid, seq, packet[headers:length]) if is_good else None


@fuzz_run
async def damaged_frames(dut):
    bench, delivered = await Bench.create(dut), 0
    for vid in 0, VID:
        await bench.install(vid, vid=vid)
    to_us = ethernet() / IP(src=HOST, dst=US)
    usual = [
        *(segment(random.randbytes(size), vid=vid) for size in (0, 11, 150) for vid in (0, VID)),
        segment(b"after options", options=[("NOP", None)] * 12),
        ethernet() / ARP(psrc=HOST, pdst=US, hwsrc=MACS[1]),
        to_us / ICMP(),
        to_us / UDP(dport=4791) / bytes(32),
    ]
    usual = list(map(bytes, usual))
    for _ in range(ROUNDS):
        frames = [
            padded(fuzz.damaged(each, random, 58)) for each in random.choices(usual, k=FRAMES)
        ]
        frames = [resealed(bytes(each)) if random.random() < 0.7 else each for each in frames]
        frames = list(map(bytes, frames))
        await bench.receive(*frames, gaps=0.1)
        found = [(each.conn, each.seq, data) for each, data in await bench.delivered()]
        assert found == list(filter(None, map(for_tcp, frames)))
        assert {frame for _, frame in await bench.inbox()} <= set(frames)
        delivered += len(found)
    assert ROUNDS < delivered < ROUNDS * FRAMES
