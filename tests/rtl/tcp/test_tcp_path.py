"""A path that cannot carry full segments: changing the MSS, and finding a black hole."""

from tcp_bench import CLOSE, EVENT_BLACK_HOLE, EVENT_GAVE_UP, Bench, scenario

from cocotb_runner import run


def test_tcp_path():
    run("tcp", __file__)


class Hop:
    """A peer behind a hop that drops every segment of more than `limit` bytes."""

    def __init__(self, bench, limit):
        self.bench, self.limit = bench, limit
        self.taken = self.resends = 0

    async def carry(self, segments):
        """Deliver these, and all that the peer's ACKs bring out."""
        while segments:
            seq, size = segments.pop(0)
            if size > self.limit:
                self.resends += seq <= self.taken
            elif seq <= self.taken < seq + size:
                self.taken = seq + size
                segments += await self.bench.peer(ack=self.taken)

    async def until_event(self):
        for _ in range(30):
            await self.carry(await self.bench.wait(10_000))
            if events := await self.bench.events():
                return events
        return []


@scenario
async def a_new_mss_resends_at_once_in_slow_start(dut):
    bench = await Bench.create(dut)
    await bench.push(10_000)
    await bench.peer(ack=1000)
    assert await bench.resize(400) == [(1000, 400)]
    for _ in range(3):  # For short segments that were behind the long ones.
        assert await bench.peer(ack=1000) == []
    assert await bench.peer(ack=1400) == [(1400, 400), (1800, 400)]
    await bench.peer(ack=10_000)
    for acked in 11_200, 13_600, 18_400:  # It doubles past half of what was in flight.
        await bench.push(await bench.state("cwnd"))
        await bench.peer(ack=acked)
    assert await bench.state("cwnd") == 9600
    assert await bench.regs.fields("stage.sizes") == {"mss": 400, "burst": 6400, "whole": 0}
    assert await bench.regs.read("fast_retransmits") == 0


@scenario
async def a_new_mss_costs_an_idle_connection_nothing_and_opens_no_closed_one(dut):
    bench = await Bench.create(dut)
    assert await bench.resize(500) == []
    assert await bench.push(12_000) == [(seq, 500) for seq in range(0, 10_000, 500)]
    await bench.flags(CLOSE)
    assert await bench.resize(300) == []
    assert not (await bench.flags()).open


@scenario
async def a_black_hole_is_reported_once_for_each_mss(dut):
    bench = await Bench.create(dut)
    hop = Hop(bench, limit=300)
    await hop.carry(await bench.push(3000))
    assert await hop.until_event() == [EVENT_BLACK_HOLE]
    assert hop.resends == 1 + 6 + 1  # The original, the six, and the time-out's.
    for _ in range(4):
        await hop.carry(await bench.wait(100_000))
    assert await bench.events() == []

    await bench.regs.write("max_rto_us", 5000)
    await hop.carry(await bench.resize(600))
    await hop.carry(await bench.wait(100_000))
    assert await hop.until_event() == [EVENT_BLACK_HOLE]
    await hop.carry(await bench.resize(300))
    assert (hop.taken, bench.head[7], bench.closed, bench.broken) == (3000, 3000, [], [])


@scenario
async def a_black_hole_is_found_though_the_first_probe_is_lost_and_ends_its_connection(dut):
    bench = await Bench.create(dut)
    await bench.regs.write("max_retries", 6)
    await bench.regs.write("max_rto_us", 8000)
    hop = Hop(bench, limit=300)
    await bench.push(3000)
    assert await bench.wait(50) == [(0, 1)]
    assert await hop.until_event() == [EVENT_BLACK_HOLE]
    assert await bench.state("rto_us") == 8000
    assert await hop.until_event() == [EVENT_GAVE_UP]
    assert bench.broken == [7]


@scenario
async def five_lost_resends_in_a_row_are_no_black_hole_however_often(dut):
    bench = await Bench.create(dut)
    for start in 0, 1000, 2000:
        await bench.push(1000)
        for strikes in range(6):
            assert await bench.wait((50 << strikes) - 1) == []
            assert await bench.wait(1) == [(start + strikes, 1)]
            assert await bench.peer(ack=start + strikes + 1) == [
                (start + strikes + 1, 999 - strikes)
            ]
        await bench.peer(ack=start + 1000)
    assert await bench.events() == []
