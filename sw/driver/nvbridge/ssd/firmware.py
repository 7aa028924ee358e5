"""Stores firmware in an SSD while it serves hosts, and restarts it to activate that."""

from collections.abc import Callable

from ..base.scheduler import Task
from ..wire.nvme_upkeep import CommitAction, UpkeepStatus
from .custody import Custody
from .device import Ssd
from .errors import SsdError
from .operation import BUSY_WITH, Operation
from .upkeep import PIECE_BYTES, Slots


def choose_slot(slots: Slots, wanted: int | None, stores: bool, activates: bool) -> int:
    """By default an image goes beside the running one, which is then there to go back to."""
    writable = list(filter(slots.is_writable, slots.revisions))
    slot = wanted or min(writable, key=lambda each: each == slots.active, default=1)
    if slot not in slots.revisions:
        raise SsdError(f"it has no firmware slot {slot}; see `ssd_firmware_list`")
    if stores and slot not in writable:
        raise SsdError(f"its firmware slot {slot} is read-only")
    if not stores and not slots.revisions[slot]:
        raise SsdError(f"its firmware slot {slot} is empty")
    if not activates and slot in (slots.active, slots.next):
        raise SsdError(
            f"any reset would activate an image in slot {slot}, so that needs `activate`"
        )
    return slot


def store(operation: Operation, ssd: Ssd, image: bytes, slot: int, activates: bool) -> Task[int]:
    """Commit an image, or without one what the slot has. Return the kind of reset that it needs."""
    resets = ssd.resets

    def commit() -> Task[int]:
        if image and ssd.resets != resets:
            raise SsdError("it was reset, and has dropped the image")
        replace = CommitAction.REPLACE_AND_ACTIVATE if activates else CommitAction.REPLACE
        return (yield from ssd.upkeep.commit(slot, replace if image else CommitAction.ACTIVATE))

    for offset in range(0, len(image), PIECE_BYTES):
        operation.progress = offset / len(image)
        yield from ssd.alone(ssd.upkeep.download(offset, image[offset : offset + PIECE_BYTES]))
    operation.progress = None
    return (yield from ssd.alone(commit()))


def stop_to_activate(
    custody: Custody, ssd: Ssd, slot: int, reset: int, objection: Callable[[], str | None]
) -> Task[None]:
    """Take an SSD whose next reset activates a slot. `objection` says what that would hurt."""
    if reset == UpkeepStatus.NEEDS_SUBSYSTEM_RESET:
        raise SsdError(f"slot {slot} is stored, and runs only once the SSD's power has been cycled")
    if problem := objection():
        raise SsdError(f"slot {slot} is stored, and runs after the SSD's next reset; but {problem}")
    yield from custody.drain(ssd)
    yield from custody.take(ssd, BUSY_WITH["update"])
    if reset == UpkeepStatus.NEEDS_CONVENTIONAL_RESET:
        yield from custody.reset_link(ssd)


def confirm(ssd: Ssd, slot: int, before: str) -> Task[str]:
    """Say what an SSD runs after its restart, or raise if that is not this slot.

    Its log and its Identify data may name one revision differently, as QEMU's do.
    """
    slots = yield from ssd.alone(ssd.upkeep.slots())
    if slots.active != slot or (ssd.firmware == before and slots.next == slot):
        raise SsdError(
            f"it still runs {ssd.firmware} from slot {slots.active}; "
            f"slot {slot} may need the SSD's power to be cycled"
        )
    return f"it runs firmware {ssd.firmware} from slot {slot}"
