"""Target.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Memory, Register, Word


class CommandOp(IntEnum):
    LOAD_QUEUE = 0
    STORE_QUEUE = 1
    LOAD_MAP = 2
    STORE_MAP = 3
    LOAD_NAMESPACE = 4
    STORE_NAMESPACE = 5
    LOAD_SSD = 6
    STORE_SSD = 7
    COMPLETE = 8
    FETCH = 9
    PARK = 10
    DEFER = 11
    ANSWER = 12
    CLEAR_HALT = 13
    STORE_KEEP_ALIVE = 14
    LOAD_CACHE = 15
    STORE_CACHE = 16
    STORE_RATE = 17
    FENCE = 18


class Command(Fields):
    op = Field(0, 5)
    ns = Field(8, 8)
    index = Field(16, 10)


class Capacity(Fields):
    entries = Field(0, 16)


class QueueState(IntEnum):
    OFF = 0
    NEW = 1
    ADMIN = 2
    IO = 3


class Queue(Fields):
    state = Field(0, 2)
    no_sqhd = Field(2, 1)
    port = Field(3, 1)
    size = Field(8, 8)
    controller = Field(16, 10)


class QueueId(Fields):
    sqid = Field(0, 16)
    host = Field(16, 9)


class QueueStatusHalted(IntEnum):
    NONE = 0
    OVERFLOW = 1
    BROKEN = 2
    SILENT = 3


class QueueStatus(Fields):
    in_flight = Field(0, 10)
    halted = Field(14, 2)


class MapAccess(IntEnum):
    NONE = 0
    ALL = 1
    READ_ONLY = 2
    WRITES_RESERVED = 3
    RESERVED = 4
    PERSISTENT_LOSS = 5
    INACCESSIBLE = 6
    TRANSITION = 7


class Map(Fields):
    visible = Field(0, 1)
    access = Field(1, 3)


class Cache(Fields):
    unflushed = Field(0, 1)
    lost = Field(1, 1)


class Ns(Fields):
    enabled = Field(0, 1)
    is_null = Field(1, 1)
    block_4k = Field(2, 1)
    compare = Field(4, 1)
    write_zeroes = Field(5, 1)
    dsm = Field(6, 1)
    fused = Field(7, 1)
    ssd = Field(8, 5)
    max_pages = Field(16, 6)


class Visible(Fields):
    namespaces = Field(0, 32)


class Fence(Fields):
    round = Field(0, 16)


class SsdLimit(Fields):
    commands = Field(0, 12)


class InFlight(Fields):
    commands = Field(0, 16)
    has_fused = Field(16, 1)
    throttled = Field(17, 1)


class PortShares(Fields):
    capped = Field(0, 1)


class HostShares(Fields):
    hosts = Field(0, 10)


class Mailbox(Fields):
    valid = Field(0, 1)
    from_host = Field(1, 1)
    has_data = Field(2, 1)
    conn = Field(16, 10)


class MailboxLength(Fields):
    bytes = Field(0, 18)


class Halt(Fields):
    valid = Field(0, 1)
    conn = Field(16, 10)


class Reply(Fields):
    status = Field(0, 15)
    cid = Field(16, 16)


class ReplyLength(Fields):
    bytes = Field(0, 18)


class ReadPages(Fields):
    free = Field(0, 12)


class WritePages(Fields):
    free = Field(0, 12)


class DaemonReadPages(Fields):
    free = Field(0, 12)


class DaemonWritePages(Fields):
    free = Field(0, 12)


class Tags(Fields):
    free = Field(0, 12)


class Entries(Fields):
    used = Field(0, 16)


class CommandsAccepted(Fields):
    count = Field(0, 32)


class CommandsDropped(Fields):
    count = Field(0, 32)


class CommandsFailed(Fields):
    count = Field(0, 32)


class OverdueControl(Fields):
    sweep = Field(0, 1)
    resume = Field(1, 1)


class Overdue(Fields):
    valid = Field(0, 1)
    sweeping = Field(1, 1)
    conn = Field(16, 10)


class Abort(Fields):
    cid = Field(0, 16)
    conn = Field(16, 10)
    aborted = Field(30, 1)
    armed = Field(31, 1)


class Replies(Fields):
    count = Field(0, 32)


class Target:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.command = Register(bus, base + 0x0, Command)
        self.capacity = Register(bus, base + 0x4, Capacity)
        self.queue = Register(bus, base + 0x10, Queue)
        self.queue_id = Register(bus, base + 0x14, QueueId)
        self.queue_status = Register(bus, base + 0x18, QueueStatus)
        self.map = Register(bus, base + 0x20, Map)
        self.cache = Register(bus, base + 0x24, Cache)
        self.keep_alive_low = Word(bus, base + 0x28)
        self.keep_alive_high = Word(bus, base + 0x2C)
        self.ns = Register(bus, base + 0x30, Ns)
        self.ns_offset_low = Word(bus, base + 0x34)
        self.ns_offset_high = Word(bus, base + 0x38)
        self.ns_size_low = Word(bus, base + 0x3C)
        self.ns_size_high = Word(bus, base + 0x40)
        self.nsid = Word(bus, base + 0x44)
        self.visible = Register(bus, base + 0x48, Visible)
        self.fence = Register(bus, base + 0x4C, Fence)
        self.ssd_limit = Register(bus, base + 0x50, SsdLimit)
        self.in_flight = Register(bus, base + 0x54, InFlight)
        self.port_shares = Register(bus, base + 0x58, PortShares)
        self.host_shares = Register(bus, base + 0x5C, HostShares)
        self.mailbox = Register(bus, base + 0x60, Mailbox)
        self.mailbox_length = Register(bus, base + 0x64, MailboxLength)
        self.halt = Register(bus, base + 0x68, Halt)
        self.reply = Register(bus, base + 0x70, Reply)
        self.reply_dw0 = Word(bus, base + 0x74)
        self.reply_dw1 = Word(bus, base + 0x78)
        self.reply_length = Register(bus, base + 0x7C, ReplyLength)
        self.read_pages = Register(bus, base + 0x80, ReadPages)
        self.write_pages = Register(bus, base + 0x84, WritePages)
        self.daemon_read_pages = Register(bus, base + 0x88, DaemonReadPages)
        self.daemon_write_pages = Register(bus, base + 0x8C, DaemonWritePages)
        self.tags = Register(bus, base + 0x90, Tags)
        self.entries = Register(bus, base + 0x94, Entries)
        self.commands_accepted = Register(bus, base + 0xA0, CommandsAccepted)
        self.commands_dropped = Register(bus, base + 0xA4, CommandsDropped)
        self.commands_failed = Register(bus, base + 0xA8, CommandsFailed)
        self.overdue_control = Register(bus, base + 0xB0, OverdueControl)
        self.overdue = Register(bus, base + 0xB4, Overdue)
        self.command_time = Word(bus, base + 0xB8)
        self.sector_time = Word(bus, base + 0xBC)
        self.abort = [Register(bus, base + 0xC0 + 0x4 * i, Abort) for i in range(4)]
        self.replies = Register(bus, base + 0xF0, Replies)
        self.journal_id = Word(bus, base + 0xF4)
        self.journal_line = Word(bus, base + 0xF8)
        self.sqe = Memory(bus, base + 0x100, 64)
        self.data = Memory(bus, base + 0x20000, 131072)
