"""Hosts with TLS, and a TCP that resends what is refused, on the bench of nvme_tcp."""

import random
from collections import Counter, defaultdict

import cocotb
from cocotb.triggers import ClockCycles
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nvme_tcp_bench import Bench

CLEAR, SEAL, OPEN = range(3)
BAD_HEADER, TOO_LONG, BAD_TAG, ALERTED, NOT_DATA, UNFINISHED, KEY_SPENT = range(7)
ALERT, HANDSHAKE, DATA = 21, 22, 23
LONGEST = 16384


def header(length, kind=DATA):
    return bytes([kind, 3, 3]) + length.to_bytes(2)


class Direction:
    """One key's records (RFC 8446, 5.2 and 5.3)."""

    def __init__(self, key_bytes):
        self.key, self.iv = random.randbytes(key_bytes), random.randbytes(12)
        self.number = random.choice([1, 2**32 - 2, random.getrandbits(32)])

    def _nonce(self):
        self.number += 1
        return (int.from_bytes(self.iv) ^ self.number - 1).to_bytes(12)

    def record(self, data, kind=DATA, padding=0):
        inner = data + bytes([kind]) + bytes(padding)
        head = header(len(inner) + 16)
        return head + AESGCM(self.key).encrypt(self._nonce(), inner, head)

    def records(self, data, longest=LONGEST):
        """Cut and pad at random."""
        sealed = []
        while data:
            size = min(random.choice([longest, random.randint(1, longest)]), len(data))
            padding = min(random.choice([0, 0, 1, random.randrange(200)]), LONGEST - size)
            sealed.append(self.record(data[:size], padding=padding))
            data = data[size:]
        return b"".join(sealed)

    def open(self, stream):
        data = b""
        while stream:
            length = int.from_bytes(stream[3:5])
            assert stream[:5] == header(length)
            inner = AESGCM(self.key).decrypt(self._nonce(), stream[5 : 5 + length], stream[:5])
            inner = inner.rstrip(b"\0")
            assert inner[-1] == DATA and 1 < len(inner) <= LONGEST + 1
            data, stream = data + inner[:-1], stream[5 + length :]
        return data


class TlsBench(Bench):
    def __init__(self, dut):
        super().__init__(dut)
        self.to_host, self.from_host = {}, {}
        self.segment_bytes = 1448
        self.heard = Counter()  # Receipts that refused, paused or closed.
        self._unacked = defaultdict(bytes)
        self._waiting, self._resumes = set(), set()
        cocotb.start_soon(self._take_receipts())

    async def open_sealed(self, conn, key_bytes=None, tenant=0, **options):
        key_bytes = key_bytes or random.choice([16, 32])
        await self.open(conn, **options)
        for op, keys in (SEAL, self.to_host), (OPEN, self.from_host):
            keys[conn] = each = Direction(key_bytes)
            zeros = Cipher(algorithms.AES(each.key), modes.ECB()).encryptor().update(bytes(16))
            for name, value in ("key", each.key), ("iv", each.iv), ("hash_key", zeros):
                await self.tls.write_bytes(name, value)
            await self.tls.write("first_record", each.number)
            await self.tls.write(
                "command", conn=conn, op=op, tenant=tenant, aes_256=key_bytes == 32
            )

    async def open_plain(self, conn, **options):
        await self.open(conn, **options)
        await self.tls.write("command", conn=conn, op=CLEAR)

    def transmit(self, conn, data):
        self._unacked[conn] += data
        self._go_on(conn)

    def close(self, conn):
        self._unacked[conn] = b""
        self._waiting.add(conn)
        self.deliver(conn, b"", closed=1)

    async def all_taken(self):
        while self._waiting:
            await ClockCycles(self.dut.clk_i, 16)
        await self.settle()

    async def tls_faults(self):
        found = []
        while (fault := await self.tls.fields("fault")).valid:
            found.append((fault.conn, fault.cause))
            await self.tls.write("fault_pop", 1)
        return sorted(found)

    def _go_on(self, conn):
        if self._unacked[conn] and conn not in self._waiting:
            size = random.choice([self.segment_bytes, random.randint(1, self.segment_bytes)])
            self.deliver(conn, self._unacked[conn][:size], resume=conn in self._resumes)
            self._resumes.discard(conn)
            self._waiting.add(conn)

    async def _take_receipts(self):
        """Like a host with a large window, it goes on sending when it is asked to pause."""
        while True:
            receipt = await self.receipts.recv()
            conn = receipt.conn
            if receipt.closed:
                self.heard["closed"] += 1
                self._resumes.discard(conn)
            elif receipt.reopen:
                if conn not in self._resumes:
                    continue
            else:
                self._unacked[conn] = self._unacked[conn][receipt.bytes :]
                self.heard.update(name for name in ("refused", "pause") if receipt[name])
                if receipt.refused:
                    self._resumes.add(conn)
                    continue
            self._waiting.discard(conn)
            self._go_on(conn)
