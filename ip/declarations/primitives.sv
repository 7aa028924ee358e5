// The AMD primitives in use, for tools other than Vivado. They have every input, and the outputs
// and parameters that the design uses. The MMCM's real parameters are integers here, for Yosys.
module IBUFDS (input logic I, IB, output logic O);
endmodule

module BUFG (input logic I, output logic O);
endmodule

module IBUFDS_GTE4 #(
  parameter logic [1:0] REFCLK_HROW_CK_SEL = 2'b00
) (
  input  logic I, IB, CEB,
  output logic O, ODIV2
);
endmodule

module MMCME4_BASE #(
  parameter int CLKIN1_PERIOD    = 0,
  parameter int DIVCLK_DIVIDE    = 1,
  parameter int CLKFBOUT_MULT_F  = 5,
  parameter int CLKOUT0_DIVIDE_F = 1,
  parameter int CLKOUT1_DIVIDE   = 1
) (
  input  logic CLKIN1, CLKFBIN, RST, PWRDWN,
  output logic CLKFBOUT, CLKOUT0, CLKOUT1, LOCKED
);
endmodule
