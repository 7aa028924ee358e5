"""Several cards under one daemon's VFIO, on a made-up server and kernel, with a real holder."""

import asyncio
import os
import threading
import time
from contextlib import closing, contextmanager
from unittest.mock import MagicMock

import pytest
from typer.testing import CliRunner

from kernel import Kernel
from nvbridge.base.errors import BridgeError, BusyError, CardError
from nvbridge.base.scheduler import Scheduler
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.hw.bus import AllOnesError, bays, keeper, slots, vfio, vfio_cards
from nvbridge.hw.bus.slots import Slot
from nvbridge.hw.functions import ABSENT, Functions
from nvbridge.journal.adoption import is_running
from nvbridge.ssd.enumeration import Endpoint, Link, Location
from nvbridge.ssd.peer_port import PeerPort
from nvbridge_tools import shutdown
from nvbridge_tools.cli import card as card_commands
from server import Server
from sysfs import CARD, OTHER

THIRD, SSD, SSD_BAR = "0000:03:00.0", "0000:09:00.0", 0xE000_0000
GIB = 1 << 30


@pytest.fixture
def server(tmp_path, monkeypatch):
    server = Server(tmp_path, monkeypatch)
    server.add_card()
    server.add_other_card(2)
    bays.bind([Slot(server.add_ssd(9, "S0"))])
    server.set_bars(SSD, (SSD_BAR, 1 << 14))
    yield server
    keeper.release(Slot(THIRD))


@pytest.fixture
def kernel(server, monkeypatch):
    with closing(Kernel(monkeypatch)) as kernel:
        kernel.mgmt = {
            at: kernel.program(at, at_ + 1) for at_, at in enumerate((CARD, OTHER, THIRD))
        }
        yield kernel


@contextmanager
def daemon(*named, seats=()):
    chosen = vfio_cards.choose(named)
    with (
        closing(vfio.Devices(keeper.Holder(chosen[0]))) as devices,
        vfio_cards.open_cards(chosen, devices, takes_more=not named) as cards,
    ):
        functions = Functions(cards)
        functions.open_all(seats)
        functions.on_loss = MagicMock()
        yield functions


def start_ssd(functions, number=1):
    """Do what bring-up does to the server for one SSD."""
    port, scheduler = PeerPort(functions), Scheduler(functions.clock)
    for core in functions.live:  # Nothing here would end a fence, or answer as an SSD.
        core.registers.peer.status = MagicMock(read=lambda: MagicMock(fencing=0))
    port._enable = MagicMock()
    scheduler.finish(port.train(scheduler, BOARD))
    assert port.server.slots() == [Slot(SSD).routing_id]
    port.server.open(Slot(SSD).routing_id)
    port.admit(Endpoint(Location.of(Slot(SSD).routing_id), SSD_BAR, 0, Link(4, 4), ()), number)
    return port


def windows(*cards):
    return {Slot(at).bar(2).start + 4 * GIB: (at, vfio.BAR2_REGION, 4 * GIB) for at in cards}


def held():
    with closing(vfio.Devices(keeper.Holder(Slot(THIRD)))) as devices:
        return {each.address for each in devices}


def ctl(*arguments):
    return CliRunner().invoke(card_commands.app, arguments, catch_exceptions=False).stdout


def test_all_bound_cards_are_chosen_unless_some_are_named(server):
    server.add_other_card(3, driver=None)
    assert vfio_cards.choose([]) == [Slot(CARD), Slot(OTHER)]
    assert vfio_cards.choose(["03:00.0", "07:00.0", THIRD]) == [Slot(THIRD), Slot("0000:07:00.0")]
    for named in ([CARD, SSD], ["07:00.0"]):
        with pytest.raises(BridgeError, match=f"no card at .*{named[-1]}"):
            vfio_cards.choose(named)


