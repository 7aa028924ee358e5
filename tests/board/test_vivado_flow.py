"""`make bitstream` and its Tcl, against a stand-in for Vivado."""

import subprocess
from itertools import takewhile

import pytest

import bitstream
from design import CORE, parameter
from rtl_sources import ROOT


def results(build):
    return {path.name for path in build.output.glob("bridge.*")}


def test_writes_the_bitstream_the_flash_image_and_reports(build):
    assert results(build) == {"bridge.bit", "bridge.mcs", "bridge.prm"}
    reports = {path.stem for path in (build.output / "reports").iterdir()}
    assert reports >= {"timing", "utilization", "crossings", "drc"}


def test_takes_the_steps_in_order(build):
    steps = [
        *("create_project", "create_ip", "read_verilog", "create_clock", "synth_design"),
        *("set_max_delay", "create_pblock", "opt_design", "place_design", "route_design"),
        *("get_timing_paths", "write_bitstream", "write_cfgmem"),
    ]
    assert list(dict.fromkeys(call.command for call in build.calls(*steps))) == steps


def test_the_sources_elaborate_and_leave_the_declarations_out(build, design):
    assert design.errors() == ""
    ((_, _, (files,)),) = build.calls("read_verilog")
    assert f"{build.top}.sv" in files
    assert "declarations" not in files


def test_the_header_and_the_register_hold_the_same_build_id(build, design):
    (user_id,) = [value for _, name, value in build.properties() if name.endswith(".USERID")]
    cores = design.of_module("bridge_core").values()
    assert {parameter(core, "BuildId") for core in cores} == {int(user_id, 16)}
    assert user_id.removeprefix("0x") in build.process.stdout


def test_the_core_hands_its_build_id_to_the_register(design_of):
    design = design_of("vcu118")
    (mgmt,) = design.of_module("mgmt").values()
    assert parameter(mgmt, "BuildId") == parameter(design.instances[CORE], "BuildId")


def test_synthesis_aims_at_speed_and_retimes_only_the_core(build, design):
    (synthesis,) = build.calls("synth_design")
    before = takewhile(lambda call: call != synthesis, build.calls())
    assert synthesis.options["-directive"] == "PerformanceOptimized"
    ((level, cells),) = [call.words[1:] for call in before if "BLOCK_SYNTH.RETIMING" in call.words]
    assert level == "1"
    assert design.find("cell", cells.removeprefix("cell:")) == list(design.of_module("bridge_core"))


def test_the_flash_image_has_the_bitstreams_bus_width(build):
    settings = {name: value for target, name, value in build.properties() if target == "design:"}
    (image,) = build.calls("write_cfgmem")
    assert image.options["-interface"] == "SPIx" + settings["BITSTREAM.CONFIG.SPI_BUSWIDTH"]


def test_the_flash_image_lies_above_an_alveos_factory_image(build):
    (image,) = build.calls("write_cfgmem")
    _, address, _ = image.options["-loadbit"].split()
    assert int(address, 16) == (0x0100_2000 if build.board.part.startswith("xcu") else 0)


