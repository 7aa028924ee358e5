"""What a capture keeps of a frame, and how much it may hold."""

from base64 import b64decode

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6ND_NS, ICMPv6PacketTooBig, IPv6, IPv6ExtHdrFragment
from scapy.layers.l2 import ARP, Dot1Q, Ether

from nvbridge.api.requests import CaptureStart
from nvbridge.base.errors import BusyError, NotFoundError
from nvbridge.telemetry import capture
from nvbridge.wire.headers import without_data

LINK = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
V4, V6 = IP(src="192.0.2.2", dst="192.0.2.1"), IPv6(src="2001:db8::2", dst="2001:db8::1")
DATA = b"a tenant's data " * 8


def roce(qp):
    return V4 / UDP(dport=4791) / (bytes(5) + qp.to_bytes(3) + bytes(4))


@pytest.mark.parametrize(
    "headers",
    [
        V4 / TCP(options=[("MSS", 1460)]),
        Dot1Q(vlan=5) / V6 / TCP(),
        V4 / UDP(dport=9),
        roce(qp=7),
        V4 / ICMP(type=3, code=4),
        V6 / ICMPv6PacketTooBig(),
        IP(src="192.0.2.2", dst="192.0.2.1", proto=6, frag=100),
    ],
    ids=lambda each: each.summary(),
)
def test_only_headers_are_kept(headers):
    frame = bytes(LINK / headers / DATA)
    assert without_data(frame) == frame[: -len(DATA)]
    assert all(frame.startswith(without_data(frame[:end])) for end in range(len(frame)))


def test_nothing_behind_ip_options_or_an_extension_header_is_kept():
    options = IP(src="192.0.2.2", dst="192.0.2.1", options=[IPOption_NOP()] * 4)
    assert len(without_data(bytes(LINK / options / TCP() / DATA))) == 14 + 20
    assert len(without_data(bytes(LINK / V6 / IPv6ExtHdrFragment() / DATA))) == 14 + 40


def test_control_messages_are_kept_whole():
    arp = ARP(hwsrc=LINK.src, psrc="192.0.2.2", pdst="192.0.2.1")
    for message in (arp, V6 / ICMPv6ND_NS(), roce(qp=1) / bytes(268)):
        assert without_data(frame := bytes(LINK / message)) == frame


@pytest.mark.parametrize(("size", "room"), [(60, 2048), (8192, 256)])
def test_a_capture_that_is_full_counts_what_it_drops(size, room):
    captures = capture.Captures()
    id_ = captures.start(CaptureStart(port=1, payload=True))
    for port in (0, 1) * (room + 3):
        captures.note(port, bytes([port]) * size, False)
    got = captures.read(id_)
    assert [b64decode(each.data) for each in got.frames] == [b"\1" * size] * room
    assert got.dropped == 3
    captures.note(1, bytes(size), True)
    assert [each.sent for each in captures.stop(id_).frames] == [True]


def test_captures_are_few_and_end_when_nobody_reads_them(monkeypatch):
    captures, now = capture.Captures(), 0
    monkeypatch.setattr(capture.time, "monotonic", lambda: now)
    read, forgotten, *_ = (captures.start(CaptureStart()) for _ in range(4))
    with pytest.raises(BusyError):
        captures.start(CaptureStart())
    now = 9
    captures.read(read)
    now = 11
    captures.start(CaptureStart())
    captures.read(read)
    with pytest.raises(NotFoundError):
        captures.read(forgotten)
