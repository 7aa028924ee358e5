"""`bridgectl sim`: the virtual card, its Linux guest and its benchmark."""

import shlex
import sys
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nvbridge.base.errors import BridgeError
from nvbridge.config.addresses import parse_interface
from nvbridge.hw.bus.virtual_card import VirtualCardBus
from nvbridge.wire.inet import IpInterface

from ..cli.options import SsdTimeout, size_option
from .bench import bench
from .card_program import TLS
from .fault import fault
from .options import (
    ATTACH_HELP,
    CORES_HELP,
    MOST_CORES,
    Attach,
    Capture,
    Folder,
    LinkSpeed,
    RootLanes,
    ServerTopology,
    SsdLatency,
    TlpBytes,
    Topology,
    check_attachment,
)
from .simulation import Simulation

GUEST_ADDRESS = "192.0.2.2/24"
PEER_MARK = "attach-peer"  # A file in the folder, with a line for each core after the first.
CARD_IDS = "card-ids"  # Another, with what --card-ids last gave.
TLS_MARK = "with-tls"

app = typer.Typer(no_args_is_help=True, help="Run the RTL as a virtual card.")


class SsdModel(StrEnum):
    NAND = "nand"
    OPTANE = "optane"
    INSTANT = "instant"
    GEN4 = "gen4"
    QEMU = "qemu"


class Discard(StrEnum):
    ZEROS = "zeros"
    KEEPS = "keeps"
    IGNORES = "ignores"


def _ssd_options(model: SsdModel) -> dict[str, Any]:
    if model != SsdModel.QEMU:
        return {"ssd_model": model}
    # Here, so that other commands start faster.
    from nvbridge_guest.vfio_image import ensure_vfio_image, qemu_command

    return {"qemu": shlex.join(qemu_command(ensure_vfio_image().absolute()))}


def _last_attachment(folder: Path) -> Attach:
    return Attach.PEER if (folder / PEER_MARK).exists() else Attach.ROOT


def _last_cores(folder: Path) -> int:
    return 1 + (folder / PEER_MARK).read_bytes().count(b"\n")


def _remember_attachment(folder: Path, attach: Attach, cores: int) -> None:
    if attach == Attach.PEER:
        (folder / PEER_MARK).write_text("".join(f"core {core}\n" for core in range(1, cores)))
    else:
        (folder / PEER_MARK).unlink(missing_ok=True)


def _last_card_ids(folder: Path, cores: int) -> str | None:
    """A core that has been added since gets an ID above the others."""
    if not (folder / CARD_IDS).exists():
        return None
    ids = [int(each, 16) for each in (folder / CARD_IDS).read_text().split(",")]
    ids += range(max(ids) + 1, max(ids) + cores)
    return ",".join(f"{each:x}" for each in ids[:cores])


def _has_vfio_host(simulation: Simulation) -> bool:
    with closing(VirtualCardBus(simulation.card_socket)) as bus:
        return bool(bus.command("host")["attached"])


def _guest_ssds(simulation: Simulation) -> list[dict[str, Any]] | None:
    """Return the image, serial number and block size of each SSD, if a guest must bring them."""
    with closing(VirtualCardBus(simulation.card_socket)) as bus:
        ssds: list[dict[str, Any]] | None = bus.command("host").get("ssds")
    return ssds


