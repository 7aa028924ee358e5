"""The daemon's handshake against OpenSSL's client, and what it then tells hardware."""

import gc
import logging
from collections import Counter, deque
from itertools import count
from random import Random
from unittest.mock import create_autospec

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from OpenSSL import SSL
from scapy.layers.inet import IP, TCP

from fakes import CONN, NQN, RegisterFile, TransportBench, mapped, with_port
from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.config.credentials import Host, Psk, Tls
from nvbridge.config.model import Listener
from nvbridge.hw.registers import nvme_tcp as framing_registers
from nvbridge.hw.registers import tcp as tcp_registers
from nvbridge.hw.registers.tls import Command, CommandOp, FaultCause
from nvbridge.net.engine import TcpEngine
from nvbridge.net.path_mtu import PathMtus
from nvbridge.net.paths import Paths
from nvbridge.net.tcp import Sender
from nvbridge.net.tls_engine import TrafficKey
from nvbridge.net.tls_handshake import Handshake
from nvbridge.net.tls_keys import Direction
from nvbridge.transports import nvme_tls, tcp_server
from nvbridge.transports.nvme_tcp import NvmeTcp
from nvbridge.transports.tcp_server import TcpServer
from support import host, nvme, tls
from support.network import Nic, TcpConnection

KEY = tls.key(1)


class TlsRegisters(RegisterFile):
    """Keeps the commands in their order, each key with its command, and the queue of faults."""

    def __init__(self):
        super().__init__()
        self.words[self.card.mgmt.transports.address] = 0b1111
        self.commands, self.keys, self.faults = [], {}, deque()

    def read(self, address):
        if address == self.card.tls.fault.address:
            return self.faults[0] if self.faults else 0
        return super().read(address)

    def write(self, address, value):
        super().write(address, value)
        block = self.card.tls
        if address == block.fault_pop.address:
            self.faults.popleft()
        elif address == block.command.address:
            command = Command(value)
            op, key = CommandOp(command.op).name, block.key.read(16 << command.aes_256)
            self.commands.append(op)
            self.keys[op] = key, block.iv.read(), block.hash_key.read(), block.first_record.read()
        for name, registers in (("nvme_tcp", framing_registers), ("tcp", tcp_registers)):
            is_command = address == getattr(self.card, name).command.address
            if is_command and registers.Command(value).op == registers.CommandOp.OPEN:
                self.commands.append(name)


class Bench(TransportBench):
    """It is also the cable of its hosts."""

    def __init__(self, folder, key=KEY):
        super().__init__()
        self.folder, self.bus = folder, TlsRegisters()
        self.failures = self.fabric.tls_failures = Counter()
        self.config = with_port(mapped(hosts=[nvme.HOST]), ips=["192.0.2.1/24"], mtu=9000)
        paths = create_autospec(Paths, instance=True)
        paths.load.return_value = bytes(6), None
        self.paths, engine = paths, TcpEngine(self.bus.card, paths, BOARD)
        sender = Sender(self.ip, self.clock.scheduler, BOARD, PathMtus(self.clock.scheduler))
        self.transport = server = TcpServer(sender, engine, self.fabric, Random(1))
        server.dialects += [NvmeTcp(server), nvme_tls.NvmeTls(server)]
        self.give(key)
        self.nic = self.host("192.0.2.2")

    def host(self, ip):
        nic = Nic(self, ip)
        nic._bridge_mac = self.config.port(0).mac
        return nic

    def give(self, key, **more):
        psk = Psk(key_file=tls.key_file(self.folder, key), **more)
        self.change(hosts=[Host(nqn=nvme.HOST, psk=psk)])

    def change(self, **settings):
        self.config = self.config.with_subsystem(self.config.subsystem(NQN).replace(**settings))
        self.set_port()

    def send(self, frame):
        self.ethernet.inbound.append(frame)
        self.ip.poll()

    def receive(self):
        if not self.ethernet.sent:
            self.clock.run(MILLISECOND)
        return self.ethernet.sent.pop(0) if self.ethernet.sent else None

    def queue(self, key=KEY, subnqn=NQN, initialise=True, **options):
        return host.Queue(
            self.nic, initialise=initialise, stream=tls.stream(key, subnqn, **options)
        )

    @property
    def link(self):
        return self.fabric.attach.call_args.args[0]

    def fault(self, cause):
        self.bus.faults.append(1 << 31 | cause << 16 | CONN)
        self.transport.poll()

    def assert_refused(self, cause):
        assert self.failures == {cause: 1}
        assert not self.bus.commands
        self.fabric.attach.assert_not_called()
        self.queue()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def hello(key=KEY):
    return tls.Client(*tls.credentials(key, NQN)).step()


