"""A small IP and TCP client, built on scapy, for a port of the bridge."""

import itertools
import select
import socket
import time
from ipaddress import ip_address

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, TCP, in4_chksum
from scapy.layers.inet6 import (
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6,
    in6_chksum,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import checksum

from . import cm

BROADCAST = "ff:ff:ff:ff:ff:ff"
PATIENCE_SECONDS = 120  # Only a failing test waits this long.
RESEND_SECONDS = 3
SEQUENCE_SPACE = 1 << 32

_local_ports = itertools.count(20000)


def solicited_node(ip):
    return str(ip_address(ip_address("ff02::1:ff00:0").packed[:13] + ip_address(ip).packed[13:]))


def group_mac(group):
    return (b"\x33\x33" + ip_address(group).packed[12:]).hex(":")


def solicitation(source, target, mac=None, **header):
    packet = IPv6(**{"src": source, "dst": solicited_node(target), "hlim": 255, **header})
    packet /= ICMPv6ND_NS(tgt=target)
    return packet / ICMPv6NDOptSrcLLAddr(lladdr=mac) if mac else packet


def advertisement(target, mac, to="ff02::1", **flags):
    """It is solicited if it goes to one station."""
    flags = {"R": 0, "S": to != "ff02::1", "O": bool(mac), **flags}
    packet = IPv6(src=target, dst=to, hlim=255) / ICMPv6ND_NA(tgt=target, **flags)
    return packet / ICMPv6NDOptDstLLAddr(lladdr=mac) if mac else packet


class FrameSocket:
    """A cable to a port socket of the virtual card."""

    def __init__(self, path):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(path))

    def close(self):
        self._socket.close()

    def send(self, frame):
        self._socket.sendall(len(frame).to_bytes(4, "big") + frame)

    def receive(self):
        """Return the next frame, or None after a while without one."""
        if not select.select([self._socket], [], [], RESEND_SECONDS)[0]:
            return None
        prefix = self._socket.recv(4, socket.MSG_WAITALL)
        assert prefix, "the virtual card has stopped"
        return self._socket.recv(int.from_bytes(prefix, "big"), socket.MSG_WAITALL)


class Nic:
    """One address on a cable. With `router`, it plays a host behind the router of that address."""

    def __init__(self, cable, ip, bridge="192.0.2.1", *, vlan=None, mtu=9000, router=None):
        self.cable, self.ip, self.bridge, self.vlan, self.mtu = cable, ip, bridge, vlan, mtu
        self.link_ip = router or ip
        self.mac = (b"\x06\x00" + ip_address(self.link_ip).packed[-4:]).hex(":")
        self.is_ipv6 = ":" in ip
        self.header_bytes = 40 if self.is_ipv6 else 20
        self.connections = {}
        self.queue_pairs = {}  # By QPN, which is also their communication ID.
        self.inbox = []  # Packets that belong to no connection.
        self.lose = lambda packet: False  # Picks received packets to drop.
        self._bridge_mac = None
        self.groups = {BROADCAST}  # The MAC addresses that it takes beside its own.
        if self.is_ipv6:
            self.groups = set(map(group_mac, ("ff02::1", solicited_node(self.link_ip))))

    def frame(self, packet, destination=None):
        """Return the bytes of a frame to the bridge."""
        header = Ether(src=self.mac, dst=destination or self.bridge_mac())
        return bytes((header / Dot1Q(vlan=self.vlan) if self.vlan else header) / packet)

    def ip_frame(self, payload, **fields):
        packet = (IPv6 if self.is_ipv6 else IP)(src=self.ip, dst=self.bridge, **fields) / payload
        if self.is_ipv6 and BTH in packet:
            return self.frame(IPv6())[: -self.header_bytes] + cm.sealed(packet)
        return self.frame(packet)

    def bridge_mac(self):
        if self.is_ipv6 and not self._bridge_mac:
            request = solicitation(self.link_ip, self.bridge, self.mac)
            self.cable.send(self.frame(request, group_mac(request.dst)))
            answer = self.expect(lambda p: ICMPv6ND_NA in p and p[ICMPv6ND_NA].S)
            self._bridge_mac = answer[ICMPv6NDOptDstLLAddr].lladdr
        if not self._bridge_mac:
            request = ARP(op="who-has", hwsrc=self.mac, psrc=self.link_ip, pdst=self.bridge)
            self.cable.send(self.frame(request, BROADCAST))
            self._bridge_mac = self.expect(lambda p: ARP in p and p[ARP].op == 2)[ARP].hwsrc
        return self._bridge_mac

    def endpoints(self):
        return [*self.connections.values(), *self.queue_pairs.values()]

    def expect(self, matches):
        """Wait for a packet that belongs to no connection, and take it."""
        self.wait(lambda: any(map(matches, self.inbox)))
        return self.inbox.pop(next(i for i, packet in enumerate(self.inbox) if matches(packet)))

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, "the bridge does not answer"
            if frame := self.cable.receive():
                self._take(Ether(frame))
            else:
                for connection in self.endpoints():
                    connection.resend()

    def _take(self, packet):
        vlan = (packet[Dot1Q].vlan or None) if Dot1Q in packet else None
        if packet.dst not in (self.mac, *self.groups) or vlan != self.vlan or self.lose(packet):
            return
        if ICMPv6ND_NS in packet:
            asker = packet[IPv6].src
            if packet[ICMPv6ND_NS].tgt == self.link_ip and asker != "::":
                self.cable.send(
                    self.frame(advertisement(self.link_ip, self.mac, asker), packet.src)
                )
        elif IPv6 in packet and ICMPv6ND_NA not in packet:
            ip = packet[IPv6]
            assert (ip.src, ip.dst) == (self.bridge, self.ip)
            assert self.header_bytes + ip.plen <= self.mtu
        elif IP in packet:
            ip = packet[IP]
            assert (ip.src, ip.dst) == (self.bridge, self.ip)
            assert ip.len <= self.mtu
            assert checksum(bytes(ip)[: 4 * ip.ihl]) == 0
        if TCP in packet:
            if self.is_ipv6:
                segment = bytes(ip.payload)[: ip.plen]
                assert in6_chksum(socket.IPPROTO_TCP, ip.payload, segment) == 0
            else:
                segment = bytes(ip)[4 * ip.ihl : ip.len]
                assert in4_chksum(socket.IPPROTO_TCP, ip, segment) == 0
            if connection := self.connections.get(packet[TCP].dport):
                connection.take(packet[TCP], segment[4 * packet[TCP].dataofs :])
                return
        if BTH in packet:
            assert cm.has_right_icrc(packet)
            qpn = packet[BTH].dqpn
            if pair := self.queue_pairs.get(cm.Mad.parse(packet).ids[1] if qpn == 1 else qpn):
                pair.take(packet)
                return
        if ARP in packet and packet[ARP].op == 1 and packet[ARP].pdst == self.link_ip:
            asker = packet[ARP]
            reply = ARP(op=2, hwsrc=self.mac, psrc=self.link_ip, hwdst=asker.hwsrc, pdst=asker.psrc)
            self.cable.send(self.frame(reply, asker.hwsrc))
        self.inbox.append(packet)


