"""Which segments the TCP engine takes, and how it acknowledges them."""

import random

import cocotb
from cocotb.triggers import ClockCycles
from tcp_bench import CLOSE, EVENT_FIN, EVENT_RESET, LISTEN, LOAD, MSS, WINDOW, Bench, scenario

from cocotb_runner import run


def test_tcp_receiving():
    run("tcp", __file__)


@scenario
async def acks_are_delayed_and_ride_on_data(dut):
    bench = await Bench.create(dut)
    assert await bench.peer(0, data=bytes(MSS)) == []
    assert await bench.peer(MSS, data=bytes(MSS)) == [(0, 0)]
    assert bench.acks() == [(2 * MSS, WINDOW)]
    assert await bench.peer(2 * MSS, data=bytes(72)) == []
    assert await bench.wait(39) == []
    assert await bench.wait(1) == [(0, 0)]
    assert bench.acks() == [(2 * MSS + 72, WINDOW)]

    await bench.peer(2 * MSS + 72, data=bytes(8))
    assert await bench.push(24) == [(0, 24)]
    assert bench.acks() == [(2 * MSS + 80, WINDOW)]
    assert await bench.wait(45) == []


@scenario
async def overlaps_are_trimmed_and_strays_answered(dut):
    bench = await Bench.create(dut)
    data = random.randbytes(2000)
    await bench.peer(0, data=data[:600])
    for seq, size in (2900, 100), (0, 600), (-5000, 10), (1 << 24, 10):
        assert await bench.peer(seq, data=bytes(size)) == [(0, 0)]
        assert bench.acks() == [(600, WINDOW)]
    assert await bench.regs.read("parked") == 1
    await bench.peer(400, data=data[400:1300])
    assert bench.acks() == [(1300, WINDOW)]
    assert bench.received[7] == data[:1300]


@scenario
async def a_refusal_shuts_the_window_until_there_is_room(dut):
    bench = await Bench.create(dut)
    data = random.randbytes(3000)
    bench.room = 300
    for seq in range(0, 3000, MSS):
        bench.inject(seq, data=data[seq : seq + MSS], fin=seq == 2000)
    await bench.result()
    assert bench.acks()[-1] == (300, 0)
    assert await bench.events() == []

    bench.room = None
    bench.receipts.send(conn=7, reopen=1)
    await bench.result()
    assert bench.acks() == [(300, WINDOW)] * 4
    await bench.peer(0, data=data[:MSS])
    await bench.peer(MSS, data=data[MSS:], fin=1)
    assert bench.acks() == [(3001, WINDOW)]
    assert bench.received[7] == data
    assert await bench.events() == [EVENT_FIN]


@scenario
async def a_pause_shuts_the_window_at_once_and_loses_nothing_that_was_on_its_way(dut):
    bench = await Bench.create(dut)
    data = random.randbytes(2200)
    bench.pausing = True
    await bench.peer(0, data=data[:72])
    assert bench.acks() == [(72, 0)]
    await bench.peer(72, data=data[72:1072])
    await bench.peer(1072, data=data[1072:2072])
    assert bench.acks() == [(2072, 0)]
    assert await bench.push(24) == [(0, 24)]
    assert bench.acks() == [(2072, 0)]

    bench.receipts.send(conn=7, reopen=1)
    await bench.result()
    assert bench.acks() == [(2072, WINDOW)]  # Only one, since the peer need repeat nothing.
    await bench.peer(2072, ack=24, data=data[2072:])
    assert bench.acks() == [(2200, 0)]
    assert bench.received[7] == data

    await bench.reopen()
    await bench.push(24)
    assert bench.acks() == [(0, WINDOW)]


