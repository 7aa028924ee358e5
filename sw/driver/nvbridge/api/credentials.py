"""Files of `NAME:PASSWORD` lines. No message here quotes what a file holds."""

import re
import stat
from pathlib import Path

from ..base.errors import BridgeError

MIN_PASSWORD_LENGTH = 16
MAX_FILE_BYTES = 1 << 16

_LINE = re.compile(r"([\w.@-]{1,64}):([!-~]+)", re.ASCII)


def check_private(path: Path, what: str) -> None:
    """Raise unless this is a regular file that is closed to other users."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise BridgeError(f"{what} {path}: {error.strerror}") from None
    if not stat.S_ISREG(mode):
        raise BridgeError(f"{what} {path}: it is not a regular file")
    if mode & (stat.S_IROTH | stat.S_IWOTH):
        raise BridgeError(f"{what} {path}: every user has access to it; run chmod o= on it")


def read(path: Path) -> list[tuple[str, str]]:
    """Return each name with its password. A name may have several."""
    check_private(path, "credentials file")
    where = f"credentials file {path}"
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BridgeError(f"{where}: it is over {MAX_FILE_BYTES >> 10} KiB")
        lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise BridgeError(f"{where}: {error.strerror}") from None
    found = []
    for number, line in enumerate(map(str.strip, lines), start=1):
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise BridgeError(f"{where}, line {number}: not NAME:PASSWORD, in ASCII without spaces")
        if len(match[2]) < MIN_PASSWORD_LENGTH:
            raise BridgeError(
                f"{where}, line {number}: a password has at least {MIN_PASSWORD_LENGTH} "
                "characters; `openssl rand -hex 16` makes one"
            )
        found.append((match[1], match[2]))
    if not found:
        raise BridgeError(f"{where}: it has no NAME:PASSWORD line")
    return found
