"""IPv4 and IPv6 for the daemon: routes, UDP and ICMP."""

from collections import Counter
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from ..base.scheduler import Scheduler
from ..config.model import Port
from ..hw.capabilities import local_port
from ..wire import icmpv6, inet, lldp, roce
from ..wire.inet import Arp, Ethernet, EtherType, Icmp, IpAddress, IpProtocol, Ipv4, Ipv6, Udp
from ..wire.struct import TruncatedError
from .claims import Claims
from .ethernet import EthernetPorts
from .frames import Frames, Icmpv6, Station
from .mld import Mld
from .neighbours import Neighbours
from .resolution import Resolution

_EXTENSIONS = (
    *(IpProtocol.HOP_BY_HOP, IpProtocol.ROUTING),
    *(IpProtocol.FRAGMENT, IpProtocol.DESTINATION_OPTIONS),
)


class Route(NamedTuple):
    """Between one of our addresses and a peer. VLAN 0 is untagged."""

    port: int
    vlan: int
    local: IpAddress
    remote: IpAddress

    @property
    def port_in_core(self) -> int:
        return local_port(self.port)

    def header(self, protocol: int, payload_bytes: int, tos: int = 0) -> bytes:
        """Return the IP header of a packet to the peer."""
        return inet.ip_header(self.local, self.remote, protocol, payload_bytes, tos)


class Marking(NamedTuple):
    """The class of service of a packet: its IP header's DSCP and ECN, and its VLAN priority."""

    tos: int
    pcp: int


UNMARKED = Marking(0, 0)


def _udp_checksum(source: IpAddress, destination: IpAddress, datagram: bytes) -> int:
    return inet.transport_checksum(source, destination, IpProtocol.UDP, datagram)


