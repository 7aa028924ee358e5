"""Hosts fence one another, on every transport and across cores and restarts."""

import os
import struct
from random import Random

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import MILLISECOND
from nvbridge.config.edits import NamespaceName
from nvbridge.daemon import reservation_methods
from nvbridge.daemon.startup import reservations_path
from support import nvme
from support.bridge import SUBSYSTEM
from support.cluster import CONTROLLERS, Cluster, Node, ask
from support.cores import TwoCores

CONFLICT = nvme.RESERVATION_CONFLICT
WRITE_EXCLUSIVE, EXCLUSIVE, WRITE_REGISTRANTS = 1, 2, 3
PREEMPT, PREEMPT_AND_ABORT, REPLACE, CLEAR = 1, 2, 2, 1
NOTIFICATIONS, MASK, PERSISTENCE = 0x80, 0x82, 0x83
READ, WRITE = nvme.read(0, 512), nvme.write(0, b"w" * 512)
READS = READ, nvme.block_command(nvme.COMPARE, 9, 1, data=bytes(512))
WRITES = (
    *(WRITE, nvme.write(16, bytes(8192)), nvme.block_command(nvme.WRITE_ZEROES, 9, 1)),
    *(nvme.discard((64, 8)), nvme.Request(nvme.FLUSH, 1)),
    nvme.Request(nvme.FLUSH, nvme.ALL_NAMESPACES),
)


@pytest.fixture(scope="module")
def shared_card():
    with Cluster(ssds=1, keeps=True) as card:
        card.serve()
        yield card


@pytest.fixture
def card(shared_card):
    yield shared_card
    shared_card.tidy()


def registered(node, key):
    node.io.ok(nvme.register(key))
    node.key = key
    return node


def report(node):
    return nvme.reservation(node.io.ok(nvme.report()).data)


def may(node):
    """Return whether a host may read, and whether it may write."""
    found = [{node.status(each) for each in kinds} for kinds in (READS, WRITES)]
    assert all(each in ({nvme.SUCCESS}, {CONFLICT}) for each in found)
    return tuple(each == {nvme.SUCCESS} for each in found)


def notification(node):
    page = node.admin.ok(nvme.get_log(NOTIFICATIONS, 64)).data
    return struct.unpack_from("<QBB2xI", page)


def test_each_type_admits_whom_the_specification_says(card):
    holder, registrant, stranger = map(card.node, CONTROLLERS)
    registered(holder, 1), registered(registrant, 2)
    both, reads, neither = (True, True), (True, False), (False, False)
    table = {1: (reads, reads), 2: (neither, neither), 3: (both, reads), 4: (both, neither)}
    for kind, expected in (table | {5: table[3], 6: table[4]}).items():
        holder.io.ok(nvme.acquire(1, kind))
        assert [may(each) for each in (holder, registrant, stranger)] == [both, *expected]
        assert report(stranger) == (2, kind, 1, {holder.id: (1, 1), registrant.id: (2, kind > 4)})
        release = nvme.release(1, kind)
        holder.io.ok(release._replace(data=release.data + bytes(kind % 2 * 8)))  # As Linux pads it.
    assert may(stranger) == both


def test_a_host_is_its_host_id_on_every_path_and_a_newcomer_is_bound_too(card):
    holder = registered(card.node(), 1)
    holder.io.ok(nvme.acquire(1, EXCLUSIVE), in_capsule=False)
    assert [card.node(*x).status(READ) for x in (("roce", holder.hostnqn), ("roce",))] == [
        0,
        CONFLICT,
    ]
    header = holder.io.ok(nvme.report(24)).data
    assert (header[4], header[5]) == (EXCLUSIVE, 1)


def test_bad_commands_change_nothing(card):
    node = registered(card.node(), 1)
    for request, status in (
        (nvme.register(2, nsid=2), nvme.INVALID_NAMESPACE),
        (nvme.register(2, nsid=nvme.ALL_NAMESPACES), nvme.INVALID_FIELD),
        (nvme.register(2)._replace(data=bytes(8)), nvme.SGL_LENGTH_INVALID),
        (nvme.acquire(1, 7), nvme.INVALID_FIELD),
        (nvme.acquire(1, 1)._replace(fuse=1), nvme.INVALID_OPCODE),
        (nvme.report()._replace(dwords=(1023, 0)), 0x018),
        (nvme.report()._replace(length=512), nvme.SGL_LENGTH_INVALID),
    ):
        assert node.status(request) == status
    assert report(node) == (1, 0, 1, {node.id: (1, 0)})


