"""The stall profile of a benchmark's steady state."""

from nvbridge.api.measurements import Profile
from nvbridge.base.errors import BridgeError
from nvbridge.base.scheduler import Task
from nvbridge.daemon.bridge import Bridge
from nvbridge.hw.capabilities import PORTS_PER_CORE
from nvbridge.hw.meter import Group

POLL_US = 100


class SteadyProfile:
    """Waits until `warm_up` commands have ended, and profiles the next `ios`."""

    def __init__(self, bridge: Bridge, warm_up: int, ios: int) -> None:
        self._bridge, self._warm_up = bridge, warm_up
        self._window: int | None = None
        self._profile: Profile | None = None
        bridge.scheduler.spawn(self._measure(ios))

    def result(self) -> Profile:
        """Return the profile, or as much of it as there is when the benchmark has finished."""
        if self._window is None:
            raise BridgeError(
                f"the run ended within the profile's warm-up of {self._warm_up} commands; "
                "raise --ios"
            )
        return self._profile or self._bridge.profiler.stop(self._window)

    def _measure(self, ios: int) -> Task[None]:
        yield from self._until_ended(self._warm_up)
        self._window = self._bridge.profiler.start(skip_idle=True)
        yield from self._until_ended(self._warm_up + ios)
        self._profile = self.result()

    def _until_ended(self, commands: int) -> Task[None]:
        meters, ended = [core.meter for core in self._bridge.cores.values()], 0
        while ended < commands:
            yield POLL_US
            rows = (
                each.read(Group.PORT, port) for each in meters for port in range(PORTS_PER_CORE)
            )
            ended = sum(counts.commands for row in rows for counts in row.values())
