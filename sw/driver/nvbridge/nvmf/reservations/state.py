"""One namespace's registrants and reservation, and what each command makes of them."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self
from uuid import UUID

from pydantic import Field, model_validator

from ...config.fields import Model
from ...hw.target import Access
from ...wire.nvme import Status
from ...wire.nvme_reservations import (
    CPTPL_CLEAR,
    CPTPL_SET,
    AcquireAction,
    Notification,
    RegisterAction,
    ReleaseAction,
    ReservationDword,
    ReservationKeys,
)
from ...wire.nvme_reservations import ReservationType as Type
from ..commands import CommandError

MAX_REGISTRANTS = 256
GENERATIONS = 1 << 32

_FOR_THE_HOLDER = Type.WRITE_EXCLUSIVE, Type.EXCLUSIVE_ACCESS
_HELD_BY_ALL = Type.WRITE_EXCLUSIVE_ALL_REGISTRANTS, Type.EXCLUSIVE_ACCESS_ALL_REGISTRANTS
_OTHERS_MAY_READ = (
    Type.WRITE_EXCLUSIVE,
    Type.WRITE_EXCLUSIVE_REGISTRANTS_ONLY,
    Type.WRITE_EXCLUSIVE_ALL_REGISTRANTS,
)

Notices = tuple[tuple[UUID, Notification], ...]  # Each for one host.


class Registrant(Model):
    key: Annotated[int, Field(ge=1, lt=1 << 64)]
    hostnqn: str  # Only for the operator.


class Reservation(Model):
    """Hosts are known by their Host IDs."""

    registrants: dict[UUID, Registrant] = Field(default={}, max_length=MAX_REGISTRANTS)
    type: Type | None = None
    holder: UUID | None = None  # None also where all registrants hold it.
    generation: Annotated[int, Field(ge=0, lt=GENERATIONS)] = 0
    persists: bool = True  # Through a loss of power.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.type) != any(map(self.is_held_by, self.registrants)):
            raise ValueError("the reservation's holder is not a registrant")
        return self

    def is_held_by(self, host: UUID) -> bool:
        return host in self.registrants and (self.type in _HELD_BY_ALL or host == self.holder)

    def access(self, host: UUID) -> Access:
        may_use = host == self.holder if self.type in _FOR_THE_HOLDER else host in self.registrants
        if not self.type or may_use:
            return Access.ALL
        return Access.WRITES_RESERVED if self.type in _OTHERS_MAY_READ else Access.RESERVED

    def next_generation(self, **changes: object) -> Self:
        return self.replace(generation=(self.generation + 1) % GENERATIONS, **changes)


class Outcome(NamedTuple):
    state: Reservation
    notices: Notices = ()


def register(
    now: Reservation, host: UUID, hostnqn: str, how: ReservationDword, keys: ReservationKeys
) -> Outcome:
    """Replacing a key with 0 unregisters, as in SCSI: Linux's ioctl has no other way to ask."""
    if how.action not in list(RegisterAction) or how.cptpl not in (0, CPTPL_CLEAR, CPTPL_SET):
        raise CommandError(Status.INVALID_FIELD)
    own, key = now.registrants.get(host), keys.other
    if how.action == RegisterAction.REGISTER:
        if own and own.key != key:
            raise CommandError(Status.RESERVATION_CONFLICT)
        if not key:
            raise CommandError(Status.INVALID_FIELD)
    elif not how.iekey:
        _check_key(now, host, keys)
    elif how.action == RegisterAction.UNREGISTER and not own:
        raise CommandError(Status.RESERVATION_CONFLICT)
    now = now.next_generation(persists=how.cptpl == CPTPL_SET if how.cptpl else now.persists)
    if how.action == RegisterAction.UNREGISTER or not key:
        after = _without(now, {host})
        has_ended = now.type not in _FOR_THE_HOLDER and now.holder == host
        told = after.registrants if has_ended else ()
        return Outcome(after, _tell(told, Notification.RESERVATION_RELEASED))
    if not own and len(now.registrants) == MAX_REGISTRANTS:
        raise CommandError(Status.INTERNAL_ERROR, why=f"it has {MAX_REGISTRANTS} registrants")
    registrant = Registrant(key=key, hostnqn=hostnqn)
    return Outcome(now.replace(registrants=now.registrants | {host: registrant}))


