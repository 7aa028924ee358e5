"""How an iWARP connection ends: by a peer's error or by closing, and with nothing left held."""

import random
from dataclasses import replace
from enum import IntEnum

import fpdus
from cocotb.triggers import ClockCycles
from fpdus import Segment
from iwarp_bench import Bench, capsule, run_on_harness, scenario, with_and_without_crc

Cause = IntEnum(
    "Cause",
    "CRC RUNT DDP_VERSION RDMAP_VERSION OPCODE STAG BOUNDS QN MSN MO TOO_LONG TOO_SHORT "
    "READ_REQUEST INVALIDATE TERMINATED",
)
READ_BYTES, PAGE = 128, 4096
BYSTANDER = 999  # A connection, and the tag of its Read.


def test_iwarp_endings():
    run_on_harness(__file__)


class Victim:
    """A connection with two Reads outstanding, a third waiting, and one command delivered."""

    @classmethod
    async def create(cls, bench, conn, crc):
        self = cls()
        self.peer = await bench.open(conn, crc, depth=2)
        self.tags = range(3 * conn, 3 * conn + 3)
        for tag in self.tags:
            bench.order_fetch(self.peer, tag, READ_BYTES)
        self.oldest, self.second = await bench.messages(self.peer)
        self.command = capsule()
        bench.tell(self.peer, *self.peer.send(self.command))
        return self

    def send(self, length=64, **changes):
        return replace(Segment(fpdus.SEND, random.randbytes(length), msn=2), **changes)

    def response(self, length=READ_BYTES, **changes):
        return replace(*self.peer.respond(self.oldest, random.randbytes(length)), **changes)


def wrong_headers(strangers_sink):
    """Give causes, each with what makes a victim's segments. Only the last of those is wrong."""
    read_request = {"opcode": fpdus.READ_REQUEST, "qn": fpdus.READ_QUEUE, "msn": 1}
    terminate = {"opcode": fpdus.TERMINATE, "qn": fpdus.TERMINATE_QUEUE, "msn": 1}

    def send(length=64, **changes):
        return lambda victim: [victim.send(length, **changes)]

    def response(length=READ_BYTES, **changes):
        return lambda victim: [victim.response(length, **changes)]

    def after(first, second):
        return lambda victim: first(victim) + second(victim)

    half_send, half_response = send(100, last=False), response(64, last=False)
    table = {
        Cause.DDP_VERSION: [send(ddp_version=0), send(ddp_version=3), response(ddp_version=2)],
        Cause.RDMAP_VERSION: [send(200, rdmap_version=3), response(rdmap_version=2)],
        Cause.OPCODE: [
            *(send(opcode=opcode) for opcode in (fpdus.WRITE, fpdus.READ_RESPONSE, 8, 11, 15)),
            *(response(opcode=each) for each in (fpdus.SEND, fpdus.READ_REQUEST, 7, 8, 10)),
        ],
        Cause.STAG: [
            response(opcode=fpdus.WRITE),
            response(1, opcode=fpdus.WRITE, stag=0),
            response(stag=strangers_sink),
            lambda victim: [victim.response(stag=victim.second.sink)],
            lambda victim: [victim.response(stag=victim.oldest.sink ^ 1 << 31)],
            lambda victim: [victim.response(stag=victim.oldest.sink ^ 1 << 16)],
            after(half_response, response(64, offset=64, stag=strangers_sink)),
        ],
        Cause.BOUNDS: [
            response(READ_BYTES - 4, offset=4),
            *(response(offset=1 << bit) for bit in (17, 18, 32, 63)),
            response(READ_BYTES + 1),
            response(READ_BYTES + PAGE, last=False),
            response(READ_BYTES - 1),
            response(0),
            after(half_response, response(63, offset=65)),
            after(half_response, response(65, offset=63)),
            after(half_response, response(65, offset=64)),
        ],
        Cause.QN: [send(qn=qn) for qn in (1, 2, 3, 1 << 8, 1 << 31)],
        Cause.MSN: [
            *(send(msn=msn) for msn in (0, 1, 3, 2 + (1 << 16), 2 + (1 << 31))),
            after(half_send, send(offset=100, msn=3)),
        ],
        Cause.MO: [
            *(send(offset=offset) for offset in (1, 64, 1 << 14, 1 << 31)),
            *(after(half_send, send(offset=offset)) for offset in (0, 99, 101)),
        ],
        Cause.TOO_LONG: [
            send(64 + PAGE + 1),
            send((1 << 14) + 64),
            after(half_send, send(PAGE - 35, offset=100, last=False)),
        ],
        Cause.TOO_SHORT: [send(0), send(63), after(send(30, last=False), send(33, offset=30))],
        Cause.READ_REQUEST: [send(fpdus.READ_BODY.size, **read_request)],
        Cause.INVALIDATE: [
            send(opcode=fpdus.SEND_INVALIDATE, stag=strangers_sink),
            send(200, opcode=fpdus.SEND_SOLICITED_INVALIDATE),
        ],
        Cause.TERMINATED: [send(4, **terminate), after(half_send, send(52, **terminate))],
    }
    return [(cause, make) for cause, makers in table.items() for make in makers]


