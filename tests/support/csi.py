"""The CSI driver: its controller before two virtual cards, and its node plugin in the guest."""

import json
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from guest_shell import GuestShell
from rtl_sources import ROOT

from . import dhchap
from .bridge import Bridge
from .remote import PASSWORD, certificate, free_port, private

MIB = 1 << 20
DRIVER, CLUSTER = "csi.nvmeof-bridge", "main"
ZONE = f"{DRIVER}/zone"
SECRET = {"key": dhchap.key(1, transform=1), "ctrlKey": dhchap.key(2, transform=1)}
# By bridge, the address of each port. The guest has the next one.
ADDRESSES = {"east": ("192.0.2.1/24", "198.51.100.1/24"), "west": ("203.0.113.1/25",)}


class CsiError(Exception):
    """Its text starts with the gRPC code."""


def program(name):
    path = ROOT / "build" / ("bin" if name == "nvbridge-csi" else "kubernetes") / name
    assert path.exists(), f"{path} is missing; run `make kubernetes`"
    return path


def node_id(name):
    return f"nqn.2025-01.nvmeof-bridge.csi:{CLUSTER}:node:{name}"


def capability(kind="ext4", mode="SINGLE_NODE_MULTI_WRITER"):
    access = {"block": {}} if kind == "block" else {"mount": {"fs_type": kind}}
    return {"access_mode": {"mode": mode}, **access}


def refused(text):
    return pytest.raises(CsiError, match=text)


def _response(output):
    outcome = json.loads(output)
    if outcome["code"] != "OK":
        raise CsiError(f"{outcome['code']}: {outcome['message']}")
    return outcome["response"]


@contextmanager
def running(log, *command, **options):
    """Run a server for a while. pytest shows the end of its log when a test has failed."""
    with log.open("a") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(f"{log.name}:", *log.read_text().splitlines()[-30:], sep="\n")


class Fleet(ExitStack):
    """Bridge east is in the zone rack1, and west in rack1 and rack2. Each has two claimed SSDs."""

    def __init__(self, with_tls=(), **ssd_sizes):
        super().__init__()
        self._with_tls = with_tls
        self._ssd_sizes, self._controller = ssd_sizes, ExitStack()
        self.bridges, self.settings = {}, {}

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="csi-")))
            self.socket = self.folder / "controller.sock"
            self._start_bridge("east", ["rack1"])
            self._start_bridge("west", ["rack1", "rack2"])
            self.push(self._controller)
            self.restart()
            undo.pop_all()
        return self

    def _start_bridge(self, name, zones):
        (self.folder / name).mkdir()
        cert, key = certificate(self.folder / name)
        url = f"https://127.0.0.1:{free_port()}"
        users = private(self.folder / name / "users", f"csi:{PASSWORD}\n")
        remote = {"LISTEN": url, "CREDENTIALS": users, "TLS_CERT": cert, "TLS_KEY": key}
        ssds = "--ssds", 2, "--ssd-size", self._ssd_sizes[name], "--ssd-model", "instant"
        bridge = Bridge(*ssds, *["--tls"] * (name in self._with_tls))
        with pytest.MonkeyPatch.context() as patch:
            for variable, value in remote.items():
                patch.setenv(f"BRIDGED_{variable}", str(value))
            self.bridges[name] = self.enter_context(bridge)
        for port, address in enumerate(ADDRESSES[name]):
            bridge.call("port_set", port=port, ips=[address], mtu=9000)
        for ssd in ("ssd0", "ssd1"):
            bridge.call("ssd_claim", ssd=ssd)
        files = {"credentials": f"{name}/users", "caFile": f"{name}/{cert.name}"}
        self.settings[name] = {"name": name, "url": url, "zones": zones, **files}

    def restart(self, **changes):
        """Kill the controller, and start one with some settings of some bridges changed."""
        self._controller.close()
        entries = [each | changes.get(name, {}) for name, each in self.settings.items()]
        (file := self.folder / "bridges.json").write_text(json.dumps(entries))
        options = f"--endpoint=unix://{self.socket}", f"--cluster={CLUSTER}", f"--bridges={file}"
        command = program("nvbridge-csi"), "controller", *options
        self._controller.enter_context(running(self.folder / "controller.log", *command))

    def call(self, method, **request):
        command = [program("csi-call"), self.socket, f"Controller.{method}", json.dumps(request)]
        return _response(subprocess.check_output(command))

    def create(self, name, mib, kind="ext4", **request):
        """Return the volume's ID."""
        asked = {"capacity_range": {"required_bytes": mib * MIB}}
        asked["volume_capabilities"] = [capability(kind)]
        return self.call("CreateVolume", name=name, **asked | request)["volume"]["volume_id"]

    def publish(self, volume, node, **request):
        """Return the publish context."""
        asked = {"volume_id": volume, "node_id": node_id(node), "secrets": SECRET}
        asked["volume_capability"] = capability()
        return self.call("ControllerPublishVolume", **asked | request)["publish_context"]

    def unpublish(self, volume, node):
        self.call("ControllerUnpublishVolume", volume_id=volume, node_id=node_id(node))

    def grow(self, volume, mib):
        wanted = {"required_bytes": mib * MIB}
        return self.call("ControllerExpandVolume", volume_id=volume, capacity_range=wanted)

    def on_bridge(self, volume):
        """Return what its bridge says of a volume."""
        bridge, name, _ = volume.split("/")
        return self.bridges[bridge].call("volume_list", name=name)[0]

    def listing(self, method):
        return [row for each in self.bridges.values() for row in each.call(method)]

    def key_files(self):
        return [x for each in self.bridges.values() for x in each.folder.glob("*.keys/*")]

    def start_afresh(self):
        for bridge in self.bridges.values():
            bridge.unplug()
            bridge.start_afresh()


