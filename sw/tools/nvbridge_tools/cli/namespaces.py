"""`bridgectl map`, `unmap` and `namespace`."""

import shlex
from typing import Annotated, Any

import typer

from nvbridge.api.client import Client
from nvbridge.api.results import NamespaceChange, NamespaceStatus
from nvbridge.config.edits import default_transports
from nvbridge.config.model import Listener
from nvbridge.config.volumes import is_automatic
from nvbridge.wire.nvme_tcp import DEFAULT_SERVICE

from .changing import (
    Erase,
    KeepData,
    NoWait,
    Yes,
    change,
    flags,
    print_removals,
    remove,
    wait_for_erasing,
)
from .options import (
    AnyNqn,
    Device,
    Json,
    Nqn,
    Transport,
    daemon,
    format_size,
    given,
    size_option,
    transport_option,
)
from .output import print_json, show

NVME_CLI_TRANSPORTS = {Transport.TCP: "tcp", Transport.ROCE: "rdma", Transport.IWARP: "rdma"}

app = typer.Typer(no_args_is_help=True, help="The volumes in a subsystem.")

Hosts = Annotated[
    list[str] | None, typer.Option("--to", "--host", help="A host's NQN; repeat for several.")
]
Offset = Annotated[int, size_option("Where the slice starts.")]
Size = Annotated[int | None, size_option("The slice's size; by default, the rest.")]
ReadOnly = Annotated[bool, typer.Option("--read-only", help="Refuse writes.")]
Share = Annotated[bool, typer.Option("--share", help="Let it share blocks with other namespaces.")]
Nsid = Annotated[int | None, typer.Option(help="By default, the lowest that is free.")]


def access(namespace: NamespaceStatus) -> str:
    if namespace.waiting:
        return f"waiting: {namespace.waiting}"
    shared = f", shared with {' '.join(namespace.shares_with)}" if namespace.shares_with else ""
    iops = f", {namespace.iops:,} IOPS" if namespace.iops else ""
    bandwidth = f", {format_size(namespace.bandwidth)}/s" if namespace.bandwidth else ""
    return ("read-only" if namespace.read_only else "read-write") + shared + iops + bandwidth


def audience(namespace: NamespaceStatus) -> str:
    return "all" if namespace.hosts is None else " ".join(namespace.hosts) or "none"


def _report(
    bridge: Client, report: NamespaceChange, nqn: str, no_wait: bool, as_json: bool
) -> None:
    namespace = NamespaceStatus(**dict(report))
    if report.erases and not no_wait:
        wait_for_erasing(bridge, report)
        (subsystem,) = bridge.subsystem_list(nqn=nqn)
        namespace = next((x for x in subsystem.namespaces if x.nsid == report.nsid), namespace)
    if as_json:
        print_json(namespace)
    else:
        print_removals(report)
        name = namespace.device_name if is_automatic(namespace.volume) else namespace.volume
        print(f"{name} is namespace {namespace.nsid} of {nqn}")


def _print_connect_lines(
    bridge: Client, nqn: str, hosts: list[str], listeners: list[dict[str, Any]]
) -> None:
    ports, (subsystem,) = bridge.port_list(), bridge.subsystem_list(nqn=nqn)
    for index in dict.fromkeys(listener["port"] for listener in listeners):
        if not ports[index].addresses:
            print(f"Port {index} has no address yet: bridgectl port set {index} --ip IP/PREFIX")
    lines = []
    for each in listeners:
        transport, name = NVME_CLI_TRANSPORTS[each["transport"]], shlex.quote(nqn)
        for ip in (address.ip.ip for address in ports[each["port"]].addresses):
            line = f"nvme connect -t {transport} -a {ip} -s {each['service']} -n {name}"
            for host in hosts or [""]:
                if not subsystem.needs_tls(host, Listener(**each, address=ip)):
                    lines.append(line)
                elif transport == "tcp":
                    lines.append(f"{line} --tls --tls-key KEY")
    # A host names both kinds of RDMA alike; its device decides.
    for line in dict.fromkeys(lines):
        print(line)


