"""The benchmark's workloads, their targets, and what others have published for them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from builds import BOARDS, FULL

Flags = dict[str, object]

BASE: Flags = {"ios": 6000}
TARGETS = {
    "tcp": {"read": 2.93e6, "write": 2.88e6},
    "roce": {"read": 2.86e6, "write": 2.78e6},
    # Shares of its wire limits, which docs/reference/performance.md works out.
    "iwarp": {"read": 0.97 * 2.982e6, "write": 0.95 * 2.962e6},
}
# Reads and writes of 4 KiB a second, and Gb/s at 128 KiB.
WIRE_LIMITS = {
    "tcp": {"read": 2.990e6, "write": 2.973e6, "gbps": 99.1},
    "roce": {"read": 2.910e6, "write": 2.891e6, "gbps": 98.0},
    "iwarp": {"read": 2.982e6, "write": 2.962e6, "gbps": 98.9},
}
NAND_IOPS = 400e3
# A write of 658 bytes on the wire, and the 86 of the host's ACK for its response.
ROCE_512_WRITE_LIMIT = 12.5e9 / (658 + 86)
# Blocks of 4 KiB a second on 15.12 GB/s, with 24 bytes for each TLP and 64 more for each command.
LINK_LIMIT_128 = 15.12e9 / (4096 // 128 * (128 + 24) + 64)
VCU118_TARGET = 1.62e6  # Two x4 links carry 1.69M blocks of 4 KiB a second, with nothing else.


def words_for(flags: Flags) -> list[str]:
    pairs = ((f"--{name}", value) for name, value in flags.items())
    return [str(word) for pair in pairs for word in pair if word is not True]


@dataclass(frozen=True)
class Row:
    """One figure. Whatever its target, every connection must complete I/O."""

    name: str
    workload: str
    flags: Flags
    target: float | None
    metric: str = "iops"  # A key of bench_figures.METRICS.
    published: str = ""
    program: str = "sim bench"  # Or "perf" or "idle", on a card from `sim up`; or "pins".
    ceiling: float | None = None  # The figure may not be over this either.
    fair_share: float = 0  # The least that a connection may complete, over the mean.
    lossless: bool = False  # No frame may find a receive FIFO full.
    quick: bool = False
    check_capture: bool = False
    alone: bool = False  # It is in real time, so no other row may run beside it.
    port: int | None = None  # The figure is this port's alone, and not the sum.
    baseline: Flags | None = None  # For "rise_us": the run to compare with, on the same transport.
    build: str = FULL  # Of boards.toml, for "sim bench".

    def over(self, transport: str) -> "Row":
        """Return the row for one transport."""
        flags = self.flags if transport == "tcp" else {"transport": transport} | self.flags
        return replace(self, name=f"{transport}-{self.name}", flags=flags)

    def options(self) -> list[str]:
        """Return the words that follow the program's name, but for BASE."""
        return words_for(self.flags)


WRITE: Flags = {"rw": "randwrite"}
BOTH_WAYS: dict[str, Flags] = {"read": {}, "write": WRITE}
LARGE: Flags = {"bs": "128k", "iodepth": 8, "ios": 400}
SMALL: Flags = {"bs": 512, "ssd-model": "optane"}
MIXED: Flags = {"rw": "randrw", "ssds": 14, "connections": 14, "ios": 9000}
ALONE: Flags = {"connections": 1, "ssds": 1, "ssd-model": "null"}
# A connection's commands come and go in a batch, so its share shows only over several turns.
MANY: Flags = {"connections": 960, "iodepth": 16, "ios": 3 * 960 * 16}
# Queues take turns at the entries, so the window must outlast the longest wait for a turn. Over
# RoCEv2 that is longer, since a waiting queue goes on with its own entries and retries by a timer.
DEEP_WINDOWS = {"tcp": 960 * 160, "roce": 960 * 288}
SPARSE: Flags = {"connections": 960, "iodepth": 1, "think-us": 1000}
ONE_AT_A_TIME: Flags = ALONE | {"iodepth": 1, "ios": 100}
# Eight SSDs for each port, so that port 0 can fill its 100 Gb/s.
PAUSED: Flags = {"ssds": 16, "connections": 16, "stall": "pause"}
UNEQUAL: Flags = {"link-speed": "50,25"}
PEER: Flags = {"attach": "peer", "ssd-model": "gen4", "ssds": 4}
SPDK_CONNECTIONS = (1, 4, 8, 12, 16)
SILENT_QUEUES = (16, 32, 128)
DEPTHS = (1, 8, 32, 64, 128)
SSD_LATENCIES = (200, 250, 500, 1000)
BLOCK_SIZES = (512, 4096, 16384, 65536)

