"""Reports the ports' solicited-node groups, so that a switch which snoops passes solicitations on.

This is a listener of MLDv2 (RFC 3810) that wants every source of each group.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from ipaddress import IPv6Address
from random import Random

from ..base.scheduler import Scheduler, Task
from ..base.timing import MILLISECOND, SECOND
from ..wire import icmpv6
from ..wire.icmpv6 import AddressRecord, Listener, QueryV2, RecordType, ReportV2, Type
from .frames import Frames, Icmpv6, Station

ROBUSTNESS, UNSOLICITED_REPORT_INTERVAL_US = 2, SECOND
OLDER_VERSION_QUERIER_PRESENT_US = 260 * SECOND
LONGEST_DELAY_US = SECOND  # Of an answer, however long the querier would wait.
SHORTEST_GAP_US = 100 * MILLISECOND  # Between two answers, however many queries come.


@dataclass
class _Link:
    port: int
    vlan: int
    random: Random
    groups: set[IPv6Address] = field(default_factory=set)
    asked: set[IPv6Address] = field(default_factory=set)  # To be reported at `due_us`.
    due_us: int = 0
    quiet_until_us: int = 0
    v1_until_us: int = 0


class Mld:
    def __init__(self, frames: Frames, scheduler: Scheduler, drops: Counter[str]) -> None:
        self._frames, self._scheduler, self._drops = frames, scheduler, drops
        self._links: dict[tuple[int, int], _Link] = {}  # By port and VLAN.

    def follow(self, addresses: Iterable[Station]) -> None:
        """Join the groups of these addresses, and leave all others."""
        wanted: dict[tuple[int, int], set[IPv6Address]] = defaultdict(set)
        for port, vlan, ip in addresses:
            if isinstance(ip, IPv6Address):
                wanted[port, vlan].add(icmpv6.solicited_node(ip))
        for key in sorted(wanted.keys() | self._links.keys()):
            if key not in self._links:
                # Stations must differ in their delays, and each run of a simulation must not.
                self._links[key] = _Link(*key, Random(self._frames.ports[key[0]].mac))
            link = self._links[key] if wanted[key] else self._links.pop(key)
            changed, link.groups = link.groups ^ wanted[key], wanted[key]
            if changed:
                self._scheduler.spawn(self._report_change(link, changed))

    def announce(self, port: int) -> None:
        for link in self._links.values():
            if link.port == port:
                self._scheduler.spawn(self._report_change(link, link.groups))

    def receive_query(self, packet: Icmpv6) -> None:
        """Sections 6.2 and 8.1. A query about some sources gets the answer that covers all."""
        query, rest = Listener.split(packet.body)
        if rest:
            QueryV2.parse(rest)  # A length between those of the two versions is an error.
        is_from_link = packet.source.is_link_local and packet.hop_limit == icmpv6.MLD_HOP_LIMIT
        if not (is_from_link and packet.router_alert):
            self._drops["bad_mld_query"] += 1
            return
        link, now_us = self._links[packet.port, packet.vlan], self._scheduler.now_us
        group = IPv6Address(bytes(query.multicast_address))
        if not rest and group.is_unspecified:
            link.v1_until_us = now_us + OLDER_VERSION_QUERIER_PRESENT_US
        # A code in floating point stands for more than the longest delay, as does its plain value.
        delay_us = min(query.maximum_response_code * MILLISECOND, LONGEST_DELAY_US)
        due_us = max(now_us + link.random.randint(0, delay_us), link.quiet_until_us)
        asked = link.groups if group.is_unspecified else link.groups & {group}
        is_sooner = asked and (not link.asked or due_us < link.due_us)
        link.asked |= asked
        if is_sooner:
            link.due_us = due_us
            self._scheduler.spawn(self._answer(link, due_us))

    def _answer(self, link: _Link, due_us: int) -> Task[None]:
        yield due_us - self._scheduler.now_us
        if link.due_us == due_us:
            asked, link.asked = link.asked & link.groups, set()
            link.quiet_until_us = self._scheduler.now_us + SHORTEST_GAP_US
            self._report(link, asked, RecordType.MODE_IS_EXCLUDE)

    def _report_change(self, link: _Link, groups: Collection[IPv6Address]) -> Task[None]:
        for _ in range(ROBUSTNESS):
            current = self._links.get((link.port, link.vlan), link)  # It may have come back.
            self._report(current, groups, RecordType.CHANGE_TO_EXCLUDE_MODE)
            yield link.random.randint(1, UNSOLICITED_REPORT_INTERVAL_US)

    def _report(self, link: _Link, groups: Collection[IPv6Address], joined: RecordType) -> None:
        """Say of each group that we listen to it, as `joined` does, or that we have left it."""
        if self._scheduler.now_us < link.v1_until_us:
            for group in sorted(groups):
                body = bytes(Listener(multicast_address=group.packed))
                if group in link.groups:
                    self._send(link, group, Type.LISTENER_REPORT_V1, body)
                else:
                    self._send(link, icmpv6.ALL_ROUTERS, Type.LISTENER_DONE, body)
        elif groups:
            body = bytes(ReportV2(number_of_records=len(groups)))
            for group in sorted(groups):
                kind = joined if group in link.groups else RecordType.CHANGE_TO_INCLUDE_MODE
                body += bytes(AddressRecord(record_type=kind, multicast_address=group.packed))
            self._send(link, icmpv6.ALL_MLDV2_ROUTERS, Type.LISTENER_REPORT_V2, body)

    def _send(self, link: _Link, to: IPv6Address, kind: Type, body: bytes) -> None:
        self._frames.send_mld(link.port, link.vlan, to, kind, body)
