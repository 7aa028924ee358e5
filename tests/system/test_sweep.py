"""Workloads drawn at random reach 90% of the lowest limit that applies to them."""

import json
import os
from dataclasses import dataclass
from random import Random

import pytest

from support.forked import bridgectl

DRAWS = 32
SSDS = 8
WIRE_BYTES, LINK_BYTES = 12.5e9, 15.12e9  # In a second, each way.
AWAY = 17e-6  # The cable both ways, the host's pause, and two trips over PCIe.
FETCH = 11e-6  # The cable again, for a write whose data must be asked for.
INLINE = 4096


@dataclass(frozen=True)
class Ssd:
    read: float
    write: float
    iops: float
    link_bytes: float
    read_bytes: float = float("inf")
    write_bytes: float = float("inf")


MODELS = {
    "gen4": Ssd(80e-6, 15e-6, 1.4e6, LINK_BYTES / 2, 6.9e9, 4.2e9),
    "optane": Ssd(8e-6, 8e-6, 5e6, LINK_BYTES / 4),
}


def on_pcie(payload):
    return payload + 24 * -(-payload // 256)


@dataclass(frozen=True)
class Workload:
    transport: str
    bs: int
    rwmixread: int
    mtu: int
    connections: int
    iodepth: int
    ssd_model: str

    def __str__(self):
        return "-".join(map(str, vars(self).values()))

    def limits(self, wire_iops):
        """Return the commands a second that each part allows."""
        ssd, ssds = MODELS[self.ssd_model], min(SSDS, self.connections)
        reads, bs = self.rwmixread / 100, self.bs
        writes = 1 - reads
        media = reads * max(1 / ssd.iops, bs / ssd.read_bytes)
        media += writes * max(1 / ssd.iops, bs / ssd.write_bytes)
        # A command also has its entry, its completion, and the requests for what the SSD reads.
        inward = reads * on_pcie(bs) + writes * 24 * -(-bs // 512) + on_pcie(16)
        outward = writes * on_pcie(bs) + on_pcie(64)
        limits = {
            "the wire": wire_iops,
            "the link": LINK_BYTES / max(inward, outward),
            "the SSDs": ssds / max(media, max(inward, outward) / ssd.link_bytes),
            "the depth": self.connections * self.iodepth / self.latency(),
        }
        if self.transport == "roce" and writes > reads:  # The host acknowledges each message.
            acks = 86 * (1 + reads) / WIRE_BYTES
            limits["the wire, with ACKs"] = 1 / (1 / wire_iops + acks)
        return limits

    def latency(self):
        """Return the time of a command that waits for no other."""
        ssd, reads = MODELS[self.ssd_model], self.rwmixread / 100
        write = ssd.write + (FETCH if self.bs > INLINE else 0)
        moving = self.bs / WIRE_BYTES + on_pcie(self.bs) / ssd.link_bytes
        return AWAY + moving + reads * ssd.read + (1 - reads) * write

    def is_clear_cut(self):
        """Where the depth only just fills a part, chance makes commands queue and leave gaps."""
        limits = self.limits(WIRE_BYTES / self.bs)
        depth = limits.pop("the depth")
        outstanding = self.connections * self.iodepth
        is_quick = outstanding <= 4096 and outstanding * self.bs <= 32 << 20
        return is_quick and not 0.4 < depth / min(limits.values()) < 3


def draw():
    random, drawn = Random(int(os.environ.get("SEED", "1"))), []
    while len(drawn) < DRAWS:
        workload = Workload(
            transport=random.choice(["tcp", "roce", "iwarp"]),
            bs=random.choice([512, 1024, 4096, 8192, 16384, 65536, 131072]),
            rwmixread=random.choice([0, 30, 70, 100]),
            mtu=random.choice([1500, 4200, 9000]),
            connections=random.choice([1, 2, 8, 32, 128]),
            iodepth=random.choice([1, 4, 16, 64, 127]),
            ssd_model=random.choice(list(MODELS)),
        )
        if workload.is_clear_cut() and workload not in drawn:
            drawn.append(workload)
    return drawn


@pytest.mark.soak
@pytest.mark.parametrize("workload", draw(), ids=str)
def test_a_workload_comes_near_its_limit(workload):
    words = [x for name, value in vars(workload).items() for x in (f"--{name}", value)]
    words = [str(word).replace("_", "-") for word in words]
    ssds = min(SSDS, workload.connections)
    fixed = ("--attach", "peer", "--rw", "randrw", "--ssds", ssds, "--ios", 200)
    result = json.loads(bridgectl("sim", "bench", "--json", *fixed, *words).stdout)
    limits = workload.limits(result["wire_limit_iops"])
    lowest = min(limits, key=limits.get)
    share = result["iops"] / limits[lowest]
    print(f"{workload}: {share:.0%} of {lowest}, {result['iops']:,.0f} a second")
    assert result["connections_served"] == workload.connections
    assert share >= 0.9, f"{share:.0%} of {lowest}"
