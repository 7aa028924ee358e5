"""NVMe/TCP's rules in which the daemon takes part. docs/reference/conformance-tcp.md lists them."""

import struct
from random import Random

import pytest

from nvbridge.base.timing import MILLISECOND
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from support import host, nvme, rdma_host
from support.bridge import SUBSYSTEM
from support.host import COMMON_HEADER, DDGST, HDGST, Controller, Queue, TerminatedError
from support.lockstep import LockstepCard

CONTROLLERS = {"tcp": Controller, "roce": rdma_host.Controller, "iwarp": rdma_host.IwarpController}
ESCAPES = b"\x1b[2J\nforged line\r\x00\xff\x07...."

noise = Random(1).randbytes


@pytest.fixture(scope="module")
def card():
    with LockstepCard(ssds=1, ssd_model="instant", keeps=True) as card:
        card.start_daemon()
        listeners = [Listener(transport=name) for name in CONTROLLERS]
        card.store.map(MapRequest(device="ssd0", nqn=SUBSYSTEM, any_host=True, listeners=listeners))
        card.host = card.nic()
        yield card


def term_req(fes, fei, header, plen=None):
    common = COMMON_HEADER.pack(host.H2C_TERM, 0, 24, 0, plen or 24 + len(header))
    return common + struct.pack("<HI10x", fes, fei) + header


def send_in_two(card, queue, pdu):
    queue.tcp.send(pdu[:12])
    card.run(MILLISECOND)
    queue.tcp.send(pdu[12:])


def terminated(queue):
    with pytest.raises(TerminatedError) as caught:
        queue.read_pdu()
    queue.tcp.wait_closed()
    return caught.value.fes, caught.value.fei, caught.value.header


def test_the_icresp_is_right_whatever_the_icreq_has_in_reserved_fields(card):
    queue = Queue(card.host, initialise=False)
    common = COMMON_HEADER.pack(host.IC_REQ, 0xFF, 128, 0xFF, 128)
    queue.tcp.send(common + struct.pack("<HBBI", 0, 31, 0xFC | DDGST, 7) + noise(112))
    response = COMMON_HEADER.pack(host.IC_RESP, 0, 128, 0, 128)
    assert queue.tcp.read(128) == response + struct.pack("<HBBI112x", 0, 0, DDGST, 128 * 1024)
    queue.close()


def test_keep_alive_is_supported(card):
    admin = Controller(card.host, SUBSYSTEM).admin
    assert struct.unpack_from("<H", admin.ok(nvme.identify(1)).data, 320) != (0,)  # KAS.
    admin.ok(nvme.Request(nvme.KEEP_ALIVE))


def test_a_read_is_one_aligned_pdu_after_a_loss_and_under_a_new_daemon(card):
    controller = Controller(card.host, SUBSYSTEM, digests=HDGST | DDGST, hpda=4)
    io, data = controller.io_queue(), noise(128 * 1024)
    io.ok(nvme.write(0, data))
    card.new_daemon()
    # The last of these has the data digest.
    large = []
    card.host.lose = lambda packet: (
        len(packet) > 1000 and (large.append(packet) or len(large) in (2, 15))
    )
    assert io.ok(nvme.read(0, len(data))).data == data
    assert len(large) > 16
    card.host.lose = lambda _: False
    controller.admin.ok(nvme.identify(1))


def test_a_c2h_term_req_has_the_whole_header_and_a_wrong_digest(card):
    queue = Queue(card.host, HDGST)
    pdu = queue.capsule(nvme.connect(SUBSYSTEM))[1]
    send_in_two(card, queue, pdu[:72] + b"\x01\x02\x03\x04" + pdu[76:])
    assert terminated(queue) == (3, 0x04030201, pdu[:72])

    queue = Queue(card.host)
    pdu = queue.pdu(host.H2C_DATA, host.DATA_HEADER.pack(1, 2, 0, 512), noise(512), host.LAST)
    send_in_two(card, queue, pdu)
    assert terminated(queue) == (1, 10, pdu[:24])

    queue = Queue(card.host)
    queue.tcp.send(host.ic_req())
    assert terminated(queue) == (2, 0, host.ic_req()[:72])


@pytest.mark.parametrize(
    ("first", "fes", "fei", "quoted"),
    [
        (host.ic_req(pfv=1, hpda=32), 6, 8, 128),
        (COMMON_HEADER.pack(host.IC_REQ, 0, 128, 0, 64) + noise(120), 1, 4, 128),
        (COMMON_HEADER.pack(host.CAPSULE_CMD, 0, 72, 72, 200) + noise(192), 2, 0, 72),
    ],
    ids=["version", "plen", "capsule"],
)
def test_a_bad_first_pdu_is_quoted_to_the_end_of_its_header(card, first, fes, fei, quoted):
    queue = Queue(card.host, initialise=False)
    send_in_two(card, queue, first)
    assert terminated(queue) == (fes, fei, first[:quoted])


@pytest.mark.parametrize("when", ["before ICReq", "before Connect", "connected"])
def test_a_hosts_termination_request_is_logged_as_text_and_not_answered(card, caplog, when):
    long = noise(128)
    kept = long.hex(" ", 4) if when == "before ICReq" else f"{long[:48].hex(' ', 4)} ..."
    for pdu, told in (
        (term_req(5, 0, ESCAPES), f"R2T_LIMIT_EXCEEDED, FEI 0x0, header {ESCAPES.hex(' ', 4)}"),
        (term_req(3, 0xDEADBEEF, long), f"HEADER_DIGEST_ERROR, FEI 0xdeadbeef, header {kept}"),
        (term_req(0x1234, 12, b""), "status 0x1234, FEI 0xc, header absent"),
        (term_req(1, 0, b"", plen=153), "its PLEN of 153 is invalid"),
        (term_req(1, 0, b"", plen=23), "its PLEN of 23 is invalid"),
    ):
        if when == "connected":
            queue = Controller(card.host, SUBSYSTEM, digests=HDGST | DDGST).admin
        else:
            queue = Queue(card.host, initialise=when == "before Connect")
        queue.tcp.send(pdu)
        queue.tcp.wait_closed()
        assert queue.tcp.received == b""
        said = f":{queue.tcp.port} sent a termination request: {told}"
        assert sum(message.endswith(said) for message in caplog.messages) == 1, caplog.messages


class WithoutPsdt(nvme.Request):
    def sqe(self, *arguments, **options):
        entry = super().sqe(*arguments, **options)
        return entry[:1] + b"\0" + entry[2:]


@pytest.mark.parametrize("transport", CONTROLLERS)
def test_only_fabrics_commands_may_have_psdt_0(card, transport):
    other = CONTROLLERS[transport](card.host, SUBSYSTEM)
    admin = other.open_queue(0, 32)
    admin.ok(WithoutPsdt(*nvme.connect(SUBSYSTEM)))
    admin.ok(WithoutPsdt(*nvme.property_set(nvme.CC, nvme.CC_ENABLE)))
    assert admin.ok(WithoutPsdt(*nvme.property_get(nvme.CC))).result == nvme.CC_ENABLE
    assert admin.run(WithoutPsdt(*nvme.identify(1))).status == nvme.INVALID_FIELD
    assert other.io_queue().run(WithoutPsdt(*nvme.read(0, 512))).status == nvme.INVALID_FIELD
