"""TLS 1.3's records (RFC 8446, 5.1), and the PSK identities of NVMe/TCP."""

import re
from enum import IntEnum
from typing import NamedTuple, Self

HEADER_BYTES = 5
TAG_BYTES, IV_BYTES = 16, 12
MAX_RECORD_BYTES = HEADER_BYTES + (1 << 14) + 1 + TAG_BYTES  # The one is its content's type.
LEGACY_VERSION, VERSION = 0x0303, 0x0304
HELLO_START = b"\x16\x03"  # A handshake record of any version.

_IDENTITY = re.compile(r"NVMe([01])R(0[12]) (\S+) (\S+)(?: (\S+))?")


class ContentType(IntEnum):
    CHANGE_CIPHER_SPEC = 20
    ALERT = 21
    HANDSHAKE = 22
    APPLICATION_DATA = 23


def header(length: int) -> bytes:
    """Return the header of an encrypted record."""
    return bytes([ContentType.APPLICATION_DATA]) + LEGACY_VERSION.to_bytes(2) + length.to_bytes(2)


def length_in(start: bytes) -> int:
    """Return how many bytes follow a record's header."""
    return int.from_bytes(start[3:HEADER_BYTES])


def is_whole_message(start: bytes) -> bool:
    """Say whether a handshake message has ended. Its type and a length of three bytes lead it."""
    return len(start) >= 4 + int.from_bytes(start[1:4])


class PskIdentity(NamedTuple):
    """Which retained key a host offers. Version 1 ends with a digest of it, and version 0 not."""

    hash_id: str
    hostnqn: str
    subnqn: str
    digest: str | None = None

    @classmethod
    def parse(cls, raw: bytes) -> Self | None:
        text = raw.decode(errors="surrogateescape")
        found = _IDENTITY.fullmatch(text) if text.isprintable() else None
        if not found or (found[1] == "1") != bool(found[5]):
            return None
        return cls(found[2], found[3], found[4], found[5])

    def __str__(self) -> str:
        names = f"R{self.hash_id} {self.hostnqn} {self.subnqn}"
        return f"NVMe1{names} {self.digest}" if self.digest else f"NVMe0{names}"
