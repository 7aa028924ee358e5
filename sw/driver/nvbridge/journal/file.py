"""The file from which a new daemon learns what the last one had on the card.

Each line is one atomic change to a set of records, after its CRC-32. Each core keeps the journal's
ID and the number of its last line until a reset, so no stale file is believed. Nothing is synced:
adoption need only outlast a process, since a machine that restarts resets its card.
"""

import json
import logging
import os
import secrets
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..base.errors import BridgeError
from ..config.fields import Model
from ..hw.registers.target import Target
from .records import CORE_KINDS, FORMAT, KINDS

_R = TypeVar("_R", bound=Model)
_Place = tuple[type[Model], int]

WORD = 1 << 32
KEYS_PER_CORE = 1 << 32
NO_JOURNAL = 0
SLACK_BYTES = 1 << 20  # How much may be appended, beyond twice its size, before it is rewritten.
_KINDS = {kind.__name__: kind for kind in KINDS}

log = logging.getLogger(__name__)


class JournalError(BridgeError):
    """The journal does not describe the card."""


class Snapshot:
    """The records that an earlier daemon left. They still describe `cores`."""

    def __init__(self, records: dict[_Place, Model], cores: Collection[int] = ()) -> None:
        self._records, self.cores = records, set(cores)

    def of_core(self, core: int) -> "Snapshot":
        """Return a core's own records, under the keys that it gave them."""
        own = (item for item in self._records.items() if _core_of(item[0]) == core)
        return Snapshot({(kind, key % KEYS_PER_CORE): each for (kind, key), each in own})

    def without_cores(self, cores: Collection[int]) -> "Snapshot":
        return Snapshot({at: x for at, x in self._records.items() if _core_of(at) not in cores})

    def of(self, kind: type[_R]) -> dict[int, _R]:
        found = {key: each for (_, key), each in self._records.items() if isinstance(each, kind)}
        return dict(sorted(found.items()))


class Journal:
    """This one keeps nothing."""

    def note(self, kind: type[_R], key: int, describe: Callable[[], _R | None]) -> None:
        """Have the next commit call `describe`, and store its record; or for None, drop it."""

    def commit(self) -> None:
        """Store all that has been noted, as one change."""

    def keep(self, kind: type[_R], key: int, describe: Callable[[], _R | None]) -> None:
        """Note a record and commit."""
        self.note(kind, key, describe)
        self.commit()

    def inherit(self) -> Snapshot | None:
        """Return what describes the card, and go on from there; None if the card is fresh."""
        return None

    def remains(self) -> Snapshot:
        """Return what can still be read of the last daemon's records, however stale."""
        return Snapshot({})

    def disown(self) -> None:
        """Forget every record, so that the next daemon resets the card."""

    def keep_cores(self, cores: Collection[int]) -> None:
        """Have the next commit drop the records of all other cores, and mark every live core."""


class CoreJournal(Journal):
    """One core's part of a journal, whose keys are apart from the other cores'."""

    def __init__(self, whole: Journal, core: int) -> None:
        self._whole, self._first_key = whole, core * KEYS_PER_CORE

    def note(self, kind: type[_R], key: int, describe: Callable[[], _R | None]) -> None:
        assert kind in CORE_KINDS
        self._whole.note(kind, self._first_key + key, describe)

    def commit(self) -> None:
        self._whole.commit()

    def close(self) -> None:
        """Keep nothing from now on."""
        self._whole = Journal()


