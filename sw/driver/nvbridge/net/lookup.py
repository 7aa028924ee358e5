"""The hardware's connection lookup table: a cuckoo hash that only the daemon changes."""

import zlib
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from crc32c import crc32c

SLOTS_PER_BANK = 512
MAX_SEARCH = 256  # Slots looked at before the table counts as full.


class Slot(NamedTuple):
    bank: int
    row: int


def slots_for(key: bytes) -> list[Slot]:
    """Return the one slot of each bank where hardware looks for a key."""
    hashes = [crc >> shift for crc in (crc32c(key), zlib.crc32(key)) for shift in (0, 16)]
    return [Slot(bank, value % SLOTS_PER_BANK) for bank, value in enumerate(hashes)]


class LookupTable:
    """Places keys. `store` puts a key in a slot of the hardware, or empties the slot for None."""

    def __init__(self, store: Callable[[Slot, bytes | None], None]) -> None:
        self._store = store
        self._keys: dict[Slot, bytes] = {}

    def has_room(self, key: bytes) -> bool:
        return bool(self._chain(key))

    def insert(self, key: bytes) -> None:
        """Add a key that has room. A key that must move is in its new slot before it leaves."""
        chain = self._chain(key)
        for slot, moved in zip(chain, [*(self._keys[s] for s in chain[1:]), key], strict=True):
            self._keys[slot] = moved
            self._store(slot, moved)

    def adopt(self, key: bytes, slot: Slot) -> None:
        """Note a key that hardware already has."""
        self._keys[slot] = key

    def remove(self, key: bytes) -> None:
        slot = next(slot for slot in slots_for(key) if self._keys.get(slot) == key)
        del self._keys[slot]
        self._store(slot, None)

    def _chain(self, key: bytes) -> list[Slot]:
        """Return an empty slot, one whose key can move there, and so on to a slot of `key`."""
        chains = deque([slot] for slot in slots_for(key))
        seen = {chain[0] for chain in chains}
        while chains and len(seen) < MAX_SEARCH:
            chain = chains.popleft()
            if chain[0] not in self._keys:
                return chain
            for slot in slots_for(self._keys[chain[0]]):
                if slot not in seen:
                    seen.add(slot)
                    chains.append([slot, *chain])
        return []
