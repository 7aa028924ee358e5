"""LLDP, against scapy."""

import pytest
from scapy.contrib.lldp import (
    LLDPDUChassisID,
    LLDPDUEndOfLLDPDU,
    LLDPDUPortDescription,
    LLDPDUPortID,
    LLDPDUSystemDescription,
    LLDPDUSystemName,
    LLDPDUTimeToLive,
)
from scapy.layers.l2 import Ether

from fakes import TransportBench
from nvbridge.base.timing import SECOND
from nvbridge.net.lldp import MAX_NEIGHBOURS, Lldp
from support.lldp import CHASSIS, PORT, SWITCH_MAC, TTL, frame, tlv

OUR_CHASSIS = "02:00:00:00:00:77"


class Bench(TransportBench):
    def __init__(self, sends_by_default=True):
        super().__init__()
        self.lldp = Lldp(self.ip.frames, self.clock.scheduler, self.ip.drops, sends_by_default)
        self.ip.on_lldp = self.lldp.receive
        self.port = self.config.ports[0]
        self.configure(self.port)

    def configure(self, *ports):
        self.lldp.configure(list(ports), bytes.fromhex(OUR_CHASSIS.replace(":", "")))
        self.ip.configure(ports)

    def ticks(self, count):
        """Return the seconds at which a frame was sent."""
        times = []
        for second in range(count):
            self.lldp.tick("rack7")
            times += [second] * len(self.ethernet.sent)
            self.ethernet.sent.clear()
            self.clock.run(SECOND)
        return times

    def hear(self, data):
        self.ethernet.inbound.append(data)
        self.ip.poll()
        return self.lldp.neighbours(0)

    def expected(self, ttl, *tlvs):
        chassis = LLDPDUChassisID(subtype="MAC address", id=OUR_CHASSIS)
        unit = Ether(src=self.port.mac, dst="01:80:c2:00:00:0e") / chassis
        unit /= LLDPDUPortID(subtype="MAC address", id=self.port.mac)
        for each in LLDPDUTimeToLive(ttl=ttl), *tlvs, LLDPDUEndOfLLDPDU():
            unit /= each
        return bytes(unit)


@pytest.fixture
def bench():
    return Bench()


def test_a_port_is_announced_every_30_seconds_and_never_with_a_tag(bench):
    bench.configure(bench.port.replace(addresses=[{"ip": "192.0.2.1/24", "vlan": 7}]))
    bench.lldp.tick("rack7")
    texts = (
        LLDPDUPortDescription(description="port 0"),
        LLDPDUSystemName(system_name="rack7"),
        LLDPDUSystemDescription(description="nvmeof-bridge"),
    )
    assert bench.ethernet.sent == [bench.expected(121, *texts)]
    assert bench.ticks(70) == [0, 29, 59]


@pytest.mark.parametrize("cause", ["link", "neighbour"])
def test_a_new_link_or_neighbour_is_told_at_once(bench, cause):
    bench.ticks(5)
    bench.lldp.hurry(0) if cause == "link" else bench.hear(frame())
    assert bench.ticks(40) == [0, 1, 2, 3, 33]
    bench.hear(frame())
    assert bool(bench.ticks(10)) == (cause == "link")


@pytest.mark.parametrize("change", [{"lldp": False}, {"mac": "02:00:00:00:00:99"}, None])
def test_a_port_that_stops_or_changes_its_name_says_goodbye_once(bench, change):
    bench.ticks(1)
    for _ in range(2):
        bench.configure(*[bench.port.replace(**change)] if change else [])
    assert [each.ljust(60, b"\0") for each in bench.ethernet.sent] == [bench.expected(0)]
    bench.ethernet.sent.clear()
    assert bench.ticks(40) == ([0, 30] if change and "mac" in change else [])


def test_beside_a_nic_a_port_listens_and_sends_only_if_told_to():
    bench = Bench(sends_by_default=False)
    assert len(bench.hear(frame())) == 1
    assert bench.ticks(40) == []
    bench.configure(bench.port.replace(lldp=True))
    assert bench.ticks(40) == [0, 30]


def test_a_neighbour_is_kept_for_its_time_to_live_or_until_it_says_goodbye(bench):
    addresses = [bytes([5, 1, 192, 0, 2, 9]), bytes([7, 6, *bytes(6)]), b"", bytes([17, 2, 1])]
    optional = [tlv(8, each + bytes(6) * bool(each)) for each in addresses]
    optional += [tlv(4, b"uplink"), tlv(127, b"\x00\x80\xc2\x01\x00\x01"), tlv(5, "spüle".encode())]
    (neighbour,) = bench.hear(frame(CHASSIS, PORT, TTL, *optional, tlv(0, b""), b"\xff\xff"))
    assert neighbour[:5] == (SWITCH_MAC, "Ethernet1/7", "spüle", "uplink", None)
    assert list(map(str, neighbour.management_addresses)) == ["192.0.2.9"]
    bench.clock.run(120 * SECOND - 1)
    assert bench.lldp.neighbours(0) == [neighbour]
    bench.clock.run(1)
    assert bench.lldp.neighbours(0) == []
    (neighbour,) = bench.hear(frame())
    assert neighbour.system_name is None
    assert bench.hear(frame(CHASSIS, PORT, tlv(3, bytes(2)))) == []


def test_a_neighbours_strings_stay_text(bench):
    name = b"\x1b[2J\n\xff" + "\u202e\x9b".encode()
    chassis = tlv(1, bytes([5, 1, 192, 0, 2, 9]))
    (neighbour,) = bench.hear(frame(chassis, tlv(2, b"\x03" + name), TTL, tlv(5, name + b"\0")))
    assert neighbour[:3] == ("192.0.2.9", *[r"\x1b[2J\n\xff\u202e\x9b"] * 2)


def test_many_neighbours_push_out_the_oldest_and_hurry_no_further(bench):
    for number in range(100):
        kept = bench.hear(frame(CHASSIS, tlv(2, b"\x07%d" % number), TTL))
    assert [int(each.port_id) for each in kept] == [*range(100 - MAX_NEIGHBOURS, 100)]
    assert bench.ticks(30) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (frame(PORT, CHASSIS, TTL), "bad_lldp"),
        (frame(CHASSIS, PORT), "bad_lldp"),
        (frame(CHASSIS, PORT, TTL, TTL), "bad_lldp"),
        (frame(tlv(1, b"\x04"), PORT, TTL), "bad_lldp"),
        (frame(CHASSIS, tlv(2, bytes(257)), TTL), "bad_lldp"),
        (frame(CHASSIS, PORT, tlv(3, b"\x78")), "bad_lldp"),
        (frame(CHASSIS, PORT, TTL, tlv(5, b"name"))[:-1], "bad_length"),
        (b"\xff" * 6 + frame()[6:], "unknown_protocol"),
        (frame()[:12] + b"\x81\x00\x00\x07" + frame()[12:], "unknown_protocol"),
    ],
)
def test_a_bad_unit_is_dropped_and_counted(bench, data, cause):
    assert (bench.hear(data), bench.ip.drops) == ([], {cause: 1})
