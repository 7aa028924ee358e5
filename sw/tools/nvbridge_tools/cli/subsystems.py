"""`bridgectl subsystem`, `host` and `clear`."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from nvbridge.api.client import Client
from nvbridge.api.results import HostRow, KeyStatus, PskStatus
from nvbridge.base.errors import BridgeError
from nvbridge.config.credentials import Dhchap, Psk
from nvbridge.config.fields import DHGROUPS, HASHES

from .changing import Erase, KeepData, Yes, asks, flags, print_removals, remove, wait_for_erasing
from .options import AnyNqn, Json, Nqn, daemon, given, parse_duration, size_option
from .output import show

app = typer.Typer(no_args_is_help=True, help="What hosts connect to.")
host_app = typer.Typer(no_args_is_help=True, help="The hosts that may connect to a subsystem.")

Host = Annotated[str, typer.Argument(help="The host's NQN, from its /etc/nvme/hostnqn.")]
Nsids = Annotated[list[int] | None, typer.Option("--nsid", help="Only this namespace; repeatable.")]
KeyFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Holds the host's key, from `nvme gen-dhchap-key`."),
]
CtrlKeyFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Holds the bridge's key, for mutual authentication."),
]
PskFile = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Holds its key from `nvme gen-tls-key`. It must use TLS."),
]
Hashes = Annotated[
    list[str] | None,
    typer.Option("--hash", help=f"Repeatable, best first. Default: {', '.join(HASHES)}."),
]
DhGroups = Annotated[
    list[str] | None,
    typer.Option("--dhgroup", help=f"Repeatable, best first. Default: {', '.join(DHGROUPS)}."),
]


@app.command("add", help="Add a subsystem without namespaces or listeners.")
@app.command("set", help="Change a subsystem. New limits apply to hosts that connect afterwards.")
def configure(
    context: typer.Context,
    nqn: Nqn,
    any_host: Annotated[
        bool | None, typer.Option(help="Let every host connect. Default: off.")
    ] = None,
    free_names: Annotated[
        bool | None, typer.Option(help="Take names that are not NQNs. Default: off.")
    ] = None,
    serial: Annotated[
        str | None, typer.Option(help="The serial number that hosts see. Default: random.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The model that hosts see. Default: nvmeof-bridge.")
    ] = None,
    max_io_queues: Annotated[
        int | None, typer.Option(help="The most I/O queues of one controller. Default: 64.")
    ] = None,
    max_queue_depth: Annotated[
        int | None, typer.Option(help="The most entries in a queue, from 2 to 128. Default: 128.")
    ] = None,
    in_capsule: Annotated[
        int | None,
        size_option("Write data that a command may carry, at most 4k. Default: 4k."),
    ] = None,
    c2h_success: Annotated[
        bool | None,
        typer.Option(help="Let TCP end a read with its data, if the host allows. Default: on."),
    ] = None,
    min_cntlid: Annotated[int | None, typer.Option(help="The lowest controller ID.")] = None,
    max_cntlid: Annotated[int | None, typer.Option(help="The highest controller ID.")] = None,
    erase: Erase = False,
    keep_data: KeepData = False,
    yes: Yes = False,
) -> None:
    settings = given(
        allow_any_host=any_host,
        free_names=free_names,
        serial=serial,
        model=model,
        max_io_queues=max_io_queues,
        max_queue_depth=max_queue_depth,
        in_capsule_bytes=in_capsule,
        c2h_success=c2h_success,
        min_cntlid=min_cntlid,
        max_cntlid=max_cntlid,
    )
    settings |= flags(erase=erase, keep_data=keep_data)
    bridge = daemon(context)
    method = bridge.subsystem_add if context.info_name == "add" else bridge.subsystem_set
    report = remove(method, yes, nqn=nqn, **settings)
    wait_for_erasing(daemon(context), report)


@app.command("del")
def delete(
    context: typer.Context,
    nqn: Nqn,
    force: Annotated[bool, typer.Option("--force", help="Remove its namespaces too.")] = False,
    yes: Yes = False,
) -> None:
    """Remove a subsystem, and cut its hosts off."""
    remove(daemon(context).subsystem_del, yes, nqn=nqn, **flags(force=force))


@app.command("list")
def list_all(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the subsystems."""
    subsystems = daemon(context).subsystem_list(nqn=nqn)
    rows = (
        [
            *(each.nqn, each.serial),
            " ".join(f"{ns.nsid}:{ns.device_name}" for ns in each.namespaces),
            " ".join(f"{x.transport}:{x.port}:{x.service}" for x in each.listeners),
            f"{each.max_io_queues} x {each.max_queue_depth}",
            len(each.controllers),
            "any" if each.allow_any_host else " ".join(host.nqn for host in each.hosts),
        ]
        for each in subsystems
    )
    header = ["NQN", "Serial", "Namespaces", "Listens", "Queues", "Connected", "Hosts"]
    show(subsystems, as_json, header, rows)


