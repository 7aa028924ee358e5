"""Damaged NVMe/TCP streams give back every slot and fetch, and touch no other connection."""

import random

from nvme_tcp_bench import Bench
from test_nvme_tcp import BOTH, DIGESTS, capsule, h2c

from cocotb_runner import run
from fuzzing import ROUNDS, check_writes, fuzz_run, lasting, take_back_slots
from support import fuzz

CONNS, FETCH_BYTES, PAGE = 16, 192, 4096  # The first connection of a round is not damaged.


@fuzz.rounds(2, 60)
def test_nvme_tcp_fuzz(rounds):
    run("nvme_tcp_harness", __file__, sources=["nvme_tcp_harness.sv"], env=lasting(rounds))


@fuzz_run
async def damaged_streams(dut):
    bench, faults = await Bench.create(dut), 0
    for first in range(0, ROUNDS * CONNS, CONNS):
        conns, slots = range(first, first + CONNS), list(bench.slots[0])
        data, inline = random.randbytes(FETCH_BYTES), [b"", random.randbytes(68), b"", b"last"]
        streams, guarded = {}, {first}
        for conn in conns:
            await bench.open(conn, digests := random.choice(DIGESTS))
            r2t = await bench.fetch(conn, conn, 9, FETCH_BYTES)
            await bench.pull(conn, ("ACKED", len(r2t)))
            sent = [capsule(cid, each, digests) for cid, each in enumerate(inline)]
            sent[2:2] = h2c(r2t, 0, data[:60], digests), h2c(r2t, 60, data[60:], digests)
            if conn != first:
                sent = fuzz.one_damaged(sent, random, random.choice((8, 24, 48)))
            streams[conn] = b"".join(sent)
            guarded |= {conn} if digests == BOTH else set()
        bench.interleave(streams, 200)
        for conn in conns:
            bench.deliver(conn, b"", closed=1)
        await bench.settle()

        at_fault = [conn for conn, *_ in await bench.faults()]
        assert len(set(at_fault)) == len(at_fault) and set(at_fault) <= set(conns[1:])
        faults += len(at_fault)
        fetched = bench.fetched.take()
        assert sorted(each.tag for each in fetched) == list(conns)
        whole = {each.tag for each in fetched if each.result == bench.fabric.FETCH_OK}
        assert first in whole
        assert all(bench.to_ssd[tag][:FETCH_BYTES] == data for tag in whole & guarded)
        cmds = bench.cmds.take()
        good = [cmd for cmd in cmds if not cmd.discard and not cmd.status.sc]
        assert [cmd.sqe.cid for cmd in good if cmd.conn == first] == [*range(len(inline))]
        for cmd in (cmd for cmd in good if cmd.conn in guarded):
            assert bench.inline_data(cmd) == inline[cmd.sqe.cid]
        take_back_slots(bench, cmds, slots)
        check_writes(bench, dict.fromkeys(conns, FETCH_BYTES) | dict.fromkeys(slots, PAGE))
    assert faults > ROUNDS
