"""NVMe over RoCEv2 through the daemon and the target. tests/rtl loses and reorders packets."""

from random import Random

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Dot1Q

from support import cm, host, nvme, roce
from support.bridge import SUBSYSTEM
from support.pools import wait_until_back
from support.rdma_host import BUFFER, Controller, Queue
from support.roce import RejectedError

noise = Random(1).randbytes


@pytest.fixture(autouse=True)
def nothing_leaks(bridge):
    """Every page, tag and entry is back once a test's hosts have gone."""
    settings = {"mtu": 9000, "vlan": 0, "dscp": 0, "priority": 0, "read_depth": 128}
    bridge.call("port_set", port=0, **settings)
    bridge.map()
    yield
    bridge.unplug()
    wait_until_back(bridge)


def round_trip(bridge, io, length, in_capsule=None):
    data = noise(length)
    io.ok(nvme.write(5, data), in_capsule)
    assert bridge.image(0, 5 * 512, length) == data
    assert io.ok(nvme.read(5, length)).data == data


def test_discovery_shows_the_transport_on_which_the_host_asks(nic):
    entries = [("rdma", SUBSYSTEM, "192.0.2.1", "4420")]
    assert host.discover(nic, controller=Controller) == entries


@pytest.mark.parametrize("mtu", cm.MTU_CODES)
def test_each_path_mtu_carries_identify_and_io(bridge, nic, mtu):
    controller = Controller(nic, SUBSYSTEM, mtu=mtu)
    assert controller.admin.ok(nvme.identify(1)).data[768:1024].rstrip(b"\0") == SUBSYSTEM.encode()
    io = controller.io_queue()
    for length in (512, 4096, 4608, 32 * mtu):
        round_trip(bridge, io, length)


def test_a_path_mtu_above_the_ports_is_refused_and_logged(bridge, nic):
    bridge.ctl("port", "set", 0, "--mtu", 1500)
    with pytest.raises(RejectedError) as refusal:
        Queue(nic, mtu=2048)
    assert refusal.value.args == (cm.BAD_MTU, 0)
    assert "path MTU of 2048 needs an MTU of 2108, and port 0 has 1500" in bridge.log()
    Controller(nic, SUBSYSTEM, mtu=1024)


@pytest.mark.parametrize("invalidate", [True, False])
def test_keyed_data_lies_at_any_address(bridge, nic, invalidate):
    io = Controller(nic, SUBSYSTEM, mtu=2048).io_queue()
    io.invalidate = invalidate
    for offset, length in ((1, 512), (63, 4096), (4095, 8704)):
        io.address = BUFFER + offset
        round_trip(bridge, io, length, in_capsule=False)
    assert io.run(nvme.read(1 << 40, 512)).status == nvme.LBA_OUT_OF_RANGE


def test_inline_data_needs_no_rdma_read(bridge, nic):
    io = Controller(nic, SUBSYSTEM).io_queue()
    for length in (512, 1024, 3584, 4096):
        round_trip(bridge, io, length, in_capsule=True)
    io.ok(nvme.discard((5, 1)))
    assert bridge.image(0, 5 * 512, 512) == bytes(512)
    assert io.qp.most_reads == 0


@pytest.mark.parametrize(("offered", "cap", "depth"), [(1, 128, 1), (16, 8, 8), (16, 128, 16)])
def test_outstanding_reads_reach_the_agreed_depth_and_no_more(bridge, nic, offered, cap, depth):
    bridge.call("port_set", port=0, read_depth=cap)
    controller = Controller(nic, SUBSYSTEM, responder_resources=offered, initiator_depth=1)
    io, blocks = controller.io_queue(), [noise(512) for _ in range(depth + 4)]
    io.qp.stalled = True
    cids = [io.submit(nvme.write(lba, data), in_capsule=False) for lba, data in enumerate(blocks)]
    io.qp.wait_acknowledged()
    nic.wait(lambda: io.qp.reads >= depth)
    controller.admin.ok(nvme.identify(1))  # Time for one too many to arrive.
    io.qp.resume()
    assert [io.wait(cid).status for cid in cids] == [nvme.SUCCESS] * len(blocks)
    assert io.qp.most_reads == io.qp.read_depth == depth
    assert bridge.image(0, 0, 512 * len(blocks)) == b"".join(blocks)


def assert_closed_alone(bridge, controller, victim, cause):
    victim.qp.wait_closed()
    assert cm.DREQ in victim.qp.mads
    assert f"QP {victim.qp.qpn}: {cause}" in bridge.log()
    round_trip(bridge, controller.io_queue(), 8192)
    assert controller.namespaces() == [1]


@pytest.mark.parametrize(
    "request_", [nvme.read(0, 16384), nvme.write(0, bytes(16384))], ids=["read", "write"]
)
def test_a_remote_access_error_closes_only_that_queue(bridge, nic, request_):
    controller = Controller(nic, SUBSYSTEM, mtu=4096)
    io = controller.io_queue()
    messages = [io.capsule(request_)[1] for _ in range(4)]
    io.qp.memory.clear()
    for message in messages:
        io.qp.send(message)
    assert_closed_alone(bridge, controller, io, "the host refused access to its memory")


@pytest.mark.soak
def test_exhausted_retries_close_only_that_queue(bridge, nic):
    controller = Controller(nic, SUBSYSTEM, mtu=4096, retries=1)
    io = controller.io_queue()
    io.qp.stalled = True
    for request in (nvme.read(0, 16384), nvme.write(0, noise(16384)), nvme.write(0, noise(512))):
        io.submit(request)
    assert_closed_alone(bridge, controller, io, "the host stopped acknowledging")


