"""I/O from a host's socket to the SSD's image file, and what must never get there."""

from random import Random

import pytest

from support import nvme
from support.bridge import SUBSYSTEM
from support.host import DDGST, HDGST, Controller, Queue, discover

MIB = 1 << 20
ALICE, BOB = "nqn.2025-01.org.example:alice", "nqn.2025-01.org.example:bob"

noise = Random(1).randbytes


@pytest.mark.parametrize("digests", [0, HDGST, DDGST, HDGST | DDGST])
def test_every_kind_of_queue_works_with_each_digest(bridge, nic, digests):
    bridge.map("ssd1")
    assert discover(nic, digests=digests) == [("tcp", SUBSYSTEM, "192.0.2.1", "4420")]
    io = Controller(nic, SUBSYSTEM, digests=digests).io_queue()
    for length in (512, 4096, 4608, 128 * 1024):
        data = noise(length)
        io.ok(nvme.write(5, data))
        assert bridge.image(1, 5 * 512, length) == data
        assert io.ok(nvme.read(5, length)).data == data


def test_flush_compare_write_zeroes_and_discard(bridge, nic):
    bridge.map()
    io, data = Controller(nic, SUBSYSTEM).io_queue(), noise(4096)
    io.ok(nvme.write(0, data))
    io.ok(nvme.Request(nvme.FLUSH, 1))
    io.ok(nvme.block_command(nvme.COMPARE, 0, 8, data=data))
    assert io.run(nvme.block_command(nvme.COMPARE, 1, 8, data=data)).status == nvme.COMPARE_FAILURE
    io.ok(nvme.block_command(nvme.WRITE_ZEROES, 1, 2))
    io.ok(nvme.discard((4, 1), (6, 2)))
    kept = [block in (0, 3, 5) for block in range(8)]
    blocks = (data[512 * n :][:512] if keep else bytes(512) for n, keep in enumerate(kept))
    assert bridge.image(0, 0, 4096) == b"".join(blocks)


def test_sqhd_follows_the_commands_and_wraps(bridge, nic):
    bridge.map()
    io = Controller(nic, SUBSYSTEM).io_queue(size=4)
    assert [io.ok(nvme.read(0, 512)).sqhd for _ in range(5)] == [2, 3, 0, 1, 2]


def test_reads_end_without_a_response_only_if_flow_control_is_off(bridge, nic):
    bridge.map()
    io = Controller(nic, SUBSYSTEM, cattr=0b100).io_queue()
    assert io.ok(nvme.write(0, noise(512))).sqhd == 0xFFFF
    assert io.ok(nvme.read(0, 512)).sqhd is None


def test_connect_data_may_wait_for_an_r2t(bridge, nic):
    bridge.map()
    assert Queue(nic).run(nvme.connect(SUBSYSTEM), in_capsule=False).status == nvme.SUCCESS


def test_the_null_namespace_reads_zeros_whatever_was_written(bridge, nic):
    bridge.map("null")
    io = Controller(nic, SUBSYSTEM).io_queue()
    io.ok(nvme.write(0, noise(8192)))
    assert io.ok(nvme.read(0, 8192)).data == bytes(8192)


def test_a_slice_cannot_touch_its_neighbours(bridge, nic):
    blocks = MIB // 512
    bridge.map("ssd2", hosts=[ALICE], size=MIB)
    bridge.map("ssd2", hosts=[BOB], offset=MIB, size=MIB)
    alice = Controller(nic, SUBSYSTEM, ALICE)
    bob = Controller(nic, SUBSYSTEM, BOB)
    assert (alice.namespaces(), bob.namespaces()) == ([1], [2])
    alice, bob, edge = alice.io_queue(), bob.io_queue(), noise(2048)
    alice.ok(nvme.write(blocks - 2, edge[:1024]))
    bob.ok(nvme.write(0, edge[1024:], nsid=2))
    for attempt in (
        nvme.write(blocks - 1, noise(1024)),
        nvme.read(blocks, 512),
        nvme.write(2**64 - 1, noise(1024)),
        nvme.block_command(nvme.WRITE_ZEROES, blocks - 1, 2),
        nvme.discard((blocks - 1, 1), (blocks, 1)),
        nvme.discard((2**64 - 1, 2)),
    ):
        assert alice.run(attempt).status == nvme.LBA_OUT_OF_RANGE
    assert alice.run(nvme.read(0, 512, nsid=2)).status == nvme.INVALID_NAMESPACE
    assert bridge.image(2, MIB - 1024, 2048) == edge
    bob.ok(nvme.discard((0, 1), nsid=2))
    assert bridge.image(2, MIB - 1024, 2048) == edge[:1024] + bytes(512) + edge[1536:]


def test_a_read_only_namespace_refuses_every_change(bridge, nic):
    bridge.map()
    controller, data = Controller(nic, SUBSYSTEM), noise(512)
    io = controller.io_queue()
    io.ok(nvme.write(0, data))
    bridge.call("namespace_del", nqn=SUBSYSTEM, nsid=1)
    assert io.run(nvme.read(0, 512)).status == nvme.INVALID_NAMESPACE
    bridge.map(read_only=True)
    assert controller.admin.ok(nvme.identify(0, nsid=1)).data[99] == 1  # NSATTR
    zeroes = nvme.block_command(nvme.WRITE_ZEROES, 0, 1)
    for change in (nvme.write(0, noise(512)), zeroes, nvme.discard((0, 1))):
        assert io.run(change).status == nvme.WRITE_PROTECTED
    assert io.ok(nvme.read(0, 512)).data == data


def test_a_lost_segment_is_sent_again(bridge, nic):
    bridge.map()
    io, data = Controller(nic, SUBSYSTEM, digests=HDGST | DDGST).io_queue(), noise(32768)
    io.ok(nvme.write(0, data))
    large = []
    nic.lose = lambda packet: len(packet) > 1000 and (large.append(packet) or len(large) == 2)
    assert io.ok(nvme.read(0, len(data))).data == data
    assert len(large) > 4
