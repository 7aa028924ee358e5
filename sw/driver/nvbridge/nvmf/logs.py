"""The log pages of an I/O controller."""

from ..wire import nvme, nvme_data
from ..wire.nvme import AdminOpcode, IoOpcode, LogPage, Oncs, Status
from ..wire.nvme_data import Effects
from .commands import CommandError
from .controller import Controller
from .health import smart_log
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
            return bytes(smart_log(controller, namespaces))
        case LogPage.SMART:
            raise CommandError(Status.INVALID_FIELD)
        case LogPage.FIRMWARE_SLOT:
            return bytes(nvme_data.FirmwareSlotLog(afi=1, frs1=FIRMWARE))
        case LogPage.CHANGED_NAMESPACES:
            is_too_long = len(controller.changed_nsids) > nvme_data.NAMESPACE_LIST_ENTRIES
            return namespace_list(
                {nvme.ALL_NAMESPACES} if is_too_long else controller.changed_nsids
            )
        case LogPage.COMMAND_EFFECTS:
            return bytes(_effects(controller.advertise(namespaces).oncs))
        case LogPage.ANA:
            return controller.ana.log(groups_only=bool(request.lsp & nvme_data.ANA_GROUPS_ONLY))
    raise CommandError(Status.INVALID_LOG_PAGE)


def _effects(commands: Oncs) -> nvme_data.CommandEffectsLog:
    page = nvme_data.CommandEffectsLog()
    for admin_opcode in _ADMIN_COMMANDS:
        page.acs[admin_opcode] = Effects.SUPPORTED
    for opcode, needs, effects in _IO_COMMANDS:
        if needs in commands:
            page.iocs[opcode] = effects
    return page
