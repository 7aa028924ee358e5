"""The virtual card's vfio-user server, against a small client. tests/interop has QEMU's."""

import os
import select
import socket
import struct
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from scapy.layers.inet import ICMP

from nvbridge.base.timing import WALL_CLOCK_SIMULATION
from nvbridge.config.ports import PortRequest
from nvbridge.daemon.startup import start_up
from nvbridge.hw import registers
from nvbridge.hw.bus import ALL_ONES, slots, vfio
from nvbridge.hw.bus.mapped import MappedBus
from nvbridge.wire import pci
from nvbridge_tools.sim.simulation import Simulation
from support.forked import bridgectl
from support.network import PATIENCE_SECONDS, FrameSocket, Nic

HEADER, ACCESS = struct.Struct("<HHIII"), struct.Struct("<QII")
VERSION, SET_IRQS, REGION_READ, REGION_WRITE = 1, 8, 9, 10
IS_ERROR = 0x20
BAR0, CONFIG = vfio.BAR0_REGION, vfio.CONFIG_REGION
MSI_CONTROL, DEVICE_CONTROL = 0x40, 0x68


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.call(VERSION, bytes(4))

    def close(self):
        self.socket.close()

    def call(self, command, body, descriptors=()):
        """Return the body of the reply, or None for a refusal."""
        message = HEADER.pack(5, command, HEADER.size + len(body), 0, 0) + body
        socket.send_fds(self.socket, [message], descriptors)
        if not (header := self.socket.recv(HEADER.size, socket.MSG_WAITALL)):
            raise ConnectionResetError
        id_, echoed, size, flags, _ = HEADER.unpack(header)
        assert (id_, echoed) == (5, command)
        reply = self.socket.recv(size - HEADER.size) if size > HEADER.size else b""
        return None if flags & IS_ERROR else reply

    def read(self, address, region=BAR0):
        reply = self.call(REGION_READ, ACCESS.pack(address, region, 4))
        return int.from_bytes(reply[ACCESS.size :], "little")

    def write(self, address, value, region=BAR0):
        assert self.call(REGION_WRITE, ACCESS.pack(address, region, 4) + struct.pack("<I", value))

    # These let it stand for the mapped BAR.
    def __getitem__(self, index):
        return self.read(4 * index)

    def __setitem__(self, index, value):
        self.write(4 * index, value)


@pytest.fixture(scope="module")
def simulation():
    with tempfile.TemporaryDirectory(prefix="bridge-") as folder:
        bridgectl("sim", "up", "--dir", folder, "--ssds", 0, "--no-daemon")
        simulation = Simulation(Path(folder))
        try:
            assert not simulation.daemon.pid()
            yield simulation
        finally:
            simulation.stop()


@pytest.fixture
def client(simulation):
    with closing(Client(simulation.vfio_socket)) as client:
        yield client


def test_the_function_has_the_identity_and_bar_that_the_driver_expects(client):
    assert client.read(0, CONFIG) == slots.DEVICE_ID << 16 | slots.VENDOR_ID
    client.write(0x10, ALL_ONES, CONFIG)
    assert client.read(0x10, CONFIG) & ~0xF == (1 << 32) - vfio.BAR_BYTES
    assert client.read(0) == ALL_ONES
    client.write(pci.Offset.COMMAND, pci.Command.MEMORY, CONFIG)
    assert client.read(0) == registers.MAGIC


def test_resetting_the_function_leaves_the_core_alone(client):
    enable = registers.Registers(client).mgmt.irq_enable
    client.write(pci.Offset.COMMAND, pci.Command.MEMORY, CONFIG)
    enable.write(mask=5)
    client.write(DEVICE_CONTROL, 1 << 15, CONFIG)
    assert enable.read() == ALL_ONES
    client.write(pci.Offset.COMMAND, pci.Command.MEMORY, CONFIG)
    assert enable.read() == 5


def test_an_msi_follows_each_rise_of_the_interrupt_if_the_card_is_bus_master(client, simulation):
    event = os.eventfd(0, os.EFD_NONBLOCK)
    flags = vfio.IRQ_DATA_EVENTFD | vfio.IRQ_ACTION_TRIGGER
    assert (
        client.call(SET_IRQS, struct.pack("<5I", 20, flags, vfio.MSI_INDEX, 0, 1), [event]) == b""
    )
    client.write(MSI_CONTROL, 1 << 16, CONFIG)
    client.write(pci.Offset.COMMAND, pci.Command.MEMORY | pci.Command.BUS_MASTER, CONFIG)
    bus = MappedBus(bytearray(4), event)
    bus._words = client
    store = start_up(bus, WALL_CLOCK_SIMULATION, None)
    store.set_port(PortRequest(port=0, ips=["192.0.2.1/24"]))
    mgmt = store.bridge.cores[0].registers.mgmt

    with closing(FrameSocket(simulation.port_socket(0))) as cable:
        nic = Nic(cable, "192.0.2.2")
        cable.send(nic.ip_frame(ICMP()))
        assert select.select([event], [], [], PATIENCE_SECONDS)[0]
    assert os.eventfd_read(event) == 1

    for command, signalled in ((pci.Command.BUS_MASTER, True), (0, False)):
        client.write(pci.Offset.COMMAND, pci.Command.MEMORY | command, CONFIG)
        for mask in (0, 1):
            mgmt.irq_enable.write(mask=mask)
        for _ in range(2):
            assert mgmt.irq_status.read().net
        assert bool(select.select([event], [], [], 0)[0]) == signalled
        if signalled:
            assert os.eventfd_read(event) == 1
    os.close(event)


def test_bad_requests_are_refused_and_a_broken_client_is_dropped(client, simulation):
    for command, body in (
        (99, b""),
        (REGION_READ, b"short"),
        (REGION_READ, ACCESS.pack(4094, CONFIG, 4)),
        (REGION_READ, ACCESS.pack((1 << 64) - 4, BAR0, 4)),
        (REGION_READ, ACCESS.pack(0, 3, 4)),
        (REGION_WRITE, ACCESS.pack(0, CONFIG, 4) + b"x"),
    ):
        assert client.call(command, body) is None
    client.socket.sendall(HEADER.pack(0, VERSION, 3, 0, 0))
    assert client.socket.recv(1) == b""
    Client(simulation.vfio_socket).close()


def test_a_card_has_one_host(client, simulation):
    with pytest.raises(ConnectionError):
        Client(simulation.vfio_socket)
    refused = bridgectl("sim", "up", "--dir", simulation.folder, check=False)
    assert refused.returncode and "power it off first" in refused.stderr


def test_an_access_that_is_not_one_word_stops_the_card(client, simulation):
    with pytest.raises(ConnectionError):
        client.call(REGION_READ, ACCESS.pack(0, BAR0, 8))
    simulation.card.stop()
    assert "read of 8 bytes at 0 in BAR0 is not one aligned word" in simulation.card.last_words()
