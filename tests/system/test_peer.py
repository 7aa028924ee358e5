"""Peer mode, in lock step. test_ssd_faults.py has its SSD faults, and tests/rtl/pcie its TLPs."""

import json
from contextlib import contextmanager
from functools import partial
from random import Random

import pytest

from nvbridge.base.errors import CardError
from nvbridge.daemon.startup import start_up
from nvbridge.hw.bus.virtual_server import VirtualServer
from nvbridge.ssd.enumeration import find_express
from nvbridge.wire import pci
from support import nvme
from support.bridge import SUBSYSTEM, Bridge
from support.checked_io import CheckedIo
from support.forked import bridgectl
from support.host import Controller
from support.lockstep import QUICK, LockstepCard
from support.rdma_host import Controller as RoceController
from support.rdma_host import IwarpController

HOSTS = {"tcp": Controller, "roce": RoceController, "iwarp": IwarpController}


@contextmanager
def peer_card(**options):
    with LockstepCard(attach="peer", keeps=True, **options) as card:
        yield card


def load_on(card, nic, ssd, transport="tcp"):
    card.map(f"ssd{ssd}", f"{SUBSYSTEM}{ssd}", transport)
    queue = HOSTS[transport](nic, f"{SUBSYSTEM}{ssd}").io_queue()
    return CheckedIo(queue, partial(card.image, ssd), Random(ssd))


def run_a_round(loads):
    for load in loads:
        load.submit()
    for load in loads:
        load.finish()
        load.check_media()
    return [load.take_errors() for load in loads]


def iommu_faults(card):
    return card.bus.command("server", op="describe")["iommu_faults"]


def test_a_server_that_passes_256_bytes_gets_completions_of_that_size():
    with peer_card() as card:
        card.start_daemon()
        assert card.core.registers.peer.control.read().large_completions


def test_every_transport_has_its_data_kept_through_faults_and_a_new_daemon():
    with peer_card(tlp_bytes=64) as card:
        card.start_daemon()
        nic = card.nic()
        loads = [load_on(card, nic, ssd, transport) for ssd, transport in enumerate(HOSTS)]
        assert run_a_round(loads) == [{}] * 3 and not iommu_faults(card)
        assert not card.core.registers.peer.control.read().large_completions

        card.fault("stray-dma", 1)
        for load in loads:
            load.submit(4)
        card.new_daemon()
        assert run_a_round(loads) == [{}] * 3 and iommu_faults(card)
        assert card.bridge.adopted and [ssd.resets for ssd in card.bridge.ssds] == [0] * 3

        card.fault("link-down", 0)
        errors = run_a_round(loads)
        assert set(errors[0]) == {nvme.INTERNAL_ERROR} and errors[1:] == [{}, {}]
        assert run_a_round(loads) == [{}] * 3
        assert [ssd.resets for ssd in card.bridge.ssds] == [1, 0, 0]

        # VFIO's reset leaves relaxed ordering as the firmware had it.
        ssd = card.bridge.ssds[0]
        offset = find_express(ssd.port, ssd.endpoint.location)[0] + pci.ExpressOffset.DEVICE_CONTROL
        control = pci.DeviceControl.from_int(ssd.port.read_config(ssd.endpoint.location, offset))
        assert (control.relaxed_ordering, control.max_payload) == (0, 0)
        assert card.core.registers.peer.closed_buses.read(32) == bytes(32)


def test_a_blocked_path_is_named_and_the_other_ssds_are_served():
    with peer_card(topology="switch") as card:
        card.fault("blocked-dma", 0)
        card.fault("blocked-doorbells", 1)
        card.start_daemon()
        ssds = card.bridge.ssds
        card.settles(lambda: all(ssd.problem != "it is starting" for ssd in ssds))
        assert "its DMA does not reach the card" in ssds[0].problem
        assert "the card's writes do not reach it" in ssds[1].problem
        assert run_a_round([load_on(card, card.nic(), 2)]) == [{}]

        # No IOMMU stands between these SSDs and the registers.
        closed = int.from_bytes(card.core.registers.peer.closed_buses.read(32), "little")
        assert closed == sum(1 << ssd.endpoint.location.bus for ssd in ssds)

        card.fault("clear", 0)
        card.fault("clear", 1)
        card.finish(card.bridge.rescan())
        assert [ssd.problem for ssd in ssds] == [None] * 3


