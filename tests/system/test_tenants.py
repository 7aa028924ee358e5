"""Rate limits, counts by host, NSIDs and Abort, in the card's own time."""

import struct
from collections import deque

import pytest
from pydantic import ValidationError

from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.daemon.statistics import Statistics
from support import nvme
from support.bridge import SUBSYSTEM
from support.cluster import CONTROLLERS, Cluster, Node, ask
from support.cores import TwoCores

READ, WRITE = nvme.read(0, 512), nvme.write(0, bytes(512))
FLUSH_ALL = nvme.Request(nvme.FLUSH, nvme.ALL_NAMESPACES)
KEEP_ALIVE_TIMER = 0x0F


@pytest.fixture(scope="module")
def shared_card():
    with Cluster(ssds=2, keeps=True) as card:
        card.serve()
        yield card


@pytest.fixture
def card(shared_card):
    yield shared_card
    shared_card.tidy()


def limit(card, **limits):
    card.call("namespace_set", nqn=SUBSYSTEM, nsid=1, **limits)


def rate(card, nodes, request, count, in_capsule=None):
    """Return the commands a second that some hosts get together, at a depth of 8 each."""
    sent = deque((x, x.io.submit(request, in_capsule)) for _ in range(8) for x in nodes)
    times = []
    while sent:
        node, cid = sent.popleft()
        assert node.io.wait(cid).status == nvme.SUCCESS
        times.append(card.bus.now_us())
        if len(times) + len(sent) < count:
            sent.append((node, node.io.submit(request, in_capsule)))
    return (count - 9) * SECOND / (times[-1] - times[8])


@pytest.mark.parametrize(
    ("transport", "request_", "in_capsule"),
    [
        pytest.param(transport, *kind, marks=[pytest.mark.soak] * (row != column))
        for row, transport in enumerate(CONTROLLERS)
        for column, kind in enumerate([(WRITE, True), (WRITE, False), (READ, None)])
    ],
)
def test_a_limit_holds_for_each_kind_of_command(card, transport, request_, in_capsule):
    node = card.node(transport)
    limit(card, iops=200)
    assert rate(card, [node], request_, 30, in_capsule) == pytest.approx(200, rel=0.02)


@pytest.mark.soak
def test_a_limit_outlasts_the_daemon_and_ends_with_zero(card):
    node = card.node()
    limit(card, bandwidth=1 << 20)
    limit(card, iops=1000)
    card.new_daemon()
    with card.daemon_stopped():
        assert rate(card, [node], nvme.read(0, 8192), 30) == pytest.approx(128, rel=0.02)
    card.store.history.store(
        card.store.config.with_volume(
            card.store.config.volumes[0].replace(iops=None, bandwidth=None)
        )
    )
    card.new_daemon()
    assert rate(card, [node], nvme.read(0, 8192), 30) > 2000
    limit(card, iops=1)
    limit(card, iops=0)
    assert rate(card, [node], READ, 30) > 2000


def test_a_limit_holds_while_a_new_daemon_ends_a_host_that_has_gone(card):
    node, gone = card.node(), card.node()
    limit(card, iops=50)
    gone.admin.ok(nvme.set_feature(KEEP_ALIVE_TIMER, 1))
    begun_us, cids = card.bus.now_us(), [node.io.submit(READ) for _ in range(16)]
    with card.daemon_stopped():
        card.run(100 * MILLISECOND)
    card.new_daemon()
    assert len(card.bridge.associations.controllers) == 1
    assert {node.io.wait(each).status for each in cids} == {nvme.SUCCESS}
    assert card.bus.now_us() - begun_us == pytest.approx(15 * SECOND / 50, rel=0.02)


@pytest.mark.parametrize("limits", [{"iops": -1}, {"iops": 10**8}, {"bandwidth": 500}])
def test_a_limit_that_hardware_cannot_keep_is_refused(shared_card, limits):
    with pytest.raises(ValidationError, match=next(iter(limits))):
        limit(shared_card, **limits)


@pytest.mark.soak
def test_cores_share_a_limit_by_what_each_uses():
    with TwoCores() as card:
        card.serve()
        limit(card, iops=200)
        nodes = [Node(card.host(core), hostnqn=nvme.HOST) for core in (0, 1)]
        for busy in nodes, nodes[:1], nodes[1:]:
            rate(card, busy, READ, 50)
            assert rate(card, busy, READ, 100) == pytest.approx(200, rel=0.02)
        (row,) = ask(card, "io_stats").hosts
        assert (row.host, row.read.commands) == (nvme.HOST, 450)


def test_each_host_has_its_own_counts(card):
    quiet, noisy = card.node(), card.node("roce")
    second_path = card.node("iwarp", noisy.hostnqn)
    for node, request in (quiet, READ), (noisy, WRITE), (second_path, nvme.write(0, bytes(8192))):
        node.io.ok(request)
    noisy.io.run(nvme.read(1 << 30, 512))
    rows = {x.host: x for x in ask(card, "io_stats").hosts}
    assert {name: (x.read.bytes, x.write.bytes, x.failed.commands) for name, x in rows.items()} == {
        quiet.hostnqn: (512, 0, 0),
        noisy.hostnqn: (0, 8704, 1),
    }
    families = {each.name: each for each in Statistics(card.store).families()}
    samples = families["nvbridge_host_commands"].samples
    assert {x.value for x in samples if x.labels == {"host": noisy.hostnqn, "kind": "write"}} == {2}


