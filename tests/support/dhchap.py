"""The host's side of DH-HMAC-CHAP, which shares no code with the daemon's."""

import base64
import binascii
import hashlib
import hmac
import struct
from random import Random

from scapy.layers.tls.crypto import groups

from . import nvme

HASHES = {1: "sha256", 2: "sha384", 3: "sha512"}
GROUPS = {0: "null", 1: "ffdhe2048", 2: "ffdhe3072", 3: "ffdhe4096", 4: "ffdhe6144", 5: "ffdhe8192"}
ATR = 1 << 17
FAILED, NO_PROTOCOL, NO_CONCATENATION, NO_HASH, NO_GROUP, BAD_PAYLOAD, BAD_MESSAGE = range(1, 8)
SECURITY_PROTOCOL = 0xE9_01_01_00

_random = Random(1)


class RefusedError(Exception):
    """The bridge sent AUTH_Failure1."""

    def __init__(self, explanation):
        super().__init__(f"explanation {explanation}")
        self.explanation = explanation


def key(seed, transform=0, length=32):
    """Return a secret as nvme-cli prints one."""
    raw = Random(seed).randbytes(length)
    encoded = base64.b64encode(raw + struct.pack("<I", binascii.crc32(raw))).decode()
    return f"DHHC-1:{transform:02}:{encoded}:"


def key_file(path, secret):
    path.write_text(secret + "\n")
    path.chmod(0o600)
    return str(path)


def send(message):
    return nvme.Request(
        nvme.FABRICS, nvme.AUTHENTICATION_SEND, (SECURITY_PROTOCOL, len(message)), message
    )


def receive(length=1280):
    return nvme.Request(
        nvme.FABRICS, nvme.AUTHENTICATION_RECEIVE, (SECURITY_PROTOCOL, length), length=length
    )


class Handshake:
    """One transaction, on anything that has `ok`. With `ctrl_key`, it is mutual."""

    def __init__(self, queue, subnqn, hostnqn, key, ctrl_key=None):
        self.queue, self.subnqn, self.hostnqn = queue, subnqn, hostnqn
        self.key, self.ctrl_key = key, ctrl_key
        self.tid = _random.getrandbits(16)

    def run(self, **offer):
        """Return the hash and the group that the bridge chose."""
        self.send(self.negotiate(**offer))
        self.send(self.reply())
        self.finish()
        return self.hash, self.group

    def send(self, message):
        self.queue.ok(send(message))

    def receive(self, kind):
        data = self.queue.ok(receive()).data
        if data[:2] == b"\x00\xf1":
            assert data[6] == 1
            raise RefusedError(data[7])
        assert struct.unpack_from("<BB2xH", data) == (1, kind, self.tid)
        return data

    def negotiate(self, hashes=HASHES, groups=GROUPS, sc_c=0, protocol=1):
        lists = (len(hashes), len(groups), bytes(list(hashes)), bytes(list(groups)))
        return struct.pack("<4xHBBBxBB30s30s", self.tid, sc_c, 1, protocol, *lists)

    def reply(self, exponent=None):
        """Fetch the challenge, and return the answer to it."""
        data = self.receive(1)
        length, hash_id, group_id, dhvlen, self.s1 = struct.unpack_from("<6xBxBBHI", data)
        self.hash, self.group = HASHES[hash_id], GROUPS[group_id]
        assert length == hashlib.new(self.hash).digest_size
        assert self.s1
        self.c1, self.theirs = data[16 : 16 + length], data[16 + length :][:dhvlen]
        self.session_key, public = None, b""
        if group_id:
            prime = getattr(groups, self.group).m
            assert dhvlen * 8 == prime.bit_length()
            exponent = _random.getrandbits(64) if exponent is None else exponent
            public = pow(2, exponent, prime).to_bytes(dhvlen)
            shared = pow(int.from_bytes(self.theirs), exponent, prime).to_bytes(dhvlen)
            self.session_key = hashlib.new(self.hash, shared).digest()
        mutual = self.ctrl_key is not None
        self.c2, self.s2 = _random.randbytes(length) if mutual else bytes(length), 77
        r1 = self._mac(self.key, self.c1, self.s1, "HostHost", self.hostnqn, self.subnqn)
        head = struct.pack("<BB2xHBxBxHI", 1, 2, self.tid, length, mutual, len(public), self.s2)
        return head + r1 + self.c2 + public

    def check_success(self):
        """Fetch the verdict, and say whether the bridge has proved what it had to."""
        data = self.receive(3)
        assert (data[6], data[8]) == (len(self.c1), self.ctrl_key is not None)
        return self.ctrl_key is None or data[16:].startswith(
            self._mac(self.ctrl_key, self.c2, self.s2, "Controller", self.subnqn, self.hostnqn)
        )

    def finish(self):
        assert self.check_success()
        if self.ctrl_key:
            self.send(self.success2())

    def success2(self):
        return struct.pack("<BB2xH10x", 1, 4, self.tid)

    def failure2(self):
        return struct.pack("<BB2xHBB", 0, 0xF0, self.tid, 1, FAILED)

    def _mac(self, secret, challenge, seqnum, role, own, other):
        _, transform, encoded, _ = secret.split(":")
        key = base64.b64decode(encoded)[:-4]
        if int(transform):
            key = hmac.new(key, f"{own}NVMe-over-Fabrics".encode(), HASHES[int(transform)]).digest()
        if self.session_key:
            challenge = hmac.new(self.session_key, challenge, self.hash).digest()
        text = struct.pack("<IHx", seqnum, self.tid) + f"{role}{own}\0{other}".encode()
        return hmac.new(key, challenge + text, self.hash).digest()
