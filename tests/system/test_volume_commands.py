"""An administrator with three tenants, at bridgectl."""

import json
import os
import pty
import subprocess

import pytest

from support import nvme
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.host import Controller

CARD = ("--ssd-discard", "keeps")
MIB = 1 << 20
OTHER = "nqn.2025-01.org.example:other"
SECRET = b"secret.." * 64


def on_a_terminal(bridge, answer, *arguments):
    """Return the exit status, and what it asked."""
    ours, theirs = pty.openpty()
    os.write(ours, answer)
    command = [BRIDGECTL, "--socket", bridge.folder / "bridged.sock", *map(str, arguments)]
    done = subprocess.run(command, stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    return done.returncode, done.stderr


@pytest.fixture
def tenant(bridge, nic):
    """A host that has written to volume db."""
    bridge.call("ssd_claim", ssd="ssd0")
    assert (
        "4 MiB at 0 B of ssd0: ready" in bridge.ctl("volume", "create", "db", "--size", "4M").stdout
    )
    bridge.map("db", hosts=[nvme.HOST])
    io = Controller(nic, SUBSYSTEM).io_queue()
    io.ok(nvme.write(0, SECRET))
    return io


def test_a_volume_passes_from_one_tenant_to_the_next(bridge, nic, tenant):
    said = bridge.ctl("unmap", "db").stdout
    assert f"Removed subsystem {SUBSYSTEM}" in said and f"{nvme.HOST} loses its connection" in said
    assert "volume db: 4 MiB at 0 B, ready, not mapped" in bridge.ctl("status").stdout
    to_other = ("map", "db", "--nqn", OTHER, "--to", OTHER)
    assert "--erase" in bridge.ctl(*to_other, check=False).stderr
    assert "unmap device=db" in bridge.ctl("config", "history").stdout.splitlines()[-1]
    assert f"add subsystem {SUBSYSTEM}" in bridge.ctl("config", "undo").stdout
    assert Controller(nic, SUBSYSTEM).io_queue().ok(nvme.read(0, 512)).data == SECRET
    bridge.call("unmap", device="db")
    assert json.loads(bridge.ctl(*to_other, "--erase", "--json").stdout)["waiting"] is None
    assert Controller(nic, OTHER, OTHER).io_queue().ok(nvme.read(0, 512)).data == bytes(512)


def test_a_new_volume_keeps_its_rate_limits_until_it_is_mapped(bridge):
    bridge.call("ssd_claim", ssd="ssd0")
    bridge.ctl("volume", "create", "db", "--size", "1M", "--iops", 500, "--bandwidth", "2M")
    namespace = bridge.map("db")
    assert (namespace["iops"], namespace["bandwidth"]) == (500, 2 * MIB)


def test_growing_and_removing(bridge, tenant, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "2.0/2.0 MiB" in bridge.ctl("volume", "resize", "db", "--size", "6M").stderr
    monkeypatch.delenv("FORCE_COLOR")
    tenant.ok(nvme.read(6 * MIB // 512 - 1, 512))
    assert "10 MiB" in bridge.ctl("ssd", "list").stdout.splitlines()[1]
    assert "Removed volume db" in bridge.ctl("volume", "del", "db", "--force").stdout
    assert bridge.image(0, 0, 512) == SECRET
    bridge.ctl("volume", "create", "next", "--size", "16M")
    assert bridge.image(0, 0, 16 * MIB) == bytes(16 * MIB)
    refusal = bridge.ctl("perf", "ssd0", "--rw", "write", "--destroy-data", check=False)
    assert "it holds volume next" in refusal.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("unmap ssd0", "loses its connection"),
        (f"namespace del {SUBSYSTEM} 1", "loses namespace 1"),
        ("port set 0 --ip 192.0.2.9/24", "its address on port 0 changes"),
        ("volume resize db --size 1M --force", "gives up the last 3M of volume db"),
        ("volume del db --force --erase", "gives up the data in 4M"),
        ("config undo", "loses its connection"),
        (f"connection drop --host {nvme.HOST}", "loses 2 of its connections"),
        ("clear", "Cut every host off"),
    ],
)
def test_a_terminal_is_asked_first(bridge, tenant, arguments, said):
    before = bridge.call("config_get")["revision"]
    status, asked = on_a_terminal(bridge, b"n\n", *arguments.split())
    assert status and said in asked
    assert bridge.call("config_get")["revision"] == before
    assert tenant.ok(nvme.read(0, 512)).data == SECRET


def test_a_yes_is_taken_and_what_is_harmless_is_not_asked(bridge, tenant):
    assert on_a_terminal(bridge, b"", "volume", "resize", "db", "--size", "5M") == (0, "")
    assert "give --yes" in bridge.ctl("clear", check=False).stderr
    assert on_a_terminal(
        bridge, b"", "volume", "resize", "db", "--size", "4M", "--force", "--yes"
    ) == (0, "")
    assert on_a_terminal(bridge, b"y\n", "unmap", "db")[0] == 0
    assert not bridge.call("subsystem_list")


def test_shared_blocks_are_marked(bridge, tenant):
    bridge.map("ssd0", OTHER, shared=True, read_only=True, size=MIB)
    for listing in ("namespace list", "volume list", "status", "ssd show ssd0"):
        said = bridge.ctl(*listing.split()).stdout
        assert "shared with db" in said and "shared with slice-1" in said


@pytest.mark.soak
def test_a_failed_ssd_is_replaced(bridge, nic, tenant):
    (old,) = bridge.call("volume_list")
    with bridge.bus() as bus:
        bus.command("fault", kind="replace", ssd=0, serial="NEW")
    bridge.settles(lambda: bridge.call("ssd_list")[0]["serial"] == "NEW")
    bridge.call("ssd_rescan")
    missing = bridge.ctl("status").stdout.partition("SIM0000: missing")[2]
    assert f"{nvme.HOST}: tcp from" in missing and "not connected" not in missing
    bridge.ctl("ssd", "claim", "ssd0")
    assert "change volume db" in bridge.ctl("ssd", "replace", "SIM0000", "ssd0").stdout
    (new,) = bridge.listing("volume")
    assert new["uuid"] != old["uuid"] and (new["device"]["serial"], new["nsid"]) == ("NEW", 1)
    assert tenant.ok(nvme.read(0, 512)).data == bytes(512)
