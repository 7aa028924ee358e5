"""`bridgectl support-bundle`. It asks only for listings, and opens no key file and no volume."""

import json
import platform
import sys
import tarfile
import time
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import typer

from nvbridge.api.client import Client
from nvbridge.api.rpc import NotAdmittedError, UnreachableError
from nvbridge.base.errors import BridgeError
from nvbridge.base.events import without_keys
from nvbridge.base.version import release
from nvbridge.config.json_file import escaped
from nvbridge.hw.doctor import examine

from . import private_file
from .options import daemon, is_remote

FOLDER = "nvmeof-bridge-support"
LISTINGS = (
    *("version", "event_list", "config_get", "config_history", "core_list", "port_list"),
    *("pcie_list", "ssd_list", "volume_list", "erasure_list", "subsystem_list", "host_list"),
    *("connection_list", "quota_list", "tls_show", "stats", "io_stats", "pool_list"),
)


def support_bundle(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE.tar.gz", help="The archive to write.")],
) -> None:
    """Gather the state and the log for a bug report, without keys or hosts' data."""
    parts = _gather(daemon(context), is_local=not is_remote(context))
    with private_file.create(file) as output, tarfile.open(fileobj=output, mode="w:gz") as archive:
        for name, value in parts.items():
            data = without_keys(json.dumps(value, indent=2) + "\n").encode()
            member = tarfile.TarInfo(f"{FOLDER}/{name}.json")
            member.size, member.mtime = len(data), int(time.time())
            archive.addfile(member, BytesIO(data))
    for name, cause in parts["missing"].items():
        print(escaped(f"warning: {name} is missing: {cause}"), file=sys.stderr)
    print(escaped(f"Wrote {file}. It names your hosts, addresses and SSDs."))


def _gather(bridge: Client, is_local: bool) -> dict[str, Any]:
    """A broken bridge is when this is needed, so a part that fails is only noted."""
    system = {"release": release(), "python": sys.version, "platform": platform.platform()}
    parts: dict[str, Any] = {"bridgectl": system, "missing": {}}

    def take(name: str, source: Callable[[], Any]) -> None:
        try:
            parts[name] = source()
        except (UnreachableError, NotAdmittedError):  # More wrong passwords would shut us out.
            raise
        except (BridgeError, OSError) as error:
            parts["missing"][name] = str(error)

    if is_local:
        take("doctor", lambda: [each._asdict() for each in examine(())])
    try:
        for method in LISTINGS:
            take(method, partial(bridge.call, method))
        for number, ssd in enumerate(parts.get("ssd_list", ())):
            for method in ("ssd_show", "ssd_smart"):
                take(f"{method}-{number}", partial(bridge.call, method, ssd=ssd["name"]))
    except (UnreachableError, NotAdmittedError) as error:
        parts["missing"]["the daemon's state"] = str(error)
    return parts