class FileJournal(Journal):
    """A file that cannot be written costs the next daemon its adoption, and no host its storage."""

    def __init__(self, path: Path, cores: Callable[[], Mapping[int, Target]]) -> None:
        self._path, self._cores = path, cores
        self._records: dict[_Place, Model] = {}
        self._noted: dict[_Place, Callable[[], Model | None]] = {}
        self._id, self._line = NO_JOURNAL, 0
        self._room = 0  # Bytes that may be appended.
        self._has_complained = False

    def note(self, kind: type[_R], key: int, describe: Callable[[], _R | None]) -> None:
        self._noted[kind, key] = describe

    def commit(self) -> None:
        if not self._noted:
            return
        noted, self._noted = self._noted, {}
        described = ((place, describe()) for place, describe in noted.items())
        changes = {place: each for place, each in described if each != self._records.get(place)}
        if not changes:
            return
        for core in self._cores().values():
            core.journal_line.read()  # No record may tell of a write that is still posted.
        self._update(changes)
        self._line = (self._line + 1) % WORD
        try:
            self._store(changes)
        except OSError as error:
            self._id, self._room = NO_JOURNAL, 0
            self._mark(NO_JOURNAL)
            if not self._has_complained:
                log.error(
                    "cannot write %s: %s; until it can be written, a restart resets the card",
                    self._path,
                    error.strerror,
                )
            self._has_complained = True

    def inherit(self) -> Snapshot | None:
        """Raise JournalError if some other journal describes the card, or this one is unfit."""
        cores = self._cores()
        ids = {number: core.journal_id.read() for number, core in cores.items()}
        if set(ids.values()) == {NO_JOURNAL}:
            return None
        try:
            lines = list(self._lines())
            marked = [number for number in ids if lines and ids[number] == lines[0]["id"]]
            if not marked:
                raise JournalError(f"{self._path} is not the journal of the card's last daemon")
            if lines[0]["format"] != FORMAT:
                raise JournalError(f"{self._path} has format {lines[0]['format']}, not {FORMAT}")
            leads = (lines[-1]["line"] - cores[number].journal_line.read() for number in marked)
            if any(lead % WORD >= WORD // 2 for lead in leads):
                raise JournalError(f"{self._path} lacks its last lines")
            self._records = _records_of(lines)
        except OSError as error:
            raise JournalError(f"cannot read {self._path}: {error.strerror}") from error
        except (ValueError, LookupError, TypeError) as error:
            raise JournalError(f"{self._path} is damaged") from error
        self._id, self._line = lines[0]["id"], lines[-1]["line"]
        return Snapshot(dict(self._records), marked)

    def remains(self) -> Snapshot:
        lines: list[Any] = []
        with suppress(OSError, ValueError):  # After a power cut, the lines up to a torn one.
            lines.extend(self._lines())
        with suppress(ValueError, LookupError, TypeError):
            if lines[0]["format"] == FORMAT:
                return Snapshot(_records_of(lines))
        return Snapshot({})

    def _lines(self) -> Iterator[Any]:
        return map(_parse, self._path.read_bytes().split(b"\n")[:-1])

    def disown(self) -> None:
        self._mark(NO_JOURNAL)
        self._records, self._noted, self._id, self._room = {}, {}, NO_JOURNAL, 0

    def keep_cores(self, cores: Collection[int]) -> None:
        for place in (*self._records, *self._noted):
            if _core_of(place) not in (None, *cores):
                self._noted[place] = lambda: None
        self._room = 0

    def _mark(self, name: int) -> None:
        for core in self._cores().values():
            core.journal_id.write(name)

    def _count_line(self) -> None:
        for core in self._cores().values():
            core.journal_line.write(self._line)

    def _update(self, changes: dict[_Place, Model | None]) -> None:
        for place, record in changes.items():
            if record is None:
                del self._records[place]
            else:
                self._records[place] = record

    def _store(self, changes: dict[_Place, Model | None]) -> None:
        line = _format(changes, line=self._line)
        if len(line) <= self._room:
            _write(self._path, os.O_APPEND, line)
            self._room -= len(line)
            self._count_line()
            return
        name = self._id or 1 + secrets.randbelow(WORD - 1)
        line = _format(dict(self._records), line=self._line, format=FORMAT, id=name)
        draft = self._path.with_name(f"{self._path.name}.new")
        _write(draft, os.O_CREAT | os.O_TRUNC, line)
        draft.replace(self._path)
        self._id, self._room, self._has_complained = name, SLACK_BYTES + 2 * len(line), False
        self._count_line()
        self._mark(name)


def _core_of(place: _Place) -> int | None:
    return place[1] // KEYS_PER_CORE if place[0] in CORE_KINDS else None


def _records_of(lines: list[Any]) -> dict[_Place, Model]:
    latest = {(kind, key): each for line in lines for kind, key, each in line["records"]}
    return {
        (_KINDS[kind], key): _KINDS[kind].model_validate(each)
        for (kind, key), each in latest.items()
        if each is not None
    }


def _write(path: Path, flags: int, data: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | flags, 0o600), "wb") as file:
        file.write(data)


def _format(records: dict[_Place, Model | None], **head: int) -> bytes:
    rows = [
        (kind.__name__, key, record and record.model_dump(mode="json"))
        for (kind, key), record in records.items()
    ]
    text = json.dumps({**head, "records": rows}, separators=(",", ":")).encode()
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _parse(line: bytes) -> Any:
    crc, text = line.split(b" ", 1)
    if int(crc, 16) != zlib.crc32(text):
        raise ValueError("wrong CRC")
    return json.loads(text)
