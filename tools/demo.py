"""Serve eight simulated SSDs to an unmodified Linux kernel, and check every step.

The regression runs the same steps, in tests/interop.
"""

import hashlib
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from guest_shell import BRIDGECTL, CommandError, GuestShell

SSDS = range(8)
NQN = "nqn.2025-01.org.example:ssd{}"
TARGET = "-t tcp -a 192.0.2.1 -s 4420"
KIB, MIB = 1 << 10, 1 << 20
TROUBLE = re.compile(r"timeout|timed out|error recovery|I/O error|reconnect|digest error", re.I)

FIO = (
    "fio --ioengine=libaio --direct=1 --rw=randwrite --iodepth=32 --verify=crc32c "
    "--verify_fatal=1 --verify_state_save=0 --group_reporting"
)
FIO_JOBS = (
    "--name=small --bsrange=512-16k --size=512k "
    "--name=medium --stonewall --bsrange=16k-192k --offset=1m --size=512k "
    "--name=large --stonewall --bs=1m --offset=2m --size=2m"
)


class DemoError(Exception):
    """A step did not give what it should."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise DemoError(problem)


class Demo:
    """A virtual card and a guest. `say` is given every command and what is worth showing."""

    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        self.folder = folder
        self.say = say
        self.guest: GuestShell

    def bridgectl(self, arguments: str) -> str:
        self.say(f"$ bridgectl {arguments}")
        command = [str(BRIDGECTL), f"--socket={self.folder}/bridged.sock", *arguments.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.returncode == 0, done.stderr)
        return done.stdout

    def run(self, command: str) -> str:
        self.say(f"guest# {command}")
        return self.guest.run(command)

    def connect(self, ssd: int, options: str = "") -> None:
        # The emulated CPU and the simulated card both need more than the default 5 s.
        self.run(f"nvme connect {TARGET} -n {NQN.format(ssd)} --keep-alive-tmo 30 {options}")

    def device(self, ssd: int, nsid: int = 1) -> str:
        """Wait for an SSD's block device, which appears some time after its connection."""
        name = self.guest.run(
            f"""cd $(dirname $(grep -lx {NQN.format(ssd)} /sys/class/nvme-subsystem/*/subsysnqn))
            for try in $(seq 600); do
              name=$(echo nvme*n{nsid})
              if [ -b "/dev/$name" ] && : <"/dev/$name"; then echo "$name"; exit; fi
              sleep 0.2
            done 2>/dev/null
            exit 1"""
        )
        return f"/dev/{name.strip()}"

    def image(self, ssd: int, offset: int, length: int) -> bytes:
        with (self.folder / f"ssd{ssd}.img").open("rb") as image:
            image.seek(offset)
            return image.read(length)

    def write_noise(self, ssd: int, offset: int, length: int) -> bytes:
        """Write random bytes from the guest, check that the image has them, and return them."""
        digest = self.run(
            f"head -c {length} /dev/urandom | tee /tmp/noise | sha256sum; "
            f"dd if=/tmp/noise of={self.device(ssd)} bs={length} seek={offset // length} "
            "oflag=direct conv=fsync status=none"
        )
        stored = self.image(ssd, offset, length)
        require(hashlib.sha256(stored).hexdigest() in digest, f"ssd{ssd}.img has other bytes")
        return stored


@contextmanager
def running(say: Callable[[str], None]) -> Iterator[Demo]:
    """Start the card, map every SSD, boot the guest; and leave nothing behind."""
    with tempfile.TemporaryDirectory(prefix="bridge-") as folder:
        demo = Demo(Path(folder), say)
        try:
            demo.bridgectl(f"sim up --dir {folder} --ssds {len(SSDS)} --ssd-size 256M")
            say(demo.bridgectl("ssd list"))
            demo.bridgectl("port set 0 --ip 192.0.2.1/24 --mtu 9000")
            with closing(GuestShell(demo.folder)) as demo.guest:
                hostnqn = demo.run("cat /etc/nvme/hostnqn").strip()
                for ssd in SSDS:
                    demo.bridgectl(f"map ssd{ssd} --nqn {NQN.format(ssd)} --to {hostnqn}")
                yield demo
        finally:
            demo.bridgectl(f"sim down --dir {folder}")
            for log in sorted(demo.folder.glob("*.log")):
                lines = [line for line in log.read_text().splitlines() if " INFO " not in line]
                if lines:
                    say("\n".join([f"{log.name}:", *lines]))


