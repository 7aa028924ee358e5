"""What SPDK's own scripts and its users' drivers call, beyond setting up a target."""

import json
from io import StringIO

import pytest
from spdk.rpc.client import JSONRPCClient, JSONRPCException
from spdk.rpc.config import load_config, save_config

from support import dhchap, nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.samples import address

MIB, KEY, CTRL_KEY = 1 << 20, dhchap.key(1), dhchap.key(2)


@pytest.fixture
def spdk(bridge):
    with JSONRPCClient(str(bridge.folder / "bridged.sock")) as client:
        yield client


def export(spdk, bdev, **keys):
    spdk.nvmf_create_subsystem(nqn=SUBSYSTEM)
    spdk.nvmf_subsystem_add_host(nqn=SUBSYSTEM, host=nvme.HOST, **keys)
    spdk.nvmf_subsystem_add_ns(nqn=SUBSYSTEM, namespace={"bdev_name": bdev})
    spdk.nvmf_subsystem_add_listener(nqn=SUBSYSTEM, listen_address=address())


def test_a_logical_volume_is_usable_at_once_and_its_io_is_counted(bridge, nic, spdk):
    assert spdk.bdev_lvol_get_lvstores() == []
    bridge.call("ssd_claim", ssd="ssd2")
    uuid = spdk.bdev_lvol_create(lvol_name="data", size=MIB + 1, lvs_name="SIM0002")
    assert bridge.call("erasure_list") == []
    (store,), (bdev,) = spdk.bdev_lvol_get_lvstores(), spdk.bdev_get_bdevs(name="SIM0002/data")
    assert (store["total_data_clusters"], store["free_clusters"], bdev["num_blocks"]) == (
        16,
        14,
        4096,
    )
    assert bdev["driver_specific"]["lvol"]["lvol_store_uuid"] == store["uuid"]
    export(spdk, uuid)
    spdk.bdev_lvol_resize(name=uuid, size_in_mib=3)
    io = Controller(nic, SUBSYSTEM).io_queue()
    io.ok(nvme.write(6136, b"x" * 4096))
    assert io.ok(nvme.read(6135, 1024)).data == bytes(512) + b"x" * 512
    (counts,) = spdk.bdev_get_iostat(names=[uuid])["bdevs"]
    assert (counts["name"], counts["bytes_read"], counts["bytes_written"]) == ("data", 1024, 4096)
    (group,) = spdk.nvmf_get_stats()["poll_groups"]
    assert (group["current_admin_qpairs"], group["current_io_qpairs"]) == (1, 1)
    queues = spdk.nvmf_subsystem_get_qpairs(nqn=SUBSYSTEM)
    assert sorted((x["qid"], x["state"]) for x in queues) == [(0, "enabled"), (1, "enabled")]
    assert queues[0]["listen_address"] == address()
    for method, params, cause in [
        ("bdev_lvol_resize", {"name": "data", "size_in_mib": 1}, "shrink"),
        ("bdev_lvol_resize", {"name": "data"}, "either size_in_mib or size"),
        ("bdev_lvol_create", {"lvol_name": "x", "size": 1, "lvs_name": "ssd0"}, "no store"),
        ("bdev_lvol_snapshot", {"lvol_name": "data", "snapshot_name": "x"}, "no snapshots"),
    ]:
        with pytest.raises(JSONRPCException, match=f'"message": .*{cause}'):
            spdk.call(method, params)
    spdk.bdev_lvol_delete(name="data")
    assert spdk.bdev_get_bdevs() == bridge.call("namespace_list") == []
    bridge.call("ssd_unclaim", ssd="ssd2")


def test_a_script_with_splits_and_keys_is_saved_and_loaded(bridge, nic, spdk, tmp_path):
    def settings():
        config = bridge.call("config_get")["config"]
        parts = [config[each] for each in ("subsystems", "keyring", "transports")]
        return parts, bridge.call("namespace_list"), [each["name"] for each in config["bdevs"]]

    assert spdk.spdk_get_version()["fields"]["major"] == 26
    spdk.sock_impl_set_options(impl_name="posix", enable_quickack=True)
    spdk.framework_start_init()
    spdk.framework_wait_init()
    spdk.nvmf_create_transport(trtype="TCP", in_capsule_data_size=8192)
    assert spdk.nvmf_get_transports()[0]["in_capsule_data_size"] == 4096
    assert "lowered in_capsule_data_size: the bridge's limit is 4096" in bridge.log()
    spdk.bdev_nvme_attach_controller(name="N", trtype="PCIe", traddr="ssd0")
    parts = spdk.bdev_split_create(base_bdev="Nn1", split_count=9, split_size_mb=5)
    assert parts == ["Nn1p0", "Nn1p1", "Nn1p2"]
    spdk.bdev_set_qos_limit(name="Nn1p1", rw_ios_per_sec=20_000)
    for name, key in (("host", KEY), ("ctrl", CTRL_KEY)):
        spdk.keyring_file_add_key(name=name, path=dhchap.key_file(tmp_path / name, key))
    export(spdk, "Nn1p1", dhchap_key="host", dhchap_ctrlr_key="ctrl")
    with pytest.raises(JSONRPCException, match="a host has the key"):
        spdk.keyring_file_remove_key(name="host")

    before = settings()
    save_config(spdk, saved := StringIO())
    bridge.start_afresh()
    assert spdk.keyring_get_keys() == []
    (tmp_path / "saved").write_text(saved.getvalue())
    with (tmp_path / "saved").open() as file:
        load_config(spdk, file)
    assert settings() == before
    assert "DHHC" not in json.dumps([saved.getvalue(), spdk.keyring_get_keys()])
    Controller(nic, SUBSYSTEM, keys=(KEY, CTRL_KEY)).io_queue().ok(nvme.write(0, b"y" * 512))
    spdk.bdev_nvme_detach_controller(name="N")
    assert spdk.bdev_get_bdevs() == []
    bridge.settles(lambda: bridge.image(0, 5 * MIB, 512) == b"y" * 512)


def test_what_spdk_cannot_say_is_not_saved(bridge, spdk):
    bridge.map(read_only=True)
    with pytest.raises(JSONRPCException, match="cannot describe namespace 1"):
        save_config(spdk, StringIO())
