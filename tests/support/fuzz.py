"""Seeded damage for the fuzz runs. SEED in the environment picks another run."""

import os

import pytest

SEED = int(os.environ.get("SEED", "1"))
EDGES = (0x00, 0x01, 0x04, 0x7F, 0x80, 0xFF)


def rounds(quick, long):
    """Give a test its `rounds`: few in `make test`, many in `make soak`."""
    sizes = [pytest.param(quick, id="quick"), pytest.param(long, id="long", marks=pytest.mark.soak)]
    return pytest.mark.parametrize("rounds", sizes)


def altered(data, random, head=32):
    """Change a few bytes, most of them in the first `head`, and keep the length."""
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 5)) if data else 0):
        at = random.randrange(min(head, len(data)) if random.random() < 0.8 else len(data))
        near = data[at] + random.choice((-4, -1, 1, 4)), data[at] ^ 1 << random.randrange(8)
        data[at] = random.choice((*near, random.choice(EDGES), random.randrange(256))) % 256
    return bytes(data)


def damaged(data, random, head=32):
    """Alter bytes, or else cut the end off, or drop, repeat or add some."""
    if random.random() < 0.7:
        return altered(data, random, head)
    start, end = sorted(random.randint(0, len(data)) for _ in range(2))
    noise = random.randbytes(random.randint(1, 80))
    return data[:start] + random.choice(
        (b"", data[end:], data[start:end] + data[start:], noise + data[start:])
    )


def one_damaged(messages, random, head=32):
    """Return the messages with one of them damaged."""
    chosen = random.randrange(len(messages))
    return [damaged(m, random, head) if at == chosen else m for at, m in enumerate(messages)]
