"""DH-HMAC-CHAP secrets and their files. No message here quotes what a file holds."""

import base64
import hmac
import os
import re
import stat
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ..base.errors import BridgeError
from ..wire.nvme_auth import HASH_IDS
from .model import Config, Dhchap

PREFIX = "DHHC-1:"
KEY_BYTES = (32, 48, 64)
CRC_BYTES = 4
MAX_FILE_BYTES = 1024
TRANSFORMS = {"00": None} | {f"{number:02}": name for name, number in HASH_IDS.items()}


class SecretError(BridgeError):
    """A secret cannot be used."""


@dataclass(frozen=True, eq=False)
class Secret:
    value: bytes = field(repr=False)
    transform: str | None  # The hash that makes a key of it.

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read what `nvme gen-dhchap-key` prints."""
        text = text.strip()
        if not text.startswith(PREFIX):
            raise SecretError(f"bad prefix: a key starts with {PREFIX}")
        transform, _, rest = text.removeprefix(PREFIX).partition(":")
        if transform not in TRANSFORMS:
            raise SecretError(f"bad prefix: {PREFIX} is followed by 00, 01, 02 or 03 and a colon")
        if not re.fullmatch(r"[A-Za-z0-9+/]*={0,2}:", rest) or len(rest[:-1]) % 4:
            raise SecretError("bad encoding: the prefix is followed by base64 and a last colon")
        decoded = base64.b64decode(rest[:-1])
        value, crc = decoded[:-CRC_BYTES], decoded[-CRC_BYTES:]
        if len(value) not in KEY_BYTES:
            raise SecretError(f"bad length: a key has 32, 48 or 64 bytes, not {len(value)}")
        if zlib.crc32(value) != int.from_bytes(crc, "little"):
            raise SecretError("bad checksum: a character of the key is wrong")
        return cls(value, TRANSFORMS[transform])

    def key_for(self, nqn: str) -> bytes:
        """Return the key with which the owner of this NQN proves itself."""
        if self.transform is None:
            return self.value
        return hmac.digest(self.value, nqn.encode() + b"NVMe-over-Fabrics", self.transform)


def read(path: str) -> Secret:
    """Read a key's file, without ever waiting on a pipe or a device."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise SecretError("it is not a regular file")
        with open(path, "rb", opener=_without_waiting) as file:
            return Secret.parse(file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="replace"))
    except OSError as error:
        raise SecretError(f"key file {path}: {error.strerror}") from None
    except SecretError as error:
        raise SecretError(f"key file {path}: {error}") from None


def check(path: str) -> None:
    """Raise SecretError unless a file is fit to be added."""
    read(path)
    if Path(path).stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        raise SecretError(f"key file {path}: every user has access to it; run chmod o= on it")


def check_rotation(settings: Dhchap) -> None:
    """The bridge can tell which of its own keys a host expects only by the host's key."""
    old = settings.old_in_force()
    if old and read(old.key_file).value == read(settings.key_file).value:
        raise SecretError(
            f"the host's old key in {old.key_file} is the same as its new one; put a new key in "
            "another file, also if only the bridge's key is to change"
        )


def files_of(config: Config) -> set[str]:
    """Return the files that hosts are authenticated with."""
    hosts = (host for subsystem in config.subsystems for host in subsystem.hosts)
    return {path for host in hosts if host.dhchap for path in host.dhchap.files_in_force()}


def named_by(config: Config) -> set[str]:
    """Return every file that is named, also those of old keys that have run out."""
    hosts = (host for subsystem in config.subsystems for host in subsystem.hosts)
    pairs = (pair for host in hosts if host.dhchap for pair in (host.dhchap, host.dhchap.old))
    in_ring = {each.path for each in config.keyring}
    return in_ring | {path for pair in pairs if pair for path in pair.files}


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)