@pytest.mark.parametrize("action", [PREEMPT, PREEMPT_AND_ABORT])
def test_no_write_of_a_preempted_host_lands_after_the_preempt(card, action):
    loser, winner = registered(card.node(), 1), registered(card.node("roce"), 2)
    loser.io.ok(nvme.acquire(1, WRITE_REGISTRANTS))
    without_data = loser.io.submit(nvme.write(8, b"1" * 512), in_capsule=False)
    card.fault("stall", 0)
    at_the_ssd = loser.io.submit(nvme.write(0, b"2" * 512))
    card.run(MILLISECOND)

    preempt = winner.io.submit(nvme.acquire(2, WRITE_EXCLUSIVE, action, preempted=1))
    card.run(20 * MILLISECOND)
    assert report(winner)[1:] == (WRITE_EXCLUSIVE, 1, {winner.id: (2, 1)})
    assert preempt not in winner.io._completions
    card.fault("clear", 0)
    assert winner.io.wait(preempt).status == nvme.SUCCESS
    winner.io.ok(nvme.write(0, b"3" * 512))
    assert [loser.io.wait(each).status for each in (at_the_ssd, without_data)] == [0, CONFLICT]
    assert winner.io.ok(nvme.read(0, 4608)).data == b"3" * 512 + bytes(4096)


def test_a_write_that_came_before_its_namespace_shrank_is_fenced_too(card):
    card.call("ssd_claim", ssd="ssd0")
    card.call("unmap", device="ssd0")
    card.call("volume_del", name=card.store.config.volumes[0].name)
    card.call("volume_create", name="data", size=1 << 20)
    card.map_afresh("data")
    loser, winner = card.node(), registered(card.node(), 2)
    waiting = loser.io.submit(WRITE, in_capsule=False)
    card.run(MILLISECOND)
    card.call("volume_resize", name="data", size=1 << 19, force=True)
    winner.io.ok(nvme.acquire(2, WRITE_EXCLUSIVE))
    assert loser.io.wait(waiting).status == CONFLICT


def test_hosts_are_told_unless_they_have_masked_it(card):
    first, second, masked = (registered(card.node(), key) for key in (1, 2, 3))
    masked.admin.ok(nvme.Request(nvme.SET_FEATURES, nvme.ALL_NAMESPACES, (MASK, 0b0100)))
    assert masked.admin.ok(nvme.Request(nvme.GET_FEATURES, 1, (MASK,))).result == 0b0100
    event = second.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
    first.io.ok(nvme.acquire(1, WRITE_REGISTRANTS))
    first.io.ok(nvme.release(1, WRITE_REGISTRANTS))
    assert second.admin.wait(event).result == NOTIFICATIONS << 16 | 6
    first.io.ok(nvme.acquire(1, WRITE_EXCLUSIVE, PREEMPT, preempted=2))
    first.io.ok(nvme.release(1, 0, CLEAR))
    assert [notification(second) for _ in range(3)] == [(1, 2, 1, 1), (2, 1, 0, 1), (0, 0, 0, 0)]
    assert [notification(each) for each in (masked, first)] == [(1, 3, 0, 1), (0, 0, 0, 0)]


def test_an_operator_lists_and_clears(card):
    holder, other = registered(card.node(), 0xABC), card.node()
    holder.io.ok(nvme.acquire(0xABC, EXCLUSIVE))
    (row,) = ask(card, "reservation_list")
    assert (row.nqn, row.nsid, row.type) == (SUBSYSTEM, 1, "exclusive_access")
    assert [(x.hostnqn, x.key, x.holds) for x in row.registrants] == [
        (holder.hostnqn, "0xabc", True)
    ]
    assert ask(card, "reservation_clear", nqn=SUBSYSTEM, nsid=1) == 1
    assert (other.status(WRITE), notification(holder)[1]) == (nvme.SUCCESS, 3)
    assert ask(card, "reservation_list") == []


def test_a_clear_goes_on_when_its_client_is_cut_off(card):
    registered(card.node(), 1)
    result = reservation_methods.clear(card.store, NamespaceName(nqn=SUBSYSTEM, nsid=1))
    result.cancel()
    card.run(MILLISECOND)
    assert result.result(0) == 1


def test_a_change_that_cannot_be_stored_is_not_made(card):
    node, other = registered(card.node(), 1), card.node()
    folder = reservations_path(card.config_path)
    folder.rename(away := folder.with_name("away"))
    folder.touch()
    assert (node.status(nvme.acquire(1, EXCLUSIVE)), other.status(READ)) == (nvme.INTERNAL_ERROR, 0)
    folder.unlink()
    away.rename(folder)


