"""Hosts, target and daemon around roce_harness. `now_us` stands still until a test moves it."""

import random
import struct
from ipaddress import ip_address

import cocotb
from cocotb.triggers import ClockCycles
from rdma_host import Host
from rdma_target import Target
from roce_packets import BRIDGE_MACS, HOST_MAC, PSNS, Path, from_bridge, to_bridge
from roce_queue_pair import TIMEOUT_US
from scapy.contrib.roce import BTH
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from chunks import BEAT
from cocotb_runner import run
from nvbridge.net.lookup import LookupTable
from registers import Registers
from streams import Sink, Source, start
from sv_types import package

ACK_DELAY_US = 20
MIN_FRAME = 60
LOAD, OPEN, CLOSE = range(3)
FAILURES = (
    *("RETRIES", "RNR_RETRIES", "REMOTE_INVALID_REQUEST", "REMOTE_ACCESS", "REMOTE_OPERATION"),
    *("BAD_RESPONSE", "INVALID_REQUEST", "ACCESS"),
)

scenario = cocotb.test(timeout_time=2, timeout_unit="ms")


def run_scenarios(file):
    __tracebackhide__ = True
    run("roce_harness", file, sources=["roce_harness.sv"])


class Mac:
    """One port's streams, on which a beat is {last, keep, data}."""

    def __init__(self, dut, port, on_frame):
        self.rx = Source(dut, f"eth{port}_rx", stall=0.25)
        self.tx = Sink(dut, f"eth{port}_tx", stall=0.2)
        cocotb.start_soon(self._collect(lambda frame: on_frame(port, frame)))

    def receive(self, frame):
        frame = bytes(frame).ljust(MIN_FRAME, b"\0")
        for at in range(0, len(frame), BEAT):
            part = frame[at : at + BEAT]
            data = int.from_bytes(part + random.randbytes(BEAT - len(part)), "little")
            last, keep = at + BEAT >= len(frame), (1 << len(part)) - 1
            self.rx.send((last << BEAT | keep) << 8 * BEAT | data)

    async def _collect(self, on_frame):
        frame = b""
        while True:
            flags, data = divmod(await self.tx.recv(), 1 << 8 * BEAT)
            last, keep = divmod(flags, 1 << BEAT)
            count = keep.bit_count()
            assert count and keep == (1 << count) - 1 and (last or count == BEAT)
            frame += data.to_bytes(BEAT, "little")[:count]
            if last:
                assert len(frame) >= MIN_FRAME
                on_frame(frame)
                frame = b""


