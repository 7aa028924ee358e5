"""Keeps one host's blocks from another. Every change of the configuration passes through here.

A host may be given blocks that it last had itself, or that no host has had. Any others it gets only
beside a host that has them now and keeps them, once they are erased, or if the operator says so.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from ..base.errors import BridgeError, BusyError
from .disks import Disks
from .fields import Model
from .ledger import Erasure, Hosts, Ledger, Served
from .model import Config, Mapped
from .volumes import Device, Extent, SsdDevice, Volume, spelt

NAMES_SHOWN = 4


class Handover(Model):
    """What becomes of other hosts' data in blocks that a request gives away."""

    erase: bool = Field(default=False, description="Zero blocks that other hosts have had.")
    keep_data: bool = Field(default=False, description="Hand such blocks over as they are.")

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if self.erase and self.keep_data:
            raise ValueError("give `erase` or `keep_data`, not both")
        return self


@dataclass(frozen=True)
class Proposal:
    """A new configuration, with what the operator has agreed to."""

    config: Config
    handover: Handover = Handover()  # noqa: RUF009, since it is frozen.
    may_shrink: bool = False
    erasures: tuple[Erasure, ...] = ()  # Whatever they hold.
    losses: tuple[str, ...] = ()  # Data that the request itself gives up.
    cancels: tuple[Erasure, ...] = ()
    undoes: int | None = None  # It takes back this change and all later ones.
    new_keys: Mapping[str, str] = field(default_factory=dict, repr=False)  # By their files.


class Settlement(NamedTuple):
    config: Config
    erasures: list[Erasure]
    losses: list[str]


class _Use(NamedTuple):
    """A volume on an SSD, and the hosts that can reach it."""

    mapped: Mapped
    volume: Volume
    hosts: Hosts


def listed(hosts: Hosts) -> str:
    if hosts is None:
        return "any host"
    more = f" and {len(hosts) - NAMES_SHOWN} more" if len(hosts) > NAMES_SHOWN else ""
    return ", ".join(hosts[:NAMES_SHOWN]) + more or "no host"


def described(extent: Extent, disks: Disks) -> str:
    return (
        f"{spelt(extent.size)} at offset {spelt(extent.offset)} of {disks.name_of(extent.device)}"
    )


def settle(old: Config, proposal: Proposal, disks: Disks) -> Settlement:
    """Return the proposed configuration with its ledger, or raise BridgeError."""
    new, handover, erasures = proposal.config, proposal.handover, list(proposal.erasures)
    losses = [*proposal.losses, *_shrinkings(old, new, proposal.may_shrink)]
    before, after = _uses(old), _uses(new)
    abandoned = [each.undone() for each in proposal.cancels if not each.cancelled]
    known = [*_without(old.ledger.served, abandoned), *abandoned, *_inherited(old, new)]
    served = _without(known, erasures)
    given: list[Extent] = []
    for piece, use, holder in _foreign_pieces(served, before, after, new):
        if not (handover.erase or handover.keep_data):
            raise BridgeError(
                f"{use.mapped} would give {listed(use.hosts)} {described(piece, disks)}, {holder}; "
                "give `erase` to zero those blocks first, or `keep_data` to hand them over"
            )
        given.append(piece)
        if handover.erase:
            erasures += list(Erasure(**piece.place).without(erasures))
    for erasure in erasures:
        _check_not_in_use(erasure, before, after)
        _check_no_bystander(erasure, old, new)
    if handover.erase:
        losses += [f"the data in {described(each, disks)}" for each in erasures]
    change = old.ledger.next_change if proposal.undoes is None else proposal.undoes - 1
    erasing = {
        Extent(**each.place): each.replace(cancelled=True) if each in proposal.cancels else each
        for each in old.ledger.erasing
    }
    for each in erasures:
        if not (same := erasing.get(at := Extent(**each.place))) or same.cancelled:
            erasing[at] = each.replace(change=change)
    ledger = old.ledger.replace(
        served=_recorded(_without(served, given), after),
        erasing=[_with_growth_marked(each, old, new) for each in erasing.values()],
    )
    volumes = _lasting_volumes(old, new, ledger, erasures)
    lasting = {each.name for each in volumes}
    gone = (v for v in new.volumes if v.name not in lasting and any(map(v.overlaps, erasures)))
    losses += [f"all of volume {each.name}, which is on those blocks" for each in gone]
    return Settlement(new.replace(ledger=ledger, volumes=volumes), erasures, losses)


def with_uses_recorded(config: Config) -> Config:
    """Complete the ledger of a file that is of version 1, or was edited."""
    served = _recorded(config.ledger.served, _uses(config))
    return config.replace(ledger=config.ledger.replace(served=served))


def _uses(config: Config) -> dict[Device, list[_Use]]:
    uses: dict[Device, list[_Use]] = defaultdict(list)
    for mapped in config.mappings():
        if isinstance(mapped.volume.device, SsdDevice) and (hosts := mapped.audience) != ():
            uses[mapped.volume.device].append(_Use(mapped, mapped.volume, hosts))
    return uses


def _entry(use: _Use) -> Served:
    return Served(**use.volume.place, volume=use.volume.uuid, hosts=use.hosts)


def _inherited(old: Config, new: Config) -> list[Served]:
    """A saved file knows more than the bridge only of blocks of which the bridge knows nothing."""
    if new.ledger.served == old.ledger.served:
        return []
    news = list(set(new.ledger.served) - set(old.ledger.served))
    return _without(news, [*old.volumes, *old.ledger.served, *old.ledger.erasing])


def _without(entries: Sequence[Served], extents: Sequence[Extent]) -> list[Served]:
    return [part for each in entries for part in each.without(extents)] if extents else [*entries]


