"""Who has asked for the request that is being carried out."""

from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple


class Caller(NamedTuple):
    name: str  # For the log.
    is_remote: bool = False
    key_dir: Path | None = None  # The only folder whose files a remote caller may name.


# Each client has a task, and so a value, of its own.
caller: ContextVar[Caller] = ContextVar("caller", default=Caller("the daemon"))  # noqa: B039
