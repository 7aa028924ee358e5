"""Bytes to and from the beats and chunks that carry them."""

import random

BEAT = 64


def to_chunks(data):
    """Cut bytes into chunks at random lanes, with noise in the other lanes."""
    chunks = []
    while data:
        lane = random.choice([0, 0, random.randrange(BEAT)])
        part, data = data[: BEAT - lane], data[BEAT - lane :]
        beat = random.randbytes(lane) + part + random.randbytes(BEAT - lane - len(part))
        word = int.from_bytes(beat, "little")
        chunks.append({"last": not data, "lane": lane, "count": len(part), "data": word})
    return chunks


def chunk_bytes(chunk):
    assert 0 < chunk.count <= BEAT - chunk.lane
    return chunk.data.to_bytes(BEAT, "little")[chunk.lane : chunk.lane + chunk.count]


def to_beats(frame):
    """Return a frame as frame_beat_t items, with noise after its end."""
    padded = frame + random.randbytes(-len(frame) % BEAT)
    return [
        {"last": at + BEAT == len(padded), "data": int.from_bytes(padded[at : at + BEAT], "little")}
        for at in range(0, len(padded), BEAT)
    ]


def word_sum(data):
    """Return the ones-complement sum of 16-bit words, first byte lowest, modulo 0xFFFF."""
    return int.from_bytes(data, "little") % 0xFFFF
