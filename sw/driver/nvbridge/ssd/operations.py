"""Runs the operations of an SSD's life, one at a time on each SSD, and follows them to their end.

A format, a sanitize and a shutdown have their SSD to themselves. A self-test and the storing of
firmware run beside the hosts' I/O.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from ..base.errors import BusyError, NotFoundError
from ..base.scheduler import Scheduler, Task
from ..base.timing import MILLISECOND, Timing
from ..journal.file import Journal, Snapshot
from ..journal.records import OperationKind, OperationRecord
from ..wire.nvme_upkeep import Sanact, SanitizeState, SelfTestCode
from . import firmware
from .bring_up import Backplane
from .custody import Custody
from .device import Ssd
from .enumeration import PcieError
from .errors import CommandFailedError, SsdError
from .operation import BUSY_WITH, SHUT_DOWN, Operation
from .upkeep import explained, self_test_problem

POLL_US = 500 * MILLISECOND
SANITIZED = SanitizeState.SUCCEEDED, SanitizeState.SUCCEEDED_WITH_DEALLOCATION

_Work = Callable[[Operation], Task[str]]  # It returns the outcome, or raises.

log = logging.getLogger(__name__)


class Operations:
    """Its callers see to it that no volume is hurt."""

    def __init__(
        self,
        backplane: Backplane,
        custody: Custody,
        journal: Journal,
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self.latest: dict[int, Operation] = {}  # By SSD number.
        self._backplane, self._custody, self._journal = backplane, custody, journal
        self._scheduler, self._poll_us = scheduler, min(POLL_US, timing.watch_us)
        self._last_id = 0
        self._restarting: set[int] = set()  # The SSDs that an operation waits for.
        backplane.found_busy = self._found_busy

    def adopt(self, snapshot: Snapshot) -> None:
        """Follow what the last daemon's SSDs go on with. Nothing is sent to them a second time."""
        for index, record in snapshot.of(OperationRecord).items():
            ssd, self._last_id = self._backplane.ssds[index], max(self._last_id, record.id)
            if record.kind == "format" and ssd.problem and ssd.has_long_command:
                self._backplane.held.add(ssd)
            now_us = self._scheduler.now_us
            operation = Operation(ssd=ssd.name, started_us=now_us, **dict(record))
            self.latest[index] = operation
            self._scheduler.spawn(self._run(index, operation, self._resume(operation, ssd)))

    def format(self, ssd: Ssd, block_size: int) -> Operation:
        def send(operation: Operation) -> Task[None]:
            yield from self._custody.reopen(ssd)
            index = yield from ssd.upkeep.choose_format(block_size)
            self._note_begun(ssd, operation)
            yield from self._custody.watching(ssd, ssd.upkeep.format(index))

        def work(operation: Operation) -> Task[str]:
            successor = yield from self._offline(operation, ssd, send(operation))
            if successor.block_size != block_size:
                raise SsdError(f"it still has blocks of {successor.block_size} bytes")
            return _formatted(successor)

        return self._start_offline(ssd, "format", work)

    def sanitize(self, ssd: Ssd, action: Sanact | None) -> Operation:
        def send(operation: Operation) -> Task[None]:
            yield from self._custody.reopen(ssd)
            yield from self._custody.watching(ssd, ssd.upkeep.sanitize(action))
            self._note_begun(ssd, operation)
            yield from self._follow(operation, ssd.upkeep.sanitize_progress)

        def work(operation: Operation) -> Task[str]:
            return _sanitized((yield from self._offline(operation, ssd, send(operation))))

        return self._start_offline(ssd, "sanitize", work)

    def shut_down(self, ssd: Ssd) -> Operation:
        def work(operation: Operation) -> Task[str]:
            self._note_begun(ssd, operation)
            if was_working := not ssd.problem:
                yield from self._custody.drain(ssd)
            try:
                yield from self._custody.take(ssd, BUSY_WITH["shutdown"])
                if not was_working:
                    yield from self._custody.reopen(ssd)
                    yield from ssd.shut_down()
            except (SsdError, PcieError):
                yield from self._restart(operation, ssd)
                raise
            self._custody.leave(ssd, SHUT_DOWN)
            return "it can be removed"

        return (self._start_offline if ssd.problem else self._start)(ssd, "shutdown", work)

    def change_firmware(
        self,
        ssd: Ssd,
        image: bytes,
        wanted_slot: int | None,
        activates: bool,
        objection: Callable[[], str | None],
    ) -> Operation:
        """Without an image it activates a slot. `objection` says what a restart would hurt."""

        def work(operation: Operation) -> Task[str]:
            yield from ssd.alone(ssd.upkeep.check_firmware(downloads=bool(image)))
            slots = yield from ssd.alone(ssd.upkeep.slots())
            slot = firmware.choose_slot(slots, wanted_slot, bool(image), activates)
            self._note_begun(ssd, operation)
            reset = yield from firmware.store(operation, ssd, image, slot, activates)
            if not activates:
                slots = yield from ssd.alone(ssd.upkeep.slots())
                return (
                    f"slot {slot} has firmware {slots.revisions.get(slot)}, which does not run yet"
                )
            try:
                yield from firmware.stop_to_activate(self._custody, ssd, slot, reset, objection)
            except (SsdError, PcieError):
                if not self._custody.holds(ssd):
                    raise
            successor = yield from self._restart(operation, ssd)
            return (yield from firmware.confirm(successor, slot, before=ssd.firmware))

        return self._start(_working(ssd), "update", work)

    def self_test(self, ssd: Ssd, code: SelfTestCode) -> Operation:
        def work(operation: Operation) -> Task[str]:
            yield from ssd.alone(ssd.upkeep.self_test(code))
            self._note_begun(ssd, operation)
            return (yield from self._follow_self_test(operation, ssd))

        return self._start(_working(ssd), "self-test", work)

    def abort_self_test(self, ssd: Ssd) -> Task[Operation]:
        operation = self.running(ssd)
        if not operation or operation.kind != "self-test":
            raise NotFoundError(f"{ssd.name} runs no self-test; see `ssd_progress`")
        yield from ssd.alone(ssd.upkeep.self_test(SelfTestCode.ABORT))
        yield from self._scheduler.until(lambda: operation.state != "running", 2 * POLL_US)
        return operation

    def running(self, ssd: Ssd) -> Operation | None:
        operation = self.latest.get(ssd.index)
        return operation if operation and operation.state == "running" else None

    def check_idle(self, ssd: Ssd) -> None:
        if operation := self.running(ssd):
            raise BusyError(f"{ssd.name} is busy with its {operation.kind}; see `ssd_progress`")

    def _start_offline(self, ssd: Ssd, kind: OperationKind, work: _Work) -> Operation:
        """The work must take its SSD before it first waits."""
        self.check_idle(ssd)
        if not ssd.serial:
            _working(ssd)
        self._custody.check(ssd)
        return self._start(ssd, kind, work)

    def _start(self, ssd: Ssd, kind: OperationKind, work: _Work) -> Operation:
        self.check_idle(ssd)
        return self._spawn(ssd, kind, work)

    def _spawn(self, ssd: Ssd, kind: OperationKind, work: _Work) -> Operation:
        self._scheduler.refresh()
        self._last_id += 1
        operation = Operation(self._last_id, ssd.name, ssd.serial, kind, self._scheduler.now_us)
        self.latest[ssd.index] = operation
        self._note(ssd.index)
        self._scheduler.spawn(self._run(ssd.index, operation, work(operation)))
        return operation

    def _run(self, index: int, operation: Operation, work: Task[str]) -> Task[None]:
        try:
            operation.outcome = yield from work
        except (SsdError, PcieError) as error:
            operation.state, operation.outcome = "failed", explained(error)
            log.error("the %s of %s failed: %s", operation.kind, operation.ssd, operation.outcome)
        else:
            operation.state, operation.progress = "done", 1
            log.info("the %s of %s is done: %s", operation.kind, operation.ssd, operation.outcome)
        operation.ended_us = self._scheduler.now_us
        self._note(index)

    def _note_begun(self, ssd: Ssd, operation: Operation) -> None:
        operation.has_begun = True
        self._note(ssd.index)

    def _note(self, index: int) -> None:
        self._journal.keep(OperationRecord, index, self.latest[index].record)

    def _offline(self, operation: Operation, ssd: Ssd, task: Task[object]) -> Task[Ssd]:
        """Run a task on an SSD that is out of service. It is started again whatever happens."""
        try:
            if not self._custody.holds(ssd):
                yield from self._custody.take(ssd, BUSY_WITH[operation.kind])
            yield from task
        except (SsdError, PcieError):
            with suppress(SsdError):
                yield from self._restart(operation, ssd)
            raise
        return (yield from self._restart(operation, ssd))

    def _restart(self, operation: Operation, ssd: Ssd) -> Task[Ssd]:
        """Return the SSD once it has started, and has ended what it does by itself."""
        while True:
            self._restarting.add(ssd.index)
            ssd = yield from self._custody.give_back(ssd)
            self._restarting.remove(ssd.index)
            if not self._custody.holds(ssd):
                break
            yield from self._follow_background(operation, ssd)
        if ssd.serial != operation.serial:
            raise SsdError(ssd.problem or f"{ssd.serial!r} has taken its place")
        return ssd

    def _follow(self, operation: Operation, ask: Callable[[], Task[float | None]]) -> Task[None]:
        """Poll until it ends or cannot be asked. The SSD's next start shows which it was."""
        with suppress(SsdError, PcieError):
            while True:
                yield self._poll_us
                if (progress := (yield from ask())) is None:
                    return
                operation.progress = progress

    def _follow_background(self, operation: Operation, ssd: Ssd) -> Task[None]:
        upkeep = ssd.upkeep
        ask = upkeep.format_progress if ssd.background == "format" else upkeep.sanitize_progress
        return self._follow(operation, ask)

    def _follow_self_test(self, operation: Operation, ssd: Ssd) -> Task[str]:
        while True:
            yield self._poll_us
            try:
                report = yield from ssd.alone(ssd.upkeep.self_test_log())
            except (SsdError, PcieError) as error:
                if ssd.problem or isinstance(error, CommandFailedError):
                    raise
                continue  # An extended test outlasts the reset that follows.
            if not report.operation:
                break
            operation.progress = min(report.percent / 100, 1)
        if problem := self_test_problem(report):
            raise SsdError(problem)
        return "it passed"

    def _found_busy(self, ssd: Ssd, kind: OperationKind) -> None:
        def work(operation: Operation) -> Task[str]:
            operation.has_begun = True
            task = self._follow_background(operation, ssd)
            verdict = _formatted if kind == "format" else _sanitized
            return verdict((yield from self._offline(operation, ssd, task)))

        if ssd.index not in self._restarting:
            log.warning("%s waits: %s", ssd.name, ssd.problem)
            self._spawn(ssd, kind, work)

    def _resume(self, operation: Operation, ssd: Ssd) -> Task[str]:
        yield 0  # The rest of the card is adopted first.
        if operation.kind == "format" and self._custody.holds(ssd):
            task = self._custody.watching(ssd, ssd.finish_long_command("FORMAT_NVM"))
            return _formatted((yield from self._offline(operation, ssd, task)))
        if operation.has_begun and operation.kind == "self-test":
            return (yield from self._follow_self_test(operation, ssd))
        if operation.has_begun and operation.kind == "sanitize":
            if ssd.problem:
                return _sanitized((yield from self._restart(operation, ssd)))
            ssd.last_sanitize = (yield from ssd.alone(ssd.upkeep.sanitize_log())).state
            return _sanitized(ssd)
        raise SsdError("the daemon stopped before the outcome was known; run it again")


def _working(ssd: Ssd) -> Ssd:
    if ssd.problem:
        raise SsdError(f"{ssd.name} cannot be used: {ssd.problem}")
    return ssd


def _formatted(ssd: Ssd) -> str:
    if ssd.problem:
        raise SsdError(ssd.problem)
    return f"it has blocks of {ssd.block_size} bytes"


def _sanitized(ssd: Ssd) -> str:
    """It may have another problem, such as its format."""
    if ssd.last_sanitize not in SANITIZED:
        raise SsdError(ssd.problem or "its log reports no success")
    return "its data is gone"
