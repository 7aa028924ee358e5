"""Whether the configuration lets a host in.

Linux gives a path up for good if a reconnect fails with DNR, or with AUTH_Failure1. What is missing
here may be back in a moment, so no refusal has either. A first connect fails at once all the same.
"""

from ..config import keys
from ..config.model import Config, Listener, Subsystem
from ..journal.records import TlsSession
from ..wire.nvme import DISCOVERY_NQN, Status
from .commands import CommandError
from .connect import invalid
from .controller import Identity


class TlsError(CommandError):
    """A Connect does not fit the TLS of its connection, or the lack of it."""

    def __init__(self, cause: str, why: str) -> None:
        super().__init__(Status.CONNECT_INVALID_HOST, why=why, may_retry=True)
        self.cause = cause


def admit(
    config: Config, who: Identity, place: Listener, tls: TlsSession | None
) -> Subsystem | None:
    """Return the subsystem that a host may use at a place; None for discovery."""
    if tls and (tls.hostnqn, tls.subnqn) != (who.hostnqn, who.subnqn):
        why = f"its TLS identity is that of {tls.hostnqn} for {tls.subnqn}"
        raise TlsError("wrong_nqn", why)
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
    if not tls and subsystem.needs_tls(who.hostnqn, place):
        whose = "the host has a key for TLS" if subsystem.psk_of(who.hostnqn) else "TLS is required"
        raise TlsError("plain_text", f"{whose}; it must connect over tcp, with TLS")
    if subsystem.locks_out(who.hostnqn, place):
        raise TlsError("unknown_identity", "the host no longer has a key for TLS")
    settings = subsystem.dhchap_of(who.hostnqn)
    try:
        for path in settings.files if settings else ():
            keys.read(path)
    except keys.SecretError as error:
        raise CommandError(Status.CONNECT_CONTROLLER_BUSY, why=str(error)) from error
    return subsystem
