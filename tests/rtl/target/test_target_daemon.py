"""The mailbox, Keep Alive, and a queue's life from Connect to teardown."""

import random

import cocotb
import target_model as nvme
from target_bench import Bench, fabric
from target_model import Command

from cocotb_runner import run

scenario = cocotb.test(timeout_time=1, timeout_unit="ms")

CONNECT, PROPERTY_GET = 0x01, 0x04


def fabrics(conn, fctype, data=b"", **more):
    return Command(conn, nvme.FABRICS, nsid=fctype, length=len(data), data=data, **more)


@scenario
async def connect_then_admin_commands(dut):
    bench = await Bench.create(dut, stall=0.3)
    await bench.set_queue(3, "NEW", size=2)

    early = bench.send(Command(3, nvme.KEEP_ALIVE))
    assert (await bench.mail()).sqe.opc == nvme.KEEP_ALIVE
    await bench.complete(status=0x400C)
    assert (await early.result()).status == 0x400C

    data = random.randbytes(1024)
    connect = bench.send(fabrics(3, CONNECT, data, in_capsule=True))
    item = await bench.mail()
    assert (item.conn, item.from_host, item.has_data, item.length) == (3, 1, 1, 1024)
    assert item.sqe.items() >= connect.sqe.items()
    assert await bench.regs.read_bytes("data", 1028) == data + bytes(4)
    await bench.set_queue(3, "ADMIN", size=4)
    await bench.complete(dw0=0x11223344, dw1=0x55667788)
    cqe = await connect.result()
    assert (cqe.sqhd, cqe.dw0, cqe.dw1) == (1, 0x11223344, 0x55667788)

    for length, sent in [(20, 20), (4100, 4100), (4096, 8), (8, 16)]:
        identify = bench.send(Command(3, nvme.IDENTIFY, length=length))
        item = await bench.mail()
        assert (item.from_host, item.length) == (0, length)
        data = random.randbytes(sent)
        await bench.complete(data=data)
        await identify.result()
        assert identify.data == data[:length]

    refused = bench.send(Command(3, nvme.IDENTIFY, length=64))
    await bench.mail()
    await bench.complete(status=nvme.INVALID_FIELD, data=b"old!")
    assert ((await refused.result()).status, refused.data) == (nvme.INVALID_FIELD, b"")

    for length, status in [(6, nvme.SGL_LENGTH_INVALID), (128 * 1024 + 4, nvme.INVALID_FIELD)]:
        (cqe,) = await bench.run([Command(3, nvme.IDENTIFY, length=length)])
        assert cqe.status == status
    await bench.check_at_rest()


@scenario
async def fetch_and_defer(dut):
    bench = await Bench.create(dut, stall=0.3)
    await bench.set_queue(0, "ADMIN")
    await bench.set_queue(1, "ADMIN")
    data = random.randbytes(9000)
    flights = [
        bench.send(Command(0, nvme.SET_FEATURES, length=len(data), data=data)),
        bench.send(fabrics(1, PROPERTY_GET)),
    ]
    item = await bench.mail()
    assert (item.conn, item.from_host, item.has_data) == (0, 1, 0)
    assert await bench.regs.read_bytes("data", 4) == bytes(4)
    await bench.operate("FETCH")
    await bench.settle()
    for conn in (1, 0, 1):
        assert (await bench.mail()).conn == conn
        await bench.operate("DEFER")
    await bench.operate("FETCH")
    assert (await bench.mail()).has_data
    assert await bench.regs.read_bytes("data", 1000, offset=8000) == data[8000:]
    for flight in flights:
        await bench.mail()
        await bench.complete()
        assert (await flight.result()).status == nvme.SUCCESS

    corrupt = bench.send(fabrics(0, CONNECT, data[:1024], fetch_result=fabric.FETCH_CORRUPT))
    await bench.mail()
    await bench.operate("FETCH")
    assert (await corrupt.result()).status == nvme.TRANSIENT_TRANSPORT_ERROR
    await bench.operate("COMPLETE")
    await bench.check_at_rest()


@scenario
async def fabrics_commands_on_an_io_queue_reach_the_daemon(dut):
    bench = await Bench.create(dut)
    await bench.connect([0], [0])
    flights = [
        bench.send(fabrics(0, PROPERTY_GET)),
        bench.send(fabrics(0, CONNECT, b"data", in_capsule=True)),
    ]
    await bench.run([Command(0, nvme.READ, length=512)])
    for _ in flights:
        item = await bench.mail()
        assert item.has_data == (item.sqe.nsid == CONNECT)
        await bench.complete(status=0x400C)
    assert [(await flight.result()).status for flight in flights] == [0x400C] * 2
    await bench.check_at_rest()


