"""`bridgectl doctor`, on made-up servers."""

import json

import pytest
from typer.testing import CliRunner

from nvbridge.hw.bus import bays, slots
from nvbridge_tools.cli import root
from server import CARD_PORT, Server
from sysfs import CARD

SSD, SWITCH = "0000:09:00.0", "0000:05:00.0"
INTEL = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Intel(R) {}\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    return Server(tmp_path, monkeypatch)


def name(server, *options, **more):
    bays.bind([slots.Slot(server.add_ssd(9, "S0", *options, **more))])


def complaints():
    result = CliRunner().invoke(root.app, ["doctor", "--json"], catch_exceptions=False)
    found = [each for each in json.loads(result.stdout) if each["verdict"] != "ok"]
    assert result.exit_code == any(each["verdict"] == "broken" for each in found)
    return [" ".join(each.values()) for each in found]


def complaint():
    (only,) = complaints()
    return only


def below_a_switch(server, direct):
    server.add_bridge(CARD_PORT)
    server.add_bridge(SWITCH, CARD_PORT)
    for port, group in ("0000:06:00.0", 7), ("0000:06:01.0", 8):
        server.add_bridge(port, SWITCH, group=group if direct else None)
    server.add_card("0000:06:00.0")
    name(server, under="0000:06:01.0", group=8)


def test_a_server_is_examined_from_nothing_to_ready(server):
    assert "program the FPGA" in complaint()
    server.add_card()
    assert "bridgectl ssd bind" in complaint()
    name(server)
    assert not complaints()
    server.remove(SSD)
    assert f"ssd unbind {SSD}" in complaint()
    server.add_ssd(9, "S0")
    assert f"broken {SSD} is not bound to vfio-pci" in complaint()


def test_a_card_in_root_mode_needs_only_the_iommu_and_bar0(server):
    server.add_card()
    (slots.Slot(CARD).path / "config").write_bytes(bytes(16) + b"\4" + bytes(47))
    assert not complaints()
    (slots.Slot(CARD).path / "iommu_group").unlink()
    assert "behind no IOMMU" in complaint()


def test_a_bar_without_an_address(server):
    server.add_card(bar2=0)
    name(server)
    assert "decoding above 4 GiB" in complaint()


@pytest.mark.parametrize(
    ("address", "link", "said"),
    [
        (CARD, "8.0 GT/s PCIe x8", f"{CARD} link slow it runs at 8 GT/s x8"),
        (SSD, "16.0 GT/s PCIe x2", f"{SSD} link slow it runs at 16 GT/s x2, and it can do 16"),
        (SWITCH, "8.0 GT/s PCIe x8", None),  # Traffic between peers does not cross the uplink.
    ],
)
def test_a_narrow_link(server, address, link, said):
    below_a_switch(server, direct=True)
    server.set_link(address, link)
    assert [each[: len(said)] for each in complaints()] == [said] * bool(said)


def test_acs_that_sends_traffic_up_from_a_switch(server):
    below_a_switch(server, direct=False)
    assert "pci=disable_acs_redir=0000:06:00.0;0000:06:01.0" in complaint()
    server.set_link(SWITCH, "8.0 GT/s PCIe x8")
    assert f"the switch {SWITCH} above it runs at 8 GT/s x8" in complaints()[0]


def test_each_card_is_examined_and_each_ssds_way_to_it(server):
    server.add_card()
    other = server.add_other_card(2)
    name(server)
    assert not complaints()
    server.set_link(other, "8.0 GT/s PCIe x8")
    (slots.Slot(other).path / "numa_node").write_text("1\n")
    root = server.add_other_card(3, has_bar2=False)
    mode, link, path = complaints()
    assert mode.startswith(f"{root} mode warning") and link.startswith(f"{other} link slow")
    assert path.startswith(f"{SSD} path slow to {other}: it is on another NUMA node")


def test_root_ports_without_acs(server):
    server.add_card()
    name(server, group=7)
    assert f"shares an IOMMU group with {CARD}" in complaint()


def test_a_small_payload_and_another_numa_node(server):
    server.add_card()
    name(server, payload=128)
    (slots.Slot(SSD).path / "numa_node").write_text("1\n")
    path, payload = complaints()
    assert "another NUMA node" in path and f"{SSD} takes only 128 bytes" in payload


@pytest.mark.parametrize(
    ("cpu", "said"),
    [
        (INTEL.format("Xeon(R) Gold 6442Y"), "slow Intel(R) Xeon(R) Gold 6442Y cuts"),
        (INTEL.format("Core(TM) i9"), "warning Intel(R) Core(TM) i9 may not pass reads"),
        ("vendor_id\t: AuthenticAMD\ncpu family\t: 21\n", "warning this processor may not"),
    ],
)
@pytest.mark.parametrize("has_switch", [False, True])
def test_a_root_complex_matters_only_if_traffic_crosses_it(server, cpu, said, has_switch):
    (server.root / "proc/cpuinfo").write_text(cpu)
    if has_switch:
        below_a_switch(server, direct=True)
        assert not complaints()
    else:
        server.add_card()
        name(server)
        assert said in complaint()
