"""NVMe/TCP over TLS: the handshake, ICReq and ICResp. Hardware has the records after those."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from ..base.scheduler import Task
from ..config import keys
from ..config.model import Config, Listener
from ..journal.records import TlsSession
from ..net.segment import Flow
from ..net.tcp import Opening
from ..net.tls_engine import TrafficKeys
from ..net.tls_handshake import Handshake, HandshakeError
from ..net.tls_keys import SUITES, Direction, candidates
from ..nvmf.capacity import NONE_FREE
from ..wire import tls
from ..wire.inet import IpAddress
from ..wire.nvme import DISCOVERY_NQN
from ..wire.nvme_tcp import IcReq, c2h_term_req, quoted_bytes
from ..wire.tls import ContentType, PskIdentity
from .nvme_tcp import NvmeTcp, agree, check_ic_req
from .tcp_server import TcpServer, place_of

MAX_HANDSHAKE_BYTES, MAX_HANDSHAKE_RECORDS = 8192, 32
# ICReq may come a byte at a time, or in a record that is padded to the full.
MAX_IC_REQ_BYTES, MAX_IC_REQ_RECORDS = 2 * tls.MAX_RECORD_BYTES, 2 * IcReq.size()
MAX_WAITING = 128  # Steps of one address's handshakes.
MAX_IDENTITIES = 4  # Of one ClientHello.
MAX_DISCOVERY_FILES = 16


class _RefusedError(Exception):
    def __init__(self, cause: str, reason: str, last: bytes = b"") -> None:
        super().__init__(reason)
        self.cause, self.last = cause, last


class NvmeTls(NvmeTcp):
    """A `Dialect` of the TCP server. Once a connection is open, it is like any of NVMe/TCP.

    OpenSSL takes one step at a time, between the daemon's other work. Addresses take turns.
    """

    def __init__(self, server: TcpServer) -> None:
        super().__init__(server)
        self._backlog: dict[IpAddress, deque[Task[None]]] = {}

    def recognises(self, first: int) -> bool:
        return first == ContentType.HANDSHAKE

    def greet(self, opening: Opening) -> None:
        if problem := self._server.why_not_served(opening.flow, self.transport):
            self._server.reset(opening, problem)
        else:
            _Greeting(self._server, opening, partial(self._defer, opening.flow)).read(opening)

    def poll(self) -> None:
        """The plain dialect has the parser's faults, and the server those of records."""

    def _defer(self, flow: Flow, work: Task[None]) -> None:
        was_idle = not self._backlog
        waiting = self._backlog.setdefault(flow.route.remote, deque())
        if len(waiting) >= MAX_WAITING:
            raise _RefusedError("busy", "too many TLS handshakes of its address are waiting")
        waiting.append(work)
        if was_idle:
            self._server.sender.scheduler.spawn(self._work_off())

    def _work_off(self) -> Task[None]:
        while self._backlog:
            yield 0
            address = next(iter(self._backlog))
            waiting = self._backlog.pop(address)
            if next(waiting[0], None) is None:
                waiting.popleft()
            if waiting:
                self._backlog[address] = waiting


