"""Printing. What comes from hosts and SSDs is never taken for markup or a terminal's commands."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nvbridge.api.measurements import Measured

UNCUT_WIDTH = 10_000


def plain(value: object) -> Text:
    """Return a cell's text, with what cannot be printed spelt out."""
    text = "-" if value is None or value == "" else str(value)
    return Text("".join(char if char.isprintable() else ascii(char)[1:-1] for char in text))


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    result = Table(*header, box=None, pad_edge=False)
    for column in result.columns:
        column.overflow = "fold"
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def figures_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """Return a table with a name, and then numbers, in each row."""
    result = table(header, rows)
    for column in result.columns[1:]:
        column.justify = "right"
    return result


def card_time(measured: Measured) -> str:
    """Say how long a measurement took on the card, and whether that card was simulated."""
    seconds = measured.seconds
    span = f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"
    if measured.simulated:
        return f"Simulated, not measured on hardware: {measured.cycles:,} cycles, or {span}"
    return f"Measured over {span}"


def wide_console() -> Console:
    """Return a console that wraps lines only on a terminal."""
    width = None if sys.stdout.isatty() else UNCUT_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def fits(grid: Table, console: Console) -> bool:
    unbounded = console.options.update_width(UNCUT_WIDTH)
    return console.measure(grid, options=unbounded).maximum <= console.width


def as_records(grid: Table) -> Table:
    """Return a table's rows one below the other, with a line for each cell."""
    result = Table.grid("", Column(overflow="fold"), padding=(0, 2))
    for number, row in enumerate(zip(*(each.cells for each in grid.columns), strict=True)):
        if number:
            result.add_row()
        for column, cell in zip(grid.columns, row, strict=True):
            result.add_row(column.header, cell)
    return result


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=lambda model: model.model_dump(mode="json")))


def show(listing: Any, as_json: bool, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a listing as JSON, or its rows as a table."""
    if as_json:
        print_json(listing)
    else:
        console, grid = wide_console(), table(header, rows)
        is_whole = not (sys.stdout.isatty() and grid.rows) or fits(grid, console)
        console.print(grid if is_whole else as_records(grid))
