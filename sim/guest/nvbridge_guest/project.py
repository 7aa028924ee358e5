"""Put this very bridgectl and bridged among the files of a guest."""

import shutil
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

from .vfio_image import compile_python

DISTRIBUTION = "nvmeof-bridge"
PACKAGES = ("nvbridge", "nvbridge_guest", "nvbridge_tools")
SITE = "usr/lib/python3/dist-packages"


def install_project(image: Path, tree: Path) -> None:
    """Install into `tree`, for the Python of `image`."""
    unwanted = shutil.ignore_patterns("__pycache__", "sources")
    for package in PACKAGES:
        shutil.copytree(str(files(package)), tree / SITE / package, ignore=unwanted)
    # The driver reports the distribution's version as its firmware revision.
    info = tree / SITE / f"{DISTRIBUTION.replace('-', '_')}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {DISTRIBUTION}\nVersion: {version(DISTRIBUTION)}\n")
    (tree / "usr/bin").mkdir(parents=True, exist_ok=True)
    for name in ("bridgectl", "bridged"):
        program = tree / "usr/bin" / name
        program.write_text(f"#!/usr/bin/python3\nfrom nvbridge_tools.{name} import main\nmain()\n")
        program.chmod(0o755)
    compile_python(image, tree)
