"""Which namespaces each controller reaches, and telling its host when that changes."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.ana import state_at
from ..config.model import Config
from ..journal.file import Journal
from ..journal.records import Path
from ..wire.nvme import Notice
from . import beliefs
from .controller import Controller
from .namespaces import Export, NamespaceTable

WEAKER_DEVICE = (
    "a new namespace has smaller transfers or fewer commands than it was promised; "
    "it gets that namespace when it connects again"
)


class Visibility:
    """`controllers` are the live ones, and `note` has the journal store one.

    `after` is called whenever they may reach other namespaces than before.
    """

    def __init__(
        self,
        namespaces: NamespaceTable,
        note: Callable[[Controller], None],
        after: Callable[[], None],
        controllers: Collection[Controller],
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal,
    ) -> None:
        self.config = Config()
        self.lost_paths = beliefs.LostPaths(journal)
        self._namespaces, self._note, self._controllers = namespaces, note, controllers
        self._after, self._scheduler, self._timing = after, scheduler, timing
        self._reminding: set[Path] = set()

    def open(self, controller: Controller) -> None:
        """Fill the map of a new controller."""
        who = controller.identity
        siblings = self._of(who.hostnqn)
        controller.beliefs = self.lost_paths.recall(controller.path)
        # A host can reconnect before the bridge has noticed that its last controller is dead.
        for each in siblings:
            if each.identity.subnqn == who.subnqn and each is not controller:
                unaware = {n: b for n, b in each.beliefs.items() if not b.scans}
                controller.beliefs |= unaware
        offers = {controller: self._offer(controller)}
        beliefs.screen(offers, siblings)
        self._show(controller, offers[controller])
        self._after()

    def close(self, controller: Controller) -> None:
        """Empty the map of a controller that has ended."""
        was_awaited = controller.beliefs.keys() - controller.exports.keys()
        self.lost_paths.keep(controller.path, {} if controller.is_leaving else controller.beliefs)
        controller.beliefs = {}
        controller.show({})
        self._after()
        if was_awaited:
            self._scheduler.spawn(self._refresh_soon(controller.identity.hostnqn))

    def refresh(self, hostnqn: str | None = None) -> None:
        """Bring all controllers up to date, or those of one host."""
        controllers = list(self._controllers) if hostnqn is None else self._of(hostnqn)
        offers = {each: self._offer(each) for each in controllers}
        awaited = beliefs.screen(offers, controllers)
        for controller, exports in offers.items():
            if any(controller.promised_more_than(each.abilities) for each in exports.values()):
                # No event makes a host read Identify Controller again.
                controller.admin.link.close(WEAKER_DEVICE)
            else:
                changed = self._show(controller, exports)
                self._tell(controller, changed | awaited.get(controller, set()))
        self._after()

    def note_scan(self, controller: Controller) -> None:
        """Call this before a host is given the list of namespaces."""
        if missing := beliefs.note_scan(controller):
            who, dropped = controller.identity, missing - controller.beliefs.keys()
            # Linux ignores a disk that comes on one path while another still has its predecessor.
            for other in self._of(who.hostnqn):
                if other.identity.subnqn == who.subnqn:
                    self._tell(other, dropped & other.exports.keys())
            self.refresh(who.hostnqn)

    def gives_up(self, path: Path) -> bool:
        """Say whether a path that is being refused should not be tried again.

        Linux keeps a path's disks while it tries, and ignores any that clash with them.
        """
        is_in_the_way = any(nsids for _, nsids in self._clashes(path))
        if is_in_the_way and path not in self._reminding:
            self._scheduler.spawn(self._remind(path))
        return is_in_the_way

    def _remind(self, path: Path) -> Task[None]:
        self._reminding.add(path)
        yield self._timing.watch_us
        self._reminding.remove(path)
        for each, nsids in self._clashes(path):
            self._tell(each, nsids)

    def _clashes(self, path: Path) -> Iterator[tuple[Controller, set[int]]]:
        hostnqn, subnqn, _ = path
        if known := self.lost_paths.recall(path):
            for each in self._of(hostnqn):
                yield each, beliefs.clashes(known, each.exports, each.identity.subnqn == subnqn)

    def _refresh_soon(self, hostnqn: str) -> Task[None]:
        yield 0
        self.refresh(hostnqn)

    def _show(self, controller: Controller, exports: dict[int, Export]) -> set[int]:
        """Give a controller its namespaces and their ANA states; return the NSIDs that changed."""
        if subsystem := self.config.subsystem(controller.identity.subnqn):
            groups = {ns.nsid: ns.ana_group for ns in subsystem.namespaces if ns.nsid in exports}
            state_of = partial(state_at, self.config, subsystem, controller.admin.link.listener)
            if controller.ana.follow(groups, state_of):
                self._note(controller)
        changed = controller.show(exports)
        controller.tell_of_paths()
        return changed

    def _tell(self, controller: Controller, changed: set[int]) -> None:
        if changed:
            controller.changed_nsids |= changed
            self._note(controller)
            controller.events.notify(Notice.NAMESPACE_ATTRIBUTE)

    def _of(self, hostnqn: str) -> list[Controller]:
        return [each for each in self._controllers if each.identity.hostnqn == hostnqn]

    def _offer(self, controller: Controller) -> dict[int, Export]:
        subsystem = self.config.subsystem(controller.identity.subnqn)
        namespaces = subsystem.namespaces_of(controller.identity.hostnqn) if subsystem else []
        found = {
            ns.nsid: self._namespaces.export_of(self.config.volume_of(ns)) for ns in namespaces
        }
        return {nsid: export for nsid, export in found.items() if export}
