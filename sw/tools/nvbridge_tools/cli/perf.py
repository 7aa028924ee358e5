"""`bridgectl perf`: load the SSDs from the card itself."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import Annotated

import typer

from nvbridge.api.client import Client
from nvbridge.api.measurements import PerfResult, PerfStatus, Rates
from nvbridge.base.errors import BridgeError

from .options import Json, completing, daemon, format_size, given, size_option, ssd_names
from .output import card_time, figures_table, print_json, wide_console

POLL_SECONDS = 0.2
ENDINGS = (signal.SIGINT, signal.SIGTERM)


class Pattern(StrEnum):
    RANDREAD = "randread"
    READ = "read"
    RANDWRITE = "randwrite"
    WRITE = "write"


@contextmanager
def _noting_signal() -> Iterator[list[int]]:
    """Yield a list that gets the first of Ctrl-C and SIGTERM. A second one acts as usual."""
    noted: list[int] = []
    usual = {number: signal.getsignal(number) for number in ENDINGS}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        noted.append(number)
        restore()

    for number in ENDINGS:
        signal.signal(number, note)
    try:
        yield noted
    finally:
        restore()


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def _await_result(bridge: Client, status: PerfStatus, signals: list[int]) -> PerfResult:
    try:
        while not status.result:
            if status.problem:
                raise BridgeError(f"{status.problem}; the run keeps its queues until they do")
            _show_progress(f"{status.state.capitalize()}: {status.completed:,} commands")
            time.sleep(POLL_SECONDS)
            status = (bridge.perf_stop if signals else bridge.perf_status)(id=status.id)
    finally:
        _show_progress("")
    return status.result


def _print(result: PerfResult) -> None:
    def cells(name: str, row: Rates) -> list[str | None]:
        latency = row.latency_us
        return [
            *(name, f"{row.iops:,.0f}", f"{row.bytes_per_second / 1e6:,.1f}"),
            *(f"{latency.mean:,.1f}" if latency else None, f"{row.ios:,}", f"{row.failed:,}"),
        ]

    print(f"{result.rw} of {format_size(result.bs)}, depth {result.iodepth} on each SSD")
    print(card_time(result))
    rows = [cells(row.ssd, row) for row in result.ssds]
    rows += [*(cells(f"core {row.core}", row) for row in result.cores), cells("Total", result)]
    wide_console().print(figures_table(["", "IOPS", "MB/s", "Mean us", "Commands", "Failed"], rows))


def perf(
    context: typer.Context,
    ssds: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SSD]...",
            help="ssdN or a serial number. For reading, all by default.",
            autocompletion=completing(ssd_names),
        ),
    ] = None,
    rw: Pattern = Pattern.RANDREAD,
    bs: Annotated[int, size_option("Bytes in each command: a power of two.")] = 4096,
    iodepth: Annotated[
        int, typer.Option(help="Commands that each core keeps outstanding on each SSD.")
    ] = 128,
    runtime: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="How long to run; 10 by default.")
    ] = None,
    ios: Annotated[
        int | None, typer.Option(help="Stop after this many commands in all, and not after a time.")
    ] = None,
    destroy_data: Annotated[
        bool, typer.Option("--destroy-data", help="Confirm that the SSDs may be overwritten.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Load SSDs from the card, with no network, and show their IOPS, bandwidth and latency."""
    workload = given(ssds=ssds, rw=rw, bs=bs, iodepth=iodepth, runtime=runtime, ios=ios)
    with _noting_signal() as signals:
        status = daemon(context).perf_start(destroy_data=destroy_data, **workload)
        result = _await_result(daemon(context), status, signals)
    (print_json if as_json else _print)(result)
    if signals:
        raise typer.Exit(128 + signals[0])
    if result.stopped:
        raise BridgeError(f"the run ended early: {result.stopped}")
    if result.failed:
        names = ", ".join(row.ssd for row in result.ssds if row.failed)
        raise BridgeError(f"{result.failed:,} commands failed, on {names}")
