"""Percentiles from the counts of a latency histogram."""

from collections.abc import Sequence

SHARES = {"p50_us": 0.5, "p99_us": 0.99, "p99_9_us": 0.999}


def percentile(counts: Sequence[int], bounds_us: Sequence[int], share: float) -> float | None:
    """Take each bucket's commands as evenly spread. Those of the last lie at its lower bound."""
    rank, low = share * sum(counts), 0
    if not rank:
        return None
    for count, high in zip(counts, bounds_us, strict=False):
        if rank <= count:
            return low + (high - low) * rank / count
        rank, low = rank - count, high
    return low


def percentiles(counts: Sequence[int], bounds_us: Sequence[int]) -> dict[str, float | None]:
    return {name: percentile(counts, bounds_us, share) for name, share in SHARES.items()}
