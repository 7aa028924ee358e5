"""What a whole new configuration keeps of the volumes that the bridge has.

Blocks without a volume are free, and may be erased. So a volume that a file leaves out stays,
unmapped, until `volume del`.
"""

import re
from collections.abc import Callable, Hashable
from random import Random

from .model import Config
from .volumes import IDENTIFIERS, MAX_NAME, SsdDevice, Volume, new_identifiers, unused_names

SUFFIX_ROOM = 12
_KEPT = re.compile(r"\.old\d+$")  # Ends the name of one whose own has been taken.

# What makes a new volume the successor of an old one, best first. None matches nothing.
_SAME: tuple[Callable[[Volume, bool], Hashable | None], ...] = (
    lambda v, _: (v.uuid, v.device, v.offset),
    lambda v, _: None if v.is_automatic else (v.name, v.device, v.offset),
    lambda v, is_old: (
        (_KEPT.sub("", v.name), v.device, v.offset, v.size)
        if not is_old or _KEPT.search(v.name)
        else None
    ),
    lambda v, is_old: (v.device, v.offset, v.size) if is_old or v.is_automatic else None,
)


def carry_over(
    old: Config, new: Config, random: Random, keeps_blank: bool = True
) -> tuple[Config, dict[str, str]]:
    """Return `new` with the old volumes that it lacks, and a note on each by its name.

    Without `keeps_blank`, those that no host has had go.
    """
    left = {volume.name: volume for volume in old.volumes}
    predecessors: dict[str, Volume] = {}
    for key_of in _SAME:
        by_key = {key: each for each in left.values() if (key := key_of(each, True))}
        for volume in new.volumes:
            if volume.name not in predecessors and (key := key_of(volume, False)) in by_key:
                predecessors[volume.name] = left.pop(by_key.pop(key).name)
    new = _renamed(new, _names(old, new, predecessors))
    taken = {getattr(each, field) for each in new.volumes for field in IDENTIFIERS} - {None}
    names, notes, kept = {each.name for each in (*old.volumes, *new.volumes)}, {}, []
    for volume in left.values():
        is_wanted = keeps_blank and not volume.is_automatic and isinstance(volume.device, SsdDevice)
        if not is_wanted and not old.ledger.has_served(volume):
            continue
        note = f"volume {volume.name} is kept with its data, unmapped"
        if new.volume(volume.name):
            stem = f"{volume.name[: MAX_NAME - SUFFIX_ROOM]}.old"
            volume = volume.replace(name=next(unused_names(names, stem)))
            names.add(volume.name)
            note += f", as {volume.name}"
        if any(getattr(volume, field) in taken for field in IDENTIFIERS):
            volume = volume.replace(**new_identifiers(random))
            note += ", and has new identifiers since other blocks have taken its own"
        kept.append(volume)
        notes[volume.name] = f"{note}; `volume_del {volume.name}` frees it"
    order = {each.name: index for index, each in enumerate(old.volumes)}
    volumes = sorted([*new.volumes, *kept], key=lambda each: order.get(each.name, len(order)))
    return new.replace(volumes=volumes), notes


def _names(old: Config, new: Config, predecessors: dict[str, Volume]) -> dict[str, str]:
    """A file's automatic names mean nothing beyond it, so its volumes take the bridge's."""
    unused = unused_names({each.name for each in (*old.volumes, *new.volumes)})
    chosen = {each.name for each in new.volumes if not each.is_automatic}
    names = {}
    for volume in new.volumes:
        earlier = predecessors.get(volume.name)
        if not volume.is_automatic:
            continue
        if earlier and earlier.name not in chosen:
            names[volume.name] = earlier.name
        elif old.volume(volume.name):
            names[volume.name] = next(unused)
    return {before: after for before, after in names.items() if before != after}


def _renamed(config: Config, names: dict[str, str]) -> Config:
    if not names:
        return config
    return config.replace(
        volumes=[each.replace(name=names.get(each.name, each.name)) for each in config.volumes],
        bdevs=[each.replace(volume=names.get(each.volume, each.volume)) for each in config.bdevs],
        subsystems=[
            subsystem.replace(
                namespaces=[
                    each.replace(volume=names.get(each.volume, each.volume))
                    for each in subsystem.namespaces
                ]
            )
            for subsystem in config.subsystems
        ],
    )
