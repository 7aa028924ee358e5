"""Giving a made-up server's SSDs to the bridge. test_peer_guest.py has a real kernel."""

import json
import os
from contextlib import closing
from unittest.mock import MagicMock

import pytest
from typer.testing import CliRunner

from nvbridge.base.errors import BridgeError
from nvbridge.hw.bus import bays, slots, vfio
from nvbridge.hw.bus.keeper import Holder
from nvbridge.hw.bus.vfio_server import VfioServer
from nvbridge_tools.cli import root
from server import Server
from sysfs import CARD


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("BRIDGECTL_SOCKET", str(tmp_path / "none"))
    server = Server(tmp_path, monkeypatch)
    server.add_card()
    return server


def ssd(*arguments):
    return CliRunner().invoke(root.app, ["ssd", *arguments], catch_exceptions=False)


def driver(address):
    return slots.Slot(address).driver


def listed():
    return json.loads(bays.LIST.read_text())


@pytest.mark.parametrize("name", ["0000:0A:00.0", "0a:00.0", "S1", "/dev/nvme1n1", "nvme1"])
def test_only_the_named_ssd_is_taken_and_it_can_go_back(server, name):
    other, named = server.add_ssd(9, "S0"), server.add_ssd(10, "S1", 1)
    assert named in ssd("bind", name).stdout
    ssd("bind", "S1")
    assert (driver(other), driver(named), listed()) == ("nvme", "vfio-pci", {named: "S1"})
    ssd("unbind", "S1")
    assert (driver(named), listed()) == ("nvme", {})


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("proc/mounts", "/dev/nvme1n1p1 /boot ext4 rw 0 0\n", "nvme1n1p1 is mounted on /boot"),
        ("proc/swaps", "Filename Type\n/dev/nvme1n1 partition\n", "nvme1n1 is swap"),
        ("block/nvme1n1/nvme1n1p1/holders/dm-0", "", "nvme1n1p1 is part of LVM"),
        ("block/nvme1n1/nvme1n1p1/holders/md127", "", "part of RAID device md127"),
        ("proc/mounts", "tank /tank zfs rw 0 0\n", "a program or a file system holds nvme1n1"),
    ],
)
def test_if_one_is_in_use_none_is_taken(server, file, text, cause):
    server.add_ssd(9, "S0"), server.add_ssd(10, "S1", 1)
    (server.root / file).write_text(text)
    server.busy.add("nvme1n1")
    with pytest.raises(BridgeError, match=cause):
        ssd("bind", "S0", "S1")
    assert not server.writes and not bays.named()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (CARD, "no NVMe SSD"),
        ("/dev/nvme0n1p1", "no NVMe SSD"),
        ("", "no NVMe SSD"),
        ("TWIN", "name one of those"),
        ("VMD", "another PCI domain"),
    ],
)
def test_what_is_not_one_usable_ssd_is_refused(server, name, cause):
    server.add_ssd(8, "TWIN"), server.add_ssd(9, "TWIN", 1), server.add_ssd(10, "VMD", 2, 0x10000)
    with pytest.raises(BridgeError, match=cause):
        ssd("bind", name)
    assert not server.writes


def test_ssds_that_share_a_group_go_together_or_not_at_all(server):
    both = [server.add_ssd(9 + n, f"S{n}", n, group=30) for n in range(2)]
    with pytest.raises(BridgeError, match="shares IOMMU group 30"):
        ssd("bind", "S0")
    ssd("bind", "S0", "S1")
    assert list(map(driver, both)) == ["vfio-pci"] * 2


def test_after_a_boot_they_are_found_by_serial_number(server):
    before = [server.add_ssd(9 + n, f"S{n}", n) for n in range(4)]
    ssd("bind", "S0", "S1", "S2", "S3")
    for address in before:
        server.remove(address)
    # S0 and S1 have swapped bays, another has the bay of S2, and S3 is now mounted.
    for n, serial in enumerate(["S1", "S0", "BOOT", "S3"]):
        server.add_ssd(9 + n, serial, n)
    server.busy.add("nvme3n1")
    result = ssd("bind", "--again")
    assert result.exit_code == 1 and "is gone" in result.stderr and "is in use" in result.stderr
    assert list(map(driver, before)) == ["vfio-pci", "vfio-pci", "nvme", "nvme"]
    assert listed() == dict(zip(before, ["S1", "S0", "S2", "S3"], strict=True))


