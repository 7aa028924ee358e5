"""The passive side of RDMA CM, which opens and ends reliable connections. It knows no NVMe."""

import logging
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from random import Random
from typing import NamedTuple, Self

from ..base.scheduler import Scheduler, Task
from ..base.timing import MILLISECOND, SECOND, Timing
from ..journal.records import RoceLink
from ..wire import roce
from ..wire.roce import Answered, Drep, Dreq, Message, Mra, Rej, RejectReason, Rep, Req, Rtu
from .ip import IpStack, Route
from .mad import Mad, ManagementQueuePair
from .neighbours import TRIES
from .paths import QueuePair

MAX_RESOLVING = 256  # Further requests are dropped, and their hosts repeat them.
MAX_ENDED = 4096  # The oldest is forgotten first.
MIN_REPEAT_US, MAX_REPEAT_US = MILLISECOND, 8 * SECOND
RESOLVING_TIMEOUT = 20  # In an MRA: 4.3 s, which outlasts our search for the next hop.

log = logging.getLogger(__name__)


class State(Enum):
    RESOLVING = auto()  # The next hop's MAC address is not known yet.
    REPLIED = auto()
    ESTABLISHED = auto()
    DISCONNECTING = auto()
    ENDED = auto()


class RefusedError(Exception):
    """Answers a REQ with a REJ. The text goes to the log."""

    def __init__(self, text: str, reason: RejectReason, private: bytes = b"") -> None:
        super().__init__(text)
        self.reason, self.private = reason, private


class Acceptance(NamedTuple):
    """What the user of a channel has to say once its queue pair is live."""

    read_depth: int
    private: bytes
    on_lost: Callable[[], None]  # The host has let go: the queue pair must stop at once.


@dataclass(eq=False)
class Channel:
    """One connection, from its REQ on."""

    request: Req
    transaction: int
    pair: QueuePair
    local_id: int
    psn: int  # Of the host's first packet.
    guid: bytes  # Ours, as the host knows it even if the port changes or goes.
    state: State = State.RESOLVING
    acceptance: Acceptance | None = None
    quiet_until_us: int = 0  # The host's MRA asked us not to repeat the REP before then.

    @classmethod
    def restored(cls, record: RoceLink) -> Self:
        """It counts as established: a DREQ, which is repeated, also ends one that was not."""
        request = Req.parse(bytes.fromhex(record.request))
        pair = QueuePair(Route(*record.route), record.local_qp, request.qpn)
        guid, state = bytes.fromhex(record.guid), State.ESTABLISHED
        return cls(request, record.transaction, pair, record.local_id, record.psn, guid, state)

    def record(self) -> RoceLink:
        return RoceLink(
            route=self.pair.route,
            request=bytes(self.request).hex(),
            transaction=self.transaction,
            local_qp=self.pair.local_qp,
            local_id=self.local_id,
            psn=self.psn,
            guid=self.guid.hex(),
        )

    @property
    def service(self) -> int:
        return int(self.request.service_id & 0xFFFF)

    def establish(self) -> None:
        """Note that the host has the REP. Its first message proves that as well as an RTU."""
        if self.state == State.REPLIED:
            self.state = State.ESTABLISHED


class _Peer(NamedTuple):
    """A host's queue pair, which has one connection at a time."""

    route: Route
    guid: bytes
    qpn: int


class _Attempt(NamedTuple):
    """What a REQ has in common with its repeats only."""

    peer: _Peer
    comm_id: int
    psn: int


def _attempt(route: Route, request: Req) -> _Attempt:
    return _Attempt(_Peer(route, bytes(request.guid), request.qpn), request.local_id, request.psn)


def _rotation(numbers: range, random: Random, in_use: Container[int]) -> Iterator[int]:
    """Go round from a random start: a host refuses a number that it still remembers."""
    index = random.randrange(len(numbers))
    while True:
        index = (index + 1) % len(numbers)
        if numbers[index] not in in_use:
            yield numbers[index]


