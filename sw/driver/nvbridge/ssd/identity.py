"""What an SSD's Identify data says, once its quirks are allowed for."""

from collections.abc import Callable
from typing import NamedTuple

from ..hw.target import Abilities
from ..journal.records import AtomicSizes, PreferredSizes
from ..wire import nvme
from ..wire.nvme_data import (
    DLFEAT_READ_VALUE,
    DLFEAT_ZEROS,
    VWC_PRESENT,
    IdentifyController,
    IdentifyNamespace,
    Nsfeat,
)
from ..wire.nvme_upkeep import FPI_REMAINING, FPI_SUPPORTED, Sanicap
from ..wire.struct import printable
from .quirks import Quirk

MAX_BLOCKS = (1 << 48) - 1

Reader = Callable[[int, int], bytes]  # Takes a length and an offset.


class ControllerFacts(NamedTuple):
    serial: str
    model: str
    firmware: str
    abilities: Abilities
    has_cache: bool
    lists_namespaces: bool
    atomic: AtomicSizes  # Of a namespace that has none of its own.
    hot_kelvins: tuple[int, int]  # WCTEMP and CCTEMP, or 0.
    can_sanitize: bool


class NamespaceFacts(NamedTuple):
    size: int
    block_size: int
    metadata_bytes: int
    dlfeat: int
    atomic: AtomicSizes
    preferred: PreferredSizes | None
    is_being_formatted: bool


def read_controller(read: Reader, quirks: Quirk) -> ControllerFacts:
    spans = ("sn", "rtd3r"), ("oacs", "reserved270"), ("sanicap", "reserved332")
    data = IdentifyController.fetch(read, *spans, ("oncs", "reserved530"))
    mdts = data.mdts or 32  # 0 means no limit.
    abilities = Abilities(nvme.MEMORY_PAGE_BYTES << mdts, nvme.CARRIED_COMMANDS & data.oncs)
    if Quirk.NO_WRITE_ZEROES in quirks:
        abilities = abilities.without(nvme.Oncs.WRITE_ZEROES)
    return ControllerFacts(
        serial=printable(data.sn),
        model=printable(data.mn),
        firmware=printable(data.fr),
        abilities=abilities,
        has_cache=bool(data.vwc & VWC_PRESENT),
        # The version is set since NVMe 1.2. An older SSD may have no such list.
        lists_namespaces=bool(data.ver) and Quirk.NO_NAMESPACE_LIST not in quirks,
        atomic=AtomicSizes(normal=data.awun + 1, power_fail=data.awupf + 1),
        hot_kelvins=(data.wctemp, data.cctemp),
        can_sanitize=any(data.sanicap & each for each in Sanicap),
    )


def read_namespace(read: Reader, quirks: Quirk, atomic: AtomicSizes) -> NamespaceFacts:
    """`atomic` is the controller's."""
    data = IdentifyNamespace.fetch(read, ("nsze", "reserved74"), ("lbaf", "reserved384"))
    block_format = data.lbaf[data.flbas_high << 4 | data.flbas_low]
    block_size, dlfeat = 1 << block_format.lbads, data.dlfeat
    if Quirk.DEALLOCATES_TO_ZEROS in quirks and not dlfeat & DLFEAT_READ_VALUE:
        dlfeat |= DLFEAT_ZEROS
    size = min(data.nsze, MAX_BLOCKS) * block_size
    sizes = _atomic(data, atomic), _preferred(data)
    is_busy = bool(percent_to_format(data))
    return NamespaceFacts(size, block_size, block_format.ms, dlfeat, *sizes, is_busy)


def percent_to_format(data: IdentifyNamespace) -> int:
    """Return what is left of a format that is under way, or 0."""
    return min(int(data.fpi & FPI_REMAINING), 100) if data.fpi & FPI_SUPPORTED else 0


def _atomic(data: IdentifyNamespace, controller: AtomicSizes) -> AtomicSizes:
    """Each field is zero-based, but 0 means the controller's unit, or no boundary."""
    if not data.nsfeat & Nsfeat.ATOMIC_SIZES:
        return controller
    return AtomicSizes(
        normal=data.nawun + 1 if data.nawun else controller.normal,
        power_fail=data.nawupf + 1 if data.nawupf else controller.power_fail,
        normal_boundary=data.nabsn and data.nabsn + 1,
        power_fail_boundary=data.nabspf and data.nabspf + 1,
        boundary_offset=data.nabo,
    )


def _preferred(data: IdentifyNamespace) -> PreferredSizes | None:
    if not data.nsfeat & Nsfeat.PREFERRED_SIZES:
        return None
    return PreferredSizes(
        write_granularity=data.npwg + 1,
        write_alignment=data.npwa + 1,
        discard_granularity=data.npdg + 1,
        discard_alignment=data.npda + 1,
        optimal_write=data.nows + 1,
    )
