"""The card on a link whose stations change, in lock step."""

from dataclasses import replace

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import ARP

from nvbridge.base.timing import MILLISECOND
from nvbridge.config.ports import PortRequest
from support import nvme
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController

HOSTS = {"tcp": Controller, "roce": RoceController, "iwarp": IwarpController}
GATEWAY, TIMEOUT_US = "192.0.2.254", 50 * MILLISECOND
TIMING = replace(
    QUICK,
    min_rto_us=TIMEOUT_US,
    initial_rto_us=TIMEOUT_US,
    watch_us=20 * MILLISECOND,
    neighbour_us=10 * MILLISECOND,
    roce=replace(QUICK.roce, min_timeout_us=TIMEOUT_US, max_timeout_us=TIMEOUT_US),
)


def nqn_of(transport):
    return f"nqn.2025-01.org.example:{transport}"


@pytest.fixture(scope="module")
def cabled():
    with LockstepCard() as card:
        card.start_daemon(TIMING)
        card.store.set_port(PortRequest(port=0, gateway=GATEWAY))
        for ssd, transport in enumerate(HOSTS):
            card.map(f"ssd{ssd}", nqn_of(transport), transport)
        yield card, card.nic("203.0.113.77", router=GATEWAY)


@pytest.mark.parametrize("transport", HOSTS)
def test_a_connection_follows_a_gateway_that_changes_without_a_word(cabled, transport):
    _, nic = cabled
    controller = HOSTS[transport](nic, nqn_of(transport))
    io, data = controller.io_queue(), transport.encode().ljust(512)
    io.ok(nvme.write(0, data))
    nic.mac = f"06:00:00:00:01:{len(transport):02x}"
    assert io.ok(nvme.read(0, 512)).data == data
    controller.admin.ok(nvme.identify(0x01))
    io.close()
    controller.admin.close()


def test_the_port_mapper_is_answered(cabled):
    _, nic = cabled
    rest = bytes(range(1, 45))
    nic.cable.send(nic.ip_frame(UDP(sport=50123, dport=3935) / (b"\x04\0\0\0" + rest + bytes(16))))
    answer = nic.expect(lambda packet: UDP in packet and packet[UDP].sport == 3935)
    assert (answer.dport, answer.load) == (50123, b"\x14\0\0\0" + rest)


def test_an_announcement_of_our_address_is_reported_and_answered(cabled, caplog):
    _, nic = cabled
    nic.inbox.clear()
    nic.cable.send(nic.frame(ARP(op=1, hwsrc=nic.mac, psrc=nic.bridge, pdst=nic.bridge)))
    defence = nic.expect(lambda packet: ARP in packet and packet.psrc == packet.pdst)
    assert (defence.hwsrc, defence.psrc) == (nic.bridge_mac(), nic.bridge)
    assert f"{nic.mac} also uses 192.0.2.1, an address of port 0" in caplog.text
