"""Whether the configuration lets a host in.

Linux gives a path up for good if a reconnect fails with DNR, or with AUTH_Failure1. What is missing
here may be back in a moment, so no refusal has either. A first connect fails at once all the same.
"""

from ..config import keys
from ..config.model import Config, Listener, Subsystem
from ..wire.nvme import DISCOVERY_NQN, Status
from .commands import CommandError
from .connect import invalid
from .controller import Identity


def admit(config: Config, who: Identity, place: Listener) -> Subsystem | None:
    """Return the subsystem that a host may use at a place; None for discovery."""
    if who.subnqn == DISCOVERY_NQN:
        return None
    subsystem = config.subsystem(who.subnqn)
    if not subsystem:
        raise invalid("subnqn", "names no subsystem; see `subsystem_list`", may_retry=True)
    if not subsystem.listens_at(place):
        raise invalid("subnqn", f"has no listener {place}; see `listener_add`", may_retry=True)
    if not subsystem.admits(who.hostnqn):
        why = f"{subsystem.nqn} is not mapped to {who.hostnqn}; see `host_add`"
        if not who.hostnqn:
            why = f"{subsystem.nqn} takes only the hosts that it names; give this one an NQN"
        raise CommandError(Status.CONNECT_INVALID_HOST, why=why, may_retry=True)
    settings = subsystem.dhchap_of(who.hostnqn)
    try:
        for path in settings.files if settings else ():
            keys.read(path)
    except keys.SecretError as error:
        raise CommandError(Status.CONNECT_CONTROLLER_BUSY, why=str(error)) from error
    return subsystem
