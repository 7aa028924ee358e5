"""The wheel and an install from git, each in a clean environment outside the checkout."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nvbridge_guest.cache import cache_folder
from nvbridge_guest.image import ensure_image
from rtl_sources import ROOT

pytestmark = pytest.mark.soak

NQN = "nqn.2025-01.org.example:disk"
BUILDING = "Building the virtual card"
GUEST_SCRIPT = f"""set -e
nvme connect -t tcp -a 192.0.2.1 -n {NQN}
for try in $(seq 600); do [ -b /dev/nvme0n1 ] || sleep 0.1; done
echo written by the guest | dd of=/dev/nvme0n1 bs=512 conv=sync oflag=direct
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree, so that what is not yet committed is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *command)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A user with no card in the cache, and none of the checkout's tools on the path.

    Downloads and compiler results come from the real cache, to save time.
    """
    cache = tmp_path_factory.mktemp("cache")
    (cache / "nvmeof-bridge").mkdir()
    for kept in (ensure_image(), *cache_folder().glob("eda-*/")):
        (cache / "nvmeof-bridge" / kept.name).symlink_to(kept)
    path = [
        folder
        for folder in os.environ["PATH"].split(":")
        if not any(map(Path(folder).is_relative_to, (ROOT, cache_folder())))
    ]
    ccache = run("ccache", "--get-config", "cache_dir").stdout.strip()
    changes = {"PATH": ":".join(path), "XDG_CACHE_HOME": str(cache), "CCACHE_DIR": ccache}
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | changes


def wheel(repository, folder):
    """Build by way of the source distribution, which must therefore be complete too."""
    hook = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", hook, folder, cwd=repository)
    pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation"]
    run(*pip, "--wheel-dir", folder, *folder.glob("*.tar.gz"))
    (built,) = folder.glob("*.whl")
    return built


def git(repository, _):
    return f"git+file://{repository}"


@pytest.mark.parametrize("source", [wheel, git])
def test_an_install_serves_linux(source, repository, environment, tmp_path):
    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", source(repository, tmp_path), cwd=tmp_path)
    assert str(programs) in run(programs / "bridged", "--print-unit").stdout
    (tmp_path / "script").write_text(GUEST_SCRIPT)

    def bridgectl(*arguments):
        options = {"env": environment, "cwd": tmp_path, "stdin": subprocess.DEVNULL}
        return run(programs / "bridgectl", *arguments, timeout=3600, **options)

    def cards():
        return list(Path(environment["XDG_CACHE_HOME"]).glob("*/card-*/virtual_card"))

    with tempfile.TemporaryDirectory(prefix="bridge-") as folder:
        first_use = not cards()
        try:
            up = bridgectl("sim", "up", "--dir", folder, "--ssds", 1, "--ssd-size", "16M")
            assert (BUILDING in up.stderr) == first_use
            pid = int(Path(folder, "card.pid").read_text())
            assert cards() == [Path(f"/proc/{pid}/exe").readlink()]
            daemon = ("--socket", f"{folder}/bridged.sock")
            bridgectl(*daemon, "port", "set", 0, "--ip", "192.0.2.1/24", "--mtu", 9000)
            bridgectl(*daemon, "map", "ssd0", "--nqn", NQN, "--any-host")
            bridgectl("sim", "guest", "--dir", folder, "--script", "script")
        finally:
            bridgectl("sim", "down", "--dir", folder)
        assert Path(folder, "ssd0.img").read_bytes().startswith(b"written by the guest\n")
