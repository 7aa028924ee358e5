"""All that lies inside the hard blocks, on seven unrelated clocks, under the real driver.

The core is the small build, which has only NVMe/TCP.
"""

import random
from dataclasses import replace

import cocotb
import pytest
from cocotb.task import bridge, resume
from cocotb.triggers import RisingEdge, Timer

from card.hard_blocks import Host, RootBlock, mac, power_up
from card.software import Cable, HostBus, write_and_read
from cocotb_runner import run
from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import BOARD
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.daemon.startup import start_up
from nvbridge.daemon.statistics import Statistics
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.network import Nic

NETWORKS = "192.0.2", "198.51.100"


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
        daemon.append(store.bridge)
        card = store.bridge.cores[0].registers
        assert card.mgmt.build_id.read() == 0xB01D1D00
        assert abs(card.mgmt.now_us.read() - bus.now_us()) < 3 + bus.now_us() // 200
        assert [(ssd.serial, ssd.problem) for ssd in store.bridge.ssds] == [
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

        assert store.bridge.build.transports == ("tcp",)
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
    await Timer(2, "us")
    assert dut.mac_tx_enable.value and not dut.mac_restart.value
    dut.mac_remote_fault.value = 1
    await Timer(50, "ns")
    assert not (dut.mac_tx_enable.value or dut.mac_tx_rfi.value)


@pytest.mark.parametrize("root_width", [128, pytest.param(256, marks=pytest.mark.soak)])
def test_bridge_card(root_width):
    run(
        "card_harness",
        __file__,
        {"RootWidth": root_width},
        sources=["card_harness.sv"],
        build="tcp-small",
    )
