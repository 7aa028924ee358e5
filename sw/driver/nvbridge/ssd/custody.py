"""Takes an SSD out of service, so that one task has it alone, and gives it back.

It comes back as a new SSD does, by a scan of its slot. A reset of its port does not wait for the
task's work: it gives the SSD a `fault`, which ends the task's commands.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ..base.errors import BusyError
from ..base.futures import start
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from .bring_up import Backplane, slot_of
from .device import STARTING, Ssd
from .enumeration import PcieError
from .errors import SsdError
from .recovery import LINK_IS_DOWN, Users

_T = TypeVar("_T")


class Custody:
    """`in_flight` returns how many commands the SSD with a number has."""

    def __init__(
        self,
        backplane: Backplane,
        users: Users,
        in_flight: Callable[[int], int],
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self._backplane, self._users, self._in_flight = backplane, users, in_flight
        self._scheduler, self._timing = scheduler, timing

    def holds(self, ssd: Ssd) -> bool:
        return ssd in self._backplane.held

    def check(self, ssd: Ssd) -> None:
        """Raise unless it can be taken just now."""
        if not self._backplane.is_settled(ssd):
            raise BusyError(
                f"{ssd.name} is starting, is being reset or has no link; see `ssd_list`"
            )
        if self._in_flight(ssd.index):
            raise BusyError(f"the last commands for {ssd.name} still run; try again")

    def drain(self, ssd: Ssd) -> Task[None]:
        """Make a working SSD's new commands wait, until it can be taken; or raise."""

        def is_idle() -> bool:
            if not ssd.problem:
                self._users.hold(ssd)  # Each time, since the end of a reset lets them go on.
                return self._backplane.is_settled(ssd) and not self._in_flight(ssd.index)
            return True

        patience_us = 2 * (self._timing.host_us + self._timing.ssd_timeout_us)
        if not (yield from self._scheduler.until(is_idle, patience_us)):
            self._users.serve(ssd)
            raise SsdError("its commands do not end")
        if ssd.problem:
            raise SsdError(ssd.problem)

    def take(self, ssd: Ssd, why: str) -> Task[None]:
        """Withdraw its namespaces at once. The task then shuts it down, if it was working."""
        was_working = not ssd.problem
        self._backplane.held.add(ssd)
        ssd.set_aside(why)
        if not was_working:
            return self._await_commands(ssd)
        self._users.withdraw(ssd)

        def stop() -> Task[None]:
            yield from ssd.shut_down()
            yield from self._await_commands(ssd)

        return stop()

    def reopen(self, ssd: Ssd) -> Task[None]:
        """Reset one that was taken, and give it only an admin queue."""
        if not (endpoint := (yield from self._backplane.walks[ssd.port].refill(slot_of(ssd)[1]))):
            raise SsdError(LINK_IS_DOWN)
        yield from ssd.reopen(endpoint)

    def reset_link(self, ssd: Ssd) -> Task[None]:
        with suppress(PcieError):  # Its root port is then reset.
            yield from self._backplane.recovery.reset_link(ssd, self._backplane.walks[ssd.port])

    def watching(self, ssd: Ssd, task: Task[_T]) -> Task[_T]:
        """Run a task with a long command, and end that if the SSD fails or goes."""
        future = start(self._scheduler, task)
        while not (yield from self._scheduler.until(future.done, self._timing.watch_us)):
            fault = yield from ssd.ask_status()
            ssd.fault = ssd.fault or fault
        return future.result()

    def leave(self, ssd: Ssd, why: str) -> None:
        """Let go of it, and leave it unused until a scan of its slot."""
        self._backplane.held.discard(ssd)
        self._backplane.untried_slots.discard(slot_of(ssd))
        ssd.problem = why
        ssd.fail_commands()

    def give_back(self, ssd: Ssd) -> Task[Ssd]:
        """Start what is in its slot, and return that. It is held if it formats or sanitizes."""
        backplane, until = self._backplane, self._scheduler.until

        def successor() -> Ssd:
            return backplane.ssds[ssd.index]

        backplane.held.discard(ssd)
        yield from until(lambda: not backplane.scanning or successor() is not ssd)
        if successor() is ssd:
            yield from backplane.scan([ssd.port], {slot_of(ssd)})
        if successor() is ssd:
            ssd.give_up(LINK_IS_DOWN)
            backplane.untried_slots.add(slot_of(ssd))
        yield from until(lambda: successor().problem != STARTING)
        return successor()

    def _await_commands(self, ssd: Ssd) -> Task[None]:
        """Those of its withdrawn namespaces must have failed before it can have queues again."""
        yield from self._scheduler.until(lambda: ssd.fault or not self._users.has_commands_for(ssd))
        if ssd.fault:
            raise SsdError(ssd.fault)
