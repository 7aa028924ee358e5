"""The two queue pairs that the daemon runs on an SSD: one for admin commands, and one for I/O.

They share their memory, which is safe as long as they have one command at a time between them.
"""

from collections import Counter
from collections.abc import Callable

from ..wire.nvme import MEMORY_PAGE_BYTES, Cqe, IoOpcode, Sqe
from .enumeration import PcieError
from .port import Port

# An SSD's part of the card's memory; see the register reference.
ADMIN_BYTES, ADMIN_SQ, ADMIN_CQ = 0x4000, 0x1000, 0x2000
ADMIN_ENTRIES = 4
# Behind the submission queue lies a PRP list that names the data page again and again.
# Some SSDs need such a list to start at a multiple of 512 bytes.
PRP_LIST, PRP_BYTES = ADMIN_SQ + 512, 8
LARGEST_REPEAT_BYTES = 128 * MEMORY_PAGE_BYTES


class _Memory:
    """The admin memory of a port's first core. What a lost one reads is no SSD's answer."""

    def __init__(self, port: Port) -> None:
        self._port = port

    def read(self, length: int, offset: int) -> bytes:
        core = self._port.cores[0]
        data = core.registers.ssd.admin.read(length, offset)
        if core.is_lost:
            raise PcieError(f"core {core.number}, which had its admin queue, is lost")
        return data

    def write(self, data: bytes, offset: int) -> None:
        self._port.cores[0].registers.ssd.admin.write(data, offset)


class AdminQueues:
    """`ring` takes a queue's ID, whether its completion doorbell is meant, and the value."""

    def __init__(self, port: Port, ssd: int, ring: Callable[[int, bool, int], None]) -> None:
        self.submitted: Counter[int] = Counter()  # By queue.
        self.pending: int | None = None  # The queue that has a command.
        self._memory, self._base, self._ring = _Memory(port), ssd * ADMIN_BYTES, ring
        self._staged = b""  # What the data page is known to start with.
        self._has_list = False

    def rewind(self) -> None:
        """Start afresh, perhaps in another core's memory."""
        self.submitted.clear()
        self.pending, self._staged, self._has_list = None, b"", False

    def stage(self, data: bytes, page_address: int) -> None:
        """Put data in the page, for the next command to read once or repeatedly."""
        if data != self._staged:
            self._memory.write(data, self._base)
            self._staged = data
        if not self._has_list and len(data) == MEMORY_PAGE_BYTES:
            entries = LARGEST_REPEAT_BYTES // MEMORY_PAGE_BYTES
            entry = page_address.to_bytes(PRP_BYTES, "little")
            self._memory.write(entry * entries, self._base + PRP_LIST)
            self._has_list = True

    def place(self, sqe: Sqe, qid: int) -> None:
        """Put a command in its queue, for `announce` to tell the SSD."""
        if not qid or sqe.opc == IoOpcode.READ:
            self._staged = b""
        lap, sqe.cid = divmod(self.submitted[qid], ADMIN_ENTRIES)
        self._memory.write(bytes(sqe), self._base + ADMIN_SQ + sqe.cid * Sqe.size())
        # The other pair may have left either phase.
        self._memory.write(bytes(Cqe(p=lap % 2)), self._base + ADMIN_CQ + sqe.cid * Cqe.size())
        self.submitted[qid] += 1
        self.pending = qid

    def announce(self) -> None:
        assert self.pending is not None
        self._ring(self.pending, False, self.submitted[self.pending] % ADMIN_ENTRIES)

    def completion(self) -> Cqe | None:
        assert self.pending is not None
        lap, slot = divmod(self.submitted[self.pending] - 1, ADMIN_ENTRIES)
        cqe = Cqe.parse(self._memory.read(Cqe.size(), self._base + ADMIN_CQ + slot * Cqe.size()))
        return cqe if cqe.p != lap % 2 else None

    def release(self, qid: int) -> None:
        """Give back the entries of all its completions, so leaving this out once does no harm."""
        self._ring(qid, True, self.submitted[qid] % ADMIN_ENTRIES)

    def read_data(self, length: int, offset: int) -> bytes:
        return self._memory.read(length, self._base + offset)
