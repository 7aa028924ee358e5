"""Fused Compare and Write through the whole card."""

import struct

import pytest

from nvbridge.base.errors import BusyError
from support import nvme
from support.bridge import SUBSYSTEM
from support.cluster import CONTROLLERS, Cluster, Node
from support.cores import TwoCores

WON, LOST = [nvme.SUCCESS] * 2, [nvme.COMPARE_FAILURE, nvme.FAILED_FUSED]


def block(number):
    return number.to_bytes(512, "big")


def submit(node, old, new, in_capsule=None):
    halves = nvme.compare_and_write(3, block(old), block(new))
    return [node.io.submit(each, in_capsule) for each in halves]


def outcome(node, cids):
    return [node.io.wait(each).status for each in cids]


def offers_fused(node):
    return struct.unpack_from("<H", node.admin.ok(nvme.identify(1)).data, 522) == (1,)


def race(card, hosts, rounds):
    nodes = [card.node(transport) for _ in range(hosts // 3) for transport in CONTROLLERS]
    assert offers_fused(nodes[0])
    value = 0
    for number in range(rounds):
        wishes = range(1000 * number + 1, 1000 * number + 1 + len(nodes))
        sent = [
            submit(x, value, wish, wish % 2 == 0) for x, wish in zip(nodes, wishes, strict=True)
        ]
        outcomes = [outcome(*each) for each in zip(nodes, sent, strict=True)]
        assert sorted(outcomes) == [WON, *[LOST] * (len(nodes) - 1)]
        value = wishes[outcomes.index(WON)]
        assert nodes[0].io.ok(nvme.read(3, 512)).data == block(value)
    card.tidy()


@pytest.mark.parametrize(("hosts", "rounds"), [(6, 2), pytest.param(96, 8, marks=pytest.mark.soak)])
def test_racing_hosts_have_one_winner_whether_or_not_the_ssd_can_compare(hosts, rounds):
    with Cluster(ssds=1) as card:
        card.serve()
        race(card, hosts, rounds)
        card.call("ssd_set", ssd="ssd0", masked=["compare"])
        race(card, hosts, rounds)


def test_it_is_offered_only_while_one_core_serves_the_namespace():
    with TwoCores() as card:
        card.serve()
        second = {"nqn": SUBSYSTEM, "listener": {"port": 2}}
        node = Node(card.host(0))
        assert not offers_fused(node)
        assert outcome(node, submit(node, 0, 1)) == [nvme.INVALID_FIELD] * 2

        card.call("listener_del", **second)
        assert offers_fused(node)
        card.call("listener_add", **second)
        card.call("listener_del", **second)
        assert outcome(node, submit(node, 0, 1)) == WON
        with pytest.raises(BusyError, match="atomic only while one core"):
            card.call("listener_add", **second)
        card.new_daemon()
        assert outcome(node, submit(node, 1, 2)) == WON


def test_a_namespace_that_has_had_a_pair_keeps_to_one_core_after_it_shrinks():
    with TwoCores() as card:
        card.serve()
        card.call("ssd_claim", ssd="ssd1")
        card.call("unmap", device="ssd0")
        card.call("volume_create", name="data", size=1 << 20)
        card.map("data")
        second = {"nqn": SUBSYSTEM, "listener": {"port": 2}}
        card.call("listener_del", **second)
        card.settles(lambda: not card.store.config.ledger.erasing)
        node = Node(card.host(0))
        assert outcome(node, submit(node, 0, 1)) == WON
        card.call("volume_resize", name="data", size=1 << 19, force=True)
        card.new_daemon()
        with pytest.raises(BusyError, match="atomic only while one core"):
            card.call("listener_add", **second)
        assert outcome(node, submit(node, 1, 2)) == WON
