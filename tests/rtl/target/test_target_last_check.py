"""Nothing reaches an SSD once its host may have given it up, and no Flush hides lost writes."""

import cocotb
import target_model as nvme
from target_bench import Bench, fabric
from target_model import Command

from cocotb_runner import run

scenario = cocotb.test(timeout_time=2, timeout_unit="ms")

ADMIN, IO, NEIGHBOUR = 7, 1, 2
KATO_US = 5_000_000
WRITE_FAULT = nvme.DNR | 0x280


def changes(conn):
    return [
        Command(conn, nvme.WRITE_ZEROES),
        Command(conn, nvme.WRITE, length=512),
        Command(conn, nvme.WRITE, length=512, in_capsule=True),
        nvme.discard_ranges(conn, 1, [(0, 8)]),
        nvme.discard_ranges(conn, 1, [(0, 8)], in_capsule=True),
    ]


async def with_a_controller(dut):
    bench = await Bench.create(dut, move_data=False)
    await bench.connect([NEIGHBOUR], [0])
    await open_controller(bench)
    return bench


async def open_controller(bench, timeout_us=KATO_US):
    for conn in (ADMIN, IO):
        await bench.set_queue(conn, "OFF")
    await bench.set_queue(ADMIN, "ADMIN", controller=ADMIN)
    await bench.set_queue(IO, controller=ADMIN)
    await bench.set_map(ADMIN, 1, nvme.Mapping(0))
    await bench.set_keep_alive(ADMIN, timeout_us)


async def wait_us(bench, microseconds):
    while microseconds:
        step = min(microseconds, 1 << 30)
        bench.dut.now_us_i.value = (int(bench.dut.now_us_i.value) + step) % (1 << 32)
        microseconds -= step
        await bench.settle()


async def reports(bench):
    found = []
    while (report := await bench.regs.fields("halt")).valid:
        found.append(report.conn)
        await bench.operate("CLEAR_HALT")
    return found


async def behind_unacknowledged_reads(bench):
    bench.hosts[IO].close()
    for _ in range(10):
        bench.send(Command(IO, nvme.READ, 1, 0, 256, 128 * 1024))
    flights = [bench.send(each) for each in changes(IO) if not each.in_capsule]
    await bench.settle()
    return flights


async def behind_the_ssds_limit(bench):
    await bench.set_limit(0, 0)
    flights = [bench.send(each) for each in changes(IO)]
    await bench.settle()
    return flights


@scenario
async def waiting_commands_die_with_their_queue_or_controller(dut):
    bench = await with_a_controller(dut)
    for ending in (
        lambda: bench.set_queue(IO, "OFF"),
        lambda: bench.set_queue(ADMIN, "OFF"),
        lambda: bench.break_connection(IO, fabric.EngineTcp),
        lambda: bench.break_connection(IO, fabric.EngineRoce),
        lambda: bench.break_connection(ADMIN, fabric.EngineTcp),
        lambda: wait_us(bench, KATO_US),
    ):
        for hold_back in (behind_unacknowledged_reads, behind_the_ssds_limit):
            await open_controller(bench)
            flights = await hold_back(bench)
            submitted = len(bench.submit_times)
            await ending()
            bench.hosts[IO].open()
            await bench.set_limit(0, 1023)
            await bench.settle()
            assert len(bench.submit_times) == submitted
            assert not any(flight.answered.is_set() for flight in flights)
            await reports(bench)
            await bench.check_at_rest()
            await bench.run(changes(NEIGHBOUR))
            await bench.settle()


@scenario
async def a_timer_runs_out_exactly_and_for_good(dut):
    bench = await with_a_controller(dut)
    for sign in (Command(ADMIN, nvme.KEEP_ALIVE), Command(IO, nvme.WRITE_ZEROES)) * 2:
        await wait_us(bench, KATO_US - 1)
        await bench.run([sign])
        await bench.settle()
    submitted = len(bench.submit_times)
    # So long that the card's clock shows the same time again.
    await wait_us(bench, 1 << 32)
    await bench.set_keep_alive(ADMIN, 0)
    flights = [bench.send(each) for each in (Command(ADMIN, nvme.KEEP_ALIVE), *changes(IO))]
    await bench.settle()
    assert len(bench.submit_times) == submitted
    assert not any(flight.answered.is_set() for flight in flights)
    assert await reports(bench) == [ADMIN, IO]
    assert [await bench.halted(conn) for conn in (ADMIN, IO)] == ["SILENT"] * 2
    await bench.check_at_rest()


