"""`bridgectl listener`, `referral` and `connection`."""

from collections import Counter
from typing import Annotated, Any

import typer

from nvbridge.api.client import Client
from nvbridge.api.results import ListenerStatus
from nvbridge.base.errors import BridgeError
from nvbridge.config.addresses import parse_ip, why_unreachable
from nvbridge.wire.nvme_tcp import DEFAULT_SERVICE, DISCOVERY_SERVICE

from .changing import Yes, asks, confirm, flags, print_removals, remove
from .options import Ana, AnyNqn, Json, Nqn, Transport, daemon, given, transport_option
from .output import show

app = typer.Typer(no_args_is_help=True, help="Where a subsystem can be reached.")
referral_app = typer.Typer(no_args_is_help=True, help="Other targets that discovery points to.")
connection_app = typer.Typer(no_args_is_help=True, help="The queues that hosts have open.")

TransportOption = Annotated[str, transport_option("rdma means roce.")]
Service = Annotated[int, typer.Option("--service", "-s", help="The TCP or RDMA port number.")]
Address = Annotated[
    str | None,
    typer.Option(
        "--address", "-a", help="By default, or with ::, all the port's; 0.0.0.0 is all IPv4."
    ),
]
EthernetPort = Annotated[
    int | None, typer.Option(help="The Ethernet port. By default, the one with --address, or 0.")
]
NqnFilter = Annotated[
    str | None, typer.Option("--nqn", help="Only the connections to this subsystem.")
]
HostFilter = Annotated[
    str | None, typer.Option("--host", help="Only the connections of the host with this NQN.")
]


def _port_of(bridge: Client, address: str) -> int:
    try:
        ip = parse_ip(address)
    except ValueError as error:
        raise BridgeError(f"--address: {error}") from error
    if ip.is_unspecified:
        return 0
    for port in bridge.port_list():
        if any(each.ip.ip == ip for each in port.addresses):
            return port.index
    unset = f"no port has the address {ip}; set it first, or name one with --port"
    raise BridgeError(why_unreachable(ip) or unset)


def _place(
    bridge: Client, transport: str, address: str | None, service: int, port: int | None
) -> dict[str, Any]:
    if port is None and address:
        port = _port_of(bridge, address)
    return given(transport=transport, port=port, address=address, service=service)


def ana_states(listener: ListenerStatus) -> str:
    """Name addresses and groups only where their states differ."""
    paths = listener.ana
    if len({each.state for each in paths}) == 1:
        return paths[0].state
    per_address = Counter(each.address for each in paths)
    return "; ".join(
        each.state
        + (f" at {each.address}" if len(per_address) > 1 else "")
        + (f" for group {','.join(map(str, each.groups))}" if per_address[each.address] > 1 else "")
        for each in paths
    )


def _state(listener: ListenerStatus) -> str:
    state = f"waiting: {listener.waiting}" if listener.waiting else "listening"
    return state + ", TLS only" * listener.require_tls + ", drained" * listener.drained


