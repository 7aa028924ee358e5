"""The network block against scapy, cocotbext-eth's frames and Linux's own traffic."""

import random
import struct
import zlib
from ipaddress import IPv4Address

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge
from cocotbext.eth import EthMacFrame
from crc32c import crc32c
from scapy.layers.inet import ICMP, IP, TCP, IPOption_NOP
from scapy.layers.l2 import ARP, Dot1Q, Ether

import linux_capture
from chunks import BEAT, to_beats, to_chunks, word_sum
from cocotb_runner import run
from registers import Registers
from streams import Sink, Source, settle, start
from sv_types import package

MACS = ("02:00:00:00:00:10", "02:00:00:00:00:11")
HOST_MAC = "02:00:00:00:00:99"
US, HOST = "192.0.2.2", "192.0.2.1"
scenario = cocotb.test(timeout_time=2, timeout_unit="ms")


def test_net():
    run("net", __file__)


def padded(packet):
    return EthMacFrame.from_payload(bytes(packet)).get_payload()


def ethernet(port=0, vid=0):
    head = Ether(src=HOST_MAC, dst=MACS[port])
    return head / Dot1Q(vlan=vid) if vid else head


def segment(data=b"", port=0, vid=0, sport=1000, **tcp):
    fields = {"sport": sport, "dport": 4420, "flags": "A"} | tcp
    return ethernet(port, vid) / IP(src=HOST, dst=US) / TCP(**fields) / data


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
            await self.regs.write(f"port[{port}].control", enable=1, max_frame=9014)
        return self

    async def set_mac(self, name, mac):
        high, low = divmod(int(mac.replace(":", ""), 16), 1 << 32)
        await self.regs.write(f"{name}.mac_high", high)
        await self.regs.write(f"{name}.mac_low", low)

    async def install(self, conn, port=0, vid=0, sport=1000, pcp=0, tos=0, bank=None):
        words = [int(IPv4Address(HOST)), int(IPv4Address(US)), 4420 << 16 | sport, port << 12 | vid]
        await self.regs.write("path.remote_ip", words[0])
        await self.regs.write("path.local_ip", words[1])
        await self.regs.write("path.services", words[2])
        await self.regs.write("path.link", vid=vid, port=port, pcp=pcp, tos=tos)
        await self.set_mac("path", HOST_MAC)
        await self.regs.write("path_command", conn=conn)
        key = struct.pack("<4I", *words)
        hashes = crc32c(key), crc32c(key) >> 16, zlib.crc32(key), zlib.crc32(key) >> 16
        bank = conn % 4 if bank is None else bank
        slot = {"bank": bank, "index": hashes[bank] % 1024}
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


@scenario
async def segments_from_both_ports_reach_their_connections(dut):
    bench = await Bench.create(dut)
    flows = {1023: (0, 0), 4: (0, 7), 5: (1, 0), 6: (1, 4094)}
    expected = {conn: [] for conn in flows}
    packets = [[], []]
    for conn, (port, vid) in flows.items():
        await bench.install(conn, port, vid)
        for size in [*range(0, 140, 3), 1460, 8900]:
            data, seq = random.randbytes(size), random.getrandbits(32)
            options = [("NOP", None)] * 4 * random.randrange(11)
            packet = segment(data, port, vid, seq=seq, ack=size, window=77, options=options)
            packets[port].append(bytes(packet) + random.randbytes(random.choice([0, 0, 9])))
            expected[conn].append((seq, size, 77, data))
    other = cocotb.start_soon(bench.receive(*packets[1], port=1, gaps=0.3))
    await bench.receive(*packets[0])
    await other
    found = {conn: [] for conn in flows}
    for each, data in await bench.delivered():
        found[each.conn].append((each.seq, each.ack, each.window, data))
    assert found == expected


@scenario
async def linux_traffic_is_accepted(dut):
    bench = await Bench.create(dut)
    frames = linux_capture.segments(linux_capture.HOST)
    await bench.set_mac("port[0]", frames[0].dst)
    ports = sorted({frame[TCP].sport for frame in frames})
    for conn, sport in enumerate(ports):
        await bench.install(conn, sport=sport)
    await bench.receive(*frames, gaps=0.3)
    assert [(each.conn, each.seq, data) for each, data in await bench.delivered()] == [
        (ports.index(frame[TCP].sport), frame[TCP].seq, linux_capture.payload(frame))
        for frame in frames
        if not frame[TCP].flags.S
    ]


