"""The two ways to reach SSDs, a root port or the server's own bays, as bring-up sees them."""

from collections.abc import Callable, Collection, Sequence
from typing import Protocol

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.function import Function
from ..journal.records import WalkRecord
from .enumeration import ConfigSpace, Endpoint, Hop, Location


class Walk(Protocol):
    """The slots behind a port. What fails raises a PcieError, unless it is logged and left out."""

    endpoints: list[Endpoint]  # What `run` found.

    @property
    def slots(self) -> Collection[Location]:
        """Where an SSD is or could be."""

    def run(self) -> Task[None]:
        """Set up every SSD, after the port's `train`."""

    def record(self) -> WalkRecord:
        """Return what `restore` needs."""

    def restore(self, record: WalkRecord) -> None:
        """Take up an earlier walk, in place of `run`."""

    def rescan(self, in_use: Collection[Location]) -> Task[list[Endpoint]]:
        """Set up and return the SSDs in all slots but these."""

    def may_be_occupied(self, location: Location) -> bool:
        """Say whether a slot's link is up, or its port cannot tell."""

    def reset_link(self, location: Location) -> Task[None]:
        """Reset what is in a slot."""

    def refill(self, location: Location) -> Task[Endpoint | None]:
        """Set up the SSD in one slot, if there is one."""

    def path(self, endpoint: Endpoint) -> list[Hop]:
        """Read the state of each function on the way to an SSD, from the card's own link on."""


class Port(ConfigSpace, Protocol):
    index: int
    name: str
    domain: int  # Of its functions' PCI addresses.
    # That have queues on its SSDs, as of the last training. The first holds the daemon's own.
    cores: Sequence[Function]
    needs_reset: bool
    losses: int  # Of its link, as of the last training.

    def place(self, location: Location) -> str:
        """Return a function's address as users see it."""

    def link_is_up(self) -> bool:
        """Say whether anything behind it could answer."""

    def is_lost(self) -> bool:
        """Say whether all behind the port must be brought up again."""

    def train(self, scheduler: Scheduler, timing: Timing) -> Task[bool]:
        """Reset all behind the port; say whether a device is there and may be configured."""

    def new_walk(self, scheduler: Scheduler, timing: Timing) -> Walk:
        """Return one that has not run."""

    def window(self, core: Function, ssd: int) -> int:
        """Return where an SSD's window on a core starts."""

    def admit(self, endpoint: Endpoint, ssd: int) -> None:
        """Open the way from an SSD to its window on each core, and to nothing else of them."""

    def is_confined(self, endpoint: Endpoint) -> bool:
        """Say whether only this SSD can reach its window, so its requester ID does not matter."""

    def check_serial(self, endpoint: Endpoint, serial: str) -> None:
        """Raise a PcieError, and let go of the SSD, if it is not one that may be served."""

    def read_register(self, endpoint: Endpoint, offset: int) -> Task[int]:
        """Read a dword of an SSD's BAR, or raise a PcieError: NoAnswerError if it may be busy."""

    def write_register(self, endpoint: Endpoint, offset: int, value: int) -> None:
        """Write one, or raise a PcieError."""

    def ring(self, endpoint: Endpoint, offset: int, value: int) -> None:
        """Write a doorbell, after all earlier writes to the card's memory."""

    def fence(self, scheduler: Scheduler, timing: Timing) -> Task[None]:
        """Wait until no doorbell so far can reach an SSD after a later write to its registers."""

    def find_block(self, ring_directly: Callable[[], Task[bool]]) -> Task[str | None]:
        """Say what may have kept an SSD's first command from completing.

        `ring_directly` tries it again without the card, and says whether it then completed.
        """
