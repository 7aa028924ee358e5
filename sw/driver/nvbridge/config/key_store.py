"""Keys that clients hand over, as files in a folder beside the configuration.

A file is written before the configuration names it and removed after that has ended, so a crash
leaves at most a file too many.
"""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ..base.errors import BridgeError
from ..base.files import sync_folder
from . import keys
from .credentials import Dhchap, Host, Psk
from .fields import Model
from .model import Config

log = logging.getLogger(__name__)


def _written_as(kind: type[keys.Key]) -> AfterValidator:
    def check(text: str) -> str:
        try:
            kind.parse(text)
        except keys.SecretError as error:
            raise ValueError(str(error)) from None
        return text.strip()

    return AfterValidator(check)


Key = Annotated[str, _written_as(keys.Secret)]
PskText = Annotated[str, _written_as(keys.ConfiguredPsk)]


class GivenKeys(Model):
    """The keys themselves. The daemon keeps them in files while a host has them."""

    key: Key | None = Field(
        default=None, repr=False, description="The host's, as `nvme gen-dhchap-key` prints it."
    )
    ctrl_key: Key | None = Field(default=None, repr=False, description="The bridge's.")
    psk: PskText | None = Field(
        default=None, repr=False, description="For TLS, as `nvme gen-tls-key` prints it."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.key and (self.ctrl_key or not self.psk):
            raise ValueError("give `key`, or else only `psk`")
        return self


class KeyStore:
    def __init__(self, config_path: Path | None, random: Random) -> None:
        self._folder = Path(f"{config_path.resolve()}.keys") if config_path else None
        self._random = random

    def assign(
        self, config: Config, nqn: str, hosts: Iterable[str], given: GivenKeys
    ) -> tuple[Config, dict[str, str]]:
        """Give hosts of a subsystem these keys; also return the files that `write` must make."""
        subsystem, new_files = config.subsystem(nqn), dict[str, str]()
        assert subsystem

        def file_for(key: str, present: str | None, kind: type[keys.Key] = keys.Secret) -> str:
            if not self._folder:
                raise BridgeError(
                    "this daemon stores no configuration, so it cannot keep `secrets`"
                )
            if present and Path(present).parent == self._folder and _holds(present, key, kind):
                return present
            path = str(self._folder / f"{self._random.randbytes(16).hex()}.key")
            new_files[path] = key
            return path

        def dhchap_for(key: str, had: Dhchap | None) -> Dhchap:
            files = {
                "key_file": file_for(key, had.key_file if had else None),
                "ctrl_key_file": given.ctrl_key
                and file_for(given.ctrl_key, had.ctrl_key_file if had else None),
            }
            if had and (had.key_file, had.ctrl_key_file) == tuple(files.values()):
                return had
            return had.replace(**files, old=None) if had else Dhchap(**files)

        def psk_for(key: str, had: Psk | None) -> Psk:
            path = file_for(key, had.key_file if had else None, keys.ConfiguredPsk)
            return had if had and had.key_file == path else Psk(key_file=path)

        for name in hosts:
            host = subsystem.host(name) or Host(nqn=name)
            if given.key:
                host = host.replace(dhchap=dhchap_for(given.key, host.dhchap))
            if given.psk:
                host = host.replace(psk=psk_for(given.psk, host.psk))
            subsystem = subsystem.with_host(host)
        return config.with_subsystem(subsystem), new_files

    def lost_by(self, host: Host) -> list[str]:
        """Name each of a host's settings whose keys were kept here, and are gone."""
        settings = {"dhchap": host.dhchap, "psk": host.psk}
        return [name for name, each in settings.items() if each and self._has_lost(each)]

    def _has_lost(self, settings: Dhchap | Psk) -> bool:
        paths = map(Path, settings.files_in_force())
        return any(each.parent == self._folder and not each.exists() for each in paths)

    def write(self, files: Mapping[str, str]) -> None:
        if not files or not self._folder:
            return
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            for path, key in files.items():
                with open(path, "x", encoding="ascii", opener=_for_the_owner) as file:
                    print(key, file=file, flush=True)
                    os.fsync(file.fileno())
            sync_folder(self._folder)
            sync_folder(self._folder.parent)
        except OSError as error:
            raise BridgeError(f"cannot keep a key in {self._folder}: {error.strerror}") from None

    def keep_only(self, config: Config) -> None:
        """Remove the keys that a stored configuration does not name."""
        if not self._folder or not self._folder.is_dir():
            return
        # By name alone, so that a folder that has been moved or is reached by a link loses nothing.
        named = {Path(path).name for path in keys.named_by(config)}
        try:
            for path in self._folder.glob("*.key"):
                if path.name not in named:
                    path.unlink()
        except OSError as error:
            log.error("cannot remove a key from %s: %s", self._folder, error.strerror)


def _holds(path: str, key: str, kind: type[keys.Key]) -> bool:
    try:
        return keys.read_as(kind, path).is_same_as(kind.parse(key))
    except keys.SecretError:
        return False


def _for_the_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
