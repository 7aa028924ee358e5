"""MPA's start-up, Terminates, and the registers that they use, against scapy and Linux's own.

The capture holds the MPA frames of a Linux 6.12 host over siw, 192.0.2.1, and a Linux target.
"""

import struct
from collections import deque
from pathlib import Path
from random import Random
from unittest.mock import create_autospec

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, TCP, UDP
from scapy.utils import rdpcap

from fakes import CONN, RegisterFile, TransportBench, mapped, with_port
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.hw.registers.iwarp import FaultCause
from nvbridge.net import mpa
from nvbridge.net.engine import Position, TcpEngine
from nvbridge.net.iwarp_engine import IwarpEngine
from nvbridge.net.path_mtu import PathMtus
from nvbridge.net.tcp import Sender
from nvbridge.transports import nvme_tcp
from nvbridge.transports.nvme_iwarp import Iwarp
from nvbridge.transports.tcp_server import TcpServer
from support import iwarp
from support.cm import nvme_data
from support.host import ic_req
from support.iwarp import (
    CRC,
    ENHANCED,
    PEER_TO_PEER,
    REJECTED,
    RTR_READ,
    RTR_SEND,
    RTR_WRITE,
    Reply,
    fpdu,
    ready_to_receive,
    tagged,
    untagged,
)

CAPTURE = Path(__file__).parents[1] / "captures/mpa.pcap"
ISS = 2**32 - 30
COMMAND = fpdu(untagged(iwarp.SEND, bytes(64)), True)
NO_MATCHING_RTR = 2, 0, 7


class IwarpRegisters(RegisterFile):
    """Has the queue of faults."""

    def __init__(self):
        super().__init__()
        self.faults = deque()

    def read(self, address):
        if address == self.card.iwarp.fault.address:
            return self.faults[0] if self.faults else 0
        return super().read(address)

    def write(self, address, value):
        super().write(address, value)
        if address == self.card.iwarp.fault_pop.address:
            self.faults.popleft()


class Bench(TransportBench):
    """One host, whose TCP connection is established."""

    def __init__(self, transports=("tcp", "iwarp"), mss=1460, **port):
        super().__init__()
        listeners = [{"transport": name} for name in transports]
        self.config = with_port(mapped(listeners=listeners), ips=["192.0.2.1/24"])
        self.bus, self.fabric.max_depth = IwarpRegisters(), 128
        self.tcp = create_autospec(TcpEngine, instance=True)
        self.tcp.events.return_value = self.tcp.faults.return_value = ()
        self.tcp.open.side_effect = self._take_over
        sender = Sender(self.ip, self.clock.scheduler, BOARD, PathMtus(self.clock.scheduler))
        self.transport = TcpServer(sender, self.tcp, self.fabric, Random(1))
        self.transport.dialects.append(nvme_tcp.NvmeTcp(self.transport))
        self.transport.dialects.append(Iwarp(self.transport, IwarpEngine(self.bus.card)))
        self.set_port(**port)
        self.seq, self.ack = ISS, 0
        (syn_ack,) = self.segment("S", options=[("MSS", mss)])
        self.seq, self.ack = ISS + 1, syn_ack.seq + 1

    def _take_over(self, conn, flow, mac, stream, framing=None, keys=None):
        self.position = Position(stream.snd_nxt % 2**32, stream.rcv_nxt % 2**32, undelivered=0)
        self.tcp.position.return_value = self.tcp.close.return_value = self.position

    @property
    def link(self):
        return self.fabric.attach.call_args.args[0]

    @property
    def opened(self):
        return self.bus.card.iwarp.open.read()

    def segment(self, flags, data=b"", **fields):
        numbers = {"seq": self.seq % 2**32, "ack": self.ack % 2**32}
        tcp = TCP(sport=1234, dport=4420, flags=flags, **numbers, **fields)
        return self.deliver(IP(src="192.0.2.2", dst="192.0.2.1") / tcp / data)

    def send(self, data):
        """Return the bridge's answers, which the next segment acknowledges."""
        answers = self.segment("PA", data)
        self.seq += len(data)
        self.ack += sum(len(payload(each)) for each in answers)
        return answers

    def ask(self, private=None, **fields):
        (self.answer,) = self.send(
            iwarp.request(nvme_data() if private is None else private, **fields)
        )
        return Reply.parse(self.answer.load)

    def after(self, duration_us):
        self.clock.run(duration_us)
        return self.sent()

    def fault(self, cause, start):
        self.bus.faults.append(1 << 31 | cause << 16 | CONN)
        self.bus.card.iwarp.fault_header.write(start.ljust(24, b"\xee")[:24])
        self.transport.poll()
        return self.sent()

    def assert_turned_away(self, last):
        assert last[TCP].flags.F
        self.tcp.open.assert_not_called()


