"""What the daemon needs of a transport, and the list of those that there are."""

import logging
from random import Random
from typing import Any, ClassVar, Protocol

from ..base.scheduler import Scheduler
from ..base.timing import Timing
from ..config.fields import Model
from ..config.model import Config
from ..hw.capabilities import transports_of
from ..hw.registers import Registers
from ..net.engine import TcpEngine
from ..net.ip import IpStack
from ..net.iwarp_engine import IwarpEngine
from ..net.next_hops import Carrier
from ..net.path_mtu import PathMtus
from ..net.paths import Paths
from ..net.roce_engine import RoceEngine
from ..net.tcp import Sender
from ..nvmf.fabric import Fabric
from ..nvmf.queues import Link
from . import nvme_iwarp, nvme_roce, nvme_tcp
from .tcp_server import TcpServer

log = logging.getLogger(__name__)


class Transport(Carrier, Protocol):
    interrupts: ClassVar[tuple[str, ...]]  # The fields of mgmt.irq_status that call for `poll`.
    record_type: ClassVar[type[Model]]  # How the journal describes one of its connections.

    def apply(self, config: Config) -> None:
        """Listen where the configuration says, and nowhere else."""

    def poll(self) -> None:
        """Act on what hardware reports about its connections."""

    def adopt(self, conn: int, record: Any) -> Link:
        """Take up a connection of the last daemon, from a record of `record_type`."""


def _add_tls(server: TcpServer) -> None:
    try:
        from .nvme_tls import NvmeTls  # Here, so that only a card with TLS needs pyOpenSSL.
    except ImportError as error:
        log.error("no host can connect with TLS: %s; install pyOpenSSL", error)
    else:
        server.dialects.append(NvmeTls(server))


def create_transports(
    card: Registers,
    ip: IpStack,
    fabric: Fabric,
    scheduler: Scheduler,
    timing: Timing,
    random: Random,
) -> list[Transport]:
    """Return those that the bitstream has. iWARP shares TCP's listeners and engine."""
    built, paths = transports_of(card), Paths(card.net)
    transports: list[Transport] = []
    if "tcp" in built or "iwarp" in built:
        sender = Sender(ip, scheduler, timing, PathMtus(scheduler))
        server = TcpServer(sender, TcpEngine(card, paths, timing), fabric, random)
        if "tcp" in built:
            server.dialects.append(nvme_tcp.NvmeTcp(server))
            if server.engine.tls:
                _add_tls(server)
        if "iwarp" in built:
            server.dialects.append(nvme_iwarp.Iwarp(server, IwarpEngine(card)))
        transports.append(server)
    if "roce" in built:
        roce = RoceEngine(card, paths, timing)
        transports.append(nvme_roce.Transport(ip, scheduler, timing, roce, fabric, random))
    return transports
