"""Which refusals a host should try again, and hosts without an NQN."""

import pytest

from fakes import MIB, NQN, mapped, with_port
from nvbridge.base.timing import SECOND
from nvbridge.config import edits
from nvbridge.config.model import Listener, Quota
from support import nvme
from test_controllers import OTHER_HOST, Bench, Link

PORT = with_port(ips=["192.0.2.1/24"])
OTHER_NQN = f"{NQN}2"
TCP_LISTENER = edits.ListenerRequest(nqn=NQN, listener=Listener())


def serving(config):
    bench = Bench()
    bench.apply(config)
    bench.clock.run(1000)
    return bench


def scanned(bench, nqn=NQN, hostnqn=nvme.HOST, transport="tcp"):
    """Return a controller whose host knows namespace 1, and waits for an event."""
    admin = bench.controller(nqn, hostnqn, transport)
    admin.ok(nvme.set_feature(0x0B, 1 << 8))
    admin.ok(nvme.identify(0, 1))
    admin.run(nvme.Request(nvme.ASYNC_EVENT))
    return admin


def refusal(bench, *names, **fields):
    return Link(bench).run(nvme.connect(*names or [NQN], **fields)).status_field


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda config: edits.delete_listener(config, TCP_LISTENER), nvme.CONNECT_PARAMETERS),
        (edits.clear, nvme.CONNECT_PARAMETERS),
        (
            lambda c: edits.delete_host(c, edits.HostRequest(nqn=NQN, host=nvme.HOST)),
            nvme.CONNECT_HOST,
        ),
    ],
    ids=["listener", "subsystem", "host"],
)
def test_what_is_away_is_refused_without_dnr(change, status):
    bench = serving(config := mapped(PORT, hosts=[nvme.HOST]))
    admin, _ = scanned(bench), scanned(bench, transport="roce")
    bench.apply(change(config))
    assert admin.closed_because
    assert refusal(bench) == status
    bench.apply(config)
    assert refusal(bench, qid=1, cntlid=admin.cntlid) == nvme.CONNECT_PARAMETERS
    bench.clock.run(1000)
    assert nvme.namespace_ids(bench.controller().ok(nvme.identify(2)).data) == [1]


def test_a_connect_that_can_never_work_has_dnr():
    assert refusal(Bench(), size=1) == nvme.CONNECT_PARAMETERS | nvme.DO_NOT_RETRY


@pytest.mark.parametrize("nqn", [NQN, OTHER_NQN], ids=["replaced", "moved"])
def test_a_path_whose_old_disk_hides_a_new_one_is_refused_for_good(nqn):
    bench = serving(config := mapped(PORT, size=MIB))
    scanned(bench)
    old = config.subsystems[0].with_listeners([Listener(transport="roce")])
    config = config.replace(subsystems=[old.replace(nqn=nqn)])
    if nqn == NQN:
        config = config.with_volume(config.volumes[0].replace(nguid="ab" * 16))
    bench.apply(config)
    bench.clock.run(1000)
    assert refusal(bench) == nvme.CONNECT_PARAMETERS
    other = scanned(bench, nqn, transport="roce")
    assert refusal(bench) == nvme.CONNECT_PARAMETERS | nvme.DO_NOT_RETRY
    bench.clock.run(2 * SECOND)
    conn, _, reply = bench.mailbox.answer.call_args.args
    assert (conn, reply.result) == (other.conn, 0x040002)


def test_a_host_without_an_nqn_gets_only_what_any_host_may_have():
    config = mapped(mapped(PORT, size=MIB, hosts=[nvme.HOST]), offset=MIB, size=MIB)
    bench = serving(mapped(config, nqn=OTHER_NQN, offset=2 * MIB, size=MIB, hosts=[OTHER_HOST]))
    assert nvme.namespace_ids(bench.controller(NQN, "").ok(nvme.identify(2)).data) == [2]
    assert refusal(bench, OTHER_NQN, "") == nvme.CONNECT_HOST
    log = bench.controller(nvme.DISCOVERY, "").ok(nvme.get_log(0x70, 4096)).data
    assert {entry[1] for entry in nvme.discovery_entries(log)} == {NQN}


def test_hosts_without_an_nqn_share_no_quota_number_or_fence():
    bench = serving(mapped(PORT).replace(quotas=[Quota(connections=2)]))
    first = bench.controller(NQN, "")
    busy, _ = bench.connect_io(first)
    numbers = [bench.tables.store_queue.call_args.kwargs["host"]]
    second = bench.controller(NQN, "")
    bench.in_flight[busy.conn] = 1
    first.close("a test")
    assert bench.connect_io(second)[1].status == nvme.SUCCESS
    assert bench.tables.store_queue.call_args.kwargs["host"] not in (0, *numbers)
    assert len(bench.associations.host_counts.names()) == 2


def test_a_host_without_an_nqn_inherits_no_beliefs_and_leaves_none():
    bench = serving(config := mapped(PORT))
    first = scanned(bench, hostnqn="")
    (path,) = (each.path for each in bench.associations.controllers.values())
    bench.apply(config.with_volume(config.volumes[0].replace(nguid="ab" * 16)))
    bench.clock.run(1000)
    assert nvme.namespace_ids(bench.controller(NQN, "").ok(nvme.identify(2)).data) == [1]
    first.close("a test")
    assert bench.associations.visibility.lost_paths.recall(path) == {}


def test_a_host_without_an_nqn_and_a_named_one_cannot_stand_in_for_each_other():
    bench = Bench()
    unnamed, named = bench.controller(NQN, ""), bench.controller()
    given = next(iter(bench.associations.controllers.values())).identity.hostnqn
    for hostnqn, admin in ("", named), (nvme.HOST, unnamed), (given, unnamed):
        status = refusal(bench, NQN, hostnqn, qid=1, cntlid=admin.cntlid)
        assert status & ~nvme.DO_NOT_RETRY == nvme.CONNECT_PARAMETERS
    assert refusal(bench, NQN, given) == nvme.CONNECT_PARAMETERS | nvme.DO_NOT_RETRY
