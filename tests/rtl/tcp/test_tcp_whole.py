"""Segments that end between the framer's messages."""

import random

from cocotb.triggers import ClockCycles
from tcp_bench import MSS, Bench, scenario

from cocotb_runner import run

SCALE = 128


def test_tcp_whole():
    run("tcp", __file__)


def queue(bench, *sizes):
    for size in sizes:
        bench.ends.append(bench.ends[-1] + size)
        bench.pushes.send(conn=7, bytes=size)


async def open_window(bench, size):
    return await bench.peer(window=size // SCALE)


@scenario
async def a_segment_takes_as_many_messages_as_fit_and_sixteen_at_most(dut):
    bench = await Bench.create(dut, whole=1, snd_wnd=0)
    queue(bench, 600, 400, 1, MSS, 501, 500, *[10] * 20)
    await bench.result()
    sizes = [size for _, size in await open_window(bench, 1 << 16)]
    assert sizes == [1000, 1, MSS, 501, 500 + 15 * 10, 5 * 10]


@scenario
async def a_message_waits_for_the_window_and_is_split_only_by_one_under_the_mss(dut):
    bench = await Bench.create(dut, whole=1, snd_wnd=0)
    queue(bench, *[700] * 4)
    await bench.result()
    assert await open_window(bench, 8 * SCALE) == [(0, 700)]
    assert await bench.peer(ack=700, window=8) == [(700, 700)]
    assert await bench.peer(ack=1400, window=4) == [(1400, 512)]
    assert await bench.peer(ack=1912, window=100) == [(1400, 700), (2100, 700)]


async def with_a_withheld_message(dut):
    """The first congestion window ends 200 bytes into the last message."""
    bench = await Bench.create(dut, whole=1, snd_wnd=0)
    queue(bench, *[700] * 15)
    await bench.result()
    assert (await open_window(bench, 1 << 20))[-1] == (9100, 700)
    return bench


@scenario
async def a_withheld_message_that_waits_for_a_busy_port_is_not_probed_for(dut):
    bench = await with_a_withheld_message(dut)
    dut.tx_level_i[0].value = 512
    bench.inject(ack=9800)
    await ClockCycles(dut.clk_i, 200)
    bench.now = dut.now_us_i.value = (bench.now + 100) % 2**32
    await ClockCycles(dut.clk_i, 1200)
    dut.tx_level_i[0].value = 0
    assert await bench.result() == [(9800, 700)]


@scenario
async def a_recovery_that_reaches_a_withheld_message_sends_it_whole(dut):
    bench = await with_a_withheld_message(dut)
    assert [await bench.peer() for _ in range(3)] == [[], [], [(0, 700)]]
    assert [span for span in await bench.peer(ack=9800) if span[1]] == [(9800, 700)]


@scenario
async def no_loss_splits_a_message_or_stalls_the_stream(dut):
    """It moves far more than a port may have pending, so a wrong count of that would stop it."""
    bench = await Bench.create(dut, whole=1)
    queue(bench, *(random.choice([40, 572, random.randint(40, MSS)]) for _ in range(400)))
    spans, arrived, ack = await bench.result(), set(), 0
    for _ in range(3000):
        answers = []
        for seq, size in spans:
            assert size <= 1 or {seq, seq + size} <= set(bench.ends)
            if size and random.random() > 0.05:
                arrived.update(range(seq, seq + size))
                while ack in arrived:
                    ack += 1
                answers += await bench.peer(ack=ack)
        if ack == bench.ends[-1]:
            return
        spans = answers or await bench.wait(100)
    raise AssertionError(f"only {ack} bytes of {bench.ends[-1]} arrived")
