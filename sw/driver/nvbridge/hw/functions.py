"""The cores that one daemon drives, and the tables that all of them hold alike."""

from collections.abc import Callable, Mapping, Sequence

from ..base.errors import CardError
from ..base.scheduler import Clock
from .capabilities import Build, check_identity
from .function import Function, Reach
from .meter import MeterSum
from .registers.target import Target
from .target import Abilities, Blocks


class Functions:
    """A core's number is its place in `reaches`. A namespace or an SSD has one number in all."""

    def __init__(self, clock: Clock, reaches: Sequence[Reach]) -> None:
        self.clock, self.count = clock, len(reaches)
        self.live: tuple[Function, ...] = ()  # By number.
        self.problems: dict[int, str] = {}  # Of the others.
        self.meter = MeterSum()
        # The SSDs' queues are not those of the live cores, so a lost core's commands may yet run.
        self.are_regrouping = False
        # Without this, and for the last core, a failure raises a CardError.
        self.on_loss: Callable[[Function], None] | None = None
        self._reaches = reaches

    def open(self, number: int) -> Function:
        """Return a core that `add` can take, or raise a CardError."""
        function = Function(number, self._reaches[number], self._lose)
        check_identity(mgmt := function.registers.mgmt)
        if self.count > 1 and mgmt.root_ports.read():
            raise CardError("its bitstream is for root mode, whose SSDs no other core can reach")
        if self.live and Build.of(function.registers) != Build.of(self.live[0].registers):
            raise CardError(
                f"its bitstream has other sizes or transports than core {self.live[0].number}'s"
            )
        return function

    def open_all(self) -> None:
        """Add every core that answers. If none does, raise the first one's error."""
        errors = {}
        for number in range(self.count):
            try:
                self.add(self.open(number))
            except CardError as error:
                errors[number] = error
        if not self.live:
            raise errors[0]
        self.problems = {number: str(error) for number, error in errors.items()}

    def add(self, function: Function) -> None:
        self.live = tuple(sorted((*self.live, function), key=lambda each: each.number))
        self.problems.pop(function.number, None)
        self.meter.add(function.meter)

    def leave_out(self, function: Function, error: CardError) -> None:
        """Go on without a live core; or raise the error, if there is no other."""
        others = tuple(each for each in self.live if each is not function)
        if not others or others == self.live:
            raise error
        self.live = others
        self.problems[function.number] = str(error)
        function.is_lost = True

    def targets(self) -> Mapping[int, Target]:
        return {each.number: each.registers.target for each in self.live}

    def store_namespace(
        self, index: int, namespace: Blocks, ssd: int | None, can: Abilities, enabled: bool
    ) -> None:
        for each in self.live:
            each.tables.store_namespace(index, namespace, ssd, can, enabled)

    def namespace_in_flight(self, index: int) -> int:
        return sum(each.tables.namespace_in_flight(index) for each in self.live)

    def ssd_in_flight(self, ssd: int) -> int:
        return sum(each.tables.ssd_in_flight(ssd) for each in self.live)

    def set_ssd_limit(self, ssd: int, commands: int) -> None:
        """Let each core give an SSD so many commands at a time."""
        for each in self.live:
            each.tables.set_ssd_limit(ssd, commands)

    def _lose(self, function: Function, error: CardError) -> None:
        if not self.on_loss:
            raise error
        self.leave_out(function, error)
        self.on_loss(function)
