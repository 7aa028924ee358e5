"""Fused Compare and Write, against SSDs that keep their blocks and run commands in any order."""

import random
from collections import defaultdict
from dataclasses import replace

import cocotb
import target_model as nvme
from cocotb.triggers import ClockCycles
from target_bench import Bench, cycles, fabric, rows_of
from target_model import Command, Mapping, Namespace

from cocotb_runner import run

scenario = cocotb.test(timeout_time=10, timeout_unit="ms")

WITH_COMPARE, WITHOUT, LARGE_BLOCKS, UNFUSED = 1, 2, 3, 4  # NSIDs, each on its own SSD.
NAMESPACES = {
    WITH_COMPARE: Namespace(WITH_COMPARE, fused=True),
    WITHOUT: Namespace(WITHOUT, optional=(nvme.WRITE_ZEROES, nvme.DSM), fused=True),
    LARGE_BLOCKS: Namespace(LARGE_BLOCKS, block=4096, optional=(), fused=True),
    UNFUSED: Namespace(UNFUSED),
}


class StoringBench(Bench):
    def __init__(self, dut, **options):
        super().__init__(dut, **options)
        self.blocks = {
            ssd: defaultdict(lambda ns=ns: bytes(ns.block)) for ssd, ns in NAMESPACES.items()
        }
        self.log = []  # (SSD, opcode, blocks), as commands take effect.

    def send(self, command):
        flight = super().send(command)
        flight.expected = None
        return flight

    async def _execute(self, tag, asked):
        await self._delay(self.ssd_latency)
        await self.ssds[asked.ssd].wait()
        blocks, status = self.blocks[asked.ssd], self.ssd_status
        size, where = NAMESPACES[asked.ssd].block, range(asked.slba, asked.slba + asked.nlb + 1)
        data = await self._to_ssd.read_bytes(tag, asked.length) if asked.opc & 1 else b""
        self.log.append((asked.ssd, asked.opc, where))
        if asked.opc == nvme.READ:
            await self._to_net.write(tag, rows_of(b"".join(blocks[each] for each in where)))
        elif asked.opc == nvme.COMPARE:
            assert asked.ssd != WITHOUT
            status = status or (nvme.COMPARE_FAILURE if data != blocks[asked.slba] else 0)
        elif asked.opc in (nvme.WRITE, nvme.WRITE_ZEROES):
            for at, each in enumerate(where):
                blocks[each] = data[at * size :][:size].ljust(size, b"\0")
        self.at_ssd[asked.ssd] -= 1
        self._completes.send(tag=tag, status=status)

    async def send_in_order(self, *commands):
        flights = []
        for command in commands:
            flights.append(self.send(command))
            while not flights[-1].is_delivered:
                await cycles(4)
        return flights

    async def statuses(self, *commands):
        return [(await each.result()).status for each in await self.send_in_order(*commands)]


async def create(dut, conns=2, **options):
    bench = await StoringBench.create(dut, **options)
    for nsid, ns in NAMESPACES.items():
        await bench.set_namespace(nsid, ns)
        await bench.set_map(0, nsid, Mapping(nsid))
    for conn in range(conns):
        await bench.set_queue(conn)
    return bench


def block(number, nsid=WITH_COMPARE):
    """The number comes last, where a comparison that stops early would miss it."""
    return number.to_bytes(NAMESPACES[nsid].block, "big")


def pair(old, new, conn=0, nsid=WITH_COMPARE, slba=0, in_capsule=(False, False)):
    halves = zip((nvme.COMPARE, nvme.WRITE), (old, new), (1, 2), in_capsule, strict=True)
    return [
        Command(conn, opc, nsid, slba, 1, len(data), data, has, fuse=fuse)
        for opc, number, fuse, has in halves
        for data in [block(number, nsid)]
    ]


@scenario
async def a_pair_writes_only_if_the_block_matches(dut):
    bench = await create(dut, stall=0.2)
    for nsid in WITH_COMPARE, WITHOUT:
        for count, in_capsule in enumerate([(a, b) for a in (False, True) for b in (False, True)]):
            where = {"nsid": nsid, "slba": 77, "in_capsule": in_capsule}
            assert await bench.statuses(*pair(count, count + 1, **where)) == [0, 0]
            for wrong in count, count + 1 + (1 << 4095):
                failed = [nvme.COMPARE_FAILURE, nvme.FAILED_FUSED]
                assert await bench.statuses(*pair(wrong, 99, **where)) == failed
        assert bench.blocks[nsid] == {77: block(4)}
    assert await bench.statuses(*pair(0, 5, nsid=LARGE_BLOCKS)) == [0, 0]
    assert (await bench.statuses(*pair(4, 6, nsid=LARGE_BLOCKS)))[0] == nvme.COMPARE_FAILURE
    for nsid in NAMESPACES:
        await bench.operate("LOAD_NAMESPACE", nsid)
        assert (await bench.regs.fields("in_flight")).has_fused == (nsid != UNFUSED)
    await bench.check_at_rest()


