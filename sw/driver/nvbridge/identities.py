"""Serial numbers and identifiers that a request or a file leaves open."""

from dataclasses import dataclass
from random import Random
from uuid import UUID

from .config import Config, Device
from .mapping import new_port


@dataclass(frozen=True)
class Identities:
    """What `previous` has for the same thing is kept, and the rest is generated.

    Other blocks are another thing: a host must never take them for the disk that it knew.
    """

    previous: Config
    random: Random

    def mac(self, port: int) -> str:
        return (self.previous.port(port) or new_port(port, self.random)).mac

    def serial(self, nqn: str) -> str:
        subsystem = self.previous.subsystem(nqn)
        return subsystem.serial if subsystem else self.random.randbytes(8).hex()

    def bdev(self, name: str, device: Device, offset: int) -> UUID:
        bdev = self.previous.bdev(name)
        return (
            bdev.uuid if bdev and (bdev.device, bdev.offset) == (device, offset) else self._uuid()
        )

    def namespace(
        self, nqn: str, nsid: int, device: Device, offset: int, new_uuid: UUID | None = None
    ) -> tuple[UUID, str]:
        """Return a UUID and an NGUID."""
        subsystem = self.previous.subsystem(nqn)
        for each in subsystem.namespaces if subsystem else ():
            if (each.nsid, each.device, each.offset) == (nsid, device, offset):
                return each.uuid, each.nguid
        uuid = new_uuid or self._uuid()
        return uuid, uuid.hex

    def _uuid(self) -> UUID:
        return UUID(bytes=self.random.randbytes(16), version=4)
