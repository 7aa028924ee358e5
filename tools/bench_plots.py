"""Plot the recorded rates and latencies against depth, block size, connections and SSD latency."""

import matplotlib
from matplotlib.figure import Figure

from bench_figures import RECORD, Figures
from bench_rows import BLOCK_SIZES, DEPTHS, SPDK_CONNECTIONS, SSD_LATENCIES

TRANSPORTS = {"tcp": ("NVMe/TCP", "o-"), "roce": ("RoCEv2", "s--"), "iwarp": ("iWARP", "x:")}
PLOTS = {
    "depth": ("Commands outstanding on each of 8 connections", {n: f"depth-{n}" for n in DEPTHS}),
    "size": ("Bytes in each command, at depth 32", {n: f"size-{n}" for n in BLOCK_SIZES}),
    "connections": (
        "Connections to 14 SSDs, at depth 128",
        {14 * n: f"14x{n}-connections" for n in SPDK_CONNECTIONS},
    ),
    "ssd-latency": ("SSDs' read latency, µs", {n: f"ssd-latency-{n}" for n in SSD_LATENCIES}),
}


def plot(rows: Figures) -> None:
    """Write the plots beside the record. The same figures give the same files."""
    matplotlib.rcParams.update({"svg.hashsalt": "bench", "svg.fonttype": "none"})
    for name, (label, points) in PLOTS.items():
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        rate, latency = figure.subplots(1, 2, sharex=True)
        for transport, (title, style) in TRANSPORTS.items():
            found = {
                x: each for x, row in points.items() if (each := rows.get(f"{transport}-{row}"))
            }
            if found:
                rate.plot(
                    found.keys(), [f["value"] / 1e6 for f in found.values()], style, label=title
                )
                latency.plot(found.keys(), [f["mean_us"] for f in found.values()], style)
        rate.set(ylabel="Million reads a second", xscale="log")
        rate.set_ylim(0, 1.1 * rate.get_ylim()[1])
        rate.set_xticks(list(points), list(map(str, points)))
        rate.minorticks_off()
        rate.legend(title="Simulated")
        latency.set(ylabel="Mean latency, µs", ylim=0)
        figure.supxlabel(label, fontsize="medium")
        figure.savefig(RECORD.with_name(f"{name}.svg"), metadata={"Date": None, "Creator": None})
