"""iWARP.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class Open(Fields):
    conn = Field(0, 10)
    crc = Field(16, 1)
    spoke = Field(17, 1)
    size = Field(18, 2)
    ord = Field(20, 8)


class FaultCause(IntEnum):
    CRC = 1
    RUNT = 2
    DDP_VERSION = 3
    RDMAP_VERSION = 4
    OPCODE = 5
    STAG = 6
    BOUNDS = 7
    QN = 8
    MSN = 9
    MO = 10
    TOO_LONG = 11
    TOO_SHORT = 12
    READ_REQUEST = 13
    INVALIDATE = 14
    TERMINATED = 15


class Fault(Fields):
    conn = Field(0, 10)
    cause = Field(16, 4)
    valid = Field(31, 1)


class FaultPop(Fields):
    pop = Field(0, 1)


class Iwarp:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.open = Register(bus, base + 0x0, Open)
        self.fault = Register(bus, base + 0x10, Fault)
        self.fault_header = Memory(bus, base + 0x14, 24)
        self.fault_pop = Register(bus, base + 0x2C, FaultPop)
        self.crc_errors = Word(bus, base + 0x40)
