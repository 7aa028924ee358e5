"""TLS.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class CommandOp(IntEnum):
    CLEAR = 0
    SEAL = 1
    OPEN = 2


class Command(Fields):
    conn = Field(0, 10)
    aes_256 = Field(16, 1)
    tenant = Field(20, 10)
    op = Field(30, 2)


class KeyLimit(Fields):
    bytes_log2 = Field(0, 6, reset=50)


class FaultCause(IntEnum):
    BAD_HEADER = 0
    TOO_LONG = 1
    BAD_TAG = 2
    ALERT = 3
    NOT_DATA = 4
    UNFINISHED = 5
    KEY_SPENT = 6


class Fault(Fields):
    conn = Field(0, 10)
    cause = Field(16, 3)
    valid = Field(31, 1)


class FaultPop(Fields):
    pop = Field(0, 1)


class Tls:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.key = Memory(bus, base + 0x0, 32)
        self.iv = Memory(bus, base + 0x20, 12)
        self.hash_key = Memory(bus, base + 0x2C, 16)
        self.first_record = Word(bus, base + 0x3C)
        self.command = Register(bus, base + 0x40, Command)
        self.key_limit = Register(bus, base + 0x44, KeyLimit)
        self.record_deadline_us = Word(bus, base + 0x48)
        self.fault = Register(bus, base + 0x50, Fault)
        self.fault_pop = Register(bus, base + 0x54, FaultPop)
        self.records_sealed = Word(bus, base + 0x60)
        self.records_opened = Word(bus, base + 0x64)
        self.replays = Word(bus, base + 0x68)
        self.refusals = Word(bus, base + 0x6C)
        self.free_pages = Word(bus, base + 0x70)
