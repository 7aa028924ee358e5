"""`bridgectl quota`."""

from typing import Annotated

import typer

from .changing import print_removals
from .options import Json, daemon
from .output import show

app = typer.Typer(no_args_is_help=True, help="How many connections each host may hold.")

Host = Annotated[
    str | None, typer.Argument(help="A host's NQN. Without it: each host that has no quota.")
]


@app.command("set")
def set_quota(
    context: typer.Context,
    connections: Annotated[int, typer.Option(help="Admin and I/O queues together.")],
    host: Host = None,
) -> None:
    """Limit a host's connections from now on. Up to its own quota, its grants do not shrink."""
    daemon(context).quota_set(host=host, connections=connections)


@app.command("del")
def delete(context: typer.Context, host: Host = None) -> None:
    """Remove a quota, so that the default holds again."""
    print_removals(daemon(context).quota_del(host=host))


@app.command("list")
def list_all(context: typer.Context, as_json: Json = False) -> None:
    """List the quotas, and what connected hosts hold."""
    quotas = daemon(context).quota_list()
    rows = (
        [
            each.host or "all others",
            each.connections,
            "yes" if each.is_set else "no",
            "" if each.held is None else each.held,
        ]
        for each in quotas
    )
    show(quotas, as_json, ["Host", "Quota", "Set", "Held"], rows)
