"""The daemon's end of the socket.

A method that has to wait returns a Future. Its client's later requests wait with it, and nobody
else does.
"""

import json
import json.scanner
import logging
import math
import os
import re
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from ..base.caller import Caller, caller
from ..base.errors import BridgeError, CardError, InvalidError
from ..base.interleaving import Interleaving
from ..base.streams import BACKLOG, Stream, StreamServer, descriptors
from ..config.fields import describe
from .rpc import ErrorCode, encode, is_listening

Handler = Callable[[dict[str, Any]], Any]
Send = Callable[[bytes], Awaitable[None]]

MAX_REQUEST_BYTES = 16 << 20
LONG_REQUEST_BYTES = 1 << 16
MAX_CLIENTS, DESCRIPTOR_SHARE = 512, 1 / 2

log = logging.getLogger(__name__)


class _Splitter:
    """Cuts a byte stream into JSON objects and arrays by matching their brackets."""

    _TO_MESSAGE = re.compile(rb"\s*+(.)", re.DOTALL)
    # Before Python 3.11.5, a group with `*+` keeps what its last, failed try has passed.
    _TO_BRACKET = re.compile(rb'(?>(?:[^][{}"]++|"[^"\\]*+")*)(.)', re.DOTALL)
    _TO_QUOTE = re.compile(rb'(?>(?:[^"\\]++|\\.)*)("?)', re.DOTALL)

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


class _InterruptibleDecoder(json.JSONDecoder):
    """The library's parser in C lets no other thread run until it has finished."""

    def __init__(self) -> None:
        super().__init__()
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """Give a socket that only its owner and group may use. Clients wait until it is served."""
    if is_listening(path):
        raise BridgeError(f"another daemon already listens at {path}")
    if path.is_socket():
        path.unlink()
    with socket.socket(socket.AF_UNIX) as listener:
        umask = os.umask(0o117)
        try:
            listener.bind(str(path))
        except OSError as error:
            raise BridgeError(f"cannot listen at {path}: {error.strerror or error}") from error
        finally:
            os.umask(umask)
        listener.listen(BACKLOG)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


class Server:
    def __init__(self, handlers: Mapping[str, Handler], interleaving: Interleaving) -> None:
        self._handlers, self._interleaving = handlers, interleaving

    def serving(self, listener: socket.socket) -> closing[StreamServer]:
        """Answer requests on the running loop."""
        capacity = descriptors(DESCRIPTOR_SHARE, MAX_CLIENTS)
        return closing(StreamServer(listener, self._converse, capacity, self._interleaving))

    async def _converse(self, client: Stream) -> None:
        pid, uid = client.peer_process()
        caller.set(Caller(f"uid {uid}, process {pid}"))
        splitter = _Splitter()
        try:
            while data := await client.receive():
                for message in splitter.feed(data):
                    if not await self.respond(client, message, client.reply):
                        return
                    del message  # It counts against the client's memory no more.
        except ValueError as error:
            await client.reply(_failure(None, ErrorCode.PARSE_ERROR, str(error)) + b"\n")

    async def respond(self, client: Stream, message: bytes, send: Send) -> bool:
        """Answer a request or a batch, in pieces that may be empty; say whether it was JSON."""
        try:
            request = self._parse(message)
        except (ValueError, RecursionError) as error:
            await send(_failure(None, ErrorCode.PARSE_ERROR, str(error)) + b"\n")
            return False
        if isinstance(request, list) and request:
            await self._answer_batch(client, request, send)
        else:
            reply = await self._answer(client, request)
            await send(reply + b"\n" if reply else b"")
        return True

    def _parse(self, message: bytes) -> Any:
        if len(message) < LONG_REQUEST_BYTES:
            return json.loads(message)
        return self._interleaving.aside(lambda: json.loads(message, cls=_InterruptibleDecoder))

    async def _answer_batch(self, client: Stream, requests: list[Any], send: Send) -> None:
        """Each request takes a turn, and its reply leaves at once."""
        opened = False
        for request in requests:
            reply = await self._answer(client, request)
            await send((b"," if opened else b"[") + reply if reply else b"")
            opened |= bool(reply)
        if opened:
            await send(b"]\n")

    async def _answer(self, client: Stream, request: Any) -> bytes | None:
        if not (
            isinstance(request, dict)
            and request.get("jsonrpc") == "2.0"
            and isinstance(request.get("method"), str)
        ):
            return _failure(None, ErrorCode.INVALID_REQUEST, "not a JSON-RPC 2.0 request")
        if not _is_id(request.get("id")):
            cause = "an id is a string, a finite number or null"
            return _failure(None, ErrorCode.INVALID_REQUEST, cause)
        reply = await self._call(
            client, request.get("id"), request["method"], request.get("params", {})
        )
        return reply if "id" in request else None

    async def _call(self, client: Stream, id_: Any, method: str, params: Any) -> bytes:
        if method not in self._handlers:
            return _failure(id_, ErrorCode.METHOD_NOT_FOUND, f"there is no method {method!r}")
        if not isinstance(params, dict):
            return _failure(id_, ErrorCode.INVALID_PARAMS, "parameters go by name")
        try:
            result = self._handlers[method](params)
            if isinstance(result, Future):
                result = await client.outcome_of(result)
            return encode({"id": id_, "result": result}, self._dump)
        except ValidationError as error:
            return _failure(id_, ErrorCode.INVALID_PARAMS, describe(error))
        except CardError:
            raise
        except BridgeError as error:
            return _failure(id_, ErrorCode.REFUSED, str(error), error.kind)
        except Exception as error:  # One request's bug must not take storage from the hosts.
            log.exception("%s failed", method)
            cause = f"{method} failed with {type(error).__name__}; see the daemon's log"
            return _failure(id_, ErrorCode.INTERNAL_ERROR, cause, BridgeError.kind)

    def _dump(self, row: BaseModel) -> Any:
        self._interleaving.pause()  # A listing can have thousands.
        return row.model_dump(mode="json")


def _is_id(value: Any) -> bool:
    """The reply repeats it, and JSON has no way to write what is not finite."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def _failure(id_: Any, code: ErrorCode, message: str, kind: str = InvalidError.kind) -> bytes:
    error = {"code": int(code), "message": message, "data": {"kind": kind}}
    return encode({"id": id_, "error": error})
