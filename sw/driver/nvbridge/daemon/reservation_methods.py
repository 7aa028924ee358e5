"""The handlers by which an operator sees and clears reservations."""

import logging
from concurrent.futures import Future
from secrets import randbits

from ..api.results import RegistrantStatus, ReservationStatus
from ..base.errors import BridgeError
from ..config import edits
from ..config.model import Subsystem
from ..nvmf.commands import Reply
from ..nvmf.reservations import state
from ..nvmf.reservations.keeper import Change
from .store import ConfigStore

log = logging.getLogger(__name__)


def listing(store: ConfigStore, subsystem: Subsystem) -> list[ReservationStatus]:
    """Return the namespaces that have registrants."""
    reservations = store.bridge.associations.reservations
    states = (
        (x.nsid, reservations.of(store.config.volume_of(x).uuid)) for x in subsystem.namespaces
    )
    return [
        ReservationStatus(
            nqn=subsystem.nqn,
            nsid=nsid,
            type=now.type.name.lower() if now.type else None,
            generation=now.generation,
            persists=now.persists,
            registrants=[
                RegistrantStatus(
                    hostid=host, hostnqn=each.hostnqn, key=hex(each.key), holds=now.is_held_by(host)
                )
                for host, each in now.registrants.items()
            ],
        )
        for nsid, now in states
        if now.registrants
    ]


def clear(store: ConfigStore, request: edits.NamespaceName) -> Future[int]:
    uuid = store.config.volume_of(edits.find_namespace(store.config, request)).uuid
    result, removed = Future[int](), 0
    result.set_running_or_notify_cancel()  # The change goes on if its client leaves.

    def make(now: state.Reservation) -> state.Outcome:
        nonlocal removed
        removed = len(now.registrants)
        return state.clear(now) if removed else state.Outcome(now)

    def done(reply: Reply) -> None:
        if reply.status:
            result.set_exception(BridgeError("the change could not be stored; see `event_list`"))
        else:
            log.info("cleared the reservation of namespace %d of %s", request.nsid, request.nqn)
            result.set_result(removed)

    store.bridge.associations.reservations.submit(uuid, Change(randbits(63), make, done))
    return result
