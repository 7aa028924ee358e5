"""Queue pair 1, whose management datagrams the daemon sends and receives itself."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from ..config.model import Port
from ..wire import roce
from ..wire.inet import ECT_0, IpProtocol, Udp
from ..wire.roce import Bth, Deth, MadHeader, Message
from .ip import IpStack, Marking, Route

SOURCE_PORT = 0xC001  # Any will do: it only spreads flows over a network's paths.

_ATTRIBUTES = {kind: attribute for attribute, kind in roce.MESSAGES.items()}
_DATAGRAM_BYTES = Udp.size() + Bth.size() + Deth.size() + roce.MAD_BYTES + roce.ICRC_BYTES


class Mad(NamedTuple):
    route: Route
    transaction: int  # An answer repeats that of its question.
    message: Message


def marking(port: Port) -> Marking:
    """Return how a port marks its RoCEv2 packets."""
    return Marking(tos=port.dscp << 2 | ECT_0, pcp=port.priority)


class ManagementQueuePair:
    def __init__(self, ip: IpStack, deliver: Callable[[Mad], None]) -> None:
        self._ip = ip
        self._deliver = deliver
        self._sent = count()
        ip.udp_services[roce.UDP_PORT] = self._receive

    def send(self, mad: Mad) -> None:
        if not self._ip.is_routable(mad.route):  # Its whole port may be gone.
            self._ip.drops["no_route"] += 1
            return
        psn = next(self._sent) % (1 << roce.PSN_BITS)
        attribute = _ATTRIBUTES[type(mad.message)]
        parts = (
            Udp(source_port=SOURCE_PORT, destination_port=roce.UDP_PORT, length=_DATAGRAM_BYTES),
            Bth(opcode=roce.UD_SEND_ONLY, pkey=roce.DEFAULT_PKEY, dest_qp=roce.CM_QP, psn=psn),
            Deth(qkey=roce.CM_QKEY, source_qp=roce.CM_QP),
            MadHeader(kind=roce.CM_CLASS, transaction=mad.transaction, attribute=attribute),
            mad.message,
        )
        datagram = b"".join(map(bytes, parts))
        icrc = roce.icrc(mad.route.header(IpProtocol.UDP, _DATAGRAM_BYTES) + datagram)
        port = self._ip.port(mad.route)
        self._ip.send(mad.route, IpProtocol.UDP, datagram + icrc, marking(port))

    def _receive(self, route: Route, udp: Udp, payload: bytes) -> None:
        """Hardware has checked the ICRC."""
        bth, rest = Bth.split(payload)
        deth, rest = Deth.split(rest)
        header, rest = MadHeader.split(rest)
        if (bth.opcode, bth.tver, bth.dest_qp) != (roce.UD_SEND_ONLY, 0, roce.CM_QP):
            self._ip.drops["unknown_mad"] += 1
        elif not roce.is_default_partition(bth.pkey):
            self._ip.drops["bad_pkey"] += 1
        elif deth.qkey != roce.CM_QKEY:
            self._ip.drops["bad_qkey"] += 1
        elif udp.length != _DATAGRAM_BYTES:
            self._ip.drops["bad_length"] += 1
        elif bytes(header.kind) != roce.CM_CLASS or header.attribute not in roce.MESSAGES:
            self._ip.drops["unknown_mad"] += 1
        else:
            message = roce.MESSAGES[header.attribute].parse(rest)
            self._deliver(Mad(route, header.transaction, message))
