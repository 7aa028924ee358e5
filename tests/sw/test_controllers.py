"""Grants, keep-alive expiry and draining, on a clock of the test's own."""

import struct
from collections import Counter
from itertools import chain, repeat
from types import SimpleNamespace
from unittest.mock import create_autospec

import pytest

from fakes import MIB, NQN, Clock, mapped, one_core, with_port
from nvbridge.base.timing import BOARD, SECOND
from nvbridge.config.model import Config, Listener
from nvbridge.hw.meter import Counts, Meter
from nvbridge.hw.registers.target import Cache
from nvbridge.hw.registers.target import QueueStatusHalted as Halted
from nvbridge.hw.target import Abilities, TargetRegisters
from nvbridge.journal.records import AtomicSizes
from nvbridge.nvmf.associations import Associations
from nvbridge.nvmf.commands import Command
from nvbridge.nvmf.fabric import MAX_AWAITING_CONNECT, Fabric
from nvbridge.nvmf.mailbox import Mailbox
from nvbridge.nvmf.namespaces import NamespaceTable
from nvbridge.wire.nvme import Oncs
from nvbridge.wire.nvme_data import SmartLog
from support import nvme

OTHER_HOST = "nqn.2025-01.org.example:other"


class Bench:
    def __init__(self, connections=1024):
        self.clock = Clock()
        self.in_flight, self.halted = Counter(), Counter()  # By connection.
        self.tables = tables = create_autospec(TargetRegisters, instance=True)
        self.mailbox = create_autospec(Mailbox, instance=True)
        tables.cache.return_value = Cache(0)
        tables.meter = create_autospec(Meter, instance=True)
        tables.meter.read.return_value = dict.fromkeys(("read", "write"), Counts())
        tables.next_halt.return_value = None
        tables.namespace_in_flight.return_value = 0
        tables.queue_status.side_effect = lambda conn: SimpleNamespace(
            in_flight=self.in_flight[conn], halted=self.halted[conn]
        )
        drive = SimpleNamespace(index=0, size=64 * MIB, block_size=512, health=SmartLog())
        drive.dlfeat, drive.hot_kelvins = 0, (0, 0)
        drive.atomic, drive.preferred = AtomicSizes(), None
        self.drive = drive
        drive.abilities = Abilities(32 * 1024, Oncs.DATASET_MANAGEMENT)
        drive.flush = self._flush
        self.flushes, self.flush_works = 0, True
        self.namespaces = NamespaceTable(
            one_core(tables), self.clock.scheduler, {"A": drive}, 4, 128 * 1024
        )
        self.associations = Associations(self.namespaces, self.clock.scheduler, BOARD)
        self.fabric = Fabric(
            tables, self.mailbox, self.associations, self.clock.scheduler, BOARD, connections, 128
        )
        self.apply(with_port(mapped(), ips=["192.0.2.1/24"]))

    def apply(self, config):
        self.associations.apply(config)
        self.fabric.apply(config, range(2))

    def _flush(self):
        self.flushes += 1
        yield SECOND // 2
        return self.flush_works

    def halt(self, link, cause):
        self.halted[link.conn] = cause
        self.tables.next_halt.side_effect = chain([link.conn], repeat(None))
        self.mailbox.serve_one.side_effect = lambda _: False
        self.fabric.poll()

    def controller(self, subnqn=NQN, hostnqn=nvme.HOST, transport="tcp", **connect):
        admin = Link(self, transport)
        admin.names = subnqn, hostnqn
        admin.cntlid = admin.ok(nvme.connect(subnqn, hostnqn, **connect)).result
        admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
        return admin

    def connect_io(self, admin, qid=1, transport="tcp", **connect):
        """Return a new link and the reply to its Connect."""
        link = Link(self, transport)
        return link, link.run(nvme.connect(*admin.names, qid=qid, cntlid=admin.cntlid, **connect))


class Link:
    """Plays a transport's connection, and the hardware's mailbox."""

    def __init__(self, bench, transport="tcp", route="from the host", tls=None):
        self.listener, self.route = Listener(transport=transport), route
        self.bench, self.closed_because, self.tls = bench, None, tls
        self.conn = bench.fabric.attach(self)

    def heard(self):
        pass

    def connected(self, io, may_imply_success):
        pass

    def close(self, reason):
        self.closed_because = reason
        self.bench.fabric.stop(self.conn)
        self.bench.clock.scheduler.spawn(self.bench.fabric.detach(self.conn))

    def run(self, request):
        def read(length, offset):
            return request.data[offset : offset + length]

        command = Command(self.conn, request.sqe(7), len(request.data) or request.length, read)
        replies = []
        self.bench.mailbox.serve_one.side_effect = lambda serve: replies.append(serve(command))
        self.bench.fabric.poll()
        return replies[0]

    def ok(self, request):
        reply = self.run(request)
        assert reply.status == nvme.SUCCESS
        return reply


