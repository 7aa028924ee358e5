"""NVMe/TCP against PDUs built from the specification, and against Linux's host and target."""

import itertools
import random
import struct

import cocotb
import pdus
from cocotb.triggers import ClockCycles
from nvme_tcp_bench import (
    HEADER_DIGEST,
    INVALID_FIELD,
    LIMIT_EXCEEDED,
    OUT_OF_RANGE,
    SEQUENCE_ERROR,
    Bench,
)
from pdus import CAPSULE_CMD, FABRICS, H2C_DATA, IN_CAPSULE, TRANSPORT, data_header, pdu, sqe

import linux_capture
from chunks import BEAT, word_sum
from cocotb_runner import run
from streams import Monitor
from sv_types import package

BOTH = (True, True)
DIGESTS = list(itertools.product([False, True], repeat=2))
scenario = cocotb.test(timeout_time=4, timeout_unit="ms")


def test_nvme_tcp():
    run("nvme_tcp_harness", __file__, sources=["nvme_tcp_harness.sv"])


def capsule(cid, data=b"", digests=BOTH, **wrong):
    entry = sqe(cid, len(data), IN_CAPSULE) if data else sqe(cid, 4096, TRANSPORT)
    return pdu(CAPSULE_CMD, entry, data, digests, **wrong)


def h2c(r2t, offset, data, digests=BOTH, flags=0, **wrong):
    cid, ttag = struct.unpack_from("<HH", r2t, 8)
    fields = {"cid": cid, "ttag": ttag, "offset": offset, "length": len(data)} | wrong
    return pdu(H2C_DATA, data_header(**fields), data, digests, flags)


def term_req(data_bytes, **wrong):
    return pdu(2, random.randbytes(16), random.randbytes(data_bytes), pdo=0, **wrong)


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at:][1:]


def commands(bench):
    """Return (conn, cid, status, in-capsule data) of each command."""
    return [
        (cmd.conn, cmd.sqe.cid, cmd.status.sc, bench.inline_data(cmd)) for cmd in bench.cmds.take()
    ]


