"""Every stream gets a checker, and a checker notices both ways to break a handshake."""

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from cocotb_runner import run
from rtl_sources import all_sources
from stream_binds import StreamError, product, streams, unexcused
from streams import start


def test_every_ready_port_is_a_stream_or_is_explained():
    found = [each for path in product(all_sources().values()) for each in streams(path)]
    assert found and [each for each in found if isinstance(each, StreamError)] == []


def test_a_rule_for_an_instance_excuses_no_other():
    lines = [f"stream_stage.in_ready_o top.g[1].{name}.check changed" for name in ("u_out", "u_in")]
    assert unexcused(lines) == lines[1:]


@pytest.mark.parametrize("fault", ["withdrew", "changed"])
def test_a_broken_handshake_fails_the_run(fault):
    with pytest.raises(AssertionError, match=rf"stream_stage.in_ready_o .* {fault} its offer"):
        run("stream_stage", __file__, only=fault)


async def stall(dut):
    dut.in_valid_i.value, dut.in_data_i.value, dut.out_ready_i.value = 1, 5, 0
    await start(dut)
    await ClockCycles(dut.clk_i, 4)
    assert not dut.in_ready_o.value


@cocotb.test
async def the_sender_withdrew(dut):
    await stall(dut)
    dut.in_valid_i.value = 0
    await ClockCycles(dut.clk_i, 3)


@cocotb.test
async def the_sender_changed(dut):
    await stall(dut)
    dut.in_data_i.value = 6
    await ClockCycles(dut.clk_i, 3)
