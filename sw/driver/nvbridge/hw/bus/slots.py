"""The cards in this machine as sysfs shows them, and their binding to vfio-pci."""

import errno
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import BridgeError

VENDOR_ID, DEVICE_ID = 0x1234, 0x4E56
VFIO_DRIVER = "vfio-pci"
# These do no DMA of their own, so the kernel lets their devices share a group with the card.
HARMLESS_DRIVERS = (None, VFIO_DRIVER, "pci-stub", "pcieport")

PCI_BUS = Path("/sys/bus/pci")
VFIO_NODES = Path("/dev/vfio")


@dataclass(frozen=True)
class Slot:
    """One PCI function."""

    address: str

    @property
    def path(self) -> Path:
        return PCI_BUS / "devices" / self.address

    @property
    def driver(self) -> str | None:
        return self._link("driver")

    @property
    def group(self) -> str | None:
        return self._link("iommu_group")

    @property
    def group_node(self) -> Path:
        return VFIO_NODES / str(self.group)

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(int((self.path / name).read_text(), 16) for name in ("vendor", "device"))

    def is_card(self) -> bool:
        return self.ids == (VENDOR_ID, DEVICE_ID)

    def problem(self) -> str | None:
        """Return why VFIO cannot open the card, with the cure."""
        unbound = f"{self.address} is not bound to {VFIO_DRIVER}; run `sudo bridgectl card bind`"
        return self._isolation_problem() or (None if self.driver == VFIO_DRIVER else unbound)

    def open_group(self) -> int:
        """Return a descriptor of the card's IOMMU group, which only one process can have."""
        try:
            return os.open(self.group_node, os.O_RDWR)
        except PermissionError as error:
            raise BridgeError(
                f"no right to open {self.group_node}; run as root, or hand it to a user with "
                f"`sudo bridgectl card bind {self.address}`"
            ) from error
        except OSError as error:
            if error.errno == errno.EBUSY:
                cure = "stop the bridged or virtual machine that has it"
                raise BridgeError(f"{self.address} is in use; {cure}") from error
            raise BridgeError(
                f"cannot open {self.group_node}: {error.strerror}; "
                f"in a container, pass {VFIO_NODES} through"
            ) from error

    def bind(self, user: str | None = None) -> None:
        """Give the card to vfio-pci, and its group to `user`."""
        if problem := self._isolation_problem():
            raise BridgeError(problem)
        if self.driver != VFIO_DRIVER:
            _load_driver()
            write_attribute(self.path / "driver_override", VFIO_DRIVER)
            if self.driver:
                write_attribute(self.path / "driver/unbind", self.address)
            write_attribute(PCI_BUS / "drivers_probe", self.address)
            if self.driver != VFIO_DRIVER:
                raise BridgeError(f"{VFIO_DRIVER} did not take {self.address}; `dmesg` says why")
        if user:
            try:
                shutil.chown(self.group_node, user)
            except LookupError as error:
                raise BridgeError(f"there is no user {user!r}; see `getent passwd`") from error
            except PermissionError as error:
                raise BridgeError(f"no right to hand over {self.group_node}; use sudo") from error

    def unbind(self) -> None:
        """Take the card from vfio-pci, if that has it."""
        if self.driver == VFIO_DRIVER:
            # The kernel would make the write wait for as long as the card is open.
            os.close(self.open_group())
            write_attribute(self.path / "driver/unbind", self.address)
        write_attribute(self.path / "driver_override", "\n")

    def _isolation_problem(self) -> str | None:
        if self.group is None:
            return (
                f"{self.address} is behind no IOMMU; turn on VT-d or AMD-Vi in the firmware, "
                "and on Intel add intel_iommu=on to the kernel's command line"
            )
        members = (Slot(path.name) for path in sorted(self.path.glob("iommu_group/devices/*")))
        others = [
            f"{each.address} ({each.driver})"
            for each in members
            if each != self and each.driver not in HARMLESS_DRIVERS
        ]
        if not others:
            return None
        return (
            f"{self.address} shares IOMMU group {self.group} with {', '.join(others)}; "
            "move the card to a slot with ACS, or unbind the others from their drivers"
        )

    def _link(self, name: str) -> str | None:
        link = self.path / name
        return link.readlink().name if link.is_symlink() else None


def functions() -> list[Slot]:
    return [Slot(path.name) for path in sorted(PCI_BUS.glob("devices/*"))]


def cards() -> list[Slot]:
    return [slot for slot in functions() if slot.is_card()]


def slot_at(address: str) -> Slot:
    """Return the place that a PCI address names, whatever is in it."""
    match = re.fullmatch(r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", address.lower())
    if not match:
        raise BridgeError(f"{address!r} is not a PCI address such as 0000:01:00.0")
    return Slot(match[0] if match[1] else f"0000:{match[0]}")


def find_card(address: str | None = None) -> Slot:
    """Return the card at a PCI address, with or without its domain; by default, the only one."""
    if address is None:
        found = cards()
        if not found:
            raise BridgeError(
                f"no card ({VENDOR_ID:04x}:{DEVICE_ID:04x}) is in this machine; program the FPGA "
                "with `bridgectl program`, or start a virtual card with `bridgectl sim up`"
            )
        if len(found) > 1:
            addresses = ", ".join(slot.address for slot in found)
            raise BridgeError(f"there are several cards; name one of {addresses}")
        return found[0]
    slot = slot_at(address)
    if not (slot.path.exists() and slot.is_card()):
        raise BridgeError(f"there is no card at {slot.address}; see `bridgectl card list`")
    return slot


def _load_driver() -> None:
    driver = PCI_BUS / "drivers" / VFIO_DRIVER
    path = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    if not driver.exists() and (modprobe := shutil.which("modprobe", path=path)):
        subprocess.run([modprobe, VFIO_DRIVER], capture_output=True)
    if not driver.exists():
        raise BridgeError(f"{VFIO_DRIVER} is not loaded; run `sudo modprobe {VFIO_DRIVER}`")


def write_attribute(path: Path, text: str) -> None:
    try:
        path.write_text(text)
    except PermissionError as error:
        raise BridgeError(f"no right to write {path}; use sudo") from error
    except OSError as error:
        raise BridgeError(f"cannot write {path}: {error.strerror}; `dmesg` may say why") from error
