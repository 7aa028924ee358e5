"""The bench of a framer around iwarp and nvme_rdma, which speaks in messages."""

import random
import struct
from collections import Counter

import cocotb
from iwarp_peer import Peer, Read, Send, Write

from chunks import BEAT
from cocotb_runner import run
from framer_bench import FramerBench
from registers import Registers
from streams import Sink

INLINE, KEYED, KEYED_INVALIDATE = 0x01, 0x40, 0x4F
SQE_BYTES, CQE_BYTES = 64, 16
scenario = cocotb.test(timeout_time=4, timeout_unit="ms")
with_and_without_crc = cocotb.parametrize(crc=[True, False])


def run_on_harness(tests):
    run("iwarp_harness", tests, sources=["iwarp_harness.sv"])


def capsule(inline=0):
    """Return a Write command, with this much inline data or else a keyed descriptor, in noise."""
    keyed = random.randbytes(15) + bytes([KEYED_INVALIDATE])
    sgl = struct.pack("<QI3xB", 0, inline, INLINE) if inline else keyed
    return b"\x01\x40" + random.randbytes(22) + sgl + random.randbytes(24 + inline)


def cuts_in(length, count):
    return sorted(random.choices(range(length + 1), k=count))


def shuffle_together(*sequences):
    """Merge sequences at random, keeping the order of each."""
    turns = [each for sequence in sequences for each in [iter(sequence)] * len(sequence)]
    random.shuffle(turns)
    return [next(each) for each in turns]


def remote_buffer(length, identifier):
    """Half of all buffers span a multiple of 4 GiB, which tests the carry."""
    address = (random.randrange(1, 1 << 32) << 32) - random.randrange(
        random.choice([length or 1, 1 << 32])
    )
    key = random.getrandbits(32)
    return {"identifier": identifier, "key": key, "length": length, "address": address}


class Bench(FramerBench):
    def __init__(self, dut):
        super().__init__(dut)
        self.regs = Registers(dut, "iwarp_regs", dut.iwarp_req_i, dut.iwarp_rsp_o)
        self._options = Registers(dut, "nvme_rdma_regs", dut.nvme_rdma_req_i, dut.nvme_rdma_rsp_o)
        self.shares = Sink(dut, "share", self.stream.share_t, stall=0.2)
        self._due = Counter()
        self._started = set()  # TCP's first pull on a connection is a RESTART.

    async def open(self, conn, crc=True, io=True, size=0, depth=8, spoke=False):
        await self._options.write("options", conn=conn, io=io)
        await self.regs.write("open", conn=conn, crc=crc, spoke=spoke, size=size, ord=depth)
        return Peer(conn, crc, size, spoke)

    async def close(self, *peers):
        """End connections as TCP does, which gives up what they had yet to send."""
        for peer in peers:
            self.deliver(peer.conn, b"", closed=1)
        await self.settle()
        for peer in peers:
            if size := await self.due(peer):
                await self.pull(peer.conn, ("ACKED", size))

    def tell(self, peer, *segments):
        self.deliver(peer.conn, peer.frame(*segments))

    def order_reply(self, peer, tag, length=0, identifier=KEYED_INVALIDATE, zeros=False):
        """Give a SEND, or a RESPOND if there is no data. Return the messages to expect."""
        data, cqe = random.randbytes(length), random.randbytes(CQE_BYTES)
        remote = remote_buffer(length or 512, identifier)
        self.to_net[tag] = data + random.randbytes(BEAT)
        kind = self.fabric.OP_SEND if length else self.fabric.OP_RESPOND
        word = int.from_bytes(cqe, "little")
        self.ops.send(
            kind=kind, conn=peer.conn, tag=tag, length=length, zeros=zeros, remote=remote, cqe=word
        )
        write = Write(remote["key"], remote["address"], bytes(length) if zeros else data)
        send = Send(cqe, remote["key"] if identifier == KEYED_INVALIDATE else None)
        return [write, send] if length else [send]

    def order_fetch(self, peer, tag, length):
        """Give a FETCH. Return the Read to expect, but for its sink."""
        remote = remote_buffer(length, KEYED_INVALIDATE)
        self.ops.send(
            kind=self.fabric.OP_FETCH, conn=peer.conn, tag=tag, length=length, remote=remote
        )
        return Read(None, length, remote["key"], remote["address"])

    async def fetch(self, peer, tag, length):
        """Give a FETCH that need not wait, and return its Read."""
        expected = self.order_fetch(peer, tag, length)
        (read,) = await self.messages(peer)
        assert read._replace(sink=None) == expected
        return read

    async def due(self, peer):
        """Return how many bytes have been added to a stream since the last call."""
        await self.settle()
        for push in self.pushes.take():
            self._due[push.conn] += push.bytes
        return self._due.pop(peer.conn, 0)

    async def messages(self, peer):
        """Pull and acknowledge what is due, in two parts."""
        if not (size := await self.due(peer)):
            return []
        first = random.randrange(1, size)
        pulls = (
            ("NEXT" if peer in self._started else "RESTART", first),
            ("NEXT", size - first),
            ("ACKED", size),
        )
        self._started.add(peer)
        return peer.receive(await self.pull(peer.conn, *pulls))

    def commands(self):
        """Return each connection's commands, as the messages that they were. All must be good."""
        found = {}
        for cmd in self.cmds.take():
            assert not cmd.discard
            found.setdefault(cmd.conn, []).append(self.message_of(cmd))
        return found

    def message_of(self, cmd):
        assert not any(cmd.status.values()), f"a good command has the status {cmd.status}"
        entry = self.fabric.fabric_cmd_t.pack(sqe=cmd.sqe).to_bytes(SQE_BYTES, "little")
        return entry + self.inline_data(cmd)

    def results(self):
        """Return the tag of each fetch that has ended, and "OK" or "BROKEN"."""
        names = {self.fabric.FETCH_OK: "OK", self.fabric.FETCH_BROKEN: "BROKEN"}
        return [(each.tag, names[each.result]) for each in self.fetched.take()]

    def holds_only(self, tag, data):
        """Say whether a tag's pages hold these bytes, and nothing was written after them."""
        return self.to_ssd[tag] == data.ljust(len(self.to_ssd[tag]), b"\0")

    async def faults(self):
        """Pop every fault, and return the connection, the cause and the header of each."""
        found = []
        while (fault := await self.regs.fields("fault")).valid:
            found.append((fault.conn, fault.cause, await self.regs.read_bytes("fault_header", 24)))
            await self.regs.write("fault_pop", 1)
        return found
