"""I/O commands: every kind and every refusal, and how fast they pass."""

import random
from collections import Counter

import cocotb
import target_model as nvme
from target_bench import Bench, fabric, now
from target_model import Command, Mapping, Namespace, discard_ranges

from cocotb_runner import run

scenario = cocotb.test(timeout_time=1, timeout_unit="ms")

SLICE = 1000
NAMESPACES = {
    0: Namespace(ssd=0, offset=64, size=SLICE),
    1: Namespace(ssd=0, offset=64 + SLICE, size=SLICE),
    2: Namespace(ssd=31, offset=1 << 46, size=1 << 47, block=4096),
    3: Namespace(ssd=None),
    4: Namespace(ssd=5, max_pages=2, optional=()),
    5: Namespace(ssd=0, offset=64, size=SLICE),
    63: Namespace(ssd=0),
    64: Namespace(ssd=1),
    200: Namespace(ssd=0, offset=64 + SLICE, size=SLICE),
    255: Namespace(ssd=6, enabled=False),
}
MAP = {
    1: Mapping(0),
    2: Mapping(1),
    3: Mapping(2),
    4: Mapping(3),
    5: Mapping(4),
    6: Mapping(255),
    7: Mapping(5, "READ_ONLY"),
    8: Mapping(63, "INACCESSIBLE"),
    4420: Mapping(64, "WRITES_RESERVED"),
    0xFFFF_FFFE: Mapping(200),
}


async def mapped(dut, **options):
    """Connections 0 and 1023 belong to a controller that has MAP, 7 to one that has nothing."""
    bench = await Bench.create(dut, **options)
    for index, ns in NAMESPACES.items():
        await bench.set_namespace(index, ns)
    for nsid, mapping in MAP.items():
        await bench.set_map(1023, nsid, mapping)
    await bench.set_queue(0, controller=1023, size=33)
    await bench.set_queue(1023, controller=1023, no_sqhd=True)
    await bench.set_queue(7, controller=1022)
    return bench


