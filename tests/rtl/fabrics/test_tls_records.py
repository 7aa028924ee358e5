"""NVMe/TCP in TLS records, against `cryptography`'s AES-GCM."""

import random
from itertools import pairwise

import cocotb
import pdus
import pytest
import tls_bench as tls
from cocotb.triggers import ClockCycles
from test_nvme_tcp import BOTH, DIGESTS, capsule, commands, flip, h2c
from tls_bench import TlsBench

from cocotb_runner import run
from fuzzing import ROUNDS, fuzz_run, lasting
from support import fuzz

HARNESS = {"top": "nvme_tcp_harness", "sources": ["nvme_tcp_harness.sv"]}
scenario = cocotb.test(timeout_time=2, timeout_unit="ms")


@pytest.mark.parametrize("build", ["tls", pytest.param("tls-4", marks=pytest.mark.soak)])
def test_tls(build):
    run(tests=__file__, build=build, env=lasting(2), **HARNESS)


@pytest.mark.soak
def test_tls_fuzz():
    run(tests=__file__, build="tls", only="damaged_records", env=lasting(60), **HARNESS)


def random_pulls(size):
    cuts = sorted({0, size, *random.choices(range(size), k=3)})
    return [("NEXT", end - start) for start, end in pairwise(cuts)]


async def closes_cleanly(bench, conns, free_pages):
    for conn in conns:
        bench.close(conn)
    await bench.all_taken()
    assert await bench.tls.read("free_pages") == free_pages


@scenario
async def replies_are_sealed_at_every_size_and_option(dut):
    bench = await TlsBench.create(dut)
    for conn, digests in enumerate(DIGESTS):
        await bench.open_sealed(conn, (16, 32)[conn % 2], digests=digests)
        for size in [*range(4, 72, 4), 8192, 16388] if digests == BOTH else [20, 8196]:
            data = random.randbytes(size)
            total = await bench.send(conn, 5, pdus.cqe(size % 999), data)
            sent = await bench.pull(conn, *random_pulls(total), ("ACKED", total))
            assert bench.to_host[conn].open(sent) == pdus.read_reply(size % 999, data, digests)
            assert bench.released.take() == [5]


@scenario
async def a_resend_from_any_byte_is_the_same(dut):
    bench = await TlsBench.create(dut)
    await bench.open_sealed(7)
    datas = [random.randbytes(size) for size in (68, 8, 4)]
    total = sum([await bench.send(7, i, pdus.cqe(i), data) for i, data in enumerate(datas)])
    sent = await bench.pull(7, *[("NEXT", 1)] * total)
    replies = [pdus.read_reply(i, data, BOTH) for i, data in enumerate(datas)]
    assert bench.to_host[7].open(sent) == b"".join(replies)
    for acked in range(total):
        size = random.randint(1, total - acked)
        again = await bench.pull(7, (random.choice(["HEAD", "RESTART"]), size), ("ACKED", 1))
        assert again == sent[acked : acked + size]


@scenario
async def sealed_and_plain_replies_keep_their_order(dut):
    bench = await TlsBench.create(dut)
    await bench.open_sealed(0)
    await bench.open_sealed(1)
    await bench.open_plain(1)
    await bench.open_sealed(2)
    wanted, pulls = dict.fromkeys(range(3), b""), []
    for tag in range(30):
        conn, data = random.randrange(3), random.randbytes(4 * random.randint(1, 100))
        wanted[conn] += pdus.read_reply(tag, data, BOTH)
        total = await bench.send(conn, tag, pdus.cqe(tag), data)
        pulls += [(conn, size) for _, size in random_pulls(total)]
    for conn, size in pulls:
        bench.pulls.send(conn=conn, kind=bench.stream.PULL_NEXT, bytes=size)
    sent, streams = await bench.pull(0), dict.fromkeys(range(3), b"")
    for conn, size in pulls:
        streams[conn], sent = streams[conn] + sent[:size], sent[size:]
    assert streams[1] == wanted[1]
    assert [bench.to_host[conn].open(streams[conn]) for conn in (0, 2)] == [wanted[0], wanted[2]]


