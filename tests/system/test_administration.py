"""Changing single parts of a running bridge, with hosts connected."""

import json
import struct

import pytest

from nvbridge.base.errors import BridgeError
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller, Queue
from support.nvme import HOST

OTHER = "nqn.2025-01.org.example:other"
DATA = bytes(range(256)) * 16
MIB = 1 << 20


def hosts_connected(bridge):
    return {each["host"] for each in bridge.call("connection_list")}


def connect_status(nic, hostnqn=HOST, **tcp):
    return Queue(nic, **tcp).run(nvme.connect(SUBSYSTEM, hostnqn)).status


def test_a_target_built_from_its_parts_serves_what_was_asked_for(bridge, nic):
    uuid, nguid, eui64 = "6f1d2b0a-8c47-4e59-9a13-d05b7e2c4f86", "c1" * 16, "0102030405060708"
    bridge.ctl(
        *("subsystem", "add", SUBSYSTEM, "--serial", "S 1", "--model", "[red]Disk", "--in-capsule"),
        *("1k", "--max-io-queues", 2, "--max-queue-depth", 32),
        *("--min-cntlid", 100, "--max-cntlid", 101),
    )
    bridge.ctl(
        *("namespace", "add", SUBSYSTEM, "ssd1", "--nsid", 7, "--offset", "1M", "--size", "2M"),
        *("--uuid", uuid, "--nguid", nguid.upper(), "--eui64", eui64),
    )
    bridge.ctl("listener", "add", SUBSYSTEM, "-t", "tcp", "-a", "192.0.2.1", "-s", 4420)
    assert connect_status(nic) == nvme.CONNECT_HOST
    bridge.ctl("host", "add", SUBSYSTEM, HOST)

    host = Controller(nic, SUBSYSTEM)
    identity = host.admin.ok(nvme.identify(1)).data
    assert (identity[4:24].strip(), identity[24:64].strip()) == (b"S 1", b"[red]Disk")
    assert struct.unpack_from("<I", identity, 1792) == ((64 + 1024) // 16,)
    assert host.admin.ok(nvme.property_get(nvme.CAP)).result & 0xFFFF == 31
    assert host.admin.ok(nvme.set_queue_count(8)).result == 0x0001_0001
    assert host.admin.ok(nvme.identify(0, nsid=7)).data[104:128].hex() == nguid + eui64
    descriptors = f"01080000{eui64}02100000{nguid}03100000{uuid.replace('-', '')}00"
    assert host.admin.ok(nvme.identify(3, nsid=7)).data.hex().startswith(descriptors)
    host.io_queue().ok(nvme.write(0, DATA, nsid=7), in_capsule=False)
    assert bridge.image(1, MIB, len(DATA)) == DATA

    assert (host.cntlid, Controller(nic, SUBSYSTEM).cntlid) == (100, 101)
    assert connect_status(nic) == nvme.CONNECT_BUSY
    assert bridge.listing("host") == [{"nqn": SUBSYSTEM, "host": HOST, "nsids": [7]}]
    assert [each["uuid"] for each in bridge.listing("namespace")] == [uuid]
    assert "listening" in bridge.ctl("listener", "list").stdout


@pytest.mark.parametrize(
    "removal",
    [
        ("host", "del", SUBSYSTEM, HOST),
        ("listener", "del", SUBSYSTEM, "-t", "tcp"),
        ("subsystem", "del", SUBSYSTEM, "--force"),
        ("connection", "drop", "--host", HOST),
    ],
)
def test_a_host_is_cut_off_while_another_goes_on(bridge, nic, removal):
    bridge.map("ssd0", hosts=[HOST])
    bridge.map("ssd1", f"{SUBSYSTEM}2", hosts=[OTHER])
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.write(0, DATA))
    bystander = Controller(nic, f"{SUBSYSTEM}2", OTHER).io_queue()
    write = bystander.submit(nvme.write(0, DATA))
    bridge.ctl(*removal)
    assert hosts_connected(bridge) == {OTHER}
    assert bystander.wait(write).status == nvme.SUCCESS
    assert bystander.ok(nvme.read(0, len(DATA))).data == DATA
    assert (connect_status(nic) == nvme.SUCCESS) == (removal[0] == "connection")


