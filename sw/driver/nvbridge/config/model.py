"""The configuration: one versioned JSON file. SSDs are named by serial number, never by slot."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from ipaddress import IPv4Address
from typing import Annotated, Literal, NamedTuple, Self
from uuid import UUID

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from ..wire.inet import MIN_IPV6_MTU, IpAddress
from ..wire.nvme import DISCOVERY_NQN, MAX_CNTLID, Oncs
from ..wire.nvme_tcp import DEFAULT_SERVICE, DISCOVERY_SERVICE
from .addresses import ANY, ANY_IPV4, why_unreachable
from .credentials import Dhchap, Host, Psk, Tls
from .fields import (
    MAX_IN_CAPSULE_BYTES,
    MAX_NSID,
    MAX_QUEUE_DEPTH,
    AnaGroup,
    AnaState,
    BdevName,
    Cntlid,
    Generation,
    InCapsuleBytes,
    IoQueues,
    Ip,
    IpWithPrefix,
    KeyFile,
    KeyName,
    Model,
    ModelNumber,
    Name,
    Nqn,
    Nsid,
    OptionalCommand,
    Pause,
    QueueDepth,
    Serial,
    Service,
    TransportName,
    check_not_a_key,
    check_unique,
    is_nqn,
    like,
    not_an_nqn,
    placed,
)
from .json_file import Place, ValueAtError
from .ledger import Hosts, Ledger
from .seats import Seats
from .volumes import IDENTIFIERS, Device, SsdDevice, Volume, VolumeName

VERSION = 2
MAX_SUBSYSTEMS = 1024
MAX_VOLUMES = 4096
DEFAULT_IO_QUEUES = 64
MAX_QUOTAS = 4096
DEFAULT_ANA_GROUP = 1
DEFAULT_MODEL = "nvmeof-bridge"
MAX_MTU = 9194  # The largest frame, 9,216 bytes, less a tagged header and the FCS.


class Address(Model):
    ip: IpWithPrefix
    vlan: Annotated[int, Field(ge=1, le=4094)] | None = None
    gateway: Ip | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        ip, network = self.ip.ip, self.ip.network
        # IPv6 has no broadcast, and its first address is the routers' anycast address.
        reserved = [network.network_address, *[network.broadcast_address] * (ip.version == 4)]
        if ip.is_multicast or ip.is_unspecified or (network.num_addresses > 2 and ip in reserved):
            raise ValueError(f"{self.ip} is not a host's address")
        if problem := why_unreachable(ip):
            raise ValueError(problem)
        if network.num_addresses == 1:
            usual = f"{ip}/{24 if ip.version == 4 else 64}"
            raise ValueError(f"{self.ip} reaches nobody; give a prefix length, as in {usual}")
        if self.gateway and (not self.is_neighbour(self.gateway) or self.gateway == ip):
            raise ValueError(f"gateway {self.gateway} is not a neighbour of {self.ip}")
        return self

    def is_neighbour(self, ip: IpAddress) -> bool:
        """Say whether this address reaches another without a router."""
        return ip in self.ip.network or (ip.version == self.ip.version == 6 and ip.is_link_local)


class Port(Model):
    index: Annotated[int, Field(ge=0)]
    mac: Annotated[
        str, like("[0-9a-f][02468ace](:[0-9a-f]{2}){5}", "a unicast MAC address in lower case")
    ]
    mtu: Annotated[int, Field(ge=576, le=MAX_MTU)] = 1500
    addresses: tuple[Address, ...] = ()
    fec: bool = True  # Reed-Solomon.
    pause: Pause = "global"
    dscp: Annotated[int, Field(ge=0, le=63)] = 0  # RoCEv2 only.
    priority: Annotated[int, Field(ge=0, le=7)] = 0  # RoCEv2 only.
    read_depth: Annotated[int, Field(ge=1, le=255)] = 128  # RoCEv2 and iWARP.
    drained: bool = False  # Every path through it is inaccessible.
    lldp: bool | None = None  # Whether it sends LLDP. None: unless it shares the port with a NIC.

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_unique("address", placed("addresses", (each.ip.ip for each in self.addresses)))
        if self.mtu < MIN_IPV6_MTU and any(each.ip.version == 6 for each in self.addresses):
            cause = f"IPv6 needs an MTU of at least {MIN_IPV6_MTU}, not {self.mtu}"
            raise ValueAtError(("mtu",), cause)
        return self

    def has(self, ip: IpAddress) -> bool:
        return any(address.ip.ip == ip for address in self.addresses)

    @property
    def mac_bytes(self) -> bytes:
        return bytes.fromhex(self.mac.replace(":", ""))


class Listener(Model):
    """A service on one address of a port, or on all of them: null or ::. 0.0.0.0 is all of IPv4."""

    transport: TransportName = "tcp"
    port: Annotated[int, Field(ge=0)] = 0
    service: Service = DEFAULT_SERVICE
    address: Ip | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.named_address and (problem := why_unreachable(self.named_address)):
            raise ValueAtError(("address",), problem)
        return self

    @property
    def named_address(self) -> IpAddress | None:
        """Its address, unless that stands for many."""
        return None if self.address in (ANY, ANY_IPV4) else self.address

    def covers(self, other: "Listener") -> bool:
        """Say whether all that reaches `other` reaches this one too."""
        same_place = (self.transport, self.port) == (other.transport, other.port)
        return same_place and self.service == other.service and self.has(other.address)

    def meets(self, other: "Listener") -> bool:
        """Say whether a connection could reach both."""
        return self.covers(other) or other.covers(self)

    def has(self, address: IpAddress | None) -> bool:
        if self.address == ANY_IPV4:
            return address is not None and address.version == 4
        return self.address in (None, ANY, address)

    def __str__(self) -> str:
        where = f"{self.address} on port" if self.address else "port"
        return f"{self.transport} {where} {self.port} service {self.service}"


class AnaRule(Model):
    """The ANA state at a listener, or at one of its addresses. A later rule overrides it."""

    listener: Listener
    group: AnaGroup | None = None  # None: every group.
    state: AnaState

    def holds_for(self, place: Listener, group: int | None) -> bool:
        return self.listener.covers(place) and self.group in (None, group)

    def __str__(self) -> str:
        group = f" for group {self.group}" if self.group else ""
        return f"{self.listener} is {self.state}{group}"


class Referral(Model):
    """Another discovery controller, which ours tells hosts about."""

    transport: TransportName = "tcp"
    address: Ip
    service: Service = DISCOVERY_SERVICE
    nqn: Nqn = DISCOVERY_NQN

    @model_validator(mode="after")
    def _check(self) -> Self:
        if problem := why_unreachable(self.address):
            raise ValueAtError(("address",), problem)
        return self

    def __str__(self) -> str:
        return f"{self.transport} {self.address} service {self.service}"


class Metrics(Model):
    """Where Prometheus may scrape."""

    address: Ip = IPv4Address("127.0.0.1")
    port: Service = 9420


class Quota(Model):
    """The most connections that one host may hold, for all its controllers but discovery's."""

    # None: each host that has no quota of its own.
    host: Annotated[Name, AfterValidator(check_not_a_key)] | None = None
    connections: Annotated[int, Field(ge=2, le=65535)]

    def __str__(self) -> str:
        return f"quota of {self.host or 'all other hosts'}"


