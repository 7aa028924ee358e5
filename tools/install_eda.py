"""Install conda-forge packages (Verilator and Yosys) into a prefix, unless they are there."""

import argparse
import asyncio
import fcntl
from pathlib import Path

import rattler


def is_installed(prefix: Path, spec: str) -> bool:
    """Say whether the prefix holds the package that NAME=VERSION names."""
    name, version = spec.split("=")
    return any((prefix / "conda-meta").glob(f"{name}-{version}-*.json"))


async def install(prefix: Path, specs: list[str]) -> None:
    """Solve and install; rattler keeps its downloads in the user's cache."""
    records = await rattler.solve(
        ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+", metavar="NAME=VERSION")
    args = parser.parse_args()
    args.prefix.parent.mkdir(parents=True, exist_ok=True)
    # Checkouts share the prefix. The marker tells a finished install from an interrupted one.
    unfinished = Path(f"{args.prefix}.unfinished")
    with Path(f"{args.prefix}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if unfinished.exists() or not all(is_installed(args.prefix, s) for s in args.specs):
            print(f"Installing {' and '.join(args.specs)} into {args.prefix}", flush=True)
            unfinished.touch()
            asyncio.run(install(args.prefix, args.specs))
            unfinished.unlink()


if __name__ == "__main__":
    main()
