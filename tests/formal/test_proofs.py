"""The queues, arbiters and allocators lose nothing and give nothing twice.

Each proof also reaches its covers, and fails on a planted fault.
"""

from typing import NamedTuple

import pytest
from sby_runner import Edit, Proof


def size(module, name, value):
    return Edit(module, rf"(localparam int {name}) = [^;]*;", rf"\1 = {value};")


BLOCK_RAM = (Edit("stream_fifo", r"Depth <= 64", "Depth <= 2"),)
SMALL_POOL = (
    size("bridge_pkg", "Tags", 2),
    size("bridge_pkg", "PagesPerPool", 2),
    size("bridge_pkg", "MaxTransferBytes", "2 * PageBytes"),
)
SMALL_COUNTS = (Edit("target_pkg", r"\[11:0\] count_t", "[1:0] count_t"),)
STEP = "async_fifo_proof.step_i"
CLOCKS_AS_ENABLES = (
    *(
        Edit(name, r"always_ff @\(posedge (\w+)\)", rf"always_ff @(posedge {STEP}) if (\1)")
        for name in ("async_fifo_proof", "async_fifo", "sync_word", "sync_bit")
    ),
    Edit("async_fifo", r"property \(@\(posedge in_clk_i\)", f"property (@(posedge {STEP})"),
)


def any_fifo_in(*modules):
    return tuple(Edit(module, r"\bstream_fifo #", "any_fifo #") for module in modules)


class Case(NamedTuple):
    proof: Proof
    fault: Edit
    breaks: str  # The assertion that the fault must break.


CASES = {
    "stream_stage": Case(
        Proof("stream_stage_proof"),
        Edit("stream_stage", r"in_ready_o \? in_data_i : spare_q", "in_data_i"),
        "order_kept",
    ),
    "stream_stage_with_late_valid": Case(
        Proof("stream_stage_proof", {"LateValid": 1}),
        Edit("stream_stage", r"&& in_ready_o && out_valid_o", "&& out_valid_o"),
        "order_kept",
    ),
    "stream_slots": Case(
        Proof("stream_stage_proof", {"Slots": 1}),
        Edit("stream_slots", r"if \(out_valid_o && out_ready_i\)", "if (out_ready_i)"),
        "order_kept",
    ),
    "stream_fifo": Case(
        Proof("stream_fifo_proof"),
        Edit("fifo_level", r"level_t'\(Depth - 1\)", "level_t'(Depth)"),
        "takes_until_full",
    ),
    "stream_fifo_in_block_ram": Case(
        Proof("stream_fifo_proof", edits=BLOCK_RAM),
        Edit("stream_fifo", r"\(advance \|\| !word_valid_q\)", "1'b1"),
        "order_kept",
    ),
    "stream_fifo_with_bypass": Case(
        Proof("stream_fifo_proof", {"Bypass": 1}),
        Edit(
            "stream_fifo", r"stored_q \? data_t'\(words\[read_addr_q\]\) : in_data_i", "in_data_i"
        ),
        "order_kept",
    ),
    "stream_fifo_with_bypass_in_block_ram": Case(
        Proof("stream_fifo_proof", {"Bypass": 1}, BLOCK_RAM),
        Edit("stream_fifo", r"word_valid_q \|\| !Bypass \? word : in_data_i", "word"),
        "order_kept",
    ),
    "async_fifo": Case(
        Proof("async_fifo_proof", edits=CLOCKS_AS_ENABLES, steps=20),
        Edit("async_fifo", r"if \(push && in_last_i\)", "if (push)"),
        "nothing_invented",
    ),
    "async_fifo_block": Case(
        Proof("async_fifo_proof", {"Block": 1}, CLOCKS_AS_ENABLES, steps=20),
        Edit("async_fifo", r"\|\| more;", "|| !more;"),
        "nothing_invented",
    ),
    "stream_arbiter": Case(
        Proof("stream_arbiter_proof"),
        Edit("round_robin", r"winner_o\[i-1:j\] == '0", "1'b1"),
        "nobody_starves",
    ),
    "credit_gate": Case(
        Proof("credit_gate_proof", edits=SMALL_COUNTS + any_fifo_in("credit_gate"), steps=14),
        Edit("credit_gate", r"list.used < limit_q", "list.used <= limit_q"),
        "within_limit",
    ),
    "id_pool": Case(
        Proof("id_pool_proof"),
        Edit("id_pool", r"if \(!ready_o && !return_valid_i\)", "if (!ready_o)"),
        "nothing_lost",
    ),
    "id_pool_from_1": Case(
        Proof("id_pool_proof", {"First": 1}),
        Edit("id_pool", r"fresh_q <= id_t'\(First\)", "fresh_q <= '0"),
        "in_range",
    ),
    "page_allocator": Case(
        Proof("page_allocator_proof", edits=SMALL_POOL + any_fifo_in("page_allocator", "id_pool")),
        Edit("page_allocator", r"at_first_q \? first_q : link", "first_q"),
        "nothing_given_twice",
    ),
}
SLOW = {"async_fifo", "async_fifo_block", "credit_gate", "id_pool"}

each_case = pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=name, marks=[pytest.mark.soak] * (name in SLOW))
        for name, case in CASES.items()
    ],
)


@each_case
def test_the_assertions_always_hold(case, tmp_path):
    verdict = case.proof.prove(tmp_path)
    assert verdict.passed, verdict.log


@each_case
def test_every_cover_is_reached(case, tmp_path):
    reached = case.proof.covers(tmp_path)
    assert reached and all(reached.values()), reached


@pytest.mark.soak
@each_case
def test_a_planted_fault_is_found(case, tmp_path):
    verdict = case.proof.prove(tmp_path, case.fault)
    assert case.breaks in verdict.broken, verdict.log
