"""NVMe over RDMA.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class Options(Fields):
    conn = Field(0, 10)
    io = Field(16, 1)


class Backlog:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.entered = Word(bus, base + 0x0)
        self.left = Word(bus, base + 0x4)


class NvmeRdma:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.options = Register(bus, base + 0x0, Options)
        self.commands = Word(bus, base + 0x20)
        self.backlog = Backlog(bus, base + 0x30)
