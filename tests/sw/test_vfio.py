"""Finding, binding and opening a card, on a made-up sysfs and kernel; and the mapped bus."""

import errno
import fcntl
import json
import mmap
import os
import threading
from contextlib import closing
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from typer.testing import CliRunner

from nvbridge.base.errors import BridgeError, CardError
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.daemon.startup import start_up
from nvbridge.hw import registers
from nvbridge.hw.bus import ALL_ONES, AllOnesError, slots, vfio
from nvbridge.hw.bus.mapped import MappedBus
from nvbridge_tools import bridged
from nvbridge_tools.cli import card
from sysfs import CARD, OTHER, Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(slots.shutil, "which", lambda *_, **__: None)  # Never the real modprobe.
    return Machine(tmp_path, monkeypatch)


def ctl(*arguments):
    return CliRunner().invoke(card.app, arguments, catch_exceptions=False).stdout


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def open_card():
    with vfio.open_card(slots.find_card()):
        pass


def test_list_bind_and_unbind(machine):
    machine.add(driver="other")
    machine.add("0000:00:01.0", driver="pcieport", ids=(0x8086, 1))
    assert "bridgectl card bind" in ctl("list")
    for _ in range(2):
        assert "vfio/7" in ctl("bind", "01:00.0")
    assert machine.writes == ["driver_override", "unbind", "drivers_probe"]
    assert json.loads(ctl("list", "--json")) == [
        {"address": CARD, "mode": "root", "driver": "vfio-pci", "iommu_group": 7, "problem": None}
    ]
    ctl("unbind")
    assert slots.find_card().driver is None
    assert (slots.find_card().path / "driver_override").read_text() == "\n"


@pytest.mark.parametrize("command", ["bind", "unbind"])
@pytest.mark.parametrize(
    ("address", "message"),
    [(OTHER, "no card at"), ("0000:09:00.0", "no card at"), ("../x", "not a PCI address")],
)
def test_nothing_but_a_card_is_touched(machine, command, address, message):
    machine.add(OTHER, driver="nvme", ids=(0x144D, 0xA808))
    with pytest.raises(BridgeError, match=message):
        ctl(command, address)
    assert not machine.writes


def test_the_default_card_must_be_the_only_one(machine):
    with pytest.raises(BridgeError, match="program the FPGA"):
        slots.find_card()
    machine.add()
    machine.add(OTHER, group=8)
    with pytest.raises(BridgeError, match=f"name one of {CARD}, {OTHER}"):
        slots.find_card()


@pytest.mark.parametrize("attempt", [open_card, lambda: ctl("bind")])
@pytest.mark.parametrize(
    ("group", "message"), [(None, "no IOMMU.*intel_iommu=on"), (7, rf"{OTHER} \(nvme\).*ACS")]
)
def test_a_card_that_is_not_isolated_is_refused(machine, attempt, group, message):
    machine.add(group=group)
    machine.add(OTHER, driver="nvme", ids=(0x144D, 0xA808))
    with pytest.raises(BridgeError, match=message):
        attempt()
    assert not machine.writes


def test_bind_names_a_missing_driver_or_user(machine):
    machine.add()
    with pytest.raises(BridgeError, match="no user 'no such user'"):
        ctl("bind", "--user", "no such user")
    ctl("unbind")
    (machine.root / "pci/drivers/vfio-pci").rmdir()
    with pytest.raises(BridgeError, match="sudo modprobe vfio-pci"):
        ctl("bind")


