"""From a file in any of three formats to a new configuration, and what is left out of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from random import Random

from ..config.addresses import ANY_IPV4
from ..config.card import Card
from ..config.disks import NULL_DISK, Disks
from ..config.fields import Model, TransportName
from ..config.json_file import Document
from ..config.model import Config, Listener, Referral, Subsystem, TransportLimits
from .importers import native, nvmetcli, spdk
from .importers.context import Choice, Context

READERS: dict[str, Callable[[Context], Config]] = {
    "nvmeof-bridge": native.read,
    "nvmetcli": nvmetcli.read,
    "SPDK": spdk.read,
}


@dataclass(frozen=True)
class Plan:
    config: Config
    format: str
    ignored: list[tuple[int | None, str]]  # With the line of each.
    notes: list[str]


def plan(
    document: Document,
    card: Card,
    choices: Mapping[str, Choice],
    random: Random,
    rdma: TransportName = "roce",
) -> Plan:
    """Work out what a file makes of a card, or raise a BridgeError that names line and cause.

    `rdma` is the transport that another program's file means by that word.
    """
    name = _format_of(document)
    context = Context(document, card, choices, random)
    config = READERS[name](context)
    ignored = [
        *sorted(context.ignored),
        *((None, f"`device` {each}: no namespace uses it") for each in context.unused_choices()),
    ]
    if rdma != "roce" and READERS[name] is native.read:
        ignored.append((None, f"`rdma` {rdma}: this file names each transport itself"))
    elif rdma != "roce":
        config = _with_rdma(config, rdma)
    notes = [*context.notes, *dict.fromkeys(_warnings(config, context.disks))]
    return Plan(config, name, ignored, notes)


def _with_rdma(config: Config, transport: TransportName) -> Config:
    """Put another transport in the place of RoCEv2."""

    def moved(parts: Iterable[Listener | Referral | TransportLimits]) -> tuple[Model, ...]:
        new = (x.replace(transport=transport) if x.transport == "roce" else x for x in parts)
        return tuple(dict.fromkeys(new))

    def moved_paths(subsystem: Subsystem) -> Subsystem:
        rules = [rule.replace(listener=moved([rule.listener])[0]) for rule in subsystem.ana]
        return subsystem.replace(listeners=moved(subsystem.listeners), ana=rules)

    return config.replace(
        subsystems=[moved_paths(each) for each in config.subsystems],
        referrals=moved(config.referrals),
        transports=moved(config.transports),
    )


def _format_of(document: Document) -> str:
    file = document.value
    if not isinstance(file, dict):
        raise document.error((), "a configuration is a JSON object")

    def keys_in(name: str) -> set[str]:
        members = file.get(name) if isinstance(file.get(name), list) else ()
        return {key for member in members or () if isinstance(member, dict) for key in member}

    if "version" in file:
        return "nvmeof-bridge"
    if "subsystem" in keys_in("subsystems"):
        return "SPDK"
    marks = {"attr", "allowed_hosts", "portid", "addr"}
    if "hosts" in file or marks & (keys_in("subsystems") | keys_in("ports")):
        return "nvmetcli"
    raise document.error(
        (), 'this is not a file of nvmetcli or SPDK, and the bridge\'s own has "version": 2'
    )


def _warnings(config: Config, disks: Disks) -> Iterator[str]:
    """Yield what a host would not get although the file asks for it."""
    for subsystem in config.subsystems:
        if not subsystem.listeners:
            yield f"{subsystem.nqn} has no listener"
        if not subsystem.hosts and not subsystem.allow_any_host:
            yield f"no host may connect to {subsystem.nqn}"
        for each in subsystem.listeners:
            if not config.places(each):
                ip = each.named_address
                wanted = ip or ("an IPv4 address" if each.address == ANY_IPV4 else "an address")
                yield (
                    f"listeners wait until port {each.port} has {wanted}: "
                    f"`port_set {each.port} ips={ip or 'ADDRESS'}/PREFIX`"
                )
    for mapped in config.mappings():
        volume = mapped.volume
        if (disk := disks.of(volume.device)) is None:
            yield f"{mapped} waits: SSD {volume.device} is missing"
        elif disk is not NULL_DISK and disk.block_size != volume.block_size:
            yield f"{mapped} waits: the blocks of {disk.name} are {disk.block_size} bytes"
        elif disk is not NULL_DISK and volume.end > disk.size:
            yield f"{mapped} waits: {disk.name} has only {disk.size} bytes"
