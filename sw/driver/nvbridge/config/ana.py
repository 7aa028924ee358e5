"""Asymmetric Namespace Access: the state of each path, and the changes to it."""

from pydantic import Field

from ..base.errors import InvalidError, NotFoundError
from .edits import ListenerRequest, find, require_tls
from .fields import AnaGroup, AnaState, Model
from .model import AnaRule, Config, Listener, Subsystem

USABLE: tuple[AnaState, ...] = ("optimized", "non-optimized")


class ListenerSettings(ListenerRequest):
    """A field that is left out keeps its value."""

    ana: AnaState | None = None
    ana_group: AnaGroup | None = Field(default=None, description="By default, every group.")
    require_tls: bool | None = Field(default=None, description="Every host must use TLS there.")


class PortName(Model):
    port: int


def state_at(config: Config, subsystem: Subsystem, place: Listener, group: int) -> AnaState:
    """Return the state of a group for the controllers whose admin queue came in at a place."""
    rules = (rule.state for rule in reversed(subsystem.ana) if rule.holds_for(place, group))
    state: AnaState = next(rules, "optimized")
    port = config.port(place.port)
    return "inaccessible" if port and port.drained and state in USABLE else state


def with_rule(subsystem: Subsystem, new: AnaRule) -> Subsystem:
    """Return a subsystem in which a rule holds, with no rule that then has no effect."""
    if not any(map(new.listener.meets, subsystem.listeners)):
        raise NotFoundError(f"{subsystem.nqn} has no listener {new.listener}; see `listener_list`")
    rules = [old for old in subsystem.ana if not new.holds_for(old.listener, old.group)]
    overrides = any(
        old.listener.meets(new.listener)
        and (old.group == new.group or None in (old.group, new.group))
        for old in rules
    )
    return subsystem.replace(ana=[*rules, new] if overrides or new.state != "optimized" else rules)


def set_listener(config: Config, request: ListenerSettings) -> Config:
    """An address must be its port's, unless a listener of its own is waiting for it."""
    subsystem, place = find(config, request.nqn), request.listener
    if request.require_tls is not None:
        subsystem = require_tls(subsystem, place, request.require_tls)
    if request.ana is None:
        if request.require_tls is None or request.ana_group:
            raise InvalidError("give `ana`, or else only `require_tls`")
        return config.with_subsystem(subsystem)
    rule = AnaRule(listener=place, group=request.ana_group, state=request.ana)
    changed = with_rule(subsystem, rule)
    if place.named_address and not config.places(place) and place not in subsystem.listeners:
        raise NotFoundError(f"port {place.port} has no address {place.address}; see `port_list`")
    return config.with_subsystem(changed)


def set_drained(config: Config, request: PortName, drained: bool) -> Config:
    """The listeners keep their own states, which hold again once the port is resumed."""
    if not (port := config.port(request.port)):
        raise NotFoundError(f"port {request.port} is not set up; see `port_list`")
    changed = port.replace(drained=drained)
    return config.replace(ports=[changed if each is port else each for each in config.ports])
