"""`bridgectl top`, `stats`, `events` and `metrics`."""

import json
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from enum import StrEnum
from itertools import islice, pairwise
from operator import add, sub
from typing import Annotated, Any

import typer
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from nvbridge.api.client import Client
from nvbridge.api.measurements import PoolStatus
from nvbridge.base.events import signed
from nvbridge.base.timing import SECOND
from nvbridge.wire.inet import endpoint

from .options import Json, daemon, given, parse_duration
from .output import figures_table, fits, plain, print_json, show, wide_console
from .percentiles import SHARES, percentiles
from .spelling import as_typed

KINDS = ("read", "write", "other", "failed")
TIMED_KINDS = ("read", "write")
NAMES = {
    "cores": "core {core}",
    "ports": "port {port}",
    "ssds": "{ssd}",
    "namespaces": "{nqn} namespace {nsid}",
    "hosts": "host {host}",
}
FOLLOW_SECONDS = 0.5
FIGURE_WIDTH = 9  # Eight of them fit 80 columns.


class Level(StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


metrics_app = typer.Typer(no_args_is_help=True, help="The Prometheus endpoint.")

Item = dict[str, Any]


def _rate(before: Item | None, after: Item, seconds: float) -> Item:
    # A namespace that was mapped in between counts from zero.
    if before is None or any(after[field] < before[field] for field in after):
        before = dict.fromkeys(after, 0)
    commands, size, us = (after[field] - before[field] for field in ("commands", "bytes", "us"))
    return {
        "iops": commands / seconds,
        "bytes_per_second": size / seconds,
        "latency_us": us / commands if commands else None,
    }


def rates(before: Item, after: Item) -> Item:
    """Return what happened between two results of io_stats, per second of the card's time."""
    seconds = max(after["now_us"] - before["now_us"], 1) / SECOND
    result: Item = {"seconds": seconds}
    for group, name in NAMES.items():
        earlier = {name.format(**row): row for row in before[group]}
        result[group] = [
            row
            | {
                kind: _rate(earlier.get(name.format(**row), {}).get(kind), row[kind], seconds)
                for kind in KINDS
            }
            for row in after[group]
        ]
    result["total"] = {kind: _sum([row[kind] for row in result["cores"]]) for kind in KINDS}
    _add_percentiles(result, before, after["bounds_us"])
    return result


def _add_percentiles(sample: Item, before: Item, bounds_us: list[int]) -> None:
    """Give them to each SSD, in place of its histograms, and to the total."""
    earlier = {row["ssd"]: row["latencies"] for row in before["ssds"]}
    histograms = [row.pop("latencies") for row in sample["ssds"]]
    for kind in TIMED_KINDS:
        of_all = [0] * (len(bounds_us) + 1)
        for row, latencies in zip(sample["ssds"], histograms, strict=True):
            counts = latencies[kind]
            if row["ssd"] in earlier:
                grown = list(map(sub, counts, earlier[row["ssd"]][kind]))
                counts = grown if min(grown) >= 0 else counts  # A new daemon counts from zero.
            row[kind] |= percentiles(counts, bounds_us)
            of_all = list(map(add, of_all, counts))
        sample["total"][kind] |= percentiles(of_all, bounds_us)


def _sum(parts: list[Item]) -> Item:
    iops = sum(each["iops"] for each in parts)
    us = sum(each["iops"] * (each["latency_us"] or 0) for each in parts)
    return {
        "iops": iops,
        "bytes_per_second": sum(each["bytes_per_second"] for each in parts),
        "latency_us": us / iops if iops else None,
    }


def _rates_table(sample: Item) -> Table:
    def cells(rate: Item) -> list[str | None]:
        latency = rate["latency_us"]
        speed = [f"{rate['iops']:,.0f}", f"{rate['bytes_per_second'] / 1e6:,.1f}"]
        return [*speed, None if latency is None else f"{latency:,.1f}"]

    named = [(name.format(**row), row) for group, name in NAMES.items() for row in sample[group]]
    rows = (
        [
            *(name, *cells(row["read"]), *cells(row["write"])),
            *(cells(row["other"])[0], cells(row["failed"])[0]),
        ]
        for name, row in (
            [("total", sample["total"]), *named] if sample["cores"][1:] else named[1:]
        )
    )
    return figures_table(
        ["", "Reads/s", "MB/s", "Mean us", "Writes/s", "MB/s", "Mean us", "Other/s", "Failed/s"],
        rows,
    )


def _percentiles_table(sample: Item) -> Table:
    def cells(row: Item) -> list[str | None]:
        times = (row[kind][name] for kind in TIMED_KINDS for name in SHARES)
        return [None if us is None else f"{us:,.0f}" for us in times]

    named = [("all SSDs", sample["total"]), *((row["ssd"], row) for row in sample["ssds"])]
    return figures_table(
        ["Latency, us", "Read p50", "p99", "p99.9", "Write p50", "p99", "p99.9"],
        ([name, *cells(row)] for name, row in named if row is sample["total"] or any(cells(row))),
    )


def fitted(grid: Table, console: Console) -> RenderableType:
    """If the table is too wide, give each name a line of its own above its figures."""
    if fits(grid, console):
        return grid
    names, *figures = grid.columns

    def line(cells: Iterable[object]) -> Text:
        return Text(" ".join(f"{cell!s:>{FIGURE_WIDTH}}" for cell in cells))

    lines: list[RenderableType] = [line(each.header for each in figures)]
    for name, *row in zip(names.cells, *(each.cells for each in figures), strict=True):
        lines += name, line(row)
    return Group(*lines)


def _readings(bridge: Client, interval: float) -> Iterator[Item]:
    while True:
        yield bridge.io_stats().model_dump()
        time.sleep(interval)


def top(
    context: typer.Context,
    interval: Annotated[
        float, typer.Option(min=0.05, max=86400, help="Seconds between updates.")
    ] = 1,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON an update.")] = False,
) -> None:
    """Show IOPS, bandwidth and latency by core, port, SSD, namespace and host, until Ctrl-C."""
    pairs = pairwise(_readings(daemon(context), interval))
    samples = islice((rates(*pair) for pair in pairs), count)
    if as_json:
        for sample in samples:
            print(json.dumps(sample), flush=True)
    elif sys.stdout.isatty():
        with Live(auto_refresh=False) as live:
            for sample in samples:
                table = fitted(_rates_table(sample), live.console)
                live.update(Group(_percentiles_table(sample), "", table), refresh=True)
    else:
        for sample in samples:
            wide_console().print(_rates_table(sample), "", _percentiles_table(sample), sep="\n")


def _show_pools(pools: list[PoolStatus], as_json: bool) -> None:
    is_shared = any(row.core for row in pools)
    rows = (
        [
            (f"core {row.core} " if is_shared else "") + row.pool.replace("_", " "),
            row.held_by,
            *(f"{n:,}" for n in (row.free, row.at_rest, row.at_rest - row.free)),
        ]
        for row in pools
    )
    show(pools, as_json, ["Pool", "Held by", "Free", "At rest", "In use"], rows)


def stats(
    context: typer.Context,
    everything: Annotated[
        bool, typer.Option("--all", help="Show the counts that are 0 too.")
    ] = False,
    pools: Annotated[
        bool,
        typer.Option("--pools", help="Show the free pages, tags, entries and connections instead."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Count frames, drops and retransmissions by cause, since the daemon started."""
    if pools:
        _show_pools(daemon(context).pool_list(), as_json)
        return
    events = daemon(context).stats()
    rows = (
        [heading.replace("_", " "), source, cause.replace("_", " "), f"{total:,}"]
        for heading, sources in events.items()
        for source, causes in sources.items()
        for cause, total in causes.items()
        if total or everything
    )
    show(events, as_json, ["What", "Where", "Cause", "Count"], rows)


def _moment(text: str) -> datetime:
    try:
        return datetime.now(UTC) - parse_duration(text)
    except typer.BadParameter:
        try:
            return datetime.fromisoformat(text).astimezone(UTC)
        except (ValueError, OverflowError):
            cause = (
                f"{text!r} is neither a duration such as 15m nor a time such as 2027-01-31T12:00"
            )
            raise typer.BadParameter(cause, param_hint="--since") from None


def events(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Such as 15m, 2h or 2027-01-31T12:00.")
    ] = None,
    level: Annotated[Level, typer.Option(help="Only this level and worse.")] = Level.INFO,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print JSON; with --follow, one line an event.")
    ] = False,
) -> None:
    """Show what the daemon has logged: changes, connections, refusals and faults."""
    last_seen, start = 0, None if since is None else _moment(since)
    milder = list(Level)[: list(Level).index(level)]
    while True:
        news = daemon(context).event_list(after=last_seen)
        last_seen = news[-1].id if news else last_seen
        news = [each for each in news if each.level not in milder]
        news = [each for each in news if not start or datetime.fromisoformat(each.time) >= start]
        if as_json and not follow:
            print_json(news)
            return
        for event in news:
            text = signed(as_typed(event.text), event.by)
            line = plain(f"{event.time} {event.level:7} {text}").plain
            print(json.dumps(event.model_dump()) if as_json else line, flush=True)
        if not follow:
            return
        time.sleep(FOLLOW_SECONDS)


@metrics_app.command("enable")
def enable_metrics(
    context: typer.Context,
    address: Annotated[
        str | None, typer.Option(help="An address of this computer; 127.0.0.1 by default.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The TCP port to serve on; 9420 by default.")
    ] = None,
) -> None:
    """Serve metrics over HTTP, to anyone who can reach the address."""
    daemon(context).metrics_enable(**given(address=address, port=port))
    show_metrics(context)


@metrics_app.command("disable")
def disable_metrics(context: typer.Context) -> None:
    """Stop serving metrics."""
    daemon(context).metrics_disable()


@metrics_app.command("show")
def show_metrics(context: typer.Context, as_json: Json = False) -> None:
    """Say where metrics are served."""
    where = daemon(context).metrics_show()
    if as_json:
        print_json(where)
    else:
        print(
            f"http://{endpoint(where.address, where.port)}/metrics" if where else "Metrics are off."
        )
