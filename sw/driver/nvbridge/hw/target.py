"""The target block's tables of queues, namespaces and SSDs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from ..base.timing import SECOND
from ..wire.nvme import MEMORY_PAGE_BYTES, Oncs
from .capabilities import local_port
from .meter import Meter
from .registers import target
from .registers.target import CommandOp as Op
from .registers.target import MapAccess, QueueState

WORD_BITS = 32
WORD = 1 << WORD_BITS
COMMAND_TICKS, SECTOR_TICKS = SECOND << 12, SECOND << 16  # In a second.

Access = MapAccess


class Blocks(Protocol):
    """A run of blocks on a device."""

    @property
    def first_block(self) -> int: ...

    @property
    def blocks(self) -> int: ...

    @property
    def block_size(self) -> int: ...


@dataclass(frozen=True)
class Abilities:
    """What a device can do, or what a controller has advertised."""

    max_transfer_bytes: int
    oncs: Oncs

    def __and__(self, other: "Abilities") -> "Abilities":
        smaller = min(self.max_transfer_bytes, other.max_transfer_bytes)
        return Abilities(smaller, self.oncs & other.oncs)

    def without(self, commands: Oncs) -> "Abilities":
        return Abilities(self.max_transfer_bytes, self.oncs ^ self.oncs & commands)

    def record(self) -> tuple[int, int]:
        return self.max_transfer_bytes, int(self.oncs)

    @classmethod
    def restored(cls, record: tuple[int, int]) -> "Abilities":
        return cls(record[0], Oncs(record[1]))


@dataclass(frozen=True)
class NamespaceEntry:
    blocks: Blocks
    ssd: int | None  # None: the null device.
    can: Abilities
    nsid: int
    fuses: bool = False


class TargetRegisters:
    """`look` says whether the core is lost. It follows each read on which safety rests."""

    def __init__(
        self, registers: target.Target, meter: Meter, look: Callable[[], bool] = bool
    ) -> None:
        self.meter = meter
        self._registers, self._look = registers, look

    def store_queue(
        self,
        conn: int,
        state: QueueState,
        size: int,
        *,
        qid: int = 0,
        row: int = 0,
        flow_control: bool = True,
        port: int = 0,
        host: int = 0,
    ) -> None:
        self._registers.queue.write(
            state=state, size=size, controller=row, no_sqhd=not flow_control, port=local_port(port)
        )
        self._registers.queue_id.write(sqid=qid, host=host)
        self._run(Op.STORE_QUEUE, conn)

    def cap_ports(self, capped: bool) -> None:
        """Keep a part of the pages from each port for the other, or let one have them all."""
        self._registers.port_shares.write(capped=capped)

    def count_hosts(self, hosts: int) -> None:
        """Say how many hosts have I/O queues, which sets their shares."""
        self._registers.host_shares.write(hosts=hosts)

    def store_keep_alive(self, row: int, timeout_us: int) -> None:
        """Restart a controller's timer, unless it has run out. With 0 it never will."""
        self._registers.keep_alive_low.write(timeout_us % WORD)
        self._registers.keep_alive_high.write(timeout_us // WORD)
        self._run(Op.STORE_KEEP_ALIVE, row)

    def host_of(self, conn: int) -> int | None:
        """Return the number of a queue's host, if hardware has it as an I/O queue."""
        self._run(Op.LOAD_QUEUE, conn)
        is_io = self._registers.queue.read().state == QueueState.IO
        return self._registers.queue_id.read().host if is_io else None

    def queue_status(self, conn: int) -> target.QueueStatus:
        self._run(Op.LOAD_QUEUE, conn)
        status = self._registers.queue_status.read()
        self._look()
        return status

    def queue_is_on(self, conn: int) -> bool:
        halted = self.queue_status(conn).halted
        return not halted and self._registers.queue.read().state != QueueState.OFF

    def store_map(
        self, row: int, index: int, nsid: int, access: Access, is_visible: bool = True
    ) -> None:
        """One that is not visible lets only the commands run that have arrived already."""
        self._registers.nsid.write(nsid)
        self._registers.map.write(visible=is_visible, access=access)
        self._registers.command.write(op=Op.STORE_MAP, index=row, ns=index)

    def clear_map(self, row: int, index: int) -> None:
        self._registers.map.write()
        self._registers.command.write(op=Op.STORE_MAP, index=row, ns=index)

    def visible(self, row: int, namespaces: int) -> Iterator[int]:
        """Yield the numbers, of so many, that a controller sees."""
        for first in range(0, namespaces, WORD_BITS):
            self._registers.command.write(op=Op.LOAD_MAP, index=row, ns=first)
            bits = self._registers.visible.read().namespaces
            yield from (first + bit for bit in range(WORD_BITS) if bits >> bit & 1)

    def cache(self, row: int, index: int) -> target.Cache:
        """A core that is lost cannot tell, so the worst is taken."""
        self._registers.command.write(op=Op.LOAD_CACHE, index=row, ns=index)
        state = self._registers.cache.read()
        return target.Cache.pack(unflushed=1, lost=1) if self._look() else state

    def store_cache(self, row: int, index: int, lost: bool, unflushed: bool = False) -> None:
        """With `lost`, the next Flush of that namespace fails."""
        self._registers.cache.write(lost=lost, unflushed=unflushed)
        self._registers.command.write(op=Op.STORE_CACHE, index=row, ns=index)

    def store_rate(self, index: int, iops: float, bandwidth: float) -> None:
        """0 is no limit. The least that hardware knows is 1 command, or 250,000 bytes, a second."""
        registers = self._registers
        registers.command_time.write(round(COMMAND_TICKS / max(iops, 1)) if iops else 0)
        sector_time = round(SECTOR_TICKS * 512 / max(bandwidth, 250_000)) if bandwidth else 0
        registers.sector_time.write(value=sector_time)
        self._run(Op.STORE_RATE, index)

    def is_throttled(self, index: int) -> bool:
        """Say whether a command has waited for the rate since it was stored."""
        self._run(Op.LOAD_NAMESPACE, index)
        return bool(self._registers.in_flight.read().throttled)

    def has_fused(self, index: int) -> bool:
        self._run(Op.LOAD_NAMESPACE, index)
        return bool(self._registers.in_flight.read().has_fused)

    def fence(self, ssd: int) -> Callable[[], bool]:
        """Return a test of whether the commands that an SSD has now have ended."""

        def next_round() -> int:
            self._run(Op.FENCE, ssd)
            return self._registers.fence.read().round

        first = next_round()
        return lambda: (next_round() - first) % (1 << 16) >= 2 or self._look()

    def arm_abort(self, number: int, conn: int, cid: int) -> None:
        self._registers.abort[number].write(armed=1, conn=conn, cid=cid)

    def is_abort_armed(self, number: int) -> bool:
        return bool(self._registers.abort[number].read().armed)

    def disarm_abort(self, number: int) -> bool:
        """Say whether its command was aborted."""
        was_aborted = self._registers.abort[number].read().aborted
        self._registers.abort[number].write()
        return bool(was_aborted)

    def store_namespace(self, index: int, entry: NamespaceEntry, enabled: bool) -> None:
        registers, namespace, ssd, can = self._registers, entry.blocks, entry.ssd, entry.can
        registers.nsid.write(entry.nsid)
        for blocks, high, low in (
            (namespace.first_block, registers.ns_offset_high, registers.ns_offset_low),
            (namespace.blocks, registers.ns_size_high, registers.ns_size_low),
        ):
            high.write(blocks // WORD)
            low.write(blocks % WORD)
        registers.ns.write(
            enabled=enabled,
            is_null=ssd is None,
            ssd=ssd or 0,
            block_4k=namespace.block_size == 4096,
            compare=Oncs.COMPARE in can.oncs,
            write_zeroes=Oncs.WRITE_ZEROES in can.oncs,
            dsm=Oncs.DATASET_MANAGEMENT in can.oncs,
            fused=entry.fuses,
            max_pages=can.max_transfer_bytes // MEMORY_PAGE_BYTES,
        )
        self._run(Op.STORE_NAMESPACE, index)

    def namespace_in_flight(self, index: int) -> int:
        self._run(Op.LOAD_NAMESPACE, index)
        commands = self._registers.in_flight.read().commands
        self._look()
        return commands

    def ssd_in_flight(self, ssd: int) -> int:
        self._run(Op.LOAD_SSD, ssd)
        return self._registers.in_flight.read().commands

    def set_ssd_limit(self, ssd: int, commands: int) -> None:
        self._registers.ssd_limit.write(commands=commands)
        self._run(Op.STORE_SSD, ssd)

    def next_halt(self) -> int | None:
        """Take the oldest report of a queue whose host overran it, or was silent for too long."""
        report = self._registers.halt.read()
        if not report.valid:
            return None
        self._run(Op.CLEAR_HALT)
        return report.conn

    def _run(self, op: Op, index: int = 0) -> None:
        self._registers.command.write(op=op, index=index)
