"""Formatting, sanitizing, updating, testing and shutting down SSDs, against a card in lock step."""

import zlib
from base64 import b64encode
from concurrent.futures import Future
from dataclasses import replace
from random import Random

import pytest

from nvbridge.base.errors import BridgeError, BusyError, InvalidError, NotFoundError
from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.daemon import dispatch
from support import nvme
from support.bridge import SUBSYSTEM
from support.cores import TwoCores
from support.host import Controller
from support.lockstep import QUICK, LockstepCard

noise = Random(1).randbytes
MARK = noise(4096)
AGREED = {"ssd": "ssd1", "destroy_data": True}
TIMING = replace(QUICK, device_us=3 * MILLISECOND, watch_us=2 * MILLISECOND, ssd_timeout_us=SECOND)


class Life:
    """ssd0 is served, and ssd1 has data but no volume."""

    def __init__(self, card):
        self.card, self._io = card, None

    def write_mark(self):
        with (self.card.folder / "ssd1.img").open("r+b") as image:
            image.write(MARK)

    def call(self, method, /, **params):
        answer = dispatch.ssd_life(self.card.store)[method](params)
        if not isinstance(answer, Future):
            return answer
        self.card.settles(answer.done)
        return answer.result()

    def last(self, ssd=1):
        return self.card.bridge.operations.latest[ssd]

    def begin(self, method, /, **params):
        """Start an operation that gets no further than halfway until `outcome`."""
        self.card.fault("stuck-operation", int(params["ssd"][-1]))
        return self.call(method, **params)

    def outcome(self, ssd=1, unstick=True):
        if unstick:
            self.card.fault("clear", ssd)
        self.card.settles(lambda: self.last(ssd).state != "running")
        return self.last(ssd).state, self.last(ssd).outcome

    def run(self, method, /, **params):
        return self.outcome(int(self.call(method, **params).ssd[-1]), unstick=False)

    def ssd(self, index=1):
        return self.card.bridge.ssds[index]

    def has_data(self):
        return self.card.image(1, 0, len(MARK)) == MARK

    def slots(self, ssd="ssd1"):
        return [(x.revision, x.active, x.next) for x in self.call("ssd_firmware_list", ssd=ssd)]

    def connect(self):
        self._io = self._io or Controller(self.card.nic(), SUBSYSTEM).io_queue()
        return self._io

    def kill_daemon(self):
        self.card.new_daemon()
        assert self.card.bridge.adopted


def serving(**options):
    with LockstepCard(ssds=2, keeps=True, **options) as card:
        card.start_daemon(TIMING)
        card.map("ssd0", SUBSYSTEM)
        life = Life(card)
        life.write_mark()
        yield life


@pytest.fixture(scope="module")
def shared():
    yield from serving()


@pytest.fixture
def life(shared):
    """Starting a card takes longer than most tests. ssd1 may have blocks of either size."""
    shared.write_mark()
    yield shared
    card = shared.card
    for volume in card.store.config.volumes[1:]:
        card.call("volume_del", name=volume.name, force=True)
    card.settles(lambda: not card.store.config.ledger.erasing)
    card.settles(lambda: not card.bridge.namespaces.drains(shared.ssd()))


@pytest.fixture(params=["root", pytest.param("peer", marks=pytest.mark.soak)])
def either(request):
    if request.param == "root":
        yield request.getfixturevalue("life")
    else:
        yield from serving(attach="peer")


@pytest.fixture(params=[pytest.param(x, marks=pytest.mark.soak) for x in ("root", "peer")])
def fresh(request):
    yield from serving(attach=request.param)


def image(activated_by=b"c", size=4096 + 520):
    """The model names an image by its checksum."""
    data = b"firmware" + activated_by + noise(size - 9)
    return b64encode(data).decode(), f"{zlib.adler32(data):08x}"


def passes(io, block=512, nsid=1):
    data = noise(4096)
    io.ok(nvme.write(8, data, nsid, block=block))
    return io.ok(nvme.read(8, len(data), nsid, block=block)).data == data


