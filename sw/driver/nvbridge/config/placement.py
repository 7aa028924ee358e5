"""What `volume` and `ssd claim` and `replace` do to a configuration. Nothing here touches the card.

Blocks are free if no volume covers them. Those of a claimed SSD may be erased and given out.
"""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Annotated
from uuid import uuid5

from pydantic import Field

from ..base.errors import (
    BridgeError,
    BusyError,
    ExistsError,
    InvalidError,
    NoSpaceError,
    NotFoundError,
)
from .disks import Disk, Disks
from .fields import Model
from .ledger import Erasure
from .model import MAX_VOLUMES, Config
from .ownership import Handover, Proposal
from .volumes import (
    IDENTIFIERS,
    Device,
    Extent,
    RateLimit,
    SsdDevice,
    Volume,
    VolumeName,
    is_automatic,
    new_identifiers,
    spelt,
)

ALIGNMENT = 1 << 20  # Where there is room for it, as partitions have.

Size = Annotated[int, Field(gt=0)]


class SsdName(Model):
    ssd: str = Field(description="`ssdN`, or a serial number.")


class SsdReplacement(Model):
    old: str
    new: str
    force: bool = Field(default=False, description="Even if the old one works.")


class NewVolume(RateLimit):
    name: VolumeName
    size: Size
    ssd: str | None = Field(default=None, description="By default, the claimed SSD with most room.")


class Resizing(Model):
    name: str
    size: Size
    force: bool = Field(default=False, description="Even if it shrinks.")


class VolumeRemoval(Model):
    name: str
    force: bool = Field(default=False, description="With its namespace and bdevs.")
    erase: bool = Field(default=False, description="Zero its blocks now.")


def find(config: Config, name: str) -> Volume:
    if (volume := config.volume(name)) is None:
        raise NotFoundError(f"there is no volume {name!r}; see `volume_list`")
    return volume


def with_volume(config: Config, volume: Volume) -> Config:
    """Add or change a volume. An unused one that has one of its identifiers gets others."""
    if len(config.volumes) == MAX_VOLUMES and not config.volume(volume.name):
        raise NoSpaceError(f"there are {MAX_VOLUMES} volumes; remove one with `volume_del`")
    for other in config.volumes:
        clashes = (
            x for x in IDENTIFIERS if getattr(volume, x) and getattr(other, x) == getattr(volume, x)
        )
        if other.name != volume.name and any(clashes) and other.name not in config.volumes_in_use():
            uuid = uuid5(other.uuid, other.name)
            config = config.with_volume(other.replace(uuid=uuid, nguid=uuid.hex, eui64=None))
    return config.with_volume(volume)


def device_named(config: Config, name: str, disks: Disks) -> Device:
    """Return a device that need not work. An SSD that is missing goes by its serial number."""
    known = {str(each.device) for each in (*config.volumes, *config.ledger.erasing)}
    known.update(config.claimed)
    if disk := disks.find(name):
        return disk.device
    return SsdDevice(serial=name) if name in known else disks.working(name).device


def claim(config: Config, request: SsdName, disks: Disks) -> Config:
    serial = str(_ssd(request.ssd, disks).device)
    return config.replace(claimed=sorted({*config.claimed, serial}))


def unclaim(config: Config, request: SsdName, disks: Disks) -> Proposal:
    """It also stops the erasing of blocks that are in no volume."""
    device = device_named(config, request.ssd, disks)
    pending = (each for each in config.ledger.erasing if each.device == device)
    cancels = tuple(each for each in pending if not any(map(each.overlaps, config.volumes)))
    if str(device) not in config.claimed and not cancels:
        raise NotFoundError(f"{request.ssd} is not claimed")
    claimed = [each for each in config.claimed if each != str(device)]
    return Proposal(config.replace(claimed=claimed), cancels=cancels)


