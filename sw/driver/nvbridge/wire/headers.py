"""How much of a frame is sure to hold no host's data."""

from . import roce
from .inet import Arp, Ethernet, EtherType, Icmp, IpProtocol, Ipv4, Ipv6, Udp, VlanTag
from .struct import TruncatedError

TCP_DATA_OFFSET_AT = 12
LINK_MESSAGES = (*range(130, 137), 143)  # ICMPv6's neighbour discovery and MLD, without Redirect.


def without_data(frame: bytes) -> bytes:
    """Return ARP, LLDP, neighbour discovery and RDMA CM whole, and of all else only the headers."""
    try:
        ethernet, rest = Ethernet.split(frame)
        ethertype = ethernet.ethertype
        if ethertype == EtherType.VLAN:
            tag, rest = VlanTag.split(rest)
            ethertype = tag.ethertype
        return frame[: len(frame) - len(rest) + _of_packet(ethertype, rest)]
    except TruncatedError:
        return frame[: Ethernet.size()]


def _of_packet(ethertype: int, packet: bytes) -> int:
    if ethertype == EtherType.IPV4:
        ip, rest = Ipv4.split(packet)
        is_plain = 4 * ip.ihl == Ipv4.size() and not ip.fragment_offset
        return Ipv4.size() + (_of_segment(ip.protocol, rest) if is_plain else 0)
    if ethertype == EtherType.IPV6:
        ipv6, rest = Ipv6.split(packet)
        return Ipv6.size() + _of_segment(ipv6.next_header, rest)
    return {EtherType.ARP.value: Arp.size(), EtherType.LLDP.value: len(packet)}.get(ethertype, 0)


def _of_segment(protocol: int, segment: bytes) -> int:
    if protocol == IpProtocol.TCP and len(segment) > TCP_DATA_OFFSET_AT:
        return 4 * (segment[TCP_DATA_OFFSET_AT] >> 4)
    if protocol == IpProtocol.UDP:
        udp, rest = Udp.split(segment)
        if udp.destination_port != roce.UDP_PORT:
            return Udp.size()
        is_cm = roce.Bth.parse(rest).dest_qp == roce.CM_QP
        return len(segment) if is_cm else Udp.size() + roce.Bth.size()
    if protocol == IpProtocol.ICMPV6 and Icmp.parse(segment).type in LINK_MESSAGES:
        return len(segment)
    # An ICMP error quotes the packet that caused it.
    return 8 if protocol in (IpProtocol.ICMP, IpProtocol.ICMPV6) else 0
