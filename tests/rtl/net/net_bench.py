"""Two MACs, TCP's streams and the daemon's registers around the network block."""

import random
import struct
import zlib
from ipaddress import ip_address

import cocotb
from cocotb.triggers import RisingEdge
from cocotbext.eth import EthMacFrame
from crc32c import crc32c
from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Dot1Q, Ether

from chunks import BEAT, to_beats
from registers import Registers
from streams import Sink, Source, settle, start
from sv_types import package

MACS = ("02:00:00:00:00:10", "02:00:00:00:00:11")
HOST_MAC = "02:00:00:00:00:99"
US, HOST = "192.0.2.2", "192.0.2.1"
US6, HOST6 = "2001:db8:a1a2:a3a4:a5a6:a7a8:a9aa:abac", "2001:db8:b1b2:b3b4:b5b6:b7b8:b9ba:bbbc"
scenario = cocotb.test(timeout_time=2, timeout_unit="ms")
both_versions = cocotb.parametrize(ipv6=[False, True])


def padded(packet):
    return EthMacFrame.from_payload(bytes(packet)).get_payload()


def ip_words(address):
    return int(ip_address(address)).to_bytes(16, "little")


def ethernet(port=0, vid=0, dst=None):
    head = Ether(src=HOST_MAC, dst=dst or MACS[port])
    return head / Dot1Q(vlan=vid) if vid else head


def to_us(ipv6=False, tos=0):
    return IPv6(src=HOST6, dst=US6, tc=tos) if ipv6 else IP(src=HOST, dst=US, tos=tos)


def from_us(ipv6=False, tos=0):
    if ipv6:
        return IPv6(src=US6, dst=HOST6, tc=tos)
    return IP(src=US, dst=HOST, id=0, flags="DF", tos=tos)


def segment(data=b"", port=0, vid=0, sport=1000, ipv6=False, tos=0, **tcp):
    fields = {"sport": sport, "dport": 4420, "flags": "A"} | tcp
    return ethernet(port, vid) / to_us(ipv6, tos) / TCP(**fields) / data


class Bench:
    def __init__(self, dut):
        types = package("net_pkg")
        self.dut = dut
        self.regs = Registers(dut, "net_regs")
        self.segments = Sink(dut, "rx_segment", types.rx_segment_t, stall=0.2)
        self.beats = Sink(dut, "rx_beat", types.frame_beat_t, stall=0.2)
        self.tx_segments = Source(dut, "tx_segment", types.tx_segment_t, stall=0.2)
        self.tx_payload = Source(dut, "tx_payload", package("bridge_pkg").chunk_t, stall=0.2)
        dut.tx_forecast_i.value = dut.tcp_backed_up_i.value = 0
        self.sent = [[], []]
        self.paused = [False, False]
        for port in range(2):
            dut.rx_valid_i[port].value = 0
            dut.link_up_i[port].value = 1
            cocotb.start_soon(self._mac(port))

    @classmethod
    async def create(cls, dut):
        self = cls(dut)
        await start(dut, 16)
        await settle(dut)
        for port, mac in enumerate(MACS):
            await self.set_mac(f"port[{port}]", mac)
            await self.regs.write(f"port[{port}].control", enable=1, ipv6=1, max_frame=9014)
        return self

    async def set_mac(self, name, mac):
        high, low = divmod(int(mac.replace(":", ""), 16), 1 << 32)
        await self.regs.write(f"{name}.mac_high", high)
        await self.regs.write(f"{name}.mac_low", low)

    async def add_address(self, address, port=0, index=0, vid=0):
        slot = f"port[{port}].address[{index}]"
        await self.regs.write_bytes(f"{slot}.ip", ip_words(address))
        await self.regs.write(f"{slot}.link", valid=1, vid=vid, ipv6=":" in address)

    async def install(self, conn, port=0, vid=0, sport=1000, pcp=0, tos=0, ipv6=False):
        remote, local = map(ip_words, (HOST6, US6) if ipv6 else (HOST, US))
        services = 4420 << 16 | sport
        await self.regs.write_bytes("path.remote_ip", remote)
        await self.regs.write_bytes("path.local_ip", local)
        await self.regs.write("path.services", services)
        await self.regs.write("path.link", vid=vid, port=port, pcp=pcp, tos=tos, ipv6=ipv6)
        await self.set_mac("path", HOST_MAC)
        await self.regs.write("path_command", conn=conn)
        key = remote + local + struct.pack("<2I", services, ipv6 << 14 | port << 12 | vid)
        hashes = crc32c(key), crc32c(key) >> 16, zlib.crc32(key), zlib.crc32(key) >> 16
        slot = {"bank": conn % 4, "index": hashes[conn % 4] % 512}
        await self.regs.write("lookup_command", conn=conn, op=1, **slot)
        return slot

    async def receive(self, *packets, port=0, error=False, gaps=0.0):
        dut = self.dut
        for packet in packets:
            frame = padded(packet)
            for beat in to_beats(frame):
                while random.random() < gaps:
                    dut.rx_valid_i[port].value = 0
                    await RisingEdge(dut.clk_i)
                count = (len(frame) - 1) % BEAT + 1 if beat["last"] else BEAT
                dut.rx_valid_i[port].value = 1
                dut.rx_data_i[port].value = beat["data"]
                dut.rx_keep_i[port].value = (1 << count) - 1
                dut.rx_last_i[port].value = beat["last"]
                dut.rx_error_i[port].value = error and beat["last"]
                await RisingEdge(dut.clk_i)
        dut.rx_valid_i[port].value = 0

    async def delivered(self):
        """Return each segment given to TCP, with its payload."""
        await settle(self.dut)
        frames, frame = [], b""
        for beat in self.beats.take():
            frame += beat.data.to_bytes(BEAT, "little")
            if beat.last:
                frames.append(frame)
                frame = b""
        return [
            (found, frame[found.payload_offset :][: found.payload_bytes])
            for found, frame in zip(self.segments.take(), frames, strict=True)
        ]

    async def inbox(self):
        await settle(self.dut)
        frames = []
        while (head := await self.regs.fields("rx_frame")).valid:
            assert self.dut.irq_o.value
            frames.append((head.port, await self.regs.read_bytes("rx_data", head.length)))
            await self.regs.write("rx_pop", 1)
        return frames

    async def _mac(self, port):
        dut, frame = self.dut, b""
        while True:
            ready = not self.paused[port] and random.random() > 0.2
            dut.tx_ready_i[port].value = ready
            await RisingEdge(dut.clk_i)
            if dut.rst_i.value:
                continue
            assert dut.tx_valid_o[port].value or not frame, "a gap inside a frame"
            if dut.tx_valid_o[port].value and ready:
                count = int(dut.tx_keep_o[port].value).bit_count()
                frame += int(dut.tx_data_o[port].value).to_bytes(BEAT, "little")[:count]
                if dut.tx_last_o[port].value:
                    self.sent[port].append(frame)
                    frame = b""
