"""The numbers by which hardware counts each host's shares of pages and tags."""

from collections import deque
from dataclasses import dataclass, field

from ..hw.target import TargetRegisters
from .host_counts import HostCounts
from .queues import Queue

COMMON = 0  # The load generator's, and any host's while all others are taken.


@dataclass
class _Host:
    number: int
    queues: set[Queue] = field(default_factory=set)


class HostNumbers:
    """A host is its NQN. It keeps its number until its last I/O queue has drained."""

    def __init__(self, tables: TargetRegisters, capacity: int, counts: HostCounts) -> None:
        self._tables, self._counts = tables, counts
        self._free = deque(range(COMMON + 1, capacity))
        self._hosts: dict[str, _Host] = {}

    def join(self, hostnqn: str, queue: Queue) -> int:
        """Count an I/O queue as its host's, and return that host's number."""
        if hostnqn not in self._hosts:
            self._add(hostnqn, self._free[0] if self._free else COMMON)
        host = self._hosts[hostnqn]
        host.queues.add(queue)
        self._tables.meter.assign(queue.conn, queue.link.listener.port, host.number)
        return host.number

    def adopt(self, hostnqn: str, queue: Queue) -> None:
        """Take up a queue of the last daemon, with the number that hardware has for it."""
        if (number := self._tables.host_of(queue.conn)) is not None:
            if hostnqn not in self._hosts:
                self._add(hostnqn, number)
            self.join(hostnqn, queue)

    def leave(self, hostnqn: str, queue: Queue) -> None:
        if host := self._hosts.get(hostnqn):
            host.queues.discard(queue)
            if not host.queues:
                del self._hosts[hostnqn]
                if host.number != COMMON:
                    self._free.append(host.number)
                    self._counts.leave(hostnqn, self._tables.meter)
                self._tables.count_hosts(len(self._hosts))

    def _add(self, hostnqn: str, number: int) -> None:
        if number != COMMON:
            self._free.remove(number)
            self._counts.join(hostnqn, self._tables.meter, number)
        self._hosts[hostnqn] = _Host(number)
        self._tables.count_hosts(len(self._hosts))
