"""A core that fails, is missing or comes back costs only its own connections."""

import os
from random import Random
from unittest.mock import Mock

import pytest

from nvbridge.base.timing import MILLISECOND
from nvbridge.config.workload import Workload
from nvbridge.daemon import listings
from nvbridge.daemon.core import Core
from nvbridge.daemon.statistics import Statistics
from nvbridge.hw.bus import AllOnesError
from nvbridge.ssd import recovery
from nvbridge.ssd.bring_up import Backplane
from support import nvme
from support.bridge import SUBSYSTEM
from support.cores import CORES, TIMING, TwoCores, passes_between
from support.mortal import Killed

OLD, NEW = b"o" * 512, b"n" * 512
FLUSH, WRITE_FAULT = nvme.Request(nvme.FLUSH, 1), 0x280
SAMPLES = {"quick": 2, "long": 40}


@pytest.fixture(scope="module")
def shared_card():
    with TwoCores() as card:
        card.serve()
        yield card


@pytest.fixture
def card(shared_card):
    shared_card.connect(0)  # So that the new daemon adopts the cores, and knows of no earlier loss.
    shared_card.new_daemon()
    yield shared_card
    for core in CORES:
        shared_card.switch(core, True)
    shared_card.await_cores(*CORES)


@pytest.fixture(params=["quick", pytest.param("long", marks=pytest.mark.soak)])
def points(request):
    random = Random(int(os.environ.get("SEED", 1)))
    return lambda count: random.sample(range(count), SAMPLES[request.param])


def ports_in_use(card):
    return {row.port for row in listings.connections(card.store)}


@pytest.mark.parametrize(("lost", "other"), [(0, 1), (1, 0)])
def test_the_other_cores_hosts_see_no_error(card, lost, other):
    doomed, io = card.connect(lost).io_queue(), card.connect(other).io_queue()
    assert passes_between(doomed, io)
    counts = Statistics(card.store)
    before = counts.events()["commands"]["target"]["accepted"], counts.io().ssds[0].write.commands
    reading = card.submit(other, io, nvme.read(8, 4096))
    card.switch(lost, False)
    assert "is missing" in card.bridge.why_down(2 * lost)
    assert io.wait(reading).status == nvme.SUCCESS
    assert passes_between(io, io)
    card.await_cores(other)
    assert ports_in_use(card) == {2 * other}
    assert card.finish(card.bridge.ssds[0].flush())

    card.switch(lost, True)
    card.await_cores(*CORES)
    assert passes_between(card.connect(lost).io_queue(), io)
    after = counts.events()["commands"]["target"]["accepted"], counts.io().ssds[0].write.commands
    assert after[0] > before[0] and after[1] == before[1] + 2


def test_no_command_of_a_lost_core_lands_on_top_of_its_repeat(card):
    doomed, io = (card.connect(core).io_queue() for core in CORES)
    card.fault("stall", 0)
    card.submit(0, doomed, nvme.block_command(nvme.WRITE_ZEROES, 0, 1))  # It needs no DMA.
    card.switch(0, False)
    card.await_cores(1)
    repeat = io.submit(nvme.write(0, NEW))
    card.fault("clear", 0)
    assert io.wait(repeat).status == nvme.SUCCESS
    card.run(MILLISECOND)
    assert card.image(0, 0, 512) == NEW


def test_writes_through_a_lost_core_count_as_unflushed(card):
    doomed, io = (card.connect(core, hostnqn=f"{nvme.HOST}2").io_queue() for core in CORES)
    doomed.ok(nvme.write(0, NEW))
    card.switch(0, False)
    card.fault("power-loss", 0)
    card.await_cores(1)
    assert [io.run(FLUSH).status for _ in range(2)] == [WRITE_FAULT, nvme.SUCCESS]


def test_they_do_so_too_if_a_daemon_is_killed_as_it_adopts_the_other_core(card, monkeypatch):
    io, doomed = (card.connect(core, hostnqn=f"{nvme.HOST}3").io_queue() for core in CORES)
    doomed.ok(nvme.write(0, NEW))
    card.switch(1, False)
    card.fault("power-loss", 0)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Core, "adopt_hosts", Mock(side_effect=Killed))
        card.new_daemon()
    card.new_daemon()
    card.await_cores(0)
    assert [io.run(FLUSH).status for _ in range(2)] == [WRITE_FAULT, nvme.SUCCESS]


def test_a_core_that_is_reset_between_two_looks_counts_as_lost(card, caplog):
    io = card.connect(1).io_queue()
    card.switch(0, False)
    card.switch(0, True)
    card.settles(lambda: 0 not in card.bridge.cores)
    assert any("core 0 has been reset" in text for text in caplog.messages)
    card.await_cores(*CORES)
    assert passes_between(io, card.connect(0).io_queue())


def test_an_ssd_that_fails_with_a_core_is_not_blamed(card, monkeypatch, caplog):
    monkeypatch.setattr(recovery, "MAX_RESETS", 0)
    card.fault("fatal", 0)
    card.switch(1, False)
    (port,) = card.bridge.backplane.ports
    card.bridge.backplane.recovery.reset(card.bridge.ssds[0], "", card.bridge.backplane.walks[port])
    card.await_cores(0)
    assert not any("cannot be used" in text for text in caplog.messages)


