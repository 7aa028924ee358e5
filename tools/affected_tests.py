"""Name the test files that a change can affect, as many as fit into the time of `make check`.

The change is all that differs from a commit, new files included. What is left out is named too.
"""

import argparse
import ast
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from rtl_sources import ROOT, all_sources, sources_for

DURATIONS = ROOT / "tests/durations.json"
PYTHON_ROOTS = ("tests", "tests/rtl", "tools", "sw/driver", "sw/tools", "sim/guest")
BUDGET_SECONDS = 160  # For each worker. Lint takes the rest of five minutes.

# What tests run or read without importing it, by the start of their paths.
VIRTUAL_CARD = ("rtl/", "sim/card/", "sw/")
USES = {
    "tests/system/": VIRTUAL_CARD,
    "tests/system/test_monitoring.py": ("monitoring/",),
    "tests/faults/": VIRTUAL_CARD,
    "tests/interop/": (*VIRTUAL_CARD, "sim/guest/"),
    "tests/card/": ("rtl/", "sim/card/"),
    "tests/formal/": ("rtl/common/", "rtl/target/", "rtl/buffer/"),
    "tests/board/": ("rtl/platform/",),
    "tests/rtl/": ("tests/captures/",),
    "tests/sw/test_generated.py": ("rtl/", "docs/"),
}
USED_BY_ALL = ("Makefile", "boards.toml", "pyproject.toml", "requirements.lock")


def changed_files(base: str) -> set[Path]:
    commands = (
        ["diff", "--name-only", "--merge-base", base],
        ["ls-files", "-o", "--exclude-standard"],
    )
    outputs = (subprocess.check_output(["git", *each], cwd=ROOT, text=True) for each in commands)
    return {ROOT / name for output in outputs for name in output.splitlines()}


@cache
def _imports(path: Path) -> set[Path]:
    found = set()
    for node in ast.walk(ast.parse(path.read_text())):
        folders = [path.parent, *(ROOT / each for each in PYTHON_ROOTS)]
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
            folders = [path.parents[node.level - 1]] if node.level else folders
        else:
            continue
        for stem in (folder.joinpath(*name.split(".")) for folder in folders for name in names):
            found |= {x for x in (stem.with_suffix(".py"), stem / "__init__.py") if x.is_file()}
    return found


def _rtl_of(test: Path) -> set[Path]:
    """Return the sources of every module that the test names in quotes, with their SystemRDL."""
    wrappers = [*test.parent.glob("*.sv"), *ROOT.glob("tests/rtl/*.sv")]
    known = {*all_sources(), *(each.stem for each in wrappers)}
    tops = known.intersection(re.findall(r'"(\w+)"', test.read_text()))
    sources = {path for top in tops for path in sources_for(top, wrappers)}
    stems = {path.stem.removesuffix("_pkg") for path in sources}
    return sources | {path for path in ROOT.glob("rtl/*/*.rdl") if path.stem in stems}


def inputs_of(test: Path) -> set[Path]:
    """Return the Python and RTL files that a test file is built from."""
    pending = {test, *(x for folder in test.parents if (x := folder / "conftest.py").exists())}
    seen = _rtl_of(test) if test.is_relative_to(ROOT / "tests/rtl") else set()
    while pending:
        seen.add(path := pending.pop())
        pending |= _imports(path) - seen
    return seen


def is_affected(test: Path, changed: set[Path]) -> bool:
    name = str(test.relative_to(ROOT))
    used = (*USED_BY_ALL, *(x for tests, xs in USES.items() if name.startswith(tests) for x in xs))
    return bool(changed & inputs_of(test)) or any(
        str(path.relative_to(ROOT)).startswith(used)
        or (path.is_relative_to(test.parent) and path.suffix not in (".py", ".sv"))
        for path in changed
    )


def within_budget(
    affected: Iterable[str], edited: Iterable[str], seconds: Mapping[str, int], budget: int
) -> list[str]:
    """Take every edited test, and then the others from the quickest up."""
    chosen = sorted(edited)
    for name in sorted(set(affected) - set(chosen), key=lambda x: (seconds.get(x, 0), x)):
        if sum(seconds.get(each, 0) for each in [*chosen, name]) <= budget:
            chosen.append(name)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", help="the commit to compare with")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    changed = changed_files(arguments.base)
    tests = {str(x.relative_to(ROOT)): x for x in ROOT.glob("tests/**/test_*.py")}
    affected = [name for name, path in tests.items() if is_affected(path, changed)]
    edited = [name for name in affected if tests[name] in changed]
    seconds = json.loads(DURATIONS.read_text())
    chosen = within_budget(affected, edited, seconds, BUDGET_SECONDS * arguments.jobs)
    if left := sorted(set(affected) - set(chosen)):
        print("Also affected, and left to `make test`:", *left, sep="\n  ", file=sys.stderr)
    print(*chosen, sep="\n", end="")


if __name__ == "__main__":
    main()
