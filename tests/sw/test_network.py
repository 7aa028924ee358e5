"""The daemon's ARP, ping and TCP handshakes, against scapy and on a clock of the test's own."""

from random import Random
from unittest.mock import create_autospec

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import ICMP, IP, TCP
from scapy.layers.l2 import ARP, Ether
from scapy.utils import checksum

from fakes import CONN, PEER_MAC, ROUTER_MAC, TransportBench
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.hw.registers.tcp import EventHeadKind as TcpEvent
from nvbridge.net.engine import Fault, Position, TcpEngine
from nvbridge.net.path_mtu import PathMtus
from nvbridge.net.tcp import Sender
from nvbridge.transports.nvme_tcp import NvmeTcp
from nvbridge.transports.tcp_server import MAX_HANDSHAKES, TcpServer
from nvbridge.wire import inet
from support.host import ic_req

ISS = 2**32 - 50


class Bench(TransportBench):
    def __init__(self):
        super().__init__()
        self.engine = create_autospec(TcpEngine, instance=True)
        self.engine.events.return_value = self.engine.faults.return_value = iter(())
        sender = Sender(self.ip, self.clock.scheduler, BOARD, PathMtus(self.clock.scheduler))
        self.transport = TcpServer(sender, self.engine, self.fabric, Random(1))
        self.transport.dialects.append(NvmeTcp(self.transport))
        self.set_port()

    def segment(self, flags, offset, data=b"", ack=0, sport=1234, **fields):
        """Deliver a segment `offset` sequence numbers after the SYN."""
        tcp = TCP(
            sport=sport, dport=4420, flags=flags, seq=(ISS + offset) % 2**32, ack=ack, **fields
        )
        return self.deliver(IP(src="192.0.2.2", dst="192.0.2.1") / tcp / data)

    def syn(self, **fields):
        """Return the sequence number after the bridge's SYN."""
        return self.segment("S", 0, **fields)[0].seq + 1

    def offloaded(self, undelivered=0):
        self.segment("A", 1, ic_req(), self.syn())
        position = Position(snd_nxt=7000, rcv_nxt=(ISS + 500) % 2**32, undelivered=undelivered)
        self.engine.position.return_value = self.engine.close.return_value = position
        connection = self.fabric.attach.call_args.args[0]
        connection.heard()
        return connection


@pytest.fixture
def bench():
    return Bench()


@given(st.binary(max_size=100))
def test_checksum_agrees_with_scapy(data):
    assert inet.checksum(data) == checksum(data)


@given(st.sampled_from([ARP(), IP(), IP() / ICMP(), IP() / TCP(dport=4420)]), st.data())
def test_no_frame_stops_the_daemon_or_reaches_hardware(template, data):
    bench = Bench()
    template = template.copy()
    if IP in template:
        template.src, template.dst = "192.0.2.2", "192.0.2.1"
    frame = bytearray(bytes(Ether(src=PEER_MAC, dst=PEER_MAC) / template) + bytes(12))
    for at in data.draw(st.lists(st.integers(12, len(frame) - 1), max_size=6)):
        frame[at] = data.draw(st.integers(0, 255))
    bench.ethernet.inbound.append(bytes(frame[: data.draw(st.integers(0, len(frame)))]))
    bench.ip.poll()
    bench.clock.run(20 * SECOND)
    bench.engine.open.assert_not_called()


def test_a_distant_host_is_answered_through_the_gateway(bench):
    ping = IP(src="198.51.100.9", dst="192.0.2.1") / ICMP(id=3, seq=4) / b"odd"
    (question,) = bench.deliver(ping)
    assert (question.dst, question[ARP].pdst) == ("ff:ff:ff:ff:ff:ff", "192.0.2.254")
    (reply,) = bench.deliver(ARP(op=2, hwsrc=ROUTER_MAC, psrc="192.0.2.254", pdst="192.0.2.1"))
    expected = IP(src="192.0.2.1", dst="198.51.100.9", id=0, flags="DF") / ICMP(type=0, id=3, seq=4)
    assert (reply.dst, bytes(reply[IP])) == (ROUTER_MAC, bytes(expected / b"odd"))


def test_a_silent_gateway_is_asked_three_times(bench):
    first = bench.deliver(IP(src="198.51.100.9", dst="192.0.2.1") / ICMP())
    bench.clock.run(60 * SECOND)
    assert [ARP in frame for frame in first + bench.sent()] == [True] * 3
    assert bench.ip.drops == {"no_neighbour": 1}


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        (IP(src="192.0.2.2", dst="192.0.2.1") / ICMP(chksum=1), "bad_checksum"),
        (IP(src="192.0.2.2", dst="192.0.2.1", flags="MF") / ICMP(), "ip_fragment_or_options"),
        (IP(src="192.0.2.2", dst="192.0.2.9") / ICMP(), "not_our_address"),
    ],
)
def test_a_packet_that_cannot_be_served_is_dropped_and_counted(bench, packet, cause):
    assert bench.deliver(packet) == []
    assert bench.ip.drops == {cause: 1}


def test_syn_ack_offers_no_timestamps_and_repeats_with_back_off(bench):
    linux = [("MSS", 8960), ("SAckOK", b""), ("Timestamp", (1, 0)), ("NOP", None), ("WScale", 7)]
    (syn_ack,) = bench.segment("S", 0, options=linux)
    assert syn_ack[TCP].options == [
        ("MSS", 1460),
        ("WScale", 4),
        ("SAckOK", b""),
        *[("NOP", None)] * 3,
    ]
    bench.clock.run(7 * BOARD.initial_rto_us)
    assert bench.sent() == [syn_ack] * 3
    bench.clock.run(BOARD.connect_us)
    assert bench.sent()[-1][TCP].flags.R


