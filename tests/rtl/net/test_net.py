"""The network block against scapy, cocotbext-eth's frames and Linux's own traffic."""

import random
import struct

import cocotb
from cocotb.triggers import ClockCycles
from net_bench import (
    HOST,
    HOST6,
    HOST_MAC,
    MACS,
    US,
    US6,
    Bench,
    both_versions,
    ethernet,
    from_us,
    padded,
    scenario,
    segment,
    to_us,
)
from scapy.layers.inet import ICMP, IP, TCP, IPOption_NOP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.layers.l2 import ARP, Dot1Q, Ether

import linux_capture
from chunks import BEAT, to_beats, to_chunks, word_sum
from cocotb_runner import run
from streams import settle
from sv_types import package

ECT0, CE = 0b10, 0b11


def test_net():
    run("net", __file__)


def random_blocks(count):
    return [(random.getrandbits(32), random.getrandbits(32)) for _ in range(count)]


def sack_option(blocks):
    return [("NOP", None)] * 2 + [("SAck", sum(blocks, ()))] if blocks else []


def sack_of(blocks):
    words = sum((left << 32 | right) << 64 * at for at, (left, right) in enumerate(blocks))
    return {"count": len(blocks), "blocks": words}


@scenario
async def segments_from_both_ports_reach_their_connections(dut):
    bench = await Bench.create(dut)
    flows = {
        1023: (0, 0, 0),
        4: (0, 7, 0),
        5: (1, 0, 0),
        6: (1, 4094, 0),
        7: (0, 0, 1),
        8: (1, 7, 1),
    }
    expected = {conn: [] for conn in flows}
    packets = [[], []]
    for conn, (port, vid, ipv6) in flows.items():
        await bench.install(conn, port, vid, ipv6=ipv6)
        for size in [*range(0, 140, 3), 1460, 8900]:
            data, seq = random.randbytes(size), random.getrandbits(32)
            options = [("NOP", None)] * 4 * random.randrange(11)
            packet = segment(
                data, port, vid, ipv6=ipv6, seq=seq, ack=size, window=77, options=options
            )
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
@both_versions
async def sack_blocks_and_congestion_marks_reach_tcp(dut, ipv6):
    bench = await Bench.create(dut)
    for vid in 0, 7:
        await bench.install(vid, vid=vid, ipv6=ipv6)
        for count in range(5):
            blocks = random_blocks(count)
            options = sack_option(blocks)
            await bench.receive(segment(b"x", vid=vid, ipv6=ipv6, tos=count, options=options))
            ((found, data),) = await bench.delivered()
            kept = sack_of(blocks[:3])
            assert (found.sack.count, found.congested, data) == (kept["count"], count == CE, b"x")
            assert found.sack.blocks % (1 << 64 * kept["count"]) == kept["blocks"]

    # The header ends before the option does: at its start, and after one block of two.
    option = struct.pack(">4B4I", 1, 1, 5, 18, 1, 2, 3, 4)
    await bench.receive(*(segment(option, ipv6=ipv6, dataofs=words) for words in (5, 9)))
    assert [found.sack.count for found, _ in await bench.delivered()] == [0, 0]


