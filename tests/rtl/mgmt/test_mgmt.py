"""The host's port, against cocotbext-axi's master."""

import itertools
import logging
import random

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from cocotb_runner import run
from gen_register_rtl import compile_rdl
from rtl_sources import ROOT
from streams import start

REGISTERS = compile_rdl(ROOT / "rtl" / "mgmt" / "mgmt_regs.rdl")
BLOCK = 1 << 20
scenario = cocotb.test(timeout_time=10, timeout_unit="ms")


def test_mgmt():
    run("mgmt_harness", __file__, sources=["mgmt_harness.sv"])


def address(name):
    return REGISTERS.find_by_path(name).absolute_address


async def connect(dut, stalls=True):
    dut.irqs_i.value = 0
    logging.getLogger(f"cocotb.{dut._name}.axil").setLevel(logging.WARNING)
    host = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "axil"), dut.clk_i, dut.rst_i)
    write, read = host.write_if, host.read_if
    channels = write.aw_channel, write.w_channel, write.b_channel, read.ar_channel, read.r_channel
    for channel in channels if stalls else ():
        channel.set_pause_generator(random.random() < 0.4 for _ in itertools.count())
    await start(dut)
    return host


@scenario
async def each_block_gets_its_own_accesses(dut):
    host = await connect(dut)
    assert (await host.read(address("magic"), 4)).data == b"NVOF"
    assert await host.read_dword(address("now_us")) == 1234
    assert [await host.read_dword(address(f"link_gbps[{p}]")) for p in range(2)] == [100, 25]
    for _ in range(10):
        words = {block: random.getrandbits(32) for block in range(1, 6)}
        for block, word in words.items():
            await host.write_dword(block * BLOCK, word)
        for block, word in words.items():
            offset = random.randrange(0, BLOCK, 4)
            assert await host.read_dword(block * BLOCK + offset) == word ^ offset


@scenario
async def the_identity_reads_low_word_first(dut):
    host = await connect(dut)
    names = "card_id[0]", "card_id[1]", "card_id[2]", "core_on_card", "wired_ports"
    words = [await host.read_dword(address(name)) for name in names]
    assert words == [0x89AB_CDEF, 0x0123_4567, 0x4002_0000, 1, 2]


@scenario
async def a_bad_access_ends_with_an_error(dut):
    host = await connect(dut, stalls=False)
    await host.write_dword(BLOCK, 7)
    assert (await host.write(BLOCK, b"\xff")).resp == AxiResp.SLVERR
    for nowhere in 0x8000, 15 * BLOCK, 6 * BLOCK:
        assert (await host.read(nowhere, 4)).resp == AxiResp.SLVERR
    assert await host.read_dword(BLOCK) == 7


@scenario
async def the_interrupt_is_a_masked_level(dut):
    host = await connect(dut)
    dut.irqs_i.value = 0b01010
    for mask, level in (0b10101, 0), (0b00010, 1):
        await host.write_dword(address("irq_enable"), mask)
        assert await host.read_dword(address("irq_status")) == 0b01010
        assert dut.irq_o.value == level
    dut.irqs_i.value = 0
    await ClockCycles(dut.clk_i, 4)
    assert not dut.irq_o.value


@scenario
async def the_core_can_be_reset_alone(dut):
    host = await connect(dut, stalls=False)
    await RisingEdge(dut.idle_o)
    await host.write_dword(address("irq_enable"), 3)
    cocotb.start_soon(host.write_dword(address("core_reset"), 1))
    await RisingEdge(dut.hush_o)
    await ClockCycles(dut.clk_i, 1000)
    assert dut.hush_o.value and not dut.core_rst_o.value
    await RisingEdge(dut.core_rst_o)
    await FallingEdge(dut.core_rst_o)
    assert await host.read_dword(address("status")) == 0
    await RisingEdge(dut.idle_o)
    assert await host.read_dword(address("status")) == 1
    assert await host.read_dword(address("irq_enable")) == 3
