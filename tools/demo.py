"""Serve eight simulated SSDs to an unmodified Linux kernel over each transport, checking each step.

It runs TOUR, or with --all every one of STEPS; with --tls, those of TCP. The regression and the
soak run both, in tests/interop.
"""

import argparse
import hashlib
import json
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from ipaddress import ip_interface, ip_network
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

from guest_shell import BRIDGECTL, CommandError, GuestShell
from nvbridge.wire.nvme import DISCOVERY_NQN
from nvbridge_guest.qemu import host_nqn


class Route(NamedTuple):
    """How the guest reaches a listener. Its ethN is cabled to port N."""

    trtype: str  # As nvme-cli names it.
    port: int
    rdma_prtype: str = ""
    ip_version: int = 4

    @property
    def address(self) -> str:
        return str(NETWORKS[self.ip_version][self.port][1])


# By version of IP, and by port. The bridge has the first address, and the guest the second.
NETWORKS = {
    4: (ip_network("192.0.2.0/24"), ip_network("198.51.100.0/24")),
    6: (ip_network("2001:db8::/64"), ip_network("2001:db8:1::/64")),
}
# With a router, that has the second address, and the first of these. The guest has their second.
FAR_NETWORKS = {
    4: (ip_network("203.0.113.0/25"), ip_network("203.0.113.128/25")),
    6: (ip_network("2001:db8:f0::/64"), ip_network("2001:db8:f1::/64")),
}
FAR_MTU = 1400
# Linux picks the RDMA device by interface, so rxe and siw need one each.
TRANSPORTS = {
    "tcp": Route("tcp", 0),
    "roce": Route("rdma", 0, "roce-v2"),
    "iwarp": Route("rdma", 1, "iwarp"),
}
SSDS = range(8)
NQN = "nqn.2025-01.org.example:ssd{}"
GUEST_PSK_FILE = "/etc/nvme/tls.key"
RDMA_MTUS = (1500, 5000, 9000)
KIB, MIB = 1 << 10, 1 << 20
TROUBLE = re.compile(
    r"timeout|timed out|error recovery|I/O error|reconnect|digest error|failed with status"
    r"|siw: (?!loading out-of-tree|module verification)",
    re.I,
)

FIO = (
    "fio --ioengine=libaio --direct=1 --rw=randwrite --iodepth=32 --verify=crc32c "
    "--verify_fatal=1 --verify_state_save=0 --group_reporting"
)


def fio_jobs(medium_mib: int = 6, large_mib: int = 32) -> str:
    """At the default lengths, each job fills the queue."""
    return (
        "--name=small --bsrange=512-16k --size=512k "
        f"--name=medium --stonewall --bsrange=16k-192k --offset=1m --size={medium_mib}m "
        f"--name=large --stonewall --bs=1m --offset=7m --size={large_mib}m"
    )