def payload(frame):
    return bytes(frame[TCP].payload)


def termination(frame, crc=True):
    return iwarp.termination(iwarp.ulpdu_of(frame.load, crc))


@pytest.fixture
def bench():
    return Bench()


def test_linux_is_answered_as_a_linux_target_answered_it():
    frames = [payload(packet) for packet in rdpcap(str(CAPTURE))]
    agreed = []
    for request, reply in zip(frames[::2], frames[1::2], strict=True):
        bench = Bench()
        assert list(map(payload, bench.send(request))) == [reply]
        agreed.append((bench.opened.conn, bench.opened.crc, bench.opened.spoke, bench.opened.ord))
    assert agreed == [(CONN, 0, 0, 128)] * 3 + [(CONN, 1, 0, 128)] * 2


@pytest.mark.parametrize(
    ("fields", "cap", "reply", "reads"),
    [
        ({"ird": 16, "ord_": 9}, 128, (ENHANCED, 2, 0, 16), 16),
        ({"ird": 1000}, 255, (ENHANCED, 2, 0, 255), 255),
        ({"ird": 0x3FFF, "ord_": 0x3FFF}, 128, (ENHANCED, 2, 0x3FFF, 0x3FFF), 1),
        ({"flags": 0}, 128, (0, 2, None, None), 1),
        ({"flags": CRC | 0x0F, "revision": 1}, 128, (CRC, 1, None, None), 1),
    ],
)
def test_each_revision_agrees_on_a_depth_of_reads(fields, cap, reply, reads):
    bench = Bench(read_depth=cap)
    assert bench.ask(**fields) == (*reply, 0, bytes([0, 0, 32]) + bytes(29))
    assert bench.opened.ord == reads


@pytest.mark.parametrize(
    ("mss", "size"), [(256, 0), (2107, 0), (2108, 1), (4960, 2), (8251, 2), (8252, 3)]
)
def test_the_largest_fpdu_fits_a_segment(mss, size):
    bench = Bench(mss=mss, mtu=9000)
    bench.ask()
    assert bench.opened.size == size


def test_a_queue_is_no_io_queue_until_its_connect_says_so(bench):
    options = bench.bus.card.nvme_rdma.options
    options.write(conn=CONN, io=1)
    bench.ask()
    assert (options.read().conn, options.read().io) == (CONN, 0)
    bench.link.connected(io=True, may_imply_success=False)
    assert (options.read().io, bench.link.listener.transport) == (1, "iwarp")


