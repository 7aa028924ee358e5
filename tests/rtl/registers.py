"""A block's registers by name, over its reg_req_i and reg_rsp_o ports.

regs = Registers(dut, "net_regs")               # Before the reset.
await regs.write("port[0].control", enable=1)   # Other fields get their reset values.
await regs.write("path.remote_qp", 0x123456)
(await regs.fields("rx_frame")).length
await regs.read("port[0].rx_frames")
await regs.read_bytes("rx_data", 60)
"""

from functools import cache

from cocotb.triggers import Lock, RisingEdge

from gen_register_rtl import compile_rdl
from rtl_sources import ROOT
from sv_types import Fields, package

ACK_TIMEOUT_CYCLES = 10_000


class RegisterError(Exception):
    """The block answered an access with its error bit."""


@cache
def _address_map(name):
    (path,) = ROOT.glob(f"rtl/*/{name}.rdl")
    return compile_rdl(path)


class Registers:
    def __init__(self, dut, name, req=None, rsp=None):
        self._map = _address_map(name)
        self._types = package("bridge_pkg")
        self._edge = RisingEdge(dut.clk_i)
        self._req = dut.reg_req_i if req is None else req
        self._rsp = dut.reg_rsp_o if rsp is None else rsp
        self._lock = Lock()
        self._req.value = 0

    async def read(self, name):
        """Return a register as a whole word."""
        return await self.access(self._node(name).absolute_address)

    async def fields(self, name):
        """Return a register's fields."""
        word = await self.read(name)
        fields = self._node(name).fields()
        return Fields({f.inst_name: (word >> f.low) & ((1 << f.width) - 1) for f in fields})

    async def write(self, name, word=None, /, **values):
        """Write a whole word, or fields."""
        node = self._node(name)
        if word is None:
            word = 0
            for field in node.fields():
                value = int(values.pop(field.inst_name, field.get_property("reset") or 0))
                assert 0 <= value < 1 << field.width, f"{value} does not fit {field.get_path()}"
                word |= value << field.low
        assert not values, f"{name} has no field {', '.join(values)}"
        await self.access(node.absolute_address, word)

    async def read_bytes(self, name, length, offset=0):
        """Read from a memory or an array of registers."""
        start = self._node(name).absolute_address + offset
        words = [await self.access(address) for address in range(start, start + length, 4)]
        return b"".join(word.to_bytes(4, "little") for word in words)[:length]

    async def write_bytes(self, name, data, offset=0):
        """Write to a memory or an array of registers; zeros fill the last word."""
        start = self._node(name).absolute_address + offset
        for at in range(0, len(data), 4):
            await self.access(start + at, int.from_bytes(data[at : at + 4], "little"))

    async def access(self, address, word=None):
        """Read, or write `word`, at a byte address."""
        async with self._lock:
            await self._edge
            self._req.value = self._types.reg_req_t.pack(
                valid=1, write=word is not None, addr=address, wdata=word or 0
            )
            await self._edge
            self._req.value = self._types.reg_req_t.pack(addr=address)
            for _ in range(ACK_TIMEOUT_CYCLES):
                response = self._types.reg_rsp_t.unpack(self._rsp.value)
                if response.ack and response.error:
                    raise RegisterError(f"the access to {address:#x} failed")
                if response.ack:
                    return response.rdata
                await self._edge
        raise AssertionError(f"the access to {address:#x} was never acknowledged")

    def _node(self, name):
        node = self._map.find_by_path(name)
        assert node is not None, f"{self._map.inst_name} has no {name}"
        if node.is_array and node.current_idx is None:
            node = self._map.find_by_path(f"{name}[0]")
        return node
