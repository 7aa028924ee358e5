"""Goes on without a core that fails, and takes in one that is new or answers again."""

import logging
from collections import Counter
from collections.abc import Callable, Collection

from ..base.errors import BridgeError, BusyError, CardError
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.function import Function
from ..hw.functions import Functions
from ..journal.adoption import reset_core
from ..journal.file import Journal
from ..ssd.bring_up import Backplane
from .core import Core

# A core that comes or goes holds up all I/O for a moment. So one that is lost again soon stays out
# for twice as many looks each time, up to this.
LONGEST_ABSENCE = 64
RELEASED = "it was released; `core_resume` takes it back"

log = logging.getLogger(__name__)


class Membership:
    """It keeps `cores`, which holds the live ones by number. `start` serves a fresh core."""

    def __init__(
        self,
        functions: Functions,
        cores: dict[int, Core],
        start: Callable[[Function], Core],
        backplane: Backplane,
        journal: Journal,
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self._functions, self._cores, self._start = functions, cores, start
        self._backplane, self._scheduler, self._timing = backplane, scheduler, timing
        self._journal = journal
        self._looks = 0
        # By address, and counted in looks.
        self._absences: Counter[str] = Counter()  # How long its last one took.
        self._joined_at: Counter[str] = Counter()
        self._due_at: Counter[str] = Counter()
        self._released: set[str] = set()
        self._trying: str | None = None
        functions.on_loss = self._lose
        for function in functions.live:
            function.is_watched = functions.count > 1
        for number, problem in functions.problems.items():
            log.error("core %d is left out: %s", number, problem)
        if functions.count > 1 or functions.cards.can_change:
            scheduler.spawn(self._watch())
            scheduler.spawn(self._take_in())

    def release(self, addresses: Collection[str]) -> Task[None]:
        """Let go of these functions, and leave them alone until `resume`."""
        if all(each.address in {*addresses, *self._released} for each in self._functions.live):
            raise BusyError("no other core would be left; stop the daemon instead")
        self._released.update(addresses)
        yield from self._scheduler.until(lambda: self._trying not in addresses)
        for function in self._functions.live:
            if function.address in addresses:
                yield from self._dismiss(function, RELEASED)
        yield from self._scheduler.until(
            lambda: all(each.function.address not in addresses for each in self._cores.values())
        )

    def resume(self, addresses: Collection[str] | None) -> None:
        """Undo `release`; by default, for all."""
        for address in set(self._released if addresses is None else addresses):
            self._released.discard(address)
            self._due_at[address] = 0
            self._functions.forget_problem(address, RELEASED)

    def _dismiss(self, function: Function, reason: str) -> Task[None]:
        """Stop a core that works, once the SSDs need nothing more of it."""
        ssds = [each.index for each in self._backplane.ssds]

        def has_drained() -> bool:
            for ssd in ssds:  # Each time, since an SSD that has been reset gets its limit back.
                function.tables.set_ssd_limit(ssd, 0)
            return not any(map(function.tables.ssd_in_flight, ssds))

        yield from self._scheduler.until(has_drained, self._timing.laggard_us)
        if not function.is_lost:
            function.registers.mgmt.core_reset.write(start=1)
            function.registers.mgmt.status.read()
            self._functions.lose(function, CardError(reason))
            self._absences[function.address] = 0

    def _lose(self, function: Function) -> None:
        """This runs inside any read of that core, so all but holding the SSDs has to wait."""
        log.error("core %d is lost: %s", function.number, self._functions.problem(function.number))
        address = function.address
        is_soon = self._looks - self._joined_at[address] < LONGEST_ABSENCE
        self._absences[address] = min(2 * self._absences[address] * is_soon or 1, LONGEST_ABSENCE)
        self._due_at[address] = self._looks + 1 + self._absences[address]
        self._backplane.regroup()
        self._scheduler.spawn(self._forget(function))

    def _forget(self, function: Function) -> Task[None]:
        yield 0
        self._functions.cards.close(function.address)
        self._cores.pop(function.number).abandon()
        self._journal.keep_cores(self._cores)
        yield from self._backplane.restart_lost_ports()

    def _watch(self) -> Task[None]:
        while True:
            for function in self._functions.live:
                function.look()
            self._looks += 1
            yield self._timing.watch_us

    def _take_in(self) -> Task[None]:
        """One at a time, so that no two are given the same number."""
        functions = self._functions
        while True:
            yield self._timing.watch_us
            for function in functions.live:
                others = (x for x in functions.live if x.address not in self._released)
                if functions.has_moved(function) and set(others) - {function}:
                    yield from self._dismiss(function, "its card has been given other numbers")
            for address in functions.cards.addresses():
                is_due = address not in self._released and self._looks >= self._due_at[address]
                if is_due and all(x.function.address != address for x in self._cores.values()):
                    self._trying = address
                    yield from self._try(address)
                    self._trying = None

    def _try(self, address: str) -> Task[None]:
        try:
            function = self._functions.open(address)
            yield from reset_core(function, self._scheduler, self._timing)
        except BridgeError as error:
            self._functions.refuse(address, error)
            return
        log.info("core %d joins", function.number)
        self._joined_at[address] = self._looks
        self._functions.add(function)
        self._journal.keep_cores(self._cores)
        self._backplane.regroup()
        self._cores[function.number] = self._start(function)
        for each in self._functions.live:
            each.is_watched = True
        self._scheduler.spawn(self._backplane.restart_lost_ports())
