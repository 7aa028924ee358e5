// Turns "in the end" into a bound, which a safety proof can show.
module patience #(
  parameter int Cycles = 3
) (
  input  logic clk_i,
  input  logic restart_i,
  input  logic count_i,
  output logic over_o  // More than Cycles cycles have counted since the last restart.
);
  logic [$clog2(Cycles+2)-1:0] waited_q = '0;

  assign over_o = int'(waited_q) > Cycles;

  always_ff @(posedge clk_i) waited_q <= restart_i ? '0 : waited_q + (count_i && !over_o);
endmodule
