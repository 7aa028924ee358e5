"""Copies of the frames that the daemon sends and receives, held until a client fetches them."""

import secrets
import time
from base64 import b64encode
from dataclasses import dataclass, field

from ..api.measurements import Captured, CapturedFrame
from ..api.requests import CaptureStart
from ..base.errors import BusyError, NotFoundError
from ..wire.headers import without_data

MAX_CAPTURES = 4
MAX_FRAMES, MAX_BYTES = 2048, 2 << 20  # Of each capture, between two reads.
LEASE_SECONDS = 10


@dataclass
class _Capture:
    request: CaptureStart
    read_at: float
    frames: list[CapturedFrame] = field(default_factory=list)
    held: int = 0
    dropped: int = 0


class Captures:
    def __init__(self) -> None:
        self._open: dict[int, _Capture] = {}

    def start(self, request: CaptureStart) -> int:
        self._expire()
        if len(self._open) == MAX_CAPTURES:
            raise BusyError(f"{MAX_CAPTURES} captures are running; end one first")
        id_ = secrets.randbits(48)  # So that nobody can read another client's frames.
        self._open[id_] = _Capture(request, time.monotonic())
        return id_

    def read(self, id_: int) -> Captured:
        self._expire()
        if not (old := self._open.get(id_)):
            raise NotFoundError(
                f"there is no such capture; one ends after {LEASE_SECONDS} s unread"
            )
        self._open[id_] = _Capture(old.request, time.monotonic())
        return Captured(frames=old.frames, dropped=old.dropped)

    def stop(self, id_: int) -> Captured:
        rest = self.read(id_)
        del self._open[id_]
        return rest

    def note(self, port: int, frame: bytes, sent: bool) -> None:
        if not self._open:
            return
        self._expire()
        for each in self._open.values():
            if each.request.port not in (None, port):
                continue
            kept = frame if each.request.payload else without_data(frame)
            if len(each.frames) == MAX_FRAMES or each.held + len(kept) > MAX_BYTES:
                each.dropped += 1
                continue
            each.held += len(kept)
            each.frames.append(
                CapturedFrame(
                    time_us=time.time_ns() // 1000,
                    port=port,
                    sent=sent,
                    length=len(frame),
                    data=b64encode(kept).decode(),
                )
            )

    def _expire(self) -> None:
        oldest = time.monotonic() - LEASE_SECONDS
        self._open = {id_: each for id_, each in self._open.items() if each.read_at > oldest}
