"""`bridgectl config`."""

from typing import Annotated

import typer

from nvbridge.config.json_file import escaped

from .changing import Erase, KeepData, NoWait, Yes, change, flags, print_steps, wait_for_erasing
from .options import DryRun, Json, Shrink, daemon, given
from .output import print_json, show
from .spelling import as_typed

app = typer.Typer(no_args_is_help=True, help="The last changes, and taking them back.")


@app.command()
def history(context: typer.Context, as_json: Json = False) -> None:
    """List the last 20 changes, oldest first."""
    changes = daemon(context).config_history()
    rows = ([each.id, f"{each.time.astimezone():%F %T}", each.what] for each in changes)
    show(changes, as_json, ["ID", "Time", "Change"], rows)


@app.command()
def undo(
    context: typer.Context,
    change_id: Annotated[
        int | None, typer.Argument(metavar="[ID]", help="Take back this change and all later ones.")
    ] = None,
    dry_run: DryRun = False,
    erase: Erase = False,
    keep_data: KeepData = False,
    force: Shrink = False,
    no_wait: NoWait = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Take back the last change. Repeat it to go further back."""
    terms = given(id=change_id) | flags(erase=erase, keep_data=keep_data, force=force)
    method = daemon(context).config_undo
    report = method.dry_run(**terms) if dry_run else change(method, yes, **terms)
    notes = list(map(as_typed, report.notes))
    if as_json:
        print_json(report.model_dump(mode="json") | {"notes": notes, "applied": not dry_run})
    else:
        print(escaped(f"Back to before change {report.undone.id}: {report.undone.what}"))
        print_steps(report)
        for line in (*report.cuts_off, *(f"Note: {note}" for note in notes)):
            print(escaped(line))
        print("A dry run: nothing was changed." if dry_run else "Undone.")
    if not (dry_run or no_wait):
        wait_for_erasing(daemon(context), report)