def flip(fpdu, at):
    changed = bytearray(fpdu)
    changed[at] ^= 1 << random.randrange(8)
    return bytes(changed)


async def check_endings(dut, crc, make_cases):
    """Give each case a victim, and check its fault, what it wrote and what it gives back.

    A case is a cause, and a function from a victim to its stream and the start of its fault_header.
    """
    bench = await Bench.create(dut)
    bystander, data = await bench.open(BYSTANDER, crc), random.randbytes(READ_BYTES)
    read = await bench.fetch(bystander, BYSTANDER, READ_BYTES)
    first, last = bystander.respond(read, data, [64])
    bench.tell(bystander, first)
    cases = make_cases(read.sink)
    victims, streams, headers = [], {}, {}
    for conn, (_, make) in enumerate(cases):
        victims.append(victim := await Victim.create(bench, conn, crc))
        stream, headers[conn] = make(victim)
        # What would have been right, and then a second error.
        later = victim.send(), victim.response(), victim.send(msn=3), victim.send(qn=9)
        streams[conn] = stream + victim.peer.frame(*later)
    bench.interleave(streams, 500)
    bench.tell(bystander, last)
    await bench.settle()

    assert dut.irq_o.value
    faults = sorted(await bench.faults())
    assert [(conn, Cause(cause), got[: len(headers[conn])]) for conn, cause, got in faults] == [
        (conn, cause, headers[conn]) for conn, (cause, _) in enumerate(cases)
    ]
    assert not dut.irq_o.value
    assert await bench.regs.read("crc_errors") == sum(cause == Cause.CRC for cause, _ in cases)

    await bench.close(*(victim.peer for victim in victims))
    assert await bench.faults() == []
    broken = [(tag, "BROKEN") for victim in victims for tag in victim.tags]
    assert sorted(bench.results()) == [*broken, (BYSTANDER, "OK")]
    cmds, slots = bench.cmds.take(), range(1000, bench.slots[0][0])
    assert [bench.message_of(cmd) for cmd in cmds if not cmd.discard] == [
        victim.command for victim in victims
    ]
    assert sorted((cmd.tag, cmd.has_slot) for cmd in cmds if cmd.discard) == [
        (tag, 1) for tag in slots
    ]
    assert bench.holds_only(BYSTANDER, data)
    room = dict.fromkeys([BYSTANDER, *(victim.tags[0] for victim in victims)], READ_BYTES)
    room |= dict.fromkeys(slots, PAGE)
    assert [tag for tag, pages in bench.to_ssd.items() if any(pages[room.get(tag, 0) :])] == []


@scenario
@with_and_without_crc
async def a_wrong_header_ends_only_its_connection(dut, crc):
    def case(make):
        def stream_and_header(victim):
            *_, wrong = segments = make(victim)
            control = 4 * (wrong.opcode == fpdus.TERMINATE and not wrong.tagged)
            header = victim.peer.frame(wrong)[: 2 + len(wrong.header) + control]
            return victim.peer.frame(*segments), header

        return stream_and_header

    await check_endings(dut, crc, lambda sink: [(c, case(make)) for c, make in wrong_headers(sink)])


