"""Makes a change to a reservation hold: in its file, in every core's map, and at the SSD."""

import logging
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple
from uuid import UUID

from ...base.errors import BridgeError
from ...base.scheduler import Scheduler, Task
from ...hw.target import Access
from ...wire.nvme import Notice, Status
from ..commands import CommandError, Reply
from ..controller import Controller
from ..namespaces import Export, NamespaceTable
from .state import Outcome, Reservation
from .store import ReservationStore, Stored

log = logging.getLogger(__name__)


class Change(NamedTuple):
    """`token` stays the same when the next daemon asks for the change again."""

    token: int
    make: Callable[[Reservation], Outcome]
    done: Callable[[Reply], None]


class Reservations:
    """A namespace has one change at a time, so that its file tells how far a dead daemon got.

    `controllers` are the live ones, and `note` has the journal store one.
    """

    def __init__(
        self,
        store: ReservationStore,
        namespaces: NamespaceTable,
        controllers: Collection[Controller],
        note: Callable[[Controller], None],
        scheduler: Scheduler,
    ) -> None:
        self._store, self._namespaces, self._scheduler = store, namespaces, scheduler
        self._controllers, self._note = controllers, note
        self._waiting: dict[UUID, deque[Change]] = {}

    def of(self, namespace: UUID) -> Reservation:
        return self._store[namespace].state

    def access(self, controller: Controller, export: Export) -> Access:
        return self.of(export.volume.uuid).access(controller.host_id)

    def users(self, namespace: UUID) -> Iterator[tuple[Controller, int]]:
        """Yield the controllers that have a namespace, each with its NSID."""
        if export := self._namespaces.exports.get(namespace):
            for each in self._controllers:
                if (shown := each.exports.get(export.nsid)) and shown.volume.uuid == namespace:
                    yield each, export.nsid

    def has_made(self, namespace: UUID, token: int) -> bool:
        return token == self._store[namespace].token

    def submit(self, namespace: UUID, change: Change) -> None:
        """It is done once no command that it forbids can take effect any more."""
        is_first = namespace not in self._waiting
        waiting = self._waiting.setdefault(namespace, deque())
        if self.has_made(namespace, change.token):
            waiting.appendleft(change)
        else:
            waiting.append(change)
        if is_first:
            self._scheduler.spawn(self._work(namespace, waiting))

    def _work(self, namespace: UUID, waiting: deque[Change]) -> Task[None]:
        while waiting:
            yield 0  # The journal must have the command before its file does.
            change = waiting.popleft()
            try:
                stored = self._apply(namespace, change)
            except CommandError as error:
                change.done(error.reply)
                continue
            yield from self._namespaces.fence(namespace)
            notices = dict(stored.notices)
            for controller, nsid in self.users(namespace):
                if what := notices.get(controller.host_id):
                    controller.notifications.add(nsid, what)
                    self._note(controller)
            change.done(Reply())
            for controller, _ in self.users(namespace):
                if controller.notifications:
                    self._note(controller)
                    controller.events.notify(Notice.RESERVATION_LOG)
        del self._waiting[namespace]

    def _apply(self, namespace: UUID, change: Change) -> Stored:
        before = self._store[namespace]
        if self.has_made(namespace, change.token):
            return before
        state, notices = change.make(before.state)
        stored = Stored(state=state, token=change.token, notices=notices)
        if state != before.state:
            try:
                self._store[namespace] = stored
            except BridgeError as error:
                log.error("the reservation of namespace %s stays as it was: %s", namespace, error)
                raise CommandError(Status.INTERNAL_ERROR, why=str(error)) from error
            for controller, _ in self.users(namespace):
                controller.follow_rules()
        return stored
