"""SSDs are shut down before a reset or a loss of power that is foreseen, and only then."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path
from unittest.mock import Mock

import pytest

from nvbridge.api import rpc
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from nvbridge.hw.bus.virtual_server import VirtualServer
from nvbridge.hw.cards import FixedCards
from nvbridge.hw.function import Reach
from nvbridge_tools import shutdown, systemd
from nvbridge_tools.sim.simulation import Simulation
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.lockstep import LockstepCard


@pytest.fixture(params=["root", "peer"])
def card(request):
    with LockstepCard(ssds=2, keeps=True, attach=request.param) as card:
        card.start_daemon()
        card.map("ssd0", SUBSYSTEM)
        yield card


def unsafe(card):
    return card.bus.command("caches")["unsafe_shutdowns"]


def test_a_reset_is_clean_and_a_loss_of_power_is_not(card):
    card.new_daemon()  # Without hosts, it resets the card.
    Controller(card.nic(), SUBSYSTEM).io_queue().ok(nvme.write(0, b"w" * 512))
    assert card.bus.command("caches")["bytes"] == [512, 0]
    card.config_path.with_name("config.json.journal").unlink()
    card.new_daemon(reset=True)
    assert unsafe(card) == [0, 0] and card.bus.command("caches")["bytes"] == [0, 0]
    card.fault("power-loss", 1)
    card.settles(lambda: card.bridge.ssds[1].resets)
    assert [card.finish(ssd.read_smart()).unsafe_shutdowns[0] for ssd in card.bridge.ssds] == [0, 1]


def test_no_acknowledged_write_is_lost_and_the_rest_wait_for_the_next_daemon(card):
    io, submitted = Controller(card.nic(), SUBSYSTEM).io_queue(), card.core.registers.ssd.submitted
    before = submitted.read()
    early = [io.submit(nvme.write(n, bytes([n + 1]) * 512)) for n in range(8)]
    while submitted.read() < before + len(early):
        card.bus.sleep_us(1)
    assert not card.image(0, 7 * 512, 1)[0], "the SSD has yet to carry it out"
    assert card.bridge.shut_down_ssds() == {"ssd0": None, "ssd1": None}
    with card.daemon_stopped():
        assert [io.wait(cid).status for cid in early] == [nvme.SUCCESS] * 8
        late = io.submit(nvme.write(8, b"l" * 512))
        card.run(1000)
    card.fault("power-loss", 0)
    assert card.image(0, 0, 9 * 512)[::512] == bytes([*range(1, 9), 0]) and unsafe(card) == [0, 0]

    card.new_daemon()
    assert card.bridge.adopted and io.wait(late).status == nvme.SUCCESS
    card.settles(lambda: [ssd.resets for ssd in card.bridge.ssds] == [1, 1])


def test_a_write_that_hangs_is_never_acknowledged_and_a_dead_ssd_stops_no_other(card):
    io = Controller(card.nic(), SUBSYSTEM).io_queue()
    card.fault("stall", 0)
    stuck = io.submit(nvme.write(0, b"s" * 512))
    card.run(100)
    card.fault("fatal", 1)
    outcomes = card.bridge.shut_down_ssds()
    assert outcomes == {"ssd0": None, "ssd1": "its controller has failed, or is not ready"}
    card.fault("clear", 0)
    card.bus.sleep_us(1000)
    assert card.image(0, 0, 1) == b"\0" and card.bus.command("caches")["shut_down"] == [True, False]
    card.new_daemon()
    assert io.wait(stuck).status == nvme.INTERNAL_ERROR


def test_it_needs_no_daemon_and_may_be_repeated(card, monkeypatch):
    cards = FixedCards(card.bus, [Reach(card.bus, VirtualServer(card.bus))])
    monkeypatch.setattr(shutdown.vfio_cards, "open_cards", lambda *_: nullcontext(cards))
    for _ in range(2):
        assert shutdown.without_daemon(None, Mock(cards=set)) == {"ssd0": None, "ssd1": None}
        assert card.bus.command("caches")["shut_down"] == [True, True]


@pytest.fixture
def systemctl(tmp_path, monkeypatch):
    """A stand-in that prints the file `says`, and adds its arguments to the file `asked`."""
    script = tmp_path / "systemctl"
    script.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\ncat {tmp_path}/says\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
    return tmp_path


@pytest.mark.soak
def test_only_a_power_off_or_the_last_stop_makes_the_daemon_shut_ssds_down(systemctl):
    with tempfile.TemporaryDirectory(prefix="bridge-") as folder:
        simulation = Simulation(Path(folder))
        command = [sys.executable, "-m", "nvbridge_tools.bridged", "--config", f"{folder}/config"]
        command += ["--virtual-card", simulation.card_socket, "--socket", simulation.daemon_socket]

        def is_shut_down_after(number, job):
            (systemctl / "says").write_text(f"7 {job} start waiting\n")
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
                try:
                    assert any("ready as process" in line for line in daemon.stderr)
                    smart = rpc.call(simulation.daemon_socket, "ssd_smart", ssd="ssd0")
                finally:
                    daemon.send_signal(number)
                daemon.communicate()
            assert (daemon.returncode, smart["unsafe_shutdowns"]) == (0, 0)
            with closing(VirtualCardBus(simulation.card_socket)) as bus:
                return bus.command("caches")["shut_down"][0]

        simulation.start_card(detach=False, ssds=1, ssd_size=1 << 20)
        try:
            assert not is_shut_down_after(signal.SIGTERM, "reboot.target")
            assert is_shut_down_after(signal.SIGTERM, "poweroff.target")
            assert is_shut_down_after(signal.SIGUSR1, "other.service")
        finally:
            simulation.stop()


def test_a_reboot_counts_only_for_a_card_that_it_resets(systemctl):
    for job, stops in ("reboot.target", True), ("bridged.service", False):
        (systemctl / "says").write_text(f"7 {job} start waiting\n")
        assert systemd.machine_stops(or_reboots=True) == stops


@pytest.mark.parametrize(
    ("state", "stored", "verbs"),
    [("inactive", 6, ["start", "kill", "stop"]), ("inactive", 0, []), ("active", 6, [])],
)
def test_only_a_stopped_service_that_holds_ssds_is_run_for_them(systemctl, state, stored, verbs):
    (systemctl / "says").write_text(f"ActiveState={state}\nNFileDescriptorStore={stored}\n")
    assert systemd.shut_down_stored_ssds("bridged.service") == bool(verbs)
    asked = (systemctl / "asked").read_text().splitlines()
    assert [line.split()[0] for line in asked] == ["show", *verbs]
