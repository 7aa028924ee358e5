"""What the daemon's socket does to cores: their numbers, and letting go of their functions."""

import logging

from ..api.requests import CoreName, CoreReplacement, FunctionNames, Resumption
from ..api.results import CoreStatus
from ..base.errors import BusyError
from ..base.scheduler import Task
from ..config import seats
from ..config.seats import Seats
from ..hw.bus.slots import slot_at
from ..hw.capabilities import PORTS_PER_CORE
from . import listings
from .store import ConfigStore

log = logging.getLogger(__name__)


def replace(store: ConfigStore, request: CoreReplacement) -> list[CoreStatus]:
    old = store.bridge.functions.seats
    new = seats.replace_card(old, request.core, request.by)
    for row in listings.cores(store):
        who = old[row.index] if row.index < len(old) else None
        if who and new[row.index] != who:
            if who not in new:
                _require_missing(row)
            elif row.connections:
                raise BusyError(f"core {row.index} has connections; disconnect its hosts first")
    log.info("the card of core %d replaces that of core %d", request.by, request.core)
    return _store(store, new)


def forget(store: ConfigStore, request: CoreName) -> list[CoreStatus]:
    new = seats.forget(store.bridge.functions.seats, request.core)
    _require_missing(listings.cores(store)[request.core])
    log.info("the number of core %d is free", request.core)
    return _store(store, new)


def release(store: ConfigStore, request: FunctionNames) -> Task[list[CoreStatus]]:
    yield from store.bridge.membership.release([slot_at(x).address for x in request.addresses])
    return listings.cores(store)


def resume(store: ConfigStore, request: Resumption) -> list[CoreStatus]:
    named = [slot_at(each).address for each in request.addresses]
    store.bridge.membership.resume(named or None)
    return listings.cores(store)


def _require_missing(core: CoreStatus) -> None:
    if not core.problem:
        raise BusyError(
            f"core {core.index} works; take its card out, or run `core_release {core.pcie}` first"
        )


def _store(store: ConfigStore, new: Seats) -> list[CoreStatus]:
    """A number stays if its ports are set up, or if they can be until its only core has moved."""
    last_port = max(store.config.ports_in_use(), default=0)
    first, *others = store.bridge.functions.live
    last = max(last_port // PORTS_PER_CORE, 0 if others else first.number)
    store.set_seats(seats.trimmed(new, last + 1))
    return listings.cores(store)
