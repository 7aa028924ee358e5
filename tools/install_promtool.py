"""Write a script that runs Debian's promtool from the cache. conda-forge has none."""

import argparse
import shlex
from functools import partial
from pathlib import Path

from nvbridge_guest.cache import cached
from nvbridge_guest.debian import SUITE, Apt, command_in, copy_programs

PROGRAM = "usr/bin/promtool"


def build(version: str, work: Path, tree: Path) -> None:
    """Debian's own revision may change, since a mirror keeps only the newest."""
    apt = Apt(work / "apt")
    if not (offered := apt.version("promtool")).startswith(version):
        raise SystemExit(f"Debian's {SUITE} has promtool {offered}, not {version}")
    apt.fetch(["promtool"])
    apt.unpack(work / "debian")
    copy_programs(work / "debian", tree, [(work / "debian" / PROGRAM, tree / PROGRAM)])


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("script", type=Path)
    args = parser.parse_args()
    tree = cached(f"promtool-{args.version}", partial(build, args.version))
    args.script.write_text(f'#!/bin/sh\nexec {shlex.join(command_in(tree, "promtool"))} "$@"\n')
    args.script.chmod(0o755)


if __name__ == "__main__":
    main()
