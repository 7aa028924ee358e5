"""RAMs are counted as Vivado builds them, and each on its die."""

import dataclasses

import pytest

import die_budget
import synth
from builds import BOARDS

BOARD = dataclasses.replace(
    BOARDS["vcu118"],
    dies=[{"uram": 320, "bram36": 720}] * 2,
    floorplan={"SLR0": ["u_core/u_pool", "g_eth[*].u_rx"], "SLR1": ["u_core"]},
)


@pytest.fixture
def estimate(tmp_path, monkeypatch):
    monkeypatch.setattr(synth, "OUTPUT", tmp_path)
    return lambda design: synth.run_yosys(design, synth.sources_for("ram"), tmp_path)


def test_rams_are_counted_from_a_real_netlist(estimate):
    assert estimate('ram Depth=8192 Style="ultra"').rams == {"words": {"uram": 2}}
    assert estimate("ram Depth=2048").rams == {"words": {"bram36": 2}}


def test_a_design_without_rams_is_estimated(tmp_path, monkeypatch):
    monkeypatch.setattr(synth, "OUTPUT", tmp_path)
    estimate = synth.run_yosys("stream_stage", synth.sources_for("stream_stage"), tmp_path)
    assert estimate.rams == {} and estimate.ffs > 0


def test_a_run_that_ends_with_the_memories_counts_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(synth, "OUTPUT", tmp_path)
    rams = synth.map_rams("ram Depth=2048", synth.sources_for("ram"), tmp_path)
    assert rams == {"words": {"bram36": 2}}


def test_a_deep_cascade_is_refused(estimate):
    with pytest.raises(synth.SynthesisError, match="use banked_ram"):
        estimate('ram Depth=16384 Style="ultra"')


def test_the_longest_path_of_the_floorplan_wins():
    rams = {
        "u_core.u_pool.words": {"uram": 128},
        "u_core.u_pool_table.words": {"uram": 3},
        "g_eth[1].u_rx.words": {"bram36": 8.5},
    }
    assert die_budget.by_die(BOARD, rams) == [
        {"uram": 128, "bram36": 8.5},
        {"uram": 3, "bram36": 0},
    ]
    with pytest.raises(die_budget.FloorplanError, match=r"u_host\.words"):
        die_budget.by_die(BOARD, {"u_host.words": {"bram36": 1}})


def test_two_cores_add_up_by_their_own_floorplans():
    floorplans = [{"SLR0": ["u_core"]}, {"SLR0": ["u_core/u_pool"], "SLR1": ["u_core"]}]
    rams = {"u_core.u_pool.words": {"uram": 128}, "u_core.words": {"uram": 3, "bram36": 1}}
    assert die_budget.by_die(dataclasses.replace(BOARD, floorplan=floorplans), rams) == [
        {"uram": 259, "bram36": 1},
        {"uram": 3, "bram36": 1},
    ]


def test_a_die_may_be_80_percent_full():
    dies = [{"uram": 256, "bram36": 576}, {"uram": 257, "bram36": 576.5}]
    assert die_budget.overfull(BOARD, dies) == [
        "SLR1 has 257 uram, and 80% of it is 256",
        "SLR1 has 576.5 bram36, and 80% of it is 576",
    ]
