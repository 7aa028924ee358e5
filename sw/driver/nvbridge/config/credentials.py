"""The part of the configuration that says how hosts prove themselves. It names files, not keys."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, Field

from .fields import DHGROUPS, HASHES, DhGroup, Hash, KeyFile, Model, Name


class KeyFiles(Model):
    key_file: KeyFile
    ctrl_key_file: KeyFile | None = None  # For a host that has the bridge prove itself too.

    @property
    def files(self) -> tuple[str, ...]:
        return (self.key_file, self.ctrl_key_file) if self.ctrl_key_file else (self.key_file,)


class OldKeys(KeyFiles):
    """Keys that are being replaced. A host that proves this key gets this key of the bridge."""

    until: AwareDatetime


class Dhchap(KeyFiles):
    """How a host authenticates. The secrets stay in their files."""

    hashes: Annotated[tuple[Hash, ...], Field(min_length=1)] = HASHES  # The first offered is used.
    dhgroups: Annotated[tuple[DhGroup, ...], Field(min_length=1)] = DHGROUPS
    old: OldKeys | None = None

    def old_in_force(self) -> OldKeys | None:
        return self.old if self.old and datetime.now(UTC) < self.old.until else None

    def files_in_force(self) -> tuple[str, ...]:
        return (*self.files, *(old.files if (old := self.old_in_force()) else ()))


class OldPsk(Model):
    """A pre-shared key that is being replaced."""

    key_file: KeyFile
    until: AwareDatetime


class Psk(Model):
    """The pre-shared key with which a host must use TLS. It stays in its file."""

    key_file: KeyFile
    old: OldPsk | None = None

    def old_in_force(self) -> OldPsk | None:
        return self.old if self.old and datetime.now(UTC) < self.old.until else None

    def files_in_force(self) -> tuple[str, ...]:
        return tuple(each.key_file for each in (self, self.old_in_force()) if each)


class Host(Model):
    nqn: Name
    dhchap: Dhchap | None = None
    psk: Psk | None = None


class Tls(Model):
    """What holds for every TLS connection."""

    strict_key_limit: bool = Field(
        default=False,
        description="Close it after 2^38 bytes either way, within RFC 8446's limit, and not 2^50.",
    )
