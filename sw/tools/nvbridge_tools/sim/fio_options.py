"""Which of fio's options the benchmark follows, which cannot matter, and what their values mean."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from .workload import NONE, Amount

PATTERNS = ("read", "write", "rw", "randread", "randwrite", "randrw")
USUAL_BLOCK = 4096
ALIASES = {
    "readwrite": "rw",
    "blocksize": "bs",
    "fileoffset": "offset",
    "wait_for_previous": "stonewall",
}
DEFAULTS: dict[str, Any] = {
    **{"rw": "read", "rwmixread": 50, "bs": (USUAL_BLOCK, USUAL_BLOCK), "iodepth": 1, "numjobs": 1},
    **{
        "filename": (),
        "files": (),
        "directory": "",
        "nrfiles": None,
        "stonewall": 0,
        "ioengine": None,
    },
    **dict.fromkeys(("offset", "offset_increment", "size"), NONE),
}
SYNCHRONOUS = ("sync", "psync", "pvsync", "pvsync2")
ASYNCHRONOUS = ("libaio", "aio", "io_uring", "io_uring_cmd", "spdk", "spdk_nvme", "spdk_bdev")

# These leave the commands that an SSD gets in a steady state as they are.
_IRRELEVANT = re.compile(
    # How long a job runs.
    r"runtime|timeout|time_based|ramp_(time|size)|loops|number_ios|io_(size|limit)|exit_?\w+"
    r"|steadystate\w*|ss(_\w+)?|end_fsync|fsync_on_close|continue_on_error|ignore_error"
    # What it reports.
    r"|description|group_reporting|new_group|stats|\w*percentiles?(_list)?|significant_figures"
    r"|write_\w*log|log_\w+|per_job_logs|(bw|iops)avgtime|disable_\w+|disk_util|gtod_\w+"
    r"|unified_rw_reporting|unit_base|clocksource|error_dump"
    # The host's processors, memory and engine.
    r"|thread|cpu(mask|s_allowed\w*)|numa_\w+|nice|(io)?mem(_align)?|lockmem|hugepage-size|uid|gid"
    r"|hipri|fixedbufs|registerfiles|sqthread_poll\w*|userspace_reap|nonvectored|cmd_type"
    r"|spdk_\w+|mem_size_mb|shm_id|invalidate|fadvise_hint"
    # Files, the seed, and the data.
    r"|fallocate|overwrite|unlink|create_(serialize|fsync|on_open)|allow_\w+|lockfile"
    r"|(no|soft)randommap|(all)?randrepeat|randseed|random_generator"
    r"|(zero|refill|scramble)_buffers|buffer_\w+|dedupe_\w+|do_verify|verify_(fatal|dump|state_\w+)"
)
# Others change the workload, except with these values.
_NEUTRAL = {
    **dict.fromkeys(("rate", "rate_iops", "thinktime", "startdelay", "buffered", "flow"), ("0",)),
    **dict.fromkeys(("fsync", "fdatasync", "trim_percentage", "prio", "prioclass"), ("0",)),
    **dict.fromkeys(("direct", "iodepth_batch", "iodepth_batch_submit"), ("1",)),
    **dict.fromkeys(("iodepth_batch_complete", "iodepth_batch_complete_min"), ("1", "0")),
    **dict.fromkeys(("sync", "verify"), ("0", "none")),
    "file_service_type": ("roundrobin",),
    "io_submit_mode": ("inline",),
    "kb_base": ("1024",),
    "percentage_random": ("100",),
    "random_distribution": ("random",),
}


def is_irrelevant(name: str) -> bool:
    return bool(_IRRELEVANT.fullmatch(name))


def change(options: dict[str, Any], name: str, text: str) -> None:
    """Apply one line to a section's options, or raise ValueError."""
    name = ALIASES.get(name, name)
    if name in ("filename", "directory") and not text:
        raise ValueError("it is empty")
    if name == "filename":
        options[name] += tuple(filter(None, re.split(r"(?<!\\):", text)))
    elif name == "rwmixwrite":
        options["rwmixread"] = 100 - _number(text, 0, 100)
    elif name == "bs":
        options[name] = _block_sizes(text, options[name])
    elif name in _READERS:
        options[name] = _READERS[name](text)
    elif name not in _NEUTRAL:
        raise ValueError("the benchmark cannot follow this option; remove it")
    elif (text or "1") not in _NEUTRAL[name]:
        raise ValueError(f"the benchmark can follow only {name}={_NEUTRAL[name][0]}")


def end_section(options: dict[str, Any]) -> None:
    """A section's filenames take the directory that it has, wherever that line stands."""
    options["files"] += tuple(path_of(options, name) for name in options["filename"])
    options["filename"] = ()


def path_of(options: dict[str, Any], name: str) -> PurePosixPath:
    return PurePosixPath(f"{options['directory']}/{name}" if options["directory"] else name)


def _number(text: str, low: int, high: int) -> int:
    if not (re.fullmatch("[0-9]{1,9}", text) and low <= int(text) <= high):
        raise ValueError(f"{text!r} is not a number from {low} to {high}")
    return int(text)


def _size(text: str) -> int:
    """To fio, 4k is 4,096 bytes and 4KiB is 4,000."""
    if not (match := re.fullmatch("([0-9]{1,18})(?:([kmgtp])(ib)?)?b?", text.lower())):
        raise ValueError(f"{text!r} is not a size such as 4096, 4k or 1G")
    power = "kmgtp".index(match[2]) + 1 if match[2] else 0
    size: int = int(match[1]) * (1000 if match[3] else 1024) ** power
    if size > 1 << 47:
        raise ValueError(f"{text} is over 128T")
    return size


def _amount(text: str) -> Amount:
    return Amount(percent=_number(text[:-1], 0, 100)) if text[-1:] == "%" else Amount(_size(text))


def _block_sizes(text: str, earlier: tuple[int, int]) -> tuple[int, int]:
    """Return those of reads and of writes. One that is left out beside a comma stays as it was."""
    parts = zip(text.split(","), earlier, strict=False)
    sizes = [_size(part.strip()) if part or "," not in text else old for part, old in parts]
    for size in sizes:
        if size % 512 or not 0 < size <= 64 << 20:
            raise ValueError(f"fio takes {text} for {size} bytes; give a multiple of 512 up to 64M")
    return sizes[0], sizes[-1]


def _one_of(text: str, names: tuple[str, ...]) -> str:
    if text not in names:
        raise ValueError(f"{text!r} is not one of {', '.join(names)}")
    return text


def _directory(text: str) -> str:
    if re.search(r"(?<!\\):", text):
        raise ValueError("give one directory, or several filenames")
    return text


_READERS: dict[str, Callable[[str], object]] = {
    "name": str,
    "rw": lambda text: _one_of(ALIASES.get(text, text), PATTERNS),
    "rwmixread": lambda text: _number(text, 0, 100),
    "iodepth": lambda text: _number(text, 1, 65536),
    "numjobs": lambda text: _number(text, 1, 1023),
    "directory": _directory,
    "nrfiles": lambda text: _number(text, 1, 1023),
    "stonewall": lambda text: _number(text or "1", 0, 1),
    # SPDK's engines are named by their files.
    "ioengine": lambda text: _one_of(PurePosixPath(text).name, ASYNCHRONOUS + SYNCHRONOUS),
    **dict.fromkeys(("offset", "offset_increment", "size"), _amount),
}
