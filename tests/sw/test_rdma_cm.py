"""RDMA CM and the registers that it sets, against scapy and Linux's own messages.

The captures hold the CM traffic of a Linux 6.12 host, 192.0.2.1, and a Linux target.
"""

from collections import defaultdict, deque
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Dot1Q
from scapy.utils import rdpcap

from fakes import CONN, PEER_MAC, ROUTER_MAC, RegisterFile, TransportBench, mapped, with_port
from nvbridge.base.timing import BENCHMARK, BOARD, SECOND, WALL_CLOCK_SIMULATION
from nvbridge.hw.registers.roce import EventHead, EventHeadCause
from nvbridge.net.cm import MAX_RESOLVING
from nvbridge.net.ethernet import EthernetPorts
from nvbridge.net.paths import Paths
from nvbridge.net.roce_engine import RoceEngine
from nvbridge.transports.nvme_roce import FAILURES, Transport
from nvbridge.wire import roce
from support import cm
from support.cm import Mad

CAPTURES = Path(__file__).parents[1] / "captures"
HOST_ID, HOST_QPN, HOST_PSN = 0xB2D7DC02, 0x11, 0x9C9450
REPEAT_US = 4_294_967  # Linux's CM time-out, code 20.
OPEN, CLOSE = 1, 2
DISTANT = "198.51.100.9"


class RoceRegisters(RegisterFile):
    """Has the engine's event queue."""

    def __init__(self):
        super().__init__()
        self.commands, self.events = [], deque()

    def read(self, address):
        if address == self.card.roce.event_head.address:
            return self.events[0] if self.events else 0
        return super().read(address)

    def write(self, address, value):
        super().write(address, value)
        if address == self.card.roce.event_pop.address:
            self.events.popleft()
        if address == self.card.roce.command.address and value >> 30:
            self.commands.append(value >> 30)


class Bench(TransportBench):
    def __init__(self, timing=BOARD):
        super().__init__()
        self.bus = RoceRegisters()
        self.card = self.bus.card
        self.fabric.max_depth = 128
        engine = RoceEngine(self.card, Paths(self.card.net), timing)
        self.transport = Transport(
            self.ip, self.clock.scheduler, timing, engine, self.fabric, Random(1)
        )
        self.set_port()

    @property
    def link(self):
        return self.fabric.attach.call_args.args[0]

    def packets(self, mad, source="192.0.2.2", **headers):
        return self.deliver(IP(src=source, dst="192.0.2.1") / mad.datagram(**headers))

    def ask(self, mad, **headers):
        return mads(self.packets(mad, **headers))

    def after(self, duration_us):
        self.clock.run(duration_us)
        return mads(self.sent())

    def replied(self, **fields):
        (rep,) = self.ask(request(**fields))
        assert rep.attribute == cm.REP
        return rep

    def established(self, **fields):
        rep = self.replied(**fields)
        assert self.ask(cm.answer(cm.RTU, rep)) == []
        return rep

    def assert_released(self):
        self.clock.run(10)
        assert self.bus.commands == [OPEN, CLOSE]
        assert self.card.net.lookup_command.read().op == 0
        self.fabric.stop.assert_called_once_with(CONN)
        self.fabric.detach.assert_called_once_with(CONN)


def request(comm_id=HOST_ID, qpn=HOST_QPN, psn=HOST_PSN, **fields):
    return cm.request(comm_id, qpn, psn, **fields)


def mads(frames):
    assert all(map(cm.has_right_icrc, frames))
    return [Mad.parse(frame) for frame in frames]


def kinds(messages):
    return [message.attribute for message in messages]


@pytest.fixture
def bench():
    return Bench()


