// Registers a stream, in both directions, on each side of a border between dies. In reset it takes
// and discards all that it is offered.
module die_pipe
  import crossing_pkg::*;
#(
  parameter type data_t = logic [7:0]
) (
  input  logic  clk_i,
  input  logic  rst_i,

  input  logic  in_valid_i,
  output logic  in_ready_o,
  input  data_t in_data_i,

  output logic  out_valid_o,
  input  logic  out_ready_i,
  output data_t out_data_o
);
  logic [DieStages:0] valid, ready;
  data_t              data[DieStages+1];

  assign {valid[0], in_ready_o, data[0]} = {in_valid_i, ready[0], in_data_i};
  assign {out_valid_o, out_data_o}       = {valid[DieStages], data[DieStages]};
  assign ready[DieStages]                = out_ready_i;

  for (genvar i = 0; i < DieStages; i++) begin : g_stage
    stream_stage #(.data_t(data_t)) u_stage (
      .clk_i, .rst_i,
      .in_valid_i(valid[i]), .in_ready_o(ready[i]), .in_data_i(data[i]),
      .out_valid_o(valid[i+1]), .out_ready_i(ready[i+1]), .out_data_o(data[i+1])
    );
  end
endmodule
