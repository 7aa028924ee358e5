"""Which queues and controllers a core has, and their records in the journal."""

from collections.abc import Callable, Mapping
from itertools import count

from ..journal.file import Journal, Snapshot
from ..journal.records import ControllerRecord, QueueRecord
from .controller import Controller
from .queues import Link, Queue, Trust


class QueueRegistry:
    """Whoever changes something here notes it. It is stored before the next reply leaves."""

    def __init__(self, journal: Journal, is_authenticating: Callable[[Queue], bool]) -> None:
        self.queues: dict[int, Queue] = {}
        self.owners: dict[Queue, Controller] = {}  # Until the queue has drained.
        self._journal = journal
        self._is_authenticating = is_authenticating
        self._keys: dict[Controller, int] = {}
        self._unused_keys = count()

    def add(self, queue: Queue) -> None:
        """Store a new queue at once, so that hardware has no connection unknown to the journal."""
        self.queues[queue.conn] = queue
        self.note(queue)
        self._journal.commit()

    def bind(self, queue: Queue, controller: Controller) -> None:
        self.owners[queue] = controller
        if controller not in self._keys:
            self._keys[controller] = next(self._unused_keys)

    def remove(self, queue: Queue) -> Controller | None:
        """Forget a queue that has drained, and return its controller."""
        self.note(queue)
        del self.queues[queue.conn]
        controller = self.owners.pop(queue, None)
        if controller:
            controller.draining.discard(queue)
            if controller.admin not in self.owners and not controller.draining:
                del self._keys[controller]
        return controller

    def note(self, queue: Queue) -> None:
        """Note that a queue, or its controller, has changed."""
        self._journal.note(QueueRecord, queue.conn, lambda: self._describe(queue.conn))
        if controller := self.owners.get(queue):
            self._journal.note(
                ControllerRecord,
                self._keys[controller],
                lambda: controller.record() if controller in self._keys else None,
            )

    def restore(
        self,
        snapshot: Snapshot,
        links: Mapping[int, Link],
        revive: Callable[[ControllerRecord, Queue], Controller],
    ) -> None:
        """Take up the records. `revive` makes a controller, given its admin queue."""
        members: dict[int | None, list[Queue]] = {}
        for conn, record in snapshot.of(QueueRecord).items():
            fields = record.model_dump(include={"size", "qid", "flow_control", "stopped"})
            self.queues[conn] = Queue(conn, links[conn], trust=Trust[record.trust], **fields)
            self.queues[conn].parked = list(record.parked)
            members.setdefault(record.controller, []).append(self.queues[conn])
        for key, each in snapshot.of(ControllerRecord).items():
            queues = members[key]
            drained = Queue(queues[0].conn, queues[0].link, stopped=True)
            controller = revive(each, next((queue for queue in queues if not queue.qid), drained))
            controller.io_queues = {q.qid: q for q in queues if q.qid and not q.stopped}
            controller.draining = {q for q in queues if q.qid and q.stopped}
            self.owners.update(dict.fromkeys(queues, controller))
            self._keys[controller] = key
        self._unused_keys = count(max(self._keys.values(), default=0) + 1)

    def _describe(self, conn: int) -> QueueRecord | None:
        if (queue := self.queues.get(conn)) is None:
            return None
        controller = self.owners.get(queue)
        return QueueRecord(
            link=queue.link.record(),
            controller=self._keys[controller] if controller else None,
            qid=queue.qid,
            size=queue.size,
            flow_control=queue.flow_control,
            trust=queue.trust.name,
            authenticating=self._is_authenticating(queue),
            stopped=queue.stopped,
            parked=tuple(queue.parked),
        )
