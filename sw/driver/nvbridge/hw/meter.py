"""The hardware's counts of I/O commands, by namespace, SSD, port and host."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import add, sub
from typing import NamedTuple

from ..wire.struct import Little, u32, u64
from .capabilities import local_port
from .registers import meter
from .registers.meter import LoadGroup, LoadKind

Group = LoadGroup

# Where each bucket of a histogram but the last ends, as meter_regs.rdl has it.
BOUNDS_US = tuple((2 + bucket % 2) << (2 + bucket // 2) for bucket in range(31))
TIMED_KINDS = ("read", "write")

_BUCKET_WRAP = 1 << 32
_STAND_IN = (Group.PORT, 0)  # Where hardware counts the commands of no port.


class _Row(Little):
    _fields_ = (("commands", u64), ("bytes", u64), ("us", u64))


class _Bucket(Little):
    _fields_ = (("commands", u32),)


class Counts(NamedTuple):
    commands: int = 0
    bytes: int = 0
    us: int = 0  # From each command's arrival to its response, summed.


def _combine(
    operation: Callable[[int, int], int], first: dict[str, Counts], second: dict[str, Counts]
) -> dict[str, Counts]:
    return {
        kind: Counts(*map(operation, counts, second.get(kind, Counts())))
        for kind, counts in first.items()
    }


def total(parts: Iterable[dict[str, Counts]]) -> dict[str, Counts]:
    return reduce(partial(_combine, add), parts)


class _Histogram:
    """One SSD's reads or writes, without the wraps of the hardware's counts."""

    def __init__(self) -> None:
        self.commands = 0  # Before the buckets were last read.
        self.totals = self._last = [0] * (len(BOUNDS_US) + 1)

    def advance(self, commands: int, buckets: list[int]) -> None:
        rows = zip(self.totals, self._last, buckets, strict=True)
        self.totals = [total + (now - last) % _BUCKET_WRAP for total, last, now in rows]
        self.commands, self._last = commands, buckets


class Meter:
    """One core's. `read` takes a port's number in that core. Once it is lost, no count moves."""

    def __init__(self, registers: meter.Meter, is_lost: Callable[[], bool] = bool) -> None:
        self._registers, self._is_lost = registers, is_lost
        self._last: dict[tuple[Group, int], dict[str, Counts]] = {}
        self._baselines: dict[tuple[Group, int], dict[str, Counts]] = {}
        self._histograms: dict[tuple[int, str], _Histogram] = defaultdict(_Histogram)
        self._portless: set[int] = set()
        self._host_counts: dict[str, Counts] = {}

    def assign(self, conn: int, port: int, host: int = 0) -> None:
        self._registers.connection.write(conn=conn, port=local_port(port), host=host)

    def assign_no_port(self, conn: int, namespace: int) -> None:
        """Count for no port a connection that is the only user of a namespace.

        Hardware counts every command for some port, so `read` takes these out again.
        """
        self.assign(conn, _STAND_IN[1])
        self._portless.add(namespace)

    def end_no_port(self, namespace: int) -> None:
        """Let go of such a namespace, once its last command has ended."""
        self._portless.remove(namespace)
        baseline = self._baselines.get(_STAND_IN, {})
        self._baselines[_STAND_IN] = _combine(add, self.read(Group.NAMESPACE, namespace), baseline)

    def restart(self, group: Group, index: int) -> None:
        """Count from zero for a number that has a new holder."""
        self._baselines[group, index] = self._load(group, index)
        if group == Group.SSD:
            for kind, totals in self.latencies(index).items():
                self._histograms[index, kind].totals = [0] * len(totals)

    def read(self, group: Group, index: int) -> dict[str, Counts]:
        """Return the counts of each kind of command: read, write, other and failed."""
        counts = _combine(sub, self._load(group, index), self._baselines.get((group, index), {}))
        if (group, index) == _STAND_IN:
            for namespace in self._portless:
                counts = _combine(sub, counts, self.read(Group.NAMESPACE, namespace))
            # Those were read later, so too much may be taken out; but a count must never fall.
            counts = self._host_counts = _combine(max, counts, self._host_counts)
        return counts

    def latencies(self, ssd: int) -> dict[str, list[int]]:
        """Return an SSD's histograms. Call this often enough to see each wrap of 32 bits."""
        counts = self._load(Group.SSD, ssd)
        for writes, kind in enumerate(TIMED_KINDS):
            histogram = self._histograms[ssd, kind]
            if counts[kind].commands != histogram.commands:
                buckets = [self._bucket(ssd, writes, at) for at in range(len(histogram.totals))]
                if not self._is_lost():
                    histogram.advance(counts[kind].commands, buckets)
        return {kind: self._histograms[ssd, kind].totals for kind in TIMED_KINDS}

    def _bucket(self, ssd: int, writes: int, bucket: int) -> int:
        self._registers.load_bucket.write(ssd=ssd, writes=writes, bucket=bucket)
        return int(_Bucket.parse(self._registers.counts.read(4)).commands)

    def _load(self, group: Group, index: int) -> dict[str, Counts]:
        counts = {}
        for kind in LoadKind:
            self._registers.load.write(group=group, index=index, kind=kind)
            row = _Row.parse(self._registers.counts.read())
            counts[kind.name.lower()] = Counts(row.commands, row.bytes, row.us)
        if self._is_lost():
            return self._last.get((group, index)) or dict.fromkeys(counts, Counts())
        self._last[group, index] = counts
        return counts


class MeterSum:
    """The counts of namespaces and SSDs, over every core that has served them."""

    def __init__(self) -> None:
        self._meters: list[Meter] = []

    def add(self, core: Meter) -> None:
        self._meters.append(core)

    def restart(self, group: Group, index: int) -> None:
        for each in self._meters:
            each.restart(group, index)

    def read(self, group: Group, index: int) -> dict[str, Counts]:
        return total(each.read(group, index) for each in self._meters)

    def latencies(self, ssd: int) -> dict[str, list[int]]:
        cores = [each.latencies(ssd) for each in self._meters]
        return {
            kind: [sum(bucket) for bucket in zip(*(core[kind] for core in cores), strict=True)]
            for kind in TIMED_KINDS
        }
