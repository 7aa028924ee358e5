"""A small NVMe/TCP host that checks what it receives and can be made to misbehave."""

import itertools
import struct

from crc32c import crc32c

from . import dhchap, nvme
from .network import TcpConnection

IC_REQ, IC_RESP, H2C_TERM, C2H_TERM, CAPSULE_CMD, CAPSULE_RESP, H2C_DATA, C2H_DATA = range(8)
R2T = 9
HDGST, DDGST, LAST, SUCCESS = 1, 2, 4, 8
COMMON_HEADER = struct.Struct("<BBBBI")
DATA_HEADER = struct.Struct("<HHII4x")  # CID, TTAG, offset, length.
IN_CAPSULE_BYTES = 4096


class TerminatedError(Exception):
    """The bridge sent a C2HTermReq."""

    def __init__(self, fes, fei, header):
        super().__init__(f"FES {fes}, FEI {fei}")
        self.fes, self.fei, self.header = fes, fei, header


def ic_req(digests=0, pfv=0, hpda=0):
    return COMMON_HEADER.pack(IC_REQ, 0, 128, 0, 128) + struct.pack("<HBB116x", pfv, hpda, digests)


def _digest(data):
    return crc32c(data).to_bytes(4, "little")


class CommandQueue:
    """Runs commands through a transport's `capsule`, `send` and `receive`."""

    def __init__(self):
        self._cids = itertools.count(0xF000)
        self._completions = {}

    def submit(self, request, in_capsule=None):
        cid, capsule = self.capsule(request, in_capsule)
        self.send(capsule)
        return cid

    def wait(self, cid):
        while cid not in self._completions:
            self.receive()
        return self._completions.pop(cid)

    def run(self, request, in_capsule=None):
        return self.wait(self.submit(request, in_capsule))

    def ok(self, request, in_capsule=None):
        """Run a command that must succeed."""
        completion = self.run(request, in_capsule)
        assert completion.status == nvme.SUCCESS, f"status {completion.status:#x}"
        assert len(completion.data) == request.length
        return completion


class Queue(CommandQueue):
    """One connection. `digests` is HDGST, DDGST or both."""

    def __init__(self, nic, digests=0, *, hpda=0, initialise=True, stream=TcpConnection, **tcp):
        super().__init__()
        self.tcp = stream(nic, **tcp)
        self.digests, self.hpda = 0, hpda
        self.corrupt_data_digests = False
        self._requests, self._data = {}, {}
        if initialise:
            self.tcp.send(ic_req(digests, hpda=hpda))
            kind, _, header, _ = self.read_pdu()
            assert (kind, *struct.unpack_from("<HBB", header)) == (IC_RESP, 0, 0, digests)
            self.digests = digests

    def pdu(self, kind, header, data=b"", flags=0):
        """Return a PDU with the digests that were agreed."""
        flags |= self.digests & (HDGST | DDGST if data else HDGST)
        hlen = COMMON_HEADER.size + len(header)
        offset = hlen + 4 * bool(flags & HDGST)
        trailer = _digest(data + b"!" * self.corrupt_data_digests) if flags & DDGST else b""
        plen = offset + len(data) + len(trailer)
        head = COMMON_HEADER.pack(kind, flags, hlen, offset if data else 0, plen) + header
        return head + (_digest(head) if flags & HDGST else b"") + data + trailer

    def capsule(self, request, in_capsule=None):
        """Return a command's identifier and its PDU, without sending it."""
        if in_capsule is None:
            in_capsule = 0 < len(request.data) <= IN_CAPSULE_BYTES
        cid = next(self._cids) % 0x10000
        self._requests[cid], self._data[cid] = request, b""
        data = request.data if in_capsule else b""
        return cid, self.pdu(CAPSULE_CMD, request.sqe(cid, in_capsule), data)

    def send(self, capsule):
        self.tcp.send(capsule)

    def receive(self):
        self._handle(*self.read_pdu())

    def close(self):
        self.tcp.close()

    def read_pdu(self):
        """Return the next PDU's type, flags, own header and data."""
        common = self.tcp.read(COMMON_HEADER.size)
        kind, flags, hlen, pdo, plen = COMMON_HEADER.unpack(common)
        pdu = common + self.tcp.read(plen - len(common))
        if kind == C2H_TERM:
            raise TerminatedError(*struct.unpack_from("<HI", pdu, len(common)), pdu[hlen:])
        assert flags & (HDGST | DDGST) == self.digests & (HDGST | DDGST if pdo else HDGST)
        if flags & HDGST:
            assert pdu[hlen : hlen + 4] == _digest(pdu[:hlen])
        if pdo:
            header_end = hlen + 4 * bool(flags & HDGST)
            assert pdu[header_end:pdo] == bytes(-header_end % (4 * self.hpda + 4))
        data = pdu[pdo:] if pdo else b""
        if flags & DDGST:
            data, digest = data[:-4], data[-4:]
            assert digest == _digest(data)
        return kind, flags, pdu[len(common) : hlen], data

    def _handle(self, kind, flags, header, data):
        if kind == CAPSULE_RESP:
            result, sqhd, cid, status = struct.unpack("<QH2xHH", header)
            data = self._data.pop(cid)
            self._completions[cid] = nvme.Completion(status >> 1 & 0x7FF, result, data, sqhd)
            return
        cid, ttag, offset, length = DATA_HEADER.unpack(header)
        if kind == R2T:
            wanted = self._requests[cid].data[offset : offset + length]
            self.tcp.send(
                self.pdu(H2C_DATA, DATA_HEADER.pack(cid, ttag, offset, length), wanted, LAST)
            )
            return
        assert (kind, offset, length, flags & LAST) == (C2H_DATA, 0, len(data), LAST)
        assert not self._data[cid], "a second C2HData"
        self._data[cid] = data
        if flags & SUCCESS:
            self._completions[cid] = nvme.Completion(nvme.SUCCESS, data=self._data.pop(cid))


