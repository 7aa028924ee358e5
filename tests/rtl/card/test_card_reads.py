"""A host's I/O through the whole card of the full build, in either mode, under the real driver.

`make bench` runs these for the time that a read spends between the card's pins, which they write
to the file that LATENCY_REPORT names.
"""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import cocotb
import pytest
from cocotb.task import bridge, resume
from cocotb.triggers import Timer

from builds import FULL
from card.hard_blocks import Host, PeerHost, RootBlock, mac, power_up
from card.read_timer import ReadTimer
from card.software import Cable, HostBus, Server, write_and_read
from cocotb_runner import run
from nvbridge.base.timing import BOARD
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.daemon.startup import start_up
from nvbridge.hw.function import Reach
from support import nvme
from support.bridge import SUBSYSTEM
from support.host import Controller
from support.network import Nic

READS, READ_BYTES, TLP_BYTES = 32, 4096, 256


@cocotb.test(timeout_time=5, timeout_unit="ms")
async def reads_return_the_ssds_blocks(dut):
    is_peer = bool(dut.Peer.value)
    ports = [mac(dut, port) for port in range(2)]
    await power_up(dut)
    host = (PeerHost if is_peer else Host)(dut)
    if is_peer:
        ssd = host.ssd
    else:
        ssd, _ = (RootBlock(dut, i, int(dut.RootWidth.value), stall=0).ssd for i in range(2))
    await host.enumerate()
    bus, daemon = HostBus(host), []

    def serve():
        while bus.raised():
            daemon[0].step(0)

    cable = Cable(ports[0], host, serve)

    @resume
    async def rest():
        """Let the card fall idle, and vary the clocks' phases."""
        await Timer(random.randrange(1_000_000, 2_000_000), "ps")

    @resume
    async def start_timer():
        return ReadTimer(dut, is_peer)

    @bridge
    def software():
        timing, server = replace(BOARD, link_settle_us=1), Server(host) if is_peer else None
        store = start_up(bus, timing, None, random.Random(1), cores=[Reach(bus, server)])
        daemon.append(store.bridge)
        store.set_port(PortRequest(port=0, ips=["192.0.2.1/24"], mtu=9000))
        listeners = [Listener(port=0)]
        store.map(MapRequest(device="SSD0", nqn=SUBSYSTEM, any_host=True, listeners=listeners))
        io = Controller(Nic(cable, "192.0.2.2", bridge="192.0.2.1"), SUBSYSTEM).io_queue()
        write_and_read(io, ssd, 1)
        assert 128 << ssd.endpoint.pcie_cap.max_payload_size == TLP_BYTES

        ssd.media[:] = random.randbytes(len(ssd.media))
        rest()
        timer = start_timer()
        for at in range(0, READS * READ_BYTES, READ_BYTES):
            assert io.ok(nvme.read(at // 512, READ_BYTES)).data == ssd.media[at : at + READ_BYTES]
            rest()
        return timer.report(READS)

    report = await software()
    if path := os.environ.get("LATENCY_REPORT"):
        Path(path).write_text(json.dumps(report))


@pytest.mark.soak
@pytest.mark.parametrize("attach", ["root", "peer"])
def test_card_reads(attach):
    parameters = {"Peer": "1'b1"} if attach == "peer" else {"RootWidth": 256}
    run("card_harness", __file__, parameters, sources=["card_harness.sv"], build=FULL)
