"""The daemon's own commands to one SSD: sending each, and waiting for its completion."""

from collections.abc import Callable

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..wire.nvme import AdminOpcode, Cqe, IoOpcode, Sqe
from ..wire.struct import Little
from .admin_queues import AdminQueues
from .errors import CommandFailedError, SsdError
from .port import Port
from .properties import Properties

# Each core runs a pair, so the daemon needs another for its own I/O commands.
ADMIN_QID, OWN_QID = 0, 2


def qid_of(core: int) -> int:
    return core + OWN_QID if core else 1


class Commands:
    """For one task at a time. With a `fault` it sends nothing, and stops waiting.

    `remember` is called to store the state of the queues, before the SSD is told of a change.
    """

    def __init__(
        self,
        index: int,
        port: Port,
        properties: Properties,
        scheduler: Scheduler,
        timing: Timing,
        remember: Callable[[], None],
    ) -> None:
        self.fault: str | None = None
        self.patience_us = 0  # Of the pending command, if it may take long and has been announced.
        self.queues = AdminQueues(port, index, self._ring)
        self._port, self._properties, self._remember = port, properties, remember
        self._scheduler, self._timing = scheduler, timing

    def run(self, command: Little, qid: int = ADMIN_QID, patience_us: int = 0) -> Task[Cqe]:
        """Run a command that must succeed. `patience_us` takes the place of the usual time-out."""
        if self.fault:
            raise SsdError(self.fault)
        sqe = Sqe.parse(bytes(command))
        self.queues.place(sqe, qid)
        self.patience_us = 0
        self._remember()
        self.queues.announce()
        if patience_us:
            self.patience_us = patience_us
            self._remember()
        name = (AdminOpcode(sqe.opc) if qid == ADMIN_QID else IoOpcode(sqe.opc)).name
        cqe = yield from self._await_completion(name)
        if cqe.cid != sqe.cid:
            self.fault = f"it completed an unknown command in place of {name}"
        self._release(qid)
        if self.fault:
            raise SsdError(self.fault)
        if cqe.status:
            raise CommandFailedError(name, cqe.status)
        return cqe

    def finish_pending(self) -> Task[int]:
        """Return the status of the last daemon's command.

        A doorbell must not get one value twice, so ring only when it seems to be needed.
        """
        queues = self.queues
        if (qid := queues.pending) is None:
            return 0
        if not self.patience_us and not (
            yield from self._scheduler.until(
                lambda: self.fault or queues.completion() is not None, self._timing.laggard_us
            )
        ):
            queues.announce()
        cqe = yield from self._await_completion("the last daemon's command")
        self._release(qid)
        return int(cqe.status)

    def _await_completion(self, name: str) -> Task[Cqe]:
        self._scheduler.refresh()
        yield from self._scheduler.until(
            lambda: self.fault or self.queues.completion() is not None,
            self.patience_us or self._timing.device_us,
        )
        if self.fault or (cqe := self.queues.completion()) is None:
            # Only a reset keeps it from overwriting the next command's data.
            cause = None if self.fault else (yield from self._find_block())
            self.fault = self.fault or cause or f"it did not complete {name}"
            raise SsdError(self.fault)
        return cqe

    def _find_block(self) -> Task[str | None]:
        """The first command after a reset is the test of the path, both ways."""

        def ring_directly() -> Task[bool]:
            self._properties.write(self._properties.doorbell(ADMIN_QID, completion=False), 1)
            return self._scheduler.until(
                lambda: self.queues.completion() is not None, self._timing.laggard_us
            )

        is_first = self.queues.submitted.total() == 1
        return (yield from self._port.find_block(ring_directly)) if is_first else None

    def _release(self, qid: int) -> None:
        self.queues.pending, self.patience_us = None, 0
        self._remember()
        self.queues.release(qid)

    def _ring(self, qid: int, completion: bool, value: int) -> None:
        self._port.ring(
            self._properties.endpoint, self._properties.doorbell(qid, completion), value
        )