def test_a_named_card_with_its_factory_design_costs_only_its_own_core(kernel):
    (Slot(CARD).path / "vendor").write_text("0x10ee\n")
    with daemon(CARD, OTHER) as functions:
        assert [each.address for each in functions.live] == [OTHER]
        assert "another design" in functions.problem(0)
    with pytest.raises(BridgeError, match="no card at"):
        vfio_cards.choose([CARD])


@pytest.mark.parametrize(
    "change",
    [lambda mgmt: mgmt.ssds.write(16), lambda mgmt: mgmt.transports.write(tls=1)],
    ids=["sizes", "tls"],
)
def test_a_card_of_another_build_does_not_oust_the_one_that_serves(kernel, change):
    with daemon() as functions:
        start_ssd(functions)
        functions.lose(functions.live[0], CardError("released"))
        functions.cards.close(CARD)
        while functions.cards._devices.is_closing(Slot(CARD)):
            time.sleep(0.01)
        seats = functions.seats
    change(kernel.mgmt[CARD])
    with daemon(seats=seats) as functions:
        assert [each.address for each in functions.live] == [OTHER]
        assert "other sizes" in functions.problem(0) and kernel.is_bus_master(OTHER)


def test_a_card_in_root_mode_is_only_served_alone(server):
    root = server.add_other_card(4, has_bar2=False)
    for named in ([], [root, CARD]):
        with pytest.raises(BridgeError, match=f"{root} is in root mode.*{CARD}.*daemon of its own"):
            vfio_cards.choose(named)
    assert vfio_cards.choose([root]) == [Slot(root)]


def test_an_ssd_reaches_its_window_on_each_core_and_each_core_its_doorbells(kernel):
    with daemon() as functions:
        assert not kernel.is_bus_master(CARD) and not kernel.is_bus_master(OTHER)
        port = start_ssd(functions)
        assert kernel.reach_of(SSD) == windows(CARD, OTHER)
        for card in CARD, OTHER:
            assert kernel.reach_of(card) == {SSD_BAR + 0x1000: (SSD, vfio.BAR0_REGION, 0x1000)}
            assert kernel.is_bus_master(card)
        port.server.close(Slot(SSD).routing_id)
        assert kernel.reach_of(CARD) == kernel.reach_of(OTHER) == {}


def test_any_cores_interrupt_wakes_the_daemon(kernel):
    def interrupt(card):
        kernel.mgmt[card].irq_enable.write(mask=1)
        kernel.mgmt[card].irq_status.write(net=1)
        os.eventfd_write(kernel.events[card], 1)

    with daemon() as functions:
        cards = functions.cards
        for card in CARD, OTHER:
            assert not cards.wait_for_interrupt(0)
            threading.Timer(0.02, interrupt, [card]).start()
            asyncio.run(asyncio.wait_for(cards.interrupt(), 60))
            assert cards.wait_for_interrupt(60 * SECOND)
            kernel.mgmt[card].irq_status.write(net=0)


def test_a_card_that_fails_is_let_go_and_opened_again_later(kernel, monkeypatch):
    with daemon() as functions:
        start_ssd(functions)
        cards, (first, _) = functions.cards, functions.live
        kernel.silence(CARD)
        assert cards.wait_for_interrupt(0)
        first.registers.mgmt.irq_status.read()
        assert first.is_lost
        cards.close(CARD)
        assert not kernel.is_bus_master(CARD) and not cards.wait_for_interrupt(0)
        start_ssd(functions)
        assert kernel.reach_of(SSD) == windows(OTHER) and cards.addresses() == [OTHER]

        monkeypatch.setattr(vfio_cards, "REOPEN_SECONDS", 0)
        cards._devices._closing[Slot(CARD)].join()
        assert cards.addresses() == [CARD, OTHER]
        config = Slot(CARD).path / "config"
        before = config.read_bytes()
        config.write_bytes(b"\xff" * len(before))
        kernel.program(CARD, 1)
        with pytest.raises(AllOnesError):  # Not opened, as the kernel would wait for its reset.
            cards.open(CARD)
        config.write_bytes(before)
        assert cards.open(CARD).server.has_lost_ssds
    assert held() == {OTHER, SSD}


