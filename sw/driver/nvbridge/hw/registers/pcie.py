"""PCIe root complex.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from enum import IntEnum

from ..bus import RegisterBus
from ..bus.access import Field, Fields, Register, Word


class RequestSpace(IntEnum):
    LOCAL = 0
    CONFIG0 = 1
    CONFIG1 = 2
    MEMORY = 3


class Request(Fields):
    space = Field(0, 2)
    write = Field(4, 1)
    byte_enable = Field(8, 4)
    port = Field(16, 1)
    channel = Field(20, 1)


class PortsControl(Fields):
    perst = Field(0, 1, reset=1)


class PortsStatus(Fields):
    link_up = Field(0, 1)
    max_payload = Field(4, 2)


class PortsTraining(Fields):
    state = Field(0, 6)
    furthest = Field(8, 6)
    speed = Field(16, 2)
    width = Field(20, 3)
    clocked = Field(24, 1)


class PortsChannelsResultStatus(IntEnum):
    SUCCESS = 0
    UNSUPPORTED = 1
    RETRY = 2
    ABORT = 4
    TIMEOUT = 6
    LINK_DOWN = 7


class PortsChannelsResult(Fields):
    status = Field(0, 3)
    busy = Field(4, 1)


class PortsChannels:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.result = Register(bus, base + 0x0, PortsChannelsResult)
        self.read_data = Word(bus, base + 0x4)


class Ports:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.control = Register(bus, base + 0x0, PortsControl)
        self.status = Register(bus, base + 0x4, PortsStatus)
        self.link_losses = Word(bus, base + 0x8)
        self.training = Register(bus, base + 0xC, PortsTraining)
        self.error_kinds = Word(bus, base + 0x10)
        self.errors = Word(bus, base + 0x14)
        self.channels = [PortsChannels(bus, base + 0x20 + 0x8 * i) for i in range(2)]


class Pcie:
    def __init__(self, bus: RegisterBus, base: int) -> None:
        self.address = Word(bus, base + 0x0)
        self.write_data = Word(bus, base + 0x4)
        self.request = Register(bus, base + 0x8, Request)
        self.ports = [Ports(bus, base + 0x40 + 0x40 * i) for i in range(2)]
