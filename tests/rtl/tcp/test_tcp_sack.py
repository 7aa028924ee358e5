"""SACK (RFC 2018): the blocks that the TCP engine sends, and what it makes of those it gets."""

import random

import cocotb
from cocotb.triggers import ClockCycles
from tcp_bench import MSS, WINDOW, Bench, full, scenario

from cocotb_runner import run


def test_tcp_sack():
    run("tcp", __file__)


@scenario
async def blocks_tell_of_the_runs_that_were_met_last(dut):
    bench = await Bench.create(dut, sack=1)
    data = random.randbytes(1000)
    for start, stop, ack, blocks in (
        (200, 300, 0, [(200, 300)]),
        (800, 900, 0, [(800, 900), (200, 300)]),
        (600, 700, 0, [(600, 700), (800, 900), (200, 300)]),
        (400, 450, 0, [(400, 450), (600, 700), (800, 900)]),
        (950, 990, 0, [(400, 450), (600, 700), (800, 900)]),  # No run is left for it.
        (210, 220, 0, [(200, 300), (400, 450), (600, 700)]),  # A repeat.
        (750, 820, 0, [(750, 900), (200, 300), (400, 450)]),
        (440, 500, 0, [(400, 500), (750, 900), (200, 300)]),
        (500, 600, 0, [(400, 700), (750, 900), (200, 300)]),
        (0, 100, 100, [(400, 700), (750, 900), (200, 300)]),
        (100, 200, 300, [(400, 700), (750, 900)]),
        (650, 800, 300, [(400, 900)]),
        (300, 400, 900, []),
    ):
        assert await bench.peer(start, data=data[start:stop]) == [(0, 0)]
        assert (bench.acks(), bench.blocks()) == ([(ack, WINDOW)], blocks)
    assert bench.received[7] == data[:900]


@scenario
async def blocks_are_true_in_any_order_of_segments_and_beside_our_own_data(dut):
    bench = await Bench.create(dut, sack=1)
    data, reported, pushed = random.randbytes(100_000), set(), 0
    while (taken := len(bench.received[7])) < len(data):
        for _ in range(random.randint(1, 6)):
            seq = taken + max(0, 500 * random.randint(-1, 24) + random.choice((0, 0, 0, -7)))
            bench.inject(seq, pushed, data[seq : seq + random.choice((500, 500, 1500, 9))])
        pushed += 24
        await bench.push(24)
        assert all(ack <= len(bench.received[7]) for ack, _ in bench.acks())
        bench.last = [each for each in bench.last if each.sack["count"]]
        for left, right in bench.blocks() if bench.last else ():
            reported.update(range(left, right))
        # What was reported is never sent again, as by a peer that trusts the blocks.
        taken = len(bench.received[7])
        assert taken not in reported
    assert bench.received[7] == data
    assert len(reported) > len(data) // 2


@scenario
async def blocks_wait_until_the_ack_number_has_reached_the_gap(dut):
    bench = await Bench.create(dut, sack=1)
    bench.receipts.stall = 1
    bench.inject(0, data=bytes(100))
    bench.inject(200, data=bytes(100))
    await ClockCycles(dut.clk_i, 200)
    assert [each.sack["count"] for each in bench.sent] == [0]
    bench.receipts.stall = 0
    await bench.result()
    assert (bench.acks()[-1], bench.blocks()) == ((100, WINDOW), [(200, 300)])


@scenario
async def blocks_wait_for_the_end_of_a_refusal(dut):
    bench = await Bench.create(dut, sack=1)
    bench.room = 300
    await bench.peer(0, data=bytes(MSS))
    await bench.peer(MSS, data=bytes(MSS))
    assert (bench.acks(), bench.blocks()) == ([(300, 0)], [])
    bench.receipts.send(conn=7, reopen=1)
    await bench.result()
    assert (bench.acks()[0], bench.blocks()) == ((300, WINDOW), [(MSS, 2 * MSS)])


@scenario
async def blocks_wait_for_credit_and_follow_the_segment_that_tells_of_it(dut):
    bench = await Bench.create(dut, sack=1)
    bench.caps.send(conn=7, capped=1, units=0)
    await bench.peer(MSS, data=bytes(MSS))
    assert (bench.acks(), bench.blocks()) == ([(0, 0)], [])
    assert await bench.push(24) == [(0, 24)]
    bench.caps.send(conn=7, capped=1, units=1)
    assert await bench.push(24) == [(24, 24), (48, 0)]
    assert bench.blocks() == [(MSS, 2 * MSS)]
    assert await bench.push(24) == [(48, 24)]


@scenario
async def after_a_refusal_the_window_is_open_until_a_segment_is_parked_or_taken(dut):
    bench = await Bench.create(dut, sack=1)
    bench.caps.send(conn=7, capped=1, units=4)
    capped = 4 * 512 >> 4

    async def refuse(seq):
        bench.room = 100
        await bench.peer(seq, data=bytes(MSS))
        assert bench.acks() == [(seq + 100, WINDOW)]
        bench.room = None
        bench.receipts.send(conn=7, reopen=1)
        await bench.result()
        assert bench.acks()[-1] == (seq + 100, WINDOW)

    await refuse(0)
    await bench.peer(2 * MSS, data=bytes(MSS))
    assert (bench.acks(), bench.blocks()) == ([(100, capped)], [(2 * MSS, 3 * MSS)])
    await refuse(100)
    await bench.peer(200, data=bytes(MSS))
    assert bench.acks() == [(200 + MSS, capped)]


@scenario
async def blocks_go_out_while_the_receiver_is_stopped(dut):
    bench = await Bench.create(dut, sack=1)
    bench.beats.stall = 1
    for seq in range(1, 40):
        bench.inject(seq, data=b"x")
    await ClockCycles(dut.clk_i, 1500)
    assert 10 < await bench.regs.read("parked") < 20
    bench.pushes.send(conn=7, bytes=24)
    await ClockCycles(dut.clk_i, 100)
    assert bench.sent[-1].payload_bytes == 24
    bench.beats.stall = 0
    await bench.result()
    assert bench.blocks() == [(1, 40)]


@scenario
async def only_blocks_with_news_are_duplicates_even_beside_data(dut):
    bench = await Bench.create(dut, sack=1)
    await bench.push(10_000)
    await bench.peer(ack=1000)
    for useless in None, (0, 1000), (0, 1), (2000, 10_001), (1 << 30, 1 << 31):
        for _ in range(3):
            assert await bench.peer(ack=1000, sack=useless) == []
    for _ in range(3):
        assert await bench.peer(ack=1000, sack=(2000, 2100)) == []
    assert await bench.peer(ack=1000, sack=(2000, 2200), window=4000) == []
    assert await bench.peer(ack=1000, sack=(2000, 2300), data=b"x") == full(1000, 1)
    assert await bench.state("cwnd") == 4500 + 3 * MSS
    await bench.peer(1, ack=1000, sack=(2000, 6300))
    assert await bench.state("cwnd") == 4500 + 3 * MSS + 4000


@scenario
@cocotb.parametrize(permitted=[0, 1])
async def one_block_of_over_two_segments_starts_recovery(dut, permitted):
    bench = await Bench.create(dut, sack=permitted)
    await bench.push(10_000)
    assert await bench.peer(ack=1000, sack=(2000, 4000)) == []
    assert await bench.peer(ack=1000, sack=(2000, 4001)) == full(1000, permitted)
