"""A host that errs gets the specification's answer, and a bystander never notices."""

from random import Random

import pytest
from scapy.layers.inet import ICMP

from support import host, nvme
from support.bridge import SUBSYSTEM
from support.host import DDGST, HDGST, Controller, Queue, TerminatedError, discover

noise = Random(1).randbytes


@pytest.fixture(autouse=True)
def bystander(bridge):
    """Another host, on the same SSD, whose first 8 KiB must come through unchanged."""
    bridge.map(hosts=[nvme.HOST, nvme.HOST + "2"])
    io, data = (
        Controller(bridge.nic("192.0.2.3"), SUBSYSTEM, nvme.HOST + "2").io_queue(),
        noise(8192),
    )
    io.ok(nvme.write(0, data))
    yield
    assert io.ok(nvme.read(0, len(data))).data == data


def terminated(queue):
    with pytest.raises(TerminatedError) as caught:
        queue.read_pdu()
    queue.tcp.wait_closed()
    return caught.value


def test_a_frame_with_a_wrong_checksum_or_length_is_dropped_and_counted(bridge, nic):
    def counts():
        return [
            bridge.read_register(lambda card: card.net.port[0].rx_bad_checksum),
            bridge.read_register(lambda card: card.net.port[0].rx_bad_length),
        ]

    io = Controller(nic, SUBSYSTEM).io_queue()
    checksums, lengths = counts()
    _, pdu = io.capsule(nvme.write(0, noise(512)))
    for frame in (
        nic.ip_frame(io.tcp.segment("PA", pdu, chksum=1)),
        nic.ip_frame(io.tcp.segment("PA", pdu), chksum=1),
        nic.ip_frame(io.tcp.segment("PA", pdu))[:-1],
        nic.ip_frame(ICMP() / bytes(9000)),
    ):
        nic.cable.send(frame)
    io.ok(nvme.read(0, 512))
    assert counts() == [checksums + 2, lengths + 2]


def test_a_bad_command_fails_alone(nic):
    io = Controller(nic, SUBSYSTEM).io_queue()
    for request, status in (
        (nvme.Request(0x7E, 1), nvme.INVALID_OPCODE),
        (nvme.Request(0x7D, 1, data=bytes(16)), nvme.INVALID_OPCODE),
        (nvme.register(0), nvme.INVALID_FIELD),
        (nvme.write(0, noise(512), nsid=0), nvme.INVALID_NAMESPACE),
        (nvme.write(0, noise(512), nsid=2), nvme.INVALID_NAMESPACE),
        (nvme.write(0, noise(512), nsid=0x10001), nvme.INVALID_NAMESPACE),
        (nvme.write(32767, noise(1024)), nvme.LBA_OUT_OF_RANGE),
        (nvme.block_command(nvme.WRITE, 0, 2, data=noise(512)), nvme.SGL_LENGTH_INVALID),
        (nvme.block_command(nvme.READ, 0, 2, length=512), nvme.SGL_LENGTH_INVALID),
        (nvme.read(0, 128 * 1024 + 512), nvme.INVALID_FIELD),
        (nvme.property_get(nvme.CAP), nvme.INVALID_OPCODE),
        (nvme.connect(SUBSYSTEM), nvme.SEQUENCE_ERROR),
    ):
        completion = io.run(request)
        assert (completion.status, completion.data) == (status, b""), request[:3]
    io.ok(nvme.read(0, 512))


