"""What limits the TCP engine's sending: windows, ACKs and ports."""

from cocotb.triggers import ClockCycles
from tcp_bench import EVENT_GAVE_UP, Bench, full, scenario

from cocotb_runner import run


def test_tcp_sending():
    run("tcp", __file__)


@scenario
async def slow_start_and_the_peers_window_limit_sending(dut):
    bench = await Bench.create(dut)
    assert await bench.push(100_000) == full(0, 10)
    assert await bench.peer(ack=2000) == full(10_000, 4)
    assert await bench.peer(ack=14_000, window=2560 >> 7) == [*full(14_000, 2), (16_000, 560)]
    assert await bench.peer(ack=14_500, window=2560 >> 7) == []  # Room for only a sliver.
    assert await bench.peer(ack=16_560) == [*full(16_560, 26), (42_560, 560)]
    assert bench.head[7] == 16_560


@scenario
async def acks_for_unsent_or_old_bytes_change_nothing(dut):
    bench = await Bench.create(dut)
    await bench.push(3000)
    await bench.peer(ack=1000)
    assert await bench.peer(ack=3001) == [(3000, 0)]
    assert await bench.peer(ack=500, window=0) == []
    assert await bench.peer(seq=1 << 24, ack=3000) == [(3000, 0)]
    assert bench.head[7] == 1000
    assert await bench.push(10) == [(3000, 10)]


@scenario
async def an_overtaken_segment_sets_the_window_only_with_a_new_ack(dut):
    bench = await Bench.create(dut)

    async def window():
        await bench.flags()
        return await bench.regs.read("stage.snd_wnd") >> 7

    await bench.push(1000)
    await bench.peer(10, data=bytes(10), window=30)
    await bench.peer(0, data=bytes(5), window=0)
    assert await window() == 30
    await bench.peer(10, window=40)
    assert await window() == 40
    await bench.peer(5, ack=500, data=bytes(5), window=20)
    assert await window() == 20
    await bench.peer(20, ack=499, window=50)
    assert await window() == 20


@scenario
async def a_zero_window_is_probed_even_if_its_update_is_lost(dut):
    bench = await Bench.create(dut)
    await bench.open(8)
    await bench.peer(window=0)
    assert await bench.push(2001) == []
    for delay in 50, 1000, 2000:
        assert await bench.wait(delay) == [(0, 1)]
        assert await bench.peer(window=0) == []
    assert await bench.push(10, conn=8) == [(0, 10)]
    await bench.peer(ack=10, conn=8)
    assert await bench.wait(4000) == [(0, 1)]
    assert await bench.peer(ack=1) == full(1, 2)


@scenario
async def a_shut_window_ends_a_connection_only_if_its_probes_go_unanswered(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("max_retries", 2)
    await bench.peer(window=0)
    await bench.push(100)
    for _ in range(8):
        assert await bench.wait(1_000_000) == [(0, 1)]
        await bench.peer(window=0)
    assert await bench.state("rto_us") == 1000 << 7
    for probes in [(0, 1)], [(0, 1)], []:
        assert await bench.events() == []
        assert await bench.wait(1_000_000) == probes
    assert await bench.events() == [EVENT_GAVE_UP]


@scenario
async def a_full_port_holds_up_only_its_own_connections(dut):
    bench = await Bench.create(dut)
    await bench.open(8, port=1)
    dut.tx_level_i[0].value = 512
    bench.pushes.send(conn=7, bytes=100)
    bench.pushes.send(conn=8, bytes=200)
    await ClockCycles(dut.clk_i, 200)
    assert [segment.conn for segment in bench.sent] == [8]
    dut.tx_level_i[0].value = 0
    assert await bench.result() == [(0, 200), (0, 100)]


@scenario
async def a_port_is_granted_at_most_one_burst_beyond_its_limit(dut):
    bench = await Bench.create(dut)
    await bench.open(8)
    dut.tx_level_i[0].value = 512
    bench.tx.stall = 1  # Nothing leaves, so the grants stay pending.
    for conn in 7, 8:
        bench.pushes.send(conn=conn, bytes=5000)
    await ClockCycles(dut.clk_i, 50)
    dut.tx_level_i[0].value = 500
    await ClockCycles(dut.clk_i, 100)
    assert len(bench.pulled) == 5000


@scenario
async def a_connection_on_a_port_that_never_moves_is_given_up(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("max_retries", 1)
    dut.tx_level_i[0].value = 512
    bench.pushes.send(conn=7, bytes=100)
    for _ in range(2):
        await ClockCycles(dut.clk_i, 1200)
        bench.now = dut.now_us_i.value = (bench.now + 5000) % 2**32
    await ClockCycles(dut.clk_i, 1200)
    assert await bench.events() == [EVENT_GAVE_UP]
    assert bench.head[7] == 100
