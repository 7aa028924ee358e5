"""The life of a load generator's run, on a clock of the test's own."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest
from pydantic import ValidationError

from fakes import MIB, Clock, RegisterFile, disk, mapped, one_core
from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.config.model import Config
from nvbridge.config.workload import Workload
from nvbridge.hw.meter import Counts, Group, Meter
from nvbridge.hw.registers.perf import Start
from nvbridge.hw.target import Abilities, Access, TargetRegisters
from nvbridge.nvmf.associations import Associations
from nvbridge.nvmf.fabric import Fabric
from nvbridge.nvmf.mailbox import Mailbox
from nvbridge.nvmf.namespaces import NamespaceTable
from nvbridge.telemetry.perf.generator import ALLOWANCE, SHUTDOWN_US, TICK_US, LoadGenerator
from nvbridge.telemetry.perf.report import Outcome, rates
from nvbridge.telemetry.perf.runs import Runs
from nvbridge.wire.nvme import Oncs

WRITE = {"rw": "write", "ssds": ["ssdA"], "destroy_data": True}


class Card(RegisterFile):
    """Its commands stay in flight until `remaining` is 0, and for longer if it is `hung`."""

    def __init__(self):
        super().__init__()
        self.perf, self.starts, self.hung = self.card.perf, [], False

    def in_flight(self):
        return int(self.hung or self.words[self.perf.remaining.address] > 0)

    def read(self, address):
        if address == self.perf.in_flight.address:
            return self.in_flight()
        if address == self.perf.completions.address and not self.hung:
            self.words[address] = (self.words[address] + (1 << 30)) % (1 << 32)
        return super().read(address)

    def write(self, address, value):
        if address == self.perf.start.address:
            self.starts.append(Start(value))
        super().write(address, value)


class Bench:
    def __init__(self, connections=8, namespaces=4):
        self.clock, self.card = Clock(), Card()
        self.tables = tables = create_autospec(TargetRegisters, instance=True)
        self.mailbox = create_autospec(Mailbox, instance=True)
        tables.meter = Meter(self.card.card.meter)
        tables.namespace_in_flight.return_value = 0
        tables.queue_status.side_effect = lambda _: SimpleNamespace(in_flight=self.card.in_flight())
        self.ssds = [self._ssd(0, "A", 512), self._ssd(1, "B", 4096)]
        drives, scheduler = {ssd.serial: ssd for ssd in self.ssds}, self.clock.scheduler
        self.namespaces = NamespaceTable(
            one_core(tables), scheduler, drives, namespaces, 128 * 1024
        )
        self.associations = Associations(self.namespaces, scheduler, BOARD)
        self.fabric = Fabric(
            tables, self.mailbox, self.associations, scheduler, BOARD, connections, 128
        )
        generator = LoadGenerator(
            self.card.card, tables, self.fabric, self.namespaces, scheduler, BOARD
        )
        self.perf = Runs(lambda: {0: generator})
        self.at_rest = self.pools()

    @staticmethod
    def _ssd(index, serial, block_size):
        ssd = SimpleNamespace(index=index, name=f"ssd{serial}", serial=serial, problem=None)
        ssd.size, ssd.block_size, ssd.flush = 96 * MIB, block_size, lambda: ()
        ssd.abilities = Abilities(32 * 1024, Oncs(0))
        return ssd

    def apply(self, config):
        self.associations.apply(config)
        self.fabric.apply(config, range(2))

    def pools(self):
        return self.fabric.capacity.free, *map(sorted, (self.fabric._free, self.namespaces._free))

    def start(self, **request):
        workload = Workload(**request)
        by_name = {ssd.name: ssd for ssd in self.ssds}
        ssds = [by_name[name] for name in workload.ssds] or self.ssds
        return self.perf.start(workload, ssds).id

    def watch(self, run, seconds):
        for _ in range(round(10 * seconds)):
            self.clock.run(SECOND // 10)
            status = self.perf.status(run).model_dump()
        return status


def test_a_timed_run_is_topped_up_until_its_end_and_gives_all_back():
    bench = Bench()
    run = bench.start(runtime=8, iodepth=3)
    assert Counter((s.job, s.block_4k, s.span, s.rewind) for s in bench.card.starts) == {
        (job, job, 14, rewind): 1 if rewind else 2 for job in (0, 1) for rewind in (0, 1)
    }
    assert {call.args[-1] for call in bench.tables.store_map.call_args_list} == {Access.READ_ONLY}
    bench.card.perf.remaining.write(5)
    status = bench.watch(run, 7.9)
    assert status["state"] == "running" and bench.card.perf.remaining.read() == ALLOWANCE
    assert status["completed"] > 1 << 32 and bench.pools() != bench.at_rest
    with pytest.raises(BridgeError, match=r"run 1 is still running"):
        bench.start()
    result = bench.watch(run, 0.2)["result"]
    assert result["stopped"] is None and not result["simulated"]
    assert bench.pools() == bench.at_rest and bench.tables.clear_map.call_count == 2


def test_a_counted_run_is_never_topped_up():
    bench = Bench()
    run = bench.start(ios=3)
    bench.watch(run, 20)
    assert len(bench.card.starts) == bench.card.perf.remaining.read() == 3


def test_a_run_ends_without_its_client_but_not_because_the_daemon_was_held_up():
    bench = Bench()
    run = bench.start(runtime=1000)
    bench.clock.sleep_us(60 * SECOND)
    assert bench.watch(run, 1)["state"] == "running"
    bench.clock.run(6 * SECOND)
    assert bench.perf.status(run).result.stopped == "its client has gone"
    assert bench.pools() == bench.at_rest


def test_a_run_that_used_up_its_allowance_says_so():
    bench = Bench()
    run = bench.start()
    bench.card.perf.remaining.write(0)
    assert bench.watch(run, 1)["result"]["stopped"] == "the daemon was held up"


def test_a_hung_ssd_keeps_the_run_s_queues_and_stays_unmappable_until_it_answers():
    bench = Bench()
    run = bench.start(runtime=1000, **WRITE)
    bench.card.hung = True
    status = bench.watch(run, 11)
    assert (status["state"], status["problem"]) == ("stopping", "commands for ssdA do not complete")
    assert bench.pools() != bench.at_rest
    bench.perf.check(mapped(of=disk("B")))
    with pytest.raises(BridgeError, match="is writing to ssdA"):
        bench.perf.check(mapped(size=MIB))
    bench.card.hung = False
    assert bench.watch(run, 1)["problem"] is None
    assert bench.pools() == bench.at_rest
    bench.perf.check(mapped())


@pytest.mark.parametrize("hung", [False, True])
def test_shutting_down_stops_a_run_and_does_not_wait_for_ever(hung):
    bench = Bench()
    bench.start()
    bench.card.hung = hung
    bench.clock.scheduler.finish(bench.perf.shut_down())
    assert bench.card.perf.remaining.read() == 0
    assert (bench.pools() == bench.at_rest) != hung
    assert bench.clock.time_us < (SHUTDOWN_US if hung else 0) + 4 * TICK_US


def test_no_write_while_a_part_is_mapped_or_draining():
    bench = Bench()
    bench.apply(mapped(size=MIB, read_only=True))
    with pytest.raises(BridgeError, match=r"ssdA is not overwritten, .* mapped as namespace 1"):
        bench.start(**WRITE)
    bench.tables.namespace_in_flight.return_value = 1
    bench.apply(Config())
    bench.clock.run(SECOND)
    with pytest.raises(BridgeError, match="still running"):
        bench.start(**WRITE)
    bench.tables.namespace_in_flight.return_value = 0
    bench.clock.run(SECOND)
    bench.start(**WRITE)
    assert bench.tables.store_map.call_args.args[-1] == Access.ALL


@pytest.mark.parametrize(
    ("card", "workload", "cause"),
    [
        ({"connections": 1}, {}, "left 1 connections, not 2"),
        ({"namespaces": 1}, {}, "room for 1 more namespaces, not 2"),
        ({}, {"bs": 512}, "ssdB moves 4096 to 32768 bytes in a command, not 512"),
        ({}, {"bs": 65536}, "ssdA moves 512 to 32768 bytes"),
        ({}, {"ssds": ["ssdA", "ssdA"]}, "ssdA is named twice"),
    ],
)
def test_a_refusal_takes_nothing(card, workload, cause):
    bench = Bench(**card)
    with pytest.raises(BridgeError, match=cause):
        bench.start(**workload)
    assert bench.pools() == bench.at_rest and not bench.card.starts


@pytest.mark.parametrize(
    ("workload", "cause"),
    [
        ({"rw": "randwrite", "ssds": ["ssd0"]}, "confirm that with `destroy_data`"),
        ({"rw": "write", "destroy_data": True}, "name each SSD"),
        ({"destroy_data": True}, "is for `rw` write"),
        ({"bs": 1536}, "power of two"),
        ({"bs": 256}, "power of two from 512"),
        ({"runtime": 1, "ios": 1}, "not both"),
        ({"runtime": float("nan")}, "runtime"),
        ({"iodepth": 129}, "iodepth"),
    ],
)
def test_a_bad_workload_is_refused(workload, cause):
    with pytest.raises(ValidationError, match=cause):
        Workload(**workload)


def test_a_namespace_that_waits_for_a_run_starts_after_it():
    bench = Bench(namespaces=2)
    run, config = bench.start(), mapped()
    bench.apply(config)
    (volume,) = config.volumes
    assert "load generator" in bench.namespaces.why_waiting(volume)
    bench.perf.stop(run)
    bench.watch(run, 1)
    assert bench.namespaces.why_waiting(volume) is None


@pytest.mark.parametrize("slowdown", [1, 7000])
def test_rates_come_from_cycles_whatever_the_meter_s_clock(slowdown):
    outcomes = {
        "ssd0": Outcome(Counts(300, 300 * 512, 3000 * slowdown), Counts()),
        "ssd1": Outcome(Counts(100, 100 * 512, 4000 * slowdown), Counts(5, 0, 1000 * slowdown)),
    }
    total, parts = rates(outcomes, cycles=250_000, command_cycles=8000 * 250)
    assert [row.iops for row in (total, *parts)] == [400_000, 300_000, 100_000]
    assert [row.latency_us.mean for row in (total, *parts)] == pytest.approx([17.5, 10, 40])
    assert (total.bytes_per_second, total.failed) == (400_000 * 512, 5)


def test_a_run_counts_for_no_port_and_a_port_s_count_never_falls():
    meter, raw = Meter(RegisterFile().card.meter), Counter()
    meter._load = lambda *row: {"read": Counts(raw[row])}
    port, namespace = (Group.PORT, 0), (Group.NAMESPACE, 9)
    raw[port] = 10
    assert meter.read(*port)["read"].commands == 10
    meter.assign_no_port(conn=3, namespace=9)
    raw[port], raw[namespace] = 110, 104  # Four more ended between the two reads.
    assert meter.read(*port)["read"].commands == 10
    raw[port], raw[namespace] = 212, 200
    meter.end_no_port(9)
    raw[namespace] = 0
    assert meter.read(*port)["read"].commands == 12


def test_a_histogram_counts_from_its_restart_and_through_a_wrap():
    meter, raw, loads = Meter(RegisterFile().card.meter), Counter({9: (1 << 32) - 3}), []
    meter._load = lambda *_: {"read": Counts(raw.total()), "write": Counts()}
    meter._bucket = lambda ssd, writes, bucket: loads.append(writes) or raw[bucket] % (1 << 32)
    meter.restart(Group.SSD, 2)
    for _ in range(3):
        raw[9] += 1 << 31
        meter.latencies(2)
    loads.clear()
    assert meter.latencies(2) == {"read": [0] * 9 + [3 << 31] + [0] * 22, "write": [0] * 32}
    assert not loads, "an idle SSD's buckets were read"