def test_a_core_that_is_reset_amid_dma_comes_back_with_the_data():
    with peer_card(ssds=1) as card:
        card.start_daemon()
        card.map("ssd0", SUBSYSTEM)
        io = Controller(card.nic(), SUBSYSTEM).io_queue()
        io.ok(nvme.write(0, b"k" * 4096))
        io.ok(nvme.Request(nvme.FLUSH, 1))
        card.fault("stall", 0)
        submitted = card.core.registers.ssd.submitted
        before = submitted.read()
        for block in range(8, 128, 8):
            io.submit(nvme.write(block, b"x" * 4096))
        card.settles(lambda: submitted.read() == before + 15)
        card.fault("clear", 0)
        card.bus.sleep_us(4)
        card.core.registers.mgmt.core_reset.write(start=1)
        card.bus.sleep_us(200)
        assert card.core.registers.ssd.refused_reads.read()

        card.new_daemon(reset=True)
        io = Controller(card.nic("192.0.2.3"), SUBSYSTEM).io_queue()
        stored = io.ok(nvme.read(0, 128 * 512)).data
        assert stored[:4096] == b"k" * 4096 and set(stored[4096:]) <= set(b"x\0")


def test_ssds_that_nothing_held_cost_a_reset_and_one_that_was_not_named_is_let_go(monkeypatch):
    with peer_card(ssds=2) as card:
        card.start_daemon()
        card.map("ssd0", SUBSYSTEM)
        Controller(card.nic(), SUBSYSTEM)
        monkeypatch.setattr(VirtualServer, "has_lost_ssds", True)
        monkeypatch.setattr(VirtualServer, "serial_of", lambda *_: "SIM0000")
        card.new_daemon()
        named, other = card.bridge.ssds
        assert not card.bridge.adopted and not named.problem
        assert "it is not 'SIM0000'" in other.problem
        assert "does not answer" in card.finish(other.diagnose())


def test_a_daemon_without_a_server_says_so():
    with peer_card(ssds=0) as card, pytest.raises(CardError, match="is for peer mode"):
        start_up(card.bus, QUICK, None)


def test_the_commands_show_the_servers_addresses_and_a_folder_keeps_its_mode():
    with Bridge("--attach", "peer", "--ssds", 1, "--ssd-model", "gen4") as bridge:
        shown = json.loads(bridge.ctl("ssd", "show", "ssd0", "--json").stdout)
        assert [(hop["pcie"], hop["role"], hop["link"]) for hop in shown["path"]] == [
            ("0000:41:00.0", "card", "Gen3 x16"),
            ("0000:00:00.0", "root port", "Gen4 x4"),
            ("0000:51:00.0", "SSD", "Gen4 x4"),
        ]
        refused = bridgectl(
            "sim", "fault", "--dir", bridge.folder, "root-link-down", "ssd0", check=False
        )
        assert "has no root port" in refused.stderr
        bridge.down()
        bridgectl("sim", "up", "--dir", bridge.folder)
        assert bridge.listing("ssd")[0]["pcie"] == "0000:51:00.0"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--attach peer --root-lanes 4", "--root-lanes needs --attach root"),
        ("--attach peer --tlp-bytes 512", "64, 128 or 256"),
        ("--tlp-bytes 64", "need --attach peer"),
    ],
)
def test_options_of_the_other_mode_are_refused(arguments, cause, tmp_path):
    for command in (("bench",), ("up", "--dir", tmp_path)):
        assert cause in bridgectl("sim", *command, *arguments.split(), check=False).stderr