def test_the_next_daemon_inherits_the_cards_that_served_and_no_other(server, kernel):
    with daemon() as functions:
        start_ssd(functions)
        server.add_other_card(3)
        assert functions.cards.addresses() == [CARD, OTHER, THIRD]
        assert functions.open(THIRD).number == 2
        functions.live[0].server.open(Slot(SSD).routing_id)  # The keeper is told again.
    with daemon() as functions:
        assert list(map(is_running, functions.live)) == [True, True, False]
        assert kernel.is_bus_master(CARD) and kernel.is_bus_master(OTHER)
        with pytest.raises(BusyError), daemon(THIRD):
            pass
    with daemon(OTHER) as functions:
        assert functions.cards.addresses() == [OTHER] and not kernel.is_bus_master(CARD)
    assert held() == {OTHER, SSD}


def test_the_holder_is_found_without_the_first_card(server, kernel):
    with daemon() as functions:
        start_ssd(functions)
        seats = functions.seats
    server.remove(CARD)
    with daemon(seats=seats) as functions:
        (only,) = functions.live
        assert (only.number, is_running(only), functions.problems) == (1, True, {0: ABSENT})


@pytest.mark.parametrize(
    "problem", ["all ones", "no BAR2 of 128 GiB", "other sizes", "claims to be"]
)
def test_a_card_that_is_unfit_at_the_start_costs_only_itself(server, kernel, problem):
    if problem == "all ones":
        kernel.silence(OTHER)
    elif problem == "other sizes":
        kernel.mgmt[OTHER].namespaces.write(5)
    elif problem == "claims to be":
        kernel.program(OTHER, card_id=1)
    else:
        server.set_bars(OTHER, (0xF000_0000, 1 << 24), (0, 1), (0, 1))
    with daemon() as functions:
        assert [each.address for each in functions.live] == [CARD]
        assert problem in functions.problems[1]


def test_a_core_whose_doorbells_are_stuck_is_lost_alone(kernel):
    with daemon() as functions:
        port, scheduler = PeerPort(functions), Scheduler(functions.clock)
        functions.live[0].registers.peer.status = MagicMock()
        scheduler.finish(port.fence(scheduler, MagicMock(link_us=0)))
        assert functions.problems == {0: "the card's link takes no more doorbells"}
        functions.live[0].registers.peer.status = MagicMock()
        with pytest.raises(CardError, match="no more doorbells"):
            scheduler.finish(port.fence(scheduler, MagicMock(link_us=0)))


def test_bind_goes_on_after_a_card_that_it_cannot_bind(server):
    server.add_other_card(3, driver=None, group=None)
    last = server.add_other_card(4, driver=None)
    with pytest.raises(BridgeError, match=f"{THIRD} is behind no IOMMU"):
        ctl("bind")
    assert Slot(last).driver == slots.VFIO_DRIVER


def test_cards_that_share_ssds_are_shut_down_and_unbound_together(server, kernel, monkeypatch):
    def shut_down(functions, _):
        seen.append([each.address for each in functions.live])
        return {"ssd0": None}

    seen = []
    monkeypatch.setattr(shutdown, "shut_down_ssds", shut_down)
    with daemon() as functions:
        start_ssd(functions)
    server.add_other_card(3)
    assert ctl("shutdown", THIRD) == "No SSD was in use\n"
    ctl("unbind", THIRD)
    with pytest.raises(BusyError, match=f"shares its SSDs with {OTHER}"):
        ctl("unbind", CARD)
    assert held() == {CARD, OTHER, SSD} and not seen
    assert ctl("shutdown") == "ssd0 is shut down\n"
    ctl("unbind")
    assert seen == [[CARD, OTHER]] * 2 and not held()
    assert not any(each.driver for each in slots.cards())
