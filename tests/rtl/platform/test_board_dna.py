"""The reader of the device DNA, against a model of the primitive."""

import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, Timer

from cocotb_runner import run

SETTLING_CYCLES = 8  # For which board_clocks keeps running_o low after the lock.
READING_CYCLES = 2 * 96 + 40


def test_board_dna():
    run("board_dna", __file__, sources=["DNA_PORTE2.sv"], internals=True)


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(lag_ps=[4000, 1000, 7000])
async def a_valid_value_is_whole_whenever_the_lock_was_lost(dut, lag_ps):
    """Each start gets another value, so that bits left from the one before would show."""
    dut.running_i.value = 0
    Clock(dut.clk_i, 4000, "ps").start()
    await Timer(lag_ps, "ps")
    Clock(dut.slow_clk_i, 8000, "ps").start()
    await ClockCycles(dut.slow_clk_i, 4)
    await FallingEdge(dut.clk_i)
    for start in range(40):
        dut.running_i.value = 0
        dut.u_port.dna.value = dna = random.getrandbits(96)
        for _ in range(SETTLING_CYCLES):
            await FallingEdge(dut.clk_i)
            assert not dut.valid_o.value
        dut.running_i.value = 1
        is_cut, was_valid = start % 2, False
        for _ in range(random.randrange(READING_CYCLES) if is_cut else READING_CYCLES + start):
            await FallingEdge(dut.clk_i)
            if was_valid := was_valid or dut.valid_o.value:
                assert dut.valid_o.value and dut.dna_o.value == dna
        assert is_cut or was_valid
