"""A controller's Reservation Notification log, and the masks of its namespaces."""

from collections import deque

from ...journal.records import NotificationsRecord
from ...wire.nvme_reservations import Notification, NotificationLog

KEPT = 256  # The log can say that 255 more are there.
MASKABLE = sum(1 << each for each in Notification)


class Notifications:
    def __init__(self, record: NotificationsRecord | None = None) -> None:
        record = record or NotificationsRecord()
        self.masks = dict(record.masks)  # By NSID.
        self._count = record.count
        self._unread = deque(record.unread)

    def __bool__(self) -> bool:
        return bool(self._unread)

    def record(self) -> NotificationsRecord:
        return NotificationsRecord(
            masks=tuple(self.masks.items()), count=self._count, unread=tuple(self._unread)
        )

    def add(self, nsid: int, what: Notification) -> None:
        """One that finds the log full leaves a gap in the count."""
        if not self.masks.get(nsid, 0) >> what & 1:
            self._count += 1
            if len(self._unread) < KEPT:
                self._unread.append((self._count, what, nsid))

    def read(self) -> bytes:
        """Take the oldest page."""
        if not self._unread:
            return bytes(NotificationLog())
        count, what, nsid = self._unread.popleft()
        return bytes(
            NotificationLog(count=count, type=what, available=len(self._unread), nsid=nsid)
        )
