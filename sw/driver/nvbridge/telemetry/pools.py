"""What the card and the daemon lend to commands and connections, and how much of it is back."""

from ..api.measurements import PoolStatus
from ..hw.registers import Registers
from ..hw.registers.target import Target
from ..nvmf.fabric import Fabric

_FREE_COUNTS = ("read_pages", "write_pages", "daemon_read_pages", "daemon_write_pages", "tags")


def free_counts(target: Target) -> dict[str, int]:
    """Return how much of each of the card's pools for commands is free."""
    counts = {name: getattr(target, name).read().free for name in _FREE_COUNTS}
    return counts | {"entries": target.capacity.read().entries - target.entries.read().used}


class Pools:
    """Create it before the fabric has queues. `at_rest` is `free_counts` after the card's reset."""

    def __init__(
        self, card: Registers, fabric: Fabric, at_rest: dict[str, int] | None = None, core: int = 0
    ) -> None:
        self._target, self._fabric, self._core = card.target, fabric, core
        self._connections = card.mgmt.connections.read()
        self._at_rest = self._free() | ({"commands": at_rest} if at_rest else {})

    def describe(self) -> list[PoolStatus]:
        return [
            PoolStatus(
                core=self._core,
                pool=pool,
                held_by=holder,
                free=free,
                at_rest=self._at_rest[holder][pool],
            )
            for holder, pools in self._free().items()
            for pool, free in pools.items()
        ]

    def _free(self) -> dict[str, dict[str, int]]:
        fabric = self._fabric
        return {
            "commands": free_counts(self._target),
            "hosts": {
                "connections": self._connections - len(list(fabric.connections())),
                "grantable_queues": fabric.capacity.free,
            },
        }
