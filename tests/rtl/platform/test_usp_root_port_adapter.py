"""The adapter's descriptors and framing, against cocotbext-pcie's, at both widths."""

import random

import cocotb
import pytest
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.pcie.core.tlp import CplStatus, TlpType
from cocotbext.pcie.xilinx.us.interface import UsPcieFrame
from cocotbext.pcie.xilinx.us.tlp import ReqType, Tlp_us

from cocotb_runner import run
from pcie.usp_block import UspBlock, completion, memory_read, memory_write
from streams import Sink, Source, start
from sv_types import package

tlp = package("tlp_pkg")
usp = package("usp_pkg")
BEAT_BYTES = 32
case = cocotb.test(timeout_time=200, timeout_unit="us")


@pytest.mark.parametrize("width", [256, 128])
def test_usp_root_port_adapter(width):
    run("usp_root_port_adapter", __file__, parameters={"Width": width})


class Bench:
    def __init__(self, dut, stall):
        self.dut = dut
        self.block = UspBlock(dut, stall=stall)
        self.rx = Sink(dut, "rx", tlp.request_beat_t, stall)
        self.tx = Source(dut, "tx", tlp.completion_beat_t)
        self.tell()

    def tell(self, **members):
        self.dut.core_i.value = tlp.to_port_t.pack({"read_room": 1, **members})

    async def wait_for(self, condition):
        while True:
            await RisingEdge(self.dut.clk_i)
            if condition(port := tlp.from_port_t.unpack(self.dut.core_o.value)):
                return port

    async def request(self, **members):
        self.tell(request_valid=1, request=members)
        await self.wait_for(lambda port: port.request_ready)
        self.tell()
        return await self.block.requests.get()

    async def receive(self):
        """Return a request's header, and the bytes that it writes by their place in its payload."""
        written, at = {}, 0
        while True:
            beat = await self.rx.recv()
            data = beat.data.to_bytes(BEAT_BYTES, "little")
            written |= {at + i: data[i] for i in range(BEAT_BYTES) if beat.strobe >> i & 1}
            at += BEAT_BYTES
            if beat.last:
                return beat.header, written

    def complete(self, header, data):
        for at in range(0, len(data), BEAT_BYTES):
            beat = int.from_bytes(data[at : at + BEAT_BYTES], "little")
            self.tx.send(header=header, last=at + BEAT_BYTES >= len(data), data=beat)


async def setup(dut, stall=0.3):
    bench = Bench(dut, stall)
    await start(dut)
    await bench.wait_for(lambda port: port.link_up)
    return bench


def header_of(request, kind):
    return {
        "kind": kind,
        "tc": int(request.tc),
        "attr": int(request.attr),
        "length": request.length,
        "requester_id": int(request.requester_id),
        "tag": request.tag,
        "last_be": request.last_be,
        "first_be": request.first_be,
        "address": request.address >> 2,
    }


@case
async def writes_of_every_length_lose_their_descriptor(dut):
    bench = await setup(dut)
    sent = []
    for length in [*range(1, 80), 128, 256, 512, 1024]:
        address, data = (
            random.getrandbits(52) << 12 | random.randrange(64),
            random.randbytes(length),
        )
        request = memory_write(address, data, random.getrandbits(16))
        bench.block.send(request)
        sent.append((header_of(request, tlp.TLP_MEMORY_WRITE), dict(enumerate(data, address % 4))))
    for expected in sent:
        assert await bench.receive() == expected


@case
async def reads_and_atomics_are_single_beats_and_messages_vanish(dut):
    bench = await setup(dut)
    message = UsPcieFrame()
    descriptor = usp.request_descriptor_t.pack(request_type=ReqType.MSG_VENDOR, dword_count=9)
    message.data = [descriptor >> 32 * i & 0xFFFF_FFFF for i in range(4)] + [0] * 9
    message.byte_en = [0] * 4 + [0xF] * 9
    bench.block.send_posted_frame(message)
    await ClockCycles(dut.clk_i, 50)

    read = memory_read(0x1234_5678_9001, 4095, tag=0xA5)
    read.tc, read.attr = 5, 3
    atomic = memory_write(0x4000, bytes(32))
    atomic.fmt_type = TlpType.CAS_64
    bench.block.send(read)
    bench.block.send(atomic)
    assert await bench.receive() == (header_of(read, tlp.TLP_MEMORY_READ), {})
    beat = await bench.rx.recv()
    assert beat.last and beat.header == header_of(atomic, tlp.TLP_OTHER_NON_POSTED)


@case
async def a_discontinued_write_arrives_short(dut):
    bench = await setup(dut)
    for length in (16, 256):
        spoiled = memory_write(0x1000, bytes(length))
        spoiled.discontinue = True
        bench.block.send(spoiled)
    bench.block.send(memory_write(0x2000, b"good"))
    header, written = await bench.receive()
    assert header.length == 64 and len(written) < 256
    assert (await bench.receive())[1] == dict(enumerate(b"good"))


@case
async def a_poisoned_write_is_dropped_whole(dut):
    bench = await setup(dut)
    for length in (16, 256):
        frame = Tlp_us(memory_write(0x1000, bytes(length))).pack_us_cq()
        frame.data[2] |= 1 << 15  # The model sets this bit only on RQ.
        bench.block.send_posted_frame(frame)
    bench.block.send(memory_write(0x2000, b"good"))
    assert (await bench.receive())[1] == dict(enumerate(b"good"))


