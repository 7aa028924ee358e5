"""A root port with one small SSD straight on its link, at the core's TLP seam."""

from collections import defaultdict

import cocotb
from cocotb.triggers import RisingEdge

from ssd_model import BAR_BYTES, PAGE, SsdModel
from streams import Sink, Source
from sv_types import package

tlp = package("tlp_pkg")

REQUESTER, BAR0 = 0x0100, 0x10
BEAT_BYTES, MAX_PAYLOAD, MAX_READ = 32, 256, 512


def config_space(port_type, class_code):
    header = {0x00: 0x1234, 0x08: class_code << 8, 0x0C: bool(port_type) << 16, 0x34: 0x40}
    return defaultdict(int, header | {0x40: port_type << 20 | 0x10, 0x44: 1})


class DirectSsd(SsdModel):
    def __init__(self, dut):
        super().__init__("DIRECT")
        self._dut = dut
        self._root, self._config = config_space(4, 0x060400), config_space(0, 0x010802)
        self._requests = Source(dut, "pcie_rx", tlp.request_beat_t, stall=0.2)
        self._completions = Sink(dut, "pcie_tx", tlp.completion_beat_t, stall=0.2)
        cocotb.start_soon(self._serve_root())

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

    def _header(self, kind, address, length):
        where = {"kind": kind, "requester_id": REQUESTER, "address": address // 4}
        return where | {"length": length // 4, "first_be": 0xF, "last_be": 0xF}

    async def _write(self, address, data):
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
