"""The bridge's frames and the NIC's on one port."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from cocotb_runner import run
from corundum.tap_frames import BAD, BEAT, NIC_TAG, Frame, Joined, frames_of, from_nic
from streams import Sink, Source, start

JUMBO_BYTES, JUMBO_BEATS = 9214, 144


class Port:
    def __init__(self, dut, stall=0.0):
        self.dut = dut
        self.nic = Source(dut, "nic", data=Joined(dut.nic_user_i, dut.nic_i))
        self.bridge = Source(dut, "bridge")
        self.mac = Sink(dut, "mac", stall=stall, data=Joined(dut.mac_user_o, dut.mac_o))
        cocotb.start_soon(self._forbid_gaps())

    async def _forbid_gaps(self):
        dut, inside = self.dut, False
        while True:
            await RisingEdge(dut.clk_i)
            assert dut.mac_valid_o.value or not inside, "a frame has a gap"
            if dut.mac_valid_o.value and dut.mac_ready_i.value and not dut.rst_i.value:
                inside = not BEAT.unpack(dut.mac_o.value).last

    async def frames(self):
        await self.nic.drain()
        await self.bridge.drain()
        self.mac.stall = 0
        await ClockCycles(self.dut.clk_i, 5)
        return frames_of(self.mac.take())


def from_bridge(size):
    return Frame(random.randbytes(size))


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stall=[0.0, 0.4])
async def frames_stay_whole_and_in_order_and_only_the_nics_have_tags(dut, stall):
    port = Port(dut, stall)
    await start(dut)
    sent = {port.nic: [], port.bridge: []}
    for source, make in random.choices([(port.nic, from_nic), (port.bridge, from_bridge)], k=300):
        sent[source].append(make(random.choice([60, 64, 65, random.randrange(60, 1000)])))
        source.send(*sent[source][-1].items())
        await ClockCycles(dut.clk_i, random.randrange(1, 12))
    frames = await port.frames()
    assert [frame for frame in frames if frame.user & NIC_TAG] == sent[port.nic]
    assert [frame for frame in frames if not frame.user & NIC_TAG] == sent[port.bridge]


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize((("nic_bytes", "bridge_bytes"), [(JUMBO_BYTES, 64), (64, JUMBO_BYTES)]))
async def two_busy_sides_fill_the_port_and_share_it_evenly(dut, nic_bytes, bridge_bytes):
    port, beats = Port(dut), 10 * JUMBO_BEATS
    await start(dut)
    # A side that has sent little so far has not saved up a claim.
    for _ in range(3):
        port.nic.send(*from_nic(JUMBO_BYTES).items())
        await ClockCycles(dut.clk_i, 5)
        port.bridge.send(*from_bridge(64).items())
        await port.frames()
    for source, frame in (port.nic, from_nic(nic_bytes)), (port.bridge, from_bridge(bridge_bytes)):
        items = list(frame.items())
        source.send(*items * (beats // len(items)))
    await ClockCycles(dut.clk_i, beats)
    items = port.mac.take()
    assert len(items) >= beats - 3
    nics = sum(bool(item >> BEAT.width) for item in items)
    assert abs(2 * nics - len(items)) <= JUMBO_BEATS + 1


@cocotb.test(timeout_time=1, timeout_unit="ms")
@cocotb.parametrize(stalled=[False, True])
async def a_frame_that_the_cores_reset_cuts_ends_as_a_bad_one(dut, stalled):
    port = Port(dut, stall=float(stalled))
    await start(dut)
    cut, after, nics = from_bridge(1000), from_bridge(200), from_nic(200)
    port.bridge.send(*list(cut.items())[:2])
    await port.bridge.drain()
    await ClockCycles(dut.clk_i, 2)
    port.bridge.send(*after.items())
    port.nic.send(*nics.items())
    await ClockCycles(dut.clk_i, 20)
    port.mac.stall = 0
    first, *rest = await port.frames()
    assert first.user == BAD and first.data[:128] == cut.data[:128]
    assert sorted(rest) == sorted([after, nics])


def test_corundum_tx_merge():
    run("corundum_tx_merge", __file__)
