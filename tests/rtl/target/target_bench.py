"""A transport, SSDs and a daemon around the target and the buffer.

Every I/O command is checked against target_model from its submission to its response. To stay
quick, the data path moves two rows of each page, which still shows any page that is shared.
"""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

import cocotb
import target_model as model
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, Event, Lock, RisingEdge, Timer

from gen_register_rtl import compile_rdl
from registers import Registers
from rtl_sources import ROOT
from streams import CLOCK_PERIOD_NS, Monitor, Sink, Source, start
from sv_types import package

fabric, backend = package("fabric_pkg"), package("backend_pkg")
nvme, buffer = package("nvme_pkg"), package("buffer_pkg")

_RDL = compile_rdl(ROOT / "rtl/target/target_regs.rdl")
OPS = _RDL.find_by_path("command.op").get_property("encode")
HALTS = {
    each.value: each.name
    for each in _RDL.find_by_path("queue_status.halted").get_property("encode")
}
ACCESS = _RDL.find_by_path("map.access").get_property("encode")
STATES = _RDL.find_by_path("queue.state").get_property("encode")

AT_REST = {
    "read_pages": 960,
    "write_pages": 958,
    "daemon_read_pages": 56,
    "daemon_write_pages": 60,
    "tags": 2044,
    "entries": 0,
}


def now():
    return int(get_sim_time("ns")) // CLOCK_PERIOD_NS


async def cycles(number):
    await Timer(number * CLOCK_PERIOD_NS, "ns")


