"""`bridgectl ssd`."""

import sys
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Annotated, Any

import typer
from rich.console import Console

from nvbridge.api.measurements import Smart
from nvbridge.api.results import RescannedSsd, SsdStatus
from nvbridge.config.json_file import escaped
from nvbridge.wire.nvme_data import SMART_DATA_UNIT_BYTES

from . import binding, ssd_life
from .changing import NoWait, Yes, change, flags, print_removals, print_steps, wait_for_erasing
from .namespaces import access
from .options import Json, SsdName, daemon, format_size
from .output import print_json, show, table, wide_console
from .spelling import as_typed

app = typer.Typer(no_args_is_help=True, help="The SSDs that the card serves.")

PERCENTAGES = ("available_spare", "available_spare_threshold", "percentage_used")


class Command(StrEnum):
    COMPARE = "compare"
    DATASET_MANAGEMENT = "dataset-management"
    WRITE_ZEROES = "write-zeroes"


@app.command("list")
def list_ssds(context: typer.Context, as_json: Json = False) -> None:
    """List the SSDs, and say why a root port has none."""
    _show_all(daemon(context).ssd_list(), as_json)
    if not as_json:
        _note_missing_links(context)


@app.command("show")
def show_ssd(context: typer.Context, name: SsdName, as_json: Json = False) -> None:
    """Show an SSD, the PCIe links that lead to it, and the namespaces on it."""
    ssd = daemon(context).ssd_show(ssd=name)
    if as_json:
        print_json(ssd)
        return
    _show_pairs(
        [
            *(
                (key.capitalize(), getattr(ssd, key))
                for key in ("name", "serial", "model", "firmware")
            ),
            ("Size", f"{format_size(ssd.size)} in blocks of {ssd.block_size} bytes"),
            ("State", _state(ssd)),
            ("Free", _free(ssd)),
            ("Resets", ssd.resets),
            *(
                (key.capitalize(), ", ".join(getattr(ssd, key)).replace("_", "-"))
                for key in ("commands", "masked", "quirks")
            ),
        ]
    )
    hops = (
        [
            *(hop.pcie, hop.role, hop.id),
            hop.link + " (below its maximum)" * hop.below_max,
            hop.max_link,
        ]
        for hop in ssd.path
    )
    namespaces = (
        [
            *(each.nqn, each.nsid, format_size(each.offset), format_size(each.size)),
            access(each),
        ]
        for each in ssd.namespaces
    )
    console = wide_console()
    console.print("", table(["PCIe", "Function", "ID", "Link", "Maximum"], hops))
    if ssd.namespaces:
        console.print("", table(["Subsystem", "NSID", "Offset", "Size", "State"], namespaces))


@app.command()
def smart(context: typer.Context, name: SsdName, as_json: Json = False) -> None:
    """Read an SSD's SMART log."""
    log = daemon(context).ssd_smart(ssd=name)
    if as_json:
        print_json(log)
    else:
        _show_pairs(list(_smart_rows(log)))


@app.command()
def rescan(context: typer.Context, as_json: Json = False) -> None:
    """Start SSDs in slots that were empty, and try failed ones again. I/O goes on."""
    with Console(stderr=True).status("Scanning"):
        ssds = daemon(context).ssd_rescan()
    _show_all(ssds, as_json)
    if not as_json:
        _note_missing_links(context)


@app.command("set")
def set_ssd(
    context: typer.Context,
    name: SsdName,
    mask: Annotated[
        list[Command] | None,
        typer.Option(help="A command that it must not get; repeat for several."),
    ] = None,
    no_mask: Annotated[bool, typer.Option("--no-mask", help="Remove its mask.")] = False,
) -> None:
    """Keep commands that an SSD gets wrong away from it. This replaces its earlier mask."""
    if bool(mask) == no_mask:
        raise typer.BadParameter("give --mask or --no-mask")
    print_steps(
        daemon(context).ssd_set(ssd=name, masked=[each.name.lower() for each in mask or ()])
    )


@app.command()
def claim(context: typer.Context, name: SsdName) -> None:
    """Let the bridge erase an SSD's free blocks and give them to volumes."""
    daemon(context).ssd_claim(ssd=name)
    ssd = daemon(context).ssd_show(ssd=name)
    print(f"{ssd.name} has {format_size(ssd.free)} free, which volumes may now overwrite")


@app.command()
def unclaim(context: typer.Context, name: SsdName) -> None:
    """Put no more volumes on an SSD, and erase none of its free blocks. Its volumes stay."""
    print_removals(daemon(context).ssd_unclaim(ssd=name))


@app.command()
def replace(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="ssdN, or the serial number of one that has gone.")],
    new: Annotated[str, typer.Argument(help="A claimed SSD.")],
    force: Annotated[bool, typer.Option("--force", help="Even if the old one works.")] = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Give a failed SSD's volumes a new home, blank and with new identifiers."""
    report = change(daemon(context).ssd_replace, yes, old=old, new=new, **flags(force=force))
    print(escaped(f"The volumes of {old} are now on {new}, without their data:"))
    print_steps(report)
    if not no_wait:
        wait_for_erasing(daemon(context), report)


app.command("format")(ssd_life.format_ssd)
app.command()(ssd_life.sanitize)
app.add_typer(ssd_life.firmware_app, name="firmware")
app.command()(ssd_life.self_test)
app.command()(ssd_life.shutdown)
app.command()(ssd_life.progress)
app.command()(binding.bind)
app.command()(binding.unbind)


def _note_missing_links(context: typer.Context) -> None:
    for port in daemon(context).pcie_list():
        if port.problem:
            print(f"Root port {port.index} has no link: {as_typed(port.problem)}", file=sys.stderr)


def _free(ssd: SsdStatus) -> str:
    return format_size(ssd.free) + ("" if ssd.claimed else ", not claimed")


def _state(ssd: SsdStatus) -> str:
    is_new = isinstance(ssd, RescannedSsd) and ssd.started
    return as_typed(ssd.problem) if ssd.problem else "started" if is_new else "ready"


def _show_all(ssds: Sequence[SsdStatus], as_json: bool) -> None:
    rows = (
        [
            *(ssd.name, ssd.serial, ssd.model, format_size(ssd.size), _free(ssd)),
            *(ssd.block_size, ssd.pcie, ssd.link, _state(ssd)),
        ]
        for ssd in ssds
    )
    header = ["Name", "Serial", "Model", "Size", "Free", "Block", "PCIe", "Link", "State"]
    show(ssds, as_json, header, rows)


def _show_pairs(pairs: list[tuple[str, Any]]) -> None:
    grid = table(["", ""], pairs)
    grid.show_header = False
    wide_console().print(grid)


def _smart_rows(log: Smart) -> Iterator[tuple[str, Any]]:
    for key, value in log:
        if isinstance(value, tuple):
            value = ", ".join(str(each) for each in value if each is not None)
        elif key in PERCENTAGES:
            value = f"{value}%"
        elif key.startswith("data_units"):
            value = f"{value} ({format_size(value * SMART_DATA_UNIT_BYTES)})"
        yield key.replace("_", " ").capitalize().replace("celsius", "(Celsius)"), value
