"""What the daemon reports of its configuration, its SSDs and its hosts."""

from typing import Any, get_args
from uuid import UUID

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from ..config.changes import Step
from ..config.credentials import Dhchap, Psk, Tls
from ..config.disks import SsdFacts
from ..config.fields import AnaState, Cipher, Ip, OptionalCommand, Pause, Result, TransportName
from ..config.ledger import Change
from ..config.model import Address, Listener, Namespace, Subsystem
from ..config.volumes import Extent, RateLimit, Slice, Volume


class Account(Result):
    """What a change does."""

    changes: tuple[Step, ...]
    cuts_off: tuple[str, ...] = Field(description="What connected hosts lose, in words.")
    destroys: tuple[str, ...] = Field(description="Which data is given up, in words.")
    erases: tuple[Extent, ...] = Field(
        description="Blocks that are now to be erased. They stay in `erasure_list` until they are."
    )


class Restored(Account):
    """What replacing the whole configuration does."""

    notes: tuple[str, ...]


class Undone(Restored):
    """What an undo does."""

    undone: Change


class CoreStatus(Result):
    """One of the cores that share the SSDs."""

    index: int
    ports: tuple[int, ...]
    problem: str | None = Field(description="Why it serves nothing.")
    connections: int
    card_id: str | None = Field(description="Its FPGA's device DNA, if the design can read that.")
    core_on_card: int | None
    pcie: str | None = Field(description="Its PCI address; for a missing core, the likely one.")


class LldpNeighbour(Result):
    """What a station on a port's cable says of itself, with what cannot be printed spelt out."""

    chassis_id: str
    port_id: str
    system_name: str | None
    port_description: str | None
    system_description: str | None
    management_addresses: tuple[Ip, ...]
    seconds_left: int = Field(description="Until it is forgotten, unless it speaks again.")


class PortStatus(Result):
    """An Ethernet port. The settings of one that was never set are null."""

    index: int
    mac: str | None = None
    mtu: int | None = None
    addresses: tuple[Address, ...] = ()
    fec: bool | None = None
    pause: Pause | None = None
    dscp: int | None = None
    priority: int | None = None
    read_depth: int | None = None
    drained: bool = False
    lldp: bool | None = Field(default=None, description="Whether it sends LLDP.")
    neighbours: tuple[LldpNeighbour, ...] = ()
    link_local: Ip | None = Field(default=None, description="It has one if it has IPv6.")
    transports: tuple[TransportName, ...] = Field(
        default=get_args(TransportName), description="Those that the bitstream has."
    )
    link_up: bool
    link_gbps: int
    fec_locked: bool
    problem: str | None = Field(default=None, description="Why its link is down.")
    fec_corrected: int = Field(
        default=0, description="Code words, since the card's reset. It wraps at 2^32."
    )
    fec_uncorrected: int = 0


class PortChange(Account, PortStatus):
    pass


class ErasureStatus(Extent, Result):
    """Blocks that are being zeroed."""

    device_name: str
    done: int = Field(description="Bytes from its start.")
    cancelled: bool
    problem: str | None = Field(description="Why it waits.")


class VolumeStatus(Volume, Result):
    """A volume."""

    device_name: str
    missing: bool = Field(description="Its SSD is not there, or has failed.")
    nqn: str | None = Field(description="The subsystem that serves it.")
    nsid: int | None
    hosts: tuple[str, ...] | None = Field(description="Whose data it may hold; null for anyone's.")
    shares_with: tuple[str, ...] = Field(description="The volumes that it overlaps.")
    erasing: tuple[ErasureStatus, ...]


class VolumeChange(Account, VolumeStatus):
    pass


class _OfSubsystem(Result):
    nqn: str = Field(description="Its subsystem.")


class NamespaceStatus(RateLimit, Slice, Namespace, Result):
    """A namespace, with the blocks of its volume. Where `hosts` is null, all may use it."""

    device_name: str
    waiting: str | None = Field(description="Why hosts do not have it yet.")
    shares_with: tuple[str, ...] = Field(description="The mapped volumes that it overlaps.")


class NamespaceRow(NamespaceStatus, _OfSubsystem):
    pass


class NamespaceChange(Account, NamespaceStatus):
    pass


class RegistrantStatus(Result):
    hostid: UUID
    hostnqn: str = Field(description="As it was when the host registered.")
    key: str = Field(description="In hexadecimal.")
    holds: bool


