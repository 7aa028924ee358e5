"""Estimate area and logic depth with Yosys, and fail when either is over budget.

This stands in for Vivado. It is an estimate, not timing closure.
"""

import argparse
import hashlib
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import bench_figures
import die_budget
from builds import BOARDS, BUILDS, CHOSEN, FULL, TLS, Board, boards_with
from rtl_sources import ROOT, sources_for

# A design is a module, and then any parameters. These are the card in root mode and in peer mode.
FLAT = {False: "bridge_card", True: "bridge_card Peer=1"}
TLS_LANES = BUILDS[CHOSEN].tls_lanes
BEFORE_PARSERS = ("parser_mux Parsers=3", "tls") if TLS_LANES else ("parser_mux",)
CORE_BLOCKS = (
    *("net", "tcp", *BEFORE_PARSERS),
    *("framer", "nvme_tcp", "iwarp", "roce", "rdma_mux", "nvme_rdma"),
    *("fabric_mux", "fabric_buffer_mux", "fabric_window", "perf", "profile"),
    *("target", "meter", "buffer", "ssd", "pcie", "mgmt"),
)
BLOCKS = (
    *CORE_BLOCKS,
    *("peer", "usp_peer_endpoint", "usp_root_port", "usp_root_port Width=128", "usp_endpoint"),
    *("cmac_receiver", "cmac_transmitter"),
    *("corundum_rx_split", "corundum_tx_merge", "corundum_stations"),
)
WITH_CIPHER = (*FLAT.values(), "framer", "tls")
FIGURES = ("luts", "ffs", "bram36", "uram", "logic_levels")
# By lanes of TLS. Four are held only to the depth.
AREAS = {
    0: {"luts": 220_000, "bram36": 700, "uram": 480},
    1: {"luts": 300_000, "bram36": 700, "uram": 480},
    4: {},
}
BUDGET = AREAS[TLS_LANES] | {"logic_levels": 8}
JUDGED_BOARDS = BOARDS if CHOSEN == FULL else boards_with(CHOSEN) if AREAS[TLS_LANES] else {}

OUTPUT = ROOT / "build" / "synth"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nvmeof-bridge/synth"
LOGIC_DEPTH = Path(__file__).with_name("logic_depth.py")

READ = """
read_slang -DSYNTHESIS --top {top} {parameters} {files}
tee -q -o {work}/memories.txt dump m:*
"""
SYNTH = "synth_xilinx -family xcup -uram -flatten -noiopad -noclkbuf -nowidelut -nodsp -top {top}"
MEMORIES = "memories"
COUNT = """
tee -q -o {work}/stat.json stat -json
json -o {work}/rams.json t:RAMB*
"""
# The pass that maps memories indexes their whole module again for each, so for its time they have
# one of their own.
MAP_RAMS = f"""{READ}
{SYNTH} -run :map_memory
submod -hidden -name {MEMORIES} {{top}}/t:$mem_v2
{SYNTH} -run map_memory:map_ffram
flatten"""
# A constant takes a round of `opt` to pass each register, so those rounds come before the ROMs,
# AES's tables above all, become gates.
# The scratchpad settings make abc9 minimise levels rather than area. Its script is the default one
# with -t and without &mfs. Otherwise it saves area by letting any path grow as deep as the deepest,
# blind to fan-out and to the RAMs' delays.
SCRIPT = f"""{MAP_RAMS}
opt -fast -full
memory_map r:WR_PORTS>0
opt -full
scratchpad -set synth_xilinx.abc9.W 3000
scratchpad -set abc9.script +&scorr;&sweep;&dc2;&dch,-f,-r;&if,-W,3000,-t
{SYNTH} -run map_ffram:{COUNT}
write_json {{work}}/netlist.json
"""
RAMS_SCRIPT = MAP_RAMS + COUNT

