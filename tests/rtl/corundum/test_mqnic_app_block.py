"""The bridge as a NIC's application: storage under the real driver, amid the NIC's own traffic."""

import logging
import random
from collections import deque
from dataclasses import replace

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster

from card.hard_blocks import RootBlock
from cocotb_runner import run
from corundum.tap_frames import NIC_TAG, Frame, frames_of, from_nic, next_frame, received
from nvbridge.base.timing import BOARD
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.daemon.startup import start_up
from nvbridge.hw.bus.mqnic import PolledBus
from streams import Sink, Source, start
from support import host, nvme, rdma_host
from support.bridge import SUBSYSTEM
from support.network import Nic

MIN_FRAME_BYTES = 60
HOSTS = ("192.0.2", "tcp", host.Controller), ("198.51.100", "roce", rdma_host.Controller)
NIC_MAC, BROADCAST = bytes.fromhex("0a0000000001"), b"\xff" * 6
PAUSE = bytes.fromhex("0180c2000001 060000000001 8808 0001")


class Bar:
    """The application BAR, as the words that the driver maps."""

    def __init__(self, dut):
        self._master = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "axil"), dut.clk_i, dut.rst_i)

    @resume
    async def __getitem__(self, index):
        return await self._master.read_dword(4 * index)

    @resume
    async def __setitem__(self, index, value):
        await self._master.write_dword(4 * index, value)


class SimulatedBus(PolledBus):
    def __init__(self, dut):
        super().__init__(bytearray(4))
        self._words = Bar(dut)

    def now_us(self):
        return int(get_sim_time("us"))

    @resume
    async def sleep_us(self, duration_us):
        await Timer(max(duration_us, 1), "us")


class Port:
    """One port's tap: a host's cable on the MAC's side, and the NIC on the other."""

    def __init__(self, dut, index):
        self.bridge = None
        self._dut = dut
        self._mac_rx, self._nic_tx = Source(dut, f"mac_rx{index}"), Source(dut, f"nic_tx{index}")
        # The MAC takes 100 of the stream's 128 Gb/s.
        self._mac_tx, self.nic_rx = (
            Sink(dut, f"mac_tx{index}", stall=0.2),
            Sink(dut, f"nic_rx{index}"),
        )
        self._for_nic, self._from_nic, self._from_bridge = [], deque(), deque()
        self.senders = ""  # N or B for each frame that has left.
        cocotb.start_soon(self._watch_mac())

    def arrive(self, frame, *, for_nic):
        self._mac_rx.send(*frame.items())
        self._for_nic += [frame] * for_nic

    def nic_traffic(self, frames):
        for size in random.choices([60, 300, 1514], k=frames):
            self.arrive(received(NIC_MAC, size), for_nic=not self.nic_rx.stall)
            self._from_nic.append(from_nic(size))
            self._nic_tx.send(*self._from_nic[-1].items())

    async def check_nic_traffic(self):
        await self._mac_rx.drain()
        await self._nic_tx.drain()
        await ClockCycles(self._dut.clk_i, 20)
        assert not self._from_nic
        assert frames_of(self.nic_rx.take()) == self._for_nic
        self._for_nic = []

    @resume
    async def send(self, data):
        self.nic_traffic(2)
        self.arrive(Frame(data.ljust(MIN_FRAME_BYTES, b"\0")), for_nic=data.startswith(BROADCAST))

    def receive(self):
        while not self._from_bridge:
            self.bridge.step(1)
            resume(self.keep_the_nic_busy)(frames=3)
        return self._from_bridge.popleft()

    async def keep_the_nic_busy(self, frames):
        if not self._from_nic:
            self.nic_traffic(frames)

    async def start_rival(self):
        """Keep the NIC sending, so that the bridge's frames meet its frames whenever they come."""

        async def send():
            while True:
                await self.keep_the_nic_busy(frames=3)
                await Timer(20, "ns")

        return cocotb.start_soon(send())

    async def stop_rival(self, rival):
        rival.cancel()

    async def _watch_mac(self):
        while True:
            frame = await next_frame(self._mac_tx)
            self.senders += "N" if frame.user & NIC_TAG else "B"
            if frame.user & NIC_TAG:
                assert frame == self._from_nic.popleft()
            else:
                assert frame.user == 0
                self._from_bridge.append(frame.data)


def write_and_read(io, ssd, lba):
    data = random.randbytes(8192)
    io.ok(nvme.write(lba, data))
    assert ssd.media[512 * lba :][: len(data)] == data
    assert io.ok(nvme.read(lba, len(data))).data == data


