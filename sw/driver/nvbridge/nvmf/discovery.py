"""The discovery log. Hosts share its parts, and only the entries that one reads are built."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from ..config.fields import TransportName
from ..config.model import Config, Listener, Subsystem
from ..wire import nvme, nvme_data, roce
from ..wire.nvme_data import DiscoveryLogEntry, DiscoveryLogHeader
from ..wire.struct import padded

ENTRY_BYTES = DiscoveryLogEntry.size()  # The header has the same size.
ADMIN_QUEUE_SIZE = 32  # The least that the specification allows.
REFERRAL_PORT = 0xFF  # A referral's own port ID is unknown, and must not be one of ours.


class _Transport(NamedTuple):
    trtype: int
    first_portid: int  # To NVMe, each transport on an Ethernet port is a port of its own.
    tsas: bytes


_ROCE_V2 = nvme_data.RdmaAddressSubtype(
    qptype=nvme_data.RDMA_QPTYPE_CONNECTED,
    prtype=nvme_data.RDMA_PRTYPE_ROCE_V2,
    cms=nvme_data.RDMA_CMS_IP,
    pkey=roce.DEFAULT_PKEY,
)
_IWARP = nvme_data.RdmaAddressSubtype(
    qptype=nvme_data.RDMA_QPTYPE_CONNECTED,
    prtype=nvme_data.RDMA_PRTYPE_IWARP,
    cms=nvme_data.RDMA_CMS_IP,
)
_TRANSPORTS = {
    "tcp": _Transport(nvme_data.TRTYPE_TCP, 0, b""),
    "roce": _Transport(nvme_data.TRTYPE_RDMA, 0x100, bytes(_ROCE_V2)),
    "iwarp": _Transport(nvme_data.TRTYPE_RDMA, 0x200, bytes(_IWARP)),
}


def _template(place: Listener, subtype: int, tls: bool = False) -> bytes:
    """Return an entry without its NQN.

    TLS is shown only where it is required, since nvme-cli takes an optional one as a call for
    secure concatenation.
    """
    transport = _TRANSPORTS[place.transport]
    is_ipv6 = place.address and place.address.version == 6
    entry = DiscoveryLogEntry(
        trtype=transport.trtype,
        adrfam=nvme_data.ADRFAM_IPV6 if is_ipv6 else nvme_data.ADRFAM_IPV4,
        subtype=subtype,
        treq=nvme_data.TREQ_SQ_FLOW_CONTROL_OPTIONAL if subtype == nvme_data.SUBTYPE_NVM else 0,
        portid=transport.first_portid + place.port,
        cntlid=nvme.DYNAMIC_CNTLID,
        asqsz=ADMIN_QUEUE_SIZE,
        trsvcid=padded(str(place.service), DiscoveryLogEntry.trsvcid.size),
        traddr=padded(str(place.address), DiscoveryLogEntry.traddr.size),
        tsas=bytes([nvme_data.SECTYPE_TLS_1_3]) if tls else transport.tsas,
    )
    if tls:
        entry.treq |= nvme_data.TREQ_SECURE_CHANNEL_REQUIRED
    return bytes(entry)


def _entry(template: bytes, nqn: str) -> bytes:
    entry = DiscoveryLogEntry.parse(template)
    entry.subnqn = nqn.encode()
    return bytes(entry)


class _Offer(NamedTuple):
    """The entries for one subsystem on one transport, or for a referral."""

    nqn: str
    transport: TransportName | None  # On which a host must ask. None: any.
    templates: tuple[bytes, ...]
    hosts: frozenset[str] | None  # None: all.
    but: frozenset[str] = frozenset()  # Those that do not see it.


def _shown(
    offers: Iterable[_Offer], hostnqn: str, asked_on: TransportName
) -> list[tuple[str, tuple[bytes, ...]]]:
    return [
        (nqn, templates)
        for nqn, transport, templates, hosts, but in offers
        if templates and transport in (None, asked_on)
        if (hosts is None or hostnqn in hosts) and hostnqn not in but
    ]


class DiscoveryPage:
    """One host's log, which is sliced like its bytes."""

    def __init__(self, generation: int, entries: list[tuple[bytes, str]]) -> None:
        self._header = DiscoveryLogHeader(genctr=generation, numrec=len(entries))
        self._entries = entries

    def __len__(self) -> int:
        return ENTRY_BYTES * (1 + len(self._entries))

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        blocks = (
            _entry(*self._entries[index - 1]) if index else bytes(self._header)
            for index in range(start // ENTRY_BYTES, -(-stop // ENTRY_BYTES))
        )
        return b"".join(blocks)[start % ENTRY_BYTES :][: stop - start]


class DiscoveryLog:
    """An entry for each address at which a host can reach a subsystem, then the referrals.

    As from Linux's target, a host hears only of the transport on which it asks, which it is known
    to have. As from SPDK, it hears of every port, and so finds its other paths.
    """

    def __init__(self, config: Config) -> None:
        places_of, template_of = cache(config.places), cache(_template)

        def offers(each: Subsystem) -> Iterator[_Offer]:
            hosts = None if each.allow_any_host else frozenset(host.nqn for host in each.hosts)
            keyed = frozenset(host.nqn for host in each.hosts if host.psk)
            for transport in dict.fromkeys(listener.transport for listener in each.listeners):
                own = (listener for listener in each.listeners if listener.transport == transport)
                places = dict.fromkeys(place for listener in own for place in places_of(listener))
                usual = (template_of(x, nvme_data.SUBTYPE_NVM, each.is_tls_only(x)) for x in places)
                yield _Offer(each.nqn, transport, tuple(usual), hosts, but=keyed)
                if keyed and transport == "tcp":
                    secure = (template_of(x, nvme_data.SUBTYPE_NVM, True) for x in places)
                    yield _Offer(each.nqn, transport, tuple(secure), keyed)

        self._offers = [offer for each in config.subsystems for offer in offers(each)]
        for referral in config.referrals:
            place = Listener(port=REFERRAL_PORT, **referral.model_dump(exclude={"nqn"}))
            template = _template(place, nvme_data.SUBTYPE_REFERRAL)
            self._offers.append(_Offer(referral.nqn, None, (template,), None))

    def page(self, hostnqn: str, asked_on: TransportName, generation: int) -> DiscoveryPage:
        shown = _shown(self._offers, hostnqn, asked_on)
        return DiscoveryPage(generation, [(t, nqn) for nqn, templates in shown for t in templates])

    def changes_since(self, old: "DiscoveryLog") -> Callable[[str, TransportName], bool]:
        """Return a test of whether a host's entries differ. It looks only at what has changed."""
        gone, new = set(old._offers) - set(self._offers), set(self._offers) - set(old._offers)
        return cache(lambda *asker: set(_shown(gone, *asker)) != set(_shown(new, *asker)))
