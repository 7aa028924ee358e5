"""Announcements, address conflicts, and next hops that change or are forged."""

from ipaddress import IPv4Address
from types import SimpleNamespace

import pytest
from scapy.layers.inet import ICMP, IP
from scapy.layers.l2 import ARP, Dot1Q, Ether

from fakes import PEER_MAC, ROUTER_MAC, TransportBench
from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.net.frames import Station
from nvbridge.net.ip import Route
from nvbridge.net.links import watch_links

OURS, HOST, GATEWAY, DISTANT = "192.0.2.1", "192.0.2.2", "192.0.2.254", "198.51.100.9"
BROADCAST, OTHER_MAC = "ff:ff:ff:ff:ff:ff", "06:00:00:00:00:66"


class Link:
    def __init__(self, remote, mac):
        self.route = Route(0, 0, IPv4Address(OURS), IPv4Address(remote))
        self.mac, self.moves = bytes.fromhex(mac.replace(":", "")), []

    def move(self, mac):
        self.mac = mac
        self.moves.append(mac.hex(":"))


class Bench(TransportBench):
    """One connection to a host on the link, and one through the gateway."""

    def __init__(self):
        super().__init__()
        self.links = self.near, self.far = [Link(HOST, PEER_MAC), Link(DISTANT, ROUTER_MAC)]
        self.timeouts, self.owners = 0, {HOST: [PEER_MAC], GATEWAY: [ROUTER_MAC]}
        self.transport = SimpleNamespace(
            apply=lambda _: None, connections=lambda: self.links, timeouts=lambda: self.timeouts
        )
        self.set_port()
        self.clock.scheduler.spawn(self.next_hops.watch())
        self.run(5 * SECOND)

    def run(self, duration_us, meanwhile=None):
        """Let the `owners` answer ARP. Return the requests that they saw, and all other frames."""
        seen = []
        for _ in range(duration_us // (50 * MILLISECOND)):
            frames = self.deliver(meanwhile, OTHER_MAC) if meanwhile else []
            self.clock.run(50 * MILLISECOND)
            for frame in frames + self.sent():
                seen += [frame, *self.answer(frame)]
        return seen

    def answer(self, frame):
        for mac in self.owners.get(frame.pdst, ()) if ARP in frame else ():
            if frame.dst in (mac, BROADCAST):
                yield from self.deliver(ARP(op=2, hwsrc=mac, psrc=frame.pdst, pdst=OURS), mac)


@pytest.fixture
def bench():
    return Bench()


def announcement(ip, mac):
    return ARP(op=1, hwsrc=mac, hwdst="00:00:00:00:00:00", psrc=ip, pdst=ip)


def test_a_new_address_is_announced_at_once_and_again_after_two_seconds(bench):
    bench.claims()
    bench.set_port(ips=[f"{OURS}/24", "192.0.2.7/24"])
    first, probe = bench.claims()
    mac = bench.config.ports[0].mac_bytes.hex(":")
    assert bytes(first) == bytes(Ether(src=mac, dst=BROADCAST) / announcement("192.0.2.7", mac))
    assert (probe.dst, probe.op, probe.psrc, probe.pdst) == (BROADCAST, 1, "0.0.0.0", "192.0.2.7")
    bench.clock.run(2 * SECOND - 1)
    assert bench.claims() == []
    bench.clock.run(60 * SECOND)
    assert bench.claims() == [first, probe]


@pytest.mark.parametrize(("change", "count"), [({"mtu": 9000}, 0), ({"vlan": 7}, 4)])
def test_only_a_change_that_neighbours_must_know_of_is_announced(bench, change, count):
    bench.claims()
    bench.set_port(ips=[f"{OURS}/24"], **change)
    bench.clock.run(60 * SECOND)
    claims = bench.claims()
    assert len(claims) == count
    assert all((Dot1Q in each and each[Dot1Q].vlan) == change.get("vlan", 0) for each in claims)


def test_a_new_mac_address_is_announced(bench):
    bench.claims()
    bench.ip.configure([bench.config.ports[0].replace(mac="02:00:00:00:00:99")])
    assert [each.hwsrc for each in bench.claims()] == ["02:00:00:00:00:99"] * 2


def test_an_address_that_is_removed_is_announced_no_more(bench):
    bench.set_port(ips=[f"{OURS}/24", "192.0.2.7/24"])
    bench.set_port(ips=[f"{OURS}/24"])
    bench.claims()
    bench.clock.run(60 * SECOND)
    assert bench.claims() == []


def test_a_link_that_comes_up_is_announced(bench):
    problem = "no alignment"
    bench.clock.scheduler.spawn(watch_links(lambda _: problem, lambda: 2, bench.ip.announce))
    bench.claims()
    bench.clock.run(5 * SECOND)
    assert bench.claims() == []
    problem = None
    bench.clock.run(60 * SECOND)
    assert [each.psrc for each in bench.claims()] == [OURS, "0.0.0.0"] * 2


@pytest.mark.parametrize(
    "conflict",
    [
        announcement(OURS, OTHER_MAC),
        ARP(op=2, hwsrc=OTHER_MAC, psrc=OURS, pdst="0.0.0.0"),
        ARP(op=1, hwsrc=OTHER_MAC, psrc=OURS, pdst=HOST),
    ],
    ids=["announcement", "answer to the probe", "request"],
)
def test_a_conflict_is_reported_and_defended_once_in_ten_seconds(bench, caplog, conflict):
    bench.claims()
    bench.run(15 * SECOND, meanwhile=conflict)
    assert caplog.messages == [f"{OTHER_MAC} also uses {OURS}, an address of port 0"] * 2
    assert [(each.psrc, each.pdst) for each in bench.claims()] == [(OURS, OURS)] * 2


def test_our_own_announcement_and_another_vlans_are_no_conflict(bench, caplog):
    bench.deliver(announcement(OURS, bench.config.ports[0].mac_bytes.hex(":")))
    bench.deliver(Dot1Q(vlan=7) / announcement(OURS, OTHER_MAC))
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("sender", "target", "known", "learnt"),
    [
        (HOST, OURS, False, True),
        (HOST, "192.0.2.77", True, True),
        (HOST, "192.0.2.77", False, False),
        (DISTANT, OURS, False, False),
        ("0.0.0.0", OURS, False, False),
    ],
)
def test_a_request_teaches_its_sender_and_is_left_to_hardware(sender, target, known, learnt):
    bench = TransportBench()
    bench.ip.configure(bench.config.ports)
    station = Station(0, 0, IPv4Address(sender))
    if known:
        bench.ip.neighbours.remember(station, bytes([6] * 6))
    bench.claims()
    assert bench.deliver(ARP(op=1, hwsrc=OTHER_MAC, psrc=sender, pdst=target)) == []
    assert bench.claims() == []
    assert (bench.ip.neighbours.mac(station) or b"").hex(":") == (OTHER_MAC if learnt else "")


