"""The stall profile: where a window's cycles went, and how full the links and pools were."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..api.measurements import LinkUse, PoolUse, Profile, StageShares
from ..base.scheduler import Scheduler
from ..base.timing import CORE_HZ, SECOND
from ..hw.bus.access import read_halves
from ..hw.capabilities import PORTS_PER_CORE, absent_blocks
from ..hw.meter import Group, Meter
from ..hw.registers import Registers
from ..hw.registers.profile import ControlLink, ControlStage
from ..net.ethernet import EthernetPorts
from ..ssd.bring_up import Backplane
from ..ssd.device import Ssd
from ..ssd.enumeration import Link, PcieError
from ..ssd.root_port import LIMITS
from ..wire.nvme import Cqe, Sqe
from .bottleneck import bottleneck
from .pools import free_counts

WRAP = 1 << 32
MAX_CYCLES = WRAP - 1
POOLS = ("read_pages", "write_pages", "tags")
LARGEST_COMMAND_PAGES = 32
RESERVED_TAGS = 256  # For the daemon and Keep Alive, so I/O runs short with these still free.
SHORT_BELOW = (LARGEST_COMMAND_PAGES, LARGEST_COMMAND_PAGES, RESERVED_TAGS + 32)

TLP_OVERHEAD, DOORBELL_BYTES = 24, 4
TLP_SHARE = 0.96  # Of a PCIe link; the rest is the link layer's own traffic.
WAYS = ("in", "out")  # Of the card.


def _pcie_bytes_per_second(link: Link) -> float:
    lane_bits = 2e9 * link.generation if link.generation < 3 else 1e9 * 2**link.generation * 64 / 65
    return link.lanes * lane_bits / 8 * TLP_SHARE


@dataclass(frozen=True)
class _Window:
    skips_idle: bool
    opened_us: int
    ssd_bytes: dict[str, tuple[float, float]]
    frames: tuple[int, int]


class Profiler:
    """A core has one window, so starting one ends any other.

    `at_rest` is `free_counts` after the card's reset. Without it, the card must be at rest.
    """

    def __init__(
        self,
        card: Registers,
        meter: Meter,
        ethernet: EthernetPorts,
        backplane: Backplane,
        scheduler: Scheduler,
        at_rest: dict[str, int] | None = None,
        core: int = 0,
    ) -> None:
        self._registers, self._core = card.profile, core
        self._received = [port.rx_frames for port in card.net.port]
        roce, absent = card.roce, absent_blocks(card)
        refusals = {
            "roce": (roce.rnr_naks_sent, roce.out_of_order, roce.duplicates),
            "tcp": (card.tcp.refusals,),
        }
        self._refused = [x for block, each in refusals.items() if block not in absent for x in each]
        self._is_root = card.mgmt.root_ports.read() > 0
        self._meter, self._ethernet, self._backplane = meter, ethernet, backplane
        self._scheduler = scheduler
        sizes = at_rest or free_counts(card.target)
        self._sizes = [sizes[name] for name in POOLS]
        self._window: _Window | None = None
        for pool, free in zip(self._registers.pool, SHORT_BELOW, strict=True):
            pool.short_below.write(free=free)

    def start(self, skip_idle: bool = False) -> None:
        """Open a window.

        With `skip_idle` a virtual card may skip idle time, which then counts as starved by the
        daemon's clock. That is exact only where this clock is the card's, as in lock step.
        """
        self.abandon()
        ssd_bytes = {ssd.name: self._ssd_bytes(ssd) for ssd in self._ssds()}
        frames = self._frames()
        self._registers.control.write(run=1, every_cycle=not skip_idle)
        self._scheduler.refresh()
        self._window = _Window(skip_idle, self._scheduler.now_us, ssd_bytes, frames)

    def stop(self) -> Profile:
        """Close the window, and return the profile."""
        assert self._window
        window = self._window
        # Read before the window closes as before it opened, so that both spans are as long.
        ssd_bytes = {ssd.name: self._ssd_bytes(ssd) for ssd in self._ssds()}
        spans = zip(window.frames, self._frames(), strict=True)
        received, refused = ((last - first) % WRAP for first, last in spans)
        self.abandon()
        self._scheduler.refresh()
        elapsed = (self._scheduler.now_us - window.opened_us) * CORE_HZ // SECOND
        simulated = bool(self._registers.card.read().simulated)
        counted = self._registers.cycles.read()
        cycles = max(counted, elapsed if simulated and window.skips_idle else 0, 1)
        seconds = cycles / CORE_HZ
        links = list(self._counted_links(seconds))
        if counted < MAX_CYCLES:  # Or the meter has counted for longer than the window lasted.
            links += self._ssd_links(window.ssd_bytes, ssd_bytes, seconds)
        stages = [self._stage(stage, cycles) for stage in ControlStage]
        pools = list(self._pools(cycles))
        share = min(refused / received, 1) if received else 0
        return Profile(
            simulated=simulated,
            cycles=cycles,
            seconds=seconds,
            stages=stages,
            links=links,
            pools=pools,
            refused=share,
            bottleneck=bottleneck(links, stages, pools, share),
        )

    def abandon(self) -> None:
        """Close any window without reading it."""
        self._window = None
        self._registers.control.write(run=0)

    def _ssds(self) -> Sequence[Ssd]:
        return [ssd for ssd in self._backplane.ssds if not ssd.problem]

    def _frames(self) -> tuple[int, int]:
        """Return the frames received, and those of them that a transport did not take."""
        return sum(each.read() for each in self._received), sum(
            each.read() for each in self._refused
        )

    def _stage(self, stage: ControlStage, cycles: int) -> StageShares:
        self._registers.control.write(stage=stage)
        self._registers.control.read()  # The counts take a cycle to follow.
        busy, blocked = self._registers.busy.read(), self._registers.blocked.read()
        return StageShares(
            name=stage.name.lower(),
            busy=busy / cycles,
            starved=(cycles - busy - blocked) / cycles,
            blocked=blocked / cycles,
        )

    def _pools(self, cycles: int) -> Iterator[PoolUse]:
        for name, size, pool in zip(POOLS, self._sizes, self._registers.pool, strict=True):
            yield PoolUse(
                name=name,
                size=size,
                high_water=max(size - pool.lowest.read().free, 0),
                short=pool.short_cycles.read() / cycles,
            )

    def _counted_links(self, seconds: float) -> Iterator[LinkUse]:
        port = self._core * PORTS_PER_CORE
        wires = {at: self._ethernet.link_gbps(port + at) * 1e9 / 8 for at in range(PORTS_PER_CORE)}
        link = "root port {index}" if self._is_root else "core {index}"
        for kind, prefix, title, first, limits in (
            ("wire", "port", "the wire {way} port {index}", port, wires),
            ("pcie", "pcie", f"the PCIe link {{way}} {link}", self._core, self._root_limits()),
        ):
            for index, limit in limits.items():
                for way, words in zip(WAYS, ("into", "out of"), strict=True):
                    name = f"{prefix}{first + index}_{way}"
                    self._registers.control.write(
                        link=ControlLink[f"{prefix}{index}_{way}".upper()]
                    )
                    self._registers.control.read()
                    moved = read_halves(self._registers.bytes_low, self._registers.bytes_high)
                    text = title.format(way=words, index=first + index)
                    yield _link(kind, name, text, moved / seconds, limit)

    def _root_limits(self) -> dict[int, float]:
        """Return what each of the card's links can carry, if an SSD behind it answers."""
        limits: dict[int, float] = {}
        for ssd in self._ssds():
            if ssd.port.index not in limits:
                with suppress(PcieError):
                    limits[ssd.port.index] = _pcie_bytes_per_second(
                        self._backplane.path(ssd)[0].link
                    )
        return limits

    def _ssd_bytes(self, ssd: Ssd) -> tuple[float, float]:
        """Return what an SSD's commands so far have put on its link, in and out, by arithmetic."""
        counts = self._meter.read(Group.SSD, ssd.index)
        commands = sum(each.commands for each in counts.values())
        read, written = counts["read"].bytes, counts["write"].bytes
        framed = 1 + TLP_OVERHEAD / LIMITS.max_payload_bytes
        requests = commands + written / LIMITS.max_read_request_bytes
        return (
            read * framed + requests * TLP_OVERHEAD + commands * (Cqe.size() + TLP_OVERHEAD),
            written * framed + commands * (Sqe.size() + DOORBELL_BYTES + 2 * TLP_OVERHEAD),
        )

    def _ssd_links(
        self,
        before: dict[str, tuple[float, float]],
        after: dict[str, tuple[float, float]],
        seconds: float,
    ) -> Iterator[LinkUse]:
        for ssd in self._ssds():
            limit = _pcie_bytes_per_second(ssd.endpoint.link)
            spans = zip(before.get(ssd.name, (0, 0)), after[ssd.name], strict=True)
            for way, words, (first, last) in zip(WAYS, ("from", "to"), spans, strict=True):
                title = f"the PCIe link {words} {ssd.name}"
                yield _link("pcie", f"{ssd.name}_{way}", title, (last - first) / seconds, limit)


def _link(kind: str, name: str, title: str, bytes_per_second: float, limit: float) -> LinkUse:
    return LinkUse(
        name=name,
        kind=kind,
        title=title,
        bytes_per_second=bytes_per_second,
        use=bytes_per_second / limit if limit else 0,
    )