class _Greeting:
    """One connection, from its ClientHello to its ICResp. It takes a record at a time."""

    def __init__(
        self, server: TcpServer, opening: Opening, defer: Callable[[Task[None]], None]
    ) -> None:
        self._server, self._opening, self._defer = server, opening, defer
        self._start = 0  # Of the next record.
        self._most_bytes, self._records_left = MAX_HANDSHAKE_BYTES, MAX_HANDSHAKE_RECORDS
        self._hello: list[bytes] = []  # Its records so far.
        self._handshake: Handshake | None = None
        self._session: TlsSession | None = None
        self._directions: tuple[Direction, Direction] | None = None
        self._proved: tuple[PskIdentity, keys.ConfiguredPsk] | None = None
        self._ic_req = b""
        opening.on_lapse = partial(self._fail, "stalled")

    def read(self, opening: Opening) -> None:
        record, awaited = opening.received[self._start :], self._awaited
        has_header = len(record) >= tls.HEADER_BYTES
        size = tls.HEADER_BYTES + (tls.length_in(record) if has_header else 0)
        try:
            if record and record[0] not in tuple(ContentType):
                raise _RefusedError("bad_header", f"it sent plain text for its {awaited}")
            if self._start + size > self._most_bytes or not self._records_left:
                raise _RefusedError("too_long", f"its {awaited} is too long")
            opening.expect(awaited, self._start + size, self.read)
            if opening.is_complete:
                self._start, self._records_left = opening.wanted, self._records_left - 1
                self._take(record)
        except _RefusedError as error:
            self._refuse(error)

    @property
    def _awaited(self) -> str:
        return "ICReq" if self._directions else "TLS handshake"

    def _take(self, record: bytes) -> None:
        if self._directions:
            self._take_data(record, *self._directions)
        elif record[0] == ContentType.HANDSHAKE:
            self._collect_hello(record)
        elif self._handshake and not self._hello:
            self._continue(record)
        else:
            raise _RefusedError("bad_handshake", "its ClientHello is cut short")

    def _collect_hello(self, record: bytes) -> None:
        """A ClientHello costs a key exchange, so it waits for its turn."""
        self._hello.append(record)
        if tls.is_whole_message(b"".join(each[tls.HEADER_BYTES :] for each in self._hello)):
            records, self._hello = b"".join(self._hello), []
            self._opening.reader = lambda _: None
            self._defer(self._answer_hello(records))
        else:
            self._go_on()

    def _answer_hello(self, records: bytes) -> Task[None]:
        try:
            if self._opening.ended:
                return
            if self._handshake:  # It has asked for another key share.
                self._continue(records)
            else:
                yield from self._find_key(records)
        except _RefusedError as error:
            self._refuse(error)

    def _find_key(self, hello: bytes) -> Task[None]:
        """Only the binder tells which key a host has, so OpenSSL gets to try each."""
        probe, reason, alert = Handshake(), "it offers no pre-shared key", b""
        try:
            probe.take(hello)
        except HandshakeError as error:
            reason, alert = str(error), error.alert
        if not probe.identities:
            raise _RefusedError("bad_handshake", f"its TLS handshake failed: {reason}", alert)
        place = place_of(self._opening.flow, "tcp")
        refusal = _RefusedError("unknown_identity", "its TLS identity is not one of NVMe", alert)
        for raw in probe.identities[:MAX_IDENTITIES]:
            if not (identity := PskIdentity.parse(raw)):
                continue
            who, suite = f"{identity.hostnqn} for {identity.subnqn}", SUITES[identity.hash_id]
            refusal = _RefusedError("unknown_identity", f"there is no TLS key of {who} here", alert)
            for path in _files_of(self._server.config, identity, place):
                try:
                    configured = keys.read_as(keys.ConfiguredPsk, path)
                except keys.SecretError as error:
                    if refusal.cause != "wrong_key":
                        refusal = _RefusedError("key_file", str(error), alert)
                    continue
                refusal = _RefusedError("wrong_key", f"it has a wrong TLS key of {who}", alert)
                for psk in candidates(configured, identity):
                    yield 0
                    if self._opening.ended:
                        return
                    try:
                        self._proved = identity, configured
                        self._begin(Handshake(suite, raw, psk), identity, hello)
                        return
                    except HandshakeError as error:
                        refusal.last = error.alert
                        if "binder" not in str(error):
                            why = f"the TLS handshake of {who} failed: {error}"
                            raise _RefusedError("bad_handshake", why, error.alert) from None
        raise refusal

    def _begin(self, handshake: Handshake, identity: PskIdentity, hello: bytes) -> None:
        answer = handshake.take(hello)
        self._handshake = handshake
        self._session = TlsSession(
            hostnqn=identity.hostnqn, subnqn=identity.subnqn, cipher=SUITES[identity.hash_id].name
        )
        self._go_on(answer)

    def _continue(self, record: bytes) -> None:
        assert self._handshake
        try:
            answer = self._handshake.take(record)
        except HandshakeError as error:
            why = f"its TLS handshake failed: {error}"
            raise _RefusedError("bad_handshake", why, error.alert) from None
        if self._handshake.is_done:
            self._directions, self._handshake = self._handshake.directions(), None
            self._most_bytes = self._start + MAX_IC_REQ_BYTES
            self._records_left = MAX_IC_REQ_RECORDS
        self._go_on(answer)

    def _go_on(self, answer: bytes = b"") -> None:
        self._opening.expect(self._awaited, self._start + tls.HEADER_BYTES, self.read)
        if answer:
            self._server.sender.scheduler.spawn(self._opening.send(answer))

    def _take_data(self, record: bytes, sealing: Direction, opening: Direction) -> None:
        if record[0] != ContentType.APPLICATION_DATA:
            raise _RefusedError("bad_header", "its ICReq is not in a TLS record of data")
        if len(record) > tls.MAX_RECORD_BYTES:
            raise _RefusedError("too_long", "the TLS record of its ICReq is too long")
        if not (opened := opening.open(record)):
            raise _RefusedError("bad_tag", "the TLS record of its ICReq is damaged or forged")
        if opened[0] != ContentType.APPLICATION_DATA:
            raise _RefusedError("not_data", "it sent an alert or a KeyUpdate, and no ICReq")
        self._ic_req = request = self._ic_req + opened[1]
        if error := check_ic_req(request[: IcReq.size()]):
            last = sealing.seal(c2h_term_req(*error, request[: quoted_bytes(request)]))
            raise _RefusedError("bad_ic_req", f"{error[0].name} in its ICReq", last)
        if len(request) > IcReq.size():
            raise _RefusedError("bad_ic_req", "it sent more than its ICReq before the ICResp")
        if len(request) < IcReq.size():
            self._go_on()
            return
        identity = self._identity_still_in_force()
        connection, response = agree(self._server, self._opening, request)
        answer = sealing.seal(response)
        connection.tls = self._session
        tenant = f"{identity.hostnqn} {identity.subnqn}"
        connection.keys = TrafficKeys(sealing.for_hardware(), opening.for_hardware(), tenant)
        self._directions = None
        if not self._server.offload(self._opening, connection, answer):
            self._server.reset(self._opening, NONE_FREE)

    def _identity_still_in_force(self) -> PskIdentity:
        """Until now no listing has this connection, so nobody could drop it with its old key."""
        assert self._proved
        identity, configured = self._proved
        for path in _files_of(self._server.config, identity, place_of(self._opening.flow, "tcp")):
            with suppress(keys.SecretError):
                if keys.read_as(keys.ConfiguredPsk, path).is_same_as(configured):
                    return identity
        raise _RefusedError("wrong_key", f"the TLS key of {identity.hostnqn} has just changed")

    def _refuse(self, error: _RefusedError) -> None:
        self._fail(error.cause)
        self._server.turn_away(self._opening, str(error), error.last)

    def _fail(self, cause: str) -> None:
        self._server.fabric.tls_failures[cause] += 1
        self._handshake = self._directions = None


def _files_of(config: Config, identity: PskIdentity, place: Listener) -> Iterator[str]:
    """Discovery takes a host's key of any subsystem."""
    subsystems = (
        each
        for each in config.subsystems
        if identity.subnqn == DISCOVERY_NQN
        or (each.nqn == identity.subnqn and each.listens_at(place))
    )
    psks = filter(None, (each.psk_of(identity.hostnqn) for each in subsystems))
    files = dict.fromkeys(path for psk in psks for path in psk.files_in_force())
    return islice(files, MAX_DISCOVERY_FILES)
