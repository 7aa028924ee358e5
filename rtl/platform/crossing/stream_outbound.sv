// Carries packets from the core's clock and die to a hard block's, where each leaves without a gap.
module stream_outbound
  import crossing_pkg::*;
#(
  parameter type data_t = struct packed {logic last;},  // Any struct with this member.
  parameter int  Depth  = 64
) (
  input  logic  clk_i,
  input  side_t side_i,
  input  logic  valid_i,
  output logic  ready_o,
  input  data_t data_i,

  input  logic  far_clk_i,
  input  side_t far_side_i,
  output logic  far_valid_o,
  input  logic  far_ready_i,
  output data_t far_data_o
);
  logic  valid, ready;
  data_t data;

  die_pipe #(.data_t(data_t)) u_pipe (
    .clk_i, .rst_i(side_i.hold), .in_valid_i(valid_i), .in_ready_o(ready_o), .in_data_i(data_i),
    .out_valid_o(valid), .out_ready_i(ready), .out_data_o(data)
  );

  async_fifo #(.data_t(data_t), .Depth(Depth)) u_fifo (
    .in_clk_i(clk_i), .in_side_i(side_i), .in_valid_i(valid), .in_ready_o(ready),
    .in_data_i(data), .in_last_i(data.last), .in_abort_i(1'b0),
    .out_clk_i(far_clk_i), .out_side_i(far_side_i),
    .out_valid_o(far_valid_o), .out_ready_i(far_ready_i), .out_data_o(far_data_o)
  );
endmodule