def test_a_format_changes_the_blocks_while_another_ssd_serves(either):
    life, io = either, either.connect()
    assert life.begin("ssd_format", **AGREED, block_size=4096).state == "running"
    assert passes(io) and life.card.finish(life.ssd(0).read_smart()).available_spare == 100
    life.card.finish(life.card.bridge.rescan())
    life.card.run(TIMING.device_us)
    assert life.ssd().problem == "it is being formatted"
    with pytest.raises(BridgeError, match="ssd1 cannot be used: it is being formatted"):
        life.card.map("ssd1", SUBSYSTEM)
    with pytest.raises(BusyError, match="busy with its format"):
        life.call("ssd_sanitize", **AGREED)
    assert life.outcome() == ("done", "it has blocks of 4096 bytes") and not life.has_data()
    life.card.map("ssd1", SUBSYSTEM)
    assert passes(io, block=4096, nsid=2) and life.card.image(1, 8 * 4096, 1) != b"\0"
    assert life.ssd(0).resets == 0


@pytest.mark.parametrize("method", ["ssd_format", "ssd_sanitize"])
def test_a_restore_says_that_a_wiped_volume_is_back_without_its_data(life, method):
    card = life.card
    card.map("ssd1", SUBSYSTEM)
    saved, name = card.store.config.model_dump(mode="json"), card.store.config.volumes[1].name
    card.call("unmap", device="ssd1")
    card.call("volume_del", name=name, force=True)
    assert card.call("config_set", config=saved, dry_run=True)["notes"] == []
    card.settles(lambda: not card.bridge.namespaces.drains(life.ssd()))
    assert life.run(method, **AGREED)[0] == "done"
    assert card.call("config_set", config=saved, dry_run=True)["notes"] == [
        f"volume {name} comes back, but not data that was erased since"
    ]


def test_nothing_is_destroyed_unasked_or_under_a_volume(life):
    for method in "ssd_format", "ssd_sanitize":
        with pytest.raises(BridgeError, match="all data on ssd1, serial number SIM0001; give `des"):
            life.call(method, ssd="ssd1")
        with pytest.raises(BusyError, match="the volumes on ssd0: slice-1;"):
            life.call(method, ssd="ssd0", destroy_data=True)
    with pytest.raises(BridgeError, match="can only be block or crypto"):
        life.call("ssd_sanitize", **AGREED, method="overwrite")
    assert life.has_data() and not life.ssd().problem

    life.card.call("ssd_claim", ssd="ssd1")
    life.card.call("volume_create", name="unmapped", size=4096)
    with pytest.raises(BusyError, match="the volumes on ssd1: unmapped;"):
        life.call("ssd_format", **AGREED)
    life.card.call("volume_del", name="unmapped", erase=True)
    with pytest.raises(BusyError, match="ssd1 is being erased"):
        life.call("ssd_format", **AGREED)


@pytest.mark.parametrize("attach", [pytest.param("root", marks=pytest.mark.soak), "peer"])
def test_an_ssd_with_metadata_is_found_unusable_and_formatted(attach):
    with LockstepCard(ssds=1, attach=attach) as card:
        (card.folder / "ssd1.format").write_text("512+8")
        card.fault("insert", 1)
        card.start_daemon(TIMING)
        life = Life(card)
        assert "blocks of 512+8 bytes" in life.ssd().problem
        assert life.run("ssd_sanitize", **AGREED) == ("done", "its data is gone")
        assert life.run("ssd_format", **AGREED) == ("done", "it has blocks of 512 bytes")
        card.map("ssd1", SUBSYSTEM)
        assert passes(life.connect())


def test_a_format_that_fails_or_loses_power_leaves_a_working_ssd(fresh):
    fresh.card.fault("failed-operation", 1)
    failed = "failed", "it failed FORMAT_NVM with status 0x4006"
    assert fresh.run("ssd_format", **AGREED, block_size=4096) == failed
    fresh.begin("ssd_format", **AGREED, block_size=4096)
    fresh.card.run(MILLISECOND)
    fresh.card.fault("power-loss", 1)
    state, outcome = fresh.outcome()
    assert state == "failed" and outcome.startswith("it does not answer")
    fresh.card.settles(lambda: not fresh.ssd().problem)
    assert fresh.ssd().block_size == 512 and fresh.has_data()


