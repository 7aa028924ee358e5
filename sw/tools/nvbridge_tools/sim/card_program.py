"""Find the virtual card's program. An installed package builds it on first use."""

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from nvbridge.base.errors import BridgeError
from nvbridge_guest.cache import cache_folder, cached

SOURCES = Path(__file__).with_name("sources")  # setup.py fills it; a checkout has none.
PROGRAM = Path("build/sim/virtual_card")
FULL, TLS = "full", "tls"  # Of the builds in boards.toml.
TOOLS = ("g++", "make", "perl")
HEADERS = {"nlohmann-json3-dev": "nlohmann/json.hpp"}  # By package.
TLS_HEADERS = {"libssl-dev": "openssl/ssl.h"}
REFRESH_SECONDS = 0.5
LOG_LINES_SHOWN = 15


def card_program(build: str | None = None) -> Path:
    """A checkout brings a build that is named up to date. By default it takes BRIDGE_BUILD's."""
    if SOURCES.is_dir():
        target = _target(build or FULL)
        name = f"card{target.name.removeprefix(PROGRAM.name)}-{_fingerprint()}"
        return cached(name, partial(_build, build or FULL)) / PROGRAM.name
    root = Path(__file__).resolve().parents[4]
    if build:
        _update(root, build)
    program = root / _target(build or os.environ.get("BRIDGE_BUILD") or FULL)
    if not program.exists():
        raise BridgeError(f"{program} is missing; `make build` builds it")
    return program


def tls_build() -> str:
    """Return the build that BRIDGE_BUILD names if its hosts have TLS, or else the usual one."""
    chosen = os.environ.get("BRIDGE_BUILD", "")
    return chosen if chosen.startswith(TLS) else TLS


def _target(build: str) -> Path:
    return PROGRAM if build == FULL else PROGRAM.with_name(f"{PROGRAM.name}-{build}")


def _update(root: Path, build: str) -> None:
    if not (root / _target(build)).exists():
        print(f"Building the virtual card `{build}`, which takes minutes", file=sys.stderr)
    command = ["make", "--silent", "build", f"BRIDGE_BUILD={build}"]
    done = subprocess.run(
        command,
        cwd=root,
        env=os.environ | {"MAKEFLAGS": ""},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        lines = done.stdout.splitlines()[-LOG_LINES_SHOWN:]
        raise BridgeError("\n".join([f"{shlex.join(command)} failed, and ends with:", *lines]))


def _fingerprint() -> str:
    """Cover the processor as well as the sources: the program is compiled for it alone."""
    features = re.search(r"^(flags|Features).*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    digest = hashlib.sha256(features[0].encode() if features else b"")
    for path in sorted(SOURCES.rglob("*")):
        if path.is_file() and path.suffix != ".pyc":
            digest.update(bytes(path.relative_to(SOURCES)) + b"\0" + path.read_bytes())
    return digest.hexdigest()[:12]


def _require_tools(build: str) -> None:
    missing = [tool for tool in TOOLS if not shutil.which(tool)]
    probe = ["g++", "-fsyntax-only", "-x", "c++", "-"]
    for package, header in (HEADERS | (TLS_HEADERS if build.startswith(TLS) else {})).items():
        source = f"#if !__has_include(<{header}>)\n#error\n#endif\n".encode()
        if "g++" in missing or subprocess.run(probe, input=source, capture_output=True).returncode:
            missing.append(package)
    if missing:
        raise BridgeError(
            f"the virtual card is compiled on first use, which needs {', '.join(missing)}; "
            f"on Debian or Ubuntu: sudo apt-get install {' '.join(missing)}"
        )


def _build(build: str, work: Path, result: Path) -> None:
    _require_tools(build)
    if re.search(r"\s", str(work)):
        raise BridgeError(
            f"make cannot build in {work}; set XDG_CACHE_HOME to a path without spaces"
        )
    tree, log = work / "tree", cache_folder() / "card-build.log"
    shutil.copytree(SOURCES, tree, copy_function=shutil.copyfile)
    log.write_text("")
    print(f"Building the virtual card into {cache_folder()}, once", file=sys.stderr)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False) as progress:
        _make(tree, build, "verilator", log, progress, "Installing Verilator")
        _make(tree, build, "gen", log, progress, "Generating registers")
        _make(tree, build, str(_target(build)), log, progress, "Compiling")
    (tree / _target(build)).rename(result / PROGRAM.name)


def _make(tree: Path, build: str, target: str, log: Path, progress: Progress, title: str) -> None:
    jobs = len(os.sched_getaffinity(0))
    command = ["make", f"-j{jobs}", "SETUP=", f"TOOL_PYTHON={shlex.quote(sys.executable)}", target]
    # A make that runs us must not pass its options on.
    environment = os.environ | {"MAKEFLAGS": "", "BRIDGE_BUILD": build}
    task = progress.add_task(title, total=None)
    with (
        log.open("a") as output,
        subprocess.Popen(
            command,
            cwd=tree,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as make,
    ):
        try:
            while make.returncode is None:
                if verilated := len(list(tree.glob("build/sim/verilated*/*.cpp"))):
                    total = verilated + len(list(tree.glob("sim/card/**/*.cc")))
                    done = len(list(tree.glob("build/sim/**/*.o")))
                    progress.update(task, total=total, completed=done)
                progress.refresh()
                with suppress(subprocess.TimeoutExpired):
                    make.wait(REFRESH_SECONDS)
        finally:
            if make.poll() is None:
                os.killpg(make.pid, signal.SIGTERM)
    if make.returncode:
        lines = log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
        raise BridgeError("\n".join([f"{title} failed. {log} ends with:", *lines]))
    progress.update(task, total=1, completed=1)
