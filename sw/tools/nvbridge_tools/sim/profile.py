"""The stall profile of a benchmark's steady state."""

from nvbridge.api.measurements import Profile
from nvbridge.base.errors import BridgeError
from nvbridge.base.scheduler import Task
from nvbridge.daemon.core import Core
from nvbridge.hw.meter import Group

POLL_US = 100


class SteadyProfile:
    """Waits until `warm_up` commands have ended, and profiles the next `ios`."""

    def __init__(self, core: Core, warm_up: int, ios: int) -> None:
        self._core, self._warm_up = core, warm_up
        self._window: int | None = None
        self._profile: Profile | None = None
        core.scheduler.spawn(self._measure(ios))

    def result(self) -> Profile:
        """Return the profile, or as much of it as there is when the benchmark has finished."""
        if self._window is None:
            raise BridgeError(
                f"the run ended within the profile's warm-up of {self._warm_up} commands; "
                "raise --ios"
            )
        return self._profile or self._core.profiler.stop(self._window)

    def _measure(self, ios: int) -> Task[None]:
        yield from self._until_ended(self._warm_up)
        self._window = self._core.profiler.start(skip_idle=True)
        yield from self._until_ended(self._warm_up + ios)
        self._profile = self.result()

    def _until_ended(self, commands: int) -> Task[None]:
        ports, ended = range(len(self._core.registers.net.port)), 0
        while ended < commands:
            yield POLL_US
            rows = (self._core.meter.read(Group.PORT, port) for port in ports)
            ended = sum(counts.commands for row in rows for counts in row.values())
