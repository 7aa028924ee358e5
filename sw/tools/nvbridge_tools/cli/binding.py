"""`bridgectl ssd bind` and `unbind`: the server's own SSDs, for peer mode. They need no daemon."""

import sys
from typing import Annotated

import typer

from nvbridge.api import rpc
from nvbridge.base.errors import BridgeError
from nvbridge.config.json_file import escaped
from nvbridge.hw.bus import bays, slots

from .options import daemon, require_local

NAME_HELP = "A PCI address, a serial number, or a name such as /dev/nvme1n1."


def bind(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="SSD...", help=NAME_HELP)] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Those named before, as is needed after each boot.")
    ] = False,
    user: Annotated[str | None, typer.Option(help="Let this user run bridged.")] = None,
) -> None:
    """Take SSDs in this server from Linux and give them to the bridge. Their data stays."""
    require_local(context, "ssd bind")
    if bool(names) == again:
        raise typer.BadParameter("name the SSDs, or give --again")
    if again:
        raise typer.Exit(not _bind_again(user))
    _bind(list(dict.fromkeys(map(bays.find_ssd, names or ()))), user)
    if rpc.is_listening(daemon(context).socket):
        print("`bridgectl ssd rescan` starts them")


def unbind(
    context: typer.Context, name: Annotated[str, typer.Argument(metavar="SSD", help=NAME_HELP)]
) -> None:
    """Give an SSD back to Linux. First stop bridged, and run `card unbind`."""
    require_local(context, "ssd unbind")
    print(f"{bays.unbind(name).address} is no longer the bridge's")


def _bind(ssds: list[slots.Slot], user: str | None) -> None:
    bays.bind(ssds, user)
    for slot in ssds:
        print(f"{slot.address} is bound to {slots.VFIO_DRIVER}, as {slot.group_node}")


def _bind_again(user: str | None) -> bool:
    """One that is missing or in use must not keep the others from being served."""
    places = bays.locate()
    problems = [f"the SSD named at {at.address} is gone" for at, now in places.items() if not now]
    groups: dict[str | None, list[slots.Slot]] = {}
    for slot in filter(None, places.values()):
        groups.setdefault(slot.group, []).append(slot)
    for ssds in groups.values():
        try:
            _bind(ssds, user)
        except BridgeError as error:
            problems.append(str(error))
    for problem in problems:
        print(escaped(f"bridgectl: {problem}"), file=sys.stderr)
    return not problems
