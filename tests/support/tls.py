"""An NVMe/TCP host's TLS, which shares no code with the daemon.

OpenSSL makes the handshake and opens the bridge's records. The host's own records are sealed here,
so that they can be cut, padded and spoiled.
"""

import base64
import hmac
import zlib
from contextlib import suppress
from functools import partial
from random import Random

from cryptography.hazmat.bindings.openssl.binding import Binding
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from OpenSSL import SSL

from . import host, nvme
from .network import TcpConnection

ffi, lib = Binding.ffi, Binding.lib
ALERT, HANDSHAKE, DATA = 21, 22, 23
MAX_RECORD = 16384
AES_128, AES_256 = "TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"
# By the length of the key: the hash, the suite, its code and the length of its keys.
SUITES = {32: ("sha256", AES_128, b"\x13\x01", 16), 48: ("sha384", AES_256, b"\x13\x02", 32)}


def key(seed, length=32, transform=True):
    """Return what `nvme gen-tls-key` would print."""
    value = Random(seed).randbytes(length)
    encoded = base64.b64encode(value + zlib.crc32(value).to_bytes(4, "little")).decode()
    return f"NVMeTLSkey-1:0{(length // 16 - 1) * transform}:{encoded}:"


def key_file(folder, text, name="host.psk"):
    path = folder / name
    path.touch(mode=0o600)
    path.write_text(f"{text}\n")
    return str(path)


def _expand(secret, label, context, length, compat=False):
    label = b"tls13 " + label
    info = bytes([0, length, len(label), *label, len(context) % 256, *context])
    info = bytes([length, 0, *label, *context]) if compat else info
    return hmac.digest(secret, info + b"\1", SUITES[len(secret)][0])[:length]


def credentials(text, subnqn, hostnqn=nvme.HOST, version=1, compat=False):
    """Return the identity and the pre-shared key. `compat` is libnvme up to 1.15."""
    _, transform, encoded, _ = text.split(":")
    retained = base64.b64decode(encoded)[:-4]
    name, number = SUITES[len(retained)][0], f"0{len(retained) // 16 - 1}"

    def derived(secret, label, context):
        return _expand(hmac.digest(b"", secret, name), label, context.encode(), len(secret), compat)

    if transform != "00":
        retained = derived(retained, b"HostNQN", hostnqn)
    context = identity = f"NVMe{version}R{number} {hostnqn} {subnqn}"
    if version:
        mac = hmac.digest(retained, f"{hostnqn} {subnqn} NVMe-over-Fabrics".encode(), name)
        digest = base64.b64encode(mac).decode()
        identity, context = f"{identity} {digest}", f"{number} {digest}"
    return identity.encode(), derived(retained, b"nvme-tls-psk", context)


class Client:
    """OpenSSL's client, in memory. It offers a share of the first of `groups` only."""

    def __init__(self, identity, psk, groups=b"X25519"):
        self.secrets, self._psk = {}, psk
        self._identity = ffi.new("unsigned char[]", identity), len(identity)
        self._callback = ffi.callback(
            "int (*)(SSL *, const EVP_MD *, const unsigned char **, size_t *, SSL_SESSION **)",
            self._use_session,
        )
        context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        context.set_min_proto_version(SSL.TLS1_3_VERSION)
        context.set_keylog_callback(lambda _, line: self.secrets.update([line.split()[::2]]))
        assert lib.SSL_CTX_set1_curves_list(context._context, groups)
        lib.SSL_CTX_set_psk_use_session_callback(context._context, self._callback)
        self.ssl = SSL.Connection(context)
        self.ssl.set_connect_state()
        self.is_done = False

    def _use_session(self, ssl, _, identity, length, result):
        result[0] = session = lib.Cryptography_SSL_SESSION_new()
        lib.SSL_SESSION_set1_master_key(session, self._psk, len(self._psk))
        lib.SSL_SESSION_set_cipher(session, lib.SSL_CIPHER_find(ssl, SUITES[len(self._psk)][2]))
        lib.SSL_SESSION_set_protocol_version(session, 0x0304)
        identity[0], length[0] = self._identity
        return 1

    def step(self, received=b""):
        """Return what to send next in the handshake."""
        if received:
            self.ssl.bio_write(received)
        with suppress(SSL.WantReadError):
            self.ssl.do_handshake()
            self.is_done = True
        with suppress(SSL.WantReadError):
            return self.ssl.bio_read(1 << 16)
        return b""

    def traffic_key(self, side):
        """Return the key and the IV of the CLIENT or the SERVER."""
        secret = bytes.fromhex(self.secrets[side + b"_TRAFFIC_SECRET_0"].decode())
        return _expand(secret, b"key", b"", SUITES[len(secret)][3]), _expand(secret, b"iv", b"", 12)


class Stream:
    """Stands in for a TcpConnection. `cut` and `pad` give the sizes of each next record."""

    def __init__(self, nic, identity, psk, *, cut=None, pad=None, groups=b"X25519", **tcp):
        self.raw, self.client = TcpConnection(nic, **tcp), Client(identity, psk, groups)
        self.cut, self.pad = cut or (lambda: MAX_RECORD), pad or (lambda: 0)
        self.records_sent = 0
        self._plain = b""
        self.raw.send(self.client.step())
        while not self.client.is_done:
            self.raw.send(self.client.step(self.read_record()))
        self._key, self._iv = self.client.traffic_key(b"CLIENT")

    def seal(self, data, kind=DATA, padding=0):
        inner = data + bytes([kind]) + bytes(padding)
        header = bytes([DATA, 3, 3]) + (len(inner) + 16).to_bytes(2, "big")
        nonce = (int.from_bytes(self._iv, "big") ^ self.records_sent).to_bytes(12, "big")
        self.records_sent += 1
        return header + AESGCM(self._key).encrypt(nonce, inner, header)

    def records(self, data):
        sealed = []
        while data:
            size = min(self.cut(), len(data))
            sealed.append(self.seal(data[:size], padding=min(self.pad(), MAX_RECORD - size)))
            data = data[size:]
        return b"".join(sealed)

    def send(self, data):
        self.raw.send(self.records(data))

    def read_record(self):
        header = self.raw.read(5)
        return header + self.raw.read(int.from_bytes(header[3:], "big"))

    def read(self, length):
        """A record without data, such as a ticket, fails the test."""
        while len(self._plain) < length:
            self.client.ssl.bio_write(self.read_record())
            self._plain += self.client.ssl.recv(MAX_RECORD)
        data, self._plain = self._plain[:length], self._plain[length:]
        return data

    def close(self):
        self.raw.send(self.seal(b"\x01\x00", ALERT))
        self.raw.close()


def stream(text, subnqn, hostnqn=nvme.HOST, version=1, compat=False, **options):
    """Return the `stream` option of a host's Queue or Controller."""
    identity, psk = credentials(text, subnqn, hostnqn, version, compat)
    return partial(Stream, identity=identity, psk=psk, **options)


def controller(nic, text, subnqn, hostnqn=nvme.HOST, tls=None, **options):
    """`tls` has the options of `stream`, and the rest are a Controller's."""
    secure = stream(text, subnqn, hostnqn, **tls or {})
    return host.Controller(nic, subnqn, hostnqn, stream=secure, **options)
