"""The event log: the daemon's latest messages, for a client that cannot read its journal."""

import logging
import re
from collections import deque
from datetime import UTC, datetime
from itertools import count
from typing import Any

EVENTS_KEPT = 10_000
# A host that is given its key in place of an NQN sends it, and the refusal is logged.
_KEY = re.compile(r"(DHHC-1|NVMeTLSkey-1):\w\w:[A-Za-z0-9+/=]+")


class EventLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._events: deque[dict[str, Any]] = deque(maxlen=EVENTS_KEPT)
        self._ids = count(1)

    def emit(self, record: logging.LogRecord) -> None:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, text = record.levelname.lower(), without_keys(record.getMessage())
        event = {"id": next(self._ids), "time": time, "level": level, "text": text}
        self._events.append(event | {"by": getattr(record, "by", None)})

    def after(self, last_seen: int) -> list[dict[str, Any]]:
        return [event for event in self._events if event["id"] > last_seen]


def without_keys(text: str) -> str:
    return _KEY.sub("(a key)", text)


def signed(text: str, by: str | None) -> str:
    """Return a message with who caused it."""
    return f"{text} (by {by})" if by else text
