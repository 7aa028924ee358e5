"""The daemon's work: bring the card up, keep it in step with the configuration, and serve it."""

from pathlib import Path
from random import Random, SystemRandom
from typing import Any

from . import config as configuration
from . import mapping, nvme_roce, nvme_tcp, registers
from .bus import Bus
from .config import Config, Device, Namespace, Port, SsdDevice
from .errors import BridgeError, CardError
from .mapping import NULL_VOLUME, MapRequest, PortRequest, UnmapRequest, Volume
from .net.engine import TcpEngine
from .net.ethernet import EthernetPorts
from .net.ip import IpStack
from .net.paths import Paths
from .net.roce_engine import RoceEngine
from .net.tcp import Sender
from .nvmf.fabric import Fabric
from .nvmf.namespaces import NamespaceTable
from .nvmf.tables import Tables
from .pcie.bring_up import bring_up
from .pcie.ssd import Ssd
from .registers.mgmt import IrqStatus
from .rpc import Method
from .scheduler import Scheduler, Task
from .timing import Timing

Json = dict[str, Any]


class Service:
    """One card. Creating it resets the card; `step` then has to be called for ever.

    Without `config_path` nothing is kept. A seeded `random` makes a run repeatable.
    """

    def __init__(
        self, bus: Bus, timing: Timing, config_path: Path | None, random: Random | None = None
    ) -> None:
        self.config = configuration.load(config_path) if config_path else Config()
        self._bus = bus
        self._config_path = config_path
        self._random = random or SystemRandom()
        self._registers = card = registers.Registers(bus)
        self._scheduler = scheduler = Scheduler(bus)
        scheduler.finish(self._reset(timing))

        tables = Tables(card.target)
        self._ssds = bring_up(card, scheduler, timing)
        self._drives = {ssd.serial: ssd for ssd in self._ssds if not ssd.problem}
        for ssd in self._drives.values():
            tables.set_ssd_limit(ssd.index, ssd.max_commands)
        self._namespaces = NamespaceTable(
            tables,
            scheduler,
            self._drives,
            capacity=card.mgmt.namespaces.read(),
            max_transfer_bytes=card.mgmt.max_transfer_bytes.read(),
        )
        self._nsids = tables.nsids
        self._fabric = Fabric(
            tables,
            self._namespaces,
            scheduler,
            timing,
            connections=card.mgmt.connections.read(),
            max_depth=card.mgmt.max_queue_depth.read(),
        )
        self._ethernet = EthernetPorts(card.net)
        self._ip = IpStack(self._ethernet, scheduler)
        paths = Paths(card.net)
        sender, tcp = Sender(self._ip, scheduler, timing), TcpEngine(card, paths, timing)
        self._tcp = nvme_tcp.Transport(sender, tcp, self._fabric, self._random)
        self._roce = nvme_roce.Transport(
            self._ip, scheduler, timing, RoceEngine(card, paths, timing), self._fabric, self._random
        )
        self._check_fits(self.config)
        self._apply(self.config)
        card.mgmt.irq_enable.write(mask=IrqStatus.pack(net=1, tcp=1, nvme_tcp=1, roce=1, target=1))

    def step(self, longest_us: int) -> None:
        """Wait for something to do, at most so long, and do it."""
        raised = self._bus.wait_for_interrupt(self._scheduler.idle_us(longest_us))
        self._scheduler.refresh()
        if raised:
            pending = self._registers.mgmt.irq_status.read()
            if pending.tcp or pending.nvme_tcp:
                self._tcp.poll()
            if pending.roce:
                self._roce.poll()
            if pending.target:
                self._fabric.poll()
            if pending.net:
                self._ip.poll()
        self._scheduler.run_due()

    def methods(self) -> dict[str, Method]:
        """Return what the daemon's socket offers."""
        return {
            "ssd_list": lambda _: self.list_ssds(),
            "port_list": lambda _: self.list_ports(),
            "port_set": lambda params: self.set_port(PortRequest.model_validate(params)),
            "subsystem_list": lambda _: self.list_subsystems(),
            "map": lambda params: self.map(MapRequest.model_validate(params)),
            "unmap": lambda params: self.unmap(UnmapRequest.model_validate(params)),
        }

    def list_ssds(self) -> list[Json]:
        return [ssd.describe() for ssd in self._ssds]

    def list_ports(self) -> list[Json]:
        listing = []
        for index in range(len(self._registers.net.port)):
            port = self.config.port(index)
            unset: Json = dict.fromkeys(Port.model_fields) | {"index": index, "addresses": []}
            settings = port.model_dump(mode="json") if port else unset
            listing.append(settings | {"link_up": self._ethernet.link_up(index)})
        return listing

    def list_subsystems(self) -> list[Json]:
        return [
            subsystem.model_dump(mode="json")
            | {
                "namespaces": [self._describe(namespace) for namespace in subsystem.namespaces],
                "controllers": [
                    {"cntlid": cntlid, "hostnqn": c.identity.hostnqn, "io_queues": len(c.io_queues)}
                    for cntlid, c in self._fabric.controllers.items()
                    if c.identity.subnqn == subsystem.nqn
                ],
            }
            for subsystem in self.config.subsystems
        ]

    def set_port(self, request: PortRequest) -> Json:
        self._commit(mapping.set_port(self.config, request, self._random))
        return self.list_ports()[request.port]

    def map(self, request: MapRequest) -> Json:
        """Map a device and return its namespace."""
        drive = None if request.device == NULL_VOLUME.name else self._drive(request.device)
        volume = NULL_VOLUME
        if drive:
            volume = Volume(
                drive.name, SsdDevice(serial=drive.serial), drive.size, drive.block_size
            )
        config, namespace = mapping.map_volume(self.config, request, volume, self._random)
        can = self._namespaces.abilities_of(drive)
        for controller in self._fabric.controllers.values():
            who, promised = controller.identity, controller.advertised
            affected = who.subnqn == request.nqn and (
                request.any_host or who.hostnqn in request.hosts
            )
            if affected and promised and promised & can != promised:
                raise BridgeError(
                    f"{volume.name} has smaller transfers or fewer commands than {who.hostnqn} "
                    "was promised when it connected; disconnect it first, or use another NQN"
                )
        self._commit(config)
        return self._describe(namespace)

    def unmap(self, request: UnmapRequest) -> None:
        """Unmap a device. An SSD that is missing can be named by its serial number."""
        device: Device = NULL_VOLUME.device
        if request.device != NULL_VOLUME.name:
            device = SsdDevice(serial=request.device)
            if all(namespace.device != device for _, namespace in self.config.namespaces()):
                device = SsdDevice(serial=self._drive(request.device).serial)
        self._commit(mapping.unmap_device(self.config, request, device))

    def _reset(self, timing: Timing) -> Task[None]:
        mgmt = self._registers.mgmt
        if (magic := mgmt.magic.read()) != registers.MAGIC:
            raise CardError(f"this is not a bridge: its first register reads {magic:#010x}")
        version = mgmt.version.read()
        if version.major != registers.VERSION_MAJOR or version.minor < registers.VERSION_MINOR:
            raise CardError(
                f"the card has registers of version {version.major}.{version.minor}, and this "
                f"driver needs {registers.VERSION_MAJOR}.{registers.VERSION_MINOR}"
            )
        mgmt.core_reset.write(start=1)
        if not (
            yield from self._scheduler.until(lambda: mgmt.status.read().ready, timing.device_us)
        ):
            raise CardError("the card does not come out of reset")

    def _drive(self, name: str) -> Ssd:
        ssd = next((ssd for ssd in self._ssds if name in (ssd.name, ssd.serial)), None)
        if ssd is None:
            raise BridgeError(f"there is no SSD {name!r}; see `bridgectl ssd list`")
        if ssd.problem:
            raise BridgeError(f"{ssd.name} cannot be used: {ssd.problem}")
        return ssd

    def _describe(self, namespace: Namespace) -> Json:
        name = NULL_VOLUME.name
        if isinstance(namespace.device, SsdDevice):
            drive = self._drives.get(namespace.device.serial)
            name = drive.name if drive else namespace.device.serial
        waiting = self._namespaces.why_waiting(namespace)
        return namespace.model_dump(mode="json") | {"device_name": name, "waiting": waiting}

    def _check_fits(self, config: Config) -> None:
        ports = self._registers.net.port
        listeners = (each for subsystem in config.subsystems for each in subsystem.listeners)
        for index in [*(port.index for port in config.ports), *(each.port for each in listeners)]:
            if index >= len(ports):
                raise BridgeError(f"there is no port {index}; the card has {len(ports)}")
        if any(len(port.addresses) > len(ports[0].address) for port in config.ports):
            raise BridgeError(f"a port has room for {len(ports[0].address)} addresses")
        nsids = [namespace.nsid for _, namespace in config.namespaces()]
        if len(nsids) > self._namespaces.capacity:
            raise BridgeError(f"the card has room for {self._namespaces.capacity} namespaces")
        if max(nsids, default=0) > self._nsids:
            raise BridgeError(f"a subsystem has room for {self._nsids} namespaces")

    def _commit(self, config: Config) -> None:
        self._check_fits(config)
        if self._config_path:
            configuration.save(config, self._config_path)
        self.config = config
        self._scheduler.refresh()
        self._apply(config)

    def _apply(self, config: Config) -> None:
        # Listeners come last, so that no host connects before its namespaces are there.
        self._fabric.apply(config)
        self._ip.configure(config.ports)
        self._tcp.apply(config)
        self._roce.apply(config)
        self._registers.mgmt.status.read()  # Makes every posted write take effect.
