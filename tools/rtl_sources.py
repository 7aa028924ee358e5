"""List the SystemVerilog files that a module or package needs, in the order to compile them.

A file holds one module or package and is named after it, so names are all it takes.
"""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

from builds import CHOSEN

ROOT = Path(__file__).resolve().parent.parent

_NOT_CODE = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_PACKAGE_USE = re.compile(r"\b(\w+)\s*::")
_INSTANCE = re.compile(r"\b(\w+)(?=\s*#\s*\(|\s+\w+\s*(?:\[[^\]]*\]\s*)?\()")


def all_sources(build: str = CHOSEN) -> dict[str, Path]:
    """Map the name of every module and package to its file."""
    folders = ROOT / "rtl", ROOT / "build" / "gen" / build
    return {path.stem: path for top in folders for path in sorted(top.rglob("*.sv"))}


def waivers() -> list[Path]:
    """Return the Verilator control files, which must come before the sources."""
    return [ROOT / "tools" / "generated.vlt", *sorted((ROOT / "rtl").rglob("*.vlt"))]


def uses(path: Path) -> list[str]:
    """Return the words of a file that may name a package or an instantiated module."""
    code = _NOT_CODE.sub(" ", path.read_text())
    return list(dict.fromkeys(_PACKAGE_USE.findall(code) + _INSTANCE.findall(code)))


def sources_for(top: str, extra: Iterable[Path] = (), build: str = CHOSEN) -> list[Path]:
    """Return the files of `top` and all it uses, packages first, each after its dependencies.

    `extra` adds files from outside the source folders, such as a test's wrapper.
    """
    known = all_sources(build) | {path.stem: path.resolve() for path in extra}
    if top not in known:
        raise FileNotFoundError(f"no file {top}.sv under rtl/ or build/gen/")
    ordered: list[Path] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name in known and name not in seen:
            seen.add(name)
            for used in uses(known[name]):
                visit(used)
            ordered.append(known[name])

    visit(top)
    return sorted(ordered, key=lambda path: not path.stem.endswith("_pkg"))


def main() -> None:
    """Print the control files and sources, one a line, as Verilator's -f option reads them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("top")
    parser.add_argument("extra", nargs="*", type=Path, help="files outside rtl/")
    args = parser.parse_args()
    print(*waivers(), *sources_for(args.top, args.extra), sep="\n")


if __name__ == "__main__":
    main()