class ConnectionManager:
    """`accept` makes a channel's queue pair live, or raises RefusedError."""

    def __init__(
        self,
        ip: IpStack,
        scheduler: Scheduler,
        timing: Timing,
        random: Random,
        accept: Callable[[Channel], Acceptance],
    ) -> None:
        self.services: set[tuple[int, int]] = set()  # Ethernet port and service.
        self._ip = ip
        self._scheduler = scheduler
        self._timing = timing
        self._random = random
        self._accept = accept
        self._qp1 = ManagementQueuePair(ip, self._receive)
        self._by_id: dict[int, Channel] = {}
        self._by_qpn: dict[int, Channel] = {}
        self._by_peer: dict[_Peer, Channel] = {}
        self._ended: dict[_Attempt, None] = {}  # Oldest first.
        self._resolving = 0
        self._ids = _rotation(range(1, 1 << 32), random, self._by_id)
        self._qpns = _rotation(range(roce.CM_QP + 1, roce.MULTICAST_QP), random, self._by_qpn)

    def add(self, channel: Channel) -> None:
        """Answer for a channel from now on."""
        self._by_id[channel.local_id] = self._by_qpn[channel.pair.local_qp] = channel
        self._by_peer[_attempt(channel.pair.route, channel.request).peer] = channel

    def dismiss(self, channel: Channel) -> None:
        """Disconnect a restored channel. Its host may already have another on that queue pair."""
        self._by_id[channel.local_id] = self._by_qpn[channel.pair.local_qp] = channel
        self.disconnect(channel)

    def disconnect(self, channel: Channel) -> None:
        """Tell the host that a queue pair has stopped, unless the host let go first."""
        if channel.state == State.ESTABLISHED:
            channel.state = State.DISCONNECTING
            self._scheduler.spawn(self._disconnect(channel))
        elif channel.state == State.REPLIED:
            # A host looks up a REJ for a time-out by the GUID in its additional information.
            guid = channel.guid
            details = {"reason": RejectReason.TIMEOUT, "ari_length": len(guid), "ari": guid}
            self._send(channel, Rej(answered=Answered.OTHER, **details))
            self._end(channel)

    def carries(self, route: Route, mtu: int) -> bool:
        """Say whether a port's frames are large enough for a path MTU code."""
        return roce.packet_bytes(route.local, mtu) <= self._ip.port(route).mtu

    def _receive(self, mad: Mad) -> None:
        message = mad.message
        if isinstance(message, Req):
            self._receive_request(mad, message)
            return
        channel = self._addressee(mad)
        match message:
            case Dreq() if not channel or message.remote_qpn == channel.pair.local_qp:
                if channel:
                    self._lose(channel)
                # Also without a channel, since our first DREP may have been lost.
                reply = Drep(local_id=message.remote_id, remote_id=message.local_id)
                self._qp1.send(mad._replace(message=reply))
            case Rtu() if channel:
                channel.establish()
            case Mra() if channel and message.answered == Answered.REP:
                wait_us = min(roce.timeout_us(message.service_timeout), self._timing.connect_us)
                channel.quiet_until_us = self._scheduler.now_us + wait_us
            case Rej() if channel:
                log.warning("%s gave up its connection: reason %d", channel.pair, message.reason)
                self._lose(channel)
            case Drep() if channel and channel.state == State.DISCONNECTING:
                self._end(channel)
            case _:
                self._ip.drops["unexpected_mad"] += 1

    def _addressee(self, mad: Mad) -> Channel | None:
        """Return the channel that a message names, if it comes from that channel's host."""
        message = mad.message
        candidates = [self._by_id.get(message.remote_id)]
        if isinstance(message, Rej) and not message.remote_id:  # The host has seen no REP.
            candidates = list(self._by_id.values())
        sender = (mad.route, message.local_id)
        return next(
            (c for c in candidates if c and (c.pair.route, c.request.local_id) == sender), None
        )

    def _receive_request(self, mad: Mad, request: Req) -> None:
        attempt = _attempt(mad.route, request)
        known = self._by_peer.get(attempt.peer)
        if known and _attempt(mad.route, known.request) == attempt:
            if known.state == State.REPLIED:
                self._reply(known)
            elif known.state == State.DISCONNECTING:  # Its daemon may have died before the REP.
                self._refuse(mad, RefusedError("it is being closed", RejectReason.STALE_CONNECTION))
            return
        try:
            if attempt in self._ended:
                raise RefusedError("it repeats an old request", RejectReason.STALE_CONNECTION)
            self._check(mad.route, request)
        except RefusedError as refusal:
            self._refuse(mad, refusal)
            return
        if known:
            if known.state != State.DISCONNECTING:
                log.warning("closing the connection from %s: it connects anew", known.pair)
            self._lose(known)
        if self._resolving >= MAX_RESOLVING and not self._ip.next_hop_mac(mad.route):
            self._ip.drops["no_neighbour"] += 1
            return
        pair = QueuePair(mad.route, next(self._qpns), request.qpn)
        psn = self._random.getrandbits(roce.PSN_BITS)
        guid = roce.guid(self._ip.port(mad.route).mac_bytes)
        channel = Channel(request, mad.transaction, pair, next(self._ids), psn, guid)
        self.add(channel)
        self._scheduler.spawn(self._open(channel, mad))

    def _check(self, route: Route, request: Req) -> None:
        prefix, service = divmod(request.service_id, 1 << 16)
        if prefix != roce.SERVICE_ID_PREFIX or (route.port, service) not in self.services:
            text = f"nothing listens on service ID {request.service_id:#x}"
            raise RefusedError(text, RejectReason.INVALID_SERVICE_ID)
        if request.transport != roce.RELIABLE_CONNECTION or request.extended_transport:
            raise RefusedError(
                "it wants no reliable connection", RejectReason.INVALID_TRANSPORT_TYPE
            )
        if not roce.is_default_partition(request.pkey):
            raise RefusedError(f"its P_Key is {request.pkey:#x}", RejectReason.UNSUPPORTED)
        if request.ip_cm_major or not roce.CM_QP < request.qpn < roce.MULTICAST_QP:
            raise RefusedError("its RDMA CM version or QPN is invalid", RejectReason.UNSUPPORTED)
        if request.mtu not in roce.PATH_MTU_BYTES:
            raise RefusedError(f"its path MTU code is {request.mtu}", RejectReason.INVALID_PATH_MTU)
        if not self.carries(route, request.mtu):
            size, port = roce.PATH_MTU_BYTES[request.mtu], self._ip.port(route)
            needed = roce.packet_bytes(route.local, request.mtu)
            raise RefusedError(
                f"its path MTU of {size} needs an MTU of {needed}, and "
                f"port {port.index} has {port.mtu}; lower the host's MTU or raise the port's",
                RejectReason.INVALID_PATH_MTU,
            )

    def _refuse(self, mad: Mad, refusal: RefusedError) -> None:
        log.warning("refused %s QP %d: %s", mad.route.remote, mad.message.qpn, refusal)
        reply = Rej(remote_id=mad.message.local_id, reason=refusal.reason, private=refusal.private)
        self._qp1.send(mad._replace(message=reply))

    def _open(self, channel: Channel, mad: Mad) -> Task[None]:
        reachable = yield from self._resolve(channel)
        if channel.state == State.ENDED:
            return
        if not reachable:
            log.warning("refused %s: there is no way back to it", channel.pair)
            self._forget(channel)
            return
        try:
            self._check(mad.route, channel.request)  # The port may have changed meanwhile.
            channel.acceptance = self._accept(channel)
        except RefusedError as refusal:
            self._refuse(mad, refusal)
            self._forget(channel)
            return
        channel.state = State.REPLIED
        yield from self._repeat(channel, lambda: self._reply(channel))
        if channel.state == State.REPLIED:
            log.warning("closing the connection from %s: no answer to our REP", channel.pair)
            self.disconnect(channel)
            channel.acceptance.on_lost()

    def _resolve(self, channel: Channel) -> Task[bool]:
        """Wait for the next hop's MAC address, which hardware needs before the REP leaves."""
        route = channel.pair.route
        if self._ip.next_hop_mac(route):
            return True
        if not self._ip.is_routable(route):
            return False
        self._send(channel, Mra(service_timeout=RESOLVING_TIMEOUT))  # This also asks for it.
        self._resolving += 1
        found = yield from self._scheduler.until(
            lambda: self._ip.next_hop_mac(route), TRIES * SECOND
        )
        self._resolving -= 1
        return found

    def _reply(self, channel: Channel) -> None:
        assert channel.acceptance
        reply = Rep(
            qpn=channel.pair.local_qp,
            psn=channel.psn,
            responder_resources=0,  # We expose no memory, whatever the host would like to read.
            initiator_depth=channel.acceptance.read_depth,
            target_ack_delay=self._timing.roce.target_ack_delay,
            rnr_retries=roce.ENDLESS_RNR_RETRIES,
            guid=channel.guid,
            private=channel.acceptance.private,
        )
        self._send(channel, reply)

    def _disconnect(self, channel: Channel) -> Task[None]:
        channel.transaction = self._random.getrandbits(64)
        channel.quiet_until_us = 0
        request = Dreq(remote_qpn=channel.pair.remote_qp)
        yield from self._repeat(channel, lambda: self._send(channel, request))
        self._end(channel)

    def _repeat(self, channel: Channel, send: Callable[[], None]) -> Task[None]:
        """Send until the state changes, as often and as patiently as the REQ asked for."""
        state, asked_us = channel.state, roce.timeout_us(channel.request.local_cm_timeout)
        for _ in range(1 + channel.request.cm_retries):
            send()
            yield max(MIN_REPEAT_US, min(asked_us, MAX_REPEAT_US))
            if channel.quiet_until_us > self._scheduler.now_us:
                yield channel.quiet_until_us - self._scheduler.now_us
            if channel.state != state:
                return

    def _send(self, channel: Channel, message: Message) -> None:
        message.local_id, message.remote_id = channel.local_id, channel.request.local_id
        self._qp1.send(Mad(channel.pair.route, channel.transaction, message))

    def _lose(self, channel: Channel) -> None:
        self._end(channel)
        if channel.acceptance:
            channel.acceptance.on_lost()

    def _end(self, channel: Channel) -> None:
        """Forget a channel, but keep enough to know a late repeat of its REQ."""
        if channel.state != State.ENDED:
            self._forget(channel)
            self._ended[_attempt(channel.pair.route, channel.request)] = None
            if len(self._ended) > MAX_ENDED:
                del self._ended[next(iter(self._ended))]

    def _forget(self, channel: Channel) -> None:
        channel.state = State.ENDED
        del self._by_id[channel.local_id], self._by_qpn[channel.pair.local_qp]
        peer = _attempt(channel.pair.route, channel.request).peer
        if self._by_peer.get(peer) is channel:
            del self._by_peer[peer]
