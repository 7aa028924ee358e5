"""Run the benchmark's rows and hold each against its target. Every figure is in simulated time."""

import argparse
import ctypes
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, TCP
from scapy.packet import Packet
from scapy.utils import PcapReader

ROOT = Path(__file__).resolve().parent.parent
BRIDGECTL = ROOT / "build" / "bin" / "bridgectl"
OUTPUT = ROOT / "build" / "bench"

PARALLEL_ROWS = 2
BRIDGE_ADDRESS = "192.0.2.1"
CAPSULE_RESPONSE = 5
SEND_ONLY, SEND_ONLY_WITH_INVALIDATE = 0x04, 0x17
PSNS = 2**24
CAPTURE_TOLERANCE = 0.01

DEFAULTS = {
    "transport": "tcp",
    "rw": "randread",
    "bs": "4k",
    "iodepth": 128,
    "connections": 8,
    "ssds": 8,
    "ssd-model": "nand",
    "mtu": 9000,
    "ios": 6000,
}
READ_TARGET = 2.93e6
WRITE_TARGET = 2.88e6
ROCE_READ_TARGET = 2.86e6
ROCE_WRITE_TARGET = 2.78e6
NAND_IOPS = 400e3
VCU118_TARGET = 1.62e6  # Two x4 links carry 1.69M blocks of 4 KiB a second, with nothing else.

Result = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One workload. Whatever its gate, every connection must complete I/O."""

    name: str
    flags: dict[str, object]
    gate: float
    metric: str = "iops"
    fair_share: float = 0  # The least that a connection may complete, over the mean.
    quick: bool = False
    check_capture: bool = False


WRITE: dict[str, object] = {"rw": "randwrite"}
LARGE: dict[str, object] = {"bs": "128k", "iodepth": 8, "ios": 400}
DIGESTS: dict[str, object] = {"digests": True}
ROCE: dict[str, object] = {"transport": "roce"}
SMALL: dict[str, object] = {"bs": "512", "ssd-model": "optane"}
ALONE: dict[str, object] = {"connections": 1, "ssds": 1, "ssd-model": "null"}
# A connection's commands come and go in a batch, so its share shows only over several turns.
MANY: dict[str, object] = {"connections": 960, "iodepth": 16, "ios": 3 * 960 * 16}
VCU118: dict[str, object] = {"root-lanes": 4}
MIXED: dict[str, object] = {"rw": "randrw", "ssds": 14, "connections": 14, "ios": 9000}
STANDARD_MTU: dict[str, object] = {"mtu": 1500}
FEW_SSDS: dict[str, object] = WRITE | {"ssds": 4, "connections": 32}
ONE_SSD: dict[str, object] = WRITE | {"ssds": 1, "bs": "512", "ios": 2000}

ROWS = (
    Row("tcp-960-connections", MANY, 0.97 * READ_TARGET, fair_share=0.5),
    Row("tcp-4k-read", {}, READ_TARGET, quick=True, check_capture=True),
    Row("tcp-4k-write", WRITE, WRITE_TARGET, quick=True),
    Row("tcp-128k-read", LARGE, 97, metric="gbps"),
    Row("tcp-128k-write", LARGE | WRITE, 97, metric="gbps"),
    Row("tcp-digest-read", DIGESTS, 0.99 * READ_TARGET),
    Row("tcp-digest-write", DIGESTS | WRITE, 0.99 * WRITE_TARGET),
    Row("tcp-one-connection-read", ALONE, 0.99 * READ_TARGET),
    Row("tcp-one-connection-write", ALONE | WRITE, 0.99 * WRITE_TARGET),
    Row("tcp-512-read", SMALL, 17e6),
    Row("tcp-mixed", MIXED, 4.05e6),
    Row("tcp-mtu-1500-read", STANDARD_MTU, 2.78e6),
    Row("tcp-overload-write", FEW_SSDS, 0.95 * 4 * NAND_IOPS),
    Row("tcp-overload-512-write", ONE_SSD, 0.95 * NAND_IOPS),
    Row("roce-960-connections", ROCE | MANY, 0.97 * ROCE_READ_TARGET, fair_share=0.5),
    Row("roce-4k-read", ROCE, ROCE_READ_TARGET, quick=True, check_capture=True),
    Row("roce-4k-write", ROCE | WRITE, ROCE_WRITE_TARGET),
    Row("roce-128k-read", ROCE | LARGE, 96, metric="gbps"),
    Row("roce-128k-write", ROCE | LARGE | WRITE, 96, metric="gbps"),
    Row("roce-one-connection-read", ROCE | ALONE, 0.99 * ROCE_READ_TARGET),
    Row("roce-one-connection-write", ROCE | ALONE | WRITE, 0.99 * ROCE_WRITE_TARGET),
    Row("roce-512-read", ROCE | SMALL, 14e6),
    Row("roce-mixed", ROCE | MIXED, 3.9e6),
    Row("roce-mtu-1500-read", ROCE | STANDARD_MTU, 2.67e6),
    Row("roce-overload-write", ROCE | FEW_SSDS, 0.95 * 4 * NAND_IOPS),
    Row("vcu118-4k-read", VCU118, VCU118_TARGET),
    Row("vcu118-4k-write", VCU118 | WRITE, VCU118_TARGET),
)


class PduHeader(ctypes.LittleEndianStructure):
    """The common header of an NVMe/TCP PDU."""

    _fields_ = (
        ("type", ctypes.c_uint8),
        ("flags", ctypes.c_uint8),
        ("hlen", ctypes.c_uint8),
        ("pdo", ctypes.c_uint8),
        ("plen", ctypes.c_uint32),
    )


@dataclass
class PduStream:
    """The bridge's side of one captured connection, which must have lost nothing."""

    next_sequence: int
    pending: bytearray = field(default_factory=bytearray)

    def add(self, sequence: int, payload: bytes) -> Iterator[int]:
        """Take a segment, and yield the type of each PDU that it completes."""
        fresh = payload[(self.next_sequence - sequence) % 2**32 :]
        self.next_sequence += len(fresh)
        self.pending += fresh
        while len(self.pending) >= ctypes.sizeof(PduHeader):
            header = PduHeader.from_buffer_copy(self.pending)
            if not 0 < header.plen <= len(self.pending):
                return
            del self.pending[: header.plen]
            yield header.type


