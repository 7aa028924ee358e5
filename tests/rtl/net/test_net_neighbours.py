"""What the network block does with ARP, neighbour discovery and frames for a group."""

import random

import cocotb
from net_bench import (
    HOST,
    HOST6,
    HOST_MAC,
    MACS,
    US,
    US6,
    Bench,
    ethernet,
    padded,
    scenario,
    segment,
    to_us,
)
from scapy.layers.inet import ICMP
from scapy.layers.inet6 import (
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    ICMPv6PacketTooBig,
    IPv6,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether

from cocotb_runner import run
from streams import settle

BROADCAST, ALL_NODES, LLDP = "ff:ff:ff:ff:ff:ff", "33:33:00:00:00:01", "01:80:c2:00:00:0e"
GROUP, GROUP_MAC = "ff02::1:ffaa:abac", "33:33:ff:aa:ab:ac"
OPTION = ICMPv6NDOptSrcLLAddr(lladdr=HOST_MAC)


def test_net_neighbours():
    run("net", __file__)


def arp_request(port=0, vid=0, target=US, sender=HOST):
    return ethernet(port, vid, BROADCAST) / ARP(hwsrc=HOST_MAC, psrc=sender, pdst=target)


def solicitation(port=0, vid=0, target=US6, option=OPTION, icmp=None, **ip):
    header = IPv6(**{"src": HOST6, "dst": GROUP, "hlim": 255} | ip)
    return ethernet(port, vid, GROUP_MAC) / header / ICMPv6ND_NS(tgt=target, **icmp or {}) / option


def reply(port=0, vid=0, dst=HOST_MAC):
    head = Ether(src=MACS[port], dst=dst)
    return head / Dot1Q(vlan=vid) if vid else head


def arp_reply(port=0, vid=0):
    arp = ARP(op=2, hwsrc=MACS[port], psrc=US, hwdst=HOST_MAC, pdst=HOST)
    return padded(reply(port, vid) / arp)


def advertisement(port=0, vid=0, to_all=False):
    head = reply(port, vid, ALL_NODES if to_all else HOST_MAC)
    ip = IPv6(src=US6, dst="ff02::1" if to_all else HOST6, hlim=255)
    message = ICMPv6ND_NA(R=0, S=not to_all, O=1, tgt=US6)
    return bytes(head / ip / message / ICMPv6NDOptDstLLAddr(lladdr=MACS[port]))


async def with_addresses(dut):
    bench = await Bench.create(dut)
    for address, port, index, vid in (US, 0, 0, 0), (US, 1, 7, 12), (US6, 0, 7, 0), (US6, 1, 3, 12):
        await bench.add_address(address, port, index, vid)
    return bench


@scenario
async def requests_are_answered_for_our_addresses_only_and_the_daemon_sees_all(dut):
    bench, sent = await with_addresses(dut), []
    for port, vid in (0, 0), (1, 12), (0, 12), (1, 0):
        requests = [
            arp_request(port, vid),
            solicitation(port, vid),
            arp_request(port, vid, "192.0.2.3"),
            arp_request(port, vid, sender=US),
            *(solicitation(port, vid, other) for other in (f"::{US}", "3" + US6[1:], US6[:-1])),
        ]
        await bench.receive(*requests, port=port)
        sent += [(port, padded(each)) for each in requests]
    assert sorted(await bench.inbox()) == sorted(sent)
    assert bench.sent == [[arp_reply(*at), advertisement(*at)] for at in ((0, 0), (1, 12))]
    assert await bench.regs.read("arp_replies") == 4


@scenario
async def a_probe_is_answered_to_all_nodes_and_a_check_needs_no_option(dut):
    bench = await with_addresses(dut)
    check, nonce = solicitation(dst=US6, option=b""), b"\x0e\x01nonce!"
    check.dst = MACS[0]
    await bench.receive(*(solicitation(src="::", option=each) for each in (b"", nonce)), check)
    await settle(dut)
    assert bench.sent[0] == [advertisement(to_all=True)] * 2 + [advertisement()]


@scenario
async def an_invalid_solicitation_gets_no_answer(dut):
    bench = await with_addresses(dut)
    from_group = solicitation()
    from_group.src = ALL_NODES
    await bench.receive(
        solicitation(hlim=254),
        solicitation(icmp={"code": 1}),
        solicitation(icmp={"cksum": 1}),
        solicitation(option=ICMPv6NDOptSrcLLAddr(len=0)),
        solicitation(src="::"),
        solicitation(src="::", dst=US6, option=b""),
        solicitation(src="ff02::1"),
        from_group,
    )
    await bench.receive(solicitation(), error=True)
    await settle(dut)
    assert bench.sent == [[], []]


@scenario
async def replies_stay_whole_among_the_daemons_frames(dut):
    bench = await with_addresses(dut)
    own = random.randbytes(200)
    await bench.regs.write_bytes("tx_data", own)

    async def ask():
        for _ in range(40):
            await bench.receive(solicitation(), gaps=0.8)

    asking = cocotb.start_soon(ask())
    for _ in range(30):
        await bench.regs.write("tx_send", length=len(own))
    await asking
    await settle(dut)
    assert (set(bench.sent[0]), bench.sent[0].count(own)) == ({own, advertisement()}, 30)


@scenario
async def only_the_groups_that_the_daemon_needs_are_accepted(dut):
    bench = await Bench.create(dut)
    always, for_ipv6 = [BROADCAST, LLDP], [ALL_NODES, GROUP_MAC]
    never = ["33:33:00:00:00:02", "33:33:00:00:00:16", "01:80:c2:00:00:00", "01:00:5e:00:00:01"]
    for ipv6, expected in (1, always + for_ipv6), (0, always):
        await bench.regs.write("port[0].control", enable=1, ipv6=ipv6)
        await bench.receive(*(ethernet(dst=each) for each in always + for_ipv6 + never))
        assert [Ether(frame).dst for _, frame in await bench.inbox()] == expected


@scenario
async def a_flood_of_chatter_leaves_room_for_new_connections(dut):
    bench = await with_addresses(dut)
    await bench.install(0)
    chatter = [
        arp_request(),
        solicitation(),
        ethernet(dst=LLDP),
        ethernet() / to_us() / ICMP(type=3, code=4),
        ethernet() / to_us(ipv6=True) / ICMPv6PacketTooBig(),
        ethernet() / to_us(ipv6=True) / ICMPv6EchoRequest(),
    ]
    wanted = [
        segment(flags="S"),
        ethernet() / ARP(op=2, psrc=HOST, pdst=US, hwsrc=HOST_MAC),
        ethernet() / to_us(ipv6=True) / ICMPv6ND_NA(tgt=HOST6),
    ]
    await bench.receive(*list(map(bytes, chatter)) * 100, *wanted, segment(b"passes"))
    assert [data for _, data in await bench.delivered()] == [b"passes"]
    kept = [frame for _, frame in await bench.inbox()]
    assert kept[-len(wanted) :] == list(map(padded, wanted))
    assert await bench.regs.read("chatter_drops") == 600 - (len(kept) - len(wanted)) > 500
    assert await bench.regs.read("daemon_rx_drops") == 0
