"""The registers and side streams that only nvme_tcp has, on the bench of a framer."""

import pdus

from framer_bench import FramerBench
from registers import Registers
from streams import Monitor, Source


class Bench(FramerBench):
    def __init__(self, dut):
        super().__init__(dut)
        self.regs = Registers(dut, "nvme_tcp_regs")
        self.credits = Source(dut, "slot_credit", self.fabric.slot_credit_t)
        self.caps = Monitor(dut, "window_cap", self.stream.window_cap_t)

    async def open(self, conn, digests=(True, True), io=True, success=False, hpda=0):
        options = {"hdgst": digests[0], "ddgst": digests[1], "io": io, "success": success}
        await self.regs.write("command", conn=conn, op=1, hpda=hpda, **options)

    async def fetch(self, conn, tag, cid, length):
        """Return the R2T."""
        size = await self.queue(self.fabric.OP_FETCH, conn, tag, pdus.cqe(cid), length)
        return await self.pull(conn, ("NEXT", size))

    async def faults(self):
        found = []
        while (fault := await self.regs.fields("fault")).valid:
            header = await self.regs.read_bytes("fault_header", 8)
            found.append((fault.conn, fault.fes, fault.fei, header))
            await self.regs.write("fault_pop", 1)
        return found
