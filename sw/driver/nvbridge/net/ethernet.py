"""The card's Ethernet ports: their settings, and the frames that belong to no connection."""

from collections.abc import Callable, Iterator
from ipaddress import IPv4Address, IPv6Address

from ..config.model import Port
from ..hw.bus import WORD_BYTES
from ..hw.registers.mgmt import Mgmt
from ..hw.registers.net import Net
from ..wire.inet import Ethernet

FRAMES_PER_POLL = 32  # So that a flood cannot starve the daemon's other work.
QUANTA_PER_GBPS = 2  # Of 512 bits each, in 256 cycles of the core's clock.


def mac_words(mac: bytes) -> tuple[int, int]:
    """Return a MAC address as its mac_high and mac_low registers."""
    return divmod(int.from_bytes(mac, "big"), 1 << 32)


def ip_words(ip: IPv4Address | IPv6Address) -> bytes:
    return int(ip).to_bytes(4 * WORD_BYTES, "little")


def mac_of(high: int, low: int) -> bytes:
    return (high << 32 | low).to_bytes(Ethernet.source.size, "big")


class EthernetPorts:
    """One core's ports, which have the numbers from `first` on."""

    def __init__(self, registers: Net, mgmt: Mgmt, first: int = 0) -> None:
        self._registers, self._first = registers, first
        self._fec, self._signals = mgmt.fec, mgmt.signal_state
        self._corrected, self._uncorrected = mgmt.fec_corrected, mgmt.fec_uncorrected
        self._speeds = mgmt.link_gbps
        # It gets each frame's port, the frame, and whether it was sent.
        self.tap: Callable[[int, bytes, bool], None] = lambda *_: None

    def configure(self, port: Port) -> None:
        registers = self._registers.port[port.index - self._first]
        high, low = mac_words(port.mac_bytes)
        registers.mac_high.write(high)
        registers.mac_low.write(low)
        for index, slot in enumerate(registers.address):
            if index < len(port.addresses):
                ip, vlan = port.addresses[index].ip.ip, port.addresses[index].vlan
                slot.ip.write(ip_words(ip))
                slot.link.write(valid=1, ipv6=isinstance(ip, IPv6Address), vid=vlan or 0)
            else:
                slot.link.write(valid=0)
        pauses = port.pause != "off"
        registers.pause.write(
            honour=pauses,
            send=pauses,
            pfc=port.pause == "pfc",
            roce_priority=port.priority,
            quanta=QUANTA_PER_GBPS * self.link_gbps(port.index),
        )
        self._fec[port.index - self._first].write(enable=port.fec)
        ipv6 = any(isinstance(each.ip, IPv6Address) for each in port.addresses)
        registers.control.write(enable=1, ipv6=ipv6, max_frame=port.mtu + Ethernet.size())

    def turn_off(self, port: int) -> None:
        self._registers.port[port - self._first].control.write(enable=0)

    def fec_locked(self, port: int) -> bool:
        return bool(self._fec[port - self._first].read().locked)

    def fec_corrected(self, port: int) -> int:
        return self._corrected[port - self._first].read()

    def fec_uncorrected(self, port: int) -> int:
        return self._uncorrected[port - self._first].read()

    def link_gbps(self, port: int) -> int:
        """Return the speed of a port's MAC, whether it has a link or not."""
        return int.from_bytes(
            self._speeds.read(WORD_BYTES, WORD_BYTES * (port - self._first)), "little"
        )

    def link_up(self, port: int) -> bool:
        return bool(self._registers.port[port - self._first].status.read().link_up)

    def why_down(self, port: int) -> str | None:
        """Return the first thing that a port's link lacks, and what to try."""
        if self.link_up(port):
            return None
        fec, signal = self._fec[port - self._first].read(), self._signals[port - self._first].read()
        if not signal.aligned and fec.enable and not fec.locked:
            return "no FEC lock; check the cable, and that the other end is up and uses RS-FEC"
        if not signal.aligned:
            return "no alignment; check the cable, and the other end's speed and FEC"
        if signal.high_error_rate:
            return "high error rate; check the cable and its modules"
        if signal.remote_fault:
            return "remote fault; the other end does not hear this port"
        return "the card is being reset"

    def receive(self) -> Iterator[tuple[int, bytes]]:
        """Yield waiting frames, each with its port."""
        for _ in range(FRAMES_PER_POLL):
            head = self._registers.rx_frame.read()
            if not head.valid:
                return
            frame = self._registers.rx_data.read(head.length)
            self._registers.rx_pop.write(pop=1)
            self.tap(self._first + head.port, frame, False)
            yield self._first + head.port, frame

    def frames_lost(self) -> int:
        """Return a count that changes whenever a frame for us alone finds no room to wait."""
        return self._registers.daemon_rx_drops.read()

    def send(self, port: int, frame: bytes) -> None:
        self.tap(port, frame, True)
        self._registers.tx_data.write(frame)
        self._registers.tx_send.write(port=port - self._first, length=len(frame))
