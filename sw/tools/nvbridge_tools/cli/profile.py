"""`bridgectl profile`: where the card's cycles go, and what holds it back."""

from typing import Annotated

import typer

from nvbridge.api.measurements import Profile, Shares

from .options import Json, daemon
from .output import card_time, figures_table, print_json, wide_console

SHARES = ("busy", "starved", "blocked")


def print_profile(result: Profile) -> None:
    for core in result.cores:
        print(f"Core {core.core}")
        _print_shares(core)
        print()
    if result.cores:
        print("All cores")
    _print_shares(result)


def _print_shares(result: Shares) -> None:
    stages = ([row.name, *(f"{getattr(row, key):.1%}" for key in SHARES)] for row in result.stages)
    links = (
        [row.name, f"{row.bytes_per_second * 8 / 1e9:.1f}", f"{row.use:.1%}"]
        for row in result.links
    )
    pools = ([row.name, row.high_water, row.size, f"{row.short:.1%}"] for row in result.pools)
    print(card_time(result))
    for table in (
        figures_table(["Stage", *map(str.capitalize, SHARES)], stages),
        figures_table(["Link", "Gb/s", "Used"], links),
        figures_table(["Pool", "High water", "Size", "Short"], pools),
    ):
        print()
        wide_console().print(table)
    if result.refused:
        print(f"\n{result.refused:.1%} of received frames were refused or out of sequence")
    print(f"\nBottleneck: {result.bottleneck.text}")


def profile(
    context: typer.Context,
    seconds: Annotated[float, typer.Option(help="How long to watch.")] = 1,
    as_json: Json = False,
) -> None:
    """Show how busy each stage, link and pool is, and name the bottleneck."""
    (print_json if as_json else print_profile)(daemon(context).profile(seconds=seconds))
