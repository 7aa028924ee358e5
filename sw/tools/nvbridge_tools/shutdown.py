"""Shutting a card's SSDs down from outside its daemon."""

from nvbridge.base.errors import CardError
from nvbridge.base.timing import BOARD
from nvbridge.hw.bus import slots, vfio, vfio_cards
from nvbridge.hw.functions import Functions
from nvbridge.journal.adoption import is_running
from nvbridge.ssd.shutdown import shut_down_ssds


def without_daemon(slot: slots.Slot, devices: vfio.Devices) -> dict[str, str | None]:
    """Return the SSDs that were in use, each with what kept it from shutting down, or None.

    In peer mode they are those of all the cards that `devices` has inherited, if this is one.
    """
    chosen = sorted(devices.cards(), key=lambda each: each.address) or [slot]
    if slot not in chosen:
        return {}
    with vfio_cards.open_cards(chosen, devices) as cards:
        functions = Functions(cards)
        functions.open_all()
        idle = [each for each in functions.live if not is_running(each)]
        if len(idle) == len(functions.live):
            return {}
        for each in idle:
            functions.leave_out(each, CardError("it has no SSDs"))
        return shut_down_ssds(functions, BOARD)
