// The AMD primitives in use, for tools other than Vivado. They have every input, and the outputs
// and parameters that the design uses.
module IBUFDS (input logic I, IB, output logic O);
endmodule

module BUFG (input logic I, output logic O);
endmodule

module DNA_PORTE2 (input logic CLK, DIN, READ, SHIFT, output logic DOUT);
endmodule

module IBUFDS_GTE4 #(
  parameter logic [1:0] REFCLK_HROW_CK_SEL = 2'b00
) (
  input  logic I, IB, CEB,
  output logic O, ODIV2
);
endmodule

// Yosys cannot keep a black box's real parameters.
`ifdef NO_REALS
`define REAL int
`else
`define REAL real
`endif

module MMCME4_BASE #(
  parameter `REAL CLKIN1_PERIOD    = 0.0,
  parameter int   DIVCLK_DIVIDE    = 1,
  parameter `REAL CLKFBOUT_MULT_F  = 5.0,
  parameter `REAL CLKOUT0_DIVIDE_F = 1.0,
  parameter int   CLKOUT1_DIVIDE   = 1
) (
  input  logic CLKIN1, CLKFBIN, RST, PWRDWN,
  output logic CLKFBOUT, CLKOUT0, CLKOUT1, LOCKED
);
endmodule
