"""`bridgectl capture`."""

import math
import signal
import struct
import sys
import time
from base64 import b64decode
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from nvbridge.api.client import Client
from nvbridge.api.measurements import Captured, CapturedFrame
from nvbridge.base.timing import SECOND

from . import private_file
from .options import daemon

POLL_SECONDS = 0.1
# Version 2.4, with times in microseconds, of Ethernet frames.
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 0xFFFF, 1)


def capture(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The pcap file to write.")],
    port: Annotated[int | None, typer.Option(min=0, help="Only this port.")] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after so long.")] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after so many frames.")] = None,
    payload: Annotated[
        bool, typer.Option("--payload", help="Keep whole frames, which may hold hosts' data.")
    ] = False,
) -> None:
    """Record the frames that the daemon sends and receives, until Ctrl-C. I/O is not among them."""
    bridge, written, dropped = daemon(context), 0, 0
    id_ = bridge.capture_start(port=port, payload=payload)
    with private_file.create(file) as output, closing(_batches(bridge, id_, seconds)) as batches:
        output.write(PCAP_HEADER)
        for batch in batches:
            frames = batch.frames[: count and count - written]
            output.writelines(map(_record, frames))
            output.flush()
            written, dropped = written + len(frames), dropped + batch.dropped
            if written == count:
                break
    print(f"{written} frames written, {dropped} dropped", file=sys.stderr)


def _batches(bridge: Client, id_: int, seconds: float | None) -> Generator[Captured, None, None]:
    """Ctrl-C only ends the loop, so that it never cuts a record short."""
    interrupted = Event()
    signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    try:
        while time.monotonic() < end and not interrupted.is_set():
            yield bridge.capture_read(id=id_)
            time.sleep(POLL_SECONDS)
    finally:
        last = bridge.capture_stop(id=id_)
    yield last


def _record(frame: CapturedFrame) -> bytes:
    data = b64decode(frame.data)
    return struct.pack("<IIII", *divmod(frame.time_us, SECOND), len(data), frame.length) + data