@pytest.fixture
def bench():
    return Bench()


def granted(admin, wanted):
    return (admin.ok(nvme.set_queue_count(wanted)).result & 0xFFFF) + 1


def test_ports_are_capped_only_while_subsystems_listen_on_both(bench):
    bench.tables.cap_ports.assert_called_with(False)
    config = with_port(mapped(), ips=["192.0.2.1/24"])
    both = config.subsystems[0].model_copy(update={"listeners": (Listener(), Listener(port=1))})
    bench.apply(config.model_copy(update={"subsystems": (both,)}))
    bench.tables.cap_ports.assert_called_with(True)

    admin, link = bench.controller(), Link(bench)
    link.listener = Listener(port=1)
    link.ok(nvme.connect(*admin.names, qid=1, cntlid=admin.cntlid))
    assert bench.tables.store_queue.call_args.kwargs["port"] == 1


@pytest.mark.parametrize(
    ("change", "status", "where"),
    [
        ({"recfmt": 1}, nvme.CONNECT_FORMAT, 0),
        ({"size": 1}, nvme.CONNECT_PARAMETERS, 44),
        ({"size": 129}, nvme.CONNECT_PARAMETERS, 44),
        ({"cntlid": 3}, nvme.CONNECT_PARAMETERS, 1 << 16 | 16),
        ({"qid": 1, "cntlid": 3}, nvme.CONNECT_PARAMETERS, 1 << 16 | 16),
        ({"subnqn": NQN + "x"}, nvme.CONNECT_PARAMETERS, 1 << 16 | 256),
        ({"hostnqn": "n" * 256}, nvme.CONNECT_PARAMETERS, 1 << 16 | 512),
        ({"hostnqn": "two\nlines"}, nvme.CONNECT_PARAMETERS, 1 << 16 | 512),
    ],
)
def test_a_refused_connect_points_at_its_field(bench, caplog, change, status, where):
    reply = Link(bench).run(nvme.connect(**{"subnqn": NQN, **change}))
    assert (reply.status, reply.result) == (status, where)
    field = {"size": "sqsize", "qid": "cntlid"}.get(name := next(iter(change)), name)
    assert f": {field.upper()} " in caplog.text


def test_a_host_cannot_join_another_hosts_controller(bench):
    admin = bench.controller()
    request = nvme.connect(NQN, OTHER_HOST, qid=1, cntlid=admin.cntlid)
    assert Link(bench).run(request).status == nvme.CONNECT_PARAMETERS


def test_commands_out_of_sequence_are_refused(bench):
    link = Link(bench)
    assert link.run(nvme.property_get(nvme.CAP)).status == nvme.SEQUENCE_ERROR
    link.names, link.cntlid = (NQN,), link.ok(nvme.connect(NQN)).result
    assert link.run(nvme.connect(NQN)).status == nvme.SEQUENCE_ERROR
    assert link.run(nvme.identify(1)).status == nvme.SEQUENCE_ERROR
    assert bench.connect_io(link)[1].status == nvme.SEQUENCE_ERROR


def test_identify_advertises_only_what_the_ssd_can_do(bench):
    data = bench.controller().ok(nvme.identify(1)).data
    assert (data[77], data[520]) == (3, 0b100100)  # MDTS and ONCS, which has reservations.


@pytest.mark.parametrize(("transport", "sgls"), [("tcp", 0x300001), ("roce", 0x100005)])
def test_identify_names_the_descriptors_of_its_transport(bench, transport, sgls):
    data = bench.controller(transport=transport).ok(nvme.identify(1)).data
    assert struct.unpack_from("<I", data, 536) == (sgls,)
    assert struct.unpack_from("<IIHxB", data, 1792) == (260, 1, 0, 1)  # IOCCSZ to MSDBD.


def test_discovery_describes_each_transport_as_a_port_of_its_own(bench):
    listeners = [{"transport": name} for name in ("tcp", "roce", "iwarp")]
    bench.apply(mapped(with_port(ips=["192.0.2.1/24"]), listeners=listeners))
    askers = (bench.controller(nvme.DISCOVERY, **each) for each in listeners)
    logs = b"".join(each.ok(nvme.get_log(0x70, 1024, 1024)).data for each in askers)
    entries = struct.iter_unpack("<B3xH762x3B5xH246x", logs)  # TRTYPE, PORTID and TSAS.
    assert list(entries) == [
        (3, 0, 0, 0, 0, 0),
        (1, 0x100, 1, 4, 1, 0xFFFF),
        (1, 0x200, 1, 5, 1, 0),
    ]