@case
async def reads_wait_for_room_and_writes_pass_them(dut):
    bench = await setup(dut)
    await ClockCycles(dut.clk_i, 50)
    bench.tell(read_room=0)
    for tag in range(40):
        bench.block.send(memory_read(0x1000, 64, tag))
    bench.block.send(memory_write(0x2000, b"pass"))
    await ClockCycles(dut.clk_i, 200)
    *early, write = bench.rx.take()
    assert 0 < len(early) < tlp.ReadRoomSlack and write.header.kind == tlp.TLP_MEMORY_WRITE
    bench.tell()
    late = await bench.rx.recv_many(40 - len(early))
    assert [beat.header.tag for beat in early + late] == list(range(40))


@case
async def read_credit_is_given_again_after_a_reset_of_the_link(dut):
    bench = await setup(dut)
    await ClockCycles(dut.clk_i, 50)
    bench.tell(perst=1)
    await ClockCycles(dut.clk_i, 10)
    assert dut.perst_o.value and bench.block.np_credit == 0
    bench.tell()
    await bench.wait_for(lambda port: port.link_up)
    bench.block.send(memory_read(0x1000, 64, tag=7))
    assert (await bench.rx.recv()).header.tag == 7


@case
async def completions_of_every_length_gain_a_descriptor(dut):
    bench = await setup(dut)
    sent = []
    for dwords in range(1, 65):
        read = memory_read(0x1000, 4096, random.getrandbits(8), random.getrandbits(16))
        read.tc, read.attr = random.randrange(8), random.randrange(8)
        expected = Tlp_us.create_completion_data_for_tlp(read, (0, 0, 0))
        expected.set_data(random.randbytes(4 * dwords))
        expected.byte_count, expected.lower_address = random.randint(1, 4096), random.getrandbits(7)
        header = {
            "request": header_of(read, tlp.TLP_MEMORY_READ),
            "length": dwords,
            "byte_count": expected.byte_count,
            "lower_address": expected.lower_address,
        }
        bench.complete(header, expected.data)
        expected.completer_id_enable = True
        sent.append(expected.pack_us_cc().data)
    for expected in sent:
        assert (await bench.block.completions.get()).frame.data == expected


@case
async def a_refusal_carries_the_request(dut):
    bench = await setup(dut)
    read = memory_read(0x1234_5678_9002, 301, tag=9)
    header = {"request": header_of(read, tlp.TLP_MEMORY_READ), "length": 64, "byte_count": 301}
    bench.tx.send(header=header, unsupported=1, last=1, data=random.getrandbits(256))
    answer = await bench.block.completions.get()
    assert (answer.status, answer.tag, answer.byte_count) == (CplStatus.UR, 9, 301)
    assert answer.frame.data[3:] == [read.first_be | read.last_be << 4, *read.pack_us_cq().data]


@case
async def the_roots_requests_and_their_answers(dut):
    bench = await setup(dut)
    for kind, fmt_type in [
        (tlp.TLP_CONFIG_READ0, TlpType.CFG_READ_0),
        (tlp.TLP_CONFIG_WRITE0, TlpType.CFG_WRITE_0),
        (tlp.TLP_CONFIG_READ1, TlpType.CFG_READ_1),
        (tlp.TLP_CONFIG_WRITE1, TlpType.CFG_WRITE_1),
        (tlp.TLP_MEMORY_WRITE, TlpType.MEM_WRITE),
        (tlp.TLP_MEMORY_READ, TlpType.MEM_READ),
    ]:
        seen = await bench.request(kind=kind, tag=21, first_be=6, address=0x8309_0ABC >> 2, data=77)
        assert (seen.fmt_type, seen.tag, seen.first_be, seen.length) == (fmt_type, 21, 6, 1)
        to_memory = kind in (tlp.TLP_MEMORY_READ, tlp.TLP_MEMORY_WRITE)
        target = (0, 0x8309_0ABC) if to_memory else (0x8309, 0xABC)
        assert (int(seen.completer_id), seen.address) == target
        assert seen.data == (bytes([77, 0, 0, 0]) if seen.has_data() else b"")

    poisoned = completion(seen, 5)
    poisoned.ep = True
    for answer, status, has_data in [
        (completion(seen, status=CplStatus.CRS), tlp.CPL_CRS, 0),
        (completion(seen, status=CplStatus.UR), tlp.CPL_UR, 0),
        (poisoned, tlp.CPL_CA, 1),
        (completion(seen, 0xC0FFEE), tlp.CPL_SC, 1),
    ]:
        bench.block.send(answer)
        got = (await bench.wait_for(lambda port: port.completion.valid)).completion
        assert (got.tag, got.status, got.has_data) == (21, status, has_data)
    assert got.data == 0xC0FFEE


@case
async def credit_needs_a_header_and_data(dut):
    bench = await setup(dut)
    for headers, data, expected in [(0, 3, 0), (1, 1, 1), (3, 0, 0)]:
        bench.block.set_credit(headers, data)
        await ClockCycles(dut.clk_i, 3)
        assert tlp.from_port_t.unpack(dut.core_o.value).non_posted_credit == expected


@case
async def both_streams_run_without_a_stall(dut):
    bench = await setup(dut, stall=0)
    for _ in range(20):
        bench.block.send(memory_write(0x1000, bytes(256)))
        bench.block.send(memory_write(0x2000, bytes(16)))
        bench.complete({"length": 64}, bytes(256))
    cycles = [(await bench.block.completions.get()).cycle for _ in range(20)]
    await bench.rx.recv_many(20 * 9)
    assert cycles[-1] - cycles[0] == 19 * (256 // (len(dut.cc_data_o) // 8) + 1)
    assert bench.block.cq.stalls == 0
