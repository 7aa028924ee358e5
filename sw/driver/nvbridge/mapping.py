"""What `map`, `unmap` and `port set` do to a configuration. Nothing here touches the card."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface
from itertools import count
from random import Random
from typing import TypeVar
from uuid import UUID

from .config import (
    Address,
    Config,
    Device,
    Host,
    Listener,
    Model,
    Namespace,
    NullDevice,
    Pause,
    Port,
    Subsystem,
)
from .errors import BridgeError

_T = TypeVar("_T")

LOCAL_UNICAST = b"\x02"  # First byte of a MAC address that needs no registration.


@dataclass(frozen=True)
class Volume:
    """A device that can be mapped."""

    name: str
    device: Device
    size: int
    block_size: int


NULL_VOLUME = Volume("null", NullDevice(), size=1 << 40, block_size=512)


class MapRequest(Model):
    device: str
    nqn: str
    hosts: tuple[str, ...] = ()
    any_host: bool = False
    offset: int = 0
    size: int | None = None  # None: up to the end.
    read_only: bool = False
    listeners: tuple[Listener, ...] = (Listener(transport="tcp"), Listener(transport="roce"))


class UnmapRequest(Model):
    device: str
    nqn: str | None = None
    nsid: int | None = None


class PortRequest(Model):
    """A field that is None keeps its value, and VLAN 0 and gateway 0.0.0.0 remove theirs."""

    port: int
    ips: tuple[IPv4Interface, ...] | None = None
    mtu: int | None = None
    vlan: int | None = None
    gateway: IPv4Address | None = None
    pause: Pause | None = None
    dscp: int | None = None
    priority: int | None = None
    read_depth: int | None = None


def map_volume(
    config: Config, request: MapRequest, volume: Volume, random: Random
) -> tuple[Config, Namespace]:
    """Add a namespace, and its subsystem if that is new.

    Mapping the same blocks of an SSD into the same subsystem again adds hosts and listeners.
    """
    if bool(request.hosts) == request.any_host:
        raise BridgeError("name the hosts with --to HOSTNQN, or give --any-host, but not both")
    size = volume.size - request.offset if request.size is None else request.size
    if request.offset >= volume.size or request.offset + size > volume.size:
        raise BridgeError(f"the slice passes the end of {volume.name}, at {volume.size} bytes")
    subsystem = config.subsystem(request.nqn) or Subsystem(
        nqn=request.nqn, serial=random.randbytes(8).hex()
    )
    namespace = Namespace.model_validate(
        {
            "nsid": next(n for n in count(1) if all(n != ns.nsid for ns in subsystem.namespaces)),
            "device": volume.device,
            "offset": request.offset,
            "size": size,
            "block_size": volume.block_size,
            "read_only": request.read_only,
            "hosts": None if request.any_host else _union((), request.hosts),
            "uuid": UUID(bytes=random.randbytes(16), version=4),
            "nguid": random.randbytes(16).hex(),
        }
    )
    twin = next((ns for ns in subsystem.namespaces if _same_mapping(ns, namespace)), None)
    if twin:
        open_to_all = twin.hosts is None or request.any_host
        hosts = None if open_to_all else _union(twin.hosts or (), request.hosts)
        namespace = twin.replace(hosts=hosts)
    others = [ns for ns in subsystem.namespaces if ns is not twin]
    subsystem = _with_namespaces(subsystem, [*others, namespace]).replace(
        listeners=_union(subsystem.listeners, request.listeners)
    )
    subsystems = {each.nqn: each for each in (*config.subsystems, subsystem)}
    return config.replace(subsystems=tuple(subsystems.values())), namespace


def unmap_device(config: Config, request: UnmapRequest, device: Device) -> Config:
    """Remove a device's namespaces, with the hosts and subsystems that have no other."""
    subsystems = []
    for subsystem in config.subsystems:
        kept = [
            ns
            for ns in subsystem.namespaces
            if ns.device != device
            or request.nqn not in (None, subsystem.nqn)
            or request.nsid not in (None, ns.nsid)
        ]
        if len(kept) == len(subsystem.namespaces):
            subsystems.append(subsystem)
        elif kept:
            subsystems.append(_with_namespaces(subsystem, kept))
    if tuple(subsystems) == config.subsystems:
        where = " there" if request.nqn or request.nsid else ""
        raise BridgeError(f"{request.device} is not mapped{where}")
    return config.replace(subsystems=subsystems)


def set_port(config: Config, request: PortRequest, random: Random) -> Config:
    """Change a port. The VLAN goes to all its addresses, the gateway to those that reach it."""
    port = config.port(request.port) or Port(
        index=request.port, mac=(LOCAL_UNICAST + random.randbytes(5)).hex(":")
    )
    ips = request.ips if request.ips is not None else tuple(each.ip for each in port.addresses)
    if not ips and (request.vlan or request.gateway):
        raise BridgeError(f"port {port.index} has no address; give one with --ip")
    gateway = request.gateway
    if gateway and not gateway.is_unspecified and all(gateway not in ip.network for ip in ips):
        raise BridgeError(f"gateway {gateway} is outside the networks of port {port.index}")
    vlans = [each.vlan for each in port.addresses] if request.vlan is None else [request.vlan]
    gateways = [gateway] if gateway else [each.gateway for each in port.addresses]
    addresses = [
        Address(
            ip=ip,
            vlan=next(iter(vlans), None) or None,
            gateway=next((each for each in gateways if each and each in ip.network), None),
        )
        for ip in ips
    ]
    settings = request.model_dump(exclude={"port", "ips", "vlan", "gateway"}, exclude_none=True)
    port = port.replace(addresses=addresses, **settings)
    ports = {each.index: each for each in (*config.ports, port)}
    return config.replace(ports=[ports[index] for index in sorted(ports)])


def _same_mapping(first: Namespace, second: Namespace) -> bool:
    fields = ("offset", "size", "block_size", "read_only")
    return first.overlaps(second) and all(getattr(first, f) == getattr(second, f) for f in fields)


def _with_namespaces(subsystem: Subsystem, namespaces: list[Namespace]) -> Subsystem:
    """Return the subsystem with these namespaces, open to just the hosts that they name."""
    known = {host.nqn: host for host in subsystem.hosts}
    named = dict.fromkeys(nqn for ns in namespaces for nqn in ns.hosts or ())
    return subsystem.replace(
        namespaces=sorted(namespaces, key=lambda ns: ns.nsid),
        hosts=[known.get(nqn) or Host(nqn=nqn) for nqn in named],
        allow_any_host=any(ns.hosts is None for ns in namespaces),
    )


def _union(first: tuple[_T, ...], second: tuple[_T, ...]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(first + second))
