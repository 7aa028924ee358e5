"""How the card's connections are shared out among hosts."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping

from ..config.model import Config
from ..wire.nvme import Status
from .commands import CommandError
from .controller import Controller
from .queues import Queue

FEWEST_IO_QUEUES = 2  # What every controller gets, however short connections are.
DISCOVERIES_PER_HOST = 64  # More than the card has addresses and transports.
MAKE_ROOM = (
    "disconnect idle hosts, or have busy ones reconnect under a lower `quota_set` "
    "or `max_io_queues`"
)
NONE_FREE = f"every connection is in use; {MAKE_ROOM}"

log = logging.getLogger(__name__)


class Capacity:
    """A controller holds its admin queue and its whole grant, connected or not.

    All is counted from the queues and controllers as they are, so nothing can leak.
    """

    def __init__(
        self,
        connections: int,
        owners: Mapping[Queue, Controller],
        controllers: Collection[Controller],
    ) -> None:
        self.config = Config()
        self.lent = 0  # To the load generator.
        self._connections = connections
        self._owners, self._controllers = owners, controllers
        self._kept_from_io = connections // 32
        self._kept_for_discovery = self._kept_from_io // 4

    @property
    def free(self) -> int:
        unconnected = sum(each.held_queues - len(each.io_queues) for each in self._controllers)
        return self._connections - self.lent - len(self._owners) - unconnected

    @property
    def free_for_io(self) -> int:
        return max(0, self.free - self._kept_from_io)

    def quota_of(self, hostnqn: str | None) -> int:
        """Return the most connections that a host may hold; with None, any that is not named."""
        quota = self.config.quota(hostnqn) or self.config.quota(None)
        return quota.connections if quota else self._connections * 3 // 4

    def held(self) -> Counter[str]:
        """Return what counts against each host's quota."""
        held: Counter[str] = Counter()
        for each in self._controllers:
            if each.subsystem:
                held[each.identity.hostnqn] += 1 + each.held_queues
        return held

    def admit(self, hostnqn: str, is_discovery: bool) -> None:
        """Raise unless a host may have one more controller."""
        if is_discovery:
            owners = [each.identity.hostnqn for each in self._controllers if not each.subsystem]
            if len(owners) >= self._connections // 4:
                raise _busy(f"there are {len(owners)} discovery controllers; disconnect some")
            if owners.count(hostnqn) >= DISCOVERIES_PER_HOST:
                raise _busy(f"it has {DISCOVERIES_PER_HOST} discovery controllers; disconnect some")
        elif self.quota_of(hostnqn) - self.held()[hostnqn] < 2:
            raise _busy(self._over_quota(hostnqn))
        if self.free <= (0 if is_discovery else self._kept_for_discovery):
            raise _busy(NONE_FREE)

    def admit_ungranted(self, controller: Controller) -> None:
        """Raise unless a grant would cover one more queue of a host that has asked for none."""
        most, why = self._allowance(controller)
        if len(controller.io_queues) >= most:
            raise _busy(why)

    def grant(self, controller: Controller, wanted: int) -> int:
        """Reserve I/O queues. The first grant holds until a reset."""
        if controller.io_queues:
            raise CommandError(Status.COMMAND_SEQUENCE_ERROR)
        if controller.granted is None:
            most, why = self._allowance(controller)
            if most < wanted:
                who = controller.identity
                log.warning(
                    "%s asked %s for %d I/O queues and gets %d: %s (from %s)",
                    *(who.hostnqn, who.subnqn, wanted, most, why, controller.admin.link),
                )
            if not most:
                raise CommandError(Status.INTERNAL_ERROR)
            controller.granted = min(most, wanted)
        return controller.granted

    def _allowance(self, controller: Controller) -> tuple[int, str]:
        """Return the most I/O queues that a controller may have, and what sets that."""
        host, own = controller.identity.hostnqn, controller.held_queues
        limits = [
            (
                controller.queue_count,
                "that is the subsystem's limit; raise its `max_io_queues`",
            ),
            (max(0, self.quota_of(host) - self.held()[host] + own), self._over_quota(host)),
            (self.free_for_io + own, NONE_FREE),
        ]
        if not self.config.quota(host):
            # Each takes a quarter of what is free beyond a half, and that half is for latecomers.
            share = max(FEWEST_IO_QUEUES, (self.free + own - self._connections // 2) // 4)
            cure = f"give it a quota of its own with `quota_set`, or {MAKE_ROOM}"
            limits.append((share, f"the card's connections are running short; {cure}"))
        return min(limits, key=lambda limit: limit[0])

    def _over_quota(self, hostnqn: str) -> str:
        quota = self.quota_of(hostnqn)
        return f"its quota is {quota} connections; raise that with `quota_set`"


def _busy(why: str) -> CommandError:
    return CommandError(Status.CONNECT_CONTROLLER_BUSY, why=why)
