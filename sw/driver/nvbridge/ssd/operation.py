"""The account of one format, sanitize, firmware update, self-test or shutdown."""

from dataclasses import dataclass
from typing import Literal

from ..journal.records import OperationKind, OperationRecord

# The problem of an SSD that the operator has taken out of service.
SHUT_DOWN = "it is shut down; remove it, or start it with `ssd_rescan`"
BUSY_WITH: dict[OperationKind, str] = {
    "format": "it is being formatted",
    "sanitize": "it is being sanitized",
    "update": "it is activating firmware",
    "shutdown": "it is shutting down",
}


@dataclass
class Operation:
    id: int
    ssd: str
    serial: str
    kind: OperationKind
    started_us: int
    has_begun: bool = False  # The SSD has what it needs, and has not refused at once.
    state: Literal["running", "done", "failed"] = "running"
    progress: float | None = None
    outcome: str | None = None
    ended_us: int | None = None

    def record(self) -> OperationRecord | None:
        if self.state != "running":
            return None
        return OperationRecord(
            id=self.id, serial=self.serial, kind=self.kind, has_begun=self.has_begun
        )
