"""`--card-ids`, as the registers of each core show it."""

import subprocess

import pytest

from nvbridge.hw.registers import Registers
from nvbridge_tools.sim.card_program import card_program
from support.lockstep import Lockstep

LONG = "40020000012345670000cdef"


def identities(cores, **options):
    found = []
    with Lockstep(1, ssds=1, attach="peer", cores=cores, **options) as card:
        for core in range(cores):
            mgmt = Registers(card.bus.of_core(core)).mgmt
            card_id = int.from_bytes(mgmt.card_id.read(), "little")
            found.append((card_id, mgmt.core_on_card.read(), mgmt.wired_ports.read()))
    return found


def test_by_default_each_core_is_a_card():
    assert identities(2) == [(1, 0, 2), (2, 0, 2)]


def test_equal_neighbours_share_a_card_unless_their_id_is_unknown():
    shared = [(int(LONG, 16), core, 1) for core in range(2)]
    assert identities(4, card_ids=f"{LONG},0x{LONG},0,0") == [*shared, (0, 0, 2), (0, 0, 2)]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [
        ("1,2", "one number for each core"),
        ("1,1,1", "more than two cores"),
        ("1,,2", "up to 24 hex digits, not ''"),
        ("1,2,g", "not 'g'"),
        (f"1,2,1{LONG}", "up to 24 hex digits"),
    ],
)
def test_a_wrong_list_is_refused(tmp_path, ids, cause):
    options = "--dir", tmp_path, "--attach", "peer", "--cores", "3", "--card-ids", ids
    card = subprocess.run([card_program(), *options], capture_output=True, text=True, timeout=30)
    assert card.returncode == 2
    assert cause in card.stderr
