"""A command that hardware routed to the daemon, and the ways to answer it."""

from collections.abc import Callable
from dataclasses import dataclass

from ..wire.nvme import DO_NOT_RETRY, Sqe, Status

_WORTH_RETRYING = (
    *(Status.SUCCESS, Status.CONNECT_CONTROLLER_BUSY, Status.ABORTED_SQ_DELETION),
    *(Status.ANA_PERSISTENT_LOSS, Status.ANA_INACCESSIBLE, Status.ANA_TRANSITION),
)


@dataclass(frozen=True)
class Command:
    conn: int
    sqe: bytes
    length: int  # Of its data, in either direction.
    read: Callable[[int, int], bytes]  # Given a length and an offset, returns the host's data.

    @property
    def cid(self) -> int:
        return int(Sqe.parse(self.sqe).cid)


@dataclass(frozen=True)
class Reply:
    status: Status = Status.SUCCESS
    result: int = 0  # Dwords 0 and 1.
    data: bytes = b""

    @property
    def status_field(self) -> int:
        return self.status | (0 if self.status in _WORTH_RETRYING else DO_NOT_RETRY)


class CommandError(Exception):
    """Ends a command with an error status. `why` gives the operator the cause and the cure."""

    def __init__(self, status: Status, result: int = 0, why: str = "") -> None:
        super().__init__(why or status.name)
        self.reply = Reply(status, result)


def data_reply(command: Command, data: bytes) -> Reply:
    """Return data whose length the host's SGL must match."""
    if command.length != len(data):
        raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
    return Reply(data=data)
