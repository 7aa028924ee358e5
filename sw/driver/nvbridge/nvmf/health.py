"""A controller's SMART log, and the events that its critical warnings raise."""

from collections.abc import Callable, Collection
from functools import reduce
from operator import or_

from ..base.scheduler import Task
from ..wire.nvme import HEALTH_NOTICES, Notice
from ..wire.nvme_data import SMART_DATA_UNIT_BYTES, CriticalWarning, SmartLog
from .controller import Controller
from .namespaces import Drive, NamespaceTable

USUAL_HOT_KELVINS = 343, 358  # NVMe 1.4 allows no 0 in WCTEMP or CCTEMP.


def hot_kelvins(controller: Controller) -> tuple[int, int]:
    """Return WCTEMP and CCTEMP: the lowest that any of its SSDs has."""
    warning, critical = (
        min(filter(None, (each.hot_kelvins[at] for each in _drives(controller))), default=usual)
        for at, usual in enumerate(USUAL_HOT_KELVINS)
    )
    return warning, critical


def thresholds(controller: Controller) -> tuple[int, int]:
    """Return the upper and the lower temperature at which its host wants a warning."""
    over = controller.features.over_kelvins
    return hot_kelvins(controller)[0] if over is None else over, controller.features.under_kelvins


def smart_log(controller: Controller, namespaces: NamespaceTable) -> SmartLog:
    """The counts are its own namespaces'. An SSD's would show one host another's work."""
    log = _condition(controller)
    meters = [namespaces.counts(export) for export in controller.exports.values()]
    for kind, units, commands in (
        ("read", log.data_units_read, log.host_read_commands),
        ("write", log.data_units_written, log.host_write_commands),
    ):
        moved = sum(each[kind].bytes for each in meters)
        units[:] = (-(-moved // SMART_DATA_UNIT_BYTES)).to_bytes(len(units), "little")
        commands[:] = sum(each[kind].commands for each in meters).to_bytes(len(commands), "little")
    return log


def tell(controller: Controller) -> None:
    """Raise the event of each enabled warning that is new."""
    before, controller.warnings = controller.warnings, _warnings(controller)
    for notice in controller.warnings:
        if notice not in before:
            controller.events.notify(notice)


def watch(
    controllers: Collection[Controller], note: Callable[[Controller], None], period_us: int
) -> Task[None]:
    """`note` has the journal store a controller."""
    while True:
        yield period_us
        for each in list(controllers):  # An event that loses its core ends controllers.
            if each.events.enabled & HEALTH_NOTICES and _warnings(each) != each.warnings:
                note(each)
                tell(each)


def _warnings(controller: Controller) -> Notice:
    raised = int(_condition(controller).critical_warning)
    return controller.events.enabled & HEALTH_NOTICES & raised


def _drives(controller: Controller) -> list[Drive]:
    return [export.drive for export in controller.exports.values() if export.drive]


def _condition(controller: Controller) -> SmartLog:
    """Return the worst of the SSDs."""
    logs = [drive.health for drive in _drives(controller)]
    kelvins = max((log.composite_temperature for log in logs), default=0)
    warnings = reduce(or_, (log.critical_warning for log in logs), 0)
    over, under = thresholds(controller)
    if kelvins and not under < kelvins < over:
        warnings |= CriticalWarning.TEMPERATURE
    return SmartLog(
        critical_warning=warnings,
        composite_temperature=kelvins,
        available_spare=min((log.available_spare for log in logs), default=100),
        available_spare_threshold=max((log.available_spare_threshold for log in logs), default=0),
        percentage_used=max((log.percentage_used for log in logs), default=0),
    )