def test_a_host_that_reads_our_memory_gets_a_nak_and_loses_that_queue(bridge, nic):
    controller = Controller(nic, SUBSYSTEM)
    io = controller.io_queue()
    nic.cable.send(nic.ip_frame(io.qp.datagram(roce.READ, roce.RETH.pack(0, 0, 64))))
    assert_closed_alone(bridge, controller, io, "the host sent an RDMA Read")
    assert io.qp.naks == [roce.ACCESS_NAK]


def test_a_disconnect_in_the_middle_of_transfers_leaks_nothing(nic):
    controller = Controller(nic, SUBSYSTEM)
    controller.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
    io = controller.io_queue()
    io.qp.stalled = True
    for request in (nvme.write(0, noise(32768)), nvme.read(0, 32768)) * 3:
        io.submit(request)
    half = io.capsule(nvme.write(0, noise(4096)))[1][:1024]
    nic.cable.send(nic.ip_frame(io.qp.datagram(roce.SEND_FIRST, half, ackreq=0)))
    nic.wait(lambda: io.qp.reads)
    io.close()


def test_packets_that_are_not_the_queue_pairs_are_dropped_and_counted(bridge, nic):
    def counts():
        return [
            bridge.read_register(lambda card: card.net.port[0].rx_bad_icrc),
            bridge.read_register(lambda card: card.roce.bad_headers),
            bridge.read_register(lambda card: card.net.unknown_qp),
            bridge.read_register(lambda card: card.net.port[0].rx_bad_length),
        ]

    io, data = Controller(nic, SUBSYSTEM).io_queue(), noise(512)
    io.ok(nvme.write(0, data))
    before, (_, message) = counts(), io.capsule(nvme.write(0, noise(512)))
    stranger = IP(src="192.0.2.3", dst=nic.bridge)
    for frame in (
        nic.ip_frame(io.qp.datagram(roce.SEND_ONLY, message, icrc=1)),
        nic.ip_frame(io.qp.datagram(roce.SEND_ONLY, message, pkey=0x8001)),
        nic.ip_frame(io.qp.datagram(roce.SEND_ONLY, message, dqpn=io.qp.remote_qpn ^ 0x1000)),
        nic.frame(stranger / io.qp.datagram(roce.SEND_ONLY, message)),
        nic.ip_frame(io.qp.datagram(roce.SEND_ONLY, message.ljust(9000))),
    ):
        nic.cable.send(frame)
    assert io.ok(nvme.read(0, 512)).data == data
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 2, 1]


def test_a_req_with_a_wrong_icrc_never_reaches_the_daemon(nic):
    nic.cable.send(nic.ip_frame(cm.request(7, 7, 7).datagram(icrc=1)))
    Queue(nic)
    assert not [
        packet for packet in nic.inbox if BTH in packet and cm.Mad.parse(packet).ids[1] == 7
    ]


def test_a_tcp_host_and_a_roce_host_read_each_others_writes(bridge, nic):
    tcp = host.Controller(bridge.nic("192.0.2.3"), SUBSYSTEM, nvme.HOST + "2").io_queue()
    rdma = Controller(nic, SUBSYSTEM, mtu=4096).io_queue()
    for length in (4096, 20480):
        first, second = noise(length), noise(length)
        writes = tcp.submit(nvme.write(0, first)), rdma.submit(nvme.write(64, second))
        assert rdma.wait(writes[1]).status == tcp.wait(writes[0]).status == nvme.SUCCESS
        assert rdma.ok(nvme.read(0, length)).data == first
        assert tcp.ok(nvme.read(64, length)).data == second


def test_a_subsystem_is_served_only_on_its_transports(bridge, nic):
    for device, transport in (("ssd1", "tcp"), ("ssd2", "roce")):
        bridge.ctl(
            "map", device, "--nqn", SUBSYSTEM + transport, "--any-host", "--transport", transport
        )
    for queue, served, other in ((Queue(nic), "roce", "tcp"), (host.Queue(nic), "tcp", "roce")):
        assert queue.run(nvme.connect(SUBSYSTEM + other)).status == nvme.CONNECT_PARAMETERS
        queue.ok(nvme.connect(SUBSYSTEM + served))


def test_every_packet_has_the_ports_vlan_priority_and_dscp(bridge):
    bridge.ctl("port", "set", 0, "--vlan", 100, "--dscp", 26, "--priority", 3)
    nic, marks = bridge.nic(vlan=100), set()
    nic.lose = lambda packet: BTH in packet and marks.add((packet[Dot1Q].prio, packet[IP].tos))
    io = Controller(nic, SUBSYSTEM).io_queue()
    round_trip(bridge, io, 8192)
    assert marks == {(3, 26 << 2 | 0b10)}
    marks.clear()
    bridge.call("port_set", port=0, dscp=10, priority=5)
    round_trip(bridge, io, 8192)
    assert marks == {(5, 10 << 2 | 0b10)}


def test_a_host_behind_a_gateway_on_the_second_port(bridge):
    bridge.call("port_set", port=1, ips=["198.51.100.1/24"], gateway="198.51.100.254")
    bridge.map(listeners=[{"transport": "roce", "port": 1}])
    nic = bridge.nic("203.0.113.77", 1, bridge="198.51.100.1", router="198.51.100.254", mtu=1500)
    round_trip(bridge, Controller(nic, SUBSYSTEM).io_queue(), 8192)


def test_a_host_that_sends_no_keep_alive_loses_every_queue(bridge, nic):
    controller = Controller(nic, SUBSYSTEM, kato=1000)
    controller.io_queue().qp.wait_closed()
    controller.admin.qp.wait_closed()
    assert "no Keep Alive within 1000 ms" in bridge.log()
