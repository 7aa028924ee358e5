"""Answers the iWARP port mapper of a host, which otherwise waits 10 s before each connection."""

from ..wire.inet import Udp
from ..wire.iwarp import PortMapperMessage, PortMapperType
from .ip import IpStack, Route


def answer_port_mapper(ip: IpStack, route: Route, udp: Udp, payload: bytes) -> None:
    """The host asks which TCP port stands for a service. Here each stands for itself.

    Every request is accepted, so that a refusal comes from the connection, which logs its cause.
    Nothing is kept: a host repeats its request if the answer is lost.
    """
    message = PortMapperMessage.parse(payload)
    if message.type == PortMapperType.REQUEST:
        message.type, message.mapped_cpport = PortMapperType.ACCEPT, 0
        ip.send_udp(route, udp.destination_port, udp.source_port, bytes(message))
