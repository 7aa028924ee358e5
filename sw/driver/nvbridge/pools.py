"""What the card and the daemon lend to commands and connections, and how much of it is back."""

from typing import Any

from .nvmf.fabric import Fabric
from .registers import Registers

_FREE_COUNTS = ("read_pages", "write_pages", "daemon_read_pages", "daemon_write_pages", "tags")


class Pools:
    """Create it while nothing is connected: what is free then counts as at rest."""

    def __init__(self, card: Registers, fabric: Fabric) -> None:
        self._target, self._fabric = card.target, fabric
        self._entries = card.target.capacity.read().entries
        self._connections = card.mgmt.connections.read()
        self._at_rest = self._free()

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"pool": pool, "held_by": holder, "free": free, "at_rest": self._at_rest[holder][pool]}
            for holder, pools in self._free().items()
            for pool, free in pools.items()
        ]

    def _free(self) -> dict[str, dict[str, int]]:
        target, fabric = self._target, self._fabric
        return {
            "commands": {name: getattr(target, name).read().free for name in _FREE_COUNTS}
            | {"entries": self._entries - target.entries.read().used},
            "hosts": {
                "connections": self._connections - len(list(fabric.connections())),
                "grantable_queues": fabric.pool.connections,
                "grantable_entries": fabric.pool.entries,
            },
        }
