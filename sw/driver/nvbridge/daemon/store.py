"""The configuration in force. Every change passes here: it is checked, stored and then served."""

import logging
from collections.abc import Callable
from itertools import combinations
from random import Random

from ..api.results import Account
from ..base.errors import BridgeError, ExistsError, NotFoundError
from ..config import changes, edits, ownership
from ..config.card import NO_TLS
from ..config.edits import MapRequest
from ..config.fields import TransportName
from ..config.history import History
from ..config.key_store import KeyStore
from ..config.model import Config, Namespace
from ..config.ownership import Proposal
from ..config.ports import PortRequest, set_port
from ..config.seats import Seats
from ..config.volumes import Device
from ..nvmf.disruption import disruptions
from ..ssd.identity import MAX_BLOCKS
from ..telemetry.metrics import MetricsEndpoint
from .bridge import Bridge

log = logging.getLogger(__name__)


class ConfigStore:
    """`bridge` must be serving `config` already."""

    def __init__(self, bridge: Bridge, config: Config, history: History, random: Random) -> None:
        self.bridge, self.config, self.history, self.random = bridge, config, history, random
        self.keys = KeyStore(history.path, random)
        if history.has_file():
            self.keys.keep_only(config)
        self.metrics = MetricsEndpoint()
        try:
            with self.metrics.moving_to(config.metrics, waits=True):
                pass
        except BridgeError as error:
            log.error("%s", error)  # No reason to leave hosts without their storage.

    def set_port(self, request: PortRequest) -> None:
        self.edit(lambda config: set_port(config, request, self.random))

    def map(self, request: MapRequest) -> Namespace:
        proposal, namespace = edits.map_volume(
            self.config, request, self.bridge.disks(), self.random
        )
        self.commit(proposal)
        return namespace

    def edit(self, change: Callable[[Config], Config]) -> None:
        """Commit what a pure function makes of the configuration."""
        self.commit(Proposal(change(self.config)))

    def commit(self, proposal: Proposal, what: str = "", dry_run: bool = False) -> Account:
        """Store and serve a configuration, and give an account; or raise, with nothing changed."""
        old, disks, aside = self.config, self.bridge.disks(), self.bridge.interleaving.aside
        new, erasures, losses = aside(lambda: ownership.settle(old, proposal, disks))
        self.bridge.check(new)
        _check_news(old, new, self.bridge.build.transports)
        if not self.bridge.build.tls:
            _check_no_new_tls(old, new)
        _check_wired(old, new, self.bridge.why_unwired)
        account = Account(
            changes=aside(lambda: changes.between(old, new, disks)),
            cuts_off=disruptions(self.bridge.associations.controllers.values(), old, new),
            destroys=losses,
            erases=[each.place for each in erasures],
        )
        if dry_run:
            return account
        with self.metrics.moving_to(new.metrics):
            aside(lambda: self.keys.write(proposal.new_keys))
            if undoes := proposal.undoes:
                new = aside(lambda: self.history.rewind(new, undoes))
            else:
                new = aside(lambda: self.history.record(old, new, what))
        self.bridge.scheduler.refresh()
        self.bridge.dismiss_hosts(new)
        self.config = new
        self.bridge.apply(new)
        aside(lambda: self.keys.keep_only(new))
        return account

    def set_seats(self, seats: Seats) -> None:
        """Store which card has which number, and then have the cores follow; or raise."""
        new = self.config.with_seats(seats)
        self.bridge.interleaving.aside(lambda: self.history.store(new))
        self.config = new
        self.bridge.functions.renumber(seats)

    def note_wipe(self, device: Device) -> None:
        """Store that an SSD is about to lose its data; or raise."""
        if (ledger := self.config.ledger.wiping(device)) != self.config.ledger:
            new = self.config.model_copy(update={"ledger": ledger})
            self.bridge.interleaving.aside(lambda: self.history.store(new))
            self.config = new

    def follow_seats(self) -> None:
        """Store the numbers that new cards have been given. Call it between requests."""
        if self.config.ledger.cores == (seats := self.bridge.functions.seats):
            return
        self.config = self.config.with_seats(seats)
        try:
            if self.history.has_file():  # Otherwise no port is set, and no number matters yet.
                self.bridge.interleaving.aside(lambda: self.history.store(self.config))
        except BridgeError as error:
            log.error("the cards' numbers will be stored with the next change: %s", error)

    def store_progress(self) -> bool:
        """Store how far erasing has got, and serve what is erased; say whether there was news.

        Call it between requests, since each works on the configuration that it began with.
        """
        self.follow_seats()
        ledger = self.config.ledger
        if not self.bridge.eraser.has_news(ledger.erasing):
            return False
        erasing = self.bridge.eraser.progress(ledger.erasing)
        new = self.config.model_copy(update={"ledger": ledger.replace(erasing=erasing)})
        try:
            self.bridge.interleaving.aside(lambda: self.history.store(new))
        except BridgeError as error:
            self.bridge.eraser.hold_up(str(error))
            return False
        self.config = new
        self.bridge.follow_erasing(new, has_ended=len(erasing) < len(ledger.erasing))
        return True


def _check_wired(old: Config, new: Config, why_unwired: Callable[[int], str | None]) -> None:
    """What was set up for another card stays, and waits for one that has the port."""
    had = {(each.nqn, listener) for each in old.subsystems for listener in each.listeners}
    ports = [port.index for port in new.ports if port != old.port(port.index)]
    ports += [x.port for each in new.subsystems for x in each.listeners if (each.nqn, x) not in had]
    for port in ports:
        if problem := why_unwired(port):
            raise NotFoundError(f"port {port} cannot be used: {problem}")


def _check_no_new_tls(old: Config, new: Config) -> None:
    """What was set up for another bitstream stays, and its hosts are refused."""

    def users(config: Config) -> set[str]:
        found = {"`strict_key_limit`"} if config.tls.strict_key_limit else set()
        for each in config.subsystems:
            found |= {f"host {host.nqn} of {each.nqn}" for host in each.hosts if host.psk}
            found |= {f"listener {listener} of {each.nqn}" for listener in each.tls_only}
        return found

    if added := users(new) - users(old):
        raise BridgeError(f"{NO_TLS}, which {min(added)} needs; load one of a build with TLS")


def _check_news(old: Config, new: Config, transports: tuple[TransportName, ...]) -> None:
    """Refuse only what a change brings in, since a stored file that has it must still open."""
    for one, other in combinations(new.ports, 2):
        for ip in (address.ip.ip for address in one.addresses if other.has(address.ip.ip)):
            if not all((port := old.port(x.index)) and port.has(ip) for x in (one, other)):
                raise ExistsError(
                    f"ports {one.index} and {other.index} would both have {ip}, and hosts could "
                    "not tell them apart; give each its own address"
                )
    had = {(each.nqn, listener) for each in old.subsystems for listener in each.listeners}
    for each in new.subsystems:
        for listener in each.listeners:
            if listener.transport not in transports and (each.nqn, listener) not in had:
                raise BridgeError(
                    f"the card's bitstream has no {listener.transport} transport for {each.nqn}, "
                    f"only {' and '.join(transports)}"
                )
    for volume in new.volumes:
        if volume.end > MAX_BLOCKS * volume.block_size and volume != old.volume(volume.name):
            raise BridgeError(f"volume {volume.name} passes the card's limit of 2^48 blocks")
