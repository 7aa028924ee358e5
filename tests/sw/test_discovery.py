"""The discovery log: its content, whom a change concerns, and what both cost."""

from unittest.mock import Mock

import pytest

from fakes import NQN, with_port
from nvbridge.config.credentials import Host
from nvbridge.config.model import Config, Listener, Referral, Subsystem
from nvbridge.nvmf import discovery
from support import nvme
from test_controllers import Bench

LOG, NOTICES, DISCOVERY_NOTICE = 0x70, 0x0B, 1 << 31
BOTH = Listener(), Listener(service=4421)
ROCE = Listener(transport="roce")


def subsystem(number, *hosts, listeners=BOTH):
    named = [Host(nqn=f"{nvme.HOST}{each}") for each in hosts]
    return Subsystem(
        nqn=f"{NQN}{number}", serial="S", hosts=named, allow_any_host=not hosts, listeners=listeners
    )


def config_of(*subsystems):
    return with_port(Config(subsystems=subsystems), ips=["192.0.2.1/24"])


def watcher(bench, number):
    admin = bench.controller(nvme.DISCOVERY, f"{nvme.HOST}{number}")
    admin.ok(nvme.set_feature(NOTICES, DISCOVERY_NOTICE))
    admin.run(nvme.Request(nvme.ASYNC_EVENT))
    return admin


def test_any_part_of_the_log_can_be_read():
    bench = Bench()
    config = config_of(subsystem(0), subsystem(1, 5), subsystem(2, 0, listeners=BOTH[:1]))
    bench.apply(config.replace(referrals=[Referral(address="192.0.2.9")]))
    admin = watcher(bench, 0)
    whole = admin.ok(nvme.get_log(LOG, 6 * 1024)).data
    assert [entry[:2] for entry in nvme.discovery_entries(whole[:5120])] == [
        *(("tcp", f"{NQN}0"), ("tcp", f"{NQN}0"), ("tcp", f"{NQN}2"), ("tcp", nvme.DISCOVERY))
    ]
    assert whole[8] == 4
    assert whole[5120:] == bytes(1024)
    for offset, length in (0, 20), (1020, 8), (1024, 2048), (1300, 3000), (5116, 8), (5120, 4):
        assert admin.ok(nvme.get_log(LOG, length, offset)).data == whole[offset:][:length]
    assert admin.run(nvme.get_log(LOG, 4, 5124)).status == nvme.INVALID_FIELD


def test_a_host_finds_every_port_of_the_transport_on_which_it_asks():
    bench, listeners = Bench(), (Listener(), ROCE, Listener(port=1), Listener(transport="iwarp"))
    config = config_of(subsystem(0, listeners=listeners))
    bench.apply(with_port(config, port=1, ips=["198.51.100.1/24"]))

    def found(transport):
        log = bench.controller(nvme.DISCOVERY, transport=transport).ok(nvme.get_log(LOG, 8192)).data
        return [(kind, address) for kind, _, address, _ in nvme.discovery_entries(log)]

    assert found("tcp") == [("tcp", "192.0.2.1"), ("tcp", "198.51.100.1")]
    assert found("roce") == found("iwarp") == [("rdma", "192.0.2.1")]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda c: c.with_subsystem(subsystem(0, 0, 1, 2)), [2]),
        (lambda c: c.with_subsystem(subsystem(0)), [2]),
        (lambda c: c.with_subsystem(subsystem(0, 0, 1, listeners=BOTH[:1])), [0, 1]),
        (lambda c: c.with_subsystem(subsystem(0, 0, 1).replace(model="other")), []),
        (lambda c: c.with_subsystem(subsystem(1, listeners=())), []),
        (lambda c: c.with_subsystem(subsystem(0, 0, 1, listeners=(*BOTH, ROCE))), []),
        (lambda c: with_port(c, ips=["192.0.2.7/24"]), [0, 1]),
        (lambda c: c.replace(referrals=[Referral(address="192.0.2.9")]), [0, 1, 2]),
    ],
)
def test_just_the_hosts_whose_log_changes_are_told(change, told):
    bench, config = Bench(), config_of(subsystem(0, 0, 1))
    bench.apply(config)
    conns = [watcher(bench, number).conn for number in range(3)]
    bench.apply(change(config))
    assert [conns.index(call.args[0]) for call in bench.mailbox.answer.call_args_list] == told


def test_a_change_and_a_read_build_no_more_entries_in_a_large_configuration(monkeypatch):
    bench, config = Bench(), config_of(*map(subsystem, range(256)))
    bench.apply(config)
    watchers = [watcher(bench, number) for number in range(32)]
    entry = discovery.DiscoveryLogEntry
    built = Mock(wraps=entry, trsvcid=entry.trsvcid, traddr=entry.traddr)
    monkeypatch.setattr(discovery, "DiscoveryLogEntry", built)
    bench.apply(config.with_subsystem(subsystem(256)))
    assert bench.mailbox.answer.call_count == 32
    for admin in watchers:
        assert admin.ok(nvme.get_log(LOG, 20)).data[8:10] == (2 * 257).to_bytes(2, "little")
    watchers[0].ok(nvme.get_log(LOG, 4096, 1024))
    assert (built.call_count, built.parse.call_count) == (len(BOTH), 4)
