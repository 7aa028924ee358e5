"""IPv6 on a card in lock step: each transport, adoption, floods of control frames, and LLDP."""

import os
from functools import partial

import pytest
from scapy.layers.inet import ICMP, IP
from scapy.layers.inet6 import (
    ICMPv6EchoRequest,
    ICMPv6MLQuery2,
    ICMPv6ND_NA,
    ICMPv6PacketTooBig,
    IPv6,
    IPv6ExtHdrHopByHop,
    RouterAlert,
)
from scapy.layers.l2 import ARP, Ether

from nvbridge.base.timing import MILLISECOND
from nvbridge.daemon import listings
from support import lldp, lockstep, nvme
from support.bridge import SUBSYSTEM
from support.cluster import CONTROLLERS, Cluster
from support.network import BROADCAST, advertisement, group_mac, solicitation

OURS, HOST, FLOODER_MAC = "2001:db8::1", "2001:db8::2", "06:00:00:00:00:66"


@pytest.fixture(scope="module")
def card():
    with Cluster(ssds=1, keeps=True) as card:
        card.serve()
        card.call("port_set", port=0, ips=["192.0.2.1/24", f"{OURS}/64"])
        card.host = card.nic(HOST, bridge=OURS)
        card.controllers = [x(card.host, SUBSYSTEM, kato=60_000) for x in CONTROLLERS.values()]
        card.queues = [each.io_queue() for each in card.controllers]
        yield card


def use_all(card, length=512):
    for controller, io in zip(card.controllers, card.queues, strict=True):
        data = os.urandom(length)
        io.ok(nvme.write(3, data))
        assert io.ok(nvme.read(3, length)).data == data
        controller.admin.ok(nvme.Request(nvme.KEEP_ALIVE))


def test_every_transport_is_served_and_adopted(card):
    use_all(card, 12288)
    before = listings.connections(card.store)
    assert {each.transport for each in before if HOST in each.peer} == set(CONTROLLERS)
    with card.daemon_stopped():
        card.host.inbox.clear()
        question = solicitation(HOST, OURS, card.host.mac)
        card.host.cable.send(card.host.frame(question, group_mac(question.dst)))
        card.host.expect(lambda packet: ICMPv6ND_NA in packet and packet[ICMPv6ND_NA].S)
        use_all(card)
    card.new_daemon()
    assert listings.connections(card.store) == before
    use_all(card)
    for controller in card.controllers:
        controller.admin.ok(nvme.identify(1))
    assert not any(ICMPv6ND_NA in each and each[ICMPv6ND_NA].S for each in card.host.inbox)


def test_floods_leave_io_and_keep_alive_alone(card):
    ours, stranger = card.host.bridge_mac(), "2001:db8::66"
    alert = IPv6ExtHdrHopByHop(options=[RouterAlert()])
    packets = [
        (group_mac("ff02::1:ff00:1"), solicitation(stranger, OURS, FLOODER_MAC)),
        (group_mac("ff02::1"), advertisement(HOST, FLOODER_MAC)),
        (
            group_mac("ff02::1"),
            IPv6(src="fe80::66", dst="ff02::1", hlim=1) / alert / ICMPv6MLQuery2(),
        ),
        (ours, IPv6(src=stranger, dst=OURS) / ICMPv6EchoRequest()),
        (ours, IPv6(src=stranger, dst=OURS) / ICMPv6PacketTooBig() / IPv6(src=OURS, dst=HOST)),
        (ours, IP(src="192.0.2.66", dst="192.0.2.1") / ICMP()),
        (BROADCAST, ARP(hwsrc=FLOODER_MAC, psrc="192.0.2.66", pdst="192.0.2.1")),
    ]
    frames = [lldp.frame(), *(bytes(Ether(src=FLOODER_MAC, dst=to) / x) for to, x in packets)]
    send = card.host.cable.send

    def send_amid_others(frame):
        for each in (*frames, frame, *frames):
            send(each)

    card.host.cable.send = send_amid_others
    try:
        for is_stopped in True, False:
            with card.daemon_stopped(is_stopped):
                start_us = card.bus.now_us()
                use_all(card)
                assert card.bus.now_us() - start_us < 10 * MILLISECOND
    finally:
        del card.host.cable.send
    assert card.core.lldp.neighbours(0), "the flood did not reach the daemon"
    CONTROLLERS["tcp"](card.host, SUBSYSTEM).admin.ok(nvme.identify(1))


def test_a_port_that_is_shared_with_a_nic_sends_no_lldp_by_default(card, monkeypatch):
    assert listings.ports(card.store)[0].lldp is True
    monkeypatch.setattr(lockstep, "Reach", partial(lockstep.Reach, shares_ports=True))
    card.new_daemon()
    assert listings.ports(card.store)[0].lldp is False
    assert card.call("port_set", port=0, lldp=True)["lldp"] is True