@scenario
async def every_byte_of_an_ipv6_address_tells_connections_apart(dut):
    bench = await Bench.create(dut)
    await bench.install(1, ipv6=True)
    await bench.install(2)
    tcp = TCP(sport=1000, dport=4420, flags="A")
    strangers = [ethernet() / IPv6(src=f"::{HOST}", dst=f"::{US}") / tcp]
    for at in range(8, 40):
        header = bytearray(bytes(IPv6(src=HOST6, dst=US6)))
        header[at] ^= 0x10
        other = IPv6(header)
        strangers.append(ethernet() / IPv6(src=other.src, dst=other.dst) / tcp)
    await bench.receive(*strangers)
    assert await bench.delivered() == []
    assert len(await bench.inbox()) == len(strangers)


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
        ("rx_bad_checksum", segment(b"data", ipv6=True, chksum=1)),
        ("rx_bad_checksum", head / to_us(ipv6=True) / ICMPv6EchoRequest(cksum=1)),
        ("rx_bad_length", head / IPv6(src=HOST6, dst=US6, plen=21) / tcp),
        ("rx_bad_length", head / IPv6(src=HOST6, dst=US6, plen=19) / tcp),
        ("rx_bad_length", head / IPv6(src=HOST6, dst=US6, plen=0xFFF0) / tcp),
        ("rx_bad_length", segment(ipv6=True, dataofs=6)),
        ("rx_bad_length", segment(bytes(8941), ipv6=True)),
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
    await bench.install(10, ipv6=True)
    tcp = TCP(sport=1000, dport=4420, flags="A")
    packets = [
        segment(flags="S"),
        segment(random.randbytes(300), sport=1001),
        segment(vid=3),
        ethernet() / IP(src="192.0.2.7", dst=US) / tcp,
        ethernet() / IP(src=HOST, dst=US, flags="MF") / tcp,
        ethernet() / IP(src=HOST, dst=US, options=[IPOption_NOP()] * 4) / tcp,
        ethernet() / IP(src=HOST, dst=US) / ICMP(),
        segment(ipv6=True, flags="S"),
        ethernet() / to_us(ipv6=True) / IPv6ExtHdrDestOpt() / tcp,
        ethernet() / to_us(ipv6=True) / IPv6ExtHdrFragment(m=1) / tcp,
        ethernet() / to_us(ipv6=True) / ICMPv6EchoRequest(data=b"odd"),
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
@both_versions
async def sent_frames_are_what_scapy_would_build(dut, ipv6):
    bench = await Bench.create(dut)
    await bench.install(1, ipv6=ipv6)
    await bench.install(2, port=1, vid=9, pcp=3, tos=0x68, ipv6=ipv6)
    heads = [
        Ether(src=MACS[0], dst=HOST_MAC),
        Ether(src=MACS[1], dst=HOST_MAC) / Dot1Q(vlan=9, prio=3),
    ]
    expected, stream = [[], []], b""
    for size in [*range(135), 1460, 8940, 8939, *[0] * 30]:
        port, data, seq = random.randrange(2), random.randbytes(size), random.getrandbits(32)
        flags = {name: random.randrange(2) for name in ("psh", "ece", "cwr", "ect")}
        blocks = random_blocks(0 if size else random.randrange(4))
        sack = sack_of(blocks + random_blocks(3 - len(blocks))) | {"count": len(blocks)}
        fields = {"seq": seq, "ack": 5, "window": 6}
        bench.tx_segments.send(conn=1 + port, payload_bytes=size, sack=sack, **fields, **flags)
        letters = "A" + "P" * flags["psh"] + "E" * flags["ece"] + "C" * flags["cwr"]
        tcp = TCP(sport=4420, dport=1000, flags=letters, options=sack_option(blocks), **fields)
        ip = from_us(ipv6, tos=0x68 * port | ECT0 * flags["ect"])
        expected[port].append(padded(heads[port] / ip / tcp / data))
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
    assert await bench.regs.read("path.link") == ipv6 << 25
    await bench.regs.write("path_command", conn=2, load=1)
    link = await bench.regs.fields("path.link")
    assert link == {"vid": 9, "port": 1, "pcp": 3, "tos": 0x68, "roce": 0, "ipv6": ipv6}


@scenario
@cocotb.parametrize(spare=[0, 4], ipv6=[False, True])
async def a_segment_leaves_early_if_a_forecast_covers_just_its_payload(dut, spare, ipv6):
    bench = await Bench.create(dut)
    await bench.install(1, ipv6=ipv6)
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
    head = Ether(src=MACS[0], dst=HOST_MAC) / from_us(ipv6)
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