@scenario
async def a_wrong_header_is_not_hurried_in_behind_a_good_send(dut):
    """Only well into a delivery is a spare slot on offer, which admits a Send at once."""
    bench = await Bench.create(dut)
    bench.rx_chunks.stall = 0
    cases = [
        (Cause.DDP_VERSION, {"ddp_version": 3}),
        (Cause.RDMAP_VERSION, {"rdmap_version": 3}),
        (Cause.INVALIDATE, {"opcode": fpdus.SEND_INVALIDATE}),
        (Cause.QN, {"qn": 1 << 31}),
        (Cause.MSN, {"msn": 1}),
        (Cause.MO, {"offset": 1 << 31}),
        (Cause.TOO_LONG, {"payload": capsule(PAGE + 1)}),
        (Cause.TOO_SHORT, {"payload": bytes(63)}),
    ] * 4
    peers, good = [await bench.open(conn, crc=False) for conn in range(len(cases))], capsule(100)
    for peer, (_, changes) in zip(peers, cases, strict=True):
        bench.tell(peer, *peer.send(good), replace(*peer.send(good), **changes))
    await bench.close(*peers)
    faults = [(conn, cause) for conn, cause, _ in await bench.faults()]
    assert faults == [(conn, cause) for conn, (cause, _) in enumerate(cases)]
    cmds = bench.cmds.take()
    assert [bench.message_of(cmd) for cmd in cmds if not cmd.discard] == [good] * len(peers)
    assert sorted(cmd.tag for cmd in cmds) == list(range(1000, bench.slots[0][0]))


@scenario
async def a_wrong_crc_wins_over_a_wrong_header(dut):
    def case(make):
        return lambda victim: (flip(victim.peer.frame(*make(victim)), -1), b"")

    def cases(sink):
        return [(Cause.CRC, case(make)) for make in dict(wrong_headers(sink)).values()]

    await check_endings(dut, True, cases)


@scenario
async def the_crc_covers_header_payload_and_padding(dut):
    def case(make, at):
        return Cause.CRC, lambda victim: (flip(victim.peer.frame(make(victim)), at), b"")

    def cases(_):
        return [
            *(case(Victim.send, at) for at in (3, 4, 11, 15, 19, 20, 83, -4, -3, -2, -1)),
            *(case(lambda victim: victim.send(201), at) for at in (84, -8, -7, -6, -5)),
            *(case(Victim.response, at) for at in (2, 7, 15, 16, -5, -1)),
            case(lambda victim: victim.response(0, opcode=fpdus.WRITE), 9),
        ]

    await check_endings(dut, True, cases)


@scenario
@with_and_without_crc
async def an_fpdu_shorter_than_its_header_is_a_runt_whatever_its_crc(dut, crc):
    def case(make, length):
        def stream_and_header(victim):
            fpdu = victim.peer.frame(bytes(make(victim))[:length])
            return flip(fpdu, -1) if length % 2 else fpdu, fpdu[:4]

        return Cause.RUNT, stream_and_header

    untagged = [case(Victim.send, length) for length in (0, 1, 2, 13, 14, 17)]
    tagged = [case(Victim.response, length) for length in (1, 2, 10, 13)]
    await check_endings(dut, crc, lambda _: untagged + tagged)


