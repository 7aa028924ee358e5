"""The bus of a card whose registers are mapped into memory, and whose MSI signals an eventfd."""

import mmap
import os
import select
import time
from abc import ABC, abstractmethod
from array import array
from contextlib import suppress

from ...base.readable import readable
from ..registers import Registers
from . import ALL_ONES, WORD_BYTES, AllOnesError


class EventWaiter(ABC):
    """An AsyncWaiter for MSIs that signal an eventfd."""

    def __init__(self, event: int) -> None:
        self._event = event

    @abstractmethod
    def is_raised(self) -> bool:
        """Read the interrupt's level."""

    def wait_for_interrupt(self, timeout_us: int) -> bool:
        # An MSI marks only a rising edge, so it is safe to sleep only after seeing the level low.
        # The event is never cleared between that look and the sleep, so a later edge ends it.
        deadline_us = self.now_us() + timeout_us
        while not self.is_raised():
            left_us = deadline_us - self.now_us()
            if left_us <= 0 or not select.select([self._event], [], [], left_us / 1e6)[0]:
                return False
            os.eventfd_read(self._event)
        return True

    async def interrupt(self) -> None:
        if not self.is_raised():
            await readable(self._event)
            with suppress(BlockingIOError):  # wait_for_interrupt has taken it meanwhile.
                os.eventfd_read(self._event)

    def now_us(self) -> int:
        return time.monotonic_ns() // 1000

    def sleep_us(self, duration_us: int) -> None:
        time.sleep(duration_us / 1e6)


class MappedBus(EventWaiter):
    """A Bus, for a little-endian host. It raises AllOnesError once the card stops answering."""

    def __init__(self, bar: mmap.mmap, event: int) -> None:
        super().__init__(event)
        # Only indexing this view makes exactly one 32-bit access. Slices, struct and ctypes
        # repeat or widen accesses, which a register with side effects does not survive.
        self._words = memoryview(bar).cast("I")
        self._mgmt = Registers(self).mgmt

    def close(self) -> None:
        self._words.release()

    def read(self, address: int) -> int:
        value = self._words[address // WORD_BYTES]
        if value == ALL_ONES:
            self._check_alive()
        return value

    def write(self, address: int, value: int) -> None:
        self._words[address // WORD_BYTES] = value

    def read_block(self, address: int, length: int) -> bytes:
        words, first = self._words, address // WORD_BYTES
        block = array("I", [words[index] for index in range(first, first + length // WORD_BYTES)])
        if ALL_ONES in block:
            self._check_alive()
        return block.tobytes()

    def write_block(self, address: int, data: bytes) -> None:
        words = self._words
        for index, value in enumerate(array("I", data), address // WORD_BYTES):
            words[index] = value

    def is_raised(self) -> bool:
        pending = self._mgmt.irq_status.read()
        return bool(pending and pending & self._mgmt.irq_enable.read().mask)

    def _check_alive(self) -> None:
        """All ones may be data, but never in the first register."""
        if self._words[self._mgmt.magic.address // WORD_BYTES] == ALL_ONES:
            raise AllOnesError