def _recorded(entries: Sequence[Served], uses: dict[Device, list[_Use]]) -> list[Served]:
    """Present hosts take the place of earlier ones, unless they can only read."""
    result = {_entry(use) for each in uses.values() for use in each}
    for entry in set(entries) - result:
        result.update(
            entry.without(
                use.volume
                for use in uses.get(entry.device, ())
                if not use.mapped.namespace.read_only or use.volume.uuid == entry.volume
            )
        )
    return sorted(result, key=lambda each: (str(each.device), each.offset, each.size, each.volume))


def _meet(*groups: Hosts) -> bool:
    """Say whether some host is in all of the groups."""
    named = [set(hosts) for hosts in groups if hosts is not None]
    return not named or bool(set.intersection(*named))


def _foreign_pieces(
    served: list[Served],
    before: dict[Device, list[_Use]],
    after: dict[Device, list[_Use]],
    new: Config,
) -> Iterator[tuple[Extent, _Use, str]]:
    """Yield the blocks that hosts may not simply have, with who wants them and who holds them."""
    known, in_use = set(served), new.volumes_in_use()
    set_aside = [v for v in new.volumes if not v.is_automatic and v.name not in in_use]
    for use in (use for uses in after.values() for use in uses if _entry(use) not in known):
        volume = use.volume
        entries = list(filter(volume.overlaps, served))
        had, has = (
            [u for u in x[volume.device] if volume.overlaps(u.volume)] for x in (before, after)
        )
        reserved = list(filter(volume.overlaps, set_aside))
        extents = [volume, *entries, *reserved, *(each.volume for each in (*had, *has))]
        edges = {edge for each in extents for edge in (each.offset, each.end)}
        for start, end in pairwise(sorted(e for e in edges if volume.offset <= e <= volume.end)):
            piece = Extent(device=volume.device, offset=start, size=end - start)
            if owners := [each.hosts for each in entries if each.overlaps(piece)]:
                users = ([u.hosts for u in x if u.volume.overlaps(piece)] for x in (had, has))
                if holder := _holder(use.hosts, owners, *users):
                    yield piece, use, holder
            elif other := next(filter(piece.overlaps, reserved), None):
                yield piece, use, f"which belong to volume {other.name}"


def _holder(hosts: Hosts, owners: list[Hosts], had: list[Hosts], has: list[Hosts]) -> str | None:
    """Say whose data keeps some blocks from `hosts`. The others are all who had and have them."""
    named = {host for each in owners for host in each or ()}
    if None in owners or (hosts is not None and named.issuperset(hosts)):
        return None
    if all(any(_meet(each, then, now) for then in had for now in has) for each in owners):
        return None
    if not named:
        return "which were to be erased, and may not have been"
    return f"which hold data of {listed(tuple(sorted(named)))}"


def _earlier(volume: Volume, old: Config) -> Volume | None:
    """Return the same volume before the change, if it starts where it did."""
    named = old.volume(volume.name)
    others = () if named and named.uuid == volume.uuid else old.volumes
    for each in (*(v for v in others if v.uuid == volume.uuid), named):
        if each and (each.device, each.offset) == (volume.device, volume.offset):
            return each
    return None


def _with_growth_marked(erasure: Erasure, old: Config, new: Config) -> Erasure:
    grows = set(erasure.grows)
    for volume in filter(erasure.overlaps, new.volumes):
        earlier = _earlier(volume, old)
        if earlier and earlier.identity == volume.identity and earlier.end <= erasure.offset:
            grows.add(volume.uuid)
    return erasure.replace(grows=sorted(grows))


def _shrinkings(old: Config, new: Config, allowed: bool) -> Iterator[str]:
    for volume in new.volumes:
        if (earlier := _earlier(volume, old)) and volume.size < earlier.size:
            if not allowed:
                raise BridgeError(
                    f"volume {volume.name} would shrink from {spelt(earlier.size)} to "
                    f"{spelt(volume.size)}, and lose the data at its end; `force` allows that"
                )
            yield f"the last {spelt(earlier.size - volume.size)} of volume {volume.name}"


def _check_not_in_use(
    erasure: Erasure, before: dict[Device, list[_Use]], after: dict[Device, list[_Use]]
) -> None:
    had, has = (
        [u for u in x[erasure.device] if u.volume.overlaps(erasure)] for x in (before, after)
    )
    for then in had:
        if any(_meet(then.hosts, now.hosts) for now in has):
            raise BusyError(
                f"`erase` would destroy data of {then.mapped}, which stays mapped to "
                f"{listed(then.hosts)}; unmap that first"
            )


def _check_no_bystander(erasure: Erasure, old: Config, new: Config) -> None:
    """A namespace that has no host just now still has its data."""
    for mapped in old.mappings():
        now = new.mapping_of(mapped.volume.name) if mapped.volume.overlaps(erasure) else None
        if now and now.volume.identity == mapped.volume.identity and now.audience == ():
            raise BusyError(f"`erase` would destroy data of {now}; unmap that first")


def _lasting_volumes(
    old: Config, new: Config, ledger: Ledger, erasures: list[Erasure]
) -> list[Volume]:
    """An unused volume goes if it is overwritten, or if nobody named it and no host has had it."""
    used, was_used = new.volumes_in_use(), old.volumes_in_use()

    def lasts(volume: Volume) -> bool:
        earlier = old.volume(volume.name)
        if earlier and earlier.identity == volume.identity and any(map(earlier.overlaps, erasures)):
            return False
        return not (volume.is_automatic and volume.name in was_used) or ledger.has_served(volume)

    return [each for each in new.volumes if each.name in used or lasts(each)]
