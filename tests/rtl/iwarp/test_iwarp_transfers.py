"""iWARP with a peer that keeps the rules: one built from the RFCs, and Linux's siw."""

import itertools
import random
from collections import Counter
from dataclasses import replace

import cocotb
import fpdus
from cocotb.triggers import ClockCycles
from fpdus import Segment
from iwarp_bench import (
    INLINE,
    KEYED,
    KEYED_INVALIDATE,
    SQE_BYTES,
    Bench,
    capsule,
    cuts_in,
    run_on_harness,
    scenario,
    shuffle_together,
    with_and_without_crc,
)
from iwarp_peer import Peer, Read, Send, Write

import linux_capture


def test_iwarp_transfers():
    run_on_harness(__file__)


def linux_segments(source):
    """Return, for each connection, the segments after the MPA request or reply."""
    return [
        fpdus.parse(stream[20 + int.from_bytes(stream[18:20], "big") :], crc=True)
        for stream in linux_capture.streams(source, linux_capture.IWARP)
    ]


def without_sinks(messages):
    return [each._replace(sink=None) if isinstance(each, Read) else each for each in messages]


@scenario
async def fpdus_survive_a_cut_at_every_byte(dut):
    bench = await Bench.create(dut)
    peers = [await bench.open(1, crc=True), await bench.open(2, crc=False)]
    expected = {1: [], 2: []}
    for cut in range(1, 128):
        streams = {}
        for peer in peers:
            expected[peer.conn].append(message := capsule(12))
            streams[peer.conn] = peer.frame(*peer.send(message, [69]))
            assert len(streams[peer.conn]) == 128
        for part in slice(cut), slice(cut, None):
            for conn, stream in streams.items():
                bench.deliver(conn, stream[part])
    await bench.settle()
    assert bench.commands() == expected
    assert await bench.faults() == []


@scenario
@with_and_without_crc
async def a_send_may_be_split_at_any_byte(dut, crc):
    """This gives every padding, and puts the end of the entry anywhere in a segment."""
    bench = await Bench.create(dut)
    peer = await bench.open(7, crc)
    plan = [(inline, cut) for inline in (0, 72) for cut in range(SQE_BYTES + inline + 1)]
    messages = [capsule(inline) for inline, _ in plan]
    for message, (_, cut) in zip(messages, plan, strict=True):
        bench.tell(peer, *peer.send(message, [cut]))
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == {7: messages}


@scenario
@with_and_without_crc
async def a_read_response_may_be_split_at_any_byte(dut, crc):
    bench = await Bench.create(dut)
    peer = await bench.open(7, crc)
    # Segments of 0 to 67 bytes, and an empty one at the end.
    cuts = [*itertools.accumulate(random.sample(range(68), 68)), 2280]
    data = random.randbytes(2280)
    *most, last = peer.respond(await bench.fetch(peer, 9, len(data)), data, cuts)
    bench.tell(peer, *most)
    bench.deliver(7, peer.frame(last)[:-1])
    await bench.settle()
    assert bench.results() == []
    bench.deliver(7, peer.frame(last)[-1:])
    await bench.settle()
    assert await bench.faults() == []
    assert bench.results() == [(9, "OK")]
    assert bench.holds_only(9, data)


@scenario
async def the_largest_messages_fit(dut):
    bench = await Bench.create(dut)
    io, admin = await bench.open(0), await bench.open(1023, io=False)
    messages, data = {0: [capsule(4096)], 1023: [capsule(8192)]}, random.randbytes(1 << 17)
    read = await bench.fetch(io, 999, len(data))
    longest = 0xFFFF - fpdus.TAGGED_HEADER.size
    streams = {
        0: io.frame(*io.send(*messages[0]), *io.respond(read, data, [longest, 2 * longest])),
        1023: admin.frame(*admin.send(*messages[1023])),
    }
    bench.interleave(streams, 8960)
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == messages
    assert bench.results() == [(999, "OK")]
    assert bench.holds_only(999, data)
    assert [slots[0] for slots in bench.slots] == [1001, 1901]


