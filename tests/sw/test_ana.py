"""ANA: the rules, what a controller reports of them, and other targets' settings."""

import struct

import pytest
from pydantic import ValidationError

from fakes import MIB, NQN, mapped, with_port
from nvbridge.base.errors import BridgeError, NotFoundError
from nvbridge.config import ana, edits
from nvbridge.config.model import Listener
from nvbridge.nvmf import ana as groups
from nvbridge.nvmf.disruption import disruptions
from support import nvme, samples
from support.samples import call
from test_controllers import Bench, Link
from test_restore import changed, ignored, planned

LOG, NOTICES, ANA_NOTICE, EVENT = 0x0C, 0x0B, 1 << 11, 0x0C0302
OPTIMIZED, NON_OPTIMIZED, INACCESSIBLE = 1, 2, 3
FIRST, SECOND = Listener(address="192.0.2.1"), Listener(address="192.0.2.9")
OTHER_PORT = Listener(port=1, address="198.51.100.1")


def two_ports(*nsids):
    config = with_port(
        with_port(ips=["192.0.2.1/24", "192.0.2.9/24"]), port=1, ips=["198.51.100.1/24"]
    )
    for index, nsid in enumerate(nsids or [1]):
        listeners = [{"port": 0}, {"port": 1}]
        config = mapped(config, nsid=nsid, offset=index * MIB, size=MIB, listeners=listeners)
    return config


def with_state(config, place, state, group=None):
    settings = ana.ListenerSettings(nqn=NQN, listener=place, ana=state, ana_group=group)
    return ana.set_listener(config, settings)


def with_group(config, nsid, group):
    return edits.set_namespace(config, edits.NamespaceSettings(nqn=NQN, nsid=nsid, ana_group=group))


def drained(config, port, is_drained=True):
    return ana.set_drained(config, ana.PortName(port=port), is_drained)


def states(config, *places, groups=(1,)):
    subsystem = config.subsystems[0]
    return [ana.state_at(config, subsystem, place, each) for place in places for each in groups]


def serving(config):
    bench = Bench()
    bench.apply(config)
    bench.clock.run(1000)
    return bench


def controller(bench, place=FIRST, listens=True):
    admin = Link(bench)
    admin.listener = place
    admin.ok(nvme.connect(NQN))
    admin.ok(nvme.property_set(nvme.CC, nvme.CC_ENABLE))
    if listens:
        read_log(admin)
        admin.ok(nvme.set_feature(NOTICES, ANA_NOTICE))
        for _ in range(3):
            assert admin.run(nvme.Request(nvme.ASYNC_EVENT)) is None
    return admin


def read_log(admin, **how):
    return nvme.ana_log(admin.ok(nvme.get_log(LOG, 4096, **how)).data)


def events(bench):
    told = [(x.args[0], x.args[2].result) for x in bench.mailbox.answer.call_args_list]
    bench.mailbox.answer.reset_mock()
    return told


def test_the_last_rule_holds_and_none_piles_up():
    config = with_state(two_ports(), Listener(), "non-optimized")
    config = with_state(config, SECOND, "inaccessible", group=2)
    config = with_state(config, FIRST, "optimized", group=1)
    assert states(config, FIRST, SECOND, OTHER_PORT, groups=(1, 2)) == [
        *("optimized", "non-optimized", "non-optimized", "inaccessible", "optimized", "optimized")
    ]
    assert with_state(config, Listener(), "optimized") == two_ports()


def test_a_rule_needs_its_listener_and_goes_with_it():
    with pytest.raises(NotFoundError, match="no listener roce"):
        with_state(two_ports(), Listener(transport="roce"), "inaccessible")
    config = with_state(with_state(two_ports(), FIRST, "inaccessible"), OTHER_PORT, "non-optimized")
    with pytest.raises(ValidationError, match="has no listener"):
        config.subsystems[0].replace(listeners=[Listener()])
    request = edits.ListenerRequest(nqn=NQN, listener=Listener())
    config = edits.add_listener(
        edits.delete_listener(config, request), edits.NewListener(**dict(request))
    )
    assert states(config, FIRST, OTHER_PORT) == ["optimized", "non-optimized"]


