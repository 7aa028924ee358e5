"""`bridgectl subsystem`, `host` and `clear`."""

from typing import Annotated

import typer

from nvbridge import rpc

from .options import AnyNqn, Json, Nqn, given, size_option
from .output import show

app = typer.Typer(no_args_is_help=True, help="What hosts connect to.")
host_app = typer.Typer(no_args_is_help=True, help="The hosts that may connect to a subsystem.")

Host = Annotated[str, typer.Argument(help="The host's NQN, from its /etc/nvme/hostnqn.")]
Nsids = Annotated[list[int] | None, typer.Option("--nsid", help="Only this namespace; repeatable.")]


@app.command("add", help="Add a subsystem that holds nothing and listens nowhere.")
@app.command("set", help="Change a subsystem. New limits hold for hosts that connect afterwards.")
def configure(
    context: typer.Context,
    nqn: Nqn,
    any_host: Annotated[
        bool | None, typer.Option(help="Let every host connect; not at first.")
    ] = None,
    serial: Annotated[str | None, typer.Option(help="Random at first.")] = None,
    model: Annotated[str | None, typer.Option(help="nvmeof-bridge at first.")] = None,
    max_io_queues: Annotated[
        int | None, typer.Option(help="For each controller; 16 at first.")
    ] = None,
    max_queue_depth: Annotated[int | None, typer.Option(help="2 to 128; 128 at first.")] = None,
    in_capsule: Annotated[
        int | None, size_option("Write data that a command may carry, up to the first 4k.")
    ] = None,
    c2h_success: Annotated[
        bool | None,
        typer.Option(help="Let TCP end a read with its data, if the host allows; on at first."),
    ] = None,
    min_cntlid: Annotated[int | None, typer.Option(help="The lowest controller ID.")] = None,
    max_cntlid: Annotated[int | None, typer.Option(help="The highest controller ID.")] = None,
) -> None:
    settings = given(
        allow_any_host=any_host,
        serial=serial,
        model=model,
        max_io_queues=max_io_queues,
        max_queue_depth=max_queue_depth,
        in_capsule_bytes=in_capsule,
        c2h_success=c2h_success,
        min_cntlid=min_cntlid,
        max_cntlid=max_cntlid,
    )
    rpc.call(context.obj, f"subsystem_{context.info_name}", nqn=nqn, **settings)


@app.command("del")
def delete(
    context: typer.Context,
    nqn: Nqn,
    force: Annotated[bool, typer.Option("--force", help="With its namespaces.")] = False,
) -> None:
    """Remove a subsystem, and cut its hosts off."""
    rpc.call(context.obj, "subsystem_del", nqn=nqn, force=force)


@app.command("list")
def list_all(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the subsystems."""
    subsystems = rpc.call(context.obj, "subsystem_list", nqn=nqn)
    rows = (
        [
            *(each["nqn"], each["serial"]),
            " ".join("{nsid}:{device_name}".format(**ns) for ns in each["namespaces"]),
            " ".join("{transport}:{port}:{service}".format(**x) for x in each["listeners"]),
            "{max_io_queues} x {max_queue_depth}".format(**each),
            len(each["controllers"]),
            "any" if each["allow_any_host"] else " ".join(host["nqn"] for host in each["hosts"]),
        ]
        for each in subsystems
    )
    header = ["NQN", "Serial", "Namespaces", "Listens", "Queues", "Connected", "Hosts"]
    show(subsystems, as_json, header, rows)


@host_app.command("add")
def add_host(context: typer.Context, nqn: Nqn, host: Host, nsids: Nsids = None) -> None:
    """Let a host connect, and use every namespace of the subsystem."""
    rpc.call(context.obj, "host_add", nqn=nqn, host=host, **given(nsids=nsids or None))


@host_app.command("del")
def delete_host(context: typer.Context, nqn: Nqn, host: Host, nsids: Nsids = None) -> None:
    """Cut a host off; or with --nsid, take just that namespace from it."""
    rpc.call(context.obj, "host_del", nqn=nqn, host=host, **given(nsids=nsids or None))


@host_app.command("list")
def list_hosts(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the hosts that are named, and the namespaces that each may use."""
    hosts = rpc.call(context.obj, "host_list", nqn=nqn)
    rows = ([each["nqn"], each["host"], " ".join(map(str, each["nsids"]))] for each in hosts)
    show(hosts, as_json, ["NQN", "Host", "NSIDs"], rows)


def clear(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Remove every subsystem and referral. The ports keep their settings, the SSDs their data."""
    if yes or typer.confirm("Cut every host off and forget all mappings?", abort=True):
        rpc.call(context.obj, "clear")