@pytest.mark.parametrize(
    ("listens", "other"), [("tcp", "roce"), ("roce", "tcp"), ("iwarp", "roce")]
)
def test_a_subsystem_is_reached_only_on_the_transports_of_its_listeners(bench, listens, other):
    bench.apply(mapped(with_port(), listeners=[{"transport": listens}]))
    assert Link(bench, other).run(nvme.connect(NQN)).status == nvme.CONNECT_PARAMETERS
    Link(bench, listens).ok(nvme.connect(NQN))


def test_a_controller_keeps_all_its_queues_on_one_transport(bench):
    admin = bench.controller(transport="roce")
    assert bench.connect_io(admin, transport="tcp")[1].status == nvme.CONNECT_PARAMETERS
    assert bench.connect_io(admin, transport="roce")[1].status == nvme.SUCCESS


def test_connections_that_never_connect_are_limited_and_time_out(bench):
    links = [Link(bench) for _ in range(MAX_AWAITING_CONNECT + 1)]
    assert [link for link in links if link.closed_because] == links[:1]
    links[1].ok(nvme.connect(NQN))
    bench.clock.run(BOARD.connect_us)
    assert [link for link in links if not link.closed_because] == [links[1]]


def test_a_host_has_grace_only_until_it_can_write(bench):
    admin = bench.controller(kato=5000)
    bench.tables.store_keep_alive.assert_called_with(admin.conn, 6 * SECOND)
    bench.connect_io(admin)
    bench.tables.store_keep_alive.assert_called_with(admin.conn, 5 * SECOND)
    for kato_ms in (0xFFFF_FFFF, 0):
        admin.ok(nvme.Request(nvme.SET_FEATURES, dwords=(0x0F, kato_ms)))
        bench.tables.store_keep_alive.assert_called_with(admin.conn, kato_ms * 1000)


def test_only_hardware_finds_a_host_silent_and_that_ends_its_controller(bench):
    admin = bench.controller(kato=5000)
    io, _ = bench.connect_io(admin)
    bench.tables.queue_status.reset_mock()
    bench.clock.run(60 * SECOND)
    assert bench.tables.queue_status.call_count >= 60 * 8 // 5
    assert admin.closed_because is None
    bench.halt(io, Halted.SILENT)
    assert admin.closed_because == "no Keep Alive within 5000 ms"
    assert io.closed_because


def test_a_host_is_its_nqn_until_its_last_queue_has_drained(bench):
    def number(admin):
        link, _ = bench.connect_io(admin)
        return link, bench.tables.store_queue.call_args.kwargs["host"]

    (busy, first), (_, again) = (number(admin := bench.controller()), number(bench.controller()))
    other, second = number(bench.controller(hostnqn=OTHER_HOST))
    assert 0 != first == again != second != 0
    bench.tables.count_hosts.assert_called_with(2)
    bench.in_flight[other.conn] = 1
    for each in (admin, other):
        each.close("a test")
    bench.clock.run(SECOND)
    assert busy.closed_because
    bench.tables.count_hosts.assert_called_with(2)
    bench.in_flight[other.conn] = 0
    bench.clock.run(SECOND)
    bench.tables.count_hosts.assert_called_with(1)


def test_a_new_controller_gets_no_io_until_the_dead_one_has_drained(bench):
    old = bench.controller()
    busy, _ = bench.connect_io(old)
    bench.in_flight[busy.conn] = 1
    old.close("a test")
    assert bench.connect_io(bench.controller(hostnqn=OTHER_HOST))[1].status == nvme.SUCCESS
    new = bench.controller()
    waiting, reply = bench.connect_io(new)
    bench.clock.run(SECOND)
    assert reply is None
    bench.mailbox.answer.assert_not_called()
    bench.in_flight[busy.conn] = 0
    bench.clock.run(SECOND)
    conn, cid, reply = bench.mailbox.answer.call_args.args
    assert (conn, cid, reply.status, reply.result) == (waiting.conn, 7, nvme.SUCCESS, new.cntlid)