@scenario
async def bad_frames_are_dropped_and_counted(dut):
    bench = await Bench.create(dut)
    await bench.install(0)
    good = segment(b"good")
    head, tcp = ethernet(), TCP(sport=1000, dport=4420, flags="A")
    flipped = bytearray(bytes(segment(bytes(3000))))
    flipped[-1] ^= 1
    for counter, packet in [
        ("rx_bad_checksum", head / IP(src=HOST, dst=US, chksum=1) / tcp),
        ("rx_bad_checksum", segment(b"data", chksum=1)),
        ("rx_bad_checksum", flipped),
        ("rx_bad_length", head / IP(src=HOST, dst=US, len=47) / tcp),
        ("rx_bad_length", head / IP(src=HOST, dst=US, len=19) / tcp),
        ("rx_bad_length", segment(dataofs=4)),
        ("rx_bad_length", segment(dataofs=6)),
        ("rx_bad_length", segment(bytes(8961))),
        ("rx_bad_length", segment(bytes(20_000))),
        ("rx_mac_errors", good),
    ]:
        before = await bench.regs.read(f"port[0].{counter}")
        await bench.receive(packet, error=counter == "rx_mac_errors")
        await bench.receive(good)
        assert [data for _, data in await bench.delivered()] == [b"good"]
        assert await bench.regs.read(f"port[0].{counter}") == before + 1
    await bench.receive(segment(port=1))  # Another station's MAC address.
    assert await bench.delivered() == []
    assert await bench.inbox() == []


@scenario
async def the_daemon_gets_what_no_connection_owns(dut):
    bench = await Bench.create(dut)
    slot = await bench.install(9)
    tcp = TCP(sport=1000, dport=4420, flags="A")
    packets = [
        segment(flags="S"),
        segment(random.randbytes(300), sport=1001),
        segment(vid=3),
        ethernet() / IP(src="192.0.2.7", dst=US) / tcp,
        ethernet() / IP(src=HOST, dst=US, flags="MF") / tcp,
        ethernet() / IP(src=HOST, dst=US, options=[IPOption_NOP()] * 4) / tcp,
        ethernet() / IP(src=HOST, dst=US) / ICMP(),
        ethernet() / ARP(op=2, psrc=HOST, pdst=US, hwsrc=HOST_MAC),
    ]
    await bench.receive(*packets)
    await bench.receive(segment(port=1), port=1)
    expected = [(0, padded(packet)) for packet in packets] + [(1, padded(segment(port=1)))]
    assert sorted(await bench.inbox()) == sorted(expected)

    await bench.regs.write("lookup_command", op=2, **slot)
    assert await bench.regs.fields("lookup_slot") == {"valid": 1, "conn": 9}
    await bench.regs.write("lookup_command", op=0, **slot)
    await bench.receive(segment())
    assert await bench.inbox() == [(0, padded(segment()))]
    assert await bench.delivered() == []


@scenario
async def full_queues_drop_whole_frames(dut):
    bench = await Bench.create(dut)
    await bench.install(0)
    await bench.receive(*[segment(bytes(8000), sport=5)] * 10, segment(b"passes"))
    assert [data for _, data in await bench.delivered()] == [b"passes"]
    assert await bench.regs.read("daemon_rx_drops") == 3

    bench.beats.stall = 1
    payloads = [random.randbytes(8000) for _ in range(36)]
    await bench.receive(*map(segment, payloads))
    bench.beats.stall = 0
    kept = [data for _, data in await bench.delivered()]
    assert kept == payloads[:32]
    assert await bench.regs.read("port[0].rx_overflows") == 4


@scenario
async def arp_is_answered_for_our_addresses_only(dut):
    bench = await Bench.create(dut)
    for port, index, vid in (0, 0, 0), (1, 7, 12):
        await bench.regs.write(f"port[{port}].address[{index}].ip", int(IPv4Address(US)))
        await bench.regs.write(f"port[{port}].address[{index}].link", valid=1, vid=vid)
    for port, vid, address in (0, 0, US), (1, 12, US), (0, 12, US), (1, 0, US), (0, 0, "192.0.2.3"):
        request = ethernet(port, vid) / ARP(hwsrc=HOST_MAC, psrc=HOST, pdst=address)
        request.dst = "ff:ff:ff:ff:ff:ff"
        await bench.receive(request, port=port)
    await settle(dut)
    heads = [Ether(src=MACS[0], dst=HOST_MAC), Ether(src=MACS[1], dst=HOST_MAC) / Dot1Q(vlan=12)]
    assert bench.sent == [
        [padded(head / ARP(op=2, hwsrc=mac, psrc=US, hwdst=HOST_MAC, pdst=HOST))]
        for head, mac in zip(heads, MACS, strict=True)
    ]