@scenario
async def records_and_pdus_are_cut_anywhere_beside_plain_connections(dut):
    bench = await TlsBench.create(dut)
    free, expected = await bench.tls.read("free_pages"), []
    for conn in range(6):
        await (bench.open_sealed if conn % 3 else bench.open_plain)(conn)
    bench.segment_bytes = 300
    for conn, longest in enumerate([0, 3, 70, 0, 1100, tls.LONGEST]):
        sizes = (0, 4, 60) if longest == 3 else (0, 4, 0, 60, 64, 4096, 0, 512)
        datas = [random.randbytes(size) for size in sizes]
        expected += [(conn, cid, 0, data) for cid, data in enumerate(datas)]
        stream = b"".join(capsule(cid, data) for cid, data in enumerate(datas))
        if longest:
            stream = bench.from_host[conn].record(b"") + bench.from_host[conn].records(
                stream, longest
            )
        bench.transmit(conn, stream)
    await bench.all_taken()
    assert sorted(commands(bench)) == expected
    assert await bench.tls_faults() == await bench.faults() == []
    await closes_cleanly(bench, range(6), free)


@scenario
async def records_at_the_edges_of_pages_are_whole(dut):
    bench = await TlsBench.create(dut)
    await bench.open_sealed(3)
    sizes = [958, 959, 960, 961, 1982, 1983, 1984, tls.LONGEST - 1, tls.LONGEST]
    data = random.randbytes(44032)
    r2t = bench.to_host[3].open(await bench.fetch(3, 9, 1, len(data)))
    stream = h2c(r2t, 0, data)
    for size in [*sizes, tls.LONGEST]:
        bench.transmit(3, bench.from_host[3].record(stream[:size]))
        stream = stream[size:]
    await bench.all_taken()
    assert [each.result for each in bench.fetched.take()] == [bench.fabric.FETCH_OK]
    assert bench.to_ssd[9][: len(data)] == data


@scenario
async def what_the_parser_refuses_is_kept_and_given_again(dut):
    bench = await TlsBench.create(dut)
    await bench.open_sealed(1)
    await bench.open_sealed(2)
    bench.entries.set_plenty(False)
    bench.entries.allowed[1] = 3
    datas = [random.randbytes(4 * random.randrange(80)) for _ in range(12)]
    stream = b"".join(capsule(cid, data) for cid, data in enumerate(datas))
    for conn in 1, 2:
        bench.transmit(conn, bench.from_host[conn].records(stream, 1500))
    cmds = await bench.cmds.recv_many(15)
    await ClockCycles(dut.clk_i, 500)
    assert [cmd.conn for cmd in cmds].count(1) == 3 and not bench.cmds.take()
    for _ in range(9):
        bench.entries.allowed[1] = 1
        cmds.append(await bench.cmds.recv())
    del bench.entries.allowed[1]
    await bench.all_taken()
    for conn in 1, 2:
        assert [bench.inline_data(cmd) for cmd in cmds if cmd.conn == conn] == datas
    assert await bench.tls.read("replays") > 1


@scenario
async def a_held_connection_leaves_room_in_the_store(dut):
    bench = await TlsBench.create(dut)
    free = await bench.tls.read("free_pages")
    await bench.open_sealed(1)
    await bench.open_sealed(2)
    bench.entries.set_plenty(False)
    bench.entries.allowed[1] = 0
    bench.transmit(1, b"".join(bench.from_host[1].record(capsule(cid)) for cid in range(600)))
    while not bench.heard["refused"]:
        await ClockCycles(dut.clk_i, 100)
    assert bench.heard["pause"] and await bench.tls.read("free_pages") >= free // 2
    bench.transmit(2, bench.from_host[2].record(capsule(5, bytes(4096))))
    assert (await bench.cmds.recv()).conn == 2
    del bench.entries.allowed[1]
    await bench.all_taken()
    assert [cmd.sqe.cid for cmd in bench.cmds.take()] == [*range(600)]
    await closes_cleanly(bench, (1, 2), free)


