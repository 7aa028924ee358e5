"""Load generator.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class Workload(Fields):
    writes = Field(0, 1)
    random = Field(1, 1)
    hold = Field(2, 1)
    size = Field(4, 4, reset=3)


class Start(Fields):
    conn = Field(0, 10)
    job = Field(16, 5)
    block_4k = Field(21, 1)
    rewind = Field(22, 1)
    span = Field(24, 6)


class Perf:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.workload = Register(bus, base + 0x0, Workload)
        self.remaining = Word(bus, base + 0x4)
        self.start = Register(bus, base + 0x8, Start)
        self.in_flight = Word(bus, base + 0x10)
        self.completions = Word(bus, base + 0x20)
        self.failures = Word(bus, base + 0x24)
        self.cycles_low = Word(bus, base + 0x30)
        self.cycles_high = Word(bus, base + 0x34)
        self.command_cycles_low = Word(bus, base + 0x38)
        self.command_cycles_high = Word(bus, base + 0x3C)