def tcp_responses(packets: Iterable[Packet]) -> Iterator[Packet]:
    """Yield the bridge's segments, each once for every response capsule that it completes."""
    streams: dict[tuple[str, int], PduStream] = {}
    for packet in packets:
        if TCP not in packet:
            continue
        ip, tcp = packet[IP], packet[TCP]
        if tcp.flags.S:
            streams.setdefault((ip.dst, tcp.dport), PduStream(tcp.seq + 1))
            continue
        payload = bytes(tcp.payload)[: ip.len - 4 * (ip.ihl + tcp.dataofs)]
        for pdu_type in streams[ip.dst, tcp.dport].add(tcp.seq, payload):
            if pdu_type == CAPSULE_RESPONSE:
                yield packet


def roce_responses(packets: Iterable[Packet]) -> Iterator[Packet]:
    """Yield the bridge's Sends, each a response capsule, without their retransmissions."""
    latest: dict[tuple[str, int], int] = {}
    for packet in packets:
        if BTH not in packet or packet[BTH].opcode not in (SEND_ONLY, SEND_ONLY_WITH_INVALIDATE):
            continue
        queue_pair, psn = (packet[IP].dst, packet[BTH].dqpn), packet[BTH].psn
        if 0 < (psn - latest.get(queue_pair, psn - 1)) % PSNS < PSNS // 2:
            latest[queue_pair] = psn
            yield packet


