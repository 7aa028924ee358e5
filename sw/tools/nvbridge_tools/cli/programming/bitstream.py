"""Vivado's .bit file."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from nvbridge.base.errors import BridgeError

from .boards import Board, boards

PREAMBLE = bytes.fromhex("0009 0ff00ff00ff00ff000 0001")
DESIGN, PART, DATE, TIME, DATA = b"a", b"b", b"c", b"d", b"e"
UNSET_USER_ID = 0xFFFF_FFFF


@dataclass(frozen=True)
class Bitstream:
    board: Board
    part: str
    built: str
    user_id: int | None  # What the design's `mgmt.build_id` reads.


def read_bitstream(path: Path) -> Bitstream:
    """Read the header, and raise BridgeError unless the file is whole and for a board's part."""
    with _open(path) as file:
        fields, data_bytes = _read_header(path, file)
        present = os.fstat(file.fileno()).st_size - file.tell()
    part = fields[PART]
    if not (board := next((each for each in boards() if each.takes(part)), None)):
        known = " or ".join(map(str, boards()))
        raise BridgeError(f"{path} is for another part: {part!a}, not {known}")
    if present < data_bytes:
        raise BridgeError(
            f"{path} is truncated: it has {present:,} of {data_bytes:,} bytes of configuration data"
        )
    if not data_bytes:
        raise BridgeError(f"{path} has no configuration data")
    design = fields.get(DESIGN, "")
    if "PARTIAL=TRUE" in design.upper():
        raise BridgeError(f"{path} is a partial bitstream; the whole FPGA is loaded")
    found = re.search(r";UserID=(?:0x)?([0-9a-f]{1,8})(?:;|$)", design, re.IGNORECASE)
    user_id = int(found[1], 16) if found else UNSET_USER_ID
    built = " ".join(fields[key] for key in (DATE, TIME) if key in fields)
    return Bitstream(board, part, built, None if user_id == UNSET_USER_ID else user_id)


def _open(path: Path) -> BinaryIO:
    if path.exists() and not path.is_file():
        raise BridgeError(f"{path} is not a regular file")
    try:
        return path.open("rb")
    except OSError as error:
        raise BridgeError(f"cannot read {path}: {error.strerror}") from error


def _read_header(path: Path, file: BinaryIO) -> tuple[dict[bytes, str], int]:
    """Return the text fields by key, and the length of the data, at which `file` is left."""

    def take(count: int) -> bytes:
        if len(data := file.read(count)) < count:
            raise BridgeError(f"{path} is truncated: it ends inside its header")
        return data

    start = file.read(len(PREAMBLE))
    if not start or not PREAMBLE.startswith(start):
        cause = "it does not start with Vivado's header" if start else "it is empty"
        raise BridgeError(f"{path} is not a .bit file: {cause}")
    fields: dict[bytes, str] = {}
    while (key := take(1)) != DATA:
        if key not in (DESIGN, PART, DATE, TIME):
            raise BridgeError(f"{path} is not a .bit file: its header has a field {key.hex()}h")
        text = take(int.from_bytes(take(2), "big"))
        fields[key] = text.rstrip(b"\0").decode("ascii", errors="replace")
    if PART not in fields:
        raise BridgeError(f"{path} is not a .bit file: its header names no part")
    return fields, int.from_bytes(take(4), "big")
