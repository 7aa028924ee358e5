"""Tells hosts when an SSD has lost power with their writes in its volatile cache.

Hardware knows which controllers have unflushed writes, and fails the next Flush of one that is
marked. A host may flush through any of its paths, or after it has reconnected. So all of its
controllers are marked, and its later ones too until it must have seen that failure.
"""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from uuid import UUID

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.model import Config
from ..journal.file import Journal, Snapshot
from ..journal.records import ONLY, CachesRecord, ControllerRecord, ExportRecord, SsdRecord
from .controller import Controller
from .namespaces import Drive, Export
from .queues import Queue

Writer = tuple[str, UUID]  # A host's NQN, and a namespace.

log = logging.getLogger(__name__)


class Caches:
    """`controllers` are the live ones, and `exports` the namespaces that are served."""

    def __init__(
        self,
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal,
        controllers: Collection[Controller],
        exports: Mapping[UUID, Export],
    ) -> None:
        self._scheduler, self._journal = scheduler, journal
        self._controllers, self._exports = controllers, exports
        # Writes for which no controller answers any more, with their SSD's power cycles then.
        self._unflushed: dict[Writer, int] = {}
        self._flushing: dict[Drive, set[Writer]] = {}  # Those that the Flush under way covers.
        # Each with the I/O queues of those controllers whose Flush had failed at the last look.
        self._untold: dict[Writer, set[frozenset[Queue]]] = {}
        scheduler.spawn(self._watch_untold(2 * timing.host_us))

    def adopt(self, snapshot: Snapshot) -> None:
        for record in snapshot.of(CachesRecord).values():
            self._unflushed = dict(record.unflushed)
            self._untold = {writer: set() for writer in record.untold}

    def presume(self, remains: Snapshot) -> None:
        """Take every host of a core that has since been reset to have had unflushed writes."""
        self.adopt(remains)
        exports, ssds = remains.of(ExportRecord), remains.of(SsdRecord)
        for controller in remains.of(ControllerRecord).values():
            for export in (exports[n] for n in controller.exports.values() if n in exports):
                ssd = None if export.ssd is None else ssds[export.ssd]
                if ssd and ssd.has_cache and not export.read_only:
                    writer = controller.hostnqn, export.volume.uuid
                    self._unflushed.setdefault(writer, ssd.power_cycles)
        self._note()

    def join(self, controller: Controller, index: int, export: Export) -> None:
        """Start the entry of a namespace's number, before the controller's map has it."""
        writer = controller.identity.hostnqn, export.volume.uuid
        controller.tables.store_cache(controller.admin.conn, index, lost=writer in self._untold)

    def leave(self, controller: Controller, index: int, export: Export) -> None:
        """Take over what an entry says, since its controller can flush the namespace no more."""
        writer = controller.identity.hostnqn, export.volume.uuid
        state = controller.tables.cache(controller.admin.conn, index)
        if writer in self._untold and not state.lost and controller.is_shut_down:
            self._settle(writer)
        if state.unflushed and (drive := export.drive) and drive.has_cache:
            self._unflushed[writer] = drive.power_cycles
            self._flushing.get(drive, set()).discard(writer)
            self._note()
            self._scheduler.spawn(self._flush(drive))

    def has_lost_writes(self, controller: Controller) -> bool:
        return any(self._is_marked(controller, each) for each in controller.exports.values())

    def unmark(self, controller: Controller) -> None:
        """Do as hardware would, once a Flush of all namespaces has failed."""
        for export in controller.exports.values():
            if self._is_marked(controller, export):
                controller.tables.store_cache(
                    controller.admin.conn, export.index, False, unflushed=True
                )

    def lose(self, drive: Drive) -> None:
        """Mark the writers to an SSD that has lost power, before it gets any more commands."""
        writers = {writer for writer in self._unflushed if self._drive_of(writer) is drive}
        for writer, controller, export in self._entries():
            for index in export.numbers if export.drive is drive else ():
                state = controller.tables.cache(controller.admin.conn, index)
                if state.unflushed or state.lost:  # So that the next daemon can repeat this.
                    writers.add(writer)
        self._mark(writers, drive)

    def apply(self, config: Config) -> None:
        """Forget the namespaces that have been removed."""
        known = {each.volume.uuid for each in config.mappings()}
        self._untold = {w: queues for w, queues in self._untold.items() if w[1] in known}
        self._unflushed = {w: cycles for w, cycles in self._unflushed.items() if w[1] in known}
        self._note()

    def follow_exports(self) -> None:
        """Judge the earlier writes to SSDs that have come back, before any host sees them."""
        by_drive: dict[Drive, list[Writer]] = defaultdict(list)
        for writer in self._unflushed:
            if drive := self._drive_of(writer):
                by_drive[drive].append(writer)
        for drive, writers in by_drive.items():
            self._mark({w for w in writers if drive.power_cycles > self._unflushed[w]}, drive)
            self._scheduler.spawn(self._flush(drive))

    def _drive_of(self, writer: Writer) -> Drive | None:
        export = self._exports.get(writer[1])
        return export.drive if export else None

    def _mark(self, writers: set[Writer], drive: Drive) -> None:
        if not writers:
            return
        for writer, controller, export in self._entries():
            for index in export.numbers if writer in writers else ():
                controller.tables.store_cache(controller.admin.conn, index, lost=True)
        for writer in sorted(writers):
            log.error(
                "%s has lost power, and may have lost writes that %s had not flushed to "
                "namespace %s; that host's next Flush fails",
                *(drive.name, *writer),
            )
            self._unflushed.pop(writer, None)
            self._untold[writer] = set()
        self._note()
        self._journal.commit()

    def _flush(self, drive: Drive) -> Task[None]:
        """Make an SSD's unflushed writes safe, unless it loses power first or goes away."""
        if drive in self._flushing:
            return
        covered = self._flushing[drive] = set()
        yield 0  # A flush commits the journal, which must not hold half of a change.
        while not drive.problem:
            covered |= {writer for writer in self._unflushed if self._drive_of(writer) is drive}
            if not covered or not (yield from drive.flush()):
                break
            safe = {w for w in covered if self._unflushed.get(w, -1) >= drive.power_cycles}
            self._unflushed = {w: cycles for w, cycles in self._unflushed.items() if w not in safe}
            self._note()
            if covered - safe:
                break
            covered.clear()
        del self._flushing[drive]

    def _watch_untold(self, period_us: int) -> Task[None]:
        """A queue whose host acknowledges no response for a period is closed.

        So a host has seen its Flush fail if that controller keeps its queues for so long.
        """
        while True:
            yield period_us
            failed: dict[Writer, set[frozenset[Queue]]] = defaultdict(set)
            for writer, controller, export in self._entries() if self._untold else ():
                if writer in self._untold and not self._is_marked(controller, export):
                    failed[writer].add(frozenset(controller.io_queues.values()))
            for writer, before in list(self._untold.items()):
                self._untold[writer] = failed[writer] - {frozenset()}
                if before & failed[writer]:
                    self._settle(writer)

    def _entries(self) -> Iterator[tuple[Writer, Controller, Export]]:
        for each in self._controllers:
            for export in each.exports.values():
                yield (each.identity.hostnqn, export.volume.uuid), each, export

    def _is_marked(self, controller: Controller, export: Export) -> bool:
        return bool(controller.tables.cache(controller.admin.conn, export.index).lost)

    def _settle(self, writer: Writer) -> None:
        del self._untold[writer]
        self._note()

    def _note(self) -> None:
        def describe() -> CachesRecord:
            unflushed = tuple(self._unflushed.items())
            return CachesRecord(unflushed=unflushed, untold=set(self._untold))

        self._journal.note(CachesRecord, ONLY, describe)
