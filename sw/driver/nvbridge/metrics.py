"""The Prometheus endpoint. Its threads never touch the card: they ask the daemon's loop."""

import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.registry import Collector

from .config import Metrics
from .errors import BridgeError

PATIENCE_SECONDS = 30


class MetricsEndpoint(Collector):
    def __init__(self) -> None:
        self.source: Callable[[], Iterable[Metric]] = tuple
        self.settings: Metrics | None = None  # Of the server that runs.
        self._server: WSGIServer | None = None
        self._scrapes: queue.SimpleQueue[Future[list[Metric]]] = queue.SimpleQueue()
        self._registry = CollectorRegistry()
        self._registry.register(self)

    @contextmanager
    def moving_to(self, settings: Metrics | None) -> Iterator[None]:
        """Listen there, or with None nowhere. After any error it listens where it did before."""
        before = self.settings
        try:
            self._listen(settings)
            yield
        except BaseException:
            self._listen(before)
            raise

    def poll(self) -> None:
        """Answer the scrapes that wait, all with one reading."""
        if not self._scrapes.empty():
            families = list(self.source())
            while not self._scrapes.empty():
                self._scrapes.get().set_result(families)

    def collect(self) -> list[Metric]:
        scrape: Future[list[Metric]] = Future()
        self._scrapes.put(scrape)
        return scrape.result(PATIENCE_SECONDS)

    def _listen(self, settings: Metrics | None) -> None:
        if settings == self.settings:
            return
        if self._server:
            self._server.shutdown()
            self._server.server_close()
        self._server = self.settings = None
        if settings:
            address, port = str(settings.address), settings.port
            try:
                self._server, _ = start_http_server(port, address, self._registry)
            except OSError as error:
                cause = error.strerror
                raise BridgeError(f"cannot serve metrics at {address}:{port}: {cause}") from error
            self.settings = settings
