"""Changes to subsystems, referrals and quotas, each a pure function of the configuration."""

from itertools import count
from random import Random
from typing import Any, TypeVar

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ..base.errors import BridgeError, BusyError, ExistsError, InvalidError, NotFoundError
from .credentials import Dhchap, Host, Psk
from .disks import Disks
from .fields import AnaGroup, Model, TransportName
from .key_store import GivenKeys
from .model import Config, Listener, Namespace, Quota, Referral, Subsystem
from .ownership import Handover, Proposal
from .placement import device_named
from .slices import SliceRequest, adding, check_blocks_free, provide, wanted_slice
from .volumes import IDENTIFIERS, Slice, Volume

_T = TypeVar("_T")


class MapRequest(SliceRequest):
    hosts: tuple[str, ...] = Field(default=(), description="The NQNs of the hosts that get it.")
    any_host: bool = Field(default=False, description="Let every host in, instead.")
    free_names: bool = Field(default=False, description="Take names that are not NQNs.")
    listeners: tuple[Listener, ...] = Field(
        default=(Listener(transport="tcp"), Listener(transport="roce")),
        description="The default leaves out a transport that the bitstream lacks.",
    )
    secrets: GivenKeys | None = Field(default=None, description="What each of `hosts` must prove.")


class UnmapRequest(Model):
    device: str
    nqn: str | None = None
    nsid: int | None = None


class SubsystemName(Model):
    nqn: str


class SubsystemRequest(SubsystemName, Handover):
    """A field that is left out keeps its value, or its default."""

    serial: str | None = None
    model: str | None = None
    allow_any_host: bool | None = None
    free_names: bool | None = None
    max_io_queues: int | None = None
    max_queue_depth: int | None = None
    in_capsule_bytes: int | None = None
    c2h_success: bool | None = None
    min_cntlid: int | None = None
    max_cntlid: int | None = None


class SubsystemRemoval(SubsystemName):
    force: bool = Field(default=False, description="Even with namespaces in it.")


class NamespaceRequest(SliceRequest):
    hosts: tuple[str, ...] | None = Field(
        default=None, description="By default, all that may connect to the subsystem."
    )


class NamespaceName(SubsystemName):
    nsid: int


class NamespaceSettings(NamespaceName):
    """A field that is left out keeps its value."""

    iops: int | None = Field(default=None, description="The most commands a second; 0 is no limit.")
    bandwidth: int | None = Field(default=None, description="Likewise, in bytes a second.")
    ana_group: AnaGroup | None = None


class ListenerRequest(SubsystemName):
    listener: Listener


class NewListener(ListenerRequest):
    require_tls: bool = Field(default=False, description="Every host must use TLS there.")


class HostRequest(SubsystemName):
    host: str
    nsids: tuple[int, ...] | None = Field(default=None, description="By default, all namespaces.")


class NewHost(HostRequest, Handover):
    dhchap: Dhchap | None = Field(
        default=None, description="Without it, a known host keeps its keys."
    )
    psk: Psk | None = Field(default=None, description="Likewise. With it, it must use TLS.")
    secrets: GivenKeys | None = Field(
        default=None, description="Instead of files in `dhchap` and `psk`."
    )


