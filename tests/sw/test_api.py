"""The typed API: its errors, its words, and the command line's spelling of them."""

import ast
import re

import pytest

from desk import ALICE, BOB, Desk
from fakes import MIB
from nvbridge.base.errors import BusyError, ExistsError, InvalidError, NoSpaceError, NotFoundError
from nvbridge_tools.cli.spelling import as_typed
from rtl_sources import ROOT

DISKS = f"{ALICE}-disks"


@pytest.mark.parametrize(
    ("method", "params", "error"),
    [
        ("volume_del", {"name": "other"}, NotFoundError),
        ("ssd_claim", {"ssd": "ssd9"}, NotFoundError),
        ("subsystem_del", {"nqn": BOB}, NotFoundError),
        ("namespace_del", {"nqn": DISKS, "nsid": 2}, NotFoundError),
        ("host_del", {"nqn": DISKS, "host": BOB}, NotFoundError),
        ("listener_del", {"nqn": DISKS, "listener": {"service": 1}}, NotFoundError),
        ("port_set", {"port": 2}, NotFoundError),
        ("volume_create", {"name": "data", "size": MIB}, ExistsError),
        ("subsystem_add", {"nqn": DISKS}, ExistsError),
        ("listener_add", {"nqn": DISKS, "listener": {}}, ExistsError),
        ("referral_add", {"address": "192.0.2.9"}, ExistsError),
        ("namespace_add", {"nqn": DISKS, "device": "ssd1", "nsid": 1}, ExistsError),
        ("map", {"nqn": BOB, "device": "ssd0", "any_host": True}, ExistsError),
        ("volume_create", {"name": "large", "size": 64 * MIB}, NoSpaceError),
        ("volume_resize", {"name": "data", "size": 65 * MIB}, NoSpaceError),
        ("volume_del", {"name": "data"}, BusyError),
        ("subsystem_del", {"nqn": DISKS}, BusyError),
        ("config_undo", {"revision": "stale"}, BusyError),
        ("volume_resize", {"name": "data", "size": MIB + 1}, InvalidError),
        ("map", {"nqn": BOB, "device": "ssd1"}, InvalidError),
    ],
    ids=lambda value: getattr(value, "kind", str(value)[:20]),
)
def test_a_refusal_has_its_kind(tmp_path, method, params, error):
    desk = Desk(tmp_path)
    desk.call("ssd_claim", ssd="ssd0")
    desk.create("data", 1)
    desk.finish_erasing()
    desk.map("data", ALICE)
    desk.call("referral_add", address="192.0.2.9")
    with pytest.raises(error):
        desk.call(method, **params)


def test_the_driver_names_no_flag():
    texts = [
        (path.name, node.value)
        for path in (ROOT / "sw/driver").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert texts
    assert [each for each in texts if re.search(r"(?<![\w-])--[a-z]", each[1])] == []


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        ("give `erase` or `keep_data`, not both", "give --erase or --keep-data, not both"),
        ("`shared` would open it to `hosts`", "--share would open it to --to"),
        ("see `ssd_list`", "see `bridgectl ssd list`"),
        ("`map ssd0 offset=1M size=2M`", "`bridgectl map ssd0 --offset 1M --size 2M`"),
        ("`subsystem_set allow_any_host=false`", "`bridgectl subsystem set --no-any-host`"),
        ("see `dmesg`", "see `dmesg`"),
        ("there is no volume '`erase`'", "there is no volume '`erase`'"),
    ],
)
def test_the_command_line_spells_names_its_own_way(message, typed):
    assert as_typed(message) == typed
