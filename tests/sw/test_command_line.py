"""What the command line takes, and how it words its help and its errors."""

import re
import subprocess
import sys

import pytest
import typer
from pydantic import ValidationError
from rich.console import Console
from typer.testing import CliRunner

from nvbridge.api.methods import METHODS
from nvbridge.config.credentials import Dhchap
from nvbridge.config.fields import describe
from nvbridge_tools.cli import commands, output, root, watching
from nvbridge_tools.cli.options import parse_size

NAMES = [f"nqn.2014-08.org.nvmexpress:uuid:0c5f1a3e-7d52-4b8e-9a41-2f6d8c0b7e1{n}" for n in "12"]


@pytest.mark.parametrize(("text", "size"), [("1.5M", 3 << 19), ("0.25KiB", 256), ("4096", 4096)])
def test_a_size_may_have_a_fraction(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["1.1K", "0.5", "1,5M", "1.M"])
def test_a_size_is_never_rounded_or_guessed(text):
    with pytest.raises(typer.BadParameter):
        parse_size(text)


def test_no_help_shows_a_python_type():
    def pages(command, *words):
        yield words
        for name, each in getattr(command, "commands", {}).items():
            yield from pages(each, *words, name)

    runner = CliRunner()
    for words in [(), *(x for name in commands.COMMANDS for x in pages(commands.load(name), name))]:
        shown = runner.invoke(root.app, [*words, "--help"])
        assert shown.exit_code == 0
        assert not re.search(r"<\w|list\[", shown.output), shown.output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("port set x", "'port': must be a whole number"),
        ("top --count 0", "'--count': must be at least 1"),
        ("port set 0 --pause x", "'--pause': 'x' is not one of"),
        ("events --since yesterday", "neither a duration"),
        ("statos", "'status'"),
    ],
)
def test_a_usage_error_is_in_plain_words(words, cause, tmp_path):
    line = ["--socket", str(tmp_path / "none"), *words.split()]
    assert cause in CliRunner().invoke(root.app, line).output


@pytest.mark.parametrize("value", [None, -1, 1 << 70, 0.5, "?", [], [{}], {}])
def test_no_refusal_of_a_parameter_is_in_pydantics_words(value):
    theirs = r"Input |should|Field req|Extra in|Value error|function-|Tuple|dictionary|instance"
    for method in METHODS.values():
        for name in (*method.request.model_fields, "colour"):
            try:
                method.request.model_validate({name: value})
            except ValidationError as error:
                assert not re.search(theirs, describe(error))


def test_a_bad_member_of_a_list_is_not_also_called_missing():
    def refusal(hashes):
        with pytest.raises(ValidationError) as caught:
            Dhchap(key_file="/key", hashes=hashes)
        return describe(caught.value)

    assert refusal(["md5"]) == "hashes.0: must be 'sha512', 'sha384' or 'sha256'"
    assert refusal([]) == "hashes: must have at least 1 item, not 0"


def test_a_wide_listing_fits_a_terminal_and_is_left_alone_in_a_pipe(capsys, monkeypatch):
    rows = [[name, "16 x 128", name] for name in NAMES]
    output.show(None, False, ["NQN", "Queues", "Hosts"], rows)
    assert len(capsys.readouterr().out.splitlines()) == 3
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.show(None, False, ["NQN", "Queues", "Hosts"], rows)
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 80
    assert [shown.count(name) for name in NAMES] == [2, 2]


def test_top_keeps_names_and_figures_whole_in_80_columns():
    console, figures = Console(width=80), ["2,999,999"] * 8
    grid = output.figures_table(["", *"abcdefgh"], [[f"host {x}", *figures] for x in NAMES])
    with console.capture() as capture:
        console.print(watching.fitted(grid, console))
    assert capture.get().splitlines()[1:3] == [f"host {NAMES[0]}", " ".join(figures)]


def test_an_everyday_command_imports_nothing_of_the_card():
    code = "from nvbridge_tools.cli import root, commands; commands.load('map'); import sys; "
    loaded = subprocess.check_output(
        [sys.executable, "-c", code + "print(*sys.modules)"], text=True
    )
    assert not {"nvbridge.hw", "nvbridge.journal", "asyncio", "rich.progress"} & set(loaded.split())
