"""The log pages of an I/O controller."""

from functools import reduce
from operator import or_

from ..wire import nvme, nvme_data
from ..wire.nvme import AdminOpcode, IoOpcode, LogPage, Oncs, Status
from ..wire.nvme_data import Effects, SmartLog
from .commands import CommandError
from .controller import Controller
from .identify import FIRMWARE, namespace_list
from .namespaces import NamespaceTable

_ADMIN_COMMANDS = (
    *(AdminOpcode.GET_LOG_PAGE, AdminOpcode.IDENTIFY, AdminOpcode.ABORT, AdminOpcode.KEEP_ALIVE),
    *(AdminOpcode.SET_FEATURES, AdminOpcode.GET_FEATURES, AdminOpcode.ASYNC_EVENT_REQUEST),
)
_WRITES = Effects.SUPPORTED | Effects.CHANGES_BLOCKS
_IO_COMMANDS = (
    (IoOpcode.FLUSH, Oncs(0), Effects.SUPPORTED),
    (IoOpcode.READ, Oncs(0), Effects.SUPPORTED),
    (IoOpcode.WRITE, Oncs(0), _WRITES),
    (IoOpcode.COMPARE, Oncs.COMPARE, Effects.SUPPORTED),
    (IoOpcode.WRITE_ZEROES, Oncs.WRITE_ZEROES, _WRITES),
    (IoOpcode.DATASET_MANAGEMENT, Oncs.DATASET_MANAGEMENT, _WRITES),
    (IoOpcode.RESERVATION_REGISTER, Oncs(0), Effects.SUPPORTED),
    (IoOpcode.RESERVATION_REPORT, Oncs(0), Effects.SUPPORTED),
    (IoOpcode.RESERVATION_ACQUIRE, Oncs(0), Effects.SUPPORTED),
    (IoOpcode.RESERVATION_RELEASE, Oncs(0), Effects.SUPPORTED),
)


def io_controller_log(
    controller: Controller, namespaces: NamespaceTable, request: nvme.GetLogPageCommand
) -> bytes:
    """Return a whole page of an I/O controller."""
    match request.lid:
        case LogPage.ERROR:
            return bytes(nvme_data.ERROR_ENTRY_BYTES)  # No completion sets the More bit.
        case LogPage.SMART if request.nsid in (0, nvme.ALL_NAMESPACES):
            return bytes(_health(controller))
        case LogPage.SMART:
            raise CommandError(Status.INVALID_FIELD)
        case LogPage.FIRMWARE_SLOT:
            return bytes(nvme_data.FirmwareSlotLog(afi=1, frs1=FIRMWARE))
        case LogPage.CHANGED_NAMESPACES:
            return namespace_list(controller.changed_nsids)
        case LogPage.COMMAND_EFFECTS:
            return bytes(_effects(controller.advertise(namespaces).oncs))
        case LogPage.ANA:
            return controller.ana.log(groups_only=bool(request.lsp & nvme_data.ANA_GROUPS_ONLY))
    raise CommandError(Status.INVALID_LOG_PAGE)


def _health(controller: Controller) -> SmartLog:
    """Return the worst of the SSDs. Their usage counts would show one host another's work."""
    logs = [export.drive.health for export in controller.exports.values() if export.drive]
    return SmartLog(
        critical_warning=reduce(or_, (log.critical_warning for log in logs), 0),
        composite_temperature=max((log.composite_temperature for log in logs), default=0),
        available_spare=min((log.available_spare for log in logs), default=100),
        available_spare_threshold=max((log.available_spare_threshold for log in logs), default=0),
        percentage_used=max((log.percentage_used for log in logs), default=0),
    )


def _effects(commands: Oncs) -> nvme_data.CommandEffectsLog:
    page = nvme_data.CommandEffectsLog()
    for admin_opcode in _ADMIN_COMMANDS:
        page.acs[admin_opcode] = Effects.SUPPORTED
    for opcode, needs, effects in _IO_COMMANDS:
        if needs in commands:
            page.iocs[opcode] = effects
    return page
