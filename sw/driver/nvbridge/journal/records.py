"""What the journal holds: all that a daemon knows and the card cannot tell the next one.

A new field needs a default that suits an older daemon's record, so that hosts keep their
connections across an upgrade. Any other change needs a new FORMAT, and the card is then reset.
"""

from typing import Literal
from uuid import UUID

from pydantic import Field

from ..config.fields import AnaState, Cipher, Ip, Model
from ..config.model import Subsystem
from ..config.seats import CardCore
from ..config.volumes import Identity, Slice
from ..config.workload import Workload

FORMAT = 3
ONLY = 0  # The key of a record of which there is one.

Pair = tuple[int, int]
Location = tuple[int, ...]  # Bus, device and function.
Path = tuple[str, str, str]  # A host's NQN, a subsystem's, and the listener between them.
OperationKind = Literal["format", "sanitize", "update", "self-test", "shutdown"]
Route = tuple[int, int, Ip, Ip]


class CardRecord(Model):
    """A core has one for as long as the journal describes it."""

    at_rest: dict[str, int]  # The target's pools.
    who: CardCore | None = None


class Answer(Model):
    op: int
    conn: int = 0
    cid: int = 0
    status: int = 0
    result: int = 0


class RepliesRecord(Model):
    """The last batch of replies. The card's count tells how many of them it was given."""

    count_before: int
    answers: tuple[Answer, ...]


class FabricRecord(Model):
    generation: int
    last_cntlids: dict[str, int]


class TlsSession(Model):
    """The names in the identity that a host has proved, and the suite. Only hardware has keys."""

    hostnqn: str
    subnqn: str
    cipher: Cipher


class TcpLink(Model):
    transport: Literal["tcp", "iwarp"]
    route: Route
    local_port: int
    remote_port: int
    mss: int
    rcv_scale: int
    crc: bool
    tls: TlsSession | None = None


class RoceLink(Model):
    route: Route
    request: str  # The REQ, in hexadecimal.
    transaction: int
    local_qp: int
    local_id: int
    psn: int
    guid: str


class Parked(Model):
    """A command that is yet to be answered, and its data, in hexadecimal."""

    token: int
    sqe: str
    data: str


class QueueRecord(Model):
    """By connection number, from before hardware has the connection until it has drained."""

    link: TcpLink | RoceLink
    controller: int | None  # The key of its record.
    qid: int
    size: int
    flow_control: bool
    trust: str
    authenticating: bool
    stopped: bool
    parked: tuple[Parked, ...] = ()


class Belief(Model):
    """What a host has been told of an NSID."""

    disk: Identity
    size: int
    read_only: bool
    scans: int = 0  # That have found it gone.

    def names(self, other: Identity) -> bool:
        """Say whether another disk has one of its identifiers."""
        mine, eui64 = self.disk, other.eui64 or ""
        return mine.uuid == other.uuid or mine.nguid == other.nguid or mine.eui64 == eui64


class PathRecord(Model):
    path: Path
    beliefs: dict[int, Belief]


class EventsRecord(Model):
    """Sets of notices, as bits of OAES, and the identifiers of the requests that wait."""

    enabled: int
    pending: int
    masked: int
    requests: tuple[int, ...]


class NotificationsRecord(Model):
    masks: tuple[Pair, ...] = ()  # Each after its NSID.
    count: int = 0
    unread: tuple[tuple[int, int, int], ...] = ()  # Each with its count, its type and its NSID.


class GroupRecord(Model):
    state: AnaState
    nsids: tuple[int, ...]  # In rising order. Empty once its last namespace has left.
    changes: int = 1


class AnaRecord(Model):
    changes: int = 0
    groups: dict[int, GroupRecord] = Field(default_factory=dict)
    has_read: bool = False
    has_news: bool = False


