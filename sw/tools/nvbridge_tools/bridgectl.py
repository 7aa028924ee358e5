"""The command line: it turns arguments into requests to the daemon, and prints the answers."""

import json
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from rich.console import Console
from rich.table import Table

from nvbridge import rpc
from nvbridge.config import describe
from nvbridge.errors import BridgeError
from nvbridge.wire.nvme_tcp import DEFAULT_SERVICE
from nvbridge_guest.image import GuestError

from . import sim
from .options import DEFAULT_SOCKET, Json, Pause, Transport, format_size, require_built, size_option

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
ssd_app = typer.Typer(no_args_is_help=True, help="The SSDs behind the card.")
port_app = typer.Typer(no_args_is_help=True, help="The card's Ethernet ports.")
subsystem_app = typer.Typer(no_args_is_help=True, help="What hosts can connect to.")
app.add_typer(ssd_app, name="ssd")
app.add_typer(port_app, name="port")
app.add_typer(subsystem_app, name="subsystem")
app.add_typer(sim.app, name="sim")

NVME_CLI_TRANSPORTS = {Transport.TCP: "tcp", Transport.ROCE: "rdma"}

Device = Annotated[str, typer.Argument(help="ssdN, an SSD's serial number, or null.")]


@app.callback()
def select_daemon(
    context: typer.Context,
    socket: Annotated[
        Path, typer.Option(envvar="BRIDGECTL_SOCKET", help="The daemon's socket.")
    ] = DEFAULT_SOCKET,
) -> None:
    """Serve NVMe SSDs to hosts on Ethernet."""
    context.obj = socket


