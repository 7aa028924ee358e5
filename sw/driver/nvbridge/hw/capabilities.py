"""What a bitstream was built with. An access to a block that it lacks fails."""

from typing import get_args

from ..config.fields import TransportName
from .registers import Registers

_BLOCKS: dict[TransportName, tuple[str, ...]] = {
    "tcp": ("tcp", "nvme_tcp"),
    "roce": ("roce", "nvme_rdma"),
    "iwarp": ("tcp", "iwarp", "nvme_rdma"),
}


def transports_of(card: Registers) -> tuple[TransportName, ...]:
    built = card.mgmt.transports.read()
    return tuple(name for name in get_args(TransportName) if getattr(built, name))


def absent_blocks(card: Registers) -> set[str]:
    """Return the names of the register blocks that the bitstream lacks."""
    present = {block for name in transports_of(card) for block in _BLOCKS[name]}
    return {block for blocks in _BLOCKS.values() for block in blocks} - present
