"""The Server of a real card in peer mode: this machine, through sysfs and VFIO."""

import logging
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from ...base.errors import BridgeError
from ...wire import pci
from . import ALL_ONES, bays
from .server import OpenSsd
from .slots import VFIO_DRIVER, Slot
from .vfio import BAR0_REGION, BAR2_REGION, CONFIG_REGION, Devices

DOORBELLS = range(0x1000, 0x2000)  # Of an SSD's BAR0: all that the card may write.

log = logging.getLogger(__name__)


class VfioServer:
    """It changes nothing until it is used, so a card in root mode may be given one too.

    It still serves the SSDs once its own card has been closed.
    """

    def __init__(self, card: Slot, devices: Devices) -> None:
        self.domain, self.card = card.domain, card.routing_id
        self.has_lost_ssds = card.has_bar(BAR2_REGION) and card not in devices.inherited
        self._card, self._devices = card, devices
        self._named: bays.Named = {}
        self._complaint = ""

    @cached_property
    def windows(self) -> range:
        return self._card.bar(BAR2_REGION)

    def start(self) -> None:
        if card := self._devices.get(self._card):
            with suppress(OSError):  # It is gone, as its next read will show.
                card.set_command(pci.Command.MEMORY | pci.Command.BUS_MASTER)
            self._devices.keep(self._card)

    def slots(self) -> Collection[int]:
        try:
            self._named, self._complaint = bays.named(), ""
        except BridgeError as error:
            if str(error) != self._complaint:
                log.error("the SSDs stay as they are: %s", error)
            self._complaint = str(error)
        known = {*self._named, *self._devices} - self._devices.cards()
        return sorted(slot.routing_id for slot in known if slot.domain == self.domain)

    def is_occupied(self, ssd: int) -> bool:
        slot = self._slot(ssd)
        if self.read_config(ssd, pci.Offset.CLASS) == ALL_ONES:
            self.close(ssd)  # The kernel cannot remove it, or add the next, while it is open.
            return False
        with suppress(OSError):  # It is being removed.
            return slot in self._named and bays.is_as_named(slot, self._named[slot])
        return False

    def is_confined(self, ssd: int) -> bool:
        with suppress(OSError):  # It is being removed.
            return self._slot(ssd).is_isolated()
        return False

    def serial_of(self, ssd: int) -> str | None:
        return self._named.get(self._slot(ssd))

    def open(self, ssd: int) -> OpenSsd | None:
        self.close(ssd)
        slot = self._slot(ssd)
        try:
            if slot.driver != VFIO_DRIVER:  # It was pulled, and has come back.
                bays.take(slot)
            device, bar = self._devices.open(slot), slot.bar(BAR0_REGION)
            self._devices.keep(slot)
            if device.read(CONFIG_REGION, pci.Offset.CLASS) == ALL_ONES:
                return None
            device.set_command(pci.Command.MEMORY)
            return OpenSsd(bar, tuple(each.routing_id for each in slot.bridges()))
        except OSError as error:
            raise BridgeError(f"it cannot be opened: {error.strerror}") from error

    def close(self, ssd: int) -> None:
        slot = self._slot(ssd)
        if not (device := self._devices.get(slot)):
            return
        for card in filter(None, map(self._devices.get, self._devices.cards())):
            card.cut_off(_doorbells(slot.bar(BAR0_REGION)))
        # Not left to the last close, which may come later. Both fail for one that was pulled.
        with suppress(OSError):
            device.set_command(pci.Command.MEMORY)
        with suppress(BridgeError):
            device.reset()
        self._devices.release(slot)

    def map(self, ssd: int, window: range) -> None:
        device, card = self._devices.get(slot := self._slot(ssd)), self._devices.get(self._card)
        if device and card:
            doorbells = _doorbells(slot.bar(BAR0_REGION))
            card.let_reach(device, BAR0_REGION, DOORBELLS.start, doorbells)
            device.let_reach(card, BAR2_REGION, window.start - self.windows.start, window)

    def read_config(self, function: int, offset: int) -> int:
        if self._devices.get(slot := self._slot(function)):
            return self._read(function, CONFIG_REGION, offset)
        return slot.read_config(offset)

    def write_config(self, ssd: int, offset: int, value: int) -> None:
        self._write(ssd, CONFIG_REGION, offset, value)

    def read(self, ssd: int, offset: int) -> int:
        return self._read(ssd, BAR0_REGION, offset)

    def write(self, ssd: int, offset: int, value: int) -> None:
        self._write(ssd, BAR0_REGION, offset, value)

    def _read(self, function: int, region: int, offset: int) -> int:
        with suppress(OSError, BridgeError):
            if device := self._devices.get(self._slot(function)):
                return device.read(region, offset)
        return ALL_ONES

    def _write(self, function: int, region: int, offset: int, value: int) -> None:
        with suppress(OSError, BridgeError):  # Lost, as a posted write is. The next read shows it.
            if device := self._devices.get(self._slot(function)):
                device.write(region, offset, value)

    def _slot(self, function: int) -> Slot:
        return Slot.of(self.domain, function)


def _doorbells(bar: range) -> range:
    return range(bar.start + DOORBELLS.start, bar.start + DOORBELLS.stop)
