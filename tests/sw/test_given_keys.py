"""Keys that come in a request, and the files in which the daemon keeps them."""

import json
import stat
from pathlib import Path

import pytest
from pydantic import ValidationError

from desk import ALICE, BOB, Desk, nqn
from nvbridge.base.errors import BridgeError
from nvbridge.config.fields import describe
from nvbridge.daemon.store import ConfigStore
from support import dhchap

DISKS = nqn("disks")
KEY, CTRL_KEY, OTHER = dhchap.key(1, transform=1), dhchap.key(2), dhchap.key(3)
MUTUAL = {"key": KEY, "ctrl_key": CTRL_KEY}


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def kept(desk):
    return sorted(path.read_text().strip() for path in Path(f"{desk.path}.keys").glob("*"))


def settings(desk, host=ALICE):
    return desk.config.subsystem(DISKS).dhchap_of(host)


def test_only_the_owner_can_read_a_key_and_only_in_its_file(desk, caplog):
    caplog.set_level("INFO")
    answer = desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)
    desk.call("host_add", nqn=DISKS, host=BOB, secrets={"key": OTHER})
    files = [Path(each) for each in (*settings(desk).files, *settings(desk, BOB).files)]
    assert [each.read_text() for each in files] == [f"{x}\n" for x in (KEY, CTRL_KEY, OTHER)]
    assert [stat.S_IMODE(x.stat().st_mode) for x in (*files, files[0].parent)] == [
        *[0o600] * 3,
        0o700,
    ]
    others = (x for x in desk.path.parent.rglob("*") if x.is_file() and x not in files)
    shown = "".join([json.dumps(answer), caplog.text, *map(Path.read_text, others)])
    assert shown.count("secrets=(hidden)") == 4  # Twice each in the log and in the history.
    assert "DHHC" not in shown


def test_the_same_keys_change_nothing_and_others_replace_them(desk):
    desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)
    chosen = settings(desk).replace(hashes=["sha256"]).model_dump(mode="json")
    desk.call("host_set", nqn=DISKS, host=ALICE, dhchap=chosen)
    assert desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)["changes"] == []
    desk.map("ssd1", ALICE, to=DISKS)
    assert kept(desk) == sorted(MUTUAL.values())
    desk.call("host_add", nqn=DISKS, host=ALICE, secrets={"key": OTHER})
    assert kept(desk) == [OTHER]
    assert (settings(desk).ctrl_key_file, settings(desk).hashes) == (None, ("sha256",))


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("host_del", {"nqn": DISKS, "host": ALICE}),
        ("host_set", {"nqn": DISKS, "host": ALICE, "dhchap": None}),
        ("unmap", {"device": "ssd0"}),
        ("subsystem_del", {"nqn": DISKS, "force": True}),
        ("config_undo", {}),
    ],
)
def test_a_key_goes_with_its_host(desk, method, params):
    desk.map("ssd1", BOB, secrets={"key": OTHER})
    desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)
    desk.call(method, **params)
    assert kept(desk) == [OTHER]


def test_undo_brings_no_host_back_without_its_key(desk):
    desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)
    desk.map("ssd1", BOB)
    desk.call("clear")
    (note,) = desk.undo()["notes"]
    assert note.startswith(f"host {ALICE} of {DISKS} is left out")
    assert [[x.nqn for x in each.hosts] for each in desk.config.subsystems] == [[], [BOB]]


def test_undo_leaves_a_host_its_newer_keys(desk):
    desk.map("ssd0", ALICE, to=DISKS, secrets=MUTUAL)
    desk.call("host_add", nqn=DISKS, host=ALICE, secrets={"key": OTHER})
    assert "keeps its present keys" in desk.undo()["notes"][0]
    assert kept(desk) == [OTHER] and Path(settings(desk).key_file).exists()


def test_a_lost_key_lets_no_host_in_as_any_host(desk):
    desk.call("subsystem_add", nqn=DISKS, allow_any_host=True)
    desk.call("host_add", nqn=DISKS, host=ALICE, secrets=MUTUAL)
    desk.call("clear")
    with pytest.raises(BridgeError, match=r"key file .* No such file"):
        desk.undo()
    assert not desk.config.subsystems


def test_a_file_of_the_operator_is_never_removed(desk, tmp_path):
    own = dhchap.key_file(tmp_path / "own.key", KEY)
    desk.map("ssd0", ALICE, to=DISKS)
    desk.call("host_set", nqn=DISKS, host=ALICE, dhchap={"key_file": own})
    desk.call("host_add", nqn=DISKS, host=ALICE, secrets={"key": KEY})
    assert kept(desk) == [KEY]
    desk.call("clear")
    assert Path(own).exists()


def test_a_dry_run_or_a_refusal_keeps_nothing(desk):
    desk.map("ssd0", BOB)
    desk.call("clear")
    desk.map("ssd1", ALICE, secrets=MUTUAL, dry_run=True)
    with pytest.raises(BridgeError, match="hold data of"):
        desk.map("ssd0", ALICE, secrets=MUTUAL)
    with pytest.raises(BridgeError, match="not for `any_host`"):
        desk.map("ssd1", to=DISKS, secrets=MUTUAL)
    desk.call("subsystem_add", nqn=DISKS)
    with pytest.raises(BridgeError, match="not both"):
        desk.call("host_add", nqn=DISKS, host=BOB, secrets=MUTUAL, dhchap={"key_file": "/key"})
    with pytest.raises(BridgeError, match="stores no configuration"):
        Desk().map("ssd0", ALICE, secrets=MUTUAL)
    assert kept(desk) == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"key": KEY[:-6] + "AAAA:"}, "secrets.key: bad"),
        ({"key": KEY, "ctrl_key": KEY[1:]}, "secrets.ctrl_key: bad prefix"),
        (KEY, "secrets: must be an object"),
    ],
)
def test_a_refusal_does_not_quote_the_key(desk, keys, cause):
    with pytest.raises(ValidationError) as refusal:
        desk.map("ssd0", ALICE, secrets=keys)
    assert describe(refusal.value).startswith(cause)
    assert KEY[10:30] not in describe(refusal.value) + str(refusal.value)


def test_no_host_gets_in_if_its_key_cannot_be_kept(desk):
    Path(f"{desk.path}.keys").touch()
    with pytest.raises(BridgeError, match="cannot keep a key in"):
        desk.map("ssd0", ALICE, secrets=MUTUAL)
    assert not desk.config.subsystems


def test_the_next_daemon_removes_what_a_crash_left(desk):
    desk.map("ssd0", ALICE, to=DISKS, secrets={"key": KEY})
    Path(f"{desk.path}.keys/left.key").write_text(OTHER)
    ConfigStore(desk.bridge, desk.config, desk.history, desk.random)
    assert kept(desk) == [KEY]
