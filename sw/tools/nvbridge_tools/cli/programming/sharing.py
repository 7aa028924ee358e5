"""A card with several functions, and a daemon that goes on with its other cards."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from nvbridge.api.client import Client
from nvbridge.api.results import CoreStatus
from nvbridge.base.errors import BridgeError
from nvbridge.hw.bus import slots, vfio
from nvbridge.hw.bus.keeper import Holder
from nvbridge.hw.capabilities import card_core_of, check_identity
from nvbridge.hw.registers import Registers

from .daemon import has_open


def peers() -> list[slots.Slot]:
    return [each for each in slots.cards() if not each.is_in_root_mode()]


def cores_of(socket: Path, pid: int | None) -> dict[slots.Slot, CoreStatus]:
    """Return a daemon's cores by function, if it drives this machine's cards in peer mode."""
    if pid is None or not any(has_open(pid, each.group_node) for each in peers()):
        return {}
    return {slots.Slot(each.pcie): each for each in Client(socket).core_list() if each.pcie}


def read_card_ids() -> dict[slots.Slot, str | None]:
    """Ask functions that have no daemon which card they are on. Only peer mode has two on one."""
    ids = {}
    for slot in found if len(found := peers()) > 1 else ():
        driver = slot.driver
        with suppress(BridgeError, OSError):  # Its card is then unknown.
            slot.bind()
            try:
                ids[slot] = _card_id(slot)
            finally:
                if driver != slots.VFIO_DRIVER:
                    slot.unbind()
    return ids


def held_with(functions: Collection[slots.Slot]) -> set[slots.Slot]:
    """Return all functions that stop serving with these, which have no daemon but a holder."""
    for slot in functions:
        with closing(vfio.Devices(Holder(slot))) as devices:
            if slot in devices.cards():
                return devices.cards()
    return set()


class Loan:
    """Functions that a running daemon must leave alone."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._addresses: set[str] = set()

    def take(self, functions: Collection[slots.Slot]) -> None:
        if addresses := [each.address for each in functions]:
            self._addresses.update(addresses)
            self._client.core_release(addresses=addresses)

    def give_back(self) -> None:
        if self._addresses:
            self._client.core_resume(addresses=sorted(self._addresses))


@contextmanager
def borrowing(socket: Path) -> Iterator[Loan]:
    loan = Loan(Client(socket))
    try:
        yield loan
    except BaseException:
        with suppress(BridgeError):  # The first error says more.
            loan.give_back()
        raise
    loan.give_back()


def _card_id(slot: slots.Slot) -> str | None:
    with vfio.open_card(slot) as bus:
        check_identity(mgmt := Registers(bus).mgmt)
        who = card_core_of(mgmt)
    return who.card_id if who else None
