"""A time-out is undone if the peer has only paused, and stands if it has lost bytes."""

import cocotb
from tcp_bench import MSS, Bench, full, scenario

from cocotb_runner import run


def test_tcp_pauses():
    run("tcp", __file__)


async def pause(bench, size, sack):
    """Send bytes, and let 2 ms pass in silence. Only the first segment may be resent."""
    await bench.regs.write("initial_rto_us", 200)
    await bench.reopen(sack=sack)
    await bench.push(size)
    resent = [each for us in (50, 200, 400, 800, 550) for each in await bench.wait(us)]
    assert set(resent) == {(0, 1), (0, min(size, MSS))}
    assert await bench.regs.read("timeouts") == 3


@scenario
@cocotb.parametrize(sack=[0, 1], first_ack=[1000, 2000])
async def a_pause_costs_no_window_and_no_more_resends(dut, sack, first_ack):
    bench = await Bench.create(dut)
    await pause(bench, 60_000, sack)
    sent = []
    for ack in range(first_ack, 10_001, 1000):
        sent += await bench.peer(ack=ack)
    for repeat in [(0, 1), (0, MSS)] * 3:
        sent += await bench.peer(ack=10_000, sack=repeat if sack else None)
    assert sent == full(10_000, len(sent))
    assert len(sent) >= 19
    assert await bench.regs.read("spurious_timeouts") == 1

    window = await bench.state("cwnd")
    await bench.peer(ack=11_000)
    assert await bench.state("cwnd") == window + MSS  # Still in slow start.


@scenario
@cocotb.parametrize((("repeat", "window"), [((0, 1), 12), ((0, 500), 1), (None, 1)]))
async def if_all_was_resent_only_a_repeat_of_the_probe_shows_a_pause(dut, repeat, window):
    bench = await Bench.create(dut)
    await pause(bench, 500, sack=1)
    await bench.peer(ack=500)
    await bench.peer(ack=500, sack=repeat)
    await bench.push(MSS)
    await bench.peer(ack=500 + MSS)
    assert await bench.state("cwnd") == window * MSS


@scenario
@cocotb.parametrize(sign=["probe", "duplicate", "block"])
async def a_sign_of_a_gap_after_a_time_out_sends_everything_again_in_slow_start(dut, sign):
    bench = await Bench.create(dut)
    await pause(bench, 20_000, sack=sign == "block")
    assert await bench.peer(ack=1000) == []
    first = 1000
    if sign == "probe":
        assert await bench.wait(50) == [(1000, 1)]
        first = 1001
    assert await bench.peer(ack=first, sack=(9000, 10_000)) == full(first, 1)
    assert await bench.peer(ack=first + 1000) == full(first + 1000, 2)
    for ack in range(first + 2000, first + 9000, 1000):
        await bench.peer(ack=ack)
    assert await bench.state("cwnd") in (5000, 6000)  # Slow start has ended at half the flight.
    assert await bench.regs.read("spurious_timeouts") == 0


@scenario
@cocotb.parametrize(sack=[0, 1])
async def a_time_out_after_a_sign_of_a_gap_is_never_undone(dut, sack):
    bench = await Bench.create(dut, sack=sack)
    await bench.push(10_000)
    await bench.peer(sack=(9000, 10_000))
    await bench.wait(50)
    assert await bench.wait(1000) == full(0, 1)
    assert await bench.peer(ack=3000) == full(3000, 2)
    assert await bench.regs.read("spurious_timeouts") == 0
