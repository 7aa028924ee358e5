"""A controller: the state that one host shares with one subsystem."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self

from ..base.scheduler import Scheduler, Task
from ..config.model import Subsystem
from ..hw.target import Abilities, TargetRegisters
from ..journal.records import Belief, ControllerRecord, Path
from ..wire import nvme
from ..wire.nvme import Cap, Cc, Csts, Notice, Property, Status, Version
from .async_events import AsyncEvents
from .commands import CommandError
from .mailbox import Mailbox
from .namespaces import Drive, Export, NamespaceTable
from .queues import Queue

VERSION = Version(mjr=1, mnr=4)
READY_TIMEOUT = 60  # CAP.TO, in units of 500 ms.
LONGEST_DISCOVERY_KATO_MS = 120_000


@dataclass(frozen=True)
class Identity:
    """What a Connect command says of who asks for what."""

    subnqn: str
    hostnqn: str
    hostid: bytes


class Writes(Protocol):
    """What keeps track of each controller's unflushed writes."""

    def join(self, controller: "Controller", nsid: int, export: Export) -> None: ...

    def leave(self, controller: "Controller", nsid: int, export: Export) -> None: ...

    def has_lost_writes(self, controller: "Controller") -> bool: ...


class Controller:
    """The admin queue's connection number is also the controller's row of the hardware's map."""

    def __init__(
        self,
        tables: TargetRegisters,
        mailbox: Mailbox,
        writes: Writes,
        scheduler: Scheduler,
        identity: Identity,
        cntlid: int,
        admin: Queue,
        subsystem: Subsystem | None,
        depth: int,
        kato_ms: int,
    ) -> None:
        self.identity = identity
        self.cntlid = cntlid
        self.admin = admin
        self.transport = admin.link.listener.transport  # Of all its queues.
        self.path: Path = identity.hostnqn, identity.subnqn, str(admin.link.listener)
        self.subsystem = subsystem  # As it was at Connect. None: a discovery controller.
        self.depth = depth
        self.set_keep_alive(kato_ms)
        offered = Notice.NAMESPACE_ATTRIBUTE if subsystem else Notice.DISCOVERY_LOG_CHANGE
        self.events = AsyncEvents(offered, partial(mailbox.answer, admin.conn))
        self.exports: dict[int, Export] = {}
        self.beliefs: dict[int, Belief] = {}
        self.changed_nsids: set[int] = set()
        self.advertised: Abilities | None = None  # Once the host has asked.
        self.granted: int | None = None  # I/O queues, once the host has asked.
        self.io_queues: dict[int, Queue] = {}
        self.draining: set[Queue] = set()
        self.tables = tables
        self._writes = writes
        self._scheduler = scheduler
        self._cc = Cc()
        self._shutdowns = 0  # That have yet to complete.
        self._flushing: set[int] = set()  # The SSDs that they must flush.
        self._fatal = False

    @classmethod
    def restored(
        cls,
        tables: TargetRegisters,
        mailbox: Mailbox,
        writes: Writes,
        scheduler: Scheduler,
        record: ControllerRecord,
        admin: Queue,
        exports: Mapping[int, Export],
    ) -> Self:
        """Make a controller from its record, given the exports by their numbers."""
        who = Identity(record.subnqn, record.hostnqn, bytes.fromhex(record.hostid))
        settings = record.subsystem, record.depth, record.kato_ms
        self = cls(tables, mailbox, writes, scheduler, who, record.cntlid, admin, *settings)
        self.exports = {nsid: exports[index] for nsid, index in record.exports.items()}
        self.beliefs, self.changed_nsids = dict(record.beliefs), set(record.changed_nsids)
        self.advertised = Abilities.restored(record.advertised) if record.advertised else None
        self._cc, self._fatal = Cc.from_int(record.cc), record.fatal
        self._flushing = set(record.flushing)
        self.granted = record.granted
        self.events.restore(record.events)
        return self

    def record(self) -> ControllerRecord:
        lists = dict.fromkeys(("hosts", "listeners", "namespaces"), ())
        return ControllerRecord(
            subnqn=self.identity.subnqn,
            hostnqn=self.identity.hostnqn,
            hostid=self.identity.hostid.hex(),
            listener=self.path[-1],
            cntlid=self.cntlid,
            subsystem=self.subsystem.model_copy(update=lists) if self.subsystem else None,
            depth=self.depth,
            kato_ms=self.kato_ms,
            exports={nsid: export.index for nsid, export in self.exports.items()},
            beliefs=dict(self.beliefs),
            changed_nsids=set(self.changed_nsids),
            advertised=self.advertised.record() if self.advertised else None,
            cc=int(self._cc),
            fatal=self._fatal,
            flushing=set(self._flushing),
            granted=self.granted,
            events=self.events.record(),
        )

    def resume(self) -> None:
        """Rewrite the row of a restored controller, and begin its shutdown anew."""
        for nsid, export in self.exports.items():
            self._store_map(nsid, export)
            # The last daemon may have changed the namespace, and not yet told this host.
            told = self.beliefs.get(nsid)
            if told and (told.size, told.read_only) != (export.volume.size, export.read_only):
                self.changed_nsids.add(nsid)
                self.events.notify(Notice.NAMESPACE_ATTRIBUTE)
        if self._cc.shn:
            self._fatal |= not self._flushing <= self._written_drives().keys()
            self._scheduler.spawn(self._shut_down())

    @property
    def ready(self) -> bool:
        return bool(self._cc.en) and not self._fatal

    @property
    def is_shut_down(self) -> bool:
        return bool(self._cc.shn) and not self._shutdowns and not self._fatal

    @property
    def is_leaving(self) -> bool:
        """Its host has begun a shutdown, so it keeps none of the disks that it had here."""
        return bool(self._cc.shn)

    @property
    def takes_notices(self) -> bool:
        return Notice.NAMESPACE_ATTRIBUTE in self.events.enabled

    @property
    def takes_io(self) -> bool:
        return self.ready and not self._cc.shn and not self.admin.stopped

    @property
    def queue_count(self) -> int:
        """The I/O queues that may connect. They are backed only once the host has asked."""
        if self.granted is None:
            return self.subsystem.max_io_queues if self.subsystem else 0
        return self.granted

    @property
    def held_queues(self) -> int:
        return self.granted or len(self.io_queues)

    def set_keep_alive(self, kato_ms: int) -> None:
        """Anybody may have a discovery controller, so none outlasts its host for long."""
        longest = LONGEST_DISCOVERY_KATO_MS
        self.kato_ms = kato_ms if self.subsystem else min(kato_ms or longest, longest)

    def advertise(self, namespaces: NamespaceTable) -> Abilities:
        """Return what the host may use. The first answer is a promise, and stands until a reset."""
        self.advertised = self.advertised or namespaces.abilities_for(self.exports.values())
        return self.advertised

    def promised_more_than(self, can: Abilities) -> bool:
        return self.advertised is not None and self.advertised & can != self.advertised

    def get_property(self, offset: int, wide: bool) -> int:
        # A reset or shutdown is over only when no command from before it can still take effect.
        shst = nvme.SHUTDOWN_OCCURRING if self._shutdowns else nvme.SHUTDOWN_COMPLETE
        rdy = self.ready or bool(self.draining)
        properties: dict[int, Cap | Version | Cc | Csts] = {
            Property.CAP: Cap(mqes=self.depth - 1, cqr=1, to=READY_TIMEOUT, css_nvm=1),
            Property.VS: VERSION,
            Property.CC: self._cc,
            Property.CSTS: Csts(rdy=rdy, cfs=self._fatal, shst=shst if self._cc.shn else 0),
        }
        if offset not in properties or wide != (offset == Property.CAP):
            raise CommandError(Status.INVALID_FIELD)
        return int(properties[offset])

    def set_property(self, offset: int, wide: bool, value: int) -> None:
        if offset != Property.CC or wide:
            raise CommandError(Status.INVALID_FIELD)
        before, cc = self._cc, Cc.from_int(value & 0xFFFF_FFFF)
        self._cc = cc
        self._fatal = bool(cc.en and (self._fatal or cc.mps or cc.ams or cc.css))
        if before.en and not cc.en:
            self.end_io("the host reset the controller")
            self.advertised = None
            self.events.reset()
        elif cc.shn:
            self.end_io("the host shut the controller down")
        if cc.shn and not before.shn:
            self._scheduler.spawn(self._shut_down())

    def end_io(self, reason: str) -> None:
        """Close the I/O queues and give up the grant."""
        for queue in list(self.io_queues.values()):
            queue.link.close(reason)
        self.granted = None

    def show(self, exports: Mapping[int, Export]) -> set[int]:
        """Make these namespaces, by NSID, the ones that the host reaches; return what changed."""
        nsids = self.exports.keys() | exports.keys()
        changed = {nsid for nsid in nsids if self.exports.get(nsid) is not exports.get(nsid)}
        for nsid in sorted(changed):
            old, new = self.exports.pop(nsid, None), exports.get(nsid)
            is_same_disk = old and new and (old.identity, old.drive) == (new.identity, new.drive)
            if old and not is_same_disk:
                self._writes.leave(self, nsid, old)
            if new and not is_same_disk:
                self._writes.join(self, nsid, new)
            if new:
                self.exports[nsid] = new
            self._store_map(nsid, new)
        return changed

    def _store_map(self, nsid: int, export: Export | None) -> None:
        if export:
            self.tables.store_map(self.admin.conn, nsid, export.index, export.read_only)
        else:
            self.tables.clear_map(self.admin.conn, nsid)

    def _shut_down(self) -> Task[None]:
        """A host may count on a completed shutdown as it does on a Flush."""
        self._shutdowns += 1
        drives = self._written_drives()
        self._flushing |= drives.keys()
        if drives:
            yield 0  # A flush commits the journal, which must not hold half of this command.
        yield from self._scheduler.until(lambda: not self.draining)
        for drive in drives.values():
            if not (yield from drive.flush()):
                self._fatal = True
        self._fatal |= self._writes.has_lost_writes(self)
        self._shutdowns -= 1
        if not self._shutdowns:
            self._flushing.clear()

    def _written_drives(self) -> dict[int, Drive]:
        written = (export.written_drive for export in self.exports.values())
        return {drive.index: drive for drive in written if drive}