def test_a_host_loses_one_namespace_and_keeps_its_connection(bridge, nic):
    bridge.map("ssd0", hosts=[HOST, OTHER])
    bridge.map("ssd1", hosts=[HOST])
    host = Controller(nic, SUBSYSTEM)
    queue = host.io_queue()
    bridge.ctl("host", "del", SUBSYSTEM, HOST, "--nsid", 1)
    assert queue.run(nvme.read(0, 512)).status == nvme.INVALID_NAMESPACE
    queue.ok(nvme.read(0, 512, nsid=2))
    bridge.ctl("namespace", "del", SUBSYSTEM, 2)
    assert host.namespaces() == []
    assert Controller(nic, SUBSYSTEM, OTHER).namespaces() == [1]


def test_slices_overlap_only_when_sharing_is_asked_for(bridge, nic):
    bridge.map("ssd0", size=2 * MIB)
    overlapping = ("map", "ssd0", "--nqn", SUBSYSTEM, "--any-host", "--offset", "1M")
    assert "--share" in bridge.ctl(*overlapping, check=False).stderr
    printed = bridge.ctl(*overlapping, "--share").stdout
    assert f"nvme connect -t tcp -a 192.0.2.1 -s 4420 -n {SUBSYSTEM}\n" in printed
    queue = Controller(nic, SUBSYSTEM).io_queue()
    queue.ok(nvme.write(0, DATA, nsid=2))
    assert queue.ok(nvme.read(MIB // 512, len(DATA))).data == DATA


def test_a_listener_on_one_address_is_not_reached_through_another(bridge, nic):
    bridge.call("port_set", port=0, ips=["192.0.2.1/24", "192.0.2.9/24"])
    try:
        bridge.map(listeners=[{"address": "192.0.2.9"}, {"address": "192.0.2.77"}])
        assert connect_status(nic) == nvme.CONNECT_PARAMETERS
        log = Controller(nic, nvme.DISCOVERY, service=8009).admin.ok(nvme.get_log(0x70, 4096)).data
        assert nvme.discovery_entries(log) == [("tcp", SUBSYSTEM, "192.0.2.9", "4420")]
        waiting = [each["waiting"] for each in bridge.call("listener_list")]
        assert waiting == [None, "port 0 has no address 192.0.2.77"]
    finally:
        bridge.call("port_set", port=0, ips=["192.0.2.1/24"])


def test_a_listener_waits_for_its_link_and_the_port_shows_its_fec(bridge):
    def state():
        port = bridge.call("port_list")[1]
        return port["link_up"], port["fec"], port["fec_locked"]

    bridge.ctl("port", "set", 1, "--ip", "192.0.2.11/24")
    bridge.ctl("sim", "link", "--dir", bridge.folder, 1, "--down")
    bridge.map(listeners=[{"port": 1}])
    assert state() == (False, True, False)
    assert bridge.call("listener_list")[0]["waiting"] == "the link of port 1 is down"
    bridge.settles(lambda: "the link of port 1 is down" in json.dumps(bridge.call("event_list")))
    bridge.ctl("sim", "link", "--dir", bridge.folder, 1, "--up")
    assert connect_status(bridge.nic(port=1, bridge="192.0.2.11")) == nvme.SUCCESS
    assert state() == (True, True, True)
    bridge.ctl("port", "set", 1, "--no-fec")
    assert state() == (True, False, False)


def test_ana_states_and_draining_are_set_and_shown(bridge, nic):
    bridge.map(listeners=[{}])
    io = Controller(nic, SUBSYSTEM).io_queue()
    setting = "listener", "set", SUBSYSTEM, "-t", "tcp", "-a", "192.0.2.1", "--ana"
    assert bridge.ctl(*setting, "non-optimized").stdout == ""
    bridge.ctl(*setting, "inaccessible", "--ana-group", 2)
    assert "last usable path to namespace 1" in bridge.ctl("port", "drain", 0).stdout
    assert io.run(nvme.read(0, 512)).status == nvme.ANA_INACCESSIBLE
    assert "up, drained" in bridge.ctl("port", "list").stdout
    assert "listening, drained  inaccessible" in bridge.ctl("listener", "list").stdout
    status = bridge.ctl("status").stdout
    assert "link up, drained" in status
    assert "1 I/O queues, inaccessible" in status
    bridge.ctl("port", "resume", 0)
    io.ok(nvme.read(0, 512))
    bridge.call("namespace_add", nqn=SUBSYSTEM, device="null", size=4096)
    bridge.ctl("namespace", "set", SUBSYSTEM, 2, "--ana-group", 2)
    listing = bridge.ctl("listener", "list").stdout
    assert "non-optimized for group 1; inaccessible for group 2" in listing


def test_a_quota_holds_a_host_and_survives_a_restore(bridge, nic, tmp_path):
    bridge.map("ssd0", hosts=[HOST])
    bridge.ctl("quota", "set", HOST, "--connections", 4)
    bridge.ctl("quota", "set", "--connections", 40)
    bridge.ctl("save", tmp_path / "saved.json")
    bridge.ctl("quota", "del", HOST)
    assert f"quota of {HOST}" in bridge.ctl("restore", tmp_path / "saved.json").stdout

    assert Controller(nic, SUBSYSTEM).admin.ok(nvme.set_queue_count(8)).result == 0x0002_0002
    assert connect_status(nic) == nvme.CONNECT_BUSY
    assert bridge.listing("quota") == [
        {"host": None, "connections": 40, "is_set": True, "held": None},
        {"host": HOST, "connections": 4, "is_set": True, "held": 4},
    ]
    assert "all others" in bridge.ctl("quota", "list").stdout
    assert any("its quota is 4 connections" in each["text"] for each in bridge.call("event_list"))
    for name in ((HOST,), ()):
        bridge.ctl("quota", "del", *name)
    assert {each["connections"] for each in bridge.listing("quota")} == {768}


def test_a_referral_is_in_every_hosts_discovery_log(bridge, nic):
    referral = ("-t", "roce", "-a", "198.51.100.7", "-s", 4420)
    admin = Controller(nic, nvme.DISCOVERY, service=8009).admin
    bridge.ctl("referral", "add", *referral)
    log = admin.ok(nvme.get_log(0x70, 4096)).data
    assert nvme.discovery_entries(log) == [("rdma", nvme.DISCOVERY, "198.51.100.7", "4420")]
    assert log[1024 + 2] == 1
    assert [each["address"] for each in bridge.listing("referral")] == ["198.51.100.7"]
    bridge.ctl("referral", "del", *referral)
    assert nvme.discovery_entries(admin.ok(nvme.get_log(0x70, 4096)).data) == []


@pytest.mark.parametrize("allowed", [True, False])
def test_the_success_flag_can_be_switched_off(bridge, nic, allowed):
    bridge.map()
    bridge.call("subsystem_set", nqn=SUBSYSTEM, c2h_success=allowed)
    completion = Controller(nic, SUBSYSTEM, cattr=4).io_queue().ok(nvme.read(0, 512))
    assert completion.sqhd == (None if allowed else 0xFFFF)


@pytest.mark.parametrize(
    ("method", "params", "cause"),
    [
        ("subsystem_add", {}, "exists already"),
        ("subsystem_del", {}, "has namespaces"),
        ("subsystem_set", {"in_capsule_bytes": 8192}, "4096"),
        ("subsystem_set", {"min_cntlid": 9, "max_cntlid": 8}, "min_cntlid is over"),
        ("subsystem_set", {"colour": "red"}, "colour"),
        ("namespace_add", {"device": "ssd9"}, "no SSD 'ssd9'"),
        ("namespace_add", {"device": "ssd1", "nsid": 1}, "has a namespace 1 already"),
        ("namespace_add", {"device": "ssd1", "nsid": 0xFFFF_FFFF}, "4294967294"),
        ("namespace_add", {"device": "ssd1", "nguid": "ab" * 16}, "NGUID .* appears twice"),
        ("namespace_add", {"device": "ssd1", "nguid": "0" * 32}, "all zeros"),
        ("namespace_del", {"nsid": 2}, "no namespace 2"),
        ("listener_add", {"listener": {}}, "listener tcp port 0 service 4420 already"),
        ("listener_add", {"listener": {"port": 2}}, "no port 2"),
        ("listener_del", {"listener": {"service": 1}}, "no listener"),
        ("host_add", {"host": "me"}, "not an NQN"),
        ("host_del", {"host": OTHER}, "not among the hosts"),
        ("host_list", {"nqn": OTHER}, "no subsystem"),
        ("connection_drop", {}, "no connection matches"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(bridge, method, params, cause):
    bridge.map(hosts=[HOST], nguid="ab" * 16)
    stored = (bridge.folder / "config.json").read_bytes()
    with pytest.raises(BridgeError, match=cause):
        bridge.call(method, **{"nqn": SUBSYSTEM, **params})
    assert (bridge.folder / "config.json").read_bytes() == stored