def test_an_ssd_that_is_pulled_ends_its_format_and_its_successor_is_spared(fresh):
    fresh.begin("ssd_format", **AGREED)
    fresh.card.run(MILLISECOND)
    fresh.card.fault("remove", 1)
    assert fresh.outcome()[0] == "failed" and "removed" in fresh.ssd().problem
    fresh.card.fault("insert", 1)
    fresh.card.settles(lambda: not fresh.ssd().problem)
    assert fresh.has_data()


def test_the_next_daemon_sees_a_format_through_and_learns_its_status(either):
    for fault, outcome in ("failed-operation", "failed"), ("clear", "done"):
        either.card.fault(fault, 1)
        operation = either.begin("ssd_format", **AGREED, block_size=4096)
        either.kill_daemon()
        either.card.run(TIMING.device_us + MILLISECOND)
        assert either.last().state == "running"
        assert either.outcome()[0] == outcome and either.last().id == operation.id
    assert (either.ssd().block_size, either.ssd().problem) == (4096, None)


@pytest.mark.parametrize(("kind", "past"), [("format", "formatted"), ("sanitize", "sanitized")])
def test_an_ssd_that_is_busy_at_the_start_holds_up_no_other_and_is_followed(fresh, kind, past):
    fresh.begin(f"ssd_{kind}", **AGREED)
    fresh.card.run(MILLISECOND)
    fresh.card.new_daemon(reset=True)
    assert [ssd.problem for ssd in fresh.card.bridge.ssds] == [None, f"it is being {past}"]
    fresh.card.settles(lambda: fresh.last().progress)
    assert fresh.last().progress < 1 and fresh.has_data()
    assert fresh.outcome()[0] == "done" and not fresh.ssd().problem and not fresh.has_data()


def test_a_sanitize_reports_progress_and_outlasts_the_daemon_and_the_power(either):
    life = either
    life.begin("ssd_sanitize", **AGREED, method="crypto")
    life.card.settles(lambda: life.last().progress)
    (listed,) = life.call("ssd_progress")
    assert (listed.kind, listed.state) == ("sanitize", "running") and 0 < listed.progress < 1
    life.kill_daemon()
    life.card.fault("power-loss", 1)
    assert life.outcome() == ("done", "its data is gone") and life.last().id == listed.id
    assert not life.has_data() and not life.ssd().problem


def test_after_a_failed_sanitize_only_another_makes_the_ssd_usable(fresh):
    fresh.card.fault("failed-operation", 1)
    state, outcome = fresh.run("ssd_sanitize", **AGREED)
    assert state == "failed" and "its last sanitize failed" in outcome
    fresh.card.finish(fresh.card.bridge.rescan())
    assert "its last sanitize failed" in fresh.ssd().problem and fresh.has_data()
    state, outcome = fresh.run("ssd_format", **AGREED)
    assert state == "failed" and "its last sanitize failed" in outcome
    assert fresh.run("ssd_sanitize", **AGREED)[0] == "done" and not fresh.ssd().problem


def test_firmware_is_stored_beside_io_and_activated_only_without_hosts(either):
    life, io, (text, revision) = either, either.connect(), image()
    with pytest.raises(BusyError, match=f"volumes on ssd0 are in use by {nvme.HOST}"):
        life.call("ssd_firmware_update", ssd="ssd0", image=text)
    life.begin("ssd_firmware_update", ssd="ssd0", image=text, activate=False)
    assert passes(io) and life.last(0).state == "running"
    assert life.outcome(0) == ("done", f"slot 2 has firmware {revision}, which does not run yet")
    assert life.slots("ssd0") == [
        ("1.0", True, False),
        (revision, False, False),
        (None, False, False),
    ]
    with pytest.raises(BusyError, match="in use"):
        life.call("ssd_firmware_activate", ssd="ssd0", slot=2)
    done = "done", f"it runs firmware {revision} from slot 2"
    assert life.run("ssd_firmware_activate", ssd="ssd0", slot=2, force=True) == done
    assert life.ssd(0).firmware == revision and passes(io)


def test_firmware_gets_the_reset_that_it_asks_for(fresh):
    life, (text, revision) = fresh, image(activated_by=b"l")
    done = "done", f"it runs firmware {revision} from slot 2"
    assert life.run("ssd_firmware_update", ssd="ssd1", image=text) == done
    text, revision = image(activated_by=b"p")
    state, outcome = life.run("ssd_firmware_update", ssd="ssd1", image=text)
    assert state == "failed" and "slot 3 is stored, and runs only once the SSD's power" in outcome
    assert life.slots()[2] == (revision, False, True) and life.has_data()


