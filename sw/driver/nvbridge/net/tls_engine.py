"""The hardware that seals and opens TLS records."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..base.timing import Timing
from ..hw.registers.tls import CommandOp, FaultCause, Tls

AES_256_BYTES = 32
TENANTS = 1024
# RFC 8446, 5.5, allows a key 2^24.5 full records. But Linux cannot change keys, only reconnect.
STRICT_LIMIT_LOG2, USUAL_LIMIT_LOG2 = 38, 50


@dataclass(frozen=True, repr=False)
class TrafficKey:
    """All that hardware needs for one direction."""

    key: bytes
    iv: bytes
    hash_key: bytes
    next_record: int


class TrafficKeys(NamedTuple):
    sealing: TrafficKey
    opening: TrafficKey
    tenant: str  # Its connections share a bound in the store of records.


class TlsEngine:
    def __init__(self, registers: Tls, timing: Timing) -> None:
        self._tls = registers
        registers.record_deadline_us.write(timing.connect_us)

    def limit_keys(self, strict: bool) -> None:
        self._tls.key_limit.write(bytes_log2=STRICT_LIMIT_LOG2 if strict else USUAL_LIMIT_LOG2)

    def load(self, conn: int, keys: TrafficKeys) -> None:
        tenant = zlib.crc32(keys.tenant.encode()) % TENANTS  # The same under every daemon.
        for op, each in ((CommandOp.SEAL, keys.sealing), (CommandOp.OPEN, keys.opening)):
            # Whole, since a daemon that was killed may have left a part of a longer key there.
            self._tls.key.write(each.key.ljust(AES_256_BYTES, b"\0"))
            self._tls.iv.write(each.iv)
            self._tls.hash_key.write(each.hash_key)
            self._tls.first_record.write(each.next_record)
            self._tls.command.write(
                conn=conn, op=op, tenant=tenant, aes_256=len(each.key) == AES_256_BYTES
            )

    def clear(self, conn: int) -> None:
        self._tls.command.write(conn=conn, op=CommandOp.CLEAR)

    def faults(self) -> Iterator[tuple[int, FaultCause]]:
        """Each stays in hardware until it has been acted on, for a new daemon to find."""
        while (fault := self._tls.fault.read()).valid:
            yield fault.conn, FaultCause(fault.cause)
            self._tls.fault_pop.write(pop=1)