@scenario
async def sent_frames_are_what_scapy_would_build(dut):
    bench = await Bench.create(dut)
    await bench.install(1)
    await bench.install(2, port=1, vid=9, pcp=3, tos=0x68)
    heads = [
        Ether(src=MACS[0], dst=HOST_MAC) / IP(src=US, dst=HOST, id=0, flags="DF"),
        Ether(src=MACS[1], dst=HOST_MAC)
        / Dot1Q(vlan=9, prio=3)
        / IP(src=US, dst=HOST, id=0, flags="DF", tos=0x68),
    ]
    expected, stream = [[], []], b""
    for size in [*range(135), 1460, 8960, 8959, 0, 0]:
        port, data, seq = random.randrange(2), random.randbytes(size), random.getrandbits(32)
        psh = size % 2
        bench.tx_segments.send(conn=1 + port, seq=seq, ack=5, psh=psh, window=6, payload_bytes=size)
        tcp = TCP(sport=4420, dport=1000, seq=seq, ack=5, window=6, flags="PA" if psh else "A")
        expected[port].append(padded(heads[port] / tcp / data))
        stream += data
    bench.tx_payload.send(*to_chunks(stream))

    own = [random.randbytes(size) for size in (14, 64, 65, 300)]
    for frame in own:
        await bench.regs.write_bytes("tx_data", frame)
        await bench.regs.write("tx_send", length=len(frame), port=1)
    await settle(dut, bench.tx_segments, bench.tx_payload)
    own = [padded(frame) for frame in own]
    assert [frame for frame in bench.sent[1] if frame in own] == own
    assert [[frame for frame in sent if frame not in own] for sent in bench.sent] == expected

    await bench.regs.write("path_command", conn=1, load=1)
    assert await bench.regs.read("path.link") == 0
    await bench.regs.write("path_command", conn=2, load=1)
    link = await bench.regs.fields("path.link")
    assert link == {"vid": 9, "port": 1, "pcp": 3, "tos": 0x68, "roce": 0}


@scenario
@cocotb.parametrize(spare=[0, 4])
async def a_segment_leaves_early_if_a_forecast_covers_just_its_payload(dut, spare):
    bench = await Bench.create(dut)
    await bench.install(1)
    bench.tx_payload.stall = 0
    data = random.randbytes(64 * BEAT)
    bench.tx_segments.send(conn=1, seq=4, ack=5, window=6, payload_bytes=len(data))
    await ClockCycles(dut.clk_i, 30)
    forecast = {"valid": 1, "bytes": len(data) + spare, "sum": word_sum(data + b"!" * spare)}
    dut.tx_forecast_i.value = package("bridge_pkg").forecast_t.pack(forecast)
    bench.tx_payload.send(*(beat | {"count": BEAT} for beat in to_beats(data)))
    await ClockCycles(dut.clk_i, 2)
    dut.tx_forecast_i.value = 0
    await bench.tx_payload.drain()
    assert dut.tx_valid_o[0].value == (not spare)
    await settle(dut)
    head = Ether(src=MACS[0], dst=HOST_MAC) / IP(src=US, dst=HOST, id=0, flags="DF")
    tcp = TCP(sport=4420, dport=1000, seq=4, ack=5, window=6, flags="A")
    assert bench.sent[0] == [bytes(head / tcp / data)]


@scenario
async def global_pause_stops_hosts_while_tcp_is_backed_up(dut):
    bench = await Bench.create(dut)
    for port in range(2):
        await bench.regs.write(f"port[{port}].pause", send=1, pfc=port)
    for level in (1, 0):
        dut.tcp_backed_up_i.value = level
        await ClockCycles(dut.clk_i, 50)
    assert [frame[12:18].hex() for frame in bench.sent[0]] == ["88080001ffff", "880800010000"]
    assert not bench.sent[1]


@scenario
async def a_stuck_or_dead_port_holds_up_nothing(dut):
    bench = await Bench.create(dut)
    bench.paused[0] = True
    for _ in range(9):
        await bench.regs.write("tx_send", length=9000, port=0)
    await bench.regs.write("tx_send", length=60, port=1)
    await bench.regs.write("tx_send", length=0, port=1)
    await ClockCycles(dut.clk_i, 200)
    assert len(bench.sent[1]) == 1
    assert await bench.regs.read("control_tx_drops") == 3

    dut.link_up_i[0].value = 0
    bench.paused[0] = False
    await settle(dut)
    assert [len(frame) for frame in bench.sent[0]] == [9000]  # The one that had begun.
