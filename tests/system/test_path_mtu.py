"""Hosts with jumbo frames behind a hop that carries less, in lock step."""

import itertools
from dataclasses import replace
from random import Random

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP, IP, TCP
from scapy.layers.inet6 import ICMPv6PacketTooBig, IPv6

from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.config.ports import PortRequest
from nvbridge.transports.tcp_paths import TcpPaths
from support import nvme
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController

HOSTS = {"tcp": Controller, "iwarp": IwarpController, "roce": RoceController}
BRIDGES = {4: "192.0.2.1", 6: "2001:db8::1"}
ROUTERS = {4: "192.0.2.254", 6: "2001:db8::fe"}
FAR_HOSTS = {4: "203.0.113.{}", 6: "2001:db8:5::{}"}
HEADERS = {4: 40, 6: 60}
DATA = Random(1).randbytes(8192)
TIMING = replace(
    QUICK,
    min_probe_us=MILLISECOND,
    min_rto_us=10 * MILLISECOND,
    initial_rto_us=10 * MILLISECOND,
    max_rto_us=10 * MILLISECOND,
    black_hole_us=30 * MILLISECOND,
    watch_us=SECOND,
    ssd_timeout_us=SECOND,
)
both_versions = pytest.mark.parametrize("version", [4, 6])
_numbers = itertools.count(1)


def nqn_of(transport):
    return f"nqn.2025-01.org.example:{transport}"


@pytest.fixture(scope="module")
def card():
    with LockstepCard(keeps=True) as card:
        card.start_daemon(TIMING)
        card.store.set_port(PortRequest(port=0, ips=[f"{BRIDGES[4]}/24", f"{BRIDGES[6]}/64"]))
        for gateway in ROUTERS.values():
            card.store.set_port(PortRequest(port=0, gateway=gateway))
        for ssd, transport in enumerate(HOSTS):
            card.map(f"ssd{ssd}", nqn_of(transport), transport)
        yield card


class Path:
    """A host that has written DATA. Its router drops what is over `mtu`, and may tell."""

    def __init__(self, card, transport, version):
        self.card, self.version, self.mtu, self.tells = card, version, 9000, True
        self.passed, self.dropped = [], []
        address = FAR_HOSTS[version].format(next(_numbers))
        self.nic = card.nic(address, bridge=BRIDGES[version], router=ROUTERS[version])
        self.nic.lose = self._route
        options = {"mtu": 4096} if transport == "roce" else {}
        self.controller = HOSTS[transport](self.nic, nqn_of(transport), **options)
        self.io = self.controller.io_queue()
        self.io.ok(nvme.write(0, DATA))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in reversed(self.nic.endpoints()):
            each.reset()
        self.card.run(MILLISECOND)
        self.nic.cable.close()

    def largest_in_a_read(self, queue=None):
        self.passed.clear()
        assert (queue or self.io).ok(nvme.read(0, len(DATA))).data == DATA
        return max(map(len, self.passed))

    def report(self, packet, mtu):
        if self.version == 4:
            message = IP(src=ROUTERS[4], dst=BRIDGES[4]) / ICMP(type=3, code=4, nexthopmtu=mtu)
        else:
            message = IPv6(src=ROUTERS[6], dst=BRIDGES[6]) / ICMPv6PacketTooBig(mtu=mtu)
        # IPv4's routers need quote only eight bytes after the header.
        self.nic.cable.send(
            self.nic.frame(message / bytes(packet)[: 28 if self.version == 4 else 200])
        )

    def unanswered_segment(self):
        """Return a large segment that stays in flight."""
        self.mtu, self.tells, self.dropped = 2000, False, []
        cid = self.io.submit(nvme.read(0, len(DATA)))
        self.nic.wait(lambda: self.dropped)
        self.mtu = 9000
        return self.dropped[0], cid

    def _route(self, frame):
        if TCP not in frame and BTH not in frame:
            return False
        packet = frame.payload
        if packet.dst != self.nic.ip:  # An earlier test's host.
            return True
        (self.passed if len(packet) <= self.mtu else self.dropped).append(packet)
        if len(packet) > self.mtu and self.tells:
            self.report(packet, self.mtu)
        return len(packet) > self.mtu


