"""The life of a run: its checks, its end, and giving back what it took."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...api.measurements import PerfResult, PerfStatus
from ...base.errors import BridgeError, BusyError, InvalidError, NotFoundError
from ...base.scheduler import Scheduler, Task
from ...base.timing import CORE_HZ, MILLISECOND, SECOND, Timing
from ...config.model import Config
from ...config.volumes import SsdDevice
from ...config.workload import SMALLEST_BYTES, Workload
from ...hw.bus.access import read_halves
from ...hw.registers import Registers
from ...hw.target import WORD, TargetRegisters
from ...journal.file import Journal
from ...journal.records import ONLY, PerfRecord
from ...nvmf.fabric import Fabric
from ...nvmf.namespaces import NamespaceTable, use_of
from ...ssd.device import Ssd
from .jobs import Jobs
from .report import rates

TICK_US = 50 * MILLISECOND
# Counted in ticks, not time, so that a daemon that was held up blames no client and no SSD.
LEASE_TICKS = 100
# All that a timed run issues if the daemon dies; over a second's worth at the generator's best.
ALLOWANCE = 1 << 26
SHUTDOWN_US = 5 * SECOND
RUNS_KEPT = 16
MAX_SPAN = 32
LARGE_BLOCK = 4096

log = logging.getLogger(__name__)


@dataclass
class _Run:
    id: int
    workload: Workload
    jobs: Jobs
    first_completion: int
    state: Literal["running", "stopping", "done"] = "running"
    completed: int = 0
    unwatched_ticks: int = 0
    stopped: str | None = None  # Why it ended early.
    problem: str | None = None
    result: PerfResult | None = None


def _settings(workload: Workload) -> dict[str, int]:
    size = (workload.bs // SMALLEST_BYTES).bit_length() - 1
    return {"writes": workload.writes, "random": workload.random, "size": size}


class LoadGenerator:
    """One core's, with one run at a time. A run ends when nobody asks for its status for 5 s."""

    def __init__(
        self,
        card: Registers,
        tables: TargetRegisters,
        fabric: Fabric,
        namespaces: NamespaceTable,
        scheduler: Scheduler,
        timing: Timing,
        journal: Journal | None = None,
    ) -> None:
        self._registers = card.perf
        self._simulated = bool(card.profile.card.read().simulated)
        self._tables, self._fabric, self._namespaces = tables, fabric, namespaces
        self._scheduler = scheduler
        self._journal = journal or Journal()
        self._patience_ticks = timing.device_us // TICK_US
        self._runs: dict[int, _Run] = {}
        self._active: _Run | None = None

    @property
    def last_id(self) -> int:
        return max(self._runs, default=0)

    def knows(self, run_id: int) -> bool:
        return run_id in self._runs

    def check_idle(self) -> None:
        if run := self._active:
            raise BusyError(
                f"perf run {run.id} is still {run.state}, and there is one load generator"
                + (f": {run.problem}" if run.problem else "")
            )

    def start(self, workload: Workload, ssds: Sequence[Ssd], run_id: int) -> PerfStatus:
        """Start a run and return its status; or raise BridgeError, with nothing taken."""
        self.check_idle()
        self._check(workload, ssds)
        jobs = Jobs(self._tables, self._fabric, self._namespaces, ssds, workload)
        run = self._begin(run_id, workload, jobs)
        log.info("perf run %d: %s on %s", run.id, workload.rw, ", ".join(s.name for s in ssds))
        self._launch(run)
        self._scheduler.refresh()
        self._scheduler.spawn(self._follow(run))
        return self.status(run.id)

    def adopt(self, record: PerfRecord, ssds: Sequence[Ssd]) -> None:
        """End the last daemon's run, and give back what it took."""
        used = [ssds[index] for index in record.ssds]
        jobs = Jobs(self._tables, self._fabric, self._namespaces, used, record.workload, record)
        run = self._begin(record.id, record.workload, jobs)
        self._cut_short(run, "its daemon stopped")
        self._registers.workload.write(**_settings(run.workload))  # It may have been on hold.
        self._scheduler.spawn(self._follow(run))

    def status(self, run_id: int) -> PerfStatus:
        """Say how a run is doing, and note that its client is still there."""
        run = self._runs[run_id]
        run.unwatched_ticks = 0
        return PerfStatus(
            id=run.id,
            state=run.state,
            completed=run.completed,
            problem=run.problem,
            result=run.result,
        )

    def stop(self, run_id: int) -> PerfStatus:
        """Issue no more commands. The result follows when those in flight have ended."""
        self._cut_short(self._runs[run_id], "it was told to stop")
        return self.status(run_id)

    def uses(self, ssd: Ssd) -> bool:
        return bool(self._active and any(job.ssd is ssd for job in self._active.jobs.all))

    def do_without(self, ssd: Ssd) -> None:
        """End the run that uses an SSD, if one does."""
        if self._active and self.uses(ssd):
            self._cut_short(self._active, f"{ssd.name} cannot be used: {ssd.problem}")

    def abandon(self, reason: str) -> None:
        if self._active:
            self._cut_short(self._active, reason)

    def await_end(self) -> Task[None]:
        """Wait a short while for the commands of a run that has been ended."""
        if run := self._active:
            yield from self._scheduler.until(lambda: run.state == "done", SHUTDOWN_US)

    def check(self, config: Config) -> None:
        """Raise BridgeError if a configuration needs an SSD that is being overwritten."""
        if not self._active or not self._active.workload.writes:
            return
        for job in self._active.jobs.all:
            if use_of(config, SsdDevice(serial=job.ssd.serial)):
                raise BusyError(f"the load generator is writing to {job.ssd.name}; stop it first")

    def _begin(self, run_id: int, workload: Workload, jobs: Jobs) -> _Run:
        record = PerfRecord(
            id=run_id,
            workload=workload,
            ssds=tuple(job.ssd.index for job in jobs.all),
            conns=tuple(job.conn for job in jobs.all),
            namespaces=tuple(job.namespace for job in jobs.all),
        )
        self._journal.keep(PerfRecord, ONLY, lambda: record)
        jobs.open()
        run = _Run(run_id, workload, jobs, self._registers.completions.read())
        self._active = self._runs[run_id] = run
        self._runs.pop(run_id - RUNS_KEPT, None)
        return run

    def _check(self, workload: Workload, ssds: Sequence[Ssd]) -> None:
        if not ssds:
            raise NotFoundError("there is no SSD that works; see `ssd_list`")
        for ssd in ssds:
            if ssd.problem:
                raise BridgeError(f"{ssd.name} cannot be used: {ssd.problem}")
            if ssds.count(ssd) > 1:
                raise InvalidError(f"{ssd.name} is named twice")
            abilities = self._namespaces.card_abilities & ssd.abilities
            largest = min(abilities.max_transfer_bytes, ssd.size)
            if not ssd.block_size <= workload.bs <= largest:
                raise BridgeError(
                    f"{ssd.name} moves {ssd.block_size} to {largest} bytes in a command, "
                    f"not {workload.bs}"
                )
            if workload.writes and (use := self._namespaces.use_of(SsdDevice(serial=ssd.serial))):
                raise BusyError(f"{ssd.name} is not overwritten, because {use}")

    def _launch(self, run: _Run) -> None:
        workload, registers = run.workload, self._registers
        settings = _settings(workload)
        registers.workload.write(hold=1, **settings)
        registers.remaining.write(workload.ios or ALLOWANCE)
        turns = [(turn, job) for turn in range(workload.iodepth) for job in run.jobs.all]
        for turn, job in turns[: workload.ios]:
            registers.start.write(
                conn=job.conn,
                job=job.ssd.index,
                block_4k=job.ssd.block_size == LARGE_BLOCK,
                span=min((job.ssd.size // workload.bs).bit_length() - 1, MAX_SPAN),
                rewind=turn == 0,
            )
        registers.workload.write(**settings)

    def _cut_short(self, run: _Run, reason: str) -> None:
        if run.state == "running":
            run.stopped = reason
            log.info("perf run %d ends early: %s", run.id, reason)
            self._issue_no_more(run)

    def _issue_no_more(self, run: _Run) -> None:
        run.state = "stopping"
        self._registers.remaining.write(0)

    def _follow(self, run: _Run) -> Task[None]:
        yield from self._watch(run)
        run.state, run.problem = "stopping", None
        yield from self._scheduler.until(lambda: not run.jobs.unfinished())
        registers = self._registers
        cycles = read_halves(registers.cycles_low, registers.cycles_high)
        command_cycles = read_halves(registers.command_cycles_low, registers.command_cycles_high)
        total, parts = rates(run.jobs.outcomes(), cycles, command_cycles)
        # Giving the numbers back may commit; the record must be gone with that commit.
        self._journal.note(PerfRecord, ONLY, lambda: None)
        run.jobs.close()
        run.result = PerfResult(
            **dict(total),
            **run.workload.model_dump(include={"rw", "bs", "iodepth"}),
            simulated=self._simulated,
            cycles=cycles,
            seconds=cycles / CORE_HZ,
            stopped=run.stopped,
            ssds=parts,
        )
        run.state, self._active = "done", None
        log.info("perf run %d ended after %d commands", run.id, run.completed)

    def _watch(self, run: _Run) -> Task[None]:
        """Keep a run going for as long as it is wanted, and return once nothing is in flight."""
        seconds, registers = run.workload.seconds, self._registers
        end_us = self._scheduler.now_us + round(seconds * SECOND) if seconds else None
        silent_ticks, in_flight = 0, True
        while in_flight:
            timed = end_us is not None and run.state == "running"
            yield min(TICK_US, end_us - self._scheduler.now_us) if end_us and timed else TICK_US
            in_flight = bool(registers.in_flight.read())
            news = (registers.completions.read() - run.first_completion - run.completed) % WORD
            run.completed += news
            run.unwatched_ticks += 1
            silent_ticks = 0 if news else silent_ticks + 1
            if run.unwatched_ticks > LEASE_TICKS:
                self._cut_short(run, "its client has gone")
            if in_flight and silent_ticks == self._patience_ticks:
                names = ", ".join(job.ssd.name for job in run.jobs.unfinished())
                run.problem = f"commands for {names} do not complete"
                log.error("perf run %d keeps its queues while %s", run.id, run.problem)
                self._cut_short(run, run.problem)
            if end_us is None or run.state != "running":
                continue
            if self._scheduler.now_us >= end_us:
                self._issue_no_more(run)
            elif in_flight:
                registers.remaining.write(ALLOWANCE)
            else:
                self._cut_short(run, "the daemon was held up")