def map_device(
    context: typer.Context,
    device: Device,
    nqn: Annotated[str, typer.Option(help="The subsystem; it is made if it is new.")],
    to: Hosts = None,
    any_host: Annotated[bool, typer.Option("--any-host", help="Give every host access.")] = False,
    free_names: Annotated[
        bool, typer.Option("--free-names", help="Take names that are not NQNs.")
    ] = False,
    offset: Offset = 0,
    size: Size = None,
    read_only: ReadOnly = False,
    share: Share = False,
    nsid: Nsid = None,
    port: Annotated[list[int] | None, typer.Option(help="Port 0 by default; repeatable.")] = None,
    service: Annotated[int, typer.Option(help="The TCP or RDMA port number.")] = DEFAULT_SERVICE,
    transport: Annotated[
        list[str] | None,
        transport_option("By default tcp and roce, as far as the card has them; repeatable."),
    ] = None,
    erase: Erase = False,
    keep_data: KeepData = False,
    no_wait: NoWait = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Serve a volume, an SSD or a slice of one to hosts."""
    transports = dict.fromkeys(
        transport or default_transports(daemon(context).port_list()[0].transports)
    )
    listeners = [
        {"transport": name, "port": each, "service": service}
        for each in dict.fromkeys(port or [0])
        for name in transports
    ]
    what = given(hosts=to, offset=offset or None, size=size, nsid=nsid)
    what |= flags(
        any_host=any_host, read_only=read_only, shared=share, erase=erase, keep_data=keep_data
    )
    what |= flags(free_names=free_names)
    report = change(daemon(context).map, yes, device=device, nqn=nqn, **what, listeners=listeners)
    _report(daemon(context), report, nqn, no_wait, as_json)
    if not as_json:
        _print_connect_lines(daemon(context), nqn, to or [], listeners)


def unmap_device(
    context: typer.Context,
    device: Device,
    nqn: Annotated[str | None, typer.Option(help="Only from this subsystem.")] = None,
    nsid: Annotated[int | None, typer.Option(help="Only the namespace with this number.")] = None,
    yes: Yes = False,
) -> None:
    """Stop serving a device. Its volumes stay, and a subsystem goes with its last namespace."""
    remove(daemon(context).unmap, yes, **given(device=device, nqn=nqn, nsid=nsid))


@app.command("add")
def add(
    context: typer.Context,
    nqn: Nqn,
    device: Device,
    to: Hosts = None,
    offset: Offset = 0,
    size: Size = None,
    read_only: ReadOnly = False,
    share: Share = False,
    nsid: Nsid = None,
    uuid: Annotated[str | None, typer.Option(help="Random by default.")] = None,
    nguid: Annotated[str | None, typer.Option(help="32 hex digits; random by default.")] = None,
    eui64: Annotated[str | None, typer.Option(help="16 hex digits; none by default.")] = None,
    erase: Erase = False,
    keep_data: KeepData = False,
    no_wait: NoWait = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Add a namespace, for all hosts of the subsystem unless --to names some."""
    what = given(offset=offset or None, size=size, hosts=to or None)
    what |= flags(read_only=read_only, shared=share, erase=erase, keep_data=keep_data)
    names = given(nsid=nsid, uuid=uuid, nguid=nguid, eui64=eui64)
    report = change(daemon(context).namespace_add, yes, nqn=nqn, device=device, **what, **names)
    _report(daemon(context), report, nqn, no_wait, as_json)


@app.command("set")
def set_namespace(
    context: typer.Context,
    nqn: Nqn,
    nsid: int,
    iops: Annotated[int | None, typer.Option(help="The most commands a second; 0 for any.")] = None,
    bandwidth: Annotated[int | None, size_option("The most bytes a second; 0 for any.")] = None,
    ana_group: Annotated[int | None, typer.Option(help="The ANA group that it joins.")] = None,
    yes: Yes = False,
) -> None:
    """Limit a namespace's rate, or change its ANA group. What is left out stays as it is."""
    settings = given(iops=iops, bandwidth=bandwidth, ana_group=ana_group)
    remove(daemon(context).namespace_set, yes, nqn=nqn, nsid=nsid, **settings)


@app.command("del")
def delete(context: typer.Context, nqn: Nqn, nsid: int, yes: Yes = False) -> None:
    """Remove a namespace. Its volume stays."""
    remove(daemon(context).namespace_del, yes, nqn=nqn, nsid=nsid)


@app.command("list")
def list_all(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the namespaces."""
    namespaces = daemon(context).namespace_list(nqn=nqn)
    rows = (
        [
            *(ns.nqn, ns.nsid, ns.device_name),
            *(format_size(ns.offset), format_size(ns.size), ns.block_size),
            *(access(ns), ns.uuid, ns.volume, ns.ana_group, audience(ns)),
        ]
        for ns in namespaces
    )
    header = ["NQN", "NSID", "Device", "Offset", "Size", "Block", "Access", "UUID"]
    show(namespaces, as_json, [*header, "Volume", "ANA group", "Hosts"], rows)
