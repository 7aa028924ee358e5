"""Damaged iWARP streams give back every slot and Read, and touch no other connection."""

import random

from iwarp_bench import Bench, capsule, cuts_in, shuffle_together

from cocotb_runner import run
from fuzzing import ROUNDS, check_writes, fuzz_run, lasting, take_back_slots
from support import fuzz

CONNS, READ_BYTES, PAGE = 12, 192, 4096  # The first connection of a round is not damaged.


@fuzz.rounds(3, 80)
def test_iwarp_fuzz(rounds):
    run("iwarp_harness", __file__, sources=["iwarp_harness.sv"], env=lasting(rounds))


@fuzz_run
async def damaged_streams(dut):
    bench, faults = await Bench.create(dut), 0
    for first in range(0, ROUNDS * CONNS, CONNS):
        conns, slots = range(first, first + CONNS), list(bench.slots[0])
        data, commands = random.randbytes(READ_BYTES), [capsule(), capsule(100), capsule(4)]
        peers, streams, guarded = [], {}, {first}
        for conn in conns:
            peers.append(peer := await bench.open(conn, crc=random.random() < 0.6))
            read = await bench.fetch(peer, conn, READ_BYTES)
            sends = [part for each in commands for part in peer.send(each, cuts_in(len(each), 1))]
            segments = shuffle_together(sends, peer.respond(read, data, cuts_in(READ_BYTES, 2)))
            if conn == first:
                streams[conn] = peer.frame(*segments)
            elif random.random() < 0.6:  # The length and the CRC fit the damage.
                streams[conn] = peer.frame(*fuzz.one_damaged([*map(bytes, segments)], random, 18))
            else:
                streams[conn] = b"".join(fuzz.one_damaged([*map(peer.frame, segments)], random, 20))
                guarded |= {conn} if peer.crc else set()
        bench.interleave(streams, 200)
        await bench.close(*peers)

        at_fault = [conn for conn, *_ in await bench.faults()]
        assert len(set(at_fault)) == len(at_fault) and set(at_fault) <= set(conns[1:])
        faults += len(at_fault)
        results = sorted(bench.results())
        assert [tag for tag, _ in results] == list(conns) and results[0] == (first, "OK")
        whole = {tag for tag, result in results if result == "OK"}
        assert all(bench.holds_only(tag, data) for tag in whole & guarded)
        cmds = bench.cmds.take()
        for conn in guarded:
            taken = [bench.message_of(cmd) for cmd in cmds if cmd.conn == conn and not cmd.discard]
            assert taken == (commands if conn == first else commands[: len(taken)])
        take_back_slots(bench, cmds, slots)
        check_writes(bench, dict.fromkeys(conns, READ_BYTES) | dict.fromkeys(slots, PAGE))
    assert faults > ROUNDS
