"""The bridge's own file. One that is written by hand may leave out what the daemon would choose."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ..config import Config, Device, Nsid, SsdDevice
from ..document import Place
from ..errors import BridgeError
from ..mapping import NULL_VOLUME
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
        Config.model_validate({"version": file["version"]})
    for place, port in _objects(file, "ports"):
        with document.at(*place):
            port.setdefault("mac", identities.mac(_Indexed.model_validate(port).index))
    for outer, subsystem in _objects(file, "subsystems"):
        nqn = str(subsystem.get("nqn"))
        subsystem.setdefault("serial", identities.serial(nqn))
        for inner, namespace in _objects(subsystem, "namespaces"):
            with document.at(*outer, *inner):
                nsid = _Numbered.model_validate(namespace).nsid
                blocks = _complete_blocks(context, namespace)
            uuid, nguid = identities.namespace(nqn, nsid, blocks.device, blocks.offset)
            namespace.setdefault("uuid", uuid)
            namespace.setdefault("nguid", nguid)
    for place, bdev in _objects(file, "bdevs"):
        with document.at(*place):
            blocks = _complete_blocks(context, bdev)
        bdev.setdefault(
            "uuid", identities.bdev(str(bdev.get("name")), blocks.device, blocks.offset)
        )
    with document.at():
        config = Config.model_validate({"ports": context.card.config.ports} | file)
    _check_fits(context, config)
    return config


def _objects(parent: Json, key: str) -> Iterator[tuple[Place, Json]]:
    """Yield the objects of an array. What is anything else, Config will complain of."""
    members = parent.get(key)
    for index, member in enumerate(members if isinstance(members, list) else ()):
        if isinstance(member, dict):
            yield (key, index), member


def _complete_blocks(context: Context, entry: Json) -> _Blocks:
    """Put in the SSD that --device gives for this one, and the sizes that are left out.

    Identifiers stay with the blocks that they were made for.
    """
    blocks = _Blocks.model_validate(entry)
    name = blocks.device.serial if isinstance(blocks.device, SsdDevice) else NULL_VOLUME.name
    volume = context.card.volume(name)
    if context.is_chosen(name):
        volume, start = context.chosen(name)
        end = start + volume.size
        if blocks.offset + (blocks.size or 1) > volume.size:
            raise BridgeError(f"this passes the end of what --device gives for {name}")
        if (volume.device, start) != (blocks.device, 0):
            context.note(f"what was on {name} has other identifiers on {volume.name}")
            for key in ("uuid", "nguid", "eui64"):
                entry.pop(key, None)
        blocks = _Blocks(device=volume.device, offset=start + blocks.offset)
        entry |= {"device": blocks.device, "offset": blocks.offset}
    elif volume:
        end = volume.size
    elif "size" in entry and "block_size" in entry:
        return blocks
    else:
        raise BridgeError(f"there is no SSD with serial number {name!r} to take the size from")
    entry.setdefault("size", end - blocks.offset)
    entry.setdefault("block_size", volume.block_size)
    return blocks


def _check_fits(context: Context, config: Config) -> None:
    ports: list[tuple[Place, int]] = [
        (("ports", index, "index"), port.index) for index, port in enumerate(config.ports)
    ]
    for outer, subsystem in enumerate(config.subsystems):
        for inner, listener in enumerate(subsystem.listeners):
            ports.append((("subsystems", outer, "listeners", inner, "port"), listener.port))
        for inner, namespace in enumerate(subsystem.namespaces):
            with context.document.at("subsystems", outer, "namespaces", inner, "nsid"):
                context.check_nsid(namespace.nsid)
    for place, port in ports:
        if port >= context.card.ports:
            cause = f"there is no port {port}; the card has {context.card.ports}"
            raise context.document.error(place, cause)
