"""RoCEv2.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class PaceAllowance(Fields):
    first = Field(0, 12, reset=1536)
    step = Field(16, 12, reset=32)


class StageOptions(Fields):
    mtu = Field(0, 3)
    port = Field(4, 1)
    read_depth = Field(8, 8)
    retries = Field(16, 3)
    rnr_retries = Field(20, 3)


class Stage:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.send_psn = Word(bus, base + 0x0)
        self.receive_psn = Word(bus, base + 0x4)
        self.timeout_us = Word(bus, base + 0x8)
        self.options = Register(bus, base + 0xC, StageOptions)


class CommandOp(IntEnum):
    LOAD = 0
    OPEN = 1
    CLOSE = 2
    LISTEN = 3


class Command(Fields):
    conn = Field(0, 10)
    op = Field(30, 2)


class State(Fields):
    open = Field(0, 1)
    busy = Field(1, 1)
    heard = Field(2, 1)
    allowance = Field(16, 12)


class Unanswered(Fields):
    psn = Field(0, 24)


class EventHeadCause(IntEnum):
    RETRIES = 0
    RNR_RETRIES = 1
    REMOTE_INVALID_REQUEST = 2
    REMOTE_ACCESS = 3
    REMOTE_OPERATION = 4
    BAD_RESPONSE = 5
    INVALID_REQUEST = 6
    ACCESS = 7


class EventHead(Fields):
    conn = Field(0, 10)
    cause = Field(16, 3)
    valid = Field(31, 1)


class EventPop(Fields):
    pop = Field(0, 1)


class Roce:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.ack_delay_us = Word(bus, base + 0x0)
        self.rnr_timer = Word(bus, base + 0x4)
        self.entry_rnr_timer = Word(bus, base + 0x8)
        self.cnp_interval_us = Word(bus, base + 0xC)
        self.pace_period_us = Word(bus, base + 0x10)
        self.pace_allowance = Register(bus, base + 0x14, PaceAllowance)
        self.stage = Stage(bus, base + 0x40)
        self.command = Register(bus, base + 0x60, Command)
        self.state = Register(bus, base + 0x80, State)
        self.unanswered = Register(bus, base + 0x84, Unanswered)
        self.event_head = Register(bus, base + 0xA0, EventHead)
        self.event_pop = Register(bus, base + 0xA4, EventPop)
        self.bad_headers = Word(bus, base + 0xC0)
        self.duplicates = Word(bus, base + 0xC4)
        self.out_of_order = Word(bus, base + 0xC8)
        self.rnr_naks_sent = Word(bus, base + 0xCC)
        self.rnr_naks_received = Word(bus, base + 0xD0)
        self.timeouts = Word(bus, base + 0xD4)
        self.resends = Word(bus, base + 0xD8)
        self.cnps_sent = Word(bus, base + 0xDC)
        self.cnps_received = Word(bus, base + 0xE0)
