"""All that lies inside the hard blocks, on seven unrelated clocks, under the real driver.

The core is the small build, which has only NVMe/TCP.
"""

import random
from collections import deque
from dataclasses import replace

import cocotb
import pytest
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume
from cocotb.triggers import Event, First, RisingEdge, Timer

from card.hard_blocks import Host, RootBlock, mac, power_up
from cocotb_runner import run
from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import BOARD
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.daemon.startup import start_up
from nvbridge.daemon.statistics import Statistics
from nvbridge.hw.registers import Registers
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.network import Nic

MIN_FRAME_BYTES = 60
NETWORKS = "192.0.2", "198.51.100"


class HostBus:
    """The driver's bus, as under VFIO: dword accesses to BAR0, and an MSI for each rise."""

    def __init__(self, host):
        self._host = host
        self._mgmt = Registers(self).mgmt

    @resume
    async def read(self, address):
        return await self._host.bar.read_dword(address)

    @resume
    async def write(self, address, value):
        await self._host.bar.write_dword(address, value)

    @resume
    async def read_block(self, address, length):
        # Reads in flight together keep the run short.
        places = range(address, address + length, 4)
        reads = [cocotb.start_soon(self._host.bar.read(place, 4)) for place in places]
        return b"".join([await read for read in reads])

    @resume
    async def write_block(self, address, data):
        if data:
            await self._host.bar.write(address, data)

    def raised(self):
        return bool(self._mgmt.irq_status.read() & self._mgmt.irq_enable.read().mask)

    def wait_for_interrupt(self, timeout_us):
        assert timeout_us == 0, "the cables do the waiting"
        return True

    def now_us(self):
        return int(get_sim_time("us"))

    @resume
    async def sleep_us(self, duration_us):
        await Timer(max(duration_us, 1), "us")


class Cable:
    """A host's cable. Waiting for a frame runs the daemon, but only after an MSI."""

    def __init__(self, port, host, serve):
        self._port, self._host, self._serve = port, host, serve
        self._frames, self._arrived = deque(), Event()
        cocotb.start_soon(self._collect())

    @resume
    async def send(self, frame):
        await self._port.rx.send(frame.ljust(MIN_FRAME_BYTES, b"\0"))

    def receive(self):
        while not self._frames:
            if self._wait_for_frame_or_interrupt():
                self._serve()
        return self._frames.popleft()

    @resume
    async def _wait_for_frame_or_interrupt(self):
        self._arrived.clear()
        await First(self._arrived.wait(), self._host.interrupt.wait())
        interrupted = self._host.interrupt.is_set()
        self._host.interrupt.clear()
        return interrupted

    async def _collect(self):
        while True:
            self._frames.append(bytes((await self._port.tx.recv()).data))
            self._arrived.set()


def write_and_read(io, ssd, lba, meanwhile=lambda: None):
    data = random.randbytes(12800)
    cid = io.submit(nvme.write(lba, data))
    meanwhile()
    assert io.wait(cid).status == nvme.SUCCESS
    assert ssd.media[512 * lba :][: len(data)] == data
    assert io.ok(nvme.read(lba, len(data))).data == data


@cocotb.test(timeout_time=3, timeout_unit="ms")
async def hosts_use_both_ports_and_outlast_a_reset_of_the_cards_host(dut):
    ports = [mac(dut, port) for port in range(2)]
    dut.host_user_reset.value = 1
    await power_up(dut)
    assert dut.mac_sys_reset.value and dut.root_perst0.value and dut.root_perst1.value
    roots = [RootBlock(dut, index, int(dut.RootWidth.value)) for index in range(2)]
    host = Host(dut)
    await host.enumerate()
    bus, daemon = HostBus(host), []

    def serve():
        while bus.raised():
            daemon[0].step(0)

    cables = [Cable(port, host, serve) for port in ports]

    @resume
    async def mac_is_reset():
        await RisingEdge(dut.mac_sys_reset)
        await Timer(100, "ns")
        return not (dut.mac_rx_fec.value or dut.mac_tx_fec.value)

    @resume
    async def pull_the_second_card():
        roots[1].block.plugged = False
        await Timer(10, "ns")
        roots[1].clock.stop()
        await Timer(100, "ns")

    @bridge
    def software():
        store = start_up(bus, replace(BOARD, link_settle_us=1), None, random.Random(1))
        daemon.append(store.core)
        card = store.core.registers
        assert card.mgmt.build_id.read() == 0xB01D1D00
        assert abs(card.mgmt.now_us.read() - bus.now_us()) < 3 + bus.now_us() // 200
        assert [(ssd.serial, ssd.problem) for ssd in store.core.ssds] == [
            ("SSD0", None),
            ("SSD1", None),
        ]

        def connect(index):
            nic = Nic(cables[index], f"{NETWORKS[index]}.2", bridge=f"{NETWORKS[index]}.1")
            return Controller(nic, f"{SUBSYSTEM}{index}").io_queue()

        for index, network in enumerate(NETWORKS):
            store.set_port(PortRequest(port=index, ips=[f"{network}.1/24"], mtu=9000))
            names = {"device": f"SSD{index}", "nqn": f"{SUBSYSTEM}{index}"}
            store.map(MapRequest(**names, any_host=True, listeners=[Listener(port=index)]))

        assert store.core.transport_names == ("tcp",)
        with pytest.raises(BridgeError, match=r"has no roce transport for .*, only tcp"):
            store.map(MapRequest(**names, any_host=True))
        first = connect(0)
        write_and_read(first, roots[0].ssd, 1, meanwhile=resume(host.assert_reset))
        write_and_read(first, roots[0].ssd, 40, meanwhile=resume(host.release_reset))
        cables[1].send(bytes(40_000))  # More than the port's crossing holds.
        write_and_read(connect(1), roots[1].ssd, 3)
        drops = Statistics(store).events()["drops"]
        assert [drops[port]["mac_overflow"] for port in ("port0", "port1")] == [0, 1]

        pull_the_second_card()
        assert [port.link_losses.read() for port in card.pcie.ports] == [0, 1]
        assert first.ok(nvme.read(40, 512)).data == roots[0].ssd.media[512 * 40 :][:512]

        assert dut.mac_rx_fec.value and dut.mac_tx_fec.value and card.mgmt.fec[0].read().locked
        card.mgmt.fec[0].write(enable=0)
        assert mac_is_reset()

    await software()


@pytest.mark.parametrize("root_width", [128, pytest.param(256, marks=pytest.mark.soak)])
def test_bridge_card(root_width):
    run(
        "card_harness",
        __file__,
        {"RootWidth": root_width},
        sources=["card_harness.sv"],
        build="tcp-small",
    )
