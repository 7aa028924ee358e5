"""IPv4 for the daemon: next hops, ARP requests and ping. Hardware answers ARP requests."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import NamedTuple

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND
from ..config.model import Address, Port
from ..hw.capabilities import local_port
from ..wire import inet
from ..wire.inet import Arp, Ethernet, EtherType, Icmp, Ipv4, VlanTag
from ..wire.struct import TruncatedError
from .ethernet import EthernetPorts

TTL = 64
MAX_NEIGHBOURS = 4096
NEIGHBOUR_FRESH_US = 60 * SECOND
ARP_TRIES = 3
PACKETS_AWAITING_ARP = 64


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


class _Neighbour(NamedTuple):
    port: int
    vlan: int
    ip: IPv4Address


@dataclass
class _Entry:
    mac: bytes
    heard_us: int


class IpStack:
    def __init__(self, ethernet: EthernetPorts, scheduler: Scheduler) -> None:
        self.drops: Counter[str] = Counter()  # By cause.
        self.protocols: dict[int, Callable[[Route, bytes], None]] = {
            inet.IpProtocol.ICMP: self._receive_icmp
        }
        self.on_neighbour_moved: list[Callable[[], None]] = []
        self._ethernet = ethernet
        self._scheduler = scheduler
        self._ports: dict[int, Port] = {}
        self._neighbours: dict[_Neighbour, _Entry] = {}
        self._resolving: dict[_Neighbour, deque[tuple[bytes, int]]] = {}  # Packets with their PCP.

    def configure(self, ports: Iterable[Port]) -> None:
        """Give these ports their settings, and turn the others off."""
        old, self._ports = self._ports, {port.index: port for port in ports}
        for index, port in self._ports.items():
            if port != old.get(index):
                self._ethernet.configure(port)
        for index in old.keys() - self._ports.keys():
            self._ethernet.turn_off(index)
        self._resolving = {h: w for h, w in self._resolving.items() if h.port in self._ports}

    def port(self, route: Route) -> Port:
        return self._ports[route.port]

    def is_routable(self, route: Route) -> bool:
        """Say whether the local address is ours and the peer is on its link or behind a gateway."""
        return self._next_hop(route) is not None

    def next_hop_mac(self, route: Route) -> bytes | None:
        hop = self._next_hop(route)
        entry = self._neighbours.get(hop) if hop else None
        return entry.mac if entry else None

    def remember(self, route: Route, mac: bytes) -> None:
        """Take a next hop's address from a connection that the last daemon opened.

        It counts as stale, since the gateway may have been changed meanwhile.
        """
        if hop := self._next_hop(route):
            self._neighbours[hop] = _Entry(mac, self._scheduler.now_us - NEIGHBOUR_FRESH_US)

    def poll(self) -> None:
        for port, frame in self._ethernet.receive():
            try:
                self._receive(port, frame)
            except TruncatedError:
                self.drops["bad_length"] += 1

    def send(
        self, route: Route, protocol: int, payload: bytes, marking: Marking = UNMARKED
    ) -> None:
        """Send a packet, after asking for the next hop's address if need be."""
        hop = self._next_hop(route)
        if hop is None:
            self.drops["no_route"] += 1
            return
        packet = ipv4_header(route, protocol, len(payload), marking.tos) + payload
        entry = self._neighbours.get(hop)
        is_fresh = entry and self._scheduler.now_us - entry.heard_us < NEIGHBOUR_FRESH_US
        if not is_fresh and hop not in self._resolving:
            self._resolving[hop] = deque(maxlen=PACKETS_AWAITING_ARP)
            self._scheduler.spawn(self._resolve(hop, route.local))
        if entry:
            self._send_frame(hop, entry.mac, EtherType.IPV4, packet, marking.pcp)
        else:
            self._resolving[hop].append((packet, marking.pcp))

    def _address(self, route: Route) -> Address | None:
        addresses = self._ports[route.port].addresses if route.port in self._ports else ()
        wanted = (route.local, route.vlan)
        return next((each for each in addresses if (each.ip.ip, each.vlan or 0) == wanted), None)

    def _next_hop(self, route: Route) -> _Neighbour | None:
        address = self._address(route)
        if address is None:
            return None
        ip = route.remote if route.remote in address.ip.network else address.gateway
        return _Neighbour(route.port, route.vlan, ip) if ip else None

    def _send_frame(
        self, to: _Neighbour, mac: bytes, ethertype: int, payload: bytes, pcp: int = 0
    ) -> None:
        if to.vlan or pcp:
            payload = bytes(VlanTag(pcp=pcp, vid=to.vlan, ethertype=ethertype)) + payload
            ethertype = EtherType.VLAN
        source = self._ports[to.port].mac_bytes
        header = Ethernet(destination=mac, source=source, ethertype=ethertype)
        self._ethernet.send(to.port, bytes(header) + payload)

    def _resolve(self, hop: _Neighbour, local: IPv4Address) -> Task[None]:
        waiting = self._resolving[hop]
        request = Arp(
            htype=inet.ARP_ETHERNET,
            ptype=EtherType.IPV4,
            hlen=Arp.sha.size,
            plen=Arp.spa.size,
            oper=inet.ArpOperation.REQUEST,
            sha=self._ports[hop.port].mac_bytes,
            spa=local.packed,
            tpa=hop.ip.packed,
        )
        for _ in range(ARP_TRIES):
            self._send_frame(hop, inet.BROADCAST, EtherType.ARP, bytes(request))
            yield SECOND
            if self._resolving.get(hop) is not waiting:
                return
        self.drops["no_neighbour"] += len(self._resolving.pop(hop))

    def _learn(self, neighbour: _Neighbour, mac: bytes) -> None:
        old = self._neighbours.pop(neighbour, None)
        self._neighbours[neighbour] = _Entry(mac, self._scheduler.now_us)
        if len(self._neighbours) > MAX_NEIGHBOURS:
            del self._neighbours[next(iter(self._neighbours))]
        for packet, pcp in self._resolving.pop(neighbour, ()):
            self._send_frame(neighbour, mac, EtherType.IPV4, packet, pcp)
        if old and old.mac != mac:
            for notify in self.on_neighbour_moved:
                notify()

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
        sender = _Neighbour(port, vlan, IPv4Address(bytes(arp.spa)))
        is_ipv4 = (arp.htype, arp.ptype) == (inet.ARP_ETHERNET, EtherType.IPV4)
        if is_ipv4 and (sender in self._neighbours or sender in self._resolving):
            self._learn(sender, bytes(arp.sha))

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
            sender = _Neighbour(port, vlan, route.remote)
            if self._next_hop(route) == sender:
                self._learn(sender, source_mac)
            self.protocols[ip.protocol](route, packet[Ipv4.size() : ip.total_length])

    def _receive_icmp(self, route: Route, message: bytes) -> None:
        request, body = Icmp.split(message)
        if inet.checksum(message):
            self.drops["bad_checksum"] += 1
        elif request.type == inet.IcmpType.ECHO:
            reply = Icmp(type=inet.IcmpType.ECHO_REPLY)
            reply.checksum = inet.checksum(bytes(reply) + body)
            self.send(route, inet.IpProtocol.ICMP, bytes(reply) + body)
