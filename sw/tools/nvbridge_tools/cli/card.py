"""`bridgectl card`: the cards in this machine. These commands need no daemon."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from nvbridge.base.errors import BridgeError, BusyError
from nvbridge.hw.bus import keeper, slots, vfio

from .. import shutdown, systemd
from .options import Json
from .output import show

app = typer.Typer(no_args_is_help=True, help="The cards in this machine, and their driver.")

Addresses = Annotated[
    list[str] | None,
    typer.Argument(metavar="[BDF...]", help="PCI addresses such as 01:00.0. Default: all cards."),
]


@app.command("list")
def list_cards(as_json: Json = False) -> None:
    """List the cards, a row for each PCIe function, and what keeps bridged from opening them."""
    cards = [
        {
            "address": slot.address,
            "mode": "root" if slot.is_in_root_mode() else "peer",
            "driver": slot.driver,
            "iommu_group": slot.group and int(slot.group),
            "problem": slot.problem(),
        }
        for slot in slots.cards()
    ]
    rows = (
        [
            *(card[x] for x in ("address", "mode", "driver", "iommu_group")),
            card["problem"] or "ready",
        ]
        for card in cards
    )
    show(cards, as_json, ["Address", "Mode", "Driver", "IOMMU group", "State"], rows)


@app.command()
def bind(
    addresses: Addresses = None,
    user: Annotated[str | None, typer.Option(help="Let this user run bridged.")] = None,
) -> None:
    """Give cards to vfio-pci, until the next boot."""
    cards, problems = slots.find_cards(addresses or ()), []
    for slot in cards:
        try:
            slot.bind(user, together=cards)
        except BridgeError as error:  # The others can serve without it.
            problems.append(str(error))
        else:
            print(f"{slot.address} is bound to {slots.VFIO_DRIVER}, as {slot.group_node}")
    if problems:
        raise BridgeError("\n".join(problems))


@app.command()
def unbind(addresses: Addresses = None) -> None:
    """Take cards from vfio-pci. Stop bridged first. In peer mode this shuts the SSDs down."""
    cards = slots.find_cards(addresses or ())
    for slot in cards:
        try:
            holder = keeper.Holder(slot)
        except BusyError:  # A daemon runs, but perhaps without this card.
            slot.unbind()
        else:
            _end_holding(holder, slot, cards)
            _take_from_service(slot, cards)
        print(f"{slot.address} is not bound to {slots.VFIO_DRIVER}")


@app.command("shutdown")
def shut_down(addresses: Addresses = None) -> None:
    """Shut the cards' SSDs down, so that they may lose power. Stop bridged first. I/O stops."""
    cards, seen = slots.find_cards(addresses or ()), set[slots.Slot]()
    failed, was_in_use = [], False
    for slot in (each for each in cards if each not in seen):
        try:
            with closing(vfio.Devices(keeper.Holder(slot))) as devices:
                seen |= devices.cards() if slot in devices.cards() else set()
                outcomes = shutdown.without_daemon(slot, devices)
        except BusyError as busy:
            _require_all(cards, busy)
            if not systemd.shut_down_stored_ssds(systemd.DEFAULT_UNIT):
                raise
            print(f"`journalctl -u {systemd.DEFAULT_UNIT}` says which SSDs are shut down")
            seen |= {each for each in cards if not each.is_in_root_mode()}
            was_in_use = True
            continue
        _report(outcomes)
        failed += [name for name, problem in outcomes.items() if problem]
        was_in_use |= bool(outcomes)
    if failed:
        raise BridgeError(f"{', '.join(failed)} may lose writes that hosts have not flushed")
    if not was_in_use:
        print("No SSD was in use")


def _end_holding(holder: keeper.Holder, slot: slots.Slot, named: list[slots.Slot]) -> None:
    with closing(vfio.Devices(holder)) as devices:
        held = devices.cards()
        if held and slot not in held:
            return
        if others := sorted(each.address for each in held if each not in named):
            raise BusyError(
                f"{slot.address} shares its SSDs with {', '.join(others)}, whose I/O would end "
                f"too; unbind all, or start bridged and run `core_release {slot.address}` first"
            )
        try:
            if held:  # Closing them resets the SSDs.
                _report(shutdown.without_daemon(slot, devices))
        except (BridgeError, OSError) as error:
            _report_failure(error)
        holder.keep({})


def _take_from_service(slot: slots.Slot, named: list[slots.Slot]) -> None:
    try:
        slot.unbind()
    except BusyError as busy:
        _require_all(named, busy)
        try:
            systemd.shut_down_stored_ssds(systemd.DEFAULT_UNIT)
        except BridgeError as error:
            _report_failure(error)
        systemd.empty_store(systemd.DEFAULT_UNIT)
        slot.unbind()


def _require_all(named: list[slots.Slot], busy: BusyError) -> None:
    """What the service has stored may be another card's too, which still serves."""
    if set(slots.cards()) - set(named):
        raise BusyError(
            f"{busy}\nIf a stopped service holds it, start that and send it SIGUSR1, which shuts "
            "the SSDs down. `systemctl clean --what=fdstore SERVICE` then lets go of the card."
        ) from busy


def _report(outcomes: dict[str, str | None]) -> None:
    """The driver has logged those that failed."""
    for name, problem in outcomes.items():
        if not problem:
            print(f"{name} is shut down")


def _report_failure(error: Exception) -> None:
    """Unbinding goes on, since it is the only way to free a card that has failed."""
    print(f"bridgectl: its SSDs cannot be shut down: {error}", file=sys.stderr)
