"""LLDP (IEEE 802.1AB): tells the other end of each cable who we are, and keeps what it says."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import islice
from typing import NamedTuple

from ..base.scheduler import Scheduler
from ..base.timing import SECOND
from ..config.json_file import escaped
from ..config.model import DEFAULT_MODEL, Port
from ..wire import lldp
from ..wire.inet import Ethernet, EtherType, IpAddress
from ..wire.lldp import ChassisIdSubtype, PortIdSubtype, TlvType
from .frames import Frames

TX_INTERVAL, TX_HOLD, TX_FAST_INIT = 30, 4, 4  # The standard's defaults. A tick is a second.
TTL = TX_INTERVAL * TX_HOLD + 1
MAX_NEIGHBOURS = 4  # For each port. The one that was heard longest ago gives way.
MAX_TLVS = 128  # Any further ones are not read, so that a flood costs little.
MAX_ADDRESSES = 4


class Neighbour(NamedTuple):
    """What a station says of itself. The texts have nothing that cannot be printed."""

    chassis_id: str
    port_id: str
    system_name: str | None
    port_description: str | None
    system_description: str | None
    management_addresses: tuple[IpAddress, ...]
    expires_us: int


@dataclass
class _Transmitter:
    identity: tuple[tuple[TlvType, bytes], ...]
    ticks_left: int = 0
    fast: int = 0  # So many more go out a tick apart.
    has_sent: bool = False


class Lldp:
    """One core's ports. Every port that is on listens. None sends unless `tick` is called."""

    def __init__(
        self, frames: Frames, scheduler: Scheduler, drops: Counter[str], sends_by_default: bool
    ) -> None:
        self._frames, self._scheduler, self._drops = frames, scheduler, drops
        self._sends_by_default = sends_by_default
        self._transmitters: dict[int, _Transmitter] = {}
        self._heard: dict[int, dict[tuple[bytes, bytes], Neighbour]] = defaultdict(dict)

    def sends(self, port: Port) -> bool:
        return self._sends_by_default if port.lldp is None else port.lldp

    def configure(self, ports: list[Port], chassis: bytes) -> None:
        """Call it while the ports still have their old settings: those that end say goodbye."""
        old, self._transmitters = self._transmitters, {}
        for port in filter(self.sends, ports):
            identity = (
                (TlvType.CHASSIS_ID, bytes([ChassisIdSubtype.MAC_ADDRESS]) + chassis),
                (TlvType.PORT_ID, bytes([PortIdSubtype.MAC_ADDRESS]) + port.mac_bytes),
            )
            is_same = port.index in old and old[port.index].identity == identity
            self._transmitters[port.index] = (
                old.pop(port.index) if is_same else _Transmitter(identity)
            )
        for index, ended in old.items():
            if ended.has_sent:
                self._send(index, *ended.identity, (TlvType.TIME_TO_LIVE, bytes(2)))
        for index in self._heard.keys() - {port.index for port in ports}:
            del self._heard[index]

    def hurry(self, port: int) -> None:
        """Send at each of the next ticks, for a neighbour that may only be starting."""
        if transmitter := self._transmitters.get(port):
            transmitter.ticks_left, transmitter.fast = 0, transmitter.fast or TX_FAST_INIT

    def tick(self, system_name: str) -> None:
        for index, each in self._transmitters.items():
            each.ticks_left -= 1
            if each.ticks_left <= 0:
                each.fast, each.has_sent = max(0, each.fast - 1), True
                each.ticks_left = 1 if each.fast else TX_INTERVAL
                self._send(
                    index,
                    *each.identity,
                    (TlvType.TIME_TO_LIVE, TTL.to_bytes(2)),
                    (TlvType.PORT_DESCRIPTION, f"port {index}".encode()),
                    (TlvType.SYSTEM_NAME, system_name.encode(errors="replace")),
                    (TlvType.SYSTEM_DESCRIPTION, DEFAULT_MODEL.encode()),
                )

    def neighbours(self, port: int) -> list[Neighbour]:
        return [x for x in self._heard[port].values() if x.expires_us > self._scheduler.now_us]

    def receive(self, port: int, data: bytes) -> None:
        """Clause 9.2.7.7."""
        tlvs = list(islice(lldp.parse(data), MAX_TLVS))
        first, rest = tlvs[: len(lldp.MANDATORY)], tlvs[len(lldp.MANDATORY) :]
        is_in_order = tuple(kind for kind, _ in first) == lldp.MANDATORY
        is_whole = all(2 <= len(value) <= 1 + lldp.MAX_STRING_BYTES for _, value in first)
        if not (is_in_order and is_whole) or any(kind in lldp.MANDATORY for kind, _ in rest):
            self._drops["bad_lldp"] += 1
            return
        chassis, port_id, ttl = (value for _, value in first)
        heard, now_us = self._heard[port], self._scheduler.now_us
        known = heard.pop((chassis, port_id), None)
        if not (seconds := int.from_bytes(ttl[:2])):
            return
        if not known or known.expires_us <= now_us:
            self.hurry(port)
        if len(heard) >= MAX_NEIGHBOURS:
            expired = (key for key, each in heard.items() if each.expires_us <= now_us)
            del heard[next(expired, next(iter(heard)))]
        texts = dict(rest)
        # Each has its length, with the family's byte, before it.
        places = (x[1 : 1 + x[0]] for kind, x in rest if kind == TlvType.MANAGEMENT_ADDRESS and x)
        heard[chassis, port_id] = Neighbour(
            _identifier(chassis, ChassisIdSubtype),
            _identifier(port_id, PortIdSubtype),
            _text(texts.get(TlvType.SYSTEM_NAME, b"")) or None,
            _text(texts.get(TlvType.PORT_DESCRIPTION, b"")) or None,
            _text(texts.get(TlvType.SYSTEM_DESCRIPTION, b"")) or None,
            tuple(islice(filter(None, map(_address, places)), MAX_ADDRESSES)),
            now_us + seconds * SECOND,
        )

    def _send(self, port: int, *tlvs: tuple[TlvType, bytes]) -> None:
        self._frames.send(port, 0, lldp.NEAREST_BRIDGE, EtherType.LLDP, lldp.build(tlvs))


def _text(raw: bytes) -> str:
    return escaped(raw[: lldp.MAX_STRING_BYTES].rstrip(b"\0").decode(errors="backslashreplace"))


def _address(raw: bytes) -> IpAddress | None:
    """Read an address that follows the number of its family."""
    is_ip = raw and lldp.FAMILY_BYTES.get(raw[0]) == len(raw) - 1
    return ip_address(raw[1:]) if is_ip else None


def _identifier(raw: bytes, subtypes: type[ChassisIdSubtype | PortIdSubtype]) -> str:
    subtype, value = raw[0], raw[1:]
    if subtype == subtypes.MAC_ADDRESS and len(value) == Ethernet.source.size:
        return value.hex(":")
    is_address = subtype == subtypes.NETWORK_ADDRESS
    return str(ip) if is_address and (ip := _address(value)) else _text(value)
