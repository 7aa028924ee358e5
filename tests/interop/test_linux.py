"""An unmodified Linux kernel as the host. The tests share one boot and run in this order."""

import json
import os
import signal
import time

import pytest

import demo
from demo import KIB, NQN, TARGET
from guest_shell import CommandError

STOP_SECONDS = 60


@pytest.fixture(scope="module")
def linux():
    with demo.running(print) as running:
        yield running


@pytest.mark.parametrize("step", demo.STEPS)
def test_demo_step(linux, step):
    demo.STEPS[step](linux)


@pytest.mark.soak
def test_a_full_queue_of_1_mib_transfers(linux):
    linux.connect(0, "--hdr-digest --data-digest")
    linux.run(f"{demo.FIO} --filename={linux.device(0)} --name=deep --bs=1m --size=32m")
    demo.disconnect(linux)
    demo.kernel_log(linux)


def test_an_unmapped_host_finds_nothing_and_cannot_connect(linux):
    stranger = (
        "--hostnqn nqn.2025-01.org.example:stranger --hostid 0f4d2c9e-5b1a-4c3d-8e7f-123456789abc"
    )
    assert "subnqn" not in linux.run(f"nvme discover {TARGET} {stranger}")
    with pytest.raises(CommandError):
        linux.run(f"nvme connect {TARGET} -n {NQN.format(0)} {stranger}")
    assert "is not allowed" in linux.run("dmesg")


def test_a_host_without_sq_flow_control_reads_what_it_wrote(linux):
    linux.connect(1, "--disable-sqflow")
    linux.write_noise(1, 0, 64 * KIB)
    linux.run(f"dd if={linux.device(1)} bs=64k count=1 iflag=direct status=none | cmp /tmp/noise")


def test_admin_commands_of_nvme_cli(linux):
    device = linux.device(1)
    controller = json.loads(linux.run(f"nvme id-ctrl {device} -o json"))
    assert (controller["subnqn"], controller["mdts"]) == (NQN.format(1), 5)
    subsystems = json.loads(linux.bridgectl("subsystem list --json"))
    assert subsystems[1]["namespaces"][0]["uuid"] in linux.run(f"nvme ns-descs {device}")
    assert 273 < json.loads(linux.run(f"nvme smart-log {device} -o json"))["temperature"] < 373
    linux.run(f"nvme compare {device} --start-block 0 --block-count 127 -z 65536 -d /tmp/noise")
    with pytest.raises(CommandError, match="Compare Failure"):
        linux.run(f"nvme compare {device} --start-block 1 --block-count 127 -z 65536 -d /tmp/noise")


def test_a_connected_host_sees_a_namespace_come_and_go(linux):
    linux.bridgectl("unmap ssd7")
    linux.bridgectl(f"map ssd7 --nqn {NQN.format(1)} --any-host --size 8M")
    device = linux.device(1, nsid=2)
    assert int(linux.run(f"blockdev --getsize64 {device}")) == 8 << 20
    linux.bridgectl("unmap ssd7")
    linux.run(f"for try in $(seq 600); do [ -b {device} ] || exit 0; sleep 0.2; done; exit 1")


def test_idle_and_busy_controllers_outlive_a_stopped_daemon(linux):
    """Controller 1 is idle and has only its Keep Alive, whose time-out is half the stop."""
    linux.connect(0)
    busy = linux.device(0)
    pid = int((linux.folder / "bridged.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        stopped = time.monotonic()
        while time.monotonic() - stopped < STOP_SECONDS:
            linux.run(f"{demo.FIO} --filename={busy} --name=busy --bs=4k --size=512k")
    finally:
        os.kill(pid, signal.SIGCONT)
    for ssd in (0, 1):
        linux.run(f"nvme id-ctrl {linux.device(ssd)}")
        linux.write_noise(ssd, 0, 4 * KIB)
    demo.disconnect(linux)
    demo.kernel_log(linux)
