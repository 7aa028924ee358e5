"""boards.toml, and what is generated from it."""

from dataclasses import replace

import pytest

from builds import BOARDS, BUILDS, FULL
from gen_register_rtl import compile_rdl
from rtl_sources import ROOT

WHOLE = BUILDS[FULL]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transports": []}, "transports must be one or more of tcp, roce, iwarp"),
        ({"transports": ["fc"]}, "transports must be"),
        ({"size": WHOLE.size | {"tags": 1000}}, "size.tags must be a power of two from 2 to 2048"),
        ({"size": WHOLE.size | {"ssds": 64}}, "size.ssds must be"),
        ({"size": WHOLE.size | {"tag": 2}}, "size.tag is unknown"),
        ({"wired_ports": 3}, "wired_ports must be 1 or 2"),
        ({"shallow_rams": "lut"}, "shallow_rams must be ultra or block"),
        ({"share": {}}, "share.bare_tags is missing"),
    ],
)
def test_a_wrong_build_is_refused_with_its_cause(change, cause):
    assert cause in replace(WHOLE, **change).problem(WHOLE)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"root_lanes": 4}, "root_lanes must be 4 or 8, or 0 in peer mode"),
        ({"peer": False}, "root_lanes must be"),
        ({"floorplan": {"SLR2": ["u_core"]}}, "floorplan.SLR2 is not one of its 2 dies"),
        ({"floorplan": {"SLR0": ["u_core"], "SLR1": ["u_core"]}}, "has u_core twice"),
        ({"floorplan": [{}, {}]}, "makes 1 core(s) of a card, and each needs one floorplan"),
    ],
)
def test_a_wrong_board_is_refused_with_its_cause(change, cause):
    assert cause in replace(BOARDS["u55n"], **change).problem(WHOLE)


def test_a_build_takes_what_it_leaves_out_from_the_one_it_is_like():
    build = WHOLE.but(wired_ports=1, size={"tags": 2})
    assert build == replace(WHOLE, wired_ports=1, size=WHOLE.size | {"tags": 2})


def test_two_cores_keep_the_pools_shares_and_transports_of_one():
    build = BUILDS[BOARDS["u55c-2"].build]
    assert (build.transports, build.share) == (WHOLE.transports, WHOLE.share)
    assert build.size["pages_per_pool"] == WHOLE.size["pages_per_pool"]


@pytest.mark.parametrize("name", BUILDS)
def test_the_drivers_registers_fit_every_build(name):
    def fields(build):
        top = compile_rdl(ROOT / "rtl/mgmt/bridge_regs.rdl", build)
        return {
            each.get_path(): (each.parent.absolute_address, each.low, each.width)
            for each in top.descendants(unroll=True)
            if hasattr(each, "low")
        }

    ours, drivers = fields(BUILDS[name]), fields(WHOLE)
    assert {k: v[:2] for k, v in ours.items()} == {k: v[:2] for k, v in drivers.items()}
    assert 1 << ours["bridge_regs.tcp.command.conn"][2] == BUILDS[name].size["connections"]
