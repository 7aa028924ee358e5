"""The SSDs' health as metrics. It comes from the daemon's last look, so no scrape waits for one."""

from collections.abc import Callable, Iterator, Sequence

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..base.timing import SECOND
from ..ssd.device import Ssd
from ..ssd.operation import BUSY_WITH, SHUT_DOWN
from ..wire.nvme_data import CriticalWarning, celsius

LABELS = "ssd", "serial"


# By name and help. None leaves an SSD out.
_GAUGES: dict[tuple[str, str], Callable[[Ssd], float | None]] = {
    ("temperature_celsius", "The SSD's composite temperature."): (
        lambda ssd: celsius(ssd.health.composite_temperature)
    ),
    ("temperature_limit_celsius", "The temperature from which the SSD counts as too hot."): (
        lambda ssd: celsius(ssd.hot_kelvins[0])
    ),
    ("wear_ratio", "The share of its rated life that the SSD has used. It may pass 1."): (
        lambda ssd: ssd.health.percentage_used / 100
    ),
    ("spare_ratio", "The share of the SSD's spare capacity that is left."): (
        lambda ssd: ssd.health.available_spare / 100
    ),
    ("spare_limit_ratio", "The share of spare capacity below which the SSD warns."): (
        lambda ssd: ssd.health.available_spare_threshold / 100
    ),
}
_COUNTERS = {
    "media_errors": "Errors of data integrity that the SSD could not recover, in its whole life.",
    "unsafe_shutdowns": "Losses of power without a shutdown, in the SSD's whole life.",
}


def families(ssds: Sequence[Ssd], now_us: int) -> Iterator[Metric]:
    """An SSD that is out of service, or has not answered yet, has no readings."""
    read = [(ssd, ssd.health_us) for ssd in ssds if not ssd.problem and ssd.health_us is not None]
    for (name, text), value_of in _GAUGES.items():
        gauge = GaugeMetricFamily(f"nvbridge_ssd_{name}", text, labels=LABELS)
        for ssd, _ in read:
            if (value := value_of(ssd)) is not None:
                gauge.add_metric((ssd.name, ssd.serial), value)
        yield gauge
    for name, text in _COUNTERS.items():
        counter = CounterMetricFamily(f"nvbridge_ssd_{name}", text, labels=LABELS)
        for ssd, _ in read:
            count = int.from_bytes(getattr(ssd.health, name), "little")
            counter.add_metric((ssd.name, ssd.serial), count)
        yield counter
    warnings = GaugeMetricFamily(
        "nvbridge_ssd_critical_warning",
        "1 while the SSD raises this warning.",
        labels=(*LABELS, "warning"),
    )
    ages = GaugeMetricFamily(
        "nvbridge_ssd_health_age_seconds", "Time since the SSD reported its health.", labels=LABELS
    )
    for ssd, read_us in read:
        for bit in CriticalWarning:
            labels = ssd.name, ssd.serial, str(bit.name).lower()
            warnings.add_metric(labels, bool(ssd.health.critical_warning & bit))
        ages.add_metric((ssd.name, ssd.serial), (now_us - read_us) / SECOND)
    aside = GaugeMetricFamily(
        "nvbridge_ssd_in_maintenance",
        "1 while the SSD is being formatted, sanitized or updated, or has been shut down.",
        labels=LABELS,
    )
    for ssd in ssds:
        aside.add_metric((ssd.name, ssd.serial), ssd.problem in (SHUT_DOWN, *BUSY_WITH.values()))
    yield from (warnings, ages, aside)