@scenario
async def a_bad_pair_fails_whole_and_changes_nothing(dut):
    bench = await create(dut)
    missing, failed, invalid = nvme.MISSING_FUSED, nvme.FAILED_FUSED, nvme.INVALID_FIELD
    transient, corrupt = nvme.TRANSIENT_TRANSPORT_ERROR, {"fetch_result": fabric.FETCH_CORRUPT}
    first, second = pair(0, 1)
    two_blocks = {"blocks": 2, "length": 1024, "data": bytes(1024)}
    for commands, statuses in (
        ([first, Command(0, nvme.FLUSH)], [missing, 0]),
        ([second], [missing]),
        ([first, replace(second, conn=1), Command(0, nvme.FLUSH)], [missing, missing, 0]),
        ([first, replace(second, slba=1)], [invalid, invalid]),
        ([first, replace(second, nsid=WITHOUT)], [invalid, invalid]),
        ([first, replace(second, **two_blocks)], [invalid, invalid]),
        ([first, replace(second, opc=nvme.COMPARE)], [invalid, invalid]),
        ([replace(first, **two_blocks), second], [nvme.ATOMIC_WRITE_UNIT_EXCEEDED, failed]),
        ([replace(first, opc=nvme.WRITE), second], [invalid, failed]),
        ([replace(first, fuse=3)], [invalid]),
        ([replace(first, **corrupt), second], [transient, failed]),
        ([first, replace(second, **corrupt)], [failed, transient]),
        ([first, replace(second, transport_status=transient)], [failed, transient]),
        (pair(0, 1, nsid=UNFUSED), [invalid, invalid]),
        (pair(0, 1, slba=1 << 24), [nvme.LBA_OUT_OF_RANGE, failed]),
    ):
        assert await bench.statuses(*commands) == statuses, commands
    await bench.set_map(0, WITH_COMPARE, Mapping(WITH_COMPARE, "WRITES_RESERVED"))
    assert await bench.statuses(first, second) == [failed, nvme.RESERVATION_CONFLICT]
    assert {opc for _, opc, _ in bench.log} == {nvme.FLUSH}

    bench.ssd_status = 0x0281
    assert await bench.statuses(*pair(0, 1, nsid=WITHOUT)) == [0x0281, failed]
    bench.ssd_status = 0
    first, second = pair(0, 1, nsid=WITHOUT)
    assert await bench.statuses(first, first, second) == [missing, 0, 0]
    await bench.check_at_rest()


@scenario
async def racing_hosts_have_one_winner_each_round(dut):
    bench = await create(dut, conns=12, stall=0.1)
    for nsid, rounds in (WITH_COMPARE, 6), (WITHOUT, 2):
        value = 0
        for _ in range(rounds):
            wishes = random.sample(range(value + 1, value + 1000), 12)
            racers = [
                bench.statuses(*pair(value, wish, conn, nsid, 5, random.choices([0, 1], k=2)))
                for conn, wish in enumerate(wishes)
            ]
            results = [await task for task in [cocotb.start_soon(each) for each in racers]]
            assert sorted(results) == [[0, 0], *[[nvme.COMPARE_FAILURE, nvme.FAILED_FUSED]] * 11]
            value = wishes[results.index([0, 0])]
            assert bench.blocks[nsid][5] == block(value)
    await bench.check_at_rest()


@scenario
async def no_write_comes_between_the_halves_and_none_starves(dut):
    """Every other write leaves zeros, so each Compare matches; the log shows the order."""
    bench = await create(dut, conns=8, stall=0.1)
    bench.ssd_latency, is_over = (1, 300), False
    slba = 64 * 256  # The first of a region, whose number wraps.

    async def swap(conn):
        for _ in range(12):
            assert await bench.statuses(*pair(0, 0, conn, slba=slba)) == [0, 0]

    async def write(command):
        count = 0
        while not is_over:
            assert await bench.statuses(command) == [0]
            count += 1
        return count

    writers = [
        cocotb.start_soon(write(each))
        for each in (
            Command(4, nvme.WRITE, 1, slba, 2, 1024, bytes(1024), in_capsule=True),
            Command(5, nvme.WRITE, 1, slba - 3, 4, 2048, bytes(2048)),
            Command(6, nvme.WRITE_ZEROES, 1, slba - 1000, 2000),
        )
    ]
    for task in [cocotb.start_soon(swap(conn)) for conn in range(3)]:
        await task
    is_over = True
    assert min([await each for each in writers]) >= 5
    steps = [(opc, len(where)) for _, opc, where in bench.log]
    compares = [at for at, step in enumerate(steps) if step == (nvme.COMPARE, 1)]
    assert [steps[at + 1] for at in compares] == [(nvme.WRITE, 1)] * 36
    await bench.check_at_rest()


