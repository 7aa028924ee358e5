"""Run SymbiYosys on a harness in this folder and a temporary copy of the RTL that it uses."""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rtl_sources import sources_for

HARNESSES = sorted(Path(__file__).parent.glob("*.sv"))
NATIVE_TOOLS = [
    *["--yosys", "yosys", "--abc", "yosys-abc"],
    *["--smtbmc", "yosys-smtbmc", "--witness", "yosys-witness"],
]
GIVE_UP_SECONDS = 3600  # Only a proof that no longer converges takes this long.

SCRIPT = """\
[options]
timeout {timeout}
expect pass,fail
{options}

[engines]
{engine}

[script]
read_slang --no-synthesis-define --top {top} {parameters} {names}
prep -flatten -top {top}
{commands}
memory_map
opt -fast -keepdc

[files]
{paths}
"""
PROVE = {"options": "mode prove\naigsmt z3", "engine": "abc pdr", "commands": ""}
# Each cover becomes the assertion that it is never reached, which ABC must refute. That takes a
# fraction of the time that an SMT solver needs for the cover itself.
REACH = {
    "options": "mode prove\nvcd off",
    "engine": "abc --keep-going pdr",
    "commands": "chformal -assert -remove c:* c:*never_reached_* %d",
}


class Edit(NamedTuple):
    """Replaces every match of a regular expression in the copy of one module or package."""

    name: str
    pattern: str
    replacement: str

    def apply(self, sources):
        text, count = re.subn(self.pattern, self.replacement, sources[self.name])
        assert count, f"{self.name}.sv no longer has {self.pattern!r}; bring the edit up to date"
        return sources | {self.name: text}


class Verdict(NamedTuple):
    passed: bool
    broken: set  # The labels of the assertions that failed.
    log: str


@dataclass(frozen=True)
class Proof:
    top: str
    parameters: dict = field(default_factory=dict)
    edits: tuple = ()  # For what is not a parameter.
    steps: int | None = None  # From reset, for a design too large to prove for all time.

    def prove(self, folder, *faults):
        """Prove the assertions. A counterexample's trace stays in `folder`."""
        bounded = {"options": f"mode bmc\ndepth {self.steps}\naigsmt z3", "engine": "abc bmc3"}
        return self._run(folder, self._sources(faults), PROVE | (bounded if self.steps else {}))

    def covers(self, folder):
        """Return whether each cover can be reached, by its label."""
        sources, labels = {}, []
        for name, text in self._sources().items():
            labels += re.findall(r"(\w+): cover \(", text)
            sources[name] = re.sub(
                r"(\w+): cover (\([^;]*\));", r"never_reached_\1: assert (!\2);", text
            )
        broken = self._run(folder, sources, REACH).broken
        return {label: f"never_reached_{label}" in broken for label in labels}

    def _sources(self, faults=()):
        edits = [*self.edits, *faults]
        added = [path for path in HARNESSES if any(path.stem in e.replacement for e in edits)]
        paths = [*sources_for(self.top, HARNESSES), *added]
        sources = {path.stem: _readable(path.read_text()) for path in paths}
        for edit in edits:
            sources = edit.apply(sources)
        return sources

    def _run(self, folder, sources, task):
        names = [f"{name}.sv" for name in sources]
        for name, text in zip(names, sources.values(), strict=True):
            (folder / name).write_text(text)
        script = SCRIPT.format(
            timeout=GIVE_UP_SECONDS,
            top=self.top,
            parameters=" ".join(f"-G {name}={value}" for name, value in self.parameters.items()),
            names=" ".join(names),
            paths="\n".join(names),
            **task,
        )
        (folder / "proof.sby").write_text(script)
        command = ["yowasp-sby", *NATIVE_TOOLS, "-f", "proof.sby"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        log = done.stdout + done.stderr
        status = re.search(r"DONE \((PASS|FAIL),", log)
        assert status, log
        broken = re.findall(r"summary:\s+failed assertion \S*?(\w+) at ", log)
        return Verdict(status[1] == "PASS", set(broken), log)


def _readable(source):
    """Keep what the RTL has for simulation, its assertions and the RAM's collisions, in the proof.

    Yosys lacks `|->`, and makes registers of that RAM only if no attribute asks for a RAM.
    """
    return re.sub(r"\(\* ram_style.*?\*\)", "", source).replace("|->", "->")
