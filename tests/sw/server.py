"""A made-up server for peer mode: a card and SSDs with links, BARs and configuration space."""

import errno
import os
import struct

from nvbridge.hw import doctor
from nvbridge.hw.bus import bays, block_devices, slots
from nvbridge.wire import pci
from sysfs import CARD, Machine

BRIDGE, EXPRESS = 0x060400, 0x40
CARD_PORT = "0000:00:01.1"
EPYC = "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel name\t: AMD EPYC 7313\n"


class Server(Machine):
    """The disks in `busy` refuse an exclusive open, as the kernel's do."""

    def __init__(self, root, monkeypatch):
        super().__init__(root, monkeypatch)
        self.busy, real_open = set(), os.open

        def open_exclusively(path, flags, *rest, **options):
            if flags & os.O_EXCL and str(path) in (str(root / "dev" / x) for x in self.busy):
                raise OSError(errno.EBUSY, "busy")
            return real_open(path, flags, *rest, **options)

        monkeypatch.setattr(os, "open", open_exclusively)
        monkeypatch.setattr(slots.shutil, "which", lambda *_, **__: None)
        monkeypatch.setattr(bays, "LIST", root / "state/ssds.json")
        monkeypatch.setattr(doctor, "CPU_INFO", root / "proc/cpuinfo")
        for name, folder in {"BLOCK_CLASS": "block", "DEVICE_NODES": "dev", "PROC": "proc"}.items():
            monkeypatch.setattr(block_devices, name, root / folder)
            (root / folder).mkdir()
        for name, text in {"mounts": "", "swaps": "Filename Type\n", "cpuinfo": EPYC}.items():
            (root / "proc" / name).write_text(text)

    def add_function(
        self, address, link="16.0 GT/s PCIe x4", payload=256, has_bar2=False, **options
    ):
        device = self.add(address, **options)
        for which in ("max", "current"):
            self.set_link(address, link, which)
        config = bytearray(256)
        config[pci.Offset.CAPABILITIES], config[EXPRESS] = EXPRESS, pci.CAPABILITY_EXPRESS
        config[EXPRESS + pci.ExpressOffset.DEVICE_CONTROL] = payload // 256 << 5
        struct.pack_into("<III", config, pci.Offset.BAR0, 0x4, 0, 0xC * has_bar2)
        (device / "config").write_bytes(config)
        (device / "numa_node").write_text("0\n")
        return device

    def set_link(self, address, link, which="current"):
        for name, text in zip(("speed", "width"), link.split(" x"), strict=True):
            (slots.Slot(address).path / f"{which}_link_{name}").write_text(f"{text}\n")

    def add_bridge(self, address, under=None, **options):
        options = {"group": None, "driver": "pcieport", "link": "16.0 GT/s PCIe x16"} | options
        self.add_function(address, ids=(0x1022, 1), kind=BRIDGE, under=under, **options)

    def add_card(self, under=CARD_PORT, bar2=0x120 << 32, address=CARD, **options):
        if not slots.Slot(under).path.exists():
            self.add_bridge(under)
        options = {"under": under, "driver": "vfio-pci", "has_bar2": True} | options
        self.add_function(address, "8.0 GT/s PCIe x16", **options)
        self.set_bars(address, (0xF000_0000, 1 << 24), (0, 1), (bar2, 1 << 37))

    def add_other_card(self, bus, **options):
        """Return its address. It has a root port and an IOMMU group of its own."""
        address, options = f"0000:{bus:02x}:00.0", {"group": 10 + bus} | options
        self.add_card(f"0000:00:{bus:02x}.1", (0x100 + 0x20 * bus) << 32, address, **options)
        return address

    def set_bars(self, address, *bars):
        lines = (f"{at:#018x} {at + size - 1:#018x} {0:#018x}\n" for at, size in bars)
        (slots.Slot(address).path / "resource").write_text("".join(lines))

    def add_ssd(self, bus, serial, number=0, domain=0, under=None, **options):
        """Return its address. Linux has it as nvme<number>, with multipath on."""
        address, disk = f"{domain:04x}:{bus:02x}:00.0", f"nvme{number}n1"
        if not under and not slots.Slot(under := f"{domain:04x}:00:{bus:02x}.2").path.exists():
            self.add_bridge(under)
        options = {"group": 20 + bus, "driver": "nvme"} | options
        ssd = self.add_function(address, ids=(0x144D, 1), kind=0x010802, under=under, **options)
        if options["driver"] == "nvme":
            (ssd / f"nvme/nvme{number}/nvme{number}c{number}n1").mkdir(parents=True)
            (ssd / f"nvme/nvme{number}/serial").write_text(f"{serial:20}\n")
            (self.root / f"block/{disk}/{disk}p1/holders").mkdir(parents=True, exist_ok=True)
            (self.root / "dev" / disk).touch()
        return address
