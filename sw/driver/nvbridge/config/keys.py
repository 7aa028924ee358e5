"""Keys of DH-HMAC-CHAP and TLS, and their files. No message here quotes what a file holds."""

import base64
import hashlib
import hmac
import os
import re
import stat
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self, TypeVar

from ..base.errors import BridgeError
from ..wire.nvme_auth import HASH_IDS
from .credentials import Dhchap, Host
from .model import Config

CRC_BYTES = 4
MAX_FILE_BYTES = 1024
TRANSFORMS = {"00": None} | {f"{number:02}": name for name, number in HASH_IDS.items()}


class SecretError(BridgeError):
    """A secret cannot be used."""


@dataclass(frozen=True, eq=False)
class Key:
    """Both kinds are written as a prefix, a hash's number, and base64 of the key and its CRC."""

    PREFIX: ClassVar[str]
    MAKER: ClassVar[str]  # The command that prints one.
    HASHES: ClassVar[tuple[str, ...]]
    LENGTHS: ClassVar[tuple[int, ...]]

    value: bytes = field(repr=False)
    transform: str | None  # The hash that makes a key of it.

    @classmethod
    def parse(cls, text: str) -> Self:
        text, prefix = text.strip(), cls.PREFIX
        if not text:
            raise SecretError(f"bad prefix: it is empty; make a key with {cls.MAKER}")
        if not text.startswith(prefix):
            raise SecretError(f"bad prefix: a key starts with {prefix}, as from {cls.MAKER}")
        transform, _, rest = text.removeprefix(prefix).partition(":")
        if transform not in cls.HASHES:
            raise SecretError(
                f"bad prefix: {prefix} is followed by {_one_of(cls.HASHES)} and a colon"
            )
        if not re.fullmatch(r"[A-Za-z0-9+/]*={0,2}:", rest) or len(rest[:-1]) % 4:
            raise SecretError("bad encoding: the prefix is followed by base64 and a last colon")
        decoded = base64.b64decode(rest[:-1])
        value, crc = decoded[:-CRC_BYTES], decoded[-CRC_BYTES:]
        if len(value) not in cls.LENGTHS:
            lengths = _one_of(cls.LENGTHS)
            raise SecretError(f"bad length: a key has {lengths} bytes, not {len(value)}")
        if zlib.crc32(value) != int.from_bytes(crc, "little"):
            raise SecretError("bad checksum: a character of the key is wrong")
        return cls(value, TRANSFORMS[transform])

    def is_same_as(self, other: Self) -> bool:
        return self.transform == other.transform and hmac.compare_digest(self.value, other.value)


class Secret(Key):
    """A key of DH-HMAC-CHAP."""

    PREFIX, MAKER = "DHHC-1:", "nvme gen-dhchap-key"
    HASHES, LENGTHS = tuple(TRANSFORMS), (32, 48, 64)

    def key_for(self, nqn: str) -> bytes:
        """Return the key with which the owner of this NQN proves itself."""
        if self.transform is None:
            return self.value
        return hmac.digest(self.value, nqn.encode() + b"NVMe-over-Fabrics", self.transform)


class ConfiguredPsk(Key):
    """A key of TLS. Its length chooses the cipher suite."""

    PREFIX, MAKER = "NVMeTLSkey-1:", "nvme gen-tls-key"
    HASHES, LENGTHS = ("00", "01", "02"), (32, 48)

    def __init__(self, value: bytes, transform: str | None) -> None:
        if transform and len(value) != (wanted := hashlib.new(transform).digest_size):
            raise SecretError(
                f"bad length: a key for {transform} has {wanted} bytes, not {len(value)}"
            )
        super().__init__(value, transform)


_K = TypeVar("_K", bound=Key)


def read(path: str) -> Secret:
    return read_as(Secret, path)


def read_as(kind: type[_K], path: str) -> _K:
    text = _text_of(path)
    try:
        return kind.parse(text)
    except SecretError as error:
        raise SecretError(f"key file {path}: {error}") from None


def check(path: str, kind: type[Key] = Secret) -> None:
    """Raise SecretError unless a file is fit to be added."""
    read_as(kind, path)
    if Path(path).stat().st_mode & (stat.S_IROTH | stat.S_IWOTH):
        raise SecretError(f"key file {path}: every user has access to it; run chmod o= on it")


def check_either(path: str) -> None:
    """Likewise, for a file that may hold a key of either kind."""
    check(path, ConfiguredPsk if _text_of(path).lstrip().startswith("NVMe") else Secret)


def check_new(wanted: Config, current: Config) -> None:
    """Check the files that hosts are to use, and do not use in that way yet."""
    for path, kind in sorted(_uses(wanted) - _uses(current), key=lambda use: use[0]):
        check(path, kind)


def check_rotation(settings: Dhchap) -> None:
    """The bridge can tell which of its own keys a host expects only by the host's key."""
    old = settings.old_in_force()
    if old and read(old.key_file).value == read(settings.key_file).value:
        raise SecretError(
            f"the host's old key in {old.key_file} is the same as its new one; put a new key in "
            "another file, also if only the bridge's key is to change"
        )


def files_of(config: Config) -> set[str]:
    """Return the files that hosts must have the keys of."""
    return {path for path, _ in _uses(config)}


def named_by(config: Config) -> set[str]:
    """Return every file that is named, also those of old keys that have run out."""
    hosts = _hosts(config)
    psks = (psk for host in hosts if host.psk for psk in (host.psk, host.psk.old))
    pairs = (pair for host in hosts if host.dhchap for pair in (host.dhchap, host.dhchap.old))
    return {
        *(each.path for each in config.keyring),
        *(path for pair in pairs if pair for path in pair.files),
        *(psk.key_file for psk in psks if psk),
    }


def _hosts(config: Config) -> list[Host]:
    return [host for subsystem in config.subsystems for host in subsystem.hosts]


def _uses(config: Config) -> set[tuple[str, type[Key]]]:
    return {
        (path, kind)
        for host in _hosts(config)
        for settings, kind in ((host.dhchap, Secret), (host.psk, ConfiguredPsk))
        if settings
        for path in settings.files_in_force()
    }


def _one_of(choices: tuple[object, ...]) -> str:
    return f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}"


def _text_of(path: str) -> str:
    """Read a key's file, without ever waiting on a pipe or a device."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise SecretError(f"key file {path}: it is not a regular file")
        with open(path, "rb", opener=_without_waiting) as file:
            return file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise SecretError(f"key file {path}: {error.strerror}") from None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)
