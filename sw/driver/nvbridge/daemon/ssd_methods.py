"""What the daemon's socket says of SSDs, and the rescan."""

from ..api.measurements import Smart
from ..api.results import NamespaceRow, PcieHop, RescannedSsd, SsdDetails
from ..base.scheduler import Task
from ..config.placement import SsdName
from ..config.volumes import SsdDevice
from ..ssd.enumeration import PcieError
from ..wire.nvme_data import SMART_COUNTERS, CriticalWarning, celsius
from . import listings
from .store import ConfigStore


def show(store: ConfigStore, request: SsdName) -> SsdDetails:
    ssd = store.bridge.ssd(request.ssd)
    details = dict(listings.ssd(store, ssd))
    try:
        hops = store.bridge.backplane.path(ssd)
        details |= {"link": str(hops[-1].link), "max_link": str(hops[-1].max_link)}
    except PcieError as error:
        hops = []
        details |= {"link": None, "max_link": None, "problem": ssd.problem or str(error)}
    path = [
        PcieHop(
            pcie=ssd.port.place(hop.location),
            role=hop.role,
            id=f"{hop.vendor:04x}:{hop.device:04x}",
            link=str(hop.link),
            max_link=str(hop.max_link),
            below_max=hop.link != hop.max_link,
        )
        for hop in hops
    ]
    namespaces = [
        NamespaceRow(nqn=subsystem.nqn, **dict(listings.namespace(store, namespace)))
        for subsystem, namespace, volume in store.config.mappings()
        if volume.device == SsdDevice(serial=ssd.serial or ssd.name)
    ]
    mask = store.config.mask(ssd.serial)
    details |= {
        "commands": [str(each.name).lower() for each in ssd.abilities.oncs],
        "masked": mask.commands if mask else (),
        "quirks": [str(each.name).lower() for each in ssd.quirks],
    }
    return SsdDetails(**details, path=path, namespaces=namespaces)


def smart(store: ConfigStore, request: SsdName) -> Task[Smart]:
    ssd = store.bridge.ssd(request.ssd)
    log = yield from ssd.read_smart()
    return Smart(
        name=ssd.name,
        serial=ssd.serial,
        critical_warning=log.critical_warning,
        warnings=[str(bit.name).lower() for bit in CriticalWarning if log.critical_warning & bit],
        temperature_celsius=celsius(log.composite_temperature),
        available_spare=log.available_spare,
        available_spare_threshold=log.available_spare_threshold,
        percentage_used=log.percentage_used,
        endurance_group_warning=log.endurance_group_warning,
        **{name: int.from_bytes(getattr(log, name), "little") for name in SMART_COUNTERS},
        warning_temperature_minutes=log.warning_temperature_minutes,
        critical_temperature_minutes=log.critical_temperature_minutes,
        sensors_celsius=[celsius(kelvins) for kelvins in log.temperature_sensors],
        throttle_transitions=list(log.throttle_transitions),
        throttle_seconds=list(log.throttle_seconds),
    )


def rescan(store: ConfigStore) -> Task[list[RescannedSsd]]:
    before = {ssd.name for ssd in store.bridge.ssds if not ssd.problem}
    yield from store.bridge.rescan()
    return [
        RescannedSsd(
            **dict(listings.ssd(store, ssd)), started=not ssd.problem and ssd.name not in before
        )
        for ssd in store.bridge.ssds
    ]
