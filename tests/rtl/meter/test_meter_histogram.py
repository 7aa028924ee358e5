"""The latency histograms, against the bounds that the driver publishes."""

import random
from bisect import bisect_right
from collections import Counter

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from cocotb_runner import run
from nvbridge.hw.meter import BOUNDS_US
from registers import Registers
from streams import start
from sv_types import package

METER = package("meter_pkg")
SSDS, STAMPS = (0, 1, 31), 1 << 26
BUCKETS = range(len(BOUNDS_US) + 1)
COUNTED = (METER.KIND_READ, METER.KIND_WRITE)


def test_meter_histogram():
    run("meter", __file__)


async def end_commands(dut, times, expected):
    for us in times:
        ssd, kind, on_ssd = random.choice(SSDS), random.randrange(4), random.random() < 0.9
        dut.now_us_i.value = now = random.getrandbits(len(dut.now_us_i))
        sample = {"kind": kind, "bytes": 512, "arrived": (now - us) % STAMPS}
        dut.ending_i.value = METER.ending_t.pack(valid=1, ssd=ssd, on_ssd=on_ssd, sample=sample)
        await RisingEdge(dut.clk_i)
        dut.ending_i.value = 0
        await RisingEdge(dut.clk_i)
        if on_ssd and kind in COUNTED:
            expected[ssd, kind, bisect_right(BOUNDS_US, us)] += 1


async def counts(regs):
    shown = Counter()
    for ssd in SSDS:
        for kind in COUNTED:
            for bucket in BUCKETS:
                await regs.write("load_bucket", ssd=ssd, writes=kind, bucket=bucket)
                shown[ssd, kind, bucket] = await regs.read("counts[0]")
    return shown


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def each_read_and_write_counts_once_while_the_buckets_are_read(dut):
    regs = Registers(dut, "meter_regs")
    dut.ending_i.value = 0
    await start(dut)
    await RisingEdge(dut.idle_o)
    edges = [0, STAMPS - 1, *(bound + step for bound in BOUNDS_US for step in (-1, 0))]
    times = 8 * edges + [random.getrandbits(random.randint(1, 26)) for _ in range(300)] + [90] * 200
    expected = Counter()
    ending = cocotb.start_soon(end_commands(dut, times, expected))
    meanwhile = await counts(regs)
    await ending
    await ClockCycles(dut.clk_i, 4)
    assert meanwhile <= expected
    assert await counts(regs) == expected
    assert {bucket for _, _, bucket in expected} == set(BUCKETS)
