"""The registers and side streams that only nvme_tcp has, on the bench of a framer."""

import pdus

from framer_bench import FramerBench
from nvbridge.wire.nvme_tcp import quoted_bytes
from registers import Registers
from streams import Monitor, Source

INVALID_FIELD, SEQUENCE_ERROR, HEADER_DIGEST, OUT_OF_RANGE, LIMIT_EXCEEDED = range(1, 6)
KEPT_BYTES = 72


class Bench(FramerBench):
    def __init__(self, dut):
        super().__init__(dut)
        self.regs = Registers(dut, "nvme_tcp_regs")
        self.tls = Registers(dut, "tls_regs", dut.tls_req_i, dut.tls_rsp_o)
        dut.now_us_i.value = 0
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
        """Return each fault's connection, FES, FEI and quoted bytes, as the daemon takes them."""
        found = []
        while (fault := await self.regs.fields("fault")).valid:
            length = quoted_bytes(await self.regs.read_bytes("fault_header", 8))
            header = await self.regs.read_bytes("fault_header", min(length, KEPT_BYTES))
            if fault.fes == HEADER_DIGEST:
                fault["fei"] = await self.regs.read_bytes("fault_header", 4, KEPT_BYTES)
            found.append((fault.conn, fault.fes, fault.fei, header))
            await self.regs.write("fault_pop", 1)
        return found
