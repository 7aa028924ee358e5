"""Ethernet and IP.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class PortControl(Fields):
    enable = Field(0, 1)
    ipv6 = Field(1, 1)
    max_frame = Field(16, 14, reset=1514)


class PortStatus(Fields):
    link_up = Field(0, 1)


class PortPause(Fields):
    honour = Field(0, 1)
    send = Field(1, 1)
    pfc = Field(2, 1)
    roce_priority = Field(4, 3)
    quanta = Field(16, 8, reset=200)


class PortPauseLevels(Fields):
    resume = Field(0, 11, reset=320)
    stop = Field(16, 11, reset=384)


class PortAddressLink(Fields):
    vid = Field(0, 12)
    ipv6 = Field(30, 1)
    valid = Field(31, 1)


class PortAddress:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.ip = Memory(bus, base + 0x0, 16)
        self.link = Register(bus, base + 0x10, PortAddressLink)


class Port:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, PortControl)
        self.status = Register(bus, base + 0x4, PortStatus)
        self.mac_low = Word(bus, base + 0x8)
        self.mac_high = Word(bus, base + 0xC)
        self.rx_frames = Word(bus, base + 0x10)
        self.rx_mac_errors = Word(bus, base + 0x14)
        self.rx_bad_length = Word(bus, base + 0x18)
        self.rx_bad_checksum = Word(bus, base + 0x1C)
        self.rx_overflows = Word(bus, base + 0x20)
        self.tx_frames = Word(bus, base + 0x24)
        self.rx_bad_icrc = Word(bus, base + 0x28)
        self.rx_pauses = Word(bus, base + 0x2C)
        self.tx_pauses = Word(bus, base + 0x30)
        self.pause = Register(bus, base + 0x34, PortPause)
        self.pause_levels = Register(bus, base + 0x38, PortPauseLevels)
        self.address = [PortAddress(bus, base + 0x100 + 0x20 * i) for i in range(8)]


class PathServices(Fields):
    remote_port = Field(0, 16)
    local_port = Field(16, 16)


class PathLink(Fields):
    vid = Field(0, 12)
    port = Field(12, 1)
    pcp = Field(13, 3)
    tos = Field(16, 8)
    roce = Field(24, 1)
    ipv6 = Field(25, 1)


class Path:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.remote_ip = Memory(bus, base + 0x0, 16)
        self.local_ip = Memory(bus, base + 0x10, 16)
        self.services = Register(bus, base + 0x20, PathServices)
        self.link = Register(bus, base + 0x24, PathLink)
        self.mac_low = Word(bus, base + 0x28)
        self.mac_high = Word(bus, base + 0x2C)
        self.local_qp = Word(bus, base + 0x30)
        self.remote_qp = Word(bus, base + 0x34)


class PathCommand(Fields):
    conn = Field(0, 10)
    load = Field(31, 1)


class LookupCommand(Fields):
    conn = Field(0, 10)
    index = Field(16, 9)
    bank = Field(26, 2)
    op = Field(30, 2)


class LookupSlot(Fields):
    conn = Field(0, 10)
    valid = Field(31, 1)


class RxFrame(Fields):
    length = Field(0, 14)
    port = Field(16, 1)
    valid = Field(31, 1)


class RxPop(Fields):
    pop = Field(0, 1)


class TxSend(Fields):
    length = Field(0, 14)
    port = Field(16, 1)


class Net:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.port = [Port(bus, base + 0x0 + 0x200 * i) for i in range(2)]
        self.path = Path(bus, base + 0x400)
        self.path_command = Register(bus, base + 0x480, PathCommand)
        self.lookup_command = Register(bus, base + 0x484, LookupCommand)
        self.lookup_slot = Register(bus, base + 0x488, LookupSlot)
        self.rx_frame = Register(bus, base + 0x4A0, RxFrame)
        self.rx_pop = Register(bus, base + 0x4A4, RxPop)
        self.tx_send = Register(bus, base + 0x4A8, TxSend)
        self.daemon_rx_drops = Word(bus, base + 0x4C0)
        self.control_tx_drops = Word(bus, base + 0x4C4)
        self.arp_replies = Word(bus, base + 0x4C8)
        self.unknown_qp = Word(bus, base + 0x4CC)
        self.chatter_drops = Word(bus, base + 0x4D0)
        self.rx_data = Memory(bus, base + 0x4000, 16384)
        self.tx_data = Memory(bus, base + 0x8000, 16384)
