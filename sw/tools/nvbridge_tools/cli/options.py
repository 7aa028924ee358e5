"""Values and options that several commands share."""

import re
from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from nvbridge.api.client import Client
from nvbridge.api.rpc import DEFAULT_SOCKET
from nvbridge.base.errors import BridgeError
from nvbridge.base.version import release
from nvbridge.config.volumes import UNITS

SsdTimeout = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="SECONDS",
        help="Reset an SSD that keeps a command this long. Default: 12, or 120 in simulation.",
    ),
]
SsdName = Annotated[str, typer.Argument(metavar="SSD", help="ssdN, or a serial number.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")]
Shrink = Annotated[bool, typer.Option("--force", help="Even if a volume shrinks.")]


def _print_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        print(f"nvmeof-bridge {release()}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option(
        "--version", callback=_print_version, is_eager=True, help="Print the release, and exit."
    ),
]


class Transport(StrEnum):
    TCP = "tcp"
    ROCE = "roce"
    IWARP = "iwarp"


class Rdma(StrEnum):
    ROCE = "roce"
    IWARP = "iwarp"


class Ana(StrEnum):
    OPTIMIZED = "optimized"
    NON_OPTIMIZED = "non-optimized"
    INACCESSIBLE = "inaccessible"
    PERSISTENT_LOSS = "persistent-loss"


class Pause(StrEnum):
    OFF = "off"
    GLOBAL = "global"
    PFC = "pfc"


def parse_size(text: str | int) -> int:
    """Read a number of bytes. K, M, G and T are powers of 1024."""
    match = re.fullmatch(rf"(\d+)(?:\.(\d+))?(?:([{UNITS}])I?)?B?", str(text).upper())
    if not match:
        raise typer.BadParameter(f"{text!r} is not a size such as 4096, 4k or 1.5G")
    whole, fraction, unit = match.groups("")
    scaled = int(whole + fraction) << 10 * (UNITS.index(unit) + 1 if unit else 0)
    size, rest = divmod(scaled, 10 ** len(fraction))
    if rest:
        raise typer.BadParameter(f"{text!r} is not a whole number of bytes; use a smaller unit")
    return int(size)


def parse_transport(text: str) -> str:
    """nvme-cli and SPDK say rdma, and mostly mean RoCEv2."""
    name = {"rdma": "roce"}.get(text.lower(), text.lower())
    if name not in list(Transport):
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(Transport)}, rdma")
    return name


def transport_option(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        "--transport", "-t", parser=parse_transport, metavar="tcp|roce|iwarp|rdma", help=text
    )
    return option


def parse_duration(text: str) -> timedelta:
    if not (match := re.fullmatch(r"([0-9]{1,5})([smhd])", text)):
        raise typer.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 12h or 7d")
    unit = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}[match[2]]
    return timedelta(**{unit: int(match[1])})


def format_size(size: int) -> str:
    """Return a size in the largest unit that it fills."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(UNITS))
    return f"{size / 1024**power:.4g} {UNITS[power - 1]}iB" if power else f"{size} B"


def size_option(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(parser=parse_size, metavar="SIZE", help=text)
    return option


def given(**values: object) -> dict[str, Any]:
    """Return the options that were given, so that the daemon chooses the rest."""
    return {name: value for name, value in values.items() if value is not None}


def connect(
    socket: Path | None, url: str | None, credentials: Path | None, ca_file: Path | None
) -> Client:
    if not url:
        return Client(socket or DEFAULT_SOCKET)
    if socket:
        raise BridgeError("--url excludes --socket; see also BRIDGECTL_URL and BRIDGECTL_SOCKET")
    if not credentials:
        raise BridgeError("--url needs --credentials")
    from nvbridge.api.remote import RemoteClient  # Local calls need not load TLS and HTTP.

    return RemoteClient(url, credentials, ca_file)


def is_remote(context: typer.Context) -> bool:
    return bool(context.find_root().params.get("url"))


def require_local(context: typer.Context, command: str) -> None:
    if is_remote(context):
        raise BridgeError(f"{command} acts on the machine where it runs, so it takes no --url")


def daemon(context: typer.Context) -> Client:
    """Return the client for `--socket` or `--url`."""
    client: Client = context.obj
    return client


def completing(names: Callable[[Client], list[str]]) -> Callable[[typer.Context], list[str]]:
    """Return a shell completion that asks the daemon."""

    def complete(context: typer.Context) -> list[str]:
        try:
            options = context.find_root().params
            where: Any = (options.get(each) for each in ("socket", "url", "credentials", "ca_file"))
            return names(connect(*where))
        except BridgeError:
            return []

    return complete


def volume_names(bridge: Client) -> list[str]:
    return [each.name for each in bridge.volume_list()]


def ssd_names(bridge: Client) -> list[str]:
    return [each.name for each in bridge.ssd_list()]


_devices = completing(lambda bridge: volume_names(bridge) + ssd_names(bridge))
_nqns = completing(lambda bridge: [each.nqn for each in bridge.subsystem_list()])
Nqn = Annotated[str, typer.Argument(help="The subsystem.", autocompletion=_nqns)]
AnyNqn = Annotated[str | None, typer.Argument(help="Only this subsystem.", autocompletion=_nqns)]
Device = Annotated[
    str,
    typer.Argument(
        help="A volume, ssdN, an SSD's serial number, or null.", autocompletion=_devices
    ),
]
