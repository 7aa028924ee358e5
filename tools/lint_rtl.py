"""Run `verilator -Wall` on the named modules, or on every module that no other instantiates."""

import argparse
import subprocess
import sys

from rtl_sources import all_sources, sources_for, uses, waivers


def top_modules() -> list[str]:
    """Return the roots of the hierarchy; linting them covers every module."""
    sources = all_sources()
    used = {name for user, path in sources.items() for name in uses(path) if name != user}
    return [name for name in sources if name not in used and not name.endswith("_pkg")]


def lint(top: str) -> bool:
    """Say whether one hierarchy is clean."""
    print(f"verilator -Wall {top}", flush=True)
    command = ["verilator", "--lint-only", "--quiet", "-Wall", "--assert", "--top-module", top]
    if top != "bridge_core":
        # A block uses only part of the packages that it shares with the rest of the core.
        command.append("-Wno-UNUSEDPARAM")
    files = [str(path) for path in waivers() + sources_for(top)]
    return subprocess.run(command + files, check=False).returncode == 0


def main() -> int:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*")
    results = [lint(top) for top in parser.parse_args().modules or top_modules()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
