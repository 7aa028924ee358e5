"""The steps of `bridgectl program`, on a made-up machine, JTAG cable and service manager."""

import signal
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from typer.testing import CliRunner

from nvbridge.base.errors import BridgeError
from nvbridge.hw import registers
from nvbridge.hw.bus import AllOnesError, hotplug, slots, vfio
from nvbridge.hw.registers.target import QueueState
from nvbridge_tools.cli import root
from nvbridge_tools.cli.programming import command, daemon
from support.bitstreams import bit_file
from sysfs import CARD, OTHER, Machine

OLD_BUILD, NEW_BUILD = 0x01D, 0xB01D1D00
HOST = "nqn.2025-01.org.example:host"
BIND = ["driver_override", "drivers_probe"]
OFF_AND_ON = ["unbind", "driver_override", "remove", "load", "rescan", *BIND]

# A root port with SERR# Enable, a first capability of another kind, and all error reporting on.
ROOT_PORT = "0000:00:1c.0"
PORT = {0x04: 0x07, 0x05: 0x01, 0x34: 0x40, 0x40: 0x01, 0x41: 0x50, 0x50: 0x10, 0x58: 0x0F}
QUIET_PORT = PORT | {0x05: 0x00, 0x58: 0x0B}

DAEMON = """
import asyncio, pathlib, sys
from nvbridge.api.server import Server, listening
from nvbridge.base.interleaving import Interleaving
held = open(sys.argv[2])
rows = [{"host": host or None} for host in sys.argv[3:]]
async def serve():
    server = Server({"connection_list": lambda _: rows}, Interleaving())
    with listening(pathlib.Path(sys.argv[1])) as listener, server.serving(listener):
        print(flush=True)
        await asyncio.Event().wait()
asyncio.run(serve())
"""


