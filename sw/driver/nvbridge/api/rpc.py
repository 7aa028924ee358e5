"""JSON-RPC 2.0 on a unix socket, and one untyped call over it.

Messages follow one another on the stream, with or without white space between them.
"""

import json
import socket
import struct
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ..base.errors import KINDS, BridgeError

DEFAULT_SOCKET = Path("/run/bridged.sock")
CLIENT_TIMEOUT_SECONDS = 300  # An SSD may take 128 s to stop, and as long to start.


class ErrorCode(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    INTERNAL_ERROR = -32603
    REFUSED = -32000


class UnreachableError(BridgeError):
    """No answer came. If the daemon got the request, it may have carried it out."""


class NotAdmittedError(BridgeError):
    """The daemon has turned the client away, without looking at its request."""


def encode(members: dict[str, Any], convert: Callable[[Any], Any] = to_jsonable_python) -> bytes:
    """Return a message. `convert` gets the values that JSON has no type for."""
    message = {"jsonrpc": "2.0", **members}
    return json.dumps(message, separators=(",", ":"), default=convert).encode()


def call(path: Path, method: str, /, **params: Any) -> Any:
    """Call one method of the daemon and return its result."""
    with socket.socket(socket.AF_UNIX) as connection:
        # With Python's own time-out, a full backlog would fail the connection at once.
        patience = struct.pack("ll", CLIENT_TIMEOUT_SECONDS, 0)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, patience)
        try:
            connection.connect(str(path))
            connection.settimeout(CLIENT_TIMEOUT_SECONDS)
            connection.sendall(encode({"id": 1, "method": method, "params": params}))
            with connection.makefile("rb") as replies:
                line = replies.readline()
        except OSError as error:
            cause = error.strerror or error
            raise UnreachableError(f"cannot reach the daemon at {path}: {cause}") from error
    if not line:
        raise UnreachableError(f"the daemon at {path} stopped without an answer")
    return result_of(line)


def result_of(message: bytes) -> Any:
    """Return a reply's result, or raise its error."""
    reply = json.loads(message)
    if failure := reply.get("error"):
        raise KINDS.get(failure.get("data", {}).get("kind"), BridgeError)(failure["message"])
    return reply["result"]


def is_listening(path: Path) -> bool:
    """Say whether a process accepts connections on a unix socket."""
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError:
            return False
    return True