@scenario
async def pairs_in_two_regions_cannot_keep_a_write_waiting_by_turns(dut):
    """The write needs both regions free at once."""
    bench = await create(dut, conns=7)
    bench.ssd_latency, is_over = (200, 400), False

    async def swap(conn):
        for _ in range(20):
            if not is_over:
                assert await bench.statuses(*pair(0, 0, conn, slba=256 * (conn % 2))) == [0, 0]

    swaps = [cocotb.start_soon(swap(conn)) for conn in range(6)]
    for _ in range(4):
        await ClockCycles(dut.clk_i, 1000)
        before = len(bench.log)
        assert await bench.statuses(Command(6, nvme.WRITE, 1, 100, 1, 512, block(7))) == [0]
        # Each region may finish a pair, start one before the write is known, and one after it.
        assert sum(opc == nvme.COMPARE for _, opc, _ in bench.log[before:]) <= 6
    is_over = True
    for task in swaps:
        await task
    await bench.check_at_rest()


@scenario
async def a_stuck_pair_holds_up_only_its_region(dut):
    bench = await create(dut)
    bench.ssds[WITHOUT].close()
    stuck = await bench.send_in_order(*pair(0, 1, nsid=WITHOUT, slba=300))
    await bench.settle()
    writes = [Command(1, nvme.WRITE, WITHOUT, slba, 1, 512, block(7)) for slba in (0, 300, 512)]
    stuck += [bench.send(each) for each in (*writes, Command(1, nvme.READ, WITHOUT, 300, 1, 512))]
    await bench.settle()
    assert bench.at_ssd[WITHOUT] == 3
    for nsid in WITH_COMPARE, LARGE_BLOCKS:
        assert (await bench.statuses(*pair(1, 2, 1, nsid, 300)))[0] == nvme.COMPARE_FAILURE
    bench.ssds[WITHOUT].open()
    assert {(await each.result()).status for each in stuck} == {0}
    assert bench.blocks[WITHOUT][300] == block(7)
    await bench.check_at_rest()


@scenario
async def a_pair_whose_compare_lacks_its_data_holds_up_no_other(dut):
    bench = await create(dut)
    bench.hosts[0].close()
    late = await bench.send_in_order(*pair(0, 1, slba=1, in_capsule=(False, True)))
    await bench.settle()
    assert await bench.statuses(*pair(0, 2, slba=2, in_capsule=(True, True))) == [0, 0]
    bench.hosts[0].open()
    assert [(await each.result()).status for each in late] == [0, 0]
    await bench.check_at_rest()


@scenario
async def a_pair_dies_with_its_queue_at_any_point(dut):
    bench = await create(dut)
    for delay in range(0, 260, 9):
        for nsid, halves in (WITH_COMPARE, 2), (WITHOUT, 2), (WITH_COMPARE, 1):
            in_capsule = random.choices([0, 1], k=2)
            await bench.send_in_order(*pair(1, 2, 0, nsid, 0, in_capsule)[:halves])
            await ClockCycles(dut.clk_i, delay + 1)
            await bench.break_connection(0, fabric.EngineTcp)
            await bench.settle()
            assert (await bench.queue_status(0)).in_flight == 0
            for state in "OFF", "IO":
                await bench.set_queue(0, state)
    assert await bench.statuses(pair(0, 1)[1]) == [nvme.MISSING_FUSED]
    for nsid in WITH_COMPARE, WITHOUT:
        assert await bench.statuses(*pair(0, 1, nsid=nsid)) == [0, 0]
    await bench.check_at_rest()


@scenario
async def lone_halves_cannot_take_all_slots(dut):
    conns = 270
    bench = await create(dut, conns=conns)
    pairs = [pair(0, 0, conn, slba=256 * conn, in_capsule=(True, True)) for conn in range(conns)]
    firsts = [(await bench.send_in_order(first))[0] for first, _ in pairs]
    await bench.settle()
    refused = [each.cqe.status for each in firsts if each.answered.is_set()]
    assert 0 < len(refused) <= conns - 256
    assert set(refused) == {nvme.NAMESPACE_NOT_READY}
    assert not bench.held
    seconds = await bench.statuses(*(second for _, second in pairs))
    assert seconds.count(0) == conns - len(refused)
    await bench.check_at_rest()


def test_target_fused():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
