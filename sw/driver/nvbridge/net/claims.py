"""Announces the ports' own addresses, and reports another station that uses one.

IPv6 follows the policy of IPv4 (RFC 5227) with its own messages. So no address is ever tentative.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND
from ..config.model import Port
from ..wire.icmpv6 import link_local
from .frames import Frames, Station

ANNOUNCE_NUM, ANNOUNCE_INTERVAL_US = 2, 2 * SECOND
DEFEND_INTERVAL_US = 10 * SECOND

log = logging.getLogger(__name__)


@dataclass
class _Claim:
    mac: bytes
    defended_us: int | None = None


class Claims:
    def __init__(self, frames: Frames, scheduler: Scheduler) -> None:
        self._frames, self._scheduler = frames, scheduler
        self._claims: dict[Station, _Claim] = {}

    def __contains__(self, station: Station) -> bool:
        return station in self._claims

    def __iter__(self) -> Iterator[Station]:
        return iter(self._claims)

    def follow_ports(self) -> None:
        """Announce each address that is new, or whose MAC address is."""
        old, self._claims = self._claims, {}
        for port in self._frames.ports.values():
            for station in _stations(port):
                if station in old and old[station].mac == port.mac_bytes:
                    self._claims[station] = old[station]
                else:
                    self._claims[station] = _Claim(port.mac_bytes)
                    self._scheduler.spawn(self._announce(station))

    def announce(self, port: int) -> None:
        for station in self._claims:
            if station.port == port:
                self._scheduler.spawn(self._announce(station))

    def contest(self, station: Station, mac: bytes) -> None:
        """Take a message whose sender has one of our addresses. We keep it (section 2.4 c)."""
        claim, now_us = self._claims[station], self._scheduler.now_us
        if mac == claim.mac:
            return
        if claim.defended_us is None or now_us - claim.defended_us >= DEFEND_INTERVAL_US:
            claim.defended_us = now_us
            log.warning(
                "%s also uses %s, an address of port %d", mac.hex(":"), station.ip, station.port
            )
            self._frames.announce(station)

    def _announce(self, station: Station) -> Task[None]:
        """The probe comes second, so that taking over a dead target's address costs no wait.

        It is needed because Linux, if it has the address, answers a probe and no announcement.
        """
        claim = self._claims[station]
        for _ in range(ANNOUNCE_NUM):
            if self._claims.get(station) is not claim:
                return
            self._frames.announce(station)
            self._frames.ask(station, type(station.ip)(0))
            yield ANNOUNCE_INTERVAL_US


def _stations(port: Port) -> list[Station]:
    """Return a port's addresses, and its link-local one for each VLAN that has IPv6."""
    own = [Station(port.index, each.vlan or 0, each.ip.ip) for each in port.addresses]
    vlans = dict.fromkeys(each.vlan for each in own if each.ip.version == 6)
    return own + [Station(port.index, vlan, link_local(port.mac_bytes)) for vlan in vlans]