class Bench(Machine):
    """`writes` also gets what is asked of the JTAG loader and of systemd; `fails` names a step."""

    def __init__(self, root, monkeypatch, socket):
        super().__init__(root, monkeypatch)
        self.socket, self.daemon, self.unit = socket, None, {}
        self.writes_before_shutdown = None
        self.fails, self.error = None, BridgeError("it broke")
        self.build, self.queue_state, self.port_while_loading = OLD_BUILD, QueueState.OFF, None
        self.port_config = self.add(ROOT_PORT, group=None, ids=(0x8086, 1)) / "config"
        self.add(driver="vfio-pci", under=ROOT_PORT)
        self.port_config.write_bytes(bytes(PORT.get(at, 0) for at in range(256)))
        (root / "bridge.bit").write_bytes(bit_file())
        monkeypatch.setattr(hotplug, "RESCAN_SECONDS", 0)
        monkeypatch.setattr(command, "find_loader", lambda *_: self)
        monkeypatch.setattr(vfio, "open_card", self.open_card)
        monkeypatch.setattr(command.shutdown, "without_daemon", self.shut_down)
        monkeypatch.setattr(daemon, "PROCESSES", root / "proc")
        monkeypatch.setattr(daemon, "_systemctl", self.systemctl)
        monkeypatch.setattr(daemon.shutil, "which", lambda name, **_: name == "systemctl")

    def step(self, name):
        if name == self.fails:
            raise self.error

    def write(self, path, text):
        self.step(path.name)
        super().write(path, text)
        if path.name == "rescan" and self.fails != "link":
            self.add(under=ROOT_PORT)

    def shut_down(self, *_):
        self.step("old design")
        self.writes_before_shutdown = list(self.writes)

    def detect(self):
        self.step("detect")

    def load(self, file, name="load"):
        self.step(name)
        self.writes.append(name)
        self.file, self.port_while_loading = file.name, self.port()
        self.build = self.build if self.fails == "wrong board" else NEW_BUILD

    def flash(self, file):
        self.load(file, name="flash")

    def systemctl(self, verb, *arguments):
        if verb == "show":
            return self.unit.get(arguments[1].removeprefix("--property="), "")
        self.step(verb)
        self.writes.append(f"{verb} {arguments[0]}")
        return ""

    def open_card(self, *_):
        card = registers.Registers(None)
        words = {
            card.mgmt.magic.address: registers.MAGIC,
            card.mgmt.version.address: registers.VERSION_MAJOR << 16,
            card.mgmt.build_id.address: self.build,
            card.mgmt.connections.address: 3,
            card.target.queue.address: self.queue_state,
        }
        if self.build == OLD_BUILD:
            self.step("old design")
        return nullcontext(MagicMock(read=words.get))

    def port(self):
        return {at: byte for at, byte in enumerate(self.port_config.read_bytes()) if at in PORT}

    def start_daemon(self, *hosts, holds="vfio/7", cgroup="user.slice/session-1.scope"):
        words = [sys.executable, "-c", DAEMON, self.socket, self.root / holds, *hosts]
        self.daemon = subprocess.Popen(words, stdout=subprocess.PIPE)
        self.daemon.stdout.readline()
        process = self.root / f"proc/{self.daemon.pid}"
        process.mkdir(parents=True)
        (process / "fd").symlink_to(f"/proc/{self.daemon.pid}/fd")
        (process / "cgroup").write_text(f"0::/{cgroup}\n")
        (process / "cmdline").write_bytes(b"bridged\0--config\0my config\0")

    def start_service(self, *hosts):
        self.start_daemon(*hosts, cgroup="system.slice/bridged-a.service")
        self.unit = {"MainPID": str(self.daemon.pid)}

    def program(self, *options):
        words = ["--socket", str(self.socket), "program", str(self.root / "bridge.bit"), *options]
        result = CliRunner().invoke(root.app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def refuses(self, message, *options):
        with pytest.raises(BridgeError, match=f"(?s){message}.*has not been touched"):
            self.program(*options)
        assert not self.writes and (not self.daemon or self.daemon.poll() is None)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(prefix="bridge-") as short:
        yield (bench := Bench(tmp_path, monkeypatch, Path(short, "bridged.sock")))
        if bench.daemon:
            bench.daemon.kill()
            bench.daemon.communicate()


def test_a_service_is_stopped_and_started_round_the_load(bench):
    bench.start_service("")  # A connection that has not sent Connect is no host.
    said = bench.program()
    assert bench.writes == [
        "kill bridged-a.service",
        "stop bridged-a.service",
        *OFF_AND_ON,
        "start bridged-a.service",
    ]
    assert f"{CARD} runs build b01d1d00" in said and "served again" in said
    assert bench.file == "bridge.bit"
    assert (bench.port_while_loading, bench.port()) == (QUIET_PORT, PORT)


def test_without_a_daemon_the_ssds_are_shut_down_first(bench):
    bench.program()
    assert bench.writes_before_shutdown == [] and bench.writes == OFF_AND_ON


def test_a_card_that_serves_its_hosts_while_unbound_has_its_ssds_shut_down_too(bench):
    (slots.Slot(CARD).path / "driver").unlink()
    bench.program("--force")
    assert bench.writes_before_shutdown == BIND and bench.writes == [*BIND, *OFF_AND_ON]


@pytest.mark.parametrize("error", [BridgeError("it has no BAR0"), OSError(5, "I/O error")])
def test_a_card_that_cannot_be_opened_is_programmed_by_force(bench, error):
    bench.fails, bench.error = "old design", error
    said = bench.program("--force")
    assert f"That cannot be done: {error}" in said and "runs build b01d1d00" in said


def test_a_card_that_another_process_has_taken_meanwhile_is_left_alone(bench):
    bench.fails, bench.error = "old design", slots.Slot(CARD).in_use()
    bench.refuses("is in use", "--force")


def test_flash_replaces_the_load(bench):
    assert "power goes" not in bench.program("--flash")
    assert "flash" in bench.writes and "load" not in bench.writes


def test_a_daemon_that_is_no_service_is_ended_and_its_command_is_given(bench):
    bench.start_daemon(cgroup="system.slice/cron.service")
    bench.unit = {"MainPID": "1"}
    assert "start the daemon: bridged --config 'my config'" in bench.program()
    assert bench.daemon.poll() == -signal.SIGUSR1 and bench.writes == OFF_AND_ON


def test_a_blank_fpga_is_loaded_while_the_service_waits_for_it(bench):
    bench.remove(CARD)
    bench.unit = {"ActiveState": "activating"}
    bench.program("--card", CARD)
    assert bench.writes == [
        "kill bridged.service",
        "stop bridged.service",
        "load",
        "rescan",
        *BIND,
        "start bridged.service",
    ]


def test_a_card_that_reads_all_ones_is_programmed(bench):
    bench.fails, bench.error = "old design", AllOnesError()
    assert "runs build b01d1d00" in bench.program()


def test_a_file_without_a_user_id_is_loaded_unchecked(bench):
    (bench.root / "bridge.bit").write_bytes(bit_file(user_id="0XFFFFFFFF"))
    assert "b01d1d00; the file has no UserID" in bench.program()


def test_the_file_is_checked_first(bench):
    bench.start_service(HOST)
    (bench.root / "bridge.bit").write_bytes(bit_file()[:-1])
    with pytest.raises(BridgeError, match="is truncated"):
        bench.program()


def test_hosts_of_a_daemon_need_force(bench):
    bench.start_service(HOST, HOST)
    bench.refuses(rf"hosts are connected \({HOST}\).*--force")
    assert "served again" in bench.program("--force")


def test_hosts_that_outlive_their_daemon_need_force(bench):
    bench.queue_state = QueueState.IO
    bench.refuses("connected to 3 queues.*--force")
    assert "runs build" in bench.program("--force")


def test_a_daemon_of_another_card_is_left_alone(bench):
    bench.start_daemon(holds="bridge.bit")
    bench.refuses("serves a virtual card", "--force")


def test_one_of_several_cards_needs_its_address_and_its_cable(bench):
    bench.add(OTHER, group=8)
    bench.refuses("name one of")
    bench.refuses("--cable", "--card", CARD)
    bench.refuses("no card at 0000:09:00.0", "--card", "09:00.0", "--cable", "A1")
    assert f"{CARD} runs build" in bench.program("--card", CARD, "--cable", "A1")


def test_a_corundum_nic_is_refused(bench):
    bench.remove(CARD)
    bench.add(OTHER, group=8, driver="mqnic", ids=(0x1234, 0x1001))
    for card in ((), ("--card", OTHER), ("--card", "/dev/mqnic0")):
        bench.refuses("Corundum NIC.*mqnic-fw", "--force", *card)


def test_an_fpga_with_another_design_is_not_pulled_from_under_its_driver(bench):
    bench.remove(CARD)
    bench.add(OTHER, group=8, driver="xdma", ids=(0x10EE, 0x903F))
    bench.refuses(f"{OTHER} may be this FPGA.*--card {OTHER}")
    bench.refuses("would vanish under its driver, xdma", "--card", OTHER, "--force")
    assert f"{CARD} runs build" in bench.program("--force")
    assert slots.Slot(OTHER).driver == "xdma"


def test_a_factory_design_leaves_the_bus_with_its_ports_errors_masked(bench):
    bench.remove(CARD)
    second = CARD.replace(".0", ".1")
    bench.add(ids=(0x10EE, 0x505C), under=ROOT_PORT)
    bench.add(second, group=8, driver="xocl", ids=(0x10EE, 0x505D), under=ROOT_PORT)
    bench.add(OTHER, group=9, ids=(0x10EE, 0x505C))
    bench.refuses(f"{second} would vanish under its driver, xocl", "--card", CARD)
    (slots.Slot(second).path / "driver").unlink()
    assert f"{CARD} runs build" in bench.program("--card", CARD)
    assert bench.writes == [*["driver_override", "remove"] * 2, "load", "rescan", *BIND]
    assert (bench.port_while_loading, bench.port()) == (QUIET_PORT, PORT)
    assert slots.Slot(OTHER).path.exists()


def test_another_makers_device_is_not_taken_for_the_fpga(bench):
    bench.remove(CARD)
    bench.add(OTHER, group=8, ids=(0x144D, 0xA808))
    bench.refuses("no card at", "--card", OTHER, "--force")


def test_nothing_is_stopped_without_a_cable_or_root(bench):
    bench.start_service()
    bench.fails = "detect"
    bench.refuses("it broke")
    (bench.root / "pci/rescan").unlink()  # Root could write it, whatever its mode.
    bench.refuses("use sudo")


@pytest.mark.parametrize(
    ("step", "options", "state"),
    [
        ("stop", (), "has not been touched"),
        ("remove", (), "has not been touched.*card bind"),
        ("load", (), "off the PCI bus, and its FPGA may be blank.*run this command again"),
        ("flash", ("--flash",), "flash may be partly written.*run this command again"),
        ("link", (), "no card appeared.*FPGA is loaded, but .* off the PCI bus. Reboot"),
        ("link", ("--flash",), "no card appeared.*flash is written.*Master SPI"),
        ("drivers_probe", (), f"on the bus as {CARD}, but its build is unchecked"),
        ("wrong board", (), "reports build 0000001d, not build b01d1d00.*JTAG cable"),
        ("start", (), "programmed and bound, but serves nothing.*journalctl -u bridged-a"),
    ],
)
def test_a_failure_says_what_it_leaves_and_how_to_serve_again(bench, step, options, state):
    bench.start_service()
    bench.fails = step
    with pytest.raises(BridgeError, match=f"(?s){state}.*systemctl start bridged-a.service"):
        bench.program(*options)
    assert bench.port() == PORT and "start bridged-a.service" not in bench.writes


def test_an_interrupted_load_says_so_and_can_be_run_again(bench):
    bench.fails, bench.error = "load", KeyboardInterrupt()
    with pytest.raises(BridgeError, match=r"(?s)interrupted.*may be blank"):
        bench.program()
    bench.fails = None
    assert "runs build b01d1d00" in bench.program()
