"""JSON-RPC 2.0 on a unix socket: a server that never blocks, and a client.

Messages follow one another on the stream, with or without white space between them. A method
that has to wait returns a Future; its client's later requests wait with it, and nobody else does.
"""

import json
import logging
import math
import os
import re
import selectors
import socket
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .config import describe
from .errors import BridgeError, CardError

Method = Callable[[dict[str, Any]], Any]

MAX_REQUEST_BYTES = 16 << 20
RECEIVE_BYTES = 1 << 18
CLIENT_TIMEOUT_SECONDS = 300  # An SSD may take 128 s to stop, and as long to start.

log = logging.getLogger(__name__)


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    REFUSED = -32000


class _Splitter:
    """Cuts a byte stream into JSON objects and arrays by matching their brackets."""

    _TO_MESSAGE = re.compile(rb"\s*+(.)", re.DOTALL)
    _TO_BRACKET = re.compile(rb'(?:[^][{}"]++|"[^"\\]*+")*+(.)', re.DOTALL)
    _TO_QUOTE = re.compile(rb'(?:[^"\\]++|\\.)*+("?)', re.DOTALL)

    def __init__(self) -> None:
        self._data = bytearray()
        self._scanned = self._depth = 0
        self._in_string = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield the messages that `data` completes. Raise ValueError if it cannot be JSON."""
        self._data += data
        while mark := self._next_mark():
            if not self._depth and mark not in b"{[":
                raise ValueError("a request must be a JSON object or array")
            if mark == b'"':
                self._in_string = not self._in_string
            self._depth += (mark in b"{[") - (mark in b"}]")
            if not self._depth:
                yield bytes(self._data[: self._scanned])
                del self._data[: self._scanned]
                self._scanned = 0
        if len(self._data) > MAX_REQUEST_BYTES:
            raise ValueError(f"a request has at most {MAX_REQUEST_BYTES} bytes")

    def _next_mark(self) -> bytes:
        """Pass the next bracket or quote that counts, and return it if it has arrived."""
        inside = self._TO_QUOTE if self._in_string else self._TO_BRACKET
        match = (inside if self._depth else self._TO_MESSAGE).match(self._data, self._scanned)
        self._scanned = match.end() if match else len(self._data)
        return bytes(match[1]) if match else b""


@dataclass
class _Client:
    splitter: _Splitter = field(default_factory=_Splitter)
    work: Iterator[None] | None = None  # Answers what was read; yields while a method waits.
    unsent: bytearray = field(default_factory=bytearray)
    finished: bool = False  # Nothing more will be read.


class Server:
    """Serves methods on a socket that only its owner and group may use."""

    def __init__(self, path: Path) -> None:
        self.methods: dict[str, Method] = {}
        self._path = path
        self._waiting: dict[socket.socket, _Client] = {}  # Out of the selector meanwhile.
        if is_listening(path):
            raise BridgeError(f"another daemon already listens at {path}")
        if path.is_socket():
            path.unlink()
        self._listener = socket.socket(socket.AF_UNIX)
        umask = os.umask(0o117)
        try:
            self._listener.bind(str(path))
        except OSError as error:
            self._listener.close()
            raise BridgeError(f"cannot listen at {path}: {error.strerror or error}") from error
        finally:
            os.umask(umask)
        self._listener.listen()
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def close(self) -> None:
        for key in self._selector.get_map().values():
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        for connection in self._waiting:
            connection.close()
        self._selector.close()
        self._path.unlink(missing_ok=True)

    def poll(self) -> bool:
        """Serve what has arrived, without waiting; say whether there was anything."""
        for connection, client in list(self._waiting.items()):
            if _is_done(client):
                self._selector.register(connection, selectors.EVENT_WRITE, client)
                del self._waiting[connection]
        ready = self._selector.select(0)
        for key, _ in ready:
            assert isinstance(key.fileobj, socket.socket)
            if key.fileobj is self._listener:
                connection, _ = self._listener.accept()
                connection.setblocking(False)
                self._selector.register(connection, selectors.EVENT_READ, _Client())
            else:
                self._serve(key.fileobj, key.data)
        return bool(ready)

    def _serve(self, connection: socket.socket, client: _Client) -> None:
        try:
            if not client.unsent and not client.finished:
                client.work = self._take(client, connection.recv(RECEIVE_BYTES))
            if not _is_done(client):
                self._selector.unregister(connection)
                self._waiting[connection] = client
                return
            if client.unsent:
                del client.unsent[: connection.send(client.unsent)]
        except BlockingIOError:
            pass
        except ConnectionError:
            client.finished = True
            client.unsent.clear()
        if client.finished and not client.unsent:
            self._selector.unregister(connection)
            connection.close()
        else:
            # A client that does not read its replies is not read from either.
            event = selectors.EVENT_WRITE if client.unsent else selectors.EVENT_READ
            self._selector.modify(connection, event, client)

    def _take(self, client: _Client, data: bytes) -> Iterator[None]:
        client.finished = not data
        try:
            for request in map(json.loads, client.splitter.feed(data)):
                is_batch = isinstance(request, list) and bool(request)
                replies = []
                for each in request if is_batch else [request]:
                    if reply := (yield from self._answer(each)):
                        replies.append(reply)
                if replies:
                    client.unsent += (
                        b"[%s]\n" % b",".join(replies) if is_batch else replies[0] + b"\n"
                    )
        except (ValueError, RecursionError) as error:
            client.finished = True
            client.unsent += _failure(None, ErrorCode.PARSE_ERROR, str(error)) + b"\n"

    def _answer(self, request: Any) -> Generator[None, None, bytes | None]:
        if not (
            isinstance(request, dict)
            and request.get("jsonrpc") == "2.0"
            and isinstance(request.get("method"), str)
        ):
            return _failure(None, ErrorCode.INVALID_REQUEST, "not a JSON-RPC 2.0 request")
        if not _is_id(request.get("id")):
            cause = "an id is a string, a finite number or null"
            return _failure(None, ErrorCode.INVALID_REQUEST, cause)
        reply = yield from self._call(
            request.get("id"), request["method"], request.get("params", {})
        )
        return reply if "id" in request else None

    def _call(self, id_: Any, method: str, params: Any) -> Generator[None, None, bytes]:
        if method not in self.methods:
            return _failure(id_, ErrorCode.METHOD_NOT_FOUND, f"there is no method {method!r}")
        if not isinstance(params, dict):
            return _failure(id_, ErrorCode.INVALID_PARAMS, "parameters go by name")
        try:
            result = self.methods[method](params)
            if isinstance(result, Future):
                while not result.done():
                    yield
                result = result.result()
            return _encode(id=id_, result=result)
        except ValidationError as error:
            return _failure(id_, ErrorCode.INVALID_PARAMS, describe(error))
        except CardError:
            raise
        except BridgeError as error:
            return _failure(id_, ErrorCode.REFUSED, str(error))
        except Exception as error:  # One request's bug must not take storage from the hosts.
            log.exception("%s failed", method)
            cause = f"{method} failed with {type(error).__name__}; see the daemon's log"
            return _failure(id_, ErrorCode.INTERNAL_ERROR, cause)


def _is_id(value: Any) -> bool:
    """The reply repeats it, and JSON has no way to write what is not finite."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def _is_done(client: _Client) -> bool:
    """Carry a client's work on, and say whether it has ended."""
    for _ in client.work or ():
        return False
    return True


def call(path: Path, method: str, **params: Any) -> Any:
    """Call one method of the daemon and return its result."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(CLIENT_TIMEOUT_SECONDS)
        try:
            connection.connect(str(path))
            connection.sendall(_encode(id=1, method=method, params=params))
            with connection.makefile("rb") as replies:
                line = replies.readline()
        except OSError as error:
            cause = error.strerror or error
            raise BridgeError(f"cannot reach the daemon at {path}: {cause}") from error
    if not line:
        raise BridgeError(f"the daemon at {path} stopped without an answer")
    reply = json.loads(line)
    if "error" in reply:
        raise BridgeError(reply["error"]["message"])
    return reply["result"]


def is_listening(path: Path) -> bool:
    """Say whether a process accepts connections on a unix socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError:
            return False
    return True


def _failure(id_: Any, code: ErrorCode, message: str) -> bytes:
    return _encode(id=id_, error={"code": int(code), "message": message})


def _encode(**members: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **members}, separators=(",", ":")).encode()
