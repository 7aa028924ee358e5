"""What the daemon says of its configuration and its connections."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ..api import results
from ..api.measurements import PoolStatus
from ..base.timing import SECOND
from ..config import ana, keys
from ..config.addresses import ANY_IPV4
from ..config.card import NO_TLS
from ..config.credentials import Dhchap, Psk
from ..config.disks import Disks
from ..config.fields import AnaState
from ..config.model import DEFAULT_ANA_GROUP, Config, Listener, Namespace, Subsystem
from ..config.placement import find
from ..hw.capabilities import PORTS_PER_CORE
from ..nvmf.controller import Controller
from ..nvmf.queues import Queue, Trust
from ..ssd.device import Ssd
from ..wire.icmpv6 import link_local
from .store import ConfigStore

IDS_PER_CORE = 10_000  # Of connections.


def cores(store: ConfigStore) -> list[results.CoreStatus]:
    return [_core(store, number) for number in range(store.bridge.functions.count)]


def _core(store: ConfigStore, number: int) -> results.CoreStatus:
    functions, core = store.bridge.functions, store.bridge.cores.get(number)
    who = core.function.who if core else next(iter(functions.seats[number:]), None)
    return results.CoreStatus(
        index=number,
        ports=range(number * PORTS_PER_CORE, (number + 1) * PORTS_PER_CORE),
        problem=functions.problem(number),
        connections=len(list(core.fabric.connections())) if core else 0,
        card_id=who.card_id if who else None,
        core_on_card=who.core_on_card if who else None,
        pcie=functions.addresses.get(number) or None,
    )


def ports(store: ConfigStore) -> list[results.PortStatus]:
    return [_port(store, index) for index in range(store.bridge.ports)]


def _port(store: ConfigStore, index: int) -> results.PortStatus:
    ethernet = core.ethernet if (core := store.bridge.core_of(index)) else None
    problem = store.bridge.why_down(index)
    settings: dict[str, object] = {"index": index}
    if port := store.config.port(index):
        has_ipv6 = any(each.ip.version == 6 for each in port.addresses)
        settings = dict(port, link_local=link_local(port.mac_bytes) if has_ipv6 else None)
        settings["lldp"] = core.lldp.sends(port) if core else port.lldp
    now_us = store.bridge.scheduler.now_us
    return results.PortStatus(
        **settings,
        neighbours=[
            results.LldpNeighbour(**x._asdict(), seconds_left=(x.expires_us - now_us) // SECOND)
            for x in (core.lldp.neighbours(index) if core else ())
        ],
        transports=store.bridge.build.transports,
        link_up=not problem,
        link_gbps=ethernet.link_gbps(index) if ethernet else 0,
        fec_locked=ethernet.fec_locked(index) if ethernet else False,
        problem=problem,
        fec_corrected=ethernet.fec_corrected(index) if ethernet else 0,
        fec_uncorrected=ethernet.fec_uncorrected(index) if ethernet else 0,
    )


def pools(store: ConfigStore) -> list[PoolStatus]:
    return [row for _, core in sorted(store.bridge.cores.items()) for row in core.pools.describe()]


def ssd(store: ConfigStore, item: Ssd) -> results.SsdStatus:
    facts = item.describe()
    disk = None if item.problem else Disks.described([facts]).working(item.name)
    gaps = [gap.size for gap in disk.gaps(store.config.volumes)] if disk else []
    return results.SsdStatus(
        **dict(facts),
        claimed=item.serial in store.config.claimed,
        free=sum(gaps),
        largest_free=max(gaps, default=0),
    )


def volumes(store: ConfigStore, name: str | None = None) -> list[results.VolumeStatus]:
    config, disks = store.config, store.bridge.disks()
    mappings = {each.volume.name: each for each in config.mappings()}
    pending, listing = erasures(store), []
    for volume in config.volumes if name is None else [find(config, name)]:
        mapped = mappings.get(volume.name)
        had = [each.hosts for each in config.ledger.served if each.overlaps(volume)]
        listing.append(
            results.VolumeStatus(
                **dict(volume),
                device_name=disks.name_of(volume.device),
                missing=not disks.of(volume.device),
                nqn=mapped.subsystem.nqn if mapped else None,
                nsid=mapped.namespace.nsid if mapped else None,
                hosts=None if None in had else sorted({x for each in had for x in each or ()}),
                shares_with=config.overlapping(volume),
                erasing=list(filter(volume.overlaps, pending)),
            )
        )
        store.bridge.interleaving.pause()
    return listing


def erasures(store: ConfigStore) -> list[results.ErasureStatus]:
    return [
        results.ErasureStatus(
            **extent.place,
            device_name=store.bridge.device_name(extent.device),
            done=job.done,
            cancelled=job.cancelled,
            problem=job.problem,
        )
        for extent, job in store.bridge.eraser.jobs.items()
    ]


def namespace(store: ConfigStore, item: Namespace) -> results.NamespaceStatus:
    config = store.config
    volume = config.volume_of(item)
    return results.NamespaceStatus(
        **dict(item),
        **dict(volume),
        device_name=store.bridge.device_name(volume.device),
        waiting=store.bridge.namespaces.why_waiting(volume),
        shares_with=list(filter(config.mapping_of, config.overlapping(volume))),
    )


def namespaces(store: ConfigStore, item: Subsystem) -> list[results.NamespaceRow]:
    return [
        results.NamespaceRow(nqn=item.nqn, **dict(namespace(store, each)))
        for each in item.namespaces
    ]


def _paths(config: Config, owner: Subsystem, item: Listener) -> Iterator[results.PathStatus]:
    groups = sorted({each.ana_group for each in owner.namespaces}) or [DEFAULT_ANA_GROUP]
    for place in config.places(item) or [item]:
        by_state: dict[AnaState, list[int]] = defaultdict(list)
        for group in groups:
            by_state[ana.state_at(config, owner, place, group)].append(group)
        for state, members in by_state.items():
            yield results.PathStatus(address=place.named_address, state=state, groups=members)


def _listener(store: ConfigStore, owner: Subsystem, item: Listener) -> results.ListenerStatus:
    addresses = [place.address for place in store.config.places(item)]
    waiting = None
    if item.transport not in store.bridge.build.transports:
        addresses, waiting = [], f"the card's bitstream has no {item.transport} transport"
    elif item in owner.tls_only and not store.bridge.build.tls:
        addresses, waiting = [], NO_TLS
    elif not addresses:
        family = "IPv4 " if item.address == ANY_IPV4 else ""
        waiting = f"port {item.port} has no {family}address {item.named_address or ''}".strip()
    elif store.bridge.why_down(item.port):
        waiting = f"the link of port {item.port} is down"
    port = store.config.port(item.port)
    return results.ListenerStatus(
        **dict(item),
        addresses=addresses,
        waiting=waiting,
        require_tls=owner.is_tls_only(item),
        drained=bool(port and port.drained),
        ana=tuple(_paths(store.config, owner, item)),
    )


def listeners(store: ConfigStore, item: Subsystem) -> list[results.ListenerRow]:
    return [
        results.ListenerRow(nqn=item.nqn, **dict(_listener(store, item, each)))
        for each in item.listeners
    ]


def subsystem(store: ConfigStore, item: Subsystem) -> results.SubsystemStatus:
    controllers = [
        results.ControllerStatus(
            cntlid=controller.cntlid,
            hostnqn=controller.identity.hostnqn,
            transport=controller.transport,
            port=controller.admin.link.listener.port,
            peer=str(controller.admin.link),
            io_queues=len(controller.io_queues),
            nsids=sorted(controller.exports),
            ana=controller.ana.states,
        )
        for controller in store.bridge.associations.controllers.values()
        if controller.identity.subnqn == item.nqn and controller.admin.trust is not Trust.PENDING
    ]
    parts = {
        "namespaces": [namespace(store, each) for each in item.namespaces],
        "listeners": [_listener(store, item, each) for each in item.listeners],
    }
    return results.SubsystemStatus(**dict(item) | parts, controllers=controllers)


def hosts(store: ConfigStore, item: Subsystem) -> list[results.HostRow]:
    return [
        results.HostRow(
            nqn=item.nqn,
            host=host.nqn,
            nsids=[each.nsid for each in item.namespaces_of(host.nqn)],
            dhchap=host.dhchap and _dhchap(host.dhchap),
            psk=host.psk and _psk(store, host.psk),
        )
        for host in item.hosts
    ]


def _dhchap(settings: Dhchap) -> results.KeyStatus:
    return results.KeyStatus(**dict(settings), problem=_why_unreadable(settings, keys.Secret))


def _psk(store: ConfigStore, settings: Psk) -> results.PskStatus:
    problem = _why_unreadable(settings, keys.ConfiguredPsk) if store.bridge.build.tls else NO_TLS
    return results.PskStatus(**dict(settings), problem=problem)


def _why_unreadable(settings: Dhchap | Psk, kind: type[keys.Key]) -> str | None:
    try:
        for path in settings.files_in_force():
            keys.read_as(kind, path)
    except keys.SecretError as error:
        return str(error)
    return None


def tls(store: ConfigStore) -> results.TlsStatus:
    return results.TlsStatus(**dict(store.config.tls), available=store.bridge.build.tls)


def queues(store: ConfigStore) -> list[tuple[int, Queue, Controller | None]]:
    """Return every open queue, after its connection's ID."""
    return [
        (number * IDS_PER_CORE + queue.conn, queue, controller)
        for number, core in sorted(store.bridge.cores.items())
        for queue, controller in core.fabric.connections()
    ]


