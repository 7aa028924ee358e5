"""Writing a file whole."""

import os
import tempfile
from pathlib import Path

from .errors import BridgeError


def sync_folder(path: Path) -> None:
    """Make the names in a folder survive a power cut."""
    directory = os.open(path, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def replace_file(path: Path, text: str) -> None:
    """A crash or a power cut leaves either the old file or the new. A link stays a link."""
    path = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
            with Path(folder, path.name).open("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise BridgeError(f"cannot write {path}: {error.strerror}") from error
