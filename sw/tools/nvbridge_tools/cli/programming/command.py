"""The steps of `bridgectl program`, and what a failure at each leaves behind."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from nvbridge.api.client import Client
from nvbridge.base.errors import BridgeError, BusyError
from nvbridge.hw.bus import hotplug, keeper, slots, vfio
from nvbridge.hw.bus.keeper import Holder

from ... import shutdown
from .. import options
from ..output import plain
from . import daemon as daemons
from . import sharing, target
from .bitstream import read_bitstream
from .loaders import Loader, Tool, find_loader

UNTOUCHED = "The FPGA has not been touched."
AGAIN = "run this command again"
FORCE = "disconnect them, or give --force to cut them off"


def program(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A .bit file from `make bitstream`.")],
    flash: Annotated[
        bool,
        typer.Option("--flash", help="Write the flash, so that the design survives a power cycle."),
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Even if hosts are connected.")] = False,
    card: Annotated[
        list[str] | None,
        typer.Option(metavar="BDF", help="A PCI address of the card. Default: the only card."),
    ] = None,
    cable: Annotated[
        str | None, typer.Option(metavar="SERIAL", help="The JTAG cable. Default: the only one.")
    ] = None,
    loader: Annotated[
        Tool | None, typer.Option(help="Default: openFPGALoader if it will do, else Vivado.")
    ] = None,
) -> None:
    """Load the FPGA over JTAG, and bring the card back without a reboot."""
    bitstream, socket = read_bitstream(file), options.daemon(context).socket
    identity = "no UserID" if bitstream.user_id is None else f"build {bitstream.user_id:08x}"
    _say(plain(f"{file}: {bitstream.part}, {identity}, {bitstream.built}").plain)

    with _step(UNTOUCHED):
        pid = daemons.listening_pid(socket)
        cores = sharing.cores_of(socket, pid)
        foreign = [*dict.fromkeys(x for each in card or () for x in target.other_design(each))]
        ids = {at: x.card_id for at, x in cores.items()} if pid else sharing.read_card_ids()
        functions = [] if foreign else target.choose_functions(card or (), force, ids)
        others = [each for each in slots.cards() if each not in functions]
        # The daemon goes on if it has a core on another card, and this card could be its own.
        goes_on = any(at in others and not core.problem for at, core in cores.items())
        goes_on = goes_on and not any(each.is_in_root_mode() for each in functions)
        ports = {x for at in functions if at in cores for x in cores[at].ports} if goes_on else None
        if pid is not None and not force:
            _refuse_hosts(socket, ports)
        if others and not cable:
            raise BridgeError("there are several cards; name this one's JTAG cable with --cable")
        hotplug.require_right()
        daemon = None if goes_on else _find_daemon(socket, pid, functions, alone=not others)
        jtag = find_loader(bitstream.board, loader, cable)
        _say("Looking for the FPGA on its JTAG cable")
        jtag.detect()
        if pid is not None and not force:
            _refuse_hosts(socket, ports)  # One may have come while Vivado started.
        elif not force:
            _refuse_queues(functions)
        bound = (each for each in functions if each.driver == slots.VFIO_DRIVER)
        owner = next((each.group_node.stat() for each in bound), None)

    restart = f" `{daemon.start_command}` starts the daemon again." if daemon else ""
    with sharing.borrowing(socket) as loan:
        if goes_on:
            with _step(UNTOUCHED, "Taking the card from the daemon, which serves the others"):
                loan.take(functions)
        else:
            _end_service(daemon, functions, shuts_down=pid is None, restart=restart)
        functions = _replace_design(functions or foreign, others, jtag, file, flash, restart)
        where = " and ".join(each.address for each in functions)
        with _step(
            f"The FPGA is loaded and on the bus as {where}, but its build is unchecked. "
            f"Cure that, or reboot without cutting the power.{restart}",
            f"Binding {where} to {slots.VFIO_DRIVER}",
        ):
            if goes_on:
                loan.take(functions)  # They may be new to it, and it takes whatever is bound.
            for slot in functions:
                slot.bind(together=functions)
                if owner:
                    os.chown(slot.group_node, owner.st_uid, owner.st_gid)
            builds = {slot: target.read_build_id(slot) for slot in functions}
    unchecked = "; the file has no UserID to hold that against" if bitstream.user_id is None else ""
    for slot, build_id in builds.items():
        with _step(
            "The card works, with another design than the file's. Check that the JTAG cable is "
            f"this card's{', and that the loader verified the flash' if flash else ''}, "
            f"and {AGAIN}.{restart}"
        ):
            if bitstream.user_id not in (None, build_id):
                raise BridgeError(f"{slot.address} reports build {build_id:08x}, not {identity}")
        _say(f"{slot.address} runs build {build_id:08x}{unchecked}")
    if not flash:
        _say("It lasts until the power goes; --flash keeps it")
    if goes_on:
        _say("The daemon may take it back now; `bridgectl core list` shows whether it has")
    else:
        _serve_again(daemon)


def _end_service(
    daemon: daemons.Daemon | None, functions: list[slots.Slot], shuts_down: bool, restart: str
) -> None:
    if daemon:
        with _step(UNTOUCHED + restart, f"Stopping {daemon}"):
            daemon.stop()
    if functions:
        with _step(UNTOUCHED + restart, "Shutting its SSDs down" if shuts_down else None):
            held = sharing.held_with(functions)
            slot = next(iter(held), functions[0])
            if shuts_down:
                _shut_down_ssds(slot)
            if held:
                keeper.release(slot)


def _shut_down_ssds(slot: slots.Slot) -> None:
    try:
        slot.bind()  # In root mode a card serves its hosts while it is unbound too.
        with closing(vfio.Devices(Holder(slot))) as devices:
            shutdown.without_daemon(slot, devices)
    except BusyError:
        raise
    except (BridgeError, OSError) as error:  # Programming may be the cure.
        _say(f"That cannot be done: {error}")


def _replace_design(
    functions: list[slots.Slot],
    others: list[slots.Slot],
    jtag: Loader,
    file: Path,
    flash: bool,
    restart: str,
) -> list[slots.Slot]:
    """Take the card off the bus, load it, and return it as it comes back."""
    with ExitStack() as stack:
        for each in functions:
            back = (
                "`sudo bridgectl card bind` gives the card back to VFIO"
                if each.is_card()
                else f"`echo 1 | sudo tee {slots.PCI_BUS}/rescan` finds it again"
            )
            with _step(f"{UNTOUCHED} {back}.{restart}", f"Taking {each.address} off the PCI bus"):
                stack.enter_context(hotplug.link_may_drop(each))
                hotplug.remove(each)
        if flash:
            with _step(
                "The card is off the PCI bus, and its flash may be partly written, so it may not "
                f"start at power-on. JTAG works regardless: {AGAIN}.{restart}",
                "Writing the flash, which can take half an hour",
            ):
                jtag.flash(file)
        else:
            with _step(
                "The card is off the PCI bus, and its FPGA may be blank. Its flash is as it was: "
                f"{AGAIN}, or power the machine off and on to load that.{restart}",
                "Loading the FPGA",
            ):
                jtag.load(file)
        loaded = (
            "The flash is written, but the card is off the PCI bus. Power the machine off and on; "
            "on a VCU118, first see that the mode switches select Master SPI."
            if flash
            else "The FPGA is loaded, but the card is off the PCI bus. Reboot without cutting the "
            "power: firmware may turn off a slot that was empty when it started."
        )
        with _step(loaded + restart, "Rescanning the PCI bus"):
            return hotplug.rescan(others)


def _refuse_hosts(socket: Path, ports: Collection[int] | None) -> None:
    """Only those on `ports` count, if that is given."""
    rows = Client(socket).call("connection_list")  # Untyped: at an upgrade the daemon is older.
    rows = [row for row in rows if ports is None or row["port"] in ports]
    if hosts := sorted({row["host"] for row in rows if row["host"]}):
        raise BridgeError(f"hosts are connected ({plain(', '.join(hosts)).plain}); {FORCE}")


def _refuse_queues(functions: list[slots.Slot]) -> None:
    if queues := sum(map(target.connected_queues, functions)):
        raise BridgeError(f"hosts are connected to {queues} queues, with no daemon; {FORCE}")
    for slot in sharing.held_with(functions) - set(functions):
        if target.connected_queues(slot):
            raise BridgeError(
                f"hosts are connected to {slot.address}, which shares this card's SSDs; start the "
                "daemon, which keeps them served, or give --force to cut them off"
            )


def _find_daemon(
    socket: Path, pid: int | None, functions: list[slots.Slot], alone: bool
) -> daemons.Daemon | None:
    if pid is None:
        for slot in (each for each in functions if each.driver == slots.VFIO_DRIVER):
            # This fails if a daemon on another socket has it.
            with closing(vfio.Devices(Holder(slot))) as held:
                if all(each.group != slot.group for each in held):
                    os.close(slot.open_group())
        return daemons.retrying_unit() if alone else None
    if not any(daemons.has_open(pid, each.group_node) for each in functions):
        raise BridgeError(
            f"the daemon at {socket} serves a virtual card, a Corundum NIC or another card; "
            "give the --socket of the one to be programmed"
        )
    return daemons.identify(pid)


def _serve_again(daemon: daemons.Daemon | None) -> None:
    if isinstance(daemon, daemons.Unit):
        with _step(
            f"The card is programmed and bound, but serves nothing. `journalctl -u {daemon}` "
            f"says why; then run `{daemon.start_command}`.",
            f"Starting {daemon}",
        ):
            daemon.start()
        _say("The saved configuration is served again")
    else:
        command = daemon.start_command if daemon else "sudo systemctl start bridged"
        _say(f"To serve the saved configuration, start the daemon: {command}")


@contextmanager
def _step(state: str, title: str | None = None) -> Iterator[None]:
    """Add to any failure the state in which it leaves the card."""
    if title:
        _say(title)
    try:
        yield
    except (BridgeError, OSError) as error:
        raise BridgeError(f"{error}\n{state}") from error
    except (KeyboardInterrupt, SystemExit) as error:
        raise BridgeError(f"interrupted\n{state}") from error


def _say(text: str) -> None:
    print(text, flush=True)  # The loader writes to the same stream.
