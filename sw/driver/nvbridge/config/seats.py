"""Which card has which core number, and so which ports. A card's slot plays no part."""

from collections.abc import Collection, Sequence
from itertools import count
from typing import Annotated

from pydantic import Field

from ..base.errors import InvalidError, NotFoundError
from .fields import Model, like


class CardCore(Model):
    """One core of one card, wherever that card is."""

    card_id: Annotated[str, like("[0-9a-f]{24}", "a card's ID of 24 hexadecimal digits")]
    core_on_card: Annotated[int, Field(ge=0)] = 0

    def __str__(self) -> str:
        return f"core {self.core_on_card} of card {self.card_id}"


Seats = tuple[CardCore | None, ...]  # By core number. None: no card is remembered for it.


def seat(seats: Seats, who: CardCore | None, taken: Collection[int]) -> tuple[Seats, int]:
    """Return a core's number: its own, or else the lowest that is neither remembered nor taken."""
    if who and who in seats:
        return seats, seats.index(who)
    number = next(at for at in count() if at not in taken and not any(seats[at : at + 1]))
    gap = (None,) * (number - len(seats))
    return (*seats[:number], *gap, who, *seats[number + 1 :]), number


def with_only_card(seats: Seats, present: Sequence[CardCore | None]) -> Seats:
    """Give the numbers of the only card that is remembered to the only one that is there."""
    old = {each.card_id for each in seats if each}
    new = {each and each.card_id for each in present}
    if len(old) != 1 or len(new) != 1 or old == new:
        return seats
    return _handed_over(seats, old.pop(), [each for each in present if each])


def replace_card(seats: Seats, core: int, by: int) -> Seats:
    """Give the numbers of one core's card to the card of another, whose own become free."""
    old, new = _card_of(seats, core), _card_of(seats, by)
    if old == new:
        raise InvalidError(f"cores {core} and {by} are on the same card")
    return _handed_over(seats, old, [each for each in seats if each and each.card_id == new])


def forget(seats: Seats, core: int) -> Seats:
    if core >= len(seats):
        raise NotFoundError(f"there is no core {core}; see `core_list`")
    return tuple(None if at == core else each for at, each in enumerate(seats))


def trimmed(seats: Seats, least: int) -> Seats:
    """Drop the free numbers at the end, but keep so many in all."""
    return seats[: max([least, *(at + 1 for at, each in enumerate(seats) if each)])]


def _handed_over(seats: Seats, old: str, heirs: Collection[CardCore]) -> Seats:
    by_position = {each.core_on_card: each for each in heirs}
    moves = {x: by_position.get(x.core_on_card) for x in seats if x and x.card_id == old}
    return tuple(moves.get(x, None if x in moves.values() else x) if x else None for x in seats)


def _card_of(seats: Seats, core: int) -> str:
    if not (who := seats[core] if core < len(seats) else None):
        raise NotFoundError(f"no card has the number of core {core}; see `core_list`")
    return who.card_id
