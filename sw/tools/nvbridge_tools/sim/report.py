"""Print a benchmark's result: a summary, and then each direction as fio lays it out."""

from collections.abc import Iterator
from typing import Any

PERCENTILES_PER_LINE = 4


def _describe(figures: dict[str, Any]) -> str:
    latency = figures["latency_us"]
    if not latency:
        return "no command completed"
    limit = figures["wire_limit_iops"]
    return (
        f"{figures['iops']:,.0f} IOPS, {figures['gbps']:.1f} Gb/s"
        + (f", {figures['iops'] / limit:.1%} of the wire limit" if limit else "")
        + f"; latency {latency['mean']:.1f} us mean, {latency['p99']:.1f} us p99"
    )


def _direction(name: str, figures: dict[str, Any]) -> Iterator[str]:
    latency, bytes_per_second = figures["latency_us"], figures["gbps"] * 1e9 / 8
    yield (
        f"  {name}: IOPS={figures['iops'] / 1e3:.1f}k, BW={bytes_per_second / 2**20:.0f}MiB/s "
        f"({bytes_per_second / 1e6:.0f}MB/s), ios={figures['ios']}"
    )
    yield "    lat (usec): min={min:.2f}, max={max:.2f}, avg={mean:.2f}, stdev={stdev:.2f}".format(
        **latency
    )
    yield "    lat percentiles (usec):"
    ranks = sorted(latency["percentiles"].items(), key=lambda item: float(item[0]))
    cells = [f"{rank:>5}th=[{value:8.2f}]" for rank, value in ranks]
    for at in range(0, len(cells), PERCENTILES_PER_LINE):
        yield "     | " + ", ".join(cells[at : at + PERCENTILES_PER_LINE])


def _directions(figures: dict[str, Any]) -> Iterator[str]:
    for name in ("read", "write"):
        if figures[name]["ios"]:
            yield from _direction(name, figures[name])


def report(result: dict[str, Any]) -> Iterator[str]:
    yield f"Simulated: {_describe(result)}"
    for each in result["ports"] if len(result["ports"]) > 1 else ():
        where = f"port {each['port']}, {each['transport']} at {each['link_gbps']}G"
        yield f"  {where}: {_describe(each)}"
    yield f"  iodepth={result['iodepth']} on the first connection, as its queue allows"
    yield from _directions(result)
    for job in result["jobs"] if len(result["jobs"]) > 1 else ():
        yield f"Job {job['name']}: {_describe(job)}"
        yield from _directions(job)
    if inside := result.get("bridge_latency_us"):
        parts = (f"{name.replace('_', ' ')} {value:.3f}" for name, value in inside.items())
        yield f"  at the bridge's pins (usec): {', '.join(parts)}"
