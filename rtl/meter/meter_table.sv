// The counts of one group. Each cycle it adds a command to a row, or shows a row two cycles later.
module meter_table
  import bridge_pkg::*;
  import meter_pkg::*;
#(
  parameter  int  Members = 2,
  localparam type index_t = logic [$clog2(Members)-1:0]
) (
  input  logic            clk_i,
  input  logic            rst_i,

  input  logic            add_i,
  input  logic            load_i,
  input  index_t          index_i,
  input  kind_e           kind_i,
  input  transfer_bytes_t bytes_i,
  input  stamp_us_t       us_i,

  output logic            loaded_valid_o,
  output counts_t         loaded_o,
  output logic            idle_o
);
  localparam int Rows = Members << $bits(kind_e);
  // The core's die has little block RAM to spare.
  localparam Style = Rows <= 128 ? "distributed" : Rows <= 1024 ? "block" : "ultra";

  typedef struct packed {
    logic            adds;
    transfer_bytes_t bytes;
    stamp_us_t       us;
  } op_t;

  logic    valid;
  op_t     op;
  counts_t next;

  context_engine #(.ctx_t(counts_t), .op_t(op_t), .Depth(Rows), .Style(Style)) u_rows (
    .clk_i, .rst_i,
    .in_valid_i(add_i || load_i), .in_ready_o(), .in_id_i({index_i, kind_i}),
    .in_op_i('{adds: add_i, bytes: bytes_i, us: us_i}),
    .valid_o(valid), .id_o(), .op_o(op), .ctx_o(loaded_o), .ctx_i(next), .done_i(1'b1),
    .idle_o
  );

  assign loaded_valid_o = valid && !op.adds;

  always_comb begin
    next = loaded_o;
    if (op.adds) begin
      next.commands = loaded_o.commands + 1'b1;
      next.bytes    = loaded_o.bytes + 64'(op.bytes);
      next.us       = loaded_o.us + 64'(op.us);
    end
  end

`ifndef SYNTHESIS
  one_operation_a_cycle: assert property (@(posedge clk_i) disable iff (rst_i)
    !(add_i && load_i));
`endif
endmodule
