"""Boot the guest with its Ethernet ports cabled to frame sockets."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from ipaddress import IPv4Interface, IPv6Interface
from pathlib import Path
from typing import NamedTuple

from .debian import pack
from .errors import GuestError
from .image import ensure_image
from .project import install_project
from .vfio_image import QEMU, ensure_vfio_image, qemu_command

INIT = Path(__file__).with_name("init")
# QEMU 7.2's emulation can leave garbage in EFLAGS after CMPXCHG16B, and the kernel then panics.
CPU = "max,-cx16"
MACHINE = ("-M", "q35", "-cpu", CPU, "-smp", "2", "-nodefaults", "-display", "none", "-no-reboot")
# On a busy machine the timer check fails, and with an IOMMU the kernel then panics.
KERNEL_OPTIONS = (
    "console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests no_timer_check"
)
KVM_PROBE_SECONDS = 5
FIRST_BAY_DEVICE, FUNCTIONS = 0x10, 8
CARD_PATIENCE_MS = 600_000  # A late reply would break the link for good.

Interface = IPv4Interface | IPv6Interface


class GuestSsd(NamedTuple):
    image: str
    serial: str
    block_size: int


def host_nqn(address: Interface) -> str:
    """Return the NQN of the guest with this first address; it is the same on every boot."""
    return f"nqn.2014-08.org.nvmexpress:uuid:{_host_id(address)}"


def run_guest(
    ports: Sequence[Path],
    addresses: Sequence[Interface],
    script: Path | None = None,
    card: Path | None = None,
    ssds: Sequence[GuestSsd] = (),
    files: Path | None = None,
) -> int:
    """Run a script, or a shell, on this process's terminal and return its exit status.

    ethN is cabled to the Nth socket of `ports` and gets the Nth address, if there is one. Further
    addresses start again at eth0.
    With `card`, a vfio-user socket, the guest also has that card, bridgectl and bridged.
    In peer mode it has the `ssds` too, as QEMU's nvme devices.
    The folder `files` is copied over its root.
    """
    if not card and not shutil.which(QEMU):
        raise GuestError(f"{QEMU} is missing; install the package qemu-system-x86")
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cables = [stack.enter_context(_connect(port)).fileno() for port in ports]
        image = ensure_image()
        initrd, status = work / "initrd", work / "status"
        archives, options = [image / "initrd.cpio"], KERNEL_OPTIONS
        if card:
            extras = ensure_vfio_image()
            install_project(extras, work / "tree")
            archives.append(extras / "python.cpio")
            options += " intel_iommu=on"
            command = [*qemu_command(extras), "-accel", "tcg", *_slot(card)]
            command += [word for index, ssd in enumerate(ssds) for word in _bay(index, ssd)]
        else:
            command = [QEMU, "-accel", "kvm" if _kvm_works(image) else "tcg"]
        settings = _settings(work / "tree", len(ports), addresses, script)
        added = pack(files) if files else b""
        initrd.write_bytes(b"".join([*map(Path.read_bytes, archives), added, settings]))
        command += [
            *(*MACHINE, "-m", "1024"),
            *("-kernel", str(image / "vmlinuz"), "-initrd", str(initrd), "-append", options),
            *("-chardev", f"stdio,id=console,signal={'on' if script else 'off'}"),
            *("-serial", "chardev:console", "-serial", f"file:{status}"),
        ]
        for index, cable in enumerate(cables):
            mac = bytes([0x52, index, *addresses[0].packed[-4:]]).hex(":")
            command += ["-netdev", f"stream,id=n{index},server=off,addr.type=fd,addr.str={cable}"]
            command += ["-device", f"virtio-net-pci,netdev=n{index},mac={mac},romfile="]
        with subprocess.Popen(command, pass_fds=cables) as qemu:
            try:
                qemu.wait()
            finally:
                qemu.terminate()
        if not status.exists() or not status.read_text().strip():
            raise GuestError(f"the guest stopped early (QEMU's status is {qemu.returncode})")
        return int(status.read_text())


def _slot(card: Path) -> list[str]:
    """Return QEMU's options for an IOMMU, and the card behind a root port of its own."""
    function = {
        "driver": "vfio-user-pci",
        "bus": "card_port",
        "x-msg-timeout": CARD_PATIENCE_MS,
        "socket": {"type": "unix", "path": str(card)},
    }
    return [
        *("-device", "intel-iommu,intremap=on,caching-mode=on"),
        *("-device", "pcie-root-port,id=card_port,chassis=1", "-device", json.dumps(function)),
    ]


def _bay(index: int, ssd: GuestSsd) -> list[str]:
    """Return QEMU's options for an SSD. Its root port shares a device with others, as on EPYC."""
    name, (device, function) = f"ssd{index}", divmod(index, FUNCTIONS)
    port = f"pcie-root-port,id={name}_port,chassis={2 + index},multifunction=on"
    disk = {"driver": "file", "node-name": name, "filename": ssd.image, "discard": "unmap"}
    sizes = dict.fromkeys(("logical_block_size", "physical_block_size"), ssd.block_size)
    nvme = {"driver": "nvme", "bus": f"{name}_port", "drive": name, "serial": ssd.serial, **sizes}
    return [
        *("-device", f"{port},addr={FIRST_BAY_DEVICE + device:x}.{function}"),
        *("-blockdev", json.dumps(disk), "-device", json.dumps(nvme)),
    ]


def _host_id(address: Interface) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_DNS, f"{address.ip}.guest.invalid")


def _connect(port: Path) -> socket.socket:
    cable = socket.socket(socket.AF_UNIX)
    try:
        cable.connect(str(port))
    except OSError as error:
        cable.close()
        raise GuestError(f"no virtual card listens at {port}: {error.strerror}") from error
    return cable


def _settings(tree: Path, ports: int, addresses: Sequence[Interface], script: Path | None) -> bytes:
    """Return the archive of the files that differ from one boot to the next."""
    # Without nodad, Linux could not use an IPv6 address for its first second or two.
    lines = (f"eth{i % ports} {a} {'nodad' * (a.version == 6)}\n" for i, a in enumerate(addresses))
    files = {
        "init": INIT.read_bytes(),
        "etc/addresses": "".join(lines).encode(),
        "etc/nvme/hostnqn": f"{host_nqn(addresses[0])}\n".encode(),
        "etc/nvme/hostid": f"{_host_id(addresses[0])}\n".encode(),
        **({"script": script.read_bytes()} if script else {}),
    }
    (tree / "etc/nvme").mkdir(parents=True)
    for name, content in files.items():
        (tree / name).write_bytes(content)
        (tree / name).chmod(0o755)
    return pack(tree)


def _kvm_works(image: Path) -> bool:
    """Boot the bare kernel under KVM: some nested hosts offer the device but cannot run it."""
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    failed = image / "kvm-failed"
    host_boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    if failed.exists() and failed.read_text() == host_boot:
        return False
    command = [QEMU, *MACHINE, "-accel", "kvm", "-kernel", str(image / "vmlinuz"), "-m", "256"]
    command += ["-append", "console=ttyS0 quiet panic=-1", "-serial", "stdio"]
    try:
        boot = subprocess.run(command, input=b"", capture_output=True, timeout=KVM_PROBE_SECONDS)
    except subprocess.TimeoutExpired:
        failed.write_text(host_boot)  # Spares later guests the wait.
        return False
    return b"Unable to mount root fs" in boot.stdout
