"""Build the guest's kernel and initial RAM disk from Debian's packages, without root."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SUITE = "trixie"
MIRROR = os.environ.get("DEBIAN_MIRROR", "http://deb.debian.org/debian")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PACKAGES = ("busybox", "bash", "kmod", "nvme-cli", "fio", "iproute2", "e2fsprogs")
PROGRAMS = ("busybox", "bash", "modprobe", "nvme", "fio", "ip", "rdma", "mkfs.ext4", "e2fsck")
MODULES = (
    *("virtio_pci", "virtio_net", "8021q", "configfs", "nvme-tcp", "nvme-rdma", "rdma_rxe"),
    *("ext4", "loop", "crc32_generic", "crc32c_generic"),
)
LIBRARIES = "usr/lib/x86_64-linux-gnu"
INIT = Path(__file__).with_name("init")


class GuestError(Exception):
    """The guest could not be built or run."""


def ensure_image() -> Path:
    """Return a folder with vmlinuz and initrd.cpio, which is built on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nvmeof-bridge"
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    image = cache / f"guest-{SUITE}-{recipe}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "guest.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not image.exists():
            print(f"Building the Linux guest from Debian {SUITE}, once", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as work:
                _build(Path(work)).rename(image)
    return image


def pack(tree: Path) -> bytes:
    """Return a folder as a cpio archive. The kernel unpacks several that are joined."""
    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    return _run("cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", cwd=tree, stdin=names.encode())


def _run(*command: str | Path, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    environment = os.environ | {"PATH": path, "LC_ALL": "C"}
    try:
        done = subprocess.run(command, cwd=cwd, input=stdin, env=environment, capture_output=True)
    except FileNotFoundError as error:
        raise GuestError(f"{command[0]} is missing; `make setup` installs it") from error
    if done.returncode:
        raise GuestError(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()}")
    return done.stdout


def _build(work: Path) -> Path:
    debian, tree, image = work / "debian", work / "tree", work / "image"
    for package in _download(work / "apt"):
        _run("dpkg-deb", "-x", package, debian)
    for folder in ("busybox", "dev", "etc", "mnt", "proc", "root", "run", "sys", "tmp", "usr/bin"):
        (tree / folder).mkdir(parents=True)
    for link, target in {"bin": "usr/bin", "sbin": "usr/bin", "lib": "usr/lib"}.items():
        (tree / link).symlink_to(target)
    (tree / "lib64").symlink_to(LIBRARIES)
    (tree / "usr/bin/sh").symlink_to("bash")
    (tree / "usr/bin/env").symlink_to("busybox")
    (tree / "etc/mtab").symlink_to("/proc/mounts")
    shutil.copy(debian / "etc/mke2fs.conf", tree / "etc")
    _copy_programs(debian, tree)
    (kernel,) = (debian / "boot").glob("vmlinuz-*")
    _copy_modules(debian, tree, kernel.name.removeprefix("vmlinuz-"))
    image.mkdir()
    shutil.copy(kernel, image / "vmlinuz")
    (image / "initrd.cpio").write_bytes(pack(tree))
    return image


def _download(apt: Path) -> list[Path]:
    """Fetch the packages with apt, in a state folder of its own, so the host's is untouched."""
    for folder in ("lists/partial", "archives/partial", "empty"):
        (apt / folder).mkdir(parents=True)
    (apt / "status").touch()
    (apt / "sources.list").write_text(f"deb [signed-by={KEYRING}] {MIRROR} {SUITE} main\n")
    settings = {
        "Dir::State": apt,
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt,
        "Dir::Etc::sourcelist": apt / "sources.list",
        "Dir::Etc::sourceparts": apt / "empty",
        "Dir::Etc::preferencesparts": apt / "empty",
        "APT::Architecture": "amd64",
        "APT::Architectures": "amd64",
        "APT::Default-Release": SUITE,
        "APT::Install-Recommends": "false",
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
        "Debug::NoLocking": "true",
    }
    # The host's hooks act on the host's own package state.
    hooks = (
        "APT::Update::Pre-Invoke",
        "APT::Update::Post-Invoke",
        "APT::Update::Post-Invoke-Success",
    )
    lines = [f'{name} "{value}";' for name, value in settings.items()]
    (apt / "apt.conf").write_text("\n".join([*lines, *(f"#clear {hook};" for hook in hooks), ""]))
    config = ("-c", apt / "apt.conf")
    _run("apt-get", *config, "update", "--error-on=any")
    _run("apt-get", *config, "install", "--yes", "--download-only", *PACKAGES)
    depends = _run("apt-cache", *config, "depends", "linux-image-amd64").decode()
    kernel = re.findall(r"Depends: (linux-image-\S+)", depends)
    _run("apt-get", *config, "download", *kernel, cwd=apt / "archives")
    return sorted((apt / "archives").glob("*.deb"))


def _copy_programs(debian: Path, tree: Path) -> None:
    """Copy the programs, and the shared libraries that they load."""
    libraries = {path.name: path for path in (debian / LIBRARIES).rglob("*.so*")}
    programs = {path.name: path for path in debian.glob("usr/*bin/*")}
    (tree / LIBRARIES).mkdir(parents=True)
    # glibc loads libgcc by name when a thread is cancelled.
    pending = [(libraries["libgcc_s.so.1"], tree / LIBRARIES / "libgcc_s.so.1")]
    pending += [(programs[name], tree / "usr/bin" / name) for name in PROGRAMS]
    while pending:
        source, destination = pending.pop()
        if destination.exists():
            continue
        if source.is_symlink() and source.readlink().is_absolute():
            source = debian / source.readlink().relative_to("/")
        shutil.copy(source, destination)
        needed = re.findall(r"\(NEEDED\).*\[(.*)\]", _run("readelf", "-d", source).decode())
        pending += [(libraries[name], tree / LIBRARIES / name) for name in needed]


def _copy_modules(debian: Path, tree: Path, version: str) -> None:
    """Copy the kernel modules with those they need, unpacked to spare the emulated CPU."""
    source, destination = (root / "usr/lib/modules" / version for root in (debian, tree))
    destination.mkdir(parents=True)
    for index in ("modules.builtin", "modules.builtin.modinfo", "modules.order"):
        shutil.copy(source / index, destination)
    _run("depmod", "-b", debian / "usr", version)
    plan = _run(
        *("modprobe", "-d", debian / "usr", "-S", version, "-C", os.devnull),
        *("--show-depends", "-a", *MODULES),
    )
    for module in map(Path, set(re.findall(r"^insmod (\S+)", plan.decode(), re.MULTILINE))):
        (destination / module.stem).write_bytes(lzma.decompress(module.read_bytes()))
    _run("depmod", "-b", tree, version)
