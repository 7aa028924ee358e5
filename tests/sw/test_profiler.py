"""The profile's arithmetic, and the rule that names a bottleneck."""

from collections import Counter
from types import SimpleNamespace

import pytest

from fakes import Clock, RegisterFile
from nvbridge.base.errors import BridgeError
from nvbridge.hw.meter import Counts
from nvbridge.hw.registers.profile import Control, ControlLink, ControlStage
from nvbridge.ssd.enumeration import Link
from nvbridge.telemetry.profiler import MAX_CYCLES, Profiler
from nvbridge.telemetry.profiles import Profiles

CYCLES = 250_000  # 1 ms.


class Bench(RegisterFile):
    """A 25G and a 100G port, and one SSD on Gen3 x4 behind a root port on Gen3 x8."""

    def __init__(self):
        super().__init__()
        self.clock, self.regs = Clock(), self.card.profile
        self.busy, self.blocked, self.moved = Counter(), Counter(), Counter()
        self.reads = Counts()
        self.words[self.regs.cycles.address] = CYCLES
        self.words[self.card.mgmt.root_ports.address] = 2
        target = self.card.target
        for size, pool in zip(
            (target.read_pages, target.write_pages, target.tags), self.regs.pool, strict=True
        ):
            self.words[size.address] = self.words[pool.lowest.address] = 960
        ssd = SimpleNamespace(name="ssd0", index=0, problem=None, port=SimpleNamespace(index=0))
        ssd.endpoint = SimpleNamespace(link=Link(3, 4))
        profiler = Profiler(
            self.card,
            SimpleNamespace(read=lambda *_: {"read": self.reads, "write": Counts()}),
            SimpleNamespace(link_gbps=(25, 100).__getitem__),
            SimpleNamespace(ssds=[ssd], path=lambda _: [SimpleNamespace(link=Link(3, 8))]),
            self.clock.scheduler,
        )
        self.profiler = Profiles(lambda: {0: profiler})

    def read(self, address):
        regs = self.card.profile
        control = Control(self.words[regs.control.address])
        stage, link = ControlStage(control.stage).name, ControlLink(control.link).name
        return {
            regs.busy.address: self.busy[stage],
            regs.blocked.address: self.blocked[stage],
            regs.bytes_low.address: self.moved[link] % (1 << 32),
            regs.bytes_high.address: self.moved[link] >> 32,
        }.get(address, self.words[address])

    def profile(self):
        return self.profiler.stop(self.profiler.start()).model_dump()


def row(profile, group, name):
    return next(each for each in profile[group] if each["name"] == name)


def test_links_go_before_stages_and_stages_before_pools():
    bench = Bench()

    def named():
        return bench.profile()["bottleneck"]["text"]

    bench.busy["FRAMER"], bench.blocked["FRAMER"] = 0.8 * CYCLES, 0.2 * CYCLES
    bench.moved["PORT1_OUT"] = 11_000_000
    bench.words[bench.regs.pool[0].lowest.address] = 0
    assert named() == "the SSDs or the hosts' queue depth"
    bench.words[bench.regs.pool[0].short_cycles.address] = 0.6 * CYCLES
    assert named() == "the pool read_pages, short in 60% of cycles"
    bench.busy["TARGET"] = CYCLES
    assert named() == "the stage target, busy in 100% of cycles"
    bench.moved["PCIE0_OUT"] = 7_000_000
    assert named() == "the PCIe link out of root port 0, 93% used"
    bench.moved["PORT0_IN"] = 3_000_000
    assert named() == "the wire into port 0, 96% used"
    profile = bench.profile()
    assert row(profile, "stages", "framer") == {
        "name": "framer",
        "busy": 0.8,
        "starved": 0,
        "blocked": 0.2,
    }
    assert [pool["high_water"] for pool in profile["pools"]] == [960, 0, 0]


def test_a_wire_that_is_full_of_refused_frames_is_not_the_bottleneck():
    bench = Bench()
    received, refused = bench.card.net.port[1].rx_frames, bench.card.roce.out_of_order
    bench.moved["PORT1_IN"] = 12_000_000
    for count, kind in (10, "wire"), (500, "elsewhere"):
        received.write((1 << 32) - 400)
        refused.write(7)
        bench.profiler.start()
        received.write(600)
        refused.write(7 + count)
        profile = bench.profiler.stop().model_dump()
        assert (profile["refused"], profile["bottleneck"]["kind"]) == (count / 1000, kind)


def test_an_ssd_s_link_is_worked_out_from_the_window_s_commands():
    bench = Bench()
    bench.reads = Counts(5000, 5000 * 4096)
    bench.profiler.start()
    bench.reads = Counts(5800, 5800 * 4096)
    profile = bench.profiler.stop().model_dump()
    each = 16 * (256 + 24) + 24 + 16 + 24  # Its data, its entry's fetch and its completion.
    assert row(profile, "links", "ssd0_in")["bytes_per_second"] == pytest.approx(800_000 * each)
    assert profile["bottleneck"]["text"] == "the PCIe link from ssd0, 96% used"


def test_a_full_window_has_large_counts_and_no_figures_from_the_meter():
    bench = Bench()
    bench.words[bench.regs.cycles.address] = MAX_CYCLES
    bench.moved["PORT1_IN"] = 25 * MAX_CYCLES
    profile = bench.profile()
    assert row(profile, "links", "port1_in")["use"] == pytest.approx(0.5)
    assert not any(link["name"].startswith("ssd") for link in profile["links"])


@pytest.mark.parametrize(
    ("simulated", "skip_idle", "busy"), [(1, True, 0.25), (1, False, 1), (0, True, 1)]
)
def test_skipped_time_is_starved(simulated, skip_idle, busy):
    bench = Bench()
    bench.words[bench.regs.card.address], bench.busy["TARGET"] = simulated, CYCLES
    bench.profiler.start(skip_idle)
    assert bench.regs.control.read().every_cycle != skip_idle
    bench.clock.sleep_us(4000)
    profile = bench.profiler.stop().model_dump()
    assert row(profile, "stages", "target")["busy"] == busy
    assert profile["simulated"] == simulated and not bench.regs.control.read().run


def test_a_new_window_replaces_an_open_one():
    profiler = Bench().profiler
    first, second = profiler.start(), profiler.start()
    with pytest.raises(BridgeError, match="another profile"):
        profiler.stop(first)
    assert profiler.stop(second).cycles == CYCLES
    with pytest.raises(BridgeError, match="no such profile"):
        profiler.stop()