def connections(store: ConfigStore) -> list[results.ConnectionStatus]:
    return [
        results.ConnectionStatus(
            **dict(queue.link.listener),
            id=number,
            peer=str(queue.link),
            nqn=who.subnqn if who else None,
            host=who.hostnqn if who else None,
            cntlid=controller.cntlid if controller else None,
            qid=queue.qid if controller else None,
            depth=queue.size if controller else None,
            authenticated=queue.trust is Trust.PROVEN,
            cipher=queue.link.tls.cipher if queue.link.tls else None,
        )
        for number, queue, controller in queues(store)
        for who in [controller.identity if controller else queue.link.tls]
    ]


def quotas(store: ConfigStore) -> list[results.QuotaStatus]:
    """List the quota of all other hosts, and then each host that is named or connected."""
    capacities = [core.fabric.capacity for core in store.bridge.cores.values()]
    held: Counter[str] = Counter()
    for each in capacities:
        held |= each.held()
    others = capacities[0].quota_of(None)
    own = {each.host: each.connections for each in store.config.quotas}
    return [
        results.QuotaStatus(
            host=host,
            connections=own.get(host, others),
            is_set=host in own,
            held=held[host] if host else None,
        )
        for host in (None, *sorted({*held, *filter(None, own)}))
    ]
