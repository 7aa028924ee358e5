"""Run `verilator -Wall` on the named modules, or on every module that no other instantiates."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from builds import BOARDS, BUILDS, CHOSEN, TRANSPORTS, Board
from rtl_sources import ROOT, all_sources, sources_for, uses, waivers

DECLARATIONS = ROOT / "ip" / "declarations"
CORE = "bridge_core"


def top_modules() -> list[str]:
    """Return the roots of the hierarchy; linting them covers every module."""
    sources = all_sources()
    used = {name for user, path in sources.items() for name in uses(path) if name != user}
    return [name for name in sources if name not in used and not name.endswith("_pkg")]


class Run(NamedTuple):
    top: str
    build: str
    board: Board | None = None
    whole: bool = True  # Or with only the core's ports.


def hollow_core(folder: Path) -> Path:
    """Write the core without its body, for checks of what lies around it."""
    header, end, _ = all_sources()[CORE].read_text().partition("\n);\n")
    quiet = "".join(f"// verilator lint_off {rule}\n" for rule in ("UNUSEDSIGNAL", "UNDRIVEN"))
    path = folder / f"{CORE}.sv"
    path.write_text(f"{quiet}{header}{end}endmodule\n")
    return path


def runs_of(top: str) -> list[Run]:
    """Return those that a module needs. Only the first board of a build and mode has the core."""
    if top == CORE:
        return [Run(top, build) for build in BUILDS]
    firsts: dict[tuple[str, bool], Board] = {}
    runs: dict[tuple[str, int], Run] = {}
    for board in BOARDS.values():
        whole = firsts.setdefault((board.build, board.peer), board) is board
        if board.top == top:
            runs.setdefault((board.build, board.root_lanes), Run(top, board.build, board, whole))
    return list(runs.values()) or [Run(top, CHOSEN)]


def lint(run: Run) -> bool:
    """Say whether one hierarchy is clean."""
    top, build, board, whole = run
    options = []
    if board and not board.peer:
        options = [f"-GRootLanes={board.root_lanes}", f"-DROOT_LANES={board.root_lanes}"]
    print("verilator -Wall", top, build, *options, *([] if whole else ["(no core)"]), flush=True)
    command = ["verilator", "--lint-only", "--quiet", "-Wall", "--assert", "--top-module", top]
    if not (board and whole):
        # A block uses only part of the packages that it shares with the rest of the core.
        command.append("-Wno-UNUSEDPARAM")
    if len(BUILDS[build].transports) < len(TRANSPORTS):
        # The wires of a transport that is left out lead nowhere.
        command += ["-Wno-UNUSEDSIGNAL", "-Wno-UNDRIVEN"]
    with tempfile.TemporaryDirectory() as folder:
        files = waivers() + sources_for(top, [] if whole else [hollow_core(Path(folder))], build)
        if board:
            files = [DECLARATIONS / "waivers.vlt", *files, *sorted(DECLARATIONS.glob("*.sv"))]
        return subprocess.run([*command, *options, *files], check=False).returncode == 0


def main() -> int:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    parser.add_argument("--build", choices=BUILDS, help="leave out the runs of other builds")
    args = parser.parse_args()
    runs = [each for top in args.modules or [CORE, *top_modules()] for each in runs_of(top)]
    if not args.modules:
        # A board's run covers the core of its build.
        covered = {each.build for each in runs if each.board and each.whole}
        runs = [each for each in runs if each.top != CORE or each.build not in covered]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lint, (each for each in runs if args.build in (None, each.build))))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
