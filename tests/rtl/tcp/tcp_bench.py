"""The TCP engine, between a scripted peer and a framer that checks every pull."""

import itertools
import random

import cocotb
from cocotb.triggers import FallingEdge, RisingEdge

from chunks import chunk_bytes, to_beats
from registers import Registers
from streams import Sink, Source, settle, start
from sv_types import package

MSS = 1000
ISS, IRS = 2**32 - 1500, 2**32 - 700  # Both streams wrap early in every test.
WINDOW = 0x80000 >> 4
EVENT_FIN, EVENT_RESET, EVENT_GAVE_UP, EVENT_BLACK_HOLE = range(4)
LOAD, OPEN, CLOSE, LISTEN, RESIZE = range(5)
scenario = cocotb.test(timeout_time=4, timeout_unit="ms")


class Bench:
    """Sequence numbers are relative to the start of each stream."""

    def __init__(self, dut):
        net, self.stream = package("net_pkg"), package("byte_stream_pkg")
        self.dut, self.net = dut, net
        self.regs = Registers(dut, "tcp_regs")
        self.rx = Source(dut, "rx_segment", net.rx_segment_t, stall=0.2)
        self.beats = Source(dut, "rx_beat", net.frame_beat_t, stall=0.2)
        self.tx = Sink(dut, "tx_segment", net.tx_segment_t, stall=0.2)
        self.queued = Source(dut, "tx_queued", net.tx_queued_t)
        self.deliveries = Sink(dut, "delivery", self.stream.delivery_t, stall=0.2)
        self.chunks = Sink(dut, "chunk", package("bridge_pkg").chunk_t, stall=0.2)
        self.receipts = Source(dut, "receipt", self.stream.receipt_t, stall=0.2)
        self.caps = Source(dut, "window_cap", self.stream.window_cap_t)
        self.pushes = Source(dut, "push", self.stream.push_t, stall=0.2)
        self.pulls = Sink(dut, "pull", self.stream.pull_t, stall=0.2)
        self.shares = Source(dut, "share", self.stream.share_t, stall=0.2)
        self.ends = [0]  # Of the messages in the stream, for a test of whole ones.
        self.now = 2**32 - 100  # So does the clock.
        self.ports, self.received, self.head, self.cursor = {}, {}, {}, {}
        self.closed, self.broken, self.sent, self.pulled = [], [], [], []
        self.room = None  # Bytes that the framer will still take; None for all.
        self.refusing = self.pausing = False
        dut.now_us_i.value = self.now
        for port in range(2):
            dut.tx_level_i[port].value = 0
        for task in self._framer_rx(), self._framer_tx(), self._network(), self._target():
            cocotb.start_soon(task)

    @classmethod
    async def create(cls, dut, **options):
        self = cls(dut)
        await start(dut, 16)
        await settle(dut)
        await self.regs.write("initial_rto_us", 1000)
        await self.open(7, **options)
        return self

    async def open(self, conn, port=0, snd_wnd=1 << 20, rcv_scale=4, whole=0, **options):
        await self.regs.write("stage.snd_una", ISS)
        await self.regs.write("stage.rcv_nxt", IRS)
        await self.regs.write("stage.snd_wnd", snd_wnd)
        await self.regs.write("stage.sizes", mss=MSS, burst=16 * MSS, whole=whole)
        await self.regs.write(
            "stage.options", snd_scale=7, rcv_scale=rcv_scale, port=port, **options
        )
        await self.regs.write("command", conn=conn, op=1)
        await settle(self.dut)
        self.ports[conn], self.received[conn], self.head[conn] = port, b"", 0

    def inject(self, seq=0, ack=0, data=b"", window=8192, conn=7, sack=None, ce=0, **flags):
        """`sack` is the first block's two ends."""
        offset = random.choice([54, 58, 66, 98])
        left, right = ((ISS + end) % 2**32 for end in sack or (0, 0))
        self.rx.send(
            conn=conn,
            seq=(IRS + seq) % 2**32,
            ack=(ISS + ack) % 2**32,
            flags={"ack": 1} | flags,
            window=window,
            congested=ce,
            sack={"count": int(bool(sack)), "blocks": left << 32 | right},
            payload_offset=offset,
            payload_bytes=len(data),
        )
        self.beats.send(*to_beats(random.randbytes(offset) + data))

    async def peer(self, *args, **kwargs):
        self.inject(*args, **kwargs)
        return await self.result()

    async def push(self, size, conn=7):
        for at in range(0, size, 16384):
            self.pushes.send(conn=conn, bytes=min(16384, size - at))
        return await self.result()

    async def wait(self, microseconds):
        self.now = (self.now + microseconds) % 2**32
        self.dut.now_us_i.value = self.now
        return await self.result()

    async def result(self):
        """Return (seq, length) of each segment sent since the last call."""
        await settle(self.dut, self.rx, self.beats, self.pushes, self.receipts)
        await settle(self.dut, self.receipts, self.shares)
        self.last, self.sent = self.sent, []
        spans = [(s.conn, (s.seq - ISS) % 2**32, s.payload_bytes) for s in self.last]
        named = [(conn, at) for conn, seq, size in spans for at in range(seq, seq + size)]
        assert named == self.pulled, "the framer was asked for other bytes than the headers name"
        self.pulled = []
        return [span[1:] for span in spans]

    def acks(self):
        return [((s.ack - IRS) % 2**32, s.window) for s in self.last]

    def blocks(self):
        """Return the SACK blocks of the last segment that was sent."""
        sack = self.last[-1].sack
        ends = [((sack.blocks >> 32 * index) - IRS) % 2**32 for index in range(2 * sack["count"])]
        return list(zip(ends[1::2], ends[::2], strict=True))

    async def state(self, name):
        await self.regs.write("command", conn=7, op=0)
        return await self.regs.read(f"state.{name}")

    async def flags(self, op=LOAD):
        await self.regs.write("command", conn=7, op=op)
        return await self.regs.fields("state.flags")

    async def reopen(self, **options):
        await self.regs.write("command", conn=7, op=CLOSE)
        await self.open(7, **options)

    async def resize(self, mss):
        await self.regs.write("stage.sizes", mss=mss, burst=16 * mss)
        await self.regs.write("command", conn=7, op=RESIZE)
        return await self.result()

    async def events(self):
        kinds = []
        while (head := await self.regs.fields("event_head")).valid:
            assert head.conn == 7
            kinds.append(head.kind)
            await self.regs.write("event_pop", 1)
        return kinds

    async def _framer_rx(self):
        while True:
            delivery, data = await self.deliveries.recv(), b""
            while not delivery.empty:
                chunk = await self.chunks.recv()
                data += chunk_bytes(chunk)
                if chunk.last:
                    break
            if delivery.closed:
                self.closed.append(delivery.conn)
                self.receipts.send(conn=delivery.conn, closed=1)
            elif delivery.resume or not self.refusing:
                taken = data[: self.room]
                self.refusing = taken != data
                self.received[delivery.conn] += taken
                fin = delivery.fin and not self.refusing
                self.receipts.send(
                    conn=delivery.conn,
                    bytes=len(taken),
                    fin=fin,
                    refused=self.refusing,
                    pause=self.pausing,
                )

    async def _framer_tx(self):
        while True:
            pull = await self.pulls.recv()
            conn = pull.conn
            assert pull.bytes > 0
            if pull.kind == self.stream.PULL_ACKED:
                self.head[conn] += pull.bytes
                continue
            at = self.cursor[conn] if pull.kind == self.stream.PULL_NEXT else self.head[conn]
            assert at >= self.head[conn], "the cursor points at bytes that were freed"
            sent = self._share(pull, at) if pull.whole else range(at, at + pull.bytes)
            self.pulled += [(conn, byte) for byte in sent]
            if pull.kind != self.stream.PULL_HEAD:
                self.cursor[conn] = at + pull.bytes

    def _share(self, pull, at):
        """Tell of each message that a whole pull meets, and return the bytes that it sends."""
        stop = at + pull.bytes
        met = [(a, b) for a, b in itertools.pairwise(self.ends) if a < stop and b > at]
        withheld = met[-1][1] > stop and not (len(met) == 1 and pull.may_split)
        for a, b in met:
            last = b >= stop
            share = {"before_pull": max(0, at - a), "bytes": min(b, stop) - a}
            self.shares.send(last=last, withheld=last and withheld, **share)
        return range(met[0][0], met[-1][0] if withheld else stop)

    async def _target(self):
        while True:
            await RisingEdge(self.dut.broken_valid_o)
            await FallingEdge(self.dut.clk_i)
            if self.dut.broken_valid_o.value and not self.dut.rst_i.value:
                self.broken.append(int(self.dut.broken_o.value))

    async def _network(self):
        while True:
            segment = await self.tx.recv()
            assert segment.payload_bytes <= (0 if segment.sack["count"] else MSS)
            self.sent.append(segment)
            self.queued.send(port=self.ports[segment.conn], payload_bytes=segment.payload_bytes)


def full(first, count):
    return [(first + MSS * index, MSS) for index in range(count)]
