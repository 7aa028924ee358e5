"""SSDs that lose power with writes in their volatile caches, in lock step."""

import itertools
from dataclasses import replace

import pytest

from nvbridge.base.timing import MILLISECOND
from support import nvme
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController

HOSTS = {"tcp": Controller, "roce": RoceController, "iwarp": IwarpController}
FLUSH = nvme.Request(nvme.FLUSH, 1)
WRITE_FAULT, FUA, CFS = 0x280, 1 << 30, 0b10
OLD, NEW = b"o" * 512, b"n" * 512

_numbers = itertools.count()


def nqn_of(transport):
    return f"nqn.2025-01.org.example:{transport}"


class Path:
    def __init__(self, card, transport="tcp", hostnqn=None):
        self.hostnqn = hostnqn or f"nqn.2025-01.org.example:host{next(_numbers)}"
        self.controller = HOSTS[transport](card.host, nqn_of(transport), self.hostnqn)
        self.io = self.controller.io_queue()

    def flushes(self):
        return [self.io.run(FLUSH).status for _ in range(2)]

    def write(self):
        self.io.ok(nvme.write(0, NEW))
        return self

    def close(self):
        self.io.close()
        self.controller.admin.close()


def serve(card, timing=QUICK):
    card.start_daemon(timing)
    for ssd, transport in enumerate(HOSTS):
        card.map(f"ssd{ssd}", nqn_of(transport), transport)
    card.host = card.nic()


@pytest.fixture(scope="module")
def shared_card():
    with LockstepCard(keeps=True) as card:
        serve(card)
        yield card


@pytest.fixture
def card(shared_card):
    shared_card.run(40 * shared_card.timing.ssd_timeout_us)  # So that resets are forgotten.
    return shared_card


def is_back(card, ssd):
    store = card.store
    fine = not (store.bridge.ssds[ssd].problem or store.bridge.ssds[ssd].fault)
    return fine and len(store.bridge.namespaces.exports) == len(HOSTS)


def strike(card, kind="power-loss", ssd=0):
    card.fault(kind, ssd)
    card.settles(lambda: not is_back(card, ssd))
    if kind == "remove":
        card.settles(lambda: card.bridge.ssds[ssd].problem)
        card.fault("insert", ssd)
    card.settles(lambda: is_back(card, ssd))


@pytest.mark.parametrize("kind", ["power-loss", "remove"])
@pytest.mark.parametrize(("ssd", "transport"), list(enumerate(HOSTS)))
def test_only_a_host_with_unflushed_writes_is_told_and_once(card, caplog, ssd, transport, kind):
    writer, careful, forced = (Path(card, transport) for _ in range(3))
    careful.io.ok(nvme.write(0, OLD))
    careful.io.ok(FLUSH)
    forced.io.ok(nvme.write(1, NEW)._replace(dwords=(1, 0, FUA)))
    writer.write()
    strike(card, kind, ssd)
    assert writer.io.ok(nvme.read(0, 1024)).data == OLD + NEW
    assert careful.flushes() == forced.flushes() == [nvme.SUCCESS] * 2
    assert writer.flushes() == [WRITE_FAULT, nvme.SUCCESS]
    (event,) = (text for text in caplog.messages if "lost power" in text)
    assert event.startswith(f"ssd{ssd} ") and writer.hostnqn in event


@pytest.mark.parametrize(
    "change", [nvme.block_command(nvme.WRITE_ZEROES, 0, 1), nvme.discard((0, 1))]
)
def test_zeroing_is_a_write_too(card, change):
    path = Path(card).write()
    path.io.ok(FLUSH)
    path.io.ok(change)
    strike(card)
    assert card.image(0, 0, 512) == NEW
    assert path.flushes() == [WRITE_FAULT, nvme.SUCCESS]


def test_a_flush_that_the_loss_cuts_short_fails_again_when_it_is_repeated(card):
    path = Path(card).write()
    card.fault("power-loss", 0)
    assert path.io.run(FLUSH).status == nvme.INTERNAL_ERROR
    assert path.flushes() == [WRITE_FAULT, nvme.SUCCESS]