class Node:
    """The guest, cabled to every port of the fleet, and then to the sockets in `more_cables`."""

    NAME, SOCKET = "worker", "/run/node.sock"

    def __init__(self, fleet, programs=(), more_cables=None):
        folder = fleet.folder / "guest"
        (folder / "root/usr/local/bin").mkdir(parents=True)
        for name in ("nvbridge-csi", "csi-call", *programs):
            shutil.copy(program(name), folder / "root/usr/local/bin")
        cables = {
            address.replace(".1/", ".2/"): fleet.bridges[name].folder / f"port{port}.sock"
            for name, addresses in ADDRESSES.items()
            for port, address in enumerate(addresses)
        }
        options = [f"--files={folder / 'root'}"]
        for port, (address, socket) in enumerate((cables | (more_cables or {})).items()):
            (folder / f"port{port}.sock").symlink_to(socket)
            options += [f"--port={port}", f"--ip={address}"]
        self._shell = GuestShell(folder, *options)

    def close(self):
        with closing(self._shell):
            print(self.run("tail -n 40 /run/node.log; dmesg | tail -n 40"))

    def run(self, command):
        """A program in /run/first takes the place of the real one, also for the plugin."""
        return self._shell.run(f"PATH=/run/first:/usr/local/bin:$PATH; {command}")

    def start(self, *options):
        """Start the plugin, after killing any earlier one."""
        # The emulated CPU and the simulated card both need more than the default Keep Alive.
        self.run(
            f"""if [ -e /run/node.pid ]; then kill -9 $(</run/node.pid) 2>&- || :; else
              # Linux patches its own code after its first TCP packet, which is safe only in quiet.
              (: </dev/tcp/127.0.0.1/1) 2>&- || :
              modprobe -a ext4 xfs crc32c_generic
              mkdir /run/first
            fi
            nvbridge-csi node --endpoint=unix://{self.SOCKET} --cluster={CLUSTER} \
              --node={self.NAME} --zone=rack2=10.0.0.0/8 --zone=rack1=192.0.2.0/24 \
              --state-dir=/state --keep-alive=30s {" ".join(options)} &>>/run/node.log &
            echo $! >/run/node.pid"""
        )

    def call(self, method, **request):
        text = shlex.quote(json.dumps(request))
        return _response(self.run(f"csi-call {self.SOCKET} Node.{method} {text}"))

    def paths(self):
        """Return the bridge's address of each of the kernel's controllers."""
        text = self.run("cat /sys/class/nvme/*/address 2>&- || :")
        return sorted(line.split(",")[0].removeprefix("traddr=") for line in text.splitlines())