@scenario
@cocotb.parametrize(longest=[40, 1500])
async def interleaved_connections_and_messages_stay_apart(dut, longest):
    bench = await Bench.create(dut)
    streams, messages, datas = {}, {}, {}
    for index, conn in enumerate(random.sample(range(1024), 12)):
        peer = await bench.open(conn, crc=index % 2, spoke=index % 3 == 0)
        sends, responses = [], []
        messages[conn] = [capsule(random.choice([0, random.randint(1, longest)])) for _ in range(6)]
        for message in messages[conn]:
            sends += peer.send(message, cuts_in(len(message), random.randrange(4)))
        for tag in range(3 * index, 3 * index + 3):
            data = datas[tag] = random.randbytes(4 * random.randint(1, longest))
            read = await bench.fetch(peer, tag, len(data))
            responses += peer.respond(read, data, cuts_in(len(data), random.randrange(5)))
        streams[conn] = peer.frame(*shuffle_together(sends, responses))
    bench.interleave(streams, longest)
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == messages
    assert sorted(bench.results()) == [(tag, "OK") for tag in datas]
    assert [tag for tag, data in datas.items() if not bench.holds_only(tag, data)] == []
    taken = Counter()
    for receipt in bench.receipts.take():
        assert not (receipt.refused or receipt.reopen or receipt.fin)
        taken[receipt.conn] += receipt.bytes
    assert taken == {conn: len(stream) for conn, stream in streams.items()}


@scenario
@with_and_without_crc
async def what_a_receiver_must_ignore_is_ignored(dut, crc):
    bench = await Bench.create(dut)
    peer = await bench.open(3, crc)
    data, messages = random.randbytes(200), [capsule(40), capsule(), capsule(8)]
    empty_write = Segment(fpdus.WRITE, tagged=True, stag=0x12345678, offset=2**64 - 1)
    segments = [
        *peer.send(messages[0], [70], fpdus.SEND_SOLICITED),
        *peer.send(messages[1], opcode=fpdus.SEND_SOLICITED),
        *(replace(each, reserved=63, stag=2**32 - 1) for each in peer.send(messages[2], [5])),
        *(
            replace(e, reserved=63)
            for e in peer.respond(await bench.fetch(peer, 1, 200), data, [9])
        ),
    ]
    for segment in segments:
        fpdu = peer.frame(empty_write, segment)
        bench.deliver(3, fpdu if crc else fpdu[:-4] + random.randbytes(4))
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == {3: messages}
    assert bench.results() == [(1, "OK")]
    assert bench.holds_only(1, data)


@scenario
async def linux_s_host_is_understood(dut):
    """Only the sink of a Read Response is changed, since that target chose it."""
    bench = await Bench.create(dut)
    streams, messages, datas = {}, {}, {}
    for conn, segments in enumerate(linux_segments(linux_capture.HOST)):
        peer = await bench.open(conn, io=conn > 0)
        messages[conn] = [each.payload for each in segments if not each.tagged]
        response = [each for each in segments if each.tagged]
        datas[conn] = b"".join(each.payload for each in response)
        sink, start = (await bench.fetch(peer, conn, len(datas[conn]))).sink, response[0].offset
        streams[conn] = peer.frame(
            *(replace(e, stag=sink, offset=e.offset - start) if e.tagged else e for e in segments)
        )
    bench.interleave(streams, 1448)
    await bench.settle()
    assert [len(each) for each in messages.values()] == [22, 6]
    assert bench.commands() == messages
    assert sorted(bench.results()) == [(0, "OK"), (1, "OK")]
    assert all(bench.holds_only(tag, data) for tag, data in datas.items())


@scenario
async def replies_equal_those_of_linux_s_target(dut):
    bench = await Bench.create(dut)
    for conn, segments in enumerate(linux_segments(linux_capture.TARGET)):
        peer, linux = await bench.open(conn), Peer(conn, crc=True, size=1, spoke=False)
        sends = [each for each in segments if each.opcode != fpdus.READ_REQUEST]
        expected, write, size = linux.receive(linux.frame(*sends)), Write(0, 0, b""), 0
        for tag, message in enumerate(expected):
            if isinstance(message, Write):
                write = message
                continue
            cqe, key = message
            remote = {"identifier": KEYED if key is None else KEYED_INVALIDATE, "key": key or 0}
            remote["address"] = write.address
            if write.data:
                size += await bench.send(conn, tag, cqe, write.data, remote=remote)
            else:
                size += await bench.queue(bench.fabric.OP_RESPOND, conn, tag, cqe, remote=remote)
            write = Write(0, 0, b"")
        assert len(expected) > 8
        assert peer.receive(await bench.pull(conn, ("NEXT", size), ("ACKED", size))) == expected


