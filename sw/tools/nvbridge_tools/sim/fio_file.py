"""Read the workload of a fio job file."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from nvbridge.base.errors import BridgeError

from . import fio_options
from .workload import Job

MOST_SSDS = 32


@dataclass(frozen=True)
class JobFile:
    """A phase's jobs run at once. It numbers its SSDs from 0, in the order of their first use."""

    phases: list[list[Job]]
    ignored: list[str]  # Names of options.
    notes: list[str]  # Where the file may not mean what it seems to.


class _Section(NamedTuple):
    place: str
    options: dict[str, Any]


def _lines(path: Path, parents: tuple[Path, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each line, with includes and variables filled in."""
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeError as error:
        raise BridgeError(f"{path} is not UTF-8 text") from error
    except OSError as error:
        raise BridgeError(f"cannot read {path}: {error}") from error
    if "\0" in text:
        raise BridgeError(f"{path} has a NUL byte; save it as UTF-8 text")
    for number, whole in enumerate(text.splitlines(), 1):
        line = re.sub(r"[;#].*", "", whole).strip()
        line = re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], ""), line)
        if included := re.fullmatch(r"include\s+(.+)", line):
            other = (path.parent / included[1]).resolve()
            if other in (*parents, path.resolve()):
                raise BridgeError(f"{path}:{number}: {other} includes itself")
            yield from _lines(other, (*parents, path.resolve()))
        elif line:
            yield f"{path}:{number}", line


def read_job_file(path: Path) -> JobFile:
    """Give each filename, and each job without one, an SSD."""
    ignored: dict[str, None] = {}
    sections = _sections(path, ignored)
    phases: list[list[_Section]] = []
    for section in sections:
        if section.options["stonewall"] or not phases:
            phases.append([])
        phases[-1].append(section)
    deep = {each.options["ioengine"] for each in sections if each.options["iodepth"] > 1}
    notes = [
        f"{x} keeps one I/O outstanding, whatever iodepth is"
        for x in fio_options.SYNCHRONOUS
        if x in deep
    ]
    if None in deep:
        notes.append("taking ioengine=libaio, without which fio keeps one I/O outstanding")
    return JobFile([list(_jobs(phase)) for phase in phases], list(ignored), notes)


def _sections(path: Path, ignored: dict[str, None]) -> list[_Section]:
    shared = dict(fio_options.DEFAULTS)
    sections: list[_Section] = []
    current: dict[str, Any] | None = None
    for place, line in _lines(path):
        if heading := re.fullmatch(r"\[(.+)\]", line):
            fio_options.end_section(current or dict(shared))
            # fio looks only at the start of the name.
            is_global = heading[1].strip().startswith("global")
            current = (
                shared if is_global else {"name": heading[1]} | shared | {"heading": heading[1]}
            )
            if not is_global:
                sections.append(_Section(place, current))
            continue
        name, _, text = (part.strip() for part in line.partition("="))
        if not re.fullmatch(r"[\w-]+", name):
            raise BridgeError(f"{place}: {line!r} is neither a [section] nor an option")
        if name != name.lower():
            raise BridgeError(f"{place}: {name}: write an option's name in lower case")
        if current is None:
            raise BridgeError(f"{place}: {name} comes before any [section]")
        if fio_options.is_irrelevant(name):
            ignored[name] = None
            continue
        try:
            fio_options.change(current, name, text)
        except ValueError as error:
            raise BridgeError(f"{place}: {name}: {error}") from error
    if not current or not sections:
        raise BridgeError(f"{path} has no job: no [section] other than [global]")
    fio_options.end_section(current)
    return sections


def _jobs(phase: list[_Section]) -> Iterator[Job]:
    ssds: dict[PurePosixPath, int] = {}
    names: Counter[str] = Counter()
    for place, options in phase:
        name, rw, (reads, writes) = options["name"], options["rw"], options["bs"]
        files = options["files"] or [fio_options.path_of(options, f"{options['heading']}.0.0")]
        if options["nrfiles"] not in (None, len(files)):
            raise BridgeError(f"{place}: nrfiles: give a filename for each file instead")
        numbers = tuple(ssds.setdefault(each, len(ssds)) for each in files)
        if len(ssds) > MOST_SSDS:
            raise BridgeError(f"{place}: jobs that run at once can have {MOST_SSDS} SSDs at most")
        if rw.endswith("rw") and reads != writes:
            raise BridgeError(f"{place}: bs: the reads and writes of a mix must have one size")
        names[name] += 1
        yield Job(
            name=name if names[name] == 1 else f"{name} #{names[name]}",
            ssds=numbers,
            rw=rw,
            bs=writes if rw.endswith("write") else reads,
            iodepth=1 if options["ioengine"] in fio_options.SYNCHRONOUS else options["iodepth"],
            threads=options["numjobs"],
            **{x: options[x] for x in ("rwmixread", "offset", "offset_increment", "size")},
        )
