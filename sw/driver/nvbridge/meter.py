"""The hardware's counts of I/O commands, by namespace, SSD and port."""

from typing import NamedTuple

from .registers import meter
from .registers.meter import LoadGroup, LoadKind
from .wire.struct import Little, u64

Group = LoadGroup


class _Row(Little):
    _fields_ = (("commands", u64), ("bytes", u64), ("us", u64))


class Counts(NamedTuple):
    commands: int = 0
    bytes: int = 0
    us: int = 0  # From each command's arrival to its response, summed.


class Meter:
    def __init__(self, registers: meter.Meter) -> None:
        self._registers = registers
        self._baselines: dict[tuple[Group, int], dict[str, Counts]] = {}

    def assign(self, conn: int, port: int) -> None:
        self._registers.connection.write(conn=conn, port=port)

    def restart(self, group: Group, index: int) -> None:
        """Count from zero for a number that has a new holder."""
        self._baselines[group, index] = self._load(group, index)

    def read(self, group: Group, index: int) -> dict[str, Counts]:
        """Return the counts of each kind of command: read, write, other and failed."""
        baseline = self._baselines.get((group, index), {})
        return {
            kind: Counts(*(a - b for a, b in zip(now, baseline.get(kind, Counts()), strict=True)))
            for kind, now in self._load(group, index).items()
        }

    def _load(self, group: Group, index: int) -> dict[str, Counts]:
        counts = {}
        for kind in LoadKind:
            self._registers.load.write(group=group, index=index, kind=kind)
            row = _Row.parse(self._registers.counts.read())
            counts[kind.name.lower()] = Counts(row.commands, row.bytes, row.us)
        return counts
