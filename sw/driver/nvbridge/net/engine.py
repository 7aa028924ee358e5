"""The hardware that carries an established connection: TCP and NVMe/TCP."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ..base.timing import Timing
from ..hw.capabilities import has_tls
from ..hw.registers import Registers
from ..hw.registers.nvme_tcp import CommandOp as FramingOp
from ..hw.registers.tcp import CommandOp as TcpOp
from ..hw.registers.tcp import EventHeadKind as TcpEvent
from ..hw.registers.tls import FaultCause as TlsFault
from .backlog import backlog_passes
from .paths import Paths
from .segment import SEQUENCE_SPACE, Flow
from .tls_engine import TlsEngine, TrafficKeys

RECEIVE_WINDOW = 512 * 1024
WINDOW_SCALE = 4
MIN_MSS = 256
MAX_BURST_BYTES, MAX_BURST_SEGMENTS = 18_000, 16
MAX_H2C_DATA = 128 * 1024


@dataclass
class Stream:
    """The state that passes from the daemon's TCP to the hardware's."""

    snd_nxt: int
    rcv_nxt: int
    mss: int
    snd_wnd: int = 0
    snd_scale: int = 0
    rcv_scale: int = 0
    sack: bool = False
    ecn: bool = False
    whole: bool = False  # Segments end between the messages of the protocol above.


@dataclass
class Framing:
    """The options of nvme_tcp.command."""

    hdgst: bool
    ddgst: bool
    io: bool = False
    success: bool = False


@dataclass(frozen=True)
class Position:
    """Where the hardware's connection stands."""

    snd_nxt: int
    rcv_nxt: int
    undelivered: int  # Bytes queued or sent, and not acknowledged.
    in_flight: int = 0  # Those of them that were sent.
    mss: int = 0
    window_shut: bool = False  # The host's.

    @property
    def snd_una(self) -> int:
        return self.snd_nxt - self.in_flight


@dataclass(frozen=True)
class Fault:
    conn: int
    fes: int  # 0: the host sent an H2CTermReq.
    fei: int
    header: bytes


