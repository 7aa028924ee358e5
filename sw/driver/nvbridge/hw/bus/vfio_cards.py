"""The cards of this machine that one daemon drives through VFIO."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from ...base.errors import BridgeError, CardError
from ...wire import pci
from ..cards import Cards
from ..function import Reach
from . import ALL_ONES, AllOnesError, slots, vfio
from .mapped import EventWaiter, MappedBus
from .slots import VFIO_DRIVER, Slot
from .vfio_server import VfioServer

# Opening a function resets it, and the daemon waits for that. So one that fails is tried seldom.
REOPEN_SECONDS = 5.0


def choose(addresses: Collection[str]) -> list[Slot]:
    """Return the named functions; by default, all that are bound. One of them must be there."""
    named = sorted({*map(slots.slot_at, addresses)}, key=lambda each: each.address)
    for slot in named:
        # An FPGA that has fallen back to its factory design counts as missing.
        is_missing = not slot.path.exists() or slot.ids[0] == slots.XILINX_VENDOR_ID
        if not (is_missing and any(each.path.exists() and each.is_card() for each in named)):
            slots.find_card(slot.address)
    chosen = named or _bound() or slots.find_cards()
    root = next((each for each in chosen if each.is_in_root_mode()), None)
    if root and len(chosen) > 1:
        others = ", ".join(each.address for each in chosen if each != root)
        raise BridgeError(
            f"{root.address} is in root mode, so it cannot share its SSDs with {others}; "
            "give it a daemon of its own, and name each daemon's cards with `card`"
        )
    return chosen


@contextmanager
def open_cards(
    chosen: Sequence[Slot], devices: vfio.Devices, takes_more: bool = False
) -> Iterator["VfioCards"]:
    """Leave what the keeper has for the next daemon. `takes_more` adds any that is bound later."""
    with ExitStack() as stack:
        event = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        stack.callback(os.close, event)
        cards = VfioCards(chosen, devices, event, takes_more)
        stack.callback(cards.unmap_all)
        yield cards


class VfioCards(Cards, EventWaiter):
    """All their MSIs signal one eventfd."""

    def __init__(
        self, chosen: Sequence[Slot], devices: vfio.Devices, event: int, takes_more: bool
    ) -> None:
        EventWaiter.__init__(self, event)
        self.waiter = self
        self.can_change = not any(each.is_in_root_mode() for each in chosen)
        self._chosen, self._takes_more = chosen, takes_more and self.can_change
        self._devices = devices
        self._open: dict[str, tuple[Reach, MappedBus, ExitStack]] = {}
        self._closed_at: dict[Slot, float] = {}
        # One that the last daemon drove and this one does not would go on ringing doorbells.
        for slot in devices.cards() - set(chosen):
            self.close(slot.address)

    def addresses(self) -> Sequence[str]:
        found = self._chosen
        if self._takes_more:
            domain = self._chosen[0].domain
            later = (x for x in _bound() if x.domain == domain and not x.is_in_root_mode())
            found = [*found, *later]
        there = {each.address for each in found if each.path.exists() and not self._rests(each)}
        return sorted(there | self._open.keys())

    def open(self, address: str) -> Reach:
        if address not in self._open:
            try:
                self._open_new(Slot(address))
            except OSError as error:
                raise CardError(f"{address} cannot be opened: {error.strerror}") from error
        return self._open[address][0]

    def close(self, address: str) -> None:
        slot = Slot(address)
        if address in self._open:
            self._open.pop(address)[2].close()
        if device := self._devices.get(slot):
            with suppress(OSError, BridgeError):  # It may be gone.
                device.set_command(pci.Command.MEMORY)
            self._devices.release_slowly(slot)
            self._closed_at[slot] = time.monotonic()

    def unmap_all(self) -> None:
        while self._open:
            self._open.popitem()[1][2].close()

    def is_raised(self) -> bool:
        try:
            return any(bus.is_raised() for _, bus, _ in self._open.values())
        except AllOnesError:
            return True  # The daemon finds out which one it is by serving them.

    def _open_new(self, slot: Slot) -> None:
        if slot.domain != (domain := self._chosen[0].domain):
            raise CardError(f"{slot.address} is not in PCI domain {domain:04x}, as the others are")
        if not slot.is_card():
            raise CardError(f"{slot.address} has another design than the bridge's")
        # The kernel would wait up to a minute for the reset of a function that does not answer.
        if not self._devices.get(slot) and slot.read_config(pci.Offset.CLASS) == ALL_ONES:
            raise AllOnesError
        stack = ExitStack()
        bus = stack.enter_context(vfio.open_card(slot, self._devices, self._event))
        reach = Reach(bus, VfioServer(slot, self._devices), slot.address)
        self._open[slot.address] = reach, bus, stack

    def _rests(self, slot: Slot) -> bool:
        if slot not in self._closed_at:
            return False
        is_recent = time.monotonic() - self._closed_at[slot] < REOPEN_SECONDS
        return is_recent or self._devices.is_closing(slot)


def _bound() -> list[Slot]:
    found = []
    for slot in slots.functions():
        with suppress(OSError):  # It is being removed.
            if slot.driver == VFIO_DRIVER and slot.is_card():
                found.append(slot)
    return found
