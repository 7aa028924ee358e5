"""One run of the load generators of all cores, at the same time and on the same SSDs."""

from collections.abc import Callable, Mapping, Sequence

from ...api.measurements import CoreRates, PerfResult, PerfStatus, SsdRates
from ...base.errors import BridgeError, NotFoundError
from ...base.scheduler import Task
from ...config.model import Config
from ...config.workload import Workload
from ...ssd.device import Ssd
from .generator import RUNS_KEPT, LoadGenerator
from .report import added

Generators = Mapping[int, LoadGenerator]  # By core.


class Runs:
    """`live` returns the generators of the cores that work."""

    def __init__(self, live: Callable[[], Generators]) -> None:
        self._live = live
        self._runs: dict[int, Generators] = {}  # By ID. A core that is lost stays in its run.

    def start(self, workload: Workload, ssds: Sequence[Ssd]) -> PerfStatus:
        """Start a run, with `ios` shared out among the cores; or raise BridgeError."""
        live, started = self._live(), {}
        for generator in live.values():
            generator.check_idle()
        run_id = 1 + max((*self._runs, *(each.last_id for each in live.values())))
        try:
            for place, (core, generator) in enumerate(live.items()):
                ios = workload.ios and (workload.ios + place) // len(live)
                if ios != 0:
                    generator.start(workload.replace(ios=ios), ssds, run_id)
                    started[core] = generator
        except BridgeError:
            for generator in started.values():
                generator.stop(run_id)
            raise
        self._runs[run_id] = started
        self._runs.pop(run_id - RUNS_KEPT, None)
        return self.status(run_id)

    def status(self, run_id: int) -> PerfStatus:
        return _joined({core: each.status(run_id) for core, each in self._find(run_id).items()})

    def stop(self, run_id: int) -> PerfStatus:
        return _joined({core: each.stop(run_id) for core, each in self._find(run_id).items()})

    def uses(self, ssd: Ssd) -> bool:
        return any(each.uses(ssd) for each in self._live().values())

    def do_without(self, ssd: Ssd) -> None:
        for each in self._live().values():
            each.do_without(ssd)

    def check(self, config: Config) -> None:
        for each in self._live().values():
            each.check(config)

    def shut_down(self) -> Task[None]:
        live = self._live().values()
        for each in live:
            each.abandon("the daemon is stopping")
        for each in live:
            yield from each.await_end()

    def _find(self, run_id: int) -> Generators:
        adopted = {core: each for core, each in self._live().items() if each.knows(run_id)}
        if not (found := self._runs.get(run_id) or adopted):
            raise NotFoundError(
                f"the daemon knows no perf run {run_id}; it may have been restarted"
            )
        return found


def _joined(parts: Mapping[int, PerfStatus]) -> PerfStatus:
    first, *others = parts.values()
    if not others:
        return first
    states = {each.state for each in parts.values()}
    results = {core: each.result for core, each in parts.items() if each.result}
    return PerfStatus(
        id=first.id,
        state=first.state if len(states) == 1 else "running" if "running" in states else "stopping",
        completed=sum(each.completed for each in parts.values()),
        problem=next((each.problem for each in parts.values() if each.problem), None),
        result=_summed(results) if len(results) == len(parts) else None,
    )


def _summed(results: Mapping[int, PerfResult]) -> PerfResult:
    """Rates are over the longest core's time, so that one that ends early adds only its part."""
    longest = max(results.values(), key=lambda each: each.cycles)
    by_ssd = zip(*(each.ssds for each in results.values()), strict=True)
    return longest.replace(
        **dict(added(results.values(), longest.seconds, longest.bs)),
        stopped=next((each.stopped for each in results.values() if each.stopped), None),
        ssds=[
            SsdRates(ssd=rows[0].ssd, **dict(added(rows, longest.seconds, longest.bs)))
            for rows in by_ssd
        ],
        cores=[
            CoreRates(core=core, **dict(added([each], longest.seconds, longest.bs)))
            for core, each in results.items()
        ],
    )
