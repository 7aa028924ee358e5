"""Goes on without a core that fails, and takes it back once it answers again."""

import logging
from collections import Counter
from collections.abc import Callable

from ..base.errors import CardError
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
        self._absences: Counter[int] = Counter()  # How many looks each core's last one took.
        functions.on_loss = self._lose
        for function in functions.live:
            function.is_watched = functions.count > 1
        for number, problem in functions.problems.items():
            log.error("core %d is left out: %s", number, problem)
        for number in range(functions.count if functions.count > 1 else 0):
            scheduler.spawn(self._watch(number))

    def _lose(self, function: Function) -> None:
        """This runs inside any read of that core, so all but holding the SSDs has to wait."""
        log.error("core %d is lost: %s", function.number, self._functions.problems[function.number])
        self._backplane.regroup()
        self._scheduler.spawn(self._forget(function.number))

    def _forget(self, number: int) -> Task[None]:
        yield 0
        self._cores.pop(number).abandon()
        self._journal.keep_cores(self._cores)
        yield from self._backplane.restart_lost_ports()

    def _watch(self, number: int) -> Task[None]:
        while True:
            looks = 0
            while core := self._cores.get(number):
                core.function.look()
                looks += 1
                yield self._timing.watch_us
            last = self._absences[number] if looks < LONGEST_ABSENCE else 0
            self._absences[number] = absence = min(2 * last or 1, LONGEST_ABSENCE)
            yield absence * self._timing.watch_us
            while not (yield from self._try(number)):
                yield self._timing.watch_us

    def _try(self, number: int) -> Task[bool]:
        try:
            function = self._functions.open(number)
            yield from reset_core(function, self._scheduler, self._timing)
        except CardError as error:
            if self._functions.problems[number] != str(error):
                log.error("core %d is left out: %s", number, error)
            self._functions.problems[number] = str(error)
            return False
        log.info("core %d joins", number)
        self._functions.add(function)
        self._journal.keep_cores(self._cores)
        self._backplane.regroup()
        self._cores[number] = self._start(function)
        function.is_watched = True
        self._scheduler.spawn(self._backplane.restart_lost_ports())
        return True
