"""Queues, and the connections that carry them."""

from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from ..config.model import Listener
from ..journal.records import Parked, RoceLink, TcpLink, TlsSession


class Link(Protocol):
    """A transport's connection, as the controllers see it."""

    listener: Listener  # Where it arrived, with the address.
    live: bool  # Hardware carries it.
    tls: TlsSession | None

    @property
    def route(self) -> Hashable:
        """Equal for the connections between the same two addresses."""

    def record(self) -> TcpLink | RoceLink:
        """Return what the next daemon needs to take it up."""

    def heard(self) -> None:
        """Note that a command has arrived."""

    def connected(self, io: bool, may_imply_success: bool) -> None:
        """Note what kind of queue this is, before Connect or authentication is answered."""

    def probe(self) -> None:
        """Send something that the host's transport must answer, and that changes nothing."""

    def has_answered(self) -> bool:
        """Say whether the host has acknowledged anything, new or not, since the last call."""

    def close(self, reason: str) -> None:
        """End the connection. The transport calls `Fabric.stop`, and later `Fabric.detach`."""


class Trust(Enum):
    PENDING = auto()  # It may only connect and authenticate.
    UNASKED = auto()  # Its host had no key when it connected.
    PROVEN = auto()


@dataclass(eq=False)
class Queue:
    conn: int
    link: Link
    size: int = 0  # Entries. 0 until Connect.
    qid: int = 0
    flow_control: bool = True
    trust: Trust = Trust.PENDING
    stopped: bool = False
    connect_by_us: int = 0
    parked: list[Parked] = field(
        default_factory=list
    )  # Commands that the daemon has yet to answer.


def take_numbers(free: deque[int], count: int, these: Sequence[int] = ()) -> list[int]:
    """Take `these` out of the free numbers of a table, or else the first `count`."""
    for number in these:
        free.remove(number)
    return list(these) or [free.popleft() for _ in range(count)]