def test_a_write_to_sysfs_without_the_right_asks_for_sudo(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(BridgeError, match="use sudo"):
        patch.setattr(Path, "write_text", failing(errno.EACCES))
        slots.write_attribute(tmp_path / "driver_override", "vfio-pci")


@pytest.mark.parametrize("attempt", [open_card, lambda: ctl("unbind")])
@pytest.mark.parametrize(
    ("number", "message"), [(errno.EACCES, "no right.*card bind"), (errno.EBUSY, "in use; stop")]
)
def test_a_group_that_cannot_be_opened(machine, monkeypatch, attempt, number, message):
    machine.add(driver="vfio-pci")
    with monkeypatch.context() as patch, pytest.raises(BridgeError, match=message):
        patch.setattr(os, "open", failing(number))
        attempt()
    assert not machine.writes


@pytest.mark.parametrize(
    ("has_iommu_driver", "viable", "message"),
    [
        (0, 1, "modprobe vfio_iommu_type1"),
        (1, 0, "another driver holds a device of IOMMU group 7"),
        (1, 1, "does not remap interrupts"),
    ],
)
def test_refusals_of_the_kernel(machine, monkeypatch, has_iommu_driver, viable, message):
    def ioctl(_, request, argument):
        if request == vfio.Ioctl.GROUP_GET_STATUS:
            argument[4] = viable
        if request == vfio.Ioctl.SET_IOMMU:
            failing(errno.EPERM)()
        return has_iommu_driver

    machine.add(driver="vfio-pci")
    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    with pytest.raises(BridgeError, match=message):
        open_card()
    assert len(list(Path("/proc/self/fd").iterdir())) == descriptors


def test_bridged_takes_the_only_card_with_a_boards_timing(machine, monkeypatch, tmp_path):
    machine.add(driver="vfio-pci")
    service = MagicMock(side_effect=CardError("far enough"))
    monkeypatch.setattr(bridged, "start_up", service)
    monkeypatch.setattr(bridged, "logging", MagicMock())
    monkeypatch.setattr(bridged, "DEFAULT_CONFIG", tmp_path / "state/config.json")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(bridged.typer.Exit):
        bridged.serve(socket=Path("bridged.sock"))
    assert service.call_args.args[0].addresses() == [CARD]
    assert service.call_args.args[1:] == (BOARD, tmp_path / "state/config.json")
    assert (tmp_path / "state").is_dir()


@pytest.fixture
def event():
    descriptor = os.eventfd(0, os.EFD_NONBLOCK)
    yield descriptor
    os.close(descriptor)


@pytest.fixture
def bus(event):
    with mmap.mmap(-1, vfio.BAR_BYTES) as bar, closing(MappedBus(bar, event)) as bus:
        mgmt = registers.Registers(bus).mgmt
        mgmt.magic.write(registers.MAGIC)
        mgmt.irq_enable.write(mask=1)
        yield bus


def test_words_and_blocks_agree(bus):
    bus.write_block(0x1000, bytes(range(8)))
    bus.write(0x1008, ALL_ONES)
    assert (bus.read(0x1004), bus.read(0x1008)) == (0x07060504, ALL_ONES)
    assert bus.read_block(0x1000, 12) == bytes(range(8)) + b"\xff" * 4


def test_the_interrupt_is_a_level_although_an_msi_is_an_edge(bus, event):
    status = registers.Registers(bus).mgmt.irq_status
    status.write(net=1)
    assert bus.wait_for_interrupt(0) and bus.wait_for_interrupt(0)

    status.write(ssd=1)  # Not enabled.
    os.eventfd_write(event, 1)
    start = bus.now_us()
    assert not bus.wait_for_interrupt(20_000)
    assert bus.now_us() - start >= 20_000

    threading.Timer(0.05, lambda: (status.write(net=1), os.eventfd_write(event, 1))).start()
    assert bus.wait_for_interrupt(60 * SECOND)
    assert bus.now_us() - start < 60 * SECOND


def test_a_card_that_starts_to_read_all_ones_is_noticed(bus):
    bus.write_block(0, b"\xff" * 256)
    for access in (bus.read, bus.wait_for_interrupt, lambda at: bus.read_block(at, 8)):
        with pytest.raises(AllOnesError):
            access(8)


@pytest.mark.parametrize(
    ("magic", "major", "message"),
    [
        (ALL_ONES, 0xFFFF, "reads all ones.*reboot"),
        (0x1234, 1, "not a bridge.*program the card"),
        (registers.MAGIC, 99, r"version 99\.0.*same release"),
    ],
)
def test_the_wrong_card_is_named_and_not_reset(magic, major, message):
    bus = MagicMock(now_us=lambda: 0, read={0: magic, 4: major << 16}.get)
    with pytest.raises(CardError, match=message):
        start_up(bus, BOARD, None)
    bus.write.assert_not_called()
