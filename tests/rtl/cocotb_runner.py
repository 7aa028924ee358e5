"""Build an RTL module with Verilator and run a module of cocotb tests on it, from pytest.

    def test_fifo():
        run("fifo", __file__, parameters={"Depth": 4})

The environment may set SEED (default 1), WAVES=1 (writes dump.vcd in the build folder, under
build/cocotb) and RTL_COVERAGE (a folder for line counts). Registers and RAMs start with random
contents, so that a missing reset shows. Every stream in the product's RTL gets a stream_checker.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import cocotb_tools.config
import find_libpython
import pytest
from cocotb_tools.check_results import get_results

from builds import CHOSEN
from rtl_sources import ROOT, sources_for, waivers
from stream_binds import binds, product, unexcused

BUILDS = ROOT / "build" / "cocotb"
HELPERS = list(Path(__file__).parent.glob("*.sv"))  # Any wrapper may use them.
WAVES = os.environ.get("WAVES") == "1"
COVERAGE = os.environ.get("RTL_COVERAGE")
SEED = os.environ.get("SEED", "1")

scenario = None  # The one cocotb test that `pytest -k` has picked.


def run(
    top, tests, parameters=None, sources=(), *, build=CHOSEN, only=None, internals=False, env=None
):
    """Run the cocotb tests in the file `tests` on the module `top`; fail unless all pass.

    parameters: values for the top module's parameters.
    sources: files outside rtl/, such as a wrapper; relative to the folder of `tests`.
    build: one of those in boards.toml.
    only: a regular expression that picks tests by name.
    internals: make signals below the top module visible too, which is slower.
    env: environment variables for the tests.
    """
    __tracebackhide__ = True
    if scenario:
        if only and not re.search(only, scenario):
            pytest.skip(f"this run leaves {scenario} out")
        only = rf"\.{scenario}(/|$)"
    tests = Path(tests).resolve()
    extra = [*HELPERS, *(tests.parent / each for each in sources)]
    program = _build(top, build, parameters or {}, extra, internals)
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.xml")
        violations = Path(scratch, "violations")
        violations.touch()
        environment = {
            **({"COCOTB_TEST_FILTER": only} if only else {}),
            **os.environ,
            "GPI_USERS": ";".join(
                [find_libpython.find_libpython(), cocotb_tools.config.pygpi_entry_point()]
            ),
            "PYGPI_PYTHON_BIN": sys.executable,
            "PYTHONPATH": os.pathsep.join([str(tests.parent), *sys.path]),
            "TOPLEVEL_LANG": "verilog",
            "COCOTB_TOPLEVEL": top,
            "COCOTB_TEST_MODULES": tests.stem,
            "COCOTB_RANDOM_SEED": SEED,
            "COCOTB_RESULTS_FILE": str(results),
            **(env or {}),
        }
        command = [program, f"+violations={violations}", *(["--trace"] if WAVES else [])]
        command += ["+verilator+rand+reset+2", f"+verilator+seed+{SEED}"]
        if COVERAGE:
            command.append(f"+verilator+coverage+file+{COVERAGE}/{top}-{uuid.uuid4().hex}.dat")
        status = subprocess.run(command, cwd=program.parent, env=environment).returncode
        assert status == 0, f"the simulation of {top} stopped with status {status}"
        ran, failed = get_results(results)
        broken = unexcused(violations.read_text().splitlines())
    assert ran > 0, f"{tests.name} ran no test"
    assert failed == 0, f"{failed} of {ran} cocotb tests failed on {top}"
    assert not broken, "\n".join(["handshakes that tools/stream_rules.py does not allow:", *broken])


def _build(top, build_name, parameters, extra, internals):
    """Return the simulator for this module and these parameters, rebuilt if a source changed."""
    __tracebackhide__ = True
    libs = cocotb_tools.config.libs_dir
    options = [
        *["--cc", "--exe", "--build", "--vpi", "--quiet", "--prefix", "Vtop", "-o", "simulator"],
        *["--top-module", top, "--timescale", "1ns/1ps", "--assert", "-Wno-fatal"],
        "-fno-life-post",  # Without it Verilator 5.052 miscompiles some loops.
        *["--expand-limit", "4"],  # Saves as much C++ as the checkers add.
        *(["--public-flat-rw"] if internals else []),
        *(["--trace-vcd", "--trace-structs"] if WAVES else []),
        *(["--coverage-line"] if COVERAGE else []),
        *[f"-G{name}={value}" for name, value in sorted(parameters.items())],
        *["-LDFLAGS", f"-Wl,-rpath,{libs} -L{libs} -lcocotbvpi_verilator"],
        *["-MAKEFLAGS", "CXX=g++ LINK=g++ AR=ar OBJCACHE=ccache OPT_FAST=-Og OPT_GLOBAL=-O1"],
        str(cocotb_tools.config.share_dir / "lib" / "verilator" / "verilator.cpp"),
    ]
    files = waivers() + sources_for(top, extra, build_name)
    checks = binds(product(sources_for(top, extra, build_name)))
    folder = BUILDS / f"{top}-{_digest([repr((build_name, options)).encode()])}"
    folder.mkdir(parents=True, exist_ok=True)
    contents = [checks.encode(), *(path.read_bytes() for path in files)]
    program = folder / f"simulator-{_digest(contents)}"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            ports = folder / "ports.vlt"
            ports.write_text(f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n')
            (folder / "checks.sv").write_text(checks)
            build = subprocess.run(
                ["verilator", "-Mdir", ".", *options, ports, *files, "checks.sv"],
                cwd=folder,
                stdout=subprocess.DEVNULL,
                env=os.environ | {"MAKEFLAGS": ""},
            )
            assert build.returncode == 0, f"{top} does not build; see the captured stderr"
            for stale in folder.glob("simulator-*"):
                stale.unlink()
            (folder / "simulator").rename(program)
    return program


def _digest(parts):
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]