@host_app.command("add")
def add_host(
    context: typer.Context,
    nqn: Nqn,
    host: Host,
    nsids: Nsids = None,
    key_file: KeyFile = None,
    ctrl_key_file: CtrlKeyFile = None,
    hashes: Hashes = None,
    dhgroups: DhGroups = None,
    psk_file: PskFile = None,
    erase: Erase = False,
    keep_data: KeepData = False,
    yes: Yes = False,
) -> None:
    """Let a host connect, and use every namespace of the subsystem."""
    dhchap = _dhchap(key_file, ctrl_key_file, hashes, dhgroups)
    if dhchap and key_file is None:
        raise BridgeError("authentication needs the host's key: give --key-file")
    psk = None if psk_file is None else {"key_file": _path(psk_file)}
    settings = given(nsids=nsids or None, dhchap=dhchap or None, psk=psk)
    settings |= flags(erase=erase, keep_data=keep_data)
    report = remove(daemon(context).host_add, yes, nqn=nqn, host=host, **settings)
    wait_for_erasing(daemon(context), report)
    if dhchap or psk:
        _warn_if_open(daemon(context), nqn)


@host_app.command("set")
def set_host(
    context: typer.Context,
    nqn: Nqn,
    host: Host,
    key_file: KeyFile = None,
    ctrl_key_file: CtrlKeyFile = None,
    hashes: Hashes = None,
    dhgroups: DhGroups = None,
    no_ctrl_key: Annotated[
        bool, typer.Option("--no-ctrl-key", help="Remove the bridge's key.")
    ] = False,
    no_keys: Annotated[
        bool, typer.Option("--no-keys", help="Let the host in without authentication.")
    ] = False,
    psk_file: PskFile = None,
    no_psk: Annotated[bool, typer.Option("--no-psk", help="Let the host in without TLS.")] = False,
    keep_old: Annotated[
        timedelta | None,
        typer.Option(
            parser=parse_duration,
            metavar="DURATION",
            help="Accept the present keys too for so long, such as 12h.",
        ),
    ] = None,
    revoke_old: Annotated[
        bool, typer.Option("--revoke-old", help="Stop accepting the old keys now.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Change a host's keys for authentication or TLS. What is not given stays."""
    changes = _dhchap(key_file, ctrl_key_file, hashes, dhgroups)
    if no_ctrl_key and changes.setdefault("ctrl_key_file", None):
        raise BridgeError("--no-ctrl-key excludes --ctrl-key-file")
    psk_changes = {} if psk_file is None else {"key_file": _path(psk_file)}
    if keep_old is not None and (revoke_old or (key_file is None and psk_file is None)):
        raise BridgeError(
            "--keep-old needs a new --key-file or --psk-file, and excludes --revoke-old"
        )
    if no_psk and psk_changes:
        raise BridgeError("--no-psk excludes --psk-file")
    is_idle = not (no_keys or no_psk or changes or psk_changes or revoke_old)
    if is_idle or (no_keys and (changes or revoke_old)):
        raise BridgeError("give the settings to change or --no-keys, but not both")
    (subsystem,) = daemon(context).subsystem_list(nqn=nqn)
    dhchap, psk = subsystem.dhchap_of(host), subsystem.psk_of(host)
    settings: dict[str, Any] = {}
    if no_keys or changes or (revoke_old and (dhchap or not psk)):
        settings["dhchap"] = None if no_keys else _changed(dhchap, changes, keep_old, revoke_old)
    if no_psk or psk_changes or (revoke_old and psk):
        settings["psk"] = None if no_psk else _changed(psk, psk_changes, keep_old, revoke_old)
    remove(daemon(context).host_set, yes, nqn=nqn, host=host, **settings)
    if any(settings.values()):
        _warn_if_open(daemon(context), nqn)


def _changed(
    known: Dhchap | Psk | None,
    changes: dict[str, Any],
    keep_old: timedelta | None,
    revoke_old: bool,
) -> dict[str, Any]:
    settings = (known.model_dump(mode="json", exclude_defaults=True) if known else {}) | changes
    if keep_old is not None and "key_file" in changes:
        settings["old"] = _kept(known, changes["key_file"], keep_old)
    elif revoke_old or "key_file" in changes:
        settings["old"] = None
    if "key_file" not in settings:
        raise BridgeError("authentication needs the host's key: give --key-file")
    return settings


def _kept(present: Dhchap | Psk | None, key_file: str, duration: timedelta) -> dict[str, Any]:
    """Repeating a change moves only the end of the old keys."""
    if present is None:
        raise BridgeError("the host has no key that --keep-old could keep")
    if (old := present.old_in_force()) and key_file != present.key_file:
        raise BridgeError("the host may still use an older key; end that first with --revoke-old")
    until = datetime.now(UTC).replace(microsecond=0) + duration
    files = (old or present).model_dump(include={"key_file", "ctrl_key_file"})
    return files | {"until": until.isoformat()}


def _dhchap(
    key_file: str | None,
    ctrl_key_file: str | None,
    hashes: list[str] | None,
    dhgroups: list[str] | None,
) -> dict[str, Any]:
    files = given(key_file=key_file, ctrl_key_file=ctrl_key_file)
    paths = {name: _path(file) for name, file in files.items()}
    return paths | given(hashes=hashes or None, dhgroups=dhgroups or None)


def _path(file: str) -> str:
    """A link is not followed, so that it can be pointed at a new key."""
    return str(Path(file).absolute())


def _warn_if_open(bridge: Client, nqn: str) -> None:
    if bridge.subsystem_list(nqn=nqn)[0].allow_any_host:
        print(
            "warning: under another name, any host may still connect without a key; "
            f"end that with `bridgectl subsystem set {nqn} --no-any-host`",
            file=sys.stderr,
        )


@host_app.command("del")
def delete_host(
    context: typer.Context, nqn: Nqn, host: Host, nsids: Nsids = None, yes: Yes = False
) -> None:
    """Cut a host off; or with --nsid, take just that namespace from it."""
    remove(daemon(context).host_del, yes, nqn=nqn, host=host, **given(nsids=nsids or None))


@host_app.command("list")
def list_hosts(context: typer.Context, nqn: AnyNqn = None, as_json: Json = False) -> None:
    """List the hosts that are named, and the namespaces that each may use."""
    hosts = daemon(context).host_list(nqn=nqn)
    rows = ([each.nqn, each.host, " ".join(map(str, each.nsids)), _keys(each)] for each in hosts)
    show(hosts, as_json, ["NQN", "Host", "NSIDs", "Keys"], rows)


def _keys(host: HostRow) -> str:
    kinds = [_described(host.psk, "TLS")] if host.psk else []
    if host.dhchap:
        kinds.append(_described(host.dhchap, "mutual" if host.dhchap.ctrl_key_file else "one-way"))
    return "; ".join(kinds) or "none"


def _described(keys: KeyStatus | PskStatus, kind: str) -> str:
    if old := keys.old_in_force():
        kind += f", old key until {old.until.astimezone():%F %T}"
    return keys.problem or kind


def clear(
    context: typer.Context,
    yes: Annotated[
        bool, typer.Option("--yes", help="Do not ask. A script must give this.")
    ] = False,
) -> None:
    """Remove every subsystem and referral. The ports and the volumes stay."""
    if asks(yes):
        typer.confirm("Cut every host off and forget all mappings?", abort=True, err=True)
    elif not yes:
        raise BridgeError("this cuts every host off and forgets all mappings; give --yes")
    print_removals(daemon(context).clear())
