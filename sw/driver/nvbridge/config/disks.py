"""The devices that volumes can lie on, as they were at one moment."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import Field

from ..base.errors import BridgeError, NotFoundError
from .fields import Result
from .volumes import Device, Extent, NullDevice, SsdDevice


class SsdFacts(Result):
    """What an SSD and its slot say of it."""

    name: str = Field(description="`ssdN`, by its slot.")
    serial: str
    model: str
    firmware: str
    size: int
    block_size: int
    pcie: str = Field(description="Its root port and its address there.")
    link: str
    problem: str | None = Field(description="Why it cannot be used.")
    resets: int


@dataclass(frozen=True)
class Disk:
    name: str
    device: Device
    size: int
    block_size: int
    problem: str | None = None

    def gaps(self, taken: Iterable[Extent]) -> Iterator[Extent]:
        """Yield the runs of whole blocks that nothing in `taken` covers."""
        for gap in Extent(device=self.device, size=self.size).without(taken) if self.size else ():
            start, end = gap.offset + -gap.offset % self.block_size, gap.end
            if start < (end := end - end % self.block_size):
                yield gap.part(start, end)


NULL_DISK = Disk("null", NullDevice(), size=1 << 40, block_size=512)


class Disks:
    def __init__(self, ssds: Iterable[Disk]) -> None:
        # An SSD that has moved leaves its serial number behind in its old slot.
        self._all = sorted([*ssds, NULL_DISK], key=lambda disk: bool(disk.problem))

    @classmethod
    def described(cls, ssds: Iterable[SsdFacts]) -> "Disks":
        return cls(
            Disk(x.name, SsdDevice(serial=x.serial or x.name), x.size, x.block_size, x.problem)
            for x in ssds
        )

    def find(self, name: str) -> Disk | None:
        """Return the device with this name or serial number, whether or not it works."""
        return next((disk for disk in self._all if name in (disk.name, str(disk.device))), None)

    def working(self, name: str) -> Disk:
        if (disk := self.find(name)) is None:
            raise NotFoundError(f"there is no SSD {name!r}; see `ssd_list`")
        if disk.problem:
            raise BridgeError(f"{disk.name} cannot be used: {disk.problem}")
        return disk

    def of(self, device: Device) -> Disk | None:
        """Return a device, unless it is missing or has failed."""
        return next((d for d in self._all if d.device == device and not d.problem), None)

    def name_of(self, device: Device) -> str:
        """Return what `working` takes; for an SSD that is missing, its serial number."""
        disk = self.of(device)
        return disk.name if disk else str(device)