class HostKeys(SubsystemName):
    """A field that is left out keeps its value."""

    host: str
    dhchap: Dhchap | None = Field(default=None, description="With null, it need not authenticate.")
    psk: Psk | None = Field(default=None, description="With null, it has no key for TLS.")

    @property
    def given(self) -> dict[str, Dhchap | Psk | None]:
        return {x: getattr(self, x) for x in ("dhchap", "psk") if x in self.model_fields_set}

    @model_serializer(mode="wrap")
    def _with_nulls(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The history leaves defaults out, but must show that a key was removed."""
        return dict(dump(self)) | {name: None for name, x in self.given.items() if x is None}


class QuotaName(Model):
    host: str | None = Field(default=None, description="Without it, each host that has no quota.")


def default_transports(built: tuple[TransportName, ...]) -> tuple[TransportName, ...]:
    """Return what `map` listens with unless it is told. Few hosts have iWARP."""
    return tuple(each for each in built if each != "iwarp") or built


def find(config: Config, nqn: str) -> Subsystem:
    subsystem = config.subsystem(nqn)
    if subsystem is None:
        raise NotFoundError(f"there is no subsystem {nqn!r}; see `subsystem_list`")
    return subsystem


def find_namespace(config: Config, name: NamespaceName) -> Namespace:
    subsystem = find(config, name.nqn)
    _require_nsids(subsystem, (name.nsid,))
    return next(each for each in subsystem.namespaces if each.nsid == name.nsid)


def limited(volume: Volume, **limits: int | None) -> Volume:
    """Return a volume with other rate limits: None keeps one, and 0 removes it."""
    return volume.replace(**{name: x or None for name, x in limits.items() if x is not None})


def new_subsystem(nqn: str, random: Random, free_names: bool = False) -> Subsystem:
    """Return a subsystem that holds nothing and lets nobody in."""
    return Subsystem(nqn=nqn, serial=random.randbytes(8).hex(), free_names=free_names)


def new_namespace(subsystem: Subsystem, request: SliceRequest, volume: str) -> Namespace:
    """Return a namespace for all hosts of a subsystem, without adding it."""
    taken = {namespace.nsid for namespace in subsystem.namespaces}
    lowest = next(nsid for nsid in count(1) if nsid not in taken)
    nsid = lowest if request.nsid is None else request.nsid
    return Namespace(nsid=nsid, volume=volume, read_only=request.read_only, shared=request.shared)


def with_namespace(subsystem: Subsystem, namespace: Namespace) -> Subsystem:
    if any(each.nsid == namespace.nsid for each in subsystem.namespaces):
        raise ExistsError(f"{subsystem.nqn} has a namespace {namespace.nsid} already")
    namespaces = sorted([*subsystem.namespaces, namespace], key=lambda each: each.nsid)
    return subsystem.replace(namespaces=namespaces)


def admit(subsystem: Subsystem, hosts: tuple[str, ...] | None) -> Subsystem:
    """Let these hosts connect, or with None any host, and show them no more than they see now."""
    known = tuple(host.nqn for host in subsystem.hosts)
    strangers = [Host(nqn=nqn) for nqn in dict.fromkeys(hosts or ()) if nqn not in known]
    namespaces = subsystem.namespaces
    if not subsystem.allow_any_host and (hosts is None or strangers):
        namespaces = tuple(ns.replace(hosts=known) if ns.hosts is None else ns for ns in namespaces)
    return subsystem.replace(
        namespaces=namespaces,
        hosts=[*subsystem.hosts, *strangers],
        allow_any_host=subsystem.allow_any_host or hosts is None,
    )


def show_to(namespace: Namespace, hosts: tuple[str, ...] | None) -> Namespace:
    """Return a namespace that these hosts see too; with None, all that may connect."""
    if namespace.hosts is None or hosts is None:
        return namespace.replace(hosts=None)
    return namespace.replace(hosts=_union(namespace.hosts, hosts))


def map_volume(
    config: Config, request: MapRequest, disks: Disks, random: Random
) -> tuple[Proposal, Namespace]:
    """Add a namespace, and its subsystem if that is new.

    Mapping the same blocks of an SSD into the same subsystem again adds hosts and listeners.
    """
    if bool(request.hosts) == request.any_host:
        raise InvalidError("name the hosts in `hosts`, or give `any_host`, but not both")
    if request.secrets and request.any_host:
        raise InvalidError("`secrets` are for the hosts in `hosts`, and not for `any_host`")
    hosts = None if request.any_host else request.hosts
    subsystem = config.subsystem(request.nqn)
    subsystem = subsystem or new_subsystem(request.nqn, random, request.free_names)
    subsystem = admit(
        subsystem.replace(free_names=True) if request.free_names else subsystem, hosts
    )
    wanted = wanted_slice(config, request, disks, random)
    twins = (ns for ns in subsystem.namespaces if _repeats(request, wanted, ns, config))
    if twin := next(twins, None):
        namespace = twin
        if request.erase:
            config = config.with_volume(config.volume_of(twin).replace(**dict(wanted)))
    else:
        if not request.shared:
            check_blocks_free(config, wanted, hosts, disks)
        config, volume = provide(config, request, wanted, hosts)
        namespace = new_namespace(subsystem, request, volume).replace(hosts=())
    namespace = show_to(namespace, hosts)
    subsystem = subsystem.replace(
        namespaces=[ns for ns in subsystem.namespaces if ns is not twin],
        listeners=_union(subsystem.listeners, request.listeners),
    )
    config = config.with_subsystem(with_namespace(subsystem, namespace))
    return adding(config, request, wanted), namespace


def unmap(config: Config, request: UnmapRequest, disks: Disks) -> Config:
    """Remove a device's namespaces, with the hosts and subsystems that have no other."""
    names = {request.device}
    if not config.volume(request.device):
        device = device_named(config, request.device, disks)
        names = {each.name for each in config.volumes if each.device == device}
    subsystems = []
    for subsystem in config.subsystems:
        kept = [
            ns
            for ns in subsystem.namespaces
            if ns.volume not in names
            or request.nqn not in (None, subsystem.nqn)
            or request.nsid not in (None, ns.nsid)
        ]
        if len(kept) == len(subsystem.namespaces):
            subsystems.append(subsystem)
        elif kept:
            subsystems.append(_without_idle_hosts(subsystem.replace(namespaces=kept)))
    if tuple(subsystems) == config.subsystems:
        where = " there" if request.nqn or request.nsid else ""
        raise NotFoundError(f"{request.device} is not mapped{where}")
    return config.replace(subsystems=subsystems)


def add_subsystem(config: Config, request: SubsystemRequest, random: Random) -> Config:
    if config.subsystem(request.nqn):
        raise ExistsError(f"subsystem {request.nqn} exists already")
    subsystem = new_subsystem(request.nqn, random, bool(request.free_names))
    return set_subsystem(config.with_subsystem(subsystem), request)


def set_subsystem(config: Config, request: SubsystemRequest) -> Config:
    subsystem = find(config, request.nqn)
    settings = request.model_dump(exclude_none=True, exclude=set(Handover.model_fields))
    return config.with_subsystem(subsystem.replace(**settings))


def delete_subsystem(config: Config, request: SubsystemRemoval) -> Config:
    subsystem = find(config, request.nqn)
    if subsystem.namespaces and not request.force:
        raise BusyError(f"{subsystem.nqn} has namespaces; remove them first, or give `force`")
    return config.replace(subsystems=[each for each in config.subsystems if each is not subsystem])


def add_namespace(
    config: Config, request: NamespaceRequest, disks: Disks, random: Random
) -> tuple[Proposal, Namespace]:
    subsystem = admit(find(config, request.nqn), request.hosts or ())
    wanted = wanted_slice(config, request, disks, random)
    namespace = new_namespace(subsystem, request, "unnamed").replace(hosts=request.hosts)
    hosts = subsystem.audience(namespace)
    if not request.shared:
        check_blocks_free(config, wanted, hosts, disks)
    config, volume = provide(config, request, wanted, hosts)
    namespace = namespace.replace(volume=volume)
    config = config.with_subsystem(with_namespace(subsystem, namespace))
    return adding(config, request, wanted), namespace


def set_namespace(config: Config, request: NamespaceSettings) -> Config:
    namespace, subsystem = find_namespace(config, request), find(config, request.nqn)
    if request.ana_group:
        moved = namespace.replace(ana_group=request.ana_group)
        namespaces = [moved if each is namespace else each for each in subsystem.namespaces]
        config = config.with_subsystem(subsystem.replace(namespaces=namespaces))
    volume = config.volume_of(namespace)
    return config.with_volume(limited(volume, iops=request.iops, bandwidth=request.bandwidth))


def delete_namespace(config: Config, request: NamespaceName) -> Config:
    subsystem = find(config, request.nqn)
    _require_nsids(subsystem, (request.nsid,))
    kept = [namespace for namespace in subsystem.namespaces if namespace.nsid != request.nsid]
    return config.with_subsystem(subsystem.replace(namespaces=kept))


def add_listener(config: Config, request: NewListener) -> Config:
    subsystem = find(config, request.nqn)
    if request.listener in subsystem.listeners:
        raise ExistsError(f"{subsystem.nqn} has the listener {request.listener} already")
    subsystem = subsystem.replace(listeners=[*subsystem.listeners, request.listener])
    return config.with_subsystem(subsystem.with_tls_only([request.listener], request.require_tls))


def require_tls(subsystem: Subsystem, place: Listener, required: bool) -> Subsystem:
    """Change a listener. Without an address, those on single addresses of its port change too."""
    if not (chosen := [each for each in subsystem.listeners if place.covers(each)]):
        raise NotFoundError(f"{subsystem.nqn} has no listener {place}; see `listener_list`")
    return subsystem.with_tls_only(chosen, required)


def delete_listener(config: Config, request: ListenerRequest) -> Config:
    """Remove a listener. Without an address, those on single addresses of its port go too."""
    subsystem = find(config, request.nqn)
    kept = [each for each in subsystem.listeners if not request.listener.covers(each)]
    if len(kept) == len(subsystem.listeners):
        raise NotFoundError(f"{subsystem.nqn} has no listener {request.listener}")
    return config.with_subsystem(subsystem.with_listeners(kept))


def add_host(config: Config, request: HostRequest) -> Config:
    subsystem = find(config, request.nqn)
    if request.nsids is None:
        subsystem = subsystem.with_host(subsystem.host(request.host) or Host(nqn=request.host))
    else:
        _require_nsids(subsystem, request.nsids)
        subsystem = admit(subsystem, (request.host,))
    namespaces = [
        show_to(ns, (request.host,)) if request.nsids is None or ns.nsid in request.nsids else ns
        for ns in subsystem.namespaces
    ]
    return config.with_subsystem(subsystem.replace(namespaces=namespaces))


def set_host(config: Config, request: HostKeys) -> Config:
    subsystem = find(config, request.nqn)
    if not request.given:
        raise InvalidError("give `dhchap` or `psk`")
    if not (host := subsystem.host(request.host)):
        raise NotFoundError(f"{subsystem.nqn} has no such host; see `host_list`")
    return config.with_subsystem(subsystem.with_host(host.replace(**request.given)))


def delete_host(config: Config, request: HostRequest) -> Config:
    """Take the named namespaces from a host; or all of them, and its right to connect."""
    subsystem = find(config, request.nqn)
    others = tuple(host for host in subsystem.hosts if host.nqn != request.host)
    if len(others) == len(subsystem.hosts):
        raise NotFoundError(f"{request.host!r} is not among the hosts of {subsystem.nqn}")
    _require_nsids(subsystem, request.nsids or ())

    def hidden(namespace: Namespace) -> Namespace:
        if request.nsids is not None and namespace.nsid not in request.nsids:
            return namespace
        if namespace.hosts is not None:
            return namespace.replace(hosts=[nqn for nqn in namespace.hosts if nqn != request.host])
        if subsystem.allow_any_host:
            raise BridgeError(
                f"any host may use namespace {namespace.nsid} of {subsystem.nqn}; "
                "end that with `subsystem_set allow_any_host=false`"
            )
        if request.nsids is None:
            return namespace
        return namespace.replace(hosts=[host.nqn for host in others])

    return config.with_subsystem(
        subsystem.replace(
            hosts=others if request.nsids is None else subsystem.hosts,
            namespaces=[hidden(namespace) for namespace in subsystem.namespaces],
        )
    )


def add_referral(config: Config, referral: Referral) -> Config:
    if referral in config.referrals:
        raise ExistsError(f"the referral to {referral} exists already")
    return config.replace(referrals=[*config.referrals, referral])


def delete_referral(config: Config, referral: Referral) -> Config:
    if referral not in config.referrals:
        raise NotFoundError("there is no such referral; see `referral_list`")
    return config.replace(referrals=[each for each in config.referrals if each != referral])


def set_quota(config: Config, quota: Quota) -> Config:
    by_host = {each.host: each for each in (*config.quotas, quota)}
    return config.replace(quotas=tuple(by_host.values()))


def delete_quota(config: Config, request: QuotaName) -> Config:
    if not config.quota(request.host):
        raise NotFoundError("no such quota is set; see `quota_list`")
    return config.replace(quotas=[each for each in config.quotas if each.host != request.host])


def clear(config: Config) -> Config:
    return config.replace(subsystems=(), referrals=(), bdevs=(), transports=(), keyring=())


def _require_nsids(subsystem: Subsystem, nsids: tuple[int, ...]) -> None:
    if missing := set(nsids) - {namespace.nsid for namespace in subsystem.namespaces}:
        raise NotFoundError(f"{subsystem.nqn} has no namespace {min(missing)}")


def _repeats(request: MapRequest, new: Slice, namespace: Namespace, config: Config) -> bool:
    old = config.volume_of(namespace)
    fields = ("offset", "size", "block_size", *(x for x in IDENTIFIERS if getattr(request, x)))
    return (
        (new.overlaps(old) or request.device == old.name)
        and all(getattr(new, name) == getattr(old, name) for name in fields)
        and request.nsid in (None, namespace.nsid)
        and request.read_only == namespace.read_only
    )


def _without_idle_hosts(subsystem: Subsystem) -> Subsystem:
    if any(namespace.hosts is None for namespace in subsystem.namespaces):
        return subsystem
    named = dict.fromkeys(nqn for ns in subsystem.namespaces for nqn in ns.hosts or ())
    hosts = [subsystem.host(nqn) or Host(nqn=nqn) for nqn in named if subsystem.admits(nqn)]
    return subsystem.replace(hosts=hosts, allow_any_host=False)


def _union(first: tuple[_T, ...], second: tuple[_T, ...]) -> tuple[_T, ...]:
    return tuple(dict.fromkeys(first + second))
