"""The recorded figures, and the tables of the performance page that are written from them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from bench_rows import TABLES, Row
from rtl_sources import ROOT

PAGE = ROOT / "docs/reference/performance.md"
RECORD = ROOT / "docs/reference/performance/figures.json"
REGRESSION = 0.01
AREA_COLUMNS = {
    "luts": "LUTs",
    "ffs": "Flip-flops",
    "bram36": "BRAM36",
    "uram": "URAM",
    "logic_levels": "Logic levels",
}

Figures = dict[str, Any]


@dataclass(frozen=True)
class Metric:
    path: tuple[str, ...]  # Into a run's result.
    show: Callable[[float], str]
    is_cost: bool = False  # Less is better.

    def worse_by(self, value: float, than: float) -> float:
        """Return how far `value` falls short, as a share of `than`. Negative if it is better."""
        return (value - than if self.is_cost else than - value) / than


METRICS = {
    "iops": Metric(("iops",), lambda value: f"{value / 1e6:.3f}M"),
    "gbps": Metric(("gbps",), "{:.1f} Gb/s".format),
    "of_limit": Metric(("of_limit",), "{:.2%}".format),
    "inside_us": Metric(("bridge_latency_us", "command_to_response"), "{:.2f} µs".format, True),
    "added_us": Metric(("bridge_latency_us", "added"), "{:.2f} µs".format, True),
    "rise_us": Metric(("rise_us",), "{:+.1f} µs".format, True),
    "cycles_per_cpu_second": Metric(("cycles_per_cpu_second",), "{:,.0f} cycles/s".format),
    "peak_memory_bytes": Metric(("peak_memory_bytes",), lambda n: f"{n / 2**20:,.0f} MiB", True),
    "cpu_share": Metric(("cpu_share",), "{:.1%} of a core".format, True),
}


def shortfall(row: Row, figures: Figures, recorded: Figures | None = None) -> str | None:
    """Say why the row fails, if it does. With `recorded`, a regression is a failure too."""
    metric = METRICS[row.metric]
    if figures.get("slowest") == 0:
        return "a connection completed nothing in the window"
    if figures.get("slowest", 1) < row.fair_share:
        return f"a connection got under {row.fair_share:.0%} of the mean"
    if row.target and (share := metric.worse_by(figures["value"], row.target)) > 0:
        return f"{share:.1%} short of its target"
    if row.ceiling and figures["value"] > row.ceiling:
        return f"over {metric.show(row.ceiling)}"
    if recorded and (share := metric.worse_by(figures["value"], recorded["value"])) > REGRESSION:
        return f"{share:.1%} worse than the recorded {metric.show(recorded['value'])}"
    return None


def load() -> Figures:
    record: Figures = json.loads(RECORD.read_text())
    return record


def record(part: str, figures: Figures) -> None:
    """Replace some of "rows" or "tls-area", or all of another part; rewrite the page's tables."""
    recorded = load()
    recorded[part] = (recorded[part] if part in ("rows", "tls-area") else {}) | figures
    RECORD.write_text(json.dumps(recorded, indent=1) + "\n")
    PAGE.write_text(render(PAGE.read_text(), recorded))


def render(page: str, recorded: Figures) -> str:
    """Return the page with each marked table written afresh."""

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        whole = {"area": _area, "tls-area": _tls_area, "dies": _dies, "tls-dies": _dies}.get(name)
        lines = whole(recorded[name]) if whole else _rows(TABLES[name], recorded["rows"])
        return f"<!-- table: {name} -->\n{_markdown(lines)}<!-- end -->"

    return re.sub(r"<!-- table: (\S+) -->\n.*?<!-- end -->", fill, page, flags=re.DOTALL)


def _markdown(lines: Iterable[list[str]]) -> str:
    """Return a table, without the columns that have nothing under their heading."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:] or column)]
    heading, *body = (f"| {' | '.join(cells)} |\n" for cells in zip(*columns, strict=True))
    return "".join([heading, "|---" * len(columns) + "|\n", *body])


def _rows(rows: list[Row], recorded: Figures) -> Iterator[list[str]]:
    heading = ["Row", "Workload", "Options", "Simulated", "Wire limit", "Target", "Published"]
    yield [*heading, "Mean latency, µs"]
    for row in rows:
        metric, figures = METRICS[row.metric], recorded.get(row.name, {})
        value, limit, mean = (figures.get(key) for key in ("value", "limit", "mean_us"))
        shown = "Not measured" if value is None else metric.show(value)
        if value is not None and shortfall(row, figures):
            shown = f"**{shown}, short**"
        yield [
            f"`{row.name}`",
            row.workload,
            f"`{' '.join(row.options())}`" if row.flags and row.program != "pins" else "",
            shown,
            metric.show(limit) if limit else "",
            " to ".join(metric.show(each) for each in (row.target, row.ceiling) if each),
            row.published,
            f"{mean:,.0f}" if mean else "",
        ]


def _dies(recorded: Figures) -> Iterator[list[str]]:
    most = max(map(len, recorded.values()))
    yield ["Board", *(f"SLR{index}" for index in range(most))]
    for name, dies in recorded.items():
        cells = [f"{die['uram']:g} + {die['bram36']:g}" for die in dies]
        yield [f"`{name}`", *cells, *[""] * (most - len(cells))]


def _area(recorded: Figures) -> Iterator[list[str]]:
    yield ["Block", *AREA_COLUMNS.values()]
    for name, figures in recorded.items():
        yield [f"`{name}`", *_area_cells(figures)]


def _tls_area(recorded: Figures) -> Iterator[list[str]]:
    yield ["Build", "Block", *AREA_COLUMNS.values()]
    for build, blocks in recorded.items():
        for name, figures in blocks.items():
            yield [f"`{build}`", f"`{name}`", *_area_cells(figures)]


def _area_cells(figures: Figures) -> list[str]:
    return [f"{figures[key]:,g}" for key in AREA_COLUMNS]
