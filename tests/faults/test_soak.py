"""Random I/O of every kind over every transport, with a random fault in every round."""

import os
from collections import Counter
from functools import partial

import pytest

from nvbridge.base.timing import SECOND
from support import nvme
from support.host_faults import HOST_FAULTS, run_round
from support.rig import SSDS, TRANSPORTS, Rig

LOST_WRITES = 0x4280  # Write Fault, with Do Not Retry.
# With the fault that ends each, if it does not end by itself.
SSD_FAULTS = {
    **dict.fromkeys(("lost-command", "late-dma", "fatal", "completion-timeout", "link-down")),
    **dict.fromkeys(("poisoned-data", "poisoned-completion", "unknown-completion", "stray-dma")),
    **dict.fromkeys(("incomplete-data", "scattered-data")),
    "media-error": "clear",
    "power-loss": None,
}


def flush(rig, sessions):
    """Say of each session whether its Flush fails. A Write to a bad block has the same status."""
    before = [session.completions.get(str(LOST_WRITES), 0) for session in sessions]
    for session in sessions:
        session.do("run_one", opcode=nvme.FLUSH)
    rig.finish(sessions)
    after = (session.completions.get(str(LOST_WRITES), 0) for session in sessions)
    return [now - then for now, then in zip(after, before, strict=True)]


def strike_ssd(rig, _victims, ssd, kind):
    witness = rig.open(rig.random.choice(TRANSPORTS), 0, ssd=ssd)
    witness.do("run", commands=30)
    idle = rig.open(witness.transport, 0, ssd=ssd)
    rig.finish([witness, idle])
    witness.do("run_one", opcode=nvme.WRITE)
    rig.finish([witness])
    for session in rig.sessions[:-2]:
        session.do("run", commands=session.queues * session.depth)
    rig.pass_time(rig.random.randint(5, 60))
    rig.bus.command("fault", kind=kind, ssd=ssd)
    witness.do("run", commands=30)
    rig.finish(rig.sessions)
    if cure := SSD_FAULTS[kind]:
        rig.bus.command("fault", kind=cure, ssd=ssd)
    store = rig.store
    rig.until(lambda: not (store.bridge.ssds[ssd].problem or store.bridge.ssds[ssd].fault))
    rig.until(lambda: len(store.bridge.namespaces.exports) == SSDS)
    rig.pass_time(SECOND)
    *_, of_witness, of_idle = flush(rig, [each for each in rig.sessions if each.ssd == ssd])
    assert (of_witness, of_idle) == (kind == "power-loss", 0)
    assert flush(rig, [witness, idle]) == [0, 0]
    for session in (witness, idle):
        session.do("hang_up")
    return [witness, idle]


def completed(rig):
    return rig.completions.total() + sum(sum(each.completions.values()) for each in rig.sessions)


def soak(rig, commands, turns):
    """Faults are dealt like cards, so that none comes twice before all have come."""
    names, deck, struck = [*HOST_FAULTS, *SSD_FAULTS], [], Counter()
    while completed(rig) < commands or len(struck) < len(names):
        deck = deck or rig.random.sample(names, len(names))
        name, ssd = deck.pop(), rig.random.randrange(SSDS)
        struck[name] += 1
        print(name, flush=True)
        if name in HOST_FAULTS:
            run_round(rig, HOST_FAULTS[name], turns)
        else:
            run_round(rig, partial(strike_ssd, ssd=ssd, kind=name), turns, failing={ssd})
    rig.end_all()
    for ssd in range(SSDS):
        reader = rig.open(TRANSPORTS[ssd % len(TRANSPORTS)], 0, ssd=ssd, queues=1, depth=8)
        reader.do("read_everything")
        rig.finish([reader])
        assert not reader.has_ended and not reader.errors, reader
    rig.end_all()
    return struck


@pytest.mark.soak
def test_200_000_commands_with_every_fault():
    with Rig(int(os.environ.get("SEED", 1))) as rig:
        struck = soak(rig, 200_000, turns=24)
        print(struck, rig.completions, f"{rig.bus.now_us() / SECOND:.0f} simulated seconds")
        assert struck.keys() == {*HOST_FAULTS, *SSD_FAULTS}
        assert all(rig.completions[name, 0] > 20_000 for name in TRANSPORTS)


@pytest.mark.soak
def test_every_fault_with_tls():
    with Rig(int(os.environ.get("SEED", 1)), tls=True) as rig:
        soak(rig, 30_000, turns=4)
        tls = rig.core.registers.tls
        assert min(tls.records_sealed.read(), tls.records_opened.read()) > 3000