@pytest.mark.parametrize(
    ("fields", "status", "logged"),
    [
        ({"flags": ENHANCED | iwarp.MARKERS}, None, "asks for MPA markers"),
        ({"flags": iwarp.MARKERS, "revision": 1}, None, "asks for MPA markers"),
        ({"flags": 0, "revision": 0}, None, "MPA revision 0"),
        ({"revision": 3}, None, "MPA revision 3"),
        ({"private": b""}, 1, "has 0 bytes, not 32"),
        ({"private": nvme_data(recfmt=1)}, 2, "has format 1"),
        ({"private": nvme_data(qid=1024)}, 3, "no controller has a queue 1024"),
        ({"private": nvme_data(size=129)}, 4, "not 129"),
        ({"private": nvme_data(hrqsize=0)}, 5, "no room for responses"),
        ({"ird": 0}, 7, "allows no RDMA Read"),
    ],
)
def test_a_request_that_cannot_be_met_is_rejected(bench, caplog, fields, status, logged):
    reply = bench.ask(**fields)
    assert (reply.flags & ~ENHANCED, reply.revision in (1, 2)) == (REJECTED, True)
    assert reply.private == (bytes([0, 0, status, 0]) if status else b"")
    bench.assert_turned_away(bench.answer)
    assert logged in caplog.text
    assert bench.after(BOARD.initial_rto_us) == [bench.answer]


def test_a_full_card_rejects_for_want_of_resources(bench):
    bench.fabric.attach.return_value = None
    assert bench.ask().private == bytes([0, 0, 6, 0])
    bench.assert_turned_away(bench.answer)


@pytest.mark.parametrize(
    ("data", "logged"),
    [
        (b"MPA ID Rep", "wrong key"),
        (iwarp.FRAME.pack(b"MPA ID Req Frame", 0, 1, 513), "513 bytes of private data"),
        (iwarp.FRAME.pack(b"MPA ID Req Frame", ENHANCED, 2, 0), "no IRD and ORD"),
    ],
)
def test_what_is_no_request_gets_no_reply(bench, caplog, data, logged):
    last = bench.send(data)[-1]
    bench.assert_turned_away(last)
    assert payload(last) == b"" and logged in caplog.text


def test_the_first_byte_chooses_the_transport(bench):
    (response,) = bench.send(ic_req())
    assert (response.load[0], bench.link.listener.transport, bench.opened) == (1, "tcp", 0)


def test_a_transport_without_a_listener_is_refused(caplog):
    bench = Bench(["tcp"])
    assert bench.ask().flags & REJECTED
    bench.assert_turned_away(bench.answer)
    assert "port 0 has no iwarp listener on service 4420" in caplog.text
    (answer,) = Bench(["iwarp"]).send(ic_req())
    assert answer[TCP].flags.R
    assert "port 0 has no tcp listener on service 4420" in caplog.text


def test_the_reply_repeats_until_the_first_command(bench):
    bench.ask()
    assert bench.after(BOARD.initial_rto_us) == [bench.answer]
    bench.link.heard()
    assert bench.after(60 * SECOND) == []


@pytest.mark.parametrize(
    ("offered", "chosen", "ird"),
    [
        (iwarp.RTR_KINDS, RTR_WRITE, 0),
        (RTR_SEND | RTR_READ, RTR_READ, 1),
        (RTR_SEND, RTR_SEND, 0),
        (0, RTR_WRITE, 0),
    ],
)
def test_one_ready_to_receive_message_is_chosen(bench, offered, chosen, ird):
    reply = bench.ask(mode=PEER_TO_PEER | offered)
    assert (reply.mode, reply.ird) == (PEER_TO_PEER | chosen, ird)
    assert bench.tcp.open.called == (chosen == RTR_WRITE)


def test_none_is_chosen_unless_the_host_is_peer_to_peer(bench):
    assert bench.ask(mode=RTR_READ).mode == 0
    bench.tcp.open.assert_called_once()


