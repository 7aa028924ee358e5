"""A new daemon takes over from one that was killed, at any point of anything that it was doing."""

import os
from contextlib import suppress
from dataclasses import replace
from random import Random
from unittest.mock import Mock

import pytest

from nvbridge.base.errors import BridgeError
from nvbridge.base.timing import MILLISECOND, SECOND
from nvbridge.config import credentials, model, storage
from nvbridge.config.edits import MapRequest
from nvbridge.config.model import Listener
from nvbridge.config.ports import PortRequest
from nvbridge.config.seats import CardCore
from nvbridge.config.workload import Workload
from nvbridge.daemon import listings
from nvbridge.daemon.bridge import Bridge
from nvbridge.daemon.startup import journal_path
from nvbridge.daemon.statistics import Statistics
from nvbridge.hw.registers.target import CommandOp
from support import dhchap, host, nvme, rdma_host, roce
from support.bridge import SUBSYSTEM
from support.lockstep import QUICK, LockstepCard
from support.mortal import Killed

CONTROLLERS = {"tcp": host.Controller, "roce": rdma_host.Controller}
CONTROLLERS["iwarp"] = rdma_host.IwarpController
LISTENERS = [Listener(transport=name) for name in CONTROLLERS]
OTHER, OTHER_HOST = f"{SUBSYSTEM}2", f"{nvme.HOST}2"
NOTICES, NAMESPACE_NOTICE, CHANGED_NAMESPACES = 0x0B, 1 << 8, 0x04
DISCOVERY_NOTICE, DISCOVERY_LOG, CFS = 1 << 31, 0x70, 1 << 1
SAMPLES = {"quick": 4, "long": 100}
# The watch is rare, so that most of the daemon's accesses belong to what is being tried.
CALM = replace(QUICK, watch_us=200 * MILLISECOND, ssd_timeout_us=SECOND)


@pytest.fixture
def card():
    with LockstepCard(keeps=True) as card:
        card.start_daemon(CALM)
        serve(card, "ssd0")
        card.host = card.nic()
        yield card


@pytest.fixture(params=["quick", pytest.param("long", marks=pytest.mark.soak)])
def at_any_point(request, card):
    """Run `act` once whole, and then with a kill at points along it. `check` follows each run.

    With `every`, the long form leaves out no point.
    """

    def run(act, check, every=False):
        io = host.Controller(card.host, SUBSYSTEM, OTHER_HOST).io_queue()
        count = card.life.count
        act()
        points = range(card.life.count - count)
        check()
        if not (every and request.param == "long"):
            samples = min(SAMPLES[request.param], len(points))
            points = Random(int(os.environ.get("SEED", 1))).sample(points, samples)
        for point in points:
            print("kill after", point)
            card.life.accesses = point
            act()
            card.life.accesses = None
            check()
            round_trip(io)
        assert card.kills >= len(points) // 2

    return run


def serve(card, device, nqn=SUBSYSTEM):
    card.store.map(MapRequest(device=device, nqn=nqn, any_host=True, listeners=LISTENERS))


def round_trip(io, nsid=1):
    data = os.urandom(512)
    io.ok(nvme.write(3, data, nsid))
    assert io.ok(nvme.read(3, 512, nsid)).data == data


def await_notice(controller):
    controller.admin.ok(nvme.set_feature(NOTICES, NAMESPACE_NOTICE))
    cid = controller.admin.submit(nvme.Request(nvme.ASYNC_EVENT))
    controller.admin.ok(nvme.property_get(nvme.CSTS))
    return cid


def changed_namespaces(controller, cid):
    assert controller.admin.wait(cid).status == nvme.SUCCESS
    return nvme.namespace_ids(controller.admin.ok(nvme.get_log(CHANGED_NAMESPACES, 4096)).data)


def queue_count(card):
    return len(list(card.core.fabric.connections()))


