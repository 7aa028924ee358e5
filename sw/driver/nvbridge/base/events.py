"""The event log: the daemon's latest messages, for a client that cannot read its journal."""

import logging
from collections import deque
from datetime import UTC, datetime
from itertools import count
from typing import Any

EVENTS_KEPT = 10_000


class EventLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._events: deque[dict[str, Any]] = deque(maxlen=EVENTS_KEPT)
        self._ids = count(1)

    def emit(self, record: logging.LogRecord) -> None:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, text = record.levelname.lower(), record.getMessage()
        event = {"id": next(self._ids), "time": time, "level": level, "text": text}
        self._events.append(event | {"by": getattr(record, "by", None)})

    def after(self, last_seen: int) -> list[dict[str, Any]]:
        return [event for event in self._events if event["id"] > last_seen]


def signed(text: str, by: str | None) -> str:
    """Return a message with who caused it."""
    return f"{text} (by {by})" if by else text
