// Runs operations, in order, on a table of contexts that starts as zeros.
//
// The user sees one operation at a time with its context in a register, and gives the context's
// next value on ctx_i in every cycle. Raising done_i stores that value; the next operation is
// there one cycle later, whether it names the same context or another. So an operation costs just
// the cycles that the user spends on it. ctx_i may be six logic levels deep, done_i three.
module context_engine #(
  parameter  type ctx_t = logic [31:0],
  parameter  type op_t  = logic [7:0],
  parameter  int  Depth = 1024,
  // Without this, in_ready_o does not wait for done_i, and operations come every second cycle at most.
  parameter  bit  Brisk = 1'b1,
  parameter       Style = "block",
  localparam type id_t  = logic [$clog2(Depth)-1:0]
) (
  input  logic clk_i,
  input  logic rst_i,

  input  logic in_valid_i,
  output logic in_ready_o,  // With Brisk, it depends on done_i.
  input  id_t  in_id_i,
  input  op_t  in_op_i,

  output logic valid_o,
  output id_t  id_o,
  output op_t  op_o,
  output ctx_t ctx_o,
  input  ctx_t ctx_i,
  input  logic done_i,

  output logic idle_o
);
  logic next_valid_q, cleared_q, store, advance, accept, stores_q;
  logic is_current_q, is_last_q, is_older_q;
  id_t  next_id_q, last_id_q;
  op_t  next_op_q;
  ctx_t last_q, older_q, stored;

  assign store      = valid_o && done_i;
  assign advance    = !valid_o || done_i;
  assign in_ready_o = cleared_q && (!next_valid_q || (Brisk && advance));
  assign accept     = in_valid_i && in_ready_o;
  assign idle_o     = cleared_q && !next_valid_q && !valid_o;

  // ctx_i and done_i are late, so the table is written a cycle after them, and the waiting
  // operation reads it in every cycle. Then no wide enable depends on done_i.
  ram #(.data_t(ctx_t), .Depth(Depth), .Style(Style)) u_table (
    .clk_i,
    .write_i     (stores_q),
    .write_addr_i(last_id_q),
    .write_data_i(last_q),
    .read_i      (in_valid_i || next_valid_q),
    .read_addr_i (in_ready_o ? in_id_i : next_id_q),
    .read_data_o (stored)
  );

  always_ff @(posedge clk_i) begin
    stores_q <= store;
    if (valid_o) {last_id_q, last_q} <= {id_o, ctx_i};
    if (stores_q) older_q <= last_q;
    if (!cleared_q) begin
      last_q    <= ctx_t'(0);
      last_id_q <= last_id_q + id_t'(stores_q);
      cleared_q <= stores_q && last_id_q == id_t'(Depth - 1);
      stores_q  <= !(stores_q && last_id_q == id_t'(Depth - 1));
    end
    if (rst_i) {cleared_q, stores_q, last_id_q} <= '0;
  end

  // Three values are newer than what the waiting operation has read: the current one's, the one
  // being written, and the one written as it read.
  always_ff @(posedge clk_i) begin
    if (accept) is_current_q <= in_id_i == next_id_q;
    is_last_q  <= store && in_id_i == id_o;
    is_older_q <= in_ready_o ? stores_q && in_id_i == last_id_q : is_last_q;
    if (valid_o || next_valid_q) begin
      if (valid_o && !(done_i && next_valid_q && !is_current_q)) ctx_o <= ctx_i;
      else ctx_o <= is_last_q ? last_q : is_older_q ? older_q : stored;
    end
    if (advance) valid_o <= next_valid_q;
    if (advance && next_valid_q) begin
      id_o <= next_id_q;
      op_o <= next_op_q;
    end
    next_valid_q <= accept || (next_valid_q && !advance);
    if (accept) begin
      next_id_q <= in_id_i;
      next_op_q <= in_op_i;
    end
    if (rst_i) begin
      valid_o      <= 1'b0;
      next_valid_q <= 1'b0;
    end
  end
endmodule
