"""What a change of the configuration would take from connected hosts."""

from collections.abc import Iterable, Iterator

from ..config.model import Config, Port
from .associations import why_unwelcome
from .controller import Controller


def disruptions(controllers: Iterable[Controller], old: Config, new: Config) -> list[str]:
    losses = (
        f"{each.identity.hostnqn} loses {loss}"
        for each in controllers
        if each.subsystem
        for loss in _losses(each, old, new)
    )
    return list(dict.fromkeys(losses))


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
