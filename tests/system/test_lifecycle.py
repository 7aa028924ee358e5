"""bridgectl, restarts, and connections that end."""

import json
import os
import signal
import subprocess
from random import Random

import pytest

from support import nvme
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.forked import bridgectl
from support.host import Controller
from support.pools import wait_until_back

noise = Random(1).randbytes


def identity(nic):
    admin = Controller(nic, SUBSYSTEM).admin
    return admin.ok(nvme.identify(1)).data[4:24], admin.ok(nvme.identify(3, nsid=1)).data[:40]


def test_ssds_are_listed_in_the_order_of_their_images(bridge):
    assert [(s["name"], s["serial"], s["size"], s["problem"]) for s in bridge.listing("ssd")] == [
        (f"ssd{n}", f"SIM000{n}", 16 << 20, None) for n in range(3)
    ]
    assert "SIM0002" in bridge.ctl("ssd", "list").stdout


def test_map_prints_the_line_to_paste_and_unmap_undoes_it(bridge):
    mapped = bridge.ctl("map", "ssd1", "--nqn", SUBSYSTEM, "--to", nvme.HOST, "--size", "4M")
    for transport in ("tcp", "rdma"):
        assert f"nvme connect -t {transport} -a 192.0.2.1 -s 4420 -n {SUBSYSTEM}\n" in mapped.stdout
    row = bridge.ctl("subsystem", "list").stdout.splitlines()[1].split()
    assert (row[0], row[2], row[-1]) == (SUBSYSTEM, "1:ssd1", nvme.HOST)
    assert {"192.0.2.1/24", "100G"} <= set(bridge.ctl("port", "list").stdout.split())
    bridge.ctl("unmap", "ssd1")
    assert bridge.listing("subsystem") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"map ssd9 --nqn {SUBSYSTEM} --any-host", "there is no SSD 'ssd9'"),
        (f"map ssd0 --nqn {SUBSYSTEM} --any-host --port 2", "there is no port 2"),
        (f"map ssd0 --nqn {SUBSYSTEM} --any-host --transport fc", "is not one of"),
        (f"map ssd0 --nqn {SUBSYSTEM} --any-host --size lots", "not a size"),
        ("map ssd0 --nqn disk --any-host", "not an NQN"),
        ("map ssd0 --nqn disk --any-host", "--free-names allows"),
        ("unmap ssd0", "ssd0 is not mapped"),
        ("port set 0 --dscp 64", "dscp: must be at most 63"),
        ("port set 0 --ip 192.0.2.300/24", "not a valid IPv4"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(bridge, arguments, cause):
    before = (bridge.folder / "config.json").read_text()
    refused = bridge.ctl(*arguments.split(), check=False)
    assert refused.returncode != 0
    assert cause in refused.stderr
    assert "Traceback" not in refused.stderr
    assert (bridge.folder / "config.json").read_text() == before


def test_a_weaker_device_cannot_join_connected_hosts(bridge, nic):
    bridge.map()
    Controller(nic, SUBSYSTEM).admin.ok(nvme.identify(1))
    refused = bridge.ctl("map", "null", "--nqn", SUBSYSTEM, "--any-host", check=False)
    assert f"than {nvme.HOST} was promised" in refused.stderr


def test_a_new_namespace_completes_a_waiting_event_request(bridge, nic):
    bridge.map()
    controller = Controller(nic, SUBSYSTEM)
    request = controller.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
    controller.admin.ok(nvme.set_feature(0x0B, 1 << 8))
    bridge.map("ssd1")
    assert controller.admin.wait(request).result == 0x040002
    assert nvme.namespace_ids(controller.admin.ok(nvme.get_log(0x04, 4096)).data) == [2]
    assert controller.namespaces() == [1, 2]


def test_a_host_that_sends_no_keep_alive_loses_every_queue(bridge, nic):
    bridge.map()
    controller = Controller(nic, SUBSYSTEM, kato=1000)
    controller.io_queue().tcp.wait_closed()
    controller.admin.tcp.wait_closed()
    assert bridge.listing("subsystem")[0]["controllers"] == []


def test_a_reset_in_the_middle_of_transfers_leaks_nothing(bridge, nic):
    bridge.map()
    controller = Controller(nic, SUBSYSTEM)
    controller.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
    io = controller.io_queue()
    for request in (nvme.write(0, noise(32768)), nvme.read(0, 131072)) * 3:
        io.submit(request)
    io.tcp.send(io.capsule(nvme.write(0, noise(4096)))[1][:2000])
    io.read_pdu()
    bridge.unplug()
    wait_until_back(bridge)


def test_a_shutdown_empties_the_cache_of_the_ssd(bridge, nic):
    bridge.map("ssd1")
    for _ in range(6):  # Takes both of the daemon's queues past their ends.
        controller = Controller(nic, SUBSYSTEM)
        controller.io_queue().ok(nvme.write(0, noise(512)))
        assert bridge.cached_bytes(1) >= 512
        assert controller.shut_down() == 0b1001
        assert bridge.cached_bytes(1) == 0
        assert bridge.call("ssd_smart", ssd="ssd1")["host_write_commands"]


def test_unmap_empties_the_cache_of_the_ssd(bridge, nic):
    bridge.map("ssd1")
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.write(0, noise(512)))
    assert bridge.cached_bytes(1) >= 512
    bridge.call("unmap", device="ssd1")
    bridge.settles(lambda: bridge.cached_bytes(1) == 0)


