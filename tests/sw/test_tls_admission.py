"""Whom the controllers admit with TLS and without, and what discovery says of it."""

import struct
from collections import Counter
from unittest.mock import MagicMock

import pytest

from fakes import NQN, RegisterFile, mapped, with_port
from nvbridge.config.credentials import Dhchap, Host, Psk
from nvbridge.config.model import Listener
from nvbridge.daemon import listings
from nvbridge.daemon.statistics import Statistics
from nvbridge.journal.records import TlsSession
from support import dhchap, nvme, tls
from support.nvme import HOST
from test_authentication import KEY, Queue
from test_controllers import OTHER_HOST, Bench, Link

TRANSPORTS = ("tcp", "roce", "iwarp")
LISTENERS = [Listener(transport=each) for each in TRANSPORTS]
PLAIN = with_port(mapped(hosts=[HOST, OTHER_HOST], listeners=LISTENERS), ips=["192.0.2.1/24"])
KEYED = Host(nqn=HOST, psk=Psk(key_file="/host.psk"))
TREQ_SECURE_CHANNEL, TREQ_REQUIRED, SECTYPE_TLS_1_3 = 0b11, 0b01, 2


def config(host=KEYED, **settings):
    return PLAIN.with_subsystem(PLAIN.subsystem(NQN).with_host(host).replace(**settings))


def session(hostnqn=HOST, subnqn=NQN):
    return TlsSession(hostnqn=hostnqn, subnqn=subnqn, cipher=tls.AES_128)


def secured(bench):
    admin = Link(bench, tls=session())
    admin.cntlid = admin.ok(nvme.connect(NQN)).result
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    return admin


def assert_refused(link, cause, *names, **fields):
    assert link.run(nvme.connect(*names or [NQN], **fields)).status_field == nvme.CONNECT_HOST
    assert link.bench.fabric.tls_failures == {cause: 1}


@pytest.fixture
def bench():
    (bench := Bench()).apply(config())
    return bench


@pytest.mark.parametrize("any_host", [False, True])
@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_host_with_a_key_is_never_served_in_the_clear(bench, transport, any_host):
    bench.apply(config(allow_any_host=any_host))
    assert_refused(Link(bench, transport), "plain_text")
    bench.controller(NQN, OTHER_HOST, transport)


@pytest.mark.parametrize(
    ("proved", "cause"), [(None, "plain_text"), (session(OTHER_HOST), "wrong_nqn")]
)
def test_each_io_queue_needs_the_hosts_own_tls(bench, proved, cause):
    where = {"qid": 1, "cntlid": secured(bench).cntlid}
    assert_refused(Link(bench, tls=proved), cause, **where)
    Link(bench, tls=session()).ok(nvme.connect(NQN, **where))


@pytest.mark.parametrize(
    ("proved", "names"),
    [
        (session(), (NQN, OTHER_HOST)),
        (session(), (NQN, "")),
        (session(), (nvme.DISCOVERY, HOST)),
        (session(subnqn=nvme.DISCOVERY), (NQN, HOST)),
        (session(subnqn=f"{NQN}2"), (NQN, HOST)),
    ],
)
def test_a_connect_must_name_the_nqns_of_its_identity(bench, proved, names):
    assert_refused(Link(bench, tls=proved), "wrong_nqn", *names)


def test_a_listener_that_requires_tls_refuses_only_there(bench):
    bench.apply(config(tls_only=[Listener()]))
    assert_refused(Link(bench), "plain_text", NQN, OTHER_HOST)
    bench.controller(NQN, OTHER_HOST, "roce")
    secured(bench)


def test_a_new_key_or_requirement_cuts_off_those_in_the_clear(bench):
    bench.apply(PLAIN)
    given, other = bench.controller(transport="roce"), bench.controller(NQN, OTHER_HOST)
    bench.apply(config())
    assert (given.closed_because, other.closed_because) == ("its host must now use TLS", None)
    secure = secured(bench)
    bench.apply(config(tls_only=[Listener()]))
    assert other.closed_because and not secure.closed_because


def test_losing_its_key_cuts_a_host_off_only_where_tls_is_required(bench):
    admin = secured(bench)
    bench.apply(PLAIN)
    assert not admin.closed_because
    bench.apply(config(Host(nqn=HOST), tls_only=[Listener()]))
    assert "no longer has a key" in admin.closed_because
    assert_refused(Link(bench, tls=session()), "unknown_identity")


def test_a_host_with_both_kinds_of_key_must_prove_both(bench, tmp_path):
    both = KEYED.replace(dhchap=Dhchap(key_file=dhchap.key_file(tmp_path / "host.key", KEY)))
    bench.apply(config(both))
    assert_refused(Link(bench), "plain_text")
    queue = Queue(bench, tls=session())
    assert queue.result & dhchap.ATR
    enable = nvme.property_set(nvme.CC, nvme.CC_ENABLE)
    assert queue.run(enable).status == nvme.AUTHENTICATION_REQUIRED
    queue.handshake().run()
    queue.ok(enable)


@pytest.mark.parametrize(
    ("hostnqn", "transport", "tls_only", "asked"),
    [
        (HOST, "tcp", [], [True, True]),
        (HOST, "roce", [], []),
        (OTHER_HOST, "tcp", [], [False, False]),
        (OTHER_HOST, "tcp", [Listener(service=4421)], [False, True]),
    ],
)
def test_discovery_asks_for_tls_where_that_host_needs_it(
    bench, hostnqn, transport, tls_only, asked
):
    bench.apply(config(listeners=[*LISTENERS, Listener(service=4421)], tls_only=tls_only))
    log = bench.controller(nvme.DISCOVERY, hostnqn, transport).ok(nvme.get_log(0x70, 4096)).data
    entries = struct.iter_unpack("<3xB764xB255x", log[1024:][: 1024 * log[8]])
    shown = [(treq & TREQ_SECURE_CHANNEL, sectype) for treq, sectype in entries]
    assert shown == [(TREQ_REQUIRED, SECTYPE_TLS_1_3) if each else (0, 0) for each in asked]


def test_the_operator_sees_ciphers_and_counted_causes(bench):
    registers, store = RegisterFile(), MagicMock()
    registers.words[registers.card.mgmt.transports.address] = 0b1111
    registers.words[registers.card.tls.records_opened.address] = 7
    store.bridge.cores = {0: (core := MagicMock(fabric=bench.fabric, adopted=False))}
    core.ip.drops, core.function.registers, core.function.is_lost = Counter(), registers.card, False
    secured(bench)
    assert_refused(Link(bench), "plain_text")
    assert [each.cipher for each in listings.connections(store)] == [tls.AES_128, None]
    families = Statistics(store).families()
    frames, _, drops = (
        {x.labels["cause"]: x.value for x in next(families).samples if x.labels["source"] == "tls"}
        for _ in range(3)
    )
    assert (frames["records_received"], drops) == (7, {"plain_text": 1})
