"""TCP.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class StageSizes(Fields):
    mss = Field(0, 14)
    burst = Field(16, 15)
    whole = Field(31, 1)


class StageOptions(Fields):
    snd_scale = Field(0, 4)
    rcv_scale = Field(8, 4)
    port = Field(16, 1)
    sack = Field(24, 1)
    ecn = Field(25, 1)


class Stage:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.snd_una = Word(bus, base + 0x0)
        self.rcv_nxt = Word(bus, base + 0x4)
        self.snd_wnd = Word(bus, base + 0x8)
        self.sizes = Register(bus, base + 0xC, StageSizes)
        self.options = Register(bus, base + 0x10, StageOptions)


class CommandOp(IntEnum):
    LOAD = 0
    OPEN = 1
    CLOSE = 2
    LISTEN = 3
    RESIZE = 4


class Command(Fields):
    conn = Field(0, 10)
    op = Field(29, 3)


class StateFlags(Fields):
    open = Field(0, 1)
    parsing = Field(1, 1)
    heard = Field(2, 1)


class State:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.flags = Register(bus, base + 0x0, StateFlags)
        self.queued = Word(bus, base + 0x4)
        self.sent = Word(bus, base + 0x8)
        self.cwnd = Word(bus, base + 0xC)
        self.srtt_us = Word(bus, base + 0x10)
        self.rto_us = Word(bus, base + 0x14)


class EventHeadKind(IntEnum):
    FIN = 0
    RESET = 1
    TIMED_OUT = 2
    BLACK_HOLE = 3


class EventHead(Fields):
    conn = Field(0, 10)
    kind = Field(16, 2)
    valid = Field(31, 1)


class EventPop(Fields):
    pop = Field(0, 1)


class Tcp:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.min_rto_us = Word(bus, base + 0x0)
        self.max_rto_us = Word(bus, base + 0x4)
        self.initial_rto_us = Word(bus, base + 0x8)
        self.min_probe_us = Word(bus, base + 0xC)
        self.ack_delay_us = Word(bus, base + 0x10)
        self.max_retries = Word(bus, base + 0x14)
        self.window = Word(bus, base + 0x18)
        self.stage = Stage(bus, base + 0x40)
        self.command = Register(bus, base + 0x60, Command)
        self.state = State(bus, base + 0x80)
        self.event_head = Register(bus, base + 0xA0, EventHead)
        self.event_pop = Register(bus, base + 0xA4, EventPop)
        self.timeouts = Word(bus, base + 0xC0)
        self.fast_retransmits = Word(bus, base + 0xC4)
        self.probes = Word(bus, base + 0xC8)
        self.out_of_order = Word(bus, base + 0xCC)
        self.refusals = Word(bus, base + 0xD0)
        self.parked = Word(bus, base + 0xD4)
        self.bad_acks = Word(bus, base + 0xD8)
        self.spurious_timeouts = Word(bus, base + 0xDC)
        self.congestion_echoes = Word(bus, base + 0xE0)
