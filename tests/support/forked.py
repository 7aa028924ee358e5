"""Runs bridgectl in a fork of a process that has imported it, which saves half a second a call."""

import multiprocessing
import os
import sys
from importlib.util import resolve_name
from pathlib import Path
from subprocess import CompletedProcess
from tempfile import TemporaryDirectory

from nvbridge_tools.cli.commands import COMMANDS

_MODULES = [resolve_name(x.split(":")[0], "nvbridge_tools.cli") for _, x in COMMANDS.values()]
_MODULES += ["nvbridge_tools.cli.root"]
_forks = multiprocessing.get_context("forkserver")
# Each fork imports the main program, which is pytest.
_forks.set_forkserver_preload(
    ["nvbridge_tools.bridgectl", "nvbridge.daemon.startup", "pytest", *_MODULES]
)


def _be_bridgectl(command, environment, outputs):
    from nvbridge_tools.bridgectl import main

    for number, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command
    main()


def bridgectl(*arguments, check=True):
    """It has this process's environment and folder, and no input."""
    command = ["bridgectl", *map(str, arguments)]
    with TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _forks.Process(target=_be_bridgectl, args=(command, dict(os.environ), outputs))
        process.start()
        process.join()
        done = CompletedProcess(command, process.exitcode, *(each.read_text() for each in outputs))
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done
