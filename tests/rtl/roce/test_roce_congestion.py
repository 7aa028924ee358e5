"""Congestion marks and CNPs, and pause frames in both directions."""

from ipaddress import IPv4Address

import cocotb
from roce_bench import Bench, run_scenarios, scenario
from roce_packets import BRIDGE_MACS, CE, CNP_BODY, HOST_MAC, RETH, Op, Packet
from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.layers.l2 import ARP, Ether

KIB = 1024
PAUSE_ADDRESS = "01:80:c2:00:00:01"
CYCLES_PER_QUANTUM = 1.28  # 512 bit times at 100 Gb/s.
FOREVER = 0xFFFF
PRIORITY = 3
CNP_INTERVAL_US, PERIOD_US = 50, 16
ALLOWANCE_UNIT = 64
REACTION_CYCLES = 300  # Ample for a small frame to be answered.


def test_roce_congestion():
    run_scenarios(__file__)


def pause_frame(quanta, priority=None, source=HOST_MAC):
    """Return a global pause, or a PFC frame for one priority."""
    if priority is None:
        control = MACControlPause(pause_time=quanta)
    else:
        fields = {f"c{priority}_enabled": 1, f"c{priority}_pause_time": quanta}
        control = MACControlClassBasedFlowControl(**fields)
    return bytes(Ether(dst=PAUSE_ADDRESS, src=source) / control)


async def set_pause(bench, priority, port=0, **fields):
    pfc = priority is not None
    await bench.net.write(f"port[{port}].pause", pfc=pfc, roce_priority=priority or 0, **fields)


@scenario
async def congestion_marks_get_one_cnp_in_an_interval(dut):
    bench = await Bench.create(dut)
    host, other = await bench.connect(path={"vid": 5, "pcp": PRIORITY}), await bench.connect()

    def mark(marked, kind):
        def fault(packet):
            if packet.kind != kind:
                return [packet]
            marked.responder.note_delivery(packet)
            bench.inject(marked.path, packet, ip={"tos": CE})
            return []

        marked.to_bridge.fault = fault

    async def cnps(sender, after_us=0):
        await bench.wait(after_us)
        sender.keyed_write(8)
        sender.keyed_write(8)
        await bench.settle()
        return len(sender.from_bridge.take("CNP"))

    assert await cnps(host) == 0
    mark(host, "SEND_ONLY")
    mark(other, "READ_RESPONSE_ONLY")
    assert await cnps(host) == 1
    assert await cnps(other) == 1
    assert await cnps(host, CNP_INTERVAL_US - 1) == 0
    assert await cnps(host, 2) == 1
    assert await cnps(host, 1 << 16) == 1
    assert await bench.roce.read("cnps_sent") == 4
    await bench.succeed()


@scenario
async def a_cnp_slows_only_its_queue_pair_which_recovers(dut):
    bench = await Bench.create(dut)
    host, other = await bench.connect(KIB), await bench.connect(4 * KIB)
    first, step = 4 * KIB, 64 * KIB
    await bench.roce.write(
        "pace_allowance", first=first // ALLOWANCE_UNIT, step=step // ALLOWANCE_UNIT
    )

    def notify():
        host.to_bridge.carry(Packet(Op.CNP, 0, CNP_BODY))

    async def allowance():
        return (await bench.state(host)).allowance * ALLOWANCE_UNIT

    def bytes_sent():
        writes = host.from_bridge.take("WRITE_FIRST", "WRITE_MIDDLE", "WRITE_LAST")
        return sum(len(p.body) - RETH.size * (p.opcode == Op.WRITE_FIRST) for p in writes)

    notify()
    host.keyed_read(32 * KIB)
    unaffected = other.keyed_read(32 * KIB)
    await bench.settle()
    assert unaffected.status == 0 and (await bench.state(other)).allowance == 0
    assert await allowance() == first
    # The largest packet exceeds the least allowance, so the limit can hold only in sum.
    allowed, sent = first, bytes_sent()
    for after in (2 * KIB, *[KIB] * 8):
        allowed += await allowance()
        await bench.wait(PERIOD_US)
        notify()
        await bench.settle()
        sent += bytes_sent()
        assert await allowance() == after and sent <= allowed + 4 * KIB
    assert sent >= allowed // 2, "it is slowed, not stopped"
    host.flush()
    await bench.settle()
    assert host.requester.done, "acknowledgements are not paced"
    for expected in (KIB, KIB + step, KIB + 2 * step, KIB + 3 * step, 0):
        await bench.wait(PERIOD_US)
        assert await allowance() == expected
    await bench.succeed()
    assert await bench.roce.read("cnps_received") == 10


async def answers(bench, host):
    """Return whether a command, and an ARP request, get an answer soon."""
    bench.other_frames[0].clear()
    host.from_bridge.take()
    host.flush()
    request = ARP(hwsrc=HOST_MAC, psrc=host.path.host_ip, pdst=host.path.bridge_ip)
    bench.macs[0].receive(Ether(src=HOST_MAC, dst="ff:ff:ff:ff:ff:ff") / request)
    await bench.cycles(REACTION_CYCLES)
    return bool(host.from_bridge.log), bool(bench.other_frames[0])