@pytest.mark.soak
def test_without_a_switch_that_is_a_reset_of_its_own_root_port():
    with LockstepCard(ssds=2, root_lanes=4, no_switches=True, memory=True) as card:
        card.start_daemon(TIMING)
        life, (text, revision) = Life(card), image(activated_by=b"l")
        done = "done", f"it runs firmware {revision} from slot 2"
        assert life.run("ssd_firmware_update", ssd="ssd1", image=text) == done
        assert life.ssd(0).resets == 0


def test_bad_firmware_costs_the_hosts_nothing(life):
    io, ssd = life.connect(), life.ssd(0)
    update = {"ssd": "ssd0", "force": True, "image": image()[0]}
    for terms, error, cause in [
        ({"image": "é"}, InvalidError, "not in base64"),
        ({"image": "YWJj"}, InvalidError, "a file of 3 bytes"),
        ({"slot": 1}, BridgeError, "slot 1 is read-only"),
        ({"slot": 4}, BridgeError, "no firmware slot 4"),
    ]:
        with pytest.raises(error, match=cause):
            life.call("ssd_firmware_update", **update | terms)
    with pytest.raises(BridgeError, match="slot 3 is empty"):
        life.call("ssd_firmware_activate", ssd="ssd1", slot=3)
    state, outcome = life.run("ssd_firmware_update", **update | {"image": "YWJjZA=="})
    assert state == "failed" and outcome.startswith("it does not accept the image")
    assert life.ssd(0) is ssd and not ssd.resets and passes(io)


def test_a_commit_outlasts_the_daemon_without_a_reset(fresh):
    text, revision = image()
    fresh.begin("ssd_firmware_update", ssd="ssd1", image=text)
    fresh.card.settles(lambda: fresh.ssd().has_long_command)
    fresh.kill_daemon()
    fresh.card.run(TIMING.laggard_us + TIMING.device_us)
    assert fresh.outcome() == (
        "failed",
        "the daemon stopped before the outcome was known; run it again",
    )
    assert fresh.slots()[:2] == [("1.0", True, False), (revision, False, True)]
    assert fresh.ssd().resets == 0


def test_a_host_that_connects_during_an_update_keeps_its_ssd(fresh):
    fresh.begin("ssd_firmware_update", ssd="ssd0", image=image()[0])
    io = fresh.connect()
    state, outcome = fresh.outcome(0)
    assert state == "failed" and "next reset; but volumes on ssd0 are in use" in outcome
    assert fresh.ssd(0).firmware == "1.0" and passes(io)


@pytest.mark.soak
def test_what_an_ssd_lacks_is_named():
    for life in serving(ssd_model="optane"):
        for method, params, cause in [
            ("ssd_sanitize", AGREED, "no Sanitize command"),
            ("ssd_self_test", {"ssd": "ssd1"}, "no Device Self-test command"),
            ("ssd_firmware_update", {"ssd": "ssd1", "image": image()[0]}, "pieces of 131072"),
        ]:
            with pytest.raises(BridgeError, match=cause):
                life.call(method, **params)
        assert life.has_data() and not life.ssd().problem


def test_self_tests_pass_fail_and_are_aborted_beside_io(life):
    io = life.connect()
    life.begin("ssd_self_test", ssd="ssd0")
    assert passes(io) and life.outcome(0) == ("done", "it passed")
    life.card.fault("failed-operation", 0)
    fault = "the SSD found a fault in segment 7, at block 1234"
    assert life.run("ssd_self_test", ssd="ssd0") == ("failed", fault)
    with pytest.raises(NotFoundError, match="runs no self-test"):
        life.call("ssd_self_test", ssd="ssd0", abort=True)
    life.begin("ssd_self_test", ssd="ssd0", extended=True)
    assert life.call("ssd_self_test", ssd="ssd0", abort=True).outcome == "it was aborted"