FUJI = "Fuji 2.8M, as 2 x 50G"
SPDK_CORE = "SPDK 13.91M on one core, with no network"


def tcp_throughput() -> Iterator[Row]:
    read, write = TARGETS["tcp"].values()
    yield Row("4k-read", "Read", {}, read, "iops", "SPDK 2.85M", quick=True)
    yield Row("4k-write", "Write", WRITE, write, published="SPDK 2.08M", quick=True)
    yield Row("mixed", "70% read, 14 SSDs", MIXED, 4.05e6, published="SPDK 3.17M")
    yield Row("128k-read", "128 KiB read", LARGE, 97, "gbps", "SPDK 94.1 Gb/s")
    yield Row("128k-write", "128 KiB write", LARGE | WRITE, 97, "gbps")
    yield Row("512-read", "512 B read", SMALL, 17e6, published=SPDK_CORE, quick=True)
    yield Row("512-write", "512 B write", SMALL | WRITE, 0.9 * 21.219e6)
    yield Row("512-digest-read", "512 B read, digests", SMALL | {"digests": True}, 0.9 * 21.664e6)
    yield Row("mtu-1500-read", "Read, MTU 1500", {"mtu": 1500}, 2.78e6)
    for way, flags in BOTH_WAYS.items():
        target = 0.99 * TARGETS["tcp"][way]
        yield Row(f"digest-{way}", f"{way.title()}, digests", flags | {"digests": True}, target)


def roce_throughput() -> Iterator[Row]:
    read, write = TARGETS["roce"].values()
    published = f"{FUJI}; SPDK 2.73M"
    yield Row("4k-read", "Read", {}, read, "iops", published, quick=True)
    yield Row("4k-write", "Write", WRITE, write, published="SPDK 2.71M")
    yield Row("mixed", "70% read, 14 SSDs", MIXED, 3.9e6, published="SPDK 3.58M")
    yield Row("128k-read", "128 KiB read", LARGE, 96, "gbps")
    yield Row("128k-write", "128 KiB write", LARGE | WRITE, 96, "gbps", "SPDK 92.2 Gb/s")
    yield Row("512-read", "512 B read", SMALL, 14e6)
    yield Row("512-write", "512 B write", SMALL | WRITE, 0.99 * ROCE_512_WRITE_LIMIT)
    yield Row("mtu-1500-read", "Read, MTU 1500", {"mtu": 1500}, 2.67e6)


def iwarp_throughput() -> Iterator[Row]:
    for way, flags in BOTH_WAYS.items():
        row = Row(f"4k-{way}", way.title(), flags, TARGETS["iwarp"][way], check_capture=True)
        yield replace(row, quick=way == "read")
        yield replace(
            row, name=f"crc-{way}", workload=f"{way.title()}, CRC", flags=flags | {"mpa-crc": True}
        )
        large = LARGE | flags
        yield Row(f"128k-{way}", f"128 KiB {way}", large, 0.97 * 98.9, "gbps", check_capture=True)
        limit = {"read": 21.664e6, "write": 20.654e6}[way]
        yield Row(f"512-{way}", f"512 B {way}", SMALL | flags, 0.9 * limit)


