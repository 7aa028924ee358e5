"""Keeps every core's namespace table in step with the configuration."""

import logging
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import and_
from typing import Protocol
from uuid import UUID

from ..base.errors import NoSpaceError
from ..base.scheduler import Scheduler, Task
from ..config.model import Config, Mapped, Namespace
from ..config.volumes import Device, Extent, Identity, Slice, SsdDevice, Volume
from ..hw.functions import Functions
from ..hw.meter import Counts, Group
from ..hw.target import Abilities, NamespaceEntry, TargetRegisters
from ..journal.file import Journal
from ..journal.records import AtomicSizes, ExportRecord, PreferredSizes
from ..wire.nvme import CARRIED_COMMANDS, Oncs
from ..wire.nvme_data import DLFEAT_READ_VALUE, DLFEAT_WRITE_ZEROES_DEAC, DLFEAT_ZEROS, SmartLog
from .fusing import cores_of, fusing_volumes
from .queues import take_numbers

BATCH = 16  # Namespaces that are stored in one step. Hundreds would keep Connects waiting.
NULL_COMMANDS = Oncs.DATASET_MANAGEMENT | Oncs.WRITE_ZEROES
_STILL_RUNNING = "commands of an unmapped namespace are still running"

log = logging.getLogger(__name__)


class Drive(Protocol):
    """An SSD that is ready for I/O."""

    index: int
    name: str
    problem: str | None  # Once it has been retired.
    has_cache: bool
    power_cycles: int
    dlfeat: int
    size: int
    block_size: int
    health: SmartLog
    hot_kelvins: tuple[int, int]
    atomic: AtomicSizes
    preferred: PreferredSizes | None

    @property
    def abilities(self) -> Abilities:
        """Less the commands that are masked."""

    def flush(self) -> Task[bool]:
        """Make every completed write durable; say whether that worked."""


@dataclass(frozen=True)
class Export:
    """A namespace that hardware serves."""

    index: int
    volume: Slice
    read_only: bool
    drive: Drive | None  # None: the null device.
    abilities: Abilities
    nsid: int
    fuses: bool  # It takes fused commands.
    former: tuple[int, ...] = ()  # Its numbers from before it shrank, while those have commands.
    had_pairs: bool = False  # Fused ones, before it shrank. Hardware knows only of this number's.

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.index, *self.former

    @cached_property
    def identity(self) -> Identity:
        return self.volume.identity

    @property
    def dlfeat(self) -> int:
        """What a host may count on in blocks that it has discarded."""
        has_deac = DLFEAT_WRITE_ZEROES_DEAC if Oncs.WRITE_ZEROES in self.abilities.oncs else 0
        if self.drive is None:
            return DLFEAT_ZEROS | has_deac
        return self.drive.dlfeat & (DLFEAT_READ_VALUE | has_deac)

    @property
    def written_drive(self) -> Drive | None:
        """The SSD whose cache may hold writes to this namespace."""
        return None if self.read_only else self.drive

    @property
    def ssd(self) -> int | None:
        return self.drive.index if self.drive else None

    def record(self, enabled: bool) -> ExportRecord:
        can = self.abilities.record()
        volume = Slice(**{name: getattr(self.volume, name) for name in Slice.model_fields})
        return ExportRecord(
            volume=volume,
            read_only=self.read_only,
            ssd=self.ssd,
            abilities=can,
            draining=not enabled,
            nsid=self.nsid,
            fuses=self.fuses,
            had_pairs=self.had_pairs,
        )


def use_of(config: Config, device: SsdDevice) -> str | None:
    """Return why a configuration needs an SSD's contents to stay as they are, if it does."""
    for mapped in config.mappings():
        if mapped.volume.device == device:
            return f"it is mapped as {mapped}"
    for volume in config.volumes:
        if volume.device == device and not volume.is_automatic:
            return f"it holds volume {volume.name}"
    if any(each.device == device for each in config.ledger.erasing):
        return "it is being erased"
    return None


