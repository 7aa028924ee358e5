"""The cores that one daemon drives, and the tables that all of them hold alike."""

import logging
from collections.abc import Callable, Collection, Mapping

from ..base.errors import BridgeError, CardError
from ..config.seats import CardCore, Seats, seat, with_only_card
from .bus.server import WINDOW_BYTES
from .capabilities import Build, card_core_of, check_identity
from .cards import Cards
from .function import Function
from .meter import MeterSum
from .registers import Registers
from .registers.target import Target
from .target import NamespaceEntry, TargetRegisters

ABSENT = "its card is not on the bus, or the daemon has not been given it"
VACANT = "no card has its number"

log = logging.getLogger(__name__)


class EarlyLossError(BridgeError):
    """One of several cores fell silent before `on_loss` was set. Start again without it."""

    def __init__(self, address: str, cause: CardError) -> None:
        super().__init__(f"{address}: {cause}")
        self.address, self.cause = address, cause


class Functions:
    """A core's number is its place in `seats`. A namespace or an SSD has one number in all."""

    def __init__(self, cards: Cards) -> None:
        self.cards, self.clock = cards, cards.waiter
        self.seats: Seats = ()
        self.live: tuple[Function, ...] = ()  # By number.
        self.addresses: dict[int, str] = {}  # Where each core is, or was last.
        self.meter = MeterSum()
        # The SSDs' queues are not those of the live cores, so a lost core's commands may yet run.
        self.are_regrouping = False
        # The failure of the last core raises a CardError instead.
        self.on_loss: Callable[[Function], None] | None = None
        self._build: Build | None = None
        self._refusals: dict[str, str] = {}  # By address.

    @property
    def count(self) -> int:
        return max([len(self.seats), *(each.number + 1 for each in self.live)])

    @property
    def problems(self) -> dict[int, str]:
        return {number: text for number in range(self.count) if (text := self.problem(number))}

    def problem(self, number: int) -> str | None:
        """Return why a core is not live."""
        if any(each.number == number for each in self.live):
            return None
        if number in self.addresses and (refusal := self._refusals.get(self.addresses[number])):
            return refusal
        return ABSENT if any(self.seats[number : number + 1]) else VACANT

    def open_all(self, seats: Seats = (), without: Mapping[str, CardError] | None = None) -> None:
        """Add every core that answers. If none does, raise the first one's error."""
        found: dict[str, CardCore | None] = {}
        errors: dict[str, BridgeError] = dict(without or {})
        addresses = sorted({*self.cards.addresses(), *errors})
        is_alone = len(addresses) == 1
        # The first sets the build, which must be that of the cores that have hosts.
        for address in sorted((x for x in addresses if x not in errors), key=self._is_fresh):
            try:
                found[address] = self._examine(address, is_alone, found.values())
            except BridgeError as error:
                errors[address] = error
        if not found:
            raise errors[min(errors)] if errors else CardError("no card is on the bus")
        if is_alone and Registers(self.cards.open(addresses[0]).bus).mgmt.root_ports.read():
            seats = ()  # Root mode has one core, whatever the configuration was made for.
        self.seats = seats if errors else with_only_card(seats, list(found.values()))
        # One that cannot say who it is may be any that is missing. The rest keep a number free,
        # so that a first start numbers the cores alike whether all answer or not.
        missing = [at for at, x in enumerate(self.seats) if x and x not in found.values()]
        for address in addresses:
            if address in errors and missing:
                self.addresses[missing.pop(0)] = address
            else:
                self.seats, number = seat(self.seats, found.get(address), self.addresses)
                self.addresses[number] = address
        for number, address in self.addresses.items():
            if address in found:
                self.add(Function(number, self.cards.open(address), found[address], self.lose))
        for address, refusal in errors.items():
            self._refusals[address] = str(refusal)
            self.cards.close(address)

    def open(self, address: str) -> Function:
        """Give a function its number, and return a core that `add` can take; or raise."""
        who = self._examine(address, False, [each.who for each in self.live])
        others = {at: x for at, x in self.addresses.items() if x != address}
        self.seats, number = seat(self.seats, who, others)
        if any(each.number == number for each in self.live):
            raise CardError(f"its number, {number}, is still another card's")
        self.addresses = others
        self.addresses[number] = address
        return Function(number, self.cards.open(address), who, self.lose)

    def refuse(self, address: str, error: BridgeError) -> None:
        """Let go of a function that could not join."""
        if self._refusals.get(address) != str(error):
            log.error("the core at %s is left out: %s", address, error)
        self._refusals[address] = str(error)
        self.cards.close(address)

    def forget_problem(self, address: str, problem: str) -> None:
        if self._refusals.get(address) == problem:
            del self._refusals[address]

    def renumber(self, seats: Seats) -> None:
        """Take up new seats. A live core whose number changes `has_moved`, and must join anew."""
        kept = {at for at, (a, b) in enumerate(zip(self.seats, seats, strict=False)) if a == b}
        kept |= {each.number for each in self.live}
        self.addresses = {at: address for at, address in self.addresses.items() if at in kept}
        self.seats = seats

    def has_moved(self, function: Function) -> bool:
        own = self.seats[function.number : function.number + 1]
        return bool(function.who) and function.who not in own

    def add(self, function: Function) -> None:
        self.live = tuple(sorted((*self.live, function), key=lambda each: each.number))
        self._refusals.pop(function.address, None)
        self.meter.add(function.meter)

    def leave_out(self, function: Function, error: CardError) -> None:
        """Go on without a live core; or raise the error, if there is no other."""
        others = tuple(each for each in self.live if each is not function)
        if not others or others == self.live:
            raise error
        self.live = others
        self._refusals[function.address] = str(error)
        function.is_lost = True

    def lose(self, function: Function, error: CardError) -> None:
        """Leave out a core that has failed, and see to the consequences."""
        if function.is_lost:
            return
        self.leave_out(function, error)
        if not self.on_loss:
            raise EarlyLossError(function.address, error)
        self.on_loss(function)

    def targets(self) -> Mapping[int, Target]:
        return {each.number: each.registers.target for each in self.live}

    def tables(self) -> list[TargetRegisters]:
        return [each.tables for each in self.live]

    def store_namespace(self, index: int, entry: NamespaceEntry, enabled: bool) -> None:
        for each in self.live:
            each.tables.store_namespace(index, entry, enabled)

    def namespace_in_flight(self, index: int) -> int:
        return sum(each.tables.namespace_in_flight(index) for each in self.live)

    def ssd_in_flight(self, ssd: int) -> int:
        return sum(each.tables.ssd_in_flight(ssd) for each in self.live)

    def set_ssd_limit(self, ssd: int, commands: int) -> None:
        """Let each core give an SSD so many commands at a time."""
        for each in self.live:
            each.tables.set_ssd_limit(ssd, commands)

    def _is_fresh(self, address: str) -> bool:
        try:
            server = self.cards.open(address).server
        except BridgeError:
            return True
        return bool(server and server.has_lost_ssds)

    def _examine(
        self, address: str, is_alone: bool, others: Collection[CardCore | None]
    ) -> CardCore | None:
        """Return who a function is, if it can serve beside the others."""
        reach = self.cards.open(address)
        card = Registers(reach.bus)
        check_identity(card.mgmt)
        build, who = Build.of(card), card_core_of(card.mgmt)
        if card.mgmt.root_ports.read():
            if not is_alone:
                raise CardError(
                    "its bitstream is for root mode, whose SSDs no other core can reach"
                )
        elif reach.server and len(reach.server.windows) < (needed := build.ssds * WINDOW_BYTES):
            raise CardError(
                f"the card has no BAR2 of {needed >> 30} GiB; turn on decoding above 4 GiB in "
                "the server's firmware"
            )
        if self._build not in (None, build):
            raise CardError(
                "its bitstream has other sizes, transports or TLS than the other cores'"
            )
        if who and who in others:
            raise CardError(f"it claims to be {who}, as another function does")
        self._build = build
        return who
