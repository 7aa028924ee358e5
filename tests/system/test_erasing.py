"""What a volume gains reads as zeros, whatever its SSD can do and whatever goes wrong."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import MILLISECOND
from nvbridge.config import storage
from nvbridge.config.workload import Workload
from nvbridge.daemon import listings
from support import nvme
from support.host import Controller
from support.lockstep import QUICK, LockstepCard

KIB, MIB = 1 << 10, 1 << 20
NQN, OTHER = "nqn.2025-01.org.example:disk", "nqn.2025-01.org.example:other"
OLD = b"\xa5"
TIMING = replace(QUICK, erase_stretch_us=100)


@contextmanager
def used_card(size=4 * MIB, **options):
    """Its SSD is claimed, and full of old data."""
    with LockstepCard(ssds=1, ssd_size=size, keeps=True, **options) as card:
        with (card.folder / "ssd0.img").open("r+b") as image:
            image.write(OLD * size)
        card.start_daemon(TIMING)
        card.call("ssd_claim", ssd="ssd0")
        yield card


def wait_for_erasing(card):
    card.settles(lambda: not card.store.config.ledger.erasing)


def commands(card):
    """Return how many Writes the SSD has had."""
    log = card.finish(card.bridge.ssds[0].read_smart())
    return int.from_bytes(log.host_write_commands, "little")


@pytest.mark.parametrize(
    ("options", "dlfeat", "writes"),
    [
        ({}, 0b1001, 0),
        ({"block_size": 4096}, 0b1001, 0),
        ({"ssd_discard": "keeps"}, 0, 0),
        ({"no_write_zeroes": True}, 0b0001, 2),  # Only the ragged edges.
        ({"no_write_zeroes": True, "ssd_discard": "keeps"}, 0, 9),
        ({"no_write_zeroes": True, "ssd_discard": "ignores"}, 0b0001, 10),
    ],
    ids=["deallocates", "4k", "write zeroes", "discard", "plain writes", "a discard that fails"],
)
def test_each_kind_of_ssd_is_erased_exactly(options, dlfeat, writes):
    start, size = MIB - 8 * KIB, MIB + 20 * KIB
    with used_card(**options) as card:
        card.call("map", device="ssd0", nqn=NQN, any_host=True, offset=start, size=size, erase=True)
        controller = Controller(card.nic(), NQN)
        wait_for_erasing(card)
        assert card.image(0, 0, 4 * MIB) == (OLD * start + bytes(size)).ljust(4 * MIB, OLD)
        assert card.bus.command("caches")["bytes"] == [0]
        assert commands(card) == writes
        assert controller.admin.ok(nvme.identify(0, 1)).data[33] == dlfeat
        io, block = controller.io_queue(), options.get("block_size", 512)
        io.ok(nvme.write(0, OLD * block, block=block))
        io.ok(nvme.discard((0, 1)))
        keeps = "ssd_discard" in options
        assert io.ok(nvme.read(0, block, block=block)).data == (OLD if keeps else b"\0") * block


def test_a_host_gets_nothing_while_the_ssd_cannot_be_erased():
    with used_card() as card:
        card.fault("media-error", 0)
        card.call("volume_create", name="db", size=MIB)
        waiting = card.call("map", device="db", nqn=NQN, any_host=True)["waiting"]
        controller = Controller(card.nic(), NQN)
        card.run(3 * TIMING.watch_us)
        ((job,),) = (each.erasing for each in listings.volumes(card.store))
        assert "being erased" in waiting and "ssd0 cannot be erased" in job.problem
        assert controller.namespaces() == []
        card.fault("clear", 0)
        wait_for_erasing(card)
        assert controller.io_queue().ok(nvme.read(0, 512)).data == bytes(512)


def test_erasing_waits_for_a_late_write_of_the_last_host():
    with used_card() as card:
        for device in ("ssd0", "null"):
            card.call("map", device=device, nqn=NQN, hosts=[nvme.HOST], size=MIB)
        io = Controller(card.nic(), NQN).io_queue()
        cid = io.submit(nvme.write(0, b"late" * 4096))
        r2t = io.read_pdu()
        card.call("unmap", device="ssd0")
        card.call("map", device="ssd0", nqn=OTHER, hosts=[OTHER], size=MIB, erase=True)
        card.run(3 * TIMING.watch_us)
        assert card.image(0, 0, MIB) == OLD * MIB
        io._handle(*r2t)
        assert io.wait(cid).status == nvme.INVALID_NAMESPACE
        wait_for_erasing(card)
        assert card.image(0, 0, MIB) == bytes(MIB)


def test_zeros_that_a_loss_of_power_takes_are_written_again():
    with used_card(size=12 * MIB, ssd_discard="keeps") as card:
        card.new_daemon(QUICK)  # It flushes only at the end.
        card.call("volume_create", name="db", size=12 * MIB)
        (job,) = card.bridge.eraser.jobs.values()
        card.settles(lambda: job.done)
        card.fault("power-loss", 0)
        assert card.image(0, 0, 512) == OLD * 512
        wait_for_erasing(card)
        assert card.image(0, 0, 12 * MIB) == bytes(12 * MIB)


def test_erasing_goes_on_from_where_it_was_after_a_restart():
    with used_card(size=12 * MIB, ssd_discard="keeps") as card:
        card.call("volume_create", name="db", size=12 * MIB)
        card.settles(lambda: card.store.config.ledger.erasing[0].done)
        card.new_daemon()
        (job,) = card.bridge.eraser.jobs.values()
        assert job.flushed == storage.load(card.config_path).ledger.erasing[0].done == 4 * MIB
        wait_for_erasing(card)
        assert card.image(0, 0, 12 * MIB) == bytes(12 * MIB)


def test_an_undo_stops_the_erasing_and_the_rest_goes_to_nobody_unasked():
    with used_card(size=12 * MIB, ssd_discard="keeps") as card:
        card.new_daemon(QUICK)
        card.call("map", device="ssd0", nqn=NQN, any_host=True, erase=True)
        card.run(100)
        assert "stops" in str(card.call("config_undo")["notes"])
        with pytest.raises(BridgeError, match="were to be erased"):
            card.call("map", device="ssd0", nqn=NQN, any_host=True)
        assert card.call("map", device="ssd0", nqn=NQN, any_host=True, keep_data=True)["waiting"]
        wait_for_erasing(card)
        card.run(10 * MILLISECOND)
        assert card.image(0, 0, 12 * MIB) == bytes(4 * MIB) + OLD * 8 * MIB


def test_an_ssd_that_was_unclaimed_while_it_was_away_is_left_alone():
    with used_card() as card:
        card.call("map", device="ssd0", nqn=NQN, any_host=True)
        card.fault("remove", 0)
        card.settles(lambda: card.bridge.ssds[0].problem)
        card.call("volume_del", name="slice-1", force=True, erase=True)
        card.call("ssd_unclaim", ssd="SIM0000")
        card.fault("insert", 0)
        card.settles(lambda: not card.bridge.ssds[0].problem)
        wait_for_erasing(card)
        assert card.image(0, 0, 4 * MIB) == OLD * 4 * MIB


@pytest.mark.parametrize("stride", [13, pytest.param(1, marks=pytest.mark.soak)])
@pytest.mark.soak
def test_a_volume_grows_under_its_host_wherever_the_daemon_is_killed(stride):
    step = 16 * KIB
    with used_card(no_write_zeroes=True) as card:
        card.call("volume_create", name="db", size=step)
        card.call("map", device="db", nqn=NQN, any_host=True)
        wait_for_erasing(card)
        controller = Controller(card.nic(), NQN)
        controller.admin.ok(nvme.set_feature(0x0B, 1 << 8))
        io, size, kills = controller.io_queue(), step, -1
        io.ok(nvme.write(0, b"mine" * 128))
        while kills < card.kills:
            controller.admin.ok(nvme.identify(0, 1))
            event = controller.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
            kills, size, card.life.accesses = card.kills, size + step, 1 + card.kills * stride
            with card.replacing_a_killed_daemon():
                card.call("volume_resize", name="db", size=size)
            assert io.ok(nvme.read(0, 512)).data == b"mine" * 128
            assert controller.admin.wait(event).result >> 16 == 0x04
            card.life.accesses = None
            assert controller.admin.ok(nvme.get_log(0x04, 4096)).data[0] == 1
            assert (
                int.from_bytes(controller.admin.ok(nvme.identify(0, 1)).data[:8], "little")
                == size // 512
            )
            assert io.ok(nvme.read((size - step) // 512, step)).data == bytes(step)
        assert card.kills * stride > 50


@pytest.mark.soak
def test_an_ssd_s_other_volumes_keep_half_their_rate():
    def rate(duration_us):
        before = card.core.registers.perf.completions.read()
        card.run(duration_us)
        return (card.core.registers.perf.completions.read() - before) / duration_us

    with used_card(size=64 * MIB, ssd_discard="keeps") as card:
        card.new_daemon(QUICK)
        card.bridge.start_perf(Workload(runtime=10))
        card.run(MILLISECOND)
        alone = rate(2 * MILLISECOND)
        card.call("volume_create", name="db", size=64 * MIB)
        beside = rate(24 * MILLISECOND)
        (job,) = card.bridge.eraser.jobs.values()
        print(f"{alone:.3f} and {beside:.3f} commands a microsecond; {job.done // MIB} MiB erased")
        assert 8 * MIB <= job.done < 64 * MIB
        assert 0.5 * alone < beside < 0.95 * alone