def sampled_rows(length):
    rows = -(-length // 64)
    return sorted({row for at in range(0, rows, 64) for row in (at, min(at + 63, rows - 1))})


def rows_of(data):
    return {
        at // 64: int.from_bytes(data[at : at + 64], "little") for at in range(0, len(data), 64)
    }


def media(asked, length):
    """Return what an SSD holds for a read: different for every SSD, block and row."""
    seed = f"{asked['ssd']} {asked['slba']}"
    return {row: random.Random(f"{seed} {row}").getrandbits(512) for row in sampled_rows(length)}


class Pool:
    def __init__(self, dut, name):
        self._writes = Source(dut, f"{name}_write", buffer.buffer_write_t)
        self._reads = Source(dut, f"{name}_read", buffer.buffer_addr_t)
        self._data = Monitor(dut, f"{name}_data")
        self._reading = Lock()

    async def write(self, tag, rows):
        for row, data in rows.items():
            self._writes.send(addr={"tag": tag, "row": row}, mask=(1 << 64) - 1, data=data)
        await self._writes.drain()

    async def read(self, tag, rows):
        async with self._reading:
            for row in rows:
                self._reads.send(tag=tag, row=row)
            return dict(zip(rows, await self._data.recv_many(len(rows)), strict=True))

    async def read_bytes(self, tag, length):
        rows = await self.read(tag, range(-(-length // 64)))
        return b"".join(row.to_bytes(64, "little") for row in rows.values())[:length]


@dataclass
class Flight:
    """A command that the host has sent."""

    command: model.Command
    sqe: dict
    rows: dict
    expected: tuple | None
    answered: Event = field(default_factory=Event)
    is_delivered: bool = False
    at_ssd: tuple | None = None  # With a slot: what was asked, the payload and the status.
    cqe: dict | None = None
    data: bytes = b""

    async def result(self):
        await self.answered.wait()
        return self.cqe


@dataclass
class Queue:
    state: str
    size: int
    sqid: int
    controller: int
    no_sqhd: bool
    sqhd: int = 0
    heads: list | None = None  # Collects each SQHD, for a test that expects them to jump.


class Valve:
    """Open unless a test has closed it."""

    def __init__(self):
        self._open = Event()
        self.open, self.close, self.wait = self._open.set, self._open.clear, self._open.wait
        self.open()


class Bench:
    def __init__(self, dut, stall=0.0, move_data=True):
        self.dut = dut
        self.move_data = move_data
        self.regs = Registers(dut, "target_regs")
        self.cmd = Source(dut, "cmd", fabric.fabric_cmd_t, stall)
        self.ops = Sink(dut, "op", fabric.fabric_op_t, stall)
        self._fetched = Source(dut, "fetched", fabric.fetched_t, stall)
        self._released = Source(dut, "released", None, stall)
        self._submits = Sink(dut, "submit", backend.submission_t, stall)
        self._completes = Source(dut, "complete", backend.completion_t, stall)
        self._holds = Monitor(dut, "slot_hold", fabric.slot_hold_t)
        self.credits = Monitor(dut, "slot_credit", fabric.slot_credit_t)
        self._to_net, self._to_ssd = Pool(dut, "to_net"), Pool(dut, "to_ssd")
        dut.slot_take_i.value = dut.broken_valid_i.value = dut.now_us_i.value = 0
        dut.backlog_i.value = dut.stream_valid_i.value = dut.port_stalled_i.value = 0

        self.queues, self.namespaces, self.map, self.limits = {}, {}, {}, {}
        self.hosts, self.ssds = defaultdict(Valve), defaultdict(Valve)
        self.ssd_latency = self.ack_latency = (1, 40) if stall else (0, 0)
        self.ssd_status = model.SUCCESS
        self.backlog = None  # The most commands that may wait in the transport for the target.
        self.held, self.at_ssd, self.unacknowledged = set(), Counter(), Counter()
        self.submit_times, self.complete_times, self.op_times = [], [], []
        self._flights, self._asked, self._cids = {}, {}, count()
        self._tags_out, self._taking = set(), Lock()
        self._nsids, self._in_slots, self._limited = {}, {}, set()

    @classmethod
    async def create(cls, dut, **options):
        bench = cls(dut, **options)
        await start(dut)
        await RisingEdge(dut.idle_o)
        for serve in (bench._serve_ops, bench._serve_submissions, bench._serve_holds):
            cocotb.start_soon(serve())
        return bench

    # The daemon.

    async def operate(self, op, index=0, ns=0):
        await self.regs.write("command", op=OPS[op].value, index=index, ns=ns)

    async def set_queue(
        self, conn, state="IO", size=128, controller=0, no_sqhd=False, port=0, host=None, sqid=0
    ):
        """Unless told otherwise, each connection is a host of its own."""
        sqid = 0x100 + conn if state == "IO" else sqid
        await self.regs.write(
            "queue",
            state=STATES[state].value,
            size=size,
            controller=controller,
            no_sqhd=no_sqhd,
            port=port,
        )
        await self.regs.write("queue_id", sqid=sqid, host=conn % 512 if host is None else host)
        await self.operate("STORE_QUEUE", conn)
        old = self.queues.get(conn)
        sqhd = old.sqhd if old and old.state != "OFF" else 0
        self.queues[conn] = Queue(state, size, sqid, controller, no_sqhd, sqhd)

    async def set_namespace(self, index, ns):
        await self.regs.write(
            "ns",
            enabled=ns.enabled,
            is_null=ns.ssd is None,
            ssd=ns.ssd or 0,
            block_4k=ns.block == 4096,
            max_pages=ns.max_pages,
            compare=model.COMPARE in ns.optional,
            write_zeroes=model.WRITE_ZEROES in ns.optional,
            dsm=model.DSM in ns.optional,
            fused=ns.fused,
        )
        await self.regs.write("nsid", self._nsids.get(index, 0))
        for name, value in (("offset", ns.offset), ("size", ns.size)):
            await self.regs.write(f"ns_{name}_low", value & 0xFFFFFFFF)
            await self.regs.write(f"ns_{name}_high", value >> 32)
        await self.operate("STORE_NAMESPACE", index)
        self.namespaces[index] = ns
        if ns.ssd is not None and ns.ssd not in self.limits:
            await self.set_limit(ns.ssd, 1023)

    async def set_map(self, controller, nsid, mapping):
        if self._nsids.get(mapping.ns) != nsid:
            self._nsids[mapping.ns] = nsid
            await self.set_namespace(mapping.ns, self.namespaces[mapping.ns])
        await self.regs.write("nsid", nsid)
        await self.regs.write("map", visible=mapping.visible, access=ACCESS[mapping.access].value)
        await self.operate("STORE_MAP", controller, mapping.ns)
        self.map[controller, nsid] = mapping if mapping.visible else None

    async def set_rate(self, index, iops=0, bytes_per_second=0):
        await self.regs.write("command_time", iops and round(1e6 * 2**12 / iops))
        await self.regs.write(
            "sector_time", bytes_per_second and round(512e6 * 2**16 / bytes_per_second)
        )
        await self.operate("STORE_RATE", index)
        self._limited.add(self._nsids[index])

    async def set_limit(self, ssd, commands):
        self.limits[ssd] = commands
        await self.regs.write("ssd_limit", commands)
        await self.operate("STORE_SSD", ssd)

    async def connect(self, conns, ssds):
        """Give each connection all of the SSDs, as NSIDs 1 and up."""
        for index, ssd in enumerate(ssds):
            await self.set_namespace(index, model.Namespace(ssd))
            await self.set_map(0, index + 1, model.Mapping(index))
        for conn in conns:
            await self.set_queue(conn)
        await self.regs.write("host_shares", len(self.queues))

    async def queue_status(self, conn):
        await self.operate("LOAD_QUEUE", conn)
        return await self.regs.fields("queue_status")

    async def halted(self, conn):
        return HALTS[(await self.queue_status(conn)).halted]

    async def set_keep_alive(self, controller, timeout_us):
        await self.regs.write("keep_alive_low", timeout_us & 0xFFFFFFFF)
        await self.regs.write("keep_alive_high", timeout_us >> 32)
        await self.operate("STORE_KEEP_ALIVE", controller)

    async def in_flight(self, table, index):
        await self.operate(f"LOAD_{table}", index)
        return (await self.regs.fields("in_flight")).commands

    async def mail(self):
        """Wait for a mailbox item; return its fields, with `length` and `sqe`."""
        while not (item := await self.regs.fields("mailbox")).valid:
            pass
        assert self.dut.irq_o.value
        item["length"] = await self.regs.read("mailbox_length")
        sqe = await self.regs.read_bytes("sqe", 64)
        item["sqe"] = nvme.sqe_t.unpack(int.from_bytes(sqe, "little"))
        return item

    async def complete(self, status=0, dw0=0, dw1=0, data=b""):
        await self.regs.write_bytes("data", data)
        await self.regs.write("reply", status=status)
        await self.regs.write("reply_dw0", dw0)
        await self.regs.write("reply_dw1", dw1)
        await self.regs.write("reply_length", len(data))
        await self.operate("COMPLETE")

    async def settle(self):
        """Wait until the target has been idle for longer than any model's latency."""
        quiet = 0
        while quiet < 30 + max(*self.ssd_latency, *self.ack_latency):
            await RisingEdge(self.dut.clk_i)
            quiet = quiet + 1 if self.dut.idle_o.value else 0

    async def check_at_rest(self):
        await self.settle()
        assert {name: await self.regs.read(name) for name in AT_REST} == AT_REST
        assert not self.held
        assert not self.dut.irq_o.value
        for conn in self.queues:
            assert (await self.queue_status(conn)).in_flight == 0
        for table, indices in (("NAMESPACE", self.namespaces), ("SSD", self.limits)):
            for index in indices:
                assert await self.in_flight(table, index) == 0

    # The transport.

    def send(self, command):
        """Send a command, and return its Flight at once."""
        sgl = {"address": random.getrandbits(64), "key": random.getrandbits(32)}
        sqe = {name: random.getrandbits(32) for name in ("cdw2", "mptr", "cdw13", "cdw14", "cdw15")}
        sqe |= {
            "opc": command.opc,
            "fuse": command.fuse,
            "psdt": 1,
            "cid": next(self._cids) * 4099 & 0xFFFF,
            "nsid": command.nsid,
            "dptr": nvme.sgl_keyed_t.pack(sgl, identifier=0x40, length=command.length),
            "cdw10": command.slba & 0xFFFFFFFF,
            "cdw11": command.slba >> 32,
            "cdw12": command.flags << 16 | command.blocks - 1,
        } | command.dwords

        rows = {}
        if command.data is not None:
            rows = rows_of(command.data)
        elif command.opc & 1 and self.move_data and command.length <= 128 * 1024:
            rows = {row: random.getrandbits(512) for row in sampled_rows(command.length)}

        queue, expected = self.queues.get(command.conn), None
        if queue and queue.state == "IO" and not model.is_for_the_daemon(command):
            mapping = self.map.get((queue.controller, command.nsid))
            expected = model.expect(command, mapping, mapping and self.namespaces[mapping.ns])
        flight = self._flights[sqe["cid"]] = Flight(command, sqe, rows, expected)
        if command.in_capsule:
            cocotb.start_soon(self._send_capsule(flight))
        else:
            self._deliver(flight)
        return flight

    async def run(self, commands):
        """Send commands together and return their completions."""
        return [await flight.result() for flight in [self.send(c) for c in commands]]

    async def break_connection(self, conn, engine):
        self.dut.broken_i.value, self.dut.broken_valid_i.value = conn, 1 << engine
        await RisingEdge(self.dut.clk_i)
        self.dut.broken_valid_i.value = 0

    def _deliver(self, flight, **slot):
        command, flight.is_delivered = flight.command, True
        status = command.transport_status
        self.cmd.send(
            conn=command.conn, discard=command.discard, status=status, sqe=flight.sqe, **slot
        )

    async def _send_capsule(self, flight):
        queue = self.queues.get(flight.command.conn)
        kind = fabric.SLOT_IO if queue and queue.state == "IO" else fabric.SLOT_ADMIN
        while (tag := await self._take_slot(kind, flight.command.conn)) is None:
            await cycles(200)
        await self._to_ssd.write(tag, flight.rows)
        self._deliver(flight, has_slot=1, tag=tag)
        if flight.command.nsid in self._limited:  # Its response may come with another tag.
            self._in_slots[tag] = flight

    async def _take_slot(self, kind, conn):
        port = self.dut.io_slot_o if kind == fabric.SLOT_IO else self.dut.admin_slot_o
        async with self._taking:
            while self.backlog and self.cmd.queued >= self.backlog:
                await RisingEdge(self.dut.clk_i)
            if kind == fabric.SLOT_IO and conn in self.held:
                return None
            for _ in range(100):
                await RisingEdge(self.dut.clk_i)
                offer = fabric.slot_offer_t.unpack(port.value)
                if offer.exhausted:
                    return None
                if offer.valid:
                    self.dut.slot_take_i.value = 1 << kind
                    await RisingEdge(self.dut.clk_i)
                    self.dut.slot_take_i.value = 0
                    await ClockCycles(self.dut.clk_i, 3)
                    return offer.tag
        raise AssertionError("no slot came, though none was reported exhausted")

    async def _serve_holds(self):
        while True:
            change = await self._holds.recv()
            assert change.hold != (change.conn in self.held)
            self.held ^= {change.conn}

    async def _serve_ops(self):
        while True:
            op = await self.ops.recv()
            flight = self._flights[op.cqe.cid]
            assert op.conn == flight.command.conn
            assert op.tag not in self._tags_out
            self._tags_out.add(op.tag)
            if op.kind == fabric.OP_FETCH:
                cocotb.start_soon(self._fetch(op, flight))
                continue
            del self._flights[op.cqe.cid]
            self.op_times.append(now())
            queue = self.queues[op.conn]
            assert queue.state != "OFF"
            queue.sqhd = 0 if queue.state == "NEW" else (queue.sqhd + 1) % queue.size
            if queue.heads is None:
                assert op.cqe.sqhd == (0xFFFF if queue.no_sqhd else queue.sqhd)
            else:
                queue.heads.append(op.cqe.sqhd)
            assert op.cqe.sqid == queue.sqid
            cocotb.start_soon(self._answer(op, flight))

    async def _fetch(self, op, flight):
        assert op.length == flight.command.length
        assert nvme.sgl_keyed_t.pack(op.remote) == flight.sqe["dptr"]
        await self.hosts[op.conn].wait()
        await self._to_ssd.write(op.tag, flight.rows)
        self._tags_out.remove(op.tag)
        self._fetched.send(tag=op.tag, result=flight.command.fetch_result)

    async def _answer(self, op, flight):
        self.unacknowledged[op.conn] += 1
        if flight.expected:
            await self._check_io(op, flight)
        elif op.kind == fabric.OP_SEND:
            flight.data = await self._to_net.read_bytes(op.tag, op.length)
        flight.cqe = op.cqe
        flight.cqe["status"] = nvme.status_t.pack(op.cqe.status)
        flight.answered.set()
        await self._delay(self.ack_latency)
        await self.hosts[op.conn].wait()
        self.unacknowledged[op.conn] -= 1
        self._tags_out.remove(op.tag)
        self._released.send(op.tag)

    async def _check_io(self, op, flight):
        command, (status, expected, ranges) = flight.command, flight.expected
        asked, payload, ssd_status = flight.at_ssd or self._asked.pop(op.tag, (None, None, 0))
        assert asked == expected, command
        assert nvme.status_t.pack(op.cqe.status) == (status or ssd_status), command
        is_postponed = command.in_capsule and command.nsid in self._limited
        assert nvme.sgl_keyed_t.pack(op.remote) == (0 if is_postponed else flight.sqe["dptr"])
        assert (op.cqe.dw0, op.cqe.dw1) == (0, 0)
        sends = command.opc == model.READ and not (status or ssd_status)
        assert op.kind == (fabric.OP_SEND if sends else fabric.OP_RESPOND)
        if sends:
            assert (op.length, op.zeros) == (command.length, asked is None)
            if asked and self.move_data:
                rows = await self._to_net.read(op.tag, sampled_rows(op.length))
                assert rows == media(asked, op.length)
        elif asked and command.opc & 1:
            assert payload == (ranges or flight.rows)

    # The SSDs.

    async def submitted(self):
        """Wait until an SSD has begun the next command."""
        before = len(self.submit_times)
        while len(self.submit_times) == before:
            await RisingEdge(self.dut.clk_i)
        await RisingEdge(self.dut.clk_i)

    async def _serve_submissions(self):
        while True:
            asked = await self._submits.recv()
            self.submit_times.append(now())
            self.at_ssd[asked.ssd] += 1
            assert self.at_ssd[asked.ssd] <= self.limits[asked.ssd]
            cocotb.start_soon(self._execute(asked.pop("tag"), asked))

    async def _execute(self, tag, asked):
        if asked.opc == model.READ and self.move_data:
            await self._to_net.write(tag, media(asked, asked.length))
        await self._delay(self.ssd_latency)
        await self.ssds[asked.ssd].wait()
        payload = {}
        if asked.opc == model.DSM:
            payload = await self._to_ssd.read_bytes(tag, asked.length)
        elif asked.opc & 1 and self.move_data:
            payload = await self._to_ssd.read(tag, sampled_rows(asked.length))
        if flight := self._in_slots.pop(tag, None):
            flight.at_ssd = (asked, payload, self.ssd_status)
        else:
            self._asked[tag] = (asked, payload, self.ssd_status)
        self.at_ssd[asked.ssd] -= 1
        self.complete_times.append(now())
        self._completes.send(tag=tag, status=self.ssd_status)

    async def _delay(self, bounds):
        if delay := random.randint(*bounds):
            await cycles(delay)
