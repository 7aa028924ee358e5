"""`bridgectl volume`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from nvbridge.api.client import Client
from nvbridge.api.results import ErasureStatus, VolumeChange, VolumeStatus
from nvbridge.config.json_file import escaped
from nvbridge.config.volumes import Extent

from .changing import NoWait, Yes, change, flags, print_removals, remove, wait_for_erasing
from .options import Json, completing, daemon, format_size, given, size_option, volume_names
from .output import print_json, show

app = typer.Typer(no_args_is_help=True, help="Storage that can be mapped to hosts.")

Name = Annotated[str, typer.Argument(autocompletion=completing(volume_names))]
Size = Annotated[int, size_option("In bytes, or with K, M, G or T.")]


def extent(volume: Extent) -> str:
    return f"{format_size(volume.size)} at {format_size(volume.offset)}"


def _erasing(jobs: Sequence[ErasureStatus]) -> str:
    share = sum(job.done for job in jobs) / sum(job.size for job in jobs)
    problems = sorted(filter(None, {job.problem for job in jobs}))
    return "; ".join([f"erasing, {int(100 * share)}%", *problems])


def state(volume: VolumeStatus) -> str:
    parts = ["SSD missing"] if volume.missing else []
    if volume.erasing:
        parts.append(_erasing(volume.erasing))
    if volume.shares_with:
        parts.append(f"shared with {' '.join(volume.shares_with)}")
    return "; ".join(parts) or "ready"


def _finish(bridge: Client, report: VolumeChange, no_wait: bool, as_json: bool) -> None:
    if not no_wait:
        wait_for_erasing(bridge, report)
    (volume,) = bridge.volume_list(name=report.name)
    if as_json:
        print_json(volume)
    else:
        print_removals(report)
        where = f"{extent(volume)} of {volume.device_name}"
        print(escaped(f"Volume {volume.name} is {where}: {state(volume)}"))


@app.command()
def create(
    context: typer.Context,
    name: str,
    size: Size,
    ssd: Annotated[
        str | None, typer.Option(help="A claimed SSD. By default, the one with most room.")
    ] = None,
    iops: Annotated[int | None, typer.Option(help="The most commands a second.")] = None,
    bandwidth: Annotated[int | None, size_option("The most bytes a second.")] = None,
    no_wait: NoWait = False,
    as_json: Json = False,
) -> None:
    """Make a volume of zeros on a claimed SSD."""
    settings = given(ssd=ssd, iops=iops, bandwidth=bandwidth)
    report = daemon(context).volume_create(name=name, size=size, **settings)
    _finish(daemon(context), report, no_wait, as_json)


@app.command()
def resize(
    context: typer.Context,
    name: Name,
    size: Size,
    force: Annotated[
        bool, typer.Option("--force", help="Allow shrinking, which loses the data at the end.")
    ] = False,
    no_wait: NoWait = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Change a volume's size. Its hosts go on, and what it gains reads as zeros."""
    report = change(daemon(context).volume_resize, yes, name=name, size=size, **flags(force=force))
    _finish(daemon(context), report, no_wait, as_json)


@app.command("del")
def delete(
    context: typer.Context,
    name: Name,
    force: Annotated[bool, typer.Option("--force", help="Remove its namespace too.")] = False,
    erase: Annotated[
        bool, typer.Option("--erase", help="Zero it now, and not when its blocks are next used.")
    ] = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Remove a volume, and free its blocks."""
    report = remove(daemon(context).volume_del, yes, name=name, **flags(force=force, erase=erase))
    if not no_wait:
        wait_for_erasing(daemon(context), report)


@app.command("list")
def list_all(context: typer.Context, as_json: Json = False) -> None:
    """List the volumes, and the hosts whose data each may hold."""
    volumes = daemon(context).volume_list()
    rows = (
        [
            *(each.name, each.device_name),
            *(format_size(each.offset), format_size(each.size), state(each)),
            *(each.nqn, each.nsid, each.uuid),
            "any" if each.hosts is None else " ".join(each.hosts),
        ]
        for each in volumes
    )
    header = ["Name", "Device", "Offset", "Size", "State", "NQN", "NSID", "UUID", "Data of"]
    show(volumes, as_json, header, rows)
    for job in () if as_json else daemon(context).erasure_list():
        if not any(job.place == other.place for each in volumes for other in each.erasing):
            print(escaped(f"{extent(job)} of {job.device_name}, in no volume: {_erasing([job])}"))