class Bench:
    def __init__(self, dut):
        self.dut = dut
        self.net, self.roce, self.rdma = (
            Registers(dut, f"{name}_regs", dut[f"{name}_req_i"], dut[f"{name}_rsp_o"])
            for name in ("net", "roce", "nvme_rdma")
        )
        self.target = Target(dut)
        self.macs = [Mac(dut, port, self._on_frame) for port in range(2)]
        self.hosts = []  # Those that finish() waits for.
        self.other_frames = [[], []]
        self._receivers = {}  # By the host's QPN.
        self._source_ports = {}
        self._free_conns = random.sample(range(1024), 1024)
        self._lookup_writes = []
        self._lookup = LookupTable(lambda slot, _: self._lookup_writes.append(slot))
        self._frames = 0
        self._now_us = (1 << 32) - random.randrange(1, TIMEOUT_US)  # So that it wraps.
        dut.now_us_i.value = self._now_us

    @classmethod
    async def create(cls, dut):
        self = cls(dut)
        await start(dut, 16)
        await self.settle()
        for port, mac in enumerate(BRIDGE_MACS):
            await self._set_mac(f"port[{port}]", mac)
            await self.net.write(f"port[{port}].control", enable=1, max_frame=9014)
        return self

    async def connect(self, mtu=256, read_depth=16, conn=None, path=None, **options):
        """Open a queue pair. Both of its PSNs wrap within the first few packets."""
        conn = self._free_conns.pop() if conn is None else conn
        path = Path(*random.sample(range(2, PSNS - 1), 2), **path or {})
        psns = {name: PSNS - random.randint(1, 6) for name in ("host_psn", "bridge_psn")}
        settings = {"mtu": mtu, "read_depth": read_depth, **psns}
        host = Host(conn, path, lambda packet: self.inject(path, packet), **settings)
        await self.open(conn, path, host.take_from_bridge, **settings, **options)
        self.hosts.append(host)
        return host

    async def open(self, conn, path, receiver, *, mtu, host_psn, bridge_psn, io=True, **options):
        """Do what the daemon does before its REP. `receiver` gets the bridge's packets."""
        self._receivers[path.host_qp] = path, receiver
        remote, local = (
            int(ip_address(each)).to_bytes(16, "little") for each in (path.host_ip, path.bridge_ip)
        )
        await self.net.write_bytes("path.remote_ip", remote)
        await self.net.write_bytes("path.local_ip", local)
        await self.net.write("path.services", random.getrandbits(32))
        link = {"vid": path.vid, "port": path.port, "pcp": path.pcp, "tos": path.tos}
        await self.net.write("path.link", roce=1, ipv6=path.ipv6, **link)
        await self._set_mac("path", HOST_MAC)
        await self.net.write("path.local_qp", path.bridge_qp)
        await self.net.write("path.remote_qp", path.host_qp)
        await self.net.write("path_command", conn=conn)
        await self.rdma.write("options", conn=conn, io=io)

        await self.roce.write("stage.send_psn", bridge_psn)
        await self.roce.write("stage.receive_psn", host_psn)
        await self.roce.write("stage.timeout_us", TIMEOUT_US)
        options = {"read_depth": 16, "retries": 7, "rnr_retries": 7} | options
        code = (mtu // 256).bit_length()
        await self.roce.write("stage.options", mtu=code, port=path.port, **options)
        await self.roce.write("command", conn=conn, op=OPEN)

        last_word = path.ipv6 << 14 | 1 << 13 | path.port << 12 | path.vid
        self._lookup.insert(remote + local + struct.pack("<2I", path.bridge_qp, last_word))
        (slot,) = self._lookup_writes
        self._lookup_writes.clear()
        await self.net.write("lookup_command", conn=conn, op=1, bank=slot.bank, index=slot.row)

    def inject(self, path, packet, **overrides):
        self.macs[path.port].receive(to_bridge(path, packet, **overrides))

    async def state(self, host, op=LOAD):
        await self.roce.write("command", conn=host.conn, op=op)
        return await self.roce.fields("state")

    async def failures(self):
        """Empty the event queue."""
        events = []
        while (event := await self.roce.fields("event_head")).valid:
            assert self.dut.irq_o.value
            events.append((event.conn, FAILURES[event.cause]))
            await self.roce.write("event_pop", 1)
        return events

    async def cycles(self, count):
        await ClockCycles(self.dut.clk_i, count)

    async def until(self, condition):
        while not condition():
            await self.cycles(16)

    async def settle(self):
        """Wait until neither side has anything to do at the present time."""
        while True:
            frames = self._frames
            for source in (*(mac.rx for mac in self.macs), self.target.ops, self.target.holds):
                await source.drain()
            await self.cycles(2)
            if not self.dut.settled_o.value:
                await self.dut.settled_o.rising_edge
            elif frames == self._frames:
                return

    async def wait(self, us):
        await self.settle()
        self._now_us += us
        self.dut.now_us_i.value = self._now_us % (1 << 32)
        for host in self.hosts:
            host.requester.pass_time(us)
        await self.settle()

    async def finish(self, timeouts=0):
        """Let all commands end, within this many time-outs, and check that nothing is left."""

        def done():
            return all(host.done for host in self.hosts) and not self.target.open_ops

        await self.settle()
        for us in [ACK_DELAY_US + 1] + [TIMEOUT_US + 1, ACK_DELAY_US + 1] * timeouts:
            if not done():
                await self.wait(us)
        assert await self.failures() == []
        logs = [(host.to_bridge.log[-12:], host.from_bridge.log[-12:]) for host in self.hosts]
        assert done(), f"ops {self.target.open_ops} are open after the packets {logs}"
        assert not self.target.slots_out
        sqe_t = package("nvme_pkg").sqe_t
        for host in self.hosts:
            sent = [sqe_t.unpack(command.sqe) | {"dptr": 0} for command in host.commands.values()]
            assert [sqe | {"dptr": 0} for sqe in self.target.received[host.conn]] == sent

    async def succeed(self, timeouts=0):
        await self.finish(timeouts)
        assert {c.status for host in self.hosts for c in host.commands.values()} <= {0}

    async def _set_mac(self, name, mac):
        high, low = divmod(int(mac.replace(":", ""), 16), 1 << 32)
        await self.net.write(f"{name}.mac_high", high)
        await self.net.write(f"{name}.mac_low", low)

    def _on_frame(self, port, data):
        self._frames += 1
        frame = Ether(data)
        if BTH not in frame:
            self.other_frames[port].append(frame)
            return
        qpn, sport = frame[BTH].dqpn, frame[UDP].sport
        path, receiver = self._receivers[qpn]
        assert port == path.port
        assert self._source_ports.setdefault(qpn, sport) == sport, "the flow changed its port"
        receiver(from_bridge(path, frame))
