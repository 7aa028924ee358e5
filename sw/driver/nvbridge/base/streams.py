"""A server of stream sockets on asyncio that bounds what its clients can take.

Clients get a share of the process's descriptors, and of its memory. When the descriptors are all
taken, a newcomer waits in the kernel's backlog and replaces an idle client. asyncio's own server
accepts without limit, which is why this one has its own accept loop.
"""

import asyncio
import resource
import select
import socket
import struct
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from .interleaving import Interleaving
from .readable import readable

_T = TypeVar("_T")

BACKLOG = 4096
IDLE_SECONDS = 0.25  # A client that has completed nothing for this long may be replaced.
RETRY_SECONDS = 0.05  # How often a newcomer looks for such a client.
RECEIVE_BYTES = 1 << 13  # Few enough to scan in a turn, whatever they are.
MAX_HELD_BYTES = 64 << 20  # Unfinished requests and unsent replies, of all clients.


def descriptors(share: float, most: int) -> int:
    """Return how many clients fit in a share of the descriptors that this process may open."""
    return max(1, min(most, int(share * resource.getrlimit(resource.RLIMIT_NOFILE)[0])))


class Stream:
    """One client. Each method ends its turn, so that other clients and the card are served."""

    def __init__(self, connection: socket.socket, take_turn: Callable[[], None]) -> None:
        self._connection, self._take_turn = connection, take_turn
        self.active_at = time.monotonic()
        self._awaits = 0  # The poll event that it needs from the client.
        self._received = 0  # Bytes of the requests that are not wholly answered.
        self._unsent = 0
        self._has_replied = False

    @property
    def held(self) -> int:
        return self._received + self._unsent

    def peer_address(self) -> str:
        """Return the client's IP address. Raise OSError if it has left."""
        return str(self._connection.getpeername()[0])

    def peer_process(self) -> tuple[int, int]:
        """Return the process and the user that opened this unix socket."""
        ucred = struct.Struct("iII")
        raw = self._connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, ucred.size)
        pid, uid, _ = ucred.unpack(raw)
        return pid, uid

    def is_idle(self) -> bool:
        """Say whether it waits for a client that has long completed nothing, or has left."""
        poller = select.poll()
        poller.register(self._connection, self._awaits)
        if self._awaits == select.POLLHUP:
            return bool(poller.poll(0))
        is_old = time.monotonic() - self.active_at >= IDLE_SECONDS
        return bool(self._awaits) and is_old and not poller.poll(0)

    async def receive(self) -> bytes:
        """Return what has arrived, or nothing at the stream's end."""
        if self._has_replied:
            self._received, self._has_replied = 0, False
        self._awaits = select.POLLIN
        await readable(self._connection.fileno())
        self._awaits = 0
        try:
            data = self._connection.recv(RECEIVE_BYTES)
        except OSError:
            data = b""
        self._received += len(data)
        self._take_turn()
        return data

    async def reply(self, data: bytes) -> None:
        """Complete a request, even if there is nothing to send."""
        self._has_replied, self.active_at = True, time.monotonic()
        self._awaits, self._unsent = select.POLLOUT, len(data)
        with suppress(OSError):  # It has left, and what it sent before still counts.
            await asyncio.get_running_loop().sock_sendall(self._connection, data)
        self._awaits = self._unsent = 0
        await asyncio.sleep(0)
        self._take_turn()

    async def outcome_of(self, future: Future[_T]) -> _T:
        self._awaits = select.POLLHUP  # Only its leaving could end the wait sooner.
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._awaits = 0
            self._take_turn()


class StreamServer:
    """Serves a bound socket on the running loop, whose handler gets a conversation's error."""

    def __init__(
        self,
        listener: socket.socket,
        converse: Callable[[Stream], Coroutine[Any, Any, None]],
        capacity: int,
        interleaving: Interleaving,
    ) -> None:
        self._listener, self._converse, self._capacity = listener, converse, capacity
        self._interleaving = interleaving
        self._loop = asyncio.get_running_loop()
        self._clients: dict[Stream, asyncio.Task[None]] = {}
        self._retry: asyncio.TimerHandle | None = None
        self._is_closed = False
        listener.setblocking(False)
        listener.listen(BACKLOG)
        self._resume()

    def close(self) -> None:
        """Stop using the listener, which the caller may close at once, and end every client."""
        self._is_closed = True
        self._loop.remove_reader(self._listener)
        for task in self._clients.values():
            task.cancel()

    def _resume(self) -> None:
        if self._retry:
            self._retry.cancel()
        if not self._is_closed:
            self._loop.add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        if len(self._clients) >= self._capacity:
            self._make_room()
            return
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError:  # Something else has taken the descriptors, or the memory.
            self._make_room()
            return

        def leave(task: asyncio.Task[None]) -> None:
            del self._clients[stream]
            connection.close()
            self._resume()
            if not task.cancelled():
                task.result()

        connection.setblocking(False)
        stream = Stream(connection, self._take_turn)
        self._clients[stream] = self._loop.create_task(self._converse(stream))
        self._clients[stream].add_done_callback(leave)

    def _make_room(self) -> None:
        """Accept nobody until a client has left, and close the one that has been idle longest."""
        self._loop.remove_reader(self._listener)
        self._retry = self._loop.call_later(RETRY_SECONDS, self._resume)
        by_age = sorted(self._clients, key=lambda each: each.active_at)
        if idle := next(filter(Stream.is_idle, by_age), None):
            self._clients[idle].cancel()

    def _take_turn(self) -> None:
        staying = [each for each, task in self._clients.items() if not task.cancelling()]
        if sum(each.held for each in staying) > MAX_HELD_BYTES:
            self._clients[max(staying, key=lambda each: each.held)].cancel()
        self._interleaving.begin_turn()
