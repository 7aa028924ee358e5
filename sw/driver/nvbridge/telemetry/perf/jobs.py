"""What a run borrows for each SSD: a connection, its row of the map, and a namespace."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import uuid4

from ...config.volumes import Slice, SsdDevice
from ...config.workload import Workload
from ...hw.meter import Group
from ...hw.registers.target import QueueState
from ...hw.target import Access, NamespaceEntry, TargetRegisters
from ...journal.records import PerfRecord
from ...nvmf.fabric import Fabric
from ...nvmf.namespaces import NamespaceTable
from ...ssd.device import Ssd
from .report import Outcome

NSID = QID = 1
SMALLEST_QUEUE = 2


@dataclass(frozen=True)
class Job:
    ssd: Ssd
    conn: int
    namespace: int


def _all_of(ssd: Ssd) -> Slice:
    name = uuid4()
    whole = {"device": SsdDevice(serial=ssd.serial), "size": ssd.size, "block_size": ssd.block_size}
    return Slice.model_validate({"uuid": name, "nguid": name.hex, **whole})


class Jobs:
    """Queues, one for each SSD. Creating them takes all that they need, or nothing.

    With `earlier` they take the numbers of the last daemon's run.
    """

    def __init__(
        self,
        tables: TargetRegisters,
        fabric: Fabric,
        namespaces: NamespaceTable,
        ssds: Sequence[Ssd],
        workload: Workload,
        earlier: PerfRecord | None = None,
    ) -> None:
        self._tables, self._fabric, self._namespaces = tables, fabric, namespaces
        self._size = max(workload.iodepth, SMALLEST_QUEUE)
        self._writes = workload.writes
        self._wholes = [_all_of(ssd) for ssd in ssds]
        indexes = namespaces.lend(len(ssds), earlier.namespaces if earlier else ())
        try:
            conns = fabric.lend(len(ssds), earlier.conns if earlier else ())
        except BaseException:
            namespaces.take_back(indexes)
            raise
        self.all = [Job(*each) for each in zip(ssds, conns, indexes, strict=True)]

    def open(self) -> None:
        tables = self._tables
        self._namespaces.overwritten += [whole.device for whole in self._wholes if self._writes]
        for job, whole in zip(self.all, self._wholes, strict=True):
            tables.meter.restart(Group.NAMESPACE, job.namespace)
            self._store_namespace(job, whole, enabled=True)
            tables.meter.assign_no_port(job.conn, job.namespace)
            # The map is what keeps a run that reads from writing.
            access = Access.ALL if self._writes else Access.READ_ONLY
            tables.store_map(job.conn, job.namespace, NSID, access)
            tables.store_queue(job.conn, QueueState.IO, self._size, qid=QID, row=job.conn)

    def unfinished(self) -> list[Job]:
        """Return the jobs of which the target still holds a command."""
        return [job for job in self.all if self._tables.queue_status(job.conn).in_flight]

    def outcomes(self) -> dict[str, Outcome]:
        kind, meter = "write" if self._writes else "read", self._tables.meter
        rows = {job.ssd.name: meter.read(Group.NAMESPACE, job.namespace) for job in self.all}
        return {name: Outcome(row[kind], row["failed"]) for name, row in rows.items()}

    def close(self) -> None:
        """Give everything back. No job may be unfinished."""
        for job in self.all:
            self._tables.store_queue(job.conn, QueueState.OFF, self._size, qid=QID)
            self._tables.clear_map(job.conn, job.namespace)
            self._store_namespace(job, _all_of(job.ssd), enabled=False)
            self._tables.meter.end_no_port(job.namespace)
        for whole in self._wholes if self._writes else ():
            self._namespaces.overwritten.remove(whole.device)
        self._fabric.take_back([job.conn for job in self.all])
        self._namespaces.take_back([job.namespace for job in self.all])

    def _store_namespace(self, job: Job, whole: Slice, enabled: bool) -> None:
        abilities = self._namespaces.card_abilities & job.ssd.abilities
        entry = NamespaceEntry(whole, job.ssd.index, abilities, NSID)
        self._tables.store_namespace(job.namespace, entry, enabled)
