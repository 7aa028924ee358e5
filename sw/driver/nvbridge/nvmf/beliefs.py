"""Keeps a host from taking a new disk for one that it knows.

Linux goes on sending I/O to an NSID until a scan has told it that the disk there has gone. If the
scan finds other identifiers there, it drops the old disk and does not add the new one; and it
ignores a disk whose identifiers it still has elsewhere. So the NSID stays empty until the host has
read the list of namespaces twice. Its scans run one at a time, so by then the first is over.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count

from ..config.volumes import IDENTIFIERS, Identity
from ..journal.file import Journal, Snapshot
from ..journal.records import Belief, ControllerRecord, Path, PathRecord
from .controller import UNNAMED, Controller
from .namespaces import Export

SCANS = 2
PATHS_KEPT = 1024

Offers = dict[Controller, dict[int, Export]]


def note_identify(controller: Controller, nsid: int) -> None:
    """A host that takes no events is not waited for, since nothing can make it scan."""
    if controller.takes_notices and (export := controller.exports.get(nsid)):
        size = export.volume.size
        controller.beliefs[nsid] = Belief(
            disk=export.identity, size=size, read_only=export.read_only
        )


def note_scan(controller: Controller) -> set[int]:
    """Count a reading of the list, and return the NSIDs that the host had and it lacks."""
    missing = controller.beliefs.keys() - controller.exports.keys()
    for nsid, belief in list(controller.beliefs.items()):
        scans = belief.scans + 1 if nsid in missing else 0
        if scans == SCANS or not controller.takes_notices:
            del controller.beliefs[nsid]
        elif scans != belief.scans:
            controller.beliefs[nsid] = belief.replace(scans=scans)
    return missing


def screen(offers: Offers, controllers: Iterable[Controller]) -> dict[Controller, set[int]]:
    """Take out of `offers` what must wait; return the NSIDs that it waits for, by controller."""
    stale: dict[str, list[tuple[Controller, int, Belief]]] = defaultdict(list)
    for each in controllers:
        exports = offers.get(each, each.exports)
        for nsid, belief in each.beliefs.items():
            if nsid not in exports or exports[nsid].identity != belief.disk:
                stale[each.identity.hostnqn].append((each, nsid, belief))
    awaited: dict[Controller, set[int]] = defaultdict(set)
    for controller, exports in offers.items():
        for other, at, belief in stale.get(controller.identity.hostnqn, ()):
            for nsid, export in list(exports.items()):
                shown = controller.exports.get(nsid)
                is_new = not shown or shown.identity != export.identity
                if is_new and ((other, at) == (controller, nsid) or belief.names(export.identity)):
                    del exports[nsid]
                    awaited[other].add(at)
    return awaited


def clashes(
    known: Mapping[int, Belief], exports: Mapping[int, Export], is_same_subsystem: bool
) -> set[int]:
    """Return the NSIDs of the disks that a host ignores while it has `known` on another path."""

    def clash(at: int, belief: Belief, nsid: int, new: Identity) -> bool:
        if is_same_subsystem and at == nsid:
            return any(getattr(belief.disk, name) != getattr(new, name) for name in IDENTIFIERS)
        return belief.names(new)

    return {
        nsid
        for nsid, export in exports.items()
        if any(clash(at, belief, nsid, export.identity) for at, belief in known.items())
    }


class LostPaths:
    """The beliefs of controllers that ended without a shutdown, whose hosts may reconnect."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._records: dict[Path, tuple[int, PathRecord]] = {}  # With their keys. Oldest first.
        self._keys = count()

    def adopt(self, snapshot: Snapshot) -> None:
        for key, record in snapshot.of(PathRecord).items():
            self._store(key, record)
            self._keys = count(key + 1)

    def presume(self, remains: Snapshot) -> None:
        """Take every controller of a card that has since been reset to be lost."""
        self.adopt(remains)
        for record in remains.of(ControllerRecord).values():
            if record.beliefs:
                self.keep((record.hostnqn, record.subnqn, record.listener), record.beliefs)

    def recall(self, path: Path) -> dict[int, Belief]:
        return dict(self._records[path][1].beliefs) if path in self._records else {}

    def keep(self, path: Path, beliefs: Mapping[int, Belief]) -> None:
        self._drop(path)
        if not beliefs or path[0].startswith(UNNAMED):  # Such a host comes back as another.
            return
        if len(self._records) == PATHS_KEPT:
            self._drop(next(iter(self._records)))
        unscanned = {nsid: belief.replace(scans=0) for nsid, belief in beliefs.items()}
        self._store(next(self._keys), PathRecord(path=path, beliefs=unscanned))

    def _store(self, key: int, record: PathRecord) -> None:
        self._records[record.path] = key, record
        self._journal.note(PathRecord, key, lambda: record)

    def _drop(self, path: Path) -> None:
        if path in self._records:
            self._journal.note(PathRecord, self._records.pop(path)[0], lambda: None)
