"""Kills a daemon that runs in this process, between any two of its accesses to the card."""

from contextlib import contextmanager


class Killed(BaseException):
    """As with a signal, no handler of the daemon's sees it."""


class _Sharer:
    def __init__(self, life, bus):
        self._life, self._bus = life, bus

    def __getattr__(self, access):
        return self._life.spend(self._bus, access)


class MortalBus:
    """Passes on so many accesses, or with None any number, and no more after that."""

    def __init__(self, bus, accesses=None):
        self.accesses, self.count = accesses, 0
        self.now_us, self.sleep_us = bus.now_us, bus.sleep_us
        self.wait_for_interrupt = bus.wait_for_interrupt
        self._bus, self._actions = bus, {}

    def after(self, accesses, action):
        """Do something between two later accesses."""
        self._actions[self.count + accesses] = action

    def __getattr__(self, access):
        return self.spend(self._bus, access)

    def spend(self, bus, access):
        if self.accesses == 0:
            raise Killed
        self.accesses = self.accesses and self.accesses - 1
        self._actions.pop(self.count, bool)()
        self.count += 1
        return getattr(bus, access)

    def of_core(self, core):
        return _Sharer(self, self._bus.of_core(core))

    @contextmanager
    def spared(self):
        """For what a test itself asks of the daemon."""
        before, self.accesses = (self.accesses, self.count), None
        yield
        self.accesses, self.count = before
