"""An account of how two configurations differ."""

from collections.abc import Iterator
from typing import Any, Literal

from .disks import Disks
from .fields import Model, Result
from .model import Config, Subsystem
from .volumes import Volume

Json = dict[str, Any]

SHOWN = (
    "addresses",
    "volume",
    "device",
    "offset",
    "size",
    "allow_any_host",
    "ana",
    "dhchap",
    "psk",
    "require_tls",
    "connections",
    "commands",
    "max_generation",
)


class Step(Result):
    """One part of the configuration that a request adds, changes or removes."""

    action: Literal["add", "change", "remove"]
    what: str
    settings: Json


def between(old: Config, new: Config, disks: Disks) -> list[Step]:
    """Return what is removed, and then what is added or changed."""
    before, after = _parts(old, new, disks), _parts(new, old, disks)
    changes = [_change("remove", name, x) for name, x in before.items() if name not in after]
    for name, settings in after.items():
        if name not in before:
            changes.append(_change("add", name, settings))
        elif changed := {k: value for k, value in settings.items() if before[name][k] != value}:
            changes.append(Step(action="change", what=name, settings=changed))
    return changes


def _change(action: Literal["add", "remove"], name: str, settings: Json) -> Step:
    shown = {key: settings[key] for key in SHOWN if settings.get(key)}
    return Step(action=action, what=name, settings=shown)


def _settings(part: Model, *apart: str) -> Json:
    return part.model_dump(mode="json", exclude=set(apart))


def _parts(config: Config, other: Config, disks: Disks) -> dict[str, Json]:
    """Return the settings of all that can be added or removed, by its name.

    Volumes and subsystems that `other` has too are left out, since there may be thousands.
    """
    changed = {
        each.name: _volume(each, disks)
        for each in config.volumes
        if each != other.volume(each.name)
    }
    parts: dict[str, Json] = {}
    for port in config.ports:
        addresses = [" ".join(map(str, filter(None, dict(a).values()))) for a in port.addresses]
        parts[f"port {port.index}"] = _settings(port) | {"addresses": addresses}
    parts |= {f"claim on SSD {serial}": {} for serial in config.claimed}
    parts |= {f"mask of SSD {each.serial}": _settings(each, "serial") for each in config.masks}
    parts |= {f"limit of root port {x.index}": _settings(x, "index") for x in config.root_ports}
    parts |= {f"volume {name}": settings for name, settings in changed.items()}
    parts |= {f"transport {each.transport}": _settings(each) for each in config.transports}
    parts |= {f"bdev {each.name}": _settings(each) for each in config.bdevs}
    parts |= {f"key {each.name}": _settings(each, "name") for each in config.keyring}
    others = {each.nqn: each for each in other.subsystems}
    for subsystem in config.subsystems:
        is_same = subsystem == others.get(subsystem.nqn)
        if not is_same or any(each.volume in changed for each in subsystem.namespaces):
            parts.update(_subsystem(subsystem, config, disks))
    parts |= {f"referral to {each} for {each.nqn}": {} for each in config.referrals}
    parts |= {str(each): _settings(each, "host") for each in config.quotas}
    if config.metrics:
        parts["metrics"] = _settings(config.metrics)
    parts["TLS"] = _settings(config.tls)
    return parts


def _volume(volume: Volume, disks: Disks) -> Json:
    return _settings(volume, "name") | {"device": disks.name_of(volume.device)}


def _subsystem(subsystem: Subsystem, config: Config, disks: Disks) -> Iterator[tuple[str, Json]]:
    of = f"of {subsystem.nqn}"
    own = _settings(subsystem, "namespaces", "hosts", "listeners", "tls_only")
    yield f"subsystem {subsystem.nqn}", own | {"ana": [str(rule) for rule in subsystem.ana]}
    for each in subsystem.namespaces:
        yield (
            f"namespace {each.nsid} {of}",
            _settings(each) | _volume(config.volume_of(each), disks),
        )
    for host in subsystem.hosts:
        yield f"host {host.nqn} {of}", _settings(host, "nqn")
    for listener in subsystem.listeners:
        yield f"listener {listener} {of}", {"require_tls": listener in subsystem.tls_only}