@pytest.mark.parametrize("length", [32, 48])
@pytest.mark.parametrize("transform", [True, False])
@pytest.mark.parametrize(("version", "compat"), [(0, False), (0, True), (1, False), (1, True)])
def test_hardware_gets_the_keys_of_each_kind_of_host(tmp_path, length, transform, version, compat):
    bench = Bench(tmp_path, key := tls.key(2, length, transform))
    client = bench.queue(key, version=version, compat=compat).tcp.client
    assert bench.bus.commands == ["nvme_tcp", "SEAL", "OPEN", "tcp"]
    for op, side in (("SEAL", b"SERVER"), ("OPEN", b"CLIENT")):
        aes, iv = client.traffic_key(side)
        h = Cipher(algorithms.AES(aes), modes.ECB()).encryptor().update(bytes(16))
        assert bench.bus.keys[op] == (aes, iv, h, 1)
    cipher = tls.SUITES[length][1]
    assert client.ssl.get_cipher_name() == cipher
    assert dict(bench.link.record().tls) == {"hostnqn": nvme.HOST, "subnqn": NQN, "cipher": cipher}


def test_the_daemon_keeps_no_key_after_the_hand_over(bench):
    gc.collect()
    gc.disable()
    try:
        bench.queue()
        assert not [x for x in gc.get_objects() if type(x) in (Handshake, Direction, TrafficKey)]
    finally:
        gc.enable()


@pytest.mark.parametrize(("size", "padding", "records"), [(1, 0, 128), (50, 3, 3), (128, 20000, 1)])
def test_an_ic_req_may_be_cut_and_padded(bench, size, padding, records):
    bench.queue(cut=lambda: size, pad=lambda: padding)
    assert (bench.bus.keys["OPEN"][-1], bench.bus.keys["SEAL"][-1]) == (records, 1)


@pytest.mark.parametrize("groups", [b"P-384", b"ffdhe3072", b"ffdhe8192:P-256"])
def test_other_groups_work_also_after_a_retry_and_in_small_segments(bench, groups):
    bench.nic.mtu = 296  # It checks the size of each packet.
    client = bench.queue(groups=groups, options=[("MSS", 256)]).tcp.client
    assert client.ssl.get_group_name().endswith(groups.decode()[-3:] + "r1" * (b"P-" in groups))


@pytest.mark.parametrize("lost", range(1, 5))
def test_the_handshake_survives_a_lost_segment(bench, lost):
    bench.nic.bridge_mac()
    numbers = count()
    bench.nic.lose = lambda packet: "TCP" in packet and next(numbers) == lost
    bench.queue(groups=b"ffdhe8192:P-256")
    assert next(numbers) > lost + 1
    assert not bench.failures


def test_a_client_hello_may_span_records(bench):
    client = tls.Client(*tls.credentials(KEY, NQN))
    body, tcp = client.step()[5:], TcpConnection(bench.nic)
    parts = body[:2], body[2:100], body[100:]
    tcp.send(b"".join(b"\x16\x03\x01" + len(x).to_bytes(2, "big") + x for x in parts))
    bench.nic.wait(lambda: tcp.received)
    client.step(tcp.received)
    assert client.is_done


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"key": tls.key(9)}, "wrong_key"),
        ({"key": tls.key(9), "version": 0}, "wrong_key"),
        ({"key": tls.key(1, 48)}, "wrong_key"),
        ({"hostnqn": f"{nvme.HOST}2"}, "unknown_identity"),
        ({"subnqn": f"{NQN}2"}, "unknown_identity"),
        ({"subnqn": f"{NQN} and more"}, "unknown_identity"),
        ({"subnqn": f"{NQN}\x1b[2J"}, "unknown_identity"),
        ({"groups": b"ffdhe8192"}, "bad_handshake"),
    ],
)
def test_a_wrong_key_or_identity_gets_an_alert(bench, caplog, options, cause):
    with pytest.raises(SSL.Error, match="alert"):
        bench.queue(**options)
    (said,) = caplog.messages
    assert said.isprintable() and KEY[16:40] not in said
    bench.assert_refused(cause)


def test_a_key_is_only_for_its_subsystems_listeners_and_for_discovery(bench):
    with pytest.raises(SSL.Error):
        bench.queue(service=8009)
    assert bench.failures == {"unknown_identity": 1}
    bench.queue(subnqn=nvme.DISCOVERY, service=8009)
    assert bench.link.tls.subnqn == nvme.DISCOVERY


