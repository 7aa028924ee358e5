"""`bridgectl listener`, `referral` and `connection`."""

from collections import Counter
from typing import Annotated

import typer

from nvbridge.api.client import Client
from nvbridge.base.errors import BridgeError
from nvbridge.wire.nvme_tcp import DEFAULT_SERVICE, DISCOVERY_SERVICE

from .changing import Yes, asks, confirm, print_removals, remove
from .options import AnyNqn, Json, Nqn, Transport, daemon, given
from .output import show

app = typer.Typer(no_args_is_help=True, help="Where a subsystem can be reached.")
referral_app = typer.Typer(no_args_is_help=True, help="Other targets that discovery points to.")
connection_app = typer.Typer(no_args_is_help=True, help="The queues that hosts have open.")

TransportOption = Annotated[Transport, typer.Option("--transport", "-t")]
Service = Annotated[int, typer.Option("--service", "-s", help="The TCP or RDMA port number.")]
NqnFilter = Annotated[
    str | None, typer.Option("--nqn", help="Only the connections to this subsystem.")
]
HostFilter = Annotated[
    str | None, typer.Option("--host", help="Only the connections of the host with this NQN.")
]


def _port_of(bridge: Client, address: str) -> int:
    for port in bridge.port_list():
        if any(str(each.ip.ip) == address for each in port.addresses):
            return port.index
    raise BridgeError(f"no port has the address {address}; set it first, or name one with --port")


@app.command("add", help="Let hosts reach a subsystem at one more place.")
@app.command("del", help="Remove a listener, and cut off the hosts that came through it.")
def change_listener(
    context: typer.Context,
    nqn: Nqn,
    transport: TransportOption = Transport.TCP,
    address: Annotated[
        str | None,
        typer.Option(
            "--address", "-a", help="Listen on this address. By default, on all of the port's."
        ),
    ] = None,
    service: Service = DEFAULT_SERVICE,
    port: Annotated[
        int | None,
        typer.Option(help="The Ethernet port. By default, the one with --address, or 0."),
    ] = None,
    yes: Yes = False,
) -> None:
    if port is None and address:
        port = _port_of(daemon(context), address)
    listener = given(transport=transport, port=port, address=address, service=service)
    bridge = daemon(context)
    method = bridge.listener_add if context.info_name == "add" else bridge.listener_del
    remove(method, yes, nqn=nqn, listener=listener)


@app.command("list")
def list_listeners(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the listeners."""
    listeners = daemon(context).listener_list(nqn=nqn)
    rows = (
        [
            *(each.nqn, each.transport, each.port, " ".join(map(str, each.addresses))),
            each.service,
            f"waiting: {each.waiting}" if each.waiting else "listening",
        ]
        for each in listeners
    )
    show(listeners, as_json, ["NQN", "Transport", "Port", "Addresses", "Service", "State"], rows)


@referral_app.command("add", help="Tell every host that asks about another discovery controller.")
@referral_app.command("del", help="Remove a referral.")
def change_referral(
    context: typer.Context,
    address: Annotated[str, typer.Option("--address", "-a")],
    transport: TransportOption = Transport.TCP,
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
