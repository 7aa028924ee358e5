// Fails a Read whose SSD wrote enough bytes, but some twice and others never. The buffer tells
// which writes made a row whole, and this counts them for each tag. One event a cycle.
//
// A completion that the tracker can vouch for passes in the same cycle. Any other waits until its
// last write has been counted.
module ssd_row_count
  import backend_pkg::*;
  import bridge_pkg::*;
  import buffer_pkg::*;
  import ssd_pkg::*;
(
  input  logic        clk_i,
  input  logic        rst_i,
  output logic        idle_o,

  // At most one of the three.
  input  logic        opens_i,
  input  logic        writes_i,
  input  logic        complete_valid_i,
  input  completion_t complete_i,  // Its tag is that of any event.
  input  row_count_t  rows_i,      // With opens_i.
  input  logic        unproven_i,  // With a completion: a success that depends on the count.
  input  logic        filled_i,    // FillLatency cycles after writes_i.

  output logic        complete_valid_o,
  output completion_t complete_o,
  output logic        short_read_o
);
  typedef struct packed {
    logic        opens;
    logic        ends;
    logic        unproven;
    row_count_t  rows;
    completion_t completion;
  } op_t;

  logic        passes, arrives, valid, late_valid_q, delay_idle, engine_idle;
  op_t         arriving, op;
  row_count_t  missing;
  completion_t late_q;

  assign passes           = complete_valid_i && !unproven_i && !late_valid_q;
  assign complete_valid_o = passes || late_valid_q;
  assign complete_o       = late_valid_q ? late_q : complete_i;
  assign idle_o           = delay_idle && engine_idle && !late_valid_q;

  delay_line #(.data_t(op_t), .Cycles(FillLatency - 2)) u_delay (
    .clk_i, .rst_i,
    .in_valid_i(opens_i || writes_i || (complete_valid_i && !passes)),
    .in_data_i('{
      opens: opens_i, ends: complete_valid_i, unproven: unproven_i, rows: rows_i,
      completion: complete_i
    }),
    .out_valid_o(arrives), .out_data_o(arriving), .idle_o(delay_idle)
  );

  context_engine #(.ctx_t(row_count_t), .op_t(op_t), .Depth(Tags)) u_missing (
    .clk_i, .rst_i,
    .in_valid_i(arrives), .in_ready_o(), .in_id_i(arriving.completion.tag), .in_op_i(arriving),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(missing),
    .ctx_i(op.opens ? op.rows : missing - row_count_t'(filled_i)), .done_i(1'b1),
    .idle_o(engine_idle)
  );

  always_ff @(posedge clk_i) begin
    automatic logic is_short = op.ends && op.unproven && missing != '0;
    late_valid_q <= valid && op.ends && !rst_i;
    short_read_o <= valid && is_short;
    if (valid) begin
      late_q <= op.completion;
      if (is_short) late_q.status <= nvme_pkg::StatusDataTransferError;
    end
  end

`ifndef SYNTHESIS
  only_missing_rows_fill: assert property (@(posedge clk_i) disable iff (rst_i)
    filled_i |-> valid && !op.opens && !op.ends && missing != '0);
`endif
endmodule