@pytest.mark.parametrize("transport", CONTROLLERS)
def test_a_host_notices_nothing(card, transport):
    controller = CONTROLLERS[transport](card.host, SUBSYSTEM, kato=60_000)
    controller.admin.ok(nvme.set_queue_count(3))
    io, notice = controller.io_queue(), await_notice(controller)
    round_trip(io)

    def state():
        store = card.store
        ssds = [ssd.describe() for ssd in store.bridge.ssds]
        records = [each.record() for each in store.bridge.cores[0].fabric.controllers.values()]
        return ssds, records, store.bridge.cores[0].pools.describe(), listings.connections(store)

    identity = controller.admin.ok(nvme.identify(1)).data
    card.wait_for_pools()
    before = state()
    card.new_daemon()
    assert state() == before
    counts = Statistics(card.store)
    assert counts.io().ports[0].write.commands == 0
    assert counts.events()["frames"]["port0"]["received"] == 0
    assert controller.admin.ok(nvme.identify(1)).data == identity
    round_trip(io)
    round_trip(controller.io_queue())
    serve(card, "ssd1")
    assert changed_namespaces(controller, notice) == [2]
    round_trip(io, nsid=2)
    newcomer = CONTROLLERS[transport](card.host, SUBSYSTEM)
    assert newcomer.cntlid == controller.cntlid + 1
    controller.admin.close()
    newcomer.admin.close()
    card.wait_for_pools(connected=False)


def test_a_kill_during_a_change_leaves_the_old_mapping_or_the_new(card, at_any_point):
    controller = host.Controller(card.host, SUBSYSTEM)
    io, state = controller.io_queue(), {"notice": await_notice(controller), "nsids": [1]}

    def flip():
        state["old"] = card.store.config
        with card.replacing_a_killed_daemon():
            if state["nsids"] == [1]:
                serve(card, "ssd1")
            else:
                card.call("unmap", device="ssd1")
        card.run(200)

    def check():
        stored = storage.load(card.config_path)
        nsids = [namespace.nsid for _, namespace, _ in stored.mappings()]
        assert card.store.config == stored
        assert (stored == state["old"]) == (nsids == state["nsids"])
        if nsids != state["nsids"]:
            assert changed_namespaces(controller, state["notice"]) == [2]
            state.update(notice=await_notice(controller), nsids=nsids)
        assert controller.namespaces() == nsids
        status = io.run(nvme.read(0, 512, nsid=2)).status
        assert status == (nvme.SUCCESS if 2 in nsids else nvme.INVALID_NAMESPACE)
        assert [ssd.resets for ssd in card.bridge.ssds] == [0, 0, 0]

    def there_and_back():
        flip()
        with card.life.spared():
            check()
        flip()

    at_any_point(there_and_back, check, every=True)


@pytest.mark.soak
def test_a_kill_while_a_host_and_its_address_are_removed(card, at_any_point):
    addresses, state = ["192.0.2.1/24", "192.0.2.9/24"], {}

    def prepare():
        card.store.set_port(PortRequest(port=0, ips=addresses))
        card.host.bridge = "192.0.2.9"
        state["io"] = host.Controller(card.host, SUBSYSTEM).io_queue()
        card.host.bridge = "192.0.2.1"

    def remove():
        with card.life.spared():
            prepare()
        with card.replacing_a_killed_daemon():
            card.store.set_port(PortRequest(port=0, ips=addresses[:1]))

    def check():
        kept = len(storage.load(card.config_path).ports[0].addresses) == len(addresses)
        assert card.core.registers.net.port[0].address[1].link.read().valid == kept
        assert queue_count(card) == (4 if kept else 2)
        card.store.set_port(PortRequest(port=0, ips=addresses[:1]))
        card.settles(lambda: card.lent().get("grantable_queues") == 2)

    at_any_point(remove, check, every=True)


def test_each_admin_command_is_answered_once(card, at_any_point):
    controller = host.Controller(card.host, SUBSYSTEM)
    admin = controller.admin

    def reset():
        waiting = [admin.submit(nvme.Request(nvme.ASYNC_EVENT)) for _ in range(2)]
        assert admin.ok(nvme.set_queue_count(2)).result == 0x10001
        admin.ok(nvme.property_set(nvme.CC, nvme.CC_SHUTDOWN & ~1))
        assert all(admin.wait(cid).status != nvme.SUCCESS for cid in waiting)
        admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))

    def check():
        # The host fails on an answer to no command, and SQHD counts every answer.
        state["answers"] += 6
        assert admin.ok(nvme.property_get(nvme.CSTS)).sqhd == state["answers"] % 32
        assert card.lent()["grantable_queues"] == 3

    state = {"answers": 2}
    at_any_point(reset, check)


