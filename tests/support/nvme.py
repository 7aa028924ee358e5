"""NVMe commands and status codes, written from the specifications for the tests."""

import struct
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

DISCOVERY = "nqn.2014-08.org.nvmexpress.discovery"
HOST = "nqn.2025-01.org.example:host"

FLUSH, WRITE, READ, COMPARE, WRITE_ZEROES, DSM = 0x00, 0x01, 0x02, 0x05, 0x08, 0x09
REGISTER, REPORT, ACQUIRE, RELEASE = 0x0D, 0x0E, 0x11, 0x15
GET_LOG, IDENTIFY, ABORT, SET_FEATURES, GET_FEATURES = 0x02, 0x06, 0x08, 0x09, 0x0A
ASYNC_EVENT, KEEP_ALIVE, FABRICS = 0x0C, 0x18, 0x7F
AUTHENTICATION_SEND, AUTHENTICATION_RECEIVE = 0x05, 0x06  # Types of Fabrics commands.
CAP, VS, CC, CSTS = 0x00, 0x08, 0x14, 0x1C
CC_ENABLE, CC_SHUTDOWN = 0x460001, 0x464001

# Status code type and status code.
SUCCESS, INVALID_OPCODE, INVALID_FIELD, INTERNAL_ERROR = 0x000, 0x001, 0x002, 0x006
INVALID_NAMESPACE, SEQUENCE_ERROR, SGL_LENGTH_INVALID = 0x00B, 0x00C, 0x00F
WRITE_PROTECTED, TRANSIENT_TRANSPORT_ERROR, LBA_OUT_OF_RANGE = 0x020, 0x022, 0x080
EVENT_LIMIT, INVALID_LOG_PAGE, COMPARE_FAILURE = 0x105, 0x109, 0x285
FEATURE_NOT_SAVEABLE, FEATURE_NOT_CHANGEABLE = 0x10D, 0x10E
CONNECT_FORMAT, CONNECT_BUSY, CONNECT_PARAMETERS, CONNECT_HOST = 0x180, 0x181, 0x182, 0x184
AUTHENTICATION_REQUIRED = 0x191
ABORT_REQUESTED, FAILED_FUSED, MISSING_FUSED, RESERVATION_CONFLICT = 0x007, 0x009, 0x00A, 0x083
WRITE_FAULT, ANA_PERSISTENT_LOSS, ANA_INACCESSIBLE = 0x280, 0x301, 0x302
DO_NOT_RETRY = 0x4000
ALL_NAMESPACES = 0xFFFF_FFFF

SGL_IN_CAPSULE, SGL_TRANSPORT = 0x01, 0x5A
TRANSPORTS = {1: "rdma", 3: "tcp"}  # By TRTYPE.


class Request(NamedTuple):
    opcode: int
    nsid: int = 0  # Or the Fabrics command type.
    dwords: tuple = ()  # From dword 10.
    data: bytes = b""  # To the controller.
    length: int = 0  # From the controller.
    fuse: int = 0

    def sqe(self, cid, in_capsule=False, sgl=None):
        kind = SGL_IN_CAPSULE if in_capsule else SGL_TRANSPORT
        sgl = sgl or struct.pack("<8xI3xB", len(self.data) or self.length, kind)
        dwords = (*self.dwords, *[0] * (6 - len(self.dwords)))
        flags = 0x40 | self.fuse
        return struct.pack("<BBHI16x16s6I", self.opcode, flags, cid, self.nsid, sgl, *dwords)


class Completion(NamedTuple):
    status: int
    result: int = 0
    data: bytes = b""
    sqhd: int | None = None


def host_id(hostnqn):
    """Return the Host ID with which the tests' hosts connect. An empty NQN has zeros."""
    return uuid5(NAMESPACE_URL, hostnqn).bytes if hostnqn else bytes(16)


def connect(subnqn, hostnqn=HOST, *, qid=0, cntlid=0xFFFF, size=32, kato=0, cattr=0, recfmt=0):
    data = struct.pack(
        "<16sH238x256s256s256x", host_id(hostnqn), cntlid, subnqn.encode(), hostnqn.encode()
    )
    return Request(FABRICS, 0x01, (qid << 16 | recfmt, cattr << 16 | size - 1, kato), data)


