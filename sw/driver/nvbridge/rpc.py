"""JSON-RPC 2.0 on a unix socket: a server that never blocks, and a client.

Messages follow one another on the stream, with or without white space between them.
"""

import codecs
import json
import os
import selectors
import socket
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .config import describe
from .errors import BridgeError, CardError

Method = Callable[[dict[str, Any]], Any]

MAX_REQUEST_BYTES = 1 << 20
CLIENT_TIMEOUT_SECONDS = 120


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    REFUSED = -32000


class _Splitter:
    """Cuts a byte stream into JSON objects and arrays by matching their brackets."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._text: list[str] = []
        self._depth = 0
        self._in_string = self._escaped = False

    def feed(self, data: bytes) -> list[str]:
        """Return the messages that `data` completes. Raise ValueError if it cannot be JSON."""
        messages = []
        for char in self._decoder.decode(data):
            if not self._depth and char not in "{[":
                if char.isspace():
                    continue
                raise ValueError("a request must be a JSON object or array")
            self._text.append(char)
            if self._in_string:
                self._in_string = self._escaped or char != '"'
                self._escaped = not self._escaped and char == "\\"
                continue
            self._in_string = char == '"'
            self._depth += (char in "{[") - (char in "}]")
            if not self._depth:
                messages.append("".join(self._text))
                self._text.clear()
        if len(self._text) > MAX_REQUEST_BYTES:
            raise ValueError(f"a request has at most {MAX_REQUEST_BYTES} bytes")
        return messages


@dataclass
class _Client:
    splitter: _Splitter = field(default_factory=_Splitter)
    unsent: bytes = b""
    finished: bool = False  # Nothing more will be read.


class Server:
    """Serves methods on a socket that only its owner and group may use."""

    def __init__(self, path: Path) -> None:
        self.methods: dict[str, Method] = {}
        self._path = path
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
        self._selector.close()
        self._path.unlink(missing_ok=True)

    def poll(self) -> bool:
        """Serve what has arrived, without waiting; say whether there was anything."""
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
            if not client.unsent:
                self._take(client, connection.recv(65536))
            if client.unsent:
                client.unsent = client.unsent[connection.send(client.unsent) :]
        except BlockingIOError:
            pass
        except ConnectionError:
            client.finished, client.unsent = True, b""
        if client.finished and not client.unsent:
            self._selector.unregister(connection)
            connection.close()
        else:
            # A client that does not read its replies is not read from either.
            event = selectors.EVENT_WRITE if client.unsent else selectors.EVENT_READ
            self._selector.modify(connection, event, client)

    def _take(self, client: _Client, data: bytes) -> None:
        client.finished = not data
        try:
            requests = [json.loads(text) for text in client.splitter.feed(data)]
        except (ValueError, RecursionError) as error:
            client.finished = True
            client.unsent = _encode(_failure(None, ErrorCode.PARSE_ERROR, str(error)))
            return
        for request in requests:
            reply: Any
            if isinstance(request, list) and request:
                reply = [answer for answer in map(self._answer, request) if answer]
            else:
                reply = self._answer(request)
            if reply:
                client.unsent += _encode(reply)

    def _answer(self, request: Any) -> dict[str, Any] | None:
        if not (
            isinstance(request, dict)
            and request.get("jsonrpc") == "2.0"
            and isinstance(request.get("method"), str)
        ):
            return _failure(None, ErrorCode.INVALID_REQUEST, "not a JSON-RPC 2.0 request")
        reply = self._call(request.get("id"), request["method"], request.get("params", {}))
        return reply if "id" in request else None

    def _call(self, id_: Any, method: str, params: Any) -> dict[str, Any]:
        if method not in self.methods:
            return _failure(id_, ErrorCode.METHOD_NOT_FOUND, f"there is no method {method!r}")
        if not isinstance(params, dict):
            return _failure(id_, ErrorCode.INVALID_PARAMS, "parameters go by name")
        try:
            return {"jsonrpc": "2.0", "id": id_, "result": self.methods[method](params)}
        except ValidationError as error:
            return _failure(id_, ErrorCode.INVALID_PARAMS, describe(error))
        except CardError:
            raise
        except BridgeError as error:
            return _failure(id_, ErrorCode.REFUSED, str(error))


def call(path: Path, method: str, **params: Any) -> Any:
    """Call one method of the daemon and return its result."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(CLIENT_TIMEOUT_SECONDS)
        try:
            connection.connect(str(path))
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            connection.sendall(_encode(request))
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


def _failure(id_: Any, code: ErrorCode, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id_, "error": {"code": int(code), "message": message}}


def _encode(message: Any) -> bytes:
    return json.dumps(message).encode() + b"\n"
