"""One daemon with two cores: what must hold for a host, whichever core it uses."""

import json

import pytest

from nvbridge.base.timing import MILLISECOND
from nvbridge.config.workload import Workload
from nvbridge.daemon import listings
from support import host, nvme
from support.bridge import SUBSYSTEM, Bridge
from support.cores import CORES, TIMING, TwoCores, passes_between
from support.forked import bridgectl

OLD, NEW = b"o" * 512, b"n" * 512
FLUSH, WRITE_FAULT = nvme.Request(nvme.FLUSH, 1), 0x280


@pytest.fixture(scope="module")
def card():
    with TwoCores() as card:
        card.serve()
        yield card


def test_both_cores_serve_one_subsystem(card):
    first, second = (card.connect(core) for core in CORES)
    assert first.cntlid != second.cntlid
    one, other = first.io_queue(), second.io_queue()
    assert passes_between(one, other) and passes_between(other, one)
    assert len({row.id for row in listings.connections(card.store)}) == 4
    assert [entry[2] for entry in host.discover(card.host(1))] == ["198.18.0.1", "198.18.1.1"]
    stray = nvme.connect(SUBSYSTEM, qid=2, cntlid=first.cntlid)
    assert host.Queue(card.host(1)).run(stray).status == nvme.CONNECT_PARAMETERS


def test_a_new_queue_waits_for_the_hosts_old_one_on_another_core(card):
    old, new = (card.connect(core) for core in CORES)
    io, queue = old.io_queue(), new.open_queue(1, 32)
    card.fault("stall", 0)
    card.submit(0, io, nvme.write(0, OLD))
    io.tcp.reset()
    card.run(MILLISECOND)
    cid = queue.submit(nvme.connect(SUBSYSTEM, qid=1, cntlid=new.cntlid))
    card.run(5 * MILLISECOND)
    (waiting,) = card.bridge.associations.controllers[SUBSYSTEM, new.cntlid].io_queues.values()
    assert card.bridge.cores[1].function.tables.host_of(waiting.conn) is None
    card.fault("clear", 0)
    assert queue.wait(cid).status == nvme.SUCCESS
    queue.ok(nvme.write(0, NEW))
    assert card.image(0, 0, 512) == NEW


def test_erasing_waits_for_a_write_on_any_core(card):
    nqn = f"{SUBSYSTEM}2"
    card.map("ssd1", nqn)
    io = card.connect(1, nqn).io_queue()
    card.fault("stall", 1)
    card.submit(1, io, nvme.write(0, OLD))
    volume = card.store.config.subsystem(nqn).namespaces[0].volume
    card.call("volume_del", name=volume, erase=True, force=True)
    card.run(5 * MILLISECOND)
    assert card.bridge.ssds[1].record().pending is None
    card.fault("clear", 1)
    card.settles(lambda: not card.store.config.ledger.erasing)
    assert card.image(1, 0, 512) == bytes(512)


def test_writes_lost_through_one_core_fail_a_flush_through_the_other(card):
    one, other = (card.connect(core, hostnqn=f"{nvme.HOST}2").io_queue() for core in CORES)
    one.ok(nvme.write(0, NEW))
    ssd = card.bridge.ssds[0]
    resets = ssd.resets
    card.fault("power-loss", 0)
    card.settles(lambda: ssd.resets > resets)
    assert [other.run(FLUSH).status for _ in range(2)] == [WRITE_FAULT, nvme.SUCCESS]
    assert passes_between(one, other)


@pytest.mark.soak
def test_perf_and_the_profile_cover_every_core(card):
    bridge = card.bridge
    window = bridge.profiler.start(skip_idle=True)
    run = bridge.start_perf(Workload(ssds=("ssd1",), iodepth=2, ios=21)).id
    card.settles(lambda: bridge.perf.status(run).result)
    result, profile = bridge.perf.status(run).result, bridge.profiler.stop(window)
    assert [(each.core, each.ios) for each in result.cores] == [(0, 10), (1, 11)]
    assert (result.ios, result.ssds[0].ios) == (21, 21)
    assert result.iops == pytest.approx(sum(each.iops for each in result.cores))
    rates = [{x.name: x.bytes_per_second for x in each.links} for each in (profile, *profile.cores)]
    assert rates[0]["ssd1_in"] == pytest.approx(rates[1]["ssd1_in"] + rates[2]["ssd1_in"])
    assert rates[0]["pcie1_in"] == rates[2]["pcie1_in"] > 0 and "port3_out" in rates[2]


def test_a_shutdown_stops_every_core_before_any_ssd():
    with TwoCores() as card:
        card.serve()
        io = card.connect(1).io_queue()
        early = card.submit(1, io, nvme.read(0, 512))
        assert card.bridge.shut_down_ssds() == {"ssd0": None, "ssd1": None}
        with card.daemon_stopped():
            assert io.wait(early).status == nvme.SUCCESS
            submitted = card.bridge.cores[1].registers.ssd.submitted
            before, _ = submitted.read(), io.submit(nvme.write(0, NEW))
            card.run(MILLISECOND)
            assert submitted.read() == before


def test_an_ssd_with_too_few_queues_is_named(caplog):
    with TwoCores(ssd_queues=2) as card:
        card.new_daemon(TIMING)
    assert "ssd1 cannot be used: it has 2 I/O queues, and 2 cores need 3" in caplog.messages


@pytest.mark.soak
def test_the_commands_show_each_core_and_the_sum():
    with Bridge("--ssds", 1, "--ssd-size", "1M", "--attach", "peer", "--cores", 2) as bridge:
        bridge.ctl("port", "set", 3, "--ip", "198.18.1.1/24", "--mtu", 9000)
        bridge.map(listeners=[{"port": 3}])
        nic = bridge.nic("198.18.1.2", 3, bridge="198.18.1.1")
        host.Controller(nic, SUBSYSTEM).io_queue().ok(nvme.read(0, 512))
        assert [each["read"]["commands"] for each in bridge.call("io_stats")["cores"]] == [0, 1]
        assert bridge.call("stats")["frames"]["port3"]["received"] > 0
        assert "core 1: 2 connections" in bridge.ctl("status").stdout
        top = bridge.ctl("top", "--count", 1, "--interval", 0.05).stdout.splitlines()
        assert [line[:6].strip() for line in top[1:4]] == ["total", "core 0", "core 1"]
        assert "there is no port 4" in bridge.ctl("port", "set", 4, check=False).stderr

        bridgectl("sim", "core", "--dir", bridge.folder, 0, "--down")
        bridge.settles(lambda: "core 0 is missing" in (bridge.listing("port")[0]["problem"] or ""))
        cores = json.loads(bridge.ctl("status", "--json").stdout)["cores"]
        assert [bool(each["problem"]) for each in cores] == [True, False]
        bridge.unplug()
        bridge.down()
        bridgectl("sim", "up", "--dir", bridge.folder)
        assert [each["problem"] for each in bridge.call("core_list")] == [None, None]
