"""The options before any command, and how errors end a call."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from nvbridge.api.rpc import DEFAULT_SOCKET
from nvbridge.base.errors import BridgeError
from nvbridge.config.fields import describe
from nvbridge.config.json_file import escaped
from nvbridge_guest.errors import GuestError

from .commands import Commands
from .options import Version, connect, require_local
from .spelling import as_typed

app = typer.Typer(cls=Commands, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def select_daemon(
    context: typer.Context,
    socket: Annotated[
        Path | None,
        typer.Option(
            envvar="BRIDGECTL_SOCKET", help=f"The daemon's socket. Default: {DEFAULT_SOCKET}."
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(envvar="BRIDGECTL_URL", help="A remote daemon instead: https://HOST:PORT."),
    ] = None,
    credentials: Annotated[
        Path | None,
        typer.Option(envvar="BRIDGECTL_CREDENTIALS", help="A file with NAME:PASSWORD, for --url."),
    ] = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(envvar="BRIDGECTL_CA_FILE", help="Trust these certificates, for --url."),
    ] = None,
    version: Version = False,
) -> None:
    """Serve NVMe SSDs to hosts on Ethernet."""
    if context.invoked_subcommand in ("program", "doctor", "card", "sim"):
        require_local(context, context.invoked_subcommand)
    context.obj = connect(socket, url, credentials, ca_file)


def run() -> None:
    # So that a guest or a benchmark's card is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (BridgeError, GuestError, OSError) as error:
        sys.exit("\n".join(map(escaped, f"bridgectl: {as_typed(error)}".split("\n"))))
    except ValidationError as error:
        sys.exit(f"bridgectl: {as_typed(describe(error))}")
