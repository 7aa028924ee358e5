"""`bridgectl sim fault`."""

import re
from contextlib import closing
from enum import StrEnum
from typing import Annotated

import typer

from nvbridge.base.errors import BridgeError
from nvbridge.hw.bus.virtual_card import VirtualCardBus

from .options import Folder
from .simulation import Simulation


class Fault(StrEnum):
    MEDIA_ERROR = "media-error"
    LOST_COMMAND = "lost-command"
    STALL = "stall"
    FATAL = "fatal"
    UNKNOWN_COMPLETION = "unknown-completion"
    STRAY_DMA = "stray-dma"
    LATE_DMA = "late-dma"
    SCATTERED_DATA = "scattered-data"
    INCOMPLETE_DATA = "incomplete-data"
    POISONED_DATA = "poisoned-data"
    POISONED_COMPLETION = "poisoned-completion"
    COMPLETION_TIMEOUT = "completion-timeout"
    SLOW_READ = "slow-read"
    LINK_DOWN = "link-down"
    ROOT_LINK_DOWN = "root-link-down"
    ROOT_LINK_UNTRAINED = "root-link-untrained"
    ROOT_LINK_ERRORS = "root-link-errors"
    BLOCKED_DMA = "blocked-dma"
    BLOCKED_DOORBELLS = "blocked-doorbells"
    NOT_READY = "not-ready"
    RETRY_STATUS = "retry-status"
    FAILED_OPERATION = "failed-operation"
    STUCK_OPERATION = "stuck-operation"
    WORN_OUT = "worn-out"
    POWER_LOSS = "power-loss"
    REMOVE = "remove"
    INSERT = "insert"
    REPLACE = "replace"
    CLEAR = "clear"


_TAKERS = {
    "count": (
        *(Fault.LOST_COMMAND, Fault.UNKNOWN_COMPLETION, Fault.STRAY_DMA, Fault.LATE_DMA),
        *(Fault.SCATTERED_DATA, Fault.INCOMPLETE_DATA),
        *(Fault.POISONED_DATA, Fault.POISONED_COMPLETION),
        *(Fault.SLOW_READ, Fault.ROOT_LINK_ERRORS),
    ),
    "delay_us": (Fault.SLOW_READ,),
    "hold": (Fault.FATAL, Fault.COMPLETION_TIMEOUT, Fault.LINK_DOWN, Fault.ROOT_LINK_DOWN),
    "lba": (Fault.MEDIA_ERROR,),
    "blocks": (Fault.MEDIA_ERROR,),
    "serial": (Fault.REPLACE,),
}


def fault(
    folder: Folder,
    kind: Fault,
    ssd: Annotated[str, typer.Argument(help="ssdN: the SSD with the image ssdN.img.")],
    count: Annotated[
        int | None, typer.Option(min=1, help="How many commands, reads or errors. Default: 1.")
    ] = None,
    delay_us: Annotated[
        int | None, typer.Option(min=1, help="How late a read is answered. Default: 50000.")
    ] = None,
    hold: Annotated[
        bool, typer.Option("--hold", help="Keep the fault through resets, until `clear`.")
    ] = False,
    lba: Annotated[int | None, typer.Option(min=0, help="The first bad block of the SSD.")] = None,
    blocks: Annotated[
        int | None, typer.Option(min=1, help="Bad blocks. Default: 1 with --lba, or else all.")
    ] = None,
    serial: Annotated[str | None, typer.Option(help="The replacement's serial number.")] = None,
) -> None:
    """Make an SSD or its link fail, or move an SSD. `clear` ends its faults."""
    if not (name := re.fullmatch(r"ssd([0-9]{1,3})", ssd)):
        raise BridgeError(f"{ssd!r} is not an SSD's name, such as ssd0")
    values = {"count": count, "hold": hold or None, "lba": lba, "blocks": blocks, "serial": serial}
    values["delay_us"] = delay_us
    options = {option: value for option, value in values.items() if value is not None}
    for option in options:
        if kind not in _TAKERS[option]:
            flag = option.replace("_", "-")
            raise BridgeError(f"--{flag} is for {', '.join(_TAKERS[option])}; not for {kind}")
    if kind == Fault.REPLACE and serial is None:
        raise BridgeError("replace needs --serial, for the new SSD")
    with closing(VirtualCardBus(Simulation(folder).card_socket)) as bus:
        bus.command("fault", kind=kind, ssd=int(name[1]), **options)
