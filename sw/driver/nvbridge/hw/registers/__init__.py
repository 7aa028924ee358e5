"""Bridge registers.

Generated from rtl/mgmt/bridge_regs.rdl by `make reference`. Do not edit.
"""

from ..bus import RegisterBus
from .iwarp import Iwarp
from .meter import Meter
from .mgmt import Mgmt
from .net import Net
from .nvme_rdma import NvmeRdma
from .nvme_tcp import NvmeTcp
from .pcie import Pcie
from .peer import Peer
from .perf import Perf
from .profile import Profile
from .roce import Roce
from .ssd import Ssd
from .target import Target
from .tcp import Tcp
from .tls import Tls

MAGIC = 0x464F564E
VERSION_MAJOR = 0x4
VERSION_MINOR = 0x0


class Registers:
    def __init__(self, bus: RegisterBus) -> None:
        self.mgmt = Mgmt(bus, 0x0)
        self.net = Net(bus, 0x100000)
        self.tcp = Tcp(bus, 0x200000)
        self.nvme_tcp = NvmeTcp(bus, 0x300000)
        self.target = Target(bus, 0x400000)
        self.ssd = Ssd(bus, 0x500000)
        self.pcie = Pcie(bus, 0x600000)
        self.roce = Roce(bus, 0x700000)
        self.nvme_rdma = NvmeRdma(bus, 0x800000)
        self.meter = Meter(bus, 0x900000)
        self.iwarp = Iwarp(bus, 0xA00000)
        self.profile = Profile(bus, 0xB00000)
        self.perf = Perf(bus, 0xC00000)
        self.peer = Peer(bus, 0xD00000)
        self.tls = Tls(bus, 0xE00000)