class DemoError(Exception):
    """A step did not give what it should."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise DemoError(problem)


class Demo:
    """A virtual card and a guest. `say` is given every command and what is worth showing."""

    def __init__(self, folder: Path, say: Callable[[str], None], ip_version: int = 4) -> None:
        self.folder = folder
        self.say = say
        self.routes = {name: x._replace(ip_version=ip_version) for name, x in TRANSPORTS.items()}
        self.route = self.routes["tcp"]  # Of the connections to come.
        self.fio_jobs = fio_jobs()
        self.guest: GuestShell
        self.is_routed = False
        self.psk_file: Path | None = None  # With one, every connection uses TLS.

    @property
    def listener(self) -> str:
        tls = " --tls" if self.psk_file else ""
        return f"-t {self.route.trtype} -a {self.route.address} -s 4420{tls}"

    @property
    def target(self) -> str:
        key = f' --tls-key "$(<{GUEST_PSK_FILE})"' if self.psk_file else ""
        return self.listener + key

    def bridgectl(self, arguments: str) -> str:
        self.say(f"$ bridgectl {arguments}")
        command = [str(BRIDGECTL), f"--socket={self.folder}/bridged.sock", *arguments.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        require(done.returncode == 0, done.stderr)
        return done.stdout

    def run(self, command: str) -> str:
        self.say(f"guest# {command}")
        return self.guest.run(command)

    def serve(self, ssd: int, hostnqn: str) -> None:
        nqn = NQN.format(ssd)
        self.bridgectl(f"map ssd{ssd} --nqn {nqn} --to {hostnqn}")
        self.bridgectl(f"listener add {nqn} -t iwarp --port {TRANSPORTS['iwarp'].port}")

    def use_tls(self, hostnqn: str) -> None:
        """Have the guest make a key, and give it to each subsystem."""
        self.psk_file = self.folder / "tls.key"
        self.psk_file.touch(mode=0o600)
        self.psk_file.write_text(self.run(f"nvme gen-tls-key --hmac 1 | tee {GUEST_PSK_FILE}"))
        for ssd in SSDS:
            self.bridgectl(f"host set {NQN.format(ssd)} {hostnqn} --psk-file {self.psk_file}")

    def connect(self, ssd: int, options: str = "") -> None:
        # The emulated CPU and the simulated card both need more than the default 5 s.
        self.run(f"nvme connect {self.target} -n {NQN.format(ssd)} --keep-alive-tmo 30 {options}")

    def device(self, ssd: int, nsid: int = 1) -> str:
        """Wait for an SSD's block device, which appears some time after its connection."""
        # Starting a program is slow on the emulated CPU, so this keeps to the shell's builtins.
        name = self.guest.run(
            f"""for subsystem in /sys/class/nvme-subsystem/*; do
              read -r nqn <$subsystem/subsysnqn
              if [ "$nqn" = {NQN.format(ssd)} ]; then cd $subsystem; fi
            done
            for try in {{1..600}}; do
              for name in nvme*n{nsid}; do :; done
              if [ -b "/dev/$name" ] && : <"/dev/$name"; then echo "$name"; exit; fi
              sleep 0.2
            done 2>/dev/null
            exit 1"""
        )
        return f"/dev/{name.strip()}"

    def controller(self, ssd: int) -> str:
        """Return the character device of an SSD's controller on the current route."""
        wanted = f"{NQN.format(ssd)} {self.route.trtype} traddr={self.route.address}"
        name = self.guest.run(
            f"""cd /sys/class/nvme
            for name in *; do
              read -r nqn <$name/subsysnqn; read -r kind <$name/transport
              IFS=, read -r address _ <$name/address
              if [ "$nqn $kind $address" = "{wanted}" ]; then echo $name; fi
            done"""
        )
        return f"/dev/{name.strip()}"

    def set_mtu(self, mtu: int) -> None:
        self.run(f"ip {'-n router ' * self.is_routed}link set eth{self.route.port} mtu {mtu}")
        self.bridgectl(f"port set {self.route.port} --mtu {mtu}")

    def add_router(self) -> None:
        """Give the guest's cables to a router in a network namespace, and the guest narrower ones.

        The guest still offers an MSS for jumbo frames, so only the router can tell the bridge.
        """
        version, self.is_routed = self.route.ip_version, True
        flag = "nodad" * (version == 6)
        self.run(
            "modprobe veth; ip netns add router; ip netns exec router sh -c "
            "'cd /proc/sys/net; echo 1 | tee ipv4/ip_forward ipv6/conf/all/forwarding'"
        )
        for port, (near, far) in enumerate(
            zip(NETWORKS[version], FAR_NETWORKS[version], strict=True)
        ):
            link, peer = f"eth{port}", f"far{port}"
            commands = (
                f"link set {link} netns router",
                f"link add {link} mtu {FAR_MTU} type veth peer {peer} mtu {FAR_MTU} netns router",
                f"-n router address add {near[2]}/{near.prefixlen} dev {link} {flag}",
                f"-n router address add {far[1]}/{far.prefixlen} dev {peer} {flag}",
                f"address add {far[2]}/{far.prefixlen} dev {link} {flag}",
                *(f"-n router link set {each} up" for each in (link, peer)),
                f"link set {link} up",
                f"route add {near} via {far[1]} advmss 8940",
            )
            self.run("; ".join(f"ip {each}" for each in commands))
            self.bridgectl(f"port set {port} --gateway {near[2]}")
            self.run(f"until ping -c 1 -W 5 {near[1]}; do ((++tries < 20)); done")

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
def running(
    say: Callable[[str], None],
    cable: Callable[[Path], AbstractContextManager[Path]] = nullcontext,
    attach: str = "root",
    ip_version: int = 4,
    router: bool = False,
    tls: bool = False,
) -> Iterator[Demo]:
    """Start the card, map every SSD, boot the guest; and leave nothing behind.

    `cable` turns the card's folder into the one in which the guest finds its ports.
    """
    with tempfile.TemporaryDirectory(prefix="bridge-") as folder:
        demo = Demo(Path(folder), say, ip_version)
        try:
            ssds = f"--ssds {len(SSDS)} --ssd-size 256M --attach {attach}"
            demo.bridgectl(f"sim up --dir {folder} {ssds}{' --tls' * tls}")
            say(demo.bridgectl("ssd list"))
            guest_options = []
            for port, network in enumerate(NETWORKS[ip_version]):
                demo.bridgectl(f"port set {port} --ip {network[1]}/{network.prefixlen} --mtu 9000")
                guest_options += [f"--port={port}", f"--ip={network[2]}/{network.prefixlen}"]
            with (
                cable(demo.folder) as ports,
                closing(GuestShell(ports, *guest_options)) as demo.guest,
            ):
                hostnqn = host_nqn(ip_interface(NETWORKS[ip_version][0][2]))
                for ssd in SSDS:  # The guest boots meanwhile.
                    demo.serve(ssd, hostnqn)
                # Linux patches its own code after its first TCP packet of each family. Under QEMU,
                # a second CPU that is running that code can panic, so let it happen in quiet.
                demo.guest.run("for to in ::1 127.0.0.1; do (: </dev/tcp/$to/1) || :; done 2>&-")
                if router:
                    demo.add_router()
                if tls:
                    demo.use_tls(hostnqn)
                demo.run("modprobe -a rdma_rxe siw nvme-rdma")
                demo.run("rdma link add rxe0 type rxe netdev eth0")
                demo.run("rdma link add siw0 type siw netdev eth1")
                yield demo
        finally:
            demo.bridgectl(f"sim down --dir {folder}")
            for log in sorted(demo.folder.glob("*.log")):
                lines = [line for line in log.read_text().splitlines() if " INFO " not in line]
                if lines:
                    say("\n".join([f"{log.name}:", *lines]))


