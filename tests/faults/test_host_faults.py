"""Each network and host fault once, on every transport."""

from functools import partial

import pytest

from support.host_faults import HOST_FAULTS, fill_table, reconnect_storm, run_round
from support.rig import TRANSPORTS, Rig

QUICK = (
    *("all impairments", "link flaps", "syn flood", "wrong ACK numbers", "withholds data"),
    *("reconnects", "fails over", "resets", "full table", "rate limits", "daemon killed"),
)


@pytest.fixture(scope="module")
def rig():
    with Rig(seed=1) as rig:
        yield rig
        rig.end_all()
        assert rig.completions.keys() == {(name, 0) for name in TRANSPORTS}


@pytest.mark.parametrize(
    "fault", [x if x in QUICK else pytest.param(x, marks=pytest.mark.soak) for x in HOST_FAULTS]
)
def test_a_fault_costs_no_data_and_harms_no_one_else(rig, fault):
    run_round(rig, HOST_FAULTS[fault], turns=1)


@pytest.mark.soak
def test_hosts_fill_the_whole_table(rig):
    run_round(rig, fill_table, turns=1)


@pytest.mark.soak
def test_128_controllers_of_64_hosts_all_work_and_a_newcomer_too(rig):
    crowd = []
    for number in range(129):
        asks = {"identity": 5000 + number // 2, "queues": 64, "depth": 127}
        crowd.append(rig.open(TRANSPORTS[number % 3], number % 2, **asks))
        rig.finish(crowd[-1:])
    for session in crowd:
        session.do("run", commands=session.connected)
    rig.finish(crowd)
    for session in crowd:
        assert session.completions == {"0": session.connected} and session.connected >= 2, session
        session.do("hang_up")
    assert set(rig.settle()) == set(crowd)


@pytest.mark.soak
def test_a_hundred_hosts_connect_at_once(rig):
    run_round(rig, partial(reconnect_storm, hosts=34), turns=1)
