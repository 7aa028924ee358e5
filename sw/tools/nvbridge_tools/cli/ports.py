"""`bridgectl port`."""

from enum import StrEnum
from typing import Annotated

import typer

from nvbridge.api.results import PortStatus

from .changing import Yes, remove
from .options import Json, Pause, daemon
from .output import show

app = typer.Typer(no_args_is_help=True, help="The card's Ethernet ports.")


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def _neighbours(port: PortStatus) -> str:
    return "; ".join(f"{x.system_name or x.chassis_id} {x.port_id}" for x in port.neighbours)


def _fec(port: PortStatus) -> str:
    if port.fec is False:
        return "off"
    return "RS, locked" if port.fec_locked else "RS, no lock"


def link(port: PortStatus) -> str:
    return ("up" if port.link_up else "down") + (", drained" if port.drained else "")


@app.command("list")
def list_ports(context: typer.Context, as_json: Json = False) -> None:
    """List the ports, their addresses, and what they are cabled to."""
    ports = daemon(context).port_list()
    rows = (
        [
            *(port.index, link(port), _fec(port)),
            *(port.mac, port.mtu),
            *((address.ip, address.vlan, address.gateway) if address else (None,) * 3),
            *(port.pause, port.dscp, port.priority, port.read_depth),
            f"{port.link_gbps}G" if port.link_gbps else None,
            *(port.fec_corrected, port.fec_uncorrected),
            None if port.lldp is None else Switch.ON if port.lldp else Switch.OFF,
            *(_neighbours(port), port.problem),
        ]
        for port in ports
        for address in port.addresses or [None]
    )
    header = ["Port", "Link", "FEC", "MAC", "MTU", "Address", "VLAN", "Gateway"]
    header += ["Pause", "DSCP", "Priority", "Read depth", "Speed"]
    header += ["FEC corrected", "FEC uncorrected", "LLDP", "Neighbour", "Problem"]
    show(ports, as_json, header, rows)


@app.command("drain")
def drain_port(context: typer.Context, port: int, yes: Yes = False) -> None:
    """Have hosts move their I/O to their other paths. They stay connected."""
    remove(daemon(context).port_drain, yes, port=port)


@app.command("resume")
def resume_port(context: typer.Context, port: int) -> None:
    """Let hosts use a drained port again."""
    daemon(context).port_resume(port=port)


@app.command("set")
def set_port(
    context: typer.Context,
    port: int,
    ip: Annotated[
        list[str] | None,
        typer.Option(help="IPv4 or IPv6 address and prefix length; repeat for several."),
    ] = None,
    mtu: Annotated[
        int | None, typer.Option(help="The largest IP packet, in bytes. Default: 1500.")
    ] = None,
    vlan: Annotated[int | None, typer.Option(help="VLAN ID; 0 for untagged.")] = None,
    gateway: Annotated[
        list[str] | None,
        typer.Option(help="Router; repeat for IPv4 and IPv6. 0.0.0.0 or :: for none."),
    ] = None,
    fec: Annotated[
        bool | None, typer.Option(help="Reed-Solomon error correction. Default: on.")
    ] = None,
    pause: Annotated[Pause | None, typer.Option(help="Flow control. Default: global.")] = None,
    dscp: Annotated[int | None, typer.Option(help="DSCP of RoCEv2 packets. Default: 0.")] = None,
    priority: Annotated[
        int | None, typer.Option(help="VLAN and PFC priority of RoCEv2 packets. Default: 0.")
    ] = None,
    read_depth: Annotated[
        int | None, typer.Option(help="The most RDMA Reads a queue has outstanding. Default: 128.")
    ] = None,
    lldp: Annotated[
        Switch | None, typer.Option(help="Send LLDP. Default: on, except inside a Corundum NIC.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Change a port. What is not named stays as it is."""
    remove(
        daemon(context).port_set,
        yes,
        port=port,
        ips=ip or None,
        mtu=mtu,
        vlan=vlan,
        gateway=gateway or None,
        fec=fec,
        pause=pause,
        dscp=dscp,
        priority=priority,
        read_depth=read_depth,
        lldp=lldp and lldp == Switch.ON,
    )
