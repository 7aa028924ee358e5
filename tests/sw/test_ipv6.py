"""IPv6 in the daemon, against scapy: neighbour discovery, MLD, ICMP and the transports' start."""

from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_NOP
from scapy.layers.inet6 import (
    HBHOptUnknown,
    ICMPv6EchoReply,
    ICMPv6EchoRequest,
    ICMPv6MLDMultAddrRec,
    ICMPv6MLDone,
    ICMPv6MLQuery,
    ICMPv6MLQuery2,
    ICMPv6MLReport,
    ICMPv6MLReport2,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6ND_RA,
    ICMPv6NDOptSrcLLAddr,
    ICMPv6PacketTooBig,
    IPv6,
    IPv6ExtHdrDestOpt,
    IPv6ExtHdrFragment,
    IPv6ExtHdrHopByHop,
    IPv6ExtHdrRouting,
    RouterAlert,
)
from scapy.layers.l2 import Dot1Q, Ether

import test_mpa
import test_network
import test_rdma_cm
from fakes import PEER_MAC, ROUTER_MAC, TransportBench
from nvbridge.base.timing import BOARD, MILLISECOND, SECOND
from nvbridge.journal.records import RoceLink, TcpLink
from nvbridge.net.frames import Station
from nvbridge.net.ip import Route
from support import cm
from support.host import ic_req
from support.network import advertisement, group_mac, solicitation, solicited_node

OURS, HOST, GATEWAY, DISTANT = "2001:db8::1", "2001:db8::2", "fe80::fe", "2001:db8:9::9"
OUR_MAC, LINK_LOCAL, OTHER_MAC = "02:00:00:ab:cd:ef", "fe80::ff:feab:cdef", "06:00:00:00:00:66"
GROUPS = ["ff02::1:ff00:1", "ff02::1:ffab:cdef"]
IS_EXCLUDE, TO_INCLUDE, TO_EXCLUDE = 2, 3, 4
TO_US = IPv6(src=HOST, dst=OURS)
ALERT = IPv6ExtHdrHopByHop(options=[RouterAlert()])


def with_ipv6(bench):
    bench.config = bench.config.replace(ports=[bench.config.ports[0].replace(mac=OUR_MAC)])
    bench.set_port(ips=["192.0.2.1/24", f"{OURS}/64"], gateway=GATEWAY)
    bench.clock.run(5 * SECOND)
    bench.claims()
    bench.sent()
    return bench


def route(remote, local=OURS):
    return Route(0, 0, ip_address(local), ip_address(remote))


class Link:
    def __init__(self, remote, mac):
        self.route, self.mac, self.moves = route(remote), bytes.fromhex(mac.replace(":", "")), []

    def move(self, mac):
        self.mac = mac
        self.moves.append(mac.hex(":"))


