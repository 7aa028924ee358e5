"""A packet that a queue pair's host must acknowledge, and that changes nothing."""

from ..wire import roce
from ..wire.inet import IpProtocol, Udp
from ..wire.roce import Bth
from .ip import IpStack
from .mad import marking
from .paths import QueuePair

FIRST_SOURCE_PORT = 0xC000  # Hardware adds the connection's number.

_DATAGRAM_BYTES = Udp.size() + Bth.size() + roce.RETH_BYTES + roce.ICRC_BYTES


def send_probe(ip: IpStack, pair: QueuePair, conn: int, unanswered_psn: int) -> None:
    """Send an RDMA Write of no bytes, with a PSN that the host has already acknowledged.

    A responder acknowledges a duplicate again without carrying it out (InfiniBand, C9-105). So the
    probe takes no PSN from hardware, and its loss leaves no gap. It takes hardware's path.
    """
    parts = (
        Udp(
            source_port=FIRST_SOURCE_PORT | conn,
            destination_port=roce.UDP_PORT,
            length=_DATAGRAM_BYTES,
        ),
        Bth(
            opcode=roce.RC_WRITE_ONLY,
            pkey=roce.DEFAULT_PKEY,
            dest_qp=pair.remote_qp,
            ack_req=1,
            psn=(unanswered_psn - 1) % (1 << roce.PSN_BITS),
        ),
    )
    datagram = b"".join(map(bytes, parts)) + bytes(roce.RETH_BYTES)
    icrc = roce.icrc(pair.route.header(IpProtocol.UDP, _DATAGRAM_BYTES) + datagram)
    ip.send(pair.route, IpProtocol.UDP, datagram + icrc, marking(ip.port(pair.route)))