def over_ipv6(transport: str) -> Iterator[Row]:
    """A segment carries 20 bytes less. Each of a command's two RoCEv2 packets takes 20 more."""
    for way, flags in BOTH_WAYS.items():
        limit = WIRE_LIMITS[transport][way]
        limit = 12.5e9 / (12.5e9 / limit + 40) if transport == "roce" else limit * 8940 / 8960
        yield Row(f"ipv6-{way}", way.title(), flags | {"ipv6": True}, 0.98 * limit)


def with_tls() -> Iterator[Row]:
    for build, lanes, target in ("tls", "one lane", 0.75e6), ("tls-4", "four lanes", 2.8e6):
        name = f"tls-{lanes.replace(' ', '-')}"
        for way, flags in BOTH_WAYS.items():
            workload = f"{way.title()}, {lanes}"
            yield Row(f"{name}-{way}", workload, flags | {"tls": True}, target, build=build)
        alone = ALONE | WRITE | {"tls": True}
        yield Row(f"{name}-alone", f"Write, {lanes}, one connection", alone, None, build=build)


def conditions(transport: str) -> Iterator[Row]:
    targets = TARGETS[transport]
    read = targets["read"]
    for way, flags in BOTH_WAYS.items():
        name, target = way.title(), targets[way]
        yield Row(f"one-connection-{way}", f"{name}, one connection", ALONE | flags, 0.99 * target)
        lossy, share = flags | {"loss": 0.001}, 0.95 if way == "read" else 0.85
        yield Row(f"loss-{way}", f"{name}, 0.1% of frames lost", lossy, share * target)
        hung = flags | {"ssds": 14, "connections": 56, "stall": "ssd"}
        yield Row(f"hung-ssd-{way}", f"{name}, one of 14 SSDs hangs", hung, 0.95 * target)
    for each in SPDK_CONNECTIONS:
        flags = {"ssds": 14, "connections": 14 * each, "hosts": 2}
        if each == 16:  # These take turns at the queue entries, and one may wait for over 2 ms.
            flags |= {"ios": 12000}
        yield Row(f"14x{each}-connections", f"14 subsystems, {each} each", flags, 0.99 * read)
    yield Row("960-connections", "960 connections", MANY, 0.97 * read, fair_share=0.5)
    yield Row("960-sparse", "960 connections, 1 ms pauses", SPARSE, 0.9 * 960 / 1e-3)
    few = WRITE | {"ssds": 4, "connections": 32}
    yield Row("overload-write", "Write, 4 SSDs", few, 0.95 * 4 * NAND_IOPS, fair_share=0.5)
    limit = WIRE_LIMITS[transport]["read"] / 4
    yield Row("slow-host", "A 25G host behind a switch", {"host-speed": 25}, 0.9 * limit)
    silent: Flags = {"hosts": 8, "connections": 64, "stall": "host"}
    yield Row("silent-host", "One of 8 hosts stops acknowledging", silent, 0.97 * read)


def tcp_conditions() -> Iterator[Row]:
    yield from conditions("tcp")
    for way, flags in BOTH_WAYS.items():
        lossy = flags | {"loss": 0.01, "iodepth": 64}
        workload = f"{way.title()}, 1% of frames lost, depth 64"
        yield Row(f"heavy-loss-{way}", workload, lossy, 0.7 * WIRE_LIMITS["tcp"][way])
    # Short segments on one connection, so that a cut window would take longest to grow again.
    busy = ALONE | {"mtu": 1500, "stall": "busy", "ios": 3000}
    yield Row("busy-host", "Read, MTU 1500, after a host's pause of 2 ms", busy, 2.78e6)