@pytest.mark.parametrize("transport", CONTROLLERS)
@pytest.mark.soak
def test_a_host_that_is_connecting_gets_in_or_is_closed(card, at_any_point, transport):
    def come_and_go():
        before = set(card.host.endpoints())
        try:
            controller = CONTROLLERS[transport](card.host, SUBSYSTEM)
            round_trip(controller.io_queue())
        except (ConnectionError, roce.RejectedError):
            assert card.life.accesses is None, "only a kill may cost it a connection"
        for endpoint in set(card.host.endpoints()) - before:
            endpoint.reset()
        card.settles(lambda: queue_count(card) == 2, patience_us=100 * SECOND)
        card.run(200)

    def check():
        lent = {"connections": 2, "grantable_queues": 2}
        card.settles(lambda: card.lent() == lent, patience_us=100 * SECOND)
        assert len(card.core.fabric._queues) == 2

    at_any_point(come_and_go, check)


@pytest.mark.soak
def test_a_shutdown_still_empties_the_cache_and_resets_no_ssd(card, at_any_point):
    def shut_down():
        with card.life.spared():
            controller = host.Controller(card.host, SUBSYSTEM)
            controller.io_queue().ok(nvme.write(0, bytes(512)))
            assert card.bus.command("caches")["bytes"][0]
        controller.admin.ok(nvme.property_set(nvme.CC, nvme.CC_SHUTDOWN))
        while (csts := controller.admin.ok(nvme.property_get(nvme.CSTS)).result) >> 2 != 2:
            card.run(MILLISECOND)
        assert csts == 0b1001
        assert not card.bus.command("caches")["bytes"][0]
        controller.admin.tcp.reset()

    def check():
        assert card.finish(card.bridge.ssds[0].read_smart()).host_write_commands
        assert card.bridge.ssds[0].resets == 0

    at_any_point(shut_down, check)


@pytest.mark.parametrize("fault", ["fatal", "link-down", "root-link-down"])
@pytest.mark.soak
def test_the_recovery_of_an_ssd_is_finished(card, at_any_point, fault):
    serve(card, "ssd1", OTHER)
    io = host.Controller(card.host, OTHER).io_queue()
    card.new_daemon(replace(CALM, watch_us=20 * MILLISECOND, ssd_timeout_us=20 * MILLISECOND))

    def fail():
        resets, kills = card.bridge.ssds[1].resets, card.kills
        card.fault(fault, 1)
        card.settles(lambda: card.bridge.ssds[1].resets > resets or card.kills > kills)

    def check():
        deadline_us = card.bus.now_us() + 2 * SECOND
        while card.finish(card.bridge.ssds[1].diagnose()) or card.bridge.ssds[1].problem:
            assert card.bus.now_us() < deadline_us
            card.run(2 * MILLISECOND)
        card.settles(lambda: not card.bridge.backplane.recovery.busy)
        round_trip(io)

    at_any_point(fail, check)


def test_a_run_of_the_load_generator_is_ended(card, at_any_point):
    def run():
        with card.replacing_a_killed_daemon():
            card.bridge.start_perf(Workload(ssds=("ssd1",), iodepth=2, ios=20))
        card.settles(lambda: not card.bridge.perf.uses(card.bridge.ssds[1]))

    def check():
        card.settles(lambda: card.lent()["grantable_queues"] == 2)
        assert not card.core.registers.perf.in_flight.read()
        assert len(card.bridge.namespaces._free) == card.bridge.namespaces.capacity - 1

    at_any_point(run, check)


def test_a_kill_during_adoption(card, at_any_point):
    io = rdma_host.Controller(card.host, SUBSYSTEM).io_queue()

    def restart():
        count = card.life.count
        with card.replacing_a_killed_daemon():
            card.new_daemon(accesses=card.life.accesses)
        card.life.count += count

    at_any_point(restart, lambda: round_trip(io))