def first_write(demo: Demo) -> None:
    demo.connect(0)
    demo.write_noise(0, 0, 4 * KIB)
    demo.run(f"nvme disconnect -n {NQN.format(0)}")


def discover(demo: Demo) -> None:
    if demo.psk_file:  # Unlike `nvme connect`, it does not put the key into the keyring itself.
        names = f"--identity 1 --subsysnqn {DISCOVERY_NQN}"
        demo.run(f'nvme check-tls-key --insert {names} --keydata "$(<{GUEST_PSK_FILE})"')
    log = demo.run(f"nvme discover {demo.listener}")
    entry = r"trtype: +(\S+).*?subnqn: +(\S+)\s+traddr: +(\S+)"
    found = re.findall(entry, log, re.DOTALL)
    route = demo.route
    expected = [(route.trtype, NQN.format(ssd), route.address) for ssd in SSDS]
    require(found == expected, f"discovery shows {found}")
    families = set(re.findall(r"adrfam: +(\S+)", log))
    require(families == {f"ipv{route.ip_version}"}, f"discovery names the families {families}")
    kinds = re.findall(r"rdma_prtype: +(\S+)", log)
    expected_kinds = [route.rdma_prtype] * len(SSDS) if route.rdma_prtype else []
    require(kinds == expected_kinds, f"discovery names the kinds of RDMA {kinds}")
    secure = re.findall(r"treq: +required.*?sectype: +tls13", log, re.DOTALL)
    require(len(secure) == len(SSDS) * bool(demo.psk_file), f"{len(secure)} entries ask for TLS")


