"""Kills a daemon that runs in this process, between any two of its accesses to the card."""

from contextlib import contextmanager


class Killed(BaseException):
    """As with a signal, no handler of the daemon's sees it."""


class MortalBus:
    """Passes on so many accesses, or with None any number, and no more after that."""

    def __init__(self, bus, accesses=None):
        self.accesses, self.count = accesses, 0
        self.now_us, self.sleep_us = bus.now_us, bus.sleep_us
        self.wait_for_interrupt = bus.wait_for_interrupt
        self._bus = bus

    def __getattr__(self, access):
        if self.accesses == 0:
            raise Killed
        self.accesses = self.accesses and self.accesses - 1
        self.count += 1
        return getattr(self._bus, access)

    @contextmanager
    def spared(self):
        """For what a test itself asks of the daemon."""
        before, self.accesses = (self.accesses, self.count), None
        yield
        self.accesses, self.count = before
