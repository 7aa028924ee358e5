"""Take a card off the host's PCI bus while its FPGA is loaded, and find it again."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...base.errors import BridgeError
from ...wire import pci
from . import slots

RESCANS, RESCAN_SECONDS = 15, 1.0  # The FPGA may still be reading its flash.
SERR_ENABLE = 1 << 8  # In Command.
FATAL_ERROR_REPORTING_ENABLE = 1 << 2  # In Device Control.


def require_right() -> None:
    if not os.access(slots.PCI_BUS / "rescan", os.W_OK):
        raise BridgeError(f"no right to write {slots.PCI_BUS / 'rescan'}; use sudo")


def remove(slot: slots.Slot) -> None:
    slot.unbind()
    slots.write_attribute(slot.path / "remove", "1")


def rescan(others: Collection[slots.Slot]) -> list[slots.Slot]:
    """Scan the bus until a card appears that is not among `others`, and return its functions."""

    def scan() -> list[slots.Slot]:
        time.sleep(RESCAN_SECONDS)
        slots.write_attribute(slots.PCI_BUS / "rescan", "1")
        return [slot for slot in slots.cards() if slot not in others]

    for _ in range(RESCANS):
        if found := scan():
            # In peer mode it may have a second link, which trains by itself.
            return found if found[0].is_in_root_mode() else scan() or found
    raise BridgeError(f"no card appeared on the PCI bus in {RESCANS} rescans")


@contextmanager
def link_may_drop(slot: slots.Slot) -> Iterator[None]:
    """Keep the port above the card from reporting Surprise Down, at which some servers reset."""
    with ExitStack() as stack:
        for bridge in slot.bridges()[-1:]:
            port = bridge.path / "config"
            stack.enter_context(_cleared(port, pci.Offset.COMMAND, SERR_ENABLE))
            if express := bridge.find_express():
                control = express + pci.ExpressOffset.DEVICE_CONTROL
                stack.enter_context(_cleared(port, control, FATAL_ERROR_REPORTING_ENABLE))
        yield


@contextmanager
def _cleared(config: Path, offset: int, bit: int) -> Iterator[None]:
    was_set = _read(config, offset) & bit
    _write(config, offset, _read(config, offset) & ~bit)
    try:
        yield
    finally:
        _write(config, offset, _read(config, offset) | was_set)


# 16 bits at a time: the status register above each control register is cleared by a write.
def _read(config: Path, offset: int) -> int:
    with config.open("rb", buffering=0) as file:
        return int.from_bytes(os.pread(file.fileno(), 2, offset), "little")


def _write(config: Path, offset: int, value: int) -> None:
    with config.open("r+b", buffering=0) as file:
        os.pwrite(file.fileno(), value.to_bytes(2, "little"), offset)
