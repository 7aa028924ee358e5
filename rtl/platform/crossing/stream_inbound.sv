// Carries a stream from a hard block's clock and die to the core's.
module stream_inbound
  import crossing_pkg::*;
#(
  parameter type data_t = logic [7:0]
) (
  input  logic  far_clk_i,
  input  side_t far_side_i,
  input  logic  far_valid_i,
  output logic  far_ready_o,
  input  data_t far_data_i,

  input  logic  clk_i,
  input  side_t side_i,
  output logic  valid_o,
  input  logic  ready_i,
  output data_t data_o
);
  logic  valid, ready;
  data_t data;

  async_fifo #(.data_t(data_t)) u_fifo (
    .in_clk_i(far_clk_i), .in_side_i(far_side_i), .in_valid_i(far_valid_i),
    .in_ready_o(far_ready_o), .in_data_i(far_data_i), .in_last_i(1'b1), .in_abort_i(1'b0),
    .out_clk_i(clk_i), .out_side_i(side_i),
    .out_valid_o(valid), .out_ready_i(ready), .out_data_o(data)
  );

  die_pipe #(.data_t(data_t)) u_pipe (
    .clk_i, .rst_i(side_i.hold), .in_valid_i(valid), .in_ready_o(ready), .in_data_i(data),
    .out_valid_o(valid_o), .out_ready_i(ready_i), .out_data_o(data_o)
  );
endmodule
