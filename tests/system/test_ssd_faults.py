"""SSD faults under load, in lock step. ssd0 and ssd2 share a root port; ssd1 has the other.

In peer mode, which `make soak` adds, they sit in the server.
"""

from dataclasses import replace
from functools import partial
from random import Random

import pytest

from nvbridge.config.workload import Workload
from nvbridge.ssd.recovery import LINK_IS_DOWN, MAX_RESETS
from support import nvme
from support.checked_io import CheckedIo
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController

DATA_TRANSFER_ERROR, WRITE_FAULT, UNRECOVERED_READ_ERROR = 0x004, 0x280, 0x281
GONE = {nvme.INTERNAL_ERROR, nvme.INVALID_NAMESPACE}
HOSTS = {"tcp": Controller, "roce": RoceController, "iwarp": IwarpController}
NEED_A_RESET = (
    *("lost-command", "late-dma", "poisoned-completion", "fatal", "completion-timeout"),
    *("link-down", "root-link-down"),
)
COUNTERS = ("refused_reads", "refused_writes", "unknown_completions", "short_reads")
SERVERS = {
    "iommu": {"attach": "peer"},
    "switch": {"attach": "peer", "topology": "switch"},
}
# Of seven places. Two lie outside the card, and four more in another SSD's window.
STRAYS_THAT_ARRIVE = {None: 7, "switch": 5, "iommu": 1}


class Rig:
    """Three SSDs, each with a host on another transport. The seed picks which has which."""

    def __init__(self, card, seed, server):
        card.start_daemon()
        self.card, self.random, self.server = card, Random(seed), server
        self.ssds = card.bridge.ssds
        self.controllers, self.loads = [], []
        self.lost_writes = set()  # The SSDs that have.
        nic = card.nic()
        for ssd in range(3):
            nqn, transport = f"nqn.2025-01.org.example:ssd{ssd}", list(HOSTS)[(ssd + seed) % 3]
            card.map(f"ssd{ssd}", nqn, transport)
            self.controllers.append(HOSTS[transport](nic, nqn))
            queue = self.controllers[-1].io_queue()
            self.loads.append(CheckedIo(queue, partial(card.image, ssd), self.random))

    def strike(self, kind, ssd=0, **options):
        """Inject a fault while all SSDs have commands; return the errors that each host saw."""
        submitted = self.card.core.registers.ssd.submitted
        for load in self.loads:
            load.submit(3)
        self.loads[ssd].finish(1)
        before = submitted.read()
        self.loads[ssd].submit(2, writes=0)
        self.card.settles(lambda: submitted.read() != before)
        self.card.run(self.random.randrange(100))
        self.card.fault(kind, ssd, **options)
        self.loads[ssd].submit(1, writes=0)
        return self.round()

    def round(self):
        for load in self.loads:
            load.submit(2)
        for load in self.loads:
            load.finish()
        return [load.take_errors() for load in self.loads]

    def works(self, ssd):
        """Wait until an SSD is in use and its host has its namespace."""
        store = self.card.store
        self.card.settles(lambda: not (self.ssds[ssd].problem or self.ssds[ssd].fault))
        self.card.settles(lambda: not store.bridge.backplane.recovery.busy)
        self.card.settles(lambda: len(store.bridge.namespaces.exports) == 3)

    def check_all_is_well(self):
        assert self.round() == [{}, {}, {}]
        for load in self.loads:
            load.check_media()
            assert not load.queue._completions  # None came twice, or unasked.
        self.card.wait_for_pools()

    def counters(self):
        return {name: getattr(self.card.core.registers.ssd, name).read() for name in COUNTERS}

    def scenarios(self):
        return [each for each in SCENARIOS if not (self.server and "root" in each.keywords["kind"])]

    def resets(self):
        return [ssd.resets for ssd in self.ssds]

    def disconnect(self):
        for controller, load in zip(self.controllers, self.loads, strict=True):
            load.queue.close()
            controller.admin.close()
        self.card.wait_for_pools(connected=False)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((0, None), id="root"),
        *(pytest.param((0, each), id=each, marks=pytest.mark.soak) for each in SERVERS),
    ],
)
def rig(request):
    """Each test leaves the three SSDs working, but for the one that replaces an SSD."""
    seed, server = request.param
    with LockstepCard(seed=seed, **SERVERS.get(server, {})) as card:
        rig = Rig(card, seed, server)
        yield rig
        rig.disconnect()


