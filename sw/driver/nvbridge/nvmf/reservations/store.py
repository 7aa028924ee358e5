"""Keeps each namespace's reservation in a file of its own, named by the namespace's UUID."""

from pathlib import Path
from typing import Literal
from uuid import UUID

from pydantic import ValidationError

from ...base.errors import BridgeError
from ...base.files import replace_file, sync_folder
from ...config.fields import Model, describe
from .state import Notices, Reservation


class Stored(Model):
    """`token` names the command that made it, in case its daemon dies before it has answered."""

    version: Literal[1] = 1
    state: Reservation = Reservation()
    token: int | None = None
    notices: Notices = ()


NOTHING = Stored()


class ReservationStore:
    """Without a folder nothing outlasts the daemon."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._stored = dict(map(_load, folder.glob("[!.]*.json"))) if folder else {}

    def __getitem__(self, namespace: UUID) -> Stored:
        return self._stored.get(namespace, NOTHING)

    def __setitem__(self, namespace: UUID, stored: Stored) -> None:
        """Store it so that it survives a power cut; or raise, with nothing changed."""
        if self._folder:
            try:
                if not self._folder.is_dir():
                    self._folder.mkdir(mode=0o700)
                    sync_folder(self._folder.parent)
            except OSError as error:
                raise BridgeError(f"cannot make {self._folder}: {error.strerror}") from error
            replace_file(
                self._folder / f"{namespace}.json", stored.model_dump_json(indent=2) + "\n"
            )
        self._stored[namespace] = stored

    def power_on(self) -> None:
        """Drop what its hosts have asked not to persist."""
        for namespace, stored in self._stored.items():
            if stored.state.registrants and not stored.state.persists:
                self[namespace] = Stored(state=Reservation(persists=False))


def _load(path: Path) -> tuple[UUID, Stored]:
    """Serving a namespace without its reservation could let a fenced host write."""
    try:
        return UUID(path.stem), Stored.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BridgeError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        why = describe(error) if isinstance(error, ValidationError) else error
        raise BridgeError(
            f"{path} is not a namespace's reservation: {why}; removing it clears that reservation"
        ) from error