@pytest.mark.parametrize(("mtu", "code"), [(1500, 3), (9000, 5)])
def test_linux_is_answered_as_a_linux_target_answered_it(bench, mtu, code):
    bench.set_port(ips=["192.0.2.2/24"], mtu=mtu)
    ours, answers = {}, defaultdict(list)  # By the host's ID, and by transaction.
    for packet in rdpcap(str(CAPTURES / f"rdma-cm-{mtu}.pcap")):
        assert roce.icrc(bytes(packet[IP])[:-4]) == bytes(packet)[-4:]
        mad = Mad.parse(packet)
        if mad.attribute == cm.REQ:
            bench.fabric.attach.return_value = len(ours)
            (rep,) = answers[mad.transaction] = mads(bench.deliver(packet[IP]))
            ours[mad.ids[0]], stage = rep, bench.card.roce.stage
            assert stage.send_psn.read() == mad.number(44, 3)
            assert stage.receive_psn.read() == rep.number(20, 3)
            assert stage.options.read() == stage.options.fields.pack(
                mtu=code, read_depth=128, retries=7, rnr_retries=7
            )
            assert bench.card.net.path.local_qp.read() == rep.number(12, 3)
            assert bench.card.net.path.remote_qp.read() == mad.number(32, 3)
        elif packet[IP].src == "192.0.2.1":  # The host's later messages must name our numbers.
            rep = ours[mad.ids[0]]
            mad = cm.answer(mad.attribute, rep, rep.body[12:15])._replace(
                transaction=mad.transaction
            )
            answers[mad.transaction] = mads(
                bench.deliver(IP(src="192.0.2.1", dst="192.0.2.2") / mad.datagram())
            )
        elif mad.attribute != cm.DREQ:
            (answer,) = answers[mad.transaction]
            assert (answer.attribute, answer.ids[1]) == (mad.attribute, mad.ids[1])
            for same in (slice(24, 26), slice(27, 28), slice(36, None)):  # Depths, RNR, NVMe.
                assert answer.body[same] == mad.body[same]
    assert len(ours) >= 3
    assert bench.bus.commands.count(OPEN) == bench.bus.commands.count(CLOSE) == len(ours)


def test_the_tests_request_is_that_of_linux():
    linux = Mad.parse(rdpcap(str(CAPTURES / "rdma-cm-1500.pcap"))[0]).body
    ours = request(0x02DCD7B2, source="192.0.2.1", bridge="192.0.2.2").body
    free = {*range(16, 24), *range(88, 92), 94, 142, 143}  # GUID, flow label, subnet, source port.
    assert {at for at, byte in enumerate(linux) if byte != ours.ljust(232, b"\0")[at]} <= free


@given(st.binary(max_size=64), st.integers(0, 255), st.integers(0, 255), st.booleans())
def test_icrc_agrees_with_scapy(payload, tos, ttl, fecn):
    ip = IP(src="192.0.2.1", dst="192.0.2.2", tos=tos, ttl=ttl)
    packet = bytes(ip / cm.datagram(payload, opcode=4, fecn=fecn))
    assert roce.icrc(packet[:-4]) == packet[-4:]


@given(
    st.lists(
        st.tuples(st.integers(cm.REQ, cm.DREP), st.booleans(), st.randoms(use_true_random=True)),
        max_size=8,
    )
)
def test_no_damaged_message_stops_the_daemon_or_leaks_a_queue_pair(steps):
    bench = Bench()
    numbers = iter(range(100))
    bench.fabric.attach.side_effect = lambda _: next(numbers)
    rep = bench.replied(cm_retries=1)
    for attribute, wait, random in steps:
        mad = (
            request(cm_retries=1)
            if attribute == cm.REQ
            else cm.answer(attribute, rep, rep.body[12:15])
        )
        datagram = bytearray(bytes(IP(src="192.0.2.2", dst="192.0.2.1") / mad.datagram())[20:])
        for _ in range(random.randrange(4)):
            datagram[random.randrange(random.choice((64, len(datagram))))] = random.randrange(256)
        length = random.choice((len(datagram), len(datagram), random.randrange(len(datagram))))
        mads(
            bench.deliver(IP(src="192.0.2.2", dst="192.0.2.1", proto=17) / bytes(datagram[:length]))
        )
        bench.after(wait * 5 * SECOND)
    for call in bench.fabric.attach.call_args_list:
        call.args[0].close("a test")
    bench.clock.run(200 * SECOND)
    opened = bench.bus.commands.count(OPEN)
    assert bench.bus.commands.count(CLOSE) == bench.fabric.detach.call_count == opened


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"qkey": 0x80010001}, "bad_qkey"),
        ({"pkey": 0x8001}, "bad_pkey"),
        ({"opcode": 4}, "unknown_mad"),
        ({"version": 1}, "unknown_mad"),
        ({"kind": bytes([1, 3, 2, 3])}, "unknown_mad"),
    ],
)
def test_a_datagram_with_a_wrong_header_is_dropped_and_counted(bench, headers, cause):
    assert bench.ask(request(), **headers) == []
    assert bench.ip.drops == {cause: 1}


