"""In-band authentication of NVMe 2.0: its two commands, and the messages of DH-HMAC-CHAP."""

from enum import IntEnum

from .struct import Little, sized, u8, u16, u32

SECP_NVME = 0xE9
SPSP = 0x01  # Both SPSP0 and SPSP1.
AUTHREQ_ATR = 1 << 17  # In dword 0 of a Connect response: authenticate this queue.
AUTH_ID_DHCHAP = 0x01
RCODE_FAILURE = 0x01

HASH_IDS = {"sha256": 1, "sha384": 2, "sha512": 3}
DHGROUP_IDS = {
    "null": 0,
    "ffdhe2048": 1,
    "ffdhe3072": 2,
    "ffdhe4096": 3,
    "ffdhe6144": 4,
    "ffdhe8192": 5,
}


class Message(IntEnum):
    """AUTH_TYPE in the low byte and AUTH_ID in the high one."""

    NEGOTIATE = 0x0000
    CHALLENGE = 0x0101
    REPLY = 0x0201
    SUCCESS1 = 0x0301
    SUCCESS2 = 0x0401
    FAILURE2 = 0xF000
    FAILURE1 = 0xF100


class Explanation(IntEnum):
    """RCODEEX of a failure message."""

    AUTHENTICATION_FAILED = 0x01
    PROTOCOL_NOT_USABLE = 0x02
    SECURE_CHANNEL_MISMATCH = 0x03
    HASH_NOT_USABLE = 0x04
    DHGROUP_NOT_USABLE = 0x05
    INCORRECT_PAYLOAD = 0x06
    INCORRECT_MESSAGE = 0x07


@sized(64)
class AuthenticationCommand(Little):
    """`length` is TL of Authentication Send, and AL of Authentication Receive."""

    _fields_ = (
        *(("opc", u8), ("flags", u8), ("cid", u16), ("fctype", u8), ("reserved5", u8 * 19)),
        *(("sgl1", u8 * 16), ("reserved40", u8), ("spsp0", u8), ("spsp1", u8), ("secp", u8)),
        *(("length", u32), ("reserved48", u8 * 16)),
    )


_HEADER = (("message", u16), ("reserved2", u16), ("t_id", u16))


@sized(6)
class Header(Little):
    _fields_ = _HEADER


@sized(8)
class Negotiate(Little):
    """NAPD protocol descriptors follow."""

    _fields_ = (*_HEADER, ("sc_c", u8), ("napd", u8))


@sized(64)
class ProtocolDescriptor(Little):
    _fields_ = (
        *(("auth_id", u8), ("reserved1", u8), ("halen", u8), ("dhlen", u8)),
        *(("hash_ids", u8 * 30), ("dhgroup_ids", u8 * 30)),
    )


@sized(16)
class Challenge(Little):
    """HL bytes of challenge follow, and then the controller's DH value."""

    _fields_ = (
        *(*_HEADER, ("hl", u8), ("reserved7", u8)),
        *(("hash_id", u8), ("dhg_id", u8), ("dhvlen", u16), ("seqnum", u32)),
    )


@sized(16)
class ChallengeReply(Little):
    """HL bytes of response follow, HL of the host's own challenge, and then its DH value."""

    _fields_ = (
        *(*_HEADER, ("hl", u8), ("reserved7", u8)),
        *(("cvalid", u8), ("reserved9", u8), ("dhvlen", u16), ("seqnum", u32)),
    )


@sized(16)
class Success1(Little):
    """With RVALID, HL bytes of response follow."""

    _fields_ = (*_HEADER, ("hl", u8), ("reserved7", u8), ("rvalid", u8), ("reserved9", u8 * 7))


@sized(8)
class Failure(Little):
    _fields_ = (*_HEADER, ("rcode", u8), ("rcodeex", u8))