def test_a_subsystem_takes_all_namespaces_with_any_nsids(card):
    nsids = [1, *(4420 + 256 * step for step in range(254)), 0xFFFF_FFFE]
    config = card.store.config
    (subsystem,), (volume,) = config.subsystems, config.volumes
    nulls = [
        volume.replace(
            name=f"v{n}",
            device={"kind": "null"},
            uuid=f"{n:032x}",
            nguid=f"{n:032x}",
            size=512 * at,
        )
        for at, n in enumerate(nsids[1:], 1)
    ]
    namespaces = [
        {"nsid": n, "volume": x.name} for n, x in zip(nsids, [volume, *nulls], strict=True)
    ]
    card.store.edit(
        lambda old: old.replace(
            volumes=[volume, *nulls], subsystems=[subsystem.replace(namespaces=namespaces)]
        )
    )
    node = card.node()
    assert node.controller.namespaces() == nsids
    assert struct.unpack_from("<I", node.admin.ok(nvme.identify(1)).data, 516) == (0xFFFF_FFFE,)
    for blocks in 1, 2, 100, 255:
        reads = [nvme.read(lba, 512, nsids[blocks]) for lba in (blocks - 1, blocks)]
        assert [node.status(each) for each in reads] == [0, nvme.LBA_OUT_OF_RANGE]
    assert node.status(nvme.read(0, 512, 4421)) == nvme.INVALID_NAMESPACE
    node.close()
    card._nodes.clear()
    card.store.edit(lambda old: old.replace(volumes=[volume], subsystems=[subsystem]))


def test_abort_ends_a_waiting_command_and_no_other(card):
    node = card.node()

    def abort(cid, sqid=1):
        return node.admin.submit(nvme.Request(nvme.ABORT, 0, (cid << 16 | sqid,)))

    assert [node.admin.wait(abort(7, sqid)).result for sqid in (0, 1, 2)] == [1, 1, 1]
    limit(card, iops=20)
    cids = [node.io.submit(nvme.write(n, b"x" * 512), in_capsule=False) for n in range(3)]
    aborting = abort(cids[2])
    assert [node.io.wait(each).status for each in cids] == [0, 0, nvme.ABORT_REQUESTED]
    assert node.admin.wait(aborting).result == 0
    assert node.io.ok(nvme.read(1, 1024)).data == b"x" * 512 + bytes(512)

    limit(card, iops=0)
    card.fault("stall", 0)
    begun = node.io.submit(WRITE)
    card.run(MILLISECOND)
    aborting = abort(begun)
    card.run(MILLISECOND)
    card.fault("clear", 0)
    assert (node.io.wait(begun).status, node.admin.wait(aborting).result) == (0, 1)


def test_a_flush_of_all_namespaces_reaches_each_ssd_and_tells_of_lost_writes(card):
    card.map_afresh("ssd1")
    node = card.node()
    for nsid in 1, 2:
        node.io.ok(nvme.write(0, b"x" * 512, nsid))
    assert all(card.bus.command("caches")["bytes"])
    node.io.ok(FLUSH_ALL)
    assert not any(card.bus.command("caches")["bytes"])

    node.io.ok(nvme.write(0, b"y" * 512, 2))
    card.fault("power-loss", 1)
    card.settles(lambda: card.bridge.ssds[1].resets and not card.bridge.ssds[1].fault)
    assert [node.status(FLUSH_ALL) for _ in range(2)] == [nvme.WRITE_FAULT, nvme.SUCCESS]


def test_a_flush_of_all_tells_of_lost_writes_though_its_daemon_dies(card, monkeypatch):
    node, ssd, tables = card.node(), card.bridge.ssds[0], card.bridge.namespaces.cores()[0]
    node.io.ok(WRITE)
    card.fault("power-loss", 0)
    card.settles(lambda: ssd.resets and not ssd.fault)
    store_cache, kills = tables.store_cache, card.kills

    def unmark_and_die(*args, **options):
        store_cache(*args, **options)
        card.life.accesses = 0

    monkeypatch.setattr(tables, "store_cache", unmark_and_die)
    assert [node.status(FLUSH_ALL) for _ in range(2)] == [nvme.WRITE_FAULT, nvme.SUCCESS]
    assert card.kills == kills + 1


def test_one_hosts_many_flushes_of_all_keep_no_other_waiting(card):
    busy, other = card.node(), card.node()
    card.fault("stall", 0)
    cids = [busy.io.submit(FLUSH_ALL) for _ in range(24)]
    card.run(2 * MILLISECOND)
    card.fault("clear", 0)
    begun_us = card.bus.now_us()
    other.io.ok(WRITE)
    other.io.ok(FLUSH_ALL)
    assert card.bus.now_us() - begun_us < 20 * MILLISECOND
    assert not card.bus.command("caches")["bytes"][0]
    assert {busy.io.wait(each).status for each in cids} == {nvme.SUCCESS}
