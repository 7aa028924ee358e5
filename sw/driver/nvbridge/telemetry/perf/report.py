"""A finished run's rates, from the card's own cycles."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...api.measurements import Latency, Rates, SsdRates
from ...base.timing import CORE_HZ, SECOND
from ...hw.meter import Counts


class Outcome(NamedTuple):
    """What became of one SSD's commands."""

    good: Counts
    failed: Counts


def rates(
    outcomes: Mapping[str, Outcome], cycles: int, command_cycles: int
) -> tuple[Rates, list[SsdRates]]:
    """Return the total, and each SSD's part.

    The generator sums all latencies in cycles. The meter's microseconds only divide that sum among
    the SSDs, because on the virtual card they are the wall clock's.
    """
    seconds = max(cycles, 1) / CORE_HZ
    everything = [counts for outcome in outcomes.values() for counts in outcome]
    timed = any(counts.us for counts in everything)

    def weight(counts: Counts) -> int:
        return counts.us if timed else counts.commands

    us_per_weight = command_cycles * SECOND / CORE_HZ / max(sum(map(weight, everything)), 1)

    def figures(*parts: Outcome) -> Rates:
        ios = sum(part.good.commands for part in parts)
        us = sum(weight(part.good) for part in parts) * us_per_weight
        return Rates(
            ios=ios,
            failed=sum(part.failed.commands for part in parts),
            iops=ios / seconds if ios else 0,
            bytes_per_second=sum(part.good.bytes for part in parts) / seconds if ios else 0,
            latency_us=Latency(mean=us / ios) if ios else None,
        )

    parts = [SsdRates(ssd=name, **dict(figures(each))) for name, each in outcomes.items()]
    return figures(*outcomes.values()), parts


def added(parts: Collection[Rates], seconds: float, bs: int) -> Rates:
    """Return the sum of parts that ran side by side for so long."""
    ios = sum(part.ios for part in parts)
    us = sum(part.ios * part.latency_us.mean for part in parts if part.latency_us)
    iops = ios / seconds if seconds else 0
    return Rates(
        ios=ios,
        failed=sum(part.failed for part in parts),
        iops=iops,
        bytes_per_second=iops * bs,
        latency_us=Latency(mean=us / ios) if ios else None,
    )
