"""`bridgectl ssd format`, `sanitize`, `firmware`, `self-test`, `shutdown` and `progress`."""

import time
from base64 import b64encode
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from nvbridge.api.ssd_life import MAX_IMAGE_BYTES, SsdOperation
from nvbridge.base.errors import BridgeError
from nvbridge.config.json_file import escaped

from .changing import POLL_SECONDS, flags
from .options import Json, SsdName, daemon, format_size, given, size_option
from .output import show
from .spelling import as_typed

firmware_app = typer.Typer(no_args_is_help=True, help="List, update and activate its firmware.")

DestroyData = Annotated[
    bool, typer.Option("--destroy-data", help="Agree that all data on the SSD is lost.")
]
Force = Annotated[bool, typer.Option("--force", help="Even if connected hosts lose namespaces.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return once it has begun.")]


class Method(StrEnum):
    BLOCK = "block"
    CRYPTO = "crypto"
    OVERWRITE = "overwrite"


def format_ssd(
    context: typer.Context,
    name: SsdName,
    block_size: Annotated[int | None, size_option("512 or 4096. Default: as it is.")] = None,
    destroy_data: DestroyData = False,
    no_wait: NoWait = False,
) -> None:
    """Format an SSD that has no volumes, without metadata."""
    terms = given(block_size=block_size) | flags(destroy_data=destroy_data)
    _follow(context, daemon(context).ssd_format(ssd=name, **terms), no_wait)


def sanitize(
    context: typer.Context,
    name: SsdName,
    method: Annotated[
        Method | None, typer.Option(help="Default: the first of these that the SSD has.")
    ] = None,
    destroy_data: DestroyData = False,
    no_wait: NoWait = False,
) -> None:
    """Wipe all the flash of an SSD that has no volumes. It cannot be stopped."""
    terms = given(method=method) | flags(destroy_data=destroy_data)
    _follow(context, daemon(context).ssd_sanitize(ssd=name, **terms), no_wait)


def self_test(
    context: typer.Context,
    name: SsdName,
    extended: Annotated[bool, typer.Option("--extended", help="The long test.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="End the test that runs.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Have an SSD test itself. I/O goes on."""
    operation = daemon(context).ssd_self_test(ssd=name, **flags(extended=extended, abort=abort))
    if abort:
        print(escaped(f"The self-test of {operation.ssd}: {operation.outcome or 'it is ending'}"))
    else:
        _follow(context, operation, no_wait)


def shutdown(context: typer.Context, name: SsdName, force: Force = False) -> None:
    """Have an SSD store its cache and stop, so that it can be removed."""
    _follow(context, daemon(context).ssd_shutdown(ssd=name, **flags(force=force)), no_wait=False)


def progress(context: typer.Context, as_json: Json = False) -> None:
    """Show each SSD's last format, sanitize, update, self-test or shutdown."""
    listing = daemon(context).ssd_progress()
    rows = (
        [x.ssd, x.kind, _state(x), f"{x.seconds:.0f} s", as_typed(x.outcome or "")] for x in listing
    )
    show(listing, as_json, ["SSD", "Operation", "State", "Time", "Outcome"], rows)


@firmware_app.command("list")
def list_slots(context: typer.Context, name: SsdName, as_json: Json = False) -> None:
    """List an SSD's firmware slots."""
    slots = daemon(context).ssd_firmware_list(ssd=name)
    marks = {"active": "running", "next": "runs after a reset", "read_only": "read-only"}
    rows = (
        [x.slot, x.revision, ", ".join(text for key, text in marks.items() if getattr(x, key))]
        for x in slots
    )
    show(slots, as_json, ["Slot", "Revision", "State"], rows)


@firmware_app.command()
def update(
    context: typer.Context,
    name: SsdName,
    file: Annotated[Path, typer.Argument(help="The vendor's image.")],
    slot: Annotated[int | None, typer.Option(help="Default: not the running one.")] = None,
    activate: Annotated[bool, typer.Option(help="Restart the SSD, so that it runs.")] = True,
    force: Force = False,
    no_wait: NoWait = False,
) -> None:
    """Store a firmware image in an SSD, and activate it."""
    with file.open("rb") as source:
        image = source.read(MAX_IMAGE_BYTES + 1)
    if len(image) > MAX_IMAGE_BYTES:
        raise BridgeError(f"{file} is too large: the limit is {format_size(MAX_IMAGE_BYTES)}")
    terms = given(slot=slot, activate=activate) | flags(force=force)
    text = b64encode(image).decode()
    _follow(context, daemon(context).ssd_firmware_update(ssd=name, image=text, **terms), no_wait)


@firmware_app.command("activate")
def activate_slot(
    context: typer.Context,
    name: SsdName,
    slot: Annotated[int, typer.Option(help="As in `ssd firmware list`.")],
    force: Force = False,
    no_wait: NoWait = False,
) -> None:
    """Restart an SSD with the firmware that one of its slots has."""
    operation = daemon(context).ssd_firmware_activate(ssd=name, slot=slot, **flags(force=force))
    _follow(context, operation, no_wait)


def _state(operation: SsdOperation) -> str:
    has_share = operation.state == "running" and operation.progress is not None
    return f"{operation.progress:.0%}" if has_share else operation.state


def _follow(context: typer.Context, operation: SsdOperation, no_wait: bool) -> None:
    """Wait for its end. It goes on in the daemon if this is interrupted."""
    # Only here, since it would slow the start of every `ssd` command.
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    title, console = f"{operation.kind} of {operation.ssd}", Console(stderr=True)
    if no_wait and operation.state == "running":
        print(f"The {title} has begun; `bridgectl ssd progress` shows how far it is.")
        return
    columns = title.capitalize(), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, disable=not console.is_terminal, transient=True
    ) as bar:
        task = bar.add_task("", total=None)
        while operation.state == "running":
            if operation.progress is not None:
                bar.update(task, total=1, completed=operation.progress)
            time.sleep(POLL_SECONDS)
            known = {(each.id, each.ssd): each for each in daemon(context).ssd_progress()}
            if (operation.id, operation.ssd) not in known:
                raise BridgeError(f"the daemon no longer knows of the {title}; see `ssd_list`")
            operation = known[operation.id, operation.ssd]
    if operation.state == "failed":
        raise BridgeError(f"the {title} failed: {operation.outcome}")
    print(escaped(f"The {title} is done: {operation.outcome}."))