@scenario
async def capsules_survive_a_cut_at_every_byte(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    await bench.open(2)
    expected = []
    for cut in range(1, len(capsule(0, bytes(68)))):
        datas = {conn: random.randbytes(68) for conn in (1, 2)}
        for part in slice(cut), slice(cut, None):
            for conn, data in datas.items():
                bench.deliver(conn, capsule(cut, data)[part])
        expected += [(conn, cut, 0, data) for conn, data in datas.items()]
    await bench.settle()
    assert commands(bench) == expected
    assert await bench.faults() == []


@scenario
async def interleaved_connections_keep_their_streams_apart(dut):
    bench = await Bench.create(dut)
    streams, expected = {}, []
    for conn, digests in enumerate(DIGESTS):
        await bench.open(conn, digests)
        datas = [random.randbytes(size) for size in (0, 4, 0, 0, 60, 64, 4096, 0, 512)]
        streams[conn] = b"".join(capsule(cid, data, digests) for cid, data in enumerate(datas))
        expected += [(conn, cid, 0, data) for cid, data in enumerate(datas)]
    bench.interleave(streams, 200)
    await bench.settle()
    assert sorted(commands(bench)) == expected
    assert sum(each.bytes for each in bench.receipts.take()) == sum(map(len, streams.values()))


@scenario
async def linux_capsules_are_understood(dut):
    bench = await Bench.create(dut)
    streams, expected = {}, []
    for conn, sent in enumerate(linux_capture.pdus(linux_capture.HOST)):
        await bench.open(conn, io=False)
        # That target allowed more in-capsule data than we do, and chose the TTAGs.
        sent = [each for each in sent if each[0] == CAPSULE_CMD and len(each) <= 8192 + 80]
        streams[conn] = b"".join(sent)
        expected += [(conn, *struct.unpack_from("<H", each, 10), 0, each[76:-4]) for each in sent]
    bench.interleave(streams, 1448)
    await bench.settle()
    assert len(expected) > 50
    assert sorted(commands(bench), key=lambda command: command[0]) == expected


@scenario
async def read_replies_equal_those_of_linux_s_target(dut):
    bench = await Bench.create(dut)
    await bench.open(3)
    compared = 0
    for sent in linux_capture.pdus(linux_capture.TARGET):
        for first, second in itertools.pairwise(sent):
            data = first[28:-4]
            if first[0] == pdus.C2H_DATA:
                size = await bench.send(3, 9, second[8:24], data)
                assert await bench.pull(3, ("NEXT", size), ("ACKED", size)) == first + second
                compared += 1
    assert compared > 20


@scenario
async def replies_are_right_at_every_size_and_option(dut):
    bench = await Bench.create(dut)
    for conn, (digests, success) in enumerate(itertools.product(DIGESTS, [False, True])):
        await bench.open(conn, digests, success=success)
        sizes = [*range(4, 72, 4), 16388, 131072] if conn == 6 else [20, 32768 + 512]
        for size in sizes:
            data = random.randbytes(size)
            total = await bench.send(conn, 5, pdus.cqe(size % 999), data)
            first = random.randrange(1, total)
            sent = await bench.pull(conn, ("NEXT", first), ("NEXT", total - first))
            assert sent == pdus.read_reply(size % 999, data, digests, success)
            await bench.pull(conn, ("ACKED", total - 1))
            assert bench.released.take() == []
            await bench.pull(conn, ("ACKED", 1))
            assert bench.released.take() == [5]

        total = await bench.send(conn, 6, pdus.cqe(1), random.randbytes(128), zeros=1)
        total += await bench.queue(bench.fabric.OP_RESPOND, conn, 7, pdus.cqe(2, 0x4080, 2**63))
        assert await bench.pull(conn, ("NEXT", total), ("ACKED", total)) == (
            pdus.read_reply(1, bytes(128), digests, success)
            + pdu(pdus.CAPSULE_RESP, pdus.cqe(2, 0x4080, 2**63), digests=digests)
        )
        assert bench.released.take() == [6, 7]


@scenario
@cocotb.parametrize(digested=[True, False])
async def a_resend_from_every_byte_is_identical(dut, digested):
    digests = (digested, digested)
    bench = await Bench.create(dut)
    await bench.open(1023, digests)
    datas = [random.randbytes(size) for size in (136, 64)]
    total = await bench.send(1023, 1, pdus.cqe(1), datas[0])
    total += await bench.queue(bench.fabric.OP_FETCH, 1023, 2, pdus.cqe(2), 8192)
    total += await bench.send(1023, 3, pdus.cqe(3), datas[1])
    stream = await bench.pull(1023, ("RESTART", total))
    assert stream.startswith(pdus.read_reply(1, datas[0], digests))
    assert stream.endswith(pdus.read_reply(3, datas[1], digests))

    pulls, expected = [], b""
    for at in range(total):
        head, more = (random.randint(1, total - at) for _ in range(2))
        pulls += [("HEAD", head), ("RESTART", more)]
        if at + more < total:
            pulls += [("HEAD", 1), ("NEXT", total - at - more)]
        expected += stream[at:][:head] + stream[at:][:more]
        expected += stream[at:][:1] + stream[at + more :] if at + more < total else b""
        pulls += [("ACKED", 1)]
    assert await bench.pull(1023, *pulls) == expected
    assert bench.released.take() == [1, 3]


@scenario
async def a_long_read_s_digest_survives_resends_and_other_reads(dut):
    bench = await Bench.create(dut)
    part = package("framing_pkg").PartBytes
    await bench.open(1)
    await bench.open(2, hpda=31)
    # The second round finds what the first has left of each tag's digest.
    for sizes in (2 * part + 4, 2 * part), (part + 256, part + 4):
        streams, acked = {}, dict.fromkeys((1, 2), 0)
        for conn, size in enumerate(sizes, 1):
            data = random.randbytes(size)
            streams[conn] = pdus.read_reply(7, data, BOTH, hpda=31 * (conn - 1))
            assert await bench.send(conn, conn, pdus.cqe(7), data) == len(streams[conn])
        first = part + 28  # The first connection's first message, to the byte.
        for conn, stream in streams.items():
            assert await bench.pull(conn, ("NEXT", first)) == stream[:first]
            await bench.pull(conn, ("ACKED", first - 9))
            acked[conn] = first - 9
        for conn, stream in streams.items():
            rest = stream[acked[conn] :]
            # The digest is cut in two, and an earlier part is resent between the halves.
            pulls = ("NEXT", len(rest) - 9 - 30), ("HEAD", 120), ("NEXT", 30)
            assert await bench.pull(conn, *pulls) == rest[9:-30] + rest[:120] + rest[-30:]
        for conn, stream in streams.items():
            pulls = ("ACKED", len(stream) - acked[conn] - 31), ("RESTART", 31), ("ACKED", 31)
            assert await bench.pull(conn, *pulls) == stream[-31:]
        assert bench.released.take() == [1, 2]

    total = await bench.send(1, 1, pdus.cqe(7), random.randbytes(part + 4), zeros=1)
    assert await bench.pull(1, ("NEXT", total)) == pdus.read_reply(7, bytes(part + 4), BOTH)


@scenario
async def data_is_padded_to_every_alignment(dut):
    bench = await Bench.create(dut)
    for conn, (hpda, hdgst) in enumerate(itertools.product(range(32), [False, True])):
        digests, data = (hdgst, random.random() < 0.5), random.randbytes(68)
        await bench.open(conn, digests, hpda=hpda)
        total = await bench.send(conn, 5, pdus.cqe(1), data)
        at = random.randrange(1, total)
        reply = pdus.read_reply(1, data, digests, hpda=hpda)
        pulls = ("NEXT", total), ("ACKED", at), ("RESTART", total - at), ("ACKED", total - at)
        assert await bench.pull(conn, *pulls) == reply + reply[at:]
        assert bench.released.take() == [5]
    assert len(await bench.fetch(conn, 6, 2, 4096)) == 28, "a PDU without data was padded"


@scenario
async def a_change_of_options_keeps_what_the_icreq_agreed(dut):
    bench = await Bench.create(dut)
    await bench.open(1, io=False, hpda=15)
    await bench.regs.write("command", conn=1, op=2, io=1, success=1)
    await bench.regs.write("command", conn=1, op=0)
    options = await bench.regs.fields("options")
    assert options == {"hdgst": 1, "ddgst": 1, "io": 1, "success": 1, "hpda": 15}
    total = await bench.send(1, 5, pdus.cqe(1), data := random.randbytes(64))
    assert await bench.pull(1, ("NEXT", total)) == pdus.read_reply(1, data, BOTH, True, hpda=15)


@scenario
async def solicited_data_lands_at_any_dword(dut):
    bench = await Bench.create(dut)
    streams, datas = {}, {}
    for conn, digests in enumerate(DIGESTS):
        await bench.open(conn, digests)
        data = datas[conn] = random.randbytes(9000)
        r2t = await bench.fetch(conn, conn, 77, len(data))
        (ttag,) = struct.unpack_from("<H", r2t, 10)
        assert r2t == pdu(pdus.R2T, data_header(77, ttag, 0, len(data)), digests=digests)
        cuts = [0, *sorted(random.sample(range(4, 9000, 4), 12)), 9000]
        parts = (h2c(r2t, at, data[at:end], digests) for at, end in itertools.pairwise(cuts))
        streams[conn] = capsule(1, digests=digests).join(parts)
    bench.interleave(streams, 300)
    await bench.settle()
    assert sorted((each.tag, each.result) for each in bench.fetched.take()) == [
        (tag, bench.fabric.FETCH_OK) for tag in datas
    ]
    assert {tag: bench.to_ssd[tag][:9000] for tag in datas} == datas


@scenario
async def a_bad_data_digest_or_sgl_fails_only_that_command(dut):
    bench = await Bench.create(dut)
    await bench.open(0)
    r2t = await bench.fetch(0, 4, 9, 128)
    bench.deliver(0, flip(h2c(r2t, 0, bytes(64)), 40) + h2c(r2t, 64, bytes(64)))
    cases = [
        (flip(capsule(0, bytes(64)), 100), 0x22),
        (flip(capsule(0, bytes(64)), -1), 0x22),
        (pdu(CAPSULE_CMD, sqe(0, 60, IN_CAPSULE), bytes(64), BOTH), 0x0F),
        (pdu(CAPSULE_CMD, sqe(0, 64, IN_CAPSULE), b"", BOTH), 0x0F),
        (pdu(CAPSULE_CMD, sqe(0, 64, IN_CAPSULE, offset=4), bytes(64), BOTH), 0x16),
        (pdu(CAPSULE_CMD, sqe(0, 64, TRANSPORT), bytes(64), BOTH), 0x11),
        (pdu(CAPSULE_CMD, sqe(0, 64, 0x40), b"", BOTH), 0x11),
        (pdu(CAPSULE_CMD, sqe(0, 1 << 24, TRANSPORT), b"", BOTH), 0x02),
        (pdu(CAPSULE_CMD, sqe(0, 64, TRANSPORT, psdt=0), b"", BOTH), 0x02),
        (pdu(CAPSULE_CMD, sqe(0, 0, 0, psdt=0, opcode=FABRICS), b"", BOTH), 0),
        (pdu(CAPSULE_CMD, sqe(0, 64, IN_CAPSULE, psdt=0, opcode=FABRICS), bytes(64), BOTH), 0),
        (pdu(CAPSULE_CMD, sqe(0, 64, 0, psdt=0, opcode=FABRICS), b"", BOTH), 0x11),
        (capsule(0, bytes(64)), 0),
    ]
    bench.deliver(0, b"".join(sent for sent, _ in cases))
    await bench.settle()
    assert [cmd.status.sc for cmd in bench.cmds.take()] == [status for _, status in cases]
    assert bench.fetched.take() == [{"tag": 4, "result": bench.fabric.FETCH_CORRUPT}]
    assert await bench.regs.read("data_digest_errors") == 3
    assert await bench.faults() == []


@scenario
async def a_malformed_pdu_ends_only_its_connection(dut):
    bench = await Bench.create(dut)
    await bench.open(99)
    others = await bench.fetch(99, 99, 5, 64)
    word = bytes(4)
    # Each has its status, its field, and the length of its quote.
    cases = [
        (lambda _: capsule(0, pdu_type=0x0A), INVALID_FIELD, 0, 72),
        (lambda _: capsule(0, pdu_type=pdus.C2H_DATA, hlen=21), INVALID_FIELD, 0, 21),
        (lambda _: pdu(0, random.randbytes(120), plen=8), SEQUENCE_ERROR, 0, 72),
        (lambda _: capsule(0, pdu_flags=0), INVALID_FIELD, 1, 72),
        (lambda _: capsule(0, word, pdu_flags=1), INVALID_FIELD, 1, 72),
        (lambda _: capsule(0, bytes(5), pdu_flags=1, hlen=73, pdo=0), INVALID_FIELD, 1, 72),
        (lambda _: capsule(0, hlen=24), INVALID_FIELD, 2, 24),
        (lambda _: capsule(0, hlen=0), INVALID_FIELD, 2, 8),
        (lambda _: capsule(0, hlen=77), INVALID_FIELD, 2, 8),
        (lambda _: capsule(0, word, pdo=80), INVALID_FIELD, 3, 72),
        (lambda _: capsule(0, bytes(5), pdo=80), INVALID_FIELD, 3, 72),
        (lambda _: capsule(0, plen=8), INVALID_FIELD, 4, 72),
        (lambda _: capsule(0, bytes(5)), INVALID_FIELD, 4, 72),
        (lambda r2t: h2c(r2t, 0, b""), INVALID_FIELD, 4, 24),
        (lambda _: capsule(0, bytes(4100)), LIMIT_EXCEEDED, 0, 72),
        (lambda _: capsule(0, word, plen=2**31 + 84), LIMIT_EXCEEDED, 0, 72),
        (lambda _: pdu(H2C_DATA, bytes(16), word, BOTH, plen=2**17 + 36), LIMIT_EXCEEDED, 0, 24),
        (lambda _: flip(capsule(0), 30), HEADER_DIGEST, None, 72),
        (lambda _: flip(capsule(0, word), 75), HEADER_DIGEST, None, 72),
        (lambda r2t: flip(h2c(r2t, 0, bytes(64)), 25), HEADER_DIGEST, None, 24),
        (lambda r2t: flip(h2c(r2t, 0, bytes(64)), 11), HEADER_DIGEST, None, 24),
        (lambda r2t: h2c(r2t, 0, word, cid=6), INVALID_FIELD, 8, 24),
        (lambda r2t: h2c(r2t, 0, word, cid=6, length=8), INVALID_FIELD, 8, 24),
        (lambda r2t: h2c(flip(r2t, 11), 0, word), INVALID_FIELD, 10, 24),
        (lambda _: h2c(others, 0, word), INVALID_FIELD, 10, 24),
        (lambda r2t: h2c(r2t, 0, word, length=8), INVALID_FIELD, 16, 24),
        (lambda r2t: h2c(r2t, 60, word), SEQUENCE_ERROR, 0, 24),
        (lambda r2t: h2c(r2t, 64, word), OUT_OF_RANGE, 0, 24),
        (lambda r2t: h2c(r2t, 2**18, word), OUT_OF_RANGE, 0, 24),
        (lambda r2t: h2c(r2t, 2**18 - 4, bytes(8)), OUT_OF_RANGE, 0, 24),
        (lambda r2t: h2c(r2t, 0, bytes(68)), OUT_OF_RANGE, 0, 24),
        (lambda _: term_req(0), 0, 0, 24),
        (lambda _: term_req(24), 0, 0, 48),
        (lambda _: term_req(128), 0, 0, 72),
        (lambda _: term_req(129), 0, 0, 8),
        (lambda _: term_req(0, plen=23), 0, 0, 8),
        (lambda _: term_req(0, plen=256 + 24), 0, 0, 8),
    ]
    # One sweep for the broken fetches serves every case.
    r2ts = []
    for conn in range(len(cases)):
        await bench.open(conn)
        r2ts.append(await bench.fetch(conn, conn, 5, 64))
    bad = [make(r2t) for (make, *_), r2t in zip(cases, r2ts, strict=True)]
    for conn, r2t in enumerate(r2ts):
        bench.deliver(conn, bad[conn] + h2c(r2t, 0, bytes(64)) + capsule(1, word))
    bench.deliver(99, h2c(others, 0, b"\xaa" * 64))
    await bench.settle()

    assert await bench.faults() == [
        (conn, fes, bad[conn][quoted:][:4] if fei is None else fei, bad[conn][:quoted])
        for conn, (_, fes, fei, quoted) in enumerate(cases)
    ]
    assert {each.tag: each.result for each in bench.fetched.take()} == {
        99: bench.fabric.FETCH_OK,
        **dict.fromkeys(range(len(cases)), bench.fabric.FETCH_BROKEN),
    }
    assert list(bench.to_ssd) == [99]
    returned = bench.cmds.take()
    assert all(cmd.discard and cmd.has_slot for cmd in returned)
    assert [cmd.tag for cmd in returned] == list(range(1000, bench.slots[0][0]))


@scenario
async def a_header_at_fault_is_kept_whole_wherever_it_is_cut(dut):
    bench = await Bench.create(dut)
    streams, expected = {}, []
    for conn in range(0, 24, 3):
        wrong, damaged = capsule(conn, pdu_flags=0), flip(capsule(conn), 72)
        streams |= {conn: wrong[:72], conn + 1: damaged + capsule(0), conn + 2: term_req(24)}
        expected += [
            (conn, INVALID_FIELD, 1, wrong[:72]),
            (conn + 1, HEADER_DIGEST, damaged[72:], damaged[:72]),
            (conn + 2, 0, 0, streams[conn + 2]),
        ]
    for conn in *streams, 99:
        await bench.open(conn)
    bench.interleave(streams, 5)
    await bench.settle()
    # Commands wait in the RAM that the headers are read from.
    bench.deliver(99, b"".join(map(capsule, range(300))))
    assert sorted(await bench.faults()) == expected
    await bench.settle()
    assert commands(bench) == [(99, cid, 0, b"") for cid in range(300)]

    await bench.open(0)
    bench.deliver(0, wrong)
    await bench.settle()
    assert await bench.faults() == [(0, INVALID_FIELD, 1, wrong[:72])]


@scenario
@cocotb.parametrize(first=[32, 64])
async def data_after_the_last_pdu_is_out_of_sequence(dut, first):
    bench = await Bench.create(dut)
    await bench.open(1)
    r2t = await bench.fetch(1, 4, 9, 64)
    late = h2c(r2t, 32, bytes(32))
    bench.deliver(1, h2c(r2t, 0, bytes(first), flags=pdus.LAST) + late)
    await bench.settle()
    assert await bench.faults() == [(1, SEQUENCE_ERROR, 0, late[:24])]


@scenario
async def a_dead_connections_bytes_hold_up_others_for_a_cycle_a_beat(dut):
    bench = await Bench.create(dut)
    for conn in 1, 2:
        await bench.open(conn)
    bench.deliver(1, capsule(1)[:7])  # The parser wants one more byte.
    bench.deliver(1, b"", closed=1)
    bench.deliver(1, bytes(9000))
    bench.deliver(2, capsule(2))
    await ClockCycles(dut.clk_i, 400)
    assert [cmd.conn for cmd in bench.cmds.take()] == [2]


@scenario
async def closing_returns_the_slot_and_the_fetches(dut):
    bench = await Bench.create(dut)
    await bench.open(2)
    await bench.fetch(2, 30, 1, 4096)
    bench.deliver(2, capsule(0, bytes(512))[:200])
    bench.deliver(2, b"", closed=1)
    bench.deliver(2, b"", closed=1)
    await bench.settle()
    await bench.fetch(2, 31, 2, 4096)
    assert [(cmd.tag, cmd.discard) for cmd in bench.cmds.take()] == [(1000, 1)]
    assert bench.fetched.take() == [
        {"tag": tag, "result": bench.fabric.FETCH_BROKEN} for tag in (30, 31)
    ]

    await bench.open(2, io=False)
    data = random.randbytes(8192)
    bench.deliver(2, capsule(8, data))
    await bench.settle()
    assert commands(bench) == [(2, 8, 0, data)]


@scenario
@cocotb.parametrize(cause=["exhausted", "held"])
async def in_capsule_data_without_room_is_refused_then_resumed(dut, cause):
    bench = await Bench.create(dut)
    await bench.open(1)
    await bench.open(2)
    if cause == "held":
        bench.holds.send(conn=1, hold=1)
    else:
        bench.slots[0].clear()
    await bench.settle()
    data = random.randbytes(512)
    stream = capsule(1) + capsule(2, data) + capsule(3)
    bench.deliver(1, stream[:300])
    bench.deliver(1, stream[300:], fin=1)
    bench.deliver(2, capsule(9))
    await ClockCycles(dut.clk_i, 600)
    refusal, other = bench.receipts.take()
    assert (refusal.bytes, refusal.refused, other.conn) == (76 + 8, 1, 2)
    assert [cmd.sqe.cid for cmd in bench.cmds.take()] == [1, 9]

    bench.holds.send(conn=1, hold=0)
    bench.slots[0].append(5)
    await bench.settle()
    assert [(each.conn, each.reopen) for each in bench.receipts.take()] == [(1, 1)]
    bench.deliver(1, stream[refusal.bytes :], resume=1, fin=1)
    await bench.settle()
    assert commands(bench) == [(1, 2, 0, data), (1, 3, 0, b"")]
    assert [(each.bytes, each.fin) for each in bench.receipts.take()] == [(len(stream) - 84, 1)]


def receipts(bench, *fields):
    return [tuple(each[name] for name in fields) for each in bench.receipts.take()]


@scenario
@cocotb.parametrize(size=[0, 512])
async def a_command_without_an_entry_is_refused_then_taken_once(dut, size):
    bench = await Bench.create(dut)
    await bench.open(1)
    await bench.open(2)
    bench.entries.set_plenty(False)
    bench.entries.allowed[1] = 1
    data = random.randbytes(size)
    stream = capsule(1) + capsule(2, data) + capsule(3)
    bench.deliver(1, stream[:100])
    bench.deliver(1, stream[100:])
    bench.deliver(2, capsule(9))
    await ClockCycles(dut.clk_i, 600)
    assert receipts(bench, "conn", "bytes", "refused") == [(1, 76 + 8, 1), (2, 76, 0)]
    assert [cmd.sqe.cid for cmd in bench.cmds.take()] == [1, 9]
    assert bench.slots[0][0] == 1000, "it holds a slot while it waits"

    del bench.entries.allowed[1]
    await bench.settle()
    assert receipts(bench, "conn", "reopen") == [(1, 1)]
    bench.deliver(1, stream[84:], resume=1)
    await bench.settle()
    assert commands(bench) == [(1, 2, 0, data), (1, 3, 0, b"")]
    assert (bench.entries.granted, bench.entries.denied) == ({1: 3, 2: 1}, {1: 1})


@scenario
async def a_pause_lasts_until_it_is_lifted_but_lets_a_slot_fill(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    bench.entries.set_plenty(False)
    bench.entries.paused.add(1)
    data = random.randbytes(512)
    stream = capsule(2, data)
    for part in capsule(1), stream[:200], stream[200:]:
        bench.deliver(1, part)
    await ClockCycles(dut.clk_i, 600)
    assert receipts(bench, "pause", "refused") == [(1, 0), (0, 0), (1, 0)]
    bench.entries.paused.clear()
    await bench.settle()
    assert receipts(bench, "pause", "reopen") == [(0, 1)]
    assert commands(bench) == [(1, 1, 0, b""), (1, 2, 0, data)]


@scenario
async def the_next_user_of_a_number_inherits_no_pause_and_no_entry(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    bench.entries.set_plenty(False)
    bench.entries.paused.add(1)
    bench.slots[0].clear()
    bench.deliver(1, capsule(1, bytes(512)))
    bench.deliver(1, b"", closed=1)
    await bench.settle()
    assert receipts(bench, "closed") == [(0,), (1,)]
    await bench.open(1)
    bench.entries.paused.clear()
    bench.deliver(1, capsule(2)[:4])
    bench.deliver(1, capsule(2)[4:])
    await bench.settle()
    assert receipts(bench, "pause", "refused") == [(0, 0)] * 2
    assert commands(bench) == [(1, 2, 0, b"")]
    assert bench.entries.granted == {1: 2}


@scenario
async def commands_survive_while_plenty_comes_and_goes(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    bench.entries.waver()
    sent = [(1, cid, 0, random.randbytes(random.choice([0, 8]))) for cid in range(60)]
    bench.interleave({1: b"".join(capsule(cid, data) for _, cid, _, data in sent)}, 200)
    await bench.settle()
    assert commands(bench) == sent
    assert 0 < bench.entries.granted[1] < 60


@scenario
async def credit_becomes_a_window_for_writes_as_long_as_the_latest(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    for length, slots, holds_none, window in (
        (4096, 96, 0, 96 * 4096),
        (512, 40, 0, 40 * 512),
        (1536, 3, 0, 3 * 1024),
        (2048, 0, 0, 0),
        (2048, 0, 1, 9216),  # One full segment.
        (4096, 5, 1, 5 * 4096),
    ):
        bench.deliver(1, capsule(1, bytes(length)) + capsule(2))
        await bench.settle()
        bench.credits.send(conn=1, limited=1, holds_none=holds_none, slots=slots)
        bench.credits.send(conn=2, limited=0)
        await bench.settle()
        capped, free = bench.caps.take()
        assert (capped.conn, capped.capped, capped.units * 512) == (1, 1, window)
        assert (free.conn, free.capped) == (2, 0)


@scenario
async def a_connect_leaves_one_segment_of_window_until_the_first_write(dut):
    bench = await Bench.create(dut)
    await bench.open(1)
    for opcode, window in ((0x7F, 9216), (1, 96 * 1024)):
        entry = sqe(1, 1024, IN_CAPSULE, opcode=opcode)
        bench.deliver(1, pdu(CAPSULE_CMD, entry, bytes(1024), BOTH))
        await bench.settle()
        bench.credits.send(conn=1, limited=1, holds_none=1, slots=96)
        await bench.settle()
        assert [cap.units * 512 for cap in bench.caps.take()] == [window]


@scenario
async def a_forecast_is_the_sum_of_a_pull_that_is_one_summed_message(dut):
    bench = await Bench.create(dut)
    forecasts = Monitor(dut, "tx_chunk", package("bridge_pkg").forecast_t, data=dut.forecast_o)
    await bench.open(1, (True, False))
    await bench.open(2, (False, False), success=True)
    await bench.open(3, BOTH)

    async def is_foretold(conn, size, rows=None, short_by=0):
        data = random.randbytes(size)
        summed = {"rows": size // BEAT if rows is None else rows, "sum": word_sum(data)}
        dut.data_sum_i.value = bench.buffer.payload_sum_t.pack(summed)
        if size:
            length = await bench.send(conn, 5, pdus.cqe(9), data)
        else:
            length = await bench.queue(bench.fabric.OP_RESPOND, conn, 5, pdus.cqe(9))
        sent = await bench.pull(conn, ("NEXT", length - short_by))
        found = [(each.bytes, each.sum % 0xFFFF) for each in forecasts.take() if each.valid]
        assert found in ([], [(len(sent), word_sum(sent))])
        if short_by:
            await bench.pull(conn, ("NEXT", short_by))
        await bench.pull(conn, ("ACKED", length))
        return bool(found)

    for conn, size in itertools.product((1, 2), (0, 64, 512, 4096, 8192)):
        assert await is_foretold(conn, size)
    assert not await is_foretold(3, 4096)
    assert not await is_foretold(1, 100)
    assert not await is_foretold(1, 8192 + BEAT)
    assert not await is_foretold(1, 4096, rows=0)
    assert not await is_foretold(1, 4096, rows=65)
    assert not await is_foretold(1, 4096, short_by=4)
