"""The daemon's loop, which shares one thread between the card and its clients."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from typing import Any

from ..api.http_server import HttpEndpoint
from ..api.server import Server
from ..base.events import EventLog
from ..base.interleaving import WallClockInterleaving
from ..base.timing import MILLISECOND, SECOND
from . import dispatch
from .statistics import Statistics
from .store import ConfigStore

SHORTEST_REST_US = MILLISECOND  # asyncio rounds shorter waits up, and SSDs answer sooner.
LONGEST_REST_US = SECOND


class Daemon:
    """`interrupt` returns once the card may need attention."""

    def __init__(
        self,
        store: ConfigStore,
        interrupt: Callable[[], Coroutine[Any, Any, None]],
        events: EventLog,
    ) -> None:
        self._store, self._interrupt = store, interrupt
        store.bridge.interleaving = self._interleaving = WallClockInterleaving(store.bridge.step)
        self._statistics = Statistics(store)
        handlers = dispatch.handlers(store, self._statistics, events)
        self._server = Server(handlers, self._interleaving)
        self._is_stopping = False
        self._failure: BaseException | None = None

    def stop(self) -> None:
        self._is_stopping = True
        self._interleaving.disturbed.set()

    async def run(self, listener: socket.socket, remote: HttpEndpoint | None = None) -> None:
        """Serve the card and all clients until `stop`, or until one fails."""
        asyncio.get_running_loop().set_exception_handler(self._fail)
        store, interleaving = self._store, self._interleaving
        with (
            self._server.serving(listener),
            remote.serving(self._server, interleaving) if remote else nullcontext(),
            store.metrics.serving(self._statistics.families, interleaving),
        ):
            while not self._is_stopping:
                if interleaving.disturbed.is_set():
                    interleaving.repay()
                if store.store_progress():
                    interleaving.repay()
                interleaving.rest()
                idle_us = store.bridge.scheduler.idle_us(LONGEST_REST_US)
                if idle_us < SHORTEST_REST_US:
                    interleaving.serve(idle_us)
                    await asyncio.sleep(0)
                else:
                    await self._rest(idle_us)
                    if not interleaving.disturbed.is_set():
                        interleaving.serve(0)
        if self._failure:
            raise self._failure

    async def _rest(self, longest_us: int) -> None:
        """Wait for the card's interrupt or a client's turn."""
        causes = self._interrupt(), self._interleaving.disturbed.wait()
        waits: list[asyncio.Task[Any]] = [asyncio.create_task(each) for each in causes]
        await asyncio.wait(waits, timeout=longest_us / SECOND, return_when=asyncio.FIRST_COMPLETED)
        for each in waits:
            each.cancel()
        for outcome in await asyncio.gather(*waits, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    def _fail(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        self._failure = context.get("exception") or RuntimeError(context["message"])
        self.stop()