def connect(demo: Demo) -> None:
    for ssd in SSDS:
        demo.connect(ssd)
    devices = [demo.device(ssd) for ssd in SSDS]
    listing = demo.run("nvme list")
    demo.say(listing)
    require(all(device in listing for device in devices), "nvme list lacks a device")
    if demo.psk_file:
        ciphers = {each["cipher"] for each in json.loads(demo.bridgectl("connection list --json"))}
        require(ciphers == {"TLS_AES_128_GCM_SHA256"}, f"the connections have {ciphers}")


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
    demo.run(f"nvme reset {demo.controller(7)}")
    demo.write_noise(7, 0, 64 * KIB)


def disconnect(demo: Demo) -> None:
    demo.run("nvme disconnect-all")
    require("/dev/nvme" not in demo.run("nvme list"), "a device is left")


def fio(demo: Demo, ssd: int, mtu: int, digests: bool = False) -> None:
    demo.set_mtu(mtu)
    demo.connect(ssd, "--hdr-digest --data-digest" if digests else "")
    demo.run(f"{FIO} --filename={demo.device(ssd)} {demo.fio_jobs}")
    demo.run(f"nvme disconnect -n {NQN.format(ssd)}")


def short_fio(demo: Demo) -> None:
    demo.fio_jobs = "--name=mixed --bsrange=512-256k --size=1m"
    fio(demo, ssd=1, mtu=9000)


def share_namespace(demo: Demo, routes: Sequence[Route] = ()) -> None:
    """Linux would hide one path behind the other, so the commands go to each controller itself."""
    controllers = []
    for route in routes or demo.routes.values():
        demo.route = route
        demo.connect(0)
        controllers.append(demo.controller(0))
    for controller in controllers:  # It takes I/O commands once it has found its namespace.
        demo.guest.run(
            f"""for try in $(seq 600); do
              nvme flush {controller} -n 1 && exit; sleep 0.2
            done 2>/dev/null
            exit 1"""
        )
    parts = range(len(controllers))
    blocks = [f"-n 1 -s {128 * part} -c 127 -z 65536 -d /tmp/part{part}" for part in parts]
    demo.run("; ".join(f"head -c 65536 /dev/urandom >/tmp/part{part}" for part in parts))
    writes = (f"nvme write {controllers[part]} {blocks[part]} & pids+=($!)" for part in parts)
    demo.run("; ".join([*writes, "for pid in ${pids[@]}; do wait $pid; done"]))
    for writer, reader in permutations(parts, 2):
        demo.run(
            f"rm -f /tmp/*.read; nvme read {controllers[reader]} {blocks[writer]}.read; "
            f"cmp /tmp/part{writer}{{,.read}}"
        )
    disconnect(demo)


def kernel_log(demo: Demo) -> None:
    """Check what the kernel has logged since the last time."""
    trouble = [line for line in demo.run("dmesg -c").splitlines() if TROUBLE.search(line)]
    require(not trouble, "\n".join(trouble))


Step = Callable[[Demo], None]


def _over(transport: str, step: Step, demo: Demo) -> None:
    demo.route = demo.routes[transport]
    step(demo)


