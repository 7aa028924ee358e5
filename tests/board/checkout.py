"""A copy of the project's hardware files, in which a test can seed a fault and run the flow."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from builds import BOARDS
from lint_rtl import hollow_core
from rtl_sources import ROOT, sources_for

STAND_IN = Path(__file__).with_name("stand_in_vivado.tcl")


class Call(NamedTuple):
    command: str
    options: dict
    words: list


@dataclass
class Build:
    """One run of tools/bitstream.py against the stand-in for Vivado."""

    root: Path
    output: Path
    process: subprocess.CompletedProcess

    def calls(self, *commands):
        lines = (self.output / "calls.jsonl").read_text().splitlines()
        every = [Call(*json.loads(line)) for line in lines]
        return [call for call in every if not commands or call.command in commands]

    def properties(self):
        """Return each setting as its object, name and value."""
        found = []
        for _, options, (*pair, targets) in self.calls("set_property"):
            words = pair or options["-dict"].split()
            for name, value in zip(words[::2], words[1::2], strict=True):
                found += [(target, name, value) for target in targets.split()]
        return found

    def blocks(self):
        """Return the configuration of each hard block, by its module's name."""
        blocks = {call.options["-module_name"]: {} for call in self.calls("create_ip")}
        for target, name, value in self.properties():
            if target.startswith("ip:"):
                blocks[target.removeprefix("ip:")][name.removeprefix("CONFIG.")] = value
        return blocks

    @property
    def board(self):
        return BOARDS[self.output.name]

    @property
    def top(self):
        return self.calls("synth_design")[0].options["-top"]

    @property
    def generics(self):
        pairs = self.calls("synth_design")[0].options["-generic"].split()
        return dict(pair.split("=") for pair in pairs)

    @property
    def defines(self):
        lanes = self.generics.get("RootLanes")
        return ["SYNTHESIS", *([f"ROOT_LANES={lanes}"] if lanes else [])]

    def sources(self, whole):
        """What Vivado was given, and the declarations that take the place of its own modules.

        Unless `whole`, the core has only its ports.
        """
        listed = list(map(Path, (self.output / "sources.txt").read_text().splitlines()))
        if not whole:
            core = hollow_core(self.output)
            own = {path.stem: path for path in listed} | {core.stem: core}
            listed = [own[path.stem] for path in sources_for(self.top, [core], self.board.build)]
        return [*listed, *sorted(self.root.glob("ip/declarations/*.sv"))]


class Checkout:
    def __init__(self, root):
        assert shutil.which("tclsh"), "tclsh is missing; `make setup` installs it"
        self.root = root
        for folder in ("rtl", "build/gen", "ip", "constraints", "vivado", "tools"):
            shutil.copytree(ROOT / folder, root / folder)
        shutil.copy(ROOT / "boards.toml", root)
        self.vivado = root / "bin" / "vivado"
        self.vivado.parent.mkdir()
        self.vivado.write_text(f'#!/bin/sh\nexec {shutil.which("tclsh")} "{STAND_IN}" "$@"\n')
        self.vivado.chmod(0o755)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text, f"the fault no longer fits {name}"
        (self.root / name).write_text(text.replace(old, new, 1))
        return self

    def attempt(self, board="vcu118", tls=False, **outcome):
        """Run the flow. The stand-in's header lists what `outcome` may hold."""
        process = subprocess.run(
            [sys.executable, self.root / "tools/bitstream.py", board, *["--tls"] * tls],
            env=os.environ | outcome | {"PATH": str(self.vivado.parent)},
            capture_output=True,
            text=True,
        )
        return Build(self.root, self.root / "build/bitstream" / (board + "-tls" * tls), process)

    def build(self, board="vcu118"):
        build = self.attempt(board)
        assert build.process.returncode == 0, build.process.stderr
        return build