def test_a_run_of_the_load_generator_gives_back_what_a_lost_core_had(card):
    bridge = card.bridge
    run = bridge.start_perf(Workload(ssds=("ssd1",), rw="write", destroy_data=True, iodepth=1)).id
    card.switch(1, False)
    bridge.perf.stop(run)
    card.await_cores(0)
    card.settles(lambda: bridge.perf.status(run).result)
    assert not bridge.namespaces.overwritten
    assert len(bridge.namespaces._free) == bridge.namespaces.capacity - 1


def test_a_new_daemon_adopts_every_core(card):
    first, second = (card.connect(core) for core in CORES)
    one, other = first.io_queue(), second.io_queue()
    resets = [ssd.resets for ssd in card.bridge.ssds]
    card.new_daemon()
    assert passes_between(one, other) and passes_between(other, one)
    assert [ssd.resets for ssd in card.bridge.ssds] == resets
    assert card.connect(0).cntlid == second.cntlid + 1


@pytest.mark.parametrize(("lost", "is_back"), [(0, False), (0, True), (1, False)])
@pytest.mark.soak
def test_a_core_that_went_while_no_daemon_ran(card, lost, is_back):
    other = 1 - lost
    card.connect(lost).io_queue()
    io = card.connect(other).io_queue()
    card.switch(lost, False)
    card.switch(lost, is_back)
    card.new_daemon()
    card.await_cores(*(CORES if is_back else [other]))
    assert ports_in_use(card) == {2 * other} and passes_between(io, io)


@pytest.mark.parametrize(
    ("lost", "is_back"), [(1, True), pytest.param(0, False, marks=pytest.mark.soak)]
)
def test_a_new_daemon_lets_no_command_of_a_core_that_went_unseen_run_beside_its_repeat(
    card, monkeypatch, lost, is_back
):
    """The SSD has both, and hangs until a millisecond after the daemon could have reset it."""
    doomed, io = (card.connect(core).io_queue() for core in (lost, 1 - lost))
    io.ok(nvme.write(0, OLD * 2))
    card.fault("stall", 0)
    card.submit(lost, doomed, nvme.block_command(nvme.WRITE_ZEROES, 0, 2))
    with card.daemon_stopped():
        card.switch(lost, False)
        card.switch(lost, is_back)
        repeat = card.submit(1 - lost, io, nvme.write(0, NEW))
    restart_port = Backplane._restart_port

    def wake_soon():
        yield MILLISECOND
        card.fault("clear", 0)

    def restart_as_it_wakes(backplane, port):
        backplane._scheduler.spawn(wake_soon())
        return restart_port(backplane, port)

    monkeypatch.setattr(Backplane, "_restart_port", restart_as_it_wakes)
    card.new_daemon()
    card.run(2 * MILLISECOND)
    assert (io.wait(repeat).status, card.image(0, 0, 1024)) == (nvme.INTERNAL_ERROR, OLD * 2)
    io.ok(nvme.write(0, NEW))


def test_a_core_that_is_missing_at_the_start_joins_with_its_ports(caplog):
    with TwoCores() as card:
        card.switch(0, False)
        card.serve()
        assert any(
            text.startswith("core 0 is left out: the card reads") for text in caplog.messages
        )
        io = card.connect(1).io_queue()
        card.switch(0, True)
        card.await_cores(*CORES)
        assert passes_between(io, card.connect(0).io_queue())
        for core in CORES:
            card.switch(core, False)
        with pytest.raises(AllOnesError):
            card.run(2 * TIMING.watch_us)


@pytest.mark.soak
def test_the_daemon_may_be_killed_at_any_point_of_a_loss_and_a_return(card, points):
    io = card.connect(1).io_queue()

    def go_and_return():
        card.switch(0, False)
        card.await_cores(1)
        card.switch(0, True)
        card.await_cores(*CORES)

    count = card.life.count
    go_and_return()
    for point in points(card.life.count - count):
        print("kill after", point)
        card.new_daemon()
        card.life.accesses = point
        go_and_return()
        card.life.accesses = None
        assert passes_between(card.connect(0).io_queue(), io)
    assert card.kills


def test_a_core_may_fail_at_any_point_of_the_daemons_work(card, points):
    io, nqn = card.connect(1).io_queue(), f"{SUBSYSTEM}2"

    def work():
        card.map("ssd1", nqn, erase=True)
        card.settles(lambda: len(card.bridge.namespaces.exports) == 2)
        volume = card.store.config.subsystem(nqn).namespaces[0].volume
        card.call("volume_del", name=volume, force=True)

    count = card.life.count
    work()
    for point in points(card.life.count - count):
        print("fail after", point)
        with (card.folder / "ssd1.img").open("r+b") as image:
            image.write(OLD)
        card.new_daemon()
        card.life.after(point, lambda: card.switch(0, False))
        work()
        card.await_cores(1)
        assert card.image(1, 0, 512) == bytes(512) and passes_between(io, io)
        card.switch(0, True)
        card.await_cores(*CORES)