def test_the_daemon_sees_only_what_was_named(server, caplog):
    for_a_guest = server.add_ssd(8, "VM", driver="vfio-pci")
    named = slots.Slot(server.add_ssd(9, "S1", 1))
    ssd("bind", "S1")
    card = slots.Slot(CARD)
    with closing(vfio.Devices(Holder(card))) as devices:
        seen = VfioServer(card, devices)
        assert seen.slots() == [named.routing_id] and seen.is_occupied(named.routing_id)
        assert not seen.is_occupied(slots.Slot(for_a_guest).routing_id)
        for serial in ("NEW", "S1"):
            server.remove(named.address)
            assert not seen.is_occupied(named.routing_id)
            server.add_ssd(9, serial, 1)
            assert seen.is_occupied(named.routing_id) == (serial == "S1")
        bays.LIST.write_text("{")
        assert seen.slots() == seen.slots() == [named.routing_id]
        assert len(caplog.records) == 1 and "ssds.json" in caplog.text


@pytest.mark.parametrize("text", ["", "[]", '{"01:00.0": 5}', '{"../x": null}'])
def test_a_damaged_list_is_named_and_left_alone(server, text):
    server.add_ssd(9, "S0")
    bays.LIST.parent.mkdir()
    bays.LIST.write_text(text)
    with pytest.raises(BridgeError, match=r"ssds\.json"):
        ssd("bind", "S0")
    assert bays.LIST.read_text() == text and not server.writes


def test_a_disk_that_is_only_open_is_in_use_too(server):
    server.add_ssd(9, "S0")
    (server.root / "block/loop3/loop").mkdir(parents=True)
    (server.root / "block/loop3/loop/backing_file").write_text("/dev/nvme0n1p1\n")
    for pid, node in {41: "nvme0n1", 42: "ng0n1", 43: "nvme0n11"}.items():
        (server.root / f"proc/{pid}/fd").mkdir(parents=True)
        (server.root / f"proc/{pid}/fd/5").symlink_to(f"/dev/{node}")
    with pytest.raises(BridgeError, match="loop3 lies on nvme0n1") as refusal:
        ssd("bind", "S0")
    assert [f"process {pid}" in str(refusal.value) for pid in (41, 42, 43)] == [True, True, False]


def test_an_ssd_that_has_moved_is_not_mistaken_for_the_one_at_its_old_address(server):
    first, second = server.add_ssd(9, "S0"), server.add_ssd(10, "S1", 1)
    ssd("bind", "S0", "S1")
    server.remove(first), server.remove(second)
    server.add_ssd(9, "S1"), server.add_ssd(10, "VM", driver="vfio-pci")
    ssd("bind", "--again")
    assert driver(first) == "vfio-pci" and listed() == {first: "S1", second: "S0"}


def test_an_ssd_whose_port_has_no_acs_is_not_confined(server):
    server.add_bridge("0000:00:09.2", group=29)
    ssds = [slots.Slot(server.add_ssd(bus, "S", bus)) for bus in (9, 10)]
    card = slots.Slot(CARD)
    with closing(vfio.Devices(Holder(card))) as devices:
        seen = VfioServer(card, devices)
        assert [seen.is_confined(each.routing_id) for each in ssds] == [False, True]
        assert seen.has_lost_ssds


@pytest.mark.parametrize("lost", ["container-29", "group-29", "device-0000_09_00.0"])
def test_a_part_of_an_ssds_descriptors_is_closed(server, lost):
    server.add_ssd(9, "S0", driver="vfio-pci")
    cards = {"container-7", "group-7", "device-0000_01_00.0"}
    names = cards | {"container-29", "group-29", "device-0000_09_00.0"} - {lost}
    kept = MagicMock(inherited={name: os.open(os.devnull, os.O_RDONLY) for name in names})
    with closing(vfio.Devices(kept)) as devices:
        assert kept.keep.call_args.args[0].keys() == cards
        assert not VfioServer(slots.Slot(CARD), devices).has_lost_ssds
