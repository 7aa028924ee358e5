"""Volumes, and the runs of blocks that they consist of. Offsets and sizes are in bytes."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import count
from random import Random
from typing import Annotated, Any, Literal, NamedTuple, Self
from uuid import UUID

from pydantic import AfterValidator, Field, model_validator

from .fields import Bandwidth, BlockSize, Eui64, Iops, Model, Nguid, check_not_zero, like

IDENTIFIERS = ("uuid", "nguid", "eui64")
AUTOMATIC = "slice-"  # With a number, the name of a volume that nobody named.
MAX_NAME = 128
UNITS = "KMGT"


class SsdDevice(Model):
    kind: Literal["ssd"] = "ssd"
    serial: Annotated[str, Field(min_length=1)]

    def __str__(self) -> str:
        return self.serial


class NullDevice(Model):
    """Reads as zeros and forgets what is written."""

    kind: Literal["null"] = "null"

    def __str__(self) -> str:
        return self.kind


def _check_not_a_device(name: str) -> str:
    if re.fullmatch(r"ssd\d+|null", name):
        raise ValueError(f"{name} is the name of a device")
    return name


Device = Annotated[SsdDevice | NullDevice, Field(discriminator="kind")]
VolumeName = Annotated[
    str,
    like(
        f"[A-Za-z0-9][A-Za-z0-9_.-]{{0,{MAX_NAME - 1}}}",
        f"a volume's name: a letter or digit, and up to {MAX_NAME - 1} more or any of _.-",
    ),
    AfterValidator(_check_not_a_device),
]


class Extent(Model):
    device: Device
    offset: Annotated[int, Field(ge=0)] = 0
    size: Annotated[int, Field(gt=0)]

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def place(self) -> dict[str, Any]:
        """Its fields as an extent, to make another kind from."""
        return {"device": self.device, "offset": self.offset, "size": self.size}

    def overlaps(self, other: "Extent") -> bool:
        """Say whether the two share a block of an SSD."""
        return (
            self.offset < other.end
            and other.offset < self.end
            and isinstance(self.device, SsdDevice)
            and self.device == other.device
        )

    def part(self, start: int, end: int) -> Self:
        return self.model_copy(update={"offset": start, "size": end - start})

    def without(self, others: Iterable["Extent"]) -> Iterator[Self]:
        """Yield the parts that none of the others covers."""
        start = self.offset
        for other in sorted(filter(self.overlaps, others), key=lambda each: each.offset):
            if start < other.offset:
                yield self.part(start, other.offset)
            start = max(start, other.end)
        if start < self.end:
            yield self.part(start, self.end)


class Identity(NamedTuple):
    """While these stay the same, it is the same disk to a host."""

    uuid: UUID
    nguid: str
    eui64: str | None
    device: str
    offset: int
    block_size: int


class Slice(Extent):
    """A volume but for its name."""

    block_size: BlockSize
    uuid: UUID
    nguid: Nguid
    eui64: Eui64 | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.offset % self.block_size or self.size % self.block_size:
            raise ValueError(f"offset and size must be multiples of {self.block_size} bytes")
        check_not_zero(self.uuid.hex)
        return self

    @property
    def first_block(self) -> int:
        return self.offset // self.block_size

    @property
    def blocks(self) -> int:
        return self.size // self.block_size

    @property
    def identity(self) -> Identity:
        where = str(self.device), self.offset, self.block_size
        return Identity(self.uuid, self.nguid, self.eui64, *where)


class _Named(Model):
    name: VolumeName


class RateLimit(Model):
    """For all hosts together."""

    iops: Iops | None = Field(default=None, description="The most commands a second.")
    bandwidth: Bandwidth | None = Field(default=None, description="The most bytes a second.")


class Volume(RateLimit, Slice, _Named):
    @property
    def is_automatic(self) -> bool:
        return is_automatic(self.name)


def is_automatic(name: str) -> bool:
    return name.startswith(AUTOMATIC) and name.removeprefix(AUTOMATIC).isdecimal()


def unused_names(taken: Container[str], stem: str = AUTOMATIC) -> Iterator[str]:
    return (name for number in count(1) if (name := f"{stem}{number}") not in taken)


def new_identifiers(random: Random) -> dict[str, Any]:
    uuid = UUID(bytes=random.randbytes(16), version=4)
    return {"uuid": uuid, "nguid": random.randbytes(16).hex(), "eui64": None}


def spelt(size: int) -> str:
    """Return a size exactly, as the command line takes it."""
    power = max(p for p in range(len(UNITS) + 1) if not size % 1024**p) if size else 0
    return f"{size >> 10 * power}{UNITS[power - 1] if power else ''}"
