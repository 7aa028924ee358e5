"""Opening the bridge in a Corundum NIC, on a file and a made-up kernel driver; and polling."""

import errno
import fcntl
import mmap
import os
import struct
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import typer
from typer.testing import CliRunner

from nvbridge.base.errors import BridgeError, CardError
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.hw import registers
from nvbridge.hw.bus import ALL_ONES, AllOnesError, mqnic
from nvbridge_tools import bridged
from sv_types import package

# The numbers and the layout of mqnic's interface, stated apart from the code under test.
GET_API_VERSION, GET_REGION_INFO = 0x88C0, 0x88C2
REGION_INFO = struct.Struct("=6I2Q32s")
APP_INFO = 0x70
# The real offsets are 0 and 2^40, which not every file system has room for.
OFFSETS = 1 << 16, 1 << 20


class Nic:
    """A file that stands for /dev/mqnic0, and its driver's answers."""

    def __init__(self, node):
        self.node, self.version, self.sizes, self.asked = node, 0, [1 << 16, 1 << 24], []
        node.touch()
        os.truncate(node, OFFSETS[1] + self.sizes[1])
        self.store(0, 0, ALL_ONES, 0x100, 0x50)  # The first block's type really is all ones.
        self.store(0, 0x50, 0xC000, 0x100, APP_INFO)
        self.store(0, APP_INFO, 0xC005, 0x200, 0x80, package("corundum_pkg").AppId)
        self.store(0, 0x80, 0xC006, 0x100, 0)
        self.store(1, 0, registers.MAGIC)

    def store(self, region, offset, *words):
        with self.node.open("r+b") as file:
            file.seek(OFFSETS[region] + offset)
            file.write(struct.pack(f"<{len(words)}I", *words))

    def ioctl(self, _, request, argument):
        if request == GET_API_VERSION:
            return self.version
        assert request == GET_REGION_INFO
        argsz, _, index, *_ = REGION_INFO.unpack(argument)
        assert argsz >= REGION_INFO.size
        self.asked.append(index)
        place = self.sizes[index], OFFSETS[index]
        argument[:] = REGION_INFO.pack(argsz, 0, index, 0x1001 + index, index + 1, 0, *place, b"")
        return 0


@pytest.fixture
def nic(tmp_path, monkeypatch):
    nic = Nic(tmp_path / "mqnic0")
    monkeypatch.setattr(fcntl, "ioctl", nic.ioctl)
    return nic


def refuses(node, message, kind=BridgeError):
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    with pytest.raises(kind, match=message), mqnic.open_card(node):
        pass
    assert len(list(Path("/proc/self/fd").iterdir())) == descriptors


def test_the_bus_is_the_whole_of_region_1(nic):
    with mqnic.open_card(nic.node) as bus:
        assert bus.read(0) == registers.MAGIC
        bus.write((1 << 24) - 4, 0x04030201)
    assert nic.node.read_bytes()[-4:] == b"\1\2\3\4"


@pytest.mark.parametrize(
    ("block", "kind", "message"),
    [
        ((0, 0, 0x80, 0), BridgeError, "has no application; program it"),
        ((0xC005, 0x200, 0x80, 0x12340001), BridgeError, "has application 0x12340001, and the"),
        ((0, 0, 0x50), BridgeError, "broken at 0x50"),
        ((0, 0, 0xFFF4), BridgeError, "broken at 0xfff4"),
        ((ALL_ONES,) * 4, AllOnesError, "reads all ones"),
    ],
)
def test_a_nic_without_the_bridge_keeps_its_application_bar_to_itself(nic, block, kind, message):
    nic.store(0, APP_INFO, *block)
    refuses(nic.node, message, kind)
    assert nic.asked == [0]


@pytest.mark.parametrize("size", [0, 1 << 20])
def test_an_application_bar_that_is_missing_or_small(nic, size):
    nic.sizes[1] = size
    refuses(nic.node, f"BAR of {size} bytes, not 16 MiB")


def test_another_version_of_the_driver(nic):
    nic.version = 1
    refuses(nic.node, "interface version 1, not 0")


def test_a_path_that_is_no_nic(tmp_path):
    refuses(tmp_path / "mqnic0", "No such file.*load Corundum's mqnic module")
    (tmp_path / "file").touch()
    refuses(tmp_path / "file", "is not a Corundum NIC")


@pytest.mark.parametrize(
    ("module", "call", "number", "message"),
    [
        (os, "open", errno.EACCES, "Permission denied; run as root"),
        (fcntl, "ioctl", errno.ENODEV, "GET_API_VERSION on .* failed: No such device"),
        (mmap, "mmap", errno.EINVAL, "cannot map region 0 .*Invalid argument"),
    ],
)
def test_refusals_of_the_kernel(nic, monkeypatch, module, call, number, message):
    with monkeypatch.context() as patch:
        patch.setattr(module, call, MagicMock(side_effect=OSError(number, os.strerror(number))))
        refuses(nic.node, message)


def test_only_one_daemon_at_a_time(nic):
    with mqnic.open_card(nic.node):
        refuses(nic.node, "in use; stop the bridged")
    with mqnic.open_card(nic.node) as bus:
        assert bus.read(0) == registers.MAGIC


def test_polling_backs_off_keeps_its_deadline_and_sees_what_is_enabled(nic):
    with mqnic.open_card(nic.node) as bus:
        mgmt, pauses = registers.Registers(bus).mgmt, []

        def sleep_us(duration_us):
            pauses.append(duration_us)
            if sum(pauses) > 5000:
                mgmt.irq_status.write(net=1)

        bus.now_us, bus.sleep_us = lambda: sum(pauses), sleep_us
        mgmt.irq_enable.write(mask=1)
        mgmt.irq_status.write(ssd=1)
        assert not bus.wait_for_interrupt(0) and not pauses
        assert not bus.wait_for_interrupt(4000)
        assert pauses == [50, 100, 200, 400, 800, 1000, 1000, 450]
        assert bus.wait_for_interrupt(SECOND) and bus.wait_for_interrupt(0)
        assert 5000 < bus.now_us() <= 6000

        nic.store(1, 0, *[ALL_ONES] * 64)
        with pytest.raises(AllOnesError):
            bus.wait_for_interrupt(SECOND)


@pytest.fixture
def daemon(nic, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    monkeypatch.setattr(bridged, "logging", MagicMock())
    app = typer.Typer()
    app.command()(bridged.serve)
    options = ["--mqnic", str(nic.node), "--config", "config.json", "--socket", "bridged.sock"]
    return lambda *more: CliRunner().invoke(app, [*options, *more], catch_exceptions=False)


def test_bridged_serves_the_nic_with_a_boards_timing(daemon, monkeypatch, caplog):
    def service(cards, timing, _, reset):
        bus = cards.open(*cards.addresses()).bus
        raise CardError(f"magic {bus.read(0)}, board {timing is BOARD}")

    monkeypatch.setattr(bridged, "start_up", service)
    assert daemon().exit_code == 1
    assert f"magic {registers.MAGIC}, board True" in caplog.text


@pytest.mark.parametrize("other", [("--card", "01:00.0"), ("--virtual-card", "card.sock")])
def test_bridged_takes_one_back_end(daemon, other):
    result = daemon(*other)
    assert result.exit_code == 2 and "--mqnic excludes" in result.output
