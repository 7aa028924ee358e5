"""Announces the ports' own addresses, and reports another station that uses one (RFC 5227)."""

import logging
from dataclasses import dataclass
from ipaddress import IPv4Address

from ..base.scheduler import Scheduler, Task
from ..base.timing import SECOND
from .frames import Frames, Station

ANNOUNCE_NUM, ANNOUNCE_INTERVAL_US = 2, 2 * SECOND
DEFEND_INTERVAL_US = 10 * SECOND
_PROBER = IPv4Address(0)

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

    def follow_ports(self) -> None:
        """Announce each address that is new, or whose MAC address is."""
        old, self._claims = self._claims, {}
        for port in self._frames.ports.values():
            for address in port.addresses:
                station = Station(port.index, address.vlan or 0, address.ip.ip)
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
        """Take an ARP packet whose sender has one of our addresses. We keep it (section 2.4 c)."""
        claim, now_us = self._claims[station], self._scheduler.now_us
        if mac == claim.mac:
            return
        if claim.defended_us is None or now_us - claim.defended_us >= DEFEND_INTERVAL_US:
            claim.defended_us = now_us
            log.warning(
                "%s also uses %s, an address of port %d", mac.hex(":"), station.ip, station.port
            )
            self._frames.ask(station, station.ip)

    def _announce(self, station: Station) -> Task[None]:
        """The probe comes second, so that taking over a dead target's address costs no wait.

        It is needed because Linux, if it has the address, answers a probe and no announcement.
        """
        claim = self._claims[station]
        for _ in range(ANNOUNCE_NUM):
            if self._claims.get(station) is not claim:
                return
            self._frames.ask(station, station.ip)
            self._frames.ask(station, _PROBER)
            yield ANNOUNCE_INTERVAL_US