@scenario
async def a_pause_stops_the_queues_that_it_names(dut):
    bench = await Bench.create(dut)
    host = await bench.connect()
    await bench.net.write("port[0].address[0].ip[0]", int(IPv4Address(host.path.bridge_ip)))
    await bench.net.write("port[0].address[0].link", valid=1)
    cases = [
        # The port's priority and whether it honours pauses, the frame's priority, and what passes.
        (None, True, None, (False, False)),
        (None, False, None, (True, True)),
        (None, True, 0, (True, True)),
        (PRIORITY, True, PRIORITY, (False, True)),
        (PRIORITY, True, 0, (True, False)),
        (PRIORITY, True, PRIORITY + 1, (True, True)),
        (PRIORITY, True, None, (True, True)),
        (PRIORITY, False, PRIORITY, (True, True)),
        (0, True, 0, (False, False)),
    ]
    for ours, honour, theirs, passes in cases:
        await set_pause(bench, ours, honour=honour)
        bench.macs[0].receive(pause_frame(FOREVER, theirs))
        assert await answers(bench, host) == passes, (ours, honour, theirs)
        bench.macs[0].receive(pause_frame(0, theirs))
        await bench.cycles(REACTION_CYCLES)
        assert host.done and len(bench.other_frames[0]) == 1
    assert await bench.net.read("port[0].rx_pauses") == 2 * len(cases)
    while (await bench.net.fields("rx_frame")).valid:  # The daemon gets no pause frame.
        assert await bench.net.read_bytes("rx_data", 2, offset=12) == b"\x08\x06"
        await bench.net.write("rx_pop", 1)
    await bench.succeed()


@scenario
@cocotb.parametrize(priority=[None, PRIORITY])
async def a_pause_lasts_for_its_quanta_and_cuts_no_frame(dut, priority):
    bench = await Bench.create(dut)
    host = await bench.connect(KIB)
    await set_pause(bench, priority, honour=1)
    quanta, frame_cycles = 1000, 60
    host.keyed_read(32 * KIB)
    await bench.until(lambda: len(host.from_bridge.log) > 3)
    bench.macs[0].receive(pause_frame(quanta, priority))
    await bench.macs[0].rx.drain()
    await bench.cycles(frame_cycles)
    host.from_bridge.take()
    await bench.cycles(int(quanta * CYCLES_PER_QUANTUM) - frame_cycles)
    assert not host.from_bridge.log
    await bench.cycles(frame_cycles)
    assert host.from_bridge.log
    await bench.succeed()


@scenario
@cocotb.parametrize(priority=[None, PRIORITY])
async def a_filling_fifo_pauses_the_link_even_from_a_paused_port(dut, priority):
    bench = await Bench.create(dut)
    host = await bench.connect(KIB)
    await set_pause(bench, priority, honour=1, send=1)
    await bench.net.write("port[0].pause_levels", resume=8, stop=24)
    bench.macs[0].receive(pause_frame(FOREVER, priority))
    dut.writes_wait_i.value = 1
    for _ in range(40):
        host.inline_write(512)
    await bench.macs[0].rx.drain()

    def quanta_sent():
        frames = [frame.original for frame in bench.other_frames[0]]
        field = "pause_time" if priority is None else f"c{priority}_pause_time"
        quanta = [getattr(Ether(frame).payload, field) for frame in frames]
        assert frames == [pause_frame(each, priority, BRIDGE_MACS[0]) for each in quanta]
        return quanta

    assert quanta_sent() and all(quanta_sent())
    dut.writes_wait_i.value = 0
    bench.macs[0].receive(pause_frame(0, priority))
    await bench.succeed()
    assert quanta_sent()[-1] == 0
    assert await bench.net.read("port[0].tx_pauses") == len(quanta_sent())
    assert await bench.net.read("port[0].rx_overflows") == 0


@scenario
async def a_paused_port_does_not_hold_up_the_other(dut):
    bench = await Bench.create(dut)
    stuck = [await bench.connect(4 * KIB) for _ in range(2)]
    free = await bench.connect(4 * KIB, path={"port": 1})
    await set_pause(bench, None, honour=1)
    bench.macs[0].receive(pause_frame(FOREVER))
    for host in stuck:
        host.keyed_read(64 * KIB)
    await bench.cycles(2000)
    for _ in range(40):
        for host in stuck:
            host.flush()
        await bench.cycles(30)
    free.inline_write(4 * KIB)
    free.keyed_read(8 * KIB)
    free.keyed_write(8 * KIB)
    await bench.cycles(1500)
    assert free.done and not any(host.from_bridge.log for host in stuck)
    bench.macs[0].receive(pause_frame(0))
    await bench.succeed()
