"""From ports in reset to SSDs that take I/O."""

import logging
from collections import Counter
from collections.abc import Callable, Collection
from concurrent.futures import Future
from itertools import zip_longest
from typing import TypeVar

from ..base.errors import BusyError
from ..base.futures import start
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.model import Config
from ..hw.functions import Functions
from ..journal.file import Journal, Snapshot
from ..journal.records import OperationKind, RootPortRecord, SsdRecord
from ..wire.nvme import Oncs
from .device import STARTING, Ssd, endpoint_of
from .enumeration import Endpoint, Hop, Location, PcieError
from .operation import BUSY_WITH
from .peer_port import PeerPort
from .port import Port, Walk
from .recovery import Recovery, Users
from .root_port import RootPort

_T = TypeVar("_T")

Slot = tuple[Port, Location]
_Found = list[tuple[Port, Endpoint]]

log = logging.getLogger(__name__)


class Backplane:
    """All that is behind the card's ports, or in the server's bays."""

    def __init__(
        self,
        functions: Functions,
        users: Users,
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal | None = None,
    ) -> None:
        self.ssds: list[Ssd] = []
        self.ports = ports_of(functions, scheduler, timing)
        self.root_ports = [port for port in self.ports if isinstance(port, RootPort)]
        self.walks: dict[Port, Walk] = {}
        self.scanning = False
        # What deserves a try once it has a link, without being asked for.
        self.untried_ports: set[Port] = set()
        self.untried_slots: set[Slot] = set()
        self.held: set[Ssd] = set()  # Out of service for an operation, which gives them back.
        # It hears of an SSD that was found formatting or sanitizing, and is now held.
        self.found_busy: Callable[[Ssd, OperationKind], None] = lambda *_: None
        self.recovery = Recovery(
            users, lambda ssd: self.untried_slots.add(slot_of(ssd)), scheduler, timing
        )
        self._functions = functions
        self._room = functions.live[0].registers.mgmt.ssds.read()
        self._users = users
        self._scheduler = scheduler
        self._timing = timing
        self._journal = journal or Journal()
        self._rescanning = False
        # A core went while no daemon held the SSDs. So one may have a command of that core and its
        # repeat through another, and could run them in either order.
        self._may_hold_repeats = False
        self._restarting: set[Port] = set()
        self._masks: dict[str, Oncs] = {}  # By serial number. Each SSD looks its own up.
        self._limits: dict[RootPort, int | None] = {}

    def apply(self, config: Config) -> None:
        """Take up the masks of SSDs' commands, and the limits of the links' speeds."""
        self._masks.clear()
        self._masks.update((each.serial, each.oncs) for each in config.masks)
        for port in self.root_ports:
            limit = config.max_generation(port.index)
            if port not in self._limits or self._limits[port] != limit:
                self._limits[port] = limit
                port.limit_speed(limit)

    def adopt(self, snapshot: Snapshot) -> None:
        """Take up the last daemon's SSDs. A scan, and the watch, finish what it left undone."""
        live = {core.number for core in self._functions.live}
        earlier = [set(each.cores) for each in snapshot.of(RootPortRecord).values()]
        if any(cores != live for cores in (snapshot.cores, *earlier)):
            self.regroup()
        self._may_hold_repeats = not earlier or any(cores - snapshot.cores for cores in earlier)
        for index, port_record in snapshot.of(RootPortRecord).items():
            port = self.ports[index]
            port.losses = port_record.link_losses
            self.walks[port] = port.new_walk(self._scheduler, self._timing)
            self.walks[port].restore(port_record.walk)
        for index, record in snapshot.of(SsdRecord).items():
            ssd = self._new_ssd(index, self.ports[record.port], endpoint_of(record))
            self.ssds.append(ssd)
            ssd.restore(record)
            if ssd.problem:
                self._users.let_fail(ssd)
            else:
                self._users.serve(ssd)
                self._scheduler.spawn(ssd.resume())

    def regroup(self) -> None:
        """Hold every SSD until a reset has given it the queues of the live cores, and no others.

        So no command of a lost core can take effect after one that its host has sent again.
        """
        self._functions.are_regrouping = True
        for port in self.ports:
            port.needs_reset = True
        for ssd in self.ssds:
            if not ssd.problem:
                self._users.hold(ssd)

    def restart_lost_ports(self) -> Task[None]:
        yield from self._scheduler.until(lambda: not self.scanning)
        yield from self.scan([port for port in self.ports if port.is_lost()])

    def rescan(self) -> Task[None]:
        """Start the SSDs that are new or had failed, and wait for the slowest."""
        if self._rescanning:
            raise BusyError("a rescan is already running")
        self._rescanning = True
        try:
            yield from self._scheduler.until(lambda: not self.scanning)
            yield from self.scan(self.ports)
            yield from self._scheduler.until(lambda: not any(map(self._is_changing, self.ssds)))
        finally:
            self._rescanning = False

    def scan(self, ports: Collection[Port], only: Collection[Slot] | None = None) -> Task[None]:
        """Start what is not in use behind these ports. A slow SSD goes on in the background.

        Numbers alternate between the root ports, in slot order, and a slot keeps its number.
        """
        assert not self.scanning, "one scan at a time"
        self.scanning = True
        try:
            found = yield from self._together([self._scan_port(port, only) for port in ports])
            tried = self._number([place for row in zip_longest(*found) for place in row if place])
            self.ssds[:] = {ssd.index: ssd for ssd in (*self.ssds, *tried)}.values()
            for ssd in tried:
                self._note(ssd)  # All before the first is stored, so that no number is missing.
            starts = {ssd: start(self._scheduler, ssd.start()) for ssd in tried}
            yield from self._wait_for(starts.values(), self._timing.laggard_us)
            self._admit({ssd: future for ssd, future in starts.items() if future.done()})
            for ssd, future in starts.items():
                if not future.done():
                    log.warning("%s is slow to start; the others go on without it", ssd.name)
                    self._scheduler.spawn(self._admit_late(ssd, future))
        finally:
            self.scanning = False

    def path(self, ssd: Ssd) -> list[Hop]:
        """Read the way to an SSD, or raise a PcieError."""
        if ssd.port not in self.walks or ssd.port.is_lost():
            raise PcieError(f"{ssd.port.name} has lost its link")
        return self.walks[ssd.port].path(ssd.endpoint)

    def slots_in_use(self) -> set[Slot]:
        in_use = (ssd for ssd in self.ssds if ssd.problem in (None, STARTING) or ssd in self.held)
        return set(map(slot_of, in_use))

    def is_settled(self, ssd: Ssd) -> bool:
        """Say whether no scan and no reset has business with an SSD, or is about to."""
        port = ssd.port
        if self._is_claimed(ssd) or port in self._restarting or port not in self.walks:
            return False
        return not (self.scanning if ssd.problem else ssd.fault) and not port.is_lost()

    def _is_claimed(self, ssd: Ssd) -> bool:
        return self._is_changing(ssd) or ssd in self.held

    def _is_changing(self, ssd: Ssd) -> bool:
        return ssd.problem == STARTING or ssd in self.recovery.busy

    def _admit(self, starts: dict[Ssd, Future[None]]) -> None:
        """Serve SSDs that have started. Of twins that start together, neither is trusted."""
        for future in starts.values():
            future.result()
        started = [ssd for ssd in starts if ssd.problem == STARTING]
        serials = Counter(ssd.serial for ssd in self.ssds if not ssd.problem or ssd in started)
        for ssd in started:
            if not ssd.serial or serials[ssd.serial] > 1:
                ssd.give_up(f"its serial number, {ssd.serial!r}, does not tell it from others")
                continue
            if ssd.background:
                ssd.problem = BUSY_WITH[ssd.background]
                self.held.add(ssd)
                self._remember(ssd)
                self.found_busy(ssd, ssd.background)
                continue
            ssd.problem = None
            self._remember(ssd)
            log.info("%s is ready, with serial number %s", ssd.name, ssd.serial)
            self._users.serve(ssd)
            self._scheduler.spawn(ssd.watch_health())

    def _admit_late(self, ssd: Ssd, future: Future[None]) -> Task[None]:
        yield from self._wait_for([future])
        self._admit({ssd: future})

    def _scan_port(self, port: Port, only: Collection[Slot] | None) -> Task[_Found]:
        walk = self.walks.get(port)
        if not walk or port.is_lost():
            return (yield from self._restart_port(port))
        # A link may have come up only now.
        yield self._timing.link_settle_us
        wanted = {(port, slot) for slot in walk.slots} - self.slots_in_use()
        if only is not None:
            wanted.intersection_update(only)
        self.untried_slots -= wanted
        endpoints = yield from walk.rescan({at for at in walk.slots if (port, at) not in wanted})
        return [(port, endpoint) for endpoint in endpoints]

    def _restart_port(self, port: Port) -> Task[_Found]:
        """Reset all behind a port, resume the SSDs that were in use, and return the others."""

        def behind(condition: Callable[[Ssd], object]) -> list[Ssd]:
            return [ssd for ssd in self.ssds if ssd.port is port and condition(ssd)]

        is_regrouping = self._functions.are_regrouping
        fault = "a core has come or gone" if is_regrouping else f"{port.name} was lost"

        def have_let_go() -> bool:
            for ssd in (claimed := behind(self._is_claimed)):
                ssd.fault = ssd.fault or fault  # Ends its wait for a command.
            return not claimed

        yield from self._scheduler.until(have_let_go)
        in_use = behind(lambda ssd: not ssd.problem)
        if is_regrouping and not self._may_hold_repeats:
            yield from self._together([self._let_finish(ssd) for ssd in in_use])
        self._may_hold_repeats = False
        for ssd in in_use:
            self.recovery.suspend(ssd, fault)
        self.walks.pop(port, None)
        self._restarting.add(port)
        self._note_port(port)
        self._journal.commit()
        self.untried_ports.discard(port)
        has_link = yield from port.train(self._scheduler, self._timing)
        for ssd in in_use:
            ssd.fail_commands()
        if not has_link:
            self.untried_ports.add(port)
        found = {each.location: each for each in (yield from self._walk(port))} if has_link else {}
        for ssd in in_use:
            self.recovery.resume(ssd, found.pop(ssd.endpoint.location, None), not is_regrouping)
            self._note(ssd)
        self._restarting.remove(port)
        self._note_port(port)
        return [(port, endpoint) for endpoint in found.values()]

    def _let_finish(self, ssd: Ssd) -> Task[None]:
        """Wait for the live cores' commands, which a reset would fail, while the SSD works."""
        end_us = self._scheduler.now_us + self._timing.laggard_us
        for pause_us in self._scheduler.pauses():
            if not self._functions.ssd_in_flight(ssd.index) or self._scheduler.now_us >= end_us:
                return
            if (yield from ssd.ask_status()):
                return
            yield pause_us

    def _walk(self, port: Port) -> Task[list[Endpoint]]:
        walk = port.new_walk(self._scheduler, self._timing)
        try:
            yield from walk.run()
        except PcieError as error:
            log.error("%s is left out: %s", port.name, error)
            if port.is_lost():
                self.untried_ports.add(port)
            return []
        self.walks[port] = walk
        self.untried_slots |= {(port, location) for location in walk.slots}
        self.untried_slots -= {(port, endpoint.location) for endpoint in walk.endpoints}
        return walk.endpoints

    def _number(self, places: _Found) -> list[Ssd]:
        numbers = {slot_of(ssd): ssd.index for ssd in self.ssds}
        room, ssds = self._room, []
        for port, endpoint in places:
            index = numbers.setdefault((port, endpoint.location), len(numbers))
            if index < len(self.ssds) and self._users.has_commands_for(self.ssds[index]):
                # They would reach the newcomer's blocks.
                log.warning("ssd%d waits until the commands for its last SSD have ended", index)
                self.untried_slots.add((port, endpoint.location))
            elif index < room:
                ssds.append(self._new_ssd(index, port, endpoint))
        if len(numbers) > room:
            log.error("found %d SSDs, and the card has room for %d", len(numbers), room)
        return ssds

    def awaits_commands(self, slot: Slot) -> bool:
        """Say whether commands for an SSD that was retired keep the next from starting."""
        return any(slot_of(ssd) == slot and self._users.has_commands_for(ssd) for ssd in self.ssds)

    def _new_ssd(self, index: int, port: Port, endpoint: Endpoint) -> Ssd:
        parts = (lambda: self._functions.count), self._scheduler, self._timing
        return Ssd(index, port, endpoint, *parts, self._masks, self._remember)

    def _remember(self, ssd: Ssd) -> None:
        self._note(ssd)
        self._journal.commit()

    def _note(self, ssd: Ssd) -> None:
        self._journal.note(SsdRecord, ssd.index, lambda: self.ssds[ssd.index].record())
        self._note_port(ssd.port)

    def _note_port(self, port: Port) -> None:
        def describe() -> RootPortRecord | None:
            # Until every SSD has its new addresses, the next daemon must start the port anew.
            if port in self._restarting or port not in self.walks:
                return None
            cores = tuple(core.number for core in port.cores)
            return RootPortRecord(
                link_losses=port.losses, walk=self.walks[port].record(), cores=cores
            )

        self._journal.note(RootPortRecord, port.index, describe)

    def _together(self, tasks: list[Task[_T]]) -> Task[list[_T]]:
        """Run tasks side by side, so that a slow device delays no other."""
        futures = [start(self._scheduler, task) for task in tasks]
        yield from self._wait_for(futures)
        return [future.result() for future in futures]

    def _wait_for(
        self, futures: Collection[Future[_T]], timeout_us: int | None = None
    ) -> Task[bool]:
        return self._scheduler.until(lambda: all(future.done() for future in futures), timeout_us)


def ports_of(functions: Functions, scheduler: Scheduler, timing: Timing) -> list[Port]:
    first = functions.live[0]
    if root_ports := first.registers.mgmt.root_ports.read():
        return [RootPort(first, index, scheduler, timing) for index in range(root_ports)]
    return [PeerPort(functions)]


def slot_of(ssd: Ssd) -> Slot:
    return ssd.port, ssd.endpoint.location
