"""A daemon's first step: it adopts a card that has hosts or a busy SSD, and resets any other."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from ..base.errors import BridgeError, CardError
from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..config import storage
from ..config.model import Config
from ..config.ownership import with_uses_recorded
from ..hw import registers
from ..hw.function import Function
from ..hw.functions import Functions
from ..hw.registers.target import CommandOp, QueueState
from .file import Journal, JournalError, Snapshot
from .records import CardRecord, OperationRecord, QueueRecord

log = logging.getLogger(__name__)


def load_config(path: Path) -> Config | storage.MissingFileError:
    try:
        return with_uses_recorded(storage.load(path))
    except storage.MissingFileError as error:
        return error


def empty_config(missing: storage.MissingFileError, functions: Functions, reset: bool) -> Config:
    """Without a file, start empty, unless that would cut off hosts unasked."""
    cards = () if reset else (each.registers for each in functions.live)
    if count := sum(map(_count_controllers, cards)):
        raise BridgeError(
            f"{missing}, and the card still serves {count} controllers, whose I/O goes on; "
            "put the file back or correct `config`, or cut them off with `reset`"
        ) from missing
    log.info("%s, so the configuration starts empty", missing)
    return Config()


def _count_controllers(card: registers.Registers) -> int:
    """Ask the card, since whatever took the configuration may have taken the journal too."""
    count = 0
    for conn in range(card.mgmt.connections.read() if card.mgmt.status.read().ready else 0):
        card.target.command.write(op=CommandOp.LOAD_QUEUE, index=conn)
        count += card.target.queue.read().state == QueueState.ADMIN
    return count


def take_over(
    functions: Functions,
    journal: Journal,
    scheduler: Scheduler,
    timing: Timing,
    reset: bool,
    before_reset: Callable[[], object],
) -> Snapshot | None:
    """Return what there is to adopt, with its cores untouched and any others reset; or None.

    `before_reset` shuts the SSDs down. It is called if no core is adopted, and one can be reached.
    """

    def reset_one(function: Function) -> Task[None]:
        try:
            yield from reset_core(function, scheduler, timing)
        except CardError as error:
            functions.leave_out(function, error)
            functions.cards.close(function.address)

    def reset_all(chosen: Iterable[Function]) -> None:
        scheduler.finish(*map(reset_one, chosen))

    ready = [each for each in functions.live if is_running(each)]
    for each in functions.live:
        if each.server and each.server.has_lost_ssds and not reset:
            log.info("resetting core %d, since nothing has held its SSDs open", each.number)
    reset_all(each for each in functions.live if each not in ready)
    if ready and not reset and (snapshot := _inherit(journal, ready)):
        for each in (others := [each for each in ready if each.number not in snapshot.cores]):
            log.warning("resetting core %d, which the journal does not describe", each.number)
        reset_all(others)
        return snapshot
    if ready:
        try:
            before_reset()
        except CardError as error:  # A reset may be the cure.
            log.warning("resetting the card without shutting its SSDs down: %s", error)
    reset_all(ready)
    return None


def is_running(function: Function) -> bool:
    """Say whether a core may still serve hosts and have SSDs, as the last daemon left it."""
    has_lost_ssds = function.server and function.server.has_lost_ssds
    return not has_lost_ssds and bool(function.registers.mgmt.status.read().ready)


def reset_core(function: Function, scheduler: Scheduler, timing: Timing) -> Task[None]:
    mgmt = function.registers.mgmt
    mgmt.core_reset.write(start=1)
    if not (yield from scheduler.until(lambda: mgmt.status.read().ready, timing.device_us)):
        raise CardError("the card does not come out of reset")


def _inherit(journal: Journal, ready: Iterable[Function]) -> Snapshot | None:
    try:
        snapshot = journal.inherit()
    except JournalError as error:
        log.warning("resetting the card, so its hosts must reconnect: %s", error)
        return None
    if snapshot:
        # A core that was given up for lost may have come back with its old mark, or under another
        # number.
        snapshot.cores &= {
            each.number
            for each in ready
            for record in snapshot.of_core(each.number).of(CardRecord).values()
            if record.who in (None, each.who)
        }
        if any(snapshot.of_core(core).of(QueueRecord) for core in snapshot.cores):
            return snapshot
        if snapshot.cores and snapshot.of(OperationRecord):
            return snapshot
    journal.disown()
    return None
