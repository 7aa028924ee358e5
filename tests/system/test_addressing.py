"""Ports, addresses, VLANs and gateways; on SSDs with 4096-byte blocks."""

from random import Random

import pytest
from scapy.contrib.lldp import LLDPDUPortID, LLDPDUTimeToLive
from scapy.layers.inet import ICMP

from support import lldp, nvme
from support.bridge import SUBSYSTEM
from support.host import Controller, Queue, discover

CARD = ("--block-size", 4096)

noise = Random(1).randbytes


def round_trip(nic, **options):
    io, data = Controller(nic, SUBSYSTEM, **options).io_queue(), noise(12288)
    io.ok(nvme.write(3, data, block=4096))
    assert io.ok(nvme.read(3, len(data), block=4096)).data == data
    return data


def test_blocks_of_4096_bytes_are_reported_and_addressed(bridge, nic):
    bridge.ctl("map", "ssd0", "--nqn", SUBSYSTEM, "--any-host", "--offset", "1M")
    namespace = Controller(nic, SUBSYSTEM).admin.ok(nvme.identify(0, nsid=1)).data
    assert (int.from_bytes(namespace[:8], "little"), namespace[130]) == (15 * 256, 12)
    data = round_trip(nic)
    assert bridge.image(0, (1 << 20) + 3 * 4096, len(data)) == data


@pytest.mark.parametrize("length", [0, 57, 8972])
def test_ping(nic, length):
    payload = noise(length)
    nic.cable.send(nic.ip_frame(ICMP(id=7, seq=9) / payload))
    reply = nic.expect(lambda packet: ICMP in packet)
    assert bytes(reply[ICMP])[: 8 + length] == bytes(ICMP(type=0, id=7, seq=9) / payload)


def test_a_subsystem_is_served_only_where_it_listens(bridge, nic):
    bridge.map(listeners=[{"service": 4421}])
    bridge.map("ssd1", SUBSYSTEM + "2")
    assert discover(nic, service=8009) == [
        ("tcp", SUBSYSTEM, "192.0.2.1", "4421"),
        ("tcp", SUBSYSTEM + "2", "192.0.2.1", "4420"),
    ]
    round_trip(nic, service=4421)
    assert Queue(nic).run(nvme.connect(SUBSYSTEM)).status == nvme.CONNECT_PARAMETERS
    with pytest.raises(ConnectionRefusedError):
        Queue(nic, service=4422)


def test_a_host_that_offers_no_tcp_options(bridge):
    bridge.map()
    round_trip(bridge.nic(mtu=576), options=())


def test_a_vlan_on_the_second_port_with_two_addresses(bridge, nic):
    addresses = ("--ip", "198.51.100.1/24", "--ip", "203.0.113.1/24")
    bridge.ctl("port", "set", 1, *addresses, "--vlan", 100, "--mtu", 1500)
    bridge.ctl("map", "ssd0", "--nqn", SUBSYSTEM, "--any-host", "--port", 0, "--port", 1)
    assert [(transport, address) for transport, _, address, _ in discover(nic)] == [
        ("tcp", address) for address in ("192.0.2.1", "198.51.100.1", "203.0.113.1")
    ]
    for network in ("198.51.100", "203.0.113"):
        data = round_trip(bridge.nic(f"{network}.2", 1, bridge=f"{network}.1", vlan=100, mtu=1500))
    assert Controller(nic, SUBSYSTEM).io_queue().ok(nvme.read(3, 12288, block=4096)).data == data


def test_both_families_on_one_port_through_the_command_line(bridge, nic):
    addresses = ("--ip", "192.0.2.1/24", "--ip", "[2001:DB8:0::1]/64")
    bridge.ctl("port", "set", 0, *addresses, "--gateway", "fe80::fe", "--gateway", "192.0.2.254")
    bridge.map(listeners=[{"address": "0.0.0.0"}])
    distant = bridge.nic("2001:db8:9::9", bridge="2001:db8::1", router="fe80::fe")
    assert Queue(distant).run(nvme.connect(SUBSYSTEM)).status == nvme.CONNECT_PARAMETERS
    bridge.ctl("listener", "add", SUBSYSTEM, "-a", "2001:0DB8::1")
    assert [entry[2] for entry in discover(distant)] == ["192.0.2.1", "2001:db8::1"]
    round_trip(distant)
    round_trip(nic)
    assert "[2001:db8:9::9]:" in bridge.ctl("connection", "list").stdout
    bridge.unplug()
    bridge.ctl("port", "set", 0, "--ip", "192.0.2.1/24")


def test_lldp_shows_a_neighbour_as_text_and_can_be_turned_off(bridge, nic):
    def announces(time_to_live):
        return lambda packet: LLDPDUTimeToLive in packet and packet.ttl == time_to_live

    nic.groups.add("01:80:c2:00:00:0e")
    nic.cable.send(lldp.frame(lldp.CHASSIS, lldp.PORT, lldp.TTL, lldp.tlv(5, b"[b]leaf\x1b[2J")))
    ours = nic.expect(announces(121))
    port = bridge.listing("port")[0]
    assert (ours[LLDPDUPortID].id, port["lldp"]) == (port["mac"], True)
    bridge.settles(lambda: bridge.call("port_list")[0]["neighbours"])
    assert r"[b]leaf\x1b[2J Ethernet1/7" in bridge.ctl("port", "list").stdout
    bridge.ctl("port", "set", 0, "--lldp", "off")
    nic.expect(announces(0))
    port = bridge.listing("port")[0]
    assert (port["lldp"], port["neighbours"][0]["chassis_id"]) == (False, lldp.SWITCH_MAC)


def test_a_host_behind_a_gateway(bridge):
    bridge.ctl("port", "set", 0, "--gateway", "192.0.2.254")
    bridge.map()
    round_trip(bridge.nic("203.0.113.77", router="192.0.2.254"))
