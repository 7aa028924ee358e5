"""Which card is programmed, who would lose it, and what it holds."""

from collections.abc import Mapping, Sequence
from contextlib import closing

from nvbridge.base.errors import BridgeError, CardError
from nvbridge.hw import registers
from nvbridge.hw.bus import Bus, slots, vfio
from nvbridge.hw.bus.keeper import NoKeeper
from nvbridge.hw.registers.target import CommandOp, QueueState

CORUNDUM_DRIVER = "mqnic"


def other_design(address: str | None) -> list[slots.Slot]:
    """Return the functions of a named FPGA that runs another design, such as a factory image."""
    if not address or address.startswith("/"):
        return []
    named = slots.slot_at(address)
    if not named.path.exists() or named.ids[0] != slots.XILINX_VENDOR_ID:
        return []
    device = named.address.rpartition(".")[0]
    found = [each for each in slots.functions() if each.address.startswith(device)]
    for each in found:
        if each.driver == CORUNDUM_DRIVER:
            raise _corundum(each.address)
        if each.driver:
            raise BridgeError(
                f"{each.address} would vanish under its driver, {each.driver}; stop what uses it, "
                f"and run `echo {each.address} | sudo tee {each.path}/driver/unbind`"
            )
    return found


def choose_functions(
    addresses: Sequence[str], force: bool, card_ids: Mapping[slots.Slot, str | None]
) -> list[slots.Slot]:
    """Return all that a card has on the bus: the named functions, and those with their card ID."""
    present = slots.cards()
    ids = {card_ids.get(each) for each in present}
    if not addresses and len(ids) == 1 and None not in ids:
        return present
    named = [_choose_slot(each, force) for each in addresses] or [_choose_slot(None, force)]
    ids = {card_ids.get(each) for each in named if each} - {None}
    if len(ids) > 1:
        raise BridgeError(
            f"{' and '.join(addresses)} are on different cards; program one at a time"
        )
    return [each for each in present if each in named or card_ids.get(each) in ids]


def _choose_slot(address: str | None, force: bool) -> slots.Slot | None:
    """Return the card, or None if it is off the bus: blank, or left so by a failed attempt."""
    if address and address.startswith(f"/dev/{CORUNDUM_DRIVER}"):
        raise _corundum(address)
    if address:
        if not (slot := slots.slot_at(address)).path.exists():
            if slots.cards() and not force:  # A slip must not reload a card that is on the bus.
                raise BridgeError(
                    f"there is no card at {slot.address}; see `bridgectl card list`, "
                    "or give --force if it is off the bus"
                )
            return None
        if slot.driver == CORUNDUM_DRIVER:
            raise _corundum(slot.address)
        return slots.find_card(address)
    if slots.cards():
        return slots.find_card()
    for slot in slots.functions():
        if slot.driver == CORUNDUM_DRIVER:
            raise _corundum(slot.address)
        if slot.ids[0] == slots.XILINX_VENDOR_ID and not force:
            raise BridgeError(
                f"{slot.address} may be this FPGA with another design; if so, give --card "
                f"{slot.address}, and if it is another board, give --force"
            )
    return None


def connected_queues(slot: slots.Slot) -> int:
    """Ask a card that has no daemon: its hosts carry on without one."""
    slot.bind()
    try:
        with vfio.open_card(slot) as bus:
            return count_queues(bus)
    except CardError:
        return 0  # It serves nobody, and programming is the cure.


def count_queues(bus: Bus) -> int:
    card = registers.Registers(bus)
    # Another layout of registers must not be written to.
    if card.mgmt.magic.read() != registers.MAGIC:
        return 0
    if card.mgmt.version.read().major != registers.VERSION_MAJOR:
        raise BridgeError("the card is of another release, so its hosts are unknown; give --force")
    count = 0
    for conn in range(card.mgmt.connections.read()):
        card.target.command.write(op=CommandOp.LOAD_QUEUE, index=conn)
        count += card.target.queue.read().state in (QueueState.ADMIN, QueueState.IO)
    return count


def read_build_id(slot: slots.Slot) -> int:
    """Ask a function that is new on the bus. No holder has it, and a daemon may have the holder."""
    with closing(vfio.Devices(NoKeeper())) as devices, vfio.open_card(slot, devices) as bus:
        mgmt = registers.Registers(bus).mgmt
        if (magic := mgmt.magic.read()) != registers.MAGIC:
            raise CardError(f"this is not a bridge: its first register reads {magic:#010x}")
        return mgmt.build_id.read()


def _corundum(name: str) -> BridgeError:
    return BridgeError(
        f"{name} is a Corundum NIC, and its network would go too; "
        "load a bridge that is inside one with Corundum's mqnic-fw"
    )