def discover(demo: Demo) -> None:
    found = re.findall(r"subnqn: +(\S+)", demo.run(f"nvme discover {TARGET}"))
    require(found == [NQN.format(ssd) for ssd in SSDS], f"discovery shows {found}")


def connect(demo: Demo) -> None:
    for ssd in SSDS:
        demo.connect(ssd)
    devices = [demo.device(ssd) for ssd in SSDS]
    listing = demo.run("nvme list")
    demo.say(listing)
    require(all(device in listing for device in devices), "nvme list lacks a device")


def fill_images(demo: Demo) -> None:
    for ssd in SSDS:
        demo.write_noise(ssd, 16 * MIB, 64 * KIB)


def file_system(demo: Demo) -> None:
    device = demo.device(4)
    demo.run(f"mkfs.ext4 -q {device} && mount -t ext4 {device} /mnt")
    demo.run("head -c 500000 /dev/urandom >/tmp/file && cp /tmp/file /mnt && umount /mnt")
    demo.run(f"mount -t ext4 {device} /mnt && cmp /tmp/file /mnt/file && umount /mnt")


def _clears_middle(demo: Demo, ssd: int, command: str) -> None:
    before = demo.write_noise(ssd, 0, 48 * KIB)
    demo.run(command.format(demo.device(ssd)))
    expected = before[: 16 * KIB] + bytes(16 * KIB) + before[32 * KIB :]
    require(demo.image(ssd, 0, 48 * KIB) == expected, "not just the range was cleared")


def discard(demo: Demo) -> None:
    _clears_middle(demo, 5, "blkdiscard -o 16384 -l 16384 {}")


def write_zeroes(demo: Demo) -> None:
    _clears_middle(demo, 6, "nvme write-zeroes {} --start-block 32 --block-count 31")


def reset(demo: Demo) -> None:
    subsystem = f"/sys/block/{Path(demo.device(7)).name}/device"
    controller = demo.guest.run(f"ls {subsystem} | grep -x 'nvme[0-9]*'").strip()
    demo.run(f"nvme reset /dev/{controller}")
    demo.write_noise(7, 0, 64 * KIB)


def disconnect(demo: Demo) -> None:
    demo.run("nvme disconnect-all")
    require("/dev/nvme" not in demo.run("nvme list"), "a device is left")


def fio(demo: Demo, ssd: int, mtu: int, digests: bool) -> None:
    demo.run(f"ip link set eth0 mtu {mtu}")
    demo.bridgectl(f"port set 0 --mtu {mtu}")
    demo.connect(ssd, "--hdr-digest --data-digest" if digests else "")
    demo.run(f"{FIO} --filename={demo.device(ssd)} {FIO_JOBS}")
    demo.run(f"nvme disconnect -n {NQN.format(ssd)}")


def kernel_log(demo: Demo) -> None:
    trouble = [line for line in demo.run("dmesg").splitlines() if TROUBLE.search(line)]
    require(not trouble, "\n".join(trouble))


STEPS: dict[str, Callable[[Demo], None]] = {
    "discovery shows 8 subsystems": discover,
    "connect gives 8 block devices": connect,
    "written bytes are in the 8 image files": fill_images,
    "ext4: mkfs, mount, write, remount, compare": file_system,
    "discard": discard,
    "write zeroes": write_zeroes,
    "controller reset": reset,
    "disconnect": disconnect,
    "fio verifies 512 B to 1 MiB at MTU 1500": partial(fio, ssd=0, mtu=1500, digests=False),
    "fio at MTU 1500 with digests": partial(fio, ssd=1, mtu=1500, digests=True),
    "fio at MTU 9000": partial(fio, ssd=2, mtu=9000, digests=False),
    "fio at MTU 9000 with digests": partial(fio, ssd=3, mtu=9000, digests=True),
    "no time-out or error recovery in the kernel log": kernel_log,
}


def main() -> int:
    """Run every step and print a summary."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = []
    try:
        with running(partial(print, flush=True)) as demo:
            for title, step in STEPS.items():
                print(f"\n== {title}")
                step(demo)
                passed.append(title)
    except (DemoError, CommandError) as error:
        print(f"\nThe demo failed: {error}", file=sys.stderr)
        return 1
    finally:
        print("\nLinux over NVMe/TCP, against the simulated card:")
        for title in STEPS:
            print(f"  {'passed ' if title in passed else 'NOT MET'}  {title}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
