"""What a change of the configuration would take from connected hosts."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from ..config.ana import USABLE, state_at
from ..config.model import Config, Port
from .associations import why_unwelcome
from .controller import Controller


def disruptions(controllers: Collection[Controller], old: Config, new: Config) -> list[str]:
    losses = (
        f"{each.identity.hostnqn} loses {loss}"
        for each in controllers
        if each.subsystem
        for loss in _losses(each, old, new)
    )
    return list(dict.fromkeys([*losses, *_stalls(controllers, new)]))


def _stalls(controllers: Collection[Controller], new: Config) -> Iterator[str]:
    """Yield where hosts would be left with only inaccessible paths, or would not leave one."""
    if not any(port.drained for port in new.ports) and not any(x.ana for x in new.subsystems):
        return
    closing: dict[tuple[str, str, int], list[Controller]] = defaultdict(list)
    usable = set()
    for each in controllers:
        who, place = each.identity, each.admin.link.listener
        subsystem = None if why_unwelcome(each, new) else new.subsystem(who.subnqn)
        for ns in subsystem.namespaces_of(who.hostnqn) if subsystem else ():
            key = who.hostnqn, who.subnqn, ns.nsid
            if subsystem and state_at(new, subsystem, place, ns.ana_group) in USABLE:
                usable.add(key)
            elif ns.nsid in each.exports and each.ana.state_of(ns.nsid) in USABLE:
                closing[key].append(each)
    for key, paths in closing.items():
        host, nqn, nsid = key
        if key not in usable:
            yield f"{host} loses its last usable path to namespace {nsid} of {nqn}"
        elif not all(each.ana.has_read for each in paths):
            yield f"{host} has not read the ANA log of {nqn}, so it may not change paths"


def _losses(controller: Controller, old: Config, new: Config) -> Iterator[str]:
    who, place = controller.identity, controller.admin.link.listener
    reason = why_unwelcome(controller, new)
    if reason or (reason := _rewired(old.port(place.port), new.port(place.port), controller)):
        yield f"its connection to {who.subnqn}: {reason}"
        return
    subsystem = new.subsystem(who.subnqn)
    kept = {ns.nsid: ns for ns in subsystem.namespaces_of(who.hostnqn)} if subsystem else {}
    for nsid, export in controller.exports.items():
        if nsid not in kept or new.volume_of(kept[nsid]).identity != export.identity:
            yield f"namespace {nsid} of {who.subnqn}"
        elif kept[nsid].read_only and not export.read_only:
            yield f"the right to write to namespace {nsid} of {who.subnqn}"


def _rewired(old: Port | None, new: Port | None, controller: Controller) -> str | None:
    if old is None or old == new:
        return None
    ip = controller.admin.link.listener.address
    if new is None or any(each not in new.addresses for each in old.addresses if each.ip.ip == ip):
        return f"its address on port {old.index} changes"
    return f"its packets may not fit port {old.index}" if new.mtu < old.mtu else None