class TcpEngine:
    def __init__(self, registers: Registers, paths: Paths, timing: Timing) -> None:
        self._tcp, self._framing = registers.tcp, registers.nvme_tcp
        self._card, self._paths = registers, paths
        self.tls = TlsEngine(registers.tls, timing) if has_tls(registers) else None
        self._tcp.min_rto_us.write(timing.min_rto_us)
        self._tcp.initial_rto_us.write(timing.initial_rto_us)
        self._tcp.max_rto_us.write(timing.max_rto_us)
        self._tcp.min_probe_us.write(timing.min_probe_us)
        self._tcp.ack_delay_us.write(timing.ack_delay_us)
        self._tcp.window.write(RECEIVE_WINDOW)

    def has_room(self, flow: Flow) -> bool:
        return self._paths.has_room(flow)

    def open(
        self,
        conn: int,
        flow: Flow,
        mac: bytes,
        stream: Stream,
        framing: Framing | None = None,
        keys: TrafficKeys | None = None,
    ) -> None:
        """Hand a connection to the hardware, which takes its segments from now on.

        Without `framing` it is not NVMe/TCP, and the caller has opened it in another block.
        """
        self.set_path(conn, flow, mac)
        if framing:
            self._framing.command.write(conn=conn, op=FramingOp.OPEN, **vars(framing))
        if keys:
            assert self.tls
            self.tls.load(conn, keys)
        elif self.tls:
            self.tls.clear(conn)
        stage = self._tcp.stage
        stage.snd_una.write(stream.snd_nxt % SEQUENCE_SPACE)
        stage.rcv_nxt.write(stream.rcv_nxt % SEQUENCE_SPACE)
        stage.snd_wnd.write(min(stream.snd_wnd, (1 << 23) - 1))
        self._stage_sizes(stream.mss, stream.whole)
        stage.options.write(
            snd_scale=stream.snd_scale,
            rcv_scale=stream.rcv_scale,
            port=flow.route.port_in_core,
            sack=stream.sack,
            ecn=stream.ecn,
        )
        self._tcp.command.write(conn=conn, op=TcpOp.OPEN)
        self._paths.insert(conn, flow)

    def limit_keys(self, strict: bool) -> None:
        if self.tls:
            self.tls.limit_keys(strict)

    def forget_keys(self, conn: int) -> None:
        """Call it once a closed TLS connection's last bytes and commands have left every queue."""
        assert self.tls
        self.tls.clear(conn)

    def adopt(self, conn: int, flow: Flow) -> bytes | None:
        """Return the next hop of a connection that hardware carries; close any other for good."""
        self._tcp.command.write(conn=conn, op=TcpOp.LOAD)
        if self._paths.adopt(conn, flow, wanted=bool(self._tcp.state.flags.read().open)):
            return self._paths.load(conn)[0]
        self._tcp.command.write(conn=conn, op=TcpOp.CLOSE)
        return None

    def set_path(self, conn: int, flow: Flow, mac: bytes) -> None:
        self._paths.store(conn, flow, mac)

    def set_framing(self, conn: int, framing: Framing) -> None:
        self._framing.command.write(conn=conn, op=FramingOp.CHANGE, **vars(framing))

    def resize(self, conn: int, mss: int) -> None:
        """Change an open connection's MSS. What it has in flight is resent at once."""
        self._tcp.command.write(conn=conn, op=TcpOp.LOAD)
        old = self._tcp.stage.sizes.read()
        # Its messages were made to fit the MSS that it opened with.
        self._stage_sizes(mss, whole=bool(old.whole) and mss >= old.mss)
        self._tcp.command.write(conn=conn, op=TcpOp.RESIZE)

    def position(self, conn: int) -> Position:
        self._tcp.command.write(conn=conn, op=TcpOp.LOAD)
        return self._loaded_position()

    def close(self, conn: int, flow: Flow) -> Position:
        """Take a connection back from the hardware, which sends nothing more on it."""
        self._tcp.command.write(conn=conn, op=TcpOp.CLOSE)
        position = self._loaded_position()
        self._paths.remove(flow)
        return position

    def has_heard(self, conn: int) -> bool:
        """Say whether an acceptable segment has come since the last call."""
        self._tcp.command.write(conn=conn, op=TcpOp.LISTEN)
        return bool(self._tcp.state.flags.read().heard)

    def timeouts(self) -> int:
        return self._tcp.timeouts.read()

    def is_parsed(self, conn: int) -> bool:
        """Say whether the parser has seen all the bytes of a closed connection, and its end."""
        self._tcp.command.write(conn=conn, op=TcpOp.LOAD)
        return not self._tcp.state.flags.read().parsing

    def backlog_passes(self) -> Callable[[], bool]:
        return backlog_passes(self._card)

    def events(self) -> Iterator[tuple[int, TcpEvent]]:
        """Each stays in hardware until it has been acted on, for a new daemon to find."""
        while (event := self._tcp.event_head.read()).valid:
            yield event.conn, TcpEvent(event.kind)
            self._tcp.event_pop.write(pop=1)

    def faults(self) -> Iterator[Fault]:
        while (fault := self._framing.fault.read()).valid:
            yield Fault(fault.conn, fault.fes, fault.fei, self._framing.fault_header.read())
            self._framing.fault_pop.write(pop=1)

    def tls_faults(self) -> Iterable[tuple[int, TlsFault]]:
        return self.tls.faults() if self.tls else ()

    def _stage_sizes(self, mss: int, whole: bool) -> None:
        segments = min(MAX_BURST_SEGMENTS, MAX_BURST_BYTES // mss)
        self._tcp.stage.sizes.write(mss=mss, burst=segments * mss, whole=whole)

    def _loaded_position(self) -> Position:
        sent = self._tcp.state.sent.read()
        return Position(
            snd_nxt=self._tcp.stage.snd_una.read() + sent,
            rcv_nxt=self._tcp.stage.rcv_nxt.read(),
            undelivered=self._tcp.state.queued.read(),
            in_flight=sent,
            mss=self._tcp.stage.sizes.read().mss,
            window_shut=not self._tcp.stage.snd_wnd.read(),
        )