class TcpConnection:
    """Go-back-N with an ACK for every segment. Its sequence numbers wrap soon after the start."""

    ISS = SEQUENCE_SPACE - 1000

    def __init__(self, nic, service=4420, options=(("MSS", 8960), ("WScale", 7))):
        self.nic, self.store, self.port = nic, service, next(_local_ports)
        self.received = b""
        self.syn_ack = None
        self.finished = self.was_reset = False  # By the bridge.
        self._snd_una = self._snd_nxt = self.ISS + 1
        self._rcv_nxt = 0
        self._unacknowledged = b""
        self._syn = self.segment("S", seq=self.ISS, options=list(options))
        nic.connections[self.port] = self
        nic.cable.send(nic.ip_frame(self._syn))
        nic.wait(lambda: self.syn_ack or self.was_reset)
        if self.was_reset:
            raise ConnectionRefusedError

    def segment(self, flags, data=b"", seq=None, **fields):
        """Return a segment at the current sequence numbers, without sending it."""
        seq = (self._snd_nxt if seq is None else seq) % SEQUENCE_SPACE
        numbers = {"seq": seq, "ack": self._rcv_nxt, "window": 0xFFFF}
        return TCP(sport=self.port, dport=self.store, flags=flags, **numbers, **fields) / data

    def send(self, data):
        self._unacknowledged += data
        self._transmit(data, self._snd_nxt)
        self._snd_nxt += len(data)

    def read(self, length):
        self.nic.wait(lambda: len(self.received) >= length or self.finished or self.was_reset)
        if len(self.received) < length:
            raise ConnectionResetError
        data, self.received = self.received[:length], self.received[length:]
        return data

    def wait_closed(self):
        self.nic.wait(lambda: self.finished or self.was_reset)

    def close(self):
        """Send a FIN and wait for the bridge's."""
        self._emit("FA")
        self._snd_nxt += 1
        self.wait_closed()

    def reset(self):
        self._emit("RA")
        del self.nic.connections[self.port]

    def resend(self):
        if not (self.syn_ack or self.was_reset):
            self.nic.cable.send(self.nic.ip_frame(self._syn))
        elif not (self.finished or self.was_reset):
            self._transmit(self._unacknowledged, self._snd_una)

    def take(self, tcp, data):
        if tcp.flags.R:
            self.was_reset = True
        elif tcp.flags.S:
            assert tcp.ack == self.ISS + 1
            self.syn_ack = tcp
            self._rcv_nxt = (tcp.seq + 1) % SEQUENCE_SPACE
            self._emit("A")
        else:
            acknowledged = (tcp.ack - self._snd_una) % SEQUENCE_SPACE
            if acknowledged <= self._snd_nxt - self._snd_una:
                self._unacknowledged = self._unacknowledged[acknowledged:]
                self._snd_una += acknowledged
            known = (self._rcv_nxt - tcp.seq) % SEQUENCE_SPACE
            if known <= len(data):
                self.received += data[known:]
                self.finished |= tcp.flags.F
                self._rcv_nxt = (tcp.seq + len(data) + tcp.flags.F) % SEQUENCE_SPACE
            is_keep_alive = not data and 0 < known < SEQUENCE_SPACE // 2
            if data or tcp.flags.F or is_keep_alive:
                self._emit("A")

    def _transmit(self, data, seq):
        mss = min(dict(self.syn_ack.options)["MSS"], self.nic.mtu - self.nic.header_bytes - 20)
        for start in range(0, len(data), mss):
            self._emit("PA", data[start : start + mss], seq + start)

    def _emit(self, flags, data=b"", seq=None):
        self.nic.cable.send(self.nic.ip_frame(self.segment(flags, data, seq)))
