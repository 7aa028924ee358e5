"""A root port with one small SSD straight on its link, at the core's TLP seam."""

import struct
from collections import defaultdict
from dataclasses import dataclass

import cocotb
from cocotb.queue import Queue
from cocotb.triggers import RisingEdge

from streams import Sink, Source
from support import nvme
from sv_types import package

tlp = package("tlp_pkg")

REQUESTER, BAR_BYTES, BLOCKS, PAGE = 0x0100, 0x4000, 256, 4096
BEAT_BYTES, MAX_PAYLOAD, MAX_READ = 32, 256, 512
BAR0, AQA, ASQ, ACQ, DOORBELLS = 0x10, 0x24, 0x28, 0x30, 0x1000
CREATE_SQ, CREATE_CQ = 0x01, 0x05


def config_space(port_type, class_code):
    header = {0x00: 0x1234, 0x08: class_code << 8, 0x0C: bool(port_type) << 16, 0x34: 0x40}
    return defaultdict(int, header | {0x40: port_type << 20 | 0x10, 0x44: 1})


@dataclass
class Ring:
    base: int
    size: int
    position: int = 0  # Counts on past the end, which gives the phase.

    def advance(self, entry_bytes):
        """Return the next entry's address and its phase."""
        lap, slot = divmod(self.position, self.size)
        self.position += 1
        return self.base + slot * entry_bytes, 1 - lap % 2


class DirectSsd:
    def __init__(self, dut):
        self.media = bytearray(512 * BLOCKS)
        self._dut = dut
        self._root, self._config = config_space(4, 0x060400), config_space(0, 0x010802)
        # CAP has queues of 16 entries, a time-out of 500 ms and the NVM command set.
        self._registers = defaultdict(int, {nvme.CAP: 1 << 24 | 15, nvme.CAP + 4: 1 << 5})
        self._submission, self._completion, self._doorbells = {}, {}, Queue()
        self._requests = Source(dut, "pcie_rx", tlp.request_beat_t, stall=0.2)
        self._completions = Sink(dut, "pcie_tx", tlp.completion_beat_t, stall=0.2)
        cocotb.start_soon(self._serve_root())
        cocotb.start_soon(self._serve_queues())

    async def _serve_root(self):
        port = tlp.to_port_t.unpack(0) | {"perst": 1}
        while True:
            answer = {"link_up": not port["perst"], "non_posted_credit": 1, "request_ready": 1}
            if (local := port["local_request"]).valid:
                if local.write:
                    self._root[4 * local.offset] = local.data
                answer |= {"local_done": 1, "local_data": self._root[4 * local.offset]}
            if port["request_valid"]:
                answer["completion"] = self._take(port["request"])
            self._dut.pcie_i.value = tlp.from_port_t.pack(answer, max_payload=1, idle=1)
            if not (local.valid or port["request_valid"]):
                await self._dut.pcie_o.value_change  # Much quicker than looking at every cycle.
            await RisingEdge(self._dut.clk_i)
            port = tlp.to_port_t.unpack(self._dut.pcie_o.value)

    def _take(self, request):
        """Return the completion of a request from the root."""
        done = {"valid": 1, "tag": request.tag}
        address = 4 * request.address
        if request.kind == tlp.TLP_CONFIG_READ0:
            return done | {"has_data": 1, "data": self._config[address % PAGE]}
        if request.kind == tlp.TLP_CONFIG_WRITE0:
            if address % PAGE == BAR0:
                self._config[BAR0] = request.data & -BAR_BYTES
            return done
        offset = address - self._config[BAR0]
        assert 0 <= offset < BAR_BYTES
        if request.kind == tlp.TLP_MEMORY_READ:
            return done | {"has_data": 1, "data": self._registers[offset]}
        self._write_register(offset, request.data)
        return {}

    def _write_register(self, offset, value):
        registers = self._registers
        registers[offset] = value
        if offset == nvme.CC:
            registers[nvme.CSTS] = value & 1
            for rings, base in ((self._submission, ASQ), (self._completion, ACQ)):
                address = registers[base + 4] << 32 | registers[base]
                rings[0] = Ring(address, (registers[AQA] & 0xFFF) + 1)
        elif offset >= DOORBELLS and offset % 8 == 0:
            self._doorbells.put_nowait(((offset - DOORBELLS) // 8, value))

    async def _serve_queues(self):
        while True:
            qid, tail = await self._doorbells.get()
            ring = self._submission[qid]
            while ring.position % ring.size != tail:
                sqe = await self._read(ring.advance(64)[0], 64)
                opcode, cid, prp1, prp2, cdw10, cdw12 = struct.unpack("<BxH20xQQI4xI12x", sqe)
                if qid:
                    await self._io(opcode, prp1, prp2, 512 * cdw10, 512 * (cdw12 % 65536 + 1))
                else:
                    self._admin(opcode, prp1, cdw10)
                address, phase = self._completion[qid].advance(16)
                head = ring.position % ring.size
                self._write(address, struct.pack("<8x4H", head, qid, cid, phase))

    def _admin(self, opcode, prp1, cdw10):
        if opcode in (CREATE_SQ, CREATE_CQ):
            rings = self._submission if opcode == CREATE_SQ else self._completion
            rings[cdw10 % 65536] = Ring(prp1, (cdw10 >> 16) + 1)
        elif opcode == nvme.IDENTIFY:
            namespace, controller = struct.pack("<Q122xB", BLOCKS, 9), b"\0\0\0\0DIRECT"
            self._write(prp1, (namespace, controller)[cdw10].ljust(PAGE, b"\0"))
        elif opcode == nvme.GET_LOG:
            self._write(prp1, bytes(512))
        else:
            assert opcode == nvme.SET_FEATURES

    async def _io(self, opcode, prp1, prp2, start, length):
        pages = [prp1, prp2]
        if length > 2 * PAGE:
            entries = await self._read(prp2, 8 * ((length - 1) // PAGE))
            pages[1:] = [entry for (entry,) in struct.iter_unpack("<Q", entries)]
        for page, done in zip(pages, range(0, length, PAGE), strict=False):
            part = slice(start + done, start + min(done + PAGE, length))
            if opcode == nvme.WRITE:
                self.media[part] = await self._read(page, part.stop - part.start)
            else:
                assert opcode == nvme.READ
                self._write(page, self.media[part])

    def _header(self, kind, address, length):
        where = {"kind": kind, "requester_id": REQUESTER, "address": address // 4}
        return where | {"length": length // 4, "first_be": 0xF, "last_be": 0xF}

    def _write(self, address, data):
        for start in range(0, len(data), MAX_PAYLOAD):
            payload = data[start : start + MAX_PAYLOAD]
            header = self._header(tlp.TLP_MEMORY_WRITE, address + start, len(payload))
            for at in range(0, len(payload), BEAT_BYTES):
                beat = payload[at : at + BEAT_BYTES]
                self._requests.send(
                    header=header,
                    last=at + BEAT_BYTES >= len(payload),
                    strobe=(1 << len(beat)) - 1,
                    data=int.from_bytes(beat, "little"),
                )

    async def _read(self, address, length):
        data = b""
        while len(data) < length:
            end = min(length, len(data) + MAX_READ)
            header = self._header(tlp.TLP_MEMORY_READ, address + len(data), end - len(data))
            self._requests.send(header=header, last=1)
            while len(data) < end:
                beat = await self._completions.recv()
                assert not beat.unsupported
                data = (data + beat.data.to_bytes(BEAT_BYTES, "little"))[:end]
        return data
