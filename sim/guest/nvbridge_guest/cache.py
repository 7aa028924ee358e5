"""The user's cache of things that take long to build."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nvmeof-bridge"


def cached(name: str, build: Callable[[Path, Path], None]) -> Path:
    """Return a folder of the cache. If it is missing, `build(scratch, result)` fills it first.

    It appears whole or not at all, and is built once however many processes ask.
    """
    folder, work = cache_folder() / name, cache_folder() / f"{name}.work"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(work, ignore_errors=True)  # Left by a build that was killed.
            try:
                (work / "result").mkdir(parents=True)
                build(work, work / "result")
                (work / "result").rename(folder)
            finally:
                shutil.rmtree(work, ignore_errors=True)
    return folder