def test_what_happened_without_a_daemon_is_caught_up_with(card):
    serve(card, "ssd1", OTHER)
    stays, leaves = (host.Controller(card.host, SUBSYSTEM) for _ in range(2))
    io, notice = stays.io_queue(), await_notice(stays)
    leaves.io_queue()
    removed = host.Controller(card.host, OTHER)
    leaves.admin.tcp.reset()
    asked = stays.admin.submit(nvme.identify(0x02))
    card.bus.sleep_us(MILLISECOND)
    first, second = card.store.config.subsystems
    both = (*first.namespaces, second.namespaces[0].replace(nsid=2))
    edit(card, first.replace(namespaces=both))
    card.new_daemon()
    assert nvme.namespace_ids(stays.admin.wait(asked).data) == [1, 2]
    assert changed_namespaces(stays, notice) == [2]
    removed.admin.tcp.wait_closed()
    round_trip(io, nsid=2)
    card.settles(lambda: card.lent()["grantable_queues"] == 2)


def test_authentication_stands_and_an_unfinished_one_lets_nobody_in(card):
    key = dhchap.key(1)
    settings = credentials.Dhchap(key_file=dhchap.key_file(card.folder / "host.key", key))
    subsystem = card.store.config.subsystems[0]
    keyed = subsystem.with_host(credentials.Host(nqn=nvme.HOST, dhchap=settings))
    card.store.edit(lambda old: old.with_subsystem(keyed))
    controller = host.Controller(card.host, SUBSYSTEM, keys=(key,))
    proven, unproven = controller.io_queue(), controller.io_queue(authenticate=False)
    assert key.split(":")[2] not in journal_path(card.config_path).read_text()
    card.new_daemon()
    round_trip(proven)
    unproven.tcp.wait_closed()
    again = controller.handshake(controller.admin)
    again.send(again.negotiate(groups=[0]))
    card.new_daemon(replace(CALM, connect_us=10 * MILLISECOND))
    controller.admin.tcp.wait_closed()
    controller = host.Controller(card.host, SUBSYSTEM, keys=(key,))
    lapsing = controller.handshake(controller.admin)
    lapsing.send(lapsing.negotiate(groups=[0]))
    card.run(20 * MILLISECOND)
    card.new_daemon()
    assert controller.namespaces() == [1]


def edit(card, *subsystems):
    storage.save(card.store.config.replace(subsystems=subsystems), card.config_path)


def test_a_row_of_the_map_that_is_ahead_of_the_journal_passes_to_no_other_host(card):
    host.Controller(card.host, SUBSYSTEM)
    (row,) = (queue.conn for queue, _ in card.core.fabric.connections())
    serve(card, "ssd1")
    edit(card, card.store.config.subsystems[0].replace(allow_any_host=False))
    card.new_daemon()
    target = card.core.registers.target
    target.command.write(op=CommandOp.LOAD_MAP, index=row, ns=0)
    assert not target.visible.read()


def test_daemons_that_die_one_after_another_reset_no_ssd(card):
    io = host.Controller(card.host, SUBSYSTEM).io_queue()
    for _ in range(5):
        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(Bridge, "apply", Mock(side_effect=Killed))
            card.new_daemon()
    card.new_daemon()
    card.run(SECOND)
    assert [(ssd.resets, ssd.fault) for ssd in card.bridge.ssds] == [(0, None)] * 3
    round_trip(io)


def test_an_unmap_still_empties_the_cache(card):
    serve(card, "ssd1")
    io = host.Controller(card.host, SUBSYSTEM).io_queue()
    io.ok(nvme.write(0, bytes(512), nsid=2))
    card.call("unmap", device="ssd1")
    card.settles(lambda: not card.bridge.namespaces.drains(card.bridge.ssds[1]))
    assert card.bus.command("caches")["bytes"][1]
    card.new_daemon()
    card.settles(lambda: not card.bus.command("caches")["bytes"][1])


def test_a_shutdown_whose_ssd_was_lost_stays_a_failure(card):
    admin = host.Controller(card.host, SUBSYSTEM).admin
    card.fault("remove", 0)
    card.settles(lambda: card.bridge.ssds[0].fault)
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_SHUTDOWN))
    card.settles(lambda: card.bridge.ssds[0].problem)
    card.new_daemon()
    assert admin.ok(nvme.property_get(nvme.CSTS)).result & CFS