@pytest.mark.parametrize(
    ("flags", "options", "sack", "ecn"),
    [
        ("S", [], False, False),
        ("SEC", [("SAckOK", b"")], True, True),
        ("SE", [(4, b"\0")], False, False),
        ("SC", [("SAckOK", b"")], True, False),
    ],
)
def test_sack_and_ecn_are_agreed_only_if_the_syn_asks(bench, flags, options, sack, ecn):
    (syn_ack,) = bench.segment(flags, 0, options=options)
    assert syn_ack[TCP].flags == ("SAE" if ecn else "SA")
    assert (("SAckOK", b"") in syn_ack[TCP].options) == sack
    bench.segment("A", 1, ic_req(), syn_ack.seq + 1)
    stream = bench.engine.open.call_args.args[3]
    assert (stream.sack, stream.ecn) == (sack, ecn)


def test_an_ic_req_in_overlapping_pieces_hands_over_the_right_state(bench):
    ack = bench.syn(options=[("MSS", 1000), ("WScale", 3)])
    request = ic_req(digests=2)
    for start, end, acknowledged in ((0, 60, 60), (100, 128, 60), (30, 90, 90)):
        (answer,) = bench.segment("A", 1 + start, request[start:end], ack)
        assert answer.ack == (ISS + 1 + acknowledged) % 2**32
    (response,) = bench.segment("A", 91, request[90:] + b"too early", ack, window=100)
    assert (response.seq, response.ack, response.load[:12].hex()) == (
        *(ack, (ISS + 129) % 2**32),
        "010080008000000000000002",
    )
    conn, _, mac, stream, framing, keys = bench.engine.open.call_args.args
    assert keys is None
    assert (conn, mac.hex(":"), framing.hdgst, framing.ddgst) == (CONN, PEER_MAC, False, True)
    assert (stream.snd_nxt, stream.mss, stream.snd_wnd) == (ack + 128, 1000, 800)


def test_ic_resp_repeats_until_the_first_command(bench):
    (response,) = bench.segment("A", 1, ic_req(), bench.syn())
    bench.clock.run(BOARD.initial_rto_us)
    assert bench.sent() == [response]
    bench.fabric.attach.call_args.args[0].heard()
    bench.clock.run(60 * SECOND)
    assert bench.sent() == []


def test_a_full_card_resets_the_new_connection(bench):
    bench.fabric.attach.return_value = None
    (answer,) = bench.segment("A", 1, ic_req(), bench.syn())
    assert answer[TCP].flags.R


def test_a_flood_of_syns_pushes_out_the_oldest(bench):
    for port in range(MAX_HANDSHAKES):
        bench.syn(sport=2000 + port)
    reset, syn_ack = bench.segment("S", 0)
    assert (reset.dport, reset[TCP].flags.R) == (2000, True)
    bench.segment("A", 1, ic_req(), syn_ack.seq + 1)
    bench.engine.open.assert_called_once()


def test_a_syn_for_an_open_connection_gets_a_challenge(bench):
    bench.offloaded()
    (challenge,) = bench.segment("S", 12345)
    assert (challenge[TCP].flags, challenge.seq) == ("A", 7000)
    bench.engine.close.assert_not_called()


def test_a_fault_is_reported_until_the_host_acknowledges_it(bench):
    bench.offloaded()
    bench.engine.faults.return_value = iter([Fault(CONN, fes=1, fei=2, header=b"8 bytes!")])
    bench.transport.poll()
    (last,) = bench.sent()
    assert (last.seq, last[TCP].flags) == (7000, "FPA")
    assert last.load == bytes.fromhex("0300180020000000 0100 02000000") + bytes(10) + b"8 bytes!"
    bench.clock.run(BOARD.initial_rto_us)
    assert bench.sent() == [last]
    (ack,) = bench.segment("FA", 500, ack=7033)
    assert (ack[TCP].flags, ack.ack) == ("A", (ISS + 501) % 2**32)
    bench.clock.run(60 * SECOND)
    assert bench.sent() == []
    bench.fabric.detach.assert_called_once_with(CONN)


def test_a_host_that_takes_no_more_data_is_reset_after_a_while(bench):
    bench.offloaded(undelivered=100).close("a test")
    bench.fabric.stop.assert_called_once_with(CONN)
    bench.clock.run(BOARD.flush_us // 2)
    bench.engine.close.assert_not_called()
    bench.clock.run(BOARD.flush_us)
    assert [frame[TCP].flags for frame in bench.sent()] == ["RA"]


@pytest.mark.parametrize(("shut", "seq"), [(False, 7000), (True, 6999)])
def test_a_host_whose_window_is_shut_is_reset_at_the_number_that_it_expects(bench, shut, seq):
    connection = bench.offloaded(undelivered=100)
    bench.engine.close.return_value = Position(7000, 0, 100, in_flight=1, window_shut=shut)
    connection.close("it takes no responses")
    bench.clock.run(2 * BOARD.flush_us)
    assert [(frame[TCP].flags, frame.seq) for frame in bench.sent()] == [("RA", seq)]


def test_a_black_hole_leaves_the_connection_open(bench):
    bench.offloaded(undelivered=100)
    bench.engine.events.return_value = iter([(CONN, TcpEvent.BLACK_HOLE)])
    bench.transport.poll()
    bench.fabric.stop.assert_not_called()


def test_a_reset_ends_the_wait_and_is_not_answered(bench):
    bench.offloaded(undelivered=100)
    bench.engine.events.return_value = iter([(CONN, TcpEvent.FIN), (CONN, TcpEvent.RESET)])
    bench.transport.poll()
    bench.clock.run(100)
    bench.fabric.detach.assert_called_once_with(CONN)
    assert bench.sent() == []
