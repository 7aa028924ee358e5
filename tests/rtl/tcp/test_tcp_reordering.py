"""Segments beyond a gap, and the store that holds them."""

import random

from cocotb.triggers import Timer
from tcp_bench import CLOSE, MSS, WINDOW, Bench, scenario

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

    for segment in *range(1, 26), 27, 29, 31, 32, 34:  # The last one would be a fifth run.
        assert await send(segment) == [0]
        assert bench.blocks() == []
    assert await send(5) == [0]
    assert await bench.regs.read("out_of_order") == 2
    assert await bench.regs.read("parked") == 29
    assert await send(0, segments=3) == [26]
    assert await send(35, fin=1) == [26]
    for segment, reach in (26, 28), (28, 30), (30, 33):
        assert await send(segment) == [reach]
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
async def a_connection_parks_no_more_than_stays_free_and_closing_frees_it(dut):
    bench = await Bench.create(dut)
    await bench.open(8)
    bench.beats.stall = 0

    async def kept_of(segments, size, conn=7):
        before = await bench.regs.read("parked")
        for index in segments:
            bench.inject(1 + index * size, data=bytes(size), conn=conn)
            await bench.beats.drain()
        await bench.result()
        return await bench.regs.read("parked") - before

    # Of 1,024 pages, 200 are for what is already on its way to the store. These take 9 each.
    assert 45 <= await kept_of(range(52), 9000) <= 48
    assert 22 <= await kept_of(range(28), 9000, conn=8) <= 25
    await bench.regs.write("command", conn=8, op=CLOSE)
    await bench.reopen()
    # In this order each byte takes a page.
    assert 370 <= await kept_of(reversed(range(450)), 1) <= 412
    await bench.reopen()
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
            seq = max(0, len(bench.received[conn]) + 50 * random.randint(-4, 20))
            size = random.choice([50, 100, random.randint(1, 300)])
            bench.inject(seq, data=streams[conn][seq : seq + size], conn=conn)
        await bench.result()
    assert bench.received == streams
    assert await bench.regs.read("parked") > 20