def random_command(conn):
    """Return a command that is usually good, and otherwise just over some line."""

    def rarely(odd, usual):
        return random.choice(odd) if random.random() < 0.06 else usual

    usual = random.choice([1, 2, 3, 4, 5, 7, 4420, 0xFFFF_FFFE])
    nsid = rarely([0, 6, 8, 9, 0x101, 0x8000_0001, 0x7FFF_FFFE], usual)
    ns = NAMESPACES[MAP[nsid].ns if nsid in MAP else 0]
    known = [nvme.READ, nvme.WRITE] * 2 + [nvme.FLUSH, nvme.COMPARE, nvme.WRITE_ZEROES, nvme.DSM]
    opc = rarely([0x04, 0x0C, nvme.KEEP_ALIVE, 0x82], random.choice(known))
    most = ns.max_pages * 4096 // ns.block
    blocks = rarely([most + 1, 65536], random.choice([1, 1, 2, most, random.randint(1, most)]))

    def place(blocks):
        last = max(ns.size - blocks, 0)
        outside = [last + 1, ns.size + 1, 1 << 48, (1 << 64) - blocks, (1 << 64) - 1]
        return rarely(outside, random.choice([0, last, random.randint(0, last)]))

    if opc == nvme.DSM:
        ranges = [(place(n), n) for n in random.choices(range(1, 900), k=random.randint(1, 5))]
        exact = 16 * len(ranges)
        length = rarely([exact - 4, exact + 2, 4100], random.choice([exact, 4096]))
        command = discard_ranges(conn, nsid, ranges, length)
    else:
        length = blocks * ns.block if opc in (nvme.READ, nvme.WRITE, nvme.COMPARE) else 0
        length = rarely([length + 4, length // 2, length + (1 << 18)], length) % (1 << 24)
        command = Command(conn, opc, nsid, place(blocks), blocks, length)
        command.flags = random.getrandbits(16)
    command.in_capsule = 0 < length <= 4096 and random.random() < (0.5 if opc & 1 else 0.1)
    command.fuse = rarely([0, 1, 2], 0)
    command.transport_status = rarely([0, 0, nvme.TRANSIENT_TRANSPORT_ERROR], 0)
    command.fetch_result = rarely([fabric.FETCH_CORRUPT], fabric.FETCH_OK)
    return command


@scenario
async def random_commands_match_the_model(dut):
    bench = await mapped(dut, stall=0.3)
    await bench.set_limit(0, 3)
    outcomes = Counter()

    async def host(conn):
        for _ in range(25):
            command = random_command(conn)
            (cqe,) = await bench.run([command])
            outcomes[cqe.status or command.opc] += 1

    for task in [cocotb.start_soon(host(conn)) for conn in [0] * 24 + [1023] * 24 + [7]]:
        await task
    await bench.check_at_rest()

    done = {nvme.READ, nvme.WRITE, nvme.FLUSH, nvme.COMPARE, nvme.WRITE_ZEROES, nvme.DSM}
    assert set(outcomes) >= done | {
        nvme.INVALID_OPCODE,
        nvme.INVALID_FIELD,
        nvme.INVALID_NAMESPACE,
        nvme.SGL_LENGTH_INVALID,
        nvme.WRITE_PROTECTED,
        nvme.TRANSIENT_TRANSPORT_ERROR,
        nvme.LBA_OUT_OF_RANGE,
    }
    failed = sum(times for outcome, times in outcomes.items() if outcome not in done)
    assert await bench.regs.read("commands_failed") == failed
    assert await bench.regs.read("commands_accepted") == outcomes.total()


@scenario
async def a_slice_ends_where_its_neighbour_begins(dut):
    bench = await mapped(dut)
    inside = [(block, 1) for block in range(255)]
    cases = [
        (Command(0, nvme.WRITE, 1, SLICE - 1, 1, 512), nvme.SUCCESS),
        (Command(0, nvme.WRITE, 1, SLICE - 1, 2, 1024), nvme.LBA_OUT_OF_RANGE),
        (Command(0, nvme.WRITE_ZEROES, 1, 0, SLICE), nvme.SUCCESS),
        (Command(0, nvme.WRITE_ZEROES, 1, 0, SLICE + 1), nvme.LBA_OUT_OF_RANGE),
        (Command(0, nvme.READ, 2, (1 << 64) - 1, 2, 1024), nvme.LBA_OUT_OF_RANGE),
        (discard_ranges(0, 2, [(0, SLICE)], 4096, in_capsule=True), nvme.SUCCESS),
        (discard_ranges(0, 1, [*inside, (SLICE - 1, 1)]), nvme.SUCCESS),
        (discard_ranges(0, 1, [*inside, (SLICE - 1, 2)]), nvme.LBA_OUT_OF_RANGE),
        (discard_ranges(0, 2, [((1 << 64) - 1, 2)]), nvme.LBA_OUT_OF_RANGE),
        (discard_ranges(0, 2, [(1, 0xFFFFFFFF)]), nvme.LBA_OUT_OF_RANGE),
        (discard_ranges(0, 7, [(0, 1)]), nvme.WRITE_PROTECTED),
        (Command(0, nvme.WRITE_ZEROES, 7), nvme.WRITE_PROTECTED),
        (Command(0, nvme.READ, 8, length=512), 0x0302),
        (Command(0, nvme.READ, 1, length=512, in_capsule=True), nvme.SGL_TYPE_INVALID),
        (Command(0, nvme.WRITE_ZEROES, nvme.ALL_NAMESPACES), nvme.INVALID_NAMESPACE),
        (Command(7, nvme.READ, 1, length=512), nvme.INVALID_NAMESPACE),
    ]
    completions = await bench.run(command for command, _ in cases)
    assert [cqe.status for cqe in completions] == [status for _, status in cases]
    await bench.check_at_rest()


@scenario
async def an_ssd_error_sends_no_data(dut):
    bench = await mapped(dut)
    bench.ssd_status = 0x0281
    commands = [Command(0, opc, length=512) for opc in (nvme.READ, nvme.WRITE)]
    assert [cqe.status for cqe in await bench.run(commands)] == [0x0281] * 2
    await bench.check_at_rest()


@scenario
async def tables_read_back(dut):
    bench = await mapped(dut)
    regs = bench.regs
    await bench.operate("LOAD_QUEUE", 0)
    queue = {"state": 3, "no_sqhd": 0, "port": 0, "size": 33, "controller": 1023}
    assert await regs.fields("queue") == queue
    assert await regs.read("queue_id") == 0x100

    for controller, ns, bits in (1023, 7, 0x3F), (1022, 1, 0), (1023, 224, 1 << 31), (1023, 95, 1):
        await bench.operate("LOAD_MAP", controller, ns)
        assert await regs.read("visible") == bits

    await bench.operate("LOAD_NAMESPACE", 2)
    ns = await regs.fields("ns")
    assert (ns.enabled, ns.ssd, ns.block_4k, ns.max_pages, ns.dsm) == (1, 31, 1, 32, 1)
    assert (await regs.read("ns_offset_high"), await regs.read("ns_size_high")) == (
        1 << 14,
        1 << 15,
    )
    await bench.set_limit(9, 77)
    await bench.operate("LOAD_SSD", 31)
    assert await regs.read("ssd_limit") == 1023


@scenario
async def a_small_command_takes_eight_cycles(dut):
    bench = await Bench.create(dut, move_data=False)
    await bench.connect(range(8), [0, None])
    kinds = {
        "read": (nvme.READ, 1, False),
        "null read": (nvme.READ, 2, False),
        "in-capsule write": (nvme.WRITE, 1, True),
        "solicited write": (nvme.WRITE, 1, False),
    }
    for name, (opc, nsid, in_capsule) in kinds.items():
        for conns in (1, 8):
            await bench.run(
                Command(i % conns, opc, nsid, 0, 8, 4096, in_capsule=in_capsule) for i in range(120)
            )
            pace = (bench.op_times[-1] - bench.op_times[-120]) / 119
            dut._log.info(f"{name}, {conns} connection(s): {pace:.1f} cycles a command")
            assert pace <= 8
            await bench.settle()


@scenario
async def a_backlog_on_one_connection_drains_at_full_pace(dut):
    bench = await Bench.create(dut, move_data=False)
    await bench.connect([0], [0])
    bench.ssds[0].close()
    flights = [bench.send(Command(0, nvme.READ, 1, 0, 32, 16384)) for _ in range(128)]
    await bench.settle()
    assert bench.at_ssd[0] == 64
    bench.ssds[0].open()
    for flight in flights:
        await flight.result()
    assert (bench.op_times[-1] - bench.op_times[0]) / 127 <= 12


@scenario
async def latency_of_a_read(dut):
    bench = await Bench.create(dut, move_data=False)
    await bench.connect([0], [0])
    flight = bench.send(Command(0, nvme.READ, 1, 0, 8, 4096))
    await bench.cmd.drain()
    accepted = now()
    await flight.result()
    to_submit = bench.submit_times[0] - accepted
    to_op = bench.op_times[0] - bench.complete_times[0]
    dut._log.info(f"{to_submit} cycles to the submission, {to_op} from the completion")
    assert to_submit <= 40
    assert to_op <= 12


def test_target_io():
    run("target_with_buffer", __file__, sources=["target_with_buffer.sv"])
