"""What `port set` does to a configuration."""

from ipaddress import IPv4Interface
from random import Random

from pydantic import Field

from ..base.errors import BridgeError
from .fields import Ip, IpWithPrefix, Model, Pause
from .model import Address, Config, Port

LOCAL_UNICAST = b"\x02"  # First byte of a MAC address that needs no registration.


class PortRequest(Model):
    """A field that is left out keeps its value."""

    port: int
    ips: tuple[IpWithPrefix, ...] | None = None
    mtu: int | None = None
    vlan: int | None = Field(default=None, description="0 removes the tag.")
    gateway: Ip | None = Field(default=None, description="0.0.0.0 removes it.")
    fec: bool | None = None
    pause: Pause | None = None
    dscp: int | None = None
    priority: int | None = None
    read_depth: int | None = None


def new_port(index: int, random: Random) -> Port:
    return Port(index=index, mac=(LOCAL_UNICAST + random.randbytes(5)).hex(":"))


def set_port(config: Config, request: PortRequest, random: Random) -> Config:
    """Change a port. A VLAN goes to all its addresses, and a gateway to those that reach it."""
    port = config.port(request.port) or new_port(request.port, random)
    ips = request.ips if request.ips is not None else tuple(each.ip for each in port.addresses)
    if not ips and (request.vlan or request.gateway):
        raise BridgeError(f"port {port.index} has no address; give one in `ips`")
    gateway = request.gateway
    if gateway and not gateway.is_unspecified and all(gateway not in ip.network for ip in ips):
        raise BridgeError(f"gateway {gateway} is outside the networks of port {port.index}")
    addresses = [_address(port, ip, request) for ip in ips]
    settings = request.model_dump(exclude={"port", "ips", "vlan", "gateway"}, exclude_none=True)
    port = port.replace(addresses=addresses, **settings)
    ports = {each.index: each for each in (*config.ports, port)}
    return config.replace(ports=[ports[index] for index in sorted(ports)])


def _address(port: Port, ip: IPv4Interface, request: PortRequest) -> Address:
    """Keep what the request leaves open: the address's own settings, or else a neighbour's."""
    closest = min(
        port.addresses,
        key=lambda each: (each.ip.ip != ip.ip, ip.ip not in each.ip.network),
        default=Address(ip=ip),
    )
    gateway = closest.gateway
    if request.gateway and (request.gateway.is_unspecified or request.gateway in ip.network):
        gateway = request.gateway
    return Address(
        ip=ip,
        vlan=(closest.vlan if request.vlan is None else request.vlan) or None,
        gateway=gateway if gateway and gateway in ip.network else None,
    )