@scenario
async def a_parked_command_holds_nothing(dut):
    bench = await Bench.create(dut)
    await bench.set_queue(9, "ADMIN")
    flight = bench.send(Command(9, nvme.ASYNC_EVENT))
    item = await bench.mail()
    await bench.operate("PARK")
    await bench.check_at_rest()
    await bench.run([Command(9, nvme.KEEP_ALIVE)])
    assert not flight.answered.is_set()

    await bench.regs.write("reply", status=0, cid=item.sqe.cid)
    await bench.regs.write("reply_dw0", 0x040002)
    await bench.operate("ANSWER", 9)
    cqe = await flight.result()
    assert (cqe.status, cqe.dw0, cqe.sqhd) == (0, 0x040002, 2)
    await bench.operate("ANSWER", 9)
    await bench.operate("ANSWER", 10)
    await bench.check_at_rest()


@scenario
async def keep_alive_needs_no_daemon(dut):
    bench = await Bench.create(dut)
    for conn in range(4):
        await bench.set_queue(conn, "ADMIN", size=32)
        for _ in range(2):
            bench.send(Command(conn, nvme.IDENTIFY, length=128 * 1024))
    await bench.settle()
    assert await bench.regs.read("daemon_read_pages") == 24
    for conn in range(4):
        completions = await bench.run([Command(conn, nvme.KEEP_ALIVE)] * 3)
        assert [cqe.status for cqe in completions] == [nvme.SUCCESS] * 3
    for _ in range(8):
        await bench.mail()
        await bench.complete()
    await bench.check_at_rest()


@scenario
async def an_overflow_is_reported_and_stops_only_its_queue(dut):
    bench = await Bench.create(dut)
    await bench.connect([1], [0])
    await bench.set_queue(5, size=4)
    bench.ssds[0].close()
    flights = [bench.send(Command(5, nvme.FLUSH)) for _ in range(4)]
    await bench.settle()
    assert not dut.irq_o.value
    flights.append(bench.send(Command(5, nvme.WRITE, length=512, in_capsule=True)))
    await bench.settle()
    assert dut.irq_o.value
    assert await bench.regs.fields("halt") == {"valid": 1, "conn": 5}
    assert (await bench.halted(5), (await bench.queue_status(5)).in_flight) == ("OVERFLOW", 4)
    await bench.operate("CLEAR_HALT")
    bench.ssds[0].open()
    await bench.check_at_rest()
    assert not any(flight.answered.is_set() for flight in flights)

    await bench.set_queue(5, "OFF")
    await bench.set_queue(5, size=4)
    await bench.run([Command(conn, nvme.FLUSH) for conn in (1, 5, 5, 5, 5)])


@scenario
async def a_host_that_never_acknowledges_overflows(dut):
    bench = await Bench.create(dut)
    await bench.connect([], [None])
    await bench.set_queue(0, size=2)
    bench.hosts[0].close()
    for _ in range(2 * 2 + 8):
        await bench.run([Command(0, nvme.WRITE, length=512, in_capsule=True)])
    bench.send(Command(0, nvme.FLUSH))
    await bench.settle()
    assert await bench.halted(0) == "OVERFLOW"


@scenario
async def teardown_returns_everything_and_sends_nothing(dut):
    bench = await Bench.create(dut, stall=0.2, move_data=False)
    await bench.connect([0], [0, None])
    await bench.set_queue(1, "ADMIN")
    bench.hosts[0].close()
    bench.ssds[0].close()
    for i in range(20):
        bench.send(Command(0, nvme.READ, 2, 0, 64, 32768))
        bench.send(Command(0, nvme.READ, 1, 0, 64, 32768))
        broken = fabric.FETCH_BROKEN if i % 2 else fabric.FETCH_OK
        bench.send(Command(0, nvme.WRITE, 1, 0, 64, 32768, fetch_result=broken))
        bench.send(Command(0, nvme.WRITE, 1, length=512, in_capsule=True))
        bench.send(Command(0, nvme.FLUSH, 1))
    bench.send(Command(1, nvme.IDENTIFY, length=4096))
    await bench.settle()
    assert (await bench.queue_status(0)).in_flight == 100
    assert await bench.in_flight("NAMESPACE", 0) == 80
    assert await bench.in_flight("SSD", 0) == bench.at_ssd[0] > 20

    await bench.set_queue(0, "OFF")
    await bench.set_queue(1, "OFF")
    await bench.set_queue(2)
    bench.send(Command(0, nvme.READ, length=512))
    bench.send(Command(0, nvme.WRITE, length=512, in_capsule=True))
    bench.send(Command(2, nvme.WRITE, length=512, in_capsule=True, discard=True))
    bench.hosts[0].open()
    bench.ssds[0].open()
    await bench.complete(data=b"late")
    await bench.check_at_rest()
    assert await bench.regs.read("commands_dropped") == 3


def test_target_daemon():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
