"""What a bitstream was built with. An access to a block that it lacks fails."""

from typing import NamedTuple, Self, get_args

from ..base.errors import CardError
from ..config.fields import TransportName
from ..config.seats import CardCore
from .bus import ALL_ONES, AllOnesError
from .registers import MAGIC, VERSION_MAJOR, VERSION_MINOR, Registers
from .registers.mgmt import Mgmt

PORTS_PER_CORE = 2  # Ethernet ports are numbered across the cores.

_BLOCKS: dict[TransportName, tuple[str, ...]] = {
    "tcp": ("tcp", "nvme_tcp"),
    "roce": ("roce", "nvme_rdma"),
    "iwarp": ("tcp", "iwarp", "nvme_rdma"),
}


class Build(NamedTuple):
    """What all cores of a bridge must have in common."""

    transports: tuple[TransportName, ...]
    tls: bool
    ssds: int
    namespaces: int
    connections: int
    max_transfer_bytes: int
    max_queue_depth: int

    @classmethod
    def of(cls, card: Registers) -> Self:
        sizes = (getattr(card.mgmt, name).read() for name in cls._fields[2:])
        return cls(transports_of(card), has_tls(card), *sizes)


def local_port(port: int) -> int:
    """Return the number that a port has inside its own core."""
    return port % PORTS_PER_CORE


def check_identity(mgmt: Mgmt) -> None:
    """Raise a CardError unless this driver knows the card's"""
    if (magic := mgmt.magic.read()) == ALL_ONES:
        raise AllOnesError
    if magic != MAGIC:
        raise CardError(
            f"this is not a bridge: its first register reads {magic:#010x}; "
            "program the card with the bridge's bitstream"
        )
    version = mgmt.version.read()
    if version.major != VERSION_MAJOR or version.minor < VERSION_MINOR:
        raise CardError(
            f"the card has registers of version {version.major}.{version.minor}, and this "
            f"driver needs {VERSION_MAJOR}.{VERSION_MINOR}; "
            "use a bitstream and an nvmeof-bridge package of the same release "
            "(`bridgectl program` loads a bitstream)"
        )


def card_core_of(mgmt: Mgmt) -> CardCore | None:
    """Return which core of which card this is, unless the design cannot tell."""
    number = int.from_bytes(mgmt.card_id.read(), "little")
    if not number:
        return None
    return CardCore(card_id=f"{number:024x}", core_on_card=mgmt.core_on_card.read())


def transports_of(card: Registers) -> tuple[TransportName, ...]:
    built = card.mgmt.transports.read()
    return tuple(name for name in get_args(TransportName) if getattr(built, name))


def has_tls(card: Registers) -> bool:
    return bool(card.mgmt.transports.read().tls)


def absent_blocks(card: Registers) -> set[str]:
    """Return the names of the register blocks that the bitstream lacks."""
    present = {block for name in transports_of(card) for block in _BLOCKS[name]}
    absent = {block for blocks in _BLOCKS.values() for block in blocks} - present
    return absent if has_tls(card) else absent | {"tls"}
