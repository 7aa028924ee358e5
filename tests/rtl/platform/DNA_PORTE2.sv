// The primitive, by the table of its operations in UG570. The test sets `dna`.
module DNA_PORTE2 (
  input  logic CLK,
  input  logic DIN,
  input  logic READ,
  input  logic SHIFT,
  output logic DOUT
);
  logic [95:0] dna, register_q;

  always_ff @(posedge CLK) begin
    if (READ) register_q <= dna;
    else if (SHIFT) register_q <= {DIN, register_q[95:1]};
  end

  assign DOUT = register_q[0];
endmodule
