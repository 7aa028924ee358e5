"""The virtual card's PCIe, SSD, RDMA and TCP models: they carry good traffic, and stop on bad."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = "build/sim/model_tests"


@pytest.fixture(scope="module")
def run():
    subprocess.run(["make", "--silent", PROGRAM], cwd=ROOT, check=True)
    return lambda name: subprocess.run([ROOT / PROGRAM, name], capture_output=True, text=True)


@pytest.mark.parametrize(
    "name",
    [
        "enumeration",
        "data_path",
        "rates",
        "checksums",
        "roce_wire",
        "requester_recovers",
        "responder_recovers",
        "iwarp_wire",
        "iwarp_sends",
        "iwarp_any_alignment",
        "iwarp_reads",
        "tcp_rack",
        "tcp_reordering",
        "tcp_reneging",
        "tcp_rate_reduction",
        "tcp_blocks",
    ],
)
def test_good_traffic(run, name):
    result = run(name)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("byte_count", "wrong byte count"),
        ("lower_address", "wrong lower address"),
        ("wrong_tag", "no open read matches"),
        ("refused_read", "a UR or CA completion is 8 dwords long"),
        ("oversize", "exceeds Max_Payload_Size"),
        ("off_boundary", "read completion boundary"),
        ("unannounced", "no initiator has a write open"),
        ("wrong_data", "wrong data for sector 0"),
        ("doorbell", "passes the tail of CQ 1"),
        ("prp_offset", "PRP2 is the second data page"),
        ("no_credit", "wait for cq_np_req"),
        ("wrong_msn", "the MSN is not"),
        ("early_ack", "never sent"),
        ("psn_gap", "a gap in the PSNs"),
        ("opcode_order", "the opcode is out of order"),
        ("short_packet", "neither the path MTU"),
        ("read_depth", "more Reads outstanding"),
        ("wrong_resume", "the rest of the Read"),
        ("iwarp_rejected", "rejected the connection"),
        ("iwarp_markers", "without markers"),
        ("iwarp_no_crc", "the CRC bit"),
        ("iwarp_deep_ord", "not within our IRD"),
        ("iwarp_crc", "wrong CRC"),
        ("iwarp_padding", "padding is not zero"),
        ("iwarp_over_mss", "exceeds the MSS"),
        ("iwarp_runt", "shorter than its header"),
        ("iwarp_version", "RDMAP version"),
        ("iwarp_untagged_write", "the tagged flag"),
        ("iwarp_read_response", "unexpected opcode"),
        ("iwarp_terminate", "with a Terminate"),
        ("iwarp_qn", "the QN of a Send"),
        ("iwarp_msn", "not that of the next Send"),
        ("iwarp_mo", "the MO does not continue"),
        ("iwarp_read_qn", "the QN of a Read"),
        ("iwarp_read_msn", "not that of the next Read"),
        ("iwarp_write_gap", "do not continue the RDMA Write"),
        ("iwarp_unfinished_write", "lacks its last segment"),
        ("iwarp_ord", "more Reads outstanding"),
        ("iwarp_early_read", "more Reads outstanding"),
        ("iwarp_stag", "the invalid key"),
        ("iwarp_bounds", "is outside the 512"),
        ("iwarp_wrong_invalidation", "does not invalidate exactly"),
    ],
)
def test_a_broken_rule_stops_the_run(run, name, message):
    result = run(name)
    assert result.returncode == 1
    assert message in result.stderr
