"""The file that nvmetcli saves for Linux's target."""

import re
from collections import Counter
from itertools import product
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from ...base.errors import BridgeError
from ...config import ana, edits
from ...config.card import NO_TLS
from ...config.credentials import Host
from ...config.edits import with_namespace
from ...config.fields import (
    MAX_ANA_GROUP,
    MAX_IN_CAPSULE_BYTES,
    MAX_IO_QUEUES,
    MAX_QUEUE_DEPTH,
    AnaGroup,
    AnaState,
    Cntlid,
    ModelNumber,
    Name,
    Nsid,
    Serial,
    is_nqn,
)
from ...config.model import DEFAULT_ANA_GROUP, DEFAULT_MODEL, AnaRule, Config, Namespace, Subsystem
from ...config.volumes import Volume, unused_names
from ...wire.nvme import MAX_CNTLID
from ..settings import (
    NO_KEYS,
    NO_METADATA,
    NO_TARGET,
    PLAIN_REFERRALS,
    AtMost,
    Only,
    OptionalNguid,
    OptionalUuid,
    Settings,
    TransportAddress,
    UnsupportedError,
)
from .context import Context

FILE_BLOCK = 4096

_blank_as_none = BeforeValidator(lambda value: value or None)
_trimmed = BeforeValidator(lambda value: str(value).strip().lower())


class _Host(Settings):
    nqn: Name


class _Attributes(Settings):
    LACKING: ClassVar = {
        "version": "hosts see NVMe 1.4",
        "firmware": "hosts see the bridge's release",
        **dict.fromkeys(("ieee_oui", "vendor_id", "subsys_vendor_id"), "hosts see 0 there"),
    }
    allow_any_host: bool = False
    serial: Annotated[Serial | None, _blank_as_none] = None
    model: Annotated[ModelNumber | None, _blank_as_none] = None
    cntlid_min: Cntlid = 1
    cntlid_max: Cntlid = MAX_CNTLID
    qid_max: Annotated[int | None, Field(ge=1), AtMost(MAX_IO_QUEUES)] = None
    pi_enable: Annotated[bool, Only(NO_METADATA)] = False


class _Device(Settings):
    TUNING = ("buffered_io", "p2pmem")
    path: str = ""
    uuid: OptionalUuid = None
    nguid: OptionalNguid = None


_GroupId = Annotated[int, Field(ge=0, le=MAX_ANA_GROUP)]  # 0: that kernel had no ANA.


class _Membership(Settings):
    grpid: _GroupId = 0


class _Namespace(Settings):
    TUNING = ("buffered_io", "p2pmem", "resv", "resv_enable")  # Reservations are always on.
    nsid: Nsid
    enable: bool = False
    device: _Device = _Device()
    ana: _Membership = _Membership()
    ana_grpid: _GroupId = 0  # nvmetcli saves both, and restores this one last.


class _Subsystem(Settings):
    LACKING: ClassVar = {
        "passthru": "no controller is passed through, so its namespaces are missing"
    }
    nqn: Name
    attr: _Attributes = _Attributes()
    allowed_hosts: tuple[Name, ...] = ()
    namespaces: tuple[_Namespace, ...] = ()


class _Address(TransportAddress):
    treq: str = "not specified"
    tsas: str = ""

    @property
    def has_tls(self) -> bool:
        return self.tsas.lower().startswith("tls")

    @property
    def needs_tls(self) -> bool:
        treq = self.treq.lower()
        return treq == "required" or (self.has_tls and treq != "not required")


class _Parameters(Settings):
    """A negative number leaves the choice to the transport."""

    inline_data_size: Annotated[int, AtMost(MAX_IN_CAPSULE_BYTES)] = -1
    max_queue_size: Annotated[int, AtMost(MAX_QUEUE_DEPTH)] = -1
    pi_enable: Annotated[bool, Only(NO_METADATA)] = False


class _Referral(Settings):
    name: str = ""
    enable: bool = False
    addr: dict[str, Any] = Field(default_factory=dict)


class _State(Settings):
    state: Annotated[Literal[AnaState, "change"], _trimmed] = "optimized"


class _Group(Settings):
    grpid: AnaGroup
    ana: _State = _State()


class _Port(Settings):
    portid: int
    addr: _Address
    param: _Parameters = _Parameters()
    subsystems: tuple[Name, ...] = ()
    referrals: tuple[_Referral, ...] = ()
    ana_groups: tuple[_Group, ...] | None = None


