"""Cooperative tasks, so that one slow host or SSD holds up no other."""

import heapq
from collections.abc import Callable, Generator, Iterator
from copy import copy
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol, TypeVar

_T = TypeVar("_T")

# A task yields the microseconds to wait before it goes on, and may return a result.
Task = Generator[int, None, _T]

LONGEST_POLL_US = 100_000
LONGEST_BLOCKING_POLL_US = 500


class Clock(Protocol):
    def now_us(self) -> int:
        """Return a time that never runs backwards."""

    def sleep_us(self, duration_us: int) -> None:
        """Let time pass."""


@dataclass
class _Timeline:
    now_us: int
    waiting: list[tuple[int, int, "Scheduler", Task[None]]] = field(default_factory=list)
    order: Iterator[int] = field(default_factory=count)


class Scheduler:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._timeline = _Timeline(clock.now_us())
        self._waiting = self._timeline.waiting
        self._has_ended = False

    def subgroup(self) -> "Scheduler":
        """Return a scheduler whose tasks run among this one's, until its `end`."""
        return copy(self)

    def end(self) -> None:
        """Drop each task that was spawned here, wherever it waits."""
        self._has_ended = True

    @property
    def now_us(self) -> int:
        """As of the last refresh."""
        return self._timeline.now_us

    def refresh(self) -> None:
        """Read the clock."""
        self._timeline.now_us = self._clock.now_us()

    def spawn(self, task: Task[None]) -> None:
        """Run a task up to its first wait, and the rest of it later."""
        delay_us = None if self._has_ended else next(task, None)
        if delay_us is not None:
            due_us = self.now_us + max(delay_us, 1)
            heapq.heappush(self._waiting, (due_us, next(self._timeline.order), self, task))

    def run_due(self, most: int | None = None) -> None:
        """Resume the tasks whose wait is over, or so many of them, the longest due first."""
        for _ in range(most or len(self._waiting)):
            if not self._waiting or self._waiting[0][0] > self.now_us:
                return
            _, _, owner, task = heapq.heappop(self._waiting)
            owner.spawn(task)

    def idle_us(self, longest_us: int) -> int:
        """Return how long the caller may sleep."""
        if not self._waiting:
            return longest_us
        return max(0, min(longest_us, self._waiting[0][0] - self._clock.now_us()))

    def until(self, condition: Callable[[], object], timeout_us: int | None = None) -> Task[bool]:
        """Poll, ever more slowly, until a condition holds; say whether it did in time."""
        start, pauses = self.now_us, self.pauses()
        while not condition():
            if timeout_us is not None and self.now_us - start >= timeout_us:
                return False
            yield next(pauses)
        return True

    def block_until(self, condition: Callable[[], object], timeout_us: int) -> None:
        """Poll with no task running meanwhile, for what takes microseconds unless it has failed."""
        if condition() or condition():  # On a board, the first read takes about that long.
            return
        end_us = self._clock.now_us() + timeout_us
        for pause_us in self.pauses(LONGEST_BLOCKING_POLL_US):
            self._clock.sleep_us(pause_us)
            if condition():
                return
            if self._clock.now_us() >= end_us:
                condition()  # This process may have been held up since the last look.
                return

    @staticmethod
    def pauses(longest_us: int = LONGEST_POLL_US) -> Iterator[int]:
        """Yield the waits between one poll and the next."""
        pause_us = 2
        while True:
            yield pause_us
            pause_us = min(2 * pause_us, longest_us)

    def finish(self, *tasks: Task[None]) -> None:
        """Run tasks side by side and return when all have ended."""
        running = len(tasks)

        def counted(task: Task[None]) -> Task[None]:
            nonlocal running
            yield from task
            running -= 1

        self.refresh()
        for task in tasks:
            self.spawn(counted(task))
        while running:
            self._clock.sleep_us(self.idle_us(LONGEST_POLL_US))
            self.refresh()
            self.run_due()