@scenario
@with_and_without_crc
async def replies_are_right_at_every_size_and_option(dut, crc):
    bench = await Bench.create(dut)
    for size in range(4):
        peer, full = await bench.open(size, crc, size=size), 1024 << size
        lengths = [full - 4, full, full + 4, *(range(4, 136, 4) if size == 0 else [])]
        lengths += [1 << 17] if size == 3 * crc else [2 * full]
        expected = []
        for tag, length in enumerate(lengths):
            identifier = random.choice([KEYED, KEYED_INVALIDATE])
            expected += bench.order_reply(peer, tag, length, identifier)
        expected += bench.order_reply(peer, 100, full + 64, zeros=True)
        for tag, identifier in enumerate([INLINE, KEYED, KEYED_INVALIDATE], 101):
            expected += bench.order_reply(peer, tag, identifier=identifier)
        assert await bench.messages(peer) == expected
        assert bench.released.take() == [*range(len(lengths)), *range(100, 104)]


@scenario
async def each_connection_numbers_its_own_messages_beyond_a_byte(dut):
    bench = await Bench.create(dut)
    peers = [await bench.open(conn, crc=conn % 2, depth=255) for conn in (4, 5)]
    expected = {peer: [] for peer in peers}
    for tag in range(300):
        peer = peers[tag % 10 == 0]
        expected[peer] += [*bench.order_reply(peer, tag), bench.order_fetch(peer, 300 + tag, 4)]
    for peer in peers:
        first = await bench.messages(peer)
        reads = [each for each in first if isinstance(each, Read)]
        assert len(reads) == min(255, len(expected[peer]) // 2)
        commands = [capsule() for _ in expected[peer][::2]]
        bench.tell(peer, *(peer.send(each)[0] for each in commands[:150]))
        bench.tell(peer, *(peer.send(each)[0] for each in commands[150:]))
        bench.tell(peer, *(peer.respond(read, b"data")[0] for read in reads))
        messages = without_sinks(first + await bench.messages(peer))
        assert [each for each in messages if isinstance(each, Send)] == expected[peer][::2]
        assert [each for each in messages if isinstance(each, Read)] == expected[peer][1::2]
        assert bench.commands() == {peer.conn: commands}
        assert [result for _, result in bench.results()] == ["OK"] * len(reads)


@scenario
@cocotb.parametrize(depth=[1, 2, 5])
async def reads_beyond_the_ord_wait_in_order_and_hold_up_nothing(dut, depth):
    bench = await Bench.create(dut)
    peer, other = await bench.open(1, depth=depth), await bench.open(2, depth=1)
    tags = random.sample(range(100, 1000), depth + 4)
    for _ in range(2):  # The second time, the queue has been empty.
        wanted = [bench.order_fetch(peer, tag, 4 * random.randint(1, 50)) for tag in tags]
        reply = bench.order_reply(peer, 1, 64)
        messages = await bench.messages(peer)
        reads = [each for each in messages if isinstance(each, Read)]
        assert [each for each in messages if each not in reads] == reply
        bench.tell(other, *other.respond(await bench.fetch(other, 2, 4), b"data"))
        await bench.settle()
        assert bench.results() == [(2, "OK")]
        for index, tag in enumerate(tags):
            assert without_sinks(reads) == wanted[: index + depth]
            data = random.randbytes(reads[index].length)
            first, last = peer.respond(reads[index], data, [len(data) - 1])
            bench.tell(peer, first)
            assert await bench.messages(peer) == []
            bench.tell(peer, last)
            reads += await bench.messages(peer)
            assert bench.results() == [(tag, "OK")]
            assert bench.to_ssd[tag].startswith(data)


@scenario
@with_and_without_crc
async def a_resend_from_every_byte_is_identical(dut, crc):
    bench = await Bench.create(dut)
    peer = await bench.open(1023, crc)
    expected = bench.order_reply(peer, 1, 136)
    first_size = await bench.due(peer)
    expected += [bench.order_fetch(peer, 2, 8192)]
    await bench.settle()  # A Send may overtake a Read.
    expected += bench.order_reply(peer, 3)
    total = first_size + await bench.due(peer)
    stream = await bench.pull(1023, ("RESTART", total))
    assert without_sinks(peer.receive(stream)) == expected

    for start, end, tag in (0, first_size, 1), (first_size, total, 3):
        pulls, again = [], b""
        for at in range(start, end):
            head, more = (random.randint(1, total - at) for _ in range(2))
            pulls += [("RESTART", more), ("HEAD", head)]
            again += stream[at:][:more] + stream[at:][:head] + stream[at + more :]
            pulls += [("NEXT", total - at - more)] * (at + more < total) + [("ACKED", 1)]
        assert await bench.pull(1023, *pulls[:-1]) == again
        assert bench.released.take() == []
        await bench.pull(1023, pulls[-1])
        assert bench.released.take() == [tag]


@scenario
async def long_writes_are_identical_however_connections_take_turns(dut):
    bench = await Bench.create(dut)
    streams = {}
    for conn in range(4):
        peer = await bench.open(conn, crc=conn > 0, size=conn % 2)
        expected = bench.order_reply(peer, conn, 5000) + bench.order_reply(peer, 4 + conn, 2048)
        streams[conn] = await bench.pull(conn, ("NEXT", await bench.due(peer)))
        assert peer.receive(streams[conn]) == expected
    again = b""
    while streams:
        conn = random.choice(list(streams))
        stream = streams.pop(conn)
        first, second, acked = (random.randint(1, min(len(stream), 1448)) for _ in range(3))
        second = min(second, len(stream) - first)
        for kind, size in ("RESTART", first), ("NEXT", second), ("ACKED", acked):
            if size:
                bench.pulls.send(conn=conn, kind=bench.stream[f"PULL_{kind}"], bytes=size)
        again += stream[: first + second]
        if stream[acked:]:
            streams[conn] = stream[acked:]
    assert await bench.pull(0) == again
    assert sorted(bench.released.take()) == list(range(8))


@scenario
async def a_read_request_is_resent_unchanged_after_its_tag_has_new_work(dut):
    """A peer may answer a Read and yet not acknowledge it."""
    bench = await Bench.create(dut)
    peer, other = await bench.open(1), await bench.open(2)
    bench.order_fetch(peer, 5, 4)
    stream = await bench.pull(1, ("NEXT", await bench.due(peer)))
    bench.tell(peer, *peer.respond(*peer.receive(stream), b"data"))
    await bench.settle()
    assert bench.results() == [(5, "OK")]
    expected = bench.order_reply(peer, 5)
    assert await bench.pull(1, ("HEAD", len(stream))) == stream
    size = await bench.due(peer)
    assert peer.receive(await bench.pull(1, ("NEXT", size))) == expected
    assert await bench.pull(1, ("HEAD", len(stream)), ("ACKED", len(stream) + size)) == stream
    assert bench.released.take() == [5]
    await bench.fetch(other, 5, 64)


@scenario
@cocotb.parametrize(cause=["exhausted", "held"], cuts=[(), (30,), (64, 100)], crc=[True, False])
async def inline_data_without_room_is_refused_then_resumed(dut, cause, cuts, crc):
    bench = await Bench.create(dut)
    peer, other = await bench.open(1, crc), await bench.open(2, crc)
    if cause == "held":
        bench.holds.send(conn=1, hold=1)
    else:
        bench.slots[0].clear()
    await bench.settle()
    messages, unhindered = [capsule(), capsule(512), capsule()], capsule()
    before = peer.frame(*peer.send(messages[0]))
    segments = peer.send(messages[1], cuts)
    stream = before + peer.frame(*segments, *peer.send(messages[2]))
    needy = next(i for i, e in enumerate(segments) if e.offset + len(e.payload) > SQE_BYTES)
    latest = len(before + peer.frame(*segments[:needy])) + 2 + len(segments[needy].header)
    edges = [0, len(before) + random.randrange(20), 400, len(stream)]
    for at, end in itertools.pairwise(edges):
        bench.deliver(1, stream[at:end], fin=end == len(stream))
    bench.tell(other, *other.send(unhindered))
    await bench.rx_chunks.drain()
    await ClockCycles(dut.clk_i, 300)  # It is not idle while it retries.
    receipts = [each for each in bench.receipts.take() if each.conn == 1]
    taken = sum(each.bytes for each in receipts)
    assert [each.refused for each in receipts] == [0] * (len(receipts) - 1) + [1]
    assert not any(each.fin or each.reopen for each in receipts)
    assert len(before) <= taken <= latest
    assert bench.commands() == {1: messages[:1], 2: [unhindered]}

    bench.holds.send(conn=1, hold=0)
    bench.slots[0].append(5)
    await bench.settle()
    assert [(each.conn, each.reopen) for each in bench.receipts.take()] == [(1, 1)]
    bench.deliver(1, stream[400:])  # Still on its way, and not what was refused.
    bench.deliver(1, stream[taken:], resume=1, fin=1)
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == {1: messages[1:]}
    assert [(each.bytes, each.fin) for each in bench.receipts.take()] == [(len(stream) - taken, 1)]


@scenario
@cocotb.parametrize(size=[0, 512])
async def a_send_without_an_entry_is_refused_then_taken_once(dut, size):
    bench = await Bench.create(dut)
    peer, other = await bench.open(1), await bench.open(2)
    bench.entries.set_plenty(False)
    bench.entries.allowed[1] = 1
    messages, unhindered = [capsule(), capsule(size), capsule()], capsule()
    stream = b"".join(peer.frame(*peer.send(message, [20])) for message in messages)
    bench.deliver(1, stream)
    bench.tell(other, *other.send(unhindered))
    await ClockCycles(dut.clk_i, 600)
    refusal, receipt = bench.receipts.take()
    assert (refusal.refused, receipt.refused) == (1, 0)
    assert bench.commands() == {1: messages[:1], 2: [unhindered]}

    del bench.entries.allowed[1]
    await bench.settle()
    assert [(each.conn, each.reopen) for each in bench.receipts.take()] == [(1, 1)]
    bench.deliver(1, stream[refusal.bytes :], resume=1)
    await bench.settle()
    assert await bench.faults() == []
    assert bench.commands() == {1: messages[1:]}
    assert (bench.entries.granted, bench.entries.denied) == ({1: 3, 2: 1}, {1: 1})


@scenario
async def a_pause_lasts_until_it_is_lifted_but_lets_a_slot_fill(dut):
    bench = await Bench.create(dut)
    peer = await bench.open(1)
    read = await bench.fetch(peer, 30, 64)
    bench.entries.set_plenty(False)
    bench.entries.paused.add(1)
    messages, data = [capsule(), capsule(512)], random.randbytes(64)
    first, second = (peer.frame(*peer.send(message)) for message in messages)
    response = peer.frame(*peer.respond(read, data))
    for part in first, second[:200], second[200:], response[:10]:
        bench.deliver(1, part)
    await ClockCycles(dut.clk_i, 600)
    receipts = bench.receipts.take()
    assert [(each.pause, each.refused) for each in receipts] == [(1, 0), (0, 0), (1, 0), (1, 0)]
    bench.entries.paused.clear()
    await bench.settle()
    assert [(each.pause, each.reopen) for each in bench.receipts.take()] == [(0, 1)]
    bench.deliver(1, response[10:])
    await bench.settle()
    assert bench.commands() == {1: messages}
    assert bench.results() == [(30, "OK")] and bench.holds_only(30, data)
    assert bench.entries.granted == {1: 2}


@scenario
async def sends_survive_while_plenty_comes_and_goes(dut):
    bench = await Bench.create(dut)
    peer = await bench.open(1)
    bench.entries.waver()
    messages = [capsule(random.choice([0, 8])) for _ in range(60)]
    frames = (peer.frame(*peer.send(each, cuts_in(len(each), 1))) for each in messages)
    bench.interleave({1: b"".join(frames)}, 100)
    await bench.settle()
    assert bench.commands() == {1: messages}
    assert 0 < bench.entries.granted[1] < 60


@scenario
async def a_whole_pull_sends_the_messages_that_end_in_it(dut):
    bench = await Bench.create(dut)
    peer = await bench.open(1)
    bench.order_reply(peer, 5, 2048 + 512)
    bench.order_reply(peer, 6)
    stream = await bench.pull(1, ("NEXT", await bench.due(peer)))
    a, b, c, d = sizes = 1044, 1044, 512 + 60, 40  # The third is an FPDU of a Write, and a Send.
    assert len(stream) == sum(sizes)
    for pull, sent, shares in [
        (("RESTART", a + 10), (0, a), [(0, a, 0), (0, 10, 1)]),
        (("NEXT", 5), (0, 0), [(10, 15, 1)]),
        (("NEXT", 15), (a, a + 30), [(15, 30, 0)]),
        (("NEXT", b - 30 + c), (a, a + b + c), [(30, b, 0), (0, c, 0)]),
        (
            ("HEAD", a + b + c + d - 1),
            (0, a + b + c),
            [(0, a, 0), (0, b, 0), (0, c, 0), (0, 39, 1)],
        ),
        (("NEXT", d), (a + b + c, len(stream)), [(0, d, 0)]),
    ]:
        may_split = pull != ("NEXT", 5)
        assert await bench.pull(1, pull, whole=True, may_split=may_split) == stream[slice(*sent)]
        told = bench.shares.take()
        assert [(each.before_pull, each.bytes, each.withheld) for each in told] == shares
        assert [each.last for each in told] == [0] * (len(shares) - 1) + [1]