def test_an_extended_self_test_outlasts_the_daemon_and_a_reset_and_a_short_one_does_not(fresh):
    fresh.begin("ssd_self_test", ssd="ssd1", extended=True)
    fresh.kill_daemon()
    fresh.card.fault("fatal", 1)
    fresh.card.settles(lambda: fresh.ssd().resets)
    assert fresh.outcome() == ("done", "it passed")
    fresh.begin("ssd_self_test", ssd="ssd1")
    fresh.card.fault("fatal", 1)
    assert fresh.outcome(unstick=False) == ("failed", "a reset of the SSD aborted it")


def test_a_shutdown_keeps_every_acknowledged_write_and_lasts_until_the_ssd_returns(either):
    life, card, io = either, either.card, either.connect()
    with pytest.raises(BusyError, match="give `force`"):
        life.call("ssd_shutdown", ssd="ssd0")
    submitted = card.core.registers.ssd.submitted
    before, writes = submitted.read(), [io.submit(nvme.write(n, MARK[:512])) for n in range(4)]
    while submitted.read() < before + len(writes):
        card.bus.sleep_us(1)
    assert life.run("ssd_shutdown", ssd="ssd0", force=True) == ("done", "it can be removed")
    assert [io.wait(cid).status for cid in writes] == [nvme.SUCCESS] * 4
    assert io.run(nvme.read(0, 512)).status != nvme.SUCCESS
    card.run(4 * card.timing.watch_us)
    assert card.bus.command("caches")["shut_down"] == [True, False]
    card.fault("remove", 0)
    card.run(2 * card.timing.watch_us)
    card.fault("insert", 0)
    card.settles(lambda: not life.ssd(0).problem)
    assert io.ok(nvme.read(0, 2048)).data == MARK[:512] * 4
    assert card.bus.command("caches")["unsafe_shutdowns"][0] == 0

    for _ in range(2):
        assert life.run("ssd_shutdown", ssd="ssd1")[0] == "done"
    card.finish(card.bridge.rescan())
    assert not life.ssd().problem


@pytest.mark.soak
def test_with_two_cores_and_one_that_goes():
    with TwoCores() as card:
        card.serve()
        life = Life(card)
        assert life.run("ssd_format", **AGREED, block_size=4096)[0] == "done"
        card.map("ssd1")
        for core in range(2):
            assert passes(card.connect(core).io_queue(), block=4096, nsid=2)
        card.call("volume_del", name="slice-2", force=True)
        card.settles(lambda: not card.bridge.namespaces.drains(life.ssd()))
        life.begin("ssd_sanitize", **AGREED)
        interrupted = life.ssd()
        card.switch(1, up=False)
        card.settles(lambda: life.ssd() is not interrupted and life.ssd().background)
        assert life.outcome() == ("done", "its data is gone")
        card.await_cores(0)
        assert card.image(1, 8 * 4096, 4096) == bytes(4096) and passes(card.connect(0).io_queue())


@pytest.mark.soak
@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("ssd_format", AGREED),
        ("ssd_sanitize", AGREED),
        ("ssd_firmware_update", {"ssd": "ssd1", "image": image()[0]}),
        ("ssd_self_test", {"ssd": "ssd1"}),
        ("ssd_shutdown", {"ssd": "ssd1"}),
    ],
)
def test_a_daemon_may_die_at_any_point(fresh, method, params):
    life, card, io = fresh, fresh.card, fresh.connect()

    def attempt(accesses):
        """Return how many accesses it took."""
        life.write_mark()
        before, kills, card.life.accesses = card.life.count, card.kills, accesses
        with card.replacing_a_killed_daemon():
            answer = dispatch.ssd_life(card.store)[method](params)
            card.settles(lambda: card.kills > kills or answer.done())
        latest = lambda: card.bridge.operations.latest.values()  # noqa: E731
        card.settles(lambda: all(each.state != "running" for each in latest()))
        card.life.accesses, spent = None, card.life.count - before
        if params is AGREED and any(each.state == "done" for each in latest()):
            assert not life.has_data()
        card.finish(card.bridge.rescan())
        card.settles(
            lambda: card.bridge.backplane.is_settled(life.ssd()) and not life.ssd().problem
        )
        assert passes(io) and life.ssd(0).resets == 0
        return spent

    whole = attempt(None)
    for accesses in sorted(Random(card.seed).sample(range(1, whole), 12)):
        attempt(accesses)
    assert card.kills >= 6
