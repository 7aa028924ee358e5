"""Peer port.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class Control(Fields):
    large_completions = Field(0, 1)


class Status(Fields):
    ringing = Field(0, 1)
    fencing = Field(1, 1)
    bus_master = Field(2, 1)
    max_payload = Field(4, 2)


class Ring(Fields):
    value = Field(0, 16)
    start = Field(31, 1)


class Fence(Fields):
    start = Field(0, 1)


class Peer:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, Control)
        self.status = Register(bus, base + 0x4, Status)
        self.ring_address_low = Word(bus, base + 0x8)
        self.ring_address_high = Word(bus, base + 0xC)
        self.ring = Register(bus, base + 0x10, Ring)
        self.fence = Register(bus, base + 0x14, Fence)
        self.intrusions = Word(bus, base + 0x18)
        self.interrupted_reads = Word(bus, base + 0x1C)
        self.lost_doorbells = Word(bus, base + 0x20)
        self.closed_buses = Memory(bus, base + 0x40, 32)
