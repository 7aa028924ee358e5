"""The Python client of the daemon. docs/using/api.md introduces it."""

from pathlib import Path
from typing import Any

from . import rpc
from .methods import Methods


class Client(Methods):
    """Has each method of the API. Every call opens its own connection, so threads may share it."""

    def __init__(self, socket: Path | str = rpc.DEFAULT_SOCKET) -> None:
        self.socket = Path(socket)

    def call(self, method: str, /, **params: Any) -> Any:
        """Call any method, such as one of SPDK's, and return its result as JSON values."""
        return rpc.call(self.socket, method, **params)
