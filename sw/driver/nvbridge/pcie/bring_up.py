"""From root ports in reset to SSDs that take I/O."""

import logging
from collections import Counter
from itertools import zip_longest

from ..registers import Registers
from ..scheduler import Scheduler, Task
from ..timing import Timing
from .enumeration import Endpoint, Enumeration, Limits, PcieError
from .root_port import RootPort
from .ssd import Ssd

LIMITS = Limits(range(0x8000_0000, 0xC000_0000), max_payload_bytes=256, max_read_request_bytes=512)

log = logging.getLogger(__name__)


def bring_up(card: Registers, scheduler: Scheduler, timing: Timing) -> list[Ssd]:
    """Return every SSD. Their numbers alternate between the root ports, in slot order."""
    ports = [RootPort(card.pcie, index) for index in range(card.mgmt.root_ports.read())]
    found: list[list[tuple[RootPort, Endpoint]]] = [[] for _ in ports]

    def enumerate_port(port: RootPort) -> Task[None]:
        if not (yield from port.train(scheduler, timing)):
            log.info("root port %d has no link", port.index)
            return
        walk = Enumeration(port, scheduler, LIMITS, timing.device_us)
        try:
            yield from walk.run()
        except PcieError as error:
            log.error("root port %d is left out: %s", port.index, error)
        else:
            found[port.index] += [(port, endpoint) for endpoint in walk.endpoints]

    scheduler.finish(*map(enumerate_port, ports))
    places = [place for row in zip_longest(*found) for place in row if place]
    if len(places) > (room := card.mgmt.ssds.read()):
        log.error("found %d SSDs, and the card has room for %d", len(places), room)
    ssds = [
        Ssd(index, port, endpoint, card.ssd, scheduler, timing)
        for index, (port, endpoint) in enumerate(places[:room])
    ]
    scheduler.finish(*(ssd.start() for ssd in ssds))

    serials = Counter(ssd.serial for ssd in ssds)
    for ssd in ssds:
        if not ssd.problem and (not ssd.serial or serials[ssd.serial] > 1):
            ssd.give_up(f"its serial number, {ssd.serial!r}, does not tell it from others")
        if not ssd.problem:
            scheduler.spawn(ssd.watch_health())
    return ssds
