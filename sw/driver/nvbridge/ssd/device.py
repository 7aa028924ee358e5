"""One SSD's life: bringing it up, handing its I/O queues to hardware, and starting it again."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import TypeVar

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND, Timing
from ..config.disks import SsdFacts
from ..hw.function import Function
from ..hw.registers.ssd import CommandOp, StageControlState
from ..hw.target import Abilities
from ..journal.records import AtomicSizes, OperationKind, PreferredSizes, SsdRecord
from ..wire import nvme
from ..wire.nvme import AdminOpcode, Cap, Cns, IoOpcode, Oncs, Sqe
from ..wire.nvme_data import SmartLog
from ..wire.nvme_upkeep import SanitizeState, UpkeepStatus
from .admin_queues import ADMIN_CQ, ADMIN_ENTRIES, ADMIN_SQ, PRP_LIST
from .commands import OWN_QID, Commands, qid_of
from .enumeration import Endpoint, Link, Location, PcieError
from .errors import CommandFailedError, ReplacedError, SsdError
from .identity import read_controller, read_namespace
from .port import Port
from .properties import Properties
from .quirks import Quirk
from .upkeep import SANITIZE_HAS_FAILED, Upkeep

_T = TypeVar("_T")

# Where an SSD's queues lie in its window; see the register reference.
ADMIN_DMA, IO_SQ_DMA, IO_CQ_DMA = 0x2_0000, 0x4_0000, 0x6_0000

QUEUE_ORDERS = range(2, 9)
BLOCK_SIZES = (512, 4096)
NAMESPACE_ID_BYTES = 4
HEALTH_INTERVAL_US = 60 * SECOND
WHOLE_HEALTH = (("critical_warning", "reserved232"),)
WATCHED_HEALTH = (
    ("critical_warning", "endurance_group_warning"),
    ("power_cycles", "error_log_entries"),
)
STARTING = "it is starting"
_PLAIN_FIELDS = (
    *("problem", "fault", "resets", "serial", "model", "firmware"),
    *("size", "block_size", "max_commands", "has_cache", "power_cycles", "dlfeat"),
    *("atomic", "preferred", "hot_kelvins"),
)

log = logging.getLogger(__name__)


def endpoint_of(record: SsdRecord) -> Endpoint:
    location, bridges = Location(*record.location), (Location(*at) for at in record.bridges)
    return Endpoint(location, record.bar, record.bar_bytes, Link(*record.link), tuple(bridges))


class Ssd:
    """Its first active namespace is what gets served. With a `problem`, nothing is.

    With a `fault` it awaits a reset, and the daemon sends it no command until then. `remember` is
    called to store its record, before hardware or the SSD is told of a change. `masks` has the
    commands that SSDs must not get, by serial number. It must have queues for so many `cores`,
    though some may be missing.
    """

    def __init__(
        self,
        index: int,
        port: Port,
        endpoint: Endpoint,
        cores: Callable[[], int],
        scheduler: Scheduler,
        timing: Timing,
        masks: Mapping[str, Oncs],
        remember: Callable[["Ssd"], None],
    ) -> None:
        self.index = index
        self.name = f"ssd{index}"
        self.problem: str | None = STARTING
        self.resets = 0
        self.serial = self.model = self.firmware = ""
        self.size = self.block_size = self.max_commands = self.dlfeat = 0
        self.has_cache = False
        self.power_cycles = 0  # When it last started.
        self.health, self.hot_kelvins = SmartLog(), (0, 0)
        self.health_us: int | None = None  # When this daemon last read `health`.
        self.background: OperationKind | None = None  # What its start found it doing.
        self.last_sanitize: int = SanitizeState.NEVER  # As of its start.
        self._can_sanitize = False
        self.atomic = AtomicSizes()
        self.preferred: PreferredSizes | None = None
        self.port = port
        self._properties = Properties(port, endpoint, scheduler, timing)
        self._doorbell = self._properties.doorbell
        self.unmasked, self._masks = Abilities(0, Oncs(0)), masks
        self._cores, self._pairs = cores, 0  # Pairs of I/O queues, as of its last start.
        self._scheduler = scheduler
        self._timing = timing
        self._nsid = 1
        self._queue_order = QUEUE_ORDERS[-1]
        self._flush_queues: set[int] = set()  # The opcodes that have created them.
        self._commands = Commands(
            index,
            port,
            self._properties,
            scheduler,
            timing,
            partial(remember, self),
        )
        self._queues, self._run = self._commands.queues, self._commands.run
        self._read_data = self._queues.read_data
        self.upkeep = Upkeep(self._commands, partial(self._dma, ADMIN_DMA), lambda: self._nsid)
        self._identify = self.upkeep.identify
        self._remember = remember
        self._busy = False
        self._turns: list[object] = []  # The tasks that wait to send commands, in order.
        self._next_flush: Future[bool] | None = None  # It waits for its turn.

    @property
    def fault(self) -> str | None:
        return self._commands.fault

    @fault.setter
    def fault(self, fault: str | None) -> None:
        self._commands.fault = fault

    @property
    def has_long_command(self) -> bool:
        return bool(self._commands.patience_us)

    @property
    def endpoint(self) -> Endpoint:
        return self._properties.endpoint

    @property
    def quirks(self) -> Quirk:
        return self._properties.quirks

    @property
    def abilities(self) -> Abilities:
        mask = self._masks.get(self.serial)
        return self.unmasked.without(mask) if mask else self.unmasked

    def record(self) -> SsdRecord:
        return SsdRecord(
            port=self.port.index,
            **vars(self.endpoint),
            **{name: getattr(self, name) for name in _PLAIN_FIELDS},
            abilities=self.unmasked.record(),
            cap=int(self._properties.cap),
            pci_id=self._properties.pci_id,
            nsid=self._nsid,
            queue_order=self._queue_order,
            flush_queues=set(self._flush_queues),
            submitted=dict(self._queues.submitted),
            pending=self._queues.pending,
            patience_us=self._commands.patience_us,
        )

    def restore(self, record: SsdRecord) -> None:
        """Take up an SSD of the last daemon. One that was being reset gets a `fault`."""
        for name in _PLAIN_FIELDS:
            setattr(self, name, getattr(record, name))
        self.unmasked, self._nsid = Abilities.restored(record.abilities), record.nsid
        self._properties.cap, self._properties.pci_id = Cap.from_int(record.cap), record.pci_id
        self._queue_order = record.queue_order
        self._flush_queues = set(record.flush_queues)
        self._queues.submitted.update(record.submitted)
        self._queues.pending, self._commands.patience_us = record.pending, record.patience_us
        running = all(map(self._runs_on, self.port.cores))
        if self.problem == STARTING:
            self.problem = "the last daemon stopped while it was starting"
        if self.problem:
            if not self.has_long_command:  # Its completion must still get through.
                self.fail_commands()
        elif not running or self.port.needs_reset:
            self.fault = self.fault or "the last daemon stopped while it was being reset"

    def resume(self) -> Task[None]:
        """See the last daemon's command and any flush through, then watch the SSD's health."""
        with suppress(SsdError, PcieError):  # The watch will find what is wrong.
            yield from self.alone(self._commands.finish_pending())
            yield from self.alone(self._fetch_health())
        yield from self.flush()
        yield from self.watch_health()

    def describe(self) -> SsdFacts:
        return SsdFacts(
            name=self.name,
            serial=self.serial,
            model=self.model,
            firmware=self.firmware,
            size=self.size,
            block_size=self.block_size,
            pcie=self.port.place(self.endpoint.location),
            link=str(self.endpoint.link),
            problem=self.problem,
            resets=self.resets,
        )

    def start(self) -> Task[None]:
        """Bring it up. If that works, its problem is still STARTING, for the caller to clear.

        One that is busy in the `background` gets only its admin queue.
        """
        try:
            yield from self._enable()
            atomic = yield from self._identify_controller()
            self.port.check_serial(self.endpoint, self.serial)
            yield from self._ask_about_sanitize()
            if not self.background:
                yield from self._identify_namespace(atomic)
            if self.background:
                return
            self.power_cycles = yield from self._count_power_cycles()
            yield from self._create_io_queues()
            if self.last_sanitize == SanitizeState.FAILED:
                yield from self._check_it_reads()
            self._store(StageControlState.RUNNING)
        except (SsdError, PcieError) as error:
            self.give_up(str(error))

    def give_up(self, problem: str) -> None:
        """Leave an SSD that has no I/O unused, and refuse its DMA."""
        log.error("%s cannot be used: %s", self.name, problem)
        self.problem = problem
        self.fail_commands()

    def set_aside(self, problem: str) -> None:
        """Ring no more doorbells for hosts, and let no task have a turn. It must have no I/O."""
        was_working, self.problem, self.fault = not self.problem, problem, None
        self._store(StageControlState.ADMIN if was_working else StageControlState.OFF)

    def shut_down(self) -> Task[None]:
        """Have one that is set aside store its cache and stop, or raise."""
        yield from self._scheduler.until(lambda: not self._busy)
        yield from self.port.fence(self._scheduler, self._timing)
        self.fail_commands()
        if fault := (yield from self.diagnose()):
            raise SsdError(fault)
        yield from self._properties.shut_down()

    def reopen(self, endpoint: Endpoint) -> Task[None]:
        """Give one that is set aside a new admin queue, or raise if it is another SSD."""
        self._properties.endpoint = endpoint
        self._queues.rewind()
        yield from self._enable()
        yield from self._identify_controller(again=True)
        self.port.check_serial(endpoint, self.serial)

    def finish_long_command(self, name: str) -> Task[None]:
        """See the last daemon's command through on one that is set aside, or raise."""
        if status := (yield from self._commands.finish_pending()):
            raise CommandFailedError(name, status)

    def diagnose(self) -> Task[str | None]:
        """Return what is wrong with a running SSD, if anything is."""
        return self.fault or (yield from self.ask_status())

    def ask_status(self) -> Task[str | None]:
        """Return what the SSD itself says is wrong, if anything is."""
        try:
            status = yield from self._properties.status()
        except PcieError as error:
            return f"it does not answer: {error}"
        if status.cfs:
            return "it reports a fatal status"
        return None if status.rdy else "its controller is no longer ready"

    def count_overdue(self) -> int:
        """Return how many of its commands were already outstanding at the last call."""
        for core in self.port.cores:
            core.registers.ssd.command.write(ssd=self.index, op=CommandOp.AGE)
        return sum(core.registers.ssd.overdue.read().commands for core in self.port.cores)

    def suspend(self, fault: str) -> None:
        """Ring no more doorbells. It may still complete the commands that it has."""
        self.fault = fault
        self._store(StageControlState.ADMIN)

    def disable(self) -> Task[None]:
        """Make it let go of all its commands, or raise."""
        yield from self.port.fence(self._scheduler, self._timing)
        # A write to an SSD that has lost its BAR would go astray.
        yield from self._properties.status()
        yield from self._properties.disable(self._timing.laggard_us)

    def fail_commands(self) -> None:
        """End its commands with an error. It must be unable to carry them out any more."""
        self._store(StageControlState.OFF)

    def restart(self, endpoint: Endpoint, lose_cache: Callable[["Ssd"], None]) -> Task[None]:
        """Bring it up again once its commands have been failed, or raise."""
        yield from self._scheduler.until(lambda: not self._busy)
        fault, self.fault, self._busy = self.fault, None, True
        self._properties.endpoint = endpoint
        self._flush_queues.clear()
        self._queues.rewind()
        try:
            yield from self._enable()
            atomic = yield from self._identify_controller(again=True)
            yield from self._identify_namespace(atomic, again=True)
            power_cycles = yield from self._count_power_cycles()
            if self.has_cache and power_cycles != self.power_cycles:
                lose_cache(self)
            self.power_cycles = power_cycles
            yield from self._create_io_queues()
            if self.fault:
                raise SsdError(self.fault)
            self._store(StageControlState.RUNNING)
        except (SsdError, PcieError):
            self.fault = fault
            raise
        finally:
            self._busy = False

    def read_smart(self) -> Task[SmartLog]:
        """Ask the SSD for its whole log."""
        if self.problem:
            raise SsdError(f"{self.name} cannot be used: {self.problem}")
        try:
            yield from self.alone(self._fetch_health(WHOLE_HEALTH))
        except (SsdError, PcieError) as error:
            raise SsdError(f"{self.name} does not report its health: {error}") from error
        return self.health

    def flush(self) -> Task[bool]:
        """Make every completed write durable; say whether that worked.

        All who ask before a Flush has begun share it, so that no host's many hold up the others.
        """
        if not self.has_cache:
            return True
        if shared := self._next_flush:
            yield from self._scheduler.until(shared.done)
            return shared.result()
        shared = self._next_flush = Future()
        is_safe = False
        try:
            yield from self.alone(self._flush_cache())
            is_safe = True
        except (SsdError, PcieError) as error:
            log.error("%s may hold writes in its cache: %s", self.name, error)
        finally:
            if self._next_flush is shared:
                self._next_flush = None
            shared.set_result(is_safe)
        return is_safe

    def execute(
        self,
        command: nvme.IoCommand | nvme.DsmCommand,
        data: bytes = b"",
        length: int = 0,
        result_bytes: int = 0,
    ) -> Task[bytes]:
        """Run an I/O command, or raise. With `length`, a page of data is repeated up to that."""
        page = self._dma(ADMIN_DMA)
        command.nsid, command.prp1 = self._nsid, page
        command.prp2 = page + PRP_LIST if length > 2 * nvme.MEMORY_PAGE_BYTES else page

        def run() -> Task[bytes]:
            yield from self._create_own_queues()
            if data:
                self._queues.stage(data, page)
            yield from self._run(command, OWN_QID)
            return self._read_data(result_bytes, 0) if result_bytes else b""

        return self.alone(run())

    def watch_health(self) -> Task[None]:
        """Keep `health` fresh, so that a host's request for it never waits for the SSD."""
        while not self.problem:
            yield HEALTH_INTERVAL_US
            try:
                yield from self.alone(self._fetch_health())
            except (SsdError, PcieError) as error:
                if not self.problem and not self.fault:
                    log.error("%s does not report its health: %s", self.name, error)

    def _enable(self) -> Task[None]:
        properties, self._pairs = self._properties, self._cores() + 1
        yield from properties.discover()
        orders = [order for order in QUEUE_ORDERS if 1 << order <= properties.queue_entries]
        if properties.cap.mpsmin or not properties.cap.css_nvm or not orders:
            raise SsdError("it needs 4 KiB pages, the NVM command set and queues of 4 entries")
        if self._doorbell(self._pairs, completion=True) >= self.endpoint.bar_bytes:
            raise SsdError("its doorbells lie outside its BAR")
        self._queue_order = orders[-1]
        self.port.admit(self.endpoint, self.index)
        self._store(StageControlState.ADMIN)
        yield from properties.disable()
        base = self._dma(ADMIN_DMA)
        yield from properties.enable(ADMIN_ENTRIES, base + ADMIN_SQ, base + ADMIN_CQ)

    def _identify_controller(self, again: bool = False) -> Task[AtomicSizes]:
        yield from self._identify(Cns.CONTROLLER, nsid=0)
        facts, nsid = read_controller(self._read_data, self.quirks), self._nsid
        if again and facts.serial != self.serial:
            raise ReplacedError(f"{facts.serial!r} has taken its place")
        if again and facts.abilities != self.unmasked:
            raise ReplacedError("its largest transfer or its commands have changed")
        if Quirk.NO_WRITE_ZEROES in self.quirks and not again:
            log.info("%s gets no Write Zeroes, which its kind is known to get wrong", self.name)
        self.serial, self.model, self.firmware = facts.serial, facts.model, facts.firmware
        self.unmasked, self.has_cache = facts.abilities, facts.has_cache
        self.hot_kelvins, self._can_sanitize = facts.hot_kelvins, facts.can_sanitize
        if facts.lists_namespaces:
            yield from self._identify(Cns.ACTIVE_NAMESPACES, nsid=0)
            self._nsid = int.from_bytes(self._read_data(NAMESPACE_ID_BYTES, 0), "little")
        if not self._nsid:
            raise SsdError("it has no namespace")
        if again and nsid != self._nsid:
            raise ReplacedError("its first namespace has changed")
        return facts.atomic

    def _identify_namespace(self, atomic: AtomicSizes, again: bool = False) -> Task[None]:
        yield from self._identify(Cns.NAMESPACE, self._nsid)
        facts = read_namespace(self._read_data, self.quirks, atomic)
        if again and (facts.block_size, facts.size) != (self.block_size, self.size):
            raise ReplacedError("its size or format has changed")
        self.block_size, self.size, self.dlfeat = facts.block_size, facts.size, facts.dlfeat
        self.atomic, self.preferred = facts.atomic, facts.preferred
        if facts.is_being_formatted and not again:
            self.background = "format"
        elif facts.metadata_bytes or self.block_size not in BLOCK_SIZES:
            raise SsdError(
                f"it has blocks of {self.block_size}+{facts.metadata_bytes} bytes; "
                "format it with 512 or 4096 and no metadata, with `ssd_format`"
            )

    def _ask_about_sanitize(self) -> Task[None]:
        if self._can_sanitize:
            with suppress(CommandFailedError):  # No reason to do without the SSD.
                self.last_sanitize = (yield from self.upkeep.sanitize_log()).state
        if self.last_sanitize == SanitizeState.IN_PROGRESS:
            self.background = "sanitize"

    def _check_it_reads(self) -> Task[None]:
        """The log may still tell of a failed sanitize after the SSD has left its failure mode."""
        read = nvme.IoCommand(opc=IoOpcode.READ, nsid=self._nsid, prp1=self._dma(ADMIN_DMA))
        try:
            yield from self._create_own_queues()
            yield from self._run(read, OWN_QID)
        except CommandFailedError as error:
            if error.status == UpkeepStatus.SANITIZE_FAILED:
                raise SsdError(f"{SANITIZE_HAS_FAILED}; try `ssd_sanitize`") from error

    def _fetch_health(self, spans: tuple[tuple[str, str], ...] = WATCHED_HEALTH) -> Task[None]:
        self.health = yield from self.upkeep.log(nvme.LogPage.SMART, SmartLog, *spans)
        self.health_us = self._scheduler.now_us

    def _count_power_cycles(self) -> Task[int]:
        yield from self._fetch_health()
        return int.from_bytes(self.health.power_cycles, "little")

    def _flush_cache(self) -> Task[None]:
        self._next_flush = None
        yield from self._create_own_queues()
        yield from self._run(Sqe(opc=IoOpcode.FLUSH, nsid=self._nsid), OWN_QID)

    def _create_own_queues(self) -> Task[None]:
        base = self._dma(ADMIN_DMA)
        for command in self._create_pair(OWN_QID, ADMIN_ENTRIES, base + ADMIN_SQ, base + ADMIN_CQ):
            if command.opc not in self._flush_queues:
                self._flush_queues.add(command.opc)  # Even the next daemon sees it through.
                try:
                    yield from self._run(command)
                except (SsdError, PcieError):
                    self._flush_queues.discard(command.opc)
                    raise

    def _create_io_queues(self) -> Task[None]:
        wanted = int(nvme.NumberOfQueues(nsq=self._pairs - 1, ncq=self._pairs - 1))
        answer = yield from self._run(
            nvme.FeaturesCommand(
                opc=AdminOpcode.SET_FEATURES, fid=nvme.Feature.NUMBER_OF_QUEUES, cdw11=wanted
            )
        )
        granted = nvme.NumberOfQueues.from_int(answer.dw0)
        # With one core it can do without the daemon's pair, unless it is flushed or erased.
        if self._pairs > max(pairs := min(granted.nsq, granted.ncq) + 1, OWN_QID):
            raise SsdError(
                f"it has {pairs} I/O queues, and {self._pairs - 1} cores need {self._pairs}"
            )
        entries = 1 << self._queue_order
        self.max_commands = entries - 1
        for core in self.port.cores:
            window, qid = self.port.window(core, self.index), qid_of(core.number)
            for command in self._create_pair(qid, entries, window + IO_SQ_DMA, window + IO_CQ_DMA):
                yield from self._run(command)

    def alone(self, task: Task[_T]) -> Task[_T]:
        """Run a task while no other one sends commands, and after any reset that is due."""
        self._turns.append(task)
        yield from self._scheduler.until(
            lambda: self.problem or (self._turns[0] is task and not (self._busy or self.fault))
        )
        self._turns.remove(task)
        if self.problem:
            raise SsdError(self.problem)
        self._busy = True
        try:
            return (yield from task)
        finally:
            self._busy = False

    def _store(self, state: StageControlState) -> None:
        self._remember(self)
        high, bar = divmod(self.endpoint.bar, 1 << 32)
        is_confined = self.port.is_confined(self.endpoint)
        for core in self.port.cores:
            stage, qid = core.registers.ssd.stage, qid_of(core.number)
            stage.control.write(
                requester=self.endpoint.location.routing_id,
                any_requester=is_confined,
                port=self.port.index,
                queue_order=self._queue_order,
                state=state,
            )
            stage.nsid.write(self._nsid)
            stage.sq_doorbell.write(bar + self._doorbell(qid, completion=False))
            stage.cq_doorbell.write(bar + self._doorbell(qid, completion=True))
            stage.doorbells_high.write(high)
            core.registers.ssd.command.write(ssd=self.index, op=CommandOp.STORE)

    def _runs_on(self, core: Function) -> bool:
        core.registers.ssd.command.write(ssd=self.index, op=CommandOp.LOAD)
        return core.registers.ssd.stage.control.read().state == StageControlState.RUNNING

    def _dma(self, offset: int) -> int:
        return self.port.window(self.port.cores[0], self.index) + offset

    def _create_pair(
        self, qid: int, entries: int, sq: int, cq: int
    ) -> list[nvme.CreateQueueCommand]:
        create = partial(nvme.CreateQueueCommand, qid=qid, qsize=entries - 1, pc=1)
        qprio = nvme.PRIORITY_MEDIUM if Quirk.MEDIUM_PRIORITY in self.quirks else 0
        return [
            create(opc=AdminOpcode.CREATE_IO_CQ, prp1=cq),
            create(opc=AdminOpcode.CREATE_IO_SQ, prp1=sq, cqid=qid, qprio=qprio),
        ]
