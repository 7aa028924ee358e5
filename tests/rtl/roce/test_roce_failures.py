"""Bad packets, and the end of a queue pair: it gives back all that it held, and harms no other."""

import random
from dataclasses import replace

import cocotb
from roce_bench import CLOSE, Bench, run_scenarios, scenario
from roce_packets import RETH, RNR_DELAY_US, Op, Packet, Syndrome, aeth
from roce_queue_pair import TIMEOUT_US

MTU = 256
COMMAND = bytes(64)


def test_roce_failures():
    run_scenarios(__file__)


async def check_ended(bench, host, cause=None):
    """The queue pair holds nothing, answers later operations, and stays silent."""
    await bench.settle()
    assert await bench.failures() == ([(host.conn, cause)] if cause else [])
    state = await bench.state(host)
    assert not state.open and not state.busy
    assert not bench.target.slots_out and not bench.target.open_ops
    bench.hosts.remove(host)
    host.from_bridge.take()
    target, received = bench.target, len(bench.target.received[host.conn])
    host.to_bridge.fault = None
    host.requester.go_back()
    target.start(target.fabric.OP_FETCH, host.conn, 0, length=8)
    target.start(target.fabric.OP_SEND, host.conn, 0, length=8, data=bytes(8))
    target.start(target.fabric.OP_RESPOND, host.conn, 0)
    await bench.succeed()
    assert target.fetches[-1][0] == target.fabric.FETCH_BROKEN
    assert not host.from_bridge.take() and len(target.received[host.conn]) == received


async def load(bench, host):
    """Leave it with half a Read, a Read beyond the depth, Sends, and half a message with a slot."""
    host.to_bridge.lose("READ_RESPONSE_MIDDLE", "READ_RESPONSE_LAST", "ACK", "SEND_LAST")
    host.keyed_write(600)
    host.keyed_read(600)
    host.flush()
    host.keyed_write(8)
    host.keyed_read(8)
    host.inline_write(300)
    await bench.settle()
    assert len(bench.target.open_ops) == 5 and len(bench.target.slots_out) == 1


def exercise(host):
    host.inline_write(300)
    host.keyed_read(300)
    host.keyed_write(300)


@scenario
async def a_wrong_packet_is_dropped_and_counted(dut):
    bench = await Bench.create(dut)
    host = await bench.connect()
    path, packet = host.path, Packet(Op.SEND_ONLY, host.requester.psn(0), COMMAND, ackreq=True)
    cases = [
        (bench.net, "port[0].rx_bad_icrc", path, packet, {"icrc": 1}),
        (bench.net, "unknown_qp", replace(path, bridge_qp=path.bridge_qp ^ 1 << 23), packet, {}),
        (bench.net, "unknown_qp", replace(path, bridge_qp=0), packet, {}),
        (bench.net, "unknown_qp", replace(path, host_ip="192.0.2.9"), packet, {}),
        (bench.net, "unknown_qp", replace(path, bridge_ip="192.0.2.9"), packet, {}),
        (bench.net, "unknown_qp", replace(path, vid=5), packet, {}),
        (bench.net, "unknown_qp", replace(path, port=1), packet, {}),
        (bench.roce, "bad_headers", path, packet, {"pkey": 0x8001}),
        (bench.roce, "bad_headers", path, packet, {"version": 1}),
        (bench.roce, "bad_headers", path, replace(packet, opcode=Op.UC_SEND_ONLY), {}),
        (bench.roce, "bad_headers", path, replace(packet, opcode=Op.UD_SEND_ONLY), {}),
        (bench.roce, "bad_headers", path, Packet(Op.ACKNOWLEDGE, host.responder.psn(0)), {}),
    ]
    for block, counter, wrong_path, wrong_packet, overrides in cases:
        before = await block.read(counter)
        bench.inject(wrong_path, wrong_packet, **overrides)
        await bench.settle()
        assert await block.read(counter) == before + 1, (wrong_path, wrong_packet, overrides)
        assert not host.from_bridge.take() and not bench.target.received[host.conn]
        assert not (await bench.net.fields("rx_frame")).valid
    exercise(host)
    await bench.succeed()


async def check_refused(bench, packets, syndrome, cause, **options):
    """The last of these requests gets a NAK that ends its queue pair, after a good command."""
    bench.dut._log.info("%s", [(opcode.name, len(body)) for opcode, body in packets])
    host = await bench.connect(MTU, **options)
    host.flush()
    await bench.succeed()
    for opcode, body in packets:
        host.requester.send_packet(opcode, body)
    await bench.settle()
    nak = host.requester.fatal_nak
    assert nak and (nak.syndrome, nak.psn) == (syndrome, host.requester.packets[-1].psn)
    assert len(bench.target.received[host.conn]) == 1
    await check_ended(bench, host, cause)


@scenario
async def the_bridge_exposes_no_memory(dut):
    bench = await Bench.create(dut)
    atomic = bytes(28)
    for request in (
        (Op.READ_REQUEST, RETH.pack(0, 0, 64)),
        (Op.WRITE_ONLY, RETH.pack(0, 0, 64) + bytes(64)),
        (Op.WRITE_FIRST, RETH.pack(0, 0, 2 * MTU) + bytes(MTU)),
        (Op.COMPARE_SWAP, atomic),
        (Op.FETCH_ADD, atomic),
    ):
        await check_refused(bench, [request], Syndrome.REMOTE_ACCESS, "ACCESS")