class Mask(Model):
    """Commands that an SSD claims, and that neither hosts nor the bridge may send it."""

    serial: Annotated[str, Field(min_length=1)]
    commands: tuple[OptionalCommand, ...]

    @property
    def oncs(self) -> Oncs:
        return Oncs(sum({Oncs[name.upper()] for name in self.commands}))


class RootPort(Model):
    """A limit on the speed of a root port's PCIe link. A card without that port ignores it."""

    index: Annotated[int, Field(ge=0)]
    max_generation: Generation


class Bdev(Model):
    """The name by which SPDK's tools know a volume."""

    name: BdevName
    controller: BdevName | None = None  # What bdev_nvme_attach_controller called the SSD.
    base: BdevName | None = None  # The bdev of which bdev_split_create made it a part.
    volume: VolumeName
    uuid: UUID


class NamedKey(Model):
    """The name by which SPDK's tools know a key's file."""

    name: KeyName
    path: KeyFile


class TransportLimits(Model):
    """What a subsystem is held to when SPDK's tools give it a listener of this transport."""

    transport: TransportName
    max_io_queues: IoQueues = DEFAULT_IO_QUEUES
    max_queue_depth: QueueDepth = MAX_QUEUE_DEPTH
    in_capsule_bytes: InCapsuleBytes = MAX_IN_CAPSULE_BYTES
    c2h_success: bool = True


