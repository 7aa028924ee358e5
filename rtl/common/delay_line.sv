// Delays items, and the valid bit that marks them, by a fixed number of cycles.
module delay_line #(
  parameter type data_t = logic [7:0],
  parameter int  Cycles = 2
) (
  input  logic  clk_i,
  input  logic  rst_i,

  input  logic  in_valid_i,
  input  data_t in_data_i,

  output logic  out_valid_o,
  output data_t out_data_o,

  output logic  idle_o
);
  logic [Cycles-1:0] valid_q;
  data_t             data_q[Cycles];

  assign out_valid_o = valid_q[Cycles-1];
  assign out_data_o  = data_q[Cycles-1];
  assign idle_o      = valid_q == '0;

  always_ff @(posedge clk_i) begin
    valid_q <= rst_i ? '0 : Cycles'({valid_q, in_valid_i});
    if (in_valid_i || !idle_o) begin
      data_q[0] <= in_data_i;
      for (int i = 1; i < Cycles; i++) data_q[i] <= data_q[i-1];
    end
  end
endmodule
