"""A controller's Asynchronous Event Requests, and the notices that complete them."""

from collections import deque
from collections.abc import Callable

from ..journal.records import EventsRecord
from ..wire import nvme
from ..wire.nvme import LogPage, Notice, Status
from .commands import CommandError, Reply

MAX_REQUESTS = 4

# Each notice's Asynchronous Event Type and Information, and the log page that tells more.
_NOTICES = {
    Notice.SPARE_LOW: (nvme.ASYNC_EVENT_TYPE_HEALTH, nvme.HEALTH_SPARE, LogPage.SMART),
    Notice.TEMPERATURE: (nvme.ASYNC_EVENT_TYPE_HEALTH, nvme.HEALTH_TEMPERATURE, LogPage.SMART),
    **dict.fromkeys(
        (Notice.RELIABILITY_DEGRADED, Notice.READ_ONLY, Notice.VOLATILE_BACKUP_FAILED),
        (nvme.ASYNC_EVENT_TYPE_HEALTH, nvme.HEALTH_RELIABILITY, LogPage.SMART),
    ),
    Notice.NAMESPACE_ATTRIBUTE: (
        nvme.ASYNC_EVENT_TYPE_NOTICE,
        nvme.NOTICE_NAMESPACE_CHANGED,
        LogPage.CHANGED_NAMESPACES,
    ),
    Notice.ANA_CHANGE: (nvme.ASYNC_EVENT_TYPE_NOTICE, nvme.NOTICE_ANA_CHANGED, LogPage.ANA),
    Notice.DISCOVERY_LOG_CHANGE: (
        nvme.ASYNC_EVENT_TYPE_NOTICE,
        nvme.NOTICE_DISCOVERY_LOG_CHANGED,
        LogPage.DISCOVERY,
    ),
    Notice.RESERVATION_LOG: (
        nvme.ASYNC_EVENT_TYPE_COMMAND_SET,
        nvme.RESERVATION_LOG_AVAILABLE,
        LogPage.RESERVATION_NOTIFICATION,
    ),
}


class AsyncEvents:
    """A notice that has been reported is masked until the host reads its log page.

    `answer` completes a waiting request, given its command identifier.
    """

    def __init__(self, offered: Notice, answer: Callable[[int, Reply], None]) -> None:
        self.offered = offered
        self.enabled = self._pending = self._masked = Notice(0)
        self._answer = answer
        self._requests: deque[int] = deque()

    def record(self) -> EventsRecord:
        return EventsRecord(
            enabled=self.enabled,
            pending=self._pending,
            masked=self._masked,
            requests=tuple(self._requests),
        )

    def restore(self, record: EventsRecord) -> None:
        self.enabled, self._requests = Notice(record.enabled), deque(record.requests)
        self._pending, self._masked = Notice(record.pending), Notice(record.masked)

    def enable(self, bits: int) -> None:
        self.enabled = Notice(bits & self.offered.value)

    def request(self, cid: int) -> Reply | None:
        """Take a request; it has a reply at once only if a notice waits."""
        if len(self._requests) == MAX_REQUESTS:
            raise CommandError(Status.ASYNC_EVENT_LIMIT_EXCEEDED)
        if self._pending:
            return self._report(min(self._pending))
        self._requests.append(cid)
        return None

    def notify(self, notice: Notice) -> None:
        if notice in self.enabled | Notice.RESERVATION_LOG and notice not in self._masked:
            self._pending |= notice
            if self._requests:
                reply = self._report(notice)
                self._answer(self._requests.popleft(), reply)

    def note_read(self, page: int) -> None:
        """Let the notice of a log page be raised again."""
        for notice, (*_, log_page) in _NOTICES.items():
            if log_page == page:
                self._pending &= ~notice
                self._masked &= ~notice

    def reset(self) -> None:
        self.enabled = self._pending = self._masked = Notice(0)
        while self._requests:
            self._answer(self._requests.popleft(), Reply(Status.ABORTED_SQ_DELETION))

    def _report(self, notice: Notice) -> Reply:
        self._pending &= ~notice
        self._masked |= notice
        kind, information, log_page = _NOTICES[notice]
        event = nvme.AsyncEvent(type=kind, information=information, log_page=log_page)
        return Reply(result=int(event))
