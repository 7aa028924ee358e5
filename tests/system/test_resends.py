"""What TCP sends again is what it sent before, wherever in a PDU the resend starts."""

import random

import pytest
from scapy.layers.inet import IP, TCP

from support import nvme
from support.bridge import SUBSYSTEM
from support.host import DDGST, HDGST, Controller
from support.lockstep import LockstepCard
from support.network import SEQUENCE_SPACE

READ_REPLY_BYTES = (24 + 4 + 512 + 4) + (24 + 4)  # C2HData and CapsuleResp, with digests.


def resend_from_every_offset(io):
    """Acknowledge two reads one byte at a time: in fast recovery, each ACK calls for a resend."""
    tcp, nic = io.tcp, io.tcp.nic
    base = tcp.segment("A").ack
    segments = []  # Offset and bytes of all that the bridge sends from now on.

    def intercept(packet):
        data = bytes(packet[IP])[20 + 4 * packet[TCP].dataofs : packet[IP].len]
        segments.append(((packet[TCP].seq - base) % SEQUENCE_SPACE, data))
        return True

    def acknowledge(offset):
        ack = tcp.segment("A")
        ack.ack = (base + offset) % SEQUENCE_SPACE
        nic.cable.send(nic.ip_frame(ack))

    nic.lose = intercept
    cids = [io.submit(nvme.read(lba, 512)) for lba in (1, 2)]
    first = b""
    while len(first) < 2 * READ_REPLY_BYTES:
        nic.wait(lambda: segments)
        offset, data = segments.pop(0)
        first += data[len(first) - offset :]
    for _ in range(2):
        acknowledge(0)
    for wanted in range(len(first)):
        acknowledge(wanted)
        # A probe has one byte, so only the very last resend may be that short.
        offset, data = None, b""
        while offset != wanted or len(data) < min(2, len(first) - wanted):
            nic.wait(lambda: segments)
            offset, data = segments.pop(0)
            assert data == first[offset:][: len(data)], f"the resend from {offset} differs"
    tcp.received = first  # The host checks the PDUs and their digests.
    assert [len(io.wait(cid).data) for cid in cids] == [512, 512]


@pytest.mark.soak
def test_a_resend_from_every_offset_has_the_same_bytes():
    with LockstepCard(ssds=1, ssd_model="instant") as card:
        card.start_daemon()
        card.map("ssd0", SUBSYSTEM)
        io = Controller(card.nic(), SUBSYSTEM, digests=HDGST | DDGST).io_queue()
        io.ok(nvme.write(1, random.Random(1).randbytes(1024)))
        resend_from_every_offset(io)
