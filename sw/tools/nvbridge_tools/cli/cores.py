"""`bridgectl core`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from nvbridge.api.results import CoreStatus

from .options import Json, daemon
from .output import show
from .spelling import as_typed

app = typer.Typer(no_args_is_help=True, help="The daemon's cores, and which card has which.")

Number = Annotated[int, typer.Argument(min=0, metavar="CORE")]


def _show(cores: Sequence[CoreStatus], as_json: bool) -> None:
    rows = (
        [
            *(core.index, " ".join(map(str, core.ports)), core.card_id, core.core_on_card),
            *(core.pcie, core.connections, core.problem and as_typed(core.problem)),
        ]
        for core in cores
    )
    header = ["Core", "Ports", "Card", "On card", "PCIe", "Connections", "Problem"]
    show(cores, as_json, header, rows)


@app.command("list")
def list_cores(context: typer.Context, as_json: Json = False) -> None:
    """List the cores, each with its card and its PCI address."""
    _show(daemon(context).core_list(), as_json)


@app.command()
def replace(
    context: typer.Context,
    core: Number,
    by: Annotated[int, typer.Option(min=0, metavar="CORE", help="A core of the new card.")],
) -> None:
    """Give a missing card's core numbers, and so its ports, to the card that replaces it."""
    cores = daemon(context).core_replace(core=core, by=by)
    if sum(not each.problem for each in cores) > 1:
        print("The new card joins under those numbers in a moment; see `bridgectl core list`")
    else:
        print("The new card takes those numbers when bridged next starts, or another core joins")


@app.command()
def forget(context: typer.Context, core: Number) -> None:
    """Free the number of a missing core. The next new card gets it, with its ports."""
    _show(daemon(context).core_forget(core=core), as_json=False)


@app.command()
def release(
    context: typer.Context, addresses: Annotated[list[str], typer.Argument(metavar="BDF...")]
) -> None:
    """Stop the cores at these PCI addresses, which cuts off their hosts, and let go of them."""
    _show(daemon(context).core_release(addresses=addresses), as_json=False)


@app.command()
def resume(
    context: typer.Context,
    addresses: Annotated[
        list[str] | None, typer.Argument(metavar="[BDF...]", help="Default: all.")
    ] = None,
) -> None:
    """Let released cores join again."""
    daemon(context).core_resume(addresses=addresses or ())