class Bench(TransportBench):
    def __init__(self):
        super().__init__()
        self.links, self.timeouts, self.owners = [], 0, {HOST: [PEER_MAC], GATEWAY: [ROUTER_MAC]}
        self.transport = SimpleNamespace(
            apply=lambda _: None, connections=lambda: self.links, timeouts=lambda: self.timeouts
        )
        with_ipv6(self)

    def connect(self):
        """Open one connection to a host on the link, and one through the gateway."""
        self.links = [Link(HOST, PEER_MAC), Link(DISTANT, ROUTER_MAC)]
        for link in self.links:
            self.ip.remember(link.route, link.mac)
        self.clock.scheduler.spawn(self.next_hops.watch())

    def moves(self):
        return [link.moves for link in self.links]

    def run(self, duration_us, meanwhile=None):
        """Let the `owners` answer as Linux does. Return the solicitations."""
        seen = []
        for _ in range(duration_us // (100 * MILLISECOND)):
            frames = self.deliver(meanwhile, OTHER_MAC) if meanwhile else []
            self.clock.run(100 * MILLISECOND)
            for frame in filter(lambda each: ICMPv6ND_NS in each, frames + self.sent()):
                seen.append(frame)
                is_to_all = frame.dst == group_mac(solicited_node(frame.tgt))
                for mac in self.owners.get(frame.tgt, ()):
                    if is_to_all or frame.dst == mac:
                        self.deliver(advertisement(frame.tgt, is_to_all and mac, OURS), mac)
        return seen

    def known(self, ip):
        mac = self.ip.neighbours.mac(Station(0, 0, ip_address(ip)))
        return mac and mac.hex(":")

    def reports(self, duration_us=0):
        self.clock.run(duration_us)
        return [bytes(each) for each in self.claims() if IPv6ExtHdrHopByHop in each]


@pytest.fixture
def bench():
    return Bench()


def frame(packet, to=None):
    return bytes(Ether(src=OUR_MAC, dst=to or group_mac(packet.dst)) / packet)


def mld(to, message):
    return frame(IPv6(src=LINK_LOCAL, dst=to, hlim=1) / ALERT / message)


def report(kind, groups):
    records = [ICMPv6MLDMultAddrRec(rtype=kind, dst=each) for each in groups]
    return mld("ff02::16", ICMPv6MLReport2(records=records))


def query(kind=ICMPv6MLQuery2, source=GATEWAY, hlim=1, alert=ALERT, **fields):
    to = fields.get("mladdr", "ff02::1")
    return IPv6(src=source, dst=to, hlim=hlim) / alert / kind(**fields)


def changed(packet, layer, **fields):
    packet = packet.copy()
    for name, value in fields.items():
        setattr(packet[layer], name, value)
    return packet


def test_a_new_address_is_announced_at_once_and_probed_for(bench):
    new = "2001:db8::7"
    bench.set_port(ips=[f"{OURS}/64", f"{new}/64"])
    expected = [frame(advertisement(new, OUR_MAC)), frame(solicitation("::", new))]
    joined = report(TO_EXCLUDE, [solicited_node(new)])
    assert list(map(bytes, bench.claims())) == [*expected, joined]
    bench.clock.run(60 * SECOND)
    assert list(map(bytes, bench.claims())) == [joined, *expected]


def test_each_vlan_with_ipv6_has_the_link_local_address(bench):
    addresses = [{"ip": f"{OURS}/64", "vlan": 7}, {"ip": "192.0.2.1/24", "vlan": 8}]
    bench.ip.configure([bench.config.ports[0].replace(addresses=addresses)])
    announced = [(x[Dot1Q].vlan, x.tgt) for x in bench.claims() if ICMPv6ND_NA in x]
    assert announced == [(7, OURS), (7, LINK_LOCAL)]
    question = solicitation(GATEWAY, LINK_LOCAL, ROUTER_MAC)
    assert bench.deliver(question) == bench.deliver(Dot1Q(vlan=8) / question) == []
    assert [each[Dot1Q].vlan for each in bench.deliver(Dot1Q(vlan=7) / question)] == [7]


def test_a_link_that_comes_up_hears_of_addresses_and_groups(bench):
    bench.ip.announce(0)
    claims = bench.claims()
    assert [each.tgt for each in claims if ICMPv6ND_NA in each] == [OURS, LINK_LOCAL]
    assert bytes(claims[-1]) == report(TO_EXCLUDE, GROUPS)


@pytest.mark.parametrize(
    "conflict",
    [advertisement(OURS, OTHER_MAC), advertisement(OURS, None), solicitation(OURS, HOST)],
    ids=["answer to the probe", "without the option", "solicitation"],
)
def test_a_conflict_is_reported_and_defended_once_in_ten_seconds(bench, caplog, conflict):
    bench.run(12 * SECOND, meanwhile=conflict)
    assert caplog.messages == [f"{OTHER_MAC} also uses {OURS}, an address of port 0"] * 2
    assert list(map(bytes, bench.claims())) == [frame(advertisement(OURS, OUR_MAC))] * 2


def test_our_own_messages_and_a_probe_are_no_conflict(bench, caplog):
    bench.deliver(advertisement(OURS, OUR_MAC), OUR_MAC)
    bench.deliver(solicitation("::", OURS))
    assert (caplog.messages, bench.claims()) == ([], [])


def test_only_the_link_local_address_is_answered_for(bench):
    assert bench.deliver(solicitation(HOST, OURS, PEER_MAC)) == []
    answer = frame(advertisement(LINK_LOCAL, OUR_MAC, GATEWAY), ROUTER_MAC)
    for question, source in (
        (solicitation(GATEWAY, LINK_LOCAL, ROUTER_MAC), OTHER_MAC),
        (solicitation(GATEWAY, LINK_LOCAL, dst=LINK_LOCAL), ROUTER_MAC),
    ):
        assert list(map(bytes, bench.deliver(question, source))) == [answer]
    bench.deliver(solicitation("::", LINK_LOCAL))
    assert list(map(bytes, bench.claims())) == [frame(advertisement(LINK_LOCAL, OUR_MAC))]


def test_a_solicitation_teaches_if_it_is_for_us_or_from_a_known_station(bench):
    bench.deliver(solicitation(HOST, "2001:db8::77", PEER_MAC))
    bench.deliver(solicitation(DISTANT, OURS, PEER_MAC))
    assert (bench.known(HOST), bench.known(DISTANT)) == (None, None)
    unknown_option = bytes([14, 2]) + bytes(14)
    bench.deliver(solicitation(HOST, OURS) / unknown_option / ICMPv6NDOptSrcLLAddr(lladdr=PEER_MAC))
    assert bench.known(HOST) == PEER_MAC
    bench.deliver(solicitation(HOST, "2001:db8::77", OTHER_MAC))
    assert bench.known(HOST) == OTHER_MAC


ASKS = solicitation(HOST, LINK_LOCAL, OTHER_MAC)
TELLS = advertisement(HOST, OTHER_MAC)
INVALID = {
    "forwarded solicitation": (changed(ASKS, IPv6, hlim=254), "bad_neighbour_message"),
    "forwarded advertisement": (changed(TELLS, IPv6, hlim=254), "bad_neighbour_message"),
    "solicitation's code": (changed(ASKS, ICMPv6ND_NS, code=1), "bad_neighbour_message"),
    "advertisement's code": (changed(TELLS, ICMPv6ND_NA, code=1), "bad_neighbour_message"),
    "asks for a group": (changed(ASKS, ICMPv6ND_NS, tgt="ff02::1"), "bad_neighbour_message"),
    "tells of a group": (changed(TELLS, ICMPv6ND_NA, tgt="ff02::1"), "bad_neighbour_message"),
    "solicited, to all": (changed(TELLS, ICMPv6ND_NA, S=1), "bad_neighbour_message"),
    "probe with an option": (changed(ASKS, IPv6, src="::"), "bad_neighbour_message"),
    "probe to one": (solicitation("::", LINK_LOCAL, dst=LINK_LOCAL), "bad_neighbour_message"),
    "checksum": (changed(TELLS, ICMPv6ND_NA, cksum=1), "bad_checksum"),
    "empty option": (ASKS / bytes(8), "bad_length"),
    "cut option": (TELLS / bytes([14, 2, 0, 0, 0, 0, 0, 0]), "bad_length"),
    "cut packet": (changed(TELLS, IPv6, plen=40), "bad_length"),
    "fragment": (IPv6(src=HOST, dst=OURS) / IPv6ExtHdrFragment() / TELLS.payload, "extension"),
    "hop-by-hop": (TO_US / ALERT / TCP(dport=4420), "extension"),
    "routing": (TO_US / IPv6ExtHdrRouting() / ICMPv6EchoRequest(), "extension"),
    "options": (TO_US / IPv6ExtHdrDestOpt() / ICMPv6EchoRequest(), "extension"),
    "vital option": (
        query(alert=IPv6ExtHdrHopByHop(options=[RouterAlert(), HBHOptUnknown(otype=0x7E)])),
        "extension",
    ),
    "another's": (IPv6(src=HOST, dst=DISTANT) / ICMPv6EchoRequest(), "not_our_address"),
    "another group": (IPv6(src=HOST, dst="ff02::2") / ICMPv6EchoRequest(), "not_our_address"),
    "from a group": (IPv6(src="ff02::1", dst=OURS) / ICMPv6EchoRequest(), "not_our_address"),
    "from nobody": (IPv6(src="::", dst=OURS) / ICMPv6EchoRequest(), "not_our_address"),
    "mapped": (IPv6(src="::ffff:192.0.2.2", dst=OURS) / TCP(), "not_our_address"),
    "TCP to link-local": (IPv6(src=GATEWAY, dst=LINK_LOCAL) / TCP(), "not_our_address"),
    "TCP to all": (IPv6(src=HOST, dst="ff02::1") / TCP(), "not_our_address"),
    "ICMP of IPv4": (changed(TO_US / ICMP(), IPv6, nh=1), "unknown_protocol"),
    "forwarded query": (query(hlim=2), "bad_mld_query"),
    "query from afar": (query(source=HOST), "bad_mld_query"),
    "query without alert": (query(alert=IPv6ExtHdrHopByHop()), "bad_mld_query"),
    "query of neither version": (query(ICMPv6MLQuery) / bytes(2), "bad_length"),
}


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_packet_changes_nothing_and_is_counted(bench, name):
    packet, cause = INVALID[name]
    bench.deliver(solicitation(HOST, OURS, PEER_MAC))
    assert bench.deliver(packet, OTHER_MAC) == []
    bench.clock.run(20 * SECOND)
    assert (bench.claims(), bench.known(HOST)) == ([], PEER_MAC)
    assert bench.ip.drops == {cause.replace("extension", "ipv6_extension_header"): 1}


def test_an_advertisement_without_override_replaces_only_a_stale_address(bench):
    bench.deliver(advertisement(HOST, PEER_MAC))
    bench.deliver(IPv6(src=GATEWAY, dst="ff02::1", hlim=255) / ICMPv6ND_RA())
    assert (bench.known(HOST), bench.known(GATEWAY)) == (None, None)
    bench.deliver(solicitation(HOST, OURS, PEER_MAC))
    proxy = advertisement(HOST, OTHER_MAC, OURS, O=0)
    bench.deliver(proxy, OTHER_MAC)
    assert bench.known(HOST) == PEER_MAC
    bench.clock.run(60 * SECOND)
    bench.deliver(advertisement(HOST, None, OURS), OTHER_MAC)
    assert bench.known(HOST) == PEER_MAC
    bench.deliver(proxy, OTHER_MAC)
    assert bench.known(HOST) == OTHER_MAC


@pytest.mark.parametrize(
    ("source", "to", "own"),
    [
        (HOST, OURS, OURS),
        (GATEWAY, OURS, OURS),
        (HOST, LINK_LOCAL, LINK_LOCAL),
        (GATEWAY, "ff02::1", LINK_LOCAL),
    ],
)
def test_echo(bench, source, to, own):
    fields = {"id": 3, "seq": 4, "data": b"odd"}
    (reply,) = bench.deliver(IPv6(src=source, dst=to) / ICMPv6EchoRequest(**fields))
    assert bytes(reply) == frame(IPv6(src=own, dst=source) / ICMPv6EchoReply(**fields), PEER_MAC)


def test_a_distant_host_is_answered_through_the_link_local_gateway(bench):
    (question,) = bench.deliver(IPv6(src=DISTANT, dst=OURS) / ICMPv6EchoRequest())
    assert bytes(question) == frame(solicitation(OURS, GATEWAY, OUR_MAC))
    (reply,) = bench.deliver(advertisement(GATEWAY, ROUTER_MAC, OURS, R=1))
    assert bytes(reply) == frame(IPv6(src=OURS, dst=DISTANT) / ICMPv6EchoReply(), ROUTER_MAC)
    assert bench.deliver(IPv6(src=DISTANT, dst=LINK_LOCAL) / ICMPv6EchoRequest()) == []
    assert bench.ip.drops == {"no_route": 1}


def test_a_time_out_asks_each_next_hop_once_and_nobody_else(bench):
    bench.connect()
    bench.timeouts += 1
    assert sorted(map(bytes, bench.run(3 * SECOND))) == [
        frame(solicitation(OURS, ip, OUR_MAC, dst=ip), mac)
        for ip, mac in ((HOST, PEER_MAC), (GATEWAY, ROUTER_MAC))
    ]


def test_a_gateway_that_changes_without_a_word_is_found_after_a_time_out(bench):
    bench.connect()
    bench.owners[GATEWAY] = [OTHER_MAC]
    bench.timeouts += 1
    bench.run(BOARD.watch_us + 4 * BOARD.neighbour_us)
    assert bench.moves() == [[], [OTHER_MAC]]


def test_a_neighbour_that_announces_its_move_takes_its_connections_along(bench):
    bench.connect()
    bench.owners[HOST] = [OTHER_MAC]
    bench.deliver(TELLS, OTHER_MAC)
    bench.run(4 * BOARD.neighbour_us)
    assert bench.moves() == [[OTHER_MAC], []]


FORGERIES = {
    "announcement": TELLS,
    "solicitation": solicitation(HOST, OURS, OTHER_MAC),
    "echo": TO_US / ICMPv6EchoRequest(),
    "answer": advertisement(GATEWAY, OTHER_MAC, OURS),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_no_claim_moves_a_connection_while_its_next_hop_answers(bench, name):
    bench.connect()
    bench.owners = {ip: [*macs, OTHER_MAC] for ip, macs in bench.owners.items()}
    seen = bench.run(2 * SECOND, meanwhile=FORGERIES[name])
    assert bench.moves() == [[], []]
    assert 0 < len(seen) <= 1 + 2 * SECOND // BOARD.neighbour_us


@pytest.mark.parametrize("name", ["announcement", "solicitation", "echo"])
def test_a_silent_next_hop_is_left_only_for_a_station_that_answers_us(bench, name):
    bench.connect()
    del bench.owners[HOST]
    assert bench.run(2 * SECOND, meanwhile=FORGERIES[name])
    assert bench.moves() == [[], []]


def test_groups_are_left_with_their_last_address(bench):
    bench.set_port(ips=["2001:db8:1::1/64"])  # It has the same group.
    assert bench.reports(5 * SECOND) == []
    bench.set_port(ips=["192.0.2.1/24"])
    assert bench.reports(5 * SECOND) == [report(TO_INCLUDE, GROUPS)] * 2


@pytest.mark.parametrize(
    ("group", "answered"), [("::", GROUPS), (GROUPS[1], GROUPS[1:]), ("ff02::1:ff00:9", [])]
)
def test_a_query_is_answered_within_its_time(bench, group, answered):
    bench.deliver(query(mrd=50) if group == "::" else query(mrd=50, mladdr=group))
    assert bench.reports(50 * MILLISECOND) == [report(IS_EXCLUDE, answered)] * bool(answered)
    assert bench.reports(60 * SECOND) == []


def test_an_urgent_query_does_not_wait_for_a_patient_one(bench):
    bench.deliver(query(mrd=0xFFFF))
    bench.deliver(query(mrd=1, mladdr=GROUPS[0]))
    assert bench.reports(MILLISECOND) == [report(IS_EXCLUDE, GROUPS)]
    assert bench.reports(60 * SECOND) == []


def test_a_querier_of_version_1_is_spoken_to_in_that_until_it_is_gone(bench):
    def message(kind, group):
        return kind(mrd=0, mladdr=group)

    bench.deliver(query(ICMPv6MLQuery))
    assert bench.reports(SECOND) == [mld(x, message(ICMPv6MLReport, x)) for x in GROUPS]
    bench.set_port(ips=["2001:db8::7/64"])
    left = mld("ff02::2", message(ICMPv6MLDone, GROUPS[0]))
    new = solicited_node("2001:db8::7")
    assert bench.reports(260 * SECOND) == [left, mld(new, message(ICMPv6MLReport, new))] * 2
    bench.deliver(query())
    assert bench.reports(SECOND) == [report(IS_EXCLUDE, [new, GROUPS[1]])]


SEGMENT = bytes(TCP(sport=4420, dport=1234, seq=7))
FAR_4 = "198.51.100.9"


def too_big(source=OURS, **fields):
    quoted = IPv6(src=source, dst=DISTANT, nh=6, plen=8960) / SEGMENT
    return IPv6(src="2001:db8:5::5", dst=OURS) / ICMPv6PacketTooBig(mtu=77, **fields) / quoted


def needs_fragments(code=4, chksum=None, **quoted):
    header = IP(**{"src": "192.0.2.1", "dst": FAR_4, "proto": 6, "len": 9000, **quoted})
    message = ICMP(type=3, code=code, nexthopmtu=77, chksum=chksum) / bytes(header / SEGMENT)
    return IP(src="203.0.113.5", dst="192.0.2.1") / message


@pytest.mark.parametrize(
    ("message", "sent"),
    [
        (too_big(), route(DISTANT)),
        (too_big(HOST), None),
        (too_big(cksum=1), None),
        (changed(too_big(), IPv6, dst="ff02::1"), None),
        (needs_fragments(), route(FAR_4, "192.0.2.1")),
        (needs_fragments(options=[IPOption_NOP()] * 4), route(FAR_4, "192.0.2.1")),
        (needs_fragments(src="192.0.2.2"), None),
        (needs_fragments(proto=17), None),
        (needs_fragments(frag=1), None),
        (needs_fragments(ihl=4), None),
        (needs_fragments(code=3), None),
        (needs_fragments(chksum=1), None),
    ],
)
def test_word_of_a_packet_that_was_too_big_goes_to_its_protocol(bench, message, sent):
    calls = []
    bench.ip.too_big[6] = lambda *arguments: calls.append(arguments)
    assert bench.deliver(message) == []
    assert calls == [(sent, SEGMENT, 77)] * bool(sent)


def test_a_tcp_connection_has_an_mss_of_60_bytes_under_the_mtu():
    bench = with_ipv6(test_network.Bench())
    tcp = TCP(sport=1234, dport=4420, options=[("MSS", 8940)])
    (syn_ack,) = bench.deliver(TO_US / tcp)
    assert dict(syn_ack[TCP].options) == {"MSS": 1440}
    assert bytes(syn_ack) == bytes(changed(syn_ack, TCP, chksum=None))
    bench.deliver(
        TO_US / TCP(sport=1234, dport=4420, flags="A", seq=1, ack=syn_ack.seq + 1) / ic_req()
    )
    link = bench.fabric.attach.call_args.args[0]
    assert (str(link), link.stream.mss, link.mac.hex(":")) == (f"[{HOST}]:1234", 1440, PEER_MAC)
    assert TcpLink.model_validate_json(link.record().model_dump_json()).route == route(HOST)


def test_the_port_mapper_needs_and_gives_a_checksum():
    bench = with_ipv6(test_mpa.Bench())
    request = test_mpa.port_mapper(0x06)[UDP]
    (answer,) = bench.deliver(TO_US / request)
    assert bytes(answer[UDP].payload)[0] == 0x16
    assert bytes(answer) == bytes(changed(answer, UDP, chksum=None))
    assert bench.deliver(TO_US / changed(request, UDP, chksum=0)) == []
    assert bench.ip.drops == {"bad_checksum": 1}


@pytest.mark.parametrize(("mtu", "attribute"), [(2048 + 80, cm.REP), (2048 + 79, cm.REJ)])
def test_the_connection_manager_counts_the_longer_header(mtu, attribute):
    bench = with_ipv6(test_rdma_cm.Bench())
    bench.set_port(mtu=mtu, dscp=26)
    request = test_rdma_cm.request(source=HOST, bridge=OURS, mtu=2048)
    (answer,) = bench.deliver(TO_US / request.datagram(icrc=0))
    assert (answer.tc, answer[UDP].chksum, BTH in answer) == (26 << 2 | 2, 0, True)
    assert test_rdma_cm.kinds(test_rdma_cm.mads([answer])) == [attribute]
    if attribute == cm.REP:
        record = bench.link.record().model_dump_json()
        assert RoceLink.model_validate_json(record).route == route(HOST)
