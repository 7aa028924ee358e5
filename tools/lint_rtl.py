"""Run `verilator -Wall` on the named modules, or on every module that no other instantiates."""

import argparse
import subprocess
import sys

from rtl_sources import ROOT, all_sources, sources_for, uses, waivers

DECLARATIONS = ROOT / "ip" / "declarations"
# The values of RootLanes that each board's top level is built with.
BOARD_TOPS = {"vcu118_top": (4, 8)}


def top_modules() -> list[str]:
    """Return the roots of the hierarchy; linting them covers every module."""
    sources = all_sources()
    used = {name for user, path in sources.items() for name in uses(path) if name != user}
    return [name for name in sources if name not in used and not name.endswith("_pkg")]


def variants(top: str) -> list[list[str]]:
    """Return the options of each run that a module needs."""
    return [[f"-GRootLanes={n}", f"-DROOT_LANES={n}"] for n in BOARD_TOPS.get(top, ())] or [[]]


def lint(top: str, options: list[str]) -> bool:
    """Say whether one hierarchy is clean."""
    print("verilator -Wall", top, *options, flush=True)
    command = ["verilator", "--lint-only", "--quiet", "-Wall", "--assert", "--top-module", top]
    files = waivers() + sources_for(top)
    if top in BOARD_TOPS:
        files = [DECLARATIONS / "waivers.vlt", *files, *sorted(DECLARATIONS.glob("*.sv"))]
    elif top != "bridge_core":
        # A block uses only part of the packages that it shares with the rest of the core.
        command.append("-Wno-UNUSEDPARAM")
    return subprocess.run([*command, *options, *files], check=False).returncode == 0


def main() -> int:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    tops = parser.parse_args().modules or top_modules()
    results = [lint(top, options) for top in tops for options in variants(top)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