class Controller:
    """An enabled controller. `options` go to every Queue; `keys` are ours and the bridge's."""

    def __init__(self, nic, subnqn, hostnqn=nvme.HOST, *, kato=0, cattr=0, keys=(), **options):
        self.nic, self.options, self.keys = nic, options, keys
        self._names, self._cattr = (subnqn, hostnqn), cattr
        self._qids = itertools.count(1)
        self.admin = self.open_queue(0, 32)
        self.cntlid = self._connect(self.admin, kato=kato)
        self.admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))

    def open_queue(self, qid, size):
        return Queue(self.nic, **self.options)

    def handshake(self, queue):
        return dhchap.Handshake(queue, *self._names, *self.keys)

    def _connect(self, queue, authenticate=True, **fields):
        result = queue.ok(nvme.connect(*self._names, cattr=self._cattr, **fields)).result
        assert result & ~0xFFFF == (dhchap.ATR if self.keys else 0)
        if self.keys and authenticate:
            self.handshake(queue).run()
        return result & 0xFFFF

    def io_queue(self, size=32, authenticate=True):
        where = {"qid": next(self._qids), "cntlid": self.cntlid}
        queue = self.open_queue(where["qid"], size)
        self._connect(queue, authenticate, **where, size=size)
        return queue

    def shut_down(self):
        """Return CSTS once it says that the shutdown is complete."""
        self.admin.ok(nvme.property_set(nvme.CC, nvme.CC_SHUTDOWN))
        for _ in range(1000):
            csts = self.admin.ok(nvme.property_get(nvme.CSTS)).result
            if csts >> 2 & 3 == 2:
                return csts
        raise AssertionError("the shutdown never completed")

    def namespaces(self):
        return nvme.namespace_ids(self.admin.ok(nvme.identify(0x02)).data)


def discover(nic, hostnqn=nvme.HOST, controller=Controller, **options):
    """Return the transport, subsystem, address and service of each entry that a host is shown."""
    admin = controller(nic, nvme.DISCOVERY, hostnqn, **options).admin
    (count,) = struct.unpack_from("<8xQ", admin.ok(nvme.get_log(0x70, 20)).data)
    log = admin.ok(nvme.get_log(0x70, 1024 * (count + 1))).data
    admin.close()
    return nvme.discovery_entries(log)
