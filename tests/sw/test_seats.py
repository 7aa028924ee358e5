"""Which card has which core number."""

import json

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.config import seats, storage
from nvbridge.config.seats import CardCore
from test_migration import RELEASED

A, B, C = (CardCore(card_id=f"{card:024x}") for card in (0xA, 0xB, 0xC))
A1, C1 = A.replace(core_on_card=1), C.replace(core_on_card=1)


@pytest.mark.parametrize(
    ("before", "who", "taken", "after", "number"),
    [
        ((A, B), B, (), (A, B), 1),
        ((A, B), C, (), (A, B, C), 2),
        ((None, B), C, (), (C, B), 0),
        ((None, B), C, (0,), (None, B, C), 2),
        ((A,), None, (), (A, None), 1),
        ((), A, (0,), (None, A), 1),
    ],
)
def test_a_core_gets_its_own_number_or_the_lowest_free_one(before, who, taken, after, number):
    assert seats.seat(before, who, taken) == (after, number)


@pytest.mark.parametrize(
    ("before", "present", "after"),
    [
        ((A,), [C], (C,)),
        ((A,), [None], (None,)),
        ((A, A1), [C1, C], (C, C1)),
        ((A, A1), [C], (C, None)),
        ((A, A1), [A1], (A, A1)),
        ((A, B), [C], (A, B)),
        ((A,), [B, C], (A,)),
    ],
)
def test_only_the_only_card_is_replaced_unasked(before, present, after):
    assert seats.with_only_card(before, present) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((A, B, C), (C, B, None)),
        ((A, A1, C1, C), (C, C1, None, None)),
        ((A, B, C1, C), (C, B, C1, None)),
        ((A, A1, C), (C, None, None)),
    ],
)
def test_a_replacement_takes_the_numbers_of_all_the_old_cards_cores(before, after):
    assert seats.replace_card(before, 0, 2) == after


def test_a_replacement_needs_two_cards():
    for by, message in (1, "same card"), (2, "no card has"), (9, "no card has"):
        with pytest.raises(BridgeError, match=message):
            seats.replace_card((A, A1, None), 0, by)


def test_files_from_before_cards_were_remembered_open_with_every_number_free(tmp_path):
    path = tmp_path / "config.json"
    for released in RELEASED.iterdir():
        config = storage.load(released)
        file = json.loads(config.model_dump_json())
        assert file["ledger"].pop("cores") == [] and config.ports
        path.write_text(json.dumps(file))
        assert storage.load(path) == config
        storage.save(config.with_seats((A, None, B)), path)
        assert storage.load(path).ledger.cores == (A, None, B)


@pytest.mark.parametrize(
    ("cores", "message"), [([dict(A)] * 2, "core 0 of card 0+a"), ([{"card_id": "a"}], "24 hex")]
)
def test_a_damaged_list_is_named(tmp_path, cores, message):
    (path := tmp_path / "config.json").write_text(json.dumps({"ledger": {"cores": cores}}))
    with pytest.raises(BridgeError, match=message):
        storage.load(path)
