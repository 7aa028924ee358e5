"""`bridgectl reservation`."""

import typer

from .changing import Yes, asks, confirm
from .options import AnyNqn, Json, Nqn, daemon
from .output import show

app = typer.Typer(no_args_is_help=True, help="Which hosts have reserved a namespace.")


@app.command("list")
def list_all(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List each namespace's registered hosts, and which of them hold its reservation."""
    reservations = daemon(context).reservation_list(nqn=nqn)
    rows = (
        [
            *(each.nqn, each.nsid, host.hostnqn, host.hostid, host.key),
            each.type.replace("_", " ") if each.type and host.holds else "",
        ]
        for each in reservations
        for host in each.registrants
    )
    show(reservations, as_json, ["NQN", "NSID", "Host", "Host ID", "Key", "Holds"], rows)


@app.command("clear")
def clear(context: typer.Context, nqn: Nqn, nsid: int, yes: Yes = False) -> None:
    """End a namespace's reservation, and unregister all hosts. This cannot be undone."""
    if asks(yes):
        confirm([f"Hosts that a cluster has fenced off can then write to namespace {nsid} again."])
    removed = daemon(context).reservation_clear(nqn=nqn, nsid=nsid)
    print(f"Unregistered {removed} host{'' if removed == 1 else 's'}.")
