"""From a configured key to TLS's pre-shared key, and from a traffic secret to records."""

import base64
import hmac
from collections.abc import Callable
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import ciphers, hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF, HKDFExpand

from ..config.fields import Cipher
from ..config.keys import ConfiguredPsk
from ..wire import tls
from ..wire.tls import ContentType, PskIdentity
from .tls_engine import TrafficKey

MAX_CONTEXT_BYTES = 255


class Suite(NamedTuple):
    name: Cipher
    code: int
    hash: hashes.HashAlgorithm
    key_bytes: int


# By the hash that an identity names.
SUITES = {
    "01": Suite("TLS_AES_128_GCM_SHA256", 0x1301, hashes.SHA256(), 16),
    "02": Suite("TLS_AES_256_GCM_SHA384", 0x1302, hashes.SHA384(), 32),
}

Label = Callable[[int, bytes, bytes], bytes]


def rfc_label(length: int, label: bytes, context: bytes) -> bytes:
    """RFC 8446's HkdfLabel, as SPDK and libnvme from 1.16 write it."""
    parts = (b"tls13 " + label, context)
    return length.to_bytes(2) + b"".join(bytes([len(each)]) + each for each in parts)


def old_label(length: int, label: bytes, context: bytes) -> bytes:
    """What libnvme up to 1.15 writes in its place, on a little-endian host."""
    return length.to_bytes(2, "little") + b"tls13 " + label + context


def candidates(configured: ConfiguredPsk, identity: PskIdentity) -> list[bytes]:
    """Return each pre-shared key that a host with this identity may have made of its key."""
    made = (derive(configured, identity, label) for label in (rfc_label, old_label))
    return [each for each in made if each]


def derive(configured: ConfiguredPsk, identity: PskIdentity, label: Label) -> bytes | None:
    """Return the pre-shared key, unless the identity is not one of this key."""
    algorithm = SUITES[identity.hash_id].hash
    length = algorithm.digest_size

    def expand(key: bytes, name: bytes, context: bytes) -> bytes | None:
        if label is rfc_label and len(context) > MAX_CONTEXT_BYTES:
            return None
        return HKDF(algorithm, length, None, label(length, name, context)).derive(key)

    retained: bytes | None = configured.value
    if configured.transform:
        retained = expand(configured.value, b"HostNQN", identity.hostnqn.encode())
    if not retained or len(configured.value) != length:
        return None
    if identity.digest is None:
        return expand(retained, b"nvme-tls-psk", str(identity).encode())
    names = f"{identity.hostnqn} {identity.subnqn} NVMe-over-Fabrics".encode()
    digest = base64.b64encode(hmac.digest(retained, names, algorithm.name))
    if not hmac.compare_digest(digest, identity.digest.encode()):
        return None
    return expand(retained, b"nvme-tls-psk", f"{identity.hash_id} ".encode() + digest)


class Direction:
    """The records of one direction, from its first until hardware takes over."""

    def __init__(self, suite: Suite, secret: bytes) -> None:
        self._key, self._iv = (
            HKDFExpand(suite.hash, length, rfc_label(length, name, b"")).derive(secret)
            for name, length in ((b"key", suite.key_bytes), (b"iv", tls.IV_BYTES))
        )
        self._count = 0

    def seal(self, data: bytes) -> bytes:
        inner = data + bytes([ContentType.APPLICATION_DATA])
        header = tls.header(len(inner) + tls.TAG_BYTES)
        return header + AESGCM(self._key).encrypt(self._next_nonce(), inner, header)

    def open(self, record: bytes) -> tuple[int, bytes] | None:
        """Return a record's type and content, unless its tag is wrong."""
        header, body = record[: tls.HEADER_BYTES], record[tls.HEADER_BYTES :]
        try:
            inner = AESGCM(self._key).decrypt(self._next_nonce(), body, header).rstrip(b"\0")
        except InvalidTag:
            return None
        return inner[-1] if inner else 0, inner[:-1]

    def for_hardware(self) -> TrafficKey:
        block = ciphers.Cipher(ciphers.algorithms.AES(self._key), ciphers.modes.ECB()).encryptor()
        return TrafficKey(self._key, self._iv, block.update(bytes(tls.TAG_BYTES)), self._count)

    def _next_nonce(self) -> bytes:
        nonce = int.from_bytes(self._iv) ^ self._count
        self._count += 1
        return nonce.to_bytes(tls.IV_BYTES)