@both_versions
@pytest.mark.parametrize("transport", ["tcp", "iwarp"])
def test_a_routers_report_lowers_the_mss_of_all_that_go_that_way(card, transport, version, caplog):
    with Path(card, transport, version) as path:
        sibling = path.controller.io_queue()
        assert path.largest_in_a_read() > len(DATA)
        path.mtu = 1500
        assert path.largest_in_a_read() == 1500
        mss = 1500 - HEADERS[version]
        said = (
            f"{path.nic.ip}, a router carries packets of 1500 bytes at most; the MSS is now {mss}"
        )
        assert caplog.text.count(said) == 1

        path.dropped.clear()
        for queue in sibling, path.controller.io_queue():
            path.largest_in_a_read(queue)
        card.new_daemon()
        with card.daemon_stopped():
            path.largest_in_a_read()
        assert not path.dropped
        path.mtu = 1400
        assert path.largest_in_a_read() == 1400


@pytest.mark.parametrize(
    ("transport", "version", "mtu", "found"), [("tcp", 6, 1450, 1280), ("iwarp", 4, 4000, 1500)]
)
def test_a_hop_that_says_nothing_is_found(card, transport, version, mtu, found, caplog):
    with Path(card, transport, version) as path:
        path.mtu, path.tells = mtu, False
        assert path.largest_in_a_read() == found
        assert f"{path.nic.ip}, packets of 9000 bytes vanish without a word" in caplog.text


@pytest.mark.soak
def test_a_new_daemon_finds_a_black_hole_that_was_reported_to_the_last(card, monkeypatch):
    with Path(card, "tcp", 4) as path:
        reports = []
        with monkeypatch.context() as patch:
            patch.setattr(TcpPaths, "check_black_hole", lambda _, x: iter(reports.append(x) or ()))
            path.mtu, path.tells = 1500, False
            cid = path.io.submit(nvme.read(0, len(DATA)))
            path.nic.wait(lambda: reports)
        card.new_daemon()
        assert path.io.wait(cid).data == DATA
        assert path.largest_in_a_read() == 1500


@pytest.mark.soak
def test_long_packets_that_are_lost_only_for_a_while_keep_their_size(card, monkeypatch):
    with Path(card, "tcp", 4) as path:
        check, reports = TcpPaths.check_black_hole, []

        def relent(self, connection):
            reports.append(connection)
            path.mtu = 9000
            return check(self, connection)

        monkeypatch.setattr(TcpPaths, "check_black_hole", relent)
        for count in 1, 2:
            path.mtu, path.tells = 1500, False
            path.largest_in_a_read()
            card.run(2 * TIMING.black_hole_us)
            assert (len(reports), path.largest_in_a_read() > len(DATA)) == (count, True)


@both_versions
def test_a_forged_or_stale_report_changes_nothing(card, version):
    with Path(card, "tcp", version) as path:
        path.largest_in_a_read()
        acknowledged = max(path.passed, key=len)
        segment, cid = path.unanswered_segment()

        def changed(layer=TCP, **fields):
            copy = segment.copy()
            for name, value in fields.items():
                setattr(copy[layer], name, value)
            return copy

        for forged in (
            acknowledged,
            *(changed(seq=(segment.seq + by) % 2**32) for by in (-2, 20_000, 2**31)),
            changed(dport=segment.dport ^ 0x4000),
            changed(type(segment), dst=FAR_HOSTS[version].format(250)),
        ):
            path.report(forged, 1500)
        path.report(segment, 9100)
        if version == 6:
            path.report(segment, 1279)
        path.io.wait(cid)
        assert path.largest_in_a_read() > len(DATA)


@pytest.mark.parametrize(("reported", "used"), [(68, 576), (0, 1500)])
def test_an_ipv4_report_goes_no_lower_than_the_floor_and_may_lack_the_mtu(card, reported, used):
    with Path(card, "tcp", 4) as path:
        segment, cid = path.unanswered_segment()
        path.report(segment, reported)
        path.io.wait(cid)
        assert path.largest_in_a_read() == used


@both_versions
def test_for_roce_the_log_says_what_to_change(card, version, caplog):
    with Path(card, "roce", version) as path:
        path.mtu = 1500
        path.io.submit(nvme.read(0, len(DATA)))
        path.nic.wait(lambda: len(path.dropped) > 1)
        card.run(MILLISECOND)
        needed = {4: 4156, 6: 4176}[version]
        said = (
            f"1500 bytes at most, and RoCEv2 with a path MTU of 4096 needs {needed}; lower the host"
        )
        assert caplog.text.count(said) == 1