def create(config: Config, request: NewVolume, disks: Disks, random: Random) -> Proposal:
    name, size = request.name, request.size
    if config.volume(name):
        raise ExistsError(f"volume {name} exists already")
    if is_automatic(name) or disks.find(name):
        raise ExistsError(
            f"{name} is a serial number or one of the bridge's own names; use another"
        )
    usable = _candidates(config, request, disks)
    gaps = [(gap, disk) for disk in usable for gap in disk.gaps(config.volumes)]
    if (largest := max((gap.size for gap, _ in gaps), default=0)) < size:
        where = usable[0].name if request.ssd else "the claimed SSDs"
        raise NoSpaceError(f"there is no room for {spelt(size)} on {where}; {_fitting(largest)}")
    gap, disk = max(gaps, key=lambda each: each[0].size)
    volume = Volume(
        name=name,
        **_place_in(gap, size).place,
        block_size=disk.block_size,
        iops=request.iops,
        bandwidth=request.bandwidth,
        **new_identifiers(random),
    )
    return Proposal(with_volume(config, volume), erasures=(Erasure(**volume.place),))


def resize(config: Config, request: Resizing, disks: Disks) -> Proposal:
    """Namespaces that share just this volume's blocks keep its size."""
    old = find(config, request.name)
    if request.size % old.block_size:
        raise InvalidError(f"the size must be a multiple of {old.block_size} bytes")
    new, erasures = old.replace(size=request.size), []
    if new.size > old.size and isinstance(old.device, SsdDevice):
        if (disk := disks.of(old.device)) is None:
            raise NotFoundError(f"SSD {old.device} is missing")
        _require_claim(config, disk)
        room = next((g.size for g in disk.gaps(config.volumes) if g.offset == old.end), 0)
        if new.size > old.size + room:
            beyond = Extent(device=old.device, offset=old.end + room, size=disk.block_size)
            limit = next(
                (f"volume {each.name}" for each in config.volumes if each.overlaps(beyond)),
                f"the end of {disk.name}",
            )
            raise NoSpaceError(f"{old.name} would grow into {limit}; {_fitting(old.size + room)}")
        erasures.append(Erasure(**new.part(old.end, new.end).place))
    for each in config.volumes:
        is_twin = each.overlaps(old) and each.place == old.place and config.mapping_of(each.name)
        if each is old or is_twin:
            config = config.with_volume(each.replace(size=new.size))
    return Proposal(config, may_shrink=request.force, erasures=tuple(erasures))


def delete(config: Config, request: VolumeRemoval) -> Proposal:
    volume = find(config, request.name)
    users = [f"bdev {each.name}" for each in config.bdevs if each.volume == volume.name]
    if (user := config.mapping_of(volume.name) or next(iter(users), None)) and not request.force:
        raise BusyError(f"{volume.name} is {user}; remove that first, or give `force`")
    others = [each for each in config.volumes if each is not volume]
    new = config.replace(
        volumes=others,
        bdevs=[each for each in config.bdevs if each.volume != volume.name],
        subsystems=[
            each.replace(namespaces=[ns for ns in each.namespaces if ns.volume != volume.name])
            for each in config.subsystems
        ],
    )
    if request.erase and isinstance(volume.device, SsdDevice):
        if sharer := next(filter(volume.overlaps, others), None):
            raise BusyError(
                f"{volume.name} shares blocks with volume {sharer.name}, which `erase` would "
                "destroy; remove that one first, without `erase`"
            )
        return Proposal(new, Handover(erase=True), erasures=(Erasure(**volume.place),))
    return Proposal(new, losses=(f"the data of volume {volume.name}",))