def survive_a_reset(rig, kind, ssd):
    hit = {ssd, 2 - ssd} if kind == "root-link-down" else {ssd}
    before = rig.resets()
    errors = rig.strike(kind, ssd)
    assert set(errors[ssd]) == {nvme.INTERNAL_ERROR}, kind
    for index in range(3):
        rig.works(index)
        assert set(errors[index]) <= ({nvme.INTERNAL_ERROR} if index in hit else set()), kind
        assert rig.resets()[index] == before[index] + (index in hit), kind
    if kind in ("lost-command", "late-dma"):
        assert errors[ssd].total() == 1
    counted = rig.counters()
    rig.check_all_is_well()
    if kind == "late-dma":
        assert rig.counters()["refused_writes"] == counted["refused_writes"] + 4
        assert rig.counters()["unknown_completions"] == counted["unknown_completions"] + 1


def shrug_off(rig, kind, ssd):
    expected, counted = {
        "unknown-completion": ({}, {"unknown_completions": 2}),
        "stray-dma": ({}, {"refused_reads": STRAYS_THAT_ARRIVE[rig.server]}),
        "poisoned-data": ({DATA_TRANSFER_ERROR: 1}, {"short_reads": 1}),
        "incomplete-data": ({DATA_TRANSFER_ERROR: 1}, {"short_reads": 1}),
        "scattered-data": ({}, {}),
    }[kind]
    before, resets = rig.counters(), rig.resets()
    assert rig.strike(kind, ssd) == [expected if index == ssd else {} for index in range(3)], kind
    rise = {name: count - before[name] for name, count in rig.counters().items()}
    # Four rows each; a Write also has its own data attacked.
    rows = 4 * (STRAYS_THAT_ARRIVE[rig.server] + 1)
    assert rise.pop("refused_writes") in ((rows, rows + 4) if kind == "stray-dma" else (0,))
    assert {name: count for name, count in rise.items() if count} == counted
    assert rig.resets() == resets
    rig.check_all_is_well()


def come_back(rig, kind, ssd, cure, **options):
    hit = {ssd, 2 - ssd} if kind == "root-link-down" else {ssd}
    if kind == "remove":
        rig.loads[ssd].flush()
    errors = rig.strike(kind, ssd, **options)
    assert errors[ssd][nvme.INTERNAL_ERROR], kind
    for index in range(3):
        assert set(errors[index]) <= (GONE if index in hit else set()), kind
    for index in hit:
        rig.card.settles(lambda index=index: rig.ssds[index].problem)
        assert rig.ssds[index].problem == LINK_IS_DOWN
        assert rig.controllers[index].namespaces() == []
    assert [set(each) for each in rig.round()] == [
        {nvme.INVALID_NAMESPACE} if index in hit else set() for index in range(3)
    ]
    rig.card.wait_for_pools()
    rig.card.fault(cure, ssd)
    for index in hit:
        rig.works(index)
    if kind == "remove" and rig.loads[ssd].go_back_to_the_flush():
        rig.lost_writes.add(ssd)
    # The loss is reported anew whenever the namespace returns, for longer than a test lasts.
    for index in hit:
        status = rig.loads[index].queue.run(nvme.Request(nvme.FLUSH, 1)).status
        assert status == (WRITE_FAULT if index in rig.lost_writes else nvme.SUCCESS), kind
    rig.check_all_is_well()


SCENARIOS = [
    *(partial(survive_a_reset, kind=kind) for kind in NEED_A_RESET),
    *(partial(shrug_off, kind=kind) for kind in ("unknown-completion", "stray-dma")),
    *(partial(shrug_off, kind=f"{how}-data") for how in ("poisoned", "incomplete", "scattered")),
    partial(come_back, kind="remove", cure="insert"),
    partial(come_back, kind="link-down", cure="clear", hold=True),
    partial(come_back, kind="root-link-down", cure="clear", hold=True),
]


@pytest.mark.soak
def test_every_fault_under_load(rig):
    for scenario in rig.scenarios():
        scenario(rig, ssd=0)


@pytest.mark.soak
@pytest.mark.parametrize(
    "rig",
    [*((seed, None) for seed in range(1, 10)), (10, "iommu"), (11, "switch")],
    indirect=True,
    ids=str,
)
def test_faults_in_random_order(rig):
    for scenario in rig.random.choices(rig.scenarios(), k=40):
        scenario(rig, ssd=rig.random.randrange(3))
        rig.card.run(4 * QUICK.ssd_timeout_us)  # Or an SSD would be retired for failing so often.


