"""What holds for a host on whichever cores it connects.

That is its controller IDs, what it discovers, which namespaces it sees, what became of its writes,
and the order between its old queues and its new ones.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import chain

from ..base.scheduler import Scheduler
from ..base.timing import Timing
from ..config.model import Config, Subsystem
from ..hw.capabilities import PORTS_PER_CORE
from ..hw.target import Access
from ..journal.file import Journal, Snapshot
from ..journal.records import ONLY, FabricRecord
from ..wire import nvme
from ..wire.nvme import Notice
from . import health
from .access import access
from .caches import Caches
from .controller import Controller, Identity
from .discovery import DiscoveryLog, DiscoveryPage
from .fusing import cores_of
from .host_counts import HostCounts
from .namespaces import Export, NamespaceTable
from .queues import Queue, Trust
from .rates import Rates
from .reservations.keeper import Reservations
from .reservations.store import ReservationStore
from .visibility import Visibility


class Associations:
    def __init__(
        self,
        namespaces: NamespaceTable,
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal | None = None,
        stored: ReservationStore | None = None,
    ) -> None:
        self.config = Config()
        self.namespaces = namespaces
        self.controllers: dict[tuple[str, int], Controller] = {}  # Live ones, by NQN and ID.
        self.owners: dict[object, Mapping[Queue, Controller]] = {}  # Each core's, until drained.
        self._journal = journal or Journal()
        self._notes: dict[Controller, Callable[[], None]] = {}
        self._discovery, self._generation = DiscoveryLog(self.config), 0
        self._last_cntlids: dict[str, int] = {}
        live = self.controllers.values()
        self.caches = Caches(scheduler, timing, self._journal, live, namespaces.exports)
        self.rates = Rates(namespaces, live, scheduler, timing)
        self.visibility = Visibility(
            namespaces, self._note, self.rates.refresh, live, scheduler, timing, self._journal
        )
        self.reservations = Reservations(
            stored or ReservationStore(None), namespaces, live, self._note, scheduler
        )
        self.host_counts = HostCounts()
        scheduler.spawn(health.watch(live, self._note, timing.watch_us))
        namespaces.on_change = self._refresh_namespaces

    def presume(self, remains: Snapshot) -> None:
        """Take up what still holds of the last daemon's hosts, on cores that have been reset."""
        self.caches.presume(remains)
        self.visibility.lost_paths.presume(remains)

    def adopt(self, snapshot: Snapshot) -> None:
        """Take up the last daemon's records. Each core's fabric adds its own controllers."""
        for counters in snapshot.of(FabricRecord).values():
            self._generation, self._last_cntlids = counters.generation, dict(counters.last_cntlids)
        self.caches.adopt(snapshot)
        self.visibility.lost_paths.adopt(snapshot)

    def apply(self, config: Config) -> None:
        """Serve this configuration from now on, and tell connected hosts what changed."""
        self.config = self.visibility.config = config
        old, self._discovery = self._discovery, DiscoveryLog(config)
        sees_a_change = self._discovery.changes_since(old)
        self._generation += 1
        self._note_counters()
        for controller in list(self.controllers.values()):
            if controller.subsystem is None:
                if sees_a_change(controller.identity.hostnqn, controller.transport):
                    self._note(controller)
                    controller.events.notify(Notice.DISCOVERY_LOG_CHANGE)
            elif reason := why_unwelcome(controller, config):
                controller.admin.link.close(reason)
        self.rates.apply(config)
        self.namespaces.apply(config)
        self.caches.apply(config)

    def access_of(self, controller: Controller, export: Export) -> Access:
        path = controller.ana.state_of(export.nsid)
        return access(path, self.reservations.access(controller, export), export.read_only)

    def free_cntlid(self, subsystem: Subsystem | None) -> int | None:
        """Go round the range, so that no host meets the ID of a controller that just ended."""
        low, high = (
            (subsystem.min_cntlid, subsystem.max_cntlid) if subsystem else (1, nvme.MAX_CNTLID)
        )
        nqn = subsystem.nqn if subsystem else nvme.DISCOVERY_NQN
        start = min(max(self._last_cntlids.get(nqn, 0) + 1, low), high + 1)
        for cntlid in chain(range(start, high + 1), range(low, start)):
            if (nqn, cntlid) not in self.controllers:
                self._last_cntlids[nqn] = cntlid
                self._note_counters()
                return cntlid
        return None

    def add(self, controller: Controller, note: Callable[[], None]) -> None:
        """Count a controller as live. `note` has the journal store it."""
        self.controllers[controller.identity.subnqn, controller.cntlid] = controller
        self._notes[controller] = note

    def remove(self, controller: Controller) -> None:
        del self.controllers[controller.identity.subnqn, controller.cntlid]
        self.visibility.close(controller)
        del self._notes[controller]

    def draining_for(self, who: Identity) -> Iterator[Queue]:
        """Yield the I/O queues to a subsystem that have stopped, and may still write.

        They are the host's own, and those of a core that the subsystem has left: the locks of a
        fused pair there say nothing to the new core.
        """
        subsystem = self.config.subsystem(who.subnqn)
        cores = cores_of(subsystem) if subsystem else set()
        for owners in self.owners.values():
            for queue, owner in owners.items():
                may_write = queue.stopped and queue.qid and queue.trust is not Trust.PENDING
                if may_write and owner.identity.subnqn == who.subnqn:
                    is_left = queue.link.listener.port // PORTS_PER_CORE not in cores
                    if owner.identity.hostnqn == who.hostnqn or (is_left and len(cores) == 1):
                        yield queue

    def have_drained(self, queues: Collection[Queue]) -> bool:
        return not any(queue in owners for owners in self.owners.values() for queue in queues)

    def discovery_log(self, controller: Controller) -> DiscoveryPage:
        hostnqn = controller.identity.hostnqn
        return self._discovery.page(hostnqn, controller.transport, self._generation)

    def _note(self, controller: Controller) -> None:
        # A change to one controller can end another that the same pass has yet to reach.
        if note := self._notes.get(controller):
            note()

    def _note_counters(self) -> None:
        self._journal.note(
            FabricRecord,
            ONLY,
            lambda: FabricRecord(generation=self._generation, last_cntlids=self._last_cntlids),
        )

    def _refresh_namespaces(self) -> None:
        self.caches.follow_exports()
        self.visibility.refresh()


def why_unwelcome(controller: Controller, config: Config) -> str | None:
    """Return why a configuration ends an I/O controller, if it does."""
    subsystem = config.subsystem(controller.identity.subnqn)
    if subsystem is None:
        return "its subsystem was removed"
    if not subsystem.admits(controller.identity.hostnqn):
        return "its host was removed"
    queues = (controller.admin, *controller.io_queues.values())
    if not all(subsystem.listens_at(queue.link.listener) for queue in queues):
        return "its listener was removed"
    has_key = subsystem.dhchap_of(controller.identity.hostnqn)
    if has_key and any(queue.trust is Trust.UNASKED for queue in queues):
        return "its host has been given a key"
    for link in (queue.link for queue in queues):
        if not link.tls and subsystem.needs_tls(controller.identity.hostnqn, link.listener):
            return "its host must now use TLS"
        if subsystem.locks_out(controller.identity.hostnqn, link.listener):
            return "its host no longer has a key for TLS"
    return None
