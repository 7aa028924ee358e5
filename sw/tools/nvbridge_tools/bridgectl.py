"""The command line: it turns arguments into requests to the daemon, and prints the answers."""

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

from .cli import (
    card,
    cores,
    history,
    listeners,
    namespaces,
    pcie,
    ports,
    quotas,
    reservations,
    saving,
    ssd,
    status,
    subsystems,
    volumes,
    watching,
)
from .cli.capture import capture
from .cli.doctor import doctor
from .cli.options import Version, connect, require_local
from .cli.perf import perf
from .cli.profile import profile
from .cli.programming.command import program
from .cli.spelling import as_typed
from .cli.support_bundle import support_bundle
from .sim import commands as sim

EVERY_DAY, PARTS, WATCHING, SETTING_UP = "Every day", "Single parts", "Watching", "Setting up"

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)

app.command("map", rich_help_panel=EVERY_DAY)(namespaces.map_device)
app.command("unmap", rich_help_panel=EVERY_DAY)(namespaces.unmap_device)
app.command(rich_help_panel=EVERY_DAY)(status.status)
app.add_typer(volumes.app, name="volume", rich_help_panel=EVERY_DAY)
app.add_typer(ssd.app, name="ssd", rich_help_panel=EVERY_DAY)
app.add_typer(ports.app, name="port", rich_help_panel=EVERY_DAY)

app.add_typer(subsystems.app, name="subsystem", rich_help_panel=PARTS)
app.add_typer(namespaces.app, name="namespace", rich_help_panel=PARTS)
app.add_typer(listeners.app, name="listener", rich_help_panel=PARTS)
app.add_typer(subsystems.host_app, name="host", rich_help_panel=PARTS)
app.add_typer(pcie.app, name="pcie", rich_help_panel=PARTS)
app.add_typer(reservations.app, name="reservation", rich_help_panel=PARTS)
app.add_typer(quotas.app, name="quota", rich_help_panel=PARTS)
app.add_typer(listeners.referral_app, name="referral", rich_help_panel=PARTS)
app.add_typer(listeners.connection_app, name="connection", rich_help_panel=PARTS)

app.command(rich_help_panel=WATCHING)(watching.top)
app.command(rich_help_panel=WATCHING)(watching.stats)
app.command(rich_help_panel=WATCHING)(watching.events)
app.command(rich_help_panel=WATCHING)(profile)
app.command(rich_help_panel=WATCHING)(perf)
app.command(rich_help_panel=WATCHING)(capture)
app.command(rich_help_panel=WATCHING)(support_bundle)
app.add_typer(watching.metrics_app, name="metrics", rich_help_panel=WATCHING)

app.add_typer(history.app, name="config", rich_help_panel=SETTING_UP)
app.command(rich_help_panel=SETTING_UP)(saving.save)
app.command(rich_help_panel=SETTING_UP)(saving.restore)
app.command(rich_help_panel=SETTING_UP)(subsystems.clear)
app.command(rich_help_panel=SETTING_UP)(program)
app.command(rich_help_panel=SETTING_UP)(doctor)
app.add_typer(cores.app, name="core", rich_help_panel=SETTING_UP)
app.add_typer(card.app, name="card", rich_help_panel=SETTING_UP)
app.add_typer(sim.app, name="sim", rich_help_panel=SETTING_UP)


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


def main() -> None:
    # So that a guest or a benchmark's card is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (BridgeError, GuestError, OSError) as error:
        sys.exit("\n".join(map(escaped, f"bridgectl: {as_typed(error)}".split("\n"))))
    except ValidationError as error:
        sys.exit(f"bridgectl: {as_typed(describe(error))}")


if __name__ == "__main__":
    main()
