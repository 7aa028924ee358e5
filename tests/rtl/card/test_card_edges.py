"""A port's and the host's crossings without the core: line rate, overflow and resets."""

import itertools
import random

import cocotb
import pytest
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteRam

from card.hard_blocks import MAC_PS, REGISTER_BYTES, Host, clock, mac, power_up
from cocotb_runner import run
from streams import Monitor, Source

scenario = cocotb.test(timeout_time=300, timeout_unit="us")
BEAT, KEEP, LAST, ERROR = 64, 512, 576, 577
JUMBO = 9216
WIRE_OVERHEAD = 24  # FCS, preamble and gap.


def test_card_edges():
    run("card_harness", __file__, parameters={"WithCore": "1'b0"}, sources=["card_harness.sv"])


def beats(frame):
    for at in range(0, len(frame), BEAT):
        data = frame[at : at + BEAT]
        yield data, at + BEAT >= len(frame)


def frames(count, sizes=(60, 64, 65, 128, 1514, JUMBO)):
    return [random.randbytes(random.choice(sizes)) for _ in range(count)]


def is_subsequence(some, whole):
    rest = iter(whole)
    return all(each in rest for each in some)


class Port:
    """The core's side of port 0."""

    def __init__(self, dut):
        self.dut = dut
        self.lost = 0
        self._source = Source(dut, "near_tx", stall=0)
        self._monitor = Monitor(dut, "near_rx")
        cocotb.start_soon(self._count_losses())

    def send(self, frame):
        for data, last in beats(frame):
            keep = (1 << len(data)) - 1
            self._source.send(last << LAST | keep << KEEP | int.from_bytes(data, "little"))

    async def sent(self):
        await self._source.drain()
        await Timer(3, "us")

    def received(self):
        """Return the frames so far, with None for one that is marked bad."""
        whole, frame = [], b""
        for beat in self._monitor.take():
            length = (beat >> KEEP & ~(-1 << BEAT)).bit_count()
            frame += beat.to_bytes(ERROR // 8 + 1, "little")[:length]
            if beat >> LAST & 1:
                whole.append(None if beat >> ERROR else frame)
                frame = b""
        assert not frame
        return whole

    async def _count_losses(self):
        while True:
            await RisingEdge(self.dut.clk_i)
            self.lost += int(self.dut.near_lost.value)


async def flood(dut, some, bad=()):
    """Drive frames on every cycle of the MAC's clock, which is more than a wire can bring."""
    for frame in some:
        for data, last in beats(frame):
            await RisingEdge(dut.mac_clk0)
            dut.rx0_tvalid.value, dut.rx0_tlast.value = not dut.mac_rx_reset.value, last
            dut.rx0_tuser.value = frame in bad
            dut.rx0_tkeep.value = (1 << len(data)) - 1
            dut.rx0_tdata.value = int.from_bytes(data, "little")
    await RisingEdge(dut.mac_clk0)
    dut.rx0_tvalid.value = 0
    await Timer(3, "us")


def drained(model):
    return [model.tx.recv_nowait() for _ in range(model.tx.count())]


@scenario
@cocotb.parametrize(size=[256, 4200, JUMBO])
async def both_directions_keep_up_with_the_wire(dut, size):
    port, model = Port(dut), mac(dut, 0)
    await power_up(dut)
    outward, inward = frames(60_000 // size, [size]), frames(60_000 // size, [size])
    for going, coming in zip(outward, inward, strict=True):
        port.send(going)
        model.rx.send_nowait(coming)
    await port.sent()
    left = drained(model)  # The model stops the test at a gap in a frame.
    assert [frame.data for frame in left] == outward
    took_ps = left[-1].sim_time_end - left[0].sim_time_end
    assert took_ps <= (len(left) - 1) * (size + WIRE_OVERHEAD) * 80
    assert (port.received(), port.lost) == (inward, 0)


@scenario
async def frames_that_do_not_fit_are_dropped_whole_and_counted(dut):
    port = Port(dut)
    await power_up(dut)
    offered = [*frames(120), random.randbytes(40_000), *frames(3, [64])]
    await flood(dut, offered, bad=offered[:1])
    marked, *good = port.received()
    assert marked is None and is_subsequence(good, offered) and good[-3:] == offered[-3:]
    assert 1 < port.lost == len(offered) - 1 - len(good)


@scenario
@cocotb.parametrize(cycles=[1, 30])
async def a_mac_reset_cuts_no_frame_unmarked(dut, cycles):
    port, model = Port(dut), mac(dut, 0)
    await power_up(dut)
    outward, inward = frames(16, [4000]), frames(16, [4000])
    for going, coming in zip(outward, inward, strict=True):
        port.send(going)
        model.rx.send_nowait(coming)
    for reset, clk in (dut.mac_rx_reset, dut.mac_clk0), (dut.mac_tx_reset, dut.mac_clk1):
        await Timer(1100, "ns")
        await RisingEdge(clk)
        reset.value = 1
        await ClockCycles(clk, cycles)
        reset.value = 0
    model.tx.stream.clear()  # The model's reset leaves the beats that it had taken.
    model.rx.send_nowait(last := frames(1)[0])
    await port.sent()
    left, came = [frame.data for frame in drained(model)], port.received()
    assert is_subsequence(left, outward) and left[-1] == outward[-1] and len(left) < len(outward)
    assert None in came and came[-1] == last
    assert is_subsequence(filter(None, came), [*inward, last])


@scenario
@cocotb.parametrize(fault=["alignment", "clock"])
async def a_port_without_a_link_discards_frames_and_comes_back(dut, fault):
    port, model = Port(dut), mac(dut, 0)
    clocks = await power_up(dut)
    assert dut.near_link_up.value and dut.mac_tx_enable.value and not dut.mac_tx_rfi.value
    dut.mac_aligned.value = 0
    dut.mac_tx_reset.value = fault == "clock"
    await Timer(50, "ns")
    if fault == "clock":
        clocks[1].stop()
    assert not dut.near_link_up.value and dut.mac_tx_rfi.value and not dut.mac_tx_enable.value
    for frame in frames(4, [JUMBO]):
        port.send(frame)
    await port.sent()
    if fault == "clock":
        clock(dut.mac_clk1, MAC_PS[1])
    dut.mac_aligned.value, dut.mac_tx_reset.value = 1, 0
    await Timer(200, "ns")
    port.send(wanted := frames(1)[0])
    await port.sent()
    assert [frame.data for frame in drained(model)] == [wanted]


async def host_with_memory(dut):
    dut.near_irq.value = 0
    memory = AxiLiteRam(
        AxiLiteBus.from_prefix(dut, "near"), dut.clk_i, dut.rst_i, size=REGISTER_BYTES
    )
    write, read = memory.write_if, memory.read_if
    for channel in write.aw_channel, write.w_channel, write.b_channel, read.r_channel:
        channel.set_pause_generator(random.random() < 0.4 for _ in itertools.count())
    await power_up(dut)
    host = Host(dut)
    await host.enumerate()
    return host, memory


@scenario
async def the_host_writes_any_length_and_reads_up_to_four_dwords(dut):
    host, memory = await host_with_memory(dut)
    for length in [*range(1, 20), 64, 250]:
        address, data = random.randrange(REGISTER_BYTES - 512) + 4, random.randbytes(length)
        memory.write(address - 4, b"\xee" * (length + 8))
        await host.bar.write(address, data)
        wanted = min(length, 16 - address % 4)
        assert await host.bar.read(address, wanted) == data[:wanted]
        assert memory.read(address - 4, length + 8) == b"\xee" * 4 + data + b"\xee" * 4
    with pytest.raises(Exception, match="Unsuccessful completion"):
        await host.bar.read(0, 20)
    memory.write(8, b"next")
    assert await host.bar.read(8, 4) == b"next"


@scenario
async def a_read_of_no_bytes_touches_no_register(dut):
    host, _ = await host_with_memory(dut)
    touched = cocotb.start_soon(RisingEdge(dut.near_arvalid))
    assert await host.bar.read(0, 0) == b""
    assert not touched.done()
    await host.bar.read(0, 1)
    assert touched.done()


@scenario
async def a_reset_in_an_access_gives_its_answer_to_no_later_one(dut):
    host, memory = await host_with_memory(dut)
    memory.write(0, b"old.new.")
    memory.read_if.r_channel.clear_pause_generator()
    memory.read_if.r_channel.pause = True
    cocotb.start_soon(host.bar.read(0, 4))
    await RisingEdge(dut.near_arvalid)
    await host.assert_reset()
    await host.release_reset()
    later = cocotb.start_soon(host.bar.read(4, 4))
    await Timer(1, "us")
    memory.read_if.r_channel.pause = False
    assert await later == b"new."


@scenario
async def each_rise_of_the_interrupt_is_an_msi_and_flr_is_answered(dut):
    host, _ = await host_with_memory(dut)
    for rises in range(1, 12):
        await RisingEdge(dut.clk_i)
        dut.near_irq.value = 0
        await RisingEdge(dut.clk_i)
        dut.near_irq.value = 1
        await Timer(500, "ns")
        assert host.interrupts == rises
    dut.flr_in_process.value, began = 1, get_sim_time("ns")
    await RisingEdge(dut.flr_done)
    assert get_sim_time("ns") - began < 20
