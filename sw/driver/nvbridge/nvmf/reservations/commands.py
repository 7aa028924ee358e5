"""Reads the reservation commands, and writes the report."""

from collections.abc import Callable
from functools import partial

from ...wire.nvme import IoOpcode, Sqe, Status
from ...wire.nvme_reservations import (
    NO_CONTROLLER,
    RegisteredController,
    ReservationDword,
    ReservationKeys,
    ReservationStatus,
)
from ..commands import Command, CommandError, Reply
from ..controller import Controller
from ..namespaces import Export
from . import state
from .keeper import Reservations

DATA_BYTES = {
    IoOpcode.RESERVATION_REGISTER: (ReservationKeys.size(),),
    IoOpcode.RESERVATION_ACQUIRE: (ReservationKeys.size(),),
    # Linux 6.12 sends two keys with every command.
    IoOpcode.RESERVATION_RELEASE: (ReservationKeys.crkey.size, ReservationKeys.size()),
}
EXTENDED = 1  # EDS, in CDW11 of Report.


def change_of(
    controller: Controller, sqe: Sqe, data: bytes
) -> Callable[[state.Reservation], state.Outcome]:
    """Return what Register, Acquire or Release asks for."""
    host, how = controller.host_id, ReservationDword.from_int(sqe.cdw10)
    keys = ReservationKeys.parse(data.ljust(ReservationKeys.size(), b"\0"))
    if not host.int:  # Such hosts cannot be told apart.
        raise CommandError(Status.HOST_IDENTIFIER_NOT_INITIALIZED)
    if sqe.opc == IoOpcode.RESERVATION_REGISTER:
        hostnqn = controller.identity.hostnqn
        return partial(state.register, host=host, hostnqn=hostnqn, how=how, keys=keys)
    action = state.acquire if sqe.opc == IoOpcode.RESERVATION_ACQUIRE else state.release
    return partial(action, host=host, how=how, keys=keys)


def report(reservations: Reservations, export: Export, command: Command) -> Reply:
    """One entry for each host, as Linux's target and SPDK give, and not for each controller."""
    sqe, now = Sqe.parse(command.sqe), reservations.of(export.volume.uuid)
    if not sqe.cdw11 & EXTENDED:
        raise CommandError(Status.HOST_IDENTIFIER_INCONSISTENT_FORMAT)
    if command.length != 4 * (sqe.cdw10 + 1):
        raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
    cntlids = {each.host_id: each.cntlid for each, _ in reservations.users(export.volume.uuid)}
    header = ReservationStatus(
        gen=now.generation, rtype=now.type or 0, regctl=len(now.registrants), ptpls=now.persists
    )
    entries = (
        RegisteredController(
            cntlid=cntlids.get(host, NO_CONTROLLER),
            rcsts=now.is_held_by(host),
            rkey=registrant.key,
            hostid=host.bytes,
        )
        for host, registrant in now.registrants.items()
    )
    page = b"".join(map(bytes, (header, *entries)))
    return Reply(data=page[: command.length].ljust(command.length, b"\0"))
