"""Reading a Connect command, and naming the field at fault when it is refused."""

from dataclasses import dataclass
from typing import Self

from ..wire.nvme import ConnectCommand, ConnectData, ConnectInvalidParameter, Status
from .commands import Command, CommandError
from .controller import Identity

TEXT_STEP_BYTES = 32  # Register reads are slow, and most of an NQN field is padding.


def invalid(field: str, why: str, may_retry: bool | None = None) -> CommandError:
    """Return the error for a field of the command or of its data."""
    in_data = hasattr(ConnectData, field)
    offset = getattr(ConnectData if in_data else ConnectCommand, field).offset
    where = ConnectInvalidParameter(ipo=offset, iattr=in_data)
    why = f"{field.upper()} {why}"
    return CommandError(Status.CONNECT_INVALID_PARAMETERS, int(where), why, may_retry)


@dataclass(frozen=True)
class Connect:
    identity: Identity
    cid: int
    cntlid: int
    qid: int
    size: int
    kato_ms: int
    flow_control: bool

    @classmethod
    def read(cls, command: Command) -> Self:
        fields = ConnectCommand.parse(command.sqe)
        if command.length != ConnectData.size():
            raise CommandError(
                Status.DATA_SGL_LENGTH_INVALID,
                why=f"its data is {command.length} bytes, not {ConnectData.size()}",
            )
        if fields.recfmt:
            raise CommandError(
                Status.CONNECT_INCOMPATIBLE_FORMAT, why=f"RECFMT is {fields.recfmt}, not 0"
            )
        data = ConnectData.fetch(command.read, ("hostid", "reserved18"))
        who = Identity(_nqn(command, "subnqn"), _nqn(command, "hostnqn"), bytes(data.hostid))
        if not who.subnqn:
            raise invalid("subnqn", "is empty; correct it on the host")
        if who.is_unnamed:
            raise invalid("hostnqn", "is kept for hosts that send none; correct it on the host")
        return cls(
            who,
            cid=fields.cid,
            cntlid=data.cntlid,
            qid=fields.qid,
            size=fields.sqsize + 1,
            kato_ms=fields.kato,
            flow_control=not fields.disable_sq_flow_control,
        )


def check_size(request: Connect, most: int) -> None:
    if not 2 <= request.size <= most:
        why = f"asks for {request.size} entries; set the host's queue size to 2 to {most}"
        raise invalid("sqsize", why)


def _nqn(command: Command, name: str) -> str:
    field = getattr(ConnectData, name)
    raw = b""
    while b"\0" not in raw and len(raw) < field.size:
        raw += command.read(TEXT_STEP_BYTES, field.offset + len(raw))
    text, terminator, _ = raw.partition(b"\0")
    nqn = text.decode(errors="surrogateescape")
    if not (terminator and nqn.isprintable()):
        raise invalid(name, "is too long or not printable; correct it on the host")
    return nqn
