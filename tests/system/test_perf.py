"""`bridgectl perf` and `bridgectl profile` on the virtual card."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge_tools.sim.simulation import Simulation
from support import nvme
from support.bridge import BRIDGECTL, SUBSYSTEM
from support.forked import bridgectl
from support.host import Controller
from support.pools import wait_until_back

CARD = ("--ssd-model", "optane")
SSD_BYTES = 16 << 20
SECRET = b"an earlier command's own bytes. " * 256


@pytest.fixture(autouse=True)
def gives_everything_back(bridge):
    yield
    bridge.unplug()
    wait_until_back(bridge)
    assert in_flight(bridge) == 0


def in_flight(bridge):
    return bridge.read_register(lambda card: card.perf.in_flight)


def outcome(bridge, run, method="perf_status"):
    bridge.settles(lambda: bridge.call(method, id=run["id"])["state"] == "done")
    return bridge.call("perf_status", id=run["id"])["result"]


@contextmanager
def running(bridge, *arguments):
    command = [BRIDGECTL, "--socket", bridge.folder / "bridged.sock", "perf", "--runtime", "600"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--iodepth", "4", "--json", *arguments], **pipes) as client:
        try:
            bridge.settles(lambda: in_flight(bridge))
            yield client
        finally:
            client.kill()


def test_figures_are_in_simulated_time_and_count_for_no_port(bridge):
    before = bridge.call("io_stats")
    result = json.loads(
        bridge.ctl("perf", "--bs", 512, "--iodepth", 1, "--ios", 30, "--json").stdout
    )
    after = bridge.call("io_stats")
    assert result["simulated"] and (result["ios"], result["failed"]) == (30, 0)
    assert after["ports"] == before["ports"]
    for row, first, last in zip(result["ssds"], before["ssds"], after["ssds"], strict=True):
        assert row["ios"] == last["read"]["commands"] - first["read"]["commands"] > 0
        assert row["bytes_per_second"] == pytest.approx(512 * row["iops"])
    # The model takes 8 us, and PCIe about 2 more. Little's law then gives the rate.
    assert 8 < result["latency_us"]["mean"] < 12
    assert result["iops"] * result["latency_us"]["mean"] / 1e6 == pytest.approx(3, rel=0.1)
    table = bridge.ctl("perf", "ssd1", "--runtime", 0.1, "--iodepth", 2).stdout
    assert "Simulated, not measured on hardware" in table
    assert "ssd1" in table and "ssd0" not in table


def test_hosts_keep_their_data_and_their_service_during_a_read_run(bridge, nic):
    bridge.map()
    queue = Controller(nic, SUBSYSTEM).io_queue()
    queue.ok(nvme.write(0, SECRET))
    run = bridge.call("perf_start", rw="read", iodepth=2, runtime=600)
    second = Controller(nic, SUBSYSTEM).io_queue()
    bridge.call("perf_status", id=run["id"])
    second.ok(nvme.write(16, SECRET))
    with pytest.raises(BridgeError, match="is still running"):
        bridge.call("perf_start")
    result = outcome(bridge, run, "perf_stop")
    assert result["ios"] and not result["failed"]
    assert queue.ok(nvme.read(0, 2 * len(SECRET))).data == 2 * SECRET


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ssd1 --rw write", "confirm that with --destroy-data"),
        ("ssd1 ssd0 --rw write --destroy-data", "ssd0 is not overwritten, because it is mapped"),
        ("ssd9", "there is no SSD 'ssd9'"),
        ("--bs 256k", "moves 512 to 131072 bytes in a command"),
    ],
)
def test_a_refused_run_issues_nothing(bridge, arguments, cause):
    bridge.map(offset=1 << 20, size=4096, read_only=True)
    before = bridge.call("stats")["commands"]
    done = bridge.ctl("perf", *arguments.split(), check=False)
    assert done.returncode == 1 and cause in done.stderr
    assert bridge.call("stats")["commands"] == before


def test_writes_reach_the_ssd_with_none_of_an_earlier_command_s_bytes(bridge, nic):
    bridge.map("null")
    queue = Controller(nic, SUBSYSTEM).io_queue()
    for _ in range(2):
        queue.ok(nvme.write(0, 16 * SECRET))
    run = bridge.call(
        "perf_start", ssds=["ssd2"], rw="write", bs=16384, iodepth=3, ios=8, destroy_data=True
    )
    assert outcome(bridge, run)["ios"] == 8
    bridge.map("ssd2")
    data = queue.ok(nvme.read(0, 8 * 16384, nsid=2)).data
    rows = {data[at : at + 64] for at in range(0, len(data), 64)}
    assert len(rows) == len(data) // 64 and all(row == 16 * row[:4] and any(row) for row in rows)
    assert queue.ok(nvme.read(len(data) // 512, 4096, nsid=2)).data == bytes(4096)
    assert bridge.image(1, 0, SSD_BYTES) == bytes(SSD_BYTES) and not bridge.cached_bytes(1)


def test_an_ssd_cannot_be_mapped_until_ctrl_c_has_ended_its_write_run(bridge):
    bridge.map("ssd2")
    saved = bridge.call("config_get")["config"]
    bridge.call("clear")
    with running(bridge, "ssd2", "--rw", "randwrite", "--destroy-data") as client:
        for change in lambda: bridge.map("ssd2"), lambda: bridge.call("config_set", config=saved):
            with pytest.raises(BridgeError, match="is writing to ssd2"):
                change()
        bridge.map("ssd0")
        client.send_signal(signal.SIGINT)
        result = json.loads(client.communicate()[0])
    assert client.returncode == 130 and result["ios"] and not result["failed"]
    bridge.map("ssd2")


@pytest.mark.soak
def test_a_run_ends_when_its_client_vanishes(bridge):
    with running(bridge):
        pass
    bridge.settles(lambda: not in_flight(bridge))
    assert "its client has gone" in bridge.log()


def test_a_run_ends_with_the_daemon(bridge):
    with running(bridge) as client:
        Simulation(bridge.folder).daemon.stop()
        assert in_flight(bridge) == 0 and client.wait() == 1
    assert "the daemon is stopping" in bridge.log()
    bridge.up()


def test_an_idle_card_is_starved(bridge):
    text = bridge.ctl("profile", "--seconds", 0.1).stdout
    assert "Simulated, not measured on hardware" in text
    assert text.endswith("Bottleneck: the SSDs or the hosts' queue depth\n")
    profile = json.loads(bridge.ctl("profile", "--seconds", 0.1, "--json").stdout)
    assert {stage["starved"] for stage in profile["stages"]} == {1}
    assert {pool["high_water"] for pool in profile["pools"]} == {0}


def test_the_profile_counts_each_byte_on_pcie(bridge):
    window = bridge.call("profile_start")
    outcome(bridge, bridge.call("perf_start", ssds=["ssd1"], iodepth=1, ios=5))
    profile = bridge.call("profile_stop", **window)
    moved = {
        link["name"]: round(link["bytes_per_second"] * profile["seconds"])
        for link in profile["links"]
    }
    # The data, the entry's fetch and the completion, with 24 bytes for each TLP.
    assert moved["pcie1_in"] == moved["ssd1_in"] == 5 * (16 * 280 + 24 + 40)
    assert moved["pcie1_out"] >= moved["ssd1_out"] == 5 * (88 + 28)
    assert moved["pcie0_in"] == moved["port0_out"] == 0
    assert [pool["high_water"] for pool in profile["pools"]] == [1, 0, 1]


def test_the_profile_names_the_link_of_an_ssd_that_fills_it(bridge):
    run = bridge.call("perf_start", ssds=["ssd0"], iodepth=32, runtime=600)

    def completed():
        return bridge.call("perf_status", id=run["id"])["completed"]

    bridge.settles(lambda: completed() > 32)
    window, first = bridge.call("profile_start"), completed()
    bridge.settles(lambda: completed() > first + 200)
    named = bridge.call("profile_stop", **window)["bottleneck"]
    outcome(bridge, run, "perf_stop")
    assert (named["kind"], named["name"]) == ("pcie", "ssd0_in")


@pytest.mark.soak
def test_the_benchmark_s_profile_names_a_full_wire_as_its_hosts_measure_it():
    load = "--ssd-model null --link-speed 25 --connections 1 --iodepth 16 --ios 200"
    result = json.loads(bridgectl("sim", "bench", *load.split(), "--profile", "--json").stdout)
    named = result["profile"]["bottleneck"]
    assert (named["kind"], named["name"]) == ("wire", "port0_out")
    assert named["share"] == pytest.approx(result["iops"] / result["wire_limit_iops"], abs=0.02)
