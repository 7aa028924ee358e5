"""NVMe/TCP.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class CommandOp(IntEnum):
    LOAD = 0
    OPEN = 1
    CHANGE = 2


class Command(Fields):
    conn = Field(0, 10)
    hdgst = Field(16, 1)
    ddgst = Field(17, 1)
    io = Field(18, 1)
    success = Field(19, 1)
    hpda = Field(24, 5)
    op = Field(30, 2)


class Options(Fields):
    hdgst = Field(16, 1)
    ddgst = Field(17, 1)
    io = Field(18, 1)
    success = Field(19, 1)
    hpda = Field(24, 5)


class Fault(Fields):
    conn = Field(0, 10)
    fes = Field(16, 3)
    fei = Field(24, 5)
    valid = Field(31, 1)


class FaultPop(Fields):
    pop = Field(0, 1)


class Backlog:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.entered = Word(bus, base + 0x0)
        self.left = Word(bus, base + 0x4)


class NvmeTcp:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.command = Register(bus, base + 0x0, Command)
        self.options = Register(bus, base + 0x4, Options)
        self.fault = Register(bus, base + 0x10, Fault)
        self.fault_pop = Register(bus, base + 0x1C, FaultPop)
        self.commands = Word(bus, base + 0x20)
        self.data_digest_errors = Word(bus, base + 0x24)
        self.backlog = Backlog(bus, base + 0x30)
        self.fault_header = Memory(bus, base + 0x80, 76)