@app.command("add")
def add_listener(
    context: typer.Context,
    nqn: Nqn,
    transport: TransportOption = Transport.TCP.value,
    address: Address = None,
    service: Service = DEFAULT_SERVICE,
    port: EthernetPort = None,
    require_tls: Annotated[
        bool, typer.Option("--require-tls", help="Every host must use TLS there.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Let hosts reach a subsystem at one more place."""
    bridge = daemon(context)
    listener = _place(bridge, transport, address, service, port)
    remove(bridge.listener_add, yes, nqn=nqn, listener=listener, **flags(require_tls=require_tls))


@app.command("del")
def delete_listener(
    context: typer.Context,
    nqn: Nqn,
    transport: TransportOption = Transport.TCP.value,
    address: Address = None,
    service: Service = DEFAULT_SERVICE,
    port: EthernetPort = None,
    yes: Yes = False,
) -> None:
    """Remove a listener, and cut off the hosts that came through it."""
    bridge = daemon(context)
    listener = _place(bridge, transport, address, service, port)
    remove(bridge.listener_del, yes, nqn=nqn, listener=listener)


@app.command("set")
def set_listener(
    context: typer.Context,
    nqn: Nqn,
    ana: Annotated[
        Ana | None, typer.Option(help="What hosts are told of the paths through it.")
    ] = None,
    ana_group: Annotated[
        int | None, typer.Option(help="Only for this group of namespaces. By default, for all.")
    ] = None,
    transport: TransportOption = Transport.TCP.value,
    address: Annotated[
        str | None,
        typer.Option("--address", "-a", help="Only at this address, not all the port's."),
    ] = None,
    service: Service = DEFAULT_SERVICE,
    port: EthernetPort = None,
    require_tls: Annotated[
        bool | None, typer.Option(help="Every host must use TLS there. Others are cut off.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Set a listener's ANA state, which its hosts follow; or require TLS."""
    bridge = daemon(context)
    listener = _place(bridge, transport, address, service, port)
    settings = given(ana=ana, ana_group=ana_group, require_tls=require_tls)
    remove(bridge.listener_set, yes, nqn=nqn, listener=listener, **settings)


@app.command("list")
def list_listeners(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the listeners."""
    listeners = daemon(context).listener_list(nqn=nqn)
    rows = (
        [
            *(each.nqn, each.transport, each.port, " ".join(map(str, each.addresses))),
            *(each.service, _state(each), ana_states(each)),
        ]
        for each in listeners
    )
    header = ["NQN", "Transport", "Port", "Addresses", "Service", "State", "ANA"]
    show(listeners, as_json, header, rows)


@referral_app.command("add", help="Tell every host that asks about another discovery controller.")
@referral_app.command("del", help="Remove a referral.")
def change_referral(
    context: typer.Context,
    address: Annotated[str, typer.Option("--address", "-a")],
    transport: TransportOption = Transport.TCP.value,
    service: Service = DISCOVERY_SERVICE,
    nqn: Annotated[
        str | None, typer.Option(help="Its NQN, if that is not the well-known discovery NQN.")
    ] = None,
) -> None:
    referral = given(transport=transport, address=address, service=service, nqn=nqn)
    bridge = daemon(context)
    method = bridge.referral_add if context.info_name == "add" else bridge.referral_del
    print_removals(method(**referral))


@referral_app.command("list")
def list_referrals(context: typer.Context, as_json: Json = False) -> None:
    """List the referrals."""
    referrals = daemon(context).referral_list()
    rows = ([each.transport, each.address, each.service, each.nqn] for each in referrals)
    show(referrals, as_json, ["Transport", "Address", "Service", "NQN"], rows)


@connection_app.command("list")
def list_connections(
    context: typer.Context, nqn: NqnFilter = None, host: HostFilter = None, as_json: Json = False
) -> None:
    """List the connections. Queue 0 is a controller's admin queue."""
    connections = daemon(context).connection_list(**given(nqn=nqn, host=host))
    columns = {
        **{"ID": "id", "Transport": "transport", "Port": "port", "Peer": "peer"},
        **{"Controller": "cntlid", "Queue": "qid", "Depth": "depth", "NQN": "nqn", "Host": "host"},
    }
    if any(each.cipher for each in connections):
        columns["Cipher"] = "cipher"
    rows = ([getattr(each, key) for key in columns.values()] for each in connections)
    show(connections, as_json, list(columns), rows)


@connection_app.command("drop")
def drop_connections(
    context: typer.Context,
    connection: Annotated[int | None, typer.Argument(metavar="[ID]")] = None,
    nqn: NqnFilter = None,
    host: HostFilter = None,
    yes: Yes = False,
) -> None:
    """Close connections. Their host may connect again; `host del` keeps it out."""
    which = given(id=connection, nqn=nqn, host=host)
    if which and asks(yes):
        hosts = Counter(x.host or x.peer for x in daemon(context).connection_list(**which))
        confirm([f"{name} loses {count} of its connections." for name, count in hosts.items()])
    count = daemon(context).connection_drop(**which)
    print(f"Connections dropped: {count}")
