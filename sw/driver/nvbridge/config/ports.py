"""What `port set` does to a configuration."""

from random import Random
from typing import Annotated

from pydantic import BeforeValidator, Field

from ..base.errors import BridgeError
from ..wire.inet import IpInterface
from .fields import Ip, IpWithPrefix, Model, Pause
from .model import Address, Config, Port

LOCAL_UNICAST = b"\x02"  # First byte of a MAC address that needs no registration.


def _as_array(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


_Ips = Annotated[
    tuple[Ip, ...], BeforeValidator(_as_array, json_schema_input_type=Ip | tuple[Ip, ...])
]


class PortRequest(Model):
    """A field that is left out keeps its value."""

    port: int
    ips: tuple[IpWithPrefix, ...] | None = None
    mtu: int | None = None
    vlan: int | None = Field(default=None, description="0 removes the tag.")
    gateway: _Ips | None = Field(
        default=None,
        description="Each goes to the addresses that reach it. 0.0.0.0 and :: remove a family's.",
    )
    fec: bool | None = None
    pause: Pause | None = None
    dscp: int | None = None
    priority: int | None = None
    read_depth: int | None = None
    lldp: bool | None = Field(default=None, description="Whether it sends LLDP. It always listens.")


def new_port(index: int, random: Random) -> Port:
    return Port(index=index, mac=(LOCAL_UNICAST + random.randbytes(5)).hex(":"))


def set_port(config: Config, request: PortRequest, random: Random) -> Config:
    """Change a port. A VLAN goes to all its addresses, and a gateway to those that reach it."""
    port = config.port(request.port) or new_port(request.port, random)
    ips = request.ips if request.ips is not None else tuple(each.ip for each in port.addresses)
    if not ips and (request.vlan or request.gateway):
        raise BridgeError(f"port {port.index} has no address; give one in `ips`")
    addresses = [_address(port, ip, request) for ip in ips]
    for gateway in request.gateway or ():
        if not gateway.is_unspecified and all(each.gateway != gateway for each in addresses):
            raise BridgeError(f"gateway {gateway} is outside the networks of port {port.index}")
    settings = request.model_dump(exclude={"port", "ips", "vlan", "gateway"}, exclude_none=True)
    port = port.replace(addresses=addresses, **settings)
    ports = {each.index: each for each in (*config.ports, port)}
    return config.replace(ports=[ports[index] for index in sorted(ports)])


def _address(port: Port, ip: IpInterface, request: PortRequest) -> Address:
    """Keep what the request leaves open: the address's own settings, or else a neighbour's."""
    new = Address(ip=ip)
    closest = min(
        port.addresses,
        key=lambda x: (x.ip.ip != ip.ip, ip.ip not in x.ip.network, x.ip.version != ip.version),
        default=new,
    )
    given = [
        each
        for each in dict.fromkeys(request.gateway or ())
        if each.version == ip.version and (each.is_unspecified or new.is_neighbour(each))
    ]
    if len(given) > 1:
        raise BridgeError(f"{ip} can have only one gateway, not {given[0]} and {given[1]}")
    gateway = given[0] if given else closest.gateway
    return new.replace(
        vlan=(closest.vlan if request.vlan is None else request.vlan) or None,
        gateway=gateway if gateway and new.is_neighbour(gateway) else None,
    )