def _steps_over(transport: str, workloads: dict[str, Step]) -> dict[str, Step]:
    steps: dict[str, Step] = {
        "discovery shows 8 subsystems": discover,
        "connect gives 8 block devices": connect,
        "written bytes are in the 8 image files": fill_images,
        "ext4: mkfs, mount, write, remount, compare": file_system,
        "discard": discard,
        "write zeroes": write_zeroes,
        "controller reset": reset,
        "disconnect": disconnect,
        **workloads,
        "no time-out or error recovery in the kernel log": kernel_log,
    }
    return {
        f"{transport}: {title}": partial(_over, transport, step) for title, step in steps.items()
    }


_RDMA_WORKLOADS: dict[str, Step] = {
    f"fio verifies 512 B to 1 MiB at MTU {mtu}": partial(fio, ssd=ssd, mtu=mtu)
    for ssd, mtu in enumerate(RDMA_MTUS)
}
STEPS: dict[str, Step] = {
    **_steps_over(
        "tcp",
        {
            "fio verifies 512 B to 1 MiB at MTU 1500": partial(fio, ssd=0, mtu=1500),
            "fio at MTU 1500 with digests": partial(fio, ssd=1, mtu=1500, digests=True),
            "fio at MTU 9000": partial(fio, ssd=2, mtu=9000),
            "fio at MTU 9000 with digests": partial(fio, ssd=3, mtu=9000, digests=True),
        },
    ),
    **_steps_over("roce", _RDMA_WORKLOADS),
    **_steps_over("iwarp", _RDMA_WORKLOADS),
    "all: three controllers on one namespace read each other's writes": share_namespace,
    "all: no time-out or error recovery in the kernel log": kernel_log,
}


def _picked(*titles: str) -> dict[str, Step]:
    return {title: STEPS[title] for title in titles}


TOUR: dict[str, Step] = {
    "tcp: Linux connects, and its bytes are in the image file": partial(_over, "tcp", first_write),
    **_picked(
        "tcp: discovery shows 8 subsystems",
        "tcp: connect gives 8 block devices",
        "tcp: written bytes are in the 8 image files",
        "tcp: ext4: mkfs, mount, write, remount, compare",
        "tcp: disconnect",
    ),
    **{
        f"{name}: fio verifies 512 B to 256 KiB": partial(_over, name, short_fio)
        for name in TRANSPORTS
    },
    **_picked(*(title for title in STEPS if title.startswith("all: "))),
}


def over_tls(steps: dict[str, Step]) -> dict[str, Step]:
    """A host with a key for TLS cannot use RDMA."""
    own = {title: step for title, step in steps.items() if title.startswith("tcp: ")}
    return own | _picked("tcp: no time-out or error recovery in the kernel log")


def main() -> int:
    """Run the steps and print a summary."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attach", choices=("root", "peer"), default="root")
    parser.add_argument("--ipv6", action="store_true", help="give both ends only IPv6 addresses")
    parser.add_argument("--router", action="store_true", help=f"between them, with MTU {FAR_MTU}")
    parser.add_argument("--all", action="store_true", help="every step, at its full length")
    parser.add_argument("--tls", action="store_true", help="only NVMe/TCP, with TLS")
    options = parser.parse_args()
    steps = STEPS if options.all else TOUR
    if options.tls:
        steps = over_tls(steps)
    attach, ip_version = options.attach, 6 if options.ipv6 else 4
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    passed = []
    try:
        say = partial(print, flush=True)
        with running(say, nullcontext, attach, ip_version, options.router, options.tls) as demo:
            for title, step in steps.items():
                say(f"\n== {title}")
                step(demo)
                say("passed")
                passed.append(title)
    except (DemoError, CommandError) as error:
        print(f"\nThe demo failed: {error}", file=sys.stderr)
        return 1
    finally:
        transports = "NVMe/TCP with TLS" if options.tls else "NVMe/TCP, RoCEv2 and iWARP"
        transports += " on IPv6" * options.ipv6
        print(f"\nLinux over {transports}, against the simulated card:")
        for title in steps:
            print(f"  {'passed ' if title in passed else 'NOT MET'}  {title}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
