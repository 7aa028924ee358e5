"""The whole bridge: brings cores and SSDs up, keeps them to a configuration, and serves them."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random

from ..api.measurements import PerfStatus
from ..base.errors import BridgeError, BusyError, NoSpaceError, NotFoundError
from ..base.interleaving import Interleaving
from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND, Timing
from ..config.disks import Disks
from ..config.model import Config, Subsystem
from ..config.volumes import Device, SsdDevice
from ..config.workload import Workload
from ..hw.capabilities import PORTS_PER_CORE, Build
from ..hw.function import Function
from ..hw.functions import Functions
from ..hw.meter import Group
from ..journal.adoption import take_over
from ..journal.file import FileJournal, Journal, Snapshot
from ..journal.records import ExportRecord
from ..nvmf.associations import Associations, why_unwelcome
from ..nvmf.controller import Controller
from ..nvmf.eraser import Eraser
from ..nvmf.fusing import fusing_volumes
from ..nvmf.namespaces import NamespaceTable
from ..nvmf.reservations.store import ReservationStore
from ..ssd.bring_up import Backplane
from ..ssd.custody import Custody
from ..ssd.device import Ssd
from ..ssd.operations import Operations
from ..ssd.shutdown import shut_down_ssds
from ..ssd.watch import Watch
from ..telemetry.capture import Captures
from ..telemetry.perf.runs import Runs
from ..telemetry.profiles import Profiles
from .core import Core
from .membership import Membership
from .ssd_listener import SsdListener

TASKS_PER_STEP = 32  # Hundreds can be due at once, and would keep Connects waiting.

log = logging.getLogger(__name__)


class Bridge:
    """Creating it adopts or resets the cores; `step` then has to be called for ever.

    With `reset` an earlier daemon's hosts lose their connections.
    """

    def __init__(
        self,
        functions: Functions,
        timing: Timing,
        config: Config,
        journal_path: Path | None,
        reservations: ReservationStore,
        random: Random,
        reset: bool,
    ) -> None:
        self.interleaving = Interleaving()
        self.functions = functions
        self.scheduler = scheduler = Scheduler(functions.clock)
        self._timing, self._random, self._config = timing, random, config
        self._journal = journal = (
            FileJournal(journal_path, functions.targets) if journal_path else Journal()
        )
        self.shut_down_ssds = partial(shut_down_ssds, functions, timing)
        snapshot = take_over(functions, journal, scheduler, timing, reset, self.shut_down_ssds)
        self.adopted = snapshot is not None

        first = functions.live[0]
        self.build = Build.of(first.registers)
        self.addresses_per_port = len(first.registers.net.port[0].address)
        self._drives: dict[str, Ssd] = {}
        self.namespaces = namespaces = NamespaceTable(
            functions,
            scheduler,
            self._drives,
            capacity=self.build.namespaces,
            max_transfer_bytes=self.build.max_transfer_bytes,
            journal=journal,
        )
        self.associations = Associations(namespaces, scheduler, timing, journal, reservations)
        if not snapshot:
            reservations.power_on()
            self.associations.presume(journal.remains())
        self.captures = Captures()
        self.cores: dict[int, Core] = {}  # The live ones.
        self.perf = Runs(lambda: {number: core.perf for number, core in self._in_order()})
        self.profiler = Profiles(
            lambda: {number: core.profiler for number, core in self._in_order()}
        )
        self.eraser = Eraser(self._drives, namespaces, functions.meter, scheduler, timing)
        users = SsdListener(
            self._drives, functions, namespaces, self.associations.caches, self.perf
        )
        self.backplane = Backplane(functions, users, scheduler, timing, journal)
        self.ssds = self.backplane.ssds
        custody = Custody(self.backplane, users, functions.ssd_in_flight, scheduler, timing)
        self.operations = Operations(self.backplane, custody, journal, scheduler, timing)
        self.backplane.apply(config)
        journal.keep_cores(snapshot.cores if snapshot else ())
        for each in functions.live:
            own = (
                snapshot.of_core(each.number)
                if snapshot and each.number in snapshot.cores
                else None
            )
            self.cores[each.number] = self._new_core(each, own)
        if not snapshot:
            scheduler.finish(self.backplane.scan(self.backplane.ports))
        self._check_fits(config)
        if snapshot:
            with self._disowning_after_a_bug():
                self._adopt(snapshot, config)
        else:
            self.apply(config)
        scheduler.spawn(Watch(self.backplane, scheduler, timing, functions.ssd_in_flight).run())
        for core in self.cores.values():
            core.enable_interrupts()
        self.membership = Membership(
            functions, self.cores, self._join, self.backplane, journal, scheduler, timing
        )

    @property
    def ports(self) -> int:
        return self.functions.count * PORTS_PER_CORE

    def step(self, longest_us: int) -> None:
        """Wait for something to do, at most so long, and do it."""
        raised = self.functions.cards.waiter.wait_for_interrupt(self.scheduler.idle_us(longest_us))
        self.scheduler.refresh()
        with self._disowning_after_a_bug():
            for core in list(self.cores.values()) if raised else ():
                core.poll()
            self.scheduler.run_due(TASKS_PER_STEP)
            self._journal.commit()

    def shut_down(self) -> None:
        """End what must not outlive the daemon. The hosts' I/O goes on."""
        self.profiler.abandon()
        self.scheduler.finish(self.perf.shut_down())
        self._journal.commit()

    def rescan(self) -> Task[None]:
        """Start SSDs that are new or had failed, and the namespaces that wait for them."""
        return self.backplane.rescan()

    def core_of(self, port: int) -> Core | None:
        return self.cores.get(port // PORTS_PER_CORE)

    def why_down(self, port: int) -> str | None:
        """Return what keeps a port from having a link, if anything does."""
        problem = core.ethernet.why_down(port) if (core := self.core_of(port)) else None
        if self.functions.problem(number := port // PORTS_PER_CORE):
            return f"core {number} is missing; see `core_list`"
        return self.why_unwired(port) or problem

    def announce(self, port: int) -> None:
        """Tell a port's neighbours who is there."""
        if core := self.core_of(port):
            core.ip.announce(port)
            core.lldp.hurry(port)

    def send_lldp(self) -> Task[None]:
        while True:
            for core in self.cores.values():
                core.lldp.tick(socket.gethostname())
            yield SECOND

    def why_unwired(self, port: int) -> str | None:
        """Say so if a port's core is there, and has no MAC for it."""
        if (core := self.core_of(port)) and port not in core.wired_ports:
            return f"the card connects only port {core.ports.start} of core {core.number}"
        return None

    def disks(self) -> Disks:
        return Disks.described(ssd.describe() for ssd in self.ssds)

    def ssd(self, name: str) -> Ssd:
        # An SSD that has moved leaves its serial number behind in its old slot.
        named = (ssd for ssd in self.ssds if name in (ssd.name, ssd.serial))
        ssd = min(named, key=lambda ssd: bool(ssd.problem), default=None)
        if ssd is None:
            raise NotFoundError(f"there is no SSD {name!r}; see `ssd_list`")
        return ssd

    def device_name(self, device: Device) -> str:
        """Return what `Disks.name_of` would, more quickly."""
        drive = self._drives.get(device.serial) if isinstance(device, SsdDevice) else None
        return drive.name if drive else str(device)

    def start_perf(self, workload: Workload) -> PerfStatus:
        """Start the load generator, and return the run's status."""
        working = [ssd for ssd in self.ssds if not ssd.problem]
        return self.perf.start(workload, [self.ssd(name) for name in workload.ssds] or working)

    def check(self, config: Config) -> None:
        """Raise BridgeError unless the card, with the hosts that it has now, could take this."""
        self._check_fits(config)
        self.perf.check(config)
        self._check_fusing(config)
        for controller in self.associations.controllers.values():
            if problem := self._broken_promise(config, controller):
                raise BusyError(f"{problem}; disconnect it first, or use another NQN")

    def apply(self, config: Config) -> None:
        self.backplane.apply(config)
        # Listeners come last, so that no host connects before its namespaces are there.
        self.associations.apply(self._without_idle_listeners(config))
        self.eraser.apply(config.ledger.erasing)
        self.interleaving.pause()
        while self.namespaces.is_behind:
            self.namespaces.serve_more()
            self.interleaving.pause()
        self._config = config
        for core in self.cores.values():
            core.apply(config)

    def dismiss_hosts(self, config: Config) -> None:
        """End one by one the controllers that applying a configuration would end at a stroke."""
        for controller in list(self.associations.controllers.values()):
            self.interleaving.pause()
            is_live = controller.subsystem and not controller.admin.stopped
            if is_live and (reason := why_unwelcome(controller, config)):
                controller.admin.link.close(reason)

    def follow_erasing(self, config: Config, has_ended: bool) -> None:
        """Take up a configuration that differs only in how far erasing has got."""
        self.scheduler.refresh()
        self.eraser.apply(config.ledger.erasing)
        if has_ended:
            with self._disowning_after_a_bug():
                self.namespaces.apply(config)

    def _without_idle_listeners(self, config: Config) -> Config:
        """Discovery must not offer a transport that this bitstream lacks."""

        def served(subsystem: Subsystem) -> Subsystem:
            idle = () if self.build.tls else subsystem.tls_only
            built = (x for x in subsystem.listeners if x.transport in self.build.transports)
            kept = tuple(x for x in built if x not in idle)
            is_same = len(kept) == len(subsystem.listeners)
            return subsystem if is_same else subsystem.model_copy(update={"listeners": kept})

        return config.model_copy(update={"subsystems": tuple(map(served, config.subsystems))})

    def _check_fusing(self, config: Config) -> None:
        fusing = fusing_volumes(config)
        for mapped in config.mappings():
            export = self.namespaces.export_of(mapped.volume)
            if not export or not export.fuses or mapped.volume.uuid in fusing:
                continue
            is_used = any(self.associations.reservations.users(mapped.volume.uuid))
            if is_used and self.namespaces.has_had_pairs(export):
                raise BusyError(
                    f"hosts send fused commands to {mapped}, which are atomic only while one core "
                    "serves it; use both ports of that core, or disconnect the hosts first"
                )

    def _broken_promise(self, config: Config, controller: Controller) -> str | None:
        """A controller without namespaces has no I/O to interrupt, so it may have to reconnect."""
        who = controller.identity
        subsystem = config.subsystem(who.subnqn) if controller.exports else None
        for namespace in subsystem.namespaces_of(who.hostnqn) if subsystem else ():
            device = config.volume_of(namespace).device
            can = self.namespaces.abilities_of(device)
            if isinstance(device, SsdDevice) and (ssd := self._drives.get(device.serial)):
                can = self.namespaces.card_abilities & ssd.unmasked
                if mask := config.mask(device.serial):
                    can = can.without(mask.oncs)
            if can and controller.promised_more_than(can):
                return (
                    f"{self.device_name(device)} has smaller transfers or fewer "
                    f"commands than {who.hostnqn} was promised when it connected"
                )
        return None

    def _in_order(self) -> list[tuple[int, Core]]:
        return sorted(self.cores.items())

    def _new_core(self, function: Function, snapshot: Snapshot | None = None) -> Core:
        shared = self.associations, self.backplane, self.scheduler, self._timing, self._journal
        core = Core(function, *shared, self._random, snapshot)
        core.ethernet.tap = self.captures.note
        return core

    def _join(self, function: Function) -> Core:
        core = self._new_core(function)
        self.namespaces.store_all()
        core.apply(self._config)
        core.enable_interrupts()
        return core

    def _adopt(self, snapshot: Snapshot, config: Config) -> None:
        """Take up what the last daemon left, and then bring the cores in step with the file."""
        # First, since the next commit drops the records of the cores that are not adopted.
        self.associations.adopt(snapshot)
        self.associations.presume(snapshot.without_cores(snapshot.cores))
        adopted = [core for core in self.cores.values() if core.adopted]
        for core in adopted:
            core.adopt_ports(config)
        self.backplane.adopt(snapshot)
        self.operations.adopt(snapshot)
        for ssd in self.ssds:
            self.functions.meter.restart(Group.SSD, ssd.index)
        exports = self.namespaces.adopt(snapshot.of(ExportRecord), self.ssds)
        self.associations.rates.adopt()
        for core in adopted:
            core.adopt_hosts(exports, self.ssds)
        self.apply(config)
        for controller in self.associations.controllers.values():
            controller.resume()
        for core in adopted:
            core.fabric.resume()
        log.info("adopted the card, with %d controllers", len(self.associations.controllers))
        self.scheduler.finish(self.backplane.scan(self.backplane.ports))

    @contextmanager
    def _disowning_after_a_bug(self) -> Iterator[None]:
        """What made this daemon fail would make every daemon fail that adopts it."""
        try:
            yield
        except BridgeError:
            raise
        except Exception:
            self._journal.disown()
            raise

    def _check_fits(self, config: Config) -> None:
        for index in sorted(config.ports_in_use()):
            if index >= self.ports:
                raise NotFoundError(f"there is no port {index}; the card has {self.ports}")
        if any(len(port.addresses) > self.addresses_per_port for port in config.ports):
            raise NoSpaceError(f"a port has room for {self.addresses_per_port} addresses")
        if len(list(config.mappings())) > self.namespaces.capacity:
            raise NoSpaceError(f"the card has room for {self.namespaces.capacity} namespaces")
