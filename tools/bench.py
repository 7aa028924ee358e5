"""Run the benchmark's rows, hold each against its target, and record it on the performance page.

Every rate and latency is in simulated time.
"""

import argparse
import operator
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import reduce

import bench_figures
from bench_figures import METRICS, Figures, shortfall
from bench_plots import plot
from bench_rows import ROWS, Row
from bench_runs import Result, RunError, build_card, run
from builds import FULL

PARALLEL_ROWS = 2
CAPTURE_TOLERANCE = 0.01
DEFAULT_CONNECTIONS = 8


def invalidity(row: Row, result: Result) -> str | None:
    """Say why a run's figure means nothing, if so."""
    if row.program != "sim bench":
        return None
    connections = row.flags.get("connections", DEFAULT_CONNECTIONS)
    if result["connections_served"] != connections:
        return f"only {result['connections_served']} of {connections} connections completed I/O"
    for each in result["ports"] if row.check_capture else ():
        captured = each[f"captured_{row.metric}"]
        if abs(captured - each[row.metric]) > CAPTURE_TOLERANCE * each[row.metric]:
            return f"the capture shows {METRICS[row.metric].show(captured)} on port {each['port']}"
    if row.flags.get("fused") and not result["fused_pairs"]:
        return "no fused pair completed in the window"
    if row.lossless and result["overflows"]:
        return f"{result['overflows']} frames found a receive FIFO full"
    if row.flags.get("stall") in ("pause", "mac") and result["ports"][1]["ios"]:
        return "port 1 completed I/O during its stall"
    return None


def figures_of(row: Row, result: Result) -> Figures:
    part = result if row.port is None else result["ports"][row.port]
    figures: Figures = {"value": reduce(operator.getitem, METRICS[row.metric].path, part)}
    if row.metric in ("iops", "gbps"):
        figures["mean_us"] = part["latency_us"]["mean"]
    if row.metric in ("iops", "gbps") and row.program == "sim bench":
        figures["limit"] = figures["value"] * part["wire_limit_iops"] / part["iops"]
        figures["slowest"] = part["slowest_connection_share"]
    return {name: float(f"{value:.5g}") for name, value in figures.items()}


def table_line(name: str, *cells: str) -> str:
    return f"{name:<27}" + "".join(f"{cell:>16}" for cell in cells)


def describe(row: Row, figures: Figures) -> str:
    values = figures.get("value"), row.target, figures.get("limit")
    return table_line(
        row.name,
        *("" if value is None else METRICS[row.metric].show(value) for value in values),
        *(f"{figures[key]:.2f}" if key in figures else "" for key in ("mean_us", "slowest")),
    )


def parse_arguments() -> tuple[list[Row], bool]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--row",
        action="append",
        default=[],
        help="parts of row names, with spaces or commas between",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="a few rows, which must be within 1%% of the recorded figures; record nothing",
    )
    arguments = parser.parse_args()
    parts = " ".join(arguments.row).replace(",", " ").split()
    for part in parts:
        if not any(part in row.name for row in ROWS):
            parser.error(f"no row matches {part!r}; there are {', '.join(r.name for r in ROWS)}")
    if parts:
        return [row for row in ROWS if any(part in row.name for part in parts)], arguments.quick
    return [row for row in ROWS if row.quick or not arguments.quick], arguments.quick


def main() -> int:
    rows, quick = parse_arguments()
    for build in sorted({row.build for row in rows} - {FULL}):
        build_card(build)
    recorded = bench_figures.load()["rows"]
    print(table_line("row", "simulated", "target", "wire limit", "mean us", "slowest"), flush=True)
    failed = []
    with ThreadPoolExecutor(PARALLEL_ROWS) as pool:
        # Rows with one command share a run.
        runs: dict[tuple[str, ...], Future[Result]] = {}
        for row in rows:
            if not row.alone and (command := (row.build, row.program, *row.options())) not in runs:
                runs[command] = pool.submit(run, row)
        for row in sorted(rows, key=lambda each: each.alone):
            figures: Figures = {}
            try:
                command = row.build, row.program, *row.options()
                result = run(row) if row.alone else runs[command].result()
                problem = invalidity(row, result)
            except RunError as error:
                problem = str(error)
            if not problem:
                figures = figures_of(row, result)
                problem = shortfall(row, figures, recorded.get(row.name) if quick else None)
            if quick and row.name not in recorded:
                problem = "it has no recorded figure"
            if figures and not quick:
                bench_figures.record("rows", {row.name: figures})
            failed += [row.name] if problem else []
            print(describe(row, figures), f" FAIL: {problem}" if problem else " ok", flush=True)
    if not quick:
        plot(bench_figures.load()["rows"])
    if failed:
        print(f"{len(failed)} of {len(rows)} rows failed: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
