// Counts the writes that are on their way to an SSD or at it, by the region in which they start.
// Those that may reach any block have one count for each SSD. One operation a cycle.
module target_writes
  import bridge_pkg::*;
  import target_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  output logic     idle_o,

  /* verilator lint_off UNUSEDSIGNAL */
  input  passage_t passage_i,
  /* verilator lint_on UNUSEDSIGNAL */

  // The answer counts every passage before the question.
  input  logic     ask_valid_i,
  output logic     ask_ready_o,
  input  ssd_t     ask_ssd_i,
  input  extent_t  ask_extent_i,
  output logic     answer_valid_o,
  output logic     busy_o,
  output logic     failed_o  // The last fused Compare there.
);
  typedef struct packed {
    count_t commands;
    logic   failed;
  } region_state_t;

  typedef struct packed {
    logic enters;
    logic leaves;
    logic compares;
    logic failed;
  } op_t;

  logic          passes, ready, valid, engine_idle;
  extent_t       extent;
  op_t           op;
  region_state_t state, next;

  assign passes      = passage_i.enters || passage_i.leaves;
  assign ask_ready_o = ready && !passes;
  assign extent      = passes ? passage_i.extent : ask_extent_i;
  assign idle_o      = engine_idle && !answer_valid_o;

  always_comb begin
    next = state;
    if (op.enters || op.leaves) next.commands = state.commands + (op.leaves ? '1 : count_t'(1));
    if (op.leaves && op.compares) next.failed = op.failed;
  end

  always_ff @(posedge clk_i) begin
    answer_valid_o <= !rst_i && valid && !op.enters && !op.leaves;
    if (valid) {busy_o, failed_o} <= {state.commands != '0, state.failed};
  end

  context_engine #(.ctx_t(region_state_t), .op_t(op_t), .Depth(2 * Regions * Ssds)) u_regions (
    .clk_i, .rst_i,
    .in_valid_i(passes ? extent.span != SPAN_NONE : ask_valid_i), .in_ready_o(ready),
    .in_id_i({passes ? passage_i.ssd : ask_ssd_i, extent.span == SPAN_SSD,
              extent.span == SPAN_SSD ? region_t'(0) : extent.region}),
    .in_op_i('{passage_i.enters, passage_i.leaves, passage_i.compares, passage_i.failed}),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(state), .ctx_i(next), .done_i(1'b1),
    .idle_o(engine_idle)
  );

`ifndef SYNTHESIS
  leaves_what_it_entered: assert property (@(posedge clk_i) disable iff (rst_i)
    valid && op.leaves |-> state.commands != '0);
`endif
endmodule
