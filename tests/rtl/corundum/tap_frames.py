"""Frames on a Corundum tap, as the items {user, last, keep, data} of a stream."""

import random
from typing import NamedTuple

from sv_types import package

BEAT = package("net_pkg").mac_beat_t
BEAT_BYTES = 64
BAD = 1  # In user.
NIC_TAG = 1 << 16  # In a sent frame's user: the top bit of the tag.


class Frame(NamedTuple):
    data: bytes
    user: int = 0  # That of the last beat.

    def items(self):
        """Return the beats. Only the last is marked bad, as a MAC learns of errors late."""
        starts = range(0, len(self.data), BEAT_BYTES)
        for at in starts:
            data, last = self.data[at : at + BEAT_BYTES], at == starts[-1]
            beat = BEAT.pack(
                last=last, keep=~(-1 << len(data)), data=int.from_bytes(data, "little")
            )
            yield (self.user if last else self.user & ~BAD) << BEAT.width | beat


class Joined:
    """Two ports as the one signal {user, beat}."""

    def __init__(self, user, beat):
        self._user, self._beat = user, beat

    @property
    def value(self):
        return int(self._user.value) << BEAT.width | int(self._beat.value)

    @value.setter
    def value(self, item):
        self._user.value, self._beat.value = divmod(item, 1 << BEAT.width)


def frames_of(items):
    """Return the frames that the items make up, which must end with a frame."""
    frames, data = [], b""
    for item in items:
        beat = BEAT.unpack(item)
        data += beat.data.to_bytes(BEAT_BYTES, "little")[: beat.keep.bit_count()]
        if beat.last:
            frames.append(Frame(data, item >> BEAT.width))
            data = b""
    assert not data, "a frame has no end"
    return frames


async def next_frame(monitor):
    items = [await monitor.recv()]
    while not BEAT.unpack(items[-1]).last:
        items.append(await monitor.recv())
    return frames_of(items)[0]


def received(header, size):
    """Return a good frame with random contents and a time stamp."""
    return Frame(header + random.randbytes(size - len(header)), random.getrandbits(96) << 1)


def from_nic(size):
    return Frame(random.randbytes(size), NIC_TAG | random.getrandbits(15) << 1)
