"""What the NVMe specification and the register descriptions say becomes of an I/O command."""

import struct
from dataclasses import dataclass, field

FLUSH, WRITE, READ, COMPARE, WRITE_ZEROES, DSM = 0x00, 0x01, 0x02, 0x05, 0x08, 0x09
IDENTIFY, SET_FEATURES, ASYNC_EVENT, KEEP_ALIVE, FABRICS = 0x06, 0x09, 0x0C, 0x18, 0x7F
RESERVATIONS = 0x0D, 0x0E, 0x11, 0x15
FIRST, SECOND = 1, 2
ALL_NAMESPACES = 0xFFFF_FFFF

DNR = 0x4000
SUCCESS = 0
INVALID_OPCODE = DNR | 0x01
INVALID_FIELD = DNR | 0x02
ABORT_REQUESTED = 0x07
FAILED_FUSED = 0x09
MISSING_FUSED = DNR | 0x0A
INVALID_NAMESPACE = DNR | 0x0B
SGL_LENGTH_INVALID = DNR | 0x0F
SGL_TYPE_INVALID = DNR | 0x11
ATOMIC_WRITE_UNIT_EXCEEDED = DNR | 0x14
WRITE_PROTECTED = DNR | 0x20
TRANSIENT_TRANSPORT_ERROR = 0x22
LBA_OUT_OF_RANGE = DNR | 0x80
NAMESPACE_NOT_READY = 0x82
RESERVATION_CONFLICT = DNR | 0x83
COMPARE_FAILURE = DNR | 0x285

# For each access: the status of a Read or Compare, of a Flush, and of all others.
DENIALS = {
    "NONE": (INVALID_NAMESPACE,) * 3,
    "ALL": (SUCCESS,) * 3,
    "READ_ONLY": (SUCCESS, SUCCESS, WRITE_PROTECTED),
    "WRITES_RESERVED": (SUCCESS, RESERVATION_CONFLICT, RESERVATION_CONFLICT),
    "RESERVED": (RESERVATION_CONFLICT,) * 3,
    "PERSISTENT_LOSS": (0x301,) * 3,
    "INACCESSIBLE": (0x302,) * 3,
    "TRANSITION": (0x303,) * 3,
}

DSM_RANGE = struct.Struct("<IIQ")  # Context attributes, length, starting LBA.


@dataclass
class Namespace:
    ssd: int | None  # None is the null device.
    offset: int = 0
    size: int = 1 << 24
    block: int = 512
    max_pages: int = 32
    optional: tuple = (COMPARE, WRITE_ZEROES, DSM)
    enabled: bool = True
    fused: bool = False


@dataclass
class Mapping:
    ns: int
    access: str = "ALL"
    visible: bool = True


@dataclass
class Command:
    conn: int
    opc: int
    nsid: int = 1
    slba: int = 0
    blocks: int = 1
    length: int = 0
    data: bytes | None = None  # From the host. If None, a few rows of each page are made up.
    in_capsule: bool = False
    flags: int = 0  # The upper half of dword 12.
    fuse: int = 0
    transport_status: int = 0
    fetch_result: int = 0
    discard: bool = False
    dwords: dict = field(default_factory=dict)  # Override members of the SQE.


def discard_ranges(conn, nsid, ranges, length=None, **more):
    """Return a Dataset Management command for (first block, blocks) pairs."""
    data = b"".join(DSM_RANGE.pack(0xA5A5A5A5, blocks, slba) for slba, blocks in ranges)
    length = len(data) if length is None else length
    dwords = {"cdw10": len(ranges) - 1, "cdw11": 0b111}
    return Command(conn, DSM, nsid, length=length, data=data, dwords=dwords, **more)


def is_for_the_daemon(command):
    flushes_all = (command.opc, command.nsid) == (FLUSH, ALL_NAMESPACES)
    is_rare = not command.fuse and (flushes_all or command.opc in RESERVATIONS)
    return is_rare or command.opc == FABRICS


def denial(access, opc):
    return DENIALS[access][0 if opc in (READ, COMPARE) else 1 if opc == FLUSH else 2]


def _refusal(command, mapping, ns):
    opc = command.opc
    if command.transport_status:
        return command.transport_status
    if opc not in (FLUSH, WRITE, READ, COMPARE, WRITE_ZEROES, DSM):
        return INVALID_OPCODE
    if mapping is None or not ns.enabled:
        return INVALID_NAMESPACE
    if status := denial(mapping.access, opc):
        return status
    if opc in (WRITE_ZEROES, DSM) and opc not in ns.optional:
        return INVALID_OPCODE
    if command.fuse and not ns.fused:
        return INVALID_FIELD
    if opc == COMPARE and not command.fuse and (ns.ssd is None or opc not in ns.optional):
        return INVALID_OPCODE

    if opc == DSM:
        fits = len(command.data) <= command.length <= 4096 and command.length % 4 == 0
        return SUCCESS if fits else SGL_LENGTH_INVALID
    length = command.blocks * ns.block if opc in (READ, WRITE, COMPARE) else 0
    if length > ns.max_pages * 4096:
        return INVALID_FIELD
    if length != command.length:
        return SGL_LENGTH_INVALID
    if opc == READ and command.in_capsule:
        return SGL_TYPE_INVALID
    if opc != FLUSH and command.slba + command.blocks > ns.size:
        return LBA_OUT_OF_RANGE
    return SUCCESS


def expect(command, mapping, ns):
    """Return the status, what the SSD is asked (or None) and any ranges that it then reads."""
    if status := _refusal(command, mapping, ns):
        return status, None, None
    if command.fetch_result and command.opc & 1 and not command.in_capsule:
        return TRANSIENT_TRANSPORT_ERROR, None, None

    asked = dict.fromkeys(("slba", "nlb", "fua", "lr", "deac", "length"), 0)
    asked |= {"ssd": ns.ssd, "opc": command.opc}
    moved = None
    if command.opc == DSM:
        ranges = list(DSM_RANGE.iter_unpack(command.data))
        if any(slba + blocks > ns.size for _, blocks, slba in ranges):
            return LBA_OUT_OF_RANGE, None, None
        moved = b"".join(DSM_RANGE.pack(0, blocks, slba + ns.offset) for _, blocks, slba in ranges)
        asked |= {"nlb": len(ranges) - 1, "deac": 1, "length": len(moved)}
    elif command.opc != FLUSH:
        asked |= {
            "slba": command.slba + ns.offset,
            "nlb": command.blocks - 1,
            "lr": command.flags >> 15 & 1,
            "fua": command.flags >> 14 & 1,
            "deac": command.flags >> 9 & 1 if command.opc == WRITE_ZEROES else 0,
            "length": command.length,
        }
    return SUCCESS, None if ns.ssd is None else asked, moved
