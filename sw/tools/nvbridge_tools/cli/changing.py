"""Sending a change to the daemon: asking first, saying what went, and waiting for erasing."""

import json
import sys
import time
from typing import Annotated, Any, ParamSpec, TypeVar

import typer
from rich.console import Console

from nvbridge.api.client import Client
from nvbridge.api.method import BoundChange
from nvbridge.api.results import Account
from nvbridge.base.errors import BridgeError
from nvbridge.config.changes import Step
from nvbridge.config.json_file import escaped
from nvbridge.config.volumes import Extent

from .options import format_size

_P = ParamSpec("_P")
_Result = TypeVar("_Result", bound=Account)

POLL_SECONDS = 0.1

Yes = Annotated[bool, typer.Option("--yes", help="On a terminal, do not ask first.")]
Erase = Annotated[bool, typer.Option("--erase", help="Zero the blocks before hosts get them.")]
KeepData = Annotated[
    bool, typer.Option("--keep-data", help="Hand over the blocks with other hosts' data in them.")
]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Return while blocks are being erased.")]


def flags(**values: bool) -> dict[str, Any]:
    """Return the flags that are set, so that the history shows only those."""
    return {name: True for name, value in values.items() if value}


def asks(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def confirm(consequences: list[str]) -> None:
    if consequences:
        print("\n".join(map(escaped, consequences)), file=sys.stderr)
        typer.confirm("Go on?", abort=True, err=True)


def change(
    method: BoundChange[_P, _Result, Any], yes: bool, /, *args: _P.args, **params: _P.kwargs
) -> _Result:
    """Make a change. On a terminal, ask first if it would cut off a host or destroy data."""
    if asks(yes):
        trial: Account = method.dry_run(*args, **params)
        destroyed = (f"This gives up {each}." for each in trial.destroys)
        confirm([*(f"{each}." for each in trial.cuts_off), *destroyed])
    return method(*args, **params)


def describe(step: Step) -> str:
    """Return one of a report's changes, without its action."""

    def setting(key: str, value: Any) -> str:
        if key in ("offset", "size"):
            return f"{key} {format_size(value)}"
        return f"{key} {value if isinstance(value, str) else json.dumps(value)}"

    settings = ", ".join(setting(*each) for each in step.settings.items())
    return step.what + (settings and f": {settings}")


def print_steps(report: Account) -> None:
    for step in report.changes:
        print(escaped(f"  {step.action} {describe(step)}"))


def print_removals(report: Account) -> None:
    """Say what a change has taken away, and how to get it back."""
    removed = [step for step in report.changes if step.action == "remove"]
    for line in (*(f"Removed {describe(step)}" for step in removed), *report.cuts_off):
        print(escaped(line))
    if removed:
        but = ", but not the erased data" if report.erases and report.destroys else ""
        print(f"`bridgectl config undo` brings that back{but}.")


def remove(
    method: BoundChange[_P, _Result, Any], yes: bool, /, *args: _P.args, **params: _P.kwargs
) -> _Result:
    """Make a change that may take something away, and say what."""
    report = change(method, yes, *args, **params)
    print_removals(report)
    return report


def wait_for_erasing(bridge: Client, report: Account) -> None:
    """Return once a change's erasures are complete. They go on if this is interrupted."""
    # Only here, since it would slow every command's start.
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    ours = report.erases
    total = sum(each.size for each in ours)
    console = Console(stderr=True)
    columns = "Erasing", BarColumn(), DownloadColumn(binary_units=True), TimeRemainingColumn()
    with Progress(*columns, console=console, disable=not (ours and console.is_terminal)) as bar:
        task = bar.add_task("", total=total)
        while ours and (jobs := [x for x in bridge.erasure_list() if _is_among(x, ours)]):
            if any(job.cancelled for job in jobs):
                raise BridgeError("somebody has stopped the erasing")
            if problem := next(filter(None, (job.problem for job in jobs)), None):
                raise BridgeError(
                    f"the change is made, but erasing waits: {escaped(problem)}; "
                    "it goes on by itself, and `bridgectl volume list` shows how far it is"
                )
            bar.update(task, completed=total - sum(job.size - job.done for job in jobs))
            time.sleep(POLL_SECONDS)
        bar.update(task, completed=total)


def _is_among(job: Extent, extents: tuple[Extent, ...]) -> bool:
    return any(each.place == job.place for each in extents)
