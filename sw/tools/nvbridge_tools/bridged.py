"""The daemon: it serves the card, and requests on its socket, until it is told to stop."""

import logging
import os
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from nvbridge import api, rpc
from nvbridge.bus.virtual_card import VirtualCardBus
from nvbridge.errors import BridgeError
from nvbridge.events import EventLog
from nvbridge.service import Service
from nvbridge.timing import MILLISECOND, WALL_CLOCK_SIMULATION

from .options import DEFAULT_SOCKET

REQUEST_POLL_US = 50 * MILLISECOND

log = logging.getLogger("bridged")


def serve(
    virtual_card: Annotated[Path, typer.Option(help="The virtual card's card.sock.")],
    config: Annotated[Path, typer.Option(help="The configuration file; made if it is missing.")],
    socket: Annotated[Path, typer.Option(help="Where to listen for bridgectl.")] = DEFAULT_SOCKET,
) -> None:
    """Run an NVMe over Fabrics bridge. Connected hosts carry on while it is stopped."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    events = EventLog()
    logging.getLogger().addHandler(events)
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True

    try:
        with ExitStack() as stack:
            # The socket comes first: a second daemon must fail before it resets the card.
            server = stack.enter_context(closing(rpc.Server(socket)))
            bus = stack.enter_context(closing(VirtualCardBus(virtual_card)))
            service = Service(bus, WALL_CLOCK_SIMULATION, config)
            server.methods = api.methods(service, events)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, stop)
            log.info("ready as process %d, with %d SSDs", os.getpid(), len(service.ssds))
            while not stopping:
                service.step(0 if server.poll() else REQUEST_POLL_US)
    except BridgeError as error:
        log.error("%s", error)
        raise typer.Exit(1) from error
    log.info("stopped")


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(serve)
    app()


if __name__ == "__main__":
    main()
