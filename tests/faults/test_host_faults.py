"""Each network and host fault once, on every transport."""

from functools import partial

import pytest

from support.host_faults import HOST_FAULTS, fill_table, reconnect_storm, run_round
from support.rig import TRANSPORTS, Rig


@pytest.fixture(scope="module")
def rig():
    with Rig(seed=1) as rig:
        yield rig
        rig.end_all()
        assert rig.completions.keys() == {(name, 0) for name in TRANSPORTS}


@pytest.mark.parametrize("fault", HOST_FAULTS)
def test_a_fault_costs_no_data_and_harms_no_one_else(rig, fault):
    run_round(rig, HOST_FAULTS[fault], turns=1)


@pytest.mark.soak
def test_hosts_fill_the_whole_table(rig):
    run_round(rig, fill_table, turns=1)


@pytest.mark.soak
def test_a_hundred_hosts_connect_at_once(rig):
    run_round(rig, partial(reconnect_storm, hosts=34), turns=1)
