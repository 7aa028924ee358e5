"""`bridgectl doctor`."""

from typing import Annotated

import typer

from nvbridge.hw.doctor import Verdict, examine

from .options import Json
from .output import show


def doctor(
    card: Annotated[
        list[str] | None,
        typer.Option(metavar="BDF", help="A PCI address; repeat for several. Default: all cards."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what is wrong with this server, and the cure. Exit with 1 if it cannot serve."""
    findings = examine(card or ())
    listing = [each._asdict() for each in findings]
    show(listing, as_json, ["Device", "Check", "Result", "Detail"], findings)
    raise typer.Exit(any(each.verdict == Verdict.BROKEN for each in findings))