@scenario
async def a_cap_narrows_its_own_connections_window_and_loses_no_bytes(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("window", 100_000)
    data, seq = random.randbytes(MSS + 1), 0
    for cap, window in (
        ({"conn": 8, "capped": 1, "units": 1}, 100_000),
        ({"conn": 7, "capped": 1, "units": 18}, 18 * 512),
        ({"conn": 7, "capped": 1, "units": 0}, 0),
        ({"conn": 7, "capped": 1, "units": 700}, 100_000),
        ({"conn": 7, "capped": 0, "units": 0}, 100_000),
    ):
        bench.caps.send(**cap)
        await bench.peer(seq, data=data)
        seq += len(data)
        assert bench.acks() == [(seq, window >> 4)]
    assert bench.received[7] == 5 * data


@scenario
async def nothing_is_taken_from_a_segment_whose_ack_is_out_of_range(dut):
    bench = await Bench.create(dut)
    await bench.reopen(snd_wnd=4000)
    await bench.push(3000)
    await bench.peer(ack=1000, window=6400 >> 7)
    await bench.peer(ack=2000, window=1280 >> 7)
    oldest, newest = 2000 - 6400, 3000  # SND.UNA - MAX.SND.WND, and SND.NXT.
    wrong = oldest - 1, newest + 1, newest + (1 << 30), newest + (1 << 31), -(1 << 30)
    for ack in wrong:
        for segment in {"data": b"bad"}, {"seq": 100, "data": b"bad"}, {"fin": 1}, {}:
            assert await bench.peer(ack=ack, window=0, **segment) == [(3000, 0)]
            assert bench.acks() == [(0, WINDOW)]
    assert await bench.regs.read("bad_acks") == 4 * len(wrong)
    assert (bench.received[7], bench.head[7], await bench.events()) == (b"", 2000, [])

    data = random.randbytes(110)
    await bench.peer(50, ack=oldest, data=data[50:100])
    await bench.peer(0, ack=oldest, data=data[:50])
    assert bench.received[7] == data[:100]
    await bench.peer(100, ack=newest, data=data[100:], fin=1)
    assert (bench.received[7], bench.head[7], await bench.events()) == (data, 3000, [EVENT_FIN])


@scenario
async def each_segment_meets_the_bounds_of_its_own_connection(dut):
    bench = await Bench.create(dut)
    await bench.open(8)
    await bench.push(3000)
    bench.rx.stall = bench.beats.stall = 0
    for seq in range(100):
        for conn in random.sample([7, 8], 2):
            bench.inject(seq, ack=3000, data=b"x", conn=conn)
    await bench.result()
    assert bench.received == {7: b"x" * 100, 8: b""}


@scenario
@cocotb.parametrize((("rcv_scale", "offered"), [(4, 0x80000), (0, 0xFFFF)]))
async def nothing_counts_beyond_the_furthest_window_that_was_offered(dut, rcv_scale, offered):
    bench = await Bench.create(dut)

    async def is_parked(seq, size):
        before = await bench.regs.read("parked")
        assert await bench.peer(seq, data=bytes(size)) != []
        return await bench.regs.read("parked") > before

    await bench.peer(0, data=bytes(5 * MSS))  # The next connection inherits none of this window.
    await bench.reopen(rcv_scale=rcv_scale)
    assert not await is_parked(offered - 9, 10)
    assert not await is_parked(offered + 1, 10)
    assert await is_parked(offered - 10, 10)

    await bench.peer(0, data=bytes(2 * MSS))
    edge = 2 * MSS + offered
    bench.caps.send(conn=7, capped=1, units=1)
    await bench.peer(2 * MSS, data=bytes(2 * MSS))
    assert bench.acks() == [(4 * MSS, 512 >> rcv_scale)]
    assert not await is_parked(edge - 9, 10)
    assert await is_parked(edge - 10, 10)

    await bench.push(100)
    assert await bench.peer(edge + 1, rst=1) == []
    assert await bench.peer(edge + 1, ack=100) == [(100, 0)]
    assert bench.head[7] == 0
    assert await bench.peer(edge, ack=100) == []
    assert bench.head[7] == 100


@scenario
async def a_closed_connection_is_parsing_until_its_one_end_has_a_receipt(dut):
    bench = await Bench.create(dut)
    bench.deliveries.stall = 1
    bench.inject(data=b"last")
    bench.inject(4, rst=1)
    await ClockCycles(dut.clk_i, 100)
    for _ in range(2):
        flags = await bench.flags(CLOSE)
        assert (flags.open, flags.parsing) == (0, 1)
    bench.deliveries.stall = 0
    await bench.result()
    assert not (await bench.flags()).parsing
    assert (bench.received[7], bench.closed) == (b"last", [7])


@scenario
async def only_an_acceptable_segment_counts_as_heard(dut):
    bench = await Bench.create(dut)
    for stray in {"seq": -1}, {"seq": 1 << 24}, {"ack": 1}, {"seq": 10, "rst": 1}:
        await bench.peer(**stray)
    assert not (await bench.flags(LISTEN)).heard
    await bench.peer()
    assert [(await bench.flags(op)).heard for op in (LOAD, LISTEN, LOAD)] == [1, 1, 0]


@scenario
async def only_an_exact_rst_closes(dut):
    bench = await Bench.create(dut)
    await bench.push(500)
    assert await bench.peer(seq=-1, rst=1) == []
    assert await bench.peer(seq=1 << 24, rst=1) == []
    assert await bench.peer(seq=10, rst=1) == [(500, 0)]  # RFC 5961's challenge.
    assert await bench.peer(seq=10, fin=1) == [(500, 0)]
    assert await bench.events() == []

    assert await bench.peer(rst=1) == []
    assert await bench.events() == [EVENT_RESET]
    assert bench.closed == [7]
    assert await bench.push(40) == []
    assert bench.head[7] == 540
    assert await bench.peer(data=b"late") == []
    assert bench.received[7] == b""

    await bench.open(7)
    assert await bench.push(30) == [(0, 30)]
