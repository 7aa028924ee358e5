"""Takes ARP packets, and IPv6's neighbour solicitations and advertisements.

Hardware has answered those that ask for a port's configured addresses.
"""

from collections import Counter
from ipaddress import IPv4Address, IPv6Address

from ..wire import icmpv6, inet
from ..wire.icmpv6 import NdOption, Neighbor
from ..wire.inet import Arp, ArpOperation, EtherType
from .claims import Claims
from .frames import Frames, Icmpv6, Station
from .neighbours import Neighbours

_ETHERNET_AND_IPV4 = inet.ARP_ETHERNET, EtherType.IPV4, Arp.sha.size, Arp.spa.size


class Resolution:
    def __init__(
        self, frames: Frames, neighbours: Neighbours, claims: Claims, drops: Counter[str]
    ) -> None:
        self._frames, self._neighbours, self._claims = frames, neighbours, claims
        self._drops = drops

    def receive_arp(self, port: int, vlan: int, arp: Arp) -> None:
        if (arp.htype, arp.ptype, arp.hlen, arp.plen) != _ETHERNET_AND_IPV4:
            return
        sender = Station(port, vlan, IPv4Address(bytes(arp.spa)))
        is_for_us = Station(port, vlan, IPv4Address(bytes(arp.tpa))) in self._claims
        self._hear(sender, bytes(arp.sha), is_for_us, arp.oper == ArpOperation.REPLY)

    def receive_solicitation(self, packet: Icmpv6) -> None:
        """RFC 4861, sections 7.1.1 and 7.2.3."""
        fields, options = Neighbor.split(packet.body)
        mac = icmpv6.find_link_layer_address(options, NdOption.SOURCE_LINK_LAYER_ADDRESS)
        target, is_probe = IPv6Address(bytes(fields.target)), packet.source.is_unspecified
        is_bad_probe = is_probe and (mac or packet.destination not in icmpv6.SOLICITED_NODES)
        if is_bad_probe or not _is_valid(packet, target):
            self._drops["bad_neighbour_message"] += 1
            return
        wanted, sender = packet.station(target), packet.station(packet.source)
        is_for_us = wanted in self._claims
        if mac or sender in self._claims:
            self._hear(sender, mac or packet.mac, is_for_us, is_reply=False)
        if is_for_us and target.is_link_local:
            asker = None if is_probe else (packet.source, mac or packet.mac)
            self._frames.advertise(packet.port, packet.vlan, target, asker)

    def receive_advertisement(self, packet: Icmpv6) -> None:
        """RFC 4861, sections 7.1.2 and 7.2.5."""
        fields, options = Neighbor.split(packet.body)
        mac = icmpv6.find_link_layer_address(options, NdOption.TARGET_LINK_LAYER_ADDRESS)
        target = IPv6Address(bytes(fields.target))
        if (fields.solicited and packet.destination.is_multicast) or not _is_valid(packet, target):
            self._drops["bad_neighbour_message"] += 1
            return
        station, neighbours = packet.station(target), self._neighbours
        is_answer = bool(fields.solicited) and packet.station(packet.destination) in self._claims
        if station in self._claims:
            self._claims.contest(station, mac or packet.mac)
        elif mac and (fields.override or not neighbours.is_fresh(station)):
            self._hear(station, mac, is_answer, is_reply=True)
        elif is_answer:
            # Asked at its own MAC address, Linux answers without the option and without Override.
            neighbours.confirm(station, mac or packet.mac)

    def _hear(self, sender: Station, mac: bytes, is_for_us: bool, is_reply: bool) -> None:
        """A stranger gets an entry only if it speaks to us, from one of our networks."""
        if sender in self._claims:
            self._claims.contest(sender, mac)
        elif sender in self._neighbours or (is_for_us and self._frames.is_on_link(sender)):
            self._neighbours.hear(sender, mac, is_answer=is_for_us and is_reply)


def _is_valid(packet: Icmpv6, target: IPv6Address) -> bool:
    return packet.hop_limit == icmpv6.ND_HOP_LIMIT and not packet.code and not target.is_multicast
