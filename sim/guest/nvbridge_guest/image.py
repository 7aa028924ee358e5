"""Build the guest's kernel and initial RAM disk from Debian's packages."""

import lzma
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from . import siw
from .cache import cached
from .debian import LIBRARIES, SUITE, Apt, copy_programs, pack, recipe, run

PACKAGES = (
    "busybox",
    "bash",
    "kmod",
    "nvme-cli",
    "fio",
    "iproute2",
    "e2fsprogs",
    "util-linux-extra",
    "rdma-core",
    "util-linux",
    "mount",
    "libinih1",
    "liburcu8t64",
    "libedit2",
    "ktls-utils",
    "keyutils",
)
PROGRAMS = (
    "busybox",
    "bash",
    "modprobe",
    "nvme",
    "fio",
    "ip",
    "rdma",
    "mkfs.ext4",
    "e2fsck",
    "blkpr",
    "iwpmd",
    "tlshd",
    "keyctl",
)
# What the CSI driver runs. They go to /usr/local/bin, so that scripts keep BusyBox's quicker ones.
CSI_PROGRAMS = (
    *("mount", "umount", "blkid", "blockdev", "fsck", "fsck.ext4", "dumpe2fs", "resize2fs"),
    *("mkfs.xfs", "xfs_growfs", "xfs_io"),
)
MODULES = (
    *("virtio_pci", "virtio_net", "8021q", "configfs", "nvme-tcp", "nvme-rdma", "rdma_rxe"),
    *("ext4", "loop", "crc32_generic", "crc32c_generic", "vfio-pci", "vfio_iommu_type1", "nvme"),
    *("veth", "xfs"),
    *("tls", "gcm", "ctr", "crypto_null", "ghash-generic", "gf128mul"),
)


def ensure_image() -> Path:
    """Return a folder with vmlinuz and initrd.cpio, which is built on first use."""
    return cached(f"guest-{recipe(__file__, siw.__file__)}", _build)


def _build(work: Path, image: Path) -> None:
    print(f"Building the Linux guest from Debian {SUITE}, once", file=sys.stderr)
    debian, tree = work / "debian", work / "tree"
    apt = Apt(work / "apt")
    apt.fetch(PACKAGES)
    apt.fetch_alone(apt.dependency("linux-image-amd64", r"linux-image-\S+"))
    apt.fetch_alone("xfsprogs")  # Its scrubber would bring Python and ICU.
    apt.unpack(debian)
    for folder in ("busybox", "dev", "etc", "mnt", "proc", "root", "run", "sys", "tmp", "usr/bin"):
        (tree / folder).mkdir(parents=True)
    for link, target in {"bin": "usr/bin", "sbin": "usr/bin", "lib": "usr/lib"}.items():
        (tree / link).symlink_to(target)
    (tree / "lib64").symlink_to(LIBRARIES)
    (tree / "usr/bin/sh").symlink_to("bash")
    (tree / "usr/bin/env").symlink_to("busybox")
    (tree / "etc/mtab").symlink_to("/proc/mounts")
    for settings in ("mke2fs.conf", "tlshd.conf"):
        shutil.copy(debian / "etc" / settings, tree / "etc")
    programs = {path.name: path for path in debian.glob("usr/*bin/*")}
    copy_programs(debian, tree, ((programs[name], tree / "usr/bin" / name) for name in PROGRAMS))
    copy_programs(debian, tree, ((programs[x], tree / "usr/local/bin" / x) for x in CSI_PROGRAMS))
    (kernel,) = (debian / "boot").glob("vmlinuz-*")
    version = kernel.name.removeprefix("vmlinuz-")
    modules = list(MODULES)
    if platform.machine() == "x86_64":
        shutil.copy(siw.build(apt, work / "siw", version), debian / "usr/lib/modules" / version)
        modules.append("siw")
    else:
        print("The guest will have no iWARP: building siw needs an x86-64 machine", file=sys.stderr)
    _copy_modules(debian, tree, version, modules)
    shutil.copy(kernel, image / "vmlinuz")
    (image / "initrd.cpio").write_bytes(pack(tree))


def _copy_modules(debian: Path, tree: Path, version: str, modules: list[str]) -> None:
    """Copy the kernel modules with those they need, unpacked to spare the emulated CPU."""
    source, destination = (root / "usr/lib/modules" / version for root in (debian, tree))
    destination.mkdir(parents=True)
    for index in ("modules.builtin", "modules.builtin.modinfo", "modules.order"):
        shutil.copy(source / index, destination)
    run("depmod", "-b", debian / "usr", version)
    plan = run(
        *("modprobe", "-d", debian / "usr", "-S", version, "-C", os.devnull),
        *("--show-depends", "-a", *modules),
    )
    for module in map(Path, set(re.findall(r"^insmod (\S+)", plan.decode(), re.MULTILINE))):
        content = module.read_bytes()
        unpacked = lzma.decompress(content) if module.suffix == ".xz" else content
        (destination / module.name.removesuffix(".xz")).write_bytes(unpacked)
    run("depmod", "-b", tree, version)
