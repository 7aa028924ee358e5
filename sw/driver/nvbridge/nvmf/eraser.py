"""Carries out the ledger's erasures, beside the hosts' I/O."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.ledger import Erasure
from ..config.volumes import Device, Extent, spelt
from ..hw.meter import Group, MeterSum
from ..ssd.device import Ssd
from ..ssd.enumeration import PcieError
from ..ssd.errors import SsdError
from ..ssd.zeroing import UnfitError, Zeroing
from .namespaces import NamespaceTable

# While hosts use an SSD, each command is followed by a rest of this times its length. So erasing
# has a third of the SSD's time at most.
REST = 2

log = logging.getLogger(__name__)


@dataclass
class Job:
    extent: Extent
    done: int
    flushed: int
    cancelled: bool
    problem: str | None = None
    retry_us: int = 0

    @property
    def left(self) -> int:
        return self.extent.size - self.flushed


class Eraser:
    """Each SSD has one command at a time, for the erasure that has least left."""

    def __init__(
        self,
        drives: Mapping[str, Ssd],
        namespaces: NamespaceTable,
        meter: MeterSum,
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self.jobs: dict[Extent, Job] = {}
        self._drives, self._namespaces, self._meter = drives, namespaces, meter
        self._scheduler, self._timing = scheduler, timing
        self._store_us = 0  # No progress is offered before then.
        self._working: set[Device] = set()
        self._zeroings: dict[Device, Zeroing] = {}

    def apply(self, erasures: tuple[Erasure, ...]) -> None:
        earlier, self.jobs = self.jobs, {}
        for each in erasures:
            job = earlier.get(at := Extent(**each.place))
            is_same = job and job.cancelled == each.cancelled
            self.jobs[at] = (
                job if job and is_same else Job(at, each.done, each.done, each.cancelled)
            )
        for device in {each.device for each in erasures} - self._working:
            self._working.add(device)
            self._scheduler.spawn(self._work(device))

    def has_news(self, erasures: tuple[Erasure, ...]) -> bool:
        is_due = self._scheduler.now_us >= self._store_us
        return is_due and [e.done for e in erasures] != [job.flushed for job in self.jobs.values()]

    def hold_up(self, problem: str) -> None:
        """Note that the progress cannot be stored. Until it is, no erasure counts as complete."""
        if any(job.problem != problem for job in self.jobs.values()):
            log.error("erased blocks wait: %s", problem)
        for job in self.jobs.values():
            job.problem = problem
        self._store_us = self._scheduler.now_us + self._timing.watch_us

    def progress(self, erasures: tuple[Erasure, ...]) -> tuple[Erasure, ...]:
        """Return the erasures as far as they are flushed, without those that are complete."""
        jobs = ((each, self.jobs[Extent(**each.place)]) for each in erasures)
        return tuple(each.replace(done=job.flushed) for each, job in jobs if job.left)

    def _work(self, device: Device) -> Task[None]:
        yield 0  # A command commits the journal, which must not hold half of a change.
        while any(each.device == device for each in self.jobs):
            yield from self._scheduler.until(lambda: self._next(device), self._timing.watch_us)
            if job := self._next(device):
                yield from self._stretch(job, self._drives[str(device)])
        self._working.remove(device)

    def _next(self, device: Device) -> Job | None:
        jobs = [job for job in self.jobs.values() if job.extent.device == device and job.left]
        if str(device) not in self._drives:
            for job in jobs:
                job.problem = f"SSD {device} is missing"
                if job.cancelled:
                    job.done = job.flushed = job.extent.size
            return None
        due = (job for job in jobs if job.retry_us <= self._scheduler.now_us)
        ready = (
            job for job in due if job.cancelled or not self._namespaces.may_be_written(job.extent)
        )
        return min(ready, key=lambda job: job.left, default=None)

    def _stretch(self, job: Job, ssd: Ssd) -> Task[None]:
        """Go on for a while, and flush. A reset may have cost the SSD all since the last flush."""
        extent, resets = job.extent, ssd.resets
        try:
            if job.cancelled:
                yield from ssd.read_smart()  # It runs after any command of the last daemon.
                job.done = job.flushed = extent.size
                return
            if (
                extent.end > ssd.size
                or extent.offset % ssd.block_size
                or extent.end % ssd.block_size
            ):
                raise SsdError("its size or format has changed")
            yield from self._zero(job, ssd)
            if not (yield from ssd.flush()):
                raise SsdError("it does not flush its cache")
        except UnfitError:
            for each in self.jobs.values():
                if each.extent.device == extent.device and each.left:
                    each.done = each.flushed = 0
        except (SsdError, PcieError) as error:
            if job.problem != (problem := f"{ssd.name} cannot be erased: {error}"):
                log.error("%s", problem)
            job.problem, job.retry_us = problem, self._scheduler.now_us + self._timing.watch_us
        else:
            if ssd.resets == resets:
                job.flushed = job.done
            if not job.left:
                log.info(
                    "erased %s at offset %s of %s",
                    *map(spelt, (extent.size, extent.offset)),
                    ssd.name,
                )
        job.done = job.flushed

    def _zero(self, job: Job, ssd: Ssd) -> Task[None]:
        extent, scheduler = job.extent, self._scheduler
        end_us, commands = scheduler.now_us + self._timing.erase_stretch_us, None
        while job.done < extent.size and scheduler.now_us < end_us and self.jobs.get(extent) is job:
            zeroing = self._zeroings.get(extent.device)
            if not zeroing or zeroing.ssd is not ssd or zeroing.abilities != ssd.abilities:
                zeroing = self._zeroings[extent.device] = Zeroing(ssd)
            start_us = scheduler.now_us
            reached = yield from zeroing.step(extent.offset + job.done, extent.end)
            job.done, job.problem = reached - extent.offset, None
            earlier, commands = commands, self._meter.read(Group.SSD, ssd.index)
            if commands != earlier or self._namespaces.has_commands_at(ssd):
                yield REST * (scheduler.now_us - start_us)
