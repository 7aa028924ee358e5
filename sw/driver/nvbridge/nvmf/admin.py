"""Admin commands and properties of a connected controller."""

from collections.abc import Callable

from ..wire import nvme
from ..wire.nvme import AdminOpcode, FabricsType, Feature, LogPage, Notice, NumberOfQueues, Status
from .beliefs import note_identify
from .capacity import Capacity
from .commands import Command, CommandError, Reply, data_reply
from .controller import Controller
from .discovery import DiscoveryPage
from .identify import identify
from .logs import io_controller_log
from .namespaces import NamespaceTable
from .reservations.keeper import Reservations
from .reservations.notifications import MASKABLE

WRITE_CACHE_ENABLED = 1
DWORD_BYTES = 4


class AdminCommands:
    def __init__(
        self,
        namespaces: NamespaceTable,
        capacity: Capacity,
        reservations: Reservations,
        discovery_log: Callable[[str], DiscoveryPage],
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
                return Reply(result=_get_feature(controller, command, self._reservations))
            case AdminOpcode.SET_FEATURES:
                return Reply(result=_set_feature(controller, command, self._capacity))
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
            page = self._discovery_log(controller.identity.hostnqn)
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


def _queue_counts(count: int) -> int:
    return int(NumberOfQueues(nsq=count - 1, ncq=count - 1))


def _get_feature(controller: Controller, command: Command, reservations: Reservations) -> int:
    request = nvme.FeaturesCommand.parse(command.sqe)
    if request.sel:
        raise CommandError(Status.INVALID_FIELD)
    match request.fid:
        case Feature.ASYNC_EVENT_CONFIGURATION:
            return controller.events.enabled
        case Feature.KEEP_ALIVE_TIMER:
            return controller.kato_ms
        case Feature.VOLATILE_WRITE_CACHE if controller.subsystem:
            return WRITE_CACHE_ENABLED
        case Feature.NUMBER_OF_QUEUES if controller.subsystem:
            return _queue_counts(controller.queue_count)
        case Feature.RESERVATION_NOTIFICATION_MASK if controller.subsystem:
            return controller.notifications.masks.get(controller.namespace(request.nsid).nsid, 0)
        case Feature.RESERVATION_PERSISTENCE if controller.subsystem:
            return reservations.of(controller.namespace(request.nsid).volume.uuid).persists
    raise CommandError(Status.INVALID_FIELD)


def _set_feature(controller: Controller, command: Command, capacity: Capacity) -> int:
    request = nvme.FeaturesCommand.parse(command.sqe)
    if request.sv:
        raise CommandError(Status.FEATURE_NOT_SAVEABLE)
    match request.fid:
        case Feature.ASYNC_EVENT_CONFIGURATION:
            controller.events.enable(request.cdw11)
            controller.tell_of_paths()
            return 0
        case Feature.KEEP_ALIVE_TIMER:
            controller.set_keep_alive(request.cdw11)
            return 0
        case Feature.VOLATILE_WRITE_CACHE if controller.subsystem:
            if not request.cdw11 & WRITE_CACHE_ENABLED:
                raise CommandError(Status.FEATURE_NOT_CHANGEABLE)  # Other hosts share the SSD.
            return 0
        case Feature.RESERVATION_NOTIFICATION_MASK if controller.subsystem:
            is_all = request.nsid == nvme.ALL_NAMESPACES
            nsids = controller.exports if is_all else [controller.namespace(request.nsid).nsid]
            controller.notifications.masks |= dict.fromkeys(nsids, request.cdw11 & MASKABLE)
            return 0
        case Feature.NUMBER_OF_QUEUES if controller.subsystem:
            wanted = NumberOfQueues.from_int(request.cdw11)
            if max(wanted.nsq, wanted.ncq) <= nvme.MAX_NUMBER_OF_QUEUES:
                return _queue_counts(capacity.grant(controller, min(wanted.nsq, wanted.ncq) + 1))
    raise CommandError(Status.INVALID_FIELD)
