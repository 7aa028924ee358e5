"""`bridgectl sim bench`. `make bench` holds the figures to their targets."""

import json

import pytest

from support.bridge import bridgectl


def bench(*arguments):
    return json.loads(bridgectl("sim", "bench", "--json", *arguments).stdout)


def test_one_seed_gives_one_capture(tmp_path):
    def capture(seed):
        path = tmp_path / "capture.pcap"
        light = ("--ssds", 1, "--connections", 1, "--iodepth", 2, "--ios", 10, "--rw", "randrw")
        assert bench(*light, "--seed", seed, "--pcap", path)["connections_served"] == 1
        return path.read_bytes()

    assert capture(5) == capture(5) != capture(6)


@pytest.mark.soak
def test_960_connections_open_and_complete_io():
    assert bench("--connections", 960, "--iodepth", 2, "--ios", 2000)["connections_served"] == 960
