"""What each reservation command does, by section 8.8 of NVMe 1.4."""

from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nvbridge.nvmf.commands import CommandError
from nvbridge.nvmf.rates import split
from nvbridge.nvmf.reservations import state
from nvbridge.wire.nvme_reservations import ReservationDword, ReservationKeys
from support import nvme

A, B, C, STRANGER = (UUID(int=n) for n in range(1, 5))
KEYS = {A: 1, B: 2, C: 2}
CONFLICT, INVALID = nvme.RESERVATION_CONFLICT, nvme.INVALID_FIELD
UNREGISTER, REPLACE, PREEMPT, CLEAR = 1, 2, 1, 1
PREEMPTED, RELEASED, CLEARED = 1, 2, 3


def run(now, host, request):
    how = ReservationDword.from_int(request.dwords[0])
    keys = ReservationKeys.parse(request.data.ljust(16, b"\0"))
    if request.opcode == nvme.REGISTER:
        return state.register(now, host, "", how, keys)
    return (state.acquire if request.opcode == nvme.ACQUIRE else state.release)(
        now, host, how, keys
    )


def held_by_b(kind):
    now = state.Reservation()
    for host, key in KEYS.items():
        now = run(now, host, nvme.register(key)).state
    return run(now, B, nvme.acquire(2, kind)).state if kind else now


@pytest.mark.parametrize(
    ("kind", "host", "request_", "status"),
    [
        (0, A, nvme.register(9), CONFLICT),
        (0, STRANGER, nvme.register(0), INVALID),
        (0, A, nvme.register(1, action=3), INVALID),
        (0, A, nvme.register(1, persist=1), INVALID),
        (0, A, nvme.register(0, 2, UNREGISTER), CONFLICT),
        (0, STRANGER, nvme.register(0, 0, UNREGISTER, ignore=True), CONFLICT),
        (0, STRANGER, nvme.register(5, 0, REPLACE), CONFLICT),
        (0, STRANGER, nvme.acquire(0, 1), CONFLICT),
        (0, A, nvme.acquire(2, 1), CONFLICT),
        (0, A, nvme.acquire(1, 0), INVALID),
        (0, A, nvme.acquire(1, 1, action=8), INVALID),
        (1, A, nvme.acquire(1, 1), CONFLICT),
        (1, B, nvme.acquire(2, 2), CONFLICT),
        (5, A, nvme.acquire(1, 6), CONFLICT),
        (1, A, nvme.acquire(1, 1, PREEMPT, 0), INVALID),
        (1, A, nvme.acquire(1, 1, PREEMPT, 7), CONFLICT),
        (5, A, nvme.acquire(1, 1, PREEMPT, 7), CONFLICT),
        (1, B, nvme.release(2, 2), INVALID),
        (1, B, nvme.release(1, 1), CONFLICT),
        (1, STRANGER, nvme.release(0, 0, CLEAR), CONFLICT),
    ],
)
def test_refusals(kind, host, request_, status):
    with pytest.raises(CommandError) as refusal:
        run(held_by_b(kind), host, request_)
    assert refusal.value.reply.status == status


@pytest.mark.parametrize(
    ("kind", "host", "request_", "keys", "after", "told", "generations"),
    [
        (1, A, nvme.register(1), KEYS, (1, B), {}, 1),
        (1, B, nvme.register(9, 2, REPLACE), KEYS | {B: 9}, (1, B), {}, 1),
        (0, STRANGER, nvme.register(9, 0, REPLACE, ignore=True), KEYS | {STRANGER: 9}, (), {}, 1),
        (1, B, nvme.register(0, 2, REPLACE), {A: 1, C: 2}, (), {}, 1),
        (3, B, nvme.register(0, 2, UNREGISTER), {A: 1, C: 2}, (), {A: RELEASED, C: RELEASED}, 1),
        (5, B, nvme.register(0, 0, UNREGISTER, ignore=True), {A: 1, C: 2}, (5, A, C), {}, 1),
        (5, A, nvme.acquire(1, 5), KEYS, (5, A, B, C), {}, 0),
        (1, A, nvme.release(1, 1), KEYS, (1, B), {}, 0),
        (2, B, nvme.release(2, 2), KEYS, (), {}, 0),
        (6, A, nvme.release(1, 6), KEYS, (), {B: RELEASED, C: RELEASED}, 0),
        (1, A, nvme.release(1, 0, CLEAR), {}, (), {B: CLEARED, C: CLEARED}, 1),
        (1, A, nvme.acquire(1, 2, PREEMPT, 2), {A: 1}, (2, A), {B: PREEMPTED, C: PREEMPTED}, 1),
        (
            1,
            B,
            nvme.acquire(2, 3, PREEMPT, 2),
            {A: 1, B: 2},
            (3, B),
            {C: PREEMPTED, A: RELEASED},
            1,
        ),
        (3, C, nvme.acquire(2, 3, PREEMPT, 2), {A: 1, C: 2}, (3, C), {B: PREEMPTED}, 1),
        (1, C, nvme.acquire(2, 2, PREEMPT, 1), {B: 2, C: 2}, (1, B), {A: PREEMPTED}, 1),
        (0, A, nvme.acquire(1, 1, PREEMPT, 2), {A: 1}, (), {B: PREEMPTED, C: PREEMPTED}, 1),
        (5, A, nvme.acquire(1, 1, PREEMPT, 0), {A: 1}, (1, A), {B: PREEMPTED, C: PREEMPTED}, 1),
        (5, B, nvme.acquire(2, 1, PREEMPT, 1), {B: 2, C: 2}, (5, B, C), {A: PREEMPTED}, 1),
    ],
)
def test_changes(kind, host, request_, keys, after, told, generations):
    before = held_by_b(kind)
    now, notices = run(before, host, request_)
    assert {host: each.key for host, each in now.registrants.items()} == keys
    assert (now.type, *filter(now.is_held_by, keys)) == (after or (None,))
    assert (dict(notices), now.generation - before.generation) == (told, generations)


def test_registrants_are_bounded():
    now = state.Reservation()
    for number in range(1, 257):
        now = run(now, UUID(int=number), nvme.register(number)).state
    with pytest.raises(CommandError, match="256 registrants"):
        run(now, UUID(int=999), nvme.register(1))


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.floats(0, 2), min_size=1, max_size=16))
def test_a_rate_is_split_whole_and_no_core_is_short_while_another_has_more(demands):
    parts = split(dict(enumerate(demands)))
    assert sum(parts.values()) == pytest.approx(1)
    assert min(parts.values()) > 0
    for core, part in parts.items():
        assert part >= min(demands[core], max(parts.values())) - 1e-9
