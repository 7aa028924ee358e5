"""The ends of a TCP connection's life, which the daemon handles with frames of its own.

An `Opening` makes the handshake and collects the first bytes. Hardware then carries the stream.
A `Closing` delivers the last bytes and exchanges FINs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ..base.scheduler import Scheduler, Task
from ..base.timing import Timing
from ..wire import inet
from ..wire.inet import Tcp, TcpFlag, TcpOption
from .engine import RECEIVE_WINDOW, WINDOW_SCALE, Stream
from .ip import IpStack, Route
from .path_mtu import PathMtus
from .segment import Flow, Segment, distance

MAX_WINDOW_FIELD = 0xFFFF
RETRIES = 8


def header_bytes(route: Route) -> int:
    return inet.ip_header_bytes(route.local) + Tcp.size()


@dataclass(frozen=True)
class Sender:
    """Sends the daemon's own segments."""

    ip: IpStack
    scheduler: Scheduler
    timing: Timing
    path_mtus: PathMtus

    def mss(self, flow: Flow) -> int:
        """Return the largest payload that the flow's port can carry."""
        return self.ip.port(flow.route).mtu - header_bytes(flow.route)

    def path_mss(self, flow: Flow) -> int:
        """Return the largest that its path is thought to carry."""
        mtu = self.path_mtus.limit(flow.route, self.ip.port(flow.route).mtu)
        return mtu - header_bytes(flow.route)

    def send(self, segment: Segment) -> None:
        self.ip.send(segment.flow.route, inet.IpProtocol.TCP, segment.build())

    def send_on(self, flow: Flow, stream: Stream, data: bytes = b"", fin: bool = False) -> None:
        """Send an ACK, with the data and FIN that end at the stream's snd_nxt."""
        flags = TcpFlag.ACK | (TcpFlag.PSH if data else 0) | (TcpFlag.FIN if fin else 0)
        window = min(RECEIVE_WINDOW >> stream.rcv_scale, MAX_WINDOW_FIELD)
        seq = stream.snd_nxt - len(data) - fin
        self.send(Segment(flow, flags, seq, stream.rcv_nxt, window, data))

    def reset(self, flow: Flow, stream: Stream) -> None:
        self.send(Segment(flow, TcpFlag.RST | TcpFlag.ACK, stream.snd_nxt, stream.rcv_nxt))

    def refuse(self, segment: Segment) -> None:
        """Answer a segment that belongs to no connection (RFC 9293, 3.10.7.1)."""
        if TcpFlag.RST in segment.flags:
            return
        if TcpFlag.ACK in segment.flags:
            self.send(Segment(segment.flow, TcpFlag.RST, segment.ack))
        else:
            self.send(Segment(segment.flow, TcpFlag.RST | TcpFlag.ACK, 0, segment.end))

    def repeat(self, send: Callable[[], None], needed: Callable[[], bool]) -> Task[None]:
        """Send now, and again with back-off while it is still needed."""
        timeout_us = self.timing.initial_rto_us
        for _ in range(RETRIES):
            send()
            yield timeout_us
            if not needed():
                return
            timeout_us = min(2 * timeout_us, self.timing.max_rto_us)


def _new_bytes(segment: Segment, stream: Stream) -> bytes | None:
    """Return the part of a segment's data that comes next, or None if it lies beyond a gap."""
    known = distance(segment.seq, stream.rcv_nxt)
    return segment.data[known:] if known >= 0 else None