@app.command()
def up(
    folder: Folder,
    ssds: Annotated[
        int | None, typer.Option(min=0, help="By default, as many as have images, or 8.")
    ] = None,
    ssd_size: Annotated[int, size_option("The size of each new image.")] = 1 << 30,
    block_size: Annotated[int, typer.Option(help="512 or 4096.")] = 512,
    ssd_model: SsdModel = SsdModel.NAND,
    ssd_discard: Annotated[
        Discard, typer.Option(help="What an SSD does with the data in discarded blocks.")
    ] = Discard.ZEROS,
    no_write_zeroes: Annotated[
        bool, typer.Option("--no-write-zeroes", help="Model SSDs without the Write Zeroes command.")
    ] = False,
    ssd_timeout: SsdTimeout = None,
    ssd_latency_us: SsdLatency = None,
    attach: Annotated[
        Attach | None, typer.Option(help=f"{ATTACH_HELP} Default: as last time, or root.")
    ] = None,
    cores: Annotated[
        int | None,
        typer.Option(min=1, max=MOST_CORES, help=f"{CORES_HELP} Default: as last time, or 1."),
    ] = None,
    card_ids: Annotated[
        str | None,
        typer.Option(
            metavar="HEX,...",
            help="Each core's card. Equal neighbours are one card's two cores. "
            "Default: as last time, or 1,2,3...",
        ),
    ] = None,
    tls: Annotated[
        bool | None,
        typer.Option(help="A card with TLS, compiled on first use. Default: as last time, or not."),
    ] = None,
    root_lanes: RootLanes = 8,
    topology: ServerTopology = Topology.ROOT_PORTS,
    tlp_bytes: TlpBytes = 256,
    link_speed: LinkSpeed = "100",
    pcap: Capture = None,
    tap: Annotated[
        str | None, typer.Option(metavar="NAME", help="Cable a port to this TAP device.")
    ] = None,
    tap_port: Annotated[int, typer.Option(min=0, help="The port for --tap.")] = 0,
    no_daemon: Annotated[
        bool,
        typer.Option(
            "--no-daemon", help="Leave the card, and in peer mode the SSDs, to `sim guest --vfio`."
        ),
    ] = False,
) -> None:
    """Start the virtual card and the daemon in the background, and wait until they are ready."""
    simulation = Simulation(folder)
    if simulation.card.pid() and (simulation.daemon.pid() or no_daemon):
        raise BridgeError(f"a simulation is already running in {folder}")
    if simulation.card.pid():
        if _has_vfio_host(simulation):
            raise BridgeError(f"a guest is the host of the card in {folder}; power it off first")
        if _guest_ssds(simulation) is not None:
            raise BridgeError(f"the card in {folder} has its SSDs in a guest; stop it first")
        simulation.start_daemon(ssd_timeout)
    else:
        attach = attach or _last_attachment(folder)
        was_peer = attach == _last_attachment(folder) == Attach.PEER
        cores = cores or (_last_cores(folder) if was_peer else 1)
        check_attachment(attach, root_lanes, tlp_bytes, topology, cores)
        if no_daemon and cores > 1:
            raise BridgeError("a guest can be the host of one core only; give --cores 1")
        card_ids = card_ids or _last_card_ids(folder, cores)
        tls = (folder / TLS_MARK).is_file() if tls is None else tls
        simulation.daemon.stop()
        simulation.start_card(
            build=TLS if tls else None,
            ssds=(len(list(folder.glob("ssd*.img"))) or 8) if ssds is None else ssds,
            ssd_size=ssd_size,
            block_size=block_size,
            ssd_discard=ssd_discard,
            no_write_zeroes=no_write_zeroes,
            ssd_latency_us=ssd_latency_us,
            attach=attach,
            cores=cores,
            card_ids=card_ids,
            ssds_in_guest=attach == Attach.PEER and no_daemon,
            root_lanes=root_lanes,
            topology=topology,
            tlp_bytes=tlp_bytes,
            link_speed=link_speed,
            pcap=pcap,
            tap=tap,
            tap_port=tap_port,
            **_ssd_options(ssd_model),
        )
        _remember_attachment(folder, attach, cores)
        if tls:
            (folder / TLS_MARK).touch()
        else:
            (folder / TLS_MARK).unlink(missing_ok=True)
        if card_ids:
            (folder / CARD_IDS).write_text(card_ids)
        if tap:
            print(
                f"Port {tap_port} is cabled to {tap}. To give this machine an address there:\n"
                f"sudo ip address add {GUEST_ADDRESS} dev {tap}\n"
                f"sudo ip link set {tap} mtu 9000 up",
                file=sys.stderr,
            )
        if no_daemon:
            print(f"The card waits for its host at {simulation.vfio_socket}", file=sys.stderr)
            return
        with simulation.ending_on_failure():
            simulation.start_daemon(ssd_timeout)
    print(f"export BRIDGECTL_SOCKET={simulation.daemon_socket}")


@app.command()
def down(folder: Folder) -> None:
    """Stop the daemon and the card. The images and the configuration stay."""
    if not folder.is_dir():
        raise BridgeError(f"there is no folder {folder}")
    Simulation(folder).stop()


@app.command()
def link(
    folder: Folder,
    port: int,
    plugged: Annotated[bool, typer.Option("--up/--down", help="Plug it in, or pull it.")],
) -> None:
    """Pull a port's cable, or plug it in again."""
    with closing(VirtualCardBus(Simulation(folder).card_socket)) as bus:
        bus.command("link", port=port, up=plugged)


@app.command()
def core(
    folder: Folder,
    number: Annotated[int, typer.Argument(min=0)],
    works: Annotated[bool, typer.Option("--up/--down", help="Bring it back, or make it fail.")],
) -> None:
    """Take a core off the bus and the network, or bring it back as if newly programmed."""
    with closing(VirtualCardBus(Simulation(folder).card_socket)) as bus:
        bus.command("core", core=number, up=works)


def _parse_interface(text: str) -> IpInterface:
    try:
        return parse_interface(text if "/" in text else f"{text}/{64 if ':' in text else 24}")
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--ip") from error


@app.command()
def guest(
    folder: Folder,
    script: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="Run this script instead of a shell."),
    ] = None,
    files: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="Copy this folder over the guest's root."),
    ] = None,
    port: Annotated[
        list[int] | None, typer.Option(help="Cable eth0, eth1... to these ports. Default: 0.")
    ] = None,
    ip: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ADDRESS/PREFIX",
            help=f"Addresses of eth0, eth1..., and then each one's of the other family. "
            f"Default: {GUEST_ADDRESS}.",
        ),
    ] = None,
    vfio: Annotated[
        bool,
        typer.Option("--vfio", help="Also plug the card into the guest, to run bridged there."),
    ] = False,
) -> None:
    """Boot Linux, cabled to the card; exit with the status of its script."""
    from nvbridge_guest.qemu import (  # Here, so that other commands start faster.
        GuestSsd,
        run_guest,
    )

    ports, addresses = port or [0], [_parse_interface(each) for each in ip or [GUEST_ADDRESS]]
    places = [(index % len(ports), each.version) for index, each in enumerate(addresses)]
    if len(set(places)) < len(places):
        raise BridgeError("every --ip needs a --port, which takes one address of each family")
    simulation = Simulation(folder)
    if vfio and (simulation.daemon.pid() or _has_vfio_host(simulation)):
        raise BridgeError(f"the card in {folder} has a host; start one with `sim up --no-daemon`")
    sockets = [simulation.port_socket(each) for each in ports]
    ssds = [GuestSsd(**each) for each in _guest_ssds(simulation) or ()] if vfio else []
    card = simulation.vfio_socket if vfio else None
    raise typer.Exit(run_guest(sockets, addresses, script, card, ssds, files))


app.command()(fault)
app.command()(bench)