class FeaturesRecord(Model):
    """What a host has set since its controller was enabled."""

    arbitration: int = 0b111  # No limit to a burst.
    power_management: int = 0
    write_atomicity: int = 0
    error_recovery: dict[int, int] = Field(default_factory=dict)  # By NSID; 0 is for all others.
    over_kelvins: int | None = None  # None: WCTEMP.
    under_kelvins: int = 0


class ControllerRecord(Model):
    """By a key of its own, since it lasts until its last queue has drained."""

    subnqn: str
    hostnqn: str
    hostid: str
    listener: str
    cntlid: int
    subsystem: Subsystem | None  # Without its lists.
    depth: int
    kato_ms: int
    exports: dict[int, int]  # The card's namespace numbers, by NSID.
    beliefs: dict[int, Belief]
    changed_nsids: set[int]
    advertised: Pair | None
    cc: int
    fatal: bool
    flushing: set[int]
    granted: int | None
    events: EventsRecord
    notifications: NotificationsRecord = NotificationsRecord()
    ana: AnaRecord = AnaRecord()
    features: FeaturesRecord = FeaturesRecord()
    warnings: int = 0


class ExportRecord(Model):
    """By the card's namespace number."""

    volume: Slice
    read_only: bool
    ssd: int | None
    abilities: Pair
    draining: bool
    nsid: int = 0
    fuses: bool = False
    had_pairs: bool = False


class CachesRecord(Model):
    """Hosts, each with a namespace, whose writes an SSD's cache may hold or has lost."""

    unflushed: tuple[tuple[tuple[str, UUID], int], ...]  # With the SSD's power cycles.
    untold: set[tuple[str, UUID]]


class SlotRecord(Model):
    location: Location
    bridges: tuple[Location, ...]
    memory: Pair


class WalkRecord(Model):
    slots: tuple[SlotRecord, ...]
    express: tuple[tuple[Location, int], ...]
    max_payload_bytes: int


class RootPortRecord(Model):
    """By root port, while its enumeration holds."""

    link_losses: int
    walk: WalkRecord
    cores: tuple[int, ...] = (0,)  # That have queues on its SSDs.


class AtomicSizes(Model):
    """In blocks, and not zero-based. A boundary of 0 is none."""

    normal: int = 1
    power_fail: int = 1
    normal_boundary: int = 0
    power_fail_boundary: int = 0
    boundary_offset: int = 0


class PreferredSizes(Model):
    """In blocks, and not zero-based."""

    write_granularity: int
    write_alignment: int
    discard_granularity: int
    discard_alignment: int
    optimal_write: int


class SsdRecord(Model):
    """By SSD number."""

    port: int
    location: Location
    bar: int
    bar_bytes: int
    link: Pair
    bridges: tuple[Location, ...]
    problem: str | None
    fault: str | None
    resets: int
    serial: str
    model: str
    firmware: str
    size: int
    block_size: int
    max_commands: int
    abilities: Pair
    cap: int
    nsid: int
    queue_order: int
    has_cache: bool
    power_cycles: int
    dlfeat: int
    flush_queues: set[int]
    submitted: dict[int, int]
    pending: int | None
    pci_id: int = 0
    atomic: AtomicSizes = AtomicSizes()
    preferred: PreferredSizes | None = None
    hot_kelvins: Pair = (0, 0)
    patience_us: int = 0  # Of a pending command that may take long, once its doorbell was rung.


class OperationRecord(Model):
    """By SSD number, while it runs."""

    id: int
    serial: str
    kind: OperationKind
    has_begun: bool


class PerfRecord(Model):
    id: int
    workload: Workload
    ssds: tuple[int, ...]
    conns: tuple[int, ...]
    namespaces: tuple[int, ...]


# Each core has its own of these.
CORE_KINDS = CardRecord, RepliesRecord, QueueRecord, ControllerRecord, PerfRecord
KINDS = (
    *CORE_KINDS,
    FabricRecord,
    PathRecord,
    ExportRecord,
    CachesRecord,
    RootPortRecord,
    SsdRecord,
    OperationRecord,
)
