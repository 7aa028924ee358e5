"""A controller's ANA groups: their states, their log page, and when its host must be told."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from ..config.fields import AnaState
from ..journal.records import AnaRecord, GroupRecord
from ..wire.nvme_data import AnaGroupDescriptor, AnaLogHeader

STATE_CODES: dict[AnaState, int] = {
    "optimized": 1,
    "non-optimized": 2,
    "inaccessible": 3,
    "persistent-loss": 4,
}
# ANACAP. Bit 6 is clear, since a namespace may change its group.
CAPABILITIES = sum(1 << code - 1 for code in STATE_CODES.values())
TRANSITION_SECONDS = 10  # ANATT must not be 0, though no state takes any time to reach.
NSID_BYTES = 4


def most_groups(namespaces: int, max_transfer_bytes: int) -> int:
    """Return NANAGRPID. Linux ignores ANA unless the longest log fits into one transfer."""
    room = max_transfer_bytes - AnaLogHeader.size() - NSID_BYTES * namespaces
    return min(namespaces, room // AnaGroupDescriptor.size())


class AnaGroups:
    def __init__(self, record: AnaRecord | None = None) -> None:
        record = record or AnaRecord()
        self.has_read = record.has_read  # Its host has read the log, and so heeds it.
        self.has_news = record.has_news  # Since its host last read the log.
        self._changes, self._groups = record.changes, dict(record.groups)
        self._group_of = {n: key for key, group in self._groups.items() for n in group.nsids}

    def record(self) -> AnaRecord:
        return AnaRecord(
            changes=self._changes,
            groups=dict(self._groups),
            has_read=self.has_read,
            has_news=self.has_news,
        )

    @property
    def states(self) -> dict[int, AnaState]:
        """Those of the groups that have namespaces."""
        return {key: group.state for key, group in sorted(self._groups.items()) if group.nsids}

    def group_of(self, nsid: int) -> int:
        return self._group_of[nsid]

    def state_of(self, nsid: int) -> AnaState:
        """A controller of a daemon without ANA has no groups until the first `follow`."""
        return self._groups[self._group_of[nsid]].state if nsid in self._group_of else "optimized"

    def follow(self, group_of: Mapping[int, int], state_of: Callable[[int], AnaState]) -> bool:
        """Take up each NSID's group and each group's state; say whether the log has changed.

        A namespace that comes or goes is no news, since its own notice tells of it. But Linux gives
        a new one the state that its group had in the last log, so an empty group is remembered.
        """
        members: dict[int, list[int]] = defaultdict(list, {key: [] for key in self._groups})
        for nsid in sorted(group_of):
            members[group_of[nsid]].append(nsid)
        is_news = any(self._group_of.get(nsid, key) != key for nsid, key in group_of.items())
        has_changed = False
        for key, nsids in members.items():
            old = self._groups.get(key)
            state = old.state if old and not nsids else state_of(key)
            if not old or (old.state, old.nsids) != (state, tuple(nsids)):
                changes = old.changes + 1 if old else 1
                self._groups[key] = GroupRecord(state=state, nsids=nsids, changes=changes)
                has_changed = True
                is_news |= bool(old and old.state != state)
        self._changes += has_changed
        self._group_of = dict(group_of)
        self.has_news |= is_news
        return has_changed

    def log(self, groups_only: bool) -> bytes:
        parts = [bytes(AnaLogHeader(change_count=self._changes, groups=len(self.states)))]
        for key, state in self.states.items():
            group = self._groups[key]
            nsids = () if groups_only else group.nsids
            descriptor = AnaGroupDescriptor(
                anagrpid=key, nsids=len(nsids), change_count=group.changes, state=STATE_CODES[state]
            )
            parts += [bytes(descriptor), *(n.to_bytes(NSID_BYTES, "little") for n in nsids)]
        return b"".join(parts)

    def restart(self) -> None:
        """Count changes anew, as a controller does that has been reset."""
        self._changes, self.has_news = 0, False
        self._groups = {key: x.replace(changes=1) for key, x in self._groups.items() if x.nsids}

    def note_read(self) -> None:
        self.has_read, self.has_news = True, False
