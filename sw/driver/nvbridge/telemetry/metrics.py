"""The Prometheus endpoint."""

import os
import re
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from io import BytesIO

from prometheus_client import CollectorRegistry, Metric, MetricsHandler
from prometheus_client.registry import Collector

from ..base.errors import BridgeError
from ..base.interleaving import Interleaving
from ..base.listening import listen_at
from ..base.streams import Stream, StreamServer, descriptors
from ..config.model import Metrics
from ..wire.inet import endpoint

MAX_CLIENTS, DESCRIPTOR_SHARE = 128, 1 / 8
MAX_REQUEST_BYTES = 1 << 16

_END_OF_HEADERS = re.compile(rb"\n\r?\n")


class _Reading(Collector):
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> list[Metric]:
        return self._families


class _Exchange(MetricsHandler):
    """The library's handler, from a request in memory to its `response`."""

    def __init__(self, request: bytes, families: list[Metric]) -> None:
        self.registry = registry = CollectorRegistry(auto_describe=True)
        registry.register(_Reading(families))
        self.rfile, self.wfile = BytesIO(request), BytesIO()
        try:
            self.handle()
        except Exception:  # The library raises on some paths and headers. Anybody may send those.
            self.send_error(HTTPStatus.BAD_REQUEST)
        self.response = self.wfile.getvalue()


class MetricsEndpoint:
    """It binds its port at once, and answers only within `serving`."""

    def __init__(self) -> None:
        self.settings: Metrics | None = None  # Of the socket that is bound.
        self._listener: socket.socket | None = None
        self._start: Callable[[socket.socket], StreamServer] | None = None
        self._server: StreamServer | None = None

    @contextmanager
    def moving_to(self, settings: Metrics | None, waits: bool = False) -> Iterator[None]:
        """Listen there, or with None nowhere. After any error it listens where it did before."""
        before = self.settings
        try:
            self._listen(settings, waits)
            yield
        except BaseException:
            self._listen(before, waits=True)
            raise

    @contextmanager
    def serving(
        self, source: Callable[[], Iterable[Metric]], interleaving: Interleaving
    ) -> Iterator[None]:
        """Answer scrapes on the running loop, and close the port afterwards."""

        async def converse(client: Stream) -> None:
            request = b""
            while not _END_OF_HEADERS.search(request):
                data = await client.receive()
                if not data or len(request) > MAX_REQUEST_BYTES:
                    return
                request += data
            families = list(source())
            await client.reply(interleaving.aside(lambda: _Exchange(request, families).response))

        capacity = descriptors(DESCRIPTOR_SHARE, MAX_CLIENTS)
        self._start = lambda listener: StreamServer(listener, converse, capacity, interleaving)
        self._server = self._start(self._listener) if self._listener else None
        try:
            yield
        finally:
            self._start = None
            self._listen(None)

    def _listen(self, settings: Metrics | None, waits: bool = False) -> None:
        if settings == self.settings:
            return
        if self._server:
            self._server.close()
        if self._listener:
            self._listener.close()
        self._server = self._listener = self.settings = None
        if settings:
            address, port = settings.address, settings.port
            try:
                self._listener = listen_at(address, port, waits)
            except OSError as error:
                cause = os.strerror(error.errno or 0)
                where = endpoint(address, port)
                raise BridgeError(f"cannot serve metrics at {where}: {cause}") from error
            self._server = self._start(self._listener) if self._start else None
            self.settings = settings