@given(st.sampled_from([RTR_SEND, RTR_READ]), st.booleans(), st.data())
def test_a_start_up_that_is_cut_anywhere_hands_over_the_right_state(kind, crc, data):
    bench, answers = Bench(), []
    request = iwarp.request(nvme_data(), flags=ENHANCED | CRC * crc, mode=PEER_TO_PEER | kind)
    for message in (request, fpdu(ready_to_receive(kind), crc)):
        cuts = sorted(data.draw(st.sets(st.integers(1, len(message) - 1), max_size=3)))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            bench.tcp.open.assert_not_called()
            (answer,) = bench.send(message[start:end])
            assert answer.ack == bench.seq % 2**32
        answers.append(payload(answer))
    response = fpdu(tagged(iwarp.READ_RESPONSE, *iwarp.RTR_SINK), crc)
    assert answers[1] == (response if kind == RTR_READ else b"")
    assert (bench.opened.spoke, bench.opened.crc) == (kind == RTR_SEND, crc)
    assert bench.position == Position(bench.ack % 2**32, bench.seq % 2**32, 0)


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("kind", [RTR_SEND, RTR_READ])
def test_a_command_that_came_too_early_is_asked_for_again(bench, kind, together):
    bench.ask(flags=ENHANCED | CRC, mode=PEER_TO_PEER | kind)
    rtr = fpdu(ready_to_receive(kind), True)
    missing = (bench.seq + len(rtr)) % 2**32
    answers = bench.send(rtr + COMMAND) if together else bench.send(rtr) + bench.send(COMMAND)
    assert [(each.ack, each.window) for each in answers] == [(missing, answers[0].window)] * 4
    assert [(each.seq, payload(each)) for each in answers[1:]] == [(bench.ack % 2**32, b"")] * 3


def test_a_read_response_repeats_until_later_bytes_are_acknowledged(bench):
    bench.ask(mode=PEER_TO_PEER | RTR_READ)
    (response,) = bench.send(fpdu(ready_to_receive(RTR_READ), False))
    bench.link.heard()
    sent = bench.position.snd_nxt + 52
    bench.tcp.position.return_value = Position(sent, 0, undelivered=52, in_flight=52)
    assert bench.after(BOARD.initial_rto_us) == [response]
    bench.tcp.position.return_value = Position(sent, 0, undelivered=0)
    assert bench.after(60 * SECOND) == []


def test_a_missing_ready_to_receive_message_times_out(bench, caplog):
    bench.ask(mode=PEER_TO_PEER | RTR_READ)
    assert bench.after(BOARD.initial_rto_us) == [bench.answer]
    assert bench.send(b"") == []
    (reset,) = bench.after(BOARD.connect_us)
    assert reset[TCP].flags.R
    assert "its ready-to-receive message did not come in time" in caplog.text
    bench.fabric.attach.assert_not_called()