class Namespace(Model):
    nsid: Nsid
    volume: VolumeName
    read_only: bool = False
    hosts: tuple[Name, ...] | None = None  # None: every host that may connect to the subsystem.
    shared: bool = False  # It may overlap other namespaces.
    bdev: BdevName | None = None
    ana_group: AnaGroup = DEFAULT_ANA_GROUP


class Subsystem(Model):
    nqn: Name
    serial: Serial
    model: ModelNumber = DEFAULT_MODEL
    free_names: bool = False  # Its name and its hosts' need not be NQNs, as in Linux's target.
    allow_any_host: bool = False
    hosts: tuple[Host, ...] = ()
    listeners: tuple[Listener, ...] = ()
    tls_only: tuple[Listener, ...] = ()  # Those of `listeners` at which every host must use TLS.
    ana: tuple[AnaRule, ...] = ()  # Where none holds, a path is optimized.
    namespaces: tuple[Namespace, ...] = ()
    max_nsid: Nsid = MAX_NSID
    max_io_queues: IoQueues = DEFAULT_IO_QUEUES
    max_queue_depth: QueueDepth = MAX_QUEUE_DEPTH
    in_capsule_bytes: InCapsuleBytes = MAX_IN_CAPSULE_BYTES
    c2h_success: bool = True  # Over TCP, for a host that turns SQ flow control off.
    min_cntlid: Cntlid = 1
    max_cntlid: Cntlid = MAX_CNTLID

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_cntlid > self.max_cntlid:
            raise ValueError("min_cntlid is over max_cntlid")
        for place, name in () if self.free_names else self._names():
            if not is_nqn(name):
                raise ValueAtError(place, f"{not_an_nqn(name)}; `free_names` allows others")
        check_unique("host", placed("hosts", (host.nqn for host in self.hosts)))
        check_unique("listener", placed("listeners", self.listeners))
        for place, listener in placed("tls_only", self.tls_only):
            if str(listener) not in map(str, self.listeners):  # A listing has a subclass there.
                raise ValueAtError(place, f"{self.nqn} has no listener {listener}")
            if listener.transport != "tcp":
                raise ValueAtError(place, f"TLS is for tcp, and not for {listener.transport}")
        for place, rule in placed("ana", self.ana):
            if not any(map(rule.listener.meets, self.listeners)):
                raise ValueAtError(place, f"{self.nqn} has no listener {rule.listener}")
        if self.nqn == DISCOVERY_NQN:
            raise ValueAtError(("nqn",), f"{self.nqn} is reserved for discovery")
        nsids = list(placed("namespaces", (namespace.nsid for namespace in self.namespaces)))
        check_unique("NSID", nsids)
        for place, nsid in nsids:
            if nsid > self.max_nsid:
                raise ValueAtError(place, f"{self.nqn} takes NSIDs up to {self.max_nsid}")
        return self

    def _names(self) -> Iterator[tuple[Place, str]]:
        yield ("nqn",), self.nqn
        yield from placed("hosts", (host.nqn for host in self.hosts))
        for outer, namespace in placed("namespaces", self.namespaces):
            for inner, name in placed("hosts", namespace.hosts or ()):
                yield (*outer, *inner), name

    def admits(self, hostnqn: str) -> bool:
        """Say whether a host may find this subsystem and connect to it."""
        return self.allow_any_host or any(host.nqn == hostnqn for host in self.hosts)

    def host(self, hostnqn: str) -> Host | None:
        return next((each for each in self.hosts if each.nqn == hostnqn), None)

    def with_host(self, host: Host) -> Self:
        """Return a copy with this host added, or in place of the one with its NQN."""
        return self.replace(hosts=tuple({each.nqn: each for each in (*self.hosts, host)}.values()))

    def dhchap_of(self, hostnqn: str) -> Dhchap | None:
        """Return how a host must authenticate. That holds even if any host may connect."""
        host = self.host(hostnqn)
        return host.dhchap if host else None

    def psk_of(self, hostnqn: str) -> Psk | None:
        host = self.host(hostnqn)
        return host.psk if host else None

    def is_tls_only(self, place: Listener) -> bool:
        return any(listener.covers(place) for listener in self.tls_only)

    def needs_tls(self, hostnqn: str, place: Listener) -> bool:
        """A host with a pre-shared key needs it everywhere, so it cannot use RDMA."""
        return bool(self.psk_of(hostnqn)) or self.is_tls_only(place)

    def locks_out(self, hostnqn: str, place: Listener) -> bool:
        """Say whether a host lacks the key that a place requires, even if it once had one."""
        return self.is_tls_only(place) and not self.psk_of(hostnqn)

    def listens_at(self, place: Listener) -> bool:
        return any(listener.covers(place) for listener in self.listeners)

    def with_listeners(self, listeners: Iterable[Listener]) -> Self:
        """Return a copy with these listeners, and without the settings of any others."""
        kept = tuple(listeners)
        ana = [rule for rule in self.ana if any(map(rule.listener.meets, kept))]
        tls_only = [each for each in self.tls_only if each in kept]
        return self.replace(listeners=kept, tls_only=tls_only, ana=ana)

    def with_tls_only(self, listeners: Collection[Listener], required: bool = True) -> Self:
        """Return a copy in which these of its listeners require TLS, or do not."""
        others = [each for each in self.tls_only if each not in listeners]
        chosen = {*others, *(listeners if required else ())}
        return self.replace(tls_only=[each for each in self.listeners if each in chosen])

    def namespaces_of(self, hostnqn: str) -> list[Namespace]:
        """Return the namespaces that a host may reach."""
        if not self.admits(hostnqn):
            return []
        return [ns for ns in self.namespaces if ns.hosts is None or hostnqn in ns.hosts]

    def audience(self, namespace: Namespace) -> Hosts:
        """Return the hosts that may reach one of its namespaces."""
        if namespace.hosts is not None:
            return tuple(sorted(set(filter(self.admits, namespace.hosts))))
        return None if self.allow_any_host else tuple(sorted(host.nqn for host in self.hosts))


