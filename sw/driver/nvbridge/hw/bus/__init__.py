"""The one way to the card. Nothing above it knows which back end it has, or another clock."""

from typing import Protocol

from ...base.errors import CardError
from ...base.scheduler import Clock

WORD_BYTES = 4
ALL_ONES = 0xFFFF_FFFF  # What a PCIe read gives when nothing answers.


class AllOnesError(CardError):
    def __init__(self) -> None:
        super().__init__(
            "the card reads all ones: its PCIe link is down, or the FPGA has lost or changed its "
            "bitstream; check its power, program it, and reboot the host"
        )


class RegisterBus(Protocol):
    """32-bit access to a core's registers. A read raises AllOnesError if nothing answers."""

    def read(self, address: int) -> int:
        """Read one register. Every earlier write has taken effect."""

    def write(self, address: int, value: int) -> None:
        """Write one register; the write may be posted."""

    def read_block(self, address: int, length: int) -> bytes:
        """Read `length` bytes, a multiple of 4, as words at rising addresses."""

    def write_block(self, address: int, data: bytes) -> None:
        """Write a multiple of 4 bytes as words at rising addresses."""


class Waiter(Clock, Protocol):
    """Time as the card sees it, and the interrupt, which may stand for several cores."""

    def wait_for_interrupt(self, timeout_us: int) -> bool:
        """Wait until the interrupt is raised or the time is up; say whether it is raised."""


class Bus(RegisterBus, Waiter, Protocol):
    """One core's registers, and a way to wait for it."""


class AsyncWaiter(Waiter, Protocol):
    """One whose time is the wall clock's, for a daemon that waits for its clients too."""

    async def interrupt(self) -> None:
        """Return once the interrupt may be raised. It can be cancelled, and the bus stays free."""