def test_draining_hides_the_listeners_own_states_until_the_port_is_resumed():
    config = with_state(with_state(two_ports(), FIRST, "non-optimized"), SECOND, "persistent-loss")
    places = FIRST, SECOND, OTHER_PORT
    assert states(drained(config, 0), *places) == ["inaccessible", "persistent-loss", "optimized"]
    assert with_port(drained(config, 0), mtu=9000).port(0).drained
    assert drained(drained(config, 0), 0, False) == config
    with pytest.raises(NotFoundError, match="port 2 is not set up"):
        drained(config, 2)


def test_identify_describes_ana():
    config = with_group(two_ports(1, 2), 2, 4420)
    admin = controller(serving(with_state(config, FIRST, "inaccessible", 4420)))
    data = admin.ok(nvme.identify(1)).data
    assert (data[76], struct.unpack_from("<I", data, 92)) == (0b1011, (0x900,))  # CMIC and OAES.
    assert struct.unpack_from("<BBII", data, 342) == (10, 0b1111, 0xFFFF, 4)  # ANATT to NANAGRPID.
    namespaces = (admin.ok(nvme.identify(0, nsid)).data for nsid in (1, 2))
    nuse_and_group = [struct.unpack_from("<16xQ68xI", each) for each in namespaces]
    assert nuse_and_group == [(2048, 1), (0, 4420)]


@pytest.mark.parametrize(("transfer", "most"), [(8 << 10, 223), (16 << 10, 256)])
def test_the_longest_log_fits_into_one_transfer(transfer, most):
    assert groups.most_groups(256, transfer) == most
    assert 16 + 32 * most + 4 * 256 <= transfer


def test_the_log_lists_groups_and_nsids_in_order_and_counts_changes():
    config = with_group(two_ports(4420, 7, 2), 7, 9)
    admin = controller(bench := serving(config))
    assert read_log(admin) == (0, {1: (OPTIMIZED, 1, [2, 4420]), 9: (OPTIMIZED, 1, [7])})
    bench.apply(config := with_state(config, FIRST, "non-optimized", 9))
    bench.apply(config)
    assert read_log(admin) == (1, {1: (OPTIMIZED, 1, [2, 4420]), 9: (NON_OPTIMIZED, 2, [7])})
    assert read_log(admin, lsp=1) == (1, {1: (OPTIMIZED, 1, []), 9: (NON_OPTIMIZED, 2, [])})
    assert admin.ok(nvme.get_log(LOG, 8, 48)).data == struct.pack("<II", 2, 4420)
    assert admin.ok(nvme.get_log(LOG, 8, 4096)).data == bytes(8)
    bench.apply(with_group(config, 7, 1))
    assert read_log(admin) == (2, {1: (OPTIMIZED, 2, [2, 7, 4420])})


def test_only_the_paths_that_change_get_the_event_and_only_once_until_the_log_is_read():
    bench = serving(config := two_ports())
    first, _ = controller(bench), controller(bench, OTHER_PORT)
    bench.apply(drained(config, 0))
    assert events(bench) == [(first.conn, EVENT)]
    read_log(first, rae=True)
    bench.apply(config)
    assert events(bench) == []
    read_log(first)
    bench.apply(config)
    assert events(bench) == []
    bench.apply(with_state(config, FIRST, "non-optimized"))
    assert events(bench) == [(first.conn, EVENT)]


def test_a_change_between_the_first_log_and_the_enabling_of_events_is_told():
    bench = serving(drained(config := two_ports(), 0))
    admin = controller(bench, listens=False)
    assert read_log(admin)[1][1][0] == INACCESSIBLE
    bench.apply(config)
    admin.ok(nvme.set_feature(NOTICES, ANA_NOTICE))
    assert admin.ok(nvme.Request(nvme.ASYNC_EVENT)).result == EVENT