def test_other_udp_is_dropped_and_a_limited_member_is_served(bench):
    assert bench.deliver(IP(src="192.0.2.2", dst="192.0.2.1") / UDP(dport=7)) == []
    assert kinds(bench.ask(request(pkey=0x7FFF), pkey=0x7FFF)) == [cm.REP]
    assert bench.ip.drops == {"unknown_protocol": 1}


@pytest.mark.parametrize(
    ("fields", "reason", "status", "logged"),
    [
        ({"service": 4421}, cm.BAD_SERVICE, 0, "nothing listens"),
        ({"transport": 1}, cm.BAD_TRANSPORT, 0, "no reliable connection"),
        ({"pkey": 0x8001}, cm.UNSUPPORTED, 0, "P_Key is 0x8001"),
        ({"qpn": 1}, cm.UNSUPPORTED, 0, "QPN is invalid"),
        ({"mtu": 0}, cm.BAD_MTU, 0, "path MTU code is 0"),
        ({"mtu": 2048}, cm.BAD_MTU, 0, "2048 needs an MTU of 2108, and port 0 has 1500"),
        ({"private": cm.nvme_data(recfmt=1)}, cm.CONSUMER, 2, "format 1"),
        ({"private": cm.nvme_data(qid=1024)}, cm.CONSUMER, 3, "queue 1024"),
        ({"private": cm.nvme_data(size=1)}, cm.CONSUMER, 4, "not 1"),
        ({"private": cm.nvme_data(size=129)}, cm.CONSUMER, 4, "not 129"),
        ({"private": cm.nvme_data(hrqsize=0)}, cm.CONSUMER, 5, "no room for responses"),
        ({"responder_resources": 0}, cm.CONSUMER, 7, "no RDMA Read"),
    ],
)
def test_a_refusal_names_its_cause_to_the_host_and_the_log(
    bench, caplog, fields, reason, status, logged
):
    req = request(**fields)
    (rej,) = bench.ask(req)
    assert (rej.rejection, rej.ids[1], rej.transaction) == (
        (reason, status),
        HOST_ID,
        req.transaction,
    )
    assert rej.body[8] == 0  # It rejects a REQ.
    assert logged in caplog.text
    bench.fabric.attach.assert_not_called()


def test_a_service_with_only_tcp_listeners_is_refused(bench):
    bench.config = mapped(with_port(ips=["192.0.2.1/24"]), listeners=[{"transport": "tcp"}])
    bench.set_port()
    assert bench.ask(request())[0].rejection == (cm.BAD_SERVICE, 0)
    bench.replied(service=8009)


def test_a_full_card_refuses_and_accepts_the_repeat_once_it_has_room(bench):
    bench.fabric.attach.return_value = None
    assert bench.ask(request())[0].rejection == (cm.CONSUMER, 6)
    bench.fabric.attach.return_value = CONN
    bench.replied()


