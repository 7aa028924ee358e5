"""The server's side of a TLS 1.3 handshake with a pre-shared key, by OpenSSL, in memory.

pyOpenSSL has no API for such keys, so this module alone uses the binding beneath it.
"""

from contextlib import suppress
from functools import cache
from typing import Any

from cryptography.hazmat.bindings.openssl.binding import Binding
from OpenSSL import SSL

from ..wire import tls
from .tls_keys import SUITES, Direction, Suite

# Larger groups would let a replayed ClientHello hold the daemon up for too long.
GROUPS = b"X25519:P-256:P-384:P-521:X448:ffdhe2048:ffdhe3072:ffdhe4096"
MAX_FLIGHT_BYTES = 1 << 16

_ffi: Any = Binding.ffi
_lib: Any = Binding.lib


class HandshakeError(Exception):
    """The message is OpenSSL's reason. `alert` is what the host should be sent."""

    def __init__(self, reason: str, alert: bytes) -> None:
        super().__init__(reason)
        self.alert = alert


class Handshake:
    """Without a suite and a key it cannot succeed, but learns which `identities` are offered."""

    def __init__(self, suite: Suite | None = None, identity: bytes = b"", psk: bytes = b"") -> None:
        self.identities: list[bytes] = []
        self.is_done = False
        self._suite, self._identity, self._psk = suite, identity, psk
        self._secrets: dict[bytes, bytes] = {}
        names = [suite.name] if suite else [each.name for each in SUITES.values()]
        self._connection = SSL.Connection(_context(":".join(names)))
        self._connection.set_accept_state()

    def take(self, records: bytes) -> bytes:
        """Return the answer to whole records. None may follow the host's Finished."""
        self._connection.bio_write(records)
        _running.append(self)
        try:
            self._connection.do_handshake()
        except SSL.WantReadError:
            return self._output()
        except SSL.Error as error:
            causes = error.args[0] if error.args and isinstance(error.args[0], list) else ()
            reason = causes[0][-1] if causes else "the host closed"
            raise HandshakeError(reason, self._output()) from None
        finally:
            _running.pop()
        self.is_done = True
        return b""  # What OpenSSL has now is a ticket, with which Linux fails to connect.

    def directions(self) -> tuple[Direction, Direction]:
        """Return what seals, and what opens, from the first record after the handshake."""
        assert self._suite and self.is_done
        sealing, opening = (
            Direction(self._suite, self._secrets[side + b"_TRAFFIC_SECRET_0"])
            for side in (b"SERVER", b"CLIENT")
        )
        return sealing, opening

    def _output(self) -> bytes:
        with suppress(SSL.WantReadError):
            return self._connection.bio_read(MAX_FLIGHT_BYTES)
        return b""

    def _session_for(self, ssl: Any, identity: bytes) -> Any:
        """OpenSSL frees the session."""
        self.identities.append(identity)
        if not self._suite or identity != self._identity:
            return _ffi.NULL
        session = _lib.Cryptography_SSL_SESSION_new()
        _lib.SSL_SESSION_set1_master_key(session, self._psk, len(self._psk))
        cipher = _lib.SSL_CIPHER_find(ssl, self._suite.code.to_bytes(2))
        _lib.SSL_SESSION_set_cipher(session, cipher)
        _lib.SSL_SESSION_set_protocol_version(session, tls.VERSION)
        return session


# The one for which OpenSSL calls back. Its app_data would make a cycle, and so keep keys alive.
_running: list[Handshake] = []


def _find_session(ssl: Any, identity: Any, length: int, session: Any) -> int:
    session[0] = _running[-1]._session_for(ssl, bytes(_ffi.buffer(identity, length)))
    return 1


def _note_secret(_: SSL.Connection, line: bytes) -> None:
    name, _random, secret = line.split()
    _running[-1]._secrets[name] = bytes.fromhex(secret.decode())


_FIND_SESSION = _ffi.callback(
    "int (*)(SSL *, const unsigned char *, size_t, SSL_SESSION **)", _find_session
)


@cache
def _context(suites: str) -> SSL.Context:
    """It has no certificate, so no handshake succeeds without a pre-shared key."""
    context = SSL.Context(SSL.TLS_SERVER_METHOD)
    context.set_min_proto_version(SSL.TLS1_3_VERSION)
    context.set_tls13_ciphersuites(suites.encode())
    context.set_session_cache_mode(SSL.SESS_CACHE_OFF)
    context.set_options(SSL.OP_NO_TICKET)
    context.set_keylog_callback(_note_secret)
    if not _lib.SSL_CTX_set1_curves_list(context._context, GROUPS):
        raise RuntimeError("OpenSSL lacks a key exchange group")
    _lib.SSL_CTX_set_psk_find_session_callback(context._context, _FIND_SESSION)
    return context
