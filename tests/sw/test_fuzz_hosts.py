"""Damaged messages from hosts, many on one daemon: it carries on, and keeps nothing of them."""

import gc
import itertools
from collections import Counter
from ipaddress import ip_address
from random import Random

import pytest
from scapy.layers.inet import ICMP, IP, TCP
from scapy.layers.inet6 import ICMPv6EchoRequest, ICMPv6MLQuery
from scapy.layers.l2 import ARP, Dot1Q, Ether

import test_controllers
import test_ipv6
import test_mpa
import test_rdma_cm
from fakes import NQN, PEER_MAC
from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.net import lldp as agent
from nvbridge.net import neighbours
from nvbridge.net.tcp import Opening
from nvbridge.wire import inet
from nvbridge.wire.inet import Ipv4, Tcp, TcpFlag
from support import cm, fuzz, iwarp, lldp, nvme
from support.host import ic_req
from support.network import advertisement, solicitation

HOUR = 3600 * SECOND
ETHERNET = Ether(src=PEER_MAC, dst="02:00:00:00:00:00")
TO_BRIDGE = IP(src="192.0.2.2", dst="192.0.2.1")
ETHERNET_HEADER = bytes(ETHERNET / TO_BRIDGE)[: len(ETHERNET)]
TCP_AT = len(ETHERNET_HEADER) + Ipv4.size()
HEADERS = TCP_AT + Tcp.size()


def feed(bench, frame):
    """Return the answers. Unlike `deliver`, this does not wait for scapy."""
    bench.ethernet.sent = []
    bench.ethernet.inbound.append(frame)
    bench.ip.poll()
    return bench.ethernet.sent


def in_ip(protocol, payload, header=bytes(TO_BRIDGE)):
    ip = Ipv4.parse(header)
    ip.protocol, ip.total_length = protocol, Ipv4.size() + len(payload)
    return ETHERNET_HEADER + bytes(ip) + payload


def number_connections(bench):
    numbers = itertools.count()
    bench.fabric.attach.side_effect = lambda _: next(numbers) % 1024


def close_all(bench):
    """End what the damaged messages opened, and return how many connections that was."""
    for call in bench.fabric.attach.call_args_list:
        call.args[0].close("the test ends")
    bench.clock.run(HOUR)
    opened = bench.fabric.attach.call_count
    assert sorted(call.args[0] for call in bench.fabric.detach.call_args_list) == [*range(opened)]
    assert bench.clock.scheduler.idle_us(HOUR) == HOUR, "a timer is left"
    return opened


