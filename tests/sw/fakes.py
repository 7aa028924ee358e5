"""Stand-ins for the card, for what tests/system cannot reach: chosen times and rare states."""

from collections import defaultdict, deque
from functools import cached_property
from random import Random
from types import SimpleNamespace
from unittest.mock import create_autospec

from scapy.layers.inet6 import ICMPv6ND_NS, IPv6
from scapy.layers.l2 import ARP, Ether

from nvbridge.base.scheduler import Scheduler
from nvbridge.base.timing import BOARD
from nvbridge.config import edits
from nvbridge.config.disks import Disk, Disks
from nvbridge.config.model import Config
from nvbridge.config.ports import PortRequest, set_port
from nvbridge.config.volumes import SsdDevice
from nvbridge.hw.registers import Registers
from nvbridge.net.ip import IpStack
from nvbridge.net.next_hops import NextHops
from nvbridge.nvmf.fabric import Fabric

MIB = 1 << 20
NQN = "nqn.2025-01.org.example:disk"
PEER_MAC, ROUTER_MAC = "06:00:00:00:00:02", "06:00:00:00:00:fe"
CONN = 5


class Clock:
    """The time functions of a bus, with a scheduler that runs on them."""

    def __init__(self):
        self.time_us = 0
        self.scheduler = Scheduler(self)

    def now_us(self):
        return self.time_us

    def sleep_us(self, duration_us):
        self.time_us += duration_us

    def run(self, duration_us):
        end = self.time_us + duration_us
        while self.time_us < end:
            self.sleep_us(self.scheduler.idle_us(end - self.time_us))
            self.scheduler.refresh()
            self.scheduler.run_due()


class RegisterFile:
    """A bus whose registers keep what is written."""

    def __init__(self):
        self.card = Registers(self)
        self.words = defaultdict(int, {self.card.mgmt.transports.address: 0b111})

    def read(self, address):
        return self.words[address]

    def write(self, address, value):
        self.words[address] = value

    def read_block(self, address, length):
        words = map(self.read, range(address, address + length, 4))
        return b"".join(word.to_bytes(4, "little") for word in words)

    def write_block(self, address, data):
        for at in range(0, len(data), 4):
            self.write(address + at, int.from_bytes(data[at : at + 4], "little"))


class FakeEthernet:
    def __init__(self):
        self.inbound, self.sent = deque(), []
        self.claims = []  # The announcements, probes and MLD reports, which are not in `sent`.
        self.dropped = 0

    def frames_lost(self):
        return self.dropped

    def configure(self, port):
        pass

    def turn_off(self, index):
        pass

    def receive(self):
        while self.inbound:
            yield 0, self.inbound.popleft()

    def send(self, port, frame):
        arp = Ether(frame).getlayer(ARP) if b"\x08\x06" in frame[12:18] else None
        is_claim = arp and arp.psrc in (arp.pdst, "0.0.0.0")
        if frame[:2] == b"\x33\x33":
            is_claim = ICMPv6ND_NS not in (packet := Ether(frame)) or packet[IPv6].src == "::"
        (self.claims if is_claim else self.sent).append(frame)


class TransportBench:
    """What surrounds a transport: the real IP stack below it, and a mock of the fabric above."""

    def __init__(self):
        self.clock, self.ethernet = Clock(), FakeEthernet()
        self.ip = IpStack(self.ethernet, self.clock.scheduler)
        self.fabric = create_autospec(Fabric, instance=True)
        self.fabric.attach.return_value = CONN
        self.fabric.detach.return_value = ()
        self.config = with_port(mapped(), ips=["192.0.2.1/24"], gateway="192.0.2.254")

    @cached_property
    def next_hops(self):
        return NextHops(self.ip, [self.transport], self.clock.scheduler, BOARD)

    def set_port(self, **request):
        self.config = with_port(self.config, **request)
        self.ip.configure(self.config.ports)
        self.transport.apply(self.config)
        self.next_hops.follow_routes()

    def sent(self):
        frames, self.ethernet.sent = self.ethernet.sent, []
        return [Ether(frame) for frame in frames]

    def claims(self):
        frames, self.ethernet.claims = self.ethernet.claims, []
        return [Ether(frame) for frame in frames]

    def deliver(self, packet, mac=PEER_MAC):
        self.ethernet.inbound.append(bytes(Ether(src=mac, dst="02:00:00:00:00:00") / packet))
        self.ip.poll()
        return self.sent()


def disk(serial="A", size=64 * MIB, block_size=512):
    return Disk(f"ssd{serial}", SsdDevice(serial=serial), size, block_size)


def mapped(config=None, of=None, nqn=NQN, **request):
    """Return the configuration after one more `map`; for any host unless some are named."""
    config, of = config or Config(), of or disk()
    request.setdefault("any_host", "hosts" not in request)
    random = Random(repr(config))
    request = edits.MapRequest(device=of.name, nqn=nqn, **request)
    return edits.map_volume(config, request, Disks([of]), random)[0].config


def with_port(config=None, **request):
    request = PortRequest(**{"port": 0, **request})
    return set_port(config or Config(), request, Random(1))


def one_core(tables):
    """Return what stands for all cores, given the mock of the only one."""
    shared = ("meter", "store_namespace", "namespace_in_flight")
    return SimpleNamespace(tables=lambda: [tables], **{x: getattr(tables, x) for x in shared})
