// A reset in the first cycle, and again whenever the solver likes.
module any_reset (
  input  logic clk_i,
  input  logic again_i,
  output logic rst_o
);
  logic first_q = 1'b1;

  always_ff @(posedge clk_i) first_q <= 1'b0;

  assign rst_o = first_q || again_i;
endmodule
