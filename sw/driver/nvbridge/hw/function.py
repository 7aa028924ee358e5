"""One core's PCIe function: its registers, for as long as it answers."""

from collections.abc import Callable
from typing import NamedTuple

from ..base.errors import CardError
from ..config.seats import CardCore
from .bus import AllOnesError, RegisterBus
from .bus.server import Server
from .capabilities import PORTS_PER_CORE
from .meter import Meter
from .registers import Registers
from .target import TargetRegisters


class Reach(NamedTuple):
    """The way to one core. Only peer mode needs the server."""

    bus: RegisterBus
    server: Server | None = None
    address: str = ""  # On the server's PCI bus. The only core may do without.
    shares_ports: bool = False  # With a NIC.


class Function:
    """A core can fail between any two accesses, in the midst of a change that others need.

    So its failure need not raise. `on_silence` either raises or sets `is_lost`. The core then
    reads as zeros, which mean that it has nothing to report, and never comes back.
    """

    def __init__(
        self,
        number: int,
        reach: Reach,
        who: CardCore | None,
        on_silence: Callable[["Function", CardError], None],
    ) -> None:
        self.number, self.server = number, reach.server
        self.who, self.address, self.shares_ports = who, reach.address, reach.shares_ports
        self.ports = range(number * PORTS_PER_CORE, (number + 1) * PORTS_PER_CORE)
        self.is_lost = False
        self.is_watched = False  # Its interrupts have been enabled, and it is one of several.
        self._bus, self._on_silence = reach.bus, on_silence
        self.registers = Registers(self)
        self.meter = Meter(self.registers.meter, lambda: self.is_lost)
        self.tables = TargetRegisters(self.registers.target, self.meter, self.look)

    def look(self) -> bool:
        """Say whether it is lost. One that has been reset behind the daemon's back is."""
        if self.is_watched and not self.registers.mgmt.irq_enable.read().mask and not self.is_lost:
            self._lose(CardError(f"core {self.number} has been reset, and has forgotten its hosts"))
        return self.is_lost

    def read(self, address: int) -> int:
        try:
            return 0 if self.is_lost else self._bus.read(address)
        except AllOnesError as error:
            self._lose(error)
            return 0

    def read_block(self, address: int, length: int) -> bytes:
        try:
            return bytes(length) if self.is_lost else self._bus.read_block(address, length)
        except AllOnesError as error:
            self._lose(error)
            return bytes(length)

    def write(self, address: int, value: int) -> None:
        if not self.is_lost:
            self._bus.write(address, value)

    def write_block(self, address: int, data: bytes) -> None:
        if not self.is_lost:
            self._bus.write_block(address, data)

    def _lose(self, error: CardError) -> None:
        self._on_silence(self, error)
        assert self.is_lost
