"""The methods that format, sanitize, update, test and shut down an SSD, unless a volume suffers."""

from base64 import b64decode
from binascii import Error as Base64Error

from ..api import ssd_life as api
from ..base.errors import BridgeError, BusyError, InvalidError
from ..base.scheduler import Task
from ..base.timing import SECOND
from ..config.ownership import listed
from ..config.placement import SsdName
from ..config.volumes import SsdDevice
from ..ssd.device import BLOCK_SIZES, Ssd
from ..ssd.enumeration import PcieError
from ..ssd.errors import SsdError
from ..ssd.operation import Operation
from ..ssd.upkeep import DWORD_BYTES, explained
from ..wire.nvme_upkeep import Sanact, SelfTestCode
from .bridge import Bridge
from .store import ConfigStore


def format_ssd(store: ConfigStore, request: api.Formatting) -> Task[api.SsdOperation]:
    ssd = _give_up(store, request)
    present = ssd.block_size if ssd.block_size in BLOCK_SIZES else max(BLOCK_SIZES)
    operation = store.bridge.operations.format(ssd, request.block_size or present)
    return _once_begun(store.bridge, operation)


def sanitize(store: ConfigStore, request: api.Sanitizing) -> Task[api.SsdOperation]:
    action = Sanact[request.method.upper()] if request.method else None
    operation = store.bridge.operations.sanitize(_give_up(store, request), action)
    return _once_begun(store.bridge, operation)


def shut_down(store: ConfigStore, request: api.Interruption) -> Task[api.SsdOperation]:
    ssd = store.bridge.ssd(request.ssd)
    if problem := _objection(store.bridge, ssd, request.force):
        raise BusyError(problem)
    return _once_begun(store.bridge, store.bridge.operations.shut_down(ssd))


def self_test(store: ConfigStore, request: api.SelfTest) -> Task[api.SsdOperation]:
    bridge, ssd = store.bridge, store.bridge.ssd(request.ssd)
    if request.abort:
        return _described(bridge, (yield from bridge.operations.abort_self_test(ssd)))
    code = SelfTestCode.EXTENDED if request.extended else SelfTestCode.SHORT
    return (yield from _once_begun(bridge, bridge.operations.self_test(ssd, code)))


def update_firmware(store: ConfigStore, request: api.FirmwareUpdate) -> Task[api.SsdOperation]:
    try:
        image = b64decode(request.image, validate=True)
    except (Base64Error, ValueError) as error:
        raise InvalidError("the image is not in base64") from error
    if not image or len(image) % DWORD_BYTES:
        raise InvalidError(
            f"a file of {len(image)} bytes is no firmware image, which is whole dwords"
        )
    return _change_firmware(store.bridge, request, image, request.slot, request.activate)


def activate_firmware(store: ConfigStore, request: api.Activation) -> Task[api.SsdOperation]:
    return _change_firmware(store.bridge, request, b"", request.slot, activates=True)


def firmware_slots(store: ConfigStore, request: SsdName) -> Task[list[api.FirmwareSlot]]:
    ssd = store.bridge.ssd(request.ssd)
    try:
        slots = yield from ssd.alone(ssd.upkeep.slots())
    except (SsdError, PcieError) as error:
        raise SsdError(f"{ssd.name} does not list its firmware: {explained(error)}") from error
    return [
        api.FirmwareSlot(
            slot=slot,
            revision=revision or None,
            active=slot == slots.active,
            next=slot == slots.next,
            read_only=not slots.is_writable(slot),
        )
        for slot, revision in slots.revisions.items()
    ]


def progress(store: ConfigStore) -> list[api.SsdOperation]:
    store.bridge.scheduler.refresh()
    return [_described(store.bridge, x) for _, x in sorted(store.bridge.operations.latest.items())]


def _change_firmware(
    bridge: Bridge, request: api.Interruption, image: bytes, slot: int | None, activates: bool
) -> Task[api.SsdOperation]:
    ssd = bridge.ssd(request.ssd)

    def objection() -> str | None:
        return _objection(bridge, ssd, request.force)

    if activates and (problem := objection()):
        raise BusyError(problem)
    operation = bridge.operations.change_firmware(ssd, image, slot, activates, objection)
    return _once_begun(bridge, operation)


def _give_up(store: ConfigStore, request: api.Destruction) -> Ssd:
    """Return an SSD whose data may go, and count that data as lost."""
    ssd = store.bridge.ssd(request.ssd)
    device = SsdDevice(serial=ssd.serial or ssd.name)
    store.bridge.operations.check_idle(ssd)
    if names := tuple(each.name for each in store.config.volumes if each.device == device):
        raise BusyError(
            f"this would destroy the volumes on {ssd.name}: {listed(names)}; "
            "remove them first with `volume_del`"
        )
    if any(each.device == device for each in store.config.ledger.erasing):
        raise BusyError(
            f"{ssd.name} is being erased; wait, or stop that with `ssd_unclaim {ssd.name}`"
        )
    if problem := _objection(store.bridge, ssd, force=False):
        raise BusyError(problem)
    if not request.destroy_data:
        raise BridgeError(
            f"this destroys all data on {ssd.name}, serial number {ssd.serial}; "
            "give `destroy_data` to go on"
        )
    store.note_wipe(device)
    return ssd


def _objection(bridge: Bridge, ssd: Ssd, force: bool) -> str | None:
    """Say who would suffer if an SSD went out of service."""
    if bridge.perf.uses(ssd):
        return f"a perf run uses {ssd.name}"
    hosts = {
        controller.identity.hostnqn
        for controller in bridge.associations.controllers.values()
        if any(export.drive is ssd for export in controller.exports.values())
    }
    if force or not hosts:
        return None
    return (
        f"volumes on {ssd.name} are in use by {listed(tuple(sorted(hosts)))}; "
        "disconnect the hosts, or give `force` to take those volumes from them"
    )


def _once_begun(bridge: Bridge, operation: Operation) -> Task[api.SsdOperation]:
    yield from bridge.scheduler.until(lambda: operation.has_begun or operation.outcome)
    if not operation.has_begun:
        raise SsdError(f"the {operation.kind} of {operation.ssd} failed: {operation.outcome}")
    return _described(bridge, operation)


def _described(bridge: Bridge, operation: Operation) -> api.SsdOperation:
    end_us = bridge.scheduler.now_us if operation.ended_us is None else operation.ended_us
    return api.SsdOperation(**vars(operation), seconds=(end_us - operation.started_us) / SECOND)
