"""NVMe/TCP PDUs as the specification lays them out, written apart from the RTL's packages."""

import struct

from crc32c import crc32c

CAPSULE_CMD, CAPSULE_RESP, H2C_DATA, C2H_DATA, R2T = 4, 5, 6, 7, 9
LAST, SUCCESS = 4, 8
FABRICS = 0x7F
IN_CAPSULE, TRANSPORT = 0x01, 0x5A


def _digest(data, wanted):
    return struct.pack("<I", crc32c(data)) if wanted else b""


def pdu(kind, psh, data=b"", digests=(False, False), flags=0, alignment=4, **wrong):
    """`wrong` replaces fields of the common header; the header digest stays right."""
    hdgst, ddgst = digests[0], digests[1] and bool(data)
    hlen = 8 + len(psh)
    pad = bytes(-(hlen + 4 * hdgst) % alignment if data else 0)
    pdo = hlen + 4 * hdgst + len(pad)
    common = {
        "pdu_type": kind,
        "pdu_flags": flags | hdgst | ddgst << 1,
        "hlen": hlen,
        "pdo": pdo if data else 0,
        "plen": pdo + len(data) + 4 * ddgst,
    }
    header = struct.pack("<BBBBI", *(common | wrong).values()) + psh
    return header + _digest(header, hdgst) + pad + data + _digest(data, ddgst)


def sqe(cid, length, sgl, offset=0, psdt=1, rest=bytes(24), opcode=1):
    return struct.pack("<BBHI16xQI3xB", opcode, psdt << 6, cid, 1, offset, length, sgl) + rest


def data_header(cid, ttag, offset, length):
    return struct.pack("<HHII4x", cid, ttag, offset, length)


def cqe(cid, status=0, result=0):
    return struct.pack("<QHHHH", result, 3, 1, cid, status << 1)


def read_reply(cid, data, digests, success=False, hpda=0):
    header, flags = data_header(cid, 0, 0, len(data)), LAST | success * SUCCESS
    reply = pdu(C2H_DATA, header, data, digests, flags, alignment=4 * (hpda + 1))
    return reply if success else reply + pdu(CAPSULE_RESP, cqe(cid), digests=digests)