def test_connections_that_are_answered_cause_no_requests(bench):
    assert bench.run(20 * SECOND) == []


def test_a_time_out_asks_each_next_hop_once_and_nobody_else(bench):
    bench.timeouts += 1
    asked = [(each.dst, each.pdst) for each in bench.run(10 * SECOND)]
    assert sorted(asked) == [(PEER_MAC, HOST), (ROUTER_MAC, GATEWAY)]


def test_a_gateway_that_changes_without_a_word_is_found_after_a_time_out(bench):
    bench.owners[GATEWAY] = [OTHER_MAC]
    bench.timeouts += 1
    bench.run(BOARD.watch_us + 4 * BOARD.neighbour_us)
    assert (bench.near.moves, bench.far.moves) == ([], [OTHER_MAC])


def test_a_gateway_that_changes_without_a_word_is_found_for_a_newcomer(bench):
    bench.links.clear()
    bench.owners[GATEWAY] = [OTHER_MAC]
    seen = bench.run(2 * SECOND, meanwhile=IP(src=DISTANT, dst=OURS) / ICMP())
    assert [each.dst for each in seen if ICMP in each][-1] == OTHER_MAC
    assert sum(ARP in each for each in seen) == 1


def test_a_router_that_sends_with_another_address_is_asked_once_a_second_at_most(bench):
    seen = bench.run(5 * SECOND, meanwhile=IP(src=DISTANT, dst=OURS) / ICMP())
    assert {each.dst for each in seen if ICMP in each} == {ROUTER_MAC}
    assert sum(ARP in each for each in seen) <= 5
    assert bench.far.moves == []


