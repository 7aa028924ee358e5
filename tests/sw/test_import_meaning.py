"""An import keeps, refuses or names each setting that changes what hosts get."""

from pathlib import Path
from uuid import UUID

import pytest

from fakes import MIB
from nvbridge.base.errors import BridgeError
from nvbridge.compat.importers.context import Choice
from support import samples
from support.samples import call, nqn
from test_restore import CHOICES, changed, ignored, planned

CASES = Path(__file__).with_name("cases")


def with_bdev(name, *calls):
    add = call("nvmf_subsystem_add_ns", nqn=nqn(0), namespace={"bdev_name": name})
    result = planned(samples.spdk(*calls, add), choices=CHOICES | {name: Choice("ssd0", 0, MIB)})
    return result, list(result.config.mappings())[-1]


def test_a_read_only_bdev_is_served_read_only():
    file = (CASES / "spdk-read-only-bdev.json").read_bytes()
    ((_, namespace, volume),) = planned(file, choices={"disk0": Choice("ssd0")}).config.mappings()
    assert namespace.read_only and str(volume.uuid).startswith("0000000a")


@pytest.mark.parametrize("flag", [True, "true", False])
@pytest.mark.parametrize(
    ("name", "above"),
    [
        ("low", None),
        ("top", call("bdev_passthru_create", name="top", base_bdev_name="low")),
        ("top", call("bdev_raid_create", name="top", base_bdevs=["other", "low"])),
        ("EE_low", call("bdev_error_create", base_name="low")),
        ("lowp1", call("bdev_split_create", base_bdev="low", split_count=2)),
    ],
)
def test_so_is_all_that_lies_on_one(name, above, flag):
    below = call("bdev_rbd_create", name="low", read_only=flag)
    _, mapped = with_bdev(name, below, *filter(None, [above]))
    assert mapped.namespace.read_only == bool(flag)


@pytest.mark.parametrize("kind", ["malloc", "null"])
def test_a_bdev_keeps_its_uuid_and_other_differences_are_named(kind):
    traits = {"uuid": str(UUID(int=9)), "block_size": 4096, "num_blocks": 8, "md_size": 8}
    result, mapped = with_bdev("m", call(f"bdev_{kind}_create", name="m", **traits))
    assert mapped.volume.uuid == UUID(int=9)
    for said in ("blocks were 4096 bytes and are 512", f"32768 bytes and has {MIB}", "metadata"):
        assert said in str(result.notes)


@pytest.mark.parametrize(
    ("method", "effect"),
    [
        ("bdev_crypto_create", "without encryption"),
        ("bdev_raid_create", "without striping or redundancy"),
        ("bdev_set_qos_limit", "no rate limit"),
        ("nvmf_set_config", "discovery shows"),
    ],
)
def test_a_call_that_is_left_out_is_named_for_what_it_changes(method, effect):
    assert effect in ignored(planned(samples.spdk(call(method, name="x"))))


@pytest.mark.parametrize(
    ("place", "value", "effect"),
    [
        (("passthru",), {"enable": 1}, "its namespaces are missing"),
        (("attr", "version"), "2.1", "hosts see NVMe 1.4"),
        (("attr", "ieee_oui"), "0x123456", "hosts see 0"),
    ],
)
def test_so_is_a_setting_of_linux_s_target(place, value, effect):
    assert effect in ignored(planned(changed(samples.nvmetcli(), ("subsystems", 0, *place), value)))


def test_a_file_that_linux_served_may_have_had_larger_blocks():
    file = changed(samples.nvmetcli(), ("subsystems", 0, "namespaces", 0, "device", "path"), "/x")
    assert "blocks of 512 bytes" in str(planned(file, choices={"/x": Choice("ssd0")}).notes)
    assert "blocks of 512 bytes" not in str(planned(samples.nvmetcli()).notes)


@pytest.mark.parametrize(
    "file",
    [(CASES / "spdk-initiator.json").read_bytes(), {"hosts": [], "ports": [], "subsystems": []}],
    ids=["SPDK", "nvmetcli"],
)
def test_a_file_without_a_target_is_refused(file):
    with pytest.raises(BridgeError, match="describes no target"):
        planned(file)
