"""The builds and boards of boards.toml."""

import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

TABLE = Path(__file__).resolve().parent.parent / "boards.toml"
FULL, TLS = "full", "tls"
CHOSEN = os.environ.get("BRIDGE_BUILD") or FULL
PROGRAMMING = {"flash", "jtag"}  # `bridgectl program` tells boards apart only by their part.
TRANSPORTS = ("tcp", "roce", "iwarp")
MACS = 2  # Of every board.

Floorplan = dict[str, list[str]]  # By die: paths under bridge_card. The longest match wins.


@dataclass(frozen=True)
class Build:
    transports: list[str]
    tls_lanes: int
    wired_ports: int
    shallow_rams: str
    size: dict[str, int]
    share: dict[str, int | list[int]]

    def problem(self, full: "Build") -> str | None:
        """Say what is wrong with it, as far as that shows without compiling the RTL."""
        if not self.transports or not set(self.transports) <= set(TRANSPORTS):
            return f"transports must be one or more of {', '.join(TRANSPORTS)}"
        if self.tls_lanes not in ((0, 1, 4) if "tcp" in self.transports else (0,)):
            return "tls_lanes must be 0, or with tcp 1 or 4"
        if self.wired_ports not in (1, MACS):
            return f"wired_ports must be 1 or {MACS}"
        if self.shallow_rams not in ("ultra", "block"):
            return "shallow_rams must be ultra or block"
        for part, own, all_ in ("size", self.size, full.size), ("share", self.share, full.share):
            if odd := own.keys() ^ all_.keys():
                return f"{part}.{min(odd)} is {'unknown' if min(odd) in own else 'missing'}"
        for name, size in self.size.items():
            if size.bit_count() != 1 or not 1 < size <= full.size[name]:
                return f"size.{name} must be a power of two from 2 to {full.size[name]}"
        return None

    def but(self, **changes: Any) -> "Build":
        """Return a build like this one. Sizes and shares change one by one."""
        tables = {part: getattr(self, part) | changes.get(part, {}) for part in ("size", "share")}
        return replace(self, **changes | tables)


@dataclass(frozen=True)
class Board:
    """vivado/build.tcl says what the Vivado flow does with each field."""

    build: str
    part: str
    top: str
    peer: bool
    root_lanes: int  # 0 in peer mode.
    early_xdc: list[str]
    late_xdc: list[str]
    blocks: list[str]
    flash: dict[str, Any]
    jtag: dict[str, Any]
    dies: list[dict[str, int]]  # By SLR number: how many `uram` and `bram36` it has.
    floorplan: Floorplan | list[Floorplan]  # With two cores, one for each.

    @property
    def floorplans(self) -> list[Floorplan]:
        """One for each core."""
        return self.floorplan if isinstance(self.floorplan, list) else [self.floorplan]

    @property
    def generics(self) -> dict[str, int]:
        """The parameters of its top level, but for the build ID."""
        return {} if self.peer else {"RootLanes": self.root_lanes}

    def problem(self, build: Build) -> str | None:
        """Say what is wrong with it, as far as that shows without compiling the RTL."""
        if self.root_lanes not in ((0,) if self.peer else (4, 8)):
            return "root_lanes must be 4 or 8, or 0 in peer mode"
        if (cores := MACS // build.wired_ports) != len(self.floorplans):
            return f"its build makes {cores} core(s) of a card, and each needs one floorplan"
        for floorplan in self.floorplans:
            if odd := floorplan.keys() - {f"SLR{index}" for index in range(len(self.dies))}:
                return f"floorplan.{min(odd)} is not one of its {len(self.dies)} dies"
            paths = [path for each in floorplan.values() for path in each]
            if twice := [path for path in paths if paths.count(path) > 1]:
                return f"the floorplan has {twice[0]} twice"
        return None


def _load() -> tuple[dict[str, Build], dict[str, Board]]:
    table = tomllib.loads(TABLE.read_text())
    builds: dict[str, Build] = {}
    for name, fields in table["builds"].items():
        make = builds[fields.pop("like")].but if "like" in fields else Build
        builds[name] = make(**fields)
        if problem := builds[name].problem(builds[FULL]):
            raise SystemExit(f"{TABLE}: builds.{name}: {problem}")
    boards: dict[str, Board] = {}
    for name, fields in table["boards"].items():
        if "part" not in fields and (own := fields.keys() & PROGRAMMING):
            raise SystemExit(f"{TABLE}: boards.{name}: its own {min(own)} needs its own part")
        inherited = vars(boards[fields.pop("like")]) if "like" in fields else {}
        boards[name] = Board(**inherited | fields)
    for name in (CHOSEN, *(board.build for board in boards.values())):
        if name not in builds:
            raise SystemExit(f"{TABLE} has no build {name!r}, only {', '.join(builds)}")
    for name, board in boards.items():
        if problem := board.problem(builds[board.build]):
            raise SystemExit(f"{TABLE}: boards.{name}: {problem}")
    return builds, boards


BUILDS, BOARDS = _load()


def boards_with(build: str) -> dict[str, Board]:
    """Return the boards that have a build's number of cores, with it in place of their own."""
    return {
        name: replace(board, build=build)
        for name, board in BOARDS.items()
        if not board.problem(BUILDS[build])
    }
