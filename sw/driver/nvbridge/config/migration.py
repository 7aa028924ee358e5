"""Reads a configuration of any version.

In version 1, each namespace and bdev holds its own slice. A later file that is written by hand may
still do so. Each such slice becomes a volume.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from uuid import UUID, uuid5

from pydantic import BaseModel, model_validator

from .fields import BlockSize, as_number, check_unique, placed
from .json_file import Place, ValueAtError
from .model import VERSION, Config
from .volumes import IDENTIFIERS, Extent, Slice, unused_names

Json = dict[str, Any]

FIRST_MAX_NSID = 256  # Version 1 stores it for a subsystem without a limit.


class Version(BaseModel):
    """It is read first, since a newer file's other settings would only confuse."""

    version: Annotated[Literal[1, 2], as_number] = 1

    @model_validator(mode="before")
    @classmethod
    def _check(cls, data: Any) -> Any:
        version = str(data.get("version", "")) if isinstance(data, dict) else ""
        if version.isdecimal() and int(version) > VERSION:
            raise ValueAtError(
                ("version",),
                f"the file is of version {version}, and this release reads version {VERSION}; "
                "upgrade nvmeof-bridge",
            )
        return data


class _BdevSlice(Extent):
    block_size: BlockSize
    uuid: UUID


class _Subsystem(BaseModel):
    namespaces: list[Slice | None]


class _Slices(BaseModel):
    """The slices of a file, each in its place, so that a complaint finds its line."""

    subsystems: list[_Subsystem]
    bdevs: list[_BdevSlice | None]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field in IDENTIFIERS:
            values = (((*at, field), getattr(each, field)) for at, each in self.of_namespaces())
            check_unique(field.upper(), values)
        return self

    def of_namespaces(self) -> Iterator[tuple[Place, Slice]]:
        for outer, subsystem in placed("subsystems", self.subsystems):
            for inner, each in placed("namespaces", subsystem.namespaces):
                yield from [((*outer, *inner), each)] if each else []


def members(parent: Any, key: str) -> list[Any]:
    """Return an array of an object. What is anything else, Config will complain of."""
    found = parent.get(key) if isinstance(parent, dict) else None
    return found if isinstance(found, list) else []


def holds_a_slice(entry: Any) -> bool:
    return isinstance(entry, dict) and "volume" not in entry


def parse(file: Any) -> Config:
    """Return what a file's JSON value describes, or raise ValidationError. It may be changed."""
    is_first = Version.model_validate(file).version == 1
    for each in members(file, "subsystems") if is_first else ():
        if isinstance(each, dict) and each.get("max_nsid") == FIRST_MAX_NSID:
            del each["max_nsid"]
    namespaces = [members(each, "namespaces") for each in members(file, "subsystems")]
    bdevs = members(file, "bdevs")
    slices = _Slices.model_validate(
        {
            "subsystems": [{"namespaces": [_slice(ns, Slice) for ns in x]} for x in namespaces],
            "bdevs": [_slice(bdev, _BdevSlice) for bdev in bdevs],
        }
    )
    named = {str(each.get("name")) for each in members(file, "volumes") if isinstance(each, dict)}
    names, volumes = unused_names(named), []

    def refer(entry: Json, kind: type[Extent], volume: Json) -> None:
        for key in kind.model_fields:
            entry.pop(key, None)
        entry["volume"] = volume["name"]

    of_bdevs: dict[str, Json] = {}
    for entries, subsystem in zip(namespaces, slices.subsystems, strict=True):
        for entry, found in zip(entries, subsystem.namespaces, strict=True):
            if found:
                volumes.append({"name": next(names), **dict(found)})
                of_bdevs[str(entry.get("bdev"))] = volumes[-1]
                refer(entry, Slice, volumes[-1])
    taken = {each["uuid"].hex for each in volumes} | {each["nguid"] for each in volumes}
    for entry, bdev in zip(bdevs, slices.bdevs, strict=True):
        if bdev:
            blocks = bdev.place | {"block_size": bdev.block_size}
            volume = of_bdevs.get(str(entry.get("name")), {})
            if any(volume.get(key) != value for key, value in blocks.items()):
                uuid, name = bdev.uuid, next(names)
                uuid = uuid5(uuid, name) if uuid.hex in taken or not uuid.int else uuid
                taken.add(uuid.hex)
                volumes.append(volume := {"name": name, "uuid": uuid, "nguid": uuid.hex} | blocks)
            refer(entry, _BdevSlice, volume)
            entry["uuid"] = bdev.uuid
    if isinstance(file.setdefault("volumes", []), list):
        file["volumes"] += volumes
    return Config.model_validate(file | {"version": VERSION})


def _slice(entry: Any, kind: type[Extent]) -> Json | None:
    if not holds_a_slice(entry):
        return None
    return {key: value for key, value in entry.items() if key in kind.model_fields}
