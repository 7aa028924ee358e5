"""The whole configuration over the daemon's socket, and its history.

A client reads and converts a file itself, so that a large or broken one costs the daemon nothing.
"""

import hashlib
from collections.abc import Iterator

from ..api.requests import Terms, Undoing, WholeConfig
from ..api.results import Restored, Undone
from ..base.errors import BusyError
from ..config import keys
from ..config.card import Card
from ..config.carry_over import carry_over
from ..config.edits import HostRequest, delete_host, find
from ..config.key_store import KeyStore
from ..config.migration import parse
from ..config.model import Config
from ..config.ownership import Proposal, described
from ..config.volumes import SsdDevice
from .callers import check_key_paths, log_change
from .store import ConfigStore


def get(store: ConfigStore) -> Card:
    ssds = tuple(ssd.describe() for ssd in store.bridge.ssds)
    return store.bridge.interleaving.aside(
        lambda: Card(
            config=store.config.replace(ledger=store.config.ledger.for_backup()),
            revision=_revision(store.config),
            ssds=ssds,
            ports=store.bridge.ports,
            addresses_per_port=store.bridge.addresses_per_port,
            tls=store.bridge.build.tls,
        )
    )


def replace(store: ConfigStore, request: WholeConfig, dry_run: bool) -> Restored:
    config = store.bridge.interleaving.aside(lambda: parse(request.config))
    what = f"restored a configuration with {len(config.subsystems)} subsystems"
    return _commit(store, config, request, dry_run, what)


def undo(store: ConfigStore, request: Undoing, dry_run: bool) -> Undone:
    change, earlier = store.bridge.interleaving.aside(
        lambda: store.history.before(store.config, request.id)
    )
    what = f"went back to before change {change.id}: {change.what}"
    restored = _commit(store, earlier, request, dry_run, what, undoes=change.id)
    return Undone(**dict(restored), undone=change)


def _commit(
    store: ConfigStore,
    wanted: Config,
    terms: Terms,
    dry_run: bool,
    what: str,
    undoes: int | None = None,
) -> Restored:
    current, aside = store.config, store.bridge.interleaving.aside
    wanted, keyless = aside(lambda: _without_lost_keys(store.keys, wanted, current))
    aside(lambda: _check(wanted, current, terms))
    config, kept = aside(lambda: carry_over(current, wanted, store.random, not undoes))
    cancels = tuple(each for each in current.ledger.erasing if undoes and each.change >= undoes)
    proposal = Proposal(config, terms, may_shrink=terms.force, cancels=cancels, undoes=undoes)
    account = store.commit(proposal, what, dry_run)
    if not dry_run:
        log_change(what)
    removed = {each.what for each in account.changes if each.action == "remove"}
    notes = [note for name, note in kept.items() if f"volume {name}" not in removed] + keyless
    notes += aside(lambda: list(_damaged(config, current, bool(undoes))))
    notes += [
        f"{who} was core {number} in the file, and is core {current.ledger.cores.index(who)} here"
        for number, who in enumerate(wanted.ledger.cores)
        if who and who in current.ledger.cores and current.ledger.cores.index(who) != number
    ]
    notes += [f"the erasing of {described(each, store.bridge.disks())} stops" for each in cancels]
    return Restored(**dict(account), notes=notes)


def _without_lost_keys(kept: KeyStore, wanted: Config, current: Config) -> tuple[Config, list[str]]:
    """Fit an earlier configuration to the keys that are left, with a note on each host."""
    notes = []
    for subsystem in wanted.subsystems:
        present = current.subsystem(subsystem.nqn)
        for host in filter(kept.lost_by, subsystem.hosts):
            who = f"host {host.nqn} of {subsystem.nqn}"
            now = present.host(host.nqn) if present else None
            instead = {name: getattr(now, name, None) for name in kept.lost_by(host)}
            if all(instead.values()):
                changed = find(wanted, subsystem.nqn).with_host(host.replace(**instead))
                wanted = wanted.with_subsystem(changed)
                notes.append(f"{who} keeps its present keys, since its earlier ones are gone")
            elif not subsystem.allow_any_host:  # There it could then connect without any.
                wanted = delete_host(wanted, HostRequest(nqn=subsystem.nqn, host=host.nqn))
                notes.append(f"{who} is left out, since the keys that it was given are gone")
    return wanted, notes


def _check(wanted: Config, current: Config, terms: Terms) -> None:
    if terms.revision is not None and terms.revision != _revision(current):
        raise BusyError("somebody changed the configuration meanwhile; try again")
    check_key_paths(wanted, current)
    keys.check_new(wanted, current)


def _damaged(wanted: Config, current: Config, is_undo: bool) -> Iterator[str]:
    """Name the volumes that come back, or grow back, over blocks that have not stayed theirs.

    A file may come from another bridge, so only what is known to have been used since counts there.
    """
    present, served = {each.identity: each for each in current.volumes}, current.ledger.served
    had_data = {each.volume for each in wanted.ledger.served}
    for volume in wanted.volumes:
        now = present.get(volume.identity)
        if isinstance(volume.device, SsdDevice) and (not now or now.size < volume.size):
            own = [*(each for each in served if each.volume == volume.uuid), *filter(None, [now])]
            others = (*served, *current.volumes)
            for part in volume.without(own):
                if is_undo or (volume.uuid in had_data and any(map(part.overlaps, others))):
                    yield f"volume {volume.name} comes back, but not data that was erased since"
                    break


def _revision(config: Config) -> str:
    return hashlib.sha256(config.model_dump_json(exclude={"ledger"}).encode()).hexdigest()
