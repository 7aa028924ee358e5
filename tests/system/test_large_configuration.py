"""However large the configuration is, a request does a bounded amount of work between steps."""

from dataclasses import replace
from random import Random

import pytest

from nvbridge.base.events import EventLog
from nvbridge.base.interleaving import Interleaving
from nvbridge.base.timing import SECOND
from nvbridge.config.migration import parse
from nvbridge.config.volumes import Extent
from nvbridge.daemon import dispatch
from nvbridge.daemon.statistics import Statistics
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import QUICK, LockstepCard

SUBSYSTEMS = 256
# Withdrawing every namespace cannot be split, and takes 6 posted writes for each.
MOST_ACCESSES = 8 * SUBSYSTEMS


class Counting(Interleaving):
    """Takes a step wherever the daemon may, and keeps the most accesses between two."""

    def __init__(self, card):
        self.most, self._card, self._mark = 0, card, card.life.count

    def note(self):
        count = self._card.life.count
        self.most, self._mark = max(self.most, count - self._mark), count

    def pause(self):
        self.note()
        self._card.step(0)
        self.note()


def subsystems(seed):
    random = Random(seed)

    def subsystem(number):
        device = {"kind": "ssd", "serial": "SIM0000"}
        place = {"device": device, "offset": 4096 * number, "size": 4096, "block_size": 512}
        names = {name: random.randbytes(16).hex() for name in ("uuid", "nguid")}
        settings = {"serial": "S", "allow_any_host": True, "listeners": [{}]}
        namespaces = [{"nsid": 1, "read_only": True, **place, **names}]
        return {"nqn": f"{SUBSYSTEM}{number}", "namespaces": namespaces, **settings}

    return [subsystem(number) for number in range(SUBSYSTEMS)]


@pytest.mark.soak
def test_the_card_is_served_throughout_the_longest_requests():
    with LockstepCard(ssds=1, keeps=True) as card:
        card.start_daemon(replace(QUICK, watch_us=SECOND, ssd_timeout_us=SECOND))
        store, nic = card.store, card.nic()
        methods = dispatch.handlers(store, Statistics(store), EventLog())
        store.bridge.interleaving = counting = Counting(card)
        ports = store.config.model_dump(mode="json")["ports"]
        for seed in 1, 2:
            methods["config_set"]({"config": {"ports": ports, "subsystems": subsystems(seed)}})
            while len(store.bridge.namespaces.exports) < SUBSYSTEMS:
                counting.pause()
        assert len(methods["io_stats"]({}).namespaces) == SUBSYSTEMS
        assert len(methods["subsystem_list"]({})) == SUBSYSTEMS
        counting.note()
        assert counting.most <= MOST_ACCESSES
        io = Controller(nic, f"{SUBSYSTEM}{SUBSYSTEMS - 1}").io_queue()
        assert io.ok(nvme.read(0, 4096)).data == bytes(4096)


def test_slices_are_checked_against_their_neighbours_only(monkeypatch):
    checks, overlaps = [], Extent.overlaps
    monkeypatch.setattr(Extent, "overlaps", lambda *two: checks.append(1) or overlaps(*two))
    shuffled = Random(1).sample(subsystems(1), SUBSYSTEMS)
    parse({"subsystems": shuffled})
    assert len(checks) <= 2 * SUBSYSTEMS
    for index, change in (0, {"size": 8192}), (100, {"offset": 512}), (-1, {"size": 1 << 20}):
        wrong = Random(index).sample(subsystems(1), SUBSYSTEMS)
        wrong[index]["namespaces"][0] |= change
        with pytest.raises(ValueError, match="the blocks overlap"):
            parse({"subsystems": wrong})