@scenario
async def two_tenants_cannot_fill_the_store_and_unfinished_records_expire(dut):
    bench = await TlsBench.create(dut)
    free, conns = await bench.tls.read("free_pages"), range(1, 61)
    await bench.tls.write("record_deadline_us", 100)
    await bench.open_sealed(0, 16, tenant=1023)
    for conn in conns:
        await bench.open_sealed(conn, 16, tenant=conn > 44)
    for conn in conns:
        bench.transmit(conn, tls.header(tls.LONGEST + 17) + bytes(30))
        await ClockCycles(dut.clk_i, 40)
    assert await bench.tls.read("free_pages") == free - (40 + 13) * 17
    bench.transmit(0, bench.from_host[0].record(capsule(5), padding=16000))
    assert (await bench.cmds.recv()).conn == 0
    for now in range(1, 5):
        assert now > 2 or await bench.tls_faults() == []
        dut.now_us_i.value = 51 * now
        await ClockCycles(dut.clk_i, 4000)
    assert await bench.tls_faults() == [(conn, tls.UNFINISHED) for conn in conns]
    assert await bench.tls.read("free_pages") == free


@scenario
async def a_number_is_clean_after_a_host_has_died_within_a_record(dut):
    bench = await TlsBench.create(dut)
    free = await bench.tls.read("free_pages")
    await bench.open_sealed(4)
    bench.transmit(4, bench.from_host[4].record(bytes(3000))[:2000])
    unacknowledged = await bench.send(4, 1, pdus.cqe(1), bytes(512))
    await bench.pull(4, ("NEXT", 100))
    await ClockCycles(dut.clk_i, 500)
    await closes_cleanly(bench, [4], free)
    await bench.pull(4, ("ACKED", unacknowledged))
    await bench.open_plain(4)
    bench.transmit(4, capsule(2, b"text"))
    await bench.all_taken()
    assert commands(bench) == [(4, 2, 0, b"text")]
    size = await bench.send(4, 2, pdus.cqe(2), b"text")
    assert await bench.pull(4, ("RESTART", size)) == pdus.read_reply(2, b"text", BOTH)


@scenario
async def a_record_is_not_overdue_while_its_window_is_shut(dut):
    bench = await TlsBench.create(dut)
    await bench.tls.write("record_deadline_us", 100)
    bench.entries.set_plenty(False)
    bench.entries.allowed[1] = 0
    for conn in 1, 2, 3:
        await bench.open_sealed(conn)
        bench.transmit(conn, bench.from_host[conn].record(capsule(0)))
    bench.credits.send(conn=2, limited=1, slots=0)
    await ClockCycles(dut.clk_i, 1000)
    records = {conn: bench.from_host[conn].record(capsule(1)) for conn in (1, 2, 3)}
    for conn, record in records.items():
        bench.transmit(conn, record[:40])
    for now in 0, 101, 202:
        dut.now_us_i.value = now
        await ClockCycles(dut.clk_i, 2000)
    assert await bench.tls_faults() == [(3, tls.UNFINISHED)]
    del bench.entries.allowed[1]
    bench.credits.send(conn=2, limited=0)
    bench.transmit(1, records[1][40:])
    await bench.all_taken()
    assert sorted(cmd.conn for cmd in bench.cmds.take()) == [1, 1, 2, 3]
    for now, faults in (253, []), (304, [(2, tls.UNFINISHED)]):
        dut.now_us_i.value = now
        await ClockCycles(dut.clk_i, 2000)
        assert await bench.tls_faults() == faults


