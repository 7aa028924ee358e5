"""Splits a namespace's rate limit among the cores on which hosts have it.

Each core enforces its own part, so the parts never add up to more than the limit.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND, Timing
from ..config.model import Config
from ..config.volumes import Volume
from ..hw.meter import Counts, Group
from ..hw.target import TargetRegisters
from .controller import Controller
from .namespaces import NamespaceTable

_K = TypeVar("_K")

LEAST_PART = 1 / 256
HEADROOM = 1.05


def split(demands: Mapping[_K, float]) -> dict[_K, float]:
    """Share out 1 so that the smallest demands are met first. What is left goes to all alike."""
    parts, left = {}, 1.0
    for served, key in enumerate(sorted(demands, key=demands.__getitem__)):
        parts[key] = min(max(demands[key], LEAST_PART), left / (len(demands) - served))
        left -= parts[key]
    return {key: part + left / len(parts) for key, part in parts.items()}


@dataclass
class _Limit:
    iops: int
    bandwidth: int
    parts: dict[TargetRegisters, float] = field(default_factory=dict)
    counts: dict[TargetRegisters, tuple[int, Counts]] = field(default_factory=dict)  # With when.


class Rates:
    """`controllers` are the live ones."""

    def __init__(
        self,
        namespaces: NamespaceTable,
        controllers: Collection[Controller],
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self._namespaces, self._controllers = namespaces, controllers
        self._scheduler, self._timing = scheduler, timing
        self._volumes: list[Volume] | None = None
        self._limits: dict[int, _Limit] = {}  # By namespace number.
        self._is_watching = False

    def apply(self, config: Config) -> None:
        """`refresh` must follow."""
        self._volumes = [each for each in config.volumes if each.iops or each.bandwidth]

    def adopt(self) -> None:
        """The last daemon may have left any namespace a limit."""
        self._limits = {
            each.index: _Limit(0, 0, dict.fromkeys(self._namespaces.cores(), 1.0))
            for each in self._namespaces.exports.values()
        }

    def refresh(self) -> None:
        """Follow the configuration, the namespaces and the controllers."""
        if self._volumes is None:  # The last daemon's limits hold until the first `apply`.
            return
        exports = ((each, self._namespaces.export_of(each)) for each in self._volumes)
        wanted = {export.index: volume for volume, export in exports if export}
        for index in self._limits.keys() - wanted.keys():
            for tables in self._limits.pop(index).parts:
                tables.store_rate(index, 0, 0)
        users: dict[int, dict[TargetRegisters, float]] = defaultdict(dict)
        for controller in self._controllers if wanted else ():
            for export in controller.exports.values():
                users[export.index][controller.tables] = 1.0
        for index, volume in wanted.items():
            old, new = self._limits.get(index), _Limit(volume.iops or 0, volume.bandwidth or 0)
            is_same = old and (old.iops, old.bandwidth) == (new.iops, new.bandwidth)
            if not old or not is_same or old.parts.keys() != users[index].keys():
                for tables in old.parts.keys() - users[index].keys() if old else ():
                    tables.store_rate(index, 0, 0)
                self._limits[index] = new
                self._store(index, new, split(users[index]))
        if not self._is_watching and self._shared():
            self._scheduler.spawn(self._watch())

    def _shared(self) -> list[int]:
        return [index for index, limit in self._limits.items() if len(limit.parts) > 1]

    def _watch(self) -> Task[None]:
        self._is_watching = True
        while shared := self._shared():
            yield self._timing.rate_split_us
            for index in shared:
                if (limit := self._limits.get(index)) and len(limit.parts) > 1:
                    demands = {each: self._demand(index, limit, each) for each in limit.parts}
                    self._store(index, limit, split(demands))
                    yield 0
        self._is_watching = False

    def _demand(self, index: int, limit: _Limit, tables: TargetRegisters) -> float:
        now_us, kinds = self._scheduler.now_us, tables.meter.read(Group.NAMESPACE, index)
        counts = Counts(*map(sum, zip(*kinds.values(), strict=True)))
        then_us, before = limit.counts.get(tables, (now_us, counts))
        limit.counts[tables] = now_us, counts
        if then_us == now_us or tables.is_throttled(index):
            return 1.0
        used = (
            (counts.commands - before.commands) / limit.iops if limit.iops else 0,
            (counts.bytes - before.bytes) / limit.bandwidth if limit.bandwidth else 0,
        )
        return max(used) * HEADROOM * SECOND / (now_us - then_us)

    def _store(self, index: int, limit: _Limit, parts: dict[TargetRegisters, float]) -> None:
        """Those that shrink come first."""
        for tables in sorted(parts, key=lambda each: parts[each] - limit.parts.get(each, 0)):
            tables.store_rate(index, limit.iops * parts[tables], limit.bandwidth * parts[tables])
        limit.parts = parts
