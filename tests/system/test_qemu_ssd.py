"""QEMU's nvme device behind the root complex: an SSD that shares no code with this project."""

import os
import signal
from pathlib import Path
from random import Random

import pytest

from nvbridge_tools.sim.simulation import Simulation
from support import nvme, rdma_host
from support.bridge import SUBSYSTEM, Bridge
from support.host import Controller
from support.pools import wait_until_back

pytestmark = pytest.mark.soak

CARD = ("--ssd-model", "qemu")
SIZE = 16 << 20
BAD_READ, BAD_WRITE = 20_000, 21_000
WRITE_FAULT, UNRECOVERED_READ_ERROR = 0x280, 0x281
RULES = "".join(
    f'[inject-error]\nevent = "{event}"\nerrno = "5"\nsector = "{sector}"\n'
    for event, sector in (("read_aio", BAD_READ), ("write_aio", BAD_WRITE))
)

noise = Random(1).randbytes


def connect(bridge, ssd, controller=Controller):
    bridge.map(f"ssd{ssd}")
    return controller(bridge.nic(), SUBSYSTEM).io_queue()


def qemus(bridge):
    pid = Simulation(bridge.folder).card.pid()
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_they_are_enumerated_and_brought_up(bridge):
    assert [
        (ssd["model"], ssd["serial"], ssd["size"], ssd["pcie"], ssd["problem"])
        for ssd in bridge.listing("ssd")
    ] == [
        ("QEMU NVMe Ctrl", f"SIM000{n}", SIZE, place, None)
        for n, place in enumerate(("0:03:00.0", "1:03:00.0", "0:04:00.0"))
    ]


# One page is PRP1 alone, two use PRP2, and more need a list.
@pytest.mark.parametrize("length", [512, 4096, 8192, 8192 + 512, 128 << 10])
@pytest.mark.parametrize("controller", [Controller, rdma_host.Controller], ids=["tcp", "roce"])
def test_data_reaches_the_image_and_comes_back(bridge, controller, length):
    io, data = connect(bridge, 2, controller), noise(length)
    before = bridge.image(2, 6 * 512, length + 1024)
    io.ok(nvme.write(7, data))
    assert bridge.image(2, 6 * 512, length + 1024) == before[:512] + data + before[-512:]
    assert io.ok(nvme.read(7, length)).data == data


def test_many_commands_at_once_go_round_the_queues(bridge):
    io, blocks = connect(bridge, 0), [noise(512) for _ in range(160)]
    for first in range(0, len(blocks), 16):
        batch = range(first, first + 16)
        writes = [io.submit(nvme.write(n, blocks[n])) for n in batch]
        assert {io.wait(cid).status for cid in writes} == {nvme.SUCCESS}
        reads = [io.submit(nvme.read(n, 512)) for n in batch]
        assert [io.wait(cid).data for cid in reads] == blocks[first : first + 16]
    smart = bridge.call("ssd_smart", ssd="ssd0")
    assert smart["host_write_commands"] == len(blocks)


def test_the_daemon_flushes_it_at_each_shutdown(bridge, nic):
    bridge.map("ssd2")
    for _ in range(6):
        assert Controller(nic, SUBSYSTEM).shut_down() == 0b1001
        assert bridge.call("ssd_smart", ssd="ssd2")["temperature_celsius"]


def test_the_other_commands(bridge):
    io, data = connect(bridge, 2), noise(8192)
    io.ok(nvme.write(0, data))
    io.ok(nvme.Request(nvme.FLUSH, 1))
    io.ok(nvme.block_command(nvme.COMPARE, 0, 16, data=data))
    assert io.run(nvme.block_command(nvme.COMPARE, 1, 16, data=data)).status == nvme.COMPARE_FAILURE
    io.ok(nvme.block_command(nvme.WRITE_ZEROES, 1, 7))
    io.ok(nvme.discard((8, 8)))
    assert io.ok(nvme.read(0, 8192)).data == data[:512] + bytes(8192 - 512)


def test_a_media_error_reaches_the_host_without_data_and_io_goes_on(bridge):
    bridge.down()
    (bridge.folder / "ssd1.blkdebug").write_text(RULES)
    bridge.up()
    io, data = connect(bridge, 1), noise(16384)
    assert io.run(nvme.read(BAD_READ - 20, 16384))[:3] == (UNRECOVERED_READ_ERROR, 0, b"")
    assert io.run(nvme.write(BAD_WRITE, data)).status == WRITE_FAULT
    io.ok(nvme.write(0, data))
    assert io.ok(nvme.read(0, len(data))).data == data
    wait_until_back(bridge, connected=True)


def test_a_new_daemon_resets_them_and_brings_them_up_again(bridge):
    data = noise(4096)
    connect(bridge, 0).ok(nvme.write(1000, data))
    bridge.unplug()
    Simulation(bridge.folder).daemon.stop()
    bridge.up()
    assert Controller(bridge.nic(), SUBSYSTEM).io_queue().ok(nvme.read(1000, 4096)).data == data


def test_4096_byte_blocks_and_no_qemu_left_behind():
    with Bridge("--ssds", 1, "--block-size", 4096, "--ssd-model", "qemu") as bridge:
        data, (qemu,) = noise(12288), qemus(bridge)
        connect(bridge, 0).ok(nvme.write(3, data, block=4096))
        assert bridge.image(0, 3 * 4096, len(data)) == data
    assert not Path(f"/proc/{qemu}").exists()


def test_it_is_formatted_and_shut_down_and_says_what_it_lacks():
    with Bridge("--ssds", 1, "--ssd-size", "16M", "--ssd-model", "qemu") as bridge:
        for block in 4096, 512:
            said = bridge.ctl("ssd", "format", "ssd0", "--block-size", block, "--destroy-data")
            assert f"it has blocks of {block} bytes" in said.stdout
            io, data = connect(bridge, 0), noise(4096)
            assert bridge.image(0, 3 * 4096, len(data)) == bytes(len(data))
            io.ok(nvme.write(3, data, block=block))
            assert bridge.image(0, 3 * block, len(data)) == data
            bridge.unplug()
            bridge.call("volume_del", name="slice-1", force=True)
        (slot,) = bridge.call("ssd_firmware_list", ssd="ssd0")
        assert (slot["revision"], slot["active"], slot["read_only"]) == ("1.0", True, True)
        for words, lack in [
            (("sanitize", "ssd0", "--destroy-data"), "no Sanitize command"),
            (("self-test", "ssd0"), "no Device Self-test command"),
            (("firmware", "activate", "ssd0", "--slot", 1), "no firmware commands"),
        ]:
            assert lack in bridge.ctl("ssd", *words, check=False).stderr
        assert "it can be removed" in bridge.ctl("ssd", "shutdown", "ssd0").stdout
        assert bridge.call("ssd_rescan")[0]["started"]
        assert connect(bridge, 0).ok(nvme.read(3, len(data))).data == data


def test_the_card_stops_with_the_cause_when_its_qemu_ends():
    with Bridge("--ssds", 1, "--ssd-model", "qemu") as bridge:
        card = Simulation(bridge.folder).card
        os.kill(*qemus(bridge), signal.SIGKILL)
        bridge.settles(card.has_ended)
        assert "ssd0: QEMU has ended" in card.last_words()
