"""SPDK's own client and command line against the daemon."""

import subprocess
from random import Random
from uuid import UUID

import pytest
from spdk.rpc.client import JSONRPCClient, JSONRPCException

from nvbridge.config import storage
from support import nvme
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.host import Controller, discover
from support.samples import address

noise = Random(1).randbytes


@pytest.fixture
def spdk(bridge):
    with JSONRPCClient(str(bridge.folder / "bridged.sock")) as client:
        yield client


@pytest.fixture
def target(spdk):
    spdk.bdev_nvme_attach_controller(name="Nvme0", trtype="PCIe", traddr="SIM0001")
    spdk.nvmf_create_transport(trtype="TCP")
    spdk.nvmf_create_subsystem(nqn=SUBSYSTEM)
    spdk.nvmf_subsystem_add_ns(nqn=SUBSYSTEM, namespace={"bdev_name": "Nvme0n1"})
    spdk.nvmf_subsystem_add_host(nqn=SUBSYSTEM, host=nvme.HOST)
    spdk.nvmf_subsystem_add_listener(nqn=SUBSYSTEM, listen_address=address())
    return spdk


def test_the_command_line_sets_up_a_target_that_a_host_uses(bridge, nic, spdk):
    script = f"""
        nvmf_create_transport -t TCP -q 32 -m 4 -c 2048 --iobuf-small-cache-size 8
        bdev_nvme_attach_controller -b Nvme0 -t pcie -a {bridge.call("ssd_list")[1]["pcie"]}
        bdev_null_create Null0 8 4096
        nvmf_create_subsystem {SUBSYSTEM} -s SPDK01 -d Model -m 8
        nvmf_subsystem_add_ns {SUBSYSTEM} Nvme0n1 -g {"AB" * 16}
        nvmf_subsystem_add_ns {SUBSYSTEM} Null0 -n 5
        nvmf_subsystem_add_host {SUBSYSTEM} {nvme.HOST}
        nvmf_subsystem_add_listener {SUBSYSTEM} -t tcp -a 192.0.2.1 -s 4420
        nvmf_subsystem_add_listener discovery -t tcp -a 192.0.2.1 -s 4420
    """
    done = subprocess.run(
        [BRIDGECTL.with_name("spdk-rpc"), "-s", bridge.folder / "bridged.sock"],
        input="\n".join(map(str.strip, script.strip().splitlines())),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.split()) == (0, ["Nvme0n1", "Null0"]), done.stderr

    controller, data = Controller(nic, SUBSYSTEM), noise(8192)
    identity = controller.admin.ok(nvme.identify(1)).data
    assert identity[4:64].split() == [b"SPDK01", b"Model"]
    assert int.from_bytes(identity[1792:1796], "little") * 16 == 64 + 2048
    assert controller.admin.ok(nvme.set_queue_count(9)).result == 3 * 0x10001
    assert controller.admin.ok(nvme.identify(0, nsid=1)).data[104:120] == b"\xab" * 16
    io = controller.io_queue()
    io.ok(nvme.write(8, data))
    assert io.ok(nvme.read(8, len(data))).data == bridge.image(1, 4096, len(data)) == data
    assert io.ok(nvme.read(0, 4096, nsid=5, block=4096)).data == bytes(4096)
    (connected,) = spdk.nvmf_subsystem_get_controllers(nqn=SUBSYSTEM)
    assert (connected["hostnqn"], connected["num_io_qpairs"]) == (nvme.HOST, 1)

    stored = storage.load(bridge.folder / "config.json")
    assert [bdev.name for bdev in stored.bdevs] == ["Nvme0n1", "Null0"]
    assert stored.transports[0].max_queue_depth == 32