class Opening:
    """A connection from its SYN until `wanted` bytes have arrived."""

    reader: Callable[["Opening"], None]  # For its owner to call after each segment.

    def __init__(self, sender: Sender, syn: Segment, iss: int, wanted: int) -> None:
        self.flow = syn.flow
        self.received = b""
        self.established = False
        self.ended = False  # By the peer, or because the caller has moved on.
        self.wanted = wanted
        self.awaited = "first message"
        self.on_lapse: Callable[[], None] = lambda: None  # Its time is up, or it must give way.
        self.furthest = syn.end  # The end of all that was seen, whether it was taken or not.
        self._sender = sender
        self._acknowledged = iss  # Up to here.
        self._irs = syn.seq
        peer_mss = syn.options.get(TcpOption.MSS, b"")
        mss = int.from_bytes(peer_mss, "big") if len(peer_mss) == 2 else inet.DEFAULT_MSS
        self.stream = Stream(iss + 1, syn.seq + 1, mss=min(mss, sender.path_mss(syn.flow)))
        options: dict[int, bytes] = {TcpOption.MSS: sender.path_mss(syn.flow).to_bytes(2, "big")}
        if len(scale := syn.options.get(TcpOption.WINDOW_SCALE, b"")) == 1:
            self.stream.snd_scale = min(scale[0], inet.MAX_WINDOW_SCALE)
            self.stream.rcv_scale = WINDOW_SCALE
            options[TcpOption.WINDOW_SCALE] = bytes([WINDOW_SCALE])
        if syn.options.get(TcpOption.SACK_PERMITTED) == b"":
            self.stream.sack = True
            options[TcpOption.SACK_PERMITTED] = b""
        self.stream.ecn = TcpFlag.ECE | TcpFlag.CWR in syn.flags  # RFC 3168, 6.1.1.
        flags = TcpFlag.SYN | TcpFlag.ACK | (TcpFlag.ECE if self.stream.ecn else 0)
        self._syn_ack = Segment(syn.flow, flags, iss, syn.seq + 1, MAX_WINDOW_FIELD, b"", options)

    def answer(self) -> Task[None]:
        """Send the SYN-ACK until it is acknowledged."""
        return self._sender.repeat(
            lambda: self._sender.send(self._syn_ack), lambda: not (self.established or self.ended)
        )

    @property
    def is_complete(self) -> bool:
        return len(self.received) == self.wanted

    def expect(self, name: str, wanted: int, reader: Callable[["Opening"], None]) -> None:
        """Wait for a message that ends `wanted` bytes into the stream."""
        self.awaited, self.wanted, self.reader = name, wanted, reader

    def send(self, data: bytes) -> Task[None]:
        """Send bytes until they are acknowledged. Nothing more is taken before that."""
        start, mss = self.stream.snd_nxt, self.stream.mss
        self.stream.snd_nxt = end = start + len(data)

        def send_all() -> None:
            for at in range(0, len(data), mss):
                part = data[at : at + mss]
                stream = replace(self.stream, snd_nxt=start + at + len(part))
                self._sender.send_on(self.flow, stream, part)

        return self._sender.repeat(send_all, lambda: self._acknowledged < end and not self.ended)

    def receive(self, segment: Segment) -> None:
        """Take a segment. The one that completes the bytes is left for the caller to answer."""
        if TcpFlag.RST in segment.flags:
            self.ended = distance(segment.seq, self.stream.rcv_nxt) == 0
        elif TcpFlag.SYN in segment.flags:
            if segment.seq == self._irs and not self.established:
                self._sender.send(self._syn_ack)
            else:
                self._sender.send_on(self.flow, self.stream)  # A challenge (RFC 5961).
        elif TcpFlag.ACK in segment.flags:
            if distance(segment.ack, self.stream.snd_nxt) == 0:
                self._receive_data(segment)
            elif not self.established:
                self._sender.refuse(segment)

    def _receive_data(self, segment: Segment) -> None:
        self.established, self._acknowledged = True, self.stream.snd_nxt
        if segment.data and distance(self.furthest, segment.end) > 0:
            self.furthest = segment.end
        self.stream.snd_wnd = segment.window << self.stream.snd_scale
        data = (_new_bytes(segment, self.stream) or b"")[: self.wanted - len(self.received)]
        self.received += data
        self.stream.rcv_nxt += len(data)
        if self.is_complete:
            return
        if TcpFlag.FIN in segment.flags and distance(self.stream.rcv_nxt, segment.end) == 1:
            self.stream.rcv_nxt += 1
            self._sender.reset(self.flow, self.stream)
            self.ended = True
        elif segment.data:
            self._sender.send_on(self.flow, self.stream)


class Closing:
    """A connection that has only `last` and a FIN left to send. What arrives is discarded."""

    def __init__(
        self, sender: Sender, flow: Flow, stream: Stream, last: bytes, peer_finished: bool
    ) -> None:
        self.flow = flow
        self.stream = stream
        self.ended = False
        self._sender = sender
        self._last = last
        self._peer_finished = peer_finished
        self._acknowledged = False
        stream.snd_nxt += len(last) + 1

    def answer(self) -> Task[None]:
        """Send the last bytes and the FIN until they are acknowledged."""
        return self._sender.repeat(
            lambda: self._sender.send_on(self.flow, self.stream, self._last, fin=True),
            lambda: not (self._acknowledged or self.ended),
        )

    def receive(self, segment: Segment) -> None:
        if TcpFlag.RST in segment.flags:
            # The peer may have sent bytes that were lost while hardware let go.
            self.ended = 0 <= distance(self.stream.rcv_nxt, segment.seq) <= RECEIVE_WINDOW
            return
        if TcpFlag.ACK in segment.flags and distance(segment.ack, self.stream.snd_nxt) == 0:
            self._acknowledged = True
        if _new_bytes(segment, self.stream) is not None:
            self.stream.rcv_nxt += max(0, distance(self.stream.rcv_nxt, segment.end))
            self._peer_finished |= TcpFlag.FIN in segment.flags
        if segment.end != segment.seq:
            self._sender.send_on(self.flow, self.stream)
        self.ended = self._acknowledged and self._peer_finished
