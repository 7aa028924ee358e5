"""The Ethernet frames that the daemon sends."""

from collections.abc import Iterable
from ipaddress import IPv4Address
from typing import NamedTuple

from ..config.model import Port
from ..wire import inet
from ..wire.inet import Arp, Ethernet, EtherType, VlanTag
from .ethernet import EthernetPorts


class Station(NamedTuple):
    """An address on one of our links, ours or a neighbour's. VLAN 0 is untagged."""

    port: int
    vlan: int
    ip: IPv4Address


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

    def send(self, to: Station, mac: bytes, ethertype: int, payload: bytes, pcp: int = 0) -> None:
        if not (port := self.ports.get(to.port)):
            return
        if to.vlan or pcp:
            payload = bytes(VlanTag(pcp=pcp, vid=to.vlan, ethertype=ethertype)) + payload
            ethertype = EtherType.VLAN
        header = Ethernet(destination=mac, source=port.mac_bytes, ethertype=ethertype)
        self._ethernet.send(to.port, bytes(header) + payload)

    def ask(self, wanted: Station, sender: IPv4Address, mac: bytes = inet.BROADCAST) -> None:
        """Send an ARP request."""
        if not (port := self.ports.get(wanted.port)):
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
        self.send(wanted, mac, EtherType.ARP, bytes(request))
