"""SPDK's logical volumes: a store is a claimed SSD, and a logical volume a named volume."""

from random import Random
from uuid import UUID, uuid5

from ...base.errors import ExistsError, InvalidError, NotFoundError
from ...config import placement
from ...config.disks import Disk, Disks
from ...config.model import Config
from ...config.ownership import Proposal
from ...config.volumes import Device, SsdDevice, Volume
from . import params

_STORES = UUID("6f0c1d52-8a4b-4c39-9d57-0b7e3a5e21c4")


def store_uuid(device: Device) -> str:
    return str(uuid5(_STORES, str(device)))


def stores(config: Config, disks: Disks, request: params.StoreFilter) -> list[Disk]:
    if request.uuid and request.lvs_name:
        raise InvalidError("give either uuid or lvs_name")
    found = list(filter(None, (disks.of(SsdDevice(serial=each)) for each in config.claimed)))
    if not (wanted := request.uuid or request.lvs_name):
        return found
    for disk in found:
        if wanted in (disk.name, str(disk.device), store_uuid(disk.device)):
            return [disk]
    raise NotFoundError(f"there is no store {wanted!r}; `ssd_claim` makes a working SSD one")


def volumes(config: Config) -> list[Volume]:
    """A volume that has a bdev is known by that."""
    taken = {name for each in config.bdevs for name in (each.name, each.volume)}
    named = (x for x in config.volumes if not x.is_automatic and x.name not in taken)
    return [each for each in named if isinstance(each.device, SsdDevice)]


def aliases(volume: Volume) -> list[str]:
    return [f"{volume.device}/{volume.name}", str(volume.uuid)]


def named(config: Config, name: str) -> Volume | None:
    return next((x for x in volumes(config) if name in (x.name, *aliases(x))), None)


def check_none_hidden(old: Config, new: Config) -> None:
    """A client that names its logical volume must not get another bdev."""
    added = {each.name for each in new.bdevs} - {each.name for each in old.bdevs}
    if added and (taken := added & {each.name for each in volumes(old)}):
        raise ExistsError(f"logical volume {min(taken)} exists already")


def create(config: Config, request: params.CreateLvol, disks: Disks, random: Random) -> Proposal:
    if not (request.uuid or request.lvs_name):
        raise InvalidError("name the store by uuid or lvs_name")
    if config.bdev(request.lvol_name):
        raise ExistsError(f"bdev {request.lvol_name} exists already")
    (disk,) = stores(config, disks, request)
    new = placement.NewVolume(name=request.lvol_name, size=request.whole_bytes, ssd=disk.name)
    return placement.create(config, new, disks, random)


def resize(config: Config, request: params.ResizeLvol, disks: Disks) -> Proposal:
    change = placement.Resizing(name=find(config, request.name).name, size=request.whole_bytes)
    return placement.resize(config, change, disks)


def delete(config: Config, request: params.Named) -> Proposal:
    """Its namespace goes with it, as in SPDK."""
    removal = placement.VolumeRemoval(name=find(config, request.name).name, force=True)
    return placement.delete(config, removal)


def find(config: Config, name: str) -> Volume:
    if (volume := named(config, name)) is None:
        raise NotFoundError(f"there is no logical volume {name!r}; see bdev_get_bdevs")
    return volume