class IpStack:
    def __init__(self, ethernet: EthernetPorts, scheduler: Scheduler) -> None:
        self.drops: Counter[str] = Counter()  # By cause.
        self.protocols: dict[int, Callable[[Route, bytes], None]] = {
            IpProtocol.UDP: self._receive_udp
        }
        self.udp_services: dict[int, Callable[[Route, Udp, bytes], None]] = {}
        # By protocol, for a router's word that a packet from one of our addresses was too big. It
        # gets that packet's route, its bytes after the IP header, and the MTU: all unchecked.
        self.too_big: dict[int, Callable[[Route, bytes, int], None]] = {}
        self.on_lldp: Callable[[int, bytes], None] = lambda *_: None  # With its port.
        self.frames_lost = ethernet.frames_lost
        self.frames = Frames(ethernet)
        self.neighbours = Neighbours(self.frames, scheduler, self.drops)
        self.claims = Claims(self.frames, scheduler)
        self._resolution = Resolution(self.frames, self.neighbours, self.claims, self.drops)
        self._mld = Mld(self.frames, scheduler, self.drops)
        self._ethernet = ethernet

    def configure(self, ports: Iterable[Port]) -> None:
        """Give these ports their settings, and turn the others off."""
        self.frames.configure(ports)
        self.claims.follow_ports()
        self._mld.follow(self.claims)

    def announce(self, port: int) -> None:
        """Tell a port's link its addresses and its groups."""
        self.claims.announce(port)
        self._mld.announce(port)

    def port(self, route: Route) -> Port:
        return self.frames.ports[route.port]

    def next_hop(self, route: Route) -> Station | None:
        peer = Station(route.port, route.vlan, route.remote)
        for address in self.frames.addresses(route.port, route.vlan):
            if address.ip.ip == route.local:
                ip = route.remote if address.is_neighbour(route.remote) else address.gateway
                return peer._replace(ip=ip) if ip else None
        is_link_local = peer._replace(ip=route.local) in self.claims
        return peer if is_link_local and self.frames.is_on_link(peer) else None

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
            packet = route.header(protocol, len(payload), marking.tos) + payload
            self.neighbours.send(hop, route.local, packet, marking.pcp)
        else:
            self.drops["no_route"] += 1

    def send_udp(self, route: Route, local_port: int, remote_port: int, payload: bytes) -> None:
        length = Udp.size() + len(payload)
        udp = Udp(source_port=local_port, destination_port=remote_port, length=length)
        # Zero would mean that there is no checksum (RFC 768).
        udp.checksum = _udp_checksum(route.local, route.remote, bytes(udp) + payload) or 0xFFFF
        self.send(route, IpProtocol.UDP, bytes(udp) + payload)

    def _receive(self, port: int, frame: bytes) -> None:
        ethernet, payload = Ethernet.split(frame)
        vlan, ethertype = 0, ethernet.ethertype
        if ethertype == EtherType.VLAN:
            tag, payload = inet.VlanTag.split(payload)
            vlan, ethertype = tag.vid, tag.ethertype
        if ethertype == EtherType.ARP:
            self._resolution.receive_arp(port, vlan, Arp.parse(payload))
        elif ethertype == EtherType.IPV4:
            self._receive_ipv4(port, vlan, bytes(ethernet.source), payload)
        elif ethertype == EtherType.IPV6:
            self._receive_ipv6(port, vlan, bytes(ethernet.source), payload)
        elif ethertype == EtherType.LLDP and not vlan and frame.startswith(lldp.NEAREST_BRIDGE):
            self.on_lldp(port, payload)
        else:
            self.drops["unknown_protocol"] += 1

    def _receive_ipv4(self, port: int, vlan: int, mac: bytes, packet: bytes) -> None:
        ip = Ipv4.parse(packet)
        route = Route(port, vlan, IPv4Address(ip.destination), IPv4Address(ip.source))
        payload = packet[Ipv4.size() : ip.total_length]
        if ip.version != 4 or 4 * ip.ihl != Ipv4.size() or ip.mf or ip.fragment_offset:
            self.drops["ip_fragment_or_options"] += 1
        elif not self._is_ours(route) or route.remote.is_multicast or route.remote.is_unspecified:
            self.drops["not_our_address"] += 1
        elif ip.protocol == IpProtocol.ICMP:
            self._receive_icmp(route, mac, payload)
        else:
            self._deliver(route, mac, ip.protocol, payload)

    def _receive_ipv6(self, port: int, vlan: int, mac: bytes, packet: bytes) -> None:
        """Behind an extension header hardware has checked nothing, and only MLD needs one."""
        ip, payload = Ipv6.split(packet)
        if ip.version != 6 or ip.payload_length > len(payload):
            raise TruncatedError("the IPv6 packet does not fit its frame")
        source, to = IPv6Address(bytes(ip.source)), IPv6Address(bytes(ip.destination))
        route, payload = Route(port, vlan, to, source), payload[: ip.payload_length]
        protocol, options = ip.next_header, dict[int, bytes]()
        if protocol == IpProtocol.HOP_BY_HOP:
            inner, options, rest = inet.split_hop_by_hop(payload)
            is_mld = inner == IpProtocol.ICMPV6 and Icmp.parse(rest).type in icmpv6.MLD_TYPES
            if is_mld and all(map(inet.may_be_skipped, options)):
                protocol, payload = inner, rest
        is_heard = self._is_ours(route) or self._hears(port, vlan, to)
        if not is_heard or source.is_multicast or source.is_loopback or source.ipv4_mapped:
            self.drops["not_our_address"] += 1
        elif protocol in _EXTENSIONS:
            self.drops["ipv6_extension_header"] += 1
        elif protocol != IpProtocol.ICMPV6:
            if to.is_multicast or to.is_link_local or source.is_unspecified:
                self.drops["not_our_address"] += 1
            else:
                self._deliver(route, mac, protocol, payload)
        elif inet.transport_checksum(source, to, IpProtocol.ICMPV6, payload):
            self.drops["bad_checksum"] += 1
        else:
            header, body = Icmp.split(payload)
            alert = inet.Ipv6Option.ROUTER_ALERT in options
            message = Icmpv6(port, vlan, mac, source, to, ip.hop_limit, alert, header.code, body)
            self._receive_icmpv6(header.type, message)

    def _is_ours(self, route: Route) -> bool:
        return Station(route.port, route.vlan, route.local) in self.claims

    def _hears(self, port: int, vlan: int, group: IPv6Address) -> bool:
        """Other stations' solicited-node groups count too: a solicitation shows who sent it."""
        has_ipv6 = any(each.ip.version == 6 for each in self.frames.addresses(port, vlan))
        return has_ipv6 and (group == icmpv6.ALL_NODES or group in icmpv6.SOLICITED_NODES)

    def _deliver(self, route: Route, mac: bytes, protocol: int, payload: bytes) -> None:
        if protocol in self.protocols:
            self._note_sender(route, mac)
            self.protocols[protocol](route, payload)
        else:
            self.drops["unknown_protocol"] += 1

    def _note_sender(self, route: Route, mac: bytes) -> None:
        """A peer on the link has just shown its address, which saves asking for it."""
        hop = self.next_hop(route)
        if hop and hop.ip == route.remote:
            self.neighbours.hear(hop, mac)
        elif hop:
            self.neighbours.compare(hop, mac)

    def _receive_udp(self, route: Route, datagram: bytes) -> None:
        udp, payload = Udp.split(datagram)
        # Only IPv4 lets a sender leave the checksum out. RoCEv2 has its ICRC.
        is_summed = udp.checksum or route.local.version == 6
        is_checked = is_summed and udp.destination_port != roce.UDP_PORT
        if udp.destination_port not in self.udp_services:
            self.drops["unknown_protocol"] += 1
        elif udp.length != len(datagram):
            self.drops["bad_length"] += 1
        elif is_checked and _udp_checksum(route.remote, route.local, datagram):
            self.drops["bad_checksum"] += 1
        else:
            self.udp_services[udp.destination_port](route, udp, payload)

    def _receive_icmp(self, route: Route, mac: bytes, message: bytes) -> None:
        header, body = Icmp.split(message)
        is_unreachable = header.type == inet.IcmpType.DESTINATION_UNREACHABLE
        if inet.checksum(message):
            self.drops["bad_checksum"] += 1
        elif header.type == inet.IcmpType.ECHO:
            self._note_sender(route, mac)
            reply = Icmp(type=inet.IcmpType.ECHO_REPLY)
            reply.checksum = inet.checksum(bytes(reply) + body)
            self.send(route, IpProtocol.ICMP, bytes(reply) + body)
        elif is_unreachable and header.code == inet.FRAGMENTATION_NEEDED:
            fields, quoted = inet.Unreachable.split(body)
            ip = Ipv4.parse(quoted)
            if ip.version == 4 and 4 * ip.ihl >= Ipv4.size() and not ip.fragment_offset:
                sent = Route(*route[:2], IPv4Address(ip.source), IPv4Address(ip.destination))
                self._report_too_big(sent, ip.protocol, quoted[4 * ip.ihl :], fields.next_hop_mtu)

    def _receive_icmpv6(self, kind: int, packet: Icmpv6) -> None:
        """Addresses and gateways are static, so router advertisements and redirects are ignored."""
        match kind:
            case icmpv6.Type.NEIGHBOR_SOLICITATION:
                self._resolution.receive_solicitation(packet)
            case icmpv6.Type.NEIGHBOR_ADVERTISEMENT:
                self._resolution.receive_advertisement(packet)
            case icmpv6.Type.LISTENER_QUERY:
                self._mld.receive_query(packet)
            case icmpv6.Type.ECHO_REQUEST if packet.destination not in icmpv6.SOLICITED_NODES:
                self._echo(packet)
            case icmpv6.Type.PACKET_TOO_BIG if not packet.destination.is_multicast:
                fields, quoted = icmpv6.PacketTooBig.split(packet.body)
                ip, rest = Ipv6.split(quoted)
                ends = IPv6Address(bytes(ip.source)), IPv6Address(bytes(ip.destination))
                if ip.version == 6:
                    sent = Route(packet.port, packet.vlan, *ends)
                    self._report_too_big(sent, ip.next_header, rest, fields.mtu)

    def _echo(self, request: Icmpv6) -> None:
        own = request.destination
        if own.is_multicast:
            own = icmpv6.link_local(self.frames.ports[request.port].mac_bytes)
        if request.source.is_unspecified:
            self.drops["not_our_address"] += 1
            return
        route = Route(request.port, request.vlan, own, request.source)
        self._note_sender(route, request.mac)
        reply = icmpv6.message(own, request.source, icmpv6.Type.ECHO_REPLY, request.body)
        self.send(route, IpProtocol.ICMPV6, reply)

    def _report_too_big(self, sent: Route, protocol: int, quoted: bytes, mtu: int) -> None:
        if self._is_ours(sent) and protocol in self.too_big:
            self.too_big[protocol](sent, quoted, mtu)
