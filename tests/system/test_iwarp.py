"""NVMe over iWARP through the daemon and the target."""

from random import Random

import pytest

from support import host, iwarp, nvme, rdma_host
from support.bridge import SUBSYSTEM
from support.iwarp import (
    CRC,
    ENHANCED,
    PEER_TO_PEER,
    READ_RESPONSE,
    SEND,
    RejectedError,
    TerminatedError,
    tagged,
    untagged,
)
from support.pools import wait_until_back
from support.rdma_host import IwarpController as Controller
from support.rdma_host import IwarpQueue as Queue

noise = Random(1).randbytes


@pytest.fixture(autouse=True)
def nothing_leaks(bridge):
    """Every page, tag, entry and connection is back once a test's hosts have gone."""
    bridge.call("port_set", port=0, read_depth=128)
    bridge.map(listeners=[{"transport": name} for name in ("tcp", "roce", "iwarp")])
    yield
    bridge.unplug()
    wait_until_back(bridge)


def round_trip(bridge, io, *lengths):
    for length in lengths:
        data = noise(length)
        io.ok(nvme.write(5, data))
        assert bridge.image(0, 5 * 512, length) == data
        assert io.ok(nvme.read(5, length)).data == data


@pytest.mark.parametrize(("crc", "mss", "payload"), [(0, 8960, 8192), (CRC, 1460, 1024)])
def test_io_with_and_without_crc(bridge, nic, crc, mss, payload):
    controller = Controller(nic, SUBSYSTEM, flags=ENHANCED | crc, mss=mss)
    assert controller.admin.ok(nvme.identify(1)).data[768:1024].rstrip(b"\0") == SUBSYSTEM.encode()
    io = controller.io_queue()
    round_trip(bridge, io, 512, 4096, 4608)
    io.invalidate, io.address = False, rdma_host.BUFFER + 63
    round_trip(bridge, io, 20480)
    assert (io.qp.crc, io.qp.largest_payload) == (bool(crc), payload)
    io.close()


@pytest.mark.parametrize("revision", [1, 2])
def test_a_host_without_enhanced_set_up(bridge, nic, revision):
    io = Controller(nic, SUBSYSTEM, revision=revision, flags=CRC).io_queue()
    assert io.qp.reply[:2] == (CRC, revision)
    round_trip(bridge, io, 8192)


@pytest.mark.parametrize("kind", [iwarp.RTR_WRITE, iwarp.RTR_READ, iwarp.RTR_SEND])
def test_a_command_right_behind_each_ready_to_receive_message(bridge, nic, kind):
    controller = Controller(nic, SUBSYSTEM, flags=ENHANCED | CRC, mode=PEER_TO_PEER | kind)
    io = controller.io_queue()
    assert io.qp.reply.mode == PEER_TO_PEER | kind
    assert io.qp.tcp.fast_retransmits == (kind != iwarp.RTR_WRITE)
    round_trip(bridge, io, 8192)


def test_a_lost_answer_to_ready_to_receive_is_repeated_after_the_first_command(nic):
    queue = Queue(nic, mode=PEER_TO_PEER | iwarp.RTR_READ)
    response = iwarp.fpdu(tagged(READ_RESPONSE, *iwarp.RTR_SINK), False)
    lost = []

    def lose(packet):
        if lost or not bytes(packet).endswith(response):
            return False
        lost.append(queue.submit(nvme.connect(SUBSYSTEM)))
        return True

    nic.lose = lose
    queue.qp.transmit()
    nic.wait(lambda: lost)
    assert queue.wait(lost[0]).status == nvme.SUCCESS


def test_markers_are_rejected(bridge, nic):
    with pytest.raises(RejectedError) as refusal:
        Queue(nic, flags=ENHANCED | iwarp.MARKERS)
    assert refusal.value.args[0].flags == ENHANCED | iwarp.REJECTED
    assert "it asks for MPA markers" in bridge.log()


