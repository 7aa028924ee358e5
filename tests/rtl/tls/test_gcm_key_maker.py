"""The key maker gives the keys that test_gcm loads."""

import cocotb
import pytest
from cocotb.triggers import ClockCycles, RisingEdge
from test_gcm import BUILD_OF, Secret

from cocotb_runner import run
from streams import start


@pytest.mark.parametrize("lanes", BUILD_OF)
def test_gcm_key_maker(lanes):
    run("gcm_key_maker", __file__, build=BUILD_OF[lanes], env={"LANES": str(lanes)})


@cocotb.test(timeout_time=100, timeout_unit="us")
async def each_secret_gives_its_key_and_zeros_give_zeros(dut):
    dut.start_i.value = 0
    await start(dut)
    secrets = Secret.random(16), Secret.random(32)
    for secret, key in [*((each.as_secret_t(), each.as_key_t()) for each in secrets), (0, 0)]:
        dut.secret_i.value, dut.start_i.value = secret, 1
        await RisingEdge(dut.clk_i)
        dut.start_i.value = 0
        while not dut.done_o.value:
            await RisingEdge(dut.clk_i)
        assert int(dut.key_o.value) == key
        await RisingEdge(dut.clk_i)
        assert not dut.done_o.value
        await ClockCycles(dut.clk_i, 300)
        assert int(dut.key_o.value) == key
