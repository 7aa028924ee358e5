"""Files of version 1 open whole. Released code wrote them, so they must never be rewritten."""

import json
from pathlib import Path

import pytest

from nvbridge.config import storage
from nvbridge.config.ownership import with_uses_recorded
from test_restore import planned

RELEASED = Path(__file__).with_name("released")
SLICES = RELEASED / "config-1-slices.json"  # By d318f9e.


def settings(value, place=()):
    """Map the place of each plain value in a JSON document to that value."""
    if not isinstance(value, dict | list):
        return {place: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        at: leaf for key, child in children for at, leaf in settings(child, (*place, key)).items()
    }


def as_version_1(file):
    volumes = {each["name"]: each for each in file["volumes"]}
    for user in [*file["bdevs"], *(ns for each in file["subsystems"] for ns in each["namespaces"])]:
        user |= volumes[user["volume"]] | user
    return file | {"version": 1}


@pytest.mark.parametrize("released", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
def test_every_setting_outlasts_the_migration(released, tmp_path):
    path, migrated = tmp_path / "config.json", storage.load(released)
    storage.save(migrated, path)
    assert storage.load(path) == migrated
    before = settings(json.loads(released.read_text()))
    after = settings(as_version_1(json.loads(path.read_text())))
    # 256 stood for no limit, and was over that of every card.
    before |= {at: 0xFFFF_FFFE for at, x in before.items() if (at[-1], x) == ("max_nsid", 256)}
    assert {place: after.get(place) for place in before} == before


def test_a_bdev_and_its_namespace_have_one_volume():
    config = storage.load(SLICES)
    of_bdevs = {each.name: each.volume for each in config.bdevs}
    spdk = config.subsystem("nqn.2025-01.org.example:spdk").namespaces
    assert [each.volume for each in spdk] == [of_bdevs["Nvme1n1"], of_bdevs["Nvme2n1"]]
    assert len(config.volumes) == 6 + 2  # Two bdevs are no namespace.


def test_the_hosts_of_a_migrated_file_own_their_blocks():
    served = with_uses_recorded(storage.load(SLICES)).ledger.served
    owners = {(str(x.device), x.offset >> 20, x.hosts and x.hosts[0][24:]) for x in served}
    assert owners == {
        *(("SIM0000", 0, "alice"), ("SIM0000", 0, "carol"), ("SIM0000", 4, "bob")),
        *(("SIM0001", 0, None), ("SIM0002", 0, None)),
    }


def test_restoring_the_old_file_over_its_migration_changes_nothing():
    current = with_uses_recorded(storage.load(SLICES))
    assert planned(SLICES.read_bytes(), current, choices={}).changes == []
