"""Run `verilator -Wall` on the named modules, or on every module that no other instantiates."""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from builds import BOARDS, BUILDS, CHOSEN, TRANSPORTS
from rtl_sources import ROOT, all_sources, sources_for, uses, waivers

DECLARATIONS = ROOT / "ip" / "declarations"
CORE = "bridge_core"


def top_modules() -> list[str]:
    """Return the roots of the hierarchy; linting them covers every module."""
    sources = all_sources()
    used = {name for user, path in sources.items() for name in uses(path) if name != user}
    return [name for name in sources if name not in used and not name.endswith("_pkg")]


def variants(top: str) -> list[tuple[str, list[str]]]:
    """Return the build and the options of each run that a module needs."""
    if top == CORE:
        return [(build, []) for build in BUILDS]
    boards = [each for each in BOARDS.values() if each.top == top]
    return [
        (each.build, [f"-GRootLanes={each.root_lanes}", f"-DROOT_LANES={each.root_lanes}"])
        for each in boards
    ] or [(CHOSEN, [])]


def lint(top: str, build: str, options: list[str]) -> bool:
    """Say whether one hierarchy is clean."""
    print("verilator -Wall", top, build, *options, flush=True)
    command = ["verilator", "--lint-only", "--quiet", "-Wall", "--assert", "--top-module", top]
    files = waivers() + sources_for(top, build=build)
    if options:
        files = [DECLARATIONS / "waivers.vlt", *files, *sorted(DECLARATIONS.glob("*.sv"))]
    else:
        # A block uses only part of the packages that it shares with the rest of the core.
        command.append("-Wno-UNUSEDPARAM")
    if len(BUILDS[build].transports) < len(TRANSPORTS):
        # The wires of a transport that is left out lead nowhere.
        command += ["-Wno-UNUSEDSIGNAL", "-Wno-UNDRIVEN"]
    return subprocess.run([*command, *options, *files], check=False).returncode == 0


def main() -> int:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    parser.add_argument("--build", choices=BUILDS, help="leave out the runs of other builds")
    args = parser.parse_args()
    runs = [
        (top, *each) for top in args.modules or [CORE, *top_modules()] for each in variants(top)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(
            pool.map(lambda x: lint(*x), (x for x in runs if args.build in (None, x[1])))
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