@cocotb.test
async def the_other_taps_and_all_completions_pass_through(dut):
    pairs = []
    for tap in (
        "direct_rx",
        "direct_tx",
        "if_rx",
        "if_tx",
        "direct_tx_cpl",
        "sync_tx_cpl",
        "if_tx_cpl",
    ):
        names = (
            ["ts", "tag", "valid", "ready"]
            if "cpl" in tap
            else [
                "tdata",
                "tkeep",
                "tlast",
                "tuser",
                "tvalid",
                "tready",
                *["tid", "tdest"] * tap.startswith("if"),
            ]
        )
        for name in names:
            sides = "ms" if "ready" in name else "sm"
            pairs.append([dut.u_app[f"{side}_axis_{tap}_{name}"] for side in sides])
    for _ in range(16):
        values = [random.getrandbits(len(driven)) for driven, _ in pairs]
        for (driven, _), value in zip(pairs, values, strict=True):
            driven.value = value
        await Timer(1, "ns")
        assert [int(follower.value) for _, follower in pairs] == values


@cocotb.test(timeout_time=3, timeout_unit="ms")
async def storage_and_the_nic_share_the_ports(dut):
    for name, level in (
        ("cocotb.pcie", "ERROR"),
        (f"cocotb.{dut._name}", "WARNING"),
        ("py.warnings", "ERROR"),
    ):
        logging.getLogger(name).setLevel(level)
    ports, bus = [Port(dut, index) for index in range(3)], SimulatedBus(dut)
    dut.link_up.value, dut.fec_lock.value = 0b11, 0b01
    await start(dut, reset_cycles=8)
    roots = [RootBlock(dut, index) for index in range(2)]

    # The NIC needs no daemon, and does not wait for the core's reset.
    for port in ports:
        port.nic_traffic(10)
        port.arrive(received(BROADCAST, 60), for_nic=True)
        await port.check_nic_traffic()

    @resume
    async def pause(port):
        port.arrive(Frame(PAUSE.ljust(MIN_FRAME_BYTES, b"\0")), for_nic=True)
        await port.check_nic_traffic()

    @resume
    async def the_nic_catches_up(port):
        port.nic_rx.stall = 0
        await Timer(1, "us")
        port.nic_rx.take()
        port.nic_traffic(10)
        await port.check_nic_traffic()

    @resume
    async def lose_the_first_link():
        dut.link_up.value = 0b10
        await Timer(100, "ns")

    @resume
    async def the_nic_gets_all(port, former_mac):
        port.arrive(received(former_mac, 60), for_nic=True)
        await port.check_nic_traffic()

    @bridge
    def software():
        store = start_up(bus, replace(BOARD, link_settle_us=1), None, random.Random(1))
        assert [(ssd.serial, ssd.problem) for ssd in store.bridge.ssds] == [
            ("SSD0", None),
            ("SSD1", None),
        ]
        assert [store.bridge.cores[0].ethernet.fec_locked(index) for index in range(2)] == [
            True,
            False,
        ]
        for index, (network, transport, controller) in enumerate(HOSTS):
            port, nqn = ports[index], f"{SUBSYSTEM}{index}"
            port.bridge = store.bridge
            store.set_port(PortRequest(port=index, ips=[f"{network}.1/24"]))
            listeners = [Listener(transport=transport, port=index)]
            store.map(MapRequest(device=f"SSD{index}", nqn=nqn, any_host=True, listeners=listeners))
            io = controller(Nic(port, f"{network}.2", f"{network}.1", mtu=1500), nqn).io_queue()
            port.senders = ""
            rival = resume(port.start_rival)()
            write_and_read(io, roots[index].ssd, 1)
            resume(port.stop_rival)(rival)
            assert port.senders.count("BN") > 2
            pause(port)
            assert store.bridge.cores[0].registers.net.port[index].rx_pauses.read() == 1

        # A NIC that takes no more frames does not hold up storage.
        port.nic_rx.stall = 1.0
        write_and_read(io, roots[1].ssd, 40)
        the_nic_catches_up(port)

        lose_the_first_link()
        assert [store.bridge.cores[0].ethernet.link_up(index) for index in range(2)] == [
            False,
            True,
        ]

        # A daemon that starts again resets the core, and the NIC does not notice.
        resume(port.keep_the_nic_busy)(frames=250)
        store.bridge.cores[0].registers.mgmt.core_reset.write(start=1)
        the_nic_gets_all(port, store.config.port(1).mac_bytes)

    await software()


def test_mqnic_app_block():
    run("corundum_harness", __file__, sources=["corundum_harness.sv"])
