"""Stands in for TCP, the target and the buffer around a transport that frames a byte stream."""

import random
from collections import defaultdict, deque

import cocotb
from cocotb.triggers import RisingEdge

from chunks import BEAT, chunk_bytes, to_chunks
from entry_lender import Lender
from streams import Monitor, Sink, Source, settle, start
from sv_types import package


class FramerBench:
    def __init__(self, dut):
        self.stream, self.fabric = package("byte_stream_pkg"), package("fabric_pkg")
        self.buffer, chunk_t = package("buffer_pkg"), package("bridge_pkg").chunk_t
        self.dut = dut
        self.deliveries = Source(dut, "delivery", self.stream.delivery_t, stall=0.2)
        self.rx_chunks = Source(dut, "rx_chunk", chunk_t, stall=0.2)
        self.receipts = Sink(dut, "receipt", self.stream.receipt_t, stall=0.2)
        self.pushes = Sink(dut, "push", self.stream.push_t, stall=0.2)
        self.pulls = Source(dut, "pull", self.stream.pull_t, stall=0.2)
        self.tx_chunks = Sink(dut, "tx_chunk", chunk_t, stall=0.2)
        self.cmds = Sink(dut, "cmd", self.fabric.fabric_cmd_t, stall=0.2)
        self.holds = Source(dut, "slot_hold", self.fabric.slot_hold_t)
        self.ops = Source(dut, "op", self.fabric.fabric_op_t, stall=0.2)
        self.fetched = Sink(dut, "fetched", self.fabric.fetched_t, stall=0.2)
        self.released = Sink(dut, "released", stall=0.2)
        self.writes = Monitor(dut, "write", self.buffer.buffer_write_t)
        self.entries = Lender(dut)
        self.slots = [deque(range(1000, 1900)), deque(range(1900, 2048))]
        self.to_net = {}
        self.to_ssd = defaultdict(lambda: bytearray(1 << 17))
        cocotb.start_soon(self._slots_and_reads())

    @classmethod
    async def create(cls, dut):
        self = cls(dut)
        await start(dut, 16)
        await settle(dut)
        return self

    def deliver(self, conn, data, **flags):
        self.deliveries.send(conn=conn, empty=not data, **flags)
        if data:
            self.rx_chunks.send(*to_chunks(data))

    def interleave(self, streams, longest):
        """Deliver several connections' streams in turn, cut at random."""
        streams = dict(streams)
        while streams:
            conn, size = random.choice(list(streams)), random.randint(1, longest)
            self.deliver(conn, streams[conn][:size])
            streams[conn] = streams[conn][size:]
            if not streams[conn]:
                del streams[conn]

    async def settle(self):
        await settle(self.dut, self.deliveries, self.rx_chunks, self.ops, self.pulls, self.holds)
        for write in self.writes.take():
            pages, row = self.to_ssd[write.addr.tag], write.data.to_bytes(BEAT, "little")
            for lane in range(BEAT):
                if write.mask >> lane & 1:
                    pages[write.addr.row * BEAT + lane] = row[lane]

    def inline_data(self, cmd):
        length = package("nvme_pkg").sgl_keyed_t.unpack(cmd.sqe.dptr).length
        return bytes(self.to_ssd[cmd.tag][:length]) if cmd.has_slot else b""

    async def queue(self, kind, conn, tag, cqe, length=0, **more):
        """Give an operation; return how many bytes it added to the stream."""
        word = int.from_bytes(cqe, "little")
        self.ops.send(kind=kind, conn=conn, tag=tag, length=length, cqe=word, **more)
        await self.settle()
        return sum(push.bytes for push in self.pushes.take())

    async def send(self, conn, tag, cqe, data, **more):
        self.to_net[tag] = data + random.randbytes(BEAT)
        return await self.queue(self.fabric.OP_SEND, conn, tag, cqe, len(data), **more)

    async def pull(self, conn, *pulls, **flags):
        for kind, size in pulls:
            self.pulls.send(conn=conn, kind=self.stream[f"PULL_{kind}"], bytes=size, **flags)
        await self.settle()
        return b"".join(map(chunk_bytes, self.tx_chunks.take()))

    async def _slots_and_reads(self):
        dut, offered = self.dut, None
        answers = deque([None] * (self.buffer.ReadLatency - 1))
        while True:
            offers = [slots[0] if slots else None for slots in self.slots]
            if offers != offered:
                for kind, tag in enumerate(offered := offers):
                    offer = {"exhausted": 1} if tag is None else {"valid": 1, "tag": tag}
                    dut.slot_offer_i[kind].value = self.fabric.slot_offer_t.pack(offer)
            await RisingEdge(dut.clk_i)
            if dut.rst_i.value:
                dut.data_valid_i.value = 0
                continue
            if taken := int(dut.slot_take_o.value):
                self.slots[taken >> 1].popleft()
            row = None
            if dut.read_valid_o.value:
                addr = self.buffer.buffer_addr_t.unpack(dut.read_o.value)
                row = self.to_net[addr.tag][addr.row * BEAT :][:BEAT]
            answers.append(row)
            row = answers.popleft()
            dut.data_valid_i.value = row is not None
            if row is not None:
                dut.data_i.value = int.from_bytes(row, "little")
