"""IPv4 for the daemon: routes, UDP and ping. Hardware answers ARP requests."""

from collections import Counter
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address
from typing import NamedTuple

from ..base.scheduler import Scheduler
from ..config.model import Address, Port
from ..hw.capabilities import local_port
from ..wire import inet, roce
from ..wire.inet import Arp, Ethernet, EtherType, Icmp, Ipv4, Udp, VlanTag
from ..wire.struct import TruncatedError
from .claims import Claims
from .ethernet import EthernetPorts
from .frames import Frames, Station
from .neighbours import Neighbours

TTL = 64


class Route(NamedTuple):
    """Between one of our addresses and a peer. VLAN 0 is untagged."""

    port: int
    vlan: int
    local: IPv4Address
    remote: IPv4Address

    @property
    def port_in_core(self) -> int:
        return local_port(self.port)


class Marking(NamedTuple):
    """The class of service of a packet: its IP header's DSCP and ECN, and its VLAN priority."""

    tos: int
    pcp: int


UNMARKED = Marking(0, 0)


def ipv4_header(route: Route, protocol: int, payload_bytes: int, tos: int = 0) -> bytes:
    header = Ipv4(version=4, ihl=Ipv4.size() // 4, tos=tos, df=1, ttl=TTL, protocol=protocol)
    header.total_length = Ipv4.size() + payload_bytes
    header.source, header.destination = int(route.local), int(route.remote)
    header.checksum = inet.checksum(bytes(header))
    return bytes(header)


def _udp_checksum(source: IPv4Address, destination: IPv4Address, datagram: bytes) -> int:
    return inet.transport_checksum(source, destination, inet.IpProtocol.UDP, datagram)


class IpStack:
    def __init__(self, ethernet: EthernetPorts, scheduler: Scheduler) -> None:
        self.drops: Counter[str] = Counter()  # By cause.
        self.protocols: dict[int, Callable[[Route, bytes], None]] = {
            inet.IpProtocol.ICMP: self._receive_icmp,
            inet.IpProtocol.UDP: self._receive_udp,
        }
        self.udp_services: dict[int, Callable[[Route, Udp, bytes], None]] = {}
        # Before a neighbour's address is learnt; with whether it came in an ARP reply to us.
        self.on_heard: Callable[[Station, bytes, bool], None] = lambda *_: None
        self.frames = Frames(ethernet)
        self.neighbours = Neighbours(self.frames, scheduler, self.drops)
        self.claims = Claims(self.frames, scheduler)
        self._ethernet = ethernet

    def configure(self, ports: Iterable[Port]) -> None:
        """Give these ports their settings, and turn the others off."""
        self.frames.configure(ports)
        self.claims.follow_ports()

    def port(self, route: Route) -> Port:
        return self.frames.ports[route.port]

    def next_hop(self, route: Route) -> Station | None:
        address = self._address(route)
        if address is None:
            return None
        ip = route.remote if route.remote in address.ip.network else address.gateway
        return Station(route.port, route.vlan, ip) if ip else None

    def is_routable(self, route: Route) -> bool:
        """Say whether the local address is ours and the peer is on its link or behind a gateway."""
        return self.next_hop(route) is not None

    def next_hop_mac(self, route: Route) -> bytes | None:
        hop = self.next_hop(route)
        return self.neighbours.mac(hop) if hop else None

    def remember(self, route: Route, mac: bytes) -> None:
        """Take a next hop's address from a connection that the last daemon opened.

        It counts as stale, since the gateway may have been changed meanwhile.
        """
        if hop := self.next_hop(route):
            self.neighbours.remember(hop, mac)

    def poll(self) -> None:
        for port, frame in self._ethernet.receive():
            try:
                self._receive(port, frame)
            except TruncatedError:
                self.drops["bad_length"] += 1

    def send(
        self, route: Route, protocol: int, payload: bytes, marking: Marking = UNMARKED
    ) -> None:
        if hop := self.next_hop(route):
            packet = ipv4_header(route, protocol, len(payload), marking.tos) + payload
            self.neighbours.send(hop, route.local, packet, marking.pcp)
        else:
            self.drops["no_route"] += 1

    def send_udp(self, route: Route, local_port: int, remote_port: int, payload: bytes) -> None:
        length = Udp.size() + len(payload)
        udp = Udp(source_port=local_port, destination_port=remote_port, length=length)
        # Zero would mean that there is no checksum (RFC 768).
        udp.checksum = _udp_checksum(route.local, route.remote, bytes(udp) + payload) or 0xFFFF
        self.send(route, inet.IpProtocol.UDP, bytes(udp) + payload)

    def _address(self, route: Route) -> Address | None:
        port = self.frames.ports.get(route.port)
        addresses, wanted = port.addresses if port else (), (route.local, route.vlan)
        return next((each for each in addresses if (each.ip.ip, each.vlan or 0) == wanted), None)

    def _learn(self, station: Station, mac: bytes, is_answer: bool = False) -> None:
        if inet.is_individual(mac):
            self.on_heard(station, mac, is_answer)
            self.neighbours.learn(station, mac)

    def _receive(self, port: int, frame: bytes) -> None:
        ethernet, payload = Ethernet.split(frame)
        vlan, ethertype = 0, ethernet.ethertype
        if ethertype == EtherType.VLAN:
            tag, payload = VlanTag.split(payload)
            vlan, ethertype = tag.vid, tag.ethertype
        if ethertype == EtherType.ARP:
            self._receive_arp(port, vlan, Arp.parse(payload))
        elif ethertype == EtherType.IPV4:
            self._receive_ip(port, vlan, bytes(ethernet.source), payload)
        else:
            self.drops["unknown_protocol"] += 1

    def _receive_arp(self, port: int, vlan: int, arp: Arp) -> None:
        if (arp.htype, arp.ptype) != (inet.ARP_ETHERNET, EtherType.IPV4):
            return
        sender = Station(port, vlan, IPv4Address(bytes(arp.spa)))
        asker = Station(port, vlan, IPv4Address(bytes(arp.tpa)))
        is_answer = arp.oper == inet.ArpOperation.REPLY and asker in self.claims
        if sender in self.claims:
            self.claims.contest(sender, bytes(arp.sha))
        elif is_answer or sender in self.neighbours:
            self._learn(sender, bytes(arp.sha), is_answer)

    def _receive_ip(self, port: int, vlan: int, source_mac: bytes, packet: bytes) -> None:
        ip = Ipv4.parse(packet)
        route = Route(port, vlan, IPv4Address(ip.destination), IPv4Address(ip.source))
        if ip.version != 4 or 4 * ip.ihl != Ipv4.size() or ip.mf or ip.fragment_offset:
            self.drops["ip_fragment_or_options"] += 1
        elif not self._address(route) or route.remote.is_multicast or route.remote.is_unspecified:
            self.drops["not_our_address"] += 1
        elif ip.protocol not in self.protocols:
            self.drops["unknown_protocol"] += 1
        else:
            # A peer on the link has just shown its address, which saves asking for it.
            hop = self.next_hop(route)
            if hop and hop.ip == route.remote:
                self._learn(hop, source_mac)
            elif hop:
                self.neighbours.compare(hop, source_mac)
            self.protocols[ip.protocol](route, packet[Ipv4.size() : ip.total_length])

    def _receive_udp(self, route: Route, datagram: bytes) -> None:
        udp, payload = Udp.split(datagram)
        is_summed = udp.checksum and udp.destination_port != roce.UDP_PORT  # That has its ICRC.
        if udp.destination_port not in self.udp_services:
            self.drops["unknown_protocol"] += 1
        elif udp.length != len(datagram):
            self.drops["bad_length"] += 1
        elif is_summed and _udp_checksum(route.remote, route.local, datagram):
            self.drops["bad_checksum"] += 1
        else:
            self.udp_services[udp.destination_port](route, udp, payload)

    def _receive_icmp(self, route: Route, message: bytes) -> None:
        request, body = Icmp.split(message)
        if inet.checksum(message):
            self.drops["bad_checksum"] += 1
        elif request.type == inet.IcmpType.ECHO:
            reply = Icmp(type=inet.IcmpType.ECHO_REPLY)
            reply.checksum = inet.checksum(bytes(reply) + body)
            self.send(route, inet.IpProtocol.ICMP, bytes(reply) + body)
