"""Rate limits: what they let through, and what a waiting command holds."""

import cocotb
import target_model as nvme
from cocotb.triggers import ClockCycles
from target_bench import AT_REST, Bench, fabric
from target_model import Command

from cocotb_runner import run

scenario = cocotb.test(timeout_time=1, timeout_unit="ms")

LIMITED, FREE = 1, 2  # NSIDs, of namespaces 0 and 1.
BURST_US = 512


def transfer(opc, conn=0, nsid=LIMITED, sectors=8, **more):
    return Command(conn, opc, nsid, 0, sectors, 512 * sectors, **more)


KINDS = {
    "read": (nvme.READ, False),
    "solicited": (nvme.WRITE, False),
    "capsule": (nvme.WRITE, True),
}


async def create(dut, ssds=(0, 0), **rate):
    bench = await Bench.create(dut, move_data=False)
    await bench.connect(range(4), ssds)
    await bench.set_rate(0, **rate)
    await pass_time(bench, 5_000_000)
    return bench


async def pass_time(bench, microseconds):
    bench.dut.now_us_i.value = (int(bench.dut.now_us_i.value) + microseconds) % (1 << 32)
    await bench.settle()


def answered(flights):
    return sum(each.answered.is_set() for each in flights)


@scenario
async def commands_leave_at_the_lower_of_the_two_rates(dut):
    bench = await create(dut)
    for rate, sectors, interval_us in (
        ({"iops": 100}, 8, 10_000),
        ({"iops": 1}, 1, 1_000_000),
        ({"bytes_per_second": 1_000_000}, 7, 3584),
        ({"iops": 1000, "bytes_per_second": 512_000}, 3, 3000),
        ({"iops": 250, "bytes_per_second": 512_000}, 3, 4000),
    ):
        await bench.set_rate(0, **rate)
        for opc, in_capsule in KINDS.values():
            await pass_time(bench, (1 << 31) + 7)
            flights = [
                bench.send(transfer(opc, conn % 4, sectors=sectors, in_capsule=in_capsule))
                for conn in range(6)
            ]
            await bench.settle()
            assert answered(flights) == 1
            await pass_time(bench, interval_us - BURST_US - 1)
            for count in range(1, 6):
                assert answered(flights) == count
                await pass_time(bench, 2)
                assert answered(flights) == count + 1
                await pass_time(bench, interval_us - 2)
    await bench.check_at_rest()


@scenario
async def a_fast_limit_holds_beside_many_slow_ones(dut):
    bench = await create(dut, ssds=[0] * 40, iops=1_000_000)
    for index in range(1, 40):
        await bench.set_rate(index, iops=1)
        for _ in range(2):
            bench.send(transfer(nvme.READ, 3, index + 1))
    await bench.settle()
    done, is_over = [], False

    async def host(conn):
        while not is_over:
            done.extend(await bench.run([transfer(nvme.READ, conn)]))

    hosts = [cocotb.start_soon(host(conn % 3)) for conn in range(16)]
    await bench.settle()
    burst = len(done)
    assert burst == BURST_US
    for _ in range(60):
        dut.now_us_i.value = int(dut.now_us_i.value) + 1
        await ClockCycles(dut.clk_i, 250)
    await bench.settle()
    assert len(done) - burst == 60
    is_over = True
    await pass_time(bench, 1_000_000)
    for each in hosts:
        await each
    await bench.check_at_rest()


@scenario
async def waiting_commands_hold_only_entries(dut):
    bench = await create(dut, iops=10)
    flights = [
        bench.send(transfer(opc, conn, sectors=8 if in_capsule else 256, in_capsule=in_capsule))
        for conn, (opc, in_capsule) in enumerate(KINDS.values())
        for _ in range(120)
    ]
    await bench.settle()
    assert answered(flights) == 1
    assert {name: await bench.regs.read(name) for name in AT_REST} == AT_REST | {"entries": 359}
    assert not bench.held
    await bench.operate("LOAD_NAMESPACE", 0)
    assert (await bench.regs.fields("in_flight")).throttled
    for conn, (opc, in_capsule) in enumerate(KINDS.values()):
        await bench.run([transfer(opc, conn, FREE, in_capsule=in_capsule)] * 8)

    await bench.set_rate(0)
    for flight in flights:
        await flight.result()
    await bench.operate("LOAD_NAMESPACE", 0)
    assert not (await bench.regs.fields("in_flight")).throttled
    await bench.check_at_rest()


@scenario
async def commands_of_a_stopped_queue_leave_at_once_and_cost_nothing(dut):
    bench = await create(dut, iops=10)
    await bench.run([transfer(nvme.READ, 1)])
    doomed = [bench.send(transfer(opc, in_capsule=has)) for opc, has in [*KINDS.values()] * 20]
    await bench.settle()
    behind = bench.send(transfer(nvme.READ, 1))
    await bench.settle()
    writes = len(bench.submit_times)
    await bench.break_connection(0, fabric.EngineTcp)
    await bench.settle()
    assert (await bench.queue_status(0)).in_flight == 0
    assert (answered([*doomed, behind]), len(bench.submit_times)) == (0, writes)
    await pass_time(bench, 100_000)
    assert behind.answered.is_set()
    await bench.check_at_rest()


@scenario
async def a_postponed_response_keeps_its_status_and_the_null_device_is_limited_too(dut):
    bench = await create(dut, ssds=(0, None), iops=10)
    await bench.set_rate(1, iops=10)
    bench.ssd_status = 0x0280
    flights = [bench.send(transfer(nvme.WRITE, 0, nsid, in_capsule=True)) for nsid in (1, 1, 2, 2)]
    await bench.settle()
    assert [each.answered.is_set() for each in flights] == [True, False, True, False]
    await pass_time(bench, 100_000)
    assert [each.cqe.status for each in flights] == [0x0280, 0x0280, 0, 0]
    await bench.check_at_rest()


def test_target_rates():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
