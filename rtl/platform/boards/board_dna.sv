// The FPGA's device DNA (UG570), read afresh whenever the clocks start. The primitive's clock may
// have 200 MHz at most, so the value crosses into the core's.
module board_dna (
  input  logic        clk_i,
  input  logic        slow_clk_i,
  input  logic        running_i,  // From a register. Low for four cycles of slow_clk_i at least.

  output logic        valid_o,    // From a register. While it is high, dna_o does not change.
  output logic [95:0] dna_o
);
  // The bits come lowest first, and push a 1 ahead of them. It reaches bit 0 when all are in.
  logic [96:0] bits_q;
  logic        running, next_bit;

  sync_bit u_running (.clk_i(slow_clk_i), .level_i(running_i), .level_o(running));

  // READ overrides SHIFT, and puts bit 0 on DOUT.
  DNA_PORTE2 u_port (
    .CLK(slow_clk_i), .READ(!running), .SHIFT(!bits_q[0]), .DIN(1'b0), .DOUT(next_bit)
  );

  always_ff @(posedge slow_clk_i) begin
    if (!bits_q[0]) bits_q <= {next_bit, bits_q[96:1]};
    if (!running) bits_q <= {1'b1, 96'b0};
  end

  sync_word #(.data_t(logic [96:0])) u_word (
    .in_clk_i(slow_clk_i), .in_clear_i(!running), .in_data_i(bits_q),
    .out_clk_i(clk_i), .out_clear_i(!running_i), .out_data_o({dna_o, valid_o}), .changes_o()
  );
endmodule
