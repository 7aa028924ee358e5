"""The build `tcp-small` as a virtual card. tests/rtl/card has it in `make test`."""

import json
import os
import subprocess

import pytest

from rtl_sources import ROOT
from support import nvme
from support.bridge import SUBSYSTEM, Bridge
from support.forked import bridgectl
from support.host import Controller

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def small_card():
    environment = os.environ | {"MAKEFLAGS": ""}
    subprocess.run(["make", "BRIDGE_BUILD=tcp-small"], cwd=ROOT, env=environment, check=True)


def test_a_configuration_of_the_full_build_opens_whole(small_card, monkeypatch):
    with Bridge("--ssds", 2, "--ssd-size", "16M") as bridge:
        bridge.map("ssd0")
        before = bridge.call("config_get")["config"]
        bridge.down()
        monkeypatch.setenv("BRIDGE_BUILD", "tcp-small")
        bridge.up()
        assert bridge.call("config_get")["config"] == before
        waiting = {each["transport"]: each["waiting"] for each in bridge.listing("listener")}
        assert waiting == {"tcp": None, "roce": "the card's bitstream has no roce transport"}
        assert (
            "rdma" not in bridge.ctl("map", "ssd1", "--nqn", f"{SUBSYSTEM}1", "--any-host").stdout
        )
        io = Controller(bridge.nic(), SUBSYSTEM).io_queue()
        io.ok(nvme.write(0, b"x" * 65536))
        assert io.ok(nvme.read(0, 65536)).data == bridge.image(0, 0, 65536) == b"x" * 65536
        assert "roce" not in bridge.call("stats")["drops"]
        assert bridge.call("profile", seconds=0.1)["cycles"]
        assert json.loads(bridge.ctl("perf", "--ios", 100, "--json").stdout)["ios"] == 100


@pytest.mark.parametrize("size", ["4k", "128k"])
def test_it_keeps_data_right_with_its_pools_full(small_card, monkeypatch, size):
    """The benchmark checks every byte, and fails if a command never ends."""
    monkeypatch.setenv("BRIDGE_BUILD", "tcp-small")
    load = "--rw", "randrw", "--bs", size, "--connections", 16, "--hosts", 2, "--iodepth", 32
    result = json.loads(bridgectl("sim", "bench", *load, "--ios", 1000, "--json").stdout)
    assert result["iops"] > 0
