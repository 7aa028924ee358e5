"""What a guest needs to be the card's host: a QEMU with vfio-user, and Python."""

import platform
import shutil
import sys
from pathlib import Path

from .cache import cached
from .debian import BACKPORTS, SUITE, Apt, command_in, copy_programs, pack, recipe, run
from .errors import GuestError

QEMU = "qemu-system-x86_64"
FIRMWARE = ("usr/share/qemu", "usr/share/seabios")
LIBRARIES = ("crc32c", "cryptography", "h11", "prometheus-client", "pydantic", "rich", "typer")


def ensure_vfio_image() -> Path:
    """Return a folder with qemu/, python/ and python.cpio, which is built on first use."""
    if platform.machine() != "x86_64":
        raise GuestError("a guest with the card runs Debian's amd64 QEMU; use an x86-64 machine")
    return cached(f"vfio-{recipe(__file__)}", _build)


def qemu_command(image: Path) -> list[str]:
    firmware = (word for folder in FIRMWARE for word in ("-L", str(image / "qemu" / folder)))
    return [*command_in(image / "qemu", QEMU), *firmware]


def _build(work: Path, image: Path) -> None:
    print(f"Fetching QEMU from {BACKPORTS} and Python from {SUITE}, once", file=sys.stderr)
    apt = Apt(work / "apt", (SUITE, BACKPORTS))
    apt.fetch(["qemu-system-x86"], BACKPORTS)
    apt.unpack(work / "qemu")
    _copy_qemu(work / "qemu", image / "qemu")
    apt.fetch(["python3", *(f"python3-{name}" for name in LIBRARIES)])
    apt.unpack(work / "python")
    _copy_python(work / "python", image / "python")
    compile_python(image, image / "python")
    (image / "python.cpio").write_bytes(pack(image / "python"))


def _copy_qemu(debian: Path, tree: Path) -> None:
    copy_programs(debian, tree, [(debian / "usr/bin" / QEMU, tree / "usr/bin" / QEMU)])
    for folder in FIRMWARE:
        shutil.copytree(debian / folder, tree / folder, symlinks=True)


def _copy_python(debian: Path, tree: Path) -> None:
    unwanted = shutil.ignore_patterns("*.so", "sitecustomize.py")
    extensions: list[Path] = []
    for folder in debian.glob("usr/lib/python3*"):
        shutil.copytree(folder, tree / folder.relative_to(debian), symlinks=True, ignore=unwanted)
        extensions += folder.rglob("*.so")
    programs = [debian / "usr/bin/python3", *extensions]
    copy_programs(debian, tree, ((path, tree / path.relative_to(debian)) for path in programs))


def compile_python(image: Path, tree: Path) -> None:
    """Compile the byte code here, to spare the emulated CPU."""
    run(
        *(*command_in(image / "python", "python3"), "-I", "-B", "-m", "compileall", "-q"),
        *("--invalidation-mode", "unchecked-hash", "-s", tree, "-p", "/", tree / "usr/lib"),
    )
