"""What a controller may do with a namespace that it sees."""

from ..config.fields import AnaState
from ..hw.target import Access
from ..wire.nvme import Status
from .commands import CommandError

_BY_PATH: dict[AnaState, Access] = {
    "inaccessible": Access.INACCESSIBLE,
    "persistent-loss": Access.PERSISTENT_LOSS,
}
_PATH_STATUSES = {
    Access.PERSISTENT_LOSS: Status.ANA_PERSISTENT_LOSS,
    Access.INACCESSIBLE: Status.ANA_INACCESSIBLE,
    Access.TRANSITION: Status.ANA_TRANSITION,
}


def access(path: AnaState, by_reservation: Access, read_only: bool) -> Access:
    """Return the one that holds. The path's comes first, since the host then tries another."""
    if path in _BY_PATH:
        return _BY_PATH[path]
    if by_reservation != Access.ALL:
        return by_reservation
    return Access.READ_ONLY if read_only else Access.ALL


def check_reachable(permits: Access) -> None:
    """Fail as hardware fails every command on such a path."""
    if permits in _PATH_STATUSES:
        raise CommandError(_PATH_STATUSES[permits])


def check_writable(permits: Access) -> None:
    """Fail as hardware fails a Flush."""
    check_reachable(permits)
    if permits in (Access.WRITES_RESERVED, Access.RESERVED):
        raise CommandError(Status.RESERVATION_CONFLICT)