@scenario
async def an_invalid_request_ends_its_queue_pair(dut):
    bench = await Bench.create(dut)
    first, middle = (Op.SEND_FIRST, bytes(MTU)), (Op.SEND_MIDDLE, bytes(MTU))
    for packets in (
        [middle],
        [(Op.SEND_LAST, COMMAND)],
        [first, first],
        [first, (Op.SEND_ONLY, COMMAND)],
        [(Op.SEND_FIRST, bytes(MTU - 4))],
        [first, (Op.SEND_MIDDLE, bytes(MTU + 4))],
        [first, (Op.SEND_LAST, bytes(MTU + 4))],
        [(Op.SEND_ONLY, bytes(MTU + 4))],
        [(Op.SEND_ONLY, COMMAND[:-1])],
        [(Op.SEND_ONLY, b"")],
        [(Op.RESERVED, COMMAND)],
        [first, *[middle] * 15, (Op.SEND_LAST, COMMAND + b"x")],
    ):
        await check_refused(bench, packets, Syndrome.INVALID_REQUEST, "INVALID_REQUEST")
    over_8k = [first, *[middle] * 31, (Op.SEND_LAST, COMMAND + b"x")]
    await check_refused(bench, over_8k, Syndrome.INVALID_REQUEST, "INVALID_REQUEST", io=False)


@scenario
async def a_fatal_nak_ends_only_its_queue_pair(dut):
    bench = await Bench.create(dut)
    other = await bench.connect()
    for syndrome, cause in (
        (Syndrome.REMOTE_ACCESS, "REMOTE_ACCESS"),
        (Syndrome.INVALID_REQUEST, "REMOTE_INVALID_REQUEST"),
        (Syndrome.REMOTE_OPERATION, "REMOTE_OPERATION"),
    ):
        host = await bench.connect(MTU, read_depth=1)
        await load(bench, host)
        exercise(other)
        host.to_bridge.carry(Packet(Op.ACKNOWLEDGE, host.responder.psn(1), aeth(syndrome, 0)))
        await check_ended(bench, host, cause)
    assert bench.target.discards == 3


@scenario
async def a_bad_read_response_ends_its_queue_pair(dut):
    bench = await Bench.create(dut)
    for submit, length, opcode, payload in (
        ("keyed_write", 8, Op.READ_RESPONSE_ONLY, 4),
        ("keyed_write", 8, Op.READ_RESPONSE_ONLY, 12),
        ("keyed_write", 600, Op.READ_RESPONSE_FIRST, MTU - 4),
        ("keyed_write", 600, Op.READ_RESPONSE_ONLY, 600),
        ("keyed_read", 8, Op.READ_RESPONSE_ONLY, 8),
    ):
        host = await bench.connect(MTU)
        host.from_bridge.lose("READ_REQUEST", "WRITE_ONLY", "SEND_ONLY_WITH_INVALIDATE")
        getattr(host, submit)(length)
        await bench.settle()
        body = aeth(Syndrome.ACK, 1) + bytes(payload)
        host.to_bridge.carry(Packet(opcode, host.responder.psn(0), body))
        await check_ended(bench, host, "BAD_RESPONSE")
    assert {result for result, _ in bench.target.fetches} == {bench.target.fabric.FETCH_BROKEN}


@scenario
@cocotb.parametrize(retries=[0, 3])
async def exhausted_retries_end_only_their_queue_pair(dut, retries):
    bench = await Bench.create(dut)
    host, other = await bench.connect(MTU, read_depth=1, retries=retries), await bench.connect()
    await load(bench, host)
    host.to_bridge.lose()
    for _ in range(retries + 1):
        assert (await bench.state(host)).open
        exercise(other)
        await bench.wait(TIMEOUT_US + 1)
    assert len(host.from_bridge.take("READ_REQUEST")) == retries + 1
    await check_ended(bench, host, "RETRIES")


@scenario
async def sequence_naks_use_up_retries_too(dut):
    bench = await Bench.create(dut)
    host = await bench.connect(retries=2)
    host.from_bridge.lose("SEND_ONLY")
    host.flush()
    for _ in range(3):
        await bench.settle()
        host.responder.nak(Syndrome.SEQUENCE_NAK)
    await bench.settle()
    assert len(host.from_bridge.take("SEND_ONLY")) == 3
    await check_ended(bench, host, "RETRIES")


@scenario
async def exhausted_rnr_retries_end_the_queue_pair(dut):
    bench = await Bench.create(dut)
    host = await bench.connect(rnr_retries=2)
    host.responder.refusals = 9
    host.flush()
    for _ in range(2):
        await bench.wait(2 * RNR_DELAY_US[1])
    assert len(host.from_bridge.take("SEND_ONLY")) == 3
    await check_ended(bench, host, "RNR_RETRIES")


@scenario
async def closing_gives_all_back_and_the_number_can_be_used_again(dut):
    bench = await Bench.create(dut)
    host, other = await bench.connect(MTU, read_depth=1), await bench.connect()
    await load(bench, host)
    exercise(other)
    host.from_bridge.take()
    state = await bench.state(host, CLOSE)
    assert state.open and state.busy
    assert not (await bench.state(host, CLOSE)).open
    await bench.wait(TIMEOUT_US + 1)
    assert not host.from_bridge.take()
    await check_ended(bench, host)
    assert bench.target.discards == 1

    bench.target.received[host.conn].clear()
    exercise(await bench.connect(512, read_depth=1, conn=host.conn))
    await bench.succeed()


@scenario
async def closing_at_any_moment_answers_every_operation_once(dut):
    bench = await Bench.create(dut)
    other = await bench.connect()
    for delay in range(0, 480, 40):
        host = await bench.connect(1024, read_depth=2)
        host.inline_write(2048)
        host.keyed_read(8192)
        host.keyed_write(4096)
        host.inline_write(4096)
        host.keyed_write(8)
        other.keyed_read(300)
        await bench.cycles(delay + random.randint(1, 40))
        await bench.state(host, CLOSE)
        await check_ended(bench, host)