# LUTs taken by each cell that is built from them (AMD UG574).
LUTS_PER_CELL = {
    **{f"LUT{inputs}": 1 for inputs in range(1, 7)},
    **dict.fromkeys(("INV", "SRL16E", "SRLC32E", "RAM32X1S", "RAM64X1S"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
    **dict.fromkeys(
        ("RAM32M16", "RAM64M8", "RAM32X16DR8", "RAM64X8SW", "RAM256X1D", "RAM512X1S"), 8
    ),
}


class SynthesisError(Exception):
    """Yosys refused the design, or its netlist cannot be judged."""


@dataclass
class Estimate:
    """What one module costs, and its deepest paths as text."""

    luts: int
    ffs: int
    bram36: float
    uram: float
    logic_levels: float
    paths: str
    rams: die_budget.Rams

    def figures(self) -> dict[str, float]:
        """Return the numbers as report.json holds them."""
        return {name: getattr(self, name) for name in FIGURES}


def synthesise(script: str, design: str, files: list[Path], work: Path, log: Path) -> None:
    """Run one of the scripts above on a design."""
    top, *settings = design.split()
    parameters = " ".join(f"-G {each}" for each in settings)
    names = " ".join(str(path.relative_to(ROOT)) for path in files)
    (work / "synth.ys").write_text(
        script.format(top=top, parameters=parameters, files=names, work=work)
    )
    yosys = subprocess.run(
        ["yosys", "-q", "-l", log, work / "synth.ys"], cwd=ROOT, capture_output=True, check=False
    )
    if yosys.returncode:
        tail = "\n".join(log.read_text().splitlines()[-30:])
        raise SynthesisError(f"Yosys ended with status {yosys.returncode}; from {log}:\n{tail}")


def cells_in(work: Path) -> dict[str, int]:
    """Return how many cells of each type a run has made."""
    stat = json.loads((work / "stat.json").read_text())
    return dict(stat["design"]["num_cells_by_type"])


def rams_in(work: Path) -> die_budget.Rams:
    """Return the RAMs that a run has made."""
    rams = die_budget.plain_urams((work / "memories.txt").read_text())
    if cells_in(work).get("URAM288", 0) > die_budget.total(rams, "uram"):
        raise SynthesisError('a RAM became UltraRAM without the style "ultra"')
    for module in json.loads((work / "rams.json").read_text())["modules"].values():
        cells = {name.removeprefix(f"{MEMORIES}."): cell for name, cell in module["cells"].items()}
        rams |= die_budget.block_rams(cells)
    return rams


def map_rams(design: str, files: list[Path], work: Path) -> die_budget.Rams:
    """Synthesise one design only until its memories are mapped."""
    synthesise(RAMS_SCRIPT, design, files, work, OUTPUT / f"{design.replace(' ', '-')}-rams.log")
    return rams_in(work)


def run_yosys(design: str, files: list[Path], work: Path) -> Estimate:
    """Synthesise one design flat and measure its netlist."""
    synthesise(SCRIPT, design, files, work, OUTPUT / f"{design.replace(' ', '-')}.log")
    limit = f"--limit={BUDGET['logic_levels']}"
    depth = subprocess.run(
        [sys.executable, LOGIC_DEPTH, work / "netlist.json", limit, "--paths=40"],
        capture_output=True,
        text=True,
        check=False,
    )
    deepest = re.search(r"deepest ([\d.]+) levels", depth.stdout)
    if not deepest:
        raise SynthesisError(depth.stderr)
    cells, rams = cells_in(work), rams_in(work)
    return Estimate(
        luts=sum(count * LUTS_PER_CELL.get(kind, 0) for kind, count in cells.items()),
        ffs=sum(count for kind, count in cells.items() if kind.startswith("FD")),
        bram36=die_budget.total(rams, "bram36"),
        uram=die_budget.total(rams, "uram"),
        logic_levels=float(deepest[1]),
        paths=depth.stdout,
        rams=rams,
    )


def cached(measure: Callable[[str, list[Path], Path], Any], design: str, build: str) -> Any:
    """Return a measure as JSON has it, from the cache if the sources and tools are unchanged."""
    top = design.split()[0]
    files = sources_for(top, build=build)
    code = "".join(inspect.getsource(each) for each in (measure, synthesise, cells_in, rams_in))
    digest = hashlib.sha256(subprocess.check_output(["yosys", "-V"]))
    digest.update(f"{design}{SCRIPT}{RAMS_SCRIPT}{LUTS_PER_CELL}{code}".encode())
    for path in (LOGIC_DEPTH, Path(die_budget.__file__), *files):
        digest.update(path.read_bytes())
    file = CACHE / f"{top}-{digest.hexdigest()[:24]}.json"
    if not file.exists():
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            result = Path(work, "estimate.json")
            result.write_text(json.dumps(measure(design, files, Path(work)), default=asdict))
            result.replace(file)
    return json.loads(file.read_text())


def estimate(design: str) -> Estimate:
    """Return the estimate of a design, in the chosen build."""
    return Estimate(**cached(run_yosys, design, CHOSEN))


def card_rams(board: Board) -> die_budget.Rams:
    """Return the RAMs of a board's bridge_card, without a flat run."""
    return dict(cached(map_rams, FLAT[board.peer], board.build))


def within_budget(name: str, figures: dict[str, float]) -> bool:
    """Print one line of figures, and one for each that is over budget."""
    print(f"{name:24}" + "  ".join(f"{key} {value:<7g}" for key, value in figures.items()))
    over = [key for key, limit in BUDGET.items() if figures[key] > limit]
    for key in over:
        print(f"FAIL {name}: {key} is {figures[key]:g}, and the budget is {BUDGET[key]}")
    return not over


def sum_of(blocks: list[dict[str, float]]) -> dict[str, float]:
    """Estimate a whole from its parts: areas add up, and the deepest path is the depth."""
    total = {key: sum(block[key] for block in blocks) for key in blocks[0]}
    return total | {"logic_levels": max(block["logic_levels"] for block in blocks)}


def check_boards(
    chosen: dict[str, Board], flat: dict[str, die_budget.Rams]
) -> tuple[bool, dict[str, object]]:
    """Print what the boards' dies hold. Return whether all have room, and those figures.

    `flat` has the RAMs of the chosen build's cards, if they were synthesised.
    """
    passed = True
    boards: dict[str, object] = {}
    for name, board in chosen.items():
        try:
            rams = flat[FLAT[board.peer]] if flat and board.build == CHOSEN else card_rams(board)
            boards[name] = dies = die_budget.by_die(board, rams)
        except (die_budget.FloorplanError, SynthesisError) as error:
            problems = [str(error)]
        else:
            problems = die_budget.overfull(board, dies)
            each = "  ".join(f"{die['uram']:g} uram {die['bram36']:g} bram36," for die in dies)
            print(f"{name:24}{each.rstrip(',')}")
        for problem in problems:
            print(f"FAIL {name}: {problem}")
        passed &= not problems
    return passed, boards


def main() -> int:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help="default: both cards, flat, and every block")
    parser.add_argument("--blocks-only", action="store_true", help="leave out the flat cards")
    parser.add_argument("--board", choices=BOARDS, help="only count the RAMs on its dies")
    # A flat run with four lanes of TLS takes 20 GB.
    parser.add_argument("--jobs", type=int, default=1 if TLS_LANES > 1 else 2)
    args = parser.parse_args()
    # The flat runs are much the longest, so they start first.
    cards = [] if args.modules or args.blocks_only else list(FLAT.values())
    tops = args.modules or [*cards, *BLOCKS]
    OUTPUT.mkdir(parents=True, exist_ok=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    if args.board:
        return 0 if check_boards({args.board: BOARDS[args.board]}, {})[0] else 1

    passed = True
    results: dict[str, dict[str, float]] = {}
    rams: dict[str, die_budget.Rams] = {}
    with ThreadPoolExecutor(args.jobs) as pool:
        for top, job in [(top, pool.submit(estimate, top)) for top in tops]:
            try:
                result = job.result()
            except (SynthesisError, FileNotFoundError) as error:
                print(f"FAIL {top}: {error}")
                passed = False
                continue
            results[top], rams[top] = result.figures(), result.rams
            fits = within_budget(top, results[top])
            if args.modules or not fits:
                print(result.paths)
            passed &= fits
            sys.stdout.flush()
    if len(results) < len(tops):
        return 1

    report: dict[str, object] = {"flat": bool(cards), "blocks": results}
    if cards:
        whole = results[FLAT[False]]
        fits, boards = check_boards(JUDGED_BOARDS, rams)
        passed &= fits
        report["boards"] = boards
        if CHOSEN == FULL:
            bench_figures.record("dies", boards)
            bench_figures.record("area", results)
        if TLS_LANES:
            bench_figures.record("tls-area", {CHOSEN: {top: results[top] for top in WITH_CIPHER}})
        if CHOSEN == TLS:
            bench_figures.record("tls-dies", boards)
    else:
        whole = sum_of([results[top] for top in args.modules or CORE_BLOCKS])
        passed &= len(results) == 1 or within_budget("sum of blocks", whole)
    (OUTPUT / "report.json").write_text(json.dumps(whole | report, indent=2) + "\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
