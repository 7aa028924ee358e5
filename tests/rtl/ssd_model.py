"""A small NVMe controller. A subclass brings its register accesses, and makes its DMA."""

import struct
from collections import defaultdict
from dataclasses import dataclass

import cocotb
from cocotb.queue import Queue

from support import nvme

BAR_BYTES, BLOCKS, PAGE = 0x4000, 256, 4096
AQA, ASQ, ACQ, DOORBELLS = 0x24, 0x28, 0x30, 0x1000
CREATE_SQ, CREATE_CQ = 0x01, 0x05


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


class SsdModel:
    def __init__(self, serial):
        self.media = bytearray(512 * BLOCKS)
        self._serial = serial.encode()
        # CAP has queues of 16 entries, a time-out of 500 ms and the NVM command set.
        self._registers = defaultdict(int, {nvme.CAP: 1 << 24 | 15, nvme.CAP + 4: 1 << 5})
        self._submission, self._completion, self._doorbells = {}, {}, Queue()
        cocotb.start_soon(self._serve_queues())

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
                    await self._admin(opcode, prp1, cdw10)
                address, phase = self._completion[qid].advance(16)
                head = ring.position % ring.size
                await self._write(address, struct.pack("<8x4H", head, qid, cid, phase))

    async def _admin(self, opcode, prp1, cdw10):
        if opcode in (CREATE_SQ, CREATE_CQ):
            rings = self._submission if opcode == CREATE_SQ else self._completion
            rings[cdw10 % 65536] = Ring(prp1, (cdw10 >> 16) + 1)
        elif opcode == nvme.IDENTIFY:
            namespace, controller = struct.pack("<Q122xB", BLOCKS, 9), bytes(4) + self._serial
            await self._write(prp1, (namespace, controller)[cdw10].ljust(PAGE, b"\0"))
        elif opcode == nvme.GET_LOG:
            await self._write(prp1, bytes(512))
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
                await self._write(page, self.media[part])
