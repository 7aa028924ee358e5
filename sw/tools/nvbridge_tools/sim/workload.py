"""A benchmark's jobs, and how their connections are dealt among SSDs, ports and hosts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from nvbridge.base.errors import BridgeError

SMALLEST_SSD_BYTES = 1 << 30
PROBE = {"rw": "randread", "bs": 4096, "iodepth": 1}


class Amount(NamedTuple):
    """Bytes, or a part of an SSD."""

    fixed: int = 0
    percent: int = 0

    def of(self, capacity: int) -> int:
        return self.fixed + self.percent * capacity // 100


NONE = Amount()


@dataclass(frozen=True)
class Job:
    """Each of its `threads` keeps `iodepth` I/Os outstanding, which go round its `ssds`."""

    name: str
    ssds: tuple[int, ...]
    rw: str
    rwmixread: int
    bs: int
    iodepth: int
    threads: int = 1
    offset: Amount = NONE
    offset_increment: Amount = NONE  # From one thread to the next.
    size: Amount = NONE  # A fixed one is shared out among its SSDs. None reaches to their ends.

    def region(self, thread: int, capacity: int) -> range:
        """Return the bytes of each SSD that a thread uses."""
        start = self.offset.of(capacity) + thread * self.offset_increment.of(capacity)
        if self.offset.percent or self.offset_increment.percent:
            start += -start % self.bs
        size = self.size.fixed // len(self.ssds) or self.size.of(capacity) or capacity
        return range(start, min(start + size, capacity))

    @property
    def needed_bytes(self) -> int:
        """What an SSD must have for the fixed amounts."""
        last_start = self.offset.fixed + (self.threads - 1) * self.offset_increment.fixed
        return last_start + (self.size.fixed // len(self.ssds) or SMALLEST_SSD_BYTES)


def ssd_bytes(jobs: Sequence[Job]) -> int:
    needed = max(job.needed_bytes for job in jobs)
    return needed + -needed % SMALLEST_SSD_BYTES


def spread(job: Job, connections: int, subsystems: int) -> list[Job]:
    """Return a copy of a job for each connection, going round the subsystems."""
    return [replace(job, ssds=(index % subsystems,)) for index in range(connections)]


@dataclass(frozen=True)
class Dealer:
    """`ports` has, for each subsystem, the places of the ports that serve it."""

    ports: Sequence[Sequence[int]]
    hosts: int
    queue_depth: int  # The most commands that one connection can have.
    capacity: int  # Of each subsystem's namespace.
    probe: bool  # All hosts but the first only read one block at a time.

    def threads(self, jobs: Sequence[Job]) -> Iterator[dict[str, Any]]:
        """Yield the `threads` of the virtual card's `bench` command."""
        opened: Counter[int] = Counter()  # By subsystem.
        numbers = {name: index for index, name in enumerate(dict.fromkeys(x.name for x in jobs))}
        for job, thread in ((each, n) for each in jobs for n in range(each.threads)):
            if len(region := job.region(thread, self.capacity)) < job.bs:
                raise BridgeError(f"{job.name} has no room for a block between its offset and end")
            host = self._host(job.ssds[0], opened[job.ssds[0]])
            load = {name: getattr(job, name) for name in ("rw", "rwmixread", "bs", "iodepth")}
            load |= PROBE if self.probe and host else {}
            queues = -(-load["iodepth"] // (len(job.ssds) * self.queue_depth))
            files = []
            for ssd in job.ssds:
                turns = range(opened[ssd], opened[ssd] + queues)
                opened[ssd] += queues
                connections = [{"port": self._port(ssd, turn), "host": host} for turn in turns]
                place = {"subsystem": ssd, "offset": region.start, "size": len(region)}
                files.append(place | {"connections": connections})
            yield load | {"job": numbers[job.name], "files": files}

    def _port(self, subsystem: int, turn: int) -> int:
        ports = self.ports[subsystem]
        return ports[(turn + subsystem) % len(ports)]

    def _host(self, subsystem: int, turn: int) -> int:
        return (turn // len(self.ports[subsystem]) + subsystem) % self.hosts
