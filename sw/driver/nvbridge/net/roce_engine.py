"""The hardware that carries a connected queue pair: RoCEv2 and NVMe over RDMA."""

from collections.abc import Callable, Iterator

from ..base.timing import Timing
from ..hw.registers import Registers
from ..hw.registers.roce import CommandOp
from ..hw.registers.roce import EventHeadCause as Failure
from ..wire import roce
from .backlog import backlog_passes
from .cm import Channel
from .ip import Marking
from .paths import Paths, QueuePair


class RoceEngine:
    def __init__(self, registers: Registers, paths: Paths, timing: Timing) -> None:
        self._roce, self._options = registers.roce, registers.nvme_rdma.options
        self._card, self._paths = registers, paths
        self._timing = timing.roce
        self._roce.ack_delay_us.write(timing.roce.ack_delay_us)
        self._roce.rnr_timer.write(timing.roce.rnr_timer)
        self._roce.entry_rnr_timer.write(timing.roce.entry_rnr_timer)
        self._roce.cnp_interval_us.write(timing.roce.cnp_interval_us)
        self._roce.pace_period_us.write(timing.roce.pace_period_us)

    def timeouts(self) -> int:
        return self._roce.timeouts.read()

    def has_room(self, pair: QueuePair) -> bool:
        return self._paths.has_room(pair)

    def open(self, conn: int, channel: Channel, mac: bytes, marking: Marking, reads: int) -> None:
        """Make a queue pair live, with at most `reads` RDMA Reads outstanding."""
        request, stage = channel.request, self._roce.stage
        self.set_path(conn, channel.pair, mac, marking)
        self.set_io(conn, False)
        stage.send_psn.write(request.psn)
        stage.receive_psn.write(channel.psn)
        stage.timeout_us.write(self._timeout_us(request.ack_timeout))
        stage.options.write(
            mtu=request.mtu,
            port=channel.pair.route.port_in_core,
            read_depth=reads,
            retries=request.retries,
            rnr_retries=request.rnr_retries,
        )
        self._roce.command.write(conn=conn, op=CommandOp.OPEN)
        self._paths.insert(conn, channel.pair)

    def adopt(self, conn: int, pair: QueuePair) -> tuple[bytes, Marking] | None:
        """Return the path of a queue pair that hardware carries; close any other for good."""
        self._roce.command.write(conn=conn, op=CommandOp.LOAD)
        if self._paths.adopt(conn, pair, wanted=bool(self._roce.state.read().open)):
            return self._paths.load(conn)
        self._roce.command.write(conn=conn, op=CommandOp.CLOSE)
        return None

    def set_path(self, conn: int, pair: QueuePair, mac: bytes, marking: Marking) -> None:
        self._paths.store(conn, pair, mac, marking)

    def set_io(self, conn: int, io: bool) -> None:
        self._options.write(conn=conn, io=io)

    def is_busy(self, conn: int) -> bool:
        """Say whether a queue pair has work that the host has not acknowledged."""
        self._roce.command.write(conn=conn, op=CommandOp.LOAD)
        return bool(self._roce.state.read().busy)

    def has_heard(self, conn: int) -> bool:
        """Say whether the host has answered a request since the last call."""
        self._roce.command.write(conn=conn, op=CommandOp.LISTEN)
        return bool(self._roce.state.read().heard)

    def unanswered_psn(self, conn: int) -> int:
        """Return the first of our PSNs that the host has not acknowledged."""
        self._roce.command.write(conn=conn, op=CommandOp.LOAD)
        return self._roce.unanswered.read()

    def backlog_passes(self) -> Callable[[], bool]:
        return backlog_passes(self._card)

    def close(self, conn: int, pair: QueuePair) -> None:
        """Give up a queue pair's work. It sends nothing more."""
        self._roce.command.write(conn=conn, op=CommandOp.CLOSE)
        self._paths.remove(pair)

    def failures(self) -> Iterator[tuple[int, Failure]]:
        while (event := self._roce.event_head.read()).valid:
            self._roce.event_pop.write(pop=1)
            yield event.conn, Failure(event.cause)

    def _timeout_us(self, code: int) -> int:
        """Follow the host within our limits. Its code 0 asks for a wait without end."""
        longest_us = self._timing.max_timeout_us
        asked_us = roce.timeout_us(code) if code else longest_us
        return max(self._timing.min_timeout_us, min(asked_us, longest_us))
