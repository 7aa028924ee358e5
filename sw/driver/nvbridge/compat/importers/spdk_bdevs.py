"""The calls in SPDK's file that the bridge does not replay, and what each of them changes."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from ..settings import NO_KEYS, NO_METADATA, OptionalUuid

_LAYERED = "the SSD's blocks are served as they are, without"

# By the start of a method's name. Any other has no bearing on what a host gets.
EFFECTS = {
    "bdev_crypto_": f"{_LAYERED} encryption or decryption",
    "bdev_compress_": f"{_LAYERED} compression or decompression",
    "bdev_opal_": f"{_LAYERED} locking or unlocking",
    "bdev_raid_": f"{_LAYERED} striping or redundancy",
    "bdev_ocf_": f"{_LAYERED} a cache, whose dirty data is not carried over",
    "bdev_ftl_": f"{_LAYERED} that translation of addresses",
    "bdev_zone_block_": f"{_LAYERED} zones",
    "bdev_lvol_": f"{_LAYERED} SPDK's map of clusters",
    "bdev_split_": "each part needs its offset and size in `device`",
    "bdev_delay_": "hosts get no added delay",
    "bdev_error_": "hosts get no injected errors",
    "keyring_": NO_KEYS,
    "nvmf_set_config": (
        "discovery shows a host all listeners of its transport, and no command is passed through"
    ),
    "nvmf_set_crdt": "hosts are told of no delay before a retry",
    "nvmf_publish_mdns_prr": "hosts will not find the bridge by mDNS",
}


def effect_of(method: str) -> str:
    known = (effect for start, effect in EFFECTS.items() if method.startswith(start))
    return next(known, "the bridge has no such method")


def makes_a_bdev(method: str) -> bool:
    return method.startswith("bdev_") and method.endswith("_create")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Traits(BaseModel):
    """What hosts saw of a bdev of a kind that the bridge lacks."""

    name: str | None = None
    read_only: Annotated[bool, Field(validation_alias=AliasChoices("readonly", "read_only"))] = (
        False
    )
    uuid: OptionalUuid = None
    block_size: int = 0
    num_blocks: int = 0
    md_size: int = 0
    bases: Annotated[
        list[str],
        BeforeValidator(_as_list),
        Field(
            validation_alias=AliasChoices(
                "base_bdev_name", "base_bdev", "base_bdevs", "core_bdev_name", "base_name"
            )
        ),
    ] = []

    def differences(self, block_size: int, size: int) -> Iterator[str]:
        if self.block_size not in (0, block_size):
            yield (
                f"its blocks were {self.block_size} bytes and are {block_size}, which a "
                "partition table or file system may not survive"
            )
        if (old := self.num_blocks * self.block_size) not in (0, size):
            yield f"it had {old} bytes and has {size}"
        if self.md_size:
            yield NO_METADATA


class Bdevs:
    def __init__(self) -> None:
        self._traits: dict[str, Traits] = {}

    def add(self, traits: Traits) -> None:
        self._traits |= {str(key): traits for key in (traits.name, traits.uuid) if key}

    def traits(self, name: str) -> Traits:
        return self._traits.get(name) or Traits()

    def is_read_only(self, name: str) -> bool:
        """A bdev cannot be written if one beneath it cannot.

        SPDK calls a part of NAME NAMEpN, and one that injects errors EE_NAME.
        """
        seen, names = set(), [name]
        while names:
            if (name := names.pop()) not in seen:
                seen.add(name)
                whole, _, number = name.rpartition("p")
                is_part = name not in self._traits and number.isdecimal()
                names += [whole] if is_part else self.traits(name).bases
                names.append(name.removeprefix("EE_"))
        return any(self.traits(each).read_only for each in seen)
