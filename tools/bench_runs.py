"""Run the commands behind one row of the benchmark."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench_capture import captured_rate
from bench_rows import BASE, Row, words_for
from builds import CHOSEN, FULL
from rtl_sources import ROOT

BRIDGECTL = ROOT / "build" / "bin" / "bridgectl"
OUTPUT = ROOT / "build" / "bench"
PIN_TEST = ROOT / "tests/rtl/card/test_card_reads.py"
IDLE_SECONDS = 10

Result = dict[str, Any]


class RunError(Exception):
    """A command failed."""


def _output_of(*words: object) -> str:
    command = [str(word) for word in words]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise RunError(f"{' '.join(command)}\n{process.stdout}{process.stderr}".strip())
    return process.stdout


def bridgectl(*words: object) -> str:
    return _output_of(BRIDGECTL, *words)


def build_card(build: str) -> None:
    """Bring a build's virtual card up to date."""
    environment = os.environ | {"MAKEFLAGS": ""}
    command = ["make", "--silent", "build", f"BRIDGE_BUILD={build}"]
    if subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode:
        sys.exit(f"The virtual card of the build `{build}` did not compile")


@contextmanager
def _card() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        bridgectl("sim", "up", "--dir", folder, "--ssds", 8, "--ssd-model", "optane")
        try:
            yield Path(folder)
        finally:
            bridgectl("sim", "down", "--dir", folder)


def _perf(row: Row) -> Result:
    with _card() as folder:
        socket = folder / "bridged.sock"
        result: Result = json.loads(bridgectl("--socket", socket, "perf", "--json", *row.options()))
    return result


def _idle(_row: Row) -> Result:
    def cpu_seconds(pid_file: Path) -> float:
        stat = Path("/proc", pid_file.read_text().strip(), "stat").read_text()
        utime, stime = stat.rpartition(")")[2].split()[11:13]  # Fields 14 and 15 in proc(5).
        return (int(utime) + int(stime)) / os.sysconf("SC_CLK_TCK")

    with _card() as folder:
        pid_files = folder / "card.pid", folder / "bridged.pid"
        before = sum(map(cpu_seconds, pid_files))
        time.sleep(IDLE_SECONDS)
        return {"cpu_share": (sum(map(cpu_seconds, pid_files)) - before) / IDLE_SECONDS}


def _pins(row: Row) -> Result:
    """The virtual card has no crossings, so a cocotb test of bridge_card times these reads."""
    with tempfile.TemporaryDirectory() as folder:
        report, test = Path(folder, "report.json"), f"test_card_reads[{row.flags['attach']}]"
        pytest = sys.executable, "-m", "pytest", "-m", "soak", f"{PIN_TEST}::{test}"
        _output_of("env", f"LATENCY_REPORT={report}", *pytest)
        return {"bridge_latency_us": json.loads(report.read_text())}


def _sim_bench(row: Row, words: list[str]) -> Result:
    """A row of `full` runs on whichever build is chosen."""
    build = CHOSEN if row.build == FULL else row.build
    command = "env", f"BRIDGE_BUILD={build}", BRIDGECTL, "sim", "bench", "--json", *words
    result: Result = json.loads(_output_of(*command))
    return result


def _bench(row: Row) -> Result:
    capture = OUTPUT / f"{row.name}.pcap"
    words = words_for(BASE | row.flags)
    words += ["--pcap", str(capture)] if row.check_capture else []
    result = _sim_bench(row, words)
    if row.baseline:
        words = words_for(row.baseline | {"transport": row.flags.get("transport", "tcp")})
        baseline = _sim_bench(row, words)
        result["rise_us"] = result["latency_us"]["mean"] - baseline["latency_us"]["mean"]
    window = range(result["window_ns"]["start"], result["window_ns"]["end"])
    if row.check_capture:
        key = f"captured_{row.metric}"
        for each in result["ports"]:
            each[key] = captured_rate(capture, each["port"], each["transport"], row.metric, window)
        result[key] = sum(each[key] for each in result["ports"])
    return result


def run(row: Row) -> Result:
    """Return the row's result, and leave it in OUTPUT."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    result = {"sim bench": _bench, "perf": _perf, "idle": _idle, "pins": _pins}[row.program](row)
    (OUTPUT / f"{row.name}.json").write_text(json.dumps(result, indent=2) + "\n")
    return result
