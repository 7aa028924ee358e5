// Brings one level into a clock's domain. The input must come straight from a register or a pin.
module sync_bit (
  input  logic clk_i,
  input  logic level_i,
  output logic level_o
);
  (* ASYNC_REG = "TRUE" *) logic [1:0] stages_q;

  always_ff @(posedge clk_i) stages_q <= {stages_q[0], level_i};

  assign level_o = stages_q[1];
endmodule
