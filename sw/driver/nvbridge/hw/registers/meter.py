"""I/O counters.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register


class LoadKind(IntEnum):
    READ = 0
    WRITE = 1
    OTHER = 2
    FAILED = 3


class LoadGroup(IntEnum):
    NAMESPACE = 0
    SSD = 1
    PORT = 2
    HOST = 3


class Load(Fields):
    index = Field(0, 9)
    kind = Field(16, 2)
    group = Field(24, 2)


class Connection(Fields):
    conn = Field(0, 10)
    port = Field(16, 1)
    host = Field(20, 9)


class LoadBucket(Fields):
    bucket = Field(0, 5)
    writes = Field(8, 1)
    ssd = Field(16, 5)


class Meter:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.load = Register(bus, base + 0x0, Load)
        self.connection = Register(bus, base + 0x4, Connection)
        self.load_bucket = Register(bus, base + 0x8, LoadBucket)
        self.counts = Memory(bus, base + 0x20, 24)
