"""A queue pair that gets damaged packets gives back all that it held, and harms no other."""

import random
from dataclasses import replace
from types import SimpleNamespace

from roce_bench import CLOSE, Bench
from roce_packets import CNP_BODY, PSNS, Op, Packet, Path, Syndrome, aeth, split
from test_roce_failures import MTU, exercise

from cocotb_runner import run
from fuzzing import ROUNDS, fuzz_run, lasting
from support import fuzz

FETCH_BYTES, BYSTANDER = 600, 1023


@fuzz.rounds(12, 300)
def test_roce_fuzz(rounds):
    run("roce_harness", __file__, sources=["roce_harness.sv"], env=lasting(rounds))


def right_packets(host_psn, bridge_psn):
    """Two commands, and the answers to a Read and then a Send."""
    sends = split("SEND", random.randbytes(64), MTU) + split("SEND", random.randbytes(600), MTU)
    answers = [
        (opcode, part if opcode == Op.READ_RESPONSE_MIDDLE else aeth(Syndrome.ACK, 1) + part)
        for opcode, part in split("READ_RESPONSE", random.randbytes(FETCH_BYTES), MTU)
    ]
    answers.append((Op.ACKNOWLEDGE, aeth(Syndrome.ACK, 2)))
    halves = [
        [Packet(opcode, (psn + at) % PSNS, body, True) for at, (opcode, body) in enumerate(half)]
        for psn, half in ((host_psn, sends), (bridge_psn, answers))
    ]
    random.shuffle(halves)
    return [*halves[0], Packet(Op.CNP, 0, CNP_BODY), *halves[1]]


def damaged(packet):
    """The frame gets a right ICRC, so the damage reaches the parsers."""
    step = random.choice((-2, -1, 1, 2, PSNS // 2, random.randrange(PSNS)))
    return random.choice(
        [
            replace(packet, opcode=random.choice((*Op, random.randrange(256)))),
            replace(packet, psn=(packet.psn + step) % PSNS),
            replace(packet, body=fuzz.damaged(packet.body, random, 4)),
            replace(packet, body=random.randbytes(random.randrange(2 * MTU))),
            replace(packet, opcode=Op.ACKNOWLEDGE, body=aeth(random.randrange(256), 1)),
        ]
    )


@fuzz_run
async def damaged_packets(dut):
    bench, failures = await Bench.create(dut), 0
    target, bystander = bench.target, await bench.connect(conn=BYSTANDER)
    for conn in range(ROUNDS):
        path = Path(host_qp=2 + conn, bridge_qp=2 + conn)
        psns = {name: PSNS - random.randint(1, 6) for name in ("host_psn", "bridge_psn")}
        await bench.open(conn, path, lambda _: None, mtu=MTU, **psns)
        target.start(target.fabric.OP_FETCH, conn, 0, length=FETCH_BYTES)
        target.start(target.fabric.OP_RESPOND, conn, 0)
        await bench.settle()

        target.serves = False  # It cannot execute noise.
        exercise(bystander)
        for packet in right_packets(**psns):
            if random.random() < 0.3:
                bench.inject(path, damaged(packet))
            if random.random() < 0.9:
                bench.inject(path, packet)
        await bench.settle()
        ended = [each for each, _ in await bench.failures()]
        assert ended in ([], [conn])
        failures += len(ended)

        victim = SimpleNamespace(conn=conn)
        await bench.state(victim, CLOSE)
        target.waiting = [each for each in target.waiting if each[0].conn == BYSTANDER]
        target.serve()
        await bench.succeed()
        assert not (await bench.state(victim)).busy
    assert 0 < failures < ROUNDS
