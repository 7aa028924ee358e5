"""The commands that the daemon answers only after a wait, and the other rare ones of I/O queues.

One that waits is in the journal, so that the next daemon can run it again.
"""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from secrets import randbits

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..hw.target import TargetRegisters
from ..journal.records import Parked
from ..wire.nvme import ALL_NAMESPACES, AdminOpcode, Feature, IoOpcode, Sqe, Status
from .aborts import Aborts
from .access import check_reachable, check_writable
from .associations import Associations
from .commands import Command, CommandError, Reply
from .controller import Controller
from .mailbox import Mailbox
from .namespaces import Export
from .queues import Queue
from .reservations import commands as reservations
from .reservations.keeper import Change
from .reservations.state import Outcome, Reservation

_Make = Callable[[Reservation], Outcome]
_Done = Callable[[Reply], None]


def is_slow(sqe: Sqe) -> bool:
    """Say whether an admin command belongs here."""
    persistence = AdminOpcode.SET_FEATURES, Feature.RESERVATION_PERSISTENCE
    return not sqe.fuse and (sqe.opc == AdminOpcode.ABORT or (sqe.opc, sqe.cdw10) == persistence)


class SlowCommands:
    """`note` has the journal store a queue."""

    def __init__(
        self,
        tables: TargetRegisters,
        mailbox: Mailbox,
        associations: Associations,
        note: Callable[[Queue], None],
        scheduler: Scheduler,
        timing: Timing,
    ) -> None:
        self._tables, self._mailbox, self._associations = tables, mailbox, associations
        self._note, self._scheduler = note, scheduler
        self._aborts = Aborts(tables, scheduler, timing)

    def execute(self, queue: Queue, controller: Controller, command: Command) -> Reply | None:
        sqe = Sqe.parse(command.sqe)
        if queue.qid and sqe.opc == IoOpcode.RESERVATION_REPORT:
            export = _namespace(controller, sqe.nsid)
            return reservations.report(self._associations.reservations, export, command)
        if queue.qid and sqe.opc != IoOpcode.FLUSH and sqe.opc not in reservations.DATA_BYTES:
            raise CommandError(Status.INVALID_OPCODE)
        if queue.qid and command.length not in reservations.DATA_BYTES.get(sqe.opc, (0,)):
            raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
        data = command.read(command.length, 0) if queue.qid and command.length else b""
        parked = Parked(token=randbits(63), sqe=command.sqe.hex(), data=data.hex())
        self._start(queue, controller, parked)
        queue.parked.append(parked)
        return None

    def resume(self, queue: Queue, controller: Controller) -> None:
        """Run again what the last daemon had not answered."""
        for parked in list(queue.parked):
            try:
                self._start(queue, controller, parked)
            except CommandError as error:
                self._answer(queue, parked, error.reply)

    def _start(self, queue: Queue, controller: Controller, parked: Parked) -> None:
        sqe, done = Sqe.parse(bytes.fromhex(parked.sqe)), partial(self._answer, queue, parked)
        change = partial(self._change, queue, controller, parked)
        if queue.qid and sqe.opc == IoOpcode.FLUSH:
            done = partial(self._answer_flush, queue, controller, parked)
            self._scheduler.spawn(_then(self._flush_all(controller), done))
        elif not queue.qid and sqe.opc == AdminOpcode.ABORT:
            self._scheduler.spawn(_then(self._aborts.run(controller, sqe), done))
        elif not queue.qid and sqe.nsid == ALL_NAMESPACES:
            self._scheduler.spawn(_then(self._change_each(controller, change), done))
        else:
            change(sqe.nsid, done)

    def _change_each(
        self, controller: Controller, change: Callable[[int, _Done], None]
    ) -> Task[Reply]:
        for nsid in sorted(controller.exports):
            outcome = Future[Reply]()
            change(nsid, outcome.set_result)
            yield from self._scheduler.until(outcome.done)
            if outcome.result().status:
                return outcome.result()
        return Reply()

    def _change(
        self, queue: Queue, controller: Controller, parked: Parked, nsid: int, done: _Done
    ) -> None:
        sqe, export = Sqe.parse(bytes.fromhex(parked.sqe)), controller.namespace(nsid)
        # A path error says that nothing was done, so the host would ask again on another path.
        if not self._associations.reservations.has_made(export.volume.uuid, parked.token):
            check_reachable(controller.access_to(export))
        make: _Make = (
            reservations.change_of(controller, sqe, bytes.fromhex(parked.data))
            if queue.qid
            else lambda now: Outcome(now.replace(persists=bool(sqe.cdw11 & 1)))
        )

        def if_still_wanted(now: Reservation) -> Outcome:
            if queue.stopped or not self._tables.queue_is_on(queue.conn):
                raise CommandError(Status.ABORTED_SQ_DELETION)
            _namespace(controller, nsid)
            return make(now)

        change = Change(parked.token, if_still_wanted, done)
        self._associations.reservations.submit(export.volume.uuid, change)

    def _flush_all(self, controller: Controller) -> Task[Reply]:
        """It fails wherever a Flush of one of the namespaces would."""
        exports = list(controller.exports.values())
        for export in exports:
            check_writable(controller.access_to(export))
        drives = {drive.index: drive for export in exports if (drive := export.written_drive)}
        is_safe = True
        for drive in drives.values():
            is_safe &= yield from drive.flush()
        if controller.admin.stopped or not self._associations.caches.has_lost_writes(controller):
            return Reply(Status.SUCCESS if is_safe else Status.WRITE_FAULT)
        return Reply(Status.WRITE_FAULT)

    def _answer_flush(
        self, queue: Queue, controller: Controller, parked: Parked, reply: Reply
    ) -> None:
        """The marks go last, or the next daemon could run the Flush again and let it succeed."""
        self._answer(queue, parked, reply)
        if reply.status == Status.WRITE_FAULT and not queue.stopped:
            self._associations.caches.unmark(controller)

    def _answer(self, queue: Queue, parked: Parked, reply: Reply) -> None:
        queue.parked.remove(parked)
        if not queue.stopped:
            self._note(queue)
            self._mailbox.answer(queue.conn, Sqe.parse(bytes.fromhex(parked.sqe)).cid, reply)


def _namespace(controller: Controller, nsid: int) -> Export:
    export = controller.namespace(nsid)
    check_reachable(controller.access_to(export))
    return export


def _then(task: Task[Reply], done: _Done) -> Task[None]:
    yield 0  # The command must be parked first.
    try:
        reply = yield from task
    except CommandError as error:
        reply = error.reply
    done(reply)
