"""The bridge's own file. One that is written by hand may leave out what the daemon would choose."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...base.errors import BridgeError
from ...config.fields import Nsid
from ...config.json_file import Place
from ...config.migration import Version, holds_a_slice, members, parse
from ...config.model import Config
from ...config.volumes import IDENTIFIERS, Device, Extent
from .context import Context

Json = dict[str, Any]


class _Blocks(BaseModel):
    device: Device
    offset: Annotated[int, Field(ge=0)] = 0
    size: int | None = None


class _Numbered(BaseModel):
    nsid: Nsid


class _Indexed(BaseModel):
    index: Annotated[int, Field(ge=0)]


def read(context: Context) -> Config:
    document, identities = context.document, context.identities
    file = document.value
    with document.at():
        Version.model_validate(file)
    for place, port in _objects(file, "ports"):
        with document.at(*place):
            port.setdefault("mac", identities.mac(_Indexed.model_validate(port).index))
    taken = {str(each.get("uuid")) for _, each in _objects(file, "volumes")}
    for place, volume in _objects(file, "volumes"):
        with document.at(*place):
            blocks = _complete_blocks(context, volume)
        if not {"uuid", "nguid"} <= volume.keys():
            uuid, nguid = identities.volume(str(volume.get("name")), blocks, taken)
            volume |= {"uuid": uuid, "nguid": nguid} | volume
            taken.add(str(uuid))
    for outer, subsystem in _objects(file, "subsystems"):
        nqn = str(subsystem.get("nqn"))
        subsystem.setdefault("serial", identities.serial(nqn))
        for inner, namespace in _objects(subsystem, "namespaces"):
            if holds_a_slice(namespace):
                with document.at(*outer, *inner):
                    nsid = _Numbered.model_validate(namespace).nsid
                    blocks = _complete_blocks(context, namespace)
                uuid, nguid = identities.namespace(nqn, nsid, blocks)
                namespace |= {"uuid": uuid, "nguid": nguid} | namespace
    uuids = {str(each.get("name")): each["uuid"] for _, each in _objects(file, "volumes")}
    for place, bdev in _objects(file, "bdevs"):
        if holds_a_slice(bdev):
            with document.at(*place):
                blocks = _complete_blocks(context, bdev)
            bdev.setdefault("uuid", identities.bdev(str(bdev.get("name")), blocks))
        elif uuid := uuids.get(str(bdev["volume"]), ""):
            bdev.setdefault("uuid", uuid)
    for place, entry in _objects(file.get("ledger"), "served"):
        with document.at("ledger", *place):
            had = _Blocks.model_validate(entry)
            if context.is_chosen(str(had.device)):  # The new SSD may be a copy of the old.
                disk, start = context.chosen(str(had.device))
                entry |= {"device": disk.device, "offset": start + had.offset}
    current = context.card.config
    with document.at():
        kept = ("ports", "claimed", "masks", "root_ports")
        config = parse({name: getattr(current, name) for name in kept} | file)
    _check_fits(context, config)
    return config


def _objects(parent: Any, key: str) -> Iterator[tuple[Place, Json]]:
    """Yield the objects of an array. What is anything else, Config will complain of."""
    for index, member in enumerate(members(parent, key)):
        if isinstance(member, dict):
            yield (key, index), member


def _complete_blocks(context: Context, entry: Json) -> Extent:
    """Put in the SSD that `device` gives for this one, and the sizes that are left out.

    Identifiers stay with the blocks that they were made for.
    """
    blocks = _Blocks.model_validate(entry)
    name = str(blocks.device)
    disk, start = context.disks.of(blocks.device), 0
    if context.is_chosen(name):
        disk, start = context.chosen(name)
        if blocks.offset + (blocks.size or 1) > disk.size:
            raise BridgeError(f"this passes the end of what `device` gives for {name}")
        if (disk.device, start) != (blocks.device, 0):
            context.note(f"what was on {name} has other identifiers on {disk.name}")
            for key in IDENTIFIERS:
                entry.pop(key, None)
        entry |= {"device": disk.device, "offset": start + blocks.offset}
    if disk:
        entry.setdefault("size", disk.size - blocks.offset)
        entry.setdefault("block_size", disk.block_size)
    elif "size" not in entry or "block_size" not in entry:
        raise BridgeError(f"there is no SSD with serial number {name!r} to take the size from")
    return Extent.model_validate({key: entry[key] for key in Extent.model_fields if key in entry})


def _check_fits(context: Context, config: Config) -> None:
    ports: list[tuple[Place, int]] = [
        (("ports", index, "index"), port.index) for index, port in enumerate(config.ports)
    ]
    for outer, subsystem in enumerate(config.subsystems):
        for inner, listener in enumerate(subsystem.listeners):
            ports.append((("subsystems", outer, "listeners", inner, "port"), listener.port))
    for place, port in ports:
        if port >= context.card.ports:
            cause = f"there is no port {port}; the card has {context.card.ports}"
            raise context.document.error(place, cause)
