"""What Linux's own NVMe/TCP host and target said to each other, with digests on."""

from functools import cache

from scapy.layers.inet import IP, TCP
from scapy.utils import rdpcap

from rtl_sources import ROOT

HOST, TARGET = "192.0.2.1", "192.0.2.2"


@cache
def segments(source):
    """Return the frames with a TCP segment that one side sent."""
    frames = rdpcap(str(ROOT / "tests" / "captures" / "tcp-digest.pcap"))
    return [frame for frame in frames if TCP in frame and frame[IP].src == source]


def payload(frame):
    ip, tcp = frame[IP], frame[TCP]
    return bytes(tcp.payload)[: ip.len - 4 * (ip.ihl + tcp.dataofs)]


def pdus(source):
    """Return, for each connection, the PDUs that one side sent after the ICReq or ICResp."""
    streams = {}
    for frame in segments(source):
        tcp = frame[TCP]
        if tcp.flags.S:
            streams[tcp.sport, tcp.dport] = (tcp.seq + 1, bytearray())
        start, stream = streams[tcp.sport, tcp.dport]
        if data := payload(frame):
            at = (tcp.seq - start) % 2**32
            stream[at : at + len(data)] = data
    return [list(_split(bytes(stream)))[1:] for _, stream in streams.values()]


def _split(stream):
    while stream:
        plen = int.from_bytes(stream[4:8], "little")
        yield stream[:plen]
        stream = stream[plen:]