def show(listing: Any, as_json: bool, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a listing as JSON, or its rows as a table that never cuts a name short."""
    if as_json:
        print(json.dumps(listing, indent=2))
        return
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("-" if cell in (None, "") else str(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


@ssd_app.command("list")
def list_ssds(context: typer.Context, as_json: Json = False) -> None:
    """List the SSDs."""
    ssds = rpc.call(context.obj, "ssd_list")
    rows = (
        [
            *(ssd["name"], ssd["serial"], ssd["model"], format_size(ssd["size"])),
            *(ssd["block_size"], ssd["pcie"], ssd["link"], ssd["problem"] or "ready"),
        ]
        for ssd in ssds
    )
    show(ssds, as_json, ["Name", "Serial", "Model", "Size", "Block", "PCIe", "Link", "State"], rows)


@port_app.command("list")
def list_ports(context: typer.Context, as_json: Json = False) -> None:
    """List the ports and their addresses."""
    ports = rpc.call(context.obj, "port_list")
    rows = (
        [
            *(port["index"], "up" if port["link_up"] else "down", port["mac"], port["mtu"]),
            *(address.get(name) for name in ("ip", "vlan", "gateway")),
            *(port[name] for name in ("pause", "dscp", "priority", "read_depth")),
        ]
        for port in ports
        for address in port["addresses"] or [{}]
    )
    header = ["Port", "Link", "MAC", "MTU", "Address", "VLAN", "Gateway"]
    show(ports, as_json, [*header, "Pause", "DSCP", "Priority", "Read depth"], rows)


@port_app.command("set")
def set_port(
    context: typer.Context,
    port: int,
    ip: Annotated[
        list[str] | None, typer.Option(help="Address and prefix length; repeat for several.")
    ] = None,
    mtu: Annotated[int | None, typer.Option(help="1500 at first.")] = None,
    vlan: Annotated[int | None, typer.Option(help="VLAN ID; 0 for untagged.")] = None,
    gateway: Annotated[str | None, typer.Option(help="Router; 0.0.0.0 for none.")] = None,
    pause: Annotated[Pause | None, typer.Option(help="Flow control; global at first.")] = None,
    dscp: Annotated[int | None, typer.Option(help="Of RoCEv2 packets; 0 at first.")] = None,
    priority: Annotated[
        int | None, typer.Option(help="VLAN and PFC priority of RoCEv2 packets; 0 at first.")
    ] = None,
    read_depth: Annotated[
        int | None, typer.Option(help="The most RDMA Reads a queue has outstanding; 128 at first.")
    ] = None,
) -> None:
    """Change a port. What is not named stays as it is."""
    rpc.call(
        context.obj,
        "port_set",
        port=port,
        ips=ip or None,
        mtu=mtu,
        vlan=vlan,
        gateway=gateway,
        pause=pause,
        dscp=dscp,
        priority=priority,
        read_depth=read_depth,
    )


@subsystem_app.command("list")
def list_subsystems(context: typer.Context, as_json: Json = False) -> None:
    """List the subsystems, one line for each namespace."""
    subsystems = rpc.call(context.obj, "subsystem_list")
    rows = (
        [
            *(subsystem["nqn"], ns["nsid"], ns["device_name"]),
            *(format_size(ns["offset"]), format_size(ns["size"])),
            ns["waiting"] or ("read-only" if ns["read_only"] else "read-write"),
            " ".join("{transport}:{port}:{service}".format(**x) for x in subsystem["listeners"]),
            len(subsystem["controllers"]),
            " ".join(ns["hosts"] or ["any"]),
        ]
        for subsystem in subsystems
        for ns in subsystem["namespaces"]
    )
    header = ["NQN", "NSID", "Device", "Offset", "Size", "Access", "Listens", "Connected", "Hosts"]
    show(subsystems, as_json, header, rows)


@app.command("map")
def map_device(
    context: typer.Context,
    device: Device,
    nqn: Annotated[str, typer.Option(help="The subsystem; it is made if it is new.")],
    to: Annotated[list[str] | None, typer.Option(help="A host's NQN; repeat for several.")] = None,
    any_host: Annotated[bool, typer.Option("--any-host", help="Let every host in.")] = False,
    offset: Annotated[int, size_option("Where the slice starts.")] = 0,
    size: Annotated[int | None, size_option("The slice's size; by default, the rest.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Refuse writes.")] = False,
    port: Annotated[list[int] | None, typer.Option(help="Port 0 by default; repeatable.")] = None,
    service: Annotated[
        int, typer.Option(help="The port number that hosts name.")
    ] = DEFAULT_SERVICE,
    transport: Annotated[
        list[Transport] | None, typer.Option(help="tcp and roce by default; repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Serve an SSD, or a slice of one, as a namespace."""
    transports = list(dict.fromkeys(transport or NVME_CLI_TRANSPORTS))
    for name in transports:
        require_built(name)
    ports = port or [0]
    namespace = rpc.call(
        context.obj,
        "map",
        device=device,
        nqn=nqn,
        hosts=to or [],
        any_host=any_host,
        offset=offset,
        size=size,
        read_only=read_only,
        listeners=[
            {"transport": name, "port": each, "service": service}
            for each in ports
            for name in transports
        ],
    )
    if as_json:
        print(json.dumps(namespace, indent=2))
        return
    print(f"{namespace['device_name']} is namespace {namespace['nsid']} of {nqn}")
    listing = rpc.call(context.obj, "port_list")
    for index in ports:
        if not listing[index]["addresses"]:
            print(
                f"Port {index} has no address yet: bridgectl port set {index} --ip ADDRESS/PREFIX"
            )
        for address in listing[index]["addresses"]:
            ip = address["ip"].split("/")[0]
            for name in transports:
                print(f"nvme connect -t {NVME_CLI_TRANSPORTS[name]} -a {ip} -s {service} -n {nqn}")
    if namespace["block_size"] != 512:
        print("warning: ESXi may hide a namespace with 4096-byte blocks", file=sys.stderr)


@app.command("unmap")
def unmap_device(
    context: typer.Context,
    device: Device,
    nqn: Annotated[str | None, typer.Option(help="Only from this subsystem.")] = None,
    nsid: Annotated[int | None, typer.Option(help="Only the namespace with this number.")] = None,
) -> None:
    """Stop serving a device. A subsystem goes with its last namespace."""
    rpc.call(context.obj, "unmap", device=device, nqn=nqn, nsid=nsid)


def main() -> None:
    # So that a guest or a benchmark's card is stopped too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except (BridgeError, GuestError, OSError) as error:
        sys.exit(f"bridgectl: {error}")
    except ValidationError as error:
        sys.exit(f"bridgectl: {describe(error)}")


if __name__ == "__main__":
    main()