def test_an_edited_file_reaches_discovery_and_breaks_no_promise(card):
    finder = host.Controller(card.host, nvme.DISCOVERY).admin
    finder.ok(nvme.set_feature(NOTICES, DISCOVERY_NOTICE))
    notice = finder.submit(nvme.Request(nvme.ASYNC_EVENT))
    promised = host.Controller(card.host, SUBSYSTEM).admin
    promised.ok(nvme.identify(1))
    serve(card, "null", OTHER)
    finder.wait(notice)
    finder.ok(nvme.get_log(DISCOVERY_LOG, 1024))
    notice = finder.submit(nvme.Request(nvme.ASYNC_EVENT))
    finder.ok(nvme.property_get(nvme.CSTS))
    first, second = card.store.config.subsystems
    both = (*first.namespaces, second.namespaces[0].replace(nsid=2))
    edit(card, first.replace(namespaces=both))
    card.new_daemon()
    promised.tcp.wait_closed()
    finder.wait(notice)
    finder.ok(nvme.get_log(DISCOVERY_LOG, 1024))
    notice = finder.submit(nvme.Request(nvme.ASYNC_EVENT))
    finder.ok(nvme.property_get(nvme.CSTS))
    edit(card)
    card.new_daemon()
    assert finder.wait(notice).status == nvme.SUCCESS


@pytest.mark.soak
def test_no_host_gets_an_ssd_while_the_last_daemons_writes_to_it_may_land(card):
    controller = host.Controller(card.host, SUBSYSTEM)
    serve(card, "ssd1")
    mapped = card.store.config.subsystems
    card.call("unmap", device="ssd1")
    card.run(MILLISECOND)
    card.fault("stall", 1)
    card.bridge.start_perf(Workload(ssds=("ssd1",), rw="write", destroy_data=True, iodepth=2))
    edit(card, *mapped)
    card.new_daemon(replace(CALM, device_us=SECOND))
    assert controller.namespaces() == [1]
    card.fault("clear", 1)
    card.settles(lambda: controller.namespaces() == [1, 2])


def dangle(path):
    path.unlink()
    path.symlink_to("elsewhere")


@pytest.mark.parametrize(
    ("lose", "cause"),
    [
        (lambda path: path.unlink(), "is missing, and the card still serves 1 controllers"),
        (lambda path: (journal_path(path).unlink(), path.unlink()), "is missing, and the card"),
        (lambda path: path.write_text(""), "is empty"),
        (dangle, "elsewhere, which is missing, and the card"),
    ],
    ids=["missing", "with its journal", "empty", "dangling link"],
)
def test_a_lost_configuration_stops_the_daemon_and_no_host(card, lose, cause):
    io = host.Controller(card.host, SUBSYSTEM).io_queue()
    files = {path: path.read_bytes() for path in (card.config_path, journal_path(card.config_path))}
    lose(card.config_path)
    with pytest.raises(BridgeError, match=cause):
        card.new_daemon()
    round_trip(io)
    for path, content in files.items():
        path.unlink(missing_ok=True)
        path.write_bytes(content)
    card.new_daemon()
    round_trip(io)


@pytest.mark.parametrize("has_host", [False, True])
@pytest.mark.soak
def test_a_daemon_starts_without_a_file_if_no_host_is_there_or_it_may_reset(card, has_host):
    if has_host:
        host.Controller(card.host, SUBSYSTEM)
    card.config_path.unlink()
    card.new_daemon(reset=has_host)
    assert card.store.config == model.Config().with_seats((CardCore(card_id=f"{1:024x}"),))
    assert not card.lent()


def remove_last_line(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "cannot read"),
        (remove_last_line, "lacks its last lines"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"qid", b"qix")), "is damaged"),
    ],
)
@pytest.mark.soak
def test_a_card_is_reset_if_its_journal_is_unfit(card, caplog, damage, cause):
    host.Controller(card.host, SUBSYSTEM).io_queue()
    damage(journal_path(card.config_path))
    card.new_daemon()
    assert cause in caplog.text
    assert not card.lent()
    round_trip(host.Controller(card.host, SUBSYSTEM).io_queue())


def test_a_card_is_reset_on_request_and_after_a_bug(card, monkeypatch):
    host.Controller(card.host, SUBSYSTEM)
    card.new_daemon(reset=True)
    assert not card.lent()
    admin = host.Controller(card.host, SUBSYSTEM).admin
    monkeypatch.setattr(card.core.fabric, "poll", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        admin.ok(nvme.identify(1))
    card.new_daemon()
    assert not card.lent()
