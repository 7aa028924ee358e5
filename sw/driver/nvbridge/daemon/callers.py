"""What depends on who is asking: the log of changes, and what a remote caller is refused."""

import logging
from pathlib import Path

from ..base.caller import caller
from ..base.errors import BridgeError
from ..config import keys
from ..config.model import Config

log = logging.getLogger(__name__)


def log_change(what: str) -> None:
    log.info("%s", what, extra={"by": caller.get().name})


def require_local(what: str) -> None:
    if caller.get().is_remote:
        raise BridgeError(f"{what} is only for clients of the daemon's own socket")


def check_key_paths(wanted: Config, current: Config) -> None:
    """Call it before any new file is opened, so that an error tells nothing of the server."""
    who = caller.get()
    if not who.is_remote:
        return
    for path in sorted(keys.named_by(wanted) - keys.named_by(current)):
        if who.key_dir is None:
            raise BridgeError("a remote client may name key files only if the daemon has `key_dir`")
        if Path(path).parent != who.key_dir or Path(path).name == "..":
            raise BridgeError(f"a remote client may name only key files directly in {who.key_dir}")
