"""How the TCP engine finds and repairs the loss of what it has sent."""

from tcp_bench import EVENT_GAVE_UP, MSS, Bench, full, scenario

from cocotb_runner import run


def test_tcp_recovery():
    run("tcp", __file__)


@scenario
async def three_duplicates_start_newreno_recovery(dut):
    bench = await Bench.create(dut)
    await bench.push(10_000)
    for _ in range(2):
        assert await bench.peer() == []
    assert await bench.peer(data=b"x") == []  # A segment with data is no duplicate.
    assert await bench.peer(seq=1) == full(0, 1)
    assert await bench.state("cwnd") == 5000 + 3 * MSS
    assert await bench.peer(seq=1, ack=4000) == full(4000, 1)
    assert await bench.peer(seq=1, ack=10_000) == []
    assert await bench.state("cwnd") == 5000

    assert await bench.push(50_000) == full(10_000, 5)
    await bench.peer(seq=1, ack=15_000)
    await bench.peer(seq=1, ack=20_000)
    assert await bench.state("cwnd") == 6000
    assert await bench.regs.read("fast_retransmits") == 1


@scenario
async def silence_gets_a_probe_then_time_outs_that_back_off(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("max_retries", 3)
    await bench.regs.write("max_rto_us", 3000)
    await bench.push(5000)
    assert await bench.wait(49) == []
    assert await bench.wait(1) == [(0, 1)]
    assert await bench.state("cwnd") == 10 * MSS
    for timeout, probe in (1000, []), (2000, [(0, 1)]), (3000, [(0, 1)]):
        assert await bench.wait(timeout - 1) == []
        assert await bench.wait(1) == probe + full(0, 1)
    assert await bench.wait(3000) == []
    assert await bench.events() == [EVENT_GAVE_UP]
    assert bench.closed == [7]
    assert bench.head[7] == 5000


@scenario
async def a_probe_that_finds_a_hole_resends_the_segment(dut):
    bench = await Bench.create(dut)
    await bench.push(3000)
    await bench.peer(ack=2000)
    assert await bench.wait(50) == [(2000, 1)]
    assert await bench.peer(ack=2001) == [(2001, 999)]


@scenario
async def the_time_out_follows_rfc_6298(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("min_probe_us", 100_000)
    srtt = rttvar = None
    for index, rtt in enumerate([800, 400, 1600, 900]):
        await bench.push(100)
        await bench.wait(rtt - 1)  # The engine rounds a sample up.
        await bench.peer(ack=100 * (index + 1))
        rttvar = rtt / 2 if srtt is None else 0.75 * rttvar + 0.25 * abs(srtt - rtt)
        srtt = rtt if srtt is None else 0.875 * srtt + 0.125 * rtt
        assert abs(await bench.state("srtt_us") - srtt) <= 1
        assert abs(await bench.state("rto_us") - (srtt + 4 * rttvar)) <= 4


@scenario
async def a_time_out_does_not_narrow_the_range_of_acks(dut):
    bench = await Bench.create(dut)
    await bench.push(8000)
    await bench.wait(50)
    assert await bench.wait(1000) == full(0, 1)
    await bench.peer(ack=8000, data=b"late")
    assert (bench.received[7], bench.head[7]) == (b"late", 8000)