@pytest.mark.parametrize(("offered", "cap", "depth"), [(1, 128, 1), (16, 8, 8), (255, 128, 128)])
def test_read_depth_is_the_lower_of_the_offer_and_the_cap(bench, offered, cap, depth):
    bench.set_port(read_depth=cap)
    rep = bench.replied(responder_resources=offered, initiator_depth=1)
    assert list(rep.body[24:26]) == [0, depth]
    assert bench.card.roce.stage.options.read().read_depth == depth


@pytest.mark.parametrize(
    ("timing", "asked", "timeout_us", "ack_delay"),
    [
        (BOARD, 17, 536_870, 8),
        (BOARD, 1, 1000, 8),
        (BOARD, 0, SECOND, 8),
        (BOARD, 31, SECOND, 8),
        (BENCHMARK, 17, 200, 8),
        (WALL_CLOCK_SIMULATION, 17, 4 * SECOND, 22),
    ],
)
def test_time_outs_follow_the_host_within_the_profile(timing, asked, timeout_us, ack_delay):
    bench = Bench(timing)
    assert bench.replied(ack_timeout=asked).body[26] >> 3 == ack_delay
    assert bench.card.roce.stage.timeout_us.read() == timeout_us


def test_the_queue_pair_is_live_before_the_rep_leaves(bench):
    def send(port, frame):
        states.append((list(bench.bus.commands), bench.card.net.lookup_command.read().op))

    states, bench.ethernet.send = [], send
    bench.ask(request())
    assert states == [([OPEN], 1)]


def test_inline_data_takes_the_io_share_only_after_an_io_connect(bench):
    bench.card.nvme_rdma.options.write(conn=CONN, io=1)
    bench.established(private=cm.nvme_data(qid=1))
    assert not bench.card.nvme_rdma.options.read().io
    bench.link.connected(io=True, may_imply_success=True)
    assert bench.card.nvme_rdma.options.read().io


def test_a_repeated_req_gets_the_same_rep_and_is_stale_after_the_end(bench):
    rep = bench.replied()
    assert bench.ask(request()) == [rep]
    bench.ask(cm.answer(cm.RTU, rep))
    assert bench.ask(request()) == []
    bench.ask(cm.disconnect(rep))
    assert bench.ask(request())[0].rejection == (cm.STALE, 0)
    bench.assert_released()


def test_an_unanswered_rep_is_repeated_and_then_withdrawn(bench):
    rep = bench.replied(cm_retries=2)
    assert bench.after(3 * REPEAT_US - 1) == [rep, rep]
    (rej,) = bench.after(SECOND)
    assert (rej.rejection[0], rej.ids, rej.body[12:20]) == (cm.TIMEOUT, rep.ids, rep.body[28:36])
    bench.assert_released()


def test_a_command_stands_in_for_a_lost_rtu(bench):
    bench.replied()
    bench.link.heard()
    assert bench.after(100 * SECOND) == []
    assert bench.bus.commands == [OPEN]


def test_an_mra_puts_off_the_next_rep(bench):
    rep = bench.replied()
    bench.ask(cm.answer(cm.MRA, rep, bytes([1 << 6, 21 << 3])))
    assert bench.after(2 * REPEAT_US - 1) == []
    assert bench.after(SECOND) == [rep]


@pytest.mark.parametrize("saw_rep", [True, False])
def test_a_host_may_reject_the_rep_or_give_up_before_it(bench, saw_rep):
    rep = bench.replied()
    rej = cm.answer(cm.REJ, rep)
    bench.ask(rej if saw_rep else rej._replace(body=rej.body[:4]))
    assert bench.after(100 * SECOND) == []
    bench.assert_released()


def test_every_dreq_is_answered_and_the_first_closes_even_a_busy_queue_pair(bench):
    rep = bench.established()
    bench.card.roce.state.write(open=1, busy=1)
    for transaction in (7, 8):
        (drep,) = bench.ask(cm.disconnect(rep)._replace(transaction=transaction))
        assert (drep.attribute, drep.ids, drep.transaction) == (cm.DREP, rep.ids, transaction)
        bench.assert_released()


