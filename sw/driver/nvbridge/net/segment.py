"""TCP segments that the daemon sends and receives itself."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ..wire import inet
from ..wire.inet import Tcp, TcpFlag
from ..wire.struct import TruncatedError
from .ip import Route

SEQUENCE_SPACE = 1 << 32


def distance(start: int, end: int) -> int:
    """Return how far one sequence number lies after another; negative if before."""
    half = SEQUENCE_SPACE // 2
    return (end - start + half) % SEQUENCE_SPACE - half


class Flow(NamedTuple):
    """What tells one TCP connection from all others."""

    route: Route
    local_port: int
    remote_port: int

    def __str__(self) -> str:
        return inet.endpoint(self.route.remote, self.remote_port)


@dataclass(frozen=True)
class Segment:
    flow: Flow
    flags: TcpFlag
    seq: int
    ack: int = 0
    window: int = 0
    data: bytes = b""
    options: dict[int, bytes] = field(default_factory=dict)

    @classmethod
    def parse(cls, route: Route, packet: bytes) -> Self:
        """Read a received segment. Hardware has checked its checksum."""
        tcp = Tcp.parse(packet)
        header_bytes = 4 * tcp.data_offset
        if not Tcp.size() <= header_bytes <= len(packet):
            raise TruncatedError("the TCP header does not fit its packet")
        return cls(
            Flow(route, tcp.destination_port, tcp.source_port),
            TcpFlag(tcp.flags),
            tcp.seq,
            tcp.ack,
            tcp.window,
            packet[header_bytes:],
            inet.parse_tcp_options(packet[Tcp.size() : header_bytes]),
        )

    def build(self) -> bytes:
        """Return the bytes of a segment to send."""
        options = inet.build_tcp_options(self.options)
        tcp = Tcp(
            source_port=self.flow.local_port,
            destination_port=self.flow.remote_port,
            seq=self.seq % SEQUENCE_SPACE,
            ack=self.ack % SEQUENCE_SPACE,
            data_offset=(Tcp.size() + len(options)) // 4,
            flags=self.flags,
            window=self.window,
        )
        body, route = options + self.data, self.flow.route
        tcp.checksum = inet.transport_checksum(
            route.local, route.remote, inet.IpProtocol.TCP, bytes(tcp) + body
        )
        return bytes(tcp) + body

    @property
    def end(self) -> int:
        """The sequence number after this segment; SYN and FIN take one each."""
        return self.seq + len(self.data) + (self.flags & (TcpFlag.SYN | TcpFlag.FIN)).bit_count()
