"""Authentication Send and Receive: each queue's transaction, its time-out and its outcome."""

import logging
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config.credentials import Dhchap
from ..hw.target import TargetRegisters
from ..wire import nvme_auth
from ..wire.nvme import FabricsType, Status
from .commands import Command, CommandError, Reply
from .controller import Identity
from .dhchap import Transaction
from .mailbox import Mailbox
from .queues import Queue, Trust

MAX_MESSAGE_BYTES = 4096
MAX_SEQNUM = 0xFFFF_FFFF
CHECKS_PER_TIMEOUT = 8

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Attempt:
    queue: Queue
    who: Identity
    transaction: Transaction
    computing: bool = False  # Its Authentication Send is parked meanwhile.


class Authenticator:
    """`admit` is called when a queue has authenticated, before its host can know.

    `lapsed` is called when a queue's attempt to authenticate again has ended without a verdict.
    """

    def __init__(
        self,
        tables: TargetRegisters,
        mailbox: Mailbox,
        scheduler: Scheduler,
        timing: Timing,
        admit: Callable[[Queue], None],
        lapsed: Callable[[Queue], None] = lambda _: None,
    ) -> None:
        self._tables, self._mailbox = tables, mailbox
        self._scheduler = scheduler
        self._timing = timing
        self._admit, self._lapsed = admit, lapsed
        self._attempts: dict[Queue, _Attempt] = {}
        self._backlog: deque[Task[None]] = deque()
        self._seqnum = secrets.randbelow(MAX_SEQNUM)

    def expect(self, queue: Queue, who: Identity, settings: Dhchap) -> None:
        """Start a queue's transaction, and its time-out."""
        self._seqnum = self._seqnum % MAX_SEQNUM + 1
        self._attempts[queue] = _Attempt(queue, who, Transaction(who, settings, self._seqnum))
        self._scheduler.spawn(self._time_out(self._attempts[queue]))

    def is_busy_with(self, queue: Queue) -> bool:
        return queue in self._attempts

    def forget(self, queue: Queue) -> None:
        """Note that a queue has stopped."""
        attempt = self._attempts.pop(queue, None)
        if attempt and queue.trust is Trust.PENDING and not attempt.transaction.failure:
            log.warning("%s never authenticated to %s", _name(attempt), attempt.who.subnqn)

    def execute(
        self, queue: Queue, who: Identity, settings: Dhchap | None, command: Command
    ) -> Reply | None:
        """Return a command's reply, or None if it is answered later."""
        request = nvme_auth.AuthenticationCommand.parse(command.sqe)
        if queue not in self._attempts and settings is None:
            raise CommandError(Status.INVALID_OPCODE)
        protocol = (nvme_auth.SECP_NVME, nvme_auth.SPSP, nvme_auth.SPSP)
        if (request.secp, request.spsp0, request.spsp1) != protocol or not request.length:
            raise CommandError(Status.INVALID_FIELD)
        if request.length != command.length:
            raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
        sends = request.fctype == FabricsType.AUTHENTICATION_SEND
        if sends and command.length > MAX_MESSAGE_BYTES:
            raise CommandError(Status.INVALID_FIELD)
        if sends and settings and queue not in self._attempts:
            self.expect(queue, who, settings)
        attempt = self._attempts.get(queue)
        if attempt is None or attempt.computing:
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR)
        attempt.transaction.settings = settings or attempt.transaction.settings
        return self._send(attempt, command) if sends else self._receive(attempt, command)

    def _send(self, attempt: _Attempt, command: Command) -> Reply | None:
        """Only a command without data for the host can be parked, so this one bears the wait."""
        if attempt.transaction.failure:
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR)
        work = attempt.transaction.take(command.read(command.length, 0))
        if next(work, None) is None:
            self._after_message(attempt)
            return Reply()
        attempt.computing = True
        self._backlog.append(self._compute(attempt, work, command.cid))
        if len(self._backlog) == 1:
            self._scheduler.spawn(self._work_off())
        return None

    def _receive(self, attempt: _Attempt, command: Command) -> Reply:
        message = attempt.transaction.outgoing
        if not message:
            may_retry = attempt.transaction.failure is not None
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR, may_retry=may_retry)
        if command.length < len(message):
            raise CommandError(Status.INVALID_FIELD)
        attempt.transaction.outgoing = b""
        self._conclude(attempt)
        return Reply(data=message.ljust(command.length, b"\0"))

    def _work_off(self) -> Task[None]:
        """One exponentiation at a time, so that many of them make no step of the daemon longer."""
        while self._backlog:
            yield 0
            yield from self._backlog[0]
            self._backlog.popleft()

    def _compute(self, attempt: _Attempt, work: Task[None], cid: int) -> Task[None]:
        while not attempt.queue.stopped:
            if next(work, None) is None:
                attempt.computing = False
                self._after_message(attempt)
                self._mailbox.answer(attempt.queue.conn, cid, Reply())
                return
            yield 0

    def _after_message(self, attempt: _Attempt) -> None:
        if cause := attempt.transaction.failure:
            subnqn = attempt.who.subnqn
            log.warning("%s failed to authenticate to %s: %s", _name(attempt), subnqn, cause)
        self._conclude(attempt)

    def _conclude(self, attempt: _Attempt) -> None:
        queue, transaction = attempt.queue, attempt.transaction
        if not transaction.is_over:
            return
        if transaction.is_half_rotated and queue.trust is not Trust.PENDING:
            # Linux takes its two keys one at a time, and authenticates again after each.
            del self._attempts[queue]
            self._lapsed(queue)
            return
        if transaction.failure:
            self._scheduler.spawn(self._close(queue))
            return
        del self._attempts[queue]
        self._admit(queue)
        subnqn = attempt.who.subnqn
        log.info("%s authenticated to %s with %s", _name(attempt), subnqn, transaction.terms)

    def _close(self, queue: Queue) -> Task[None]:
        """A stopped queue sends nothing, so let the last response reach the host first."""
        yield 0
        yield from self._scheduler.until(
            lambda: queue.stopped or not self._tables.queue_status(queue.conn).in_flight,
            self._timing.flush_us,
        )
        if not queue.stopped:
            queue.link.close("authentication failed")

    def _time_out(self, attempt: _Attempt) -> Task[None]:
        """Count checks, and only while it is the host's turn: a busy daemon blames no host."""
        queue, checks = attempt.queue, 0
        while checks < CHECKS_PER_TIMEOUT:
            yield self._timing.connect_us // CHECKS_PER_TIMEOUT
            if self._attempts.get(queue) is not attempt:
                return
            checks += not attempt.computing
        if attempt.transaction.failure:
            queue.link.close("authentication failed")
        elif queue.trust is Trust.PENDING:
            queue.link.close("no authentication in time")
        else:
            del self._attempts[queue]  # Its earlier authentication stands.
            self._lapsed(queue)


def _name(attempt: _Attempt) -> str:
    return f"queue {attempt.queue.qid} of {attempt.who.hostnqn} at {attempt.queue.link}"
