"""The XDC against the elaborated design."""

import re
from collections import defaultdict

import pytest

from builds import BOARDS
from design import CARD

CLOCKS = "u_shell/u_clocks"
ROWS = [first + last for first in ("", "A", "B") for last in "ABCDEFGHJKLMNPRTUVWY"]
TRANSCEIVER_PORT = re.compile(r"_(rx|tx|refclk)_[pn]_[io]\b")


def unknown_names(build, design):
    pblocks = [call.words[0] for call in build.calls("create_pblock")]
    problems = []
    for command, _, words in build.calls("get_ports", "get_cells", "get_pins", "get_pblocks"):
        kind = command.removeprefix("get_").removesuffix("s")
        for pattern in words[0].split():
            if not (pattern in pblocks if kind == "pblock" else design.find(kind, pattern)):
                problems.append(f"no {kind} {pattern}")
    return problems


def pin_faults(build, design):
    settings = {port: defaultdict(list) for port in design.ports}
    for target, name, value in build.properties():
        kind, _, pattern = target.partition(":")
        for port in design.find(kind, pattern) if kind == "port" else ():
            settings[port][name].append(value)

    problems, users = [], defaultdict(list)
    for port, setting in settings.items():
        pins = setting["PACKAGE_PIN"]
        if len(pins) != 1:
            problems.append(f"{port} has {len(pins)} pins")
        if len(setting["IOSTANDARD"]) != (0 if TRANSCEIVER_PORT.search(port) else 1):
            problems.append(f"{port} has {len(setting['IOSTANDARD'])} I/O standards")
        for pin in pins:
            users[pin].append(port)
    problems += [f"{pin} is used by {ports}" for pin, ports in users.items() if len(ports) > 1]
    if problems:
        return problems

    # The halves of each pair on these boards are neighbours in one row of balls, or in one column.
    for port in filter(re.compile(r"_p_[io]\b").search, settings):
        (row, column), (n_row, n_column) = (
            re.fullmatch(r"(\D+)(\d+)", settings[half]["PACKAGE_PIN"][0]).groups()
            for half in (port, port.replace("_p_", "_n_"))
        )
        if abs(ROWS.index(row) - ROWS.index(n_row)) + abs(int(column) - int(n_column)) != 1:
            problems.append(f"{port} is not beside its other half")
    return problems


def test_every_port_cell_and_pin_that_is_named_exists(build, design):
    assert unknown_names(build, design) == []


def test_every_port_has_one_pin_of_its_own(build, design):
    assert pin_faults(build, design) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("constraints/clocks.xdc", "host_perst_n_i", "host_perst_i", "no port host_perst_i"),
        ("constraints/vcu118_root_x4.xdc", "tx_n_o[7]", "tx_n_o[8]", "no port root_tx_n_o[8]"),
        ("constraints/crossings.xdc", "CLKOUT1", "CLKOUT9", f"no pin {CLOCKS}/u_mmcm/CLKOUT9"),
        ("constraints/crossings.xdc", "reset_q_reg", "rst_q_reg", f"no cell {CLOCKS}/rst_q_reg[*]"),
        ("boards.toml", "g_root[1]", "g_root[2]", f"no cell {CARD}/g_root[2].u_port"),
        ("boards.toml", "u_core/u_storage/u_buffer", "*", f"no cell {CARD}/*/u_to_ssd/u_rows"),
        ("vivado/build.tcl", "create_pblock on_$die", "create_pblock $die", "no pblock on_SLR0"),
    ],
)
def test_a_wrong_name_is_found(checkout, design_of, name, old, new, problem):
    build = checkout.edit(name, old, new).build()
    assert unknown_names(build, design_of("vcu118"))[0] == problem


@pytest.mark.parametrize(
    ("name", "old", "new", "problems"),
    [
        ("pins", "AV34", "AT32", ["AT32 is used by ['led_o[0]', 'led_o[1]']"]),
        ("pins", "led_o[7]", "led_o[6]", ["led_o[6] has 2 pins", "led_o[7] has 0 pins"]),
        ("root", " second_ssd_off_o}", "}", ["second_ssd_off_o has 0 I/O standards"]),
        ("root", "AC8", "AC7", ["host_refclk_p_i is not beside its other half"]),
    ],
)
def test_a_wrong_pin_is_found(checkout, design_of, name, old, new, problems):
    build = checkout.edit(f"constraints/vcu118_{name}.xdc", old, new).build()
    assert pin_faults(build, design_of("vcu118")) == problems


# A wrong level on one of these cuts the card's power, stops a clock, or turns a module off.
LEVELS = {
    "u55_top": {"hbm_cattrip_o": 0},
    "u55_dual_top": {"hbm_cattrip_o": 0},
    "u200_top": {"si5335_reset_o": 0, "qsfp_reset_n_o": 0b11, "qsfp_low_power_o": 0},
    "vcu118_peer_top": {"qsfp_reset_n_o": 0b11, "qsfp_low_power_o": 0},
    "vcu118_top": {"qsfp_reset_n_o": 0b11, "qsfp_low_power_o": 0, "second_ssd_off_o": 0},
}


def test_the_sideband_pins_keep_the_card_running(build, netlist_of):
    netlist, levels = netlist_of(build.output.name), LEVELS[build.top]
    assert {port: netlist.level(port) for port in levels} == levels


@pytest.mark.parametrize("name", [name for name in BOARDS if BOARDS[name].flash["factory_bytes"]])
def test_an_alveo_pulls_unused_pins_up_and_can_fall_back(build_of, name):
    settings = set(build_of(name).properties())
    assert ("design:", "BITSTREAM.CONFIG.UNUSEDPIN", "PULLUP") in settings
    assert ("design:", "BITSTREAM.CONFIG.CONFIGFALLBACK", "ENABLE") in settings
