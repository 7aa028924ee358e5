"""Resets an SSD that has failed, or retires it.

Its commands end with an error only once it can no longer carry them out. New ones wait meanwhile.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Protocol

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from .device import Ssd
from .enumeration import AbsentError, Endpoint, PcieError
from .errors import ReplacedError, SsdError
from .port import Walk

# More than Linux's six tries, so that one command that always hangs does not retire its SSD.
MAX_RESETS = 8
RESET_MEMORY_TIMEOUTS = 30  # How long a reset counts, in SSD time-outs.
LINK_IS_DOWN = "it was removed, or its link is down"

log = logging.getLogger(__name__)


class Users(Protocol):
    """What sends commands to SSDs."""

    def serve(self, ssd: Ssd) -> None:
        """Let commands go to an SSD that is new or has been reset."""

    def hold(self, ssd: Ssd) -> None:
        """Make its new commands wait."""

    def lose_cache(self, ssd: Ssd) -> None:
        """Note that an SSD which is on hold has lost power, and its volatile cache with it."""

    def withdraw(self, ssd: Ssd) -> None:
        """Let its waiting commands fail, and accept no more."""

    def let_fail(self, ssd: Ssd) -> None:
        """Let the waiting commands of an SSD that is off fail."""

    def has_commands_for(self, ssd: Ssd) -> bool:
        """Say whether a command may yet be sent to the slot of an SSD that was withdrawn."""


class Recovery:
    """`vacated` hears of each SSD in whose slot another may start without being asked for."""

    def __init__(
        self, users: Users, vacated: Callable[[Ssd], None], scheduler: Scheduler, timing: Timing
    ) -> None:
        self.busy: set[Ssd] = set()
        self._users, self._vacated = users, vacated
        self._scheduler, self._timing = scheduler, timing
        self._reset_times: dict[Ssd, deque[int]] = defaultdict(lambda: deque(maxlen=MAX_RESETS))

    def reset(self, ssd: Ssd, fault: str, walk: Walk) -> None:
        """Start to recover one SSD, without touching any other."""
        self.suspend(ssd, fault)
        self._spawn(ssd, self._reset(ssd, walk))

    def suspend(self, ssd: Ssd, fault: str) -> None:
        log.warning("%s will be reset: %s", ssd.name, fault)
        self._users.hold(ssd)
        ssd.suspend(fault)

    def resume(self, ssd: Ssd, endpoint: Endpoint | None, is_suspect: bool) -> None:
        """Start to bring a suspended SSD back, after a reset of its port."""
        self._spawn(ssd, self._resume(ssd, endpoint, is_suspect))

    def _spawn(self, ssd: Ssd, task: Task[None]) -> None:
        def run() -> Task[None]:
            try:
                yield from task
            except (SsdError, PcieError) as error:
                # Otherwise it stays suspended, and is tried again with all behind its port.
                if not ssd.port.is_lost() or isinstance(error, _RetiredError):
                    self._retire(ssd, error)
            self.busy.remove(ssd)

        self.busy.add(ssd)
        self._scheduler.spawn(run())

    def _reset(self, ssd: Ssd, walk: Walk) -> Task[None]:
        try:
            yield from ssd.disable()
        except (SsdError, PcieError) as error:
            log.warning("%s needs a reset of its link: %s", ssd.name, error)
            endpoint = yield from self.reset_link(ssd, walk)
        else:
            ssd.fail_commands()
            endpoint = ssd.endpoint
        yield from self._resume(ssd, endpoint, is_suspect=not ssd.port.is_lost())

    def reset_link(self, ssd: Ssd, walk: Walk) -> Task[Endpoint | None]:
        location, timing = ssd.endpoint.location, self._timing
        try:
            yield from walk.reset_link(location)
        except PcieError as error:
            log.warning("%s needs a reset of its root port: %s", ssd.name, error)
            ssd.port.needs_reset = True
            raise
        ssd.fail_commands()
        yield from self._scheduler.until(lambda: walk.may_be_occupied(location), timing.link_us)
        yield timing.link_settle_us
        try:
            return (yield from walk.refill(location))
        except AbsentError:
            return None

    def _resume(self, ssd: Ssd, endpoint: Endpoint | None, is_suspect: bool) -> Task[None]:
        if endpoint is None:
            raise _GoneError(LINK_IS_DOWN)
        times, now_us = self._reset_times[ssd], self._scheduler.now_us
        memory_us = RESET_MEMORY_TIMEOUTS * self._timing.ssd_timeout_us
        if is_suspect and len(times) == MAX_RESETS and now_us - times[0] < memory_us:
            raise _RetiredError(f"it keeps failing after {MAX_RESETS} resets: {ssd.fault}")
        if is_suspect:
            times.append(now_us)
        yield from ssd.restart(endpoint, self._users.lose_cache)
        ssd.resets += 1
        self._users.serve(ssd)
        log.info("%s works again", ssd.name)

    def _retire(self, ssd: Ssd, error: Exception) -> None:
        final = isinstance(error, _RetiredError | ReplacedError)
        ssd.give_up(str(error) if final else f"a reset did not help: {error}")
        self._users.withdraw(ssd)
        self._reset_times.pop(ssd, None)
        if isinstance(error, _GoneError | ReplacedError):
            self._vacated(ssd)


class _RetiredError(SsdError):
    """No reset will help."""


class _GoneError(_RetiredError):
    """The slot is empty."""