@pytest.mark.parametrize(("offered", "cap", "depth"), [(1, 128, 1), (16, 3, 3)])
def test_outstanding_reads_reach_the_agreed_depth_and_no_more(bridge, nic, offered, cap, depth):
    bridge.call("port_set", port=0, read_depth=cap)
    controller = Controller(nic, SUBSYSTEM, ird=offered)
    io, blocks = controller.io_queue(), [noise(512) for _ in range(depth + 2)]
    io.qp.stalled = True
    cids = [io.submit(nvme.write(lba, data), in_capsule=False) for lba, data in enumerate(blocks)]
    while len(io.qp.reads) < depth:
        io.qp.take_fpdu()
    controller.admin.ok(nvme.identify(1))  # Time for one too many to arrive.
    assert (io.qp.reply.ord, io.qp.tcp.received) == (depth, b"")
    io.qp.resume()
    assert [io.wait(cid).status for cid in cids] == [nvme.SUCCESS] * len(blocks)
    assert bridge.image(0, 0, 512 * len(blocks)) == b"".join(blocks)


def test_one_subsystem_over_tcp_roce_and_iwarp_at_once(bridge, nic):
    entries = [("rdma", SUBSYSTEM, "192.0.2.1", "4420")]
    assert host.discover(nic, controller=Controller, service=8009) == entries
    queues = [
        host.Controller(nic, SUBSYSTEM).io_queue(),
        rdma_host.Controller(nic, SUBSYSTEM, mtu=4096).io_queue(),
        Controller(nic, SUBSYSTEM).io_queue(),
    ]
    controllers = bridge.call("subsystem_list")[0]["controllers"]
    assert [each["transport"] for each in controllers] == ["tcp", "roce", "iwarp"]
    for length in (4096, 12288):
        data = [noise(length) for _ in queues]
        cids = [io.submit(nvme.write(64 * n, data[n])) for n, io in enumerate(queues)]
        assert [io.wait(cid).status for io, cid in zip(queues, cids, strict=True)] == [0] * 3
        for n in range(3):
            assert queues[n - 1].ok(nvme.read(64 * n, length)).data == data[n]


def test_map_serves_iwarp_alone_on_a_service_of_its_own(bridge, nic):
    nqn = SUBSYSTEM + "2"
    options = "--any-host", "--transport", "iwarp", "--service", 4421
    printed = bridge.ctl("map", "ssd1", "--nqn", nqn, *options).stdout
    assert f"nvme connect -t rdma -a 192.0.2.1 -s 4421 -n {nqn}" in printed
    assert Queue(nic).run(nvme.connect(nqn)).status == nvme.CONNECT_PARAMETERS
    with pytest.raises(ConnectionResetError):
        host.Queue(nic, service=4421)
    assert "port 0 has no tcp listener on service 4421" in bridge.log()
    admin = Controller(nic, nqn, service=4421).admin
    bridge.ctl("listener", "del", nqn, "-t", "iwarp", "-s", 4421)
    admin.qp.tcp.wait_closed()
    assert "its listener was removed" in bridge.log()


def spoil_crc(qp, ulpdu):
    good = iwarp.fpdu(ulpdu, qp.crc)
    qp.tcp.send(good[:-1] + bytes([good[-1] ^ 1]))


