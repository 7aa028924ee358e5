"""Linux as a neighbour on the link, and as the other end of TCP."""

import json
import re
from collections import Counter

import pytest

import demo
from demo import TRANSPORTS


def add_address(guest, ip):
    guest.bridgectl(f"port set 0 --ip {TRANSPORTS['tcp'].address}/24 --ip {ip}/24")


def datagrams_received(guest):
    return int(re.search(r"^Udp: (\d+)", guest.run("cat /proc/net/snmp"), re.MULTILINE)[1])


def tcp_counters(guest):
    names, values = re.findall(r"^TcpExt: (.*)", guest.run("cat /proc/net/netstat"), re.MULTILINE)
    return Counter(dict(zip(names.split(), map(int, values.split()), strict=True)))


def test_linux_and_the_bridge_take_each_others_sack_blocks_and_congestion_marks(guest, relay):
    def echoes():
        return guest.client.stats()["flow_control"]["tcp"]["congestion_echoes"]

    guest.set_mtu(1500)
    guest.run("echo 1 >/proc/sys/net/ipv4/tcp_ecn")
    guest.connect(3, "--keep-alive-tmo 120")
    guest.run("echo 2 >/proc/sys/net/ipv4/tcp_ecn")
    device, before, echoed = guest.device(3), tcp_counters(guest), echoes()
    relay.loss, relay.marking = 0.01, 0.03
    guest.run(f"{demo.FIO} --filename={device} --name=marked --bs=64k --size=1m")
    relay.loss = relay.marking = 0
    more = tcp_counters(guest) - before
    assert more["TCPSackRecovery"] and more["TCPDeliveredCE"] and echoes() > echoed
    assert not (more["TCPSACKDiscard"] or more["TCPSACKReneging"])


def test_linux_forgets_the_old_owner_of_an_address_at_once(guest):
    ip = "192.0.2.78"
    guest.run(f"ip neigh replace {ip} lladdr 06:00:00:00:00:78 dev eth0 nud reachable")
    add_address(guest, ip)
    mac = json.loads(guest.bridgectl("port list --json"))[0]["mac"]
    guest.run(
        f"for try in $(seq 600); do ip neigh show {ip} | grep {mac} && exit; sleep 0.2; done; false"
    )


def test_an_address_that_linux_has_is_reported(guest):
    ip, mac = "192.0.2.77", guest.run("cat /sys/class/net/eth0/address").strip()
    guest.run(f"ip address add {ip}/32 dev eth0")
    add_address(guest, ip)
    guest.run(f"nvme discover {guest.target}")  # Its frames come after the answer to the probe.
    guest.run(f"ip address del {ip}/32 dev eth0")
    assert f"{mac} also uses {ip}, an address of port 0" in guest.bridgectl("events")


@pytest.mark.soak
def test_linux_connects_over_iwarp_with_its_port_mapper_running():
    """The kernel does not get over the end of iwpmd, so this has a guest of its own."""
    with demo.running(print) as linux:
        linux.route = TRANSPORTS["iwarp"]
        linux.run("iwpmd")
        before = datagrams_received(linux)
        linux.connect(1, "--nr-io-queues 1")
        linux.run(f"dd if={linux.device(1)} of=/dev/null count=8 iflag=direct")
        assert datagrams_received(linux) >= before + 2, "one answer for each queue"