class Mapped(NamedTuple):
    """A namespace, with what holds it and what it serves."""

    subsystem: Subsystem
    namespace: Namespace
    volume: Volume

    def __str__(self) -> str:
        return f"namespace {self.namespace.nsid} of {self.subsystem.nqn}"

    @property
    def audience(self) -> Hosts:
        return self.subsystem.audience(self.namespace)


class Config(Model):
    version: Literal[2] = 2
    ports: tuple[Port, ...] = ()
    claimed: tuple[Annotated[str, Field(min_length=1)], ...] = ()  # SSDs, by serial number.
    masks: tuple[Mask, ...] = ()
    root_ports: tuple[RootPort, ...] = ()
    volumes: Annotated[tuple[Volume, ...], Field(max_length=MAX_VOLUMES)] = ()
    subsystems: Annotated[tuple[Subsystem, ...], Field(max_length=MAX_SUBSYSTEMS)] = ()
    referrals: tuple[Referral, ...] = ()
    quotas: Annotated[tuple[Quota, ...], Field(max_length=MAX_QUOTAS)] = ()
    metrics: Metrics | None = None
    tls: Tls = Tls()
    bdevs: tuple[Bdev, ...] = ()
    transports: tuple[TransportLimits, ...] = ()
    keyring: tuple[NamedKey, ...] = ()
    ledger: Ledger = Ledger()

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_unique("port", placed("ports", (port.index for port in self.ports)))
        check_unique("SSD", placed("claimed", self.claimed))
        check_unique("SSD", placed("masks", (each.serial for each in self.masks)))
        check_unique("root port", placed("root_ports", (each.index for each in self.root_ports)))
        check_unique("subsystem", placed("subsystems", (each.nqn for each in self.subsystems)))
        check_unique("referral", placed("referrals", self.referrals))
        check_unique("the", placed("quotas", map(str, self.quotas)))
        check_unique("bdev", placed("bdevs", (bdev.name for bdev in self.bdevs)))
        check_unique("key", placed("keyring", (each.name for each in self.keyring)))
        check_unique("transport", placed("transports", (t.transport for t in self.transports)))
        volumes = list(placed("volumes", self.volumes))
        for field in ("name", *IDENTIFIERS):
            what = "volume" if field == "name" else field.upper()
            check_unique(what, (((*at, field), getattr(each, field)) for at, each in volumes))
        namespaces = [
            ((*outer, *inner), namespace)
            for outer, subsystem in placed("subsystems", self.subsystems)
            for inner, namespace in placed("namespaces", subsystem.namespaces)
        ]
        for place, user in (*namespaces, *placed("bdevs", self.bdevs)):
            if not self.volume(user.volume):
                raise ValueAtError((*place, "volume"), f"there is no volume {user.volume}")
        check_unique("a namespace of volume", ((at, ns.volume) for at, ns in namespaces))
        self._check_apart([place for place, _ in namespaces])
        return self

    def _check_apart(self, places: list[Place]) -> None:
        exclusive: dict[Device, list[Mapped]] = {}
        for place, mapped in zip(places, self.mappings(), strict=True):
            volume = mapped.volume
            if isinstance(volume.device, SsdDevice) and not mapped.namespace.shared:
                earlier = exclusive.setdefault(volume.device, [])
                # They are apart and in order, so only its two neighbours need a look.
                at = bisect_left(earlier, volume.offset, key=lambda each: each.volume.offset)
                for other in earlier[max(0, at - 1) : at + 1]:
                    if other.volume.overlaps(volume):
                        raise ValueAtError(place, f"the blocks overlap {other}")
                earlier.insert(at, mapped)

    @cached_property
    def _volumes(self) -> dict[str, Volume]:
        return {volume.name: volume for volume in self.volumes}

    def volume(self, name: str) -> Volume | None:
        return self._volumes.get(name)

    def volume_of(self, user: Namespace | Bdev) -> Volume:
        return self._volumes[user.volume]

    def with_volume(self, volume: Volume) -> Self:
        """Return a copy with this volume added, or in place of the one with its name."""
        return self.replace(volumes=tuple((self._volumes | {volume.name: volume}).values()))

    def overlapping(self, volume: Volume) -> list[str]:
        """Return the names of the other volumes that share blocks with one."""
        return [each.name for each in self.volumes if volume.overlaps(each) and each is not volume]

    def mappings(self) -> Iterator[Mapped]:
        for subsystem in self.subsystems:
            for namespace in subsystem.namespaces:
                yield Mapped(subsystem, namespace, self.volume_of(namespace))

    def mapping_of(self, volume: str) -> Mapped | None:
        return next((each for each in self.mappings() if each.volume.name == volume), None)

    def volumes_in_use(self) -> set[str]:
        """Return the names to which a namespace or a bdev refers."""
        mapped = {each.volume.name for each in self.mappings()}
        return mapped | {bdev.volume for bdev in self.bdevs}

    def ports_in_use(self) -> set[int]:
        """Return the ports that have settings or a listener."""
        listeners = (each for subsystem in self.subsystems for each in subsystem.listeners)
        return {each.index for each in self.ports} | {each.port for each in listeners}

    def with_seats(self, seats: Seats) -> Self:
        return self.model_copy(update={"ledger": self.ledger.replace(cores=seats)})

    def services(self, transport: TransportName) -> set[tuple[int, int]]:
        """Return each port and service at which a transport accepts connections."""
        listeners = (each for subsystem in self.subsystems for each in subsystem.listeners)
        services = {(each.port, each.service) for each in listeners if each.transport == transport}
        return services | {(port.index, DISCOVERY_SERVICE) for port in self.ports}

    def places(self, listener: Listener) -> list[Listener]:
        """Return a listener once for each address of its port that it has."""
        port = self.port(listener.port)
        ips = (address.ip.ip for address in (port.addresses if port else ()))
        return [listener.model_copy(update={"address": ip}) for ip in ips if listener.has(ip)]

    def subsystem(self, nqn: str) -> Subsystem | None:
        return next((each for each in self.subsystems if each.nqn == nqn), None)

    def mask(self, serial: str) -> Mask | None:
        return next((each for each in self.masks if each.serial == serial), None)

    def max_generation(self, root_port: int) -> int | None:
        return next((x.max_generation for x in self.root_ports if x.index == root_port), None)

    def quota(self, hostnqn: str | None) -> Quota | None:
        return next((each for each in self.quotas if each.host == hostnqn), None)

    def bdev(self, name: str) -> Bdev | None:
        return next((each for each in self.bdevs if each.name == name), None)

    def with_subsystem(self, subsystem: Subsystem) -> Self:
        """Return a copy with this subsystem added, or in place of the one with its NQN."""
        by_nqn = {each.nqn: each for each in (*self.subsystems, subsystem)}
        return self.replace(subsystems=tuple(by_nqn.values()))

    def port(self, index: int) -> Port | None:
        """Return a port's settings; one that was never set is off."""
        return next((each for each in self.ports if each.index == index), None)
