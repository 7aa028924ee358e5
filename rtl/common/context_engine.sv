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
  localparam type id_t  = logic [$clog2(Depth)-1:0]
) (
  input  logic clk_i,
  input  logic rst_i,

  input  logic in_valid_i,
  output logic in_ready_o,  // Depends on done_i.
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
  logic next_valid_q, cleared, store, advance, accept;
  id_t  next_id_q;
  op_t  next_op_q;
  ctx_t next_ctx;

  assign store      = valid_o && done_i;
  assign advance    = !valid_o || done_i;
  assign in_ready_o = cleared && (!next_valid_q || advance);
  assign accept     = in_valid_i && in_ready_o;
  assign idle_o     = cleared && !next_valid_q && !valid_o;

  // The waiting operation's read stays good: the only write that can follow it is the one in the
  // cycle where it moves on, and that value is taken from ctx_i.
  state_ram #(.data_t(ctx_t), .Depth(Depth)) u_table (
    .clk_i, .rst_i,
    .ready_o     (cleared),
    .write_i     (store),
    .write_addr_i(id_o),
    .write_data_i(ctx_i),
    .read_i      (accept),
    .read_addr_i (in_id_i),
    .read_data_o (next_ctx)
  );

  always_ff @(posedge clk_i) begin
    if (advance && next_valid_q && !(valid_o && id_o == next_id_q)) ctx_o <= next_ctx;
    else if (valid_o) ctx_o <= ctx_i;
    if (advance) valid_o <= next_valid_q;
    if (advance && next_valid_q) begin
      id_o <= next_id_q;
      op_o <= next_op_q;
    end
    if (in_ready_o) next_valid_q <= in_valid_i;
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
