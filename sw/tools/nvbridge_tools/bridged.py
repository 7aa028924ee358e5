"""The daemon: it serves its cards, and requests on its socket, until it is told to stop."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from socket import socket as Socket
from typing import Annotated

import typer

from nvbridge.api.http_server import HttpEndpoint
from nvbridge.api.rpc import DEFAULT_SOCKET
from nvbridge.api.server import listening
from nvbridge.api.url import Url
from nvbridge.base.errors import BridgeError
from nvbridge.base.events import EventLog, signed, without_keys
from nvbridge.base.interleaving import SWITCH_INTERVAL_SECONDS
from nvbridge.base.timing import BOARD, SECOND, WALL_CLOCK_SIMULATION
from nvbridge.config.storage import locked
from nvbridge.daemon.bridge import Bridge
from nvbridge.daemon.loop import Daemon
from nvbridge.daemon.startup import start_up
from nvbridge.hw.bus import AsyncWaiter, mqnic, vfio, vfio_cards
from nvbridge.hw.bus.keeper import Holder
from nvbridge.hw.bus.virtual_card import VirtualCardBus, claimed
from nvbridge.hw.bus.virtual_server import virtual_cores
from nvbridge.hw.cards import Cards, FixedCards
from nvbridge.hw.function import Reach

from . import systemd
from .cli.options import SsdTimeout, Version
from .cli.plain_words import PlainCommand
from .cli.spelling import as_typed

DEFAULT_CONFIG = Path("/var/lib/nvmeof-bridge/config.json")

log = logging.getLogger("bridged")


class Pace(StrEnum):
    BOARD = "board"
    SIMULATION = "simulation"


TIMINGS = {Pace.BOARD: BOARD, Pace.SIMULATION: WALL_CLOCK_SIMULATION}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = without_keys(super().format(record))
        return signed(as_typed(text), getattr(record, "by", None))


def _remote_option(name: str, metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        envvar=f"BRIDGED_{name}", metavar=metavar, help=text, rich_help_panel="Remote management"
    )
    return option


def _default_config() -> Path:
    try:
        DEFAULT_CONFIG.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BridgeError(
            f"cannot make {DEFAULT_CONFIG.parent}: {error.strerror}; run as root, or give --config"
        ) from error
    return DEFAULT_CONFIG


async def _run(
    daemon: Daemon, listener: Socket, remote: HttpEndpoint | None, bridge: Bridge, is_nic: bool
) -> None:
    """Shutting down happens here, so that a second signal does not cut it short."""
    ssds, is_last_stop = len(bridge.ssds), False

    def stop_for_good() -> None:
        nonlocal is_last_stop
        is_last_stop = True
        daemon.stop()

    asyncio.get_running_loop().add_signal_handler(systemd.LAST_STOP, stop_for_good)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, daemon.stop)
    log.info("ready as process %d, with %d SSDs", os.getpid(), ssds)
    systemd.notify(READY=1, STATUS=f"Started with {ssds} SSDs")
    if remote:
        log.info("remote management is at %s", remote.url)
    await daemon.run(listener, remote)
    systemd.notify(STOPPING=1)
    bridge.shut_down()
    # Only a card of its own in root mode serves its hosts through a reboot.
    if is_last_stop or systemd.machine_stops(or_reboots=is_nic or not bridge.backplane.root_ports):
        bridge.shut_down_ssds()


def serve(
    card: Annotated[
        list[str] | None,
        typer.Option(
            metavar="BDF", help="A PCI address; repeat for several. Default: all that are bound."
        ),
    ] = None,
    virtual_card: Annotated[
        Path | None, typer.Option(help="A virtual card's card.sock, instead.")
    ] = None,
    nic: Annotated[
        Path | None,
        typer.Option("--mqnic", help="A Corundum NIC that holds the bridge, instead: /dev/mqnicN."),
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(help=f"Made at the first change. Default: in {DEFAULT_CONFIG.parent}."),
    ] = None,
    socket: Annotated[Path, typer.Option(help="Where to listen for bridgectl.")] = DEFAULT_SOCKET,
    timing: Annotated[
        Pace | None, typer.Option(help="Time-outs. Default: board, but not with --virtual-card.")
    ] = None,
    ssd_timeout: SsdTimeout = None,
    print_unit: Annotated[
        bool, typer.Option("--print-unit", help="Print the systemd unit, and exit.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Reset the cards, even if hosts are connected.")
    ] = False,
    listen: Annotated[
        str | None, _remote_option("LISTEN", "URL", "Serve the API at https://ADDRESS:PORT too.")
    ] = None,
    credentials: Annotated[
        Path | None, _remote_option("CREDENTIALS", "FILE", "A NAME:PASSWORD line for each client.")
    ] = None,
    tls_cert: Annotated[
        Path | None, _remote_option("TLS_CERT", "FILE", "The certificate and its chain, in PEM.")
    ] = None,
    tls_key: Annotated[Path | None, _remote_option("TLS_KEY", "FILE", "Its key.")] = None,
    key_dir: Annotated[
        Path | None, _remote_option("KEY_DIR", "FOLDER", "Key files that remote clients may name.")
    ] = None,
    version: Version = False,
) -> None:
    """Run an NVMe over Fabrics bridge. Connected hosts carry on across a restart.

    SIGUSR1 stops it too, but shuts the SSDs down first, as is needed before they lose power.
    """
    if print_unit:
        print(systemd.unit(), end="")
        return
    if virtual_card and (card or not config):
        # A virtual card must never change the configuration of a real one.
        raise typer.BadParameter("--virtual-card needs --config, and excludes --card")
    if nic and (card or virtual_card):
        raise typer.BadParameter("--mqnic excludes --card and --virtual-card")
    if listen and not credentials:
        raise typer.BadParameter("--listen needs --credentials")
    if not listen and (credentials or tls_cert or tls_key or key_dir):
        raise typer.BadParameter("the options of remote management need --listen")
    pace = timing or (Pace.SIMULATION if virtual_card else Pace.BOARD)
    times = TIMINGS[pace]
    if ssd_timeout:
        times = replace(times, ssd_timeout_us=ssd_timeout * SECOND)
    console = logging.StreamHandler()
    console.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s"))
    events = EventLog()
    logging.basicConfig(level=logging.INFO, handlers=[console, events])
    try:
        with ExitStack() as stack:
            listener = stack.enter_context(listening(socket))
            remote = None
            if listen and credentials:
                remote = HttpEndpoint(Url.parse(listen), credentials, tls_cert, tls_key, key_dir)
                stack.callback(remote.close)
            cards: Cards
            waiter: AsyncWaiter
            if virtual_card:
                waiter = bus = stack.enter_context(closing(VirtualCardBus(virtual_card)))
                cards = FixedCards(bus, virtual_cores(bus))
            elif nic:
                waiter = polled = stack.enter_context(mqnic.open_card(nic))
                cards = FixedCards(polled, [Reach(polled, shares_ports=True)])
            else:
                chosen = vfio_cards.choose(card or ())
                keeper = systemd.Store() if systemd.is_manager() else Holder(chosen[0])
                devices = stack.enter_context(closing(vfio.Devices(keeper)))
                opened = vfio_cards.open_cards(chosen, devices, takes_more=not card)
                waiter = cards = stack.enter_context(opened)
            config = config or _default_config()
            stack.enter_context(locked(config))
            if virtual_card:
                stack.enter_context(claimed(virtual_card))
            store = start_up(cards, times, config, reset=reset)
            sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
            asyncio.run(
                _run(
                    Daemon(store, waiter.interrupt, events),
                    listener,
                    remote,
                    store.bridge,
                    bool(nic),
                )
            )
    except BridgeError as error:
        log.error("%s", error)
        systemd.notify(STATUS=as_typed(error))
        raise typer.Exit(1) from error
    log.info("stopped")


def main() -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(cls=PlainCommand)(serve)
    app()


if __name__ == "__main__":
    main()
