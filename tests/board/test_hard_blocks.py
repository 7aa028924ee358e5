"""The hard blocks' configuration against their declarations, the RTL and the driver."""

import pytest

from design import parameter, width
from nvbridge.hw.bus import slots
from sv_types import package

FCS_BYTES = 4


def pcie_needs(instance):
    return {
        "PL_LINK_CAP_MAX_LINK_WIDTH": f"X{width(instance, 'pci_exp_rxp')}",
        "PL_LINK_CAP_MAX_LINK_SPEED": "8.0_GT/s",
        "axisten_if_width": f"{width(instance, 'm_axis_cq_tdata')}_bit",
        "AXISTEN_IF_CQ_ALIGNMENT_MODE": "DWORD_Aligned",
        "AXISTEN_IF_RQ_ALIGNMENT_MODE": "DWORD_Aligned",
        "AXISTEN_IF_RC_STRADDLE": "false",
        "axisten_if_enable_client_tag": "true",
        "en_parity": "false",
        "pf0_msi_enabled": "true" if instance.body.findPort("cfg_interrupt_msi_int") else "false",
    }


def needs(instance, design, build):
    """Return the settings that the design relies on."""
    name = instance.definition.name
    if name == "pcie_host":
        address_bits = package("mgmt_pkg").axil_req_t.span("araddr")[1]
        return pcie_needs(instance) | {
            "device_port_type": "PCI_Express_Endpoint_device",
            "vendor_id": f"{slots.VENDOR_ID:04X}",
            "PF0_DEVICE_ID": f"{slots.DEVICE_ID:04X}",
            "pf0_bar0_scale": "Megabytes",
            "pf0_bar0_size": str(2**address_bits >> 20),
            "pf0_bar0_prefetchable": "false",
            "PF0_DEV_CAP_FUNCTION_LEVEL_RESET_CAPABLE": "true",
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


def megahertz(design, build, divider):
    """Return the rate of an output of the MMCM, given the input clock that the XDC defines."""
    (mmcm,) = design.of_module("MMCME4_BASE").values()
    (clock,) = [call for call in build.calls("create_clock") if call.words == ["port:clk_125_p_i"]]
    ratio = parameter(mmcm, "CLKFBOUT_MULT_F") / parameter(mmcm, "DIVCLK_DIVIDE")
    return 1000 / float(clock.options["-period"]) * ratio / parameter(mmcm, divider)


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
            sites += [block["pcie_blk_locn"], block["select_quad"]]
    return problems + [f"{site} is used twice" for site in set(sites) if sites.count(site) > 1]


def test_the_blocks_are_configured_as_the_design_needs(build, design):
    assert disagreements(build, design) == []


def test_the_core_runs_at_250_mhz(build, design):
    assert megahertz(design, build, "CLKOUT0_DIVIDE_F") == 250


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
        ("constraints/vcu118_clocks.xdc", "8.0", "10.0", "GT_DRP_CLK is 125, not 100"),
    ],
)
def test_a_wrong_setting_is_found(checkout, x4_design, name, old, new, problem):
    build = checkout.edit(name, old, new).build()
    assert problem in "\n".join(disagreements(build, x4_design))
