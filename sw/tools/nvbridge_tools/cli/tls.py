"""`bridgectl tls`."""

from typing import Annotated

import typer

from .options import Json, daemon
from .output import print_json

app = typer.Typer(no_args_is_help=True, help="What holds for every host that uses TLS.")


@app.command("set")
def set_tls(
    context: typer.Context,
    strict_key_limit: Annotated[
        bool, typer.Option(help="Close a connection after 2^38 bytes either way, and not 2^50.")
    ],
) -> None:
    """Choose how much one key may carry. It also holds for the connections that are open."""
    daemon(context).tls_set(strict_key_limit=strict_key_limit)


@app.command("show")
def show_tls(context: typer.Context, as_json: Json = False) -> None:
    """Say whether the card has TLS, and how much one key may carry."""
    status = daemon(context).tls_show()
    if as_json:
        print_json(status)
    elif status.available:
        limit = "256 GiB" if status.strict_key_limit else "1 PiB"
        print(f"The card has TLS. A connection is closed once a key has carried {limit}.")
    else:
        print("The card's bitstream has no TLS.")