class ReservationStatus(_OfSubsystem):
    nsid: int
    type: str | None = Field(description="Such as `write_exclusive`; null if no host holds one.")
    generation: int
    persists: bool = Field(description="It outlasts a reset of the card.")
    registrants: tuple[RegistrantStatus, ...]


class PathStatus(Result):
    """The ANA state that hosts are given at one address, with any draining of its port."""

    address: Ip | None = Field(description="Null while the listener has none.")
    state: AnaState
    groups: tuple[int, ...]


class ListenerStatus(Listener, Result):
    """A listener."""

    addresses: tuple[Ip, ...] = Field(description="Those on which it listens now.")
    waiting: str | None = Field(description="Why it does not listen yet.")
    require_tls: bool = False
    drained: bool = Field(default=False, description="Its port is.")
    ana: tuple[PathStatus, ...] = Field(default=(), description="Of the groups that are in use.")


class ListenerRow(ListenerStatus, _OfSubsystem):
    pass


class ControllerStatus(Result):
    """One host's association with a subsystem, over one path."""

    cntlid: int
    hostnqn: str
    transport: TransportName
    port: int
    peer: str
    io_queues: int
    nsids: tuple[int, ...]
    ana: dict[int, AnaState] = Field(default={}, description="The state of each of its groups.")


class SubsystemStatus(Subsystem, Result):
    """A subsystem, and who is connected to it."""

    listeners: tuple[ListenerStatus, ...]
    namespaces: tuple[NamespaceStatus, ...]
    controllers: tuple[ControllerStatus, ...]


class KeyStatus(Dhchap, Result):
    """How a host authenticates."""

    problem: str | None = Field(description="Why a key file cannot be used.")


class PskStatus(Psk, Result):
    """A host's key for TLS."""

    problem: str | None = Field(description="Why it cannot be used.")


class TlsStatus(Tls, Result):
    """The settings of TLS."""

    available: bool = Field(description="The bitstream has TLS.")


class HostRow(_OfSubsystem):
    """A host that a subsystem names."""

    host: str
    nsids: tuple[int, ...]
    dhchap: KeyStatus | None = Field(default=None, description="Left out if it has no keys.")
    psk: PskStatus | None = Field(default=None, description="Likewise.")

    @model_serializer(mode="wrap")
    def _without_absent_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if value is not None}


class ConnectionStatus(Listener, Result):
    """One queue. Before its Connect command it has no subsystem, host or controller."""

    id: int
    peer: str
    nqn: str | None
    host: str | None
    cntlid: int | None
    qid: int | None
    depth: int | None
    authenticated: bool
    cipher: Cipher | None = Field(default=None, description="Of its TLS; null without.")


class QuotaStatus(Result):
    """How many connections a host may hold on each core."""

    host: str | None = Field(description="Null for each host that has no quota of its own.")
    connections: int
    is_set: bool
    held: int | None = Field(description="On the core where it holds most.")


class SsdStatus(SsdFacts):
    """An SSD, and the room on it."""

    claimed: bool
    free: int
    largest_free: int


class RescannedSsd(SsdStatus):
    started: bool = Field(description="It works now, and did not before.")


class PcieHop(Result):
    """A function on the way from a root port to an SSD."""

    pcie: str
    role: str
    id: str = Field(description="Vendor and device.")
    link: str
    max_link: str
    below_max: bool


class SsdDetails(SsdStatus):
    """If the SSD does not answer, its links are null and its path is empty."""

    link: str | None  # type: ignore[assignment]
    max_link: str | None
    commands: tuple[OptionalCommand, ...] = Field(
        default=(), description="The optional ones that it may get."
    )
    masked: tuple[OptionalCommand, ...] = ()
    quirks: tuple[str, ...] = Field(default=(), description="Known by its PCI ID.")
    path: tuple[PcieHop, ...]
    namespaces: tuple[NamespaceRow, ...]


class RootPortStatus(Result):
    """A root port, and its PCIe link."""

    index: int
    link: str | None = Field(description="Its speed and width; null while it is down.")
    max_generation: int | None = Field(description="The limit that is set.")
    state: str = Field(description="Of its LTSSM.")
    problem: str | None = Field(description="Why its link is down.")
    errors: int = Field(description="Since the port was last reset, up to 65,535.")
    error_kinds: tuple[str, ...]


class Event(Result):
    """One message of the daemon's log."""

    id: int
    time: str = Field(description="ISO 8601, in UTC.")
    level: str
    text: str
    by: str | None = Field(default=None, description="Who asked for this change.")
