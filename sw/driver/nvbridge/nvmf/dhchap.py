"""The controller's side of one DH-HMAC-CHAP transaction. It knows no queue and no command."""

import hashlib
import hmac
import secrets
from collections.abc import Iterable, Mapping

from ..base.scheduler import Task
from ..config import keys
from ..config.credentials import Dhchap, KeyFiles
from ..wire import nvme_auth as wire
from ..wire.nvme_auth import Explanation, Message, ProtocolDescriptor
from ..wire.struct import TruncatedError
from .controller import Identity
from .key_exchange import Exchange

HOST_LABEL, CONTROLLER_LABEL = b"HostHost", b"Controller"
NO_SECURE_CHANNEL = 0  # SC_C.


class _RefusedError(Exception):
    def __init__(self, explanation: Explanation, cause: str) -> None:
        super().__init__(cause)
        self.explanation = explanation


class Transaction:
    """The host's messages go to `take`, and it collects ours from `outgoing`."""

    def __init__(self, who: Identity, settings: Dhchap, seqnum: int) -> None:
        self.outgoing = b""
        self.failure: str | None = None  # For the log. Nothing undoes it.
        self.terms = ""  # For the log.
        self.settings = settings  # They may change until the host's reply is checked.
        # The host has proved itself during a change of both keys, and rejected our proof.
        self.is_half_rotated = False
        self._who = who
        self._seqnum = seqnum
        self._expected: Message | None = Message.NEGOTIATE
        self._t_id = 0
        self._hash = ""
        self._challenge = self._shared = b""
        self._exchange: Exchange | None = None

    @property
    def is_over(self) -> bool:
        return self._expected is None and not self.outgoing

    def take(self, data: bytes) -> Task[None]:
        """Act on a message. This yields only before an exponentiation."""
        if self.failure:
            return
        try:
            yield from self._dispatch(data)
        except _RefusedError as error:
            self._fail(error.explanation, str(error))
        except TruncatedError:
            self._fail(Explanation.INCORRECT_PAYLOAD, "its message is cut short")
        except keys.SecretError as error:
            # The file has gone since the Connect. After AUTH_Failure1, Linux would not try again.
            self.failure, self._expected = str(error), None

    def _dispatch(self, data: bytes) -> Task[None]:
        header = wire.Header.parse(data)
        if self._expected == Message.NEGOTIATE:
            self._t_id = header.t_id
        if header.message == Message.FAILURE2:
            code = wire.Failure.parse(data).rcodeex
            wrong_key = self._expected == Message.SUCCESS2
            what = "the controller's key" if wrong_key else "the transaction"
            self.failure = f"the host rejected {what}, with explanation {code}"
            old = self.settings.old_in_force()
            if wrong_key and old and not self.outgoing:
                self.is_half_rotated = old.ctrl_key_file != self.settings.ctrl_key_file
            self._expected, self.outgoing = None, b""
        elif header.message != self._expected or self.outgoing:
            raise _RefusedError(Explanation.INCORRECT_MESSAGE, "its message is out of sequence")
        elif header.t_id != self._t_id:
            raise _RefusedError(Explanation.INCORRECT_PAYLOAD, "it changed the transaction ID")
        elif header.message == Message.NEGOTIATE:
            yield from self._negotiate(data)
        elif header.message == Message.REPLY:
            yield from self._verify(data)
        else:
            self._expected = None

    def _negotiate(self, data: bytes) -> Task[None]:
        offer, settings = _offer(data), self.settings
        hash_name = _choose(settings.hashes, wire.HASH_IDS, offer.hash_ids[: offer.halen])
        if hash_name is None:
            cause = f"it offers none of {', '.join(settings.hashes)}"
            raise _RefusedError(Explanation.HASH_NOT_USABLE, cause)
        group = _choose(settings.dhgroups, wire.DHGROUP_IDS, offer.dhgroup_ids[: offer.dhlen])
        if group is None:
            cause = f"it offers none of {', '.join(settings.dhgroups)}"
            raise _RefusedError(Explanation.DHGROUP_NOT_USABLE, cause)
        self._hash, self.terms = hash_name, f"{hash_name} and {group}"
        self._challenge = secrets.token_bytes(hashlib.new(hash_name).digest_size)
        public = b""
        if group != "null":
            yield 0
            self._exchange = Exchange(group)
            public = self._exchange.public_value
        challenge = wire.Challenge(
            message=Message.CHALLENGE,
            t_id=self._t_id,
            hl=len(self._challenge),
            hash_id=wire.HASH_IDS[hash_name],
            dhg_id=wire.DHGROUP_IDS[group],
            dhvlen=len(public),
            seqnum=self._seqnum,
        )
        self._expected, self.outgoing = Message.REPLY, bytes(challenge) + self._challenge + public

    def _verify(self, data: bytes) -> Task[None]:
        reply, rest = wire.ChallengeReply.split(data)
        hl, exchange, who = len(self._challenge), self._exchange, self._who
        if reply.hl != hl or len(rest) < 2 * hl + reply.dhvlen or reply.cvalid > 1:
            raise _RefusedError(Explanation.INCORRECT_PAYLOAD, "its reply is malformed")
        response, challenge, public = rest[:hl], rest[hl : 2 * hl], rest[2 * hl :][: reply.dhvlen]
        if not (exchange.accepts(public) if exchange else not public):
            raise _RefusedError(Explanation.INCORRECT_PAYLOAD, "its DH value is not of the group")
        if reply.cvalid and (challenge == self._challenge or not reply.seqnum):
            raise _RefusedError(Explanation.INCORRECT_PAYLOAD, "its challenge is not a fresh one")
        if exchange:
            yield 0
            self._shared = exchange.shared_secret(public)
        files = self._proven_by(response)
        proof = b""
        if reply.cvalid:
            if not (file := files.ctrl_key_file):
                cause = "it asks for the controller's key, and none is set"
                raise _RefusedError(Explanation.AUTHENTICATION_FAILED, cause)
            proof = self._response(
                file, challenge, reply.seqnum, CONTROLLER_LABEL, who.subnqn, who.hostnqn
            )
            self.terms += ", both ways"
        success = wire.Success1(
            message=Message.SUCCESS1, t_id=self._t_id, hl=hl, rvalid=reply.cvalid
        )
        self._expected = Message.SUCCESS2 if proof else None
        self.outgoing = bytes(success) + proof

    def _proven_by(self, response: bytes) -> KeyFiles:
        def fits(files: KeyFiles) -> bool:
            names = HOST_LABEL, self._who.hostnqn, self._who.subnqn
            right = self._response(files.key_file, self._challenge, self._seqnum, *names)
            return hmac.compare_digest(response, right)

        if fits(self.settings):
            return self.settings
        if (old := self.settings.old_in_force()) and fits(old):
            self.terms += ", by its old key"
            return old
        raise _RefusedError(Explanation.AUTHENTICATION_FAILED, "it has the wrong key")

    def _response(
        self, file: str, challenge: bytes, seqnum: int, label: bytes, prover: str, verifier: str
    ) -> bytes:
        if self._exchange:
            session_key = hashlib.new(self._hash, self._shared).digest()
            challenge = hmac.digest(session_key, challenge, self._hash)
        parts = (
            *(challenge, seqnum.to_bytes(4, "little"), self._t_id.to_bytes(2, "little")),
            *(bytes([NO_SECURE_CHANNEL]), label, prover.encode(), b"\0", verifier.encode()),
        )
        return hmac.digest(keys.read(file).key_for(prover), b"".join(parts), self._hash)

    def _fail(self, explanation: Explanation, cause: str) -> None:
        failure = wire.Failure(
            message=Message.FAILURE1, t_id=self._t_id, rcode=wire.RCODE_FAILURE, rcodeex=explanation
        )
        self.failure, self._expected, self.outgoing = cause, None, bytes(failure)


def _offer(data: bytes) -> ProtocolDescriptor:
    """Return what a Negotiate message says of DH-HMAC-CHAP."""
    negotiate, rest = wire.Negotiate.split(data)
    if negotiate.sc_c != NO_SECURE_CHANNEL:
        raise _RefusedError(Explanation.SECURE_CHANNEL_MISMATCH, "it asks for TLS")
    for _ in range(negotiate.napd):
        offer, rest = ProtocolDescriptor.split(rest)
        if offer.auth_id == wire.AUTH_ID_DHCHAP:
            if offer.halen > len(offer.hash_ids) or offer.dhlen > len(offer.dhgroup_ids):
                raise _RefusedError(Explanation.INCORRECT_PAYLOAD, "its offer is malformed")
            return offer
    raise _RefusedError(Explanation.PROTOCOL_NOT_USABLE, "it does not offer DH-HMAC-CHAP")


def _choose(allowed: Iterable[str], ids: Mapping[str, int], offered: list[int]) -> str | None:
    return next((name for name in allowed if ids[name] in offered), None)
