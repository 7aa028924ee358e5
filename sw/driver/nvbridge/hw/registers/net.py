"""Ethernet and IPv4.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class PortControl(Fields):
    enable = Field(0, 1)
    max_frame = Field(16, 14, reset=1514)


class PortStatus(Fields):
    link_up = Field(0, 1)


class PortAddressLink(Fields):
    vid = Field(0, 12)
    valid = Field(31, 1)


class PortAddress:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.ip = Word(bus, base + 0x0)
        self.link = Register(bus, base + 0x4, PortAddressLink)


class PortPause(Fields):
    honour = Field(0, 1)
    send = Field(1, 1)
    pfc = Field(2, 1)
    roce_priority = Field(4, 3)
    quanta = Field(16, 8, reset=200)


class PortPauseLevels(Fields):
    resume = Field(0, 11, reset=320)
    stop = Field(16, 11, reset=384)


class Port:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, PortControl)
        self.status = Register(bus, base + 0x4, PortStatus)
        self.mac_low = Word(bus, base + 0x8)
        self.mac_high = Word(bus, base + 0xC)
        self.address = [PortAddress(bus, base + 0x10 + 0x8 * i) for i in range(8)]
        self.rx_frames = Word(bus, base + 0x50)
        self.rx_mac_errors = Word(bus, base + 0x54)
        self.rx_bad_length = Word(bus, base + 0x58)
        self.rx_bad_checksum = Word(bus, base + 0x5C)
        self.rx_overflows = Word(bus, base + 0x60)
        self.tx_frames = Word(bus, base + 0x64)
        self.rx_bad_icrc = Word(bus, base + 0x68)
        self.rx_pauses = Word(bus, base + 0x6C)
        self.tx_pauses = Word(bus, base + 0x70)
        self.pause = Register(bus, base + 0x74, PortPause)
        self.pause_levels = Register(bus, base + 0x78, PortPauseLevels)


class PathServices(Fields):
    remote_port = Field(0, 16)
    local_port = Field(16, 16)


class PathLink(Fields):
    vid = Field(0, 12)
    port = Field(12, 1)
    pcp = Field(13, 3)
    tos = Field(16, 8)
    roce = Field(24, 1)


class Path:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.remote_ip = Word(bus, base + 0x0)
        self.local_ip = Word(bus, base + 0x4)
        self.services = Register(bus, base + 0x8, PathServices)
        self.link = Register(bus, base + 0xC, PathLink)
        self.mac_low = Word(bus, base + 0x10)
        self.mac_high = Word(bus, base + 0x14)
        self.local_qp = Word(bus, base + 0x18)
        self.remote_qp = Word(bus, base + 0x1C)


class PathCommand(Fields):
    conn = Field(0, 10)
    load = Field(31, 1)


class LookupCommand(Fields):
    conn = Field(0, 10)
    index = Field(16, 10)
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
        self.port = [Port(bus, base + 0x0 + 0x100 * i) for i in range(2)]
        self.path = Path(bus, base + 0x200)
        self.path_command = Register(bus, base + 0x220, PathCommand)
        self.lookup_command = Register(bus, base + 0x224, LookupCommand)
        self.lookup_slot = Register(bus, base + 0x228, LookupSlot)
        self.rx_frame = Register(bus, base + 0x240, RxFrame)
        self.rx_pop = Register(bus, base + 0x244, RxPop)
        self.tx_send = Register(bus, base + 0x248, TxSend)
        self.daemon_rx_drops = Word(bus, base + 0x260)
        self.control_tx_drops = Word(bus, base + 0x264)
        self.arp_replies = Word(bus, base + 0x268)
        self.unknown_qp = Word(bus, base + 0x26C)
        self.rx_data = Memory(bus, base + 0x4000, 16384)
        self.tx_data = Memory(bus, base + 0x8000, 16384)