def test_no_host_gets_io_until_the_core_that_a_subsystem_left_has_drained(bench):
    busy, _ = bench.connect_io(bench.controller())
    bench.in_flight[busy.conn] = 1
    config, listener = bench.associations.config, Listener(port=2)
    moved = config.subsystems[0].model_copy(update={"listeners": (listener,)})
    bench.apply(config.model_copy(update={"subsystems": (moved,)}))
    admin, io = Link(bench), Link(bench)
    admin.listener = io.listener = listener
    cntlid = admin.ok(nvme.connect(NQN, OTHER_HOST)).result
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    assert io.run(nvme.connect(NQN, OTHER_HOST, qid=1, cntlid=cntlid)) is None
    bench.in_flight[busy.conn] = 0
    bench.clock.run(SECOND)
    conn, _, reply = bench.mailbox.answer.call_args.args
    assert (conn, reply.status) == (io.conn, nvme.SUCCESS)


@pytest.mark.parametrize(("cc", "during", "after"), [(0, 1, 0), (nvme.CC_SHUTDOWN, 5, 9)])
def test_reset_and_shutdown_end_only_when_io_has_drained(bench, cc, during, after):
    admin = bench.controller()
    io, _ = bench.connect_io(admin)
    bench.in_flight[io.conn] = 1
    admin.ok(nvme.property_set(nvme.CC, cc))
    assert admin.ok(nvme.property_get(nvme.CSTS)).result == during
    bench.in_flight[io.conn] = 0
    bench.clock.run(SECOND)
    assert admin.ok(nvme.property_get(nvme.CSTS)).result == after


@pytest.mark.parametrize(("works", "csts"), [(True, 0b1001), (False, 0b1010)])
def test_shutdown_flushes_after_the_last_command_and_ends_after_the_flush(bench, works, csts):
    bench.flush_works = works
    admin = bench.controller()
    io, _ = bench.connect_io(admin)
    bench.in_flight[io.conn] = 1
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_SHUTDOWN))
    bench.clock.run(SECOND)
    assert bench.flushes == 0
    bench.in_flight[io.conn] = 0
    bench.clock.run(SECOND // 4)
    assert (bench.flushes, admin.ok(nvme.property_get(nvme.CSTS)).result) == (1, 0b0101)
    bench.clock.run(SECOND)
    assert (bench.flushes, admin.ok(nvme.property_get(nvme.CSTS)).result) == (1, csts)


def test_features_read_back_and_cannot_be_saved(bench):
    admin = bench.controller(kato=5000)
    write_cache, queues, events, keep_alive, save = 0x06, 0x07, 0x0B, 0x0F, 1 << 31

    def get(fid):
        return admin.run(nvme.Request(nvme.GET_FEATURES, 0, (fid,)))

    assert [get(fid).result for fid in (write_cache, events, keep_alive)] == [1, 0, 5000]
    for fid, value in ((write_cache, 1), (queues, 0x20002), (events, 0x100), (keep_alive, 9000)):
        admin.ok(nvme.set_feature(fid, value))
        assert admin.run(nvme.set_feature(save | fid, 0)).status == nvme.FEATURE_NOT_SAVEABLE
        assert get(fid).result == value
    assert admin.run(nvme.set_feature(write_cache, 0)).status == nvme.FEATURE_NOT_CHANGEABLE
    assert get(0x7E).status == admin.run(nvme.set_feature(0x7E, 0)).status == nvme.INVALID_FIELD


def test_blocks_are_not_mapped_again_while_old_commands_run(bench):
    admin = bench.controller()
    bench.tables.namespace_in_flight.return_value = 1
    bench.apply(mapped(with_port(ips=["192.0.2.1/24"]), size=MIB))
    bench.clock.run(SECOND)
    assert nvme.namespace_ids(admin.ok(nvme.identify(2)).data) == []
    bench.tables.namespace_in_flight.return_value = 0
    bench.clock.run(SECOND)
    assert nvme.namespace_ids(admin.ok(nvme.identify(2)).data) == [1]


def test_an_event_waits_for_a_request_and_is_masked_until_its_log_is_read(bench):
    admin = bench.controller(nvme.DISCOVERY)
    admin.ok(nvme.set_feature(0x0B, 1 << 31))
    bench.apply(Config())
    assert admin.ok(nvme.Request(nvme.ASYNC_EVENT)).result == 0x70F002
    assert [admin.run(nvme.Request(nvme.ASYNC_EVENT)) for _ in range(4)] == [None] * 4
    assert admin.run(nvme.Request(nvme.ASYNC_EVENT)).status == nvme.EVENT_LIMIT
    bench.apply(with_port(mapped(), ips=["192.0.2.1/24"]))
    bench.mailbox.answer.assert_not_called()
    admin.ok(nvme.get_log(0x70, 1024))
    bench.apply(Config())
    assert bench.mailbox.answer.call_args.args[2].result == 0x70F002