def test_results_have_spdks_shapes(target):
    (bdev,) = target.bdev_get_bdevs(name="Nvme0n1")
    assert (bdev["block_size"], bdev["num_blocks"], bdev["claimed"]) == (512, 32768, True)
    (path,) = bdev["driver_specific"]["nvme"]
    assert path["ctrlr_data"]["serial_number"] == "SIM0001"
    assert target.bdev_nvme_get_controllers()[0]["ctrlrs"][0]["trid"] == path["trid"]
    discovery, subsystem = target.nvmf_get_subsystems()
    assert (discovery["subtype"], subsystem["subtype"]) == ("Discovery", "NVMe")
    assert subsystem["listen_addresses"] == [address()]
    assert subsystem["hosts"] == [{"nqn": nvme.HOST}]
    names = {"nsid": 1, "bdev_name": "Nvme0n1", "name": "Nvme0n1"}
    identifiers = {"uuid": bdev["uuid"], "nguid": UUID(bdev["uuid"]).hex.upper()}
    assert subsystem["namespaces"] == [names | identifiers | {"anagrpid": 1}]
    states = [{"ana_group": group, "ana_state": "optimized"} for group in range(1, 257)]
    listener = {"address": address(), "ana_states": states}
    assert target.nvmf_subsystem_get_listeners(nqn=SUBSYSTEM) == [listener]
    assert target.nvmf_get_transports(trtype="tcp")[0]["max_queue_depth"] == 128
    assert {"nvmf_get_subsystems", "map"} <= set(target.rpc_get_methods(current=True))
    assert target.bdev_nvme_detach_controller(name="Nvme0") is True
    again = {"name": "Again", "trtype": "pcie", "traddr": path["pci_address"]}
    assert target.bdev_nvme_attach_controller(**again) == ["Againn1"]


def test_ana_states_and_groups_reach_a_host(target, nic):
    ours = {"nqn": SUBSYSTEM, "listen_address": address()}
    controller = Controller(nic, SUBSYSTEM)
    io = controller.io_queue()
    target.nvmf_subsystem_listener_set_ana_state(**ours, ana_state="non_optimized")
    target.nvmf_subsystem_listener_set_ana_state(**ours, ana_state="inaccessible", anagrpid=2)
    (listener,) = target.nvmf_subsystem_get_listeners(nqn=SUBSYSTEM)
    states = [each["ana_state"] for each in listener["ana_states"][:3]]
    assert states == ["non_optimized", "inaccessible", "non_optimized"]
    io.ok(nvme.read(0, 512))
    target.nvmf_subsystem_set_ns_ana_group(nqn=SUBSYSTEM, nsid=1, anagrpid=2)
    assert io.run(nvme.read(0, 512)).status == nvme.ANA_INACCESSIBLE
    assert target.nvmf_create_subsystem(nqn=f"{SUBSYSTEM}2", ana_reporting=True)
    with pytest.raises(JSONRPCException, match="has no listener"):
        target.nvmf_subsystem_listener_set_ana_state(
            nqn=SUBSYSTEM, listen_address=address(trsvcid="4421"), ana_state="optimized"
        )


def test_each_removal_takes_effect(target, nic):
    target.bdev_null_create(name="Null0", num_blocks=64, block_size=512)
    hidden = {"bdev_name": "Null0", "no_auto_visible": True}
    assert target.nvmf_subsystem_add_ns(nqn=SUBSYSTEM, namespace=hidden) == 2
    target.nvmf_ns_add_host(nqn=SUBSYSTEM, nsid=2, host=nvme.HOST)
    controller = Controller(nic, SUBSYSTEM)
    assert controller.namespaces() == [1, 2]
    target.nvmf_ns_remove_host(nqn=SUBSYSTEM, nsid=2, host=nvme.HOST)
    assert controller.namespaces() == [1]
    target.nvmf_subsystem_remove_ns(nqn=SUBSYSTEM, nsid=1)
    assert controller.namespaces() == []
    target.bdev_null_delete(name="Null0")
    assert target.nvmf_get_subsystems(nqn=SUBSYSTEM)[0]["namespaces"] == []
    target.nvmf_subsystem_remove_host(nqn=SUBSYSTEM, host=nvme.HOST)
    controller.admin.tcp.wait_closed()

    target.nvmf_subsystem_allow_any_host(nqn=SUBSYSTEM, allow_any_host=True)
    assert [entry[1] for entry in discover(nic)] == [SUBSYSTEM]
    target.nvmf_subsystem_remove_listener(nqn=SUBSYSTEM, listen_address=address())
    assert target.nvmf_subsystem_get_listeners(nqn=SUBSYSTEM) == []
    peer = address("192.0.2.9", "8009")
    target.nvmf_discovery_add_referral(address=peer)
    assert [each["address"] for each in target.nvmf_discovery_get_referrals()] == [peer]
    target.nvmf_discovery_remove_referral(address=peer)
    target.nvmf_delete_subsystem(nqn=SUBSYSTEM)
    target.bdev_nvme_detach_controller(name="Nvme0")
    assert target.nvmf_discovery_get_referrals() == target.bdev_get_bdevs() == []
    assert len(target.nvmf_get_subsystems()) == 1


