"""`bridgectl save` and `restore`."""

from pathlib import Path
from random import SystemRandom
from typing import Annotated

import typer

from nvbridge.api.results import Restored
from nvbridge.base.errors import BridgeError
from nvbridge.config import storage
from nvbridge.config.fields import Result
from nvbridge.config.json_file import Document, escaped

from .changing import Erase, KeepData, NoWait, Yes, change, flags, print_steps, wait_for_erasing
from .options import DryRun, Json, Rdma, Shrink, daemon, parse_size
from .output import print_json
from .spelling import as_typed


class Ignored(Result):
    line: int | None
    text: str


class Report(Restored):
    format: str
    ignored: tuple[Ignored, ...]
    applied: bool


def save(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Where to write; - for standard output.")],
) -> None:
    """Write the whole configuration to a file."""
    current = daemon(context).config_get().config
    if file == Path("-"):
        print_json(current)
    elif file.exists() and not file.is_file():
        raise BridgeError(f"{file} is not a regular file; - names standard output")
    else:
        storage.save(current, file)


def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Saved by bridgectl, nvmetcli or SPDK.")],
    dry_run: DryRun = False,
    device: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=SSD",
            help="The SSD or volume for a device path, bdev or serial number in the file; "
            "SSD:OFFSET:SIZE for a slice. Repeatable.",
        ),
    ] = None,
    as_json: Json = False,
    rdma: Annotated[
        Rdma, typer.Option(help="What nvmetcli's or SPDK's `rdma` stands for.")
    ] = Rdma.ROCE,
    erase: Erase = False,
    keep_data: KeepData = False,
    force: Shrink = False,
    no_wait: NoWait = False,
    yes: Yes = False,
) -> None:
    """Replace the configuration with a file's, all or nothing."""
    # Building the readers' models would slow the start of every other command.
    from nvbridge.compat.importers.context import Choice
    from nvbridge.compat.restore import plan

    choices = {name: Choice(*parts) for name, parts in _parse_devices(device or []).items()}
    try:
        document = Document.read(file)
    except OSError as error:
        raise BridgeError(f"cannot read {file}: {error.strerror}") from error
    card, method = daemon(context).config_get(), daemon(context).config_set
    planned = plan(document, card, choices, SystemRandom(), rdma.value)
    terms = flags(erase=erase, keep_data=keep_data, force=force)
    terms |= {"config": planned.config.model_dump(mode="json"), "revision": card.revision}
    account = method.dry_run(**terms) if dry_run else change(method, yes, **terms)
    report = Report(
        **dict(account) | {"notes": list(map(as_typed, (*planned.notes, *account.notes)))},
        format=planned.format,
        ignored=[Ignored(line=line, text=as_typed(text)) for line, text in planned.ignored],
        applied=not dry_run,
    )
    if as_json:
        print_json(report)
    else:
        _print_report(file, report)
    if not (dry_run or no_wait):
        wait_for_erasing(daemon(context), report)


def _parse_devices(options: list[str]) -> dict[str, tuple[str, int, int | None]]:
    devices: dict[str, tuple[str, int, int | None]] = {}
    for option in options:
        name, _, value = option.rpartition("=")
        ssd, *bounds = value.split(":")
        if not name or not ssd or len(bounds) not in (0, 2):
            raise BridgeError(f"--device takes NAME=ssdN or NAME=ssdN:OFFSET:SIZE, not {option!r}")
        if name in devices:
            raise BridgeError(f"--device names {name!r} twice")
        offset, size = map(parse_size, bounds) if bounds else (0, None)
        devices[name] = ssd, offset, size
    return devices


def _print_report(file: Path, report: Report) -> None:
    print(escaped(f"{file} is in {report.format}'s format."))
    print_steps(report)
    lines = ["Ignored:"] if report.ignored else []
    for each in report.ignored:
        lines.append(f"  line {each.line}: {each.text}" if each.line else f"  {each.text}")
    lines += [*report.cuts_off, *(f"Note: {note}" for note in report.notes)]
    if not report.changes:
        lines.append("The bridge has this configuration already.")
    else:
        lines.append("Restored." if report.applied else "A dry run: nothing was changed.")
    print("\n".join(map(escaped, lines)))
