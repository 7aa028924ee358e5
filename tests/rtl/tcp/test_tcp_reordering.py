"""Segments beyond a gap, and the store that holds them."""

import random

from cocotb.triggers import Timer
from tcp_bench import (
    MSS,
    WINDOW,
    Bench,
    scenario,
)

from cocotb_runner import run


def test_tcp_reordering():
    run("tcp", __file__)


@scenario
async def a_filled_gap_is_acknowledged_with_all_that_waited_beyond_it(dut):
    bench = await Bench.create(dut)
    data = random.randbytes(40 * MSS)

    async def send(segment, segments=1, **flags):
        await bench.peer(segment * MSS, data=data[segment * MSS :][: segments * MSS], **flags)
        return [ack // MSS for ack, _ in bench.acks()]

    for segment in *range(1, 30), 31, 32, 34:  # The last one would be a third run.
        assert await send(segment) == [0]
    assert await send(5) == [0]
    assert await bench.regs.read("out_of_order") == 2
    assert await bench.regs.read("parked") == 31
    assert await send(0, segments=3) == [30]
    assert await send(35, fin=1) == [30]
    assert await send(30) == [33]
    assert await send(33, segments=2) == [36]
    assert bench.received[7] == data[: 36 * MSS]
    assert await bench.events() == []  # A FIN is not kept.


@scenario
async def duplicate_acks_repeat_the_window(dut):
    bench = await Bench.create(dut)
    await bench.peer(0, data=bytes(MSS + 1))
    bench.caps.send(conn=7, capped=1, units=100)
    await bench.peer(3 * MSS, data=bytes(MSS))
    assert bench.acks() == [(MSS + 1, WINDOW)]
    await bench.push(10)
    await bench.peer(4 * MSS, data=bytes(MSS))
    assert bench.acks() == [(MSS + 1, 100 * 512 >> 4)]


@scenario
async def a_full_store_drops_and_closing_empties_it(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("window", (1 << 20) - 16)
    await bench.reopen()
    bench.beats.stall = 0
    kept = []
    for _ in range(2):
        before = await bench.regs.read("parked")
        for seq in range(1, 115 * 9000, 9000):
            bench.inject(seq, data=bytes(9000))
        await bench.result()
        kept.append(await bench.regs.read("parked") - before)
        await bench.reopen()
    assert all(90 < segments < 115 for segments in kept)
    await bench.peer(0, data=b"new")
    assert bench.received[7] == b"new"


@scenario
async def long_segments_go_on_into_the_store_when_the_queue_is_nearly_full(dut):
    bench = await Bench.create(dut)
    streams = {conn: random.randbytes(42 * 9000) for conn in (7, 0, 1)}  # The queue holds 115.
    await bench.open(0)
    await bench.open(1)
    bench.beats.stall, bench.chunks.stall = 0, 1
    for seq in range(0, 42 * 9000, 9000):
        for conn, data in streams.items():
            bench.inject(seq, data=data[seq : seq + 9000], conn=conn)
    await bench.beats.drain()
    assert dut.backed_up_o.value
    await Timer(1050, "us")
    assert not dut.backed_up_o.value
    bench.chunks.stall = 0
    await bench.result()
    assert bench.received == streams


@scenario
async def any_order_of_segments_gives_each_connection_its_stream(dut):
    bench = await Bench.create(dut)
    streams = {conn: random.randbytes(6000) for conn in (7, 0, 1023)}
    await bench.open(0)
    await bench.open(1023, port=1)
    while min(map(len, bench.received.values())) < 6000:
        for _ in range(20):
            conn = random.choice(list(streams))
            seq = max(0, len(bench.received[conn]) + 50 * random.randint(-4, 12))
            size = random.choice([50, 100, random.randint(1, 300)])
            bench.inject(seq, data=streams[conn][seq : seq + size], conn=conn)
        await bench.result()
    assert bench.received == streams
    assert await bench.regs.read("parked") > 20
