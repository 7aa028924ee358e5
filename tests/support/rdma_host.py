"""A small NVMe over RoCEv2 or iWARP host, used like the NVMe/TCP one."""

import struct

from . import cm, host, nvme
from .iwarp import Stream
from .roce import QueuePair

SGL_KEYED, SGL_KEYED_INVALIDATE = 0x40, 0x4F
BUFFER = 0xFFFF_8881_FFFF_F000  # Larger transfers carry into the upper half of the address.


class Queue(host.CommandQueue):
    """One queue pair. `options` go to it, and the attributes shape the keyed SGLs."""

    pair = QueuePair

    def __init__(self, nic, qid=0, size=32, **options):
        super().__init__()
        self.qp = self.pair(nic, private=cm.nvme_data(qid, size), **options)
        self.address, self.invalidate = BUFFER, True
        self._is_io = bool(qid)
        self._commands = {}

    def close(self):
        self.qp.close()

    def capsule(self, request, in_capsule=None):
        """Return a command's identifier and its message, without sending it."""
        if in_capsule is None:
            in_capsule = self._is_io and 0 < len(request.data) <= host.IN_CAPSULE_BYTES
        cid = next(self._cids) % 0x10000
        length = len(request.data) or request.length
        if in_capsule or not length:
            self._commands[cid] = request, None, None
            sgl = None if in_capsule else bytes(15) + bytes([SGL_KEYED])
            return cid, request.sqe(cid, in_capsule, sgl) + request.data
        key = 0x8765_0000 | cid
        self.qp.memory[key] = self.address, bytearray(request.data or b"\xee" * length)
        self._commands[cid] = request, key, key if self.invalidate else None
        kind = SGL_KEYED_INVALIDATE if self.invalidate else SGL_KEYED
        sgl = struct.pack("<Q3sIB", self.address, length.to_bytes(3, "little"), key, kind)
        return cid, request.sqe(cid, sgl=sgl)

    def send(self, capsule):
        self.qp.send(capsule)

    def receive(self):
        response, invalidated = self.qp.receive()
        result, sqhd, cid, status = struct.unpack("<QH2xHH", response)
        request, key, to_invalidate = self._commands.pop(cid)
        # The daemon may park an Authentication Send, and hardware then forgets the key.
        may_be_parked = (request.opcode, request.nsid) == (nvme.FABRICS, nvme.AUTHENTICATION_SEND)
        assert invalidated == to_invalidate or (may_be_parked and invalidated is None)
        _, memory = self.qp.memory.pop(key, (0, b""))
        data = bytes(memory) if request.length else b""
        self._completions[cid] = nvme.Completion(status >> 1 & 0x7FF, result, data, sqhd)


class Controller(host.Controller):
    queue = Queue

    def open_queue(self, qid, size):
        return self.queue(self.nic, qid, size, **self.options)


class IwarpQueue(Queue):
    pair = Stream


class IwarpController(Controller):
    queue = IwarpQueue