def isolation(transport: str) -> Iterator[Row]:
    limits = WIRE_LIMITS[transport]
    for queues in SILENT_QUEUES:
        silent: Flags = {"hosts": 2, "connections": 2 * queues, "stall": "host"}
        # The window outlasts the slowest command, which can lose its place several times.
        large_ios = 200 if queues < 128 else 1024
        # Either host alone asks for more than all the pages.
        sizes: dict[int, Flags] = {
            4: silent | {"iodepth": 1024 // queues},
            128: silent | {"bs": "128k", "iodepth": max(1, 64 // queues), "ios": large_ios},
        }
        alone: Flags = {"connections": queues, "iodepth": 1, "ios": 300}
        for size, flags in sizes.items():
            name, workload = f"silent-{queues}-{size}k", f"{queues} queues, {size} KiB"
            for way in BOTH_WAYS if queues == 32 else ("read",):
                metric, limit = ("iops", limits[way]) if size == 4 else ("gbps", limits["gbps"])
                row_flags = flags | BOTH_WAYS[way]
                yield Row(f"{name}-{way}", f"{workload} {way}", row_flags, 0.9 * limit, metric)
            probing = flags | {"probe": True, "ios": alone["ios"]}
            yield Row(f"{name}-probe", f"{workload} read", probing, 20, "rise_us", baseline=alone)
    if transport in DEEP_WINDOWS:  # iWARP is held back as NVMe/TCP is, and a row takes 15 minutes.
        deep: Flags = {"connections": 960, "ios": DEEP_WINDOWS[transport]}
        target = 0.95 * TARGETS[transport]["read"]
        yield Row("960-deep", "960 connections at depth 128", deep, target, fair_share=0.5)


def features(transport: str) -> Iterator[Row]:
    limited: Flags = {"ssds": 9, "connections": 9, "limit-iops": 10_000}
    for way, flags in BOTH_WAYS.items():
        name, target = way.title(), 0.99 * TARGETS[transport][way]
        yield Row(f"reserved-{way}", f"{name}, reserved", flags | {"reserve": True}, target)
        yield Row(f"limited-beside-{way}", f"{name} beside a limit", flags | limited, target)
        yield Row(f"fused-{way}", f"{name}, 1% of fused pairs", flags | {"fused": 0.01}, target)


def rate_limits() -> Iterator[Row]:
    """Each window has 1,000 commands and 30 ms, or more."""
    kinds: dict[str, tuple[Flags, int]] = {
        "read": ({}, 4096),
        "in-capsule write": (WRITE, 4096),
        "solicited write": (WRITE | {"bs": "8k"}, 8192),
    }
    for kind, (flags, size) in kinds.items():
        for name, workload, limit, iops in (
            ("100", "100 IOPS", {"limit-iops": 100}, 100),
            ("1m", "1M IOPS", {"limit-iops": 1_000_000}, 1_000_000),
            ("1mib", "1 MiB/s", {"limit-bandwidth": "1M"}, (1 << 20) // size),
            ("10gib", "10 GiB/s", {"limit-bandwidth": "10G"}, (10 << 30) // size),
        ):
            load: Flags = {"iodepth": 16} if iops < 1000 else {"connections": 4}
            options = ALONE | load | flags | limit | {"ios": max(1000, iops * 3 // 100)}
            name = f"limit-{name}-{kind.split()[0]}"
            yield Row(name, f"{workload}, {kind}", options, 0.98, "of_limit", ceiling=1.02)


def two_ports() -> Iterator[Row]:
    flags: Flags = {"transport": "roce,iwarp", "link-speed": 50, "mtu": 5000}
    workload = "RoCEv2 and iWARP, in sum"
    yield Row(
        "fuji-demonstration", workload, flags, 2.85e6, "iops", FUJI, quick=True, check_capture=True
    )
    for transport, targets in TARGETS.items():
        stall = "pause" if transport == "tcp" else "mac"
        write_name = f"{'paused' if stall == 'pause' else 'stuck'}-{transport}-write"
        for name, workload, flags, target in (
            (f"slow-{transport}", "50G beside 25G", UNEQUAL, targets["read"] / 2),
            (f"paused-{transport}", "Read beside a stall", PAUSED, targets["read"]),
            (
                write_name,
                "Write beside a stall",
                PAUSED | WRITE | {"stall": stall},
                targets["write"],
            ),
        ):
            both: Flags = {"transport": f"{transport},{transport}", **flags}
            yield Row(f"beside-{name}", workload, both, target, check_capture=True, port=0)
    flags = {"transport": "iwarp,iwarp", **PAUSED, **LARGE}
    yield Row("beside-paused-128k", "128 KiB read beside a stall", flags, 90, "gbps", port=0)
    for transport, targets in TARGETS.items():
        flags = {"transport": f"{transport},{transport}", "ssds": 16, "connections": 16, **WRITE}
        target = 0.97 * targets["write"]
        yield Row(f"both-{transport}-write", "Both ports write", flags, target, lossless=True)


def other_limits() -> Iterator[Row]:
    flags: Flags = {"bs": 512, "ios": 60000}
    yield Row("perf", "512 B read, no network", flags, 20e6, "iops", SPDK_CORE, program="perf")
    flags = WRITE | {"ssds": 1, "bs": 512, "ios": 2000}
    yield Row("tcp-overload-512-write", "512 B write, one SSD", flags, 0.95 * NAND_IOPS)
    for way, flags in BOTH_WAYS.items():
        workload = f"TCP {way}, 2 x x4"
        yield Row(f"vcu118-4k-{way}", workload, flags | {"root-lanes": 4}, VCU118_TARGET)
        flags = flags | {"root-lanes": 4, "no-switches": True, "ssds": 2, "ios": 2000}
        yield Row(f"vcu118-two-ssds-{way}", f"TCP {way}, two SSDs and no switch", flags, None)


def peer_mode() -> Iterator[Row]:
    """Yield root mode's rows with their targets, and then those with smaller packets."""
    throughput = {"tcp": tcp_throughput, "roce": roce_throughput, "iwarp": iwarp_throughput}
    for transport, rows in throughput.items():
        for row in (each for each in rows() if re.match("4k-|128k-|mixed", each.name)):
            is_mixed = row.name == "mixed"
            flags = PEER | row.flags | ({"ssds": 8, "connections": 8} if is_mixed else {})
            workload = "70% read, 8 SSDs" if is_mixed else row.workload
            quick = (transport, row.name) == ("tcp", "4k-write")
            row = replace(row, workload=workload, flags=flags, quick=quick).over(transport)
            yield replace(_with_capture(row), name=f"peer-{row.name}")
    for way, flags in BOTH_WAYS.items():
        target = 0.97 * min(WIRE_LIMITS["tcp"][way], LINK_LIMIT_128)
        flags = PEER | flags | {"tlp-bytes": 128}
        yield Row(f"peer-128-byte-{way}", f"TCP {way}, 128-byte TLPs", flags, target)
    yield Row("peer-64-byte-read", "TCP read, 64-byte TLPs", PEER | {"tlp-bytes": 64}, 2.45e6)


def several_cores() -> Iterator[Row]:
    """Yield the test bed of SPDK's reports, and six cores against its figure for no network."""
    bed = PEER | {"cores": 4, "ssds": 14, "connections": 56, "ios": 24000}
    build = BOARDS["u55c-2"].build
    large: Flags = {"bs": "128k", "iodepth": 32, "ios": 800}
    for name, workload, flags, tcp, roce in (
        ("4k-read", "Read", {}, (11.8e6, "11.06M"), (11.45e6, "10.94M")),
        ("4k-write", "Write", WRITE, (11.6e6, "5.89M"), (11.2e6, "10.56M")),
        ("mixed", "70% read", {"rw": "randrw"}, (16e6, "10.33M"), (15.6e6, "11.80M")),
        ("128k-read", "128 KiB read", large, (390, "376 Gb/s"), (386, "")),
        ("128k-write", "128 KiB write", large | WRITE, (390, "292 Gb/s"), (386, "")),
    ):
        for transport, (target, spdk) in (("tcp", tcp), ("roce", roce)):
            metric = "gbps" if "bs" in flags else "iops"
            row = Row(name, workload, bed | flags, target, metric, spdk and f"SPDK {spdk}")
            yield replace(row.over(transport), name=f"four-{transport}-{name}", build=build)
    flags = bed | {"tlp-bytes": 64}
    workload = "TCP read, 64-byte TLPs"
    yield Row("four-64-byte-read", workload, flags, None, published="SPDK 11.06M", build=build)
    flags = PEER | SMALL | {"cores": 6, "ssds": 28, "connections": 168}
    spdk = "SPDK 120M, with no network"
    yield Row("six-512-read", "TCP, 512 B read", flags, 121e6, published=spdk, build=build)


def slow_ssds() -> Iterator[Row]:
    for us in SSD_LATENCIES:
        flags = PEER | {"ssd-latency-us": us, "ios": 9000}
        yield Row(f"ssd-latency-{us}", f"SSDs that read in {us:,} µs", flags, None)


def latency(transport: str) -> Iterator[Row]:
    round_trip = {"tcp": 33.7, "roce": 12.8}[transport]
    spdk = f"SPDK {round_trip} µs, with the initiator's share"
    for way, flags in BOTH_WAYS.items():
        alone = ONE_AT_A_TIME | flags
        # Banking the queue entries' RAM, for the sake of timing, costs a command two cycles.
        most = 1.01 if (transport, way) == ("roce", "write") else 1.0
        yield Row(f"latency-{way}", f"{way.title()}, null device", alone, most, "inside_us", spdk)
    flags = ONE_AT_A_TIME | {"ssd-model": "optane"}
    yield Row(
        "latency-added", "Added to an SSD read", flags, 0.7, "added_us", "Kazan: under 0.5 µs"
    )


def card_latency() -> Iterator[Row]:
    for attach in ("root", "peer"):
        workload = f"Added to an SSD read over TCP, {attach} mode"
        flags: Flags = {"attach": attach}
        yield Row(f"card-latency-{attach}", workload, flags, 1.0, "added_us", program="pins")


def simulator() -> Iterator[Row]:
    yield Row("simulator-speed", "Full load", {}, 40_000, "cycles_per_cpu_second", alone=True)
    yield Row("simulator-memory", "960 connections", MANY, 1 << 30, "peak_memory_bytes")
    yield Row("simulator-idle", "Card and daemon at rest", {}, 0.05, "cpu_share", program="idle")


def sweeps() -> Iterator[Row]:
    """Yield the points of the plots. Those that repeat another row's options cost no run."""
    for depth in DEPTHS:
        yield Row(f"depth-{depth}", "", {"iodepth": depth, "ios": 200} if depth < 128 else {}, None)
    for size in BLOCK_SIZES:
        sized: Flags = {} if size == 4096 else {"bs": size}
        yield Row(f"size-{size}", "", sized | {"iodepth": 32, "ios": 200}, None)


def _with_capture(row: Row) -> Row:
    return replace(row, check_capture=row.metric == "iops")


def _over(transport: str, rows: Iterator[Row]) -> list[Row]:
    return [row.over(transport) for row in rows]


TABLES = {
    "tcp": _over("tcp", map(_with_capture, tcp_throughput())),
    "roce": _over("roce", map(_with_capture, roce_throughput())),
    "iwarp": _over("iwarp", iwarp_throughput()),
    "ipv6": [row for name in TARGETS for row in _over(name, over_ipv6(name))],
    "tls": list(with_tls()),
    "tcp-conditions": _over("tcp", tcp_conditions()),
    "roce-conditions": _over("roce", conditions("roce")),
    **{f"{name}-isolation": _over(name, isolation(name)) for name in TARGETS},
    "features": [row for name in TARGETS for row in _over(name, features(name))],
    "rate-limits": list(rate_limits()),
    "peer": list(peer_mode()),
    "slow-ssds": _over("tcp", slow_ssds()),
    "cores": list(several_cores()),
    "two-ports": list(two_ports()),
    "other-limits": list(other_limits()),
    "latency": _over("tcp", latency("tcp")) + _over("roce", latency("roce")),
    "card-latency": list(card_latency()),
    "simulator": list(simulator()),
}
ROWS = [
    *(row for table in TABLES.values() for row in table),
    *(row for transport in TARGETS for row in _over(transport, sweeps())),
]
