// Stays high from a cause until 2^Bits cycles after its end, and for as long after configuration.
module pulse_stretcher #(
  parameter int Bits = 8
) (
  input  logic clk_i,
  input  logic cause_i,
  output logic level_o
);
  /* verilator lint_off PROCASSINIT */
  logic [Bits:0] quiet_q = '0;
  logic          level_q = 1'b1;
  /* verilator lint_on PROCASSINIT */

  assign level_o = level_q;

  always_ff @(posedge clk_i) begin
    if (cause_i) quiet_q <= '0;
    else if (!quiet_q[Bits]) quiet_q <= quiet_q + 1'b1;
    level_q <= !quiet_q[Bits];
  end
endmodule
