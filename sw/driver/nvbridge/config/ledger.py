"""What has happened to the SSDs' blocks and to the configuration, and which cards have been seen.

It is stored in the configuration's file, so that both change in one step. Only the daemon changes
it: a restore, a clear or an undo replaces the settings around it.
"""

from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

from pydantic import Field, model_validator

from .fields import Model, Name, check_unique, placed
from .seats import Seats
from .volumes import Device, Extent, Volume

Hosts = tuple[Name, ...] | None  # None: any host.
NO_VOLUME = UUID(int=0)


class Served(Extent):
    """Blocks that may hold data of the hosts that last had them."""

    volume: UUID
    hosts: Hosts


class Erasure(Extent):
    """Blocks that nobody may have until they are zeros."""

    done: Annotated[int, Field(ge=0)] = 0  # From its start, and flushed.
    grows: tuple[UUID, ...] = ()  # These volumes are served up to here meanwhile.
    change: int = 0  # The one that asked for it.
    cancelled: bool = False  # It only waits for the SSD's last command.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.done >= self.size:
            raise ValueError("an erasure that is done is not listed")
        return self

    def undone(self) -> Served:
        """Return the rest as blocks that no host may have, since they may hold anybody's data."""
        return Served(
            **self.part(self.offset + self.done, self.end).place, volume=NO_VOLUME, hosts=()
        )


class Change(Model):
    """The configuration from before it is in the history, under its ID."""

    id: int
    time: datetime
    what: str


class Ledger(Model):
    served: tuple[Served, ...] = ()
    erasing: tuple[Erasure, ...] = ()
    changes: tuple[Change, ...] = ()  # Oldest first.
    cores: Seats = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_unique("erasure", placed("erasing", (Extent(**each.place) for each in self.erasing)))
        check_unique("the", ((at, str(x)) for at, x in placed("cores", self.cores) if x))
        return self

    @property
    def next_change(self) -> int:
        return self.changes[-1].id + 1 if self.changes else 1

    def has_served(self, extent: Extent) -> bool:
        return any(map(extent.overlaps, self.served))

    def usable_part(self, volume: Volume) -> Volume | None:
        """Return as much of a volume as hosts may have now."""
        end = volume.end
        for erasure in filter(volume.overlaps, self.erasing):
            if volume.uuid not in erasure.grows or erasure.offset <= volume.offset:
                return None
            end = min(end, erasure.offset)
        return volume if end == volume.end else volume.part(volume.offset, end)

    def wiping(self, device: Device) -> Self:
        """No volume can count on these blocks now. They keep their hosts, since a wipe can fail."""
        served = (x.replace(volume=NO_VOLUME) if x.device == device else x for x in self.served)
        return self.replace(served=tuple(dict.fromkeys(served)))

    def for_backup(self) -> Self:
        """A file can be restored long after, so it must start no erasure."""
        served = [part for each in self.served for part in each.without(self.erasing)]
        served += [each.undone() for each in self.erasing]
        return self.replace(served=served, erasing=(), changes=())
