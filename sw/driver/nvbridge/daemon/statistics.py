"""The card's counters, for the API and for Prometheus."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from ..api.measurements import (
    CoreIo,
    EventCounts,
    HostIo,
    IoByKind,
    IoCounts,
    IoStats,
    Latencies,
    NamespaceIo,
    PortIo,
    SsdIo,
)
from ..base.scheduler import Task
from ..base.timing import SECOND
from ..hw.meter import BOUNDS_US, TIMED_KINDS, Counts, Group, total
from ..telemetry import ssd_health
from ..telemetry.counters import EventCounters
from . import listings
from .core import Core
from .store import ConfigStore

# A 32-bit count of the smallest frames wraps in 29 s.
SAMPLE_INTERVAL_US = 10 * SECOND

_HEADINGS = {
    "frames": "Ethernet frames, and TLS records.",
    "commands": "NVMe commands, on all queues.",
    "drops": "Frames, packets, commands and TLS connections that were dropped.",
    "retransmissions": "Times that data was sent again.",
    "flow_control": "Requests to wait or to slow down.",
    "fec": "FEC code words that came with errors.",
}
_IO_LABELS = {
    "ports": ("port",),
    "ssds": ("ssd", "serial"),
    "namespaces": ("nqn", "nsid"),
    "hosts": ("host",),
}


class Statistics:
    def __init__(self, store: ConfigStore) -> None:
        self._store = store
        # A lost core's stay, so that no sum falls.
        self._counters: dict[Core, EventCounters] = {}
        self._follow_cores()

    def keep_up(self) -> Task[None]:
        """Look at the 32-bit counters often enough to see each wrap."""
        while True:
            yield SAMPLE_INTERVAL_US
            self._sample()
            for ssd in list(self._store.bridge.ssds):
                self._store.bridge.functions.meter.latencies(ssd.index)
                yield 0

    def events(self) -> EventCounts:
        """Return counts since the daemon started, by heading, source and cause."""
        self._sample()
        events: EventCounts = {heading: {} for heading in _HEADINGS}
        for counters in self._counters.values():
            for (heading, source, cause), count in counters.totals.items():
                causes = events[heading].setdefault(source, {})
                causes[cause] = causes.get(cause, 0) + count
        events["drops"]["daemon"] = dict(
            sum((core.ip.drops for core in self._counters), Counter[str]())
        )
        if failures := sum((core.fabric.tls_failures for core in self._counters), Counter[str]()):
            events["drops"]["tls"] = dict(failures)
        return events

    def io(self) -> IoStats:
        store = self._store

        def fields(by_kind: dict[str, Counts]) -> dict[str, IoCounts]:
            return {kind: IoCounts(**each._asdict()) for kind, each in by_kind.items()}

        def counts(group: Group, index: int) -> dict[str, IoCounts]:
            return fields(store.bridge.functions.meter.read(group, index))

        def namespaces() -> Iterator[NamespaceIo]:
            for subsystem, ns, volume in store.config.mappings():
                store.bridge.interleaving.pause()
                if export := store.bridge.namespaces.export_of(volume):
                    by_kind = counts(Group.NAMESPACE, export.index)
                    yield NamespaceIo(nqn=subsystem.nqn, nsid=ns.nsid, **by_kind)

        def ssds() -> Iterator[SsdIo]:
            for ssd in list(store.bridge.ssds):
                store.bridge.interleaving.pause()
                latencies = Latencies(**store.bridge.functions.meter.latencies(ssd.index))
                by_kind = counts(Group.SSD, ssd.index)
                yield SsdIo(ssd=ssd.name, serial=ssd.serial, latencies=latencies, **by_kind)

        def hosts() -> Iterator[HostIo]:
            by_host = store.bridge.associations.host_counts
            for name in by_host.names():
                store.bridge.interleaving.pause()
                if by_kind := by_host.read(name):
                    yield HostIo(host=name, **fields(by_kind))

        store.bridge.scheduler.refresh()
        now_us = store.bridge.scheduler.now_us
        by_core = {
            number: {port: core.meter.read(Group.PORT, at) for at, port in enumerate(core.ports)}
            for number, core in sorted(store.bridge.cores.items())
        }
        return IoStats(
            now_us=now_us,
            bounds_us=BOUNDS_US,
            cores=[CoreIo(core=core, **fields(total(x.values()))) for core, x in by_core.items()],
            ports=[
                PortIo(port=port, **fields(by_kind))
                for ports in by_core.values()
                for port, by_kind in ports.items()
            ],
            ssds=list(ssds()),
            namespaces=list(namespaces()),
            hosts=list(hosts()),
        )

    def families(self) -> Iterator[Metric]:
        for heading, sources in self.events().items():
            family = CounterMetricFamily(
                f"nvbridge_{heading}", _HEADINGS[heading], labels=("source", "cause")
            )
            for source, causes in sources.items():
                for cause, count in causes.items():
                    family.add_metric((source, cause), count)
            yield family
        yield from self._io_families()
        yield from self._gauges()

    def _io_families(self) -> Iterator[Metric]:
        io = self.io().model_dump()
        for group, labels in _IO_LABELS.items():
            for field, unit, scale, text in (
                ("commands", "commands", 1, "I/O commands that have ended."),
                ("bytes", "bytes", 1, "Payload of the I/O commands that have ended."),
                ("us", "seconds", SECOND, "Time that I/O commands took, from arrival to response."),
            ):
                name = f"nvbridge_{group.removesuffix('s')}_{unit}"
                family = CounterMetricFamily(name, text, labels=(*labels, "kind"))
                for row in io[group]:
                    for kind in sorted(IoByKind.model_fields):
                        values = (*(str(row[label]) for label in labels), kind)
                        family.add_metric(values, row[kind][field] / scale)
                yield family
        histograms = HistogramMetricFamily(
            "nvbridge_ssd_latency_seconds",
            "Time that successful reads and writes took, from arrival to response.",
            labels=(*_IO_LABELS["ssds"], "kind"),
        )
        bounds = [*(str(bound / SECOND) for bound in BOUNDS_US), "+Inf"]
        for row in io["ssds"]:
            for kind in TIMED_KINDS:
                buckets = list(zip(bounds, accumulate(row["latencies"][kind]), strict=True))
                values = (row["ssd"], row["serial"], kind)
                histograms.add_metric(values, buckets, row[kind]["us"] / SECOND)
        yield histograms

    def _gauges(self) -> Iterator[Metric]:
        store = self._store
        links = GaugeMetricFamily(
            "nvbridge_port_link_up", "1 if the port's link is up.", labels=("port",)
        )
        for port in range(store.bridge.ports):
            links.add_metric((str(port),), not store.bridge.why_down(port))
        yield links
        cores = GaugeMetricFamily(
            "nvbridge_core_up", "1 if the core serves hosts.", labels=("core",)
        )
        for core in listings.cores(store):
            cores.add_metric((str(core.index),), not core.problem)
        yield cores
        roots = GaugeMetricFamily(
            "nvbridge_pcie_link_up", "1 if the root port's link is up.", labels=("root_port",)
        )
        errors = CounterMetricFamily(
            "nvbridge_pcie_errors",
            "Errors since the root port was last reset.",
            labels=("root_port",),
        )
        for root in store.bridge.backplane.root_ports:
            training = root.training()
            roots.add_metric((str(root.index),), bool(training.link))
            errors.add_metric((str(root.index),), training.errors)
        yield from (roots, errors)
        labels = ("ssd", "serial", "model")
        ready = GaugeMetricFamily(
            "nvbridge_ssd_ready", "1 if the SSD takes commands.", labels=labels
        )
        for ssd in store.bridge.ssds:
            ready.add_metric((ssd.name, ssd.serial, ssd.model), not ssd.problem)
        yield ready
        resets = CounterMetricFamily(
            "nvbridge_ssd_resets",
            "Resets that brought a failed SSD back.",
            labels=_IO_LABELS["ssds"],
        )
        for ssd in store.bridge.ssds:
            resets.add_metric((ssd.name, ssd.serial), ssd.resets)
        yield resets
        yield from ssd_health.families(store.bridge.ssds, store.bridge.scheduler.now_us)
        free = GaugeMetricFamily(
            "nvbridge_pool_free",
            "Pages, tags, queue entries or connections that are free.",
            labels=("pool",),
        )
        at_rest = GaugeMetricFamily(
            "nvbridge_pool_at_rest",
            "How many of them are free when no host is connected.",
            labels=("pool",),
        )
        rows = listings.pools(store)
        for pool in dict.fromkeys(row.pool for row in rows):
            free.add_metric((pool,), sum(row.free for row in rows if row.pool == pool))
            at_rest.add_metric((pool,), sum(row.at_rest for row in rows if row.pool == pool))
        yield from (free, at_rest)
        connections = len(listings.queues(store))
        yield GaugeMetricFamily(
            "nvbridge_connections", "Open connections, each of which is one queue.", connections
        )

    def _follow_cores(self) -> None:
        for core in self._store.bridge.cores.values():
            if core not in self._counters:
                self._counters[core] = EventCounters(core.function, core.adopted)

    def _sample(self) -> None:
        self._follow_cores()
        for each in self._counters.values():
            each.sample()
