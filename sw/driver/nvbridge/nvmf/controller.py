"""A controller: the state that one host shares with one subsystem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from secrets import token_hex
from typing import Protocol, Self
from uuid import UUID

from ..base.scheduler import Scheduler, Task
from ..config.model import Subsystem
from ..hw.target import Abilities, Access, TargetRegisters
from ..journal.records import Belief, ControllerRecord, FeaturesRecord, Path
from ..wire import nvme
from ..wire.nvme import Cap, Cc, Csts, Notice, Property, Status, Version
from .ana import AnaGroups
from .async_events import AsyncEvents
from .commands import CommandError
from .mailbox import Mailbox
from .map_row import MapRow
from .namespaces import Drive, Export, NamespaceTable
from .queues import Queue
from .reservations.notifications import Notifications

VERSION = Version(mjr=1, mnr=4)
UNNAMED = "unnamed host "  # No name in a configuration has a space.
IO_NOTICES = Notice.NAMESPACE_ATTRIBUTE | Notice.ANA_CHANGE | nvme.HEALTH_NOTICES
READY_TIMEOUT = 60  # CAP.TO, in units of 500 ms.
LONGEST_DISCOVERY_KATO_MS = 120_000


@dataclass(frozen=True)
class Identity:
    """What a Connect command says of who asks for what."""

    subnqn: str
    hostnqn: str
    hostid: bytes

    @property
    def is_unnamed(self) -> bool:
        return self.hostnqn.startswith(UNNAMED)

    def named(self) -> Self:
        """Give a host that sent no NQN a name of its own, so that it shares nothing with others."""
        return self if self.hostnqn else replace(self, hostnqn=UNNAMED + token_hex(6))

    def as_sent(self) -> Self:
        return replace(self, hostnqn="") if self.is_unnamed else self


class Writes(Protocol):
    """What keeps track of each controller's unflushed writes."""

    def join(self, controller: "Controller", index: int, export: Export) -> None: ...

    def leave(self, controller: "Controller", index: int, export: Export) -> None: ...

    def has_lost_writes(self, controller: "Controller") -> bool: ...


Rules = Callable[["Controller", Export], Access]


class Controller:
    """The admin queue's connection number is also the controller's row of the hardware's map."""

    def __init__(
        self,
        tables: TargetRegisters,
        mailbox: Mailbox,
        writes: Writes,
        rules: Rules,
        scheduler: Scheduler,
        identity: Identity,
        cntlid: int,
        admin: Queue,
        subsystem: Subsystem | None,
        depth: int,
        kato_ms: int,
    ) -> None:
        self.identity = identity
        self.host_id = UUID(bytes=identity.hostid)
        self.cntlid = cntlid
        self.admin = admin
        self.transport = admin.link.listener.transport  # Of all its queues.
        self.path: Path = identity.hostnqn, identity.subnqn, str(admin.link.listener)
        self.subsystem = subsystem  # As it was at Connect. None: a discovery controller.
        self.depth = depth
        self.set_keep_alive(kato_ms)
        offered = IO_NOTICES if subsystem else Notice.DISCOVERY_LOG_CHANGE
        self.events = AsyncEvents(offered, partial(mailbox.answer, admin.conn))
        self.exports: dict[int, Export] = {}
        self.ana = AnaGroups()
        self.features = FeaturesRecord()
        self.warnings = Notice(0)  # The critical ones whose events have been raised.
        self.beliefs: dict[int, Belief] = {}
        self.changed_nsids: set[int] = set()
        self.advertised: Abilities | None = None  # Once the host has asked.
        self.granted: int | None = None  # I/O queues, once the host has asked.
        self.io_queues: dict[int, Queue] = {}
        self.draining: set[Queue] = set()
        self.notifications = Notifications()
        self.access_to = partial(rules, self)
        self.tables = tables
        self._row = MapRow(
            tables, admin.conn, partial(writes.join, self), partial(writes.leave, self)
        )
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
        rules: Rules,
        scheduler: Scheduler,
        record: ControllerRecord,
        admin: Queue,
        exports: Mapping[int, Export],
    ) -> Self:
        """Make a controller from its record, given the exports by their numbers."""
        who = Identity(record.subnqn, record.hostnqn, bytes.fromhex(record.hostid))
        settings = record.subsystem, record.depth, record.kato_ms
        self = cls(tables, mailbox, writes, rules, scheduler, who, record.cntlid, admin, *settings)
        self.exports = {nsid: exports[index] for nsid, index in record.exports.items()}
        self.ana = AnaGroups(record.ana)
        self.features, self.warnings = record.features, Notice(record.warnings)
        self._row.adopt(self.exports.values())
        self.notifications = Notifications(record.notifications)
        self.beliefs, self.changed_nsids = dict(record.beliefs), set(record.changed_nsids)
        self.advertised = Abilities.restored(record.advertised) if record.advertised else None
        self._cc, self._fatal = Cc.from_int(record.cc), record.fatal
        self._flushing = set(record.flushing)
        self.granted = record.granted
        self.events.restore(record.events)
        return self

    def record(self) -> ControllerRecord:
        lists = dict.fromkeys(("hosts", "listeners", "tls_only", "ana", "namespaces"), ())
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
            notifications=self.notifications.record(),
            ana=self.ana.record(),
            features=self.features,
            warnings=self.warnings,
        )

    def resume(self) -> None:
        """Rewrite the row of a restored controller, and begin its shutdown anew."""
        self.follow_rules()
        if self.notifications:
            self.events.notify(Notice.RESERVATION_LOG)
        for nsid, export in self.exports.items():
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

    def namespace(self, nsid: int) -> Export:
        """Return the one namespace that a command must name."""
        if nsid not in self.exports:
            is_all = nsid == nvme.ALL_NAMESPACES
            raise CommandError(Status.INVALID_FIELD if is_all else Status.INVALID_NAMESPACE)
        return self.exports[nsid]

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
            self.features, self.warnings = FeaturesRecord(), Notice(0)
            self.notifications = Notifications()
        elif cc.shn:
            self.end_io("the host shut the controller down")
        if cc.en and not before.en:
            self.ana.restart()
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
        changed = {nsid for nsid in nsids if _differ(self.exports.get(nsid), exports.get(nsid))}
        self.exports = dict(exports)
        self.follow_rules()
        return changed

    def tell_of_paths(self) -> None:
        """Raise the ANA event, if there is news. Linux reads the log before it enables that."""
        if self.ana.has_news:
            self.events.notify(Notice.ANA_CHANGE)

    def follow_rules(self) -> None:
        """Have hardware enforce what the host may do with each of its namespaces now."""
        self._row.update(self.exports.values(), self.access_to)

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


def _differ(old: Export | None, new: Export | None) -> bool:
    """Say whether a host could tell."""
    if old is new or not (old and new):
        return old is not new
    return replace(old, former=new.former, fuses=new.fuses) != new