def acquire(now: Reservation, host: UUID, how: ReservationDword, keys: ReservationKeys) -> Outcome:
    if how.action not in list(AcquireAction) or how.iekey:
        raise CommandError(Status.INVALID_FIELD)
    _check_key(now, host, keys)
    if how.action != AcquireAction.ACQUIRE:
        return _preempt(now.next_generation(), host, how, keys.other)
    wanted = _reserved(now, host, how)
    if now.type and wanted != now:
        raise CommandError(Status.RESERVATION_CONFLICT)
    return Outcome(wanted)


def release(now: Reservation, host: UUID, how: ReservationDword, keys: ReservationKeys) -> Outcome:
    if how.action not in list(ReleaseAction) or how.iekey:
        raise CommandError(Status.INVALID_FIELD)
    _check_key(now, host, keys)
    if how.action == ReleaseAction.CLEAR:
        return clear(now, host)
    if not now.is_held_by(host):
        return Outcome(now)
    if how.rtype != now.type:
        raise CommandError(Status.INVALID_FIELD)
    told = () if now.type in _FOR_THE_HOLDER else now.registrants.keys() - {host}
    released = now.replace(type=None, holder=None)
    return Outcome(released, _tell(told, Notification.RESERVATION_RELEASED))


def clear(now: Reservation, host: UUID | None = None) -> Outcome:
    """Without a host, it is the operator who clears it."""
    told = (each for each in now.registrants if each != host)
    cleared = now.next_generation(registrants={}, type=None, holder=None)
    return Outcome(cleared, _tell(told, Notification.RESERVATION_PREEMPTED))


def _preempt(now: Reservation, host: UUID, how: ReservationDword, prkey: int) -> Outcome:
    named = {each for each, registrant in now.registrants.items() if registrant.key == prkey}
    takes_all = now.type in _HELD_BY_ALL and not prkey
    if takes_all or now.holder in named:
        gone = (set(now.registrants) if takes_all else named) - {host}
        after = _reserved(_without(now, gone), host, how)
        others = after.registrants.keys() - {host} if after.type != now.type else ()
        released = _tell(others, Notification.RESERVATION_RELEASED)
        return Outcome(after, _tell(gone, Notification.REGISTRATION_PREEMPTED) + released)
    if not named:
        is_invalid = now.type and not prkey
        raise CommandError(Status.INVALID_FIELD if is_invalid else Status.RESERVATION_CONFLICT)
    return Outcome(_without(now, named), _tell(named - {host}, Notification.REGISTRATION_PREEMPTED))


def _check_key(now: Reservation, host: UUID, keys: ReservationKeys) -> None:
    if host not in now.registrants or now.registrants[host].key != keys.crkey:
        raise CommandError(Status.RESERVATION_CONFLICT)


def _reserved(now: Reservation, host: UUID, how: ReservationDword) -> Reservation:
    if how.rtype not in list(Type):
        raise CommandError(Status.INVALID_FIELD)
    return now.replace(type=how.rtype, holder=None if how.rtype in _HELD_BY_ALL else host)


def _without(now: Reservation, hosts: set[UUID]) -> Reservation:
    """A reservation ends with its last holder."""
    left = {host: each for host, each in now.registrants.items() if host not in hosts}
    if any(map(now.is_held_by, left)):
        return now.replace(registrants=left)
    return now.replace(registrants=left, type=None, holder=None)


def _tell(hosts: Iterable[UUID], what: Notification) -> Notices:
    return tuple((host, what) for host in sorted(hosts))
