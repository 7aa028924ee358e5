"""Count a design's RAMs by instance, and add them up for each die of a board."""

import math
import re
from collections.abc import Mapping
from typing import Any

from builds import Board, Floorplan

# AMD's report_failfast.tcl allows a die this much of either kind.
FULLEST = 0.8
KINDS = ("uram", "bram36")

URAM_ROWS, URAM_BITS = 4096, 72
BRAM36_PER_CELL = {"RAMB36E2": 1.0, "RAMB18E2": 0.5}

Rams = dict[str, dict[str, float]]  # By instance, and then by kind.


class FloorplanError(Exception):
    """A board's floorplan does not say where a RAM lies."""


def plain_urams(memories: str) -> Rams:
    """Count UltraRAMs in Yosys's dump of the memories, before it packs them as Vivado would not."""
    style = f"{int.from_bytes(b'ultra'):b}"
    memory = r"memory width (\d+) size (\d+) \\(\S+)"
    found = re.findall(rf"ram_style \d+'0*{style}\n(?: *attribute .*\n)* *{memory}", memories)
    return {
        name: {"uram": math.ceil(int(bits) / URAM_BITS) * math.ceil(int(rows) / URAM_ROWS)}
        for bits, rows, name in found
    }


def block_rams(cells: Mapping[str, Any]) -> Rams:
    """Count the block RAMs among a netlist's cells, which are named after their memories."""
    rams: Rams = {}
    for name, cell in cells.items():
        if size := BRAM36_PER_CELL.get(cell["type"]):
            rams.setdefault(name.rstrip(".0123456789"), {"bram36": 0})["bram36"] += size
    return rams


def total(rams: Rams, kind: str) -> float:
    """Add up one kind of RAM."""
    return sum(each.get(kind, 0) for each in rams.values())


def die_of(floorplan: Floorplan, instance: str) -> int:
    """Return the die that the floorplan's longest matching path gives an instance."""
    matches = [
        (path.count("/"), int(die.removeprefix("SLR")))
        for die, paths in floorplan.items()
        for path in paths
        if re.match(re.escape(f"{path.replace('/', '.')}.").replace(r"\*", r"\d+"), instance)
    ]
    if not matches:
        raise FloorplanError(f"the floorplan gives {instance} no die")
    return max(matches)[1]


def by_die(board: Board, rams: Rams) -> list[dict[str, float]]:
    """Return what each die of a board holds, given the RAMs of one bridge_card."""
    dies: list[Rams] = [{} for _ in board.dies]
    for core, floorplan in enumerate(board.floorplans):
        for instance, sizes in rams.items():
            dies[die_of(floorplan, instance)][f"{core}.{instance}"] = sizes
    return [{kind: total(die, kind) for kind in KINDS} for die in dies]


def overfull(board: Board, dies: list[dict[str, float]]) -> list[str]:
    """Name each kind of RAM of which a die holds too much."""
    return [
        f"SLR{index} has {die[kind]:g} {kind}, and {FULLEST:.0%} of it is {FULLEST * size[kind]:g}"
        for index, (die, size) in enumerate(zip(dies, board.dies, strict=True))
        for kind in KINDS
        if die[kind] > FULLEST * size[kind]
    ]
