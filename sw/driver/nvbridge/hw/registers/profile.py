"""Stall profile.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class ControlStage(IntEnum):
    NET_RECEIVE = 0
    TCP_RECEIVE = 1
    NVME_TCP = 2
    IWARP = 3
    ROCE_RECEIVE = 4
    NVME_RDMA = 5
    TARGET = 6
    SSD_QUEUES = 7
    PCIE0_IN = 8
    PCIE1_IN = 9
    PCIE0_OUT = 10
    PCIE1_OUT = 11
    FRAMER = 12
    ROCE_SEND = 13
    NET_SEND = 14
    PORT0_OUT = 15
    PORT1_OUT = 16


class ControlLink(IntEnum):
    PORT0_IN = 0
    PORT1_IN = 1
    PORT0_OUT = 2
    PORT1_OUT = 3
    PCIE0_IN = 4
    PCIE1_IN = 5
    PCIE0_OUT = 6
    PCIE1_OUT = 7


class Control(Fields):
    run = Field(0, 1)
    every_cycle = Field(1, 1)
    stage = Field(8, 5)
    link = Field(16, 3)


class Card(Fields):
    simulated = Field(0, 1)


class PoolShortBelow(Fields):
    free = Field(0, 12)


class PoolLowest(Fields):
    free = Field(0, 12)


class Pool:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.short_below = Register(bus, base + 0x0, PoolShortBelow)
        self.short_cycles = Word(bus, base + 0x4)
        self.lowest = Register(bus, base + 0x8, PoolLowest)


class Profile:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, Control)
        self.card = Register(bus, base + 0x4, Card)
        self.cycles = Word(bus, base + 0x10)
        self.busy = Word(bus, base + 0x14)
        self.blocked = Word(bus, base + 0x18)
        self.bytes_low = Word(bus, base + 0x20)
        self.bytes_high = Word(bus, base + 0x24)
        self.pool = [Pool(bus, base + 0x40 + 0x10 * i) for i in range(3)]