def test_a_second_sim_up_is_refused(bridge):
    assert "already running" in bridgectl("sim", "up", "--dir", bridge.folder, check=False).stderr


@pytest.mark.parametrize(
    ("config", "complaint"),
    [("config.json", "another daemon keeps"), ("other.json", "is in use; stop the bridged")],
)
def test_a_second_daemon_is_refused(bridge, nic, config, complaint):
    bridge.map()
    io = Controller(nic, SUBSYSTEM).io_queue()
    files = {"virtual-card": "card.sock", "config": config, "socket": "second.sock"}
    options = [f"--{option}={bridge.folder / name}" for option, name in files.items()]
    second = subprocess.run(
        [BRIDGECTL.with_name("bridged"), *options], capture_output=True, text=True, timeout=120
    )
    assert second.returncode == 1
    assert complaint in second.stderr
    io.ok(nvme.read(0, 512))


def test_sim_up_replaces_a_daemon_that_was_killed(bridge, nic):
    bridge.map()
    io = Controller(nic, SUBSYSTEM).io_queue()
    card = (bridge.folder / "card.pid").read_text()
    os.kill(bridge.daemon_pid(), signal.SIGKILL)
    bridge.settles(lambda: bridge.ctl("ssd", "list", check=False).returncode)
    bridge.up()
    assert (bridge.folder / "card.pid").read_text() == card
    io.ok(nvme.read(0, 512))
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.read(0, 512))


def test_data_and_identifiers_survive_a_restart_and_a_missing_ssd_waits(bridge, nic):
    bridge.map("ssd2")
    bridge.map("ssd1")
    before, data = identity(nic), noise(512)
    Controller(nic, SUBSYSTEM).io_queue().ok(nvme.write(9, data))
    bridge.unplug()
    bridge.down()
    path = bridge.folder / "config.json"
    path.write_text(path.read_text().replace("SIM0001", "PULLED"))
    bridge.up()
    nic = bridge.nic()
    assert identity(nic) == before
    controller = Controller(nic, SUBSYSTEM)
    assert controller.namespaces() == [1]
    assert controller.io_queue().ok(nvme.read(9, 512)).data == data
    assert "PULLED is missing" in json.dumps(bridge.listing("subsystem"))


def test_other_tools_spellings_are_taken(bridge):
    words = "map ssd0 --nqn testnqn --host db1 --size 1.5M -t rdma --free-names"
    assert "nvme connect -t rdma" in bridge.ctl(*words.split()).stdout
    bridge.ctl("listener", "add", "testnqn", "-t", "RDMA", "-s", 4421)
    (namespace,) = bridge.call("namespace_list")
    assert (namespace["nqn"], namespace["hosts"], namespace["size"]) == (
        "testnqn",
        ["db1"],
        3 << 19,
    )
    assert [each["transport"] for each in bridge.call("listener_list")] == ["roce", "roce"]
    bridge.ctl("subsystem", "add", "other", "--free-names")
