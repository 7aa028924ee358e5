"""Identity, reset and interrupt.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class Version(Fields):
    minor = Field(0, 16)
    major = Field(16, 16, reset=4)


class CoreReset(Fields):
    start = Field(0, 1)


class Status(Fields):
    ready = Field(0, 1)


class IrqStatus(Fields):
    net = Field(0, 1)
    tcp = Field(1, 1)
    nvme_tcp = Field(2, 1)
    target = Field(3, 1)
    ssd = Field(4, 1)
    roce = Field(5, 1)
    iwarp = Field(6, 1)
    tls = Field(7, 1)


class IrqEnable(Fields):
    mask = Field(0, 8)


class Fec(Fields):
    enable = Field(0, 1, reset=1)
    locked = Field(1, 1)


class Transports(Fields):
    tcp = Field(0, 1)
    roce = Field(1, 1)
    iwarp = Field(2, 1)
    tls = Field(3, 1)


class SignalState(Fields):
    aligned = Field(0, 1)
    remote_fault = Field(1, 1)
    high_error_rate = Field(2, 1)


class Mgmt:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.magic = Word(bus, base + 0x0)
        self.version = Register(bus, base + 0x4, Version)
        self.eth_ports = Word(bus, base + 0x8)
        self.addresses_per_port = Word(bus, base + 0xC)
        self.root_ports = Word(bus, base + 0x10)
        self.ssds = Word(bus, base + 0x14)
        self.namespaces = Word(bus, base + 0x18)
        self.connections = Word(bus, base + 0x1C)
        self.queue_entries = Word(bus, base + 0x20)
        self.max_queue_depth = Word(bus, base + 0x24)
        self.tags = Word(bus, base + 0x28)
        self.pages_per_pool = Word(bus, base + 0x2C)
        self.max_transfer_bytes = Word(bus, base + 0x30)
        self.max_frame_bytes = Word(bus, base + 0x34)
        self.now_us = Word(bus, base + 0x38)
        self.core_reset = Register(bus, base + 0x3C, CoreReset)
        self.status = Register(bus, base + 0x40, Status)
        self.irq_status = Register(bus, base + 0x44, IrqStatus)
        self.irq_enable = Register(bus, base + 0x48, IrqEnable)
        self.fec = [Register(bus, base + 0x4C + 0x4 * i, Fec) for i in range(2)]
        self.mac_overflows = [Word(bus, base + 0x54 + 0x4 * i) for i in range(2)]
        self.build_id = Word(bus, base + 0x5C)
        self.link_gbps = Memory(bus, base + 0x60, 8)
        self.transports = Register(bus, base + 0x68, Transports)
        self.signal_state = [Register(bus, base + 0x6C + 0x4 * i, SignalState) for i in range(2)]
        self.fec_corrected = [Word(bus, base + 0x74 + 0x4 * i) for i in range(2)]
        self.fec_uncorrected = [Word(bus, base + 0x7C + 0x4 * i) for i in range(2)]
        self.card_id = Memory(bus, base + 0x84, 12)
        self.core_on_card = Word(bus, base + 0x90)
        self.wired_ports = Word(bus, base + 0x94)
