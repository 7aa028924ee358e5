"""What the fuzz runs on RTL share. A hang ends as a time-out in simulated time."""

import os

import cocotb

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
fuzz_run = cocotb.test(timeout_time=ROUNDS, timeout_unit="ms")


def lasting(rounds):
    return {"FUZZ_ROUNDS": str(rounds)}


def take_back_slots(bench, cmds, slots):
    """On a FramerBench, each of these slots is either still on offer or has come back once."""
    returned = [cmd.tag for cmd in cmds if cmd.has_slot]
    assert sorted([*bench.slots[0], *returned]) == sorted(slots)
    bench.slots[0].extend(returned)


def check_writes(bench, room):
    """On a FramerBench, nothing was written but to the first `room[tag]` bytes of a tag."""
    for tag, pages in bench.to_ssd.items():
        assert not pages[room[tag] :].strip(b"\0"), f"a write beyond the end of tag {tag}"
    bench.to_ssd.clear()
