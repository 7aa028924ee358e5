"""The builds and boards of boards.toml."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "boards.toml"
FULL = "full"
CHOSEN = os.environ.get("BRIDGE_BUILD") or FULL
PROGRAMMING = {"part", "flash", "jtag"}  # `bridgectl program` cannot tell variants apart.
TRANSPORTS = ("tcp", "roce", "iwarp")


@dataclass(frozen=True)
class Build:
    transports: list[str]
    size: dict[str, int]
    share: dict[str, int | list[int]]

    def problem(self, full: "Build") -> str | None:
        """Say what is wrong with it, as far as that shows without compiling the RTL."""
        if not self.transports or not set(self.transports) <= set(TRANSPORTS):
            return f"transports must be one or more of {', '.join(TRANSPORTS)}"
        for part, own, all_ in ("size", self.size, full.size), ("share", self.share, full.share):
            if odd := own.keys() ^ all_.keys():
                return f"{part}.{min(odd)} is {'unknown' if min(odd) in own else 'missing'}"
        for name, size in self.size.items():
            if size.bit_count() != 1 or not 1 < size <= full.size[name]:
                return f"size.{name} must be a power of two from 2 to {full.size[name]}"
        return None


@dataclass(frozen=True)
class Board:
    """vivado/build.tcl says what the Vivado flow does with each field."""

    build: str
    part: str
    top: str
    root_lanes: int
    early_xdc: list[str]
    late_xdc: list[str]
    blocks: list[str]
    flash: str
    jtag: dict[str, Any]


def _load() -> tuple[dict[str, Build], dict[str, Board]]:
    table = tomllib.loads(TABLE.read_text())
    builds = {name: Build(**fields) for name, fields in table["builds"].items()}
    for name, build in builds.items():
        if problem := build.problem(builds[FULL]):
            raise SystemExit(f"{TABLE}: builds.{name}: {problem}")
    boards: dict[str, Board] = {}
    for name, fields in table["boards"].items():
        if "like" in fields and (own := fields.keys() & PROGRAMMING):
            raise SystemExit(f"{TABLE}: boards.{name}: with its own {min(own)} it is `like` none")
        inherited = vars(boards[fields.pop("like")]) if "like" in fields else {}
        boards[name] = Board(**inherited | fields)
    for name in (CHOSEN, *(board.build for board in boards.values())):
        if name not in builds:
            raise SystemExit(f"{TABLE} has no build {name!r}, only {', '.join(builds)}")
    return builds, boards


BUILDS, BOARDS = _load()
