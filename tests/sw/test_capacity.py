"""How connections are shared out: grants, reserves and quotas."""

import pytest

from fakes import NQN, mapped, with_port
from nvbridge.config.model import Quota
from nvbridge.nvmf.capacity import DISCOVERIES_PER_HOST
from support import nvme
from test_controllers import Bench, Link, granted

KEEP_ALIVE_TIMER = 0x0F


def host(number):
    return f"nqn.2025-01.org.example:host{number}"


@pytest.fixture
def bench():
    return Bench()


def set_quotas(bench, *quotas):
    bench.apply(with_port(mapped(), ips=["192.0.2.1/24"]).replace(quotas=quotas))


def connect_all(bench, admin, count):
    links, replies = zip(
        *(bench.connect_io(admin, 1 + n, size=128) for n in range(count)), strict=True
    )
    assert {reply.status for reply in replies} == {nvme.SUCCESS}
    return links


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]


@pytest.mark.parametrize("all_at_once", [False, True])
@pytest.mark.parametrize("hosts", [1, 64])
def test_128_greedy_controllers_get_two_queues_and_leave_room(bench, hosts, all_at_once):
    admins = (bench.controller(hostnqn=host(n % hosts)) for n in range(128 if hosts > 1 else 100))
    grants = {admin: granted(admin, 64) for admin in (list(admins) if all_at_once else admins)}
    assert (max(grants.values()), min(grants.values())) == (64, 2)
    for admin, count in grants.items():
        connect_all(bench, admin, count)
    bench.controller(nvme.DISCOVERY)
    newcomer = bench.controller()
    connect_all(bench, newcomer, granted(newcomer, 64))


@pytest.mark.parametrize(("controllers", "queues"), [(14, 16), (16, 16), (27, 16), (4, 64)])
def test_one_host_gets_what_it_asks_for_while_there_is_room(bench, caplog, controllers, queues):
    for _ in range(controllers):
        admin = bench.controller()
        assert granted(admin, queues) == queues
        connect_all(bench, admin, queues)
    assert not warnings(caplog)


@pytest.mark.parametrize(("cpus", "paths", "hosts"), [(16, 1, 195), (16, 2, 97), (64, 2, 89)])
def test_the_capacity_in_hosts(bench, cpus, paths, hosts):
    controllers = 0
    while bench.fabric.capacity.free_for_io >= 3:
        assert granted(bench.controller(hostnqn=host(controllers // paths)), cpus) >= 2
        controllers += 1
    assert controllers // paths == hosts


def test_io_leaves_room_for_admin_queues_and_those_for_discovery(bench, caplog):
    set_quotas(bench, Quota(host=nvme.HOST, connections=1024))
    admins = [bench.controller() for _ in range(16)]
    assert [granted(admin, 64) for admin in admins] == [64] * 15 + [16]
    late = [bench.controller(hostnqn=host(n)) for n in range(24)]
    assert late[0].run(nvme.set_queue_count(1)).status == nvme.INTERNAL_ERROR
    assert bench.connect_io(late[1])[1].status == nvme.CONNECT_BUSY
    assert Link(bench).run(nvme.connect(NQN, host(99))).status == nvme.CONNECT_BUSY
    for _ in range(8):
        bench.controller(nvme.DISCOVERY)
    assert Link(bench).run(nvme.connect(nvme.DISCOVERY)).status == nvme.CONNECT_BUSY
    culprits = nvme.HOST, host(0), host(1), host(99), nvme.HOST
    for name, text in zip(culprits, warnings(caplog), strict=True):
        assert name in text and "every connection is in use; disconnect idle hosts" in text
    connect_all(bench, admins[-1], 16)
    for admin in admins:
        admin.close("a test")
    assert granted(late[0], 64) == 64


def test_a_grant_outlasts_its_queues_until_a_reset(bench):
    admin = bench.controller()
    for link in connect_all(bench, admin, granted(admin, 8)):
        link.close("a test")
    bench.fabric.lend(bench.fabric.capacity.free_for_io)
    assert granted(admin, 64) == 8
    connect_all(bench, admin, 8)
    assert bench.connect_io(admin, 9)[1].status == nvme.CONNECT_PARAMETERS
    admin.ok(nvme.property_set(nvme.CC, 0))
    assert bench.fabric.capacity.free_for_io == 8


def test_a_host_gains_nothing_by_not_asking(bench):
    bench.fabric.lend(512)
    admin = bench.controller()
    connect_all(bench, admin, 2)
    assert bench.connect_io(admin, 3)[1].status == nvme.CONNECT_BUSY


@pytest.mark.parametrize("named", [nvme.HOST, None])
def test_a_quota_spans_a_hosts_controllers_and_spares_discovery(bench, caplog, named):
    set_quotas(bench, Quota(host=named, connections=12))
    first = bench.controller()
    assert [granted(first, 8), granted(bench.controller(), 8)] == [8, 2]
    assert Link(bench).run(nvme.connect(NQN)).status == nvme.CONNECT_BUSY
    for text in warnings(caplog):
        assert nvme.HOST in text and "its quota is 12 connections; raise that" in text
    assert len(warnings(caplog)) == 2
    bench.controller(nvme.DISCOVERY)
    assert granted(bench.controller(hostnqn=host(1)), 16) == (16 if named else 11)
    first.close("a test")
    assert granted(bench.controller(), 16) == 8


def test_one_host_cannot_take_every_connection(bench):
    while (link := Link(bench)).run(nvme.connect(NQN)).status == nvme.SUCCESS:
        pass
    link.close("a test")
    for _ in range(DISCOVERIES_PER_HOST):
        bench.controller(nvme.DISCOVERY)
    assert Link(bench).run(nvme.connect(nvme.DISCOVERY)).status == nvme.CONNECT_BUSY
    assert bench.fabric.capacity.free == 1024 - 767 - DISCOVERIES_PER_HOST


def test_discovery_leaves_room_for_io(bench):
    for number in range(256):
        bench.controller(nvme.DISCOVERY, host(number))
    assert Link(bench).run(nvme.connect(nvme.DISCOVERY)).status == nvme.CONNECT_BUSY
    assert granted(bench.controller(), 16) == 16


def test_a_key_in_place_of_a_host_goes_no_further():
    key = "DHHC-1:00:" + "A" * 48 + ":"
    with pytest.raises(ValueError, match="a key is not an NQN") as refusal:
        Quota(host=key, connections=4)
    assert key not in str(refusal.value)


def test_a_short_grant_names_the_subsystems_limit(bench, caplog):
    assert granted(bench.controller(), 96) == 64
    (text,) = warnings(caplog)
    assert text.startswith(f"{nvme.HOST} asked {NQN} for 96 I/O queues and gets 64")
    assert "`max_io_queues`" in text


@pytest.mark.parametrize(("asked", "held"), [(0, 120_000), (30_000, 30_000), (2**32 - 1, 120_000)])
def test_a_discovery_controllers_time_out_is_bounded(bench, asked, held):
    connected, changed = (bench.controller(nvme.DISCOVERY, kato=kato) for kato in (asked, 5))
    changed.ok(nvme.set_feature(KEEP_ALIVE_TIMER, asked))
    for admin in (connected, changed):
        assert admin.ok(nvme.Request(nvme.GET_FEATURES, 0, (KEEP_ALIVE_TIMER,))).result == held
        bench.tables.store_keep_alive.assert_any_call(admin.conn, (held + 1000) * 1000)
