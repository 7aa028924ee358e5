"""Servers on a loop that runs only when a test says so."""

import asyncio
import json
import socket
from contextlib import ExitStack

from nvbridge.api.server import Server, listening
from nvbridge.base.interleaving import Interleaving

QUIET_ROUNDS = 10  # More than it takes to accept a client and give it a turn.


class Loop(ExitStack, Interleaving):
    def __init__(self):
        super().__init__()
        self._runner = self.enter_context(asyncio.Runner())
        self._turns, self._failures = 0, []
        self._runner.get_loop().set_exception_handler(lambda _, x: self._failures.append(x))

    def begin_turn(self):
        self._turns += 1

    def start(self, serving):
        """Enter the context that `serving` makes, with the loop running."""

        async def enter():
            return self.enter_context(serving())

        return self._runner.run(enter())

    def poll(self):
        """Serve until every client waits; say whether any had a turn."""

        async def settle():
            quiet = 0
            while quiet < QUIET_ROUNDS:
                before = self._turns
                await asyncio.sleep(0)
                quiet = quiet + 1 if self._turns == before else 0

        first = self._turns
        self._runner.get_loop().run_until_complete(settle())
        if self._failures:
            raise self._failures.pop()["exception"]
        return self._turns > first


class Served(Loop):
    def __init__(self, path, **methods):
        super().__init__()
        self.methods = methods
        listener = self.enter_context(listening(path))
        self.streams = self.start(lambda: Server(self.methods, self).serving(listener))


def exchange(server, path, *pieces):
    """Send the pieces one at a time, and return every reply."""
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(path))
        for piece in pieces:
            client.sendall(piece)
            server.poll()
        client.shutdown(socket.SHUT_WR)
        server.poll()
        with client.makefile("rb") as replies:
            return [json.loads(line) for line in replies]


def request(method, **more):
    return json.dumps({"jsonrpc": "2.0", "method": method, **more}, ensure_ascii=False).encode()
