"""A host's old and new keys, side by side."""

from datetime import UTC, datetime, timedelta

import pytest

from support import dhchap
from support.dhchap import RefusedError
from test_authentication import CTRL_KEY, KEY, WRONG_KEY, KeyedBench, Queue

NEW_KEY, NEW_CTRL_KEY = dhchap.key(11), dhchap.key(12)


def rotate(bench, hours=1):
    old = {
        "key_file": dhchap.key_file(bench.folder / "old.key", KEY),
        "ctrl_key_file": dhchap.key_file(bench.folder / "old-ctrl.key", CTRL_KEY),
        "until": datetime.now(UTC) + timedelta(hours=hours),
    }
    bench.set_keys(NEW_KEY, NEW_CTRL_KEY, old=old)


def reject_proof(queue, *keys):
    handshake = queue.handshake(*keys)
    handshake.send(handshake.negotiate())
    handshake.send(handshake.reply())
    assert not handshake.check_success()
    handshake.send(handshake.failure2())


@pytest.fixture
def bench(tmp_path):
    rotate(bench := KeyedBench(tmp_path))
    return bench


def test_each_key_of_the_host_is_answered_with_its_own_key_of_the_bridge(bench):
    Queue(bench).handshake(KEY, CTRL_KEY).run()
    Queue(bench).handshake(NEW_KEY, NEW_CTRL_KEY).run()
    with pytest.raises(RefusedError):
        Queue(bench).handshake(WRONG_KEY).run()


def test_the_old_key_runs_out(bench):
    rotate(bench, hours=-1)
    with pytest.raises(RefusedError):
        Queue(bench).handshake(KEY).run()


def test_revoking_stops_a_host_that_has_already_begun(bench):
    handshake = Queue(bench).handshake(KEY)
    handshake.send(handshake.negotiate())
    reply = handshake.reply()
    bench.set_keys(NEW_KEY, NEW_CTRL_KEY)
    handshake.send(reply)
    with pytest.raises(RefusedError):
        handshake.finish()


def test_the_new_key_does_not_need_the_old_file(bench):
    (bench.folder / "old.key").unlink()
    Queue(bench).handshake(NEW_KEY, NEW_CTRL_KEY).run()


@pytest.mark.parametrize(
    "between", [(NEW_KEY, CTRL_KEY), (KEY, NEW_CTRL_KEY)], ids=["host", "ctrl"]
)
def test_a_live_queue_may_take_its_keys_one_at_a_time(bench, between):
    reject_proof(queue := bench.admin(), *between)
    assert not queue.is_closed_soon()
    queue.handshake(NEW_KEY, NEW_CTRL_KEY).run()
    reject_proof(fresh := Queue(bench), *between)
    assert fresh.is_closed_soon()
    bench.set_keys(NEW_KEY, NEW_CTRL_KEY)
    reject_proof(queue, NEW_KEY, CTRL_KEY)
    assert queue.is_closed_soon()
