"""ANA in hardware, and what a controller passes on from its SSD, in the card's own time."""

import struct

import pytest

from support import nvme
from support.bridge import SUBSYSTEM
from support.cluster import CONTROLLERS, Cluster
from support.cores import TwoCores, passes_between

ANA_LOG, NOTICES, ANA_NOTICE, ANA_EVENT = 0x0C, 0x0B, 1 << 11, 0x0C0302
OPTIMIZED, INACCESSIBLE = 1, 3
READ, WRITE = nvme.read(0, 512), nvme.write(0, b"late" * 128)


@pytest.fixture(scope="module")
def shared_card():
    with Cluster(ssds=1, keeps=True) as card:
        card.serve()
        yield card


@pytest.fixture
def card(shared_card):
    yield shared_card
    shared_card.tidy()


def set_state(card, transport, state):
    card.call("listener_set", nqn=SUBSYSTEM, listener={"transport": transport}, ana=state)


def await_ana_event(admin):
    admin.ok(nvme.set_feature(NOTICES, ANA_NOTICE))
    return admin.submit(nvme.Request(nvme.ASYNC_EVENT))


def state_and_changes(admin):
    """Read as much as Linux does."""
    return nvme.ana_log(admin.ok(nvme.get_log(ANA_LOG, 16 + 36 * 256)).data)[1][1][:2]


def test_a_path_that_is_closed_fails_every_command_and_no_other_path(card):
    nodes = {transport: card.node(transport) for transport in CONTROLLERS}
    flush_all = nvme.Request(nvme.FLUSH, nvme.ALL_NAMESPACES)
    requests = READ, WRITE, nvme.Request(nvme.FLUSH, 1), flush_all, nvme.register(1), nvme.report()
    for transport, state, status in (
        ("tcp", "inaccessible", nvme.ANA_INACCESSIBLE),
        ("roce", "persistent-loss", nvme.ANA_PERSISTENT_LOSS),
        ("iwarp", "inaccessible", nvme.ANA_INACCESSIBLE),
    ):
        set_state(card, transport, state)
        assert {nodes[transport].status(each) for each in requests} == {status}
        assert [name for name, node in nodes.items() if node.status(READ)] == [transport]
        set_state(card, transport, "non-optimized")
    assert card.image(0, 0, 512) == bytes(512)


def test_a_write_whose_data_comes_after_the_drain_does_not_land_and_may_be_retried(card):
    io = card.node().io
    io.submit(WRITE, in_capsule=False)
    r2t = io.read_pdu()
    card.call("port_drain", port=0)
    io._handle(*r2t)
    _, _, response, _ = io.read_pdu()
    card.call("port_resume", port=0)
    assert struct.unpack_from("<H", response, 14)[0] >> 1 == nvme.ANA_INACCESSIBLE  # Without DNR.
    assert card.image(0, 0, 512) == bytes(512)


def test_draining_moves_a_host_to_another_core_and_outlasts_the_daemon():
    with TwoCores(ssds=1) as card:
        card.serve()
        first, second = card.connect(0), card.connect(1)
        queues, waiting = [first.io_queue(), second.io_queue()], await_ana_event(second.admin)
        second.admin.ok(nvme.set_feature(0x04, 350))
        assert state_and_changes(second.admin) == (OPTIMIZED, 1)
        assert card.call("port_drain", port=2)["cuts_off"] == []
        assert second.admin.wait(waiting).result == ANA_EVENT
        card.new_daemon()
        assert [io.run(READ).status for io in queues] == [nvme.SUCCESS, nvme.ANA_INACCESSIBLE]
        assert state_and_changes(second.admin) == (INACCESSIBLE, 2)
        assert second.admin.ok(nvme.get_feature(0x04)).result == 350

        # As if a daemon had died between storing a change and serving it.
        waiting = await_ana_event(second.admin)
        card.run(1000)
        stored = card.config_path.read_text()
        card.config_path.write_text(stored.replace('"drained": true', '"drained": false'))
        card.new_daemon()
        assert second.admin.wait(waiting).result == ANA_EVENT
        assert state_and_changes(second.admin) == (OPTIMIZED, 3)
        assert passes_between(*queues)


def test_hosts_without_an_nqn_do_io_and_stay_apart_under_the_next_daemon(card):
    nodes = card.node(hostnqn=""), card.node("roce", hostnqn="")
    names = card.bridge.associations.host_counts.names()
    card.new_daemon()
    assert card.bridge.associations.host_counts.names() == names
    assert len(names) == 2
    late = nodes[0].controller.io_queue()
    assert passes_between(late, nodes[1].io)
    late.close()


def test_smart_counts_only_the_io_of_a_controllers_own_namespaces(card):
    def usage(node):
        return struct.unpack_from("<32xQ8xQ8xQ8xQ", node.admin.ok(nvme.get_log(2, 512)).data)

    card.call("clear")
    for name, offset in (SUBSYSTEM, 0), (f"{SUBSYSTEM}2", 1 << 19):
        card.call(
            "map",
            device="ssd0",
            nqn=name,
            any_host=True,
            offset=offset,
            size=1 << 19,
            keep_data=True,
        )
    busy, idle = card.node(), card.node(nqn=f"{SUBSYSTEM}2")
    for request in READ, READ, WRITE:
        busy.io.ok(request)
    assert (usage(busy), usage(idle)) == ((1, 1, 2, 1), (0, 0, 0, 0))


def test_the_ssds_write_sizes_reach_a_host_also_under_the_next_daemon(card):
    admin = card.node().admin
    card.new_daemon()
    data = admin.ok(nvme.identify(0, 1)).data
    assert struct.unpack_from("<24xB9xHH26x5H", data) == (0x12, 255, 7, 7, 7, 7, 7, 255)
