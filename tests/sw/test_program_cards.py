"""`bridgectl program` in peer mode: a card may have two functions, and a daemon other cards."""

from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from nvbridge.api.results import CoreStatus
from nvbridge.base.errors import BridgeError
from nvbridge.hw import registers
from nvbridge.hw.bus import slots, vfio
from nvbridge.hw.bus.keeper import Holder
from nvbridge.wire import pci
from nvbridge_tools.cli.programming import command, sharing
from sysfs import CARD, OTHER
from test_keepers import give, is_held
from test_program import BIND, HOST, ROOT_PORT, Bench

TWIN = "0000:03:00.0"
GROUPS, CARD_IDS = {CARD: 7, OTHER: 8, TWIN: 9}, {CARD: 0xA, TWIN: 0xA, OTHER: 0xB}
OFF = ["unbind", "driver_override", "remove"]
CHOICE = "--card", CARD, "--cable", "A1"


class PeerBench(Bench):
    """CARD and TWIN are one card, whose second link is slow to train. It is also the daemon."""

    def __init__(self, root, monkeypatch):
        super().__init__(root, monkeypatch, Path("absent.sock"))
        self.add(TWIN, driver="vfio-pci")
        self.connections, self._monkeypatch = [], monkeypatch

    def add(self, address=CARD, **options):
        device = super().add(address, **{"group": GROUPS.get(address)} | options)
        (device / "config").write_bytes(bytes(pci.Offset.BAR0 + 8) + b"\x0c" + bytes(39))
        return device

    def write(self, path, text):
        if path.name != "rescan":
            return super().write(path, text)
        self.writes.append("rescan")
        return self.add(TWIN) if slots.Slot(CARD).path.exists() else self.add(under=ROOT_PORT)

    def open_card(self, slot, *_):
        with super().open_card() as bus:
            read, version = bus.read, registers.Registers(None).mgmt.version.address
            bus.read = lambda at: (read(at) or 0) | registers.VERSION_MINOR * (at == version)
            bus.read_block = lambda _, size: CARD_IDS[slot.address].to_bytes(size, "little")
            return nullcontext(bus)

    def serve_three_cores(self):
        self.add(OTHER, driver="vfio-pci")
        self._monkeypatch.setattr(command.daemons, "listening_pid", lambda _: 1)
        self._monkeypatch.setattr(sharing, "has_open", lambda *_: True)
        for module in command, sharing:
            self._monkeypatch.setattr(module, "Client", lambda _: self)

    def core_list(self):
        plain = {"problem": None, "connections": 0, "core_on_card": 0}
        return [
            CoreStatus(index=n, ports=(2 * n, 2 * n + 1), card_id=str(card), pcie=at, **plain)
            for n, (at, card) in enumerate(CARD_IDS.items())
        ]

    def core_release(self, addresses):
        self.writes.append(f"release {' '.join(addresses)}")

    def core_resume(self, addresses):
        self.writes.append(f"resume {' '.join(addresses)}")

    def call(self, method):
        assert method == "connection_list"
        return self.connections


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return PeerBench(tmp_path, monkeypatch)


def test_both_functions_of_the_only_card_go_and_come_back(bench):
    said = bench.program()
    assert bench.writes == [*OFF * 2, "load", "rescan", "rescan", *BIND * 2]
    assert f"{CARD} runs build" in said and f"{TWIN} runs build" in said


def test_without_a_daemon_the_cards_are_asked_which_functions_belong_together(bench):
    bench.add(OTHER)
    with pytest.raises(BridgeError, match="on different cards"):
        bench.program(*CHOICE, "--card", OTHER)
    bench.writes.clear()
    bench.program(*CHOICE)
    assert bench.writes.count("remove") == 2 and slots.Slot(OTHER).driver is None


def test_without_a_daemon_the_hosts_of_a_card_that_shares_the_ssds_need_force(bench, monkeypatch):
    bench.add(OTHER, driver="vfio-pci")
    monkeypatch.setattr(command.target, "connected_queues", lambda slot: slot.address == OTHER)
    names = (name for at in GROUPS for name in vfio._names(slots.Slot(at)))
    with closing(Holder(slots.Slot(CARD))) as holder:
        readers = give(holder, *names)
    bench.refuses(f"hosts are connected to {OTHER}, which shares", *CHOICE)
    assert all(map(is_held, readers))
    bench.program(*CHOICE, "--force")
    assert bench.writes_before_shutdown == [] and not any(map(is_held, readers))


def test_the_daemon_goes_on_with_its_other_card(bench):
    bench.serve_three_cores()
    bench.connections = [{"host": HOST, "port": 2}]
    bench.refuses("hosts are connected", *CHOICE)
    bench.connections = [{"host": HOST, "port": 4}]
    bench.program(*CHOICE)
    release, resume = (f"{verb} {CARD} {TWIN}" for verb in ("release", "resume"))
    steps = [*OFF * 2, "load", "rescan", "rescan"]
    assert bench.writes == [release, *steps, release, *BIND * 2, resume]
    assert bench.writes_before_shutdown is None


def test_the_daemon_may_have_the_card_again_after_a_failure(bench):
    bench.serve_three_cores()
    bench.fails = "load"
    with pytest.raises(BridgeError, match="may be blank"):
        bench.program(*CHOICE)
    assert bench.writes[-1] == f"resume {CARD} {TWIN}"
    bench.fails = None
    assert f"{TWIN} runs build" in bench.program(*CHOICE, "--force")