def test_a_neighbour_that_announces_its_move_takes_its_connections_along(bench):
    bench.owners[HOST] = [OTHER_MAC]
    bench.ethernet.inbound.append(bytes(Ether(src=OTHER_MAC) / announcement(HOST, OTHER_MAC)))
    bench.ip.poll()
    bench.run(4 * BOARD.neighbour_us)
    assert (bench.near.moves, bench.far.moves) == ([OTHER_MAC], [])


def test_a_new_gateway_in_the_configuration_takes_over_the_connections(bench):
    bench.owners["192.0.2.253"] = [OTHER_MAC]
    bench.set_port(gateway="192.0.2.253")
    bench.run(4 * BOARD.neighbour_us)
    assert (bench.near.moves, bench.far.moves) == ([], [OTHER_MAC])


@pytest.mark.parametrize(
    "forgery",
    [
        announcement(HOST, OTHER_MAC),
        announcement(GATEWAY, OTHER_MAC),
        ARP(op=2, hwsrc=OTHER_MAC, psrc=HOST, pdst=OURS),
        ARP(op=2, hwsrc=OTHER_MAC, psrc=GATEWAY, pdst=OURS),
        ARP(op=1, hwsrc=OTHER_MAC, psrc=HOST, pdst=OURS),
        IP(src=HOST, dst=OURS) / ICMP(),
    ],
    ids=lambda packet: packet.summary(),
)
def test_no_claim_moves_a_connection_while_its_next_hop_answers(bench, forgery):
    bench.owners = {ip: [*macs, OTHER_MAC] for ip, macs in bench.owners.items()}
    seen = bench.run(3 * SECOND, meanwhile=forgery)
    assert (bench.near.moves, bench.far.moves) == ([], [])
    assert 0 < sum(ARP in each for each in seen) <= 3 * SECOND // BOARD.neighbour_us
    bench.run(SECOND)
    assert bench.run(5 * SECOND) == []


@pytest.mark.parametrize(
    "claim",
    [
        announcement(HOST, OTHER_MAC),
        ARP(op=2, hwsrc=OTHER_MAC, psrc=HOST, pdst="192.0.2.77"),
        ARP(op=2, hwsrc=BROADCAST, psrc=HOST, pdst=OURS),
        ARP(op=1, hwsrc=OTHER_MAC, psrc=HOST, pdst=OURS),
    ],
    ids=["stale announcement", "reply to another", "no station's address", "request"],
)
def test_a_silent_next_hop_is_left_only_for_a_station_that_answers_us(bench, claim):
    del bench.owners[HOST]
    bench.timeouts += 1
    bench.run(3 * SECOND, meanwhile=claim)
    assert bench.near.moves == []


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_flood_of_answers_that_crowds_out_the_true_one_moves_nothing(bench, has_moved):
    def lose(frame):
        bench.ethernet.dropped += 1
        return ()

    if has_moved:
        bench.owners[GATEWAY] = [OTHER_MAC]
    bench.answer = lose
    bench.run(3 * SECOND, meanwhile=ARP(op=2, hwsrc=OTHER_MAC, psrc=GATEWAY, pdst=OURS))
    assert bench.far.moves == []
    del bench.answer
    bench.run(3 * SECOND)
    assert bench.far.moves == [OTHER_MAC] * has_moved
    assert bench.run(5 * SECOND) == []


def test_a_host_with_two_interfaces_keeps_each_connection_on_its_own(bench):
    """Linux answers for each of its addresses on every interface."""
    second = Link(HOST, OTHER_MAC)
    bench.links.append(second)
    bench.owners[HOST].append(OTHER_MAC)
    bench.timeouts += 1
    assert len(bench.run(10 * SECOND)) == 3
    assert (bench.near.moves, second.moves) == ([], [])
