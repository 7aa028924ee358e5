"""From the device that a request names to the volume that its new namespace gets."""

from random import Random
from uuid import UUID

from pydantic import Field

from ..base.errors import ExistsError, InvalidError, NoSpaceError, NotFoundError
from .disks import Disks
from .ledger import Erasure, Hosts
from .model import Config
from .ownership import Handover, Proposal, listed
from .placement import with_volume
from .volumes import (
    IDENTIFIERS,
    Extent,
    Slice,
    SsdDevice,
    Volume,
    new_identifiers,
    spelt,
    unused_names,
)


class SliceRequest(Handover):
    """A new namespace of the subsystem `nqn`. What is left out is chosen, and then kept."""

    device: str = Field(description="A volume, `ssdN`, a serial number, or `null`.")
    nqn: str
    offset: int = 0
    size: int | None = Field(default=None, description="By default, up to the end.")
    read_only: bool = False
    shared: bool = Field(default=False, description="Let it overlap other namespaces.")
    nsid: int | None = None
    uuid: UUID | None = None
    nguid: str | None = None
    eui64: str | None = None


def wanted_slice(config: Config, request: SliceRequest, disks: Disks, random: Random) -> Slice:
    """Return the blocks that a request names, with its identifiers or new ones."""
    if volume := config.volume(request.device):
        if request.offset or request.size not in (None, volume.size):
            raise InvalidError(f"volume {volume.name} is mapped whole; see `volume_resize`")
        blocks = volume.place | {"block_size": volume.block_size}
    elif not disks.find(request.device):
        raise NotFoundError(
            f"there is no SSD {request.device!r}, and no volume of that name; "
            "see `ssd_list` and `volume_list`"
        )
    else:
        disk, offset = disks.working(request.device), request.offset
        size = disk.size - offset if request.size is None else request.size
        if offset >= disk.size or offset + size > disk.size:
            raise NoSpaceError(f"the slice passes the end of {disk.name}, at {disk.size} bytes")
        blocks = {"device": disk.device, "offset": offset, "size": size}
        blocks["block_size"] = disk.block_size
    chosen = {
        "uuid": request.uuid,
        "nguid": _plain_hex(request.nguid),
        "eui64": _plain_hex(request.eui64),
    }
    return Slice(**blocks, **new_identifiers(random) | {k: v for k, v in chosen.items() if v})


def provide(
    config: Config, request: SliceRequest, wanted: Slice, hosts: Hosts
) -> tuple[Config, str]:
    """Return a configuration with an unmapped volume on these blocks, and that volume's name.

    One that is there already keeps its identifiers, unless it is erased and so is another disk.
    """
    mapped = config.mapping_of(request.device)
    if mapped and not request.shared:
        raise ExistsError(f"volume {request.device} is {mapped} already")
    old = None if mapped else config.volume(request.device) or unmapped_twin(config, wanted, hosts)
    if not old:
        name = next(unused_names({each.name for each in config.volumes}))
        return with_volume(config, Volume(name=name, **dict(wanted))), name
    fields = (name for name in IDENTIFIERS if request.erase or getattr(request, name))
    return with_volume(config, old.replace(**{x: getattr(wanted, x) for x in fields})), old.name


def unmapped_twin(config: Config, blocks: Slice, hosts: Hosts = None) -> Volume | None:
    """Return an unmapped volume on just these blocks; of several, one that these hosts have had."""
    mapped = {each.volume.name for each in config.mappings()}
    twins = [
        each
        for each in config.volumes
        if each.overlaps(blocks) and each.name not in mapped
        if (each.place, each.block_size) == (blocks.place, blocks.block_size)
    ]
    theirs = {e.volume for e in config.ledger.served if {*(e.hosts or ())} & {*(hosts or ())}}
    return max(twins, key=lambda each: each.uuid in theirs, default=None)


def adding(config: Config, request: SliceRequest, blocks: Extent) -> Proposal:
    """Here, `erase` means all of the new namespace, whoever has had it."""
    erases = request.erase and isinstance(blocks.device, SsdDevice)
    return Proposal(config, request, erasures=(Erasure(**blocks.place),) if erases else ())


def check_blocks_free(config: Config, blocks: Extent, hosts: Hosts, disks: Disks) -> None:
    """Refuse a newcomer that overlaps without asking, unless it returns beside shared ones."""
    others = [each for each in config.mappings() if each.volume.overlaps(blocks)]
    if not others or (all(x.namespace.shared for x in others) and _returns(config, blocks, hosts)):
        return
    disk = disks.of(blocks.device)
    gaps = sorted(disk.gaps(config.volumes), key=lambda gap: gap.size) if disk else []
    free = f"Nothing is free on {disks.name_of(blocks.device)}"
    if gap := next((each for each in gaps if each.size >= blocks.size), gaps[-1] if gaps else None):
        size = spelt(min(gap.size, blocks.size))
        free = f"`map {disks.name_of(gap.device)} offset={spelt(gap.offset)} size={size}` is free"
    audiences = [each.audience for each in others]
    exposed = None if None in audiences else tuple(sorted({x for a in audiences for x in a or ()}))
    raise ExistsError(
        f"the blocks overlap {listed(tuple(map(str, others)))}. {free}. "
        f"`shared` would open the data of {listed(exposed)} to "
        f"{listed(hosts) if hosts != () else 'the new namespace'}"
    )


def _returns(config: Config, blocks: Extent, hosts: Hosts) -> bool:
    mapped = {each.volume.uuid for each in config.mappings()}
    earlier = (e for e in config.ledger.served if e.volume not in mapped and e.hosts != ())
    theirs = (e for e in earlier if e.hosts == hosts or (hosts and {*hosts} <= {*(e.hosts or ())}))
    return not any(blocks.without(theirs))


def _plain_hex(identifier: str | None) -> str | None:
    return identifier and identifier.lower().replace("-", "").replace(":", "")
