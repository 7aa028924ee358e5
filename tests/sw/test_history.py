"""The last configurations, and going back to them."""

import os

import pytest

from desk import ALICE, BOB, Desk, nqn
from fakes import MIB
from nvbridge.base.errors import BridgeError
from nvbridge.config import storage
from support import dhchap


class Killed(BaseException):
    pass


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_an_unmap_says_what_it_removed_and_can_be_undone(desk):
    desk.map("ssd1", ALICE, size=MIB)
    desk.map("ssd1", BOB, offset=MIB)
    before = desk.saved()
    assert desk.call("unmap", device="ssd1", dry_run=True)["changes"] and desk.saved() == before
    removed = [each["what"] for each in desk.call("unmap", device="ssd1")["changes"]]
    for host in (ALICE, BOB):
        assert {f"subsystem {host}-disks", f"host {host} of {host}-disks"} <= set(removed)
    assert desk.undo()["undone"]["what"] == "unmap device=ssd1"
    assert desk.saved() == before


def test_twenty_changes_can_be_undone_and_no_more(desk):
    for mtu in range(1000, 1025):
        desk.call("port_set", port=0, mtu=mtu)
        desk.call("port_set", port=0, mtu=mtu)  # No change.
    assert [each.id for each in desk.config.ledger.changes] == list(range(6, 26))
    assert len(list(desk.path.with_name("config.json.history").iterdir())) == 20
    desk.undo(id=20)
    for mtu in range(1018, 1004, -1):
        assert desk.config.port(0).mtu == mtu
        desk.undo()
    with pytest.raises(BridgeError, match="no change to undo"):
        desk.undo()
    assert storage.load(desk.path).port(0).mtu == 1004


def test_an_undo_brings_back_a_removed_volume_and_takes_away_a_blank_one(desk):
    desk.call("ssd_claim", ssd="ssd0")
    desk.create("db", 8)
    desk.finish_erasing()
    desk.map("db", ALICE)
    before = desk.saved()
    desk.call("volume_del", name="db", force=True)
    assert desk.undo()["notes"] == [] and desk.saved() == before
    desk.call("volume_del", name="db", force=True)
    desk.create("db", 4)
    desk.finish_erasing()
    desk.undo()
    assert desk.names() == []
    assert "not data that was erased" in str(desk.undo()["notes"])


def test_an_undo_keeps_a_volume_that_a_host_has_had(desk):
    desk.call("ssd_claim", ssd="ssd0")
    desk.create("db", 8)
    desk.map("db", ALICE)
    assert "volume db is kept" in str(desk.undo(id=2)["notes"])
    assert desk.names() == ["db"]


@pytest.mark.parametrize("undoes", [False, True])
@pytest.mark.parametrize("syncs", range(4))
def test_a_kill_leaves_the_history_in_step_with_the_file(desk, monkeypatch, syncs, undoes):
    for mtu in (1001, 1002):
        desk.call("port_set", port=0, mtu=mtu)
    lives = iter(range(syncs))

    def fsync(_):
        if next(lives, None) is None:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, "fsync", fsync)
        desk.undo() if undoes else desk.call("port_set", port=0, mtu=1003)
        raise Killed
    desk.config = storage.load(desk.path)
    for mtu in range(desk.config.port(0).mtu, 1000, -1):
        assert desk.config.port(0).mtu == mtu
        desk.undo()
    assert not desk.config.ports and not desk.config.ledger.changes


def test_a_change_is_described_by_what_it_sets(desk):
    disks = nqn("disks")
    desk.call("subsystem_add", nqn=disks, model="a b", serial=None)
    desk.call("host_add", nqn=disks, host=ALICE, secrets={"key": dhchap.key(1)})
    desk.call("host_set", nqn=disks, host=ALICE, dhchap=None)
    assert [each.what for each in desk.config.ledger.changes[-3:]] == [
        f'subsystem_add nqn={disks} model="a b"',
        f"host_add nqn={disks} host={ALICE} secrets=(hidden)",
        f"host_set nqn={disks} host={ALICE} dhchap=null",
    ]