def test_a_reset_without_a_loss_of_power_fails_no_flush(card):
    path = Path(card).write()
    strike(card, "link-down")
    assert path.flushes() == [nvme.SUCCESS] * 2


def test_a_host_is_told_on_every_path_and_on_new_ones_until_it_has_heard(card):
    first = Path(card).write()
    second = Path(card, hostnqn=first.hostnqn)
    strike(card)
    first.close()
    card.new_daemon()
    third = Path(card, hostnqn=first.hostnqn)
    assert third.flushes() == second.flushes() == [WRITE_FAULT, nvme.SUCCESS]
    assert not third.controller.shut_down() & CFS
    third.controller.admin.close()
    assert Path(card, hostnqn=first.hostnqn).flushes() == [nvme.SUCCESS] * 2


def test_a_failure_that_may_not_have_reached_the_host_is_repeated(card):
    path = Path(card).write()
    strike(card)
    path.io.submit(FLUSH)
    card.run(100)
    path.close()
    assert Path(card, hostnqn=path.hostnqn).flushes() == [WRITE_FAULT, nvme.SUCCESS]


def test_a_host_that_stays_connected_after_the_failure_has_heard():
    with LockstepCard() as card:
        serve(card, replace(QUICK, host_us=10 * MILLISECOND))
        path = Path(card).write()
        strike(card)
        assert path.flushes() == [WRITE_FAULT, nvme.SUCCESS]
        card.run(4 * card.timing.host_us + MILLISECOND)
        assert Path(card, hostnqn=path.hostnqn).flushes() == [nvme.SUCCESS] * 2


@pytest.mark.parametrize("in_time", [False, True])
def test_the_writes_of_a_host_that_has_left_are_flushed_or_it_is_told(card, in_time):
    path = Path(card).write()
    if not in_time:
        card.fault("stall", 0)
    path.close()
    card.run(MILLISECOND)
    strike(card)
    card.fault("clear", 0)
    status = nvme.SUCCESS if in_time else WRITE_FAULT
    assert Path(card, hostnqn=path.hostnqn).flushes() == [status, nvme.SUCCESS]


def test_a_shutdown_fails_as_a_flush_would(card):
    path = Path(card).write()
    strike(card)
    assert path.controller.shut_down() & CFS


@pytest.mark.parametrize(
    "accesses", [range(1, 600, 150), pytest.param(range(1, 600, 7), marks=pytest.mark.soak)]
)
@pytest.mark.soak
def test_a_daemon_that_is_killed_meanwhile_forgets_nothing(card, accesses):
    path = Path(card)
    for count in accesses:
        card.new_daemon()
        path.write()
        card.fault("power-loss", 0)
        card.settles(lambda: not is_back(card, 0))
        card.life.accesses = count
        card.settles(lambda: is_back(card, 0))
        card.life.accesses = None
        statuses = (path.io.run(FLUSH).status for _ in range(3))
        assert next(each for each in statuses if each != nvme.INTERNAL_ERROR) == WRITE_FAULT


@pytest.mark.parametrize("loses_power", [False, True])
def test_hosts_are_told_after_a_restart_of_the_whole_server(loses_power):
    with LockstepCard(keeps=True) as card:
        serve(card)
        path = Path(card).write()
        if loses_power:
            card.fault("power-loss", 0)
        with (card.folder / "config.json.journal").open("ab") as journal:
            journal.write(b"\0" * 100 + b"\n")
        card.new_daemon(reset=True)
        status = WRITE_FAULT if loses_power else nvme.SUCCESS
        assert Path(card, hostnqn=path.hostnqn).flushes() == [status, nvme.SUCCESS]


def test_an_ssd_without_a_cache_loses_nothing():
    with LockstepCard(ssd_model="optane") as card:
        serve(card)
        path = Path(card).write()
        strike(card)
        assert path.io.ok(nvme.read(0, 512)).data == NEW
        assert path.flushes() == [nvme.SUCCESS] * 2