def test_a_bad_admin_command_fails_alone(nic):
    admin = Controller(nic, SUBSYSTEM).admin
    for request, status in (
        (nvme.Request(0x80, 1), nvme.INVALID_OPCODE),  # Format NVM
        (nvme.identify(0x55), nvme.INVALID_FIELD),
        (nvme.identify(0x00, nsid=0x10001), nvme.INVALID_NAMESPACE),
        (nvme.identify(0x01)._replace(length=512), nvme.SGL_LENGTH_INVALID),
        (nvme.get_log(0x70, 1024), nvme.INVALID_LOG_PAGE),
        (nvme.get_log(0x02, 512, offset=1024), nvme.INVALID_FIELD),
        (nvme.set_feature(0x7F, 0), nvme.INVALID_FIELD),
        (nvme.property_set(nvme.CSTS, 0), nvme.INVALID_FIELD),
    ):
        assert admin.run(request).status == status, request[:3]
    assert admin.ok(nvme.Request(nvme.ABORT, 0, (0x1234_0001,))).result == 1
    admin.ok(nvme.Request(nvme.KEEP_ALIVE))


@pytest.mark.parametrize("length", [512, 8192], ids=["in-capsule", "solicited"])
def test_a_bad_data_digest_fails_its_command(nic, length):
    io = Controller(nic, SUBSYSTEM, digests=DDGST).io_queue()
    io.corrupt_data_digests = True
    assert io.run(nvme.write(0, noise(length))).status == nvme.TRANSIENT_TRANSPORT_ERROR
    io.ok(nvme.read(0, 512))


@pytest.mark.parametrize(
    ("digests", "offset", "value", "fes", "fei"),
    [
        (0, 0, 0x55, 1, 0),
        (0, 2, 71, 1, 2),
        (0, 4, 0x49, 1, 4),
        (0, 6, 1, 5, None),
        (HDGST, 20, 1, 3, None),
    ],
    ids=["type", "hlen", "plen", "too long", "header digest"],
)
def test_a_malformed_pdu_ends_its_connection(nic, digests, offset, value, fes, fei):
    controller = Controller(nic, SUBSYSTEM, digests=digests)
    io = controller.io_queue()
    pdu = bytearray(io.capsule(nvme.write(0, noise(512)))[1])
    pdu[offset] = value
    io.tcp.send(bytes(pdu))
    error = terminated(io)
    assert (error.fes, error.header) == (fes, pdu[: pdu[2]])
    assert fei in (None, error.fei)
    controller.admin.ok(nvme.Request(nvme.KEEP_ALIVE))


def test_data_that_was_not_asked_for_ends_its_connection(nic):
    io = Controller(nic, SUBSYSTEM).io_queue()
    header = host.DATA_HEADER.pack(1, 2, 0, 512)
    io.tcp.send(io.pdu(host.H2C_DATA, header, noise(512), host.LAST))
    assert terminated(io).fes == 1


@pytest.mark.parametrize(
    ("first", "fes", "fei"),
    [(b"GET / HTTP/1.1\r\n", 2, 0), (host.ic_req(pfv=1), 6, 8), (host.ic_req(hpda=32), 1, 10)],
    ids=["not NVMe", "version", "alignment"],
)
def test_a_bad_first_pdu_ends_its_connection(nic, first, fes, fei):
    queue = Queue(nic, initialise=False)
    queue.tcp.send(first)
    error = terminated(queue)
    assert (error.fes, error.fei, error.header) == (fes, fei, first)


def test_no_io_is_served_before_connect(nic):
    assert Queue(nic).run(nvme.write(0, noise(512))).status == nvme.SEQUENCE_ERROR


def test_an_unmapped_host_finds_nothing_and_cannot_connect(nic):
    stranger = nvme.HOST + "3"
    assert discover(nic, stranger) == []
    queue = Queue(nic)
    assert queue.run(nvme.connect(SUBSYSTEM, stranger)).status == nvme.CONNECT_HOST
    assert queue.run(nvme.write(0, noise(512))).status == nvme.SEQUENCE_ERROR


def test_a_host_that_overruns_its_queue_is_cut_off(nic):
    io = Controller(nic, SUBSYSTEM).io_queue(size=2)
    io.tcp.send(b"".join(io.capsule(nvme.read(0, 512))[1] for _ in range(40)))
    io.tcp.wait_closed()