def test_a_new_namespace_is_news_only_if_its_group_has_changed_while_it_was_empty():
    both = with_group(two_ports(1, 2), 2, 2)
    closed = with_state(both, FIRST, "inaccessible", 2)
    admin = controller(bench := serving(closed))
    for config, told in (closed, []), (both, [(admin.conn, EVENT)]):
        bench.apply(edits.delete_namespace(config, edits.NamespaceName(nqn=NQN, nsid=2)))
        bench.clock.run(1000)
        bench.apply(config)
        assert events(bench) == told


def test_a_namespace_that_changes_its_group_is_news():
    admin = controller(bench := serving(config := two_ports()))
    bench.apply(with_group(config, 1, 2))
    assert events(bench) == [(admin.conn, EVENT)]


def test_the_account_names_a_last_path_and_a_host_that_ignores_ana():
    def losses(new):
        return disruptions(bench.associations.controllers.values(), config, new)

    bench = serving(config := two_ports())
    controller(bench)
    assert losses(drained(config, 1)) == []
    assert losses(with_state(config, FIRST, "non-optimized")) == []
    last = [f"{nvme.HOST} loses its last usable path to namespace 1 of {NQN}"]
    assert losses(drained(config, 0)) == last
    controller(bench, OTHER_PORT, listens=False)
    assert losses(drained(config, 0)) == []
    assert losses(drained(drained(config, 0), 1)) == last
    assert "has not read the ANA log" in losses(drained(config, 1))[0]


def nvmet_file(listed, **membership):
    file = changed(samples.nvmetcli(), ("ports", 0, "ana_groups"), listed)
    namespace = file["subsystems"][0]["namespaces"][0]
    del namespace["ana_grpid"]
    namespace |= membership
    return file


@pytest.mark.parametrize(
    ("listed", "membership", "group", "state"),
    [
        ({}, {}, 1, "optimized"),
        ({}, {"ana_grpid": 0}, 1, "optimized"),
        ({1: "non-optimized"}, {"ana_grpid": 1}, 1, "non-optimized"),
        ({1: "inaccessible", 2: "optimized"}, {"ana": {"grpid": "2"}}, 2, "optimized"),
        ({2: "persistent-loss"}, {"ana": {"grpid": "2"}, "ana_grpid": 2}, 2, "persistent-loss"),
        ({1: "optimized"}, {"ana_grpid": 3}, 3, "inaccessible"),
        ({1: "change"}, {}, 1, "inaccessible"),
    ],
)
def test_nvmetclis_groups_and_states_import(listed, membership, group, state):
    entries = [{"grpid": key, "ana": {"state": value}} for key, value in listed.items()]
    plan = planned(nvmet_file(entries, **membership))
    assert plan.config.subsystems[0].namespaces[0].ana_group == group
    assert states(plan.config, FIRST, groups=[group]) == [state]
    assert ("group" in ignored(plan)) == ("change" in listed.values())


def test_a_state_that_linux_lacks_is_refused():
    with pytest.raises(BridgeError, match=r"line \d+: .*state"):
        planned(nvmet_file([{"grpid": 1, "ana": {"state": "optimised"}}]))


def test_spdks_groups_and_states_import_and_follow_the_kind_of_rdma():
    ours, rdma = {"nqn": samples.nqn(0)}, samples.address(trtype="RDMA")
    setting = "nvmf_subsystem_listener_set_ana_state"
    file = samples.spdk(
        call("nvmf_subsystem_add_listener", **ours, listen_address=rdma, ana_state="non_optimized"),
        call(setting, **ours, listen_address=rdma, ana_state="inaccessible", anagrpid=7),
        call("nvmf_subsystem_set_ns_ana_group", **ours, nsid=1, anagrpid=7),
    )
    config = planned(file, rdma="iwarp").config
    assert [each.ana_group for each in config.subsystems[0].namespaces] == [7, 2]
    assert states(config, FIRST, FIRST.replace(transport="iwarp"), groups=(2, 7)) == [
        *("optimized", "optimized", "non-optimized", "inaccessible")
    ]