def test_only_its_own_host_can_end_a_connection(bench):
    rep = bench.established()
    bench.ask(cm.disconnect(rep), source="192.0.2.3")
    bench.ask(cm.answer(cm.REJ, rep), source="192.0.2.3")
    assert bench.ask(cm.answer(cm.DREQ, rep, b"\0\0\1")) == []
    bench.ask(cm.answer(cm.DREP, rep))
    bench.fabric.attach.return_value = CONN + 1
    bench.ask(request(HOST_ID + 1), source="192.0.2.3")
    assert bench.bus.commands == [OPEN, OPEN]


def test_a_host_that_restarted_replaces_its_stale_connection(bench):
    old = bench.established()
    bench.fabric.attach.return_value = CONN + 1
    new = bench.established(comm_id=HOST_ID + 1, psn=5)
    assert bench.bus.commands == [OPEN, CLOSE, OPEN]
    assert new.ids[0] != old.ids[0]
    bench.fabric.stop.assert_called_once_with(CONN)
    assert bench.ask(request())[0].rejection == (cm.STALE, 0)
    assert bench.bus.commands == [OPEN, CLOSE, OPEN]


def test_numbers_rotate_although_the_connection_is_the_same(bench):
    reps = []
    for index in range(20):
        reps.append(bench.established(comm_id=HOST_ID + index))
        bench.ask(cm.disconnect(reps[-1]))
    assert len({rep.ids[0] for rep in reps}) == len({rep.number(12, 3) for rep in reps}) == 20


@pytest.mark.parametrize("cause", EventHeadCause)
def test_a_hardware_failure_is_logged_and_ends_with_a_dreq(bench, caplog, cause):
    rep = bench.replied()
    bench.bus.events.append(EventHead.pack(valid=1, conn=CONN, cause=cause))
    bench.transport.poll()
    (dreq,) = mads(bench.sent())
    assert (dreq.attribute, dreq.ids, dreq.number(8, 3)) == (cm.DREQ, rep.ids, HOST_QPN)
    assert f"192.0.2.2 QP {HOST_QPN}: {FAILURES[cause]}" in caplog.text
    bench.assert_released()
    assert bench.after(REPEAT_US) == [dreq]
    bench.ask(cm.answer(cm.DREP, dreq))
    assert bench.after(100 * SECOND) == []


def test_a_failure_does_not_outlive_its_connection_number(bench):
    rep = bench.established()
    bench.bus.events.append(EventHead.pack(valid=1, conn=CONN))
    bench.ask(cm.disconnect(rep))
    bench.assert_released()
    assert not bench.bus.events


