"""Get Features and Set Features. No value is saved, and none reaches an SSD, which others share."""

from ..wire import nvme
from ..wire.nvme import Feature, FeaturesCommand, NumberOfQueues, Status, TemperatureThreshold
from . import health
from .access import check_reachable
from .capacity import Capacity
from .commands import Command, CommandError, Reply, data_reply
from .controller import Controller
from .namespaces import Export
from .reservations.keeper import Reservations
from .reservations.notifications import MASKABLE

WRITE_CACHE_ENABLED = 1
ARBITRATION_FIELDS = 0xFFFF_FF07
POWER_STATE, WORKLOAD_HINT = 0x1F, 0xE0
TIME_LIMIT, UNWRITTEN_BLOCK_ERRORS = 0xFFFF, 1 << 16  # TLER and DULBE.
DISABLE_NORMAL_ATOMICITY = 1
EXTENDED_HOST_ID = 1
COMPOSITE, ALL_SENSORS = 0, 0xF
OTHER_NAMESPACES = 0  # In `FeaturesRecord.error_recovery`.
OF_DISCOVERY = (Feature.ASYNC_EVENT_CONFIGURATION, Feature.KEEP_ALIVE_TIMER)


def get_feature(controller: Controller, command: Command, reservations: Reservations) -> Reply:
    request = FeaturesCommand.parse(command.sqe)
    if request.sel or not (controller.subsystem or request.fid in OF_DISCOVERY):
        raise CommandError(Status.INVALID_FIELD)
    if request.fid == Feature.HOST_IDENTIFIER and request.cdw11 & EXTENDED_HOST_ID:
        return data_reply(command, controller.identity.hostid)
    return Reply(result=_value(controller, request, reservations))


def set_feature(controller: Controller, command: Command, capacity: Capacity) -> int:
    """Return dword 0. Reservation Persistence is stored first, so `slow_commands` has it."""
    request = FeaturesCommand.parse(command.sqe)
    if request.sv:
        raise CommandError(Status.FEATURE_NOT_SAVEABLE)
    if not (controller.subsystem or request.fid in OF_DISCOVERY):
        raise CommandError(Status.INVALID_FIELD)
    match request.fid:
        case Feature.NUMBER_OF_QUEUES:
            wanted = NumberOfQueues.from_int(request.cdw11)
            if max(wanted.nsq, wanted.ncq) > nvme.MAX_NUMBER_OF_QUEUES:
                raise CommandError(Status.INVALID_FIELD)
            return _queue_counts(capacity.grant(controller, min(wanted.nsq, wanted.ncq) + 1))
        case Feature.ASYNC_EVENT_CONFIGURATION:
            controller.events.enable(request.cdw11)
            controller.tell_of_paths()
        case Feature.KEEP_ALIVE_TIMER:
            controller.set_keep_alive(request.cdw11)
        case Feature.VOLATILE_WRITE_CACHE:
            if not request.cdw11 & WRITE_CACHE_ENABLED:
                raise CommandError(Status.FEATURE_NOT_CHANGEABLE)
        case Feature.HOST_IDENTIFIER:
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR)  # Connect has set it.
        case Feature.RESERVATION_NOTIFICATION_MASK:
            is_all = request.nsid == nvme.ALL_NAMESPACES
            nsids = controller.exports if is_all else [_reachable(controller, request.nsid).nsid]
            controller.notifications.masks |= dict.fromkeys(nsids, request.cdw11 & MASKABLE)
        case _:
            controller.features = controller.features.replace(**_setting(controller, request))
    health.tell(controller)
    return 0


def _value(controller: Controller, request: FeaturesCommand, reservations: Reservations) -> int:
    own = controller.features
    match request.fid:
        case Feature.TEMPERATURE_THRESHOLD:
            which = _threshold(request, COMPOSITE)
            which.tmpth = health.thresholds(controller)[which.thsel]
            return int(which)
        case Feature.ERROR_RECOVERY:
            usual = own.error_recovery.get(OTHER_NAMESPACES, 0)
            return own.error_recovery.get(_scope(controller, request), usual)
        case Feature.RESERVATION_NOTIFICATION_MASK:
            return controller.notifications.masks.get(_reachable(controller, request.nsid).nsid, 0)
        case Feature.RESERVATION_PERSISTENCE:
            return reservations.of(_reachable(controller, request.nsid).volume.uuid).persists
    values = {
        Feature.ARBITRATION: own.arbitration,
        Feature.POWER_MANAGEMENT: own.power_management,
        Feature.VOLATILE_WRITE_CACHE: WRITE_CACHE_ENABLED,
        Feature.NUMBER_OF_QUEUES: _queue_counts(controller.queue_count),
        Feature.WRITE_ATOMICITY: own.write_atomicity,
        Feature.ASYNC_EVENT_CONFIGURATION: controller.events.enabled,
        Feature.KEEP_ALIVE_TIMER: controller.kato_ms,
    }
    if request.fid not in values:
        raise CommandError(Status.INVALID_FIELD)
    return values[request.fid]


def _setting(controller: Controller, request: FeaturesCommand) -> dict[str, object]:
    """Return the change to the controller's `features`."""
    value = request.cdw11
    match request.fid:
        case Feature.ARBITRATION:
            return {"arbitration": value & ARBITRATION_FIELDS}
        case Feature.POWER_MANAGEMENT if not value & POWER_STATE:
            return {"power_management": value & WORKLOAD_HINT}
        case Feature.TEMPERATURE_THRESHOLD:
            which = _threshold(request, COMPOSITE, ALL_SENSORS)
            return {"under_kelvins" if which.thsel else "over_kelvins": which.tmpth}
        case Feature.ERROR_RECOVERY if not value & UNWRITTEN_BLOCK_ERRORS:
            scope = _scope(controller, request)
            kept = {} if scope == OTHER_NAMESPACES else controller.features.error_recovery
            return {"error_recovery": kept | {scope: value & TIME_LIMIT}}
        case Feature.WRITE_ATOMICITY:
            return {"write_atomicity": value & DISABLE_NORMAL_ATOMICITY}
    raise CommandError(Status.INVALID_FIELD)


def _threshold(request: FeaturesCommand, *sensors: int) -> TemperatureThreshold:
    which = TemperatureThreshold.from_int(request.cdw11)
    if which.tmpsel not in sensors or which.thsel > 1:
        raise CommandError(Status.INVALID_FIELD)
    return TemperatureThreshold(tmpth=which.tmpth, thsel=which.thsel)


def _scope(controller: Controller, request: FeaturesCommand) -> int:
    """Error Recovery is a namespace's, but tools often name none."""
    is_all = request.nsid in (0, nvme.ALL_NAMESPACES)
    return OTHER_NAMESPACES if is_all else _reachable(controller, request.nsid).nsid


def _reachable(controller: Controller, nsid: int) -> Export:
    export = controller.namespace(nsid)
    check_reachable(controller.access_to(export))
    return export


def _queue_counts(count: int) -> int:
    return int(NumberOfQueues(nsq=count - 1, ncq=count - 1))
