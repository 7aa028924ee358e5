"""A command that hardware routed to the daemon, and the ways to answer it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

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
    may_retry: bool | None = None  # None: as is usual for the status.

    @property
    def status_field(self) -> int:
        may_retry = self.status in _WORTH_RETRYING if self.may_retry is None else self.may_retry
        return self.status | (0 if may_retry else DO_NOT_RETRY)


class CommandError(Exception):
    """Ends a command with an error status. `why` gives the operator the cause and the cure."""

    def __init__(
        self, status: Status, result: int = 0, why: str = "", may_retry: bool | None = None
    ) -> None:
        super().__init__(why or status.name)
        self.reply = Reply(status, result, may_retry=may_retry)

    def make_final(self) -> None:
        """Tell the host not to try again, whatever the status."""
        self.reply = replace(self.reply, may_retry=False)


def data_reply(command: Command, data: bytes) -> Reply:
    """Return data whose length the host's SGL must match."""
    if command.length != len(data):
        raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
    return Reply(data=data)
