"""An SSD's atomic and preferred sizes, as they hold for a slice of it.

A host's write reaches the SSD as one command, so it is as atomic as the SSD makes that.
"""

from ..journal.records import AtomicSizes, PreferredSizes
from ..wire.nvme_data import IdentifyNamespace, Nsfeat


def describe_atomic(data: IdentifyNamespace, ssd: AtomicSizes, first: int, most: int) -> None:
    """`first` is the slice's first block on the SSD, and `most` the blocks of one transfer."""
    boundaries = filter(None, (ssd.normal_boundary, ssd.power_fail_boundary))
    offsets = {(ssd.boundary_offset - first) % each for each in boundaries}
    if len(offsets) > 1 or max(ssd.normal, ssd.power_fail) == 1:  # One NABO must serve for both.
        return
    data.nsfeat |= Nsfeat.ATOMIC_SIZES
    data.nawun, data.nawupf = min(ssd.normal, most) - 1, min(ssd.power_fail, most) - 1
    data.nabsn = max(ssd.normal_boundary - 1, 0)
    data.nabspf = max(ssd.power_fail_boundary - 1, 0)
    data.nabo = max(offsets, default=0)


def describe_preferred(
    data: IdentifyNamespace, ssd: PreferredSizes | None, first: int, most: int
) -> None:
    """No field says that a slice starts off the SSD's grid, so then there is no advice."""
    if not ssd or first % ssd.write_alignment or ssd.write_granularity > most:
        return
    data.nsfeat |= Nsfeat.PREFERRED_SIZES
    data.npwg, data.npwa = ssd.write_granularity - 1, ssd.write_alignment - 1
    data.nows = min(ssd.optimal_write, most - most % ssd.write_granularity) - 1
    if not first % ssd.discard_alignment:
        data.npdg, data.npda = ssd.discard_granularity - 1, ssd.discard_alignment - 1
