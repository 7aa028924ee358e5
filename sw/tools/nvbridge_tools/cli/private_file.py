"""Output that only its owner may read."""

import os
import stat
from pathlib import Path
from typing import BinaryIO

from nvbridge.base.errors import BridgeError

OWNER_ONLY = 0o600


def create(path: Path) -> BinaryIO:
    """Open a file for writing. One that exists is emptied, and loses its wider permissions."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, OWNER_ONLY)
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.fchmod(descriptor, OWNER_ONLY)
    except OSError as error:
        raise BridgeError(f"cannot write {path}: {error.strerror}") from error
    return os.fdopen(descriptor, "wb")
