"""An NVMe host on one queue pair. A command's data and response follow from its identifier."""

import itertools
import random
from dataclasses import dataclass, field

from roce_queue_pair import QueuePair

from sv_types import package

SQE_BYTES, CQE_BYTES = 64, 16
_identifiers = itertools.count(1)


def data_for(cid, length):
    return random.Random(cid).randbytes(length)


def cqe_for(cid, status):
    noise = random.Random(-cid - (1 << 16)).getrandbits(96)
    return package("nvme_pkg").cqe_t.pack(cid=cid, status=status) | noise


@dataclass
class Command:
    sqe: int
    source: bytes = b""  # What the bridge may read.
    expected: bytes = b""  # What it must write.
    address: int = 0
    key: int | None = None
    invalidates: bool = False
    written: bytearray = field(default_factory=bytearray)
    status: int | None = None  # From the response.


class Host(QueuePair):
    """CDW10 of a command holds its length, and CDW11 asks for zeros."""

    def __init__(self, conn, path, inject, **settings):
        super().__init__(inject, self, **settings)
        self.conn, self.path = conn, path
        self.commands = {}
        self._nvme = package("nvme_pkg")
        self._regions = {}

    @property
    def done(self):
        return self.requester.done and all(c.status is not None for c in self.commands.values())

    def flush(self):
        return self.submit(self._nvme.OpcFlush, 0, self._keyed(self._nvme.SglKeyedDataBlock))

    def inline_write(self, length, carried=None, offset=0):
        dptr = self._nvme.sgl_data_block_t.pack(
            identifier=self._nvme.SglDataBlockOffset, length=length, address=offset
        )
        return self.submit(
            self._nvme.OpcWrite, length, dptr, length if carried is None else carried
        )

    def keyed_read(self, length, *, zeros=False, **options):
        return self._submit_keyed(self._nvme.OpcRead, length, zeros=zeros, **options)

    def keyed_write(self, length, **options):
        return self._submit_keyed(self._nvme.OpcWrite, length, **options)

    def submit(self, opc, length, dptr, carried=0, zeros=False, **memory):
        cid = next(_identifiers)
        noise = {name: random.getrandbits(32) for name in ("nsid", "cdw2", "cdw12", "cdw15")}
        sqe = self._nvme.sqe_t.pack(
            opc=opc, psdt=1, cid=cid, dptr=dptr, cdw10=length, cdw11=zeros, **noise
        )
        command = self.commands[cid] = Command(sqe, **memory)
        if opc == self._nvme.OpcRead:
            command.expected = bytes(length) if zeros else data_for(cid, length)
        else:
            command.source = data_for(cid, length)
        if command.key is not None:
            self._regions[command.key] = command
        self.requester.send(sqe.to_bytes(SQE_BYTES, "little") + data_for(cid, carried))
        return command

    def read(self, address, key, length):
        command = self._region(key)
        offset = address - command.address
        assert 0 <= offset < offset + length <= len(command.source), "a Read out of bounds"
        return command.source[offset : offset + length]

    def write(self, address, key, data):
        command = self._region(key)
        assert address == command.address + len(command.written), "a Write at the wrong address"
        command.written += data
        assert command.expected.startswith(command.written), "a Write of the wrong bytes"

    def receive(self, message, invalidated_key):
        assert len(message) == CQE_BYTES
        word = int.from_bytes(message, "little")
        cqe = self._nvme.cqe_t.unpack(word)
        command = self.commands[cqe.cid]
        assert command.status is None, "a second response"
        command.status = self._nvme.status_t.pack(cqe.status)
        assert word == cqe_for(cqe.cid, command.status)
        assert invalidated_key == (command.key if command.invalidates else None)
        assert command.status or command.written == command.expected, "success without the data"
        self._regions.pop(command.key, None)

    def _keyed(self, identifier, **fields):
        return self._nvme.sgl_keyed_t.pack(identifier=identifier, **fields)

    def _submit_keyed(self, opc, length, invalidates=True, **options):
        # Half of all buffers span a multiple of 4 GiB, which tests the carry.
        below = random.randrange(random.choice([length, 1 << 32]))
        memory = {"address": (random.randrange(1, 1 << 32) << 32) - below}
        memory["key"] = random.getrandbits(32)
        kind = self._nvme["SglKeyedDataBlockInvalidate" if invalidates else "SglKeyedDataBlock"]
        dptr = self._keyed(kind, length=length, **memory)
        return self.submit(opc, length, dptr, invalidates=invalidates, **memory, **options)

    def _region(self, key):
        assert key in self._regions, f"the key {key:#x} is not valid"
        return self._regions[key]
