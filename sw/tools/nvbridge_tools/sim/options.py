"""The options of the virtual card that `sim up` and `sim bench` share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

PORTS = 2
MOST_CORES = 8
SPEEDS = ("25", "50", "100")

Folder = Annotated[Path, typer.Option("--dir", help="Holds the images, sockets and logs.")]
Capture = Annotated[
    Path | None, typer.Option(help="Write every frame to this capture. With %d, one for each core.")
]
SsdLatency = Annotated[
    int | None, typer.Option(min=0, max=100_000, help="Replaces the SSD model's read latency.")
]


class Attach(StrEnum):
    ROOT = "root"
    PEER = "peer"


class Topology(StrEnum):
    ROOT_PORTS = "root-ports"
    SWITCH = "switch"


ATTACH_HELP = "SSDs on the card's own root ports, or in the server's bays."
CORES_HELP = "In peer mode: how many cores share the SSDs."
ServerTopology = Annotated[
    Topology,
    typer.Option(help="In peer mode: each SSD behind the IOMMU, or all on the card's switch."),
]


def _check_tlp_bytes(size: int) -> int:
    if size not in (64, 128, 256):
        raise typer.BadParameter(f"a TLP carries 64, 128 or 256 bytes, not {size}")
    return size


TlpBytes = Annotated[
    int,
    typer.Option(
        callback=_check_tlp_bytes, help="In peer mode: the most that the server passes in a TLP."
    ),
]


def check_attachment(
    attach: Attach, root_lanes: int, tlp_bytes: int, topology: Topology, cores: int
) -> None:
    if attach == Attach.ROOT and cores > 1:
        raise typer.BadParameter("--cores needs --attach peer")
    if attach == Attach.PEER and root_lanes != 8:
        raise typer.BadParameter("--root-lanes needs --attach root")
    if attach == Attach.ROOT and (tlp_bytes != 256 or topology != Topology.ROOT_PORTS):
        raise typer.BadParameter("--tlp-bytes and --topology need --attach peer")


def _check_lanes(lanes: int) -> int:
    if lanes not in (4, 8):
        raise typer.BadParameter(f"a root port has 4 or 8 lanes, not {lanes}")
    return lanes


RootLanes = Annotated[
    int, typer.Option(callback=_check_lanes, help="Of each root port: 4, as on the vcu118, or 8.")
]


def for_each_port(text: str) -> list[str]:
    """Split a value that is given once, or once for each port with a comma between."""
    values = text.split(",")
    if len(values) > PORTS:
        raise typer.BadParameter(f"the card has {PORTS} ports, not {len(values)}")
    return values


def _check_speeds(text: str) -> str:
    speeds = [each.upper().removesuffix("G") for each in for_each_port(text)]
    for speed in speeds:
        if speed not in SPEEDS:
            raise typer.BadParameter(f"a port runs at 25, 50 or 100 Gb/s, not {speed!r}")
    return ",".join(speeds)


LinkSpeed = Annotated[
    str,
    typer.Option(
        callback=_check_speeds,
        metavar="GBPS[,GBPS]",
        help="25, 50 or 100: of both ports, or of each.",
    ),
]