def captured_iops(capture: Path, transport: object, start_ns: int, end_ns: int) -> float:
    """Count the response capsules that left the bridge within the window."""
    responses = roce_responses if transport == "roce" else tcp_responses
    with PcapReader(str(capture)) as packets:
        sent = (packet for packet in packets if IP in packet and packet[IP].src == BRIDGE_ADDRESS)
        count = sum(start_ns <= packet.time * 10**9 < end_ns for packet in responses(sent))
    return count * 1e9 / (end_ns - start_ns)


def run_row(row: Row) -> Result:
    """Return the row's result, which has an "error" if the run failed."""
    capture = OUTPUT / f"{row.name}.pcap"
    flags = DEFAULTS | row.flags | ({"pcap": capture} if row.check_capture else {})
    command = [str(BRIDGECTL), "sim", "bench", "--json"]
    for name, value in flags.items():
        command += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        return {"error": f"{' '.join(command)}\n{process.stdout}{process.stderr}".strip()}

    result: Result = json.loads(process.stdout)
    if row.check_capture and "error" not in result:
        window = result["window_ns"]
        result["captured_iops"] = captured_iops(
            capture, flags["transport"], window["start"], window["end"]
        )
    (OUTPUT / f"{row.name}.json").write_text(json.dumps(result, indent=2) + "\n")
    return result


def shortfall(row: Row, result: Result) -> str | None:
    """Say why the row fails, if it does."""
    if "error" in result:
        return str(result["error"])
    connections = (DEFAULTS | row.flags)["connections"]
    if result["connections_served"] != connections:
        return f"only {result['connections_served']} of {connections} connections completed I/O"
    if row.check_capture and abs(result["captured_iops"] / result["iops"] - 1) > CAPTURE_TOLERANCE:
        return f"the capture shows {figure(result['captured_iops'], 'iops')}"
    if result["slowest_connection_share"] < row.fair_share:
        return f"a connection got under {row.fair_share:.0%} of the mean"
    if result[row.metric] < row.gate:
        return f"{1 - result[row.metric] / row.gate:.1%} under its target"
    return None


def figure(value: float, metric: str) -> str:
    return f"{value / 1e6:.3f}M" if metric == "iops" else f"{value:.1f} Gb/s"


def table_line(name: str, *cells: str) -> str:
    return f"{name:<26}" + "".join(f"{cell:>11}" for cell in cells)


def describe(row: Row, result: Result) -> str:
    if "error" in result:
        return table_line(row.name)
    measured = result[row.metric]
    limit = measured * result["wire_limit_iops"] / result["iops"]
    return table_line(
        row.name,
        *(figure(value, row.metric) for value in (measured, row.gate, limit)),
        f"{result['latency_us']['mean']:.1f}",
        f"{result['slowest_connection_share']:.2f}",
        f"{result['cycles_per_second']:,.0f}",
    )


def select_rows() -> list[Row]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--row",
        action="append",
        default=[],
        help="parts of row names, with spaces or commas between",
    )
    parser.add_argument("--quick", action="store_true", help="only three 4 KiB rows")
    arguments = parser.parse_args()
    parts = " ".join(arguments.row).replace(",", " ").split()
    for part in parts:
        if not any(part in row.name for row in ROWS):
            parser.error(f"no row matches {part!r}; there are {', '.join(r.name for r in ROWS)}")
    if parts:
        return [row for row in ROWS if any(part in row.name for part in parts)]
    return [row for row in ROWS if row.quick or not arguments.quick]


def main() -> int:
    rows = select_rows()
    OUTPUT.mkdir(parents=True, exist_ok=True)
    columns = ("simulated", "target", "wire limit", "mean us", "slowest", "cycles/s")
    print(table_line("row", *columns), flush=True)
    failures = 0
    with ThreadPoolExecutor(PARALLEL_ROWS) as pool:
        for row, result in zip(rows, pool.map(run_row, rows), strict=True):
            problem = shortfall(row, result)
            failures += problem is not None
            print(describe(row, result), f" FAIL: {problem}" if problem else " ok", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