def test_the_build_id_changes_only_with_the_board_or_an_input(checkout):
    def identity(board="vcu118"):
        return checkout.build(board).generics["BuildId"]

    seen = [identity(), identity("vcu118-x8")]
    assert identity() == seen[0]
    for name in ("rtl/net/net.sv", "ip/cmac.tcl", "constraints/vcu118_pins.xdc"):
        checkout.edit(name, "\n", "\n\n")
        seen.append(identity())
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("digest", [0, 0xFFFF_FFFD, 0xFFFF_FFFE, 0xFFFF_FFFF])
def test_the_build_id_is_never_zero_or_all_ones(monkeypatch, digest):
    class Digest:
        def __init__(self, data):
            self.update = lambda data: None
            self.digest = lambda: digest.to_bytes(32)

    monkeypatch.setattr(bitstream.hashlib, "sha256", Digest)
    assert 0 < bitstream.build_id(bitstream.BOARDS["vcu118"], []) < 0xFFFF_FFFF


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ({"SLACK_max": "-0.001"}, "the worst setup slack is -0.001 ns"),
        ({"SLACK_min": "-0.021"}, "the worst hold slack is -0.021 ns"),
        ({"SLACK_max": ""}, "no path has a setup requirement"),
        ({"SUMMARY": "Timing constraints are not met."}, "timing is not met"),
        ({"WARNS_IN": "generate_target"}, "warning(s) by the end of making the hard blocks"),
        ({"WARNS_IN": "set_max_delay"}, "warning(s) by the end of synthesis"),
        ({"WARNS_IN": "route_design"}, "1 critical warning(s) by the end of implementation"),
        ({"WARNS_IN": "write_cfgmem"}, "warning(s) by the end of writing the bitstream"),
        ({"FAILS_IN": "place_design"}, "place_design failed"),
    ],
)
def test_a_failed_build_leaves_no_bitstream_not_even_an_older_one(checkout, outcome, message):
    checkout.build()
    build = checkout.attempt(**outcome)
    assert build.process.returncode == 1
    assert message in build.process.stderr
    assert "No bitstream was built" in build.process.stderr
    assert results(build) == set()


def test_negative_slack_leaves_the_timing_report_and_the_checkpoint(checkout):
    output = checkout.attempt(SLACK_max="-0.3").output
    assert (output / "reports/timing.txt").exists()
    assert (output / "routed.dcp").exists()


def test_zero_slack_passes(checkout):
    assert "bridge.bit" in results(checkout.attempt(SLACK_max="0.000", SLACK_min="0.000"))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("boards.toml", "_configuration", "_settings", "there is no file"),
        ("vivado/build.tcl", "-details", "-detailed", "report_cdc has no option -detailed"),
        ("constraints/clocks.xdc", "\n\n", "\nforeach x {} {}\n", '"foreach"'),
    ],
)
def test_the_stand_in_refuses_a_faulty_script(checkout, name, old, new, message):
    process = checkout.edit(name, old, new).attempt().process
    assert process.returncode == 1
    assert message in process.stderr


def test_says_that_vivado_is_missing_and_keeps_the_last_build(checkout):
    checkout.build()
    checkout.vivado.unlink()
    build = checkout.attempt()
    assert build.process.returncode == 1
    assert build.process.stderr.startswith("Vivado is not on the PATH")
    assert "bridge.bit" in results(build)


@pytest.mark.parametrize(
    ("board", "problem"), [("zcu102", "There is no board 'zcu102'"), ("", "No board is named")]
)
def test_make_lists_the_boards(board, problem):
    command = ["make", "--old-file=gen", "bitstream", f"BOARD={board}"]
    make = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert make.returncode != 0
    assert f"{problem}. Set BOARD to one of: {', '.join(bitstream.BOARDS)}" in make.stderr


def test_a_bitstream_with_tls_has_that_build_and_leaves_the_plain_one(checkout):
    plain, sealed = checkout.build("u55c"), checkout.attempt("u55c", tls=True)
    assert "bridge.bit" in results(plain) and "bridge.bit" in results(sealed)
    assert "/gen/tls/build_pkg.sv" in (sealed.output / "sources.txt").read_text()
    assert "/gen/full/" not in (sealed.output / "sources.txt").read_text()
    assert sealed.generics["BuildId"] != plain.generics["BuildId"]


def test_make_takes_only_1_as_yes_and_0_as_no():
    def plan(value):
        command = ["make", "--dry-run", "--old-file=gen", "bitstream", "BOARD=u55c", f"TLS={value}"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert plan(0).stdout == plan("").stdout == plan(1).stdout.replace("--tls", "")
    assert "--tls" in plan(1).stdout
    assert "TLS must be 0 or 1" in plan("no").stderr


def test_make_refuses_tls_for_two_cores():
    command = ["make", "--old-file=gen", "bitstream", "BOARD=u55c-2", "TLS=1"]
    make = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert make.returncode != 0
    assert "TLS does not fit on u55c-2, which has two cores. Set BOARD to one of" in make.stderr
    assert "u55c, u55n" in make.stderr
