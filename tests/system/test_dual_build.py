"""The daemon on the build of `u55c-2`, as the two cores of one virtual card."""

import os

import pytest

from bench_runs import build_card
from builds import BOARDS, BUILDS
from nvbridge.hw.registers import Registers
from support import nvme
from support.cores import CORES, TwoCores, passes_between

pytestmark = pytest.mark.soak
BUILD = BOARDS["u55c-2"].build


def test_both_cores_of_a_card_serve_one_ssd(monkeypatch):
    build_card(BUILD)
    monkeypatch.setenv("BRIDGE_BUILD", BUILD)
    with TwoCores(card_ids="a,a") as card:
        card.serve()
        for core in CORES:
            mgmt = Registers(card.bus.of_core(core)).mgmt
            assert mgmt.queue_entries.read() == BUILDS[BUILD].size["queue_entries"]
            assert (mgmt.core_on_card.read(), mgmt.wired_ports.read()) == (core, 1)
        one, other = (card.connect(core).io_queue() for core in CORES)
        assert passes_between(one, other) and passes_between(other, one)
        data = os.urandom(128 * 1024)
        one.ok(nvme.write(0, data))
        assert other.ok(nvme.read(0, len(data))).data == card.image(0, 0, len(data)) == data