def test_a_file_is_read_for_each_handshake(bench, caplog):
    (bench.folder / "host.psk").unlink()
    with pytest.raises(SSL.Error):
        bench.queue()
    assert "host.psk: No such file" in caplog.text
    tls.key_file(bench.folder, KEY)
    bench.assert_refused("key_file")


@pytest.mark.parametrize("version", [0, 1])
def test_an_old_key_holds_until_its_time(bench, version):
    old = {"key_file": tls.key_file(bench.folder, KEY, "old.psk")}
    bench.give(tls.key(2), old=old | {"until": "2999-01-01T00:00:00Z"})
    for key in (KEY, tls.key(2)):
        bench.queue(key, version=version)
    bench.give(tls.key(2), old=old | {"until": "2020-01-01T00:00:00Z"})
    with pytest.raises(SSL.Error):
        bench.queue(version=version)
    assert bench.failures == {"wrong_key": 1}


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (lambda: b"\x16\x03\x01\x40\x00", "too_long"),
        (lambda: b"\x16\x03\x01\x00\x00" * 40, "too_long"),
        (lambda: b"\x16\x03\x01\x00\x08\x01\x00\x00\x04junk", "bad_handshake"),
        (lambda: b"\x16\x03\x01\x00\x01\x01\x17\x03\x03\x00\x00", "bad_handshake"),
        (lambda: b"\x16\x03\x01\x00\x01\x01" + host.ic_req(), "bad_header"),
    ],
)
def test_a_malformed_handshake_is_closed(bench, sent, cause):
    (tcp := TcpConnection(bench.nic)).send(sent())
    tcp.wait_closed()
    bench.assert_refused(cause)


def test_no_damaged_client_hello_opens_a_connection_or_harms_the_daemon(bench):
    random, good = Random(1), hello()
    for _ in range(25):
        damaged = bytearray(good)
        damaged[random.randrange(3, len(good))] ^= random.randrange(1, 256)
        TcpConnection(bench.nic).send(bytes(damaged))
    bench.clock.run(BOARD.connect_us + SECOND)
    assert bench.failures.total() == 25
    assert not bench.bus.commands


@pytest.mark.parametrize("length", [3, 100, None])
def test_a_stalled_handshake_is_reset(bench, length):
    (tcp := TcpConnection(bench.nic)).send(hello()[:length])
    bench.clock.run(BOARD.connect_us + 1)
    bench.nic.wait(lambda: tcp.was_reset)
    bench.assert_refused("stalled")


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        (lambda _: host.ic_req(), "bad_header"),
        (lambda stream: stream.seal(host.ic_req())[:-4] + bytes(4), "bad_tag"),
        (lambda _: b"\x17\x03\x03\x00\x00", "bad_tag"),
        (lambda stream: stream.seal(b"\x18\0\0\1\0", tls.HANDSHAKE), "not_data"),
        (lambda stream: stream.seal(b"", 0), "not_data"),
        (lambda stream: stream.seal(host.ic_req() + b"\4"), "bad_ic_req"),
        (lambda stream: b"".join(stream.seal(b"") for _ in range(300)), "too_long"),
        (lambda stream: stream.seal(host.ic_req(), padding=tls.MAX_RECORD - 127), "too_long"),
    ],
)
def test_what_comes_in_place_of_an_ic_req_is_refused(bench, sent, cause):
    stream = bench.queue(initialise=False).tcp
    stream.raw.send(sent(stream))
    stream.raw.wait_closed()
    assert stream.raw.received == b""
    bench.assert_refused(cause)


def test_a_wrong_ic_req_gets_a_sealed_termination_request(bench):
    queue = bench.queue(initialise=False)
    queue.send(host.ic_req(pfv=1))
    with pytest.raises(host.TerminatedError, match="FES 6, FEI 8"):
        queue.receive()
    bench.assert_refused("bad_ic_req")


def test_plain_text_ends_at_a_listener_where_every_subsystem_requires_tls(bench):
    bench.change(tls_only=[Listener()])
    with pytest.raises(ConnectionResetError):
        host.Queue(bench.nic)
    bench.assert_refused("plain_text")
    host.Queue(bench.nic, service=8009)
    bench.config = mapped(bench.config, nqn=f"{NQN}2", shared=True, keep_data=True)
    bench.set_port()
    host.Queue(bench.nic)
    assert bench.link.tls is None


def test_a_plain_connection_is_cleared_before_it_opens_and_has_no_tls_fault(bench):
    host.Queue(bench.nic)
    assert bench.bus.commands == ["nvme_tcp", "CLEAR", "tcp"]
    bench.fault(FaultCause.BAD_TAG)
    assert not (bench.link.closing or bench.failures or bench.bus.faults)