def test_media_errors_reach_the_host_and_reset_nothing(rig):
    io, resets = rig.loads[0].queue, rig.resets()
    rig.card.fault("media-error", 0, lba=1000, blocks=2)
    assert [io.run(nvme.read(lba, 1024)).status for lba in range(998, 1003)] == [
        *(nvme.SUCCESS, *[UNRECOVERED_READ_ERROR] * 3, nvme.SUCCESS)
    ]
    assert io.run(nvme.write(1001, b"x" * 8192)).status == WRITE_FAULT
    errors = rig.strike("media-error")
    assert errors[0] and set(errors[0]) <= {WRITE_FAULT, UNRECOVERED_READ_ERROR}
    assert errors[1:] == [{}, {}] and rig.resets() == resets
    rig.card.fault("clear", 0)
    rig.check_all_is_well()


def test_a_slow_command_is_kept_and_those_that_come_during_a_reset_wait(rig):
    card, io = rig.card, rig.loads[0].queue
    card.fault("stall", 0)
    slow = io.submit(nvme.read(0, 512))
    card.run(QUICK.ssd_timeout_us - 500)
    card.fault("clear", 0)
    assert io.wait(slow).status == nvme.SUCCESS

    resets = rig.ssds[0].resets
    card.fault("link-down", 0)
    card.settles(lambda: rig.ssds[0].fault)
    assert rig.ssds[0].resets == resets
    io.ok(nvme.read(0, 512))
    assert rig.ssds[0].resets == resets + 1


def test_an_ssd_that_resets_do_not_cure_is_retired_until_a_rescan(rig):
    card = rig.card
    errors = rig.strike("fatal", hold=True)
    assert set(errors[0]) <= GONE and errors[1:] == [{}, {}]
    card.settles(lambda: rig.ssds[0].problem)
    assert rig.ssds[0].problem == "a reset did not help: it reports a fatal status"

    for resets in range(MAX_RESETS + 1):
        card.fault("fatal", 1)
        card.settles(lambda resets=resets: rig.ssds[1].resets > resets or rig.ssds[1].problem)
    assert rig.ssds[1].problem.startswith(f"it keeps failing after {MAX_RESETS} resets")

    card.fault("clear", 0)
    card.run(4 * QUICK.watch_us)
    assert [bool(ssd.problem) for ssd in rig.ssds] == [True, True, False]
    card.finish(card.bridge.rescan())
    # Writes to the map are posted, and these hosts do not wait for the event that follows them.
    card.core.registers.ssd.submitted.read()
    rig.check_all_is_well()


def test_a_replacement_gets_nothing_that_was_meant_for_the_old_ssd(rig):
    card, store, io = rig.card, rig.card.store, rig.loads[0].queue
    io.ok(nvme.write(0, b"o" * 1024))
    # This write has passed its checks, and the host sends the data only when it waits.
    unfinished = io.submit(nvme.write(0, b"x" * 16384))
    card.run(100)
    card.fault("replace", 0, serial="NEW")
    card.run(10 * QUICK.watch_us)
    assert (rig.ssds[0].serial, rig.ssds[0].problem) == ("SIM0000", "'NEW' has taken its place")
    assert io.wait(unfinished).status == nvme.INVALID_NAMESPACE
    card.settles(lambda: not rig.ssds[0].problem)
    assert rig.ssds[0].serial == "NEW" and rig.controllers[0].namespaces() == []
    assert card.image(0, 0, 16384) == bytes(16384)
    assert (card.folder / "ssd0.replaced-1").read_bytes()[:1024] == b"o" * 1024

    card.fault("insert", 3)
    card.settles(lambda: len(rig.ssds) == 4 and not rig.ssds[3].problem)
    for nsid, (ssd, serial) in enumerate(((0, "NEW"), (3, "SIM0003")), start=2):
        card.map(serial, store.config.subsystems[0].nqn)
        io.ok(nvme.write(0, b"n" * 512, nsid))
        assert card.image(ssd, 0, 512) == b"n" * 512


@pytest.mark.soak
def test_a_perf_run_does_not_go_on_to_overwrite_a_replacement():
    with LockstepCard(ssds=1) as card:
        card.start_daemon(replace(QUICK, watch_us=200))  # The card cannot skip time during a run.
        store = card.store
        card.fault("stall", 0)
        run = store.bridge.start_perf(
            Workload(rw="randwrite", iodepth=1, ios=10**6, ssds=("ssd0",), destroy_data=True)
        )
        card.fault("replace", 0, serial="NEW")
        card.settles(
            lambda: store.bridge.ssds[0].serial == "NEW" and not store.bridge.ssds[0].problem
        )
        stopped = store.bridge.perf.status(run.id).result.stopped
        assert stopped == "ssd0 cannot be used: 'NEW' has taken its place"
        assert card.image(0, 0, 1 << 20) == bytes(1 << 20)
        card.wait_for_pools(connected=False)
