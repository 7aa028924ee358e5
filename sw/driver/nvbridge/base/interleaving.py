"""Keeps a client's long request from delaying hosts and SSDs.

A request runs between two steps of the service, never inside one, so it may take steps itself.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from .timing import MILLISECOND, SECOND

_T = TypeVar("_T")

LONGEST_STRETCH_SECONDS = 0.01
LONGEST_REPAYMENT_SECONDS = 0.1
# How long the worker thread keeps the interpreter from the loop, after each of the loop's system
# calls. Python's own 5 ms would add up to more than a Connect may take.
SWITCH_INTERVAL_SECONDS = 0.0002


class Interleaving:
    """This one does none, so that a run in simulated time does not depend on the wall clock."""

    def begin_turn(self) -> None:
        """Note that a client's work starts, after serving the card if that is due."""

    def pause(self) -> None:
        """Serve the card, if that is due. All state must be whole, and may change meanwhile."""

    def aside(self, work: Callable[[], _T]) -> _T:
        """Serve the card during work that needs nothing that a step changes, such as a save."""
        return work()


class WallClockInterleaving(Interleaving):
    """`step` serves the card, and waits for it at most so many microseconds."""

    def __init__(self, step: Callable[[int], None]) -> None:
        self.disturbed = asyncio.Event()  # A client has had a turn since `rest`.
        self._step = step
        self._worker = ThreadPoolExecutor(1)
        self._served_at = time.monotonic()
        self._failure: Exception | None = None

    def rest(self) -> None:
        """Note that the card needs nothing for now, so that the wait which follows is no debt."""
        self.disturbed.clear()

    def begin_turn(self) -> None:
        if not self.disturbed.is_set():
            self.disturbed.set()
            self._served_at = time.monotonic()
        self.pause()

    def serve(self, longest_us: int) -> None:
        """Take one step. One that fails ends the daemon, even if a request catches the error."""
        if self._failure:
            raise self._failure
        try:
            self._step(longest_us)
        except Exception as error:
            self._failure = error
            raise
        self._served_at = time.monotonic()

    def repay(self) -> None:
        """Serve the card for as long as it has just waited, since a Connect takes several steps."""
        now = time.monotonic()
        end = now + min(now - self._served_at, LONGEST_REPAYMENT_SECONDS)
        self.serve(0)
        while (left := end - time.monotonic()) > 0:
            self.serve(int(left * SECOND))

    def pause(self) -> None:
        if time.monotonic() - self._served_at >= LONGEST_STRETCH_SECONDS:
            self.repay()

    def aside(self, work: Callable[[], _T]) -> _T:
        outcome = self._worker.submit(copy_context().run, work)
        while not outcome.done():
            self.serve(MILLISECOND)
        return outcome.result()