class _File(Settings):
    hosts: tuple[_Host, ...] = ()
    subsystems: tuple[_Subsystem, ...] = ()
    ports: tuple[_Port, ...] = ()


def read(context: Context) -> Config:
    return _Reader(context).read()


def _has_key(settings: dict[str, Any]) -> bool:
    """Go by the look of the names, which differ between releases."""
    return any(
        _has_key(value)
        if isinstance(value, dict)
        else re.search("key|psk|secret", name, re.IGNORECASE) and str(value or "").strip()
        for name, value in settings.items()
    )


class _Reader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._file = file = context.parse(_File, context.document.value)
        self._config = context.blank()
        self._keyed = {host.nqn for host in file.hosts if _has_key(host.model_extra or {})}
        self._paths = [
            (("subsystems", outer, "namespaces", inner, "device", "path"), namespace.device.path)
            for outer, subsystem in enumerate(file.subsystems)
            for inner, namespace in enumerate(subsystem.namespaces)
            if namespace.enable
        ]
        self._names = unused_names(())
        self._uses = Counter(path for _, path in self._paths)

    def read(self) -> Config:
        context, file = self._context, self._file
        if not file.subsystems:
            raise context.document.error((), NO_TARGET)
        for where, path in self._paths:
            if not path:
                raise context.document.error(where, "an enabled namespace needs a device path")
        context.require_choices(self._paths)
        context.review(file)
        allowed = {nqn for subsystem in file.subsystems for nqn in subsystem.allowed_hosts}
        for index, host in enumerate(file.hosts):
            context.review(host, "hosts", index)
            if host.nqn not in allowed:
                context.ignore(("hosts", index), f"host {host.nqn}: no subsystem names it")
        for outer, subsystem in enumerate(file.subsystems):
            with context.document.at("subsystems", outer):
                self._add_subsystem(subsystem, "subsystems", outer)
            for inner, namespace in enumerate(subsystem.namespaces):
                place = ("subsystems", outer, "namespaces", inner)
                with context.entry(f"namespace {namespace.nsid} of {subsystem.nqn}", *place):
                    self._add_namespace(subsystem.nqn, namespace, *place)
        for outer, port in enumerate(file.ports):
            with context.entry(f"port {port.portid}", "ports", outer):
                self._add_port(port, "ports", outer)
            for inner, referral in enumerate(port.referrals):
                place = ("ports", outer, "referrals", inner)
                with context.entry(f"referral {referral.name}", *place):
                    self._add_referral(referral, *place)
        return self._config

    def _add_subsystem(self, entry: _Subsystem, *place: str | int) -> None:
        if self._config.subsystem(entry.nqn):
            raise BridgeError(f"subsystem {entry.nqn} appears twice")
        self._context.review(entry, *place)
        attr, hosts = entry.attr, []
        for index, nqn in enumerate(entry.allowed_hosts):
            with self._context.entry(f"host {nqn} of {entry.nqn}", *place, "allowed_hosts", index):
                if nqn in self._keyed:
                    cause = f"has a key, and {NO_KEYS}"
                    if attr.allow_any_host:
                        raise BridgeError(f"host {nqn} {cause}; allow_any_host would let it in")
                    raise UnsupportedError(f"it {cause}")
                hosts.append(nqn)
        subsystem = Subsystem(
            nqn=entry.nqn,
            serial=attr.serial or self._context.identities.serial(entry.nqn),
            model=attr.model or DEFAULT_MODEL,
            free_names=not all(map(is_nqn, [entry.nqn, *hosts])),
            allow_any_host=attr.allow_any_host,
            hosts=tuple(Host(nqn=nqn) for nqn in dict.fromkeys(hosts)),
            min_cntlid=attr.cntlid_min,
            max_cntlid=attr.cntlid_max,
        )
        if attr.qid_max:
            subsystem = subsystem.replace(max_io_queues=min(attr.qid_max, MAX_IO_QUEUES))
        self._config = self._config.with_subsystem(subsystem)

    def _add_namespace(self, nqn: str, entry: _Namespace, *place: str | int) -> None:
        if not entry.enable:
            raise UnsupportedError("it is not enabled")
        context, path = self._context, entry.device.path
        context.review(entry, *place)
        chosen = context.chosen(path)
        uuid, nguid = context.identities.namespace(nqn, entry.nsid, chosen.extent)
        if shared := self._uses[path] > 1:
            context.note(f"{self._uses[path]} namespaces share the blocks of {path}, as before")
        if not path.startswith("/dev/") and chosen.disk.block_size != FILE_BLOCK:
            context.note(
                f"{path} gets blocks of {chosen.disk.block_size} bytes; Linux mostly serves a file "
                f"with {FILE_BLOCK}, and a partition table or file system may not survive that"
            )
        with context.document.at(*place, "device"):
            volume = Volume(
                name=next(self._names),
                **chosen.extent.place,
                block_size=chosen.disk.block_size,
                uuid=entry.device.uuid or uuid,
                nguid=entry.device.nguid or nguid,
            )
            self._config = self._config.with_volume(volume)
        group = entry.ana_grpid or entry.ana.grpid or DEFAULT_ANA_GROUP
        namespace = Namespace(nsid=entry.nsid, volume=volume.name, shared=shared, ana_group=group)
        subsystem = with_namespace(edits.find(self._config, nqn), namespace)
        self._config = self._config.with_subsystem(subsystem)

    def _add_port(self, port: _Port, *place: str | int) -> None:
        for index, nqn in enumerate(port.subsystems):
            if not self._config.subsystem(nqn):
                cause = f"the file has no subsystem {nqn}"
                raise self._context.document.error((*place, "subsystems", index), cause)
        ip, param = port.addr.ip(), port.param
        if port.addr.needs_tls and port.addr.trtype.lower() != "tcp":
            raise UnsupportedError("it needs a secure channel, which only TCP has")
        if port.addr.needs_tls and not self._context.card.tls:
            raise UnsupportedError(f"it needs a secure channel, and {NO_TLS}")
        if not port.subsystems:
            raise UnsupportedError("it has no subsystem")
        self._context.review(port, *place)
        if port.addr.has_tls and not self._context.card.tls:
            self._context.ignore((*place, "addr", "tsas"), f"optional TLS: {NO_TLS}")
        elif port.addr.has_tls or port.addr.needs_tls:
            self._context.note(
                "Linux keeps TLS keys in its keyring, and not in this file; "
                "give each host its own with `host_add`"
            )
        self._config = self._context.with_address(self._config, ip)
        states, added = self._ana_states(port, *place), port.addr.listeners(self._config)
        for nqn in port.subsystems:
            subsystem = edits.find(self._config, nqn)
            listeners = [*subsystem.listeners, *added]
            changes: dict[str, object] = {"listeners": tuple(dict.fromkeys(listeners))}
            if param.inline_data_size >= 0:
                changes["in_capsule_bytes"] = min(
                    subsystem.in_capsule_bytes, param.inline_data_size
                )
            if param.max_queue_size > 0:
                changes["max_queue_depth"] = min(subsystem.max_queue_depth, param.max_queue_size)
            subsystem = subsystem.replace(**changes)
            if port.addr.needs_tls:
                subsystem = subsystem.with_tls_only(added)
            groups = sorted({*states, *(each.ana_group for each in subsystem.namespaces)})
            for listener, group in product(added, groups):
                # In Linux's target, a group that a port does not list is inaccessible there.
                state = states.get(group, "inaccessible")
                rule = AnaRule(listener=listener, group=group, state=state)
                subsystem = ana.with_rule(subsystem, rule)
            self._config = self._config.with_subsystem(subsystem)

    def _ana_states(self, port: _Port, *place: str | int) -> dict[int, AnaState]:
        states: dict[int, AnaState] = {DEFAULT_ANA_GROUP: "optimized"}
        for index, group in enumerate(port.ana_groups or ()):
            self._context.review(group, *place, "ana_groups", index)
            if group.ana.state == "change":
                cause = "hosts reset a path that stays in change, so it is inaccessible"
                self._context.ignore((*place, "ana_groups", index), f"group {group.grpid}: {cause}")
            states[group.grpid] = "inaccessible" if group.ana.state == "change" else group.ana.state
        return states

    def _add_referral(self, entry: _Referral, *place: str | int) -> None:
        if not entry.enable:
            raise UnsupportedError("it is not enabled")
        address = self._context.parse(_Address, entry.addr, *place, "addr")
        if address.needs_tls:
            raise UnsupportedError(PLAIN_REFERRALS)
        referral = address.referral()
        self._context.review(entry, *place)
        self._context.review(address, *place, "addr")
        if referral not in self._config.referrals:
            self._config = edits.add_referral(self._config, referral)
