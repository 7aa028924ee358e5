"""Where fused commands are atomic. A lock in one core says nothing to another."""

from collections import defaultdict
from uuid import UUID

from ..config.model import Config, Subsystem
from ..config.volumes import SsdDevice
from ..hw.capabilities import PORTS_PER_CORE


def cores_of(subsystem: Subsystem) -> set[int]:
    return {listener.port // PORTS_PER_CORE for listener in subsystem.listeners}


def fusing_volumes(config: Config) -> set[UUID]:
    """Return the mapped volumes on SSDs whose blocks hosts reach through one core only."""
    cores = {each.nqn: cores_of(each) for each in config.subsystems}
    mappings = [each for each in config.mappings() if isinstance(each.volume.device, SsdDevice)]
    reach: dict[UUID, set[int]] = defaultdict(set)
    for subsystem, namespace, volume in mappings:
        reach[volume.uuid] |= cores[subsystem.nqn]
        for other in mappings if namespace.shared else ():
            if volume.overlaps(other.volume):
                reach[volume.uuid] |= cores[other.subsystem.nqn]
                reach[other.volume.uuid] |= cores[subsystem.nqn]
    return {uuid for uuid, numbers in reach.items() if len(numbers) <= 1}
