"""One `bridge_core`: its Ethernet ports, its transports and its hosts' queues."""

from collections.abc import Mapping, Sequence
from random import Random

from ..base.scheduler import Scheduler
from ..base.timing import Timing
from ..config.model import Config
from ..hw.function import Function
from ..hw.meter import Group
from ..hw.registers.mgmt import IrqStatus
from ..journal.file import CoreJournal, Journal, Snapshot
from ..journal.records import ONLY, CardRecord, PerfRecord, QueueRecord, RepliesRecord
from ..net.ethernet import EthernetPorts
from ..net.ip import IpStack
from ..net.lldp import Lldp
from ..net.next_hops import NextHops
from ..nvmf.associations import Associations
from ..nvmf.fabric import Fabric
from ..nvmf.mailbox import Mailbox
from ..nvmf.namespaces import Export
from ..nvmf.overdue import end_overdue
from ..nvmf.probes import end_deserted
from ..ssd.bring_up import Backplane
from ..ssd.device import Ssd
from ..telemetry.perf.generator import LoadGenerator
from ..telemetry.pools import Pools, free_counts
from ..telemetry.profiler import Profiler
from ..transports.registry import create_transports


class Core:
    """It has just been reset, unless there is a `snapshot` with its own records, for `adopt`."""

    def __init__(
        self,
        function: Function,
        associations: Associations,
        backplane: Backplane,
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal,
        random: Random,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.function, self.number, self.ports = function, function.number, function.ports
        self.registers = card = function.registers
        self.wired_ports = self.ports[: card.mgmt.wired_ports.read()]
        self.meter, tables = function.meter, function.tables
        self.adopted = snapshot is not None
        self._snapshot = snapshot
        self._journal = own = CoreJournal(journal, self.number)
        at_rest = snapshot.of(CardRecord)[ONLY].at_rest if snapshot else free_counts(card.target)
        own.note(CardRecord, ONLY, lambda: CardRecord(at_rest=at_rest, who=function.who))

        self._mailbox = Mailbox(card.target, own)
        self.fabric = Fabric(
            tables,
            self._mailbox,
            associations,
            scheduler,
            timing,
            connections=card.mgmt.connections.read(),
            max_depth=card.mgmt.max_queue_depth.read(),
            journal=own,
        )
        # These tasks hold nothing that other cores need, so they can end at any point.
        self._tasks = tasks = scheduler.subgroup()
        tasks.spawn(end_overdue(card.target, self.fabric, tasks, timing.host_us))
        tasks.spawn(end_deserted(self.fabric, timing))
        self.ethernet = EthernetPorts(card.net, card.mgmt, self.ports.start)
        self.ip = IpStack(self.ethernet, tasks)
        # A switch that hears two LLDP agents on a link stops DCBX there, and the NIC may need it.
        self.lldp = Lldp(self.ip.frames, tasks, self.ip.drops, not function.shares_ports)
        self.ip.on_lldp = self.lldp.receive
        self._transports = create_transports(card, self.ip, self.fabric, tasks, timing, random)
        self._next_hops = NextHops(self.ip, self._transports, tasks, timing)
        tasks.spawn(self._next_hops.watch())
        self.perf = LoadGenerator(
            card, tables, self.fabric, associations.namespaces, scheduler, timing, own
        )
        self.profiler = Profiler(
            card, self.meter, self.ethernet, backplane, scheduler, at_rest, self.number
        )
        self.pools = Pools(card, self.fabric, at_rest, self.number)

    def adopt_ports(self, config: Config) -> None:
        """Take up its replies and its ports. This comes before any SSD or namespace is adopted."""
        assert self._snapshot
        for replies in self._snapshot.of(RepliesRecord).values():
            self._mailbox.adopt(replies)
        self.profiler.abandon()
        self._configure_ports(config)
        for local, port in enumerate(self.ports):
            self.meter.restart(Group.PORT, local)
            if not config.port(port):
                self.ethernet.turn_off(port)

    def adopt_hosts(self, exports: Mapping[int, Export], ssds: Sequence[Ssd]) -> None:
        assert self._snapshot
        snapshot, self._snapshot = self._snapshot, None
        by_record = {each.record_type: each for each in self._transports}
        links = {
            conn: by_record[type(record.link)].adopt(conn, record.link)
            for conn, record in snapshot.of(QueueRecord).items()
        }
        self.fabric.adopt(snapshot, links, exports)
        for run in snapshot.of(PerfRecord).values():
            self.perf.adopt(run, ssds)

    def apply(self, config: Config) -> None:
        """Listen as a configuration says. Its namespaces must be served already."""
        self.fabric.apply(config, self.ports)
        self._configure_ports(config)
        for transport in self._transports:
            transport.apply(config)
        self._next_hops.follow_routes()
        self.registers.mgmt.status.read()  # Makes every posted write take effect.

    def enable_interrupts(self) -> None:
        interrupts = ("net", "target", *(x for each in self._transports for x in each.interrupts))
        self.registers.mgmt.irq_enable.write(mask=IrqStatus.pack(**dict.fromkeys(interrupts, 1)))

    def poll(self) -> None:
        pending = self.registers.mgmt.irq_status.read()
        for transport in self._transports:
            if any(getattr(pending, name) for name in transport.interrupts):
                transport.poll()
        if pending.target:
            self.fabric.poll()
        if pending.net:
            self.ip.poll()

    def abandon(self) -> None:
        """Forget all that a core held which answers no more."""
        self._tasks.end()
        self._journal.close()
        self.fabric.abandon()
        self.perf.abandon(f"core {self.number} was lost")

    def _configure_ports(self, config: Config) -> None:
        ports = [port for port in config.ports if port.index in self.wired_ports]
        first = min(config.ports, key=lambda port: port.index, default=None)
        self.lldp.configure(ports, chassis=first.mac_bytes if first else b"")
        self.ip.configure(ports)
