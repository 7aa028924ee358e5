"""The XDC against the elaborated design."""

import re
from collections import defaultdict

import pytest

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

    # The halves of each pair on this board are neighbours in one row of balls.
    for port in filter(re.compile(r"_p_[io]\b").search, settings):
        (row, column), (n_row, n_column) = (
            re.fullmatch(r"(\D+)(\d+)", settings[half]["PACKAGE_PIN"][0]).groups()
            for half in (port, port.replace("_p_", "_n_"))
        )
        if row != n_row or abs(int(column) - int(n_column)) != 1:
            problems.append(f"{port} is not beside its other half")
    return problems


def test_every_port_cell_and_pin_that_is_named_exists(build, design):
    assert unknown_names(build, design) == []


def test_every_port_has_one_pin_of_its_own(build, design):
    assert pin_faults(build, design) == []


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("clocks", "host_perst_n_i", "host_perst_i", "no port host_perst_i"),
        ("root_x4", "root_tx_n_o[7]", "root_tx_n_o[8]", "no port root_tx_n_o[8]"),
        ("crossings", "CLKOUT1", "CLKOUT9", "no pin u_clocks/u_mmcm/CLKOUT9"),
        ("crossings", "reset_q_reg", "rst_q_reg", "no cell u_clocks/rst_q_reg[*]"),
        ("floorplan", "g_root[1]", "g_root[2]", "no cell u_card/g_root[2].u_port"),
        ("floorplan", "u_card/u_core/u_storage/u_buffer", "*", "no cell */u_to_ssd/u_rows"),
        ("floorplan", "get_pblocks top", "get_pblocks upper", "no pblock upper"),
    ],
)
def test_a_wrong_name_is_found(checkout, x4_design, name, old, new, problem):
    build = checkout.edit(f"constraints/vcu118_{name}.xdc", old, new).build()
    assert unknown_names(build, x4_design) == [problem]


@pytest.mark.parametrize(
    ("old", "new", "problems"),
    [
        ("AV34", "AT32", ["AT32 is used by ['led_o[0]', 'led_o[1]']"]),
        ("led_o[7]", "led_o[6]", ["led_o[6] has 2 pins", "led_o[7] has 0 pins"]),
        (" second_ssd_off_o}", "}", ["second_ssd_off_o has 0 I/O standards"]),
        ("AC8", "AC7", ["host_refclk_p_i is not beside its other half"]),
    ],
)
def test_a_wrong_pin_is_found(checkout, x4_design, old, new, problems):
    build = checkout.edit("constraints/vcu118_pins.xdc", old, new).build()
    assert pin_faults(build, x4_design) == problems
