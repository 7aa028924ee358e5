"""SPDK's bdevs beside the bridge's own commands."""

import pytest

from desk import Desk
from fakes import MIB
from nvbridge.base.errors import BridgeError, ExistsError, NotFoundError

NULL = {"num_blocks": 8, "block_size": 512}


def attached(parts=0):
    desk = Desk()
    desk.call("bdev_nvme_attach_controller", name="N", trtype="PCIe", traddr="ssd0")
    if parts:
        desk.call("bdev_split_create", base_bdev="Nn1", split_count=parts, split_size_mb=8)
    return desk


def saved(desk):
    return desk.call("framework_get_config", name="bdev")


def test_a_bdev_and_a_logical_volume_never_share_a_name():
    desk = Desk()
    desk.call("ssd_claim", ssd="ssd0")
    desk.create("data", 1)
    desk.call("bdev_null_create", name="null0", **NULL)
    before = desk.config
    with pytest.raises(ExistsError, match="logical volume data"):
        desk.call("bdev_null_create", name="data", **NULL)
    with pytest.raises(ExistsError, match="bdev null0"):
        desk.call("bdev_lvol_create", lvol_name="null0", size_in_mib=1, lvs_name="S0")
    assert desk.config == before


def test_a_controller_whose_volume_has_shrunk_is_not_saved_as_a_whole_ssd():
    desk = attached()
    assert saved(desk)[0]["params"]["traddr"] == "S0"
    desk.call("volume_resize", name=desk.names()[0], size=MIB, force=True)
    with pytest.raises(BridgeError, match="Nn1, which is a slice"):
        saved(desk)


@pytest.mark.parametrize("change", ["shrink all", "delete the first"])
def test_parts_are_not_saved_with_other_blocks_than_they_have(change):
    desk = attached(parts=2)
    assert saved(desk)[1]["params"] == {"base_bdev": "Nn1", "split_count": 2, "split_size_mb": 8}
    if change == "shrink all":
        for name in desk.names()[1:]:
            desk.call("volume_resize", name=name, size=4 * MIB, force=True)
    else:
        desk.call("volume_del", name=desk.names()[1], force=True)
    with pytest.raises(BridgeError, match="the parts of Nn1"):
        saved(desk)


def test_the_card_is_served_while_a_split_is_planned():
    def aside(work):
        results.append(work())
        return results[-1]

    desk, results = attached(), []
    desk.bridge.interleaving.aside = aside
    desk.call("bdev_split_create", base_bdev="Nn1", split_count=2)
    assert ["Nn1p0", "Nn1p1"] in results


def test_a_script_that_makes_a_store_is_told_the_cure():
    with pytest.raises(BridgeError, match="ssd_claim"):
        attached().call("bdev_lvol_create_lvstore", bdev_name="Nn1", lvs_name="store")


def test_the_null_device_is_no_controller():
    with pytest.raises(NotFoundError, match="no SSD 'null'"):
        Desk().call("bdev_nvme_attach_controller", name="N", trtype="PCIe", traddr="null")