@fuzz.rounds(1000, 50_000)
def test_options_of_a_syn(rounds):
    random, bench = Random(fuzz.SEED), test_mpa.Bench()
    linux = bytes.fromhex("020405b4 0402 080a0000000100000000 01 030307")
    agreed = set()
    for port in range(1, 1 + rounds):
        options = fuzz.damaged(linux, random)[:40]
        options += bytes(-len(options) % 4)
        syn = Tcp(source_port=port, destination_port=4420, data_offset=5 + len(options) // 4)
        syn.flags = TcpFlag.SYN | random.getrandbits(2) << 6
        for answer in feed(bench, in_ip(6, bytes(syn) + options)):
            tcp = TCP(answer[TCP_AT:])
            if tcp.flags.S:
                offered = {name for name, _ in tcp.options} - {"NOP"}
                assert {"MSS"} <= offered <= {"MSS", "WScale", "SAckOK"}
                assert "SAckOK" not in offered or b"\x04\x02" in options
                assert "WScale" not in offered or b"\x03\x03" in options
                assert tcp.flags == ("SAE" if syn.flags >> 6 == 3 else "SA")
                agreed.add(frozenset(offered))
    assert len(agreed) == 4
    assert close_all(bench) == 0


@fuzz.rounds(2000, 100_000)
def test_frames_of_no_connection(rounds):
    random, bench = Random(fuzz.SEED), test_mpa.Bench()
    packets = [
        ARP(op=2, hwsrc=PEER_MAC, psrc="192.0.2.2", pdst="192.0.2.1"),
        TO_BRIDGE / ICMP() / b"ping",
        ARP(op=1, hwsrc=PEER_MAC, psrc="192.0.2.1", pdst="192.0.2.1"),
        test_mpa.port_mapper(0x04, chksum=0),
        Dot1Q(vlan=0) / TO_BRIDGE / ICMP(),
    ]
    syn = Tcp(source_port=9, destination_port=4420, data_offset=7, flags=TcpFlag.SYN)
    frames = [bytes(ETHERNET / packet) for packet in packets]
    frames.append(in_ip(6, bytes(syn) + bytes.fromhex("020405b4 01 030307")))
    answers = 0
    for _ in range(rounds):
        answers += len(feed(bench, fuzz.damaged(random.choice(frames), random, HEADERS + 8)))
        bench.clock.run(random.choice((0, 0, SECOND // 10)))
    assert answers > rounds // 20
    assert close_all(bench) == 0
    assert feed(bench, frames[1]), "a ping is no longer answered"


def summed(frame):
    """Put an ICMP checksum right, so that damage gets past it."""
    if frame[12:14] == b"\x08\x00" and frame[23:24] == b"\x01":
        return frame[:36] + inet.checksum(frame[34:36] + frame[38:]).to_bytes(2) + frame[38:]
    at = {b"\x3a": 54, b"\x00": 62}.get(frame[20:21])
    if frame[12:14] != b"\x86\xdd" or not at or len(frame) < at + 4:
        return frame
    ends = ip_address(frame[22:38]), ip_address(frame[38:54])
    right = inet.transport_checksum(
        *ends, inet.IpProtocol.ICMPV6, frame[at : at + 2] + bytes(2) + frame[at + 4 :]
    )
    return frame[: at + 2] + right.to_bytes(2) + frame[at + 4 :]


def dual_stack():
    bench = test_ipv6.with_ipv6(test_mpa.Bench())
    bench.lldp = agent.Lldp(bench.ip.frames, bench.clock.scheduler, bench.ip.drops, True)
    bench.ip.on_lldp = bench.lldp.receive
    return bench


@fuzz.rounds(3000, 100_000)
def test_frames_of_ipv6_icmp_errors_and_lldp(rounds):
    random, bench, six = Random(fuzz.SEED), dual_stack(), test_ipv6
    reports = []
    bench.ip.too_big[inet.IpProtocol.TCP] = lambda route, *_: reports.append(route.local)
    packets = [
        six.TO_US / ICMPv6EchoRequest(),
        *(six.ASKS, solicitation("::", six.LINK_LOCAL)),
        *(six.TELLS, advertisement(six.GATEWAY, PEER_MAC, six.OURS), advertisement(six.OURS, None)),
        *(six.query(), six.query(ICMPv6MLQuery), six.too_big(), six.needs_fragments()),
        six.TO_US / TCP(dport=4420),
    ]
    frames = [bytes(ETHERNET / packet) for packet in packets]
    management = lldp.tlv(8, bytes([5, 1, 192, 0, 2, 9, *bytes(6)]))
    frames.append(lldp.frame(lldp.CHASSIS, lldp.PORT, lldp.TTL, management, lldp.tlv(5, b"name")))
    answers, texts = 0, set()
    for _ in range(rounds):
        answers += len(feed(bench, summed(fuzz.damaged(random.choice(frames), random, 128))))
        texts.update(text for each in bench.lldp.neighbours(0) for text in each[:5] if text)
        bench.clock.run(random.choice((0, 0, SECOND // 10)))
    assert answers > rounds // 20
    assert set(map(str, reports)) == {six.OURS, "192.0.2.1"}
    assert len(texts) > 20 and all(map(str.isprintable, texts))
    assert close_all(bench) == 0
    assert feed(bench, frames[0]), "a ping is no longer answered"


@pytest.mark.parametrize("kind", ["solicitation", "echo", "echo from no station", "ARP", "MLD"])
def test_a_flood_from_many_addresses_fills_no_table(kind, monkeypatch):
    monkeypatch.setattr(neighbours, "MAX_NEIGHBOURS", 40)
    monkeypatch.setattr(neighbours, "MAX_RESOLVING", 10)
    bench, six = dual_stack(), test_ipv6
    bench.ethernet.send = lambda _, frame: bench.ethernet.sent.append(frame)
    echo = six.TO_US / ICMPv6EchoRequest()
    template, last_byte = {
        "solicitation": (ETHERNET / solicitation(six.HOST, six.OURS, PEER_MAC), 37),
        "echo": (ETHERNET / echo, 37),
        "echo from no station": (Ether(src="00:00:00:00:00:00", dst=PEER_MAC) / echo, 37),
        "ARP": (ETHERNET / ARP(hwsrc=PEER_MAC, psrc="192.0.2.2", pdst="192.0.2.1"), 31),
        "MLD": (ETHERNET / six.query(mrd=0), 37),
    }[kind]
    frame, table = bytearray(bytes(template)), bench.ip.neighbours
    bench.deliver(advertisement(six.GATEWAY, PEER_MAC, six.OURS))
    distant, reports = bytes(ETHERNET / six.changed(echo, six.IPv6, src=six.DISTANT)), 0
    for frame[last_byte] in range(2, 252):
        feed(bench, summed(bytes(frame)))
        bench.clock.run(MILLISECOND)
        reports += sum(each.startswith(b"\x33\x33\0\0\0\x16") for each in bench.ethernet.sent)
        if frame[last_byte] % 20 == 0:
            assert feed(bench, distant)[0][:6].hex(":") == PEER_MAC, "the gateway was forgotten"
    sizes = len(table._entries), len(table._resolving), reports
    assert sizes == {"MLD": (2, 0, 3), "echo from no station": (2, 10, 0)}.get(kind, (40, 0, 0))
    assert close_all(bench) == 0


@fuzz.rounds(150, 1000)
def test_start_ups_of_nvme_tcp_and_mpa(rounds):
    random, bench = Random(fuzz.SEED), test_mpa.Bench()
    number_connections(bench)
    start_ups = [[ic_req()], [iwarp.request(cm.nvme_data())]]
    for kind, crc in itertools.product((iwarp.RTR_SEND, iwarp.RTR_READ, iwarp.RTR_WRITE), (0, 1)):
        flags, mode = iwarp.ENHANCED | crc * iwarp.CRC, iwarp.PEER_TO_PEER | kind
        request = iwarp.request(cm.nvme_data(), flags=flags, mode=mode)
        start_ups.append([request, iwarp.fpdu(iwarp.ready_to_receive(kind), crc)])

    for port in range(2000, 2000 + rounds):
        tcp = Tcp(source_port=port, destination_port=4420, data_offset=5, flags=TcpFlag.SYN)
        tcp.seq, tcp.window = random.getrandbits(32), 0xFFFF
        (syn_ack,) = feed(bench, in_ip(6, bytes(tcp)))
        tcp.seq, tcp.ack, tcp.flags = tcp.seq + 1, Tcp.parse(syn_ack[TCP_AT:]).seq + 1, TcpFlag.ACK
        for message in fuzz.one_damaged(random.choice(start_ups), random):
            cut = random.randint(0, len(message))
            for part in message[:cut], message[cut:]:
                header = fuzz.altered(bytes(tcp), random) if random.random() < 0.1 else bytes(tcp)
                answers = feed(bench, in_ip(6, header + part))
                tcp.seq += len(part)
                tcp.ack += sum(len(answer[HEADERS:]) for answer in answers)
        bench.clock.run(random.choice((0, SECOND)))

    assert 0 < close_all(bench) < rounds
    bench.fabric.reset_mock()
    bench.tcp.reset_mock()
    gc.collect()
    openings = [each for each in gc.get_objects() if type(each) is Opening]
    assert [each.flow for each in openings if each.flow.remote_port >= 2000] == []


@fuzz.rounds(200, 1000)
def test_cm_messages(rounds):
    random, bench = Random(fuzz.SEED), test_rdma_cm.Bench()
    number_connections(bench)

    def send(mad, chance):
        frame = bytes(ETHERNET / TO_BRIDGE / mad.datagram(icrc=0))
        if random.random() < chance:
            frame = frame[:TCP_AT] + fuzz.damaged(frame[TCP_AT:], random, random.choice((64, 256)))
        return feed(bench, frame)

    for number in range(2, 2 + rounds):
        for answer in send(cm.request(number, number, 0, cm_retries=1), 0.6)[:1]:
            if cm.BTH in (frame := Ether(answer)):
                mad = cm.Mad.parse(frame)
                for attribute in random.choices(range(cm.MRA, cm.DREP + 1), k=2):
                    send(cm.answer(attribute, mad, mad.body[12:15]), 0.6)
        bench.clock.run(random.choice((0, 0, SECOND)))

    opened, commands = close_all(bench), Counter(bench.bus.commands)
    assert 0 < opened < rounds
    assert commands[test_rdma_cm.OPEN] == commands[test_rdma_cm.CLOSE] == opened


class Damaged:
    """A request whose entry or data has been altered."""

    def __init__(self, request, random):
        self.entry, self.data, self.length = request.sqe(7), request.data, request.length
        if request.data and random.random() < 0.4:
            self.data = fuzz.altered(request.data, random, 600)
        elif random.random() < 0.3:
            self.entry = fuzz.altered(self.entry, random, 8)
        else:
            self.entry = self.entry[:40] + fuzz.altered(self.entry[40:], random, 12)

    def sqe(self, _):
        return self.entry


@fuzz.rounds(40, 2000)
def test_connect_and_admin_commands(rounds):
    random, bench = Random(fuzz.SEED), test_controllers.Bench(connections=16)
    requests = [
        *(nvme.identify(cns, nsid) for cns in (0, 1, 2, 3, 5, 6, 8) for nsid in (0, 1)),
        *(nvme.get_log(lid, 512) for lid in (0, 1, 2, 3, 4, 5, 0x70)),
        *(nvme.set_feature(fid, 1) for fid in (0x06, 0x07, 0x0B, 0x0F)),
        *(nvme.Request(opcode, 0, (0x07,)) for opcode in (nvme.GET_FEATURES, nvme.ABORT)),
        *(nvme.property_set(nvme.CC, value) for value in (0, nvme.CC_ENABLE, nvme.CC_SHUTDOWN)),
        nvme.property_get(nvme.CAP),
        nvme.Request(nvme.ASYNC_EVENT),
    ]
    statuses = Counter()
    for _ in range(rounds):
        admin = bench.controller(random.choice((NQN, NQN, nvme.DISCOVERY)))
        links = [admin, test_controllers.Link(bench), test_controllers.Link(bench)]
        connects = [nvme.connect(NQN), nvme.connect(*admin.names, qid=1, cntlid=admin.cntlid)]
        admin.run(nvme.set_queue_count(2))
        for link in random.choices(links, weights=(8, 1, 1), k=25):
            request = random.choice(requests if link is admin else connects)
            if not link.closed_because and (reply := link.run(Damaged(request, random))):
                assert len(reply.data) in (0, request.length)
                statuses[reply.status] += 1
        for link in reversed(links):
            if not link.closed_because:
                link.close("the test ends")
        bench.clock.run(2 * SECOND)
        bench.tables.reset_mock()
        bench.mailbox.reset_mock()
        assert not bench.fabric.controllers
        bench.fabric.take_back(bench.fabric.lend(16))  # Raises unless all is free.
    assert statuses[nvme.SUCCESS] > rounds and len(statuses) > 4
