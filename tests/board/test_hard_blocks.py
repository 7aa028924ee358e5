"""The hard blocks' configuration against their declarations, the RTL and the driver."""

import pytest

from builds import BUILDS
from design import CARD, cards, parameter, width
from nvbridge.hw.bus import slots
from nvbridge.hw.bus.server import WINDOW_BYTES
from sv_types import package

FCS_BYTES = 4
# By the bits of a beat for each lane, at 250 MHz.
SPEEDS = {32: ("8.0_GT/s", "QPLL1"), 64: ("16.0_GT/s", "QPLL0")}


def pcie_needs(instance):
    speed, pll = SPEEDS[width(instance, "m_axis_cq_tdata") // width(instance, "pci_exp_rxp")]
    return {
        "PL_LINK_CAP_MAX_LINK_WIDTH": f"X{width(instance, 'pci_exp_rxp')}",
        "PL_LINK_CAP_MAX_LINK_SPEED": speed,
        "plltype": pll,
        "axisten_if_width": f"{width(instance, 'm_axis_cq_tdata')}_bit",
        "AXISTEN_IF_CQ_ALIGNMENT_MODE": "DWORD_Aligned",
        "AXISTEN_IF_RQ_ALIGNMENT_MODE": "DWORD_Aligned",
        "AXISTEN_IF_RC_STRADDLE": "false",
        "axisten_if_enable_client_tag": "true",
        "en_parity": "false",
        "pf0_msi_enabled": "true" if instance.body.findPort("cfg_interrupt_msi_int") else "false",
    }


def peer_needs(build):
    straddles = {"CQ": "true", "CC": "true", "RQ": "false"}
    return {f"AXISTEN_IF_EXT_512_{name}_STRADDLE": on for name, on in straddles.items()} | {
        "pf0_bar0_64bit": "true",  # Or the next would be BAR1.
        "pf0_bar2_enabled": "true",
        "pf0_bar2_64bit": "true",
        "pf0_bar2_prefetchable": "true",  # Or it would have to lie below 4 GiB.
        "pf0_bar2_scale": "Gigabytes",
        "pf0_bar2_size": str(BUILDS[build.board.build].size["ssds"] * WINDOW_BYTES >> 30),
    }


def needs(instance, design, build):
    """Return the settings that the design relies on."""
    name = instance.definition.name
    if name.startswith(("pcie_host", "pcie_peer")):
        address_bits = package("mgmt_pkg").axil_req_t.span("araddr")[1]
        return pcie_needs(instance) | {
            "device_port_type": "PCI_Express_Endpoint_device",
            "vendor_id": f"{slots.VENDOR_ID:04X}",
            "PF0_DEVICE_ID": f"{slots.DEVICE_ID:04X}",
            "pf0_bar0_scale": "Megabytes",
            "pf0_bar0_size": str(2**address_bits >> 20),
            "pf0_bar0_prefetchable": "false",
            "PF0_DEV_CAP_FUNCTION_LEVEL_RESET_CAPABLE": "true",
            **(peer_needs(build) if name.startswith("pcie_peer") else {}),
        }
    if name.startswith("pcie_root"):
        return pcie_needs(instance) | {"device_port_type": "Root_Port_of_PCI_Express_Root_Complex"}
    return {
        "NUM_LANES": f"{width(instance, 'gt_rxp_in')}x25",
        "USER_INTERFACE": "AXIS",
        "GT_DRP_CLK": f"{megahertz(design, build, 'CLKOUT1_DIVIDE'):g}",
        "INCLUDE_RS_FEC": "1",
        "RX_FLOW_CONTROL": "1",
        "RX_FORWARD_CONTROL_FRAMES": "1",
        "TX_FLOW_CONTROL": "0",
    }


def oscillator_ns(build):
    (clock,) = [call for call in build.calls("create_clock") if call.words == ["port:osc_p_i"]]
    return float(clock.options["-period"])


def megahertz(design, build, divider):
    """Return the rate of an output of the MMCM, given the input clock that the XDC defines."""
    (mmcm,) = design.of_module("MMCME4_BASE").values()
    ratio = parameter(mmcm, "CLKFBOUT_MULT_F") / parameter(mmcm, "DIVCLK_DIVIDE")
    return 1000 / oscillator_ns(build) * ratio / parameter(mmcm, divider)


def disagreements(build, design):
    blocks = build.blocks()
    instances = [each for path, each in design.instances.items() if path.endswith(".u_ip")]
    used = sorted(instance.definition.name for instance in instances)
    if used != sorted(blocks):
        return [f"made and used differ in {sorted(set(used) ^ set(blocks))}"]

    problems, sites = [], []
    for instance in instances:
        name = instance.definition.name
        block = blocks[name]
        for setting, value in needs(instance, design, build).items():
            if block.get(setting) != value:
                problems.append(f"{name}: {setting} is {block.get(setting)}, not {value}")
        if name.startswith("cmac"):
            sites += [block["CMAC_CORE_SELECT"], block["GT_GROUP_SELECT"]]
            if int(block["RX_MAX_PACKET_LEN"]) < package("bridge_pkg").MaxFrameBytes + FCS_BYTES:
                problems.append(f"{name} cuts the longest frame")
        else:
            first = int(block["select_quad"].removeprefix("GTY_Quad_"))
            quads = range(first, first - width(instance, "pci_exp_rxp") // 4, -1)
            sites += [block["pcie_blk_locn"], *(f"quad {quad}" for quad in quads)]
    return problems + [f"{site} is used twice" for site in set(sites) if sites.count(site) > 1]


def test_the_blocks_are_configured_as_the_design_needs(build, design):
    assert disagreements(build, design) == []


def test_the_core_runs_at_250_mhz(build, design):
    assert megahertz(design, build, "CLKOUT0_DIVIDE_F") == 250
    (mmcm,) = design.of_module("MMCME4_BASE").values()
    assert parameter(mmcm, "CLKIN1_PERIOD") == oscillator_ns(build)


def test_the_dna_is_read_slowly_enough(build, design, netlist_of):
    clock = netlist_of(build.output.name).clock_of("u_shell.u_dna.u_port", "CLK")
    assert clock.endswith("/CLKOUT1")
    assert megahertz(design, build, "CLKOUT1_DIVIDE") <= 200


def test_each_core_is_told_its_place_and_the_dna(build, netlist_of):
    netlist = netlist_of(build.output.name)
    wired = BUILDS[build.board.build].wired_ports
    dna = netlist.net("u_shell.dna")
    for number, card in enumerate(cards(build)):
        name = card.replace("/", ".")
        assert netlist.net(f"{name}.identity_i") == [*f"{number}{wired:02b}"[::-1], *dna]
        assert netlist.net(f"{name}.clk_locked_i") == netlist.net("u_shell.u_dna.valid_o")


def test_the_mode_is_the_tables(build, design):
    assert parameter(design.instances[CARD], "Peer") == build.board.peer


def test_a_part_with_hbm_has_the_other_pcie_block(build):
    kinds = {call.options["-name"] for call in build.calls("create_ip")} - {"cmac_usplus"}
    has_hbm = build.board.part.split("-")[1].startswith("fsvh")
    assert kinds == {"pcie4c_uscale_plus" if has_hbm else "pcie4_uscale_plus"}


def test_bar2_follows_the_build(checkout):
    build = checkout.edit("boards.toml", 'build = "full"', 'build = "tcp-small"').build("u55c")
    assert build.blocks()["pcie_peer"]["pf0_bar2_size"] == "32"


@pytest.mark.parametrize(
    ("name", "old", "new", "problem"),
    [
        ("boards.toml", "1 4 X0", "1 8 X0", "axisten_if_width is 256_bit, not 128"),
        ("boards.toml", "cmac_1", "cmac_2", "differ in ['cmac_1', 'cmac_2']"),
        ("boards.toml", "X0Y3", "X0Y1", "X0Y1 is used twice"),
        ("ip/pcie.tcl", "4E56", "4E57", "PF0_DEVICE_ID is 4E57"),
        ("ip/pcie.tcl", " 16 ", " 1 ", "pf0_bar0_size is 1, not 16"),
        ("ip/pcie.tcl", "client_tag true", "client_tag false", "client_tag is false"),
        ("ip/cmac.tcl", "FRAMES 1", "FRAMES 0", "RX_FORWARD_CONTROL_FRAMES is 0"),
        ("ip/cmac.tcl", "9600", "9216", "cuts the longest frame"),
        ("constraints/vcu118_pins.xdc", "8.0", "10.0", "GT_DRP_CLK is 125, not 100"),
    ],
)
def test_a_wrong_setting_is_found(checkout, design_of, name, old, new, problem):
    build = checkout.edit(name, old, new).build()
    assert problem in "\n".join(disagreements(build, design_of("vcu118")))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("CC_STRADDLE      true", "CC_STRADDLE false", "CC_STRADDLE is false, not true"),
        ("4 * $::ssds", "2 * $::ssds", "pf0_bar2_size is 64, not 128"),
        ("{lanes 16}", "{lanes 8}", "axisten_if_width is 256_bit, not 512"),
    ],
)
def test_a_wrong_setting_of_peer_mode_is_found(checkout, design_of, old, new, problem):
    build = checkout.edit("ip/pcie.tcl", old, new).build("u55c")
    assert problem in "\n".join(disagreements(build, design_of("u55c")))


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("225 4 8", "225 3 8", "pcie_peer_1: PL_LINK_CAP_MAX_LINK_SPEED is 8.0_GT/s"),
        ("X1Y0 225", "X1Y0 226", "quad 226 is used twice"),
    ],
)
def test_a_wrong_half_of_a_slot_is_found(checkout, design_of, old, new, problem):
    build = checkout.edit("boards.toml", old, new).build("u55c-2")
    assert problem in "\n".join(disagreements(build, design_of("u55c-2")))
