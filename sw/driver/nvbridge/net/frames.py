"""The Ethernet frames that the daemon sends."""

from collections.abc import Iterable
from ipaddress import IPv6Address
from typing import NamedTuple

from ..config.model import Address, Port
from ..wire import icmpv6, inet
from ..wire.icmpv6 import NdOption, Neighbor, Type
from ..wire.inet import Arp, Ethernet, EtherType, IpAddress, IpProtocol, Ipv6Option, VlanTag
from .ethernet import EthernetPorts

# A hop-by-hop header before ICMPv6, whose Router Alert has the value for MLD (RFC 2711).
_MLD_ALERT = bytes([IpProtocol.ICMPV6, 0, Ipv6Option.ROUTER_ALERT, 2, 0, 0, Ipv6Option.PADN, 0])


class Station(NamedTuple):
    """An address on one of our links, ours or a neighbour's. VLAN 0 is untagged."""

    port: int
    vlan: int
    ip: IpAddress


class Icmpv6(NamedTuple):
    """A received message whose checksum is right, with what its frame says of it."""

    port: int
    vlan: int
    mac: bytes  # The frame's source.
    source: IPv6Address
    destination: IPv6Address
    hop_limit: int
    router_alert: bool
    code: int
    body: bytes

    def station(self, ip: IPv6Address) -> Station:
        return Station(self.port, self.vlan, ip)


class Frames:
    """Sends through the ports that are on. A task may outlast its port, and then sends nothing."""

    def __init__(self, ethernet: EthernetPorts) -> None:
        self.ports: dict[int, Port] = {}
        self._ethernet = ethernet

    def configure(self, ports: Iterable[Port]) -> None:
        """Give these ports their settings, and turn the others off."""
        old, self.ports = self.ports, {port.index: port for port in ports}
        for index, port in self.ports.items():
            if port != old.get(index):
                self._ethernet.configure(port)
        for index in old.keys() - self.ports.keys():
            self._ethernet.turn_off(index)

    def addresses(self, port: int, vlan: int) -> list[Address]:
        """Return those that are configured on a link."""
        addresses = self.ports[port].addresses if port in self.ports else ()
        return [each for each in addresses if (each.vlan or 0) == vlan]

    def is_on_link(self, station: Station) -> bool:
        addresses = self.addresses(station.port, station.vlan)
        return any(each.is_neighbour(station.ip) for each in addresses)

    def send(
        self, port: int, vlan: int, mac: bytes, ethertype: int, payload: bytes, pcp: int = 0
    ) -> None:
        if port not in self.ports:
            return
        if vlan or pcp:
            payload = bytes(VlanTag(pcp=pcp, vid=vlan, ethertype=ethertype)) + payload
            ethertype = EtherType.VLAN
        header = Ethernet(destination=mac, source=self.ports[port].mac_bytes, ethertype=ethertype)
        self._ethernet.send(port, bytes(header) + payload)

    def send_ip(self, hop: Station, mac: bytes, packet: bytes, pcp: int = 0) -> None:
        ethertype = EtherType.IPV4 if hop.ip.version == 4 else EtherType.IPV6
        self.send(hop.port, hop.vlan, mac, ethertype, packet, pcp)

    def ask(self, wanted: Station, sender: IpAddress, mac: bytes | None = None) -> None:
        """Send an ARP request or a neighbour solicitation, to one station or to all."""
        if not (port := self.ports.get(wanted.port)):
            return
        if isinstance(wanted.ip, IPv6Address) and isinstance(sender, IPv6Address):
            body = bytes(Neighbor(target=wanted.ip.packed))
            if not sender.is_unspecified:
                body += icmpv6.link_layer_option(NdOption.SOURCE_LINK_LAYER_ADDRESS, port.mac_bytes)
            to = wanted.ip if mac else icmpv6.solicited_node(wanted.ip)
            packet = _nd_packet(sender, to, Type.NEIGHBOR_SOLICITATION, body)
            self.send_ip(wanted, mac or icmpv6.group_mac(to), packet)
            return
        request = Arp(
            htype=inet.ARP_ETHERNET,
            ptype=EtherType.IPV4,
            hlen=Arp.sha.size,
            plen=Arp.spa.size,
            oper=inet.ArpOperation.REQUEST,
            sha=port.mac_bytes,
            spa=sender.packed,
            tpa=wanted.ip.packed,
        )
        self.send(wanted.port, wanted.vlan, mac or inet.BROADCAST, EtherType.ARP, bytes(request))

    def announce(self, own: Station) -> None:
        """Have every station that knows an address of ours send to us."""
        if isinstance(own.ip, IPv6Address):
            self.advertise(own.port, own.vlan, own.ip, None)
        else:
            self.ask(own, own.ip)

    def advertise(
        self, port: int, vlan: int, own: IPv6Address, asker: tuple[IPv6Address, bytes] | None
    ) -> None:
        """Send a neighbour advertisement, to the station that asked or else to all."""
        if port not in self.ports:
            return
        to, mac = asker or (icmpv6.ALL_NODES, icmpv6.group_mac(icmpv6.ALL_NODES))
        body = bytes(Neighbor(solicited=bool(asker), override=1, target=own.packed))
        own_mac = self.ports[port].mac_bytes
        body += icmpv6.link_layer_option(NdOption.TARGET_LINK_LAYER_ADDRESS, own_mac)
        packet = _nd_packet(own, to, Type.NEIGHBOR_ADVERTISEMENT, body)
        self.send(port, vlan, mac, EtherType.IPV6, packet)

    def send_mld(self, port: int, vlan: int, to: IPv6Address, kind: Type, body: bytes) -> None:
        if port not in self.ports:
            return
        own = icmpv6.link_local(self.ports[port].mac_bytes)
        payload = _MLD_ALERT + icmpv6.message(own, to, kind, body)
        limit = icmpv6.MLD_HOP_LIMIT
        header = inet.ip_header(own, to, IpProtocol.HOP_BY_HOP, len(payload), hop_limit=limit)
        self.send(port, vlan, icmpv6.group_mac(to), EtherType.IPV6, header + payload)


def _nd_packet(source: IPv6Address, to: IPv6Address, kind: Type, body: bytes) -> bytes:
    message, limit = icmpv6.message(source, to, kind, body), icmpv6.ND_HOP_LIMIT
    return inet.ip_header(source, to, IpProtocol.ICMPV6, len(message), hop_limit=limit) + message
