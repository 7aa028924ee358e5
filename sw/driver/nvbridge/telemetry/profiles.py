"""One profile's window on all cores, and the sum of what they saw."""

from collections.abc import Callable, Mapping
from statistics import fmean

from ..api.measurements import CoreProfile, LinkUse, PoolUse, Profile, StageShares
from ..base.errors import BusyError, NotFoundError
from ..base.scheduler import Task
from ..base.timing import SECOND
from .bottleneck import bottleneck
from .profiler import Profiler


class Profiles:
    """Each core has one window, so starting one ends any other. `live` returns them by core."""

    def __init__(self, live: Callable[[], Mapping[int, Profiler]]) -> None:
        self._live = live
        self._open: list[Profiler] = []
        self._last_id = 0

    def start(self, skip_idle: bool = False) -> int:
        """Open a window and return its ID; see `Profiler.start`."""
        self._open = list(self._live().values())
        for each in self._open:
            each.start(skip_idle)
        self._last_id += 1
        return self._last_id

    def stop(self, window_id: int | None = None) -> Profile:
        """Close the window, if it is still the one with this ID, and return the profile."""
        if window_id is not None and window_id < self._last_id:
            raise BusyError("somebody started another profile meanwhile, and the card has one")
        lasted = {core: each for core, each in self._live().items() if each in self._open}
        if not lasted or window_id not in (None, self._last_id):
            raise NotFoundError("no such profile has been started")
        self._open = []
        profiles = {core: each.stop() for core, each in lasted.items()}
        return _summed(profiles) if len(profiles) > 1 else profiles.popitem()[1]

    def abandon(self) -> None:
        """Close any window without reading it."""
        self._open = []
        for each in self._live().values():
            each.abandon()

    def measure(self, seconds: float) -> Task[Profile]:
        """Return the profile of the next so many seconds of the daemon's clock."""
        window_id = self.start()
        yield round(seconds * SECOND)
        return self.stop(window_id)


def _summed(profiles: Mapping[int, Profile]) -> Profile:
    """Shares of time are means. The bottleneck is that of whichever core has the tightest."""
    each = list(profiles.values())
    links: dict[str, LinkUse] = {}
    for link in (link for profile in each for link in profile.links):
        if shared := links.get(link.name):
            rate = shared.bytes_per_second + link.bytes_per_second
            link = link.replace(bytes_per_second=rate, use=shared.use + link.use)
        links[link.name] = link
    stages = [
        StageShares(
            name=rows[0].name,
            busy=fmean(row.busy for row in rows),
            starved=fmean(row.starved for row in rows),
            blocked=fmean(row.blocked for row in rows),
        )
        for rows in zip(*(profile.stages for profile in each), strict=True)
    ]
    pools = [
        PoolUse(
            name=rows[0].name,
            size=sum(row.size for row in rows),
            high_water=sum(row.high_water for row in rows),
            short=fmean(row.short for row in rows),
        )
        for rows in zip(*(profile.pools for profile in each), strict=True)
    ]
    refused = fmean(profile.refused for profile in each)
    return each[0].replace(
        stages=stages,
        links=list(links.values()),
        pools=pools,
        refused=refused,
        bottleneck=bottleneck(
            list(links.values()),
            [stage for profile in each for stage in profile.stages],
            [pool for profile in each for pool in profile.pools],
            refused,
        ),
        cores=[
            CoreProfile(core=core, **profile.model_dump(exclude={"cores"}))
            for core, profile in profiles.items()
        ],
    )