@scenario
async def long_and_absent_time_outs(dut):
    bench = await with_a_controller(dut)
    for timeout_us in (0, 0xFFFF_FFFF * 1000):
        await open_controller(bench, timeout_us)
        await wait_us(bench, 3 << 32)
        await bench.run(changes(IO))
        await bench.settle()


@scenario
async def an_acknowledgement_is_a_sign_of_life_and_a_strangers_command_is_not(dut):
    bench = await with_a_controller(dut)
    bench.ssds[0].close()
    slow = bench.send(Command(IO, nvme.READ, length=512))
    await bench.settle()
    await wait_us(bench, KATO_US - 1)
    bench.ssds[0].open()
    await slow.result()
    await bench.settle()
    await wait_us(bench, KATO_US - 1)

    stranger = 9  # It has connected to the controller, and has yet to authenticate.
    await bench.set_queue(stranger, "ADMIN", controller=ADMIN, sqid=2)
    await bench.run([Command(stranger, nvme.KEEP_ALIVE)])
    await bench.queue_status(ADMIN)
    await bench.settle()
    assert await reports(bench) == []
    await wait_us(bench, 1)
    await bench.queue_status(ADMIN)
    await bench.settle()
    assert await reports(bench) == [ADMIN]


@scenario
async def a_waiting_command_is_judged_by_the_map_as_it_is_then(dut):
    bench = await with_a_controller(dut)
    others = [Command(IO, nvme.READ, length=512), Command(IO, nvme.FLUSH)]
    for access in nvme.DENIALS:
        await bench.set_map(ADMIN, 1, nvme.Mapping(0))
        flights = [*await behind_the_ssds_limit(bench), *map(bench.send, others)]
        neighbours = [bench.send(each) for each in changes(NEIGHBOUR)]
        await bench.settle()
        await bench.set_map(ADMIN, 1, nvme.Mapping(0, access))
        for flight in flights:
            if status := nvme.denial(access, flight.command.opc):
                flight.expected = (status, None, None)
        await bench.set_limit(0, 1023)
        for flight in (*flights, *neighbours):
            assert (await flight.result()).status == flight.expected[0]
        await bench.check_at_rest()


@scenario
async def a_namespace_takes_the_place_of_another_with_its_nsid(dut):
    bench = await with_a_controller(dut)
    earlier = await behind_the_ssds_limit(bench)
    await bench.set_namespace(77, nvme.Namespace(0, offset=4096))
    await bench.set_map(ADMIN, 1, nvme.Mapping(77))
    await bench.set_limit(0, 1023)
    later = await bench.run([*changes(IO), *changes(NEIGHBOUR)])
    assert {cqe.status for cqe in [*later, *[await each.result() for each in earlier]]} == {0}
    await bench.check_at_rest()


@scenario
async def a_fence_waits_for_earlier_commands_only(dut):
    bench = await with_a_controller(dut)

    async def fence(ssd=0):
        await bench.operate("FENCE", ssd)
        return await bench.regs.read("fence")

    async def slow_write(cycles):
        bench.ssd_latency = (cycles, cycles)
        flight = bench.send(Command(IO, nvme.WRITE, length=512))
        await bench.submitted()
        bench.ssd_latency = (0, 0)
        return flight

    earlier = await slow_write(1000)
    assert await fence() == 1
    later = await slow_write(3000)
    await bench.run(changes(NEIGHBOUR))
    assert [await fence(), await fence(1), await fence(1), await fence()] == [1, 1, 2, 1]
    await earlier.result()
    assert [await fence(), await fence()] == [2, 2]
    await later.result()
    assert [await fence(), await fence()] == [3, 4]