# Each is made from the next MSN, a write of block 0 with its data, and an RDMA Read's sink.
BAD_INPUT = {
    "CRC": ((2, 0, 2), lambda msn, write, sink: untagged(SEND, write, msn=msn)),
    "STag": ((1, 1, 0), lambda msn, write, sink: tagged(READ_RESPONSE, sink ^ 256, 0, noise(512))),
    "Write": ((1, 1, 0), lambda msn, write, sink: tagged(iwarp.WRITE, sink, 0, noise(512))),
    "TO": ((1, 1, 1), lambda msn, write, sink: tagged(READ_RESPONSE, sink, 4096, noise(512))),
    "length": ((1, 1, 1), lambda msn, write, sink: tagged(READ_RESPONSE, sink, 0, noise(8192))),
    "QN": ((1, 2, 1), lambda msn, write, sink: untagged(SEND, write, msn=msn, qn=3)),
    "MSN": ((1, 2, 3), lambda msn, write, sink: untagged(SEND, write, msn=msn + 1)),
    "MO": ((1, 2, 4), lambda msn, write, sink: untagged(SEND, write, msn=msn, mo=64)),
    "long": ((1, 2, 5), lambda msn, write, sink: untagged(SEND, write.ljust(8400), msn=msn)),
    "short": ((0, 2, 0xFF), lambda msn, write, sink: untagged(SEND, write[:60], msn=msn)),
    "runt": ((0, 2, 0xFF), lambda msn, write, sink: untagged(SEND, msn=msn)[:10]),
    "DDP": ((1, 2, 6), lambda msn, write, sink: b"\x42" + untagged(SEND, write, msn=msn)[1:]),
    "RDMAP": ((0, 2, 5), lambda msn, write, sink: b"A\x03" + untagged(SEND, write, msn=msn)[2:]),
    "opcode": ((0, 2, 6), lambda msn, write, sink: untagged(15, write, msn=msn)),
    "invalidate": ((0, 2, 9), lambda msn, write, sink: untagged(4, write, msn=msn, stag=sink + 1)),
    "Read": ((0, 1, 0), lambda *_: untagged(iwarp.READ_REQUEST, bytes(range(28)), qn=1)),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_ends_only_its_connection_and_frees_what_it_held(bridge, nic, name):
    def crc_errors():
        return bridge.call("stats")["drops"]["iwarp"]["bad_crc"]

    controller = Controller(nic, SUBSYSTEM, flags=ENHANCED | CRC)
    bystander, kept, other = controller.io_queue(), noise(1024), noise(512)
    bystander.ok(nvme.write(0, kept))
    errors = crc_errors()
    victim = controller.io_queue()
    # Each has a write whose page waits for its data.
    cids = []
    for io, request in ((victim, nvme.write(1, noise(512))), (bystander, nvme.write(2, other))):
        io.qp.stalled = True
        cids.append(io.submit(request, in_capsule=False))
        io.qp.take_fpdu()
    expected, make = BAD_INPUT[name]
    _, write = victim.capsule(nvme.write(0, noise(512)))
    ulpdu = make(victim.qp.msn, write, victim.qp.reads[0][0])
    if name == "CRC":
        spoil_crc(victim.qp, ulpdu)
    else:
        victim.qp.transmit(ulpdu)

    with pytest.raises(TerminatedError) as caught:
        victim.receive()
    quoted = iwarp.fpdu(ulpdu, False)[: 16 if ulpdu[0] & iwarp.IS_TAGGED else 20]
    assert caught.value.args == (expected, b"" if name in ("CRC", "runt") else quoted)
    victim.close()
    bystander.qp.resume()
    assert bystander.wait(cids[1]).status == nvme.SUCCESS
    assert bystander.ok(nvme.read(0, 1536)).data == kept + other
    wait_until_back(bridge, connected=True)
    assert [each["qid"] for each in bridge.call("connection_list")] == [0, 1]
    assert crc_errors() - errors == (name == "CRC")
    # This Connect is answered only once the host's earlier queues have given up their numbers.
    assert controller.io_queue().ok(nvme.read(0, 1024)).data == kept


def test_a_hosts_terminate_is_logged_and_not_answered(bridge, nic):
    io = Controller(nic, SUBSYSTEM).io_queue()
    io.qp.transmit(untagged(iwarp.TERMINATE, bytes([0x12, 0x02, 0, 0]), qn=2))
    io.qp.tcp.wait_closed()
    assert (io.qp.tcp.finished, io.qp.tcp.received) == (True, b"")
    assert "the host sent a Terminate: DDP_NO_BUFFER" in bridge.log()


def test_a_reset_in_the_middle_of_transfers_leaks_nothing(nic):
    io = Controller(nic, SUBSYSTEM).io_queue()
    io.qp.stalled = True
    for request in (nvme.write(0, noise(16384)), nvme.read(0, 16384)) * 2:
        io.submit(request)
    write = untagged(SEND, io.capsule(nvme.write(0, noise(4096)))[1], msn=io.qp.msn)
    io.qp.tcp.send(iwarp.fpdu(write, False)[:1001])
    while not io.qp.reads:
        io.qp.take_fpdu()
