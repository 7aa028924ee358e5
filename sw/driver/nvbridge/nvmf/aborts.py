"""The Abort command. Hardware fails the named command if it has yet to reach its SSD."""

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.target import TargetRegisters
from ..wire.nvme import Sqe
from .commands import Reply
from .controller import Controller

AT_ONCE = 4  # For one core. Any further Abort aborts nothing.
ABORTED, NOT_ABORTED = 0, 1  # Dword 0.


class Aborts:
    def __init__(self, tables: TargetRegisters, scheduler: Scheduler, timing: Timing) -> None:
        self._tables, self._scheduler, self._timing = tables, scheduler, timing
        self._free = list(range(AT_ONCE))
        for number in self._free:
            tables.disarm_abort(number)

    def run(self, controller: Controller, sqe: Sqe) -> Task[Reply]:
        """Return once the command has been answered, since an Abort must complete after it."""
        cid, sqid = divmod(sqe.cdw10, 1 << 16)
        queue, tables = controller.io_queues.get(sqid), self._tables
        if not queue or not self._free:
            return Reply(result=NOT_ABORTED)
        number = self._free.pop()
        tables.arm_abort(number, queue.conn, cid)
        yield from self._scheduler.until(
            lambda: (
                queue.stopped
                or not tables.queue_status(queue.conn).in_flight
                or not tables.is_abort_armed(number)
            ),
            self._timing.abort_us,
        )
        was_aborted = tables.disarm_abort(number)
        self._free.append(number)
        return Reply(result=ABORTED if was_aborted else NOT_ABORTED)
