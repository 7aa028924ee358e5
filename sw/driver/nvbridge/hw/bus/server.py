"""What peer mode needs of the server that holds the card and the SSDs.

A function is named by its routing ID, within the card's PCI domain. A failed read gives all ones.
"""

from collections.abc import Collection
from typing import NamedTuple, Protocol

WINDOW_BYTES = 1 << 32  # Of the card's addresses, for each SSD.


class OpenSsd(NamedTuple):
    bar: range  # The bus addresses of its registers.
    bridges: tuple[int, ...]  # From its root port down.


class Server(Protocol):
    """The server as one core sees it. All cores have the same slots.

    An SSD stays open, and the core's doorbells reach it, after the daemon has ended.
    """

    domain: int
    has_lost_ssds: bool  # Nothing kept its way to them open, so it must be reset before `start`.

    @property
    def card(self) -> int:
        """The card's own function."""

    @property
    def windows(self) -> range:
        """The bus addresses of the card's BAR2."""

    def start(self) -> None:
        """Let the card write to the bus, now that its core knows no SSD."""

    def slots(self) -> Collection[int]:
        """Return where the SSDs are, or would be, that the daemon may take."""

    def is_occupied(self, ssd: int) -> bool:
        """Say whether a slot has a device with a link."""

    def is_confined(self, ssd: int) -> bool:
        """Say whether all of an SSD's DMA passes the IOMMU."""

    def serial_of(self, ssd: int) -> str | None:
        """Return the serial number of the only SSD that may be served there, if that is known."""

    def open(self, ssd: int) -> OpenSsd | None:
        """Reset an SSD and turn its registers on. Return None if it does not answer.

        This and `map` raise a BridgeError if the server refuses.
        """

    def close(self, ssd: int) -> None:
        """Reset an SSD, so that it lets go of all its commands, and end its DMA."""

    def map(self, ssd: int, window: range) -> None:
        """Let an open SSD reach this part of `windows`, at the same addresses.

        It also lets the card reach its doorbells, and may be repeated.
        """

    def read_config(self, function: int, offset: int) -> int:
        """Read a dword of the card, a bridge or an open SSD."""

    def write_config(self, ssd: int, offset: int, value: int) -> None:
        """Write a dword of an open SSD."""

    def read(self, ssd: int, offset: int) -> int:
        """Read one of an open SSD's registers."""

    def write(self, ssd: int, offset: int, value: int) -> None:
        """Write one; the write may be posted."""
