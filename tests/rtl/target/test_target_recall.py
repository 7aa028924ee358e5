"""Large reads are taken back from a stalled port, and run again later."""

import cocotb
import target_model as nvme
from target_bench import AT_REST, Bench
from test_target_sharing import finish, transfer

from cocotb_runner import run

scenario = cocotb.test(timeout_time=2, timeout_unit="ms")

SSDS = 8
PORT_PAGES = 640


def large_read(conn):
    return transfer(conn, nvme.READ, conn % SSDS + 1, 32)


async def stall_port_1(dut, capped=1):
    """One host has a connection to each SSD on each port. Port 1 stalls with its share at them."""
    bench = await Bench.create(dut)
    await bench.connect([], range(SSDS))
    for conn in range(2 * SSDS):
        await bench.set_queue(conn, port=conn // SSDS, host=1)
    await bench.regs.write("port_shares", capped)
    for ssd in range(SSDS):
        bench.ssds[ssd].close()
        bench.hosts[SSDS + ssd].close()
    flights = [bench.send(large_read(conn)) for _ in range(5) for conn in range(SSDS, 2 * SSDS)]
    await bench.settle()
    assert await held(bench) >= PORT_PAGES - 32
    dut.port_stalled_i.value = 0b10
    for valve in bench.ssds.values():
        valve.open()
    await bench.settle()
    return bench, flights


async def held(bench):
    return AT_REST["read_pages"] - await bench.regs.read("read_pages")


@scenario
async def a_stalled_port_gives_up_half_its_pages_and_loses_no_read(dut):
    bench, flights = await stall_port_1(dut)
    assert PORT_PAGES // 2 - 64 <= await held(bench) <= PORT_PAGES // 2

    for valve in bench.ssds.values():
        valve.close()
    others = [bench.send(large_read(conn)) for _ in range(5) for conn in range(SSDS)]
    await bench.settle()
    assert (
        sum(bench.at_ssd.values()) * 32 >= 768 - PORT_PAGES // 2
    )  # All that is left of the host's share.

    dut.port_stalled_i.value = 0
    await finish(bench, flights + others)


@scenario
async def closed_queues_drain_though_the_stall_goes_on(dut):
    bench, _ = await stall_port_1(dut)
    for conn in range(SSDS, 2 * SSDS):
        await bench.set_queue(conn, "OFF")
        bench.hosts[conn].open()
    await bench.settle()
    assert await bench.regs.read("entries")
    dut.now_us_i.value = 8192
    await bench.check_at_rest()


@scenario
async def a_port_that_is_alone_keeps_its_reads(dut):
    bench, flights = await stall_port_1(dut, capped=0)
    assert sum(each.answered.is_set() for each in flights) == len(bench.submit_times)
    dut.port_stalled_i.value = 0
    await finish(bench, flights)


def test_target_recall():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
