"""Admin commands and properties of a connected controller."""

from collections.abc import Callable

from ..wire import nvme
from ..wire.nvme import AdminOpcode, FabricsType, LogPage, Notice, Status
from .beliefs import note_identify
from .capacity import Capacity
from .commands import Command, CommandError, Reply, data_reply
from .controller import Controller
from .discovery import DiscoveryPage
from .features import get_feature, set_feature
from .identify import identify
from .logs import io_controller_log
from .namespaces import NamespaceTable
from .reservations.keeper import Reservations

DWORD_BYTES = 4


class AdminCommands:
    def __init__(
        self,
        namespaces: NamespaceTable,
        capacity: Capacity,
        reservations: Reservations,
        discovery_log: Callable[[Controller], DiscoveryPage],
        note_scan: Callable[[Controller], None],
    ) -> None:
        self._namespaces = namespaces
        self._capacity = capacity
        self._reservations = reservations
        self._discovery_log = discovery_log
        self._note_scan = note_scan

    def execute(self, controller: Controller, command: Command) -> Reply | None:
        """Return a command's reply, or None if the controller will answer it later."""
        sqe = nvme.Sqe.parse(command.sqe)
        if sqe.opc == AdminOpcode.FABRICS:
            return _property(controller, command)
        if not controller.ready:
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR)
        if sqe.fuse:
            raise CommandError(Status.INVALID_FIELD)
        match sqe.opc:
            case AdminOpcode.IDENTIFY:
                return self._identify(controller, command)
            case AdminOpcode.GET_LOG_PAGE:
                return self._get_log_page(controller, command)
            case AdminOpcode.GET_FEATURES:
                return get_feature(controller, command, self._reservations)
            case AdminOpcode.SET_FEATURES:
                return Reply(result=set_feature(controller, command, self._capacity))
            case AdminOpcode.ASYNC_EVENT_REQUEST:
                return controller.events.request(command.cid)
        raise CommandError(Status.INVALID_OPCODE)

    def _identify(self, controller: Controller, command: Command) -> Reply:
        request = nvme.IdentifyCommand.parse(command.sqe)
        if request.cns == nvme.Cns.ACTIVE_NAMESPACES and not request.nsid:
            self._note_scan(controller)
        elif request.cns != nvme.Cns.CONTROLLER:
            note_identify(controller, request.nsid)
        return data_reply(command, identify(controller, command.sqe, self._namespaces))

    def _get_log_page(self, controller: Controller, command: Command) -> Reply:
        request = nvme.GetLogPageCommand.parse(command.sqe)
        length = DWORD_BYTES * ((request.numdu << 16 | request.numdl) + 1)
        if length != command.length:
            raise CommandError(Status.DATA_SGL_LENGTH_INVALID)
        page: bytes | DiscoveryPage
        if controller.subsystem and request.lid == LogPage.RESERVATION_NOTIFICATION:
            page = _next_notification(controller, request)
        elif controller.subsystem:
            page = io_controller_log(controller, self._namespaces, request)
        elif request.lid == LogPage.DISCOVERY:
            page = self._discovery_log(controller)
        else:
            raise CommandError(Status.INVALID_LOG_PAGE)
        # Hosts read the longest ANA log that there could be, and some do so in pieces.
        if request.lpo % DWORD_BYTES or (request.lpo > len(page) and request.lid != LogPage.ANA):
            raise CommandError(Status.INVALID_FIELD)
        if not request.rae and request.lid != LogPage.RESERVATION_NOTIFICATION:
            _note_read(controller, request.lid)
        return Reply(data=page[request.lpo : request.lpo + length].ljust(length, b"\0"))


def _note_read(controller: Controller, page: int) -> None:
    controller.events.note_read(page)
    if page == LogPage.CHANGED_NAMESPACES:
        controller.changed_nsids.clear()
    elif page == LogPage.ANA:
        controller.ana.note_read()


def _next_notification(controller: Controller, request: nvme.GetLogPageCommand) -> bytes:
    if request.lpo:  # Each reading takes a page away.
        raise CommandError(Status.INVALID_FIELD)
    page = controller.notifications.read()
    if not request.rae:
        controller.events.note_read(request.lid)
        if controller.notifications:
            controller.events.notify(Notice.RESERVATION_LOG)
    return page


def _property(controller: Controller, command: Command) -> Reply:
    request = nvme.PropertyCommand.parse(command.sqe)
    if request.attrib > nvme.PROPERTY_8_BYTES:
        raise CommandError(Status.INVALID_FIELD)
    wide = request.attrib == nvme.PROPERTY_8_BYTES
    match request.fctype:
        case FabricsType.PROPERTY_GET:
            return Reply(result=controller.get_property(request.ofst, wide))
        case FabricsType.PROPERTY_SET:
            controller.set_property(request.ofst, wide, request.value)
            return Reply()
    raise CommandError(Status.INVALID_OPCODE)
