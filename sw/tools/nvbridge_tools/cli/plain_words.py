"""Keeps Python's types out of --help, and pydantic's wording out of usage errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperCommand

from nvbridge.config.wording import plainly

_TYPE = re.compile(r"<(?:list\[)?(.*?)(?: range)?\]?>")
_WORDS = {"str": "TEXT", "int": "N", "float": "NUMBER", "path": "PATH", "bool": ""}


def _reworded(label: str | None) -> str | None:
    return label and _TYPE.sub(lambda match: _WORDS.get(match[1].lower(), match[1]), label)


def reword_help(command: Any, context: Any) -> None:
    """Typer has no setting for these labels. Its older releases have plain ones already."""
    for parameter in command.get_params(context):
        if label := getattr(parameter, "display_type_rich", None):
            parameter.display_type_rich = lambda ctx, label=label: _reworded(label(ctx))
    for each in getattr(command, "commands", {}).values():
        reword_help(each, context)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except typer.BadParameter as error:
        error.message = plainly(error.message)
        raise


class PlainCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        reword_help(self, ctx)
        with plain_errors():
            return super().parse_args(ctx, args)
