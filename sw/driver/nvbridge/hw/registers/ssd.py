"""SSD queues.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class StageControlState(IntEnum):
    OFF = 0
    ADMIN = 1
    RUNNING = 2


class StageControl(Fields):
    requester = Field(0, 16)
    port = Field(16, 1)
    any_requester = Field(17, 1)
    queue_order = Field(20, 4, reset=8)
    state = Field(28, 2)


class Stage:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, StageControl)
        self.nsid = Word(bus, base + 0x4)
        self.sq_doorbell = Word(bus, base + 0x8)
        self.cq_doorbell = Word(bus, base + 0xC)
        self.doorbells_high = Word(bus, base + 0x10)


class CommandOp(IntEnum):
    LOAD = 0
    STORE = 1
    AGE = 2


class Command(Fields):
    ssd = Field(0, 5)
    op = Field(30, 2)


class Overdue(Fields):
    commands = Field(0, 12)


class AdminCompleted(Fields):
    ssds = Field(0, 32)


class Ssd:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.stage = Stage(bus, base + 0x0)
        self.command = Register(bus, base + 0x20, Command)
        self.overdue = Register(bus, base + 0x24, Overdue)
        self.admin_completed = Register(bus, base + 0x28, AdminCompleted)
        self.dma_base = Word(bus, base + 0x2C)
        self.submitted = Word(bus, base + 0x40)
        self.doorbells = Word(bus, base + 0x44)
        self.refused_reads = Word(bus, base + 0x48)
        self.refused_writes = Word(bus, base + 0x4C)
        self.unknown_completions = Word(bus, base + 0x50)
        self.short_reads = Word(bus, base + 0x54)
        self.admin = Memory(bus, base + 0x80000, 524288)