@scenario
async def a_bad_record_ends_its_connection_alone(dut):
    bench = await TlsBench.create(dut)
    free, wanted = await bench.tls.read("free_pages"), capsule(2, b"data")

    def skipping(host):
        host.record(b"")
        return host.record(wanted)

    cases = [
        (tls.BAD_TAG, lambda host: flip(host.record(wanted), -1)),
        (tls.BAD_TAG, lambda host: flip(host.record(wanted), 5)),
        (tls.BAD_TAG, skipping),
        (tls.BAD_TAG, lambda _: tls.Direction(16).record(wanted)),
        (tls.BAD_HEADER, lambda _: wanted),
        (tls.BAD_HEADER, lambda _: tls.header(2, tls.ALERT) + b"\1\0"),
        (tls.BAD_HEADER, lambda _: tls.header(16) + bytes(16)),
        (tls.TOO_LONG, lambda _: tls.header(tls.LONGEST + 18)),
        (tls.ALERTED, lambda host: host.record(b"\1\0", tls.ALERT)),
        (tls.NOT_DATA, lambda host: host.record(wanted, tls.HANDSHAKE)),
        (tls.NOT_DATA, lambda host: host.record(b"", 0, 70)),
        (None, lambda _: b""),
    ]
    for conn, (_, make) in enumerate(cases):
        await bench.open_sealed(conn)
        host = bench.from_host[conn]
        bench.transmit(conn, host.record(capsule(1)))
        await bench.all_taken()
        bench.transmit(conn, make(host) + host.record(wanted))
    await bench.all_taken()
    *faulty, good = range(len(cases))
    assert await bench.tls_faults() == [(conn, cases[conn][0]) for conn in faulty]
    firsts = [(conn, 1, 0, b"") for conn in range(len(cases))]
    assert sorted(commands(bench)) == [*firsts, (good, 2, 0, b"data")]
    assert len(bench.to_ssd) == 1
    await closes_cleanly(bench, range(len(cases)), free)


@scenario
async def a_spent_key_is_reported_in_either_direction(dut):
    bench = await TlsBench.create(dut)
    await bench.tls.write("key_limit", bytes_log2=16)
    for _ in range(2):
        await bench.open_sealed(1)
        await bench.open_sealed(2)
        for size, faults in (15000, []), (2000, [(1, tls.KEY_SPENT), (2, tls.KEY_SPENT)]):
            for tag in range(4):
                await bench.pull(1, ("ACKED", await bench.send(1, tag, pdus.cqe(1), bytes(size))))
                bench.transmit(2, bench.from_host[2].record(b"", padding=size))
            await bench.all_taken()
            assert await bench.tls_faults() == faults
        await closes_cleanly(bench, (1, 2), await bench.tls.read("free_pages"))


@scenario
async def keys_cannot_be_read_back(dut):
    bench = await TlsBench.create(dut)
    for name, size in ("key", 32), ("iv", 12), ("hash_key", 16):
        await bench.tls.write_bytes(name, b"\xff" * size)
        assert await bench.tls.read_bytes(name, size) == bytes(size)


@fuzz_run
async def damaged_records(dut):
    """The commands of a damaged stream are a start of those that were sent."""
    bench = await TlsBench.create(dut)
    free, faults = await bench.tls.read("free_pages"), 0
    bench.entries.waver()
    bench.segment_bytes = 200
    for _ in range(ROUNDS):
        conns, datas = random.sample(range(32), 12), [random.randbytes(n) for n in (0, 68, 1100, 4)]
        for conn in conns:
            await bench.open_sealed(conn)
        for conn in conns:
            sent = [bench.from_host[conn].records(capsule(*each), 900) for each in enumerate(datas)]
            if conn != conns[0]:
                sent = fuzz.one_damaged(sent, random, random.choice((5, 24, 200)))
            bench.transmit(conn, b"".join(sent))
        await bench.all_taken()
        await closes_cleanly(bench, conns, free)
        at_fault = [conn for conn, _ in await bench.tls_faults()]
        assert len(set(at_fault)) == len(at_fault) and set(at_fault) <= set(conns[1:])
        assert await bench.faults() == []
        faults += len(at_fault)
        cmds = bench.cmds.take()
        for conn in conns:
            got = [
                bench.inline_data(each) for each in cmds if each.conn == conn and not each.discard
            ]
            assert got == datas[: len(got) if conn != conns[0] else None]
        bench.slots[0].extend(cmd.tag for cmd in cmds if cmd.has_slot)
    assert faults > ROUNDS
