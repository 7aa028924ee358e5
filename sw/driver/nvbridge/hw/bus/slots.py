"""This machine's PCI functions as sysfs shows them, and their binding to vfio-pci."""

import errno
import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ...base.errors import BridgeError, BusyError
from ...wire import pci
from . import ALL_ONES, WORD_BYTES

VENDOR_ID, DEVICE_ID = 0x1234, 0x4E56
XILINX_VENDOR_ID = 0x10EE
PEER_BAR = 2
VFIO_DRIVER = "vfio-pci"
# These do no DMA of their own, so the kernel lets their devices share a group with the card.
HARMLESS_DRIVERS = (None, VFIO_DRIVER, "pci-stub", "pcieport")

PCI_BUS = Path("/sys/bus/pci")
VFIO_NODES = Path("/dev/vfio")
CLOSING_SECONDS = 5.0  # systemd closes in the background, and the last close resets the device.
_ADDRESS = r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"


@dataclass(frozen=True)
class Slot:
    """One PCI function."""

    address: str

    @classmethod
    def of(cls, domain: int, routing_id: int) -> "Slot":
        bus, device, function = routing_id >> 8, routing_id >> 3 & 0x1F, routing_id & 7
        return cls(f"{domain:04x}:{bus:02x}:{device:02x}.{function}")

    @property
    def domain(self) -> int:
        return int(self.address.split(":")[0], 16)

    @property
    def routing_id(self) -> int:
        bus, device, function = (int(part, 16) for part in re.split("[:.]", self.address)[1:])
        return bus << 8 | device << 3 | function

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
    def group_owner(self) -> int:
        return self.group_node.stat().st_uid if self.group_node.exists() else 0

    @property
    def class_code(self) -> int:
        return int((self.path / "class").read_text(), 16)

    @property
    def ids(self) -> tuple[int, ...]:
        return tuple(int((self.path / name).read_text(), 16) for name in ("vendor", "device"))

    def is_card(self) -> bool:
        return self.ids == (VENDOR_ID, DEVICE_ID)

    def bridges(self) -> list["Slot"]:
        """Return those above it, from its root port down."""
        return [Slot(x) for x in self.path.resolve().parent.parts if re.fullmatch(_ADDRESS, x)]

    def group_members(self) -> list["Slot"]:
        return [Slot(path.name) for path in sorted(self.path.glob("iommu_group/devices/*"))]

    def is_isolated(self) -> bool:
        """Say whether ACS sends all its DMA to the IOMMU. A port without ACS joins its group."""
        return self.group_members() == [self]

    def bar(self, index: int) -> range:
        """Return a BAR's addresses, or none if it was given no place."""
        start, end, _ = (self.path / "resource").read_text().splitlines()[index].split()
        return range(int(start, 16), int(end, 16) + 1) if int(start, 16) else range(0)

    def has_bar(self, index: int) -> bool:
        """Say whether it has this 64-bit BAR, with or without a place."""
        return bool(pci.Bar.from_int(self.read_config(pci.Offset.BAR0 + 4 * index)).is_64_bit)

    def is_in_root_mode(self) -> bool:
        """Say whether a card is known to lack peer mode's BAR2. One that reads all ones is not."""
        return self.path.exists() and self.is_card() and not self.has_bar(PEER_BAR)

    def read_config(self, offset: int) -> int:
        """Read a dword. One that is gone reads as all ones, as all but 64 bytes do without root."""
        try:
            with (self.path / "config").open("rb", buffering=0) as file:
                data = os.pread(file.fileno(), WORD_BYTES, offset)
        except OSError:
            return ALL_ONES
        return int.from_bytes(data, "little") if data else ALL_ONES

    def find_express(self) -> int | None:
        """Return the offset of its PCI Express capability."""
        found = pci.find_express(self.read_config)
        return found[0] if found else None

    def in_use(self) -> BusyError:
        return BusyError(
            f"{self.address} is in use; stop the bridged or virtual machine that has it. In peer "
            "mode, `sudo bridgectl card unbind` then ends the I/O that outlives bridged"
        )

    def problem(self) -> str | None:
        """Return why VFIO cannot open it, with the cure."""
        cure = "card bind" if self.is_card() else f"ssd bind {self.address}"
        unbound = f"{self.address} is not bound to {VFIO_DRIVER}; run `sudo bridgectl {cure}`"
        return self._isolation_problem() or (None if self.driver == VFIO_DRIVER else unbound)

    def open_group(self, waits: bool = True) -> int:
        """Return a descriptor of its IOMMU group, which only one process can have."""
        deadline = time.monotonic() + CLOSING_SECONDS * waits
        while True:
            try:
                return self._open_group()
            except BusyError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(CLOSING_SECONDS / 50)

    def _open_group(self) -> int:
        try:
            return os.open(self.group_node, os.O_RDWR)
        except PermissionError as error:
            raise BridgeError(
                f"no right to open {self.group_node}; run as root, or hand it to a user with "
                f"`sudo bridgectl {'card' if self.is_card() else 'ssd'} bind {self.address}`"
            ) from error
        except OSError as error:
            if error.errno == errno.EBUSY:
                raise self.in_use() from error
            raise BridgeError(
                f"cannot open {self.group_node}: {error.strerror}; "
                f"in a container, pass {VFIO_NODES} through"
            ) from error

    def bind(self, user: str | None = None, together: Collection["Slot"] = ()) -> None:
        """Give it to vfio-pci, and its group to `user`. Those `together` with it will follow."""
        if problem := self._isolation_problem(together):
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
        """Take it from vfio-pci, if that has it."""
        if self.driver == VFIO_DRIVER:
            # The kernel would make the write wait for as long as it is open.
            os.close(self.open_group())
            write_attribute(self.path / "driver/unbind", self.address)
        write_attribute(self.path / "driver_override", "\n")

    def _isolation_problem(self, together: Collection["Slot"] = ()) -> str | None:
        if self.group is None:
            return (
                f"{self.address} is behind no IOMMU; turn on VT-d or AMD-Vi in the firmware, "
                "and on Intel add intel_iommu=on to the kernel's command line"
            )
        others = [
            f"{each.address} ({each.driver})"
            for each in self.group_members()
            if each not in (self, *together) and each.driver not in HARMLESS_DRIVERS
        ]
        if not others:
            return None
        return (
            f"{self.address} shares IOMMU group {self.group} with {', '.join(others)}; "
            "move it to a slot with ACS, or unbind the others from their drivers"
        )

    def _link(self, name: str) -> str | None:
        try:
            return (self.path / name).readlink().name
        except FileNotFoundError:
            return None


def functions() -> list[Slot]:
    return [Slot(path.name) for path in sorted(PCI_BUS.glob("devices/*"))]


def cards() -> list[Slot]:
    return [slot for slot in functions() if slot.is_card()]


def slot_at(address: str) -> Slot:
    """Return the place that a PCI address names, whatever is in it."""
    match = re.fullmatch(_ADDRESS, address.lower())
    if not match:
        raise BridgeError(f"{address!r} is not a PCI address such as 0000:01:00.0")
    return Slot(match[0] if match[1] else f"0000:{match[0]}")


def find_cards(addresses: Collection[str] = ()) -> list[Slot]:
    """Return the cards at these PCI addresses; by default all, of which there must be one."""
    if found := [*dict.fromkeys(map(find_card, addresses))] or cards():
        return found
    raise BridgeError(
        f"no card ({VENDOR_ID:04x}:{DEVICE_ID:04x}) is in this machine; program the FPGA "
        "with `bridgectl program`, or start a virtual card with `bridgectl sim up`"
    )


def find_card(address: str | None = None) -> Slot:
    """Return the card at a PCI address, with or without its domain; by default, the only one."""
    if address is None:
        if len(found := find_cards()) > 1:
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