@pytest.mark.parametrize("samples", [6, pytest.param(200, marks=pytest.mark.soak)])
def test_a_daemon_that_dies_at_any_point_makes_each_change_once(card, samples):
    nodes = [registered(card.node(), key) for key in (1, 2)]
    nodes[0].io.ok(nvme.acquire(1, WRITE_EXCLUSIVE))

    def take_over():
        (loser, winner), (generation, *_) = nodes, report(nodes[1])
        winner.io.ok(nvme.acquire(winner.key, WRITE_EXCLUSIVE, PREEMPT, preempted=loser.key))
        card.life.accesses = None
        assert (loser.status(WRITE), winner.status(WRITE)) == (CONFLICT, nvme.SUCCESS)
        assert report(winner) == (generation + 1, WRITE_EXCLUSIVE, 1, {winner.id: (winner.key, 1)})
        assert [notification(loser)[1:] for _ in range(2)] == [(1, 0, 1), (0, 0, 0)]
        registered(loser, loser.key)
        nodes.reverse()

    before, kills = card.life.count, card.kills
    take_over()
    points = range((card.life.count - before) // 2)
    for point in Random(int(os.environ.get("SEED", 1))).sample(points, min(samples, len(points))):
        card.life.accesses = point
        take_over()
    assert card.kills > kills


def test_a_change_that_was_made_is_completed_though_its_path_has_since_been_drained(card):
    loser, winner = registered(card.node(), 1), registered(card.node(), 2)
    loser.io.ok(nvme.acquire(1, WRITE_EXCLUSIVE))
    card.fault("stall", 0)
    loser.io.submit(WRITE)
    card.run(MILLISECOND)
    made = winner.io.submit(nvme.acquire(2, WRITE_EXCLUSIVE, PREEMPT, preempted=1))
    not_made = winner.io.submit(nvme.release(2, WRITE_EXCLUSIVE))
    card.run(5 * MILLISECOND)
    card.call("port_drain", port=0)
    card.new_daemon()
    card.fault("clear", 0)
    statuses = [winner.io.wait(each).status for each in (made, not_made)]
    card.call("port_resume", port=0)
    assert statuses == [nvme.SUCCESS, nvme.ANA_INACCESSIBLE]
    assert report(winner)[1:] == (WRITE_EXCLUSIVE, 1, {winner.id: (2, 1)})
    assert notification(loser)[1] == 1


def test_it_outlasts_a_reset_of_the_card_unless_a_host_says_otherwise():
    with Cluster(ssds=2, keeps=True) as card:
        card.serve()
        card.map_afresh("ssd1")
        holder = card.node()
        for nsid in 1, 2:
            holder.io.ok(nvme.register(5, nsid=nsid))
            holder.io.ok(nvme.acquire(5, EXCLUSIVE, nsid=nsid))
        asks = [nvme.Request(nvme.GET_FEATURES, nsid, (PERSISTENCE,)) for nsid in (1, 2)]
        for nsid, value, expected in (nvme.ALL_NAMESPACES, 0, [0, 0]), (1, 1, [1, 0]):
            holder.admin.ok(nvme.Request(nvme.SET_FEATURES, nsid, (PERSISTENCE, value)))
            assert [holder.admin.ok(each).result for each in asks] == expected
        for reset, expected in (False, [CONFLICT] * 2), (True, [CONFLICT, nvme.SUCCESS]):
            card.new_daemon(reset=reset)
            other = card.node()
            assert [other.status(nvme.read(0, 512, nsid)) for nsid in (1, 2)] == expected
        assert card.node("tcp", holder.hostnqn).status(READ) == nvme.SUCCESS

        path = next(reservations_path(card.config_path).iterdir())
        path.write_text(path.read_text()[:-9])
        with pytest.raises(BridgeError, match=f"{path.name} is not a namespace's reservation"):
            card.new_daemon()


def test_a_preempt_on_one_core_fences_a_host_on_another():
    with TwoCores() as card:
        card.serve()
        loser, winner = (registered(Node(card.host(core)), core + 1) for core in (0, 1))
        loser.io.ok(nvme.acquire(1, EXCLUSIVE))
        assert winner.status(READ) == CONFLICT
        card.fault("stall", 0)
        at_the_ssd = card.submit(0, loser.io, WRITE)
        preempt = winner.io.submit(nvme.acquire(2, EXCLUSIVE, PREEMPT, preempted=1))
        card.run(5 * MILLISECOND)
        report(winner)
        assert preempt not in winner.io._completions
        card.fault("clear", 0)
        assert (winner.io.wait(preempt).status, loser.io.wait(at_the_ssd).status) == (0, 0)
        assert (loser.status(READ), winner.status(READ)) == (CONFLICT, nvme.SUCCESS)