class NamespaceTable:
    """A namespace waits while its SSD is missing, and while its blocks are erased or in use.

    One that stays the same disk is changed under its hosts, and none of their commands fails.
    """

    def __init__(
        self,
        tables: Functions,
        scheduler: Scheduler,
        drives: Mapping[str, Drive],
        capacity: int,
        max_transfer_bytes: int,
        journal: Journal | None = None,
    ) -> None:
        self.capacity = capacity
        self.card_abilities = Abilities(max_transfer_bytes, CARRIED_COMMANDS)
        self._null_abilities = Abilities(max_transfer_bytes, NULL_COMMANDS)
        self.exports: dict[UUID, Export] = {}
        self.overwritten: list[Device] = []  # Once for each load generator that writes to it.
        self.is_behind = False  # Some namespaces wait only for their batch.
        self.on_change: Callable[[], None] = lambda: None
        self._tables = tables
        self._scheduler = scheduler
        self._drives = drives
        self._journal = journal or Journal()
        self._config = Config()
        self._wanted: dict[UUID, tuple[Mapped, Volume | None]] = {}  # With its usable part.
        self._fusing: set[UUID] = set()
        self._oversized: dict[UUID, Export] = {}  # They have yet to shrink.
        self._free = deque(range(capacity))
        self._draining: dict[int, Export] = {}
        self._lent = 0
        self._reasons: dict[UUID, str | None] = {}  # Why namespaces wait, as it was logged.
        self._pass_is_due = False

    def adopt(
        self, records: Mapping[int, ExportRecord], ssds: Sequence[Drive]
    ) -> dict[int, Export]:
        """Take up the last daemon's namespaces, and return them by number. `apply` comes next."""
        adopted = {}
        live = {(x.volume.identity, x.nsid) for x in records.values() if not x.draining}
        for index, record in records.items():
            drive = None if record.ssd is None else ssds[record.ssd]
            can = Abilities.restored(record.abilities)
            former = tuple(
                number
                for number, other in records.items()
                if other.draining
                and not record.draining
                and (other.volume.identity, other.nsid) == (record.volume.identity, record.nsid)
            )
            settings = record.read_only, drive, can, record.nsid, record.fuses, former
            export = adopted[index] = Export(index, record.volume, *settings, record.had_pairs)
            self._free.remove(index)
            if not record.draining:
                self._start(export)
            elif (export.identity, export.nsid) in live:
                self._drain(export)
            else:
                self._withdraw([export])
        return adopted

    def abilities_of(self, device: Device) -> Abilities | None:
        """Return what the card can do with a device, unless it is missing."""
        if not isinstance(device, SsdDevice):
            return self._null_abilities
        drive = self._drives.get(device.serial)
        return self.card_abilities & drive.abilities if drive else None

    def abilities_for(self, exports: Collection[Export]) -> Abilities:
        """Return what all of these can do. Without any, what every device that may join can."""
        if exports:
            return reduce(and_, (each.abilities for each in exports))
        return reduce(
            and_, (drive.abilities for drive in self._drives.values()), self._null_abilities
        )

    def highest_nsid(self, nqn: str) -> int:
        subsystem = self._config.subsystem(nqn)
        return max((each.nsid for each in subsystem.namespaces), default=0) if subsystem else 0

    def offers_fused(self, nqn: str) -> bool:
        """Say whether a subsystem's namespaces all take fused commands, as a new one will."""
        subsystem = self._config.subsystem(nqn)
        if not subsystem or len(cores_of(subsystem)) > 1:
            return False
        return all(self._config.volume_of(ns).uuid in self._fusing for ns in subsystem.namespaces)

    def has_had_pairs(self, export: Export) -> bool:
        return export.had_pairs or any(each.has_fused(export.index) for each in self.cores())

    def export_of(self, volume: Volume) -> Export | None:
        return self.exports.get(volume.uuid)

    def why_waiting(self, volume: Volume) -> str | None:
        """Return what keeps a mapped volume from being served, if anything does."""
        return None if volume.uuid in self.exports else self._obstacle(volume)

    def use_of(self, device: SsdDevice) -> str | None:
        """Return how hosts use some part of an SSD, if they do."""
        is_draining = any(each.volume.device == device for each in self._draining.values())
        return use_of(self._config, device) or (_STILL_RUNNING if is_draining else None)

    def may_be_written(self, extent: Extent) -> bool:
        """Say whether a command of a host or of the load generator may yet reach some blocks."""
        exports = (*self.exports.values(), *self._draining.values())
        if self._tables.are_regrouping:
            return True
        return extent.device in self.overwritten or any(extent.overlaps(e.volume) for e in exports)

    def counts(self, export: Export) -> dict[str, Counts]:
        """Return its I/O on all cores, since this daemon began to serve it."""
        return self._tables.meter.read(Group.NAMESPACE, export.index)

    def cores(self) -> list[TargetRegisters]:
        return self._tables.tables()

    def fence(self, namespace: UUID) -> Task[None]:
        """Wait until the commands for a namespace that are past their last check have ended."""
        exports = (*self.exports.values(), *self._draining.values())
        ssds = {each.ssd for each in exports if each.volume.uuid == namespace}
        tests = [core.fence(ssd) for ssd in ssds if ssd is not None for core in self.cores()]
        for test in tests:
            yield from self._scheduler.until(test)
        yield from self._scheduler.until(lambda: not self._tables.are_regrouping)

    def has_commands_at(self, drive: Drive) -> bool:
        return bool(self._tables.ssd_in_flight(drive.index))

    def drains(self, drive: Drive) -> bool:
        """Say whether namespaces that were taken off an SSD still have commands."""
        return any(export.drive is drive for export in self._draining.values())

    def store_all(self) -> None:
        """Give the table to a core that has just been reset."""
        self._store(list(self.exports.values()), enabled=True)

    def follow_drives(self) -> None:
        """Withdraw the namespaces of SSDs that have gone, and serve those of new ones."""
        self.apply(self._config)

    def lend(self, count: int, these: Sequence[int] = ()) -> list[int]:
        """Set aside numbers of the hardware's table, `these` if they are given; all or none."""
        if count > len(self._free):
            raise NoSpaceError(
                f"the card has room for {len(self._free)} more namespaces, not {count}"
            )
        self._lent += count
        return take_numbers(self._free, count, these)

    def take_back(self, indexes: Sequence[int]) -> None:
        """Free lent numbers, which are disabled and have no commands."""
        self._lent -= len(indexes)
        self._free.extend(indexes)
        self.serve_more()

    def apply(self, config: Config) -> None:
        """Withdraw at once what no longer holds, and begin to serve what is new."""
        self._config = config
        usable = config.ledger.usable_part
        self._wanted = {each.volume.uuid: (each, usable(each.volume)) for each in config.mappings()}
        self._fusing = fusing_volumes(config)
        self._oversized, gone = {}, []
        for uuid, export in list(self.exports.items()):
            mapped, volume = self._wanted.get(uuid, (None, None))
            is_now = export.identity, export.drive, export.nsid
            if not (mapped and volume) or is_now != (
                volume.identity,
                self._drive_of(volume),
                mapped.namespace.nsid,
            ):
                gone.append(self.exports.pop(uuid))
            elif volume.size < export.volume.size:
                self._oversized[uuid] = export
        self._withdraw(gone)
        self.serve_more()

    def serve_more(self) -> None:
        """Serve or change a batch of the namespaces that need not wait. A task sees to others."""
        reasons, stored = {}, 0
        self.is_behind = False
        for uuid, (mapped, volume) in self._wanted.items():
            export, read_only = self.exports.get(uuid), mapped.namespace.read_only
            if export and export.read_only != read_only:
                export = self._protect(export, read_only)
            can, fuses = self.abilities_of(mapped.volume.device), uuid in self._fusing
            if export and can and (can, fuses) != (export.abilities, export.fuses):
                export = self.exports[uuid] = replace(export, abilities=can, fuses=fuses)
                self._store([export], enabled=True)
            if export and volume and export.volume.size == volume.size:
                continue
            if (reason := self._obstacle(mapped.volume)) or not volume:
                reasons[uuid] = reason
                if reason != self._reasons.get(uuid):
                    log.warning(
                        "%s%s waits: %s", "the new size of " if export else "", mapped, reason
                    )
            elif stored == BATCH:
                self.is_behind = True
            else:
                self._serve(volume, mapped.namespace, export)
                stored += 1
        self._reasons = reasons
        if self.is_behind:
            self._scheduler.spawn(self._serve_soon())
        self.on_change()

    def _obstacle(self, whole: Volume) -> str | None:
        """Return what keeps a volume from being served at its size."""
        export, (_, volume) = (
            self.exports.get(whole.uuid),
            self._wanted.get(whole.uuid, (None, whole)),
        )
        if isinstance(whole.device, SsdDevice):
            drive = self._drive_of(whole)
            if drive is None:
                return f"SSD {whole.device.serial} is missing"
            if drive.block_size != whole.block_size:
                return f"the SSD's blocks are now {drive.block_size} bytes"
            if whole.end > drive.size:
                return f"the SSD has only {drive.size} bytes"
        if volume is None:
            return "its blocks are being erased"
        if volume.device in self.overwritten:
            return "the load generator is still writing to its SSD"
        needs_a_number = not export or volume.size < export.volume.size
        if needs_a_number and not self._free:
            return (
                "the load generator has the card's last namespaces"
                if self._lent
                else _STILL_RUNNING
            )
        added = volume.without([export.volume] if export else [])
        leaving = [each.volume for each in (*self._draining.values(), *self._oversized.values())]
        return _STILL_RUNNING if any(x.overlaps(y) for x in added for y in leaving) else None

    def _serve_soon(self) -> Task[None]:
        """Any number of calls in one step cost one pass over the configuration."""
        if not self._pass_is_due:
            self._pass_is_due = True
            yield 0
            self._pass_is_due = False
            self.serve_more()

    def _serve(self, volume: Volume, namespace: Namespace, old: Export | None) -> None:
        """One that shrinks gets a new number, so that commands for its old size can be counted."""
        if old and volume.size > old.volume.size:
            self.exports[volume.uuid] = grown = replace(old, volume=volume)
            self._store([grown], enabled=True)
            return
        abilities = self.abilities_of(volume.device)
        assert abilities, "a namespace waits for its SSD"
        if old:
            del self._oversized[volume.uuid]
            self._drain(old)
        self._start(
            Export(
                self._free.popleft(),
                volume,
                namespace.read_only,
                self._drive_of(volume),
                abilities,
                namespace.nsid,
                fuses=volume.uuid in self._fusing,
                former=old.numbers if old else (),
                had_pairs=self.has_had_pairs(old) if old else False,
            )
        )

    def _start(self, export: Export) -> None:
        self._tables.meter.restart(Group.NAMESPACE, export.index)
        self._store([export], enabled=True)
        self.exports[export.volume.uuid] = export

    def _protect(self, old: Export, read_only: bool) -> Export:
        """The controllers' maps enforce it."""
        export = self.exports[old.volume.uuid] = replace(old, read_only=read_only)
        self._journal.note(ExportRecord, export.index, partial(export.record, True))
        self._scheduler.spawn(self._flush(old))
        return export

    def _drive_of(self, volume: Slice) -> Drive | None:
        device = volume.device
        return self._drives.get(device.serial) if isinstance(device, SsdDevice) else None

    def _store(self, exports: Sequence[Export], enabled: bool) -> None:
        if not exports:
            return
        for export in exports:
            self._journal.note(ExportRecord, export.index, partial(export.record, enabled))
        self._journal.commit()
        for each in exports:
            entry = NamespaceEntry(each.volume, each.ssd, each.abilities, each.nsid, each.fuses)
            self._tables.store_namespace(each.index, entry, enabled)

    def _withdraw(self, exports: Sequence[Export]) -> None:
        self._store(exports, enabled=False)
        for export in exports:
            self._drain(export)

    def _drain(self, export: Export) -> None:
        self._journal.note(ExportRecord, export.index, partial(export.record, False))
        self._draining[export.index] = export
        self._scheduler.spawn(self._retire(export))

    def _retire(self, export: Export) -> Task[None]:
        yield 0  # The controllers' maps must let go of the number first.
        self._store([export], enabled=False)
        for core in self.cores():
            core.store_rate(export.index, 0, 0)
        yield from self._scheduler.until(lambda: not self._tables.namespace_in_flight(export.index))
        del self._draining[export.index]
        self._journal.note(ExportRecord, export.index, lambda: None)
        if (heir := self.exports.get(export.volume.uuid)) and export.index in heir.former:
            former = tuple(each for each in heir.former if each != export.index)
            self.exports[heir.volume.uuid] = replace(heir, former=former)
            self.on_change()
        self._free.append(export.index)
        if self._reasons:
            self._scheduler.spawn(self._serve_soon())
        if drive := export.written_drive:
            yield from drive.flush()  # No host can any more.

    def _flush(self, export: Export) -> Task[None]:
        yield 0  # The maps must refuse writes first.
        if drive := export.written_drive:
            yield from drive.flush()
