"""Keeps the hardware's namespace table in step with the configuration."""

import logging
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol
from uuid import UUID

from ..config import Config, Device, Namespace, SsdDevice
from ..errors import BridgeError
from ..journal import Journal
from ..records import ExportRecord
from ..scheduler import Scheduler, Task
from ..wire.nvme import Oncs
from ..wire.nvme_data import SmartLog
from .queues import take_numbers
from .tables import Abilities, Tables

_STILL_RUNNING = "commands of an unmapped namespace are still running"

log = logging.getLogger(__name__)


class Drive(Protocol):
    """An SSD that is ready for I/O."""

    index: int
    size: int
    block_size: int
    abilities: Abilities
    health: SmartLog

    def flush(self) -> Task[bool]:
        """Make every completed write durable; say whether that worked."""


@dataclass(frozen=True)
class Export:
    """A namespace that hardware serves."""

    index: int
    namespace: Namespace
    drive: Drive | None  # None: the null device.
    abilities: Abilities

    @property
    def written_drive(self) -> Drive | None:
        """The SSD whose cache may hold writes to this namespace."""
        return None if self.namespace.read_only else self.drive


class NamespaceTable:
    """A namespace waits while its SSD is missing, or while its blocks still have old commands."""

    def __init__(
        self,
        tables: Tables,
        scheduler: Scheduler,
        drives: Mapping[str, Drive],
        capacity: int,
        max_transfer_bytes: int,
        journal: Journal | None = None,
    ) -> None:
        self.capacity = capacity
        self.card_abilities = Abilities(max_transfer_bytes, ~Oncs(0))
        self.exports: dict[UUID, Export] = {}
        self.overwritten: set[Device] = set()  # By the load generator.
        self.on_change: Callable[[], None] = lambda: None
        self._tables = tables
        self._scheduler = scheduler
        self._drives = drives
        self._journal = journal or Journal()
        self._config = Config()
        self._free = deque(range(capacity))
        self._draining: dict[int, Export] = {}
        self._lent = 0

    def adopt(
        self, records: Mapping[int, ExportRecord], ssds: Sequence[Drive]
    ) -> dict[int, Export]:
        """Take up the last daemon's namespaces, and return them by number. `apply` comes next."""
        adopted = {}
        for index, record in records.items():
            drive = None if record.ssd is None else ssds[record.ssd]
            export = Export(index, record.namespace, drive, Abilities.restored(record.abilities))
            adopted[index] = export
            self._free.remove(index)
            if record.draining:
                self._scheduler.spawn(self._retire(export))
            else:
                self._store(export, enabled=True)
                self.exports[export.namespace.uuid] = export
        return adopted

    def abilities_of(self, device: Device) -> Abilities | None:
        """Return what the card can do with a device, unless it is missing."""
        if not isinstance(device, SsdDevice):
            return replace(self.card_abilities, oncs=~Oncs.COMPARE)
        drive = self._drives.get(device.serial)
        return self.card_abilities & drive.abilities if drive else None

    def why_waiting(self, namespace: Namespace) -> str | None:
        """Return what keeps a namespace from being served, if anything does."""
        if namespace.uuid in self.exports:
            return None
        if isinstance(namespace.device, SsdDevice):
            drive = self._drives.get(namespace.device.serial)
            if drive is None:
                return f"SSD {namespace.device.serial} is missing"
            if drive.block_size != namespace.block_size:
                return f"the SSD's blocks are now {drive.block_size} bytes"
            if namespace.offset + namespace.size > drive.size:
                return f"the SSD has only {drive.size} bytes"
        if namespace.device in self.overwritten:
            return "`bridgectl perf` is still writing to its SSD"
        if not self._free and self._lent:
            return "`bridgectl perf` has the card's last namespaces"
        draining = (export.namespace for export in self._draining.values())
        if not self._free or any(map(namespace.overlaps, draining)):
            return _STILL_RUNNING
        return None

    def use_of(self, device: SsdDevice) -> str | None:
        """Return how hosts use some part of an SSD, if they do."""
        for subsystem, namespace in self._config.namespaces():
            if namespace.device == device:
                return f"it is mapped as namespace {namespace.nsid} of {subsystem.nqn}"
        if any(export.namespace.device == device for export in self._draining.values()):
            return _STILL_RUNNING
        return None

    def drains(self, drive: Drive) -> bool:
        """Say whether namespaces that were taken off an SSD still have commands."""
        return any(export.drive is drive for export in self._draining.values())

    def follow_drives(self) -> None:
        """Withdraw the namespaces of SSDs that have gone, and serve those of new ones."""
        self.apply(self._config)

    def lend(self, count: int, these: Sequence[int] = ()) -> list[int]:
        """Set aside numbers of the hardware's table, `these` if they are given; all or none."""
        if count > len(self._free):
            raise BridgeError(
                f"the card has room for {len(self._free)} more namespaces, not {count}"
            )
        self._lent += count
        return take_numbers(self._free, count, these)

    def take_back(self, indexes: Sequence[int]) -> None:
        """Free lent numbers, which are disabled and have no commands."""
        self._lent -= len(indexes)
        self._release(indexes)

    def apply(self, config: Config) -> None:
        self._config = config
        wanted = {namespace.uuid: namespace for _, namespace in config.namespaces()}
        for uuid, export in list(self.exports.items()):
            unchanged = uuid in wanted and export.namespace.serves_like(wanted[uuid])
            if not unchanged or export.drive is not self._drive_of(export.namespace.device):
                self._scheduler.spawn(self._retire(self.exports.pop(uuid)))
        for subsystem, namespace in config.namespaces():
            if reason := self.why_waiting(namespace):
                log.warning("namespace %d of %s waits: %s", namespace.nsid, subsystem.nqn, reason)
            elif namespace.uuid not in self.exports:
                device = namespace.device
                abilities = self.abilities_of(device)
                assert abilities, "a namespace waits for its SSD"
                export = Export(self._free.popleft(), namespace, self._drive_of(device), abilities)
                self._store(export, enabled=True)
                self.exports[namespace.uuid] = export
        self.on_change()

    def _drive_of(self, device: Device) -> Drive | None:
        return self._drives.get(device.serial) if isinstance(device, SsdDevice) else None

    def _store(self, export: Export, enabled: bool) -> None:
        ssd = export.drive.index if export.drive else None
        record = ExportRecord(
            namespace=export.namespace,
            ssd=ssd,
            abilities=export.abilities.record(),
            draining=not enabled,
        )
        self._journal.keep(ExportRecord, export.index, lambda: record)
        self._tables.store_namespace(export.index, export.namespace, ssd, export.abilities, enabled)

    def _release(self, indexes: Sequence[int]) -> None:
        self._free.extend(indexes)
        if any(ns.uuid not in self.exports for _, ns in self._config.namespaces()):
            self.apply(self._config)

    def _retire(self, export: Export) -> Task[None]:
        self._store(export, enabled=False)
        self._draining[export.index] = export
        yield 0  # The controllers' maps must let go of the number before it is free.
        yield from self._scheduler.until(lambda: not self._tables.namespace_in_flight(export.index))
        del self._draining[export.index]
        self._journal.note(ExportRecord, export.index, lambda: None)
        self._release([export.index])
        if drive := export.written_drive:
            yield from drive.flush()  # No host can any more.