@scenario
@with_and_without_crc
async def a_send_with_invalidate_is_a_command_and_ends_only_the_read_that_it_names(dut, crc):
    bench = await Bench.create(dut)
    unbegun, midway, later, answered, thief, robbed = victims = [
        await Victim.create(bench, conn, crc) for conn in range(6)
    ]
    data = random.randbytes(READ_BYTES)

    def halves(victim, read):
        return victim.peer.respond(read, data, [60])

    def invalidate(victim, stag, opcode=fpdus.SEND_INVALIDATE):
        return [replace(each, stag=stag) for each in victim.peer.send(victim.command, [7], opcode)]

    first, rest = halves(midway, midway.oldest)
    bench.tell(midway.peer, first, *invalidate(midway, midway.oldest.sink), rest)
    revoked = invalidate(unbegun, unbegun.oldest.sink, fpdus.SEND_SOLICITED_INVALIDATE)
    bench.tell(unbegun.peer, *revoked, *halves(unbegun, unbegun.oldest))
    first, rest = halves(later, later.oldest)
    bench.tell(later.peer, first, *invalidate(later, later.second.sink), rest)
    bench.tell(later.peer, *halves(later, later.second))
    bench.tell(answered.peer, *halves(answered, answered.oldest))
    bench.tell(answered.peer, *invalidate(answered, answered.oldest.sink))
    bench.tell(answered.peer, *halves(answered, answered.second))
    # Its own connection's number, with the tag of the other's Read.
    stolen = thief.oldest.sink + (robbed.tags[0] - thief.tags[0] << 8)
    bench.tell(thief.peer, *invalidate(thief, stolen))
    bench.tell(robbed.peer, *halves(robbed, robbed.oldest))
    await bench.settle()

    faults = sorted((conn, cause) for conn, cause, _ in await bench.faults())
    assert faults == [(each.peer.conn, Cause.STAG) for each in (unbegun, midway, later)]
    assert bench.commands() == {x.peer.conn: [x.command] * (2 - (x is robbed)) for x in victims}
    whole = {tag for tag, result in bench.results() if result == "OK"}
    assert whole == {later.tags[0], *answered.tags[:2], robbed.tags[0]}

    await bench.messages(answered.peer)
    again = await bench.fetch(answered.peer, answered.tags[0], READ_BYTES)
    third = again._replace(sink=again.sink + (2 << 8))
    bench.tell(answered.peer, *halves(answered, third), *halves(answered, again))
    await bench.settle()
    assert bench.results() == [(answered.tags[2], "OK"), (answered.tags[0], "OK")]


@scenario
async def a_response_needs_an_outstanding_read(dut):
    bench = await Bench.create(dut)
    repeater, guesser, heir = [await bench.open(conn) for conn in range(3)]
    read, data = await bench.fetch(repeater, 5, 64), random.randbytes(64)
    bench.tell(repeater, *repeater.respond(read, data))
    await bench.fetch(heir, 6, 64)
    await bench.close(heir)
    heir = await bench.open(heir.conn)
    for peer in repeater, guesser, heir:
        bench.tell(peer, *peer.respond(read, random.randbytes(64)))
    await bench.settle()
    assert [fault[:2] for fault in await bench.faults()] == [(n, Cause.STAG) for n in range(3)]
    assert bench.results() == [(5, "OK"), (6, "BROKEN")]
    assert list(bench.to_ssd) == [5]
    assert bench.holds_only(5, data)


@scenario
async def the_limits_follow_the_options_of_the_connection(dut):
    bench = await Bench.create(dut)
    admin, spoke = await bench.open(0, io=False), await bench.open(1, spoke=True)
    bench.tell(admin, *admin.send(capsule(2 * PAGE + 1), [PAGE]))
    bench.tell(spoke, Segment(fpdus.SEND, capsule(), msn=1))
    await bench.close(admin, spoke)
    assert [fault[:2] for fault in await bench.faults()] == [(0, Cause.TOO_LONG), (1, Cause.MSN)]
    assert [(cmd.tag, cmd.discard) for cmd in bench.cmds.take()] == [(1900, 1)]
    assert not any(bench.to_ssd[1900][2 * PAGE :])


@scenario
async def a_connection_at_fault_still_sends_what_is_due(dut):
    bench = await Bench.create(dut)
    peer = await bench.open(1)
    expected = bench.order_reply(peer, 1, 2000)
    bench.tell(peer, *peer.send(b"short"))
    await bench.settle()
    assert [fault[:2] for fault in await bench.faults()] == [(1, Cause.TOO_SHORT)]
    expected += bench.order_reply(peer, 2)
    assert await bench.messages(peer) == expected
    assert bench.released.take() == [1, 2]


@scenario
async def no_fault_is_lost_while_the_daemon_is_away(dut):
    bench = await Bench.create(dut)
    peers = [await bench.open(conn) for conn in range(300)]
    for peer in peers[1:]:
        bench.tell(peer, *peer.send(b""))
    bench.tell(peers[0], *peers[0].send(message := capsule()))
    await bench.settle()
    assert bench.commands() == {0: [message]}
    assert [conn for conn, _, _ in await bench.faults()] == list(range(1, 300))