@pytest.mark.parametrize("cause", FaultCause)
def test_a_fault_closes_its_connection_and_is_counted(bench, caplog, cause):
    raw = bench.queue().tcp.raw
    with caplog.at_level(logging.WARNING):
        bench.fault(cause)
    raw.wait_closed()
    is_ordinary = cause == FaultCause.ALERT
    assert bench.failures == ({} if is_ordinary else {cause.name.lower(): 1})
    assert len(caplog.messages) == (not is_ordinary)
    bench.clock.run(SECOND)
    assert bench.bus.commands[-1] == "CLEAR"


def test_no_plain_termination_request_follows_the_hand_over(bench):
    raw = bench.queue().tcp.raw
    bench.transport.close(bench.link, "a PDU was wrong", b"a termination request")
    raw.wait_closed()
    assert raw.finished and raw.received == b""


def test_keys_go_after_the_last_command_and_a_late_fault_with_them(bench):
    def detach(_):
        yield SECOND
        assert "CLEAR" not in bench.bus.commands
        bench.bus.faults.append(1 << 31 | FaultCause.UNFINISHED << 16 | CONN)

    bench.queue()
    bench.fabric.detach.side_effect = detach
    bench.link.close("a test")
    bench.clock.run(2 * SECOND)
    assert bench.bus.commands[-1] == "CLEAR"
    bench.queue()
    bench.transport.poll()
    assert not (bench.link.closing or bench.failures)


@pytest.mark.parametrize("live", [True, False])
def test_the_next_daemon_knows_a_tls_connection_and_clears_it_only_when_it_ends(bench, live):
    bench.queue()
    record, successor = bench.link.record(), Bench(bench.folder)
    successor.paths.adopt.return_value = live
    link = successor.transport.adopt(CONN, record)
    successor.clock.run(SECOND)
    assert (link.live, link.record(), successor.bus.commands) == (live, record, [])
    link.close("a test")
    successor.clock.run(SECOND)
    assert successor.bus.commands == ["CLEAR"]


def test_the_key_limit_follows_the_configuration(bench):
    assert bench.bus.card.tls.key_limit.read().bytes_log2 == 50
    bench.transport.apply(bench.config.replace(tls=Tls(strict_key_limit=True)))
    assert bench.bus.card.tls.key_limit.read().bytes_log2 == 38


def test_a_flood_of_handshakes_is_bounded_and_another_address_goes_first(bench, monkeypatch):
    monkeypatch.setattr(nvme_tls, "MAX_WAITING", 20)
    flooder, replayed = bench.host("192.0.2.3"), hello()
    flood = [TcpConnection(flooder) for _ in range(25)]
    honest = TcpConnection(bench.nic)
    for each in (*flood, honest):
        each.send(replayed)
    assert bench.failures == {"busy": 5}
    answered = []
    while honest.port not in answered:
        bench.clock.run(1)
        hellos = [x["TCP"].dport for x in bench.sent() if bytes(x["TCP"].payload)[:1] == b"\x16"]
        assert len(hellos) <= 1
        answered += hellos
    assert len(answered) == 2


@pytest.mark.parametrize("addresses", [1, 20])
def test_a_flood_of_connections_does_not_push_out_a_slow_handshake(bench, monkeypatch, addresses):
    """One address that completes them, or many that are forged and so only send SYNs."""
    monkeypatch.setattr(tcp_server, "MAX_HANDSHAKES", 8)
    monkeypatch.setattr(tcp_server, "FAIR_HANDSHAKES", 2)
    queue, flooder = bench.queue(initialise=False), bench.host("192.0.2.3")
    for number in range(20):
        if addresses == 1:
            TcpConnection(flooder).send(hello()[:50])
        else:
            bench.deliver(IP(src=f"192.0.2.{10 + number}", dst="192.0.2.1") / TCP(dport=4420))
    assert len(bench.transport._handshakes) == bench.transport._handshakes_of.total() == 8
    queue.tcp.send(host.ic_req())
    assert queue.read_pdu()[0] == host.IC_RESP


def test_a_bitstream_without_tls_says_why_it_resets_a_handshake(bench, caplog):
    del bench.transport.dialects[1]
    with pytest.raises(ConnectionResetError):
        bench.queue()
    assert "it asks for TLS" in caplog.text


def test_a_key_that_changes_before_icreq_is_refused(tmp_path):
    bench = Bench(tmp_path)
    queue = bench.queue(initialise=False)
    bench.give(tls.key(2))
    queue.send(host.ic_req())
    queue.tcp.raw.wait_closed()
    assert bench.failures == {"wrong_key": 1} and not bench.bus.commands