def property_get(offset):
    return Request(FABRICS, 0x04, (offset == CAP, offset))


def property_set(offset, value):
    return Request(FABRICS, 0x00, (0, offset, value))


def identify(cns, nsid=0):
    return Request(IDENTIFY, nsid, (cns,), length=4096)


def get_log(lid, length, offset=0, nsid=0, *, lsp=0, rae=False):
    dword = (length // 4 - 1) << 16 | rae << 15 | lsp << 8 | lid
    return Request(GET_LOG, nsid, (dword, 0, offset), length=length)


def set_feature(fid, value, nsid=0):
    return Request(SET_FEATURES, nsid, (fid, value))


def get_feature(fid, dword11=0, nsid=0, length=0):
    return Request(GET_FEATURES, nsid, (fid, dword11), length=length)


def set_queue_count(count):
    return set_feature(0x07, (count - 1) * 0x10001)


def block_command(opcode, lba, blocks, nsid=1, **transfer):
    return Request(opcode, nsid, (lba & 0xFFFFFFFF, lba >> 32, blocks - 1), **transfer)


def read(lba, length, nsid=1, block=512):
    return block_command(READ, lba, length // block, nsid, length=length)


def write(lba, data, nsid=1, block=512):
    return block_command(WRITE, lba, len(data) // block, nsid, data=data)


def discard(*ranges, nsid=1):
    """Each range is a first block and a count."""
    data = b"".join(struct.pack("<IIQ", 0, blocks, lba) for lba, blocks in ranges)
    return Request(DSM, nsid, (len(ranges) - 1, 0x4), data)


def compare_and_write(lba, old, new, nsid=1):
    """Return the two halves for one block."""
    halves = (COMPARE, old, 1), (WRITE, new, 2)
    return [block_command(opc, lba, 1, nsid, data=data, fuse=fuse) for opc, data, fuse in halves]


def register(new, current=0, action=0, *, ignore=False, persist=0, nsid=1):
    dword = action | ignore << 3 | persist << 30
    return Request(REGISTER, nsid, (dword,), struct.pack("<QQ", current, new))


def acquire(key, kind, action=0, preempted=0, nsid=1):
    return Request(ACQUIRE, nsid, (action | kind << 8,), struct.pack("<QQ", key, preempted))


def release(key, kind, action=0, nsid=1):
    return Request(RELEASE, nsid, (action | kind << 8,), struct.pack("<Q", key))


def report(length=4096, nsid=1):
    return Request(REPORT, nsid, (length // 4 - 1, 1), length=length)


def reservation(data):
    """Return a report's generation, type, persistence, and each Host ID's key and RCSTS."""
    generation, kind, count, persists = struct.unpack_from("<IBH2xB", data)
    entries = struct.iter_unpack("<2xB5xQ16s32x", data[64:][: 64 * count])
    return generation, kind, persists, {host: (key, holds) for holds, key, host in entries}


def namespace_ids(data):
    return [nsid for (nsid,) in struct.iter_unpack("<I", data) if nsid]


def ana_log(log):
    """Return its change count, and each group's state, change count and NSIDs."""
    changes, count = struct.unpack_from("<QH", log)
    groups, at = {}, 16
    for _ in range(count):
        group, members, own_changes, state = struct.unpack_from("<IIQB", log, at)
        groups[group] = state, own_changes, list(struct.unpack_from(f"<{members}I", log, at + 32))
        at += 32 + 4 * members
    return changes, groups


def discovery_entries(log):
    """Return each entry's transport, subsystem, address and service."""
    (count,) = struct.unpack_from("<8xQ", log)
    entries = struct.iter_unpack("<B31x32s192x256s256s256x", log[1024:][: 1024 * count])
    return [
        (TRANSPORTS[trtype], *(text.strip(b" \0").decode() for text in (subnqn, traddr, trsvcid)))
        for trtype, trsvcid, subnqn, traddr in entries
    ]
