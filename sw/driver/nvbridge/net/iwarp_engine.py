"""The hardware above TCP that carries an iWARP connection: iWARP and NVMe over RDMA."""

from collections.abc import Iterator
from typing import NamedTuple

from ..hw.registers import Registers
from ..hw.registers.iwarp import FaultCause, Open
from ..wire.iwarp import CRC_BYTES, TaggedHeader, UntaggedHeader

SMALLEST_PAYLOAD = 1024
RESPONSE_BYTES = 16
# Hardware keeps the last FPDU of an RDMA Write together with the Send that follows it.
FRAMING_BYTES = TaggedHeader.size() + UntaggedHeader.size() + RESPONSE_BYTES + 2 * CRC_BYTES


class Fault(NamedTuple):
    conn: int
    cause: FaultCause
    header: bytes  # The start of the FPDU.


def _size_code(mss: int) -> int:
    """Choose the largest tagged FPDU that fits a segment, or else the smallest."""
    room = mss - FRAMING_BYTES
    codes = range(vars(Open)["size"].mask + 1)
    return max((code for code in codes if SMALLEST_PAYLOAD << code <= room), default=0)


def fits_whole_fpdus(mss: int) -> bool:
    return mss >= SMALLEST_PAYLOAD + FRAMING_BYTES


class IwarpEngine:
    def __init__(self, registers: Registers) -> None:
        self._iwarp, self._options = registers.iwarp, registers.nvme_rdma.options

    def open(self, conn: int, mss: int, crc: bool, spoke: bool, reads: int) -> None:
        """Prepare for a connection that TCP opens next. `spoke`: the host has used MSN 1."""
        self.set_io(conn, False)
        self._iwarp.open.write(conn=conn, crc=crc, spoke=spoke, size=_size_code(mss), ord=reads)

    def set_io(self, conn: int, io: bool) -> None:
        self._options.write(conn=conn, io=io)

    def faults(self) -> Iterator[Fault]:
        while (fault := self._iwarp.fault.read()).valid:
            yield Fault(fault.conn, FaultCause(fault.cause), self._iwarp.fault_header.read())
            self._iwarp.fault_pop.write(pop=1)
