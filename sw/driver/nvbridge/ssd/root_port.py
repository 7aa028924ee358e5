"""A root port: requests to the configuration space and the BARs behind it."""

import logging
from collections.abc import Callable, Sequence

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.bus.server import WINDOW_BYTES
from ..hw.function import Function
from ..hw.registers.pcie import RequestSpace
from ..wire import pci
from ..wire.pci import ExpressOffset
from .channels import Background, Foreground, Request
from .enumeration import (
    ROOT,
    Endpoint,
    Enumeration,
    Limits,
    Link,
    Location,
    PcieError,
    find_express,
)
from .port import Walk
from .training import Training, error_names

DMA_BASE = 0x100 << 32  # As ssd.dma_base is after a reset.
RESET_US = 100  # How long PERST# must stay asserted.
FIRST_BUS = 1  # The root port's secondary bus.
LIMITS = Limits(range(0x8000_0000, 0xC000_0000), max_payload_bytes=256, max_read_request_bytes=512)

log = logging.getLogger(__name__)


class RootPort:
    """Its requests and the card's doorbells share one queue, so they keep their order."""

    def __init__(self, core: Function, index: int, scheduler: Scheduler, timing: Timing) -> None:
        self.index = self.domain = index
        self.name = f"root port {index}"
        self.needs_reset = False
        self.losses = 0
        self.cores: Sequence[Function] = (core,)
        self._registers = registers = core.registers.pcie
        self._foreground = Foreground(registers, index, scheduler, timing.request_us)
        self._background = Background(registers, index, scheduler, timing.request_us)
        self._max_generation: int | None = None
        self._logged_errors = 0  # Their kinds.

    def place(self, location: Location) -> str:
        return f"{self.index}:{location}"

    def link_is_up(self) -> bool:
        return bool(self._registers.ports[self.index].status.read().link_up)

    def is_lost(self) -> bool:
        losses = self._registers.ports[self.index].link_losses.read()
        return self.needs_reset or losses != self.losses

    def training(self) -> Training:
        port = self._registers.ports[self.index]
        now = port.training.read()
        return Training(
            link=Link(now.speed + 1, 1 << now.width) if self.link_is_up() else None,
            in_reset=bool(port.control.read().perst),
            clocked=bool(now.clocked),
            state=now.state,
            furthest=now.furthest,
            errors=port.errors.read(),
            error_kinds=error_names(port.error_kinds.read()),
        )

    def log_errors(self) -> None:
        """Log each kind of error once, until the next training."""
        kinds = self._registers.ports[self.index].error_kinds.read()
        if new := kinds & ~self._logged_errors:
            log.warning("%s has seen errors: %s", self.name, ", ".join(error_names(new)))
        self._logged_errors = kinds

    def limit_speed(self, generation: int | None) -> None:
        """Keep its link to a generation, now and after each training. The link stays up."""
        self._max_generation = generation
        try:
            if self.link_is_up():
                self._retrain(find_express(self, ROOT)[0])
        except PcieError as error:
            log.warning("%s keeps its speed until its next training: %s", self.name, error)

    def train(self, scheduler: Scheduler, timing: Timing) -> Task[bool]:
        port = self._registers.ports[self.index]
        self.log_errors()
        self._background.drop_waiting()
        port.control.write(perst=1)
        yield RESET_US
        port.control.write(perst=0)
        if not (yield from scheduler.until(self.link_is_up, timing.link_us)):
            log.warning("%s has no link: %s", self.name, self.training().problem or "it was late")
            return False
        self.needs_reset, self.losses = False, port.link_losses.read()
        scheduler.refresh()
        yield timing.link_settle_us
        try:
            express = find_express(self, ROOT)[0]
            self._lengthen_timeout(express)
            if self._max_generation:
                self._retrain(express)
                yield from scheduler.until(lambda: not self._is_training(express), timing.link_us)
        except PcieError as error:  # The walk comes next, and deals with a port that has failed.
            log.warning("%s cannot be set up: %s", self.name, error)
        return True

    def new_walk(self, scheduler: Scheduler, timing: Timing) -> Walk:
        return Enumeration(self, scheduler, LIMITS, timing.device_us, timing.laggard_us)

    def window(self, core: Function, ssd: int) -> int:
        return DMA_BASE + ssd * WINDOW_BYTES

    def admit(self, endpoint: Endpoint, ssd: int) -> None:
        """All DMA comes to the card, which checks it."""

    def check_serial(self, endpoint: Endpoint, serial: str) -> None:
        """All that is behind a root port is the bridge's."""

    def is_confined(self, endpoint: Endpoint) -> bool:
        return False

    def probe_config(self, location: Location, offset: int) -> Task[int]:
        return self._background.run(Request(*_config_address(location, offset)))

    def read_config(self, location: Location, offset: int) -> int:
        return self._foreground.run(Request(*_config_address(location, offset)))

    def write_config(self, location: Location, offset: int, value: int) -> None:
        self._foreground.run(Request(*_config_address(location, offset), value))

    def read_register(self, endpoint: Endpoint, offset: int) -> Task[int]:
        return self._background.run(Request(RequestSpace.MEMORY, endpoint.bar + offset))

    def write_register(self, endpoint: Endpoint, offset: int, value: int) -> None:
        self._foreground.run(Request(RequestSpace.MEMORY, endpoint.bar + offset, value))

    def ring(self, endpoint: Endpoint, offset: int, value: int) -> None:
        self.write_register(endpoint, offset, value)

    def fence(self, scheduler: Scheduler, timing: Timing) -> Task[None]:
        yield from ()

    def find_block(self, ring_directly: Callable[[], Task[bool]]) -> Task[str | None]:
        yield from ()
        return None

    def _lengthen_timeout(self, express: int) -> None:
        """By default a port may give up after 50 us, and a device may take 50 ms."""
        ranges = self.read_config(ROOT, express + ExpressOffset.DEVICE_CAPABILITIES_2)
        if ranges & pci.TIMEOUT_RANGE_B:
            offset = express + ExpressOffset.DEVICE_CONTROL_2
            others = self.read_config(ROOT, offset) & pci.CONTROL_MASK & ~pci.TIMEOUT_MASK
            self.write_config(ROOT, offset, others | pci.TIMEOUT_65_TO_210_MS)

    def _retrain(self, express: int) -> None:
        """Change the link's speed, unless it aims for the right one already."""
        can = self.read_config(ROOT, express + ExpressOffset.LINK_CAPABILITIES)
        best = pci.LinkCapabilities.from_int(can).speed
        wanted, offset = (
            min(self._max_generation or best, best),
            express + ExpressOffset.LINK_CONTROL_2,
        )
        control = self.read_config(ROOT, offset) & pci.CONTROL_MASK
        if control & pci.TARGET_SPEED_MASK != wanted:
            self.write_config(ROOT, offset, control & ~pci.TARGET_SPEED_MASK | wanted)
            offset = express + ExpressOffset.LINK_STATUS
            control = self.read_config(ROOT, offset) & pci.CONTROL_MASK
            self.write_config(ROOT, offset, control | pci.RETRAIN_LINK)

    def _is_training(self, express: int) -> bool:
        status = self.read_config(ROOT, express + ExpressOffset.LINK_STATUS)
        return bool(pci.LinkStatus.from_int(status).training)


def _config_address(location: Location, offset: int) -> tuple[RequestSpace, int]:
    spaces = {ROOT.bus: RequestSpace.LOCAL, FIRST_BUS: RequestSpace.CONFIG0}
    return spaces.get(location.bus, RequestSpace.CONFIG1), location.routing_id << 16 | offset
