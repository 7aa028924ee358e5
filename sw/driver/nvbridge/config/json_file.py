"""A JSON file that can say on which line each of its values stands."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from ..base.errors import BridgeError
from .wording import plainly

Place = tuple[str | int, ...]  # The keys and indices that lead to a value.

MAX_BYTES = 16 << 20
COMPLAINTS_SHOWN = 10

_GAP = re.compile(r"[ \t\r\n,:]*")
_VALIDATOR = re.compile(r"(function-\w+|lax-or-strict|json-or-python|is-instance)\[")
_DECODER = json.JSONDecoder()


class FileError(BridgeError):
    """The message names the file, and the line if there is one."""


class ValueAtError(ValueError):
    """A validator's complaint about one part of its model."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class _Repeating(dict[str, Any]):
    """An object in which `key` appears twice."""

    key: str


def complaints(error: ValidationError) -> Iterator[tuple[Place, str]]:
    """Yield where each complaint belongs, and its text, which never quotes a whole input."""
    items = error.errors(include_url=False)
    with_bad_members = {item["loc"][:n] for item in items for n in range(len(item["loc"]))}
    for item in items:
        if item["type"] == "too_short" and item["loc"] in with_bad_members:
            continue  # Pydantic counts only the members that it has accepted.
        cause = item.get("ctx", {}).get("error")
        inner = cause.place if isinstance(cause, ValueAtError) else ()
        text = plainly(item["msg"])
        if item["type"] in ("model_type", "model_attributes_type", "dict_type"):
            text = "must be an object"
        elif item["type"] in ("tuple_type", "list_type"):
            text = "must be an array"
        # A member of a union goes by the name of its validator, such as function-after[...].
        name = ".".join(str(step) for step in item["loc"] if not _VALIDATOR.match(str(step)))
        yield (*item["loc"], *inner), escaped(f"{name}: {text}" if name else text)


def escaped(text: str) -> str:
    """Return text with what cannot be printed spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


class Document:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._members: dict[int, dict[str | int, int]] = {}
        self._has_repeats = False
        try:
            self._text = data.decode(json.detect_encoding(data))
            self.value: Any = json.loads(self._text, object_pairs_hook=self._object)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self._error(line, f"this is not {error.encoding} text") from error
        except json.JSONDecodeError as error:
            raise self._error(
                error.lineno, f"not JSON: {error.msg}: column {error.colno}"
            ) from error
        except RecursionError as error:
            raise FileError(f"{name}: its brackets are nested too deeply") from error
        except ValueError as error:
            raise FileError(f"{name}: a number has too many digits") from error
        if self._has_repeats:
            place = _place_of_repeat(self.value)
            raise self.error(place, f"key {place[-1]!r} appears twice")

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            # A pipe has no size, so the read is bounded too.
            if path.stat().st_size > MAX_BYTES or len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise FileError(f"{path} is over {MAX_BYTES >> 20} MiB, too large a configuration")
        return cls(str(path), data)

    def line(self, place: Place) -> int:
        """Return the line of a value; for one that is missing, of what should hold it."""
        position = self._skip_gap(0)
        for step in place:
            if position not in self._members:
                self._members[position] = dict(self._scan(position))
            position = self._members[position].get(step, position)
        return self._line_at(position)

    def error(self, place: Place, cause: str) -> FileError:
        return self._error(self.line(place), cause)

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Blame what goes wrong in the block on the value at this place, or on a part of it."""
        try:
            yield
        except FileError:
            raise
        except BridgeError as error:
            raise self.error(place, str(error)) from error
        except ValidationError as error:
            shown = list(complaints(error))[:COMPLAINTS_SHOWN]
            lines = (str(self.error((*place, *inner), text)) for inner, text in shown)
            raise FileError("\n".join(lines)) from error

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            members, self._has_repeats = _Repeating(members), True
            members.key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        return members

    def _error(self, line: int, cause: str) -> FileError:
        return FileError(f"{self.name}, line {line}: {escaped(cause)}")

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self._text)]

    def _line_at(self, position: int) -> int:
        return bisect_left(self._line_ends, position) + 1

    def _skip_gap(self, position: int) -> int:
        gap = _GAP.match(self._text, position)
        assert gap, "the pattern matches an empty gap"
        return gap.end()

    def _scan(self, start: int) -> Iterator[tuple[str | int, int]]:
        """Yield the key or index of each member of the value at `start`, and where it starts."""
        text = self._text
        if text[start] not in "{[":
            return
        position, index = self._skip_gap(start + 1), 0
        while text[position] not in "}]":
            key = index
            if text[start] == "{":
                key, position = _DECODER.raw_decode(text, position)
                position = self._skip_gap(position)
            yield key, position
            position, index = self._skip_gap(_DECODER.raw_decode(text, position)[1]), index + 1


def _place_of_repeat(root: Any) -> Place:
    pending: list[tuple[Place, Any]] = [((), root)]
    while not isinstance(value := pending[-1][1], _Repeating):
        place, _ = pending.pop()
        members = value.items() if isinstance(value, dict) else enumerate(value)
        pending += reversed([((*place, k), v) for k, v in members if isinstance(v, dict | list)])
    return (*pending[-1][0], value.key)