@pytest.mark.parametrize(
    ("kind", "first", "error"),
    [
        (RTR_SEND, COMMAND, NO_MATCHING_RTR),
        (RTR_SEND, fpdu(untagged(iwarp.SEND, bytes(1000)), True), NO_MATCHING_RTR),
        (RTR_SEND, fpdu(untagged(iwarp.SEND, last=False), True), NO_MATCHING_RTR),
        (RTR_SEND, fpdu(b"", True), NO_MATCHING_RTR),
        (RTR_READ, fpdu(ready_to_receive(RTR_WRITE), True), NO_MATCHING_RTR),
        (RTR_READ, fpdu(ready_to_receive(RTR_SEND), True), NO_MATCHING_RTR),
        (RTR_READ, fpdu(ready_to_receive(RTR_READ), False), (2, 0, 2)),
        (RTR_READ, fpdu(untagged(iwarp.READ_REQUEST, bytes(range(28)), qn=1), True), (0, 1, 0)),
        (RTR_SEND, fpdu(b"\x42" + untagged(iwarp.SEND)[1:], True), (1, 2, 6)),
        (RTR_SEND, fpdu(b"\x41\x03" + untagged(iwarp.SEND)[2:], True), (0, 2, 5)),
        (RTR_SEND, fpdu(untagged(iwarp.SEND, qn=1), True), (1, 2, 1)),
        (RTR_SEND, fpdu(untagged(iwarp.SEND, msn=2), True), (1, 2, 3)),
        (RTR_SEND, fpdu(untagged(iwarp.SEND, mo=4), True), (1, 2, 4)),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else str(value),
)
def test_a_wrong_ready_to_receive_message_gets_a_terminate(bench, kind, first, error):
    bench.ask(flags=ENHANCED | CRC, mode=PEER_TO_PEER | kind)
    (last,) = bench.send(first)
    assert termination(last) == (error, b"" if error[0] == 2 else first[:20])
    bench.assert_turned_away(last)


def test_a_terminate_in_its_place_is_logged(bench, caplog):
    bench.ask(mode=PEER_TO_PEER | RTR_READ)
    (last,) = bench.send(fpdu(untagged(iwarp.TERMINATE, bytes([0x20, 6, 0, 0]), qn=2), False))
    bench.assert_turned_away(last)
    assert payload(last) == b"" and "Terminate: MPA_INSUFFICIENT_IRD" in caplog.text


def test_a_card_that_is_full_after_the_reply_sends_a_terminate(bench):
    bench.fabric.attach.return_value = None
    bench.ask(mode=PEER_TO_PEER | RTR_SEND)
    (last,) = bench.send(fpdu(ready_to_receive(RTR_SEND), False))
    assert termination(last, crc=False) == ((2, 0, 5), b"")


TAGGED = fpdu(tagged(iwarp.READ_RESPONSE, 7, 9, bytes(100)), True)
TERMINATES = [
    (FaultCause.CRC, COMMAND, (2, 0, 2), 0),
    (FaultCause.RUNT, COMMAND[:4], (0, 2, 0xFF), 0),
    (FaultCause.DDP_VERSION, TAGGED, (1, 1, 4), 16),
    (FaultCause.DDP_VERSION, COMMAND, (1, 2, 6), 20),
    (FaultCause.RDMAP_VERSION, COMMAND, (0, 2, 5), 20),
    (FaultCause.OPCODE, TAGGED, (0, 2, 6), 16),
    (FaultCause.STAG, TAGGED, (1, 1, 0), 16),
    (FaultCause.BOUNDS, TAGGED, (1, 1, 1), 16),
    (FaultCause.QN, COMMAND, (1, 2, 1), 20),
    (FaultCause.MSN, COMMAND, (1, 2, 3), 20),
    (FaultCause.MO, COMMAND, (1, 2, 4), 20),
    (FaultCause.TOO_LONG, COMMAND, (1, 2, 5), 20),
    (FaultCause.TOO_SHORT, COMMAND, (0, 2, 0xFF), 20),
    (FaultCause.READ_REQUEST, COMMAND, (0, 1, 0), 20),
    (FaultCause.INVALIDATE, COMMAND, (0, 2, 9), 20),
]


@pytest.mark.parametrize("crc", [True, False])
def test_each_fault_has_its_terminate(crc):
    assert {each[0] for each in TERMINATES} == set(FaultCause) - {FaultCause.TERMINATED}
    for cause, start, error, quoted in TERMINATES:
        bench = Bench()
        bench.ask(flags=ENHANCED | CRC * crc)
        (last,) = bench.fault(cause, start)
        assert termination(last, crc) == (error, start[:quoted]), cause
        assert (last.seq, last[TCP].flags) == (bench.ack % 2**32, "FPA")
        assert bench.after(BOARD.initial_rto_us) == [last]
        bench.fabric.detach.assert_called_once_with(CONN)


@pytest.mark.parametrize(
    ("control", "logged"),
    [("01020000", "RDMAP_ACCESS_RIGHTS"), ("35990000", "layer 3, type 5, code 0x99")],
)
def test_a_hosts_terminate_is_logged_and_not_answered(bench, caplog, control, logged):
    bench.ask()
    message = fpdu(untagged(iwarp.TERMINATE, bytes.fromhex(control), qn=2), False)
    (last,) = bench.fault(FaultCause.TERMINATED, message)
    assert (last[TCP].flags, payload(last)) == ("FA", b"")
    assert f"the host sent a Terminate: {logged}" in caplog.text


@given(st.integers(0, 255), st.integers(0, 3), st.binary(max_size=60))
def test_any_request_is_malformed_or_has_replies_of_its_own_form(flags, revision, private):
    data = iwarp.FRAME.pack(b"MPA ID Req Frame", flags, revision, len(private)) + private
    sizes = [mpa.request_size(data[:end]) for end in range(len(data) + 1)]
    assert sizes == [20] * 20 + [len(data)] * (len(private) + 1)
    enhanced = ENHANCED if revision == 2 and flags & ENHANCED else 0
    if enhanced and len(private) < 4:
        with pytest.raises(mpa.MalformedError):
            mpa.Request.parse(data)
        return
    request = mpa.Request.parse(data)
    assert request.private == private[4 if enhanced else 0 :]
    assert bool(request.problem) == (revision not in (1, 2) or flags >= iwarp.MARKERS)
    for sent, rejected in ((request.accept(1, b"ours"), 0), (request.reject(b"ours"), REJECTED)):
        reply = Reply.parse(sent)
        assert (reply.flags, reply.private) == (flags & CRC | enhanced | rejected, b"ours")
        assert (reply.mode & iwarp.RTR_KINDS).bit_count() == bool(enhanced and private[0] & 0x80)


@given(st.sampled_from([RTR_SEND, RTR_READ]), st.data())
def test_a_damaged_start_up_ends_in_hardware_or_with_a_fin_or_reset(kind, data):
    bench, answers = Bench(), []
    request = iwarp.request(nvme_data(), mode=PEER_TO_PEER | kind)
    for message in map(bytearray, (request, fpdu(ready_to_receive(kind), False))):
        for at in data.draw(st.lists(st.integers(0, len(message) - 1), max_size=2)):
            message[at] = data.draw(st.integers(0, 255))
        answers += bench.send(bytes(message))
    answers += bench.after(2 * BOARD.connect_us)
    assert bench.tcp.open.called != any(each[TCP].flags & "FR" for each in answers)


def port_mapper(magic, mapped_port=0, tail=b"", **udp):
    """Return a message as rdma-core's iwpmd lays it out."""
    addresses = bytes([192, 0, 2, 2, *[0xAA] * 12, 192, 0, 2, 1, *[0xBB] * 12])
    message = struct.pack(">BBHHHQ", magic, 0, mapped_port, 4420, 40000, 0x55AA << 32) + addresses
    return (
        IP(src="192.0.2.2", dst="192.0.2.1")
        / UDP(sport=50123, dport=3935, **udp)
        / (message + tail)
    )


@pytest.mark.parametrize("tail", [b"", bytes(16)])
@pytest.mark.parametrize("checksum", [None, 0])
def test_the_port_mapper_is_told_that_a_service_is_its_own_port(tail, checksum):
    (answer,) = Bench().deliver(port_mapper(0x04, 40001, tail, chksum=checksum))
    expected = IP(src="192.0.2.1", dst="192.0.2.2") / UDP(sport=3935, dport=50123)
    assert bytes(answer[UDP]) == bytes(expected / port_mapper(0x14).load)[20:]


@pytest.mark.parametrize(
    ("packet", "drops"),
    [
        *((port_mapper(magic), {}) for magic in (0x14, 0x24, 0x34)),
        (port_mapper(0x04, chksum=1), {"bad_checksum": 1}),
        (port_mapper(0x04, len=50), {"bad_length": 1}),
        (IP(src="192.0.2.2", dst="192.0.2.1") / UDP(dport=3935) / bytes(47), {"bad_length": 1}),
    ],
)
def test_the_port_mapper_answers_only_a_whole_request(packet, drops):
    bench = Bench()
    assert (bench.deliver(packet), bench.ip.drops) == ([], drops)
