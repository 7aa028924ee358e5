"""`bridgectl ssd`."""

from collections.abc import Iterator
from typing import Annotated, Any

import typer
from rich.console import Console

from nvbridge import rpc
from nvbridge.wire.nvme_data import SMART_DATA_UNIT_BYTES

from .options import Json, format_size
from .output import print_json, show, table, wide_console

app = typer.Typer(no_args_is_help=True, help="The SSDs behind the card.")

Name = Annotated[str, typer.Argument(metavar="SSD", help="ssdN, or a serial number.")]

PERCENTAGES = ("available_spare", "available_spare_threshold", "percentage_used")


@app.command("list")
def list_ssds(context: typer.Context, as_json: Json = False) -> None:
    """List the SSDs."""
    _show_all(rpc.call(context.obj, "ssd_list"), as_json)


@app.command("show")
def show_ssd(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Show an SSD, the PCIe links that lead to it, and the namespaces on it."""
    ssd = rpc.call(context.obj, "ssd_show", ssd=name)
    if as_json:
        print_json(ssd)
        return
    _show_pairs(
        [
            *((key.capitalize(), ssd[key]) for key in ("name", "serial", "model", "firmware")),
            ("Size", f"{format_size(ssd['size'])} in blocks of {ssd['block_size']} bytes"),
            ("State", _state(ssd)),
            ("Resets", ssd["resets"]),
        ]
    )
    hops = (
        [
            *(hop["pcie"], hop["role"], hop["id"]),
            hop["link"] + " (below its maximum)" * hop["below_max"],
            hop["max_link"],
        ]
        for hop in ssd["path"]
    )
    namespaces = (
        [
            *(each["nqn"], each["nsid"], format_size(each["offset"]), format_size(each["size"])),
            each["waiting"] or ("read-only" if each["read_only"] else "read-write"),
        ]
        for each in ssd["namespaces"]
    )
    console = wide_console()
    console.print("", table(["PCIe", "Function", "ID", "Link", "Maximum"], hops))
    if ssd["namespaces"]:
        console.print("", table(["Subsystem", "NSID", "Offset", "Size", "State"], namespaces))


@app.command()
def smart(context: typer.Context, name: Name, as_json: Json = False) -> None:
    """Read an SSD's SMART log."""
    log = rpc.call(context.obj, "ssd_smart", ssd=name)
    if as_json:
        print_json(log)
    else:
        _show_pairs(list(_smart_rows(log)))


@app.command()
def rescan(context: typer.Context, as_json: Json = False) -> None:
    """Start SSDs in slots that were empty, and try failed ones again. I/O goes on."""
    with Console(stderr=True).status("Scanning"):
        ssds = rpc.call(context.obj, "ssd_rescan")
    _show_all(ssds, as_json)


def _state(ssd: dict[str, Any]) -> str:
    return str(ssd["problem"] or ("started" if ssd.get("started") else "ready"))


def _show_all(ssds: list[dict[str, Any]], as_json: bool) -> None:
    rows = (
        [
            *(ssd["name"], ssd["serial"], ssd["model"], format_size(ssd["size"])),
            *(ssd["block_size"], ssd["pcie"], ssd["link"], _state(ssd)),
        ]
        for ssd in ssds
    )
    show(ssds, as_json, ["Name", "Serial", "Model", "Size", "Block", "PCIe", "Link", "State"], rows)


def _show_pairs(pairs: list[tuple[str, Any]]) -> None:
    grid = table(["", ""], pairs)
    grid.show_header = False
    wide_console().print(grid)


def _smart_rows(log: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in log.items():
        if isinstance(value, list):
            value = ", ".join(str(each) for each in value if each is not None)
        elif key in PERCENTAGES:
            value = f"{value}%"
        elif key.startswith("data_units"):
            value = f"{value} ({format_size(value * SMART_DATA_UNIT_BYTES)})"
        yield key.replace("_", " ").capitalize().replace("celsius", "(Celsius)"), value