@scenario
async def only_the_named_command_is_aborted_and_only_while_it_waits(dut):
    bench = await with_a_controller(dut)

    async def arm(number, conn, flight):
        await bench.regs.write(f"abort[{number}]", conn=conn, cid=flight.sqe["cid"], armed=1)

    async def outcomes():
        found = [await bench.regs.fields(f"abort[{number}]") for number in range(4)]
        return [(each.armed, each.aborted) for each in found]

    bench.ssds[0].close()
    begun = bench.send(Command(IO, nvme.WRITE_ZEROES))
    await bench.submitted()
    flights = await behind_the_ssds_limit(bench)
    for number, (conn, flight) in enumerate(
        [(IO, begun), (IO, flights[1]), (IO, flights[2]), (NEIGHBOUR, flights[3])]
    ):
        await arm(number, conn, flight)
    flights[1].expected = flights[2].expected = (nvme.ABORT_REQUESTED, None, None)
    assert await outcomes() == [(1, 0)] * 4
    bench.ssds[0].open()
    await bench.set_limit(0, 1023)
    for flight in (begun, *flights):
        assert (await flight.result()).status == flight.expected[0]
    assert await outcomes() == [(0, 0), (0, 1), (0, 1), (1, 0)]

    heir = Command(NEIGHBOUR, nvme.WRITE_ZEROES, dwords={"cid": flights[3].sqe["cid"]})
    assert (await bench.send(heir).result()).status == nvme.SUCCESS
    assert (await outcomes())[3] == (0, 0)
    await bench.check_at_rest()


async def cache(bench, ns=0, controller=ADMIN):
    await bench.settle()
    await bench.operate("LOAD_CACHE", controller, ns)
    return await bench.regs.fields("cache")


@scenario
async def writes_are_unflushed_until_a_later_flush_succeeds(dut):
    bench = await with_a_controller(dut)
    await bench.set_namespace(255, nvme.Namespace(0))
    await bench.set_map(ADMIN, 32, nvme.Mapping(255))
    flush, fua = Command(IO, nvme.FLUSH), 1 << 14
    await bench.run([Command(IO, nvme.READ, length=512), Command(IO, nvme.WRITE_ZEROES, flags=fua)])
    assert not (await cache(bench)).unflushed
    for change in changes(IO):
        await bench.run([change, Command(IO, nvme.FLUSH, 32), Command(NEIGHBOUR, nvme.FLUSH)])
        assert [(await cache(bench, ns)).unflushed for ns in (0, 1, 255)] == [1, 0, 0]
        assert not (await cache(bench, controller=0)).unflushed
        await bench.run([flush])
        assert not (await cache(bench)).unflushed

    await bench.run(changes(IO)[:1])
    bench.ssd_status = 0x06
    await bench.run([flush])
    assert (await cache(bench)).unflushed
    bench.ssd_status = nvme.SUCCESS

    # A write completes between two Flushes, and only the earlier Flush does.
    async def start(command, latency):
        bench.ssd_latency = (latency, latency)
        flight = bench.send(command)
        await bench.submitted()
        bench.ssd_latency = (0, 0)
        return flight

    earlier = await start(flush, 1000)
    await bench.run(changes(IO)[:1])
    later = await start(flush, 3000)
    await earlier.result()
    assert (await cache(bench)).unflushed
    await later.result()
    await bench.run([flush])
    assert not (await cache(bench)).unflushed
    await bench.check_at_rest()


@scenario
async def a_write_that_failed_is_not_unflushed(dut):
    bench = await with_a_controller(dut)
    for status, unflushed in (WRITE_FAULT, 0), (nvme.SUCCESS, 1), (WRITE_FAULT, 1):
        bench.ssd_status = status
        assert {cqe.status for cqe in await bench.run(changes(IO))} == {status}
        assert (await cache(bench)).unflushed == unflushed


@scenario
async def a_flush_that_waits_while_writes_are_lost_fails_once(dut):
    bench = await with_a_controller(dut)
    await bench.set_limit(0, 0)
    flight = bench.send(Command(IO, nvme.FLUSH))
    flight.expected = (WRITE_FAULT, None, None)
    others = [bench.send(each) for each in (Command(NEIGHBOUR, nvme.FLUSH), *changes(IO))]
    await bench.settle()
    await bench.regs.write("cache", lost=1)
    await bench.operate("STORE_CACHE", ADMIN, 0)
    assert (await cache(bench)).lost
    await bench.set_limit(0, 1)
    assert (await flight.result()).status == WRITE_FAULT
    others.append(bench.send(Command(IO, nvme.FLUSH)))
    assert {(await each.result()).status for each in others} == {nvme.SUCCESS}
    await bench.check_at_rest()


def test_target_last_check():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