def test_the_target_waits_a_while_for_responses_and_repeats_its_dreq_a_few_times(bench):
    bench.established(cm_retries=3)
    bench.card.roce.state.write(open=1, busy=1)
    bench.link.close("a test")
    assert bench.after(BOARD.flush_us // 2) == []
    assert kinds(bench.after(100 * SECOND)) == [cm.DREQ] * 4
    bench.assert_released()


def test_dreqs_that_cross_end_the_connection(bench):
    rep = bench.established()
    bench.link.close("a test")
    assert kinds(bench.ask(cm.disconnect(rep))) == [cm.DREQ, cm.DREP]
    assert bench.after(100 * SECOND) == []
    bench.assert_released()


def test_a_distant_host_gets_an_mra_while_the_gateway_is_looked_up(bench):
    (question,) = bench.packets(request(), DISTANT)
    assert question[ARP].pdst == "192.0.2.254"
    assert bench.packets(request(), DISTANT) == []
    answer = ARP(op=2, hwsrc=ROUTER_MAC, psrc="192.0.2.254", pdst="192.0.2.1")
    (mra,) = mads(bench.deliver(answer))
    (rep,) = bench.after(100)
    assert (kinds([mra, rep]), mra.ids, mra.body[8]) == ([cm.MRA, cm.REP], rep.ids, 0)
    assert bench.card.net.path.mac_low.read() == 0xFE


def test_a_silent_gateway_costs_no_connection_and_holds_few_requests(bench, caplog):
    for index in range(MAX_RESOLVING + 1):
        bench.packets(request(index + 1, index + 2), DISTANT)
    bench.clock.run(10 * SECOND)
    assert caplog.text.count("no way back") == MAX_RESOLVING
    bench.fabric.attach.assert_not_called()


@pytest.mark.parametrize("state", ["replied", "established"])
def test_a_port_that_is_removed_takes_its_connections_along(bench, state):
    getattr(bench, state)()
    bench.ip.configure(())
    bench.transport.apply(bench.config.model_copy(update={"ports": ()}))
    bench.assert_released()
    assert bench.after(20 * REPEAT_US) == []


def test_a_port_that_is_removed_ends_the_search_for_a_gateway(bench):
    bench.packets(request(), source=DISTANT)
    bench.ip.configure(())
    assert bench.after(10 * SECOND) == []
    bench.fabric.attach.assert_not_called()


def test_a_neighbour_that_moves_takes_its_queue_pairs_along(bench):
    bench.established()
    assert bench.card.net.path.mac_low.read() == int(PEER_MAC[-2:], 16)
    bench.deliver(ARP(op=1, hwsrc=ROUTER_MAC, psrc="192.0.2.2", pdst="192.0.2.2"))
    bench.deliver(ARP(op=2, hwsrc=ROUTER_MAC, psrc="192.0.2.2", pdst="192.0.2.1"))
    bench.clock.run(SECOND)
    assert bench.card.net.path.mac_low.read() == 0xFE


def test_dscp_and_priority_mark_messages_and_open_queue_pairs(bench):
    (plain,) = bench.packets(request())
    assert (plain[IP].tos, Dot1Q in plain) == (0b10, False)
    bench.set_port(dscp=26, priority=3)
    link = bench.card.net.path.link.read()
    assert (link.tos, link.pcp, link.roce) == (26 << 2 | 0b10, 3, 1)
    (marked,) = bench.packets(request())
    assert (marked[IP].tos, marked[Dot1Q].prio, marked[Dot1Q].vlan) == (link.tos, 3, 0)
    assert marked[BTH].psn == plain[BTH].psn + 1
    assert mads([marked]) == mads([plain])


@pytest.mark.parametrize(
    ("change", "sent"), [({"mtu": 1083}, [cm.DREQ]), ({"ips": ["192.0.2.7/24"]}, [])]
)
def test_a_port_that_can_no_longer_carry_a_connection_ends_it(bench, change, sent):
    bench.established()
    bench.set_port(mtu=1084)
    assert bench.bus.commands == [OPEN]
    bench.set_port(**change)
    assert kinds(bench.after(SECOND)) == sent
    bench.assert_released()


@pytest.mark.parametrize(
    ("setting", "bits"),
    [({}, 0x03), ({"pause": "off"}, 0), ({"pause": "pfc", "priority": 3}, 0x37)],
)
def test_the_pause_setting_reaches_the_port(setting, bits):
    card = RegisterFile().card
    card.mgmt.link_gbps.write(bytes([100]))
    EthernetPorts(card.net, card.mgmt).configure(with_port(**setting).port(0))
    assert card.net.port[0].pause.read() == 200 << 16 | bits


def test_a_pause_quantum_follows_each_ports_speed():
    card = RegisterFile().card
    card.mgmt.link_gbps.write(bytes([25, 0, 0, 0, 50]))
    for index in range(2):
        EthernetPorts(card.net, card.mgmt).configure(with_port(port=index).port(index))
    assert [port.pause.read().quanta for port in card.net.port] == [50, 100]
