"""DH-HMAC-CHAP in the controllers, on a clock of the test's own."""

import logging
import struct
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scapy.layers.tls.crypto import groups

from fakes import NQN, mapped, with_port
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.config import edits
from nvbridge.hw.registers.target import QueueState
from nvbridge.nvmf.fabric import MAX_AWAITING_CONNECT
from nvbridge.nvmf.key_exchange import Exchange
from nvbridge.wire import ffdhe
from support import dhchap, fuzz, nvme
from support.dhchap import Handshake, RefusedError
from support.nvme import HOST
from test_controllers import OTHER_HOST, Bench, Link

KEY, CTRL_KEY, WRONG_KEY = dhchap.key(1, transform=1), dhchap.key(2, 2, 48), dhchap.key(3)
OPEN = with_port(mapped(hosts=[HOST, OTHER_HOST]), ips=["192.0.2.1/24"])


class Queue(Link):
    """A link that has sent Connect, and that waits for commands that are answered later."""

    def __init__(self, bench, hostnqn=HOST, tls=None, **connect):
        super().__init__(bench, tls=tls)
        self.result = self.ok(nvme.connect(NQN, hostnqn, **connect)).result

    def connected(self, io, may_imply_success):
        self.has_io_share = io

    def ok(self, request):
        answer = self.bench.mailbox.answer
        answer.reset_mock()
        reply = self.run(request)
        while reply is None:
            assert not self.closed_because
            self.bench.clock.run(100)
            mine = (call.args[2] for call in answer.call_args_list if call.args[0] == self.conn)
            reply = next(mine, None)
        assert reply.status == nvme.SUCCESS
        return reply

    def handshake(self, key=KEY, ctrl_key=None):
        return Handshake(self, NQN, HOST, key, ctrl_key)

    def states(self):
        calls = self.bench.tables.store_queue.call_args_list
        return [call.args[1] for call in calls if call.args[0] == self.conn]

    def io_queue(self):
        self.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
        return Queue(self.bench, qid=1, cntlid=self.result & 0xFFFF)

    def is_closed_soon(self):
        self.bench.clock.run(SECOND // 10)
        return bool(self.closed_because)


class KeyedBench(Bench):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.set_keys()

    def set_keys(self, key=KEY, ctrl_key=CTRL_KEY, **terms):
        terms["key_file"] = dhchap.key_file(self.folder / "host.key", key)
        if ctrl_key:
            terms["ctrl_key_file"] = dhchap.key_file(self.folder / "ctrl.key", ctrl_key)
        self.apply(edits.set_host(OPEN, edits.HostKeys(nqn=NQN, host=HOST, dhchap=terms)))

    def admin(self):
        queue = Queue(self)
        queue.handshake().run()
        return queue


@pytest.fixture
def bench(tmp_path):
    return KeyedBench(tmp_path)


def refused(handshake, *messages):
    """Send messages, and return the explanation with which the bridge fails and closes."""
    for message in messages:
        handshake.send(message)
    with pytest.raises(RefusedError) as caught:
        handshake.receive(None)
    assert handshake.queue.is_closed_soon()
    return caught.value.explanation


def patched(message, offset, data):
    return message[:offset] + data + message[offset + len(data) :]


@pytest.mark.parametrize("group", dhchap.GROUPS)
def test_each_group_works_with_each_hash(bench, group):
    for hash_id, name in dhchap.HASHES.items():
        queue = Queue(bench)
        handshake = queue.handshake(KEY, CTRL_KEY if hash_id > 1 else None)
        assert handshake.run(hashes=[hash_id], groups=[group]) == (name, dhchap.GROUPS[group])
        queue.ok(nvme.property_get(nvme.CAP))


@pytest.mark.parametrize("transform", range(4))
@pytest.mark.parametrize("length", [32, 48, 64])
def test_a_key_of_each_length_works_with_each_transformation(bench, transform, length):
    keys = dhchap.key(4, transform, length), dhchap.key(5, transform, length)
    bench.set_keys(*keys)
    assert Queue(bench).handshake(*keys).run(groups=[0]) == ("sha512", "null")


def test_the_primes_are_those_of_rfc_7919():
    for name in list(dhchap.GROUPS.values())[1:]:
        assert ffdhe.PRIMES[name] == getattr(groups, name).m


def test_values_keep_their_leading_zeros():
    """One value in 256 has one. The secret that goes with the generator is the public value."""
    exchanges = iter(lambda: Exchange("ffdhe2048"), None)
    exchange = next(each for each in exchanges if int.from_bytes(each.public_value) < 1 << 2040)
    assert len(exchange.public_value) == 256
    assert exchange.shared_secret(ffdhe.GENERATOR.to_bytes(256)) == exchange.public_value


@pytest.mark.parametrize("value", range(2, 12))
def test_any_value_in_range_gives_a_secret(value):
    """Half of them lie outside the generator's subgroup, which RFC 7919 lets pass."""
    assert len(Exchange("ffdhe2048").shared_secret(value.to_bytes(256))) == 256


def test_the_operators_order_decides_and_nothing_else_is_accepted(bench):
    bench.set_keys(hashes=["sha384", "sha256"], dhgroups=["ffdhe3072", "ffdhe2048"])
    assert Queue(bench).handshake().run() == ("sha384", "ffdhe3072")
    assert Queue(bench).handshake().run(hashes=[3, 1], groups=[0, 1]) == ("sha256", "ffdhe2048")
    for offer, explanation in (
        ({"hashes": [3]}, dhchap.NO_HASH),
        ({"groups": [0, 5]}, dhchap.NO_GROUP),
        ({"protocol": 2}, dhchap.NO_PROTOCOL),
        ({"sc_c": 2}, dhchap.NO_CONCATENATION),
    ):
        handshake = Queue(bench).handshake()
        assert refused(handshake, handshake.negotiate(**offer)) == explanation


def test_only_a_host_with_a_key_is_asked(bench):
    assert Queue(bench).result & dhchap.ATR
    other = Queue(bench, OTHER_HOST)
    assert not other.result & dhchap.ATR
    assert other.run(dhchap.send(other.handshake().negotiate())).status == nvme.INVALID_OPCODE
    other.ok(nvme.property_get(nvme.CAP))


def test_an_admin_queue_can_do_nothing_else_first(bench):
    admin = Queue(bench)
    for request in (nvme.property_set(nvme.CC, nvme.CC_ENABLE), nvme.identify(1)):
        assert admin.run(request).status == nvme.AUTHENTICATION_REQUIRED
    request = nvme.connect(NQN, qid=1, cntlid=admin.result & 0xFFFF)
    assert Link(bench).run(request).status == nvme.SEQUENCE_ERROR


def test_hardware_takes_an_io_queue_for_one_only_after_the_last_message(bench):
    io = bench.admin().io_queue()
    assert io.result & dhchap.ATR
    handshake = io.handshake(KEY, CTRL_KEY)
    handshake.send(handshake.negotiate())
    handshake.send(handshake.reply())
    assert handshake.check_success()
    assert (io.states(), io.has_io_share) == ([QueueState.NEW, QueueState.ADMIN], False)
    handshake.send(handshake.success2())
    assert (io.states()[-1], io.has_io_share) == (QueueState.IO, True)


def test_a_wrong_key_on_an_io_queue_closes_only_that_queue(bench, caplog):
    admin = bench.admin()
    io = admin.io_queue()
    handshake = io.handshake(WRONG_KEY)
    handshake.send(handshake.negotiate())
    assert refused(handshake, handshake.reply()) == dhchap.FAILED
    assert QueueState.IO not in io.states()
    assert "it has the wrong key" in caplog.text
    admin.io_queue().handshake().run()


def test_a_failure_allows_no_second_try(bench):
    queue = Queue(bench)
    handshake = queue.handshake(WRONG_KEY)
    handshake.send(handshake.negotiate(groups=[0]))
    handshake.send(handshake.reply())
    for message in (handshake.negotiate(), handshake.success2()):
        assert queue.run(dhchap.send(message)).status == nvme.SEQUENCE_ERROR
    assert queue.run(nvme.property_get(nvme.CAP)).status == nvme.AUTHENTICATION_REQUIRED
    bench.clock.run(BOARD.connect_us)
    assert queue.closed_because == "authentication failed"


@pytest.mark.parametrize("group", [0, 1])
def test_a_reply_is_good_for_one_transaction(bench, group):
    first, second = Queue(bench).handshake(), Queue(bench).handshake()
    second.tid = first.tid
    for handshake in (first, second):
        handshake.send(handshake.negotiate(groups=[group]))
    reply, _ = first.reply(), second.reply()
    assert first.c1 != second.c1
    assert first.s1 != second.s1
    assert not group or first.theirs != second.theirs
    assert refused(second, reply) == dhchap.FAILED


@pytest.mark.parametrize(
    "spoil",
    [
        lambda _, reply: reply[:-4],
        lambda _, reply: reply[:12],
        lambda h, reply: patched(reply, 4, struct.pack("<H", h.tid ^ 1)),
        lambda _, reply: patched(reply, 6, b"\0"),
        lambda _, reply: patched(reply, 10, bytes(2)),
        lambda _, reply: patched(reply, 12, bytes(4)),
        lambda h, reply: patched(reply, 16 + 64, h.c1),
        lambda _, reply: reply[:-256] + (1).to_bytes(256),
        lambda _, reply: reply[:-256] + (groups.ffdhe2048.m - 1).to_bytes(256),
    ],
    ids=["short", "cut", "ID", "no hash", "no DH", "sequence 0", "our challenge", "1", "p - 1"],
)
def test_a_malformed_reply_is_refused(bench, spoil):
    handshake = Queue(bench).handshake(KEY, CTRL_KEY)
    handshake.send(handshake.negotiate())
    assert refused(handshake, spoil(handshake, handshake.reply())) == dhchap.BAD_PAYLOAD


@pytest.mark.parametrize("steps", range(4))
def test_success2_cannot_come_early(bench, steps):
    handshake = Queue(bench).handshake(KEY, CTRL_KEY)
    if steps:
        handshake.send(handshake.negotiate())
    reply = handshake.reply() if steps > 1 else None
    if steps > 2:
        handshake.send(reply)
    assert refused(handshake, handshake.success2()) == dhchap.BAD_MESSAGE


def test_a_bad_command_leaves_the_transaction_as_it_was(bench):
    queue = Queue(bench)
    handshake = queue.handshake()
    send = dhchap.send(handshake.negotiate())
    for request, status in (
        (dhchap.receive(), nvme.SEQUENCE_ERROR),
        (send._replace(dwords=(0xEA010100, 72)), nvme.INVALID_FIELD),
        (send._replace(dwords=(dhchap.SECURITY_PROTOCOL, 76)), nvme.SGL_LENGTH_INVALID),
        (dhchap.send(bytes(8192)), nvme.INVALID_FIELD),
    ):
        assert queue.run(request).status == status
    queue.ok(send)
    assert queue.run(dhchap.receive(64)).status == nvme.INVALID_FIELD
    handshake.send(handshake.reply())
    handshake.finish()


def test_mutual_authentication_needs_a_key_that_the_host_accepts(bench, caplog):
    handshake = Queue(bench).handshake(KEY, WRONG_KEY)
    handshake.send(handshake.negotiate())
    handshake.send(handshake.reply())
    assert not handshake.check_success()
    handshake.send(handshake.failure2())
    assert handshake.queue.is_closed_soon()
    bench.set_keys(ctrl_key=None)
    handshake = Queue(bench).handshake(KEY, CTRL_KEY)
    handshake.send(handshake.negotiate())
    assert refused(handshake, handshake.reply()) == dhchap.FAILED
    assert "the controller's key, and none is set" in caplog.text


def test_a_key_file_that_has_gone_lets_nobody_in(bench, caplog):
    """Neither refusal is one after which Linux gives the path up."""
    caplog.set_level(logging.INFO)
    handshake = (queue := Queue(bench)).handshake()
    (bench.folder / "host.key").unlink()
    assert Link(bench).run(nvme.connect(NQN)).status_field == nvme.CONNECT_BUSY
    handshake.send(handshake.negotiate())
    handshake.send(handshake.reply())
    assert queue.is_closed_soon()
    assert "authenticated to" not in caplog.text
    assert caplog.text.count("host.key: No such file") == 2
    bench.set_keys()
    Queue(bench).handshake().run()


def test_a_queue_that_does_not_authenticate_in_time_is_closed(bench):
    at_rest = bench.fabric.capacity.free
    admin = bench.admin()
    silent, halfway, io = Queue(bench), Queue(bench), admin.io_queue()
    halfway.ok(dhchap.send(halfway.handshake().negotiate()))
    bench.clock.run(BOARD.connect_us - SECOND)
    assert {each.closed_because for each in (silent, halfway, io)} == {None}
    bench.clock.run(3 * SECOND)
    assert {each.closed_because for each in (silent, halfway, io)} == {"no authentication in time"}
    assert not admin.closed_because
    admin.close("a test")
    assert bench.fabric.capacity.free == at_rest


def test_a_queue_may_wait_while_its_host_authenticates_those_before_it(bench):
    admin = bench.admin()
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    admin.ok(nvme.set_queue_count(8))
    *line, forgotten = [Link(bench) for _ in range(6)]
    stranger = Link(bench, route="from elsewhere")
    for qid, link in enumerate(line, 1):
        link.ok(nvme.connect(NQN, HOST, qid=qid, cntlid=admin.result & 0xFFFF))
        bench.clock.run(BOARD.connect_us // 2)
        Handshake(link, NQN, HOST, KEY).run(groups=[0])
    assert {each.closed_because for each in (admin, *line, forgotten)} == {None}
    assert stranger.closed_because == "no Connect in time"
    bench.clock.run(BOARD.connect_us)
    assert forgotten.closed_because == "no Connect in time"


def test_queues_that_wait_to_authenticate_count_against_the_cap(bench):
    admin, waiting = bench.admin(), Queue(bench)
    for _ in range(MAX_AWAITING_CONNECT):
        Link(bench)
    assert waiting.closed_because == "no authentication, and others wait"
    assert not admin.closed_because


def test_exponentiations_go_one_at_a_time_while_others_are_served(bench):
    admin, queues = bench.admin(), [Queue(bench) for _ in range(3)]
    answer = bench.mailbox.answer
    answer.reset_mock()
    for queue in queues:
        assert queue.run(dhchap.send(queue.handshake().negotiate(groups=[5]))) is None
    assert queues[0].run(dhchap.receive()).status == nvme.SEQUENCE_ERROR
    queues[1].close("a test")
    turns = []
    while len(answer.call_args_list) < 2:
        bench.clock.run(1)
        assert admin.run(nvme.property_get(nvme.CAP)).status == nvme.SUCCESS
        turns.append(len(answer.call_args_list))
    assert [call.args[0] for call in answer.call_args_list] == [queues[0].conn, queues[2].conn]
    assert 1 in turns


def test_a_connected_host_authenticates_again_with_the_key_of_the_moment(bench):
    admin = bench.admin()
    io = admin.io_queue()
    io.handshake().run()
    bench.set_keys(WRONG_KEY)
    for queue in (admin, io):
        queue.handshake(WRONG_KEY, CTRL_KEY).run()
    admin.ok(dhchap.send(admin.handshake().negotiate()))
    admin.ok(nvme.identify(1))
    bench.clock.run(2 * BOARD.connect_us)
    assert (admin.closed_because, io.states()[-1]) == (None, QueueState.IO)
    stale = admin.handshake(KEY)
    stale.send(stale.negotiate())
    assert refused(stale, stale.reply()) == dhchap.FAILED
    assert io.closed_because


def test_a_first_key_cuts_off_the_host_that_came_in_without(bench):
    proven = bench.admin()
    bench.apply(OPEN)
    unasked, other = Queue(bench), Queue(bench, OTHER_HOST)
    bench.set_keys()
    assert unasked.closed_because == "its host has been given a key"
    assert (proven.closed_because, other.closed_because) == (None, None)


def test_an_io_queue_that_waited_for_an_old_one_to_drain_must_still_authenticate(bench):
    old = bench.admin()
    busy = old.io_queue()
    busy.handshake().run()
    bench.in_flight[busy.conn] = 1
    old.close("a test")
    new, link = bench.admin(), Link(bench)
    new.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    assert link.run(nvme.connect(NQN, qid=1, cntlid=new.result & 0xFFFF)) is None
    bench.in_flight[busy.conn] = 0
    bench.clock.run(SECOND)
    assert bench.mailbox.answer.call_args.args[2].result == new.result
    assert bench.tables.store_queue.call_args.args[:2] == (link.conn, QueueState.ADMIN)


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    group=st.sampled_from([0, 1]),
    step=st.integers(0, 2),
    damage=st.lists(st.tuples(st.integers(0, 15), st.binary(min_size=1, max_size=2)), max_size=3),
    dwords=st.none() | st.integers(1, 120),
)
def test_no_damaged_message_lets_a_host_in_without_the_key(
    bench, caplog, group, step, damage, dwords
):
    caplog.set_level(logging.CRITICAL)
    at_rest, queue = bench.fabric.capacity.free, Queue(bench)
    handshake = queue.handshake(WRONG_KEY, CTRL_KEY)
    message = handshake.negotiate(groups=[group])
    if step:
        handshake.send(message)
        reply = handshake.reply()
        message = reply if step == 1 else handshake.success2()
    for offset, data in damage:
        message = patched(message, offset, data)
    length = 4 * dwords if dwords else len(message) // 4 * 4
    handshake.send(message.ljust(length, b"\0")[:length])
    queue.run(dhchap.receive())
    assert queue.run(nvme.property_get(nvme.CAP)).status == nvme.AUTHENTICATION_REQUIRED
    bench.clock.run(2 * BOARD.connect_us)
    assert queue.closed_because
    assert bench.fabric.capacity.free == at_rest


@fuzz.rounds(quick=60, long=2000)
def test_a_host_with_the_key_gets_in_only_if_its_proof_is_whole(bench, caplog, rounds):
    caplog.set_level(logging.CRITICAL)
    random, at_rest, admitted = Random(fuzz.SEED), bench.fabric.capacity.free, 0

    def spoilt(message, damage):
        message = fuzz.damaged(message, random, head=len(message)) if damage else message
        return message.ljust(-(-max(len(message), 1) // 4) * 4, b"\0")

    for _ in range(rounds):
        queue, step, is_whole = Queue(bench), random.randrange(3), False
        handshake = queue.handshake(KEY, CTRL_KEY)
        handshake.send(spoilt(handshake.negotiate(groups=[random.choice((0, 0, 1))]), step == 0))
        if step:
            reply, proof = handshake.reply(), slice(16, 16 + len(handshake.c1))
            handshake.send(sent := spoilt(reply, step == 1))
            is_whole = sent[proof] == reply[proof]
        queue.run(dhchap.receive())
        queue.run(dhchap.send(spoilt(handshake.success2(), step == 2)))
        if queue.run(nvme.property_get(nvme.CAP)).status != nvme.AUTHENTICATION_REQUIRED:
            assert is_whole
            admitted += 1
        if not queue.closed_because:
            queue.close("the test is over")
        bench.clock.run(2 * BOARD.connect_us)
        assert bench.fabric.capacity.free == at_rest
    assert 0 < admitted < rounds
