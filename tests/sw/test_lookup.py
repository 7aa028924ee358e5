"""Placing connections in the hardware's hash table."""

import struct

from nvbridge.net.lookup import LookupTable, slots_for


def test_every_key_stays_findable_while_the_table_fills_and_empties():
    hardware, live = {}, set()

    def findable(key):
        return any(hardware.get(slot) == key for slot in slots_for(key))

    def store(slot, key):
        replaced, hardware[slot] = hardware.get(slot), key
        assert replaced not in live or findable(replaced)

    # Three quarters full, which is more than the card's connections, so that keys have to move.
    table = LookupTable(store)
    keys = [struct.pack("<I12xI12xHHI", 2 + n % 50, 1, 32768 + 7 * n, 4420, 0) for n in range(1536)]
    for key in keys:
        assert table.has_room(key)
        table.insert(key)
        live.add(key)
    assert all(map(findable, keys))
    for key in keys:
        live.remove(key)
        table.remove(key)
    assert not any(hardware.values())