@scenario
@with_and_without_crc
async def closing_anywhere_returns_everything_and_the_number_starts_afresh(dut, crc):
    bench = await Bench.create(dut)
    # In each field of the FPDUs, which start at bytes 0, 124, 208 and 256 and end at 340.
    for cut in (0, 1, 19, 20, 50, 100, 122, 124, 130, 140, 170, 206, 208, 220, 240, 256, 280, 339):
        victim = await Victim.create(bench, 2, crc)
        peer, slot = victim.peer, bench.slots[0][0]
        sends = peer.send(capsule(60), [100])
        responses = peer.respond(victim.oldest, random.randbytes(READ_BYTES), [64])
        stream = peer.frame(sends[0], responses[0], replace(sends[1], last=False), responses[1])
        bench.deliver(2, stream[:cut])
        bench.order_reply(peer, 20, 64)
        await bench.close(peer, peer)
        bench.order_fetch(peer, 21, 64)
        assert await bench.due(peer) == 0
        command, *returned = bench.cmds.take()
        assert bench.message_of(command) == victim.command
        assert [(cmd.tag, cmd.has_slot, cmd.discard) for cmd in returned] == [
            (tag, 1, 1) for tag in range(slot, bench.slots[0][0])
        ]
        assert sorted(bench.results()) == [(tag, "BROKEN") for tag in (*victim.tags, 21)]
        assert bench.released.take() == [20]
    assert await bench.faults() == []


@scenario
async def many_closings_between_the_parts_of_a_payload_stop_nobody(dut):
    bench = await Bench.create(dut)
    survivor, data = await bench.open(0), random.randbytes(32768)
    stream = survivor.frame(*survivor.respond(await bench.fetch(survivor, 0, len(data)), data, []))
    doomed = [await bench.open(conn, depth=1) for conn in range(1, 41)]
    tags = range(1, 801)
    for tag in tags:
        bench.order_fetch(doomed[tag % len(doomed)], tag, 64)
    await bench.settle()
    bench.deliveries.stall = bench.rx_chunks.stall = 0
    for index, peer in enumerate(doomed):
        bench.deliver(peer.conn, b"", closed=1)
        bench.deliver(peer.conn, b"", closed=1)
        bench.deliver(0, stream[400 * index : 400 * (index + 1)])
    bench.deliver(0, stream[400 * len(doomed) :][:9000])
    bench.deliver(0, stream[400 * len(doomed) + 9000 :])
    await bench.settle()
    assert sorted(bench.results()) == [(0, "OK"), *((tag, "BROKEN") for tag in tags)]
    assert bench.holds_only(0, data)


@scenario
async def a_number_serves_again_after_a_fault_or_a_refusal(dut):
    bench = await Bench.create(dut)
    faulty, refused = await bench.open(1), await bench.open(2)
    bench.holds.send(conn=2, hold=1)
    for peer in faulty, refused:
        expected = bench.order_reply(peer, peer.conn)
        assert await bench.messages(peer) == expected
    bench.tell(faulty, *faulty.send(b"short"))
    bench.tell(refused, *refused.send(capsule(64)))
    await ClockCycles(dut.clk_i, 300)
    assert [each.conn for each in bench.receipts.take() if each.refused] == [2]
    bench.deliver(2, b"", closed=1)
    await ClockCycles(dut.clk_i, 100)
    bench.holds.send(conn=2, hold=0)
    await bench.close(faulty)
    assert [fault[:2] for fault in await bench.faults()] == [(1, Cause.TOO_SHORT)]

    for conn in 1, 2:
        peer = await bench.open(conn, crc=False, size=1)
        message, data = capsule(64), random.randbytes(64)
        bench.tell(peer, *peer.send(message), *peer.respond(await bench.fetch(peer, 7, 64), data))
        expected = bench.order_reply(peer, 8, 4096)
        assert await bench.messages(peer) == expected
        assert bench.commands() == {conn: [message]}
        assert bench.results() == [(7, "OK")]
        assert bench.holds_only(7, data)
    assert await bench.faults() == []