def test_what_cannot_be_honoured_is_an_error_and_changes_nothing(bridge, target):
    ours, other = {"nqn": SUBSYSTEM}, {"nqn": SUBSYSTEM + "2"}
    attach, listen = "bdev_nvme_attach_controller", "nvmf_subsystem_add_listener"
    null = {"name": "N", "num_blocks": 8, "block_size": 512}
    before = (bridge.folder / "config.json").read_text()
    for method, params, cause in [
        (attach, {"name": "A", "trtype": "tcp", "traddr": "192.0.2.9"}, "on PCIe"),
        (attach, {"name": "A", "trtype": "pcie", "traddr": "ssd9"}, "no SSD 'ssd9'"),
        (attach, {"name": "A", "trtype": "pcie", "traddr": "ssd1"}, "attached already"),
        ("bdev_null_create", null | {"md_size": 8}, "md_size"),
        ("bdev_null_create", null | {"block_size": 520}, "512 or 4096"),
        ("bdev_null_delete", {"name": "Nvme0n1"}, "not a null bdev"),
        ("bdev_get_bdevs", {"name": "Lost"}, "no bdev"),
        ("nvmf_create_transport", {"trtype": "FC"}, "no 'FC' transport"),
        ("nvmf_create_transport", {"trtype": "RDMA", "max_io_size": 4096}, "is 131072"),
        ("nvmf_create_transport", {"trtype": "TCP", "max_queue_depth": 8}, "exists already"),
        ("nvmf_create_subsystem", ours, "exists already"),
        ("nvmf_create_subsystem", other | {"enable_nssr": True}, "no subsystem reset"),
        ("nvmf_create_subsystem", other | {"colour": "red"}, "colour"),
        ("nvmf_subsystem_add_ns", ours | {"namespace": {"bdev_name": "Nvme0n1"}}, "is namespace 1"),
        (
            "nvmf_subsystem_add_host",
            ours | {"host": nvme.HOST, "dhchap_key": "k"},
            "key files of `host_add`",
        ),
        ("nvmf_subsystem_add_host", other | {"host": nvme.HOST}, "no subsystem"),
        (listen, ours | {"listen_address": address("192.0.2.77")}, "no port has the address"),
        (listen, ours | {"listen_address": address(trsvcid="1"), "secure_channel": True}, "no TLS"),
        (listen, ours | {"listen_address": address()}, "already"),
    ]:
        with pytest.raises(JSONRPCException, match=f'"message": .*{cause}'):
            target.call(method, dict(params))
    assert (bridge.folder / "config.json").read_text() == before


def test_iwarp_has_a_trtype_of_its_own(bridge, target):
    target.nvmf_subsystem_add_listener(nqn=SUBSYSTEM, listen_address=address(trtype="iwarp"))
    assert [each["transport"] for each in bridge.call("listener_list")] == ["tcp", "iwarp"]
    listed = target.nvmf_subsystem_get_listeners(nqn=SUBSYSTEM)[1]["address"]
    assert listed == address(trtype="IWARP")
    target.nvmf_subsystem_remove_listener(nqn=SUBSYSTEM, listen_address=listed)
    assert [each["transport"] for each in bridge.call("listener_list")] == ["tcp"]