def replace_ssd(config: Config, request: SsdReplacement, disks: Disks, random: Random) -> Proposal:
    """Volumes that share blocks move together, and all keep their offsets if those are free."""
    old, disk = device_named(config, request.old, disks), _ssd(request.new, disks)
    moving = [each for each in config.volumes if each.device == old]
    if old == disk.device:
        raise InvalidError(
            f"both are {disk.name}; name an SSD that has left its slot by its serial number, "
            "as in `volume_list`"
        )
    if not moving or not isinstance(old, SsdDevice):
        raise NotFoundError(f"{request.old} is no SSD with volumes; see `volume_list`")
    if disks.of(old) and not request.force:
        raise BridgeError(
            f"{request.old} works, and its data would not be copied; `force` replaces it anyway"
        )
    _require_claim(config, disk)
    moved, erasures = {}, []
    runs = list(_runs(moving))
    for run, home in zip(runs, _homes(runs, disk, config.volumes), strict=True):
        erasures.append(Erasure(**home.place))
        for volume in filter(run.overlaps, moving):
            start = home.offset + volume.offset - run.offset
            if start % disk.block_size or volume.size % disk.block_size:
                raise BridgeError(
                    f"volume {volume.name} is not whole blocks of {disk.block_size} bytes, "
                    f"as {disk.name} has"
                )
            where = {"device": disk.device, "offset": start, "block_size": disk.block_size}
            moved[volume.name] = volume.replace(**where, **new_identifiers(random))
    new = config.replace(
        claimed=[each for each in config.claimed if each != old.serial],
        volumes=[moved.get(each.name, each) for each in config.volumes],
        bdevs=[
            b.replace(uuid=moved[b.volume].uuid) if b.volume in moved else b for b in config.bdevs
        ],
    )
    losses = tuple(f"the data of volume {name}, which stays on {old}" for name in moved)
    return Proposal(new, erasures=tuple(erasures), losses=losses)


def _ssd(name: str, disks: Disks) -> Disk:
    disk = disks.working(name)
    if not isinstance(disk.device, SsdDevice):
        raise InvalidError(f"{name} is not an SSD")
    return disk


def _require_claim(config: Config, disk: Disk) -> None:
    if str(disk.device) not in config.claimed:
        raise BridgeError(
            f"{disk.name} is not claimed; `ssd_claim {disk.name}` lets the bridge "
            "erase its free blocks and give them to volumes"
        )


def _candidates(config: Config, request: NewVolume, disks: Disks) -> list[Disk]:
    if request.ssd:
        claimed = [_ssd(request.ssd, disks)]
        _require_claim(config, claimed[0])
    else:
        claimed = list(filter(None, (disks.of(SsdDevice(serial=each)) for each in config.claimed)))
    if not claimed:
        raise NoSpaceError(
            "no working SSD is claimed; `ssd_claim ssdN` lets the bridge erase "
            "one's free blocks and give them to volumes"
        )
    if usable := [disk for disk in claimed if not request.size % disk.block_size]:
        return usable
    raise InvalidError(f"the size must be a multiple of {min(d.block_size for d in claimed)} bytes")


def _fitting(size: int) -> str:
    return f"the largest size that fits is {spelt(size)}" if size else "nothing is free there"


def _place_in(gap: Extent, size: int) -> Extent:
    """Leave the volume before the gap about half of what is spare, so that both can grow.

    That part is a multiple of the new size, so that as many volumes of that size fit as ever could.
    """
    start = gap.offset + (gap.size // size // 2 * size if gap.offset else 0)
    if (aligned := start + -start % ALIGNMENT) + size <= gap.end and not size % ALIGNMENT:
        start = aligned
    return gap.part(start, start + size)


def _runs(volumes: Iterable[Volume]) -> Iterator[Extent]:
    """Yield the extents that volumes cover, with those that overlap joined."""
    first, *rest = sorted(volumes, key=lambda each: each.offset)
    run = Extent(**first.place)
    for volume in rest:
        if volume.overlaps(run):
            run = run.part(run.offset, max(run.end, volume.end))
        else:
            yield run
            run = Extent(**volume.place)
    yield run


def _homes(runs: list[Extent], disk: Disk, taken: Sequence[Extent]) -> list[Extent]:
    same, gaps = [run.replace(device=disk.device) for run in runs], list(disk.gaps(taken))
    if not any(rest for run in same for rest in run.without(gaps)):
        return same
    homes: dict[Extent, Extent] = {}
    for run in sorted(runs, key=lambda each: -each.size):
        free = list(disk.gaps([*taken, *homes.values()]))
        if not (fitting := [gap for gap in free if gap.size >= run.size]):
            raise NoSpaceError(
                f"the volumes need {spelt(sum(each.size for each in runs))}, and {disk.name} has "
                f"{spelt(sum(each.size for each in gaps))} free; for one of {spelt(run.size)}, "
                f"{_fitting(max((gap.size for gap in free), default=0))}"
            )
        gap = min(fitting, key=lambda each: each.size)
        homes[run] = gap.part(gap.offset, gap.offset + run.size)
    return [homes[run] for run in runs]
