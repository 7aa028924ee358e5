"""Hosts without Keep Alive, in lock step: those that have gone are freed, and no others."""

from dataclasses import replace

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, TCP

from nvbridge.base.timing import MILLISECOND
from nvbridge.nvmf.probes import UNANSWERED_PROBES
from support import nvme
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController
from support.roce import WRITE_ONLY

HOSTS = {"tcp": Controller, "roce": RoceController, "iwarp": IwarpController}
PERIOD_US = 100 * MILLISECOND
TIMING = replace(QUICK, probe_us=PERIOD_US, watch_us=100 * PERIOD_US)


def nqn_of(transport):
    return f"nqn.2025-01.org.example:{transport}"


def is_probe(packet):
    """Once a host is idle, nothing else of these kinds comes."""
    if BTH in packet:
        return packet[BTH].opcode == WRITE_ONLY
    return TCP in packet and packet[TCP].flags == "A" and packet[IP].len == 40


class IdleHost:
    def __init__(self, card, nic, transport):
        self.card, self.nic, self.probes = card, nic, []
        nic.lose = lambda packet: False
        self.controller = HOSTS[transport](nic, nqn_of(transport))
        self.io = self.controller.io_queue()
        self.io.ok(nvme.read(0, 512))

    def take_probes(self, count, lost=False):
        """Wait for so many probes, and answer them unless they are `lost`."""

        def lose(packet):
            if is_probe(packet):
                self.probes.append(packet)
            return lost

        total, self.nic.lose = len(self.probes) + count, lose
        self.nic.wait(lambda: len(self.probes) == total)
        self.nic.lose = lambda packet: False

    @property
    def is_connected(self):
        return bool(self.card.core.fabric.controllers)

    def works_and_leaves(self):
        self.controller.admin.ok(nvme.identify(0x01))
        self.io.ok(nvme.read(0, 512))
        self.io.close()
        self.controller.admin.close()


@pytest.fixture(scope="module")
def cabled():
    with LockstepCard(keeps=True) as card:
        card.start_daemon(TIMING)
        for ssd, transport in enumerate(HOSTS):
            card.map(f"ssd{ssd}", nqn_of(transport), transport)
        yield card, card.nic()


@pytest.fixture(params=HOSTS)
def host(request, cabled):
    card, nic = cabled
    yield IdleHost(card, nic, request.param)
    card.wait_for_pools(connected=False)
    nic.connections.clear()
    nic.queue_pairs.clear()


@pytest.mark.soak
def test_an_idle_host_stays_if_it_answers_the_last_probe_of_each_run(host):
    for _ in range(2):
        host.take_probes(UNANSWERED_PROBES - 1, lost=True)
        host.take_probes(1)
    host.take_probes(1)
    host.works_and_leaves()


@pytest.mark.soak
def test_a_daemon_that_was_held_up_or_replaced_blames_no_host(host):
    host.take_probes(2, lost=True)
    host.card.bus.sleep_us(3 * UNANSWERED_PROBES * PERIOD_US)
    host.take_probes(1)
    host.card.new_daemon()
    host.take_probes(UNANSWERED_PROBES + 1)
    host.works_and_leaves()


def test_a_host_that_has_gone_is_freed_a_period_after_the_last_probe(host):
    host.take_probes(UNANSWERED_PROBES, lost=True)
    host.card.run(PERIOD_US * 9 // 10)
    assert host.is_connected
    host.card.run(PERIOD_US * 2 // 10)
    assert not host.is_connected


@pytest.mark.parametrize("host", ["tcp", "iwarp"], indirect=True)
def test_a_host_that_has_rebooted_is_freed_by_its_answer_to_one_probe(host):
    host.take_probes(1, lost=True)
    probe = host.probes[0][TCP]
    reset = TCP(sport=probe.dport, dport=probe.sport, flags="R", seq=probe.ack)
    host.nic.cable.send(host.nic.ip_frame(reset))
    host.card.run(PERIOD_US // 2)
    assert not host.is_connected
