"""The configuration's file, and the earlier ones in a folder beside it.

The file lists the changes, so an earlier configuration counts only once the later one is stored.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ..base.errors import BridgeError, NotFoundError
from . import storage
from .ledger import Change, Ledger
from .model import Config

CHANGES_KEPT = 20
LONGEST_DESCRIPTION = 400


def settings_of(config: Config) -> Config:
    return config.model_copy(update={"ledger": Ledger()})


class History:
    """Without a path nothing is stored, and so nothing can be undone."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._folder = Path(f"{path.resolve()}.history") if path else None

    def has_file(self) -> bool:
        return bool(self.path and self.path.exists())

    def store(self, config: Config) -> None:
        """Store a configuration that differs from the last only in its ledger."""
        if self.path:
            storage.save(config, self.path)

    def record(self, old: Config, new: Config, what: str) -> Config:
        """Store a change, and return the new configuration as it was stored."""
        if not self._folder or settings_of(old) == settings_of(new):
            self.store(new)
            return new
        changes = old.ledger.changes
        change = Change(
            id=old.ledger.next_change,
            time=datetime.now(UTC).replace(microsecond=0),
            what=what[:LONGEST_DESCRIPTION],
        )
        try:
            self._folder.mkdir(exist_ok=True)
        except OSError as error:
            raise BridgeError(f"cannot make {self._folder}: {error.strerror}") from error
        storage.save(settings_of(old), self._folder / f"{change.id}.json")
        return self._list(new, (*changes, change)[-CHANGES_KEPT:])

    def before(self, current: Config, change_id: int | None) -> tuple[Change, Config]:
        """Return a change, by default the last, and the configuration from before it."""
        wanted = [each for each in current.ledger.changes if change_id in (None, each.id)]
        if not wanted or not self._folder:
            which = "" if change_id is None else f" {change_id}"
            raise NotFoundError(f"there is no change{which} to undo; see `config_history`")
        return wanted[-1], storage.load(self._folder / f"{wanted[-1].id}.json")

    def rewind(self, new: Config, change_id: int) -> Config:
        """Store a configuration that undoes this change and all later ones."""
        return self._list(new, tuple(each for each in new.ledger.changes if each.id < change_id))

    def _list(self, config: Config, changes: tuple[Change, ...]) -> Config:
        config = config.model_copy(update={"ledger": config.ledger.replace(changes=changes)})
        self.store(config)
        with suppress(OSError):  # The change is made, and a file too many does no harm.
            for file in self._folder.glob("*.json") if self._folder else ():
                if all(file.stem != str(each.id) for each in changes):
                    file.unlink()
        return config
