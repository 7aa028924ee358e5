"""A virtual card and its daemon, driven through the real bridgectl."""

import json
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from nvbridge.api import rpc
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from nvbridge.hw.registers import Registers

from .forked import bridgectl
from .network import PATIENCE_SECONDS, FrameSocket, Nic

BRIDGECTL = Path(sys.executable).with_name("bridgectl")
SUBSYSTEM = "nqn.2025-01.org.example:disk"


class Bridge:
    """A context manager. `options` go to `sim up`; port 0 is 192.0.2.1/24 with MTU 9000."""

    def __init__(self, *options):
        self._options = options
        # Not pytest's folder, whose path can be too long for a socket.
        self._temporary = tempfile.TemporaryDirectory(prefix="bridge-")
        self._nics = []
        self.folder = Path(self._temporary.name)

    def __enter__(self):
        self.up()
        self.ctl("port", "set", 0, "--ip", "192.0.2.1/24", "--mtu", 9000)
        return self

    def __exit__(self, *_):
        try:
            self.unplug()
        finally:
            self.down()
        logs = "".join(path.read_text() for path in sorted(self.folder.glob("*.log")))
        self._temporary.cleanup()
        print(logs)  # pytest shows this when a test has failed.
        assert "Traceback" not in logs

    def up(self):
        bridgectl("sim", "up", "--dir", self.folder, *self._options)

    def down(self):
        bridgectl("sim", "down", "--dir", self.folder)

    def ctl(self, *arguments, check=True):
        return bridgectl("--socket", self.folder / "bridged.sock", *arguments, check=check)

    def call(self, method, **params):
        """Ask the daemon directly, which is quicker than starting bridgectl."""
        return rpc.call(self.folder / "bridged.sock", method, **params)

    def map(self, device="ssd0", nqn=SUBSYSTEM, **request):
        return self.call("map", device=device, nqn=nqn, any_host="hosts" not in request, **request)

    def start_afresh(self):
        """Leave no subsystem, no volume, and no data that belongs to a host."""
        self.call("clear")
        for volume in self.call("volume_list"):
            self.call("volume_del", name=volume["name"])
        served = {
            x["device"]["serial"] for x in self.call("config_get")["config"]["ledger"]["served"]
        }
        for ssd in self.call("ssd_list"):
            if ssd["serial"] in served and not ssd["problem"]:
                name = self.map(ssd["name"], erase=True)["volume"]
                self.call("clear")
                self.call("volume_del", name=name, erase=True)
        self.settles(lambda: all(job["problem"] for job in self.call("erasure_list")))

    def listing(self, noun):
        return json.loads(self.ctl(noun, "list", "--json").stdout)

    def daemon_pid(self):
        return int((self.folder / "bridged.pid").read_text())

    def nic(self, ip="192.0.2.2", port=0, **options):
        self._nics.append(Nic(FrameSocket(self.folder / f"port{port}.sock"), ip, **options))
        return self._nics[-1]

    def unplug(self):
        """Reset every connection and remove the hosts."""
        while self._nics:
            nic = self._nics.pop()
            with closing(nic.cable):
                for connection in nic.endpoints():
                    connection.reset()

    def image(self, ssd, offset, length):
        with (self.folder / f"ssd{ssd}.img").open("rb") as image:
            image.seek(offset)
            return image.read(length)

    def bus(self):
        return closing(VirtualCardBus(self.folder / "card.sock"))

    def cached_bytes(self, ssd):
        with self.bus() as bus:
            return bus.command("caches")["bytes"][ssd]

    def settles(self, condition):
        """Wait for something that the bridge does in its own time."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "the bridge never got there"
            time.sleep(0.05)

    def log(self):
        return (self.folder / "bridged.log").read_text()

    def read_register(self, pick):
        """Read the register that `pick` takes from the register map."""
        with self.bus() as bus:
            return pick(Registers(bus)).read()
