"""Where a daemon finds its cores. Each is a PCIe function, and is named by its PCI address."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from .bus import Waiter
from .function import Reach


class Cards(ABC):
    waiter: Waiter  # Its interrupt is that of every open function.
    can_change: bool  # Functions may come that `addresses` has not named yet.

    @abstractmethod
    def addresses(self) -> Sequence[str]:
        """Return the functions that are worth opening now, or are open, in order."""

    @abstractmethod
    def open(self, address: str) -> Reach:
        """Return the way to a function, or raise a BridgeError. It may be repeated."""

    @abstractmethod
    def close(self, address: str) -> None:
        """Let go of a function, if it is open. Its bus must not be used again."""


class FixedCards(Cards):
    """Cores that stay open for as long as the daemon runs."""

    def __init__(self, waiter: Waiter, reaches: Sequence[Reach]) -> None:
        self.waiter, self.can_change = waiter, False
        self._reaches = {each.address: each for each in reaches}
        assert len(self._reaches) == len(reaches), "each needs an address of its own"

    def addresses(self) -> Sequence[str]:
        return list(self._reaches)

    def open(self, address: str) -> Reach:
        return self._reaches[address]

    def close(self, address: str) -> None:
        pass
