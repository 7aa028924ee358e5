"""The bus of the virtual card: its unix socket, described in docs/development/simulation.md."""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from enum import IntEnum
from pathlib import Path
from typing import Any

from ...base.errors import CardError
from ...base.locks import locked_file
from ...base.readable import readable
from ...wire.struct import Little, sized, u32
from . import ALL_ONES, WORD_BYTES, AllOnesError

MAGIC_ADDRESS = 0
LONGEST_WAIT_US = (1 << 32) - 1


class _Op(IntEnum):
    READ = 1
    WRITE = 2
    NOW = 3
    SLEEP = 4
    WAIT_IRQ = 5
    COMMAND = 6


@sized(16)
class _Request(Little):
    _fields_ = (("op", u32), ("address", u32), ("count", u32), ("core", u32))


@sized(4)
class _Wakeup(Little):
    _fields_ = (("interrupt", u32, 1), ("benchmark_finished", u32, 1))


class VirtualCardBus:
    """A Bus for core 0, plus the simulator's own commands. Its interrupt is that of all cores."""

    def __init__(self, path: Path) -> None:
        self.benchmark_finished = False
        self._path, self._core = path, 0
        self._watcher: VirtualCardBus | None = None
        self._is_watching = False
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.connect(str(path))
        except OSError as error:
            self._socket.close()
            raise CardError(f"no virtual card at {path}: {error.strerror or error}") from error
        self._replies = self._socket.makefile("rb")

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._replies.close()
        self._socket.close()

    def of_core(self, core: int) -> "VirtualCardBus":
        """Return another core's registers, over the same connection."""
        other = copy(self)
        other._core = core
        return other

    def read(self, address: int) -> int:
        return int.from_bytes(self.read_block(address, WORD_BYTES), "little")

    def write(self, address: int, value: int) -> None:
        self.write_block(address, value.to_bytes(WORD_BYTES, "little"))

    def read_block(self, address: int, length: int) -> bytes:
        data = self._read(address, length)
        silence = ALL_ONES.to_bytes(WORD_BYTES, "little")
        # All ones may be data, but never in the first register.
        if data.endswith(silence) and self._read(MAGIC_ADDRESS, WORD_BYTES) == silence:
            raise AllOnesError
        return data

    def write_block(self, address: int, data: bytes) -> None:
        if data:
            self._send(_Op.WRITE, address, len(data) // WORD_BYTES, data)

    def wait_for_interrupt(self, timeout_us: int) -> bool:
        self._send(_Op.WAIT_IRQ, count=timeout_us)
        wakeup = _Wakeup.parse(self._receive(_Wakeup.size()))
        self.benchmark_finished = bool(wakeup.benchmark_finished)
        return bool(wakeup.interrupt)

    async def interrupt(self) -> None:
        # A wait cannot be called off, so it has a connection of its own and outlasts a cancel.
        watcher = self._watcher = self._watcher or VirtualCardBus(self._path)
        if not self._is_watching:
            watcher._send(_Op.WAIT_IRQ, count=LONGEST_WAIT_US)
            self._is_watching = True
        await readable(watcher._socket.fileno())
        self._is_watching = False
        watcher._receive(_Wakeup.size())

    def now_us(self) -> int:
        self._send(_Op.NOW)
        return self._receive_time_us()

    def sleep_us(self, duration_us: int) -> None:
        self._send(_Op.SLEEP, count=duration_us)
        self._receive_time_us()

    def command(self, command: str, **arguments: Any) -> dict[str, Any]:
        """Give the simulator a command and return its answer."""
        request = json.dumps({"command": command, **arguments}).encode()
        self._send(_Op.COMMAND, count=len(request), payload=request)
        length = int.from_bytes(self._receive(WORD_BYTES), "little")
        answer: dict[str, Any] = json.loads(self._receive(length))
        if "error" in answer:
            raise CardError(f"the virtual card's {command} command failed: {answer['error']}")
        return answer

    def _read(self, address: int, length: int) -> bytes:
        if length:
            self._send(_Op.READ, address, length // WORD_BYTES)
        return self._receive(length)

    def _send(self, op: _Op, address: int = 0, count: int = 0, payload: bytes = b"") -> None:
        request = _Request(op=op, address=address, count=count, core=self._core)
        with _card_may_stop():
            self._socket.sendall(bytes(request) + payload)

    def _receive(self, length: int) -> bytes:
        with _card_may_stop():
            data = self._replies.read(length)
            if len(data) < length:
                raise ConnectionResetError
        return data

    def _receive_time_us(self) -> int:
        return int.from_bytes(self._receive(8), "little") // 1000


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the card's only daemon. Its socket lets in any number of processes."""
    with locked_file(path, f"the virtual card at {path} is in use; stop the bridged that has it"):
        yield


@contextmanager
def _card_may_stop() -> Iterator[None]:
    try:
        yield
    except ConnectionError as error:
        raise CardError("the virtual card has stopped") from error
